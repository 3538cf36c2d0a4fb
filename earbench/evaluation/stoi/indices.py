"""The two indices, from band envelopes that they share."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earbench.evaluation.pairs import once_per_signal
from earbench.evaluation.stoi.bands import BAND_OF_BIN, SEGMENT_FRAMES, spoken_frames, spoken_spectra
from earbench.evaluation.stoi.resampling import at_model_rate
from earbench.stimuli.signal import Samples, Signal

_CLIPPED_AT = 1 + 10 ** (15 / 20)  # times the clean envelope
_BAND_OF_PART = BAND_OF_BIN.T.repeat(2, axis=0)  # for the real and the imaginary part of each bin
_SEGMENTS_AT_ONCE = 96
# What does not vary, such as digital silence, correlates with nothing.
_SILENT, _FLAT = np.finfo(float).eps, 1e-9
_MEAN = np.full(SEGMENT_FRAMES, 1 / SEGMENT_FRAMES)


def stoi(reference: Signal, processed: Signal) -> float:
    """Both have one channel, and the same rate, length and timing."""
    return _mean(_by_band, reference, processed)


def estoi(reference: Signal, processed: Signal) -> float:
    """Both have one channel, and the same rate, length and timing."""
    return _mean(_by_frame, reference, processed)


def _mean(correlate: Callable[[Samples, Samples], Samples], reference: Signal, processed: Signal) -> float:
    """`correlate` gets segments in the shape (frames, segments, bands), which keeps NumPy's inner loops long."""
    clean, envelopes_of = _prepared(reference)
    ours, theirs = (
        sliding_window_view(each, SEGMENT_FRAMES, axis=0).transpose(2, 0, 1)
        for each in (clean, envelopes_of(processed))
    )
    blocks = (slice(first, first + _SEGMENTS_AT_ONCE) for first in range(0, ours.shape[1], _SEGMENTS_AT_ONCE))
    return float(sum(correlate(ours[:, block], theirs[:, block]).sum() for block in blocks) / ours.shape[1])


@once_per_signal
def _prepared(reference: Signal) -> tuple[Samples, Callable[[Signal], Samples]]:
    """Its envelopes, and what gives those of another signal in the same frames."""
    samples = _converted(reference)
    spoken = spoken_frames(samples, "STOI")
    return _envelopes(samples, spoken), once_per_signal(lambda other: _envelopes(_converted(other), spoken))


def _converted(signal: Signal) -> Samples:
    return at_model_rate(signal.pascals[0], signal.rate_hz)[None]


def _envelopes(samples: Samples, spoken: NDArray[np.intp]) -> Samples:
    powers = [bins.view(float) ** 2 @ _BAND_OF_PART for (bins,) in spoken_spectra(samples, spoken)]
    return np.sqrt(np.vstack(powers))


def _by_band(clean: Samples, heard: Samples) -> Samples:
    """STOI correlates each band along time, after scaling and clipping."""
    clipped = heard * (_norms(clean) / (_norms(heard) + _SILENT) / _CLIPPED_AT)
    ours, theirs = _centred(clean.copy()), _centred(np.minimum(clipped, clean, out=clipped))
    scale = (_norms(ours) + _SILENT) * (_norms(theirs) + _SILENT)
    return np.einsum("fsb,fsb->sb", ours, theirs) / scale / scale.shape[1]


def _by_frame(clean: Samples, heard: Samples) -> Samples:
    """ESTOI correlates each frame across the bands, after standardising those."""
    ours, theirs = _centred(clean.copy()), _centred(heard.copy())
    ours *= 1 / (_norms(ours) + _SILENT)
    theirs *= 1 / (_norms(theirs) + _SILENT)
    unit = np.full(clean.shape[2], clean.shape[2] ** -0.5)
    our_mean, their_mean = ours @ unit, theirs @ unit
    product = np.einsum("fsb,fsb->fs", ours, theirs) - our_mean * their_mean
    our_power = np.einsum("fsb,fsb->fs", ours, ours) - our_mean**2
    their_power = np.einsum("fsb,fsb->fs", theirs, theirs) - their_mean**2
    return product / np.sqrt(np.maximum(our_power, _FLAT) * np.maximum(their_power, _FLAT)) / SEGMENT_FRAMES


def _centred(segments: Samples) -> Samples:
    """In place."""
    segments -= (_MEAN @ segments.reshape(SEGMENT_FRAMES, -1)).reshape(segments.shape[1:])
    return segments


def _norms(segments: Samples) -> Samples:
    return np.sqrt(np.einsum("fsb,fsb->sb", segments, segments))
