"""`earbench score` beside a plain loop over pystoi and pesq, each timed as a whole process; and STOI by itself.

Usage: python benchmarks/scoring.py [--pairs 500] [--corpus ../shared/corpus]

It fails if the scores differ. Run it on idle cores.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pystoi
import soundfile
from loky import cpu_count
from threadpoolctl import threadpool_limits

from earbench.evaluation.stoi import indices
from earbench.stimuli.signal import Signal

SNRS_DB = (-5, 0, 5, 10, 15)
PLAIN_LOOP = """
import sys
from pathlib import Path
import pesq, pystoi, soundfile

print("item,metric,value")
for file in sorted(Path("clean").iterdir()):
    clean, rate = soundfile.read(file)
    noisy, _ = soundfile.read(Path("noisy", file.name))
    print(file.stem, "stoi", pystoi.stoi(clean, noisy, rate), sep=",")
    print(file.stem, "estoi", pystoi.stoi(clean, noisy, rate, extended=True), sep=",")
    if "pesq_wb" in sys.argv[1]:
        print(file.stem, "pesq_wb", pesq.pesq(rate, clean, noisy, "wb"), sep=",")
"""
SCORE = "-m earbench score --reference clean --processed noisy --out ours.csv --metrics"
RACES = {"stoi,estoi": ["--jobs 2", "--jobs 1", "--jobs 1 --no-align"], "stoi,estoi,pesq_wb": ["--jobs 2"]}


def write_pairs(corpus: Path, folder: Path, count: int) -> float:
    """Mix real speech with real noise, and return the seconds of speech."""
    speech_files = sorted((corpus / "speech").rglob("*.flac"))
    noises = [soundfile.read(file)[0] for file in sorted((corpus / "noise/test").glob("*.flac"))]
    (folder / "clean").mkdir()
    (folder / "noisy").mkdir()
    total_s = 0.0
    for number in range(count):
        speech, rate_hz = soundfile.read(speech_files[number % len(speech_files)])
        noise = np.resize(noises[number % len(noises)], len(speech))
        noise *= speech.std() / noise.std() * 10 ** (-SNRS_DB[number % len(SNRS_DB)] / 20)
        soundfile.write(folder / f"clean/pair{number:05}.wav", speech, rate_hz, "FLOAT")
        soundfile.write(folder / f"noisy/pair{number:05}.wav", speech + noise, rate_hz, "FLOAT")
        total_s += len(speech) / rate_hz
    return total_s


def timed(arguments: list[str], folder: Path, printed: str) -> float:
    started = time.perf_counter()
    with (folder / printed).open("w") as stream:
        subprocess.run([sys.executable, *arguments], cwd=folder, stdout=stream, check=True)
    return time.perf_counter() - started


def race_commands(folder: Path, metrics: str, flags: list[str]) -> Iterator[tuple[str, float, float, float]]:
    loop_s = timed(["-c", PLAIN_LOOP, metrics], folder, "loop.csv")
    for own in flags:
        (folder / "ours.csv").unlink(missing_ok=True)
        ours_s = timed(f"{SCORE} {metrics} {own}".split(), folder, "summary.txt")
        loop, ours = (
            pd.read_csv(folder / name, index_col=["item", "metric"]) for name in ("loop.csv", "ours.csv")
        )
        yield f"{metrics} {own}", loop_s, ours_s, (ours["value"] - loop["value"]).abs().max(skipna=False)


@threadpool_limits.wrap(1)
def race_indices(folder: Path) -> tuple[str, float, float, float]:
    theirs_s = ours_s = difference = 0.0
    for file in sorted((folder / "clean").iterdir())[::5]:
        (clean, rate_hz), (noisy, _) = soundfile.read(file), soundfile.read(folder / "noisy" / file.name)
        started = time.process_time()
        theirs = [pystoi.stoi(clean, noisy, rate_hz, extended) for extended in (False, True)]
        between = time.process_time()
        pair = Signal(clean, rate_hz), Signal(noisy, rate_hz)
        ours = indices.stoi(*pair), indices.estoi(*pair)
        theirs_s, ours_s = theirs_s + between - started, ours_s + time.process_time() - between
        difference = max(difference, *np.abs(np.subtract(ours, theirs)))
    return "STOI and ESTOI alone, every fifth pair", theirs_s, ours_s, difference


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=500)
    parser.add_argument("--corpus", type=Path, default=Path(__file__).resolve().parents[2] / "shared/corpus")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        total_s = write_pairs(options.corpus, folder, options.pairs)
        rows = [
            race_indices(folder),
            *(row for race in RACES.items() for row in race_commands(folder, *race)),
        ]
    print(f"{options.pairs} pairs, {total_s:.0f} s of speech, {cpu_count()} cores")
    for name, theirs_s, ours_s, difference in rows:
        times = f"{theirs_s:6.1f} s against {ours_s:5.1f} s"
        print(f"{name:40} {times}: {theirs_s / ours_s:4.1f} times as fast, within {difference:.0e}")
    sys.exit(0 if all(row[-1] < 1e-6 for row in rows) else 1)


if __name__ == "__main__":
    main()
