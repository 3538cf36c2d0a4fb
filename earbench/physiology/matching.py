"""Puts sittings on a recording's clock, by its markers. What is not certain is refused."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from earbench.errors import EarbenchError, listing
from earbench.physiology.intervals import Pairs, chains, chance_of, jumps
from earbench.physiology.marker_text import onset_in
from earbench.physiology.recording import Recording
from earbench.wording import counted

_CERTAIN, _LIKELY, _LIKELY_SHARE = 1e-6, 0.02, 0.7
"""Expected chance matches. Runs that are only likely count if nearly all markers are then explained."""
_PULSE_S = 0.012
_USUAL_DRIFT = 200e-6
_NEAREST_PAIRS = 24
_FARTHEST_S = 120.0
_MOST_MARKERS_PER_ONSET = 20


class NoMatch(EarbenchError):
    """A recording's markers are not those of these sittings."""


@dataclass(frozen=True, eq=False)
class Onsets:
    """All sounds of one sitting, voided ones too, on its own clock. `marker_id` stands in its LSL markers."""

    listener: str
    sitting: int
    time_s: np.ndarray
    marker_id: str = ""


@dataclass(frozen=True)
class Run:
    """Onsets and their markers, between which neither clock jumped. It holds within `trusted_s` of the recording."""

    of: Onsets
    onsets_s: np.ndarray
    markers_s: np.ndarray
    step_s: float
    trusted_s: tuple[float, float] = (-np.inf, np.inf)

    def placed(self, time_s: np.ndarray) -> np.ndarray:
        """A trial's times on the recording's clock, by a line through the nearest markers."""
        near = np.argsort(np.abs(self.onsets_s - time_s[0]))[:_NEAREST_PAIRS]
        offset_s, centre_s, drift = self._line(near)
        return time_s + offset_s + drift * (time_s - centre_s)

    def reaches(self, time_s: np.ndarray) -> bool:
        start_s, end_s = self.placed(time_s)[[0, -1]]
        is_near = self.onsets_s[0] - _FARTHEST_S <= time_s[0] <= self.onsets_s[-1] + _FARTHEST_S
        return bool(is_near and self.trusted_s[0] <= start_s and end_s <= self.trusted_s[1])

    @property
    def drift(self) -> float:
        return self._line(np.arange(len(self.onsets_s)))[2]

    @property
    def largest_error_s(self) -> float:
        return float(np.abs([self.placed(each[None])[0] for each in self.onsets_s] - self.markers_s).max())

    def _line(self, pairs: np.ndarray) -> tuple[float, float, float]:
        times_s, gaps_s = self.onsets_s[pairs], (self.markers_s - self.onsets_s)[pairs]
        spread_s = times_s - times_s.mean()
        # A few coarse markers would give a drift that no clock has.
        drift = (
            spread_s
            @ (gaps_s - gaps_s.mean())
            / (spread_s @ spread_s + (self.step_s / 4 / _USUAL_DRIFT) ** 2)
        )
        return gaps_s.mean(), times_s.mean(), float(drift)


@dataclass(frozen=True)
class Match:
    """`marker` says which markers were used. Of equally good ones, the lowest `rank` is the most exact."""

    marker: str
    runs: Sequence[Run]
    rank: int

    @property
    def count(self) -> int:
        return sum(len(run.onsets_s) for run in self.runs)


@dataclass(frozen=True)
class _Family:
    """Markers that are alike."""

    name: str
    time_s: np.ndarray
    step_s: float
    rank: int


def match(recording: Recording, sittings: Sequence[Onsets], marker: str | None = None) -> Match:
    """Use the markers that explain the most onsets, or only those whose text is `marker`."""
    families = list(_families(recording, marker, sum(len(each.time_s) for each in sittings)))
    found = [*_by_name(recording, sittings)] if marker is None else []
    for family in families:
        if runs := _by_intervals(family, sittings):
            found.append(Match(family.name, _trusted(_joined(runs), family.time_s, recording), family.rank))
    if not found:
        raise NoMatch(_why_not(recording, families, sittings, marker))
    most = max(each.count for each in found)
    rank = min(each.rank for each in found if each.count >= 0.9 * most)
    rivals = sorted((each for each in found if each.rank == rank), key=lambda each: -each.count)
    lags_s = {each.marker: _lag_s(each, rivals[0]) for each in rivals if 2 * each.count > rivals[0].count}
    step_s, earliest_s = rivals[0].runs[0].step_s, min(lags_s.values())
    # A pulse's end may be marked too.
    if (spread_s := max(lags_s.values()) - earliest_s) > _PULSE_S + 2 * step_s:
        raise EarbenchError(
            f"The markers {listing(lags_s)} all follow the sounds, but up to {spread_s:.3f} s apart. Say which one "
            "marks the onset, with the key marker in [physiology.eeg] or [physiology.pupil]."
        )
    return next(each for each in rivals if lags_s.get(each.marker, np.inf) < earliest_s + _PULSE_S / 4)


