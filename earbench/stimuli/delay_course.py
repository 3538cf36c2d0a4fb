"""How one channel's delay runs along a signal: it is steady, it drifts with a clock, or it changes.

Filters and rooms give blocks of different sounds different peaks, and none of that is a change of delay. So
blocks are in the end compared with each other: under any fixed filter, their cross-spectra have one phase.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from earbench.stimuli.alignment import ENVELOPE_HOP_S, band_envelopes, strength_by_delay
from earbench.stimuli.block_spectra import BLOCK_S, REACH_S, Blocks, compare_blocks
from earbench.stimuli.fractional_delay import retimed
from earbench.stimuli.signal import Signal

_CLEAR_BLOCK = 4.5  # chance stays below 3.8
_CLEAR_STRETCHES = 7
_LEAST_DRIFT_S, _LEAST_CHANGE_S = 2e-6, 15e-6
_FEWEST_FOR_DRIFT, _MOST_FOR_SLOPE = 6, 200
_SIGNIFICANT = 8  # standard errors
_PLAIN_DRIFT = 10  # times the scatter of the lags; one jump gives about 4
_SAME_LAG_S = 0.15e-3
_SMALL_CHANGE_S = 0.001
_COHERENT, _NEARLY_A_COPY = 0.6, 0.75
_MOST_CANDIDATES = 12
_ENVELOPE_WINDOW_S, _ENVELOPE_REACH_S, _LEAST_ENVELOPE_CHANGE_S = 1.0, 2.0, 0.012
_CLEAR_ENVELOPES = 0.5


@dataclass(frozen=True)
class Course:
    """Sample n of the input comes out at `delay + n * (1 + drift)`. Only with drift is `delay` fractional.

    Where that is not the whole truth, the delay is greater by `change_s` around `change_at_s` of the input.
    """

    delay: float
    drift: float = 0.0
    change_s: float = 0.0
    change_at_s: float = 0.0

    @property
    def delay_samples(self) -> int:
        return round(self.delay)

    def steadied(self, signal: Signal) -> Signal:
        """Remove the drift, so that the signal is late by `delay_samples` throughout."""
        if not self.drift:
            return signal
        first = self.delay - self.delay_samples * (1 + self.drift)
        count = round((signal.sample_count - first) / (1 + self.drift))
        return signal.with_pascals(retimed(signal.pascals, first, self.drift, count))


def follow_delay(reference: Signal, processed: Signal, delay: int) -> Course:
    """Follow one channel's delay along the signal, from the `delay` that fits best overall."""
    course, view = Course(delay), _View.of(reference, processed, delay)
    # The second round sees blocks that drift no longer smears, or carries out of reach.
    for is_first in (True, False):
        if (line := _drift(view, is_proven=not is_first)) is None:
            break
        lag_s, drift = line
        course = Course(
            course.delay + lag_s * reference.rate_hz * (1 + course.drift),
            (1 + course.drift) * (1 + drift) - 1,
        )
        del view  # That of a long sound is large.
        view = _View.of(reference, course.steadied(processed), course.delay_samples)
    if view.keeps_waveform:
        change = _near_change(view) or _far_change(view)
    else:
        change = _far_change(view) or _envelope_change(view)
    return replace(course, change_s=change[0], change_at_s=change[1]) if change else course


@dataclass(frozen=True)
class _View:
    """The blocks at one delay. `clear` numbers those that show a lag, and `lags_s` are theirs."""

    reference: Signal
    processed: Signal
    delay: int
    blocks: Blocks
    clear: np.ndarray
    lags_s: np.ndarray
    coherences: np.ndarray

    @classmethod
    def of(cls, reference: Signal, processed: Signal, delay: int) -> "_View":
        blocks = compare_blocks(reference.pascals[0], processed.pascals[0], reference.rate_hz, delay)
        peaks = blocks.peaks(blocks.phasors)
        clear = np.flatnonzero((peaks.clarities > _CLEAR_BLOCK) & blocks.is_loud)
        coherences = peaks.heights[clear] / np.abs(blocks.phasors).sum(axis=1)[clear]
        return cls(reference, processed, delay, blocks, clear, peaks.lags_s[clear], coherences)

    @property
    def keeps_waveform(self) -> bool:
        """Resynthesised speech matches in each vowel too, but weakly, and at a new lag every time."""
        if len(self.clear) < 3:
            return False
        agreeing = np.abs(self.lags_s[2:] - self.lags_s[:-2]) < _SAME_LAG_S
        return bool(
            (agreeing.mean() >= 0.5 and agreeing.sum() >= 3) or np.median(self.coherences) > _COHERENT
        )


