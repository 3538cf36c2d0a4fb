"""The delay between a signal and what a processor or device made of it."""

from itertools import product
from typing import Literal, NamedTuple

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from earbench.errors import EarbenchError
from earbench.stimuli.block_spectra import compare_blocks
from earbench.stimuli.signal import Samples, Signal

# Spectra are smoothed over this width before they are whitened, so that a hum or a harmonic stays a peak.
_SMOOTHING_HZ = 100
# Whitening stops this far below the strongest region: what lies lower is rounding noise or filter leakage.
_WHITENING_FLOOR = 10 ** (-50 / 10)
# A peak's power over that of its surroundings. A vocoder's chance peaks can be clear, but never certain.
_CLEAR_PEAK, _CERTAIN_PEAK = 40, 400
_SUPPORTED = 4  # standard deviations of chance
_SURROUNDINGS_S = (0.005, 0.06)
_ENVELOPE_FRAME_S, ENVELOPE_HOP_S, _ENVELOPE_TREND_S = 0.016, 0.002, 0.2
_ENVELOPE_EDGES_HZ = np.geomspace(150, 6000, 13)
_CLEAR_ENVELOPES = 0.3  # their correlation
_AGREEMENT_S = 0.002
_SMEAR_MS = 1.5  # smeared onsets move the envelopes this far without any delay
_FRAMES_AT_ONCE = 4096
_PARTS, _PARTS_OF_LONG, _LONG = 4, 32, 2**21  # The FFT takes four rows in one step.


class Delay(NamedTuple):
    """By how many samples a signal is late, and what shows it."""

    samples: int
    shown_by: Literal["waveform", "envelopes", "nothing"]


def find_delay(*, reference: Signal, processed: Signal) -> int:
    """Return the number of samples by which `processed` is late; negative if it is early."""
    return measure_delay(reference=reference, processed=processed).samples


def measure_delay(*, reference: Signal, processed: Signal, expected: int | None = None) -> Delay:
    """Find the one delay that fits all channels and the whole length best.

    It is the peak of a generalised cross-correlation (Knapp and Carter 1976) in which both spectra are
    whitened, so that neither voice pitch nor a hearing aid's gain curve draws the peak away. Polarity does
    not matter, and the lengths may differ. Among echoes of like strength, the `expected` one is taken.

    A vocoder or a frequency shift leaves no waveform in common; then the band envelopes give the delay, in
    whole milliseconds. Silence, and signals that share not even their envelopes, have a delay of 0.
    """
    return _delay(reference, processed, _strength(reference, processed), expected)


def measure_delays(
    *, reference: Signal, processed: Signal, expected: int | None
) -> tuple[Delay, list[Delay]]:
    """The delay of all channels together, and of each, from one correlation of each of `channel_pairs`."""
    total, own = np.zeros(1, "f4"), []
    for ours, theirs in channel_pairs(reference, processed):
        strength = _strength(ours, theirs)
        own.append(_delay(ours, theirs, strength, expected))
        total = np.add(strength, total, out=strength)
    return _delay(reference, processed, total, expected) if len(own) > 1 else own[0], own


def channel_pairs(reference: Signal, processed: Signal) -> list[tuple[Signal, Signal]]:
    """Channel by channel. A single channel meets each channel of the other signal."""
    our_count, their_count = len(reference.channels), len(processed.channels)
    return [
        (reference.channel(index % our_count), processed.channel(index % their_count))
        for index in range(max(our_count, their_count))
    ]


def _strength(reference: Signal, processed: Signal) -> np.ndarray:
    if reference.rate_hz != processed.rate_hz:
        raise ValueError(f"The rates differ: {reference.rate_hz} and {processed.rate_hz} Hz.")
    if not (np.isfinite(reference.pascals).all() and np.isfinite(processed.pascals).all()):
        raise EarbenchError("No delay can be found in a signal that holds NaN or infinity.")
    return strength_by_delay(reference.pascals, processed.pascals, reference.rate_hz)


