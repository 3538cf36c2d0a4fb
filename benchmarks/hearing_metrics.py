"""`earbench score` beside a plain loop over pyclarity, each as a whole process on one core, on real speech and music.

Usage: python benchmarks/hearing_metrics.py [--pairs 96] [--metrics haspi,hasqi,haaqi,mbstoi] [--peer-every 7]
       python benchmarks/hearing_metrics.py --minutes 15 --metrics haspi,hasqi,haaqi [--rate-hz 48000]

Each pair has its own reference. It needs `pip install --no-deps pyclarity pyyaml`, and fails if a difference or a
ratio of CPU times misses its target. pyclarity takes five minutes for each metric; with `--peer-every N` it scores
every Nth pair, and its time is scaled up. With `--minutes` it shows instead our time and memory for one long pair.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path

import pandas as pd
import soundfile

from earbench.stimuli.audiogram_input import read_hearing
from earbench.stimuli.material import Recording
from earbench.stimuli.noises import RecordedNoise
from earbench.stimuli.pipeline import Condition, render, run_chain
from earbench.stimuli.processors.base import Context
from earbench.stimuli.processors.registry import make_processor
from earbench.stimuli.scene import SceneRecipe
from earbench.stimuli.signal import Signal, pascals_at
from earbench.stimuli.spatial.heads import Sphere
from earbench.stimuli.spatial.layout import Layout
from earbench.stimuli.spatial.sofa import MeasuredHead

FULL_SCALE_DB_SPL = 130
EXCERPT_S = 3.3
SPEECH_DB_SPL = 65
AUDIOGRAMS = ("N1", "N2", "N3", "N4", "N5", "S2")
SNRS_DB = (-5, 0, 5, 10, 20)
CHAINS = (
    ("unprocessed",),
    ("nal_r",),
    ("wiener", "nal_r"),
    ("spectral_subtraction", "nal_rp"),
    ("ideal_binary_mask", "nal_r"),
    ("minimum_tracking", "camfit"),
)
LAYOUTS = (
    Layout(0, noise_deg=(90,)),
    Layout(30, ring=12),
    Layout(0, noise_deg=(0,)),
    Layout(-60, noise_deg=(45, 180)),
    Layout(90, noise_deg=(-120,)),
)
SCORE = (
    f"-m earbench score --jobs 1 --manifest pairs.csv --full-scale-db-spl {FULL_SCALE_DB_SPL} --out ours.csv"
)
PLAIN_LOOP = """
import csv, time
import numpy as np, soundfile
from clarity.utils.audiogram import Audiogram
from clarity.evaluator.{metric} import {function}

print("item,value,cpu_s")
for row in list(csv.DictReader(open("pairs.csv")))[::{every}]:
    started = time.process_time()
    (x, rate), (y, _) = soundfile.read(row["reference"]), soundfile.read(row["processed"])
    x, y = x * {gain}, y * {gain}
    ear = Audiogram(np.array(row["db_hl"].split(), float), np.array({audiogram_hz}))
    print(row["item"], {function}{call}, time.process_time() - started, sep=",")
