"""The beamformers beside first-order theory, their benefit on the sphere, and what they and a scene cost.

Usage: python benchmarks/beamformers.py [--corpus ../shared/corpus]

It prints the tables of docs/reference/measured.md, and fails if a figure strays from theory.
"""

import argparse
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.fft import irfft, rfft, rfftfreq

from earbench.evaluation.inversion.phase_inversion import separate
from earbench.evaluation.pairs import split_channels
from earbench.stimuli.material import Recording, find_recordings
from earbench.stimuli.noises import RecordedNoise
from earbench.stimuli.pipeline import Condition, render
from earbench.stimuli.processors.base import Context, Processor
from earbench.stimuli.processors.beamformers import NULLS_DEG, FixedBeamformer, Mvdr
from earbench.stimuli.processors.microphones import Unaided
from earbench.stimuli.scene import Scene, SceneRecipe
from earbench.stimuli.signal import Samples, Signal
from earbench.stimuli.spatial.layout import Layout

RATE_HZ = 16000
FREQUENCIES_HZ = rfftfreq(2 * RATE_HZ, 1 / RATE_HZ)
OCTAVE_AT_1_KHZ, WIDE_HZ = (707, 1414), (200, 7000)
OMNI_SHARES = {"omni": 1, "dipole": 0, "cardioid": 0.5, "hypercardioid": 0.25}
TOLERANCE_DB, SHALLOWEST_NULL_DB = 0.2, -25


def plane_wave(azimuth_deg: float, band_hz: tuple[int, int], seed: int = 0) -> Samples:
    """Two seconds of white noise in a band, at microphones 12 mm apart in the free field."""
    spectrum = rfft(np.random.default_rng(seed).standard_normal(2 * RATE_HZ))
    spectrum *= (band_hz[0] < FREQUENCIES_HZ) & (band_hz[1] > FREQUENCIES_HZ)
    late_s = 0.012 / 343 * np.cos(np.radians(azimuth_deg))
    return irfft([spectrum, spectrum * np.exp(-2j * np.pi * FREQUENCIES_HZ * late_s)])


def output(processor: Processor, pair: Samples) -> Samples:
    return processor.apply(Signal(pair, RATE_HZ), Context()).pascals[0]


def gain_db(processed: Samples, pair: Samples) -> float:
    """Over the second half, without the delay of 8 ms."""
    return 10 * np.log10(np.mean(processed[RATE_HZ:] ** 2) / np.mean(pair[0, RATE_HZ - 128 : -128] ** 2))


def response_db(processor: Processor, azimuth_deg: float, band_hz: tuple[int, int]) -> float:
    pair = plane_wave(azimuth_deg, band_hz)
    return gain_db(output(processor, pair), pair)


def sii_snr_db(chain: tuple[Processor, ...], scenes: list[Scene]) -> float:
    """By phase inversion; the mean over scenes and ears."""
    values = []
    for scene in scenes:
        takes = (render(take, Condition("", chain)).signal for take in (scene, scene.inverted()))
        ears = zip(*(split_channels(take.excerpt(*scene.scored)) for take in takes), strict=True)
        values += [separate(plus=plus, minus=minus).sii_snr_db for plus, minus in ears]
    return float(np.mean(values))


def print_patterns(scenes: list[Scene]) -> bool:
    """Return whether all agree with theory."""
    unaided_db, agree = sii_snr_db((Unaided(),), scenes), True
    cosines, weights = np.polynomial.legendre.leggauss(8)
    print("| Beamformer | Ahead | At its null | Directivity index | In theory | Benefit in the ring |")
    print("|---|---|---|---|---|---|")
    for pattern, omni in OMNI_SHARES.items():
        beam = FixedBeamformer.model_validate({"pattern": pattern})
        ahead_db = response_db(beam, 0, WIDE_HZ)
        null_db = response_db(beam, NULLS_DEG[pattern], WIDE_HZ) if pattern in NULLS_DEG else None
        around_db = np.array(
            [response_db(beam, angle, OCTAVE_AT_1_KHZ) for angle in np.degrees(np.arccos(cosines))]
        )
        index_db = response_db(beam, 0, OCTAVE_AT_1_KHZ) - 10 * np.log10(weights @ 10 ** (around_db / 10) / 2)
        theory_db = 10 * np.log10(1 / (omni**2 + (1 - omni) ** 2 / 3))
        agree &= max(abs(ahead_db), abs(index_db - theory_db)) < TOLERANCE_DB
        agree &= null_db is None or null_db < SHALLOWEST_NULL_DB
        null = "" if null_db is None else f"{null_db:.0f} ({NULLS_DEG[pattern]:.0f}°)"
        benefit_db = sii_snr_db((beam,), scenes) - unaided_db
        print(
            f"| {pattern} | {ahead_db:z.1f} | {null} | {index_db:z.2f} | {theory_db:.2f} | {benefit_db:.1f} |"
        )
    for mismatch_db in (0, 1, -1):
        target, noise = plane_wave(0, WIDE_HZ), plane_wave(120, WIDE_HZ, seed=1)
        gains = np.array([[1], [10 ** (mismatch_db / 20)]])
        plus, minus = (output(Mvdr(), gains * (target + sign * noise)) for sign in (1, -1))
        ahead_db, null_db = gain_db((plus + minus) / 2, target), gain_db((plus - minus) / 2, noise)
        agree &= abs(ahead_db) < TOLERANCE_DB and null_db < SHALLOWEST_NULL_DB
        benefit_db = sii_snr_db((Mvdr(),), [mismatched(scene, mismatch_db) for scene in scenes]) - unaided_db
        name = f"mvdr, rear at {mismatch_db:+} dB" if mismatch_db else "mvdr"
        print(f"| {name} | {ahead_db:z.1f} | {null_db:.0f} (120°) | | | {benefit_db:.1f} |")
    return agree


def mismatched(scene: Scene, mismatch_db: float) -> Scene:
    gains = np.array([[10 ** (mismatch_db / 20) if "rear" in name else 1] for name in scene.speech.channels])
    speech, noise = (part.with_pascals(gains * part.pascals) for part in (scene.speech, scene.noise))
    return replace(scene, speech=speech, noise=noise)


def cpu_ms(work: Callable[[], object]) -> float:
    """The least of several runs."""
    times_s = []
    for _ in range(5):
        start = time.process_time()
        work()
        times_s.append(time.process_time() - start)
    return 1000 * min(times_s)


def print_costs(recipe: SceneRecipe) -> None:
    print(
        "\n| CPU time in ms per second of sound | Building the ring's scene | `mvdr`, both ears, with its bank |"
    )
    print("|---|---|---|")
    for rate_hz in (16000, 48000):
        at_rate = replace(recipe, rate_hz=rate_hz)
        scene = at_rate.build()
        works = at_rate.build, partial(render, scene, Condition("", (Mvdr(),)))
        cells = " | ".join(f"{cpu_ms(work) / scene.speech.duration_s:.1f}" for work in works)
        print(f"| {rate_hz // 1000} kHz | {cells} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, default=Path(__file__).parents[2] / "shared/corpus")
    corpus = parser.parse_args().corpus
    speech = find_recordings(corpus / "speech/test")
    cafeteria = RecordedNoise(Recording.at(corpus / "noise/test/cafeteria_waweee.flac"))
    recipes = [
        SceneRecipe(recording, cafeteria, 0.0, 65.0, RATE_HZ, 2.0, 1, layout=Layout(ring=12))
        for recording in speech[:: len(speech) // 10][:10]
    ]
    agree = print_patterns([recipe.build() for recipe in recipes])
    print_costs(recipes[0])
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
