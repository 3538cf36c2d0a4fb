"""Simulated sound fields: the error at the aids, the speed beside SciPy, and the accuracy of sweeps."""

import time
from collections.abc import Callable

import numpy as np
from scipy.fft import rfft, rfftfreq
from scipy.signal import fftconvolve, oaconvolve

from earbench.stimuli.spatial.directions import ring_deg, sphere_deg
from earbench.stimuli.spatial.filters import Filters
from earbench.stimuli.spatial.heads import RADIUS_M, Sphere, on_rigid_sphere
from earbench.stimuli.spatial.microphone_arrays import EM32, Ambisonics
from earbench.stimuli.spatial.reproduction import Reproduction
from earbench.stimuli.spatial.sweeps import Sweeps

RATE_HZ = 16000
OCTAVES_HZ = (250, 500, 1000, 2000, 4000)
ARRAYS = {"em32": EM32, "order 3": Ambisonics("ambix", 16), "order 1": Ambisonics("ambix", 4)}
LAYOUTS = {"sphere = 29": sphere_deg(29), "sphere = 49": sphere_deg(49), "ring = 12": ring_deg(12)}
RANDOM = np.random.default_rng(1)


def errors() -> None:
    """Through the very taps that scenes use, for plane waves from 300 random directions."""
    sources, hz = RANDOM.standard_normal((300, 3)), np.arange(1, 161) * RATE_HZ / 512
    sources /= np.linalg.norm(sources, axis=1, keepdims=True)
    true = on_rigid_sphere(RADIUS_M, Sphere().places()[:4], sources)(hz)
    print(
        f"Error at the aids in dB: at {OCTAVES_HZ} Hz, the worst up to 1 kHz, and the limits that a report gives"
    )
    for name, array in ARRAYS.items():
        recorded = array.responses(sources)(hz)
        for layout, loudspeakers in LAYOUTS.items():
            reproduction = Reproduction(array, tuple(loudspeakers))
            filters = reproduction.to_head(Sphere(), RATE_HZ)
            delays_s = (np.arange(filters.taps.shape[2]) - filters.lead) / RATE_HZ
            heard = (filters.taps[:, :4] @ np.exp(-2j * np.pi * np.outer(delays_s, hz))).T @ recorded
            error, power = (np.sum(np.abs(part) ** 2, axis=(1, 2)) for part in (heard - true, true))
            error_db = 10 * np.log10(error / power)
            octaves = " ".join(f"{each:6.1f}" for each in np.interp(OCTAVES_HZ, hz, error_db))
            worst_db = error_db[hz <= 1000].max()
            print(f"  {name:8} {layout:12} {octaves} | {worst_db:6.1f} | {reproduction.holds_up_to_hz()}")


def cpu_s(work: Callable[[], object], repeats: int) -> float:
    times_s = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times_s.append(time.process_time() - start)
    return min(times_s)


def speed(seconds: int = 10) -> None:
    reproduction = Reproduction(EM32, tuple(sphere_deg(29)), turn_deg=1)
    print(f"Designing the filters: {cpu_s(lambda: reproduction.to_head(Sphere(), RATE_HZ), 1):.2f} s")
    filters, sound = (
        reproduction.to_loudspeakers(RATE_HZ),
        RANDOM.standard_normal((32, seconds * RATE_HZ), np.float32),
    )
    by_scipy = []

    def with_scipy() -> None:
        by_scipy[:] = [oaconvolve(sound, taps, axes=1).sum(axis=0) for taps in filters.taps.swapaxes(0, 1)]

    peer_s = cpu_s(with_scipy, 2)
    difference = filters.apply(sound) - np.array(by_scipy)[:, filters.lead : filters.lead + sound.shape[1]]
    print(f"SciPy: {1000 * peer_s / seconds:.0f} ms per second; differs by {np.abs(difference).max():.0e}")
    for name, each in (("29 loudspeakers", filters), ("the head", reproduction.to_head(Sphere(), RATE_HZ))):
        # A new object, so that the filters' own transform is timed too.
        own_s = cpu_s(lambda each=each: Filters(each.taps, each.lead).apply(sound), 5)
        print(
            f"earbench to {name}: {1000 * own_s / seconds:.1f} ms per second, {peer_s / own_s:.0f} times as fast"
        )


def sweeps(rate_hz: int = 48000) -> None:
    """A room with a reverberation time of 0.25 s, and white noise 30 dB below the recorded sweep."""
    count = rate_hz // 4
    room = 0.03 * RANDOM.standard_normal(count) * 10 ** (-3 * np.arange(count) / count)
    room[0], room[-rate_hz // 50 :] = 1, 0
    band = slice(*np.searchsorted(rfftfreq(count, 1 / rate_hz), (100, 8000)))
    for sweep_s, distortion in ((2, 0), (2, 0.1), (8, 0)):
        plan = Sweeps((0.0,), rate_hz, 70, sweep_s, 0.25)
        played = np.hstack([part.pascals[0] for part in plan.parts()])
        heard = fftconvolve(played + distortion * played**2 / played.max(), room)
        noise = heard[: sweep_s * rate_hz].std() * 10 ** (-30 / 20)
        heard = np.pad(heard, (rate_hz // 3, rate_hz))
        found = plan.measured((heard + RANDOM.normal(0, noise, len(heard)))[None], [1]).responses[0, 0]
        error, true = (rfft(each)[band] for each in (np.roll(found, -rate_hz // 100) - room, room))
        error_db = 20 * np.log10(np.linalg.norm(error) / np.linalg.norm(true))
        print(
            f"A sweep of {sweep_s} s with {distortion:.0%} distortion: {error_db:.1f} dB from 100 to 8000 Hz"
        )


if __name__ == "__main__":
    errors()
    speed()
    sweeps()
