"""The sounds that a study's metrics score."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from earbench.errors import EarbenchError
from earbench.evaluation.scoring.items import Case, Item, Output
from earbench.evaluation.scoring.pairing import Pairing
from earbench.progress import with_progress
from earbench.stimuli.finished import REFERENCE
from earbench.stimuli.signal import Signal
from earbench.study.definition.study import Study


@dataclass(frozen=True)
class ScoredSound:
    """A signal, or why there is none. `listeners` are those for whom it was made; none if it is everyone's."""

    signal: Signal | EarbenchError
    item: str
    condition: str
    listeners: Sequence[str] = ()
    test: str = ""
    facts: dict[str, str | float] = field(default_factory=dict)


def scored_sounds(study: Study, items: Sequence[Item]) -> Iterator[ScoredSound]:
    """Finished audio is whole, and in its files' own scale. A scene is cut as the metrics cut it."""
    for item in with_progress(items, "Scored audio"):
        reference = None
        try:
            if study.finished is None or study.finished.has_reference:
                reference = item.reference()
        except EarbenchError as error:
            yield ScoredSound(error, item.name, REFERENCE)
            if study.finished is None:
                continue
        if reference:
            yield ScoredSound(reference, item.name, REFERENCE)
        for (condition, version), same in groupby(sorted(item.cases, key=_version), _version):
            cases = list(same)
            listeners = [case.listener for case in cases if version]
            try:
                outputs = {condition: item.output(cases[0])}
                if before_loss := outputs[condition].before_hearing_loss:
                    outputs[f"{condition} before hearing_loss"] = before_loss()
                for name, output in outputs.items():
                    signal, facts = _as_scored(output, reference, study.file.align)
                    yield ScoredSound(signal, item.name, name, listeners, facts=facts)
            except EarbenchError as error:
                yield ScoredSound(error, item.name, condition, listeners)


def _version(case: Case) -> tuple[str, str]:
    return case.condition, case.version


def _as_scored(
    output: Output, reference: Signal | None, align: bool
) -> tuple[Signal, dict[str, str | float]]:
    if reference is None or output.fed is None:
        return output.signal, dict(output.columns)
    course = Pairing(reference, output, align=align).timing.common
    start = output.start + course.delay_samples
    cut = course.steadied(output.signal).excerpt(start, start + reference.sample_count)
    return cut, {**output.columns, "delay_ms": 1000 * course.delay_samples / cut.rate_hz}
