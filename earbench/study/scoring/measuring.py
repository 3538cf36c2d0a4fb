"""Measures a study's conditions, or one processor, with test sounds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from earbench.analysis.report.page import write_report
from earbench.analysis.report.parts import Finding, Report, Table
from earbench.analysis.results import Measurements
from earbench.analysis.sections.measurements import measurements_section, timing_findings
from earbench.errors import EarbenchError
from earbench.evaluation.measurement.bench import Bench, why_unmeasurable
from earbench.evaluation.measurement.nerve_probes import side_of
from earbench.evaluation.measurement.suite import measure_all
from earbench.evaluation.scoring.named_audiograms import is_file, named_hearings
from earbench.listening.own_conditions import TRIAL_AUDIOGRAM, as_tried, fitting_of
from earbench.stimuli.audiogram_input import read_hearing
from earbench.stimuli.fibres import GivenFibres
from earbench.stimuli.pipeline import Condition
from earbench.stimuli.probing import try_alone
from earbench.stimuli.processors.base import STAND_IN, Unprocessed
from earbench.stimuli.processors.gain_table import GainTable
from earbench.stimuli.processors.hearing_loss import HearingLoss
from earbench.stimuli.processors.registry import SET_HINT, make_processor
from earbench.stimuli.processors.user import PythonFunction
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.signal import Signal, pascals_at
from earbench.study.definition.study import Study
from earbench.study.listeners.in_use import using_listeners
from earbench.study.reporting.outputs import has_measured, note_measured, writing_output

_FOLDER = "measurements"
_DEFAULT_RATE_HZ = 24_000
_RATES_HZ = (16_000, 192_000)


class _Whom(NamedTuple):
    audiogram: str | Path | None = None
    listener: str | None = None
    fibres: GivenFibres | None = None


def measure(
    study: str | Path | None = None,
    out: str | Path | None = None,
    *,
    processor: str | None = None,
    settings: Mapping[str, object] | None = None,
    audiogram: str | Path | None = None,
    listener: str | None = None,
    fibres: GivenFibres | None = None,
    rate_hz: int | None = None,
) -> dict[str, pd.DataFrame]:
    """Measure each condition of a study, or one processor, and write `report.html` with its tables and figures.

    Parameters
    ----------
    out
        The folder; by default `measurements`, beside the study file or else in the current folder.
    processor, settings
        A processor's name, or your own function as ``"mine.py:enhance"``, and its parameters, in place of a study.
    audiogram, listener
        What prescriptions are fitted to, and the hearing of the modelled nerve. By default it is what a `nerve_aid`
        was trained for, or else N3. `listener` picks from a file that holds several.
    fibres
        That nerve's counts of fibres, such as ``"7,0,0"``.
    rate_hz
        By default the study's rate, or 24 kHz.

    Returns
    -------
    dict
        The tables by name. `timing` has a row for each condition, with any `problem`.
    """
    if (study is None) == (processor is None) or (settings and processor is None):
        raise EarbenchError("Give either a study, or a `processor` with any `settings`.")
    if rate_hz is not None and not _RATES_HZ[0] <= rate_hz <= _RATES_HZ[1]:
        raise EarbenchError(f"`rate_hz` is {rate_hz}. Give a rate from {_RATES_HZ[0]} to {_RATES_HZ[1]}.")
    whom = _Whom(audiogram, listener, fibres)
    if study is None:
        condition = Condition(str(processor), (make_processor(str(processor), settings, hint=SET_HINT),))
        if reason := why_unmeasurable(condition):
            raise EarbenchError(f"{reason} Score it as a condition in a study.")
        return _measure_processor(condition, output_folder(None, out), whom, rate_hz)
    opened = Study(study)
    opened.refuse_if_finished("Measuring a study's conditions")
    # What rests on one person's hearing is not kept, as a withdrawal could not find it.
    cache = None if audiogram or listener or fibres is not None else opened.cache / _FOLDER
    with using_listeners(opened):
        benches = _benches(opened, rate_hz)
        measured = _measured(benches, whom, responses=True, cache=cache)
        people = (
            [listener] if listener else named_hearings(audiogram) if audiogram and is_file(audiogram) else []
        )
        with writing_output(opened, output_folder(study, out), [], others=people) as folder:
            write_report(_report(opened.file.title, benches, measured), folder)
    if cache:
        note_measured(opened)
    return measured.tables


def _measure_processor(
    condition: Condition, out: Path, whom: _Whom, rate_hz: int | None
) -> dict[str, pd.DataFrame]:
    benches = [Bench(condition, rate_hz := rate_hz or _DEFAULT_RATE_HZ)]
    if isinstance(function := as_tried(condition).chain[0], PythonFunction):  # It may keep a state.
        try_alone(function, Signal(generator_for("state").normal(0, pascals_at(65), rate_hz), rate_hz))
    measured = _measured(benches, whom, responses=True, cache=None)
    timing = measured.tables["timing"]
    if timing["delay_ms"].isna().all():
        raise EarbenchError(timing["problem"].iloc[0])
    inputs = [
        value for step in condition.chain for _, value in step if isinstance(value, Path) and value.is_file()
    ]
    inputs += [Path(whom.audiogram)] if whom.audiogram and is_file(whom.audiogram) else []
    write_report(_report(condition.name, benches, measured), out, inputs=inputs)
    return measured.tables


def _report(title: str, benches: Sequence[Bench], measured: Measurements) -> Report:
    timing = measured.tables["timing"]
    described = pd.DataFrame(
        [(bench.condition.name, bench.condition.describe()) for bench in benches],
        columns=["condition", "description"],
    )
    conditions = Table(
        "conditions", described, shown=described.rename(columns=str.capitalize), text_columns=2
    )
    section = replace(measurements_section(measured), findings=list(map(Finding, timing_findings(timing))))
    return Report(f"{title}: measurements", [section], conditions=conditions)


def output_folder(study: str | Path | None, out: str | Path | None) -> Path:
    return Path(out) if out else (Study(study).workspace if study else Path()) / _FOLDER


def measurements_for_report(study: Study) -> Measurements:
    """Delay and look-ahead, which are quick; the rest too once `measure` has run."""
    return _measured(
        _benches(study, None), _Whom(), responses=has_measured(study), cache=study.cache / _FOLDER
    )


def _benches(study: Study, rate_hz: int | None) -> list[Bench]:
    head = study.layout.head if study.layout else None
    channel_count = 1 if head else len(study.probe.speech.channels)
    return [
        Bench(condition, rate_hz or study.rate_hz, head, channel_count)
        for condition in study.conditions.values()
    ]


def _measured(
    benches: Sequence[Bench],
    whom: _Whom,
    *,
    responses: bool,
    cache: Path | None,
) -> Measurements:
    head, steps = benches[0].head, [step for bench in benches for step in bench.condition.chain]
    trained_for = next(filter(None, (step.trained_for for step in steps)), None)
    audiogram, listener = whom.audiogram or trained_for or TRIAL_AUDIOGRAM, whom.listener
    hearing = read_hearing(audiogram, listener=listener, fibres=whom.fibres)
    whose = Path(audiogram).name if is_file(audiogram) else str(audiogram)
    whose += f" of {listener}" if whom.audiogram and listener else ""
    fitted = [replace(b, condition=b.condition.fitted_to(hearing, listener or STAND_IN)) for b in benches]
    setting = f"with test sounds at {benches[0].rate_hz / 1000:g} kHz"
    setting += f", from ahead, on {head.describe()}." if head else "."
    if any(step.needs_hearing and not isinstance(step, GainTable) for step in steps):
        setting += f" Prescriptions were fitted to the audiogram {whose}."
    if any(step.needs_hearing and isinstance(step, GainTable) for step in steps):
        rows = (
            f"the gains of {listener}" if listener else "their rows for a standard audiogram, or else no gain"
        )
        setting += f" Gain tables gave {rows}."
    if not responses:
        setting += " After “earbench measure”, this section also shows gains, dynamics and polar patterns."
    probed = _probed(fitted, is_asked=whom.audiogram is not None or whom.fibres is not None)
    ear = f"the audiogram {whose}"
    if str(hearing.fibres) not in whose:
        ear += f", with the fibres {hearing.fibres}"
    if hearing.left != hearing.right:
        ear += f" ({' or '.join(dict.fromkeys(map(side_of, probed)))} ear)"
    nerves = {bench.condition.name: hearing for bench in probed}
    return Measurements(measure_all(fitted, responses=responses, cache=cache, nerves=nerves), setting, ear)


def _probed(benches: Sequence[Bench], *, is_asked: bool) -> list[Bench]:
    """Those for which the nerve is shown: all, if one is an aid or a hearing was named.

    A simulated loss would count twice, and unprocessed sound is in every figure already.
    """
    if not (is_asked or any(fitting_of(bench.condition) for bench in benches)):
        return []
    heard = [b for b in benches if not any(isinstance(step, HearingLoss) for step in b.condition.chain)]
    return [b for b in heard if not all(isinstance(step, Unprocessed) for step in b.condition.chain)] or heard
