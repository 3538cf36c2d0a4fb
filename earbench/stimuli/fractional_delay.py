"""The part of a delay that is less than a sample."""

import math
from collections.abc import Iterator

import numpy as np
import scipy
import soxr

from earbench.stimuli.signal import Samples, Signal

_LEAST_GAIN_DB = 0.1
# In samples. Long sounds go block by block, as the transform of a whole one would take gigabytes.
_BLOCK, _MARGIN, _PADDING = 2**19, 2**15, 2**11


def retimed(samples: Samples, first: float, drift: float, count: int) -> Samples:
    """Read each channel at `count` places `first + n * (1 + drift)`, which lie between its samples."""
    moved = np.empty((len(samples), count))
    for start in range(0, count, _BLOCK):
        lead = min(start, _MARGIN)
        place = first + (start - lead) * (1 + drift)
        whole = max(math.floor(place), 0) if start else 0
        part = samples[:, whole : math.ceil(place + (lead + _BLOCK + _MARGIN) * (1 + drift))]
        size = scipy.fft.next_fast_len(part.shape[1] + _PADDING + round(abs(first)), real=True)
        spectra = scipy.fft.rfft(part, size) * np.exp(2j * np.pi * scipy.fft.rfftfreq(size) * (place - whole))
        if drift:
            # At twice the rate, the converter's filter spares the top of the band.
            doubled = 2 * scipy.fft.irfft(spectra, 2 * size)
            part = soxr.resample(doubled.T, 1 + drift, 1, quality="VHQ").T[:, ::2]
        else:
            part = scipy.fft.irfft(spectra, size)
        moved[:, start : start + _BLOCK] = part[:, lead : lead + min(_BLOCK, count - start)]
    return moved


def without_fractional_delay(reference: Signal, processed: Signal) -> tuple[Signal, float] | None:
    """Take one channel of each, aligned to the sample. Return the output moved into time, and by how many samples.

    None if that would hardly bring it closer to the reference.
    """
    ours, theirs = reference.pascals[0], processed.pascals[0]
    products = _products(ours, theirs)
    if not (np.isfinite(products).all() and products[0, 0] and products[1, 1]):
        return None
    unexplained, gain = _unexplained(products), products[0, 1] / products[0, 0]
    if unexplained < 1e-12 * products[1, 1]:
        return None
    # A small delay adds the reference's slope, so this rules out most signals cheaply.
    if (products[1, 2] - gain * products[0, 2]) ** 2 <= 0.005 * unexplained * products[2, 2]:
        return None
    size = scipy.fft.next_fast_len(min(len(ours), _BLOCK) + _PADDING, real=True)
    cross = sum(
        scipy.fft.rfft(other, size) * scipy.fft.rfft(one, size).conj()
        for one, other in _centred(ours, theirs)
    )
    turn = 2j * np.pi * scipy.fft.rfftfreq(size)
    lag = scipy.optimize.minimize_scalar(
        lambda lag: -abs((cross @ np.exp(turn * lag)).real), bounds=(-0.7, 0.7)
    ).x
    moved = retimed((theirs - theirs.mean())[None], lag, 0, len(theirs))
    if _unexplained(_products(ours, moved[0])) > unexplained / 10 ** (_LEAST_GAIN_DB / 10):
        return None
    moved += theirs.mean()
    return processed.with_pascals(moved), float(lag)


def _centred(ours: Samples, theirs: Samples) -> Iterator[tuple[Samples, Samples]]:
    our_mean, their_mean = ours.mean(), theirs.mean()
    for start in range(0, len(ours), _BLOCK):
        yield ours[start : start + _BLOCK] - our_mean, theirs[start : start + _BLOCK] - their_mean


def _products(ours: Samples, theirs: Samples) -> Samples:
    """The inner products among the reference, the output, and the reference's slope."""
    total = np.zeros((3, 3))
    for one, other in _centred(ours, theirs):
        rows = np.array([one, other, np.gradient(one) if len(one) > 1 else [0]])
        total += rows @ rows.T
    return total


def _unexplained(products: Samples) -> float:
    return products[1, 1] - products[0, 1] ** 2 / products[0, 0]
