"""The processor time of `earbench.metrics` against pystoi and pesq called directly, on synthetic speech in noise."""

import time
from functools import partial

import numpy as np
import pesq
import pystoi

import earbench
from earbench.stimuli.material import BUILT_IN_SPEECH

RATE_HZ, DURATION_S, REPEATS = 16_000, 4, 15


def milliseconds(call):
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def main():
    files = sorted(BUILT_IN_SPEECH.glob("*.flac"))[:3]
    speech = np.concatenate([earbench.read_audio(file, 94).resampled(RATE_HZ).pascals[0] for file in files])
    x = speech[: DURATION_S * RATE_HZ]
    y = x + np.random.default_rng(0).normal(0, x.std() / 2, len(x))
    peers = {
        "stoi": partial(pystoi.stoi, x, y, RATE_HZ),
        "estoi": partial(pystoi.stoi, x, y, RATE_HZ, extended=True),
        "pesq_wb": partial(pesq.pesq, RATE_HZ, x, y, "wb"),
    }
    print(f"Milliseconds for {DURATION_S} s at {RATE_HZ} Hz, the best of {REPEATS} calls")
    for name, peer in peers.items():
        ours = partial(getattr(earbench.metrics, name), reference=x, processed=y, rate_hz=RATE_HZ)
        print(
            f"{name}: direct {milliseconds(peer):.1f}, earbench {milliseconds(ours):.1f}, "
            f"with align=False {milliseconds(partial(ours, align=False)):.1f}; difference {ours() - peer():.1g}"
        )


if __name__ == "__main__":
    main()
