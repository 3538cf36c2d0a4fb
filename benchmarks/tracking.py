"""The decoder against mTRFpy at the size of Andersen et al. (2021), on simulated EEG.

    pip install mtrf==2.1.2
    python benchmarks/tracking.py

Each runs in a process of its own, on one thread. The time is that of the processor, and the memory the whole process's.
"""

import resource
import time

import numpy as np
from scipy.signal import butter, sosfilt

from earbench.evaluation.batch.workers import start_workers

TRIALS, SAMPLES, CHANNELS, RATE_HZ = 60, 33 * 64, 64, 64
WINDOWS = ((0, 5), (6, 32))


def simulated():
    random, band = np.random.default_rng(1), butter(3, (1, 8), "bandpass", fs=RATE_HZ, output="sos")
    envelope = sosfilt(band, random.normal(size=(TRIALS, SAMPLES)))
    mixing, response = (
        random.normal(size=(CHANNELS, CHANNELS)) * np.logspace(0, -2, CHANNELS),
        random.normal(size=CHANNELS),
    )
    eeg = np.empty((TRIALS, SAMPLES, CHANNELS))
    for trial, own in zip(eeg, envelope, strict=True):
        trial[:] = sosfilt(band, random.normal(size=trial.shape), axis=0) @ mixing.T
        trial += 0.003 * np.outer(np.roll(own, 3) - np.roll(own, 8), response)
    eeg /= eeg.std()
    return eeg, envelope / envelope.std()


def ours(ridge=1.0):
    from earbench.physiology import tracking

    return lambda eeg, envelope, lags: tracking(
        eeg=eeg, envelope=envelope, rate_hz=RATE_HZ, lags=lags, ridge=ridge
    )


def ours_tuned():
    return ours(np.logspace(-2, 4, 7))


def mtrfpy():
    """Its own leave-one-out, which gives only the mean. Each fold's r is noted on the way."""
    from mtrf import stats
    from mtrf.model import TRF

    def tracking(eeg, envelope, lags):
        found = {}

        def noted(real, rebuilt):
            found[np.abs(envelope[:, 0] - real[0, 0]).argmin()] = r = stats.pearsonr(real, rebuilt)
            return r

        times_s = (lag / RATE_HZ for lag in lags)
        stats.crossval(
            TRF(-1, metric=noted), list(envelope[..., None]), list(eeg), RATE_HZ, *times_s, 1.0, verbose=False
        )
        return np.ravel([found[trial] for trial in range(TRIALS)])

    return tracking


def measured(program):
    tracking, data = program(), simulated()
    start_s = time.process_time()
    r = np.array([tracking(*data, lags) for lags in WINDOWS])
    return r, time.process_time() - start_s, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


if __name__ == "__main__":
    results = {}
    for program in (ours, ours_tuned, mtrfpy):
        with start_workers(1) as worker:
            results[program] = r, seconds, gigabytes = worker.submit(measured, program).result()
        print(
            f"{program.__name__}: {seconds:.1f} s, {gigabytes:.2f} GB, mean r {r.mean(axis=1).round(3)}",
            flush=True,
        )
    (r, seconds, _), (peers_r, peers_seconds, _) = results[ours], results[mtrfpy]
    print(f"{peers_seconds / seconds:.0f} times as fast; each r within {np.abs(r - peers_r).max():.1g}")
