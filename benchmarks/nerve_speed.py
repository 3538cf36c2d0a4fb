"""The model of the nerve beside pyzbc2014 (Zilany, Bruce and Carney 2014), in CPU time on one core.

Usage: python benchmarks/nerve_speed.py [--minutes 1 15]

It needs `pip install pyzbc2014`, which is under the AGPL and no part of earbench, and fails if a ratio misses its
target. With `--minutes` it shows instead how the time and memory of `nrmse` grow with length.
"""

import argparse
import sys
import time
import tracemalloc
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

import earbench
from earbench.evaluation.nerve import POLES_HZ, Ear
from earbench.stimuli.material import BUILT_IN_SPEECH

TARGETS = {"forward": 65, "with the gradient": 16, "for each channel": 200}
PEER_RATE_HZ, PEER_CHANNELS_HZ = 100_000, (250, 1000, 4000)


def cpu_s(work: Callable[[], object], runs: int = 5) -> float:
    times_s = []
    for _ in range(runs):
        started = time.process_time()
        work()
        times_s.append(time.process_time() - started)
    return min(times_s)


def with_gradient(ear: Ear, speech: earbench.Signal) -> None:
    import torch

    from earbench.training.ear import respond

    pascals = torch.tensor(speech.pascals[0], dtype=torch.float32, requires_grad=True)
    response = respond(ear, pascals, rate_hz=speech.rate_hz)
    (response.population.square().mean() + response.neurogram.square().mean()).backward()


def peer(pascals: np.ndarray) -> None:
    """At its quickest: three fibres share a hair cell, with the approximate power law and no noise."""
    from pyzbc2014 import sim_anrate_zbc2014, sim_ihc_zbc2014

    for frequency_hz in PEER_CHANNELS_HZ:
        potential = sim_ihc_zbc2014(pascals, cf=frequency_hz)
        for kind in ("hsr", "msr", "lsr"):
            sim_anrate_zbc2014(
                potential, cf=frequency_hz, fibertype=kind, powerlaw="approx", noisetype="none"
            )


def show_growth(speech: earbench.Signal, lengths_min: list[float]) -> None:
    earbench.metrics.nrmse(reference=speech, processed=speech, audiogram="N3")
    for minutes in lengths_min:
        long = speech.with_pascals(np.resize(speech.pascals[0], round(minutes * 60 * speech.rate_hz)))
        tracemalloc.start()
        started = time.process_time()
        value = earbench.metrics.nrmse(reference=long, processed=long, audiogram="N3", align=False)
        taken_s, peak_mb = time.process_time() - started, tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(f"nrmse of {minutes:g} min: {value:.2f} %, {taken_s:.1f} CPU s, {peak_mb:.0f} MB at the peak")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, nargs="+")
    options = parser.parse_args()
    threadpool_limits(1)
    speech = earbench.read_audio(BUILT_IN_SPEECH / "synthetic-john-1.flac", 100).resampled(16_000)
    speech = speech.amplified(70 - speech.level_db_spl)
    if options.minutes:
        show_growth(speech, options.minutes)
        return 0
    ear, for_peer = Ear("N3"), speech.resampled(PEER_RATE_HZ).pascals[0].copy()
    ours_s, peer_s = cpu_s(lambda: ear.respond(speech)), cpu_s(lambda: peer(for_peer), runs=2)
    ratios = {
        "forward": speech.duration_s / ours_s,
        "with the gradient": speech.duration_s / cpu_s(lambda: with_gradient(ear, speech)),
        "for each channel": peer_s / len(PEER_CHANNELS_HZ) / (ours_s / len(POLES_HZ)),
    }
    for name, ratio in ratios.items():
        other = "pyzbc2014" if name == "for each channel" else "real time"
        print(f"{name}: {ratio:.0f} times as fast as {other} (target {TARGETS[name]})")
    return 0 if all(ratios[name] >= target for name, target in TARGETS.items()) else 1


if __name__ == "__main__":
    sys.exit(main())