def _delay(reference: Signal, processed: Signal, strength: np.ndarray, expected: int | None) -> Delay:
    if not (reference.pascals.any() and processed.pascals.any()):
        return Delay(0, "nothing")
    peak = int(np.argmax(strength))
    delay = peak if peak < processed.sample_count else peak - len(strength)
    away = np.arange(*(round(seconds * reference.rate_hz) for seconds in _SURROUNDINGS_S))
    surroundings = strength.take([peak - away, peak + away], mode="wrap").mean()
    is_clear = strength[peak] > _CLEAR_PEAK * surroundings
    agreement = _AGREEMENT_S * reference.rate_hz
    is_echo = expected is not None and strength.take(expected, mode="wrap") > strength[peak] / 4
    waveform = Delay(
        expected if expected is not None and is_echo and abs(expected - delay) > agreement else delay,
        "waveform",
    )
    if strength[peak] > _CERTAIN_PEAK * surroundings:
        return waveform
    is_supported = _support(reference, processed, delay) > _SUPPORTED
    if is_clear and is_supported:
        return waveform
    # A narrow band gives a broad peak, which is real if the envelopes agree with it.
    envelope_delay, correlation = _envelope_delay(reference, processed)
    if abs(envelope_delay - delay) <= agreement and (is_supported or correlation <= _CLEAR_ENVELOPES):
        return waveform
    if correlation > _CLEAR_ENVELOPES:
        millisecond = reference.rate_hz / 1000
        whole_ms = round(envelope_delay / millisecond) if abs(envelope_delay) > _SMEAR_MS * millisecond else 0
        return Delay(round(whole_ms * millisecond), "envelopes")
    return waveform if is_clear else Delay(0, "nothing")