def _drift(view: _View, *, is_proven: bool) -> tuple[float, float] | None:
    """Return the lag at time 0 and its slope, if the lags lie on a line that is not level."""
    if len(view.clear) < _FEWEST_FOR_DRIFT:
        return None
    blocks, times_s = view.blocks, view.blocks.times_s[view.clear]
    # The median of the slopes between pairs (Theil 1950) ignores blocks that took an echo for the sound.
    some = np.unique(np.linspace(0, len(times_s) - 1, _MOST_FOR_SLOPE).astype(int))
    one, other = some[np.array(np.triu_indices(len(some), 1))]
    slope = np.median((view.lags_s[other] - view.lags_s[one]) / (times_s[other] - times_s[one]))
    rest_s = view.lags_s - slope * times_s
    scatter_s = np.median(np.abs(rest_s - np.median(rest_s)))
    if not is_proven and abs(slope) * np.ptp(times_s) < max(_LEAST_DRIFT_S, 3 * scatter_s):
        return None
    is_plain = abs(slope) * np.ptp(times_s) > max(_PLAIN_DRIFT * scatter_s, _SAME_LAG_S)
    is_proven = is_proven or (is_plain and len(times_s) >= 2 * _FEWEST_FOR_DRIFT)
    if (slope := _refined_slope(view, slope, is_proven=is_proven)) is None:
        return None
    total = blocks.advanced(view.clear, slope * times_s).sum(axis=0, keepdims=True)
    either_polarity = blocks.peaks(np.vstack([total, -total]), in_phase=True)
    return float(either_polarity.lags_s[either_polarity.heights.argmax()]), slope


def _refined_slope(view: _View, slope: float, *, is_proven: bool) -> float | None:
    """Time each block against all others. None unless a line fits far better than a constant or one step."""
    blocks, times_s = view.blocks, view.blocks.times_s[view.clear]
    for _ in range(2):
        phasors = blocks.advanced(view.clear, slope * times_s)
        total = phasors.sum(axis=0)
        for block in phasors:
            block *= (total - block).conj()
        peaks = blocks.peaks(phasors, in_phase=True)
        fits = (np.abs(peaks.lags_s) < _SAME_LAG_S) & (peaks.clarities > _CLEAR_BLOCK)
        if fits.sum() < max(_FEWEST_FOR_DRIFT, 0.7 * len(fits)):
            return float(slope) if is_proven else None
        at_s, weights = times_s[fits], peaks.heights[fits] ** 2
        lags_s = slope * at_s + peaks.lags_s[fits]
        slope, start_s = np.polyfit(at_s, lags_s, 1, w=np.sqrt(weights))
    off_line = weights @ (lags_s - slope * at_s - start_s) ** 2
    centred = lags_s - np.average(lags_s, weights=weights)
    off_level, before = weights @ centred**2, np.cumsum(weights)[:-1]
    by_a_step = np.cumsum(weights * centred)[:-1] ** 2 * (1 / before + 1 / (weights.sum() - before))
    is_line = off_line < min(off_level - by_a_step.max(), off_level / 5)
    is_significant = (off_level - off_line) * (len(at_s) - 2) > _SIGNIFICANT**2 * off_line
    is_drift = is_line and is_significant and abs(slope) * np.ptp(at_s) > _LEAST_DRIFT_S
    return float(slope) if is_proven or is_drift else None


