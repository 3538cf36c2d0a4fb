"""PESQ, through the optional pesq package."""

from itertools import pairwise

import numpy as np

from earbench.errors import EarbenchError
from earbench.evaluation.pairs import FRAME_S, Pair, Reading, frame_powers, is_silent, speech_frames
from earbench.stimuli.alignment import find_delay, measure_delay
from earbench.stimuli.signal import Signal

# PESQ's C code has room for 50 utterances and writes past it: first wrong scores, then a crash.
# An utterance and its pause take 0.39 s or more, so this length cannot hold 50.
LONGEST_SEGMENT_S = 18
_SHORTEST_SEGMENT_S = 6
_PAUSE_S = 0.2
_NEAR_A_CUT_S, _MOST_CHANGE_S = 2, 5
_WIDE_HZ, _NARROW_HZ = 16_000, 8_000


def pesq_wb(pair: Pair) -> list[Reading]:
    """Wideband PESQ (ITU-T P.862.2, without its corrigendum 2)."""
    if pair.reference.rate_hz < _WIDE_HZ:
        raise EarbenchError(
            f"Wideband PESQ needs a reference at {_WIDE_HZ} Hz or more, not {pair.reference.rate_hz} Hz. "
            "Use pesq_nb."
        )
    return [_pesq(pair, "wb", _WIDE_HZ)]


def pesq_nb(pair: Pair) -> list[Reading]:
    """Narrowband PESQ (ITU-T P.862, mapped by P.862.1)."""
    return [_pesq(pair, "nb", _NARROW_HZ if pair.reference.rate_hz < _WIDE_HZ else _WIDE_HZ)]


def _pesq(pair: Pair, mode: str, rate_hz: int) -> Reading:
    import pesq

    reference, processed = (signal.resampled(rate_hz) for signal in (pair.reference, pair.processed))
    cuts = _cuts_in_pauses(reference)
    bounds = [0, processed.sample_count] if len(cuts) == 2 else _cuts_in_output(reference, processed, cuts)
    is_speech, frame = speech_frames(reference), round(FRAME_S * rate_hz)
    values, weights = [], []
    for (start, stop), (first, last) in zip(pairwise(cuts), pairwise(bounds), strict=True):
        weight = is_speech[start // frame : stop // frame].sum()
        if not weight:
            continue
        if is_silent(processed.pascals[0, first:last]):
            raise EarbenchError(
                f"The processed signal is silent from {start / rate_hz:.1f} to {stop / rate_hz:.1f} s, where "
                "the reference has speech. Check what produced it: silence has no PESQ."
            )
        try:
            value = pesq.pesq(
                rate_hz, reference.pascals[0, start:stop], processed.pascals[0, first:last], mode
            )
        except pesq.NoUtterancesError:
            continue
        values.append(value)
        weights.append(weight)
    if not values:
        raise EarbenchError(
            "PESQ finds no utterance in the reference: its speech is too short, or not speech."
        )
    if len(cuts) == 2:
        return Reading(f"pesq_{mode}", values[0])
    note = f"Mean of {len(values)} segments cut in pauses, weighted by their speech time."
    return Reading(f"pesq_{mode}", float(np.average(values, weights=weights)), note)


def _cuts_in_output(reference: Signal, processed: Signal, cuts: list[int]) -> list[int]:
    """Move each cut by the delay around it, so that a gap or a skip stays within its own segment."""
    near, reach = (seconds * reference.rate_hz for seconds in (_NEAR_A_CUT_S, _MOST_CHANGE_S))
    delay, bounds = find_delay(reference=reference, processed=processed), []
    for cut in cuts:
        found = measure_delay(
            reference=reference.excerpt(cut - near, cut + near),
            processed=processed.excerpt(cut + delay - near - reach, cut + delay + near + reach),
            expected=reach,
        )
        if found.shown_by != "nothing":
            delay += found.samples - reach
        bounds.append(max(cut + delay, 0))
    return bounds


def _cuts_in_pauses(reference: Signal) -> list[int]:
    """Return the segments' bounds in samples, each cut at the quietest place that the lengths allow."""
    powers = frame_powers(reference)
    longest, shortest, pause = (
        round(seconds / FRAME_S) for seconds in (LONGEST_SEGMENT_S, _SHORTEST_SEGMENT_S, _PAUSE_S)
    )
    nearby_power = np.convolve(powers, np.ones(pause), "same")
    cuts = [0]
    while len(powers) - cuts[-1] > longest:
        first, last = cuts[-1] + shortest, min(cuts[-1] + longest, len(powers) - shortest)
        cuts.append(last - int(np.argmin(nearby_power[last:first:-1])))
    return [cut * round(FRAME_S * reference.rate_hz) for cut in cuts] + [reference.sample_count]