def strength_by_delay(reference: np.ndarray, processed: np.ndarray, rate_hz: int) -> np.ndarray:
    """Return the squared, whitened correlation. Negative delays count from its end.

    It is put together from the correlations of parts, whose transforms are quicker and need far less memory.
    """
    (our_channels, our_count), (their_channels, their_count) = reference.shape, processed.shape
    longest = max(our_count, their_count, 1)
    part = scipy.fft.next_fast_len(-(-longest // (_PARTS if longest < _LONG else _PARTS_OF_LONG)), real=True)
    width = max(round(_SMOOTHING_HZ * 2 * part / rate_hz), 1)
    strength = np.zeros((-(-our_count // part) - (-their_count // part), part), "f4")
    if not (our_count and their_count):
        return strength.ravel()
    pairs = (
        zip(reference, processed, strict=True)
        if our_channels == their_channels
        else product(reference, processed)
    )
    for ours, theirs in pairs:
        _add_strength(_whitened(ours, part, width), _whitened(theirs, part, width), strength)
    return strength.ravel()


def _add_strength(ours: np.ndarray, theirs: np.ndarray, strength: np.ndarray) -> None:
    """Row n of `strength` has the delays from n parts on. They come from parts that lie n or n + 1 apart."""
    np.conjugate(ours, out=ours)
    part, apart = strength.shape[1], range(1 - len(ours), len(theirs))
    from_below = np.zeros(part, "f4")
    for first in range(0, len(apart), _PARTS):
        shifts = apart[first : first + _PARTS]
        cross = np.zeros((len(shifts), part + 1), np.complex64)
        for total, shift in zip(cross, shifts, strict=True):
            for one, other in zip(ours[max(-shift, 0) :], theirs[max(shift, 0) :], strict=False):
                total += one * other
        for shift, curve in zip(shifts, scipy.fft.irfft(cross), strict=True):
            strength[shift - 1] += (from_below + curve[part:]) ** 2
            from_below = curve[:part]
    strength[apart[-1]] += from_below**2


def _support(reference: Signal, processed: Signal, delay: int) -> float:
    """How far above chance the waveforms agree at a delay, without the few blocks that agree best.

    A vocoder's peak comes from one burst or one vowel, and a true one from all along the signal.
    """
    supports = [0.0]
    for ours, theirs in channel_pairs(reference, processed):
        blocks = compare_blocks(ours.pascals[0], theirs.pascals[0], reference.rate_hz, delay)
        scores = blocks.agreement()[blocks.is_loud]
        if len(scores):
            kept = np.sort(scores * np.sign(scores.sum()))[: len(scores) - len(scores) // 5]
            supports.append(kept.sum() / np.sqrt(len(kept)))
    return max(supports)


def _envelope_delay(reference: Signal, processed: Signal) -> tuple[float, float]:
    """Return the delay in samples at which the band envelopes correlate best, and that correlation."""
    hop = max(round(ENVELOPE_HOP_S * reference.rate_hz), 1)
    ours, theirs = band_envelopes(reference, hop), band_envelopes(processed, hop)
    size = scipy.fft.next_fast_len(ours.shape[1] + theirs.shape[1], real=True)
    curve = scipy.fft.irfft(
        (scipy.fft.rfft(theirs, size) * scipy.fft.rfft(ours, size).conj()).mean(axis=0), size
    )
    peak = int(np.argmax(curve))
    if curve[peak] <= 0:
        return 0, 0.0
    before, after = curve.take([peak - 1, peak + 1], mode="wrap")
    vertex = (after - before) / (2 * (2 * curve[peak] - before - after))
    return ((peak if peak < theirs.shape[1] else peak - size) + vertex) * hop, float(curve[peak])


def band_envelopes(signal: Signal, hop: int) -> Samples:
    """Return compressed envelopes of length 1, shaped (bands, frames), without their slow trend."""
    length = scipy.fft.next_fast_len(round(_ENVELOPE_FRAME_S * signal.rate_hz), real=True)
    padded = np.pad(signal.pascals / np.abs(signal.pascals).max(), ((0, 0), (0, length)))
    frames = sliding_window_view(padded, length, axis=1)[:, ::hop]
    band_of_bin = np.digitize(scipy.fft.rfftfreq(length, 1 / signal.rate_hz), _ENVELOPE_EDGES_HZ)
    members = band_of_bin == np.arange(1, len(_ENVELOPE_EDGES_HZ))[:, None]
    powers = [
        members @ (np.abs(scipy.fft.rfft(part * np.hanning(length))) ** 2).sum(axis=0).T
        for part in np.split(frames, range(_FRAMES_AT_ONCE, frames.shape[1], _FRAMES_AT_ONCE), axis=1)
    ]
    envelopes = np.hstack(powers) ** 0.3
    envelopes -= scipy.ndimage.uniform_filter1d(envelopes, round(_ENVELOPE_TREND_S / ENVELOPE_HOP_S))
    return envelopes / (np.linalg.norm(envelopes, axis=1, keepdims=True) + np.finfo(float).tiny)


def _whitened(samples: Samples, part: int, width: int) -> np.ndarray:
    """The spectrum of each part, padded to twice its length. Single precision is ample to find a peak."""
    mean, span = samples.mean(), np.ptp(samples)
    spectra, power = np.zeros((-(-len(samples) // part), part + 1), np.complex64), np.zeros(part + 1, "f4")
    if span == 0:
        return spectra
    padded = np.zeros((_PARTS, 2 * part), "f4")
    for first in range(0, len(spectra), _PARTS):
        rows = spectra[first : first + _PARTS]
        for row, start in zip(padded, range(first * part, len(samples), part), strict=False):
            own = samples[start : start + part]
            row[: len(own)], row[len(own) : part] = (own - mean) * (1 / span), 0
        rows[:] = scipy.fft.rfft(padded[: len(rows)])
        power += (rows.real**2 + rows.imag**2).sum(axis=0)
    starts = np.arange(0, part + 1, width)
    widths = np.diff(starts, append=part + 1)
    smooth = np.add.reduceat(power, starts) / widths
    gain = (smooth + smooth.max() * _WHITENING_FLOOR) ** -0.5
    spectra *= np.interp(np.arange(part + 1), starts + widths / 2, gain).astype(np.complex64)
    return spectra