"""
PEERS_FULL_SCALE_DB_SPL = 65
AUDIOGRAM_HZ = [250, 500, 1000, 2000, 4000, 6000]

Pair = tuple[Signal, Signal]


def settings_of(number: int) -> tuple[str, tuple[str, ...], int]:
    """An audiogram, a chain and an SNR in dB, so that each audiogram meets each chain."""
    chain = CHAINS[(number + number // len(AUDIOGRAMS)) % len(CHAINS)]
    return AUDIOGRAMS[number % len(AUDIOGRAMS)], chain, SNRS_DB[number % len(SNRS_DB)]


def sentences(shared: Path) -> list[Path]:
    """The shortest first, as pyclarity is slow and start-up then counts most."""
    files = (shared / "corpus/speech").rglob("*.flac")
    return sorted(files, key=lambda file: (soundfile.info(file).frames, file))


def noises(shared: Path) -> Iterator[Path]:
    return cycle(sorted((shared / "corpus/noise/test").glob("*.flac")))


def aided(sounds: Iterator[Signal], shared: Path, snr_raise_db: int = 0) -> Iterator[Pair]:
    for number, (sound, noise_file) in enumerate(zip(sounds, noises(shared), strict=False)):
        audiogram, chain, snr_db = settings_of(number)
        clean = sound.amplified(SPEECH_DB_SPL - sound.level_db_spl)
        noise = Signal(*soundfile.read(noise_file)).resampled(clean.rate_hz).excerpt(0, clean.sample_count)
        masker = noise.amplified(SPEECH_DB_SPL - snr_db - snr_raise_db - noise.level_db_spl)
        steps = [make_processor(name).fitted_to(read_hearing(audiogram)) for name in chain]
        yield clean, run_chain(steps, clean.with_pascals(clean.pascals + masker.pascals), Context(clean))[0]


def speech_pairs(shared: Path) -> Iterator[Pair]:
    return aided((Signal(*soundfile.read(file)) for file in sentences(shared)), shared)


def music_pairs(shared: Path) -> Iterator[Pair]:
    """Excerpts that do not overlap, in less noise than the speech."""
    pieces = [Signal(*soundfile.read(file)) for file in sorted((shared / "reference/music").rglob("*.flac"))]
    length = round(EXCERPT_S * pieces[0].rate_hz)
    excerpts = (
        piece.excerpt(start, start + length)
        for start in range(0, max(piece.sample_count for piece in pieces), length)
        for piece in pieces
        if start + length <= piece.sample_count
    )
    return aided(excerpts, shared, snr_raise_db=10)


def binaural_pairs(shared: Path) -> Iterator[Pair]:
    """The sentences in `LAYOUTS`, at KEMAR's ears or, behind beamformers, on the sphere."""
    kemar = MeasuredHead.at(shared / "corpus/hrir/MIT_KEMAR_normal_pinna.sofa")
    for number, (file, noise_file) in enumerate(zip(sentences(shared), noises(shared), strict=False)):
        audiogram, chain, snr_db = settings_of(number)
        head, first_steps = (Sphere(), ("mvdr",)) if number % 3 == 2 else (kemar, ())
        layout = replace(LAYOUTS[number // 2 % len(LAYOUTS)], head=head)
        noise, rate_hz = RecordedNoise(Recording.at(noise_file)), (16_000, 44_100)[number % 2]
        recipe = SceneRecipe(
            Recording.at(file), noise, snr_db - 10, SPEECH_DB_SPL, rate_hz, 1, 0, layout=layout
        )
        scene, steps = recipe.build(), tuple(map(make_processor, (*first_steps, *chain)))
        output = render(scene, Condition("", steps).fitted_to(read_hearing(audiogram)))
        start, stop = (end + (output.declared_delay_samples or 0) for end in scene.scored)
        yield scene.reference.excerpt(*scene.scored), output.signal.excerpt(start, stop)


@dataclass(frozen=True)
class Contest:
    """A metric's material, pyclarity's function for it and how that is called, and the targets."""

    pairs: Callable[[Path], Iterator[Pair]]
    function: str
    call: str
    tolerance: float
    target_ratio: int


CONTESTS = {
    "haspi": Contest(speech_pairs, "haspi_v2", "(x, rate, y, rate, ear)[0]", 0.01, 30),
    "hasqi": Contest(speech_pairs, "hasqi_v2", "(x, rate, y, rate, ear)[0]", 0.01, 30),
    "haaqi": Contest(music_pairs, "haaqi_v1", "(x, rate, y, rate, ear, 1)[0]", 0.01, 20),
    "mbstoi": Contest(binaural_pairs, "mbstoi", "(*x.T, *y.T, rate)", 0.001, 30),
}


def write_files(folder: Path, items: list[Iterator[Pair]]) -> pd.DataFrame:
    """Join each item's pairs to two files, and list them in a manifest."""
    rows = []
    for number, pairs in enumerate(items):
        names, seconds = {side: f"{side}{number}.wav" for side in ("reference", "processed")}, 0.0
        for pair in pairs:
            for name, signal in zip(names.values(), pair, strict=True):
                samples = signal.pascals.T / pascals_at(FULL_SCALE_DB_SPL)
                if not seconds:
                    soundfile.write(folder / name, samples[:0], signal.rate_hz, "FLOAT")
                with soundfile.SoundFile(folder / name, "r+") as file:
                    file.seek(0, soundfile.SEEK_END)
                    file.write(samples)
            seconds += pair[0].duration_s
        listener = settings_of(number)[0]
        db_hl = " ".join(map(str, read_hearing(listener).left.at(AUDIOGRAM_HZ)))
        row = {"item": f"pair{number}", "condition": "aid", "listener": listener, **names}
        rows.append(row | {"db_hl": db_hl, "seconds": seconds})
    manifest = pd.DataFrame(rows).set_index("item")
    manifest.to_csv(folder / "pairs.csv")
    return manifest


def run(arguments: list[str], folder: Path, printed: str) -> tuple[float, float]:
    """The CPU seconds of a Python process and its children, and the peak memory of the largest in MB."""
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with (folder / printed).open("w") as stream:
        process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=stream, env=one_thread)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: python {' '.join(arguments)}\n{(folder / printed).read_text()}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def our_scores(folder: Path, metric: str, manifest: pd.DataFrame) -> tuple[pd.Series, float, float]:
    listeners = [f"--audiogram={name}" for name in manifest["listener"].unique()]
    cpu_s, peak_mb = run([*SCORE.split(), f"--metrics={metric}", *listeners], folder, "summary.txt")
    return pd.read_csv(folder / "ours.csv").groupby("item")["value"].first(), cpu_s, peak_mb


def race(metric: str, shared: Path, count: int, every: int) -> bool:
    contest = CONTESTS[metric]
    pairs = list(islice(contest.pairs(shared), count))
    for part in (pairs[:1], pairs):  # the first run leaves the compiled code on disk
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            manifest = write_files(folder, [iter([pair]) for pair in part])
            ours, ours_s, _ = our_scores(folder, metric, manifest)
            if part is pairs:
                gain = 10 ** ((FULL_SCALE_DB_SPL - PEERS_FULL_SCALE_DB_SPL) / 20)
                given = {"metric": metric, "every": every, "gain": gain, "audiogram_hz": AUDIOGRAM_HZ}
                theirs_s, _ = run(["-c", PLAIN_LOOP.format(**given, **vars(contest))], folder, "theirs.csv")
                theirs = pd.read_csv(folder / "theirs.csv", index_col="item")
    # The first pair includes compiling, which would not be repeated.
    later = theirs.index[1:]
    left_out_s = manifest["seconds"].drop(theirs.index).sum()
    theirs_s += left_out_s * theirs["cpu_s"][later].sum() / manifest["seconds"][later].sum()
    difference = (ours[theirs.index] - theirs["value"]).abs().max(skipna=False)
    print(
        f"{metric}, {len(pairs)} pairs of {manifest['seconds'].mean():.1f} s: earbench {ours_s:.1f} CPU s, "
        f"pyclarity {theirs_s:.0f} (from {len(theirs)} pairs), {theirs_s / ours_s:.1f} times as fast "
        f"(target {contest.target_ratio}); scores {theirs['value'].min():.2f} to {theirs['value'].max():.2f}, "
        f"largest difference {difference:.4f} (target {contest.tolerance})"
    )
    return difference <= contest.tolerance and theirs_s / ours_s >= contest.target_ratio


def show_long_pair(metric: str, shared: Path, minutes: float, rate_hz: int) -> None:
    """Join five pairs of equal delay, over and over. One is written at a time, as a child inherits the peak."""
    pairs = [
        [side.resampled(rate_hz) for side in pair] for pair in islice(CONTESTS[metric].pairs(shared), 1, 6)
    ]
    repeats = int(60 * minutes / sum(pair[0].duration_s for pair in pairs))
    with tempfile.TemporaryDirectory() as scratch:
        manifest = write_files(Path(scratch), [iter(pairs * repeats)])
        values, cpu_s, peak_mb = our_scores(Path(scratch), metric, manifest)
    print(
        f"{metric} of {manifest['seconds'].sum() / 60:.1f} min at {rate_hz} Hz: {values.iloc[0]:.3f}, "
        f"{cpu_s:.0f} CPU s, {peak_mb:.0f} MB at the peak"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=96)
    parser.add_argument("--metrics", default=",".join(CONTESTS))
    parser.add_argument("--peer-every", type=int, default=1, metavar="N")
    parser.add_argument("--shared", type=Path, default=Path(__file__).resolve().parents[2] / "shared")
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--rate-hz", type=int, default=16_000, help="of the long pair")
    options = parser.parse_args()
    metrics = options.metrics.split(",")
    if options.minutes:
        for metric in metrics:
            show_long_pair(metric, options.shared, options.minutes, options.rate_hz)
        return
    if options.pairs <= options.peer_every:
        parser.error("pyclarity must score at least two pairs. Lower --peer-every.")
    met = [race(metric, options.shared, options.pairs, options.peer_every) for metric in metrics]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
