"""Tidy tables of the attached values. They name no file, as a file's name may name a person."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from earbench.errors import listing
from earbench.listening.session.panel import Member
from earbench.listening.test_types.base import Tables, TestType
from earbench.physiology.choices import STREAMS, TRACE_STEP_S, WINDOWS, Modality
from earbench.study.definition.study import Study
from earbench.study.recordings.attached import attached_to
from earbench.study.recordings.heard_trials import LABELS, heard_trials, settings_of

TABLE_NAMES = ("recordings", "eeg_trials", "eeg_tracking", "eeg_responses", "pupil_trials", "pupil_traces")
_NO_RECORDING = "no recording holds it"
_SIZES = ("baseline", "mean", "peak")
_OF_RECORDING = ("marker", "markers", "drift_ppm", "largest_error_ms")

_Rows = Iterator[tuple[str, dict[str, Any]]]


def stale_notice(study: Study, members: Sequence[Member], test: str, modality: Modality) -> str:
    """Whose values `recorded_tables` leaves out, if anyone's."""
    stale = [
        m.listener.id
        for m in members
        if (values := attached_to(m, modality, test)) and not _is_current(values, study, modality, test)
    ]
    return (
        f"The {LABELS[modality]} of {listing(stale)} in test “{test}” is left out, as it was attached with other "
        "settings than the study file now has. Run earbench attach again."
        if stale
        else ""
    )


def recorded_tables(
    study: Study,
    members: Sequence[Member],
    test: str,
    test_type: type[TestType],
    modalities: Iterable[Modality] = LABELS,
) -> Tables:
    """Of recordings that were attached with the study's present settings. A trial that was voided since has no row."""
    own = [
        (m, kind, values)
        for kind in modalities
        for m in members
        if (values := attached_to(m, kind, test)) and _is_current(values, study, kind, test)
    ]
    is_in_mm = all(values["usual_mm"] for _, modality, values in own if modality == "pupil")
    parts = defaultdict(list)
    for member, modality, values in own:
        trials = [
            (
                {
                    "condition": trial.condition,
                    "block": trial.stored.record.trial.block,
                    "number": trial.stored.record.trial.number,
                    "position": trial.position,
                    "item": trial.stored.record.trial.plan.get("item"),
                    **test_type.background_of(trial.stored.record),
                },
                values["trials"].get(str(trial.stored.id), {"problem": trial.problem or _NO_RECORDING}),
            )
            for trial in heard_trials(member, test, test_type)
        ]
        rows = _eeg(values, trials) if modality == "eeg" else _pupil(values, trials, is_in_mm)
        for name, columns in [*_recordings(values, modality), *rows]:
            parts[name].append({"listener": member.listener.id, **columns})
    return {name: _joined(rows) for name, rows in parts.items()}


def _is_current(values: dict[str, Any], study: Study, modality: Modality, test: str) -> bool:
    # Of a test that it no longer has, the study file does not say which devices took part.
    stored = {
        key: own for key, own in values["settings"].items() if key != "delays_ms" or test in study.file.tests
    }
    return stored == settings_of(study, modality, test)


def _joined(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """Each of the `rows` stands for as many as its arrays are long."""
    sizes = [
        max(np.size(value) if isinstance(value, np.ndarray) else 1 for value in row.values()) for row in rows
    ]
    table = pd.DataFrame(rows)
    arrays = [name for name, value in rows[0].items() if isinstance(value, np.ndarray)]
    long = table.drop(columns=arrays).iloc[np.repeat(np.arange(len(rows)), sizes)].reset_index(drop=True)
    return long.assign(**{name: np.concatenate(table[name].tolist()) for name in arrays})


def _recordings(values: dict[str, Any], modality: Modality) -> _Rows:
    for number, own in enumerate(values["recordings"], 1):
        row: dict[str, Any] = {"modality": modality, "recording": number, "trials": len(own["trials"])}
        row |= {key: own[key] for key in _OF_RECORDING}
        # An events file is a marker's source under its own name.
        row["marker"] = own["marker"].rpartition(" in ")[0] or own["marker"]
        if modality == "eeg":
            row |= {"channels": len(values["channels"]), "bad_channels": " ".join(values["left_out"])}
        yield "recordings", row


def _eeg(values: dict[str, Any], trials: list[tuple[dict[str, Any], dict[str, Any]]]) -> _Rows:
    for facts, own in trials:
        target_r = masker_r = np.nan
        if not own["problem"]:
            target_r, masker_r = (
                own["late"]["r"][STREAMS.index("target")],
                own["late"]["r_of_masker_by_targets_decoder"],
            )
            for window in WINDOWS:
                columns = {key: np.array(own[window][key]) for key in ("r", "chance_r", "chance_sd", "ridge")}
                yield "eeg_tracking", facts | {"window": window, "stream": np.array(STREAMS), **columns}
        decoded = None if own["problem"] else target_r > masker_r
        yield (
            "eeg_trials",
            facts
            | {"target_r": target_r, "masker_r": masker_r, "decoded": decoded, "problem": own["problem"]},
        )
    channels, lags_ms = values["channels"], values["lags_ms"]
    grid = {"channel": np.repeat(channels, len(lags_ms)), "lag_ms": np.tile(lags_ms, len(channels))}
    for condition, streams in values["responses"].items():
        for stream, weights in streams.items():
            yield (
                "eeg_responses",
                {"condition": condition, "stream": stream, **grid, "weight": np.ravel(weights, "F")},
            )


def _pupil(
    values: dict[str, Any], trials: list[tuple[dict[str, Any], dict[str, Any]]], is_in_mm: bool
) -> _Rows:
    """Unless everyone's sizes are in millimetres, everyone's are in percent."""
    scale = 100 / values["usual_mm"] if values["usual_mm"] and not is_in_mm else 1
    unit = "mm" if is_in_mm else "%"
    for facts, own in trials:
        counted = {} if own["problem"] else own
        row = {key: scale * counted.get(key, np.nan) for key in _SIZES}
        row |= {"unit": unit, "peak_s": counted.get("peak_s", np.nan)}
        row |= {key: own.get(key, np.nan) for key in ("lost_percent", "baseline_lost_percent")}
        yield "pupil_trials", facts | row | {"problem": own["problem"]}
        if counted:
            time_s = (own["time_s"] + TRACE_STEP_S * np.arange(len(own["trace"]))).round(6) + 0
            place = {key: facts[key] for key in ("condition", "position")}
            yield (
                "pupil_traces",
                place | {"unit": unit, "time_s": time_s, "dilation": scale * np.array(own["trace"])},
            )
