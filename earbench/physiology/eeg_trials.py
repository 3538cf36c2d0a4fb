"""One listener's EEG: cut and cleaned for each trial, and then set against the envelopes of what they heard."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy
import soxr

from earbench.errors import EarbenchError, listing
from earbench.physiology.choices import STREAMS, WINDOWS, EegChoices
from earbench.physiology.decoder import correlation, reconstruct, response_function
from earbench.physiology.envelopes import band_passed
from earbench.physiology.formats.channels import reference_channels
from earbench.physiology.recording import Recording
from earbench.tables import folded

RESPONSE_MS = (-100, 500)
FEWEST_TRIALS = 3
_MARGIN_S = 4.0
_OVERSAMPLING = 4
_TOO_LARGE = 5
_MOST_BAD_SHARE = 0.2
_LEAST_SHIFT_S = 2.0
_RESPONSE_RIDGE_PER_S = 0.5


@dataclass
class EegTrial:
    """`envelopes` has a row for each of the `STREAMS`. Trials that share one of their `passages` are left out together.

    `eeg` has each channel's filtered samples, by its name in lower case, and `values` gets the results.
    """

    condition: str
    passages: frozenset[str]
    envelopes: np.ndarray
    eeg: dict[str, np.ndarray] = field(default_factory=dict)
    problem: str = ""
    values: dict[str, Any] = field(default_factory=dict)


def cut(recording: Recording, time_s: np.ndarray, choices: EegChoices) -> dict[str, np.ndarray] | str:
    """The filtered channels at these times of the recording; or why there are none."""
    if recording.rate_hz < 2.5 * choices.band_hz[1]:
        raise EarbenchError(
            f"{recording.name} has only {recording.rate_hz:g} samples a second, too few for EEG."
        )
    start_s, end_s, breaks_s = time_s[0], time_s[-1], recording.breaks_s
    if ((breaks_s > start_s) & (breaks_s < end_s)).any():
        return "the recording has a gap in this trial"
    if np.diff(recording.bad_spans_s.clip(start_s, end_s)).sum() > _MOST_BAD_SHARE * (end_s - start_s):
        return "the file marks much of this trial as bad"
    # The filter settles in the margins, which must not reach across a break.
    first_s = breaks_s[breaks_s <= start_s].max(initial=start_s - _MARGIN_S)
    last_s = breaks_s[breaks_s >= end_s].min(initial=end_s + _MARGIN_S)
    first, stop = np.searchsorted(recording.time_s, [first_s, last_s])
    stamps_s = recording.time_s[first:stop]
    if not len(stamps_s) or max(stamps_s[0] - start_s, end_s - stamps_s[-1]) > 2 / recording.rate_hz:
        return "the recording has a gap in this trial"
    references = reference_channels(recording.others, choices, recording.name)
    names = list(dict.fromkeys([*recording.channels, *references]))
    samples = recording.read(names, first, stop)
    is_whole = np.isfinite(samples[(stamps_s >= start_s) & (stamps_s <= end_s)]).all(axis=0)
    samples = np.where(np.isfinite(samples), samples, samples[np.searchsorted(stamps_s, start_s)])
    samples[:, ~is_whole] = 0
    # Without the line between its ends, an electrode's offset is no step for the resampler.
    samples -= np.linspace(samples[0], samples[-1], len(samples))
    rate_hz = _OVERSAMPLING * choices.rate_hz
    filtered = soxr.resample(samples.astype(np.float32), recording.rate_hz, rate_hz)
    filtered = band_passed(filtered.astype(float), rate_hz, choices.band_hz)
    places = np.interp(time_s, stamps_s, np.arange(len(stamps_s))) * rate_hz / recording.rate_hz
    below = np.minimum(places.astype(int), len(filtered) - 2)
    share = (places - below)[:, None]
    eeg = (1 - share) * filtered[below] + share * filtered[below + 1]
    eeg[:, ~is_whole] = np.nan
    bad = set(recording.marked_bad)
    return {name.casefold(): own for name, own in zip(names, eeg.T, strict=True) if name not in bad}


def analyse(
    trials: Sequence[EegTrial], channels: Sequence[str], bad_channels: Collection[str], choices: EegChoices
) -> dict[str, Any]:
    """Give each trial its `values` or a `problem`. Returns the channels that were used, and the response functions."""
    used, eeg = _cleaned([trial for trial in trials if not trial.problem], channels, bad_channels, choices)
    sound = [trial for trial in trials if not trial.problem]
    if not sound:
        return {"channels": [], "left_out": [], "responses": {}}
    scales = np.hstack([trial.envelopes for trial in sound]).std(axis=1, keepdims=True)
    envelopes = [trial.envelopes / scales for trial in sound]
    by_condition = {
        name: [n for n, trial in enumerate(sound) if trial.condition == name]
        for name in dict.fromkeys(trial.condition for trial in sound)
    }
    for own in by_condition.values() if choices.decoder == "per_condition" else [list(range(len(sound)))]:
        _decode([sound[n] for n in own], [eeg[n] for n in own], [envelopes[n] for n in own], choices)
    responses = {
        name: {
            stream: response_function(
                eeg=[eeg[n] for n in own],
                envelope=[envelopes[n][STREAMS.index(stream)] for n in own],
                rate_hz=choices.rate_hz,
                lags=response_lags(choices.rate_hz),
                ridge=_RESPONSE_RIDGE_PER_S * np.mean([len(eeg[n]) for n in own]) / choices.rate_hz,
            ).round(4)
            for stream in ("target", "masker")
        }
        for name, own in by_condition.items()
    }
    return {
        "channels": used,
        "left_out": [name for name in channels if name not in used],
        "responses": responses,
    }


def response_lags(rate_hz: int) -> tuple[int, int]:
    return round(RESPONSE_MS[0] * rate_hz / 1000), round(RESPONSE_MS[1] * rate_hz / 1000)


def _cleaned(
    trials: Sequence[EegTrial], channels: Sequence[str], bad_channels: Collection[str], choices: EegChoices
) -> tuple[list[str], list[np.ndarray]]:
    """The good channels; and the EEG of the trials that get no `problem`, referenced and at one common scale."""
    if not trials:
        return [], []
    bad = set(map(folded, bad_channels))
    names = [name for name in channels if folded(name) not in bad]
    names = [name for name in names if all(name.casefold() in trial.eeg for trial in trials)]
    sizes = np.array([[trial.eeg[name.casefold()].std() for name in names] for trial in trials])
    usual = np.median(np.nan_to_num(sizes), axis=0)
    typical = np.median(usual[usual > 0]) if (usual > 0).any() else np.inf
    is_good = (usual > typical / 100) & (usual < _TOO_LARGE * typical)
    with np.errstate(invalid="ignore", divide="ignore"):
        ratios = sizes / usual
    # A channel that fails in many trials is given up, so that the trials need not be.
    is_good &= np.mean(~(ratios < _TOO_LARGE), axis=0) <= max(_MOST_BAD_SHARE, 1 / len(trials))
    used = [name for name, good in zip(names, is_good, strict=True) if good]
    if not used:
        raise EarbenchError(
            f"None of the channels {listing(channels)} holds a usable signal in every recording."
        )
    signals = []
    for trial, own in zip(trials, ratios[:, is_good], strict=True):
        eeg = _referenced(np.column_stack([trial.eeg[name.casefold()] for name in used]), trial.eeg, choices)
        if not np.isfinite(eeg).all() or np.median(own) < 0.01:
            trial.problem = "samples are missing or flat in this trial"
        elif np.sqrt(np.mean(own**2)) > _TOO_LARGE:
            trial.problem = f"the EEG is over {_TOO_LARGE} times as large as usual"
        else:
            signals.append(eeg)
    scale = np.sqrt(np.mean([np.mean(eeg**2) for eeg in signals])) if signals else 1
    return used, [eeg / scale for eeg in signals]


def _referenced(eeg: np.ndarray, by_name: Mapping[str, np.ndarray], choices: EegChoices) -> np.ndarray:
    if choices.reference == ("average",):
        return eeg - eeg.mean(axis=1, keepdims=True) if eeg.shape[1] > 2 else eeg
    if choices.reference == ("none",):
        return eeg
    known = {folded(name): samples for name, samples in by_name.items()}
    if lacking := [name for name in choices.reference if folded(name) not in known]:
        raise EarbenchError(f"The reference {listing(lacking)} is marked as bad. Choose another reference.")
    return eeg - np.mean([known[folded(name)] for name in choices.reference], axis=0)[:, None]


def _decode(
    trials: Sequence[EegTrial],
    eeg: Sequence[np.ndarray],
    envelopes: Sequence[np.ndarray],
    choices: EegChoices,
) -> None:
    related = np.array([[bool(one.passages & other.passages) for other in trials] for one in trials])
    if (~related).sum(axis=1).min() < FEWEST_TRIALS - 1:
        for trial in trials:
            trial.problem = "too few trials with other passages are left to train on"
        return
    target, masker = STREAMS.index("target"), STREAMS.index("masker")
    for window in WINDOWS:
        found = reconstruct(eeg, envelopes, choices.rate_hz, choices.lags(window), choices.ridge, related)
        for trial, real, rebuilt, ridges in zip(
            trials, envelopes, found.envelopes, found.ridges, strict=True
        ):
            by_chance = _shifted_correlations(real, rebuilt, choices.rate_hz)
            trial.values[window] = {
                "r": correlation(real, rebuilt),
                "chance_r": by_chance.mean(axis=1),
                "chance_sd": by_chance.std(axis=1),
                "ridge": ridges,
                "r_of_masker_by_targets_decoder": correlation(real[masker], rebuilt[target]),
            }


def _shifted_correlations(real: np.ndarray, rebuilt: np.ndarray, rate_hz: int) -> np.ndarray:
    """r at every circular shift that is too long for a response. Swapping trials would fail where passages repeat."""
    count = real.shape[1]
    real, rebuilt = (each - each.mean(axis=1, keepdims=True) for each in (real, rebuilt))
    products = scipy.fft.irfft(scipy.fft.rfft(real).conj() * scipy.fft.rfft(rebuilt), count)
    least = min(round(_LEAST_SHIFT_S * rate_hz), count // 3)
    return products[:, least : count - least + 1] / (count * real.std(axis=1) * rebuilt.std(axis=1))[:, None]