def _families(recording: Recording, marker: str | None, onset_count: int) -> Iterator[_Family]:
    """Each text by itself, and together those that differ only in their numbers."""
    for markers in recording.markers:
        members: dict[str, list[int]] = {}
        for place, label in enumerate(" ".join(label.split()) for label in markers.labels.tolist()):
            if marker is None and not onset_in(label):
                for name in {label, re.sub(r" ?-?\d+(\.\d+)?", "#", label)}:
                    members.setdefault(name, []).append(place)
            elif marker and _plain(marker) in (_plain(label), _plain(label.rpartition("/")[2])):
                members.setdefault(marker, []).append(place)
        seen = set()
        for name, places in sorted(members.items(), key=lambda entry: ("#" in entry[0], entry[0])):
            if 1 < len(places) <= _MOST_MARKERS_PER_ONSET * onset_count + 1000 and tuple(places) not in seen:
                seen.add(tuple(places))
                time_s = np.sort(markers.time_s[places])
                time_s = time_s[np.diff(time_s, prepend=-np.inf) > _PULSE_S + markers.step_s]
                yield _Family(
                    f"'{name}' in {markers.source}", time_s, markers.step_s, 0 if markers.on_the_line else 2
                )


def _plain(label: str) -> str:
    return "".join(label.casefold().split())


def _by_name(recording: Recording, sittings: Sequence[Onsets]) -> Iterator[Match]:
    """earbench's own LSL markers say which sitting they come from, and when."""
    said = [
        (*onset, time_s, markers.step_s)
        for markers in recording.markers
        for label, time_s in zip(markers.labels.tolist(), markers.time_s, strict=True)
        if (onset := onset_in(label))
    ]
    runs = []
    for sitting in sittings:
        if own := {onset_s: rest for marker_id, onset_s, *rest in said if marker_id == sitting.marker_id}:
            onsets_s = np.array(sorted(own))
            markers_s, steps_s = np.array([own[onset_s] for onset_s in onsets_s]).T
            parts = np.split(np.arange(len(own)), jumps(onsets_s, markers_s, steps_s[0]))
            runs += [Run(sitting, onsets_s[part], markers_s[part], steps_s[0]) for part in parts]
    if said and not runs:
        raise NoMatch(f"Its {counted(len(said), 'marker')} from earbench are those of another sitting.")
    if runs:
        yield Match("earbench's LSL markers", _trusted(runs, np.sort([row[2] for row in said]), recording), 1)


def _by_intervals(family: _Family, sittings: Sequence[Onsets]) -> list[Run]:
    markers_s, step_s = family.time_s, family.step_s
    starts = len(markers_s) * sum(len(sitting.time_s) for sitting in sittings)
    found = [
        (starts * chance_of(pairs, sitting.time_s, markers_s, step_s, markers_s), sitting, pairs)
        for sitting in sittings
        for pairs in chains(sitting.time_s, markers_s, step_s)
    ]
    complete = [place for place, (*_, pairs) in enumerate(found) if len(pairs) == len(markers_s)]
    if len(complete) == 1:
        chance, sitting, pairs = found[complete[0]]
        found[complete[0]] = min(chance, _chance_of_all(pairs, sitting, family, sittings)), sitting, pairs
    found.sort(key=lambda each: (each[0], -len(each[2])))
    for limit in (_LIKELY, _CERTAIN):
        chosen = _without_overlaps([each[1:] for each in found if each[0] < limit], family)
        if limit == _CERTAIN or sum(len(pairs) for _, pairs in chosen) >= _LIKELY_SHARE * len(markers_s):
            break
    # However even the intervals, one marker for each sound and no other leaves nothing to confuse.
    whole = [
        Run(sitting, sitting.time_s, markers_s, step_s)
        for sitting in sittings
        if len(sitting.time_s) == len(markers_s) > 2 and not len(jumps(sitting.time_s, markers_s, step_s))
    ]
    if len(whole) == 1:
        return whole
    return [
        Run(sitting, sitting.time_s[pairs[:, 0]], markers_s[pairs[:, 1]], step_s) for sitting, pairs in chosen
    ]


def _chance_of_all(pairs: Pairs, sitting: Onsets, family: _Family, sittings: Sequence[Onsets]) -> float:
    """For a run that has every marker. It can lie in fewer places, and the sounds show better what is usual."""
    places = sum(max(len(each.time_s) - len(pairs) + 1, 0) for each in sittings)
    apart_s = 2 * max(each.time_s[-1] for each in sittings) + 1
    every_s = np.concatenate([each.time_s + number * apart_s for number, each in enumerate(sittings)])
    return places * chance_of(pairs, sitting.time_s, family.time_s, family.step_s, every_s)


