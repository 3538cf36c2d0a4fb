"""A long pair in pieces that are cut in the reference's pauses, for metrics that take only short sounds."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from earbench.evaluation.pairs import FRAME_S, frame_powers, speech_frames
from earbench.stimuli.alignment import find_delay, measure_delay
from earbench.stimuli.signal import Signal

# PESQ's C code has room for 50 utterances and writes past it: first wrong scores, then a crash.
# An utterance and its pause take 0.39 s or more, so this length cannot hold 50.
LONGEST_SEGMENT_S = 18
_SHORTEST_SEGMENT_S = 6
_PAUSE_S = 0.2
_NEAR_A_CUT_S, _MOST_CHANGE_S = 2, 5


class Segment(NamedTuple):
    """The ranges of samples that hold the same speech."""

    in_reference: tuple[int, int]
    in_processed: tuple[int, int]
    speech_frame_count: int


def spoken_segments(reference: Signal, processed: Signal) -> Iterator[Segment]:
    """Those in which the reference has speech. `processed` has the same rate, and its own delay and length."""
    cuts = cuts_in_pauses(reference)
    bounds = [0, processed.sample_count] if len(cuts) == 2 else _cuts_in_output(reference, processed, cuts)
    is_speech, frame = speech_frames(reference), round(FRAME_S * reference.rate_hz)
    for (start, stop), in_processed in zip(pairwise(cuts), pairwise(bounds), strict=True):
        if count := int(is_speech[start // frame : stop // frame].sum()):
            yield Segment((start, stop), in_processed, count)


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


def cuts_in_pauses(reference: Signal) -> list[int]:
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