def _near_change(view: _View) -> tuple[float, float] | None:
    """Return the greatest change within the blocks' reach, and its time."""
    blocks, away_s = view.blocks, view.lags_s - np.sort(view.lags_s)[len(view.lags_s) // 2]
    untried = np.abs(away_s) > _LEAST_CHANGE_S
    for _ in range(_MOST_CANDIDATES):
        if not untried.any():
            break
        candidate_s = away_s[np.argmax(np.abs(away_s) * untried)]
        width_s = min(abs(candidate_s) / 3, _SAME_LAG_S)
        is_moved = np.abs(away_s - candidate_s) < width_s
        untried &= ~is_moved
        moved, usual = view.clear[is_moved], view.clear[np.abs(away_s) < width_s]
        if len(moved) < 2 and view.coherences[is_moved].max() < _COHERENT:
            continue
        if abs(candidate_s) < _SMALL_CHANGE_S and not _is_slip(view, moved, usual):
            continue
        between = blocks.phasors[moved].sum(axis=0) * blocks.phasors[usual].sum(axis=0).conj()
        (change_s,), (clarity,), (height,) = blocks.peaks(between[None], in_phase=True)
        unmoved_share = 0.95 if abs(change_s) < _SAME_LAG_S else 0.5
        if clarity > _CLEAR_STRETCHES and between.real.sum() < unmoved_share * height:
            return float(change_s), float(np.median(blocks.times_s[moved]))
    return None


def _is_slip(view: _View, moved: np.ndarray, usual: np.ndarray) -> bool:
    """Noise and codecs scatter small lags all along a signal. A slip parts it in two, or meets no scatter."""
    is_moved = np.isin(np.union1d(moved, usual), moved)
    # In noise, a block here and there takes the other side's lag.
    strays = min(np.sum(~end[: len(moved)]) for end in (is_moved, is_moved[::-1]))
    is_step = strays <= min(len(moved), len(usual)) // 10
    if is_step and len(moved) >= 3 and len(moved) + len(usual) >= 0.7 * len(view.clear):
        return True
    return len(moved) >= 2 and np.median(view.coherences) > _NEARLY_A_COPY


def _far_change(view: _View) -> tuple[float, float] | None:
    """Look all over the output for the loud blocks that are not where they should be."""
    reference, processed, times_s = view.reference, view.processed, view.blocks.times_s
    is_missing = view.blocks.is_loud.copy()
    is_missing[view.clear] = False
    if not (is_missing[1:] & is_missing[:-1]).any():
        return None
    delay = _delay_of(view, is_missing)
    there = _View.of(reference, processed, delay)
    found = there.clear[np.abs(there.lags_s) < _SAME_LAG_S * 4]
    moved = found[is_missing[found]]
    # An echo would show in the other blocks too.
    if len(moved) < 2 or len(moved) < 0.6 * len(found):
        moved = _moved_end(view.blocks, there.blocks)
    if not len(moved):
        return None
    return (delay - view.delay) / reference.rate_hz, float(np.median(times_s[moved]))


def _delay_of(view: _View, is_chosen: np.ndarray) -> int:
    """The delay that fits the chosen blocks best, beyond the reach of the view's own."""
    rate_hz, chosen = view.reference.rate_hz, view.reference.pascals.astype("f4")
    chosen *= np.interp(np.arange(0.0, chosen.shape[1]), view.blocks.times_s * rate_hz, is_chosen)
    strength = strength_by_delay(chosen, view.processed.pascals, rate_hz)
    reach = round(0.9 * REACH_S * rate_hz)
    strength.put(view.delay + np.arange(-reach, reach), 0, mode="wrap")
    peak = int(np.argmax(strength))
    return peak if peak < view.processed.sample_count else peak - len(strength)


def _moved_end(here: Blocks, there: Blocks) -> np.ndarray:
    """In noise no single block is clear. Return those of a start or an end that together match only `there`."""
    loud = np.flatnonzero(here.is_loud)
    ours, theirs = (scores * np.sign(scores.sum()) for scores in (here.agreement(), there.agreement()))
    for order in (loud, loud[::-1]):
        count = int(np.argmax(np.cumsum(theirs[order] - ours[order]))) + 1
        end, rest = order[:count], order[count:]
        is_clear = np.sum(theirs[end] > 3) >= 3 and theirs[end].sum() > _CLEAR_STRETCHES * np.sqrt(count)
        if is_clear and ours[end].sum() < theirs[end].sum() / 4 and theirs[rest].sum() < ours[rest].sum() / 4:
            return end
    return loud[:0]


def _envelope_change(view: _View) -> tuple[float, float] | None:
    """Where no waveform survives: a second of the band envelopes that fits far better at another delay."""
    rate_hz = view.reference.rate_hz
    hop = max(round(ENVELOPE_HOP_S * rate_hz), 1)
    length, reach = (round(s * rate_hz / hop) for s in (_ENVELOPE_WINDOW_S, _ENVELOPE_REACH_S))
    count = view.reference.sample_count
    around = view.processed.excerpt(view.delay - reach * hop, view.delay + count + reach * hop)
    if count < length * hop or not (around.pascals.any() and view.reference.pascals.any()):
        return None
    ours, theirs = band_envelopes(view.reference, hop), band_envelopes(around, hop)
    # Bands that a filter has emptied would only dilute the others.
    there = theirs[:, reach : reach + ours.shape[1]]
    matches = (ours[:, : there.shape[1]] * there).sum(axis=1)
    if matches.max() > _CLEAR_ENVELOPES / 2:
        ours, theirs = (envelopes[matches > matches.max() / 3] for envelopes in (ours, theirs))
    size = scipy.fft.next_fast_len(length + 2 * reach, real=True)
    power = scipy.ndimage.uniform_filter1d((theirs**2).sum(axis=0), length, origin=-(length // 2)) * length
    lags, times_s = [], []
    for start in range(0, ours.shape[1] - length, length // 2):
        window = ours[:, start : start + length]
        if (window**2).mean() < (ours**2).mean() / 4:
            continue
        spectra = (
            scipy.fft.rfft(theirs[:, start : start + length + 2 * reach], size)
            * scipy.fft.rfft(window, size).conj()
        )
        scale = np.sqrt(power[start : start + 2 * reach] + power.max() / 100) * np.linalg.norm(window)
        curve = scipy.fft.irfft(spectra.sum(axis=0), size)[: 2 * reach] / scale
        if curve.max() > _CLEAR_ENVELOPES:
            lags.append(int(curve.argmax()) - reach if curve[reach] < 0.8 * curve.max() else 0)
            times_s.append((start + length / 2) * hop / rate_hz)
    changes_s = np.array(lags) * hop / rate_hz
    # One window alone may have met a like syllable elsewhere.
    is_confirmed = (np.abs(np.diff(changes_s)) < BLOCK_S / 4) & (
        np.minimum(np.abs(changes_s[1:]), np.abs(changes_s[:-1])) > _LEAST_ENVELOPE_CHANGE_S
    )
    if not is_confirmed.any():
        return None
    greatest = int(np.argmax(np.abs(changes_s[1:]) * is_confirmed)) + 1
    return float(changes_s[greatest]), times_s[greatest]