def _without_overlaps(found: Sequence[tuple[Onsets, Pairs]], family: _Family) -> list[tuple[Onsets, Pairs]]:
    """The best runs come first, and keep their onsets and markers."""
    chosen: list[tuple[Onsets, Pairs]] = []
    for sitting, pairs in found:
        is_free = np.ones(len(pairs), bool)
        for other, taken in chosen:
            is_taken = (pairs >= taken[0]) & (pairs <= taken[-1])
            is_clash = is_taken[:, 1] | (is_taken[:, 0] & (other is sitting))
            if min(is_clash.sum(), len(taken)) > 0.8 * max(len(pairs), len(taken)):
                raise EarbenchError(
                    f"The markers {family.name} fit the sounds in two ways, so neither is certain. Each sound may "
                    "have been marked twice, or two listeners have the same times. Give a file with only the "
                    "trigger line's markers, and name its `listener`."
                )
            is_free &= ~is_clash
        if is_free.sum() > max(2, len(pairs) / 2):
            chosen.append((sitting, pairs[is_free]))
    return chosen


def _joined(runs: Sequence[Run]) -> list[Run]:
    """Many lost markers in a row end a run, although the clocks went on."""
    joined: list[Run] = []
    for run in sorted(runs, key=lambda run: run.markers_s[0]):
        if joined and (last := joined[-1]).of is run.of and run.onsets_s[0] > last.onsets_s[-1]:
            onsets_s, markers_s = np.r_[last.onsets_s, run.onsets_s], np.r_[last.markers_s, run.markers_s]
            if not len(jumps(onsets_s, markers_s, run.step_s)):
                joined[-1] = replace(run, onsets_s=onsets_s, markers_s=markers_s)
                continue
        joined.append(run)
    return joined


def _trusted(runs: Sequence[Run], markers_s: np.ndarray, recording: Recording) -> list[Run]:
    """Beyond its markers, a run holds up to the next break. If a marker is out of place first, one is hidden."""
    edges_s = np.r_[recording.time_s[0], recording.breaks_s, recording.time_s[-1]]

    def limit_s(run: Run, way: int) -> float:
        end = -1 if way > 0 else 0
        own_s, onset_s = run.markers_s[end], run.onsets_s[end]
        beyond_s = markers_s[way * (markers_s - own_s) > 0]
        # A tracker's blinks leave gaps in stamped times, but only a jump of its clock moves a marker.
        breaks_s = edges_s[way * (edges_s - own_s) > 0]
        reach_s = np.abs(breaks_s - own_s).min(initial=np.inf)
        edge_s = edges_s[end] if recording.is_stamped or not len(breaks_s) else own_s + way * reach_s
        if not (len(beyond_s) and (way * (run.of.time_s - onset_s) > 0).any()):
            return edge_s
        next_s = beyond_s[-1 - end]
        if reach_s < abs(next_s - own_s):
            return own_s + way * reach_s
        is_anothers = any(other.of is not run.of and next_s in other.markers_s for other in runs)
        return next_s if is_anothers else own_s + way * _PULSE_S

    return [replace(run, trusted_s=(limit_s(run, -1), limit_s(run, 1))) for run in runs]


def _lag_s(one: Match, other: Match) -> float:
    lags_s = []
    for run in one.runs:
        for rival in (each for each in other.runs if each.of is run.of):
            _, here, there = np.intersect1d(run.onsets_s, rival.onsets_s, return_indices=True)
            lags_s += (run.markers_s[here] - rival.markers_s[there]).tolist()
    return float(np.median(lags_s)) if lags_s else 0.0


def _why_not(
    recording: Recording, families: Sequence[_Family], sittings: Sequence[Onsets], marker: str | None
) -> str:
    labels = dict.fromkeys(label for markers in recording.markers for label in markers.labels.tolist())
    if not labels:
        return (
            "It has no markers. If the trigger line is on one of its channels, name that as trigger in "
            "[physiology.eeg] or [physiology.pupil]."
        )
    if marker and not families:
        return f"It does not have the marker '{marker}' twice. It has: {listing(labels)}."
    if not families or max(len(family.time_s) for family in families) < 3:
        return "It has fewer than three markers of a kind, which are too few to tell which sounds they belong to."
    largest = max(families, key=lambda family: len(family.time_s))
    intervals_s = np.diff(largest.time_s)
    fits = (pairs for each in sittings for pairs in chains(each.time_s, largest.time_s, largest.step_s))
    if np.median(np.abs(intervals_s - np.median(intervals_s))) < 0.02 + largest.step_s:
        cause = "are so evenly spaced that they would fit in several places"
    elif any(len(pairs) >= _LIKELY_SHARE * len(largest.time_s) for pairs in fits):
        return (
            f"The {len(largest.time_s)} markers {largest.name} fit some sounds, but are too few to rule out chance. "
            "Give a longer recording, or narrow the search by naming its `listener`."
        )
    else:
        cause = "do not have the intervals of the stored sounds"
    return (
        f"Its markers, such as the {len(largest.time_s)} of {largest.name}, {cause}. Check that it is this listener's "
        "recording, that the trigger line was plugged in, and that the file states its true rate."
    )
