"""Finds a sitting's onsets among anonymous markers, by the intervals between them."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import scipy

MOST_DRIFT = 500e-6
_JITTER_S = 0.008
_WANDER = 20e-6
_MOST_MISSED = 2
_SCALES_S = (0.02, 0.08, 0.3)
_CELLS_AT_ONCE = 1_000_000

Pairs = np.ndarray
"""Rows of an onset's place and its marker's place, both rising."""


def chains(onsets_s: np.ndarray, markers_s: np.ndarray, step_s: float) -> Iterator[Pairs]:
    """Every run of three or more onsets whose intervals the markers repeat, but for a few that are missing."""
    onsets, markers, seen = onsets_s.tolist(), markers_s.tolist(), set()
    for seed in _seeds(onsets_s, markers_s, step_s):
        if seed in seen:
            continue
        chain, onset = [seed], seed[0] + 1
        while onset < len(onsets) and onset - chain[-1][0] <= _MOST_MISSED + 1:
            interval_s = onsets[onset] - onsets[chain[-1][0]]
            due_s = markers[chain[-1][1]] + interval_s
            after = bisect_left(markers, due_s, chain[-1][1] + 1)
            near = [place for place in (after - 1, after) if chain[-1][1] < place < len(markers)]
            for place in sorted(near, key=lambda place: abs(markers[place] - due_s))[:1]:
                if abs(markers[place] - due_s) <= _JITTER_S + step_s + MOST_DRIFT * interval_s:
                    chain.append((onset, place))
            onset += 1
        seen.update(chain)
        pairs = np.array(chain)
        cuts = jumps(onsets_s[pairs[:, 0]], markers_s[pairs[:, 1]], step_s)
        yield from (part for part in np.split(pairs, cuts) if len(part) > 2)


def jumps(onsets_s: np.ndarray, markers_s: np.ndarray, step_s: float) -> np.ndarray:
    """The pairs before which the two clocks move apart by more than their steady drift."""
    if len(onsets_s) < 2:
        return np.empty(0, int)
    intervals_s = np.diff(onsets_s)
    errors_s = np.diff(markers_s) - intervals_s
    # Over long stretches at a time, since a marker's own error would swamp the drift of one interval.
    span = max(len(onsets_s) // 4, 1)
    slopes = (markers_s[span:] - markers_s[:-span]) / (onsets_s[span:] - onsets_s[:-span]) - 1
    drift = np.clip(np.median(slopes), -MOST_DRIFT, MOST_DRIFT)
    doubt = _WANDER + 2 * step_s / np.median(onsets_s[span:] - onsets_s[:-span])
    allowed_s = _JITTER_S + step_s + min(doubt, MOST_DRIFT) * intervals_s
    return np.flatnonzero(np.abs(errors_s - drift * intervals_s) > allowed_s) + 1


def chance_of(
    pairs: Pairs, onsets_s: np.ndarray, markers_s: np.ndarray, step_s: float, like_s: np.ndarray
) -> float:
    """How likely unrelated markers are to repeat these intervals so closely, from one given start.

    Each interval's chance is read from how often the times `like_s`, which include these markers or onsets, have one
    like it elsewhere, so that evenly spaced markers prove nothing. The chances are joined by Fisher's method, in
    which a missing marker counts as 1.
    """
    surprise = 0.0
    for (onset, marker), (next_onset, next_marker) in pairwise(pairs[:200]):
        interval_s = onsets_s[next_onset] - onsets_s[onset]
        error_s = max(abs(markers_s[next_marker] - markers_s[marker] - interval_s), 0.001 + step_s / 2)
        due_s, widths_s = like_s + interval_s, np.maximum([error_s, *_SCALES_S], error_s)[:, None] + 1e-9
        counts = (np.searchsorted(like_s, due_s + widths_s) - np.searchsorted(like_s, due_s - widths_s)).sum(
            1
        )
        counts[:-1] -= 1  # Not the pair itself, except at the widest, so that no chance is 0.
        surprise -= np.log(min((counts * error_s / widths_s[:, 0]).max() / len(like_s), 1))
    return float(scipy.special.gammaincc(pairs[:200][-1, 0] - pairs[0, 0], surprise))


def _seeds(onsets_s: np.ndarray, markers_s: np.ndarray, step_s: float) -> Iterator[tuple[int, int]]:
    """Pairs after which at least two of the next few onsets have a marker."""
    padded_s, rows = (
        np.r_[onsets_s, np.full(_MOST_MISSED + 2, np.nan)],
        max(_CELLS_AT_ONCE // len(markers_s), 1),
    )
    for first in range(0, len(onsets_s), rows):
        places = np.arange(first, min(first + rows, len(onsets_s)))
        hits = np.zeros((len(places), len(markers_s)), int)
        for ahead in range(1, _MOST_MISSED + 3):
            intervals_s = (padded_s[places + ahead] - onsets_s[places])[:, None]
            due_s, reach_s = markers_s + intervals_s, ahead * (_JITTER_S + step_s) + MOST_DRIFT * intervals_s
            hits += np.searchsorted(markers_s, due_s + reach_s) > np.searchsorted(markers_s, due_s - reach_s)
        yield from ((first + onset, marker) for onset, marker in np.argwhere(hits >= 2).tolist())
