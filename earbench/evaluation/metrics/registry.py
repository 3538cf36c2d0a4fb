"""Metrics by name, with their settings: ours, a package's, and a user's `file.py:name`."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator

from earbench.errors import EarbenchError, MissingExtraError, listing, suggest
from earbench.evaluation.metrics import METRICS, Metric, RowDescription
from earbench.evaluation.metrics.users_metric import UsersMetric
from earbench.plugins import InFile, Plugins, is_in_file
from earbench.stimuli.settings import Settings, explain
from earbench.stimuli.users_code.host import DEFAULT_TIMEOUT_S

ALL_METRICS = Plugins[Metric | InFile](
    "metric",
    "earbench.metrics",
    METRICS,
    "a Metric that has a row of its own name",
    lambda found: isinstance(found, Metric) and found.name in found.rows,
    InFile,
)
FUNCTION_KEYS = ("name", "unit", "higher_is_better", "timeout_s")
"""What is said of a user's function, and not to it."""


class MetricEntry(Settings):
    """A metric as it is asked for. A text alone stands for its key `metric`."""

    metric: str
    settings: dict[str, Any] = Field(default_factory=dict)
    name: str | None = Field(None, pattern=r"^\w[\w.-]*$")
    unit: str = ""
    higher_is_better: bool | None = None
    timeout_s: float = Field(DEFAULT_TIMEOUT_S, gt=0)

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        return {"metric": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _all_keys_have_an_effect(self) -> Self:
        if not is_in_file(self.metric) and (idle := self.model_fields_set.intersection(FUNCTION_KEYS)):
            raise ValueError(f"{listing(sorted(idle))} has no effect on '{self.metric}'. Remove it.")
        return self


def entry_with(metric: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """An entry from keywords, among which the settings and the entry's own keys stand side by side."""
    own = {key: given[key] for key in FUNCTION_KEYS if key in given and is_in_file(metric)}
    return {"metric": metric, "settings": {key: given[key] for key in given if key not in own}, **own}


def metric_names(text: str) -> list[str]:
    """Split a text at its commas and spaces. A file's path keeps its spaces and its letter case."""
    parts = [part.strip() for part in text.split(",")]
    return [name for part in parts for name in ([part] if is_in_file(part) else part.casefold().split())]


def resolve_metrics(
    given: str | Iterable[Any], folder: Path = Path(), is_ours: Callable[[Path], bool] = lambda path: False
) -> list[Metric]:
    """Look up names and entries, and refuse unknown and uninstalled metrics. A `Metric` stays as it is.

    Files count from `folder`. `is_ours` tells the files that earbench writes, which are no part of a metric.
    """
    entries: dict[object, Metric | MetricEntry] = {}
    for one in [given] if isinstance(given, str) else given:
        entry = one if isinstance(one, Metric) else _entry(one)
        if isinstance(entry, MetricEntry) and entry.model_fields_set == {"metric"}:
            entries |= {name: MetricEntry(metric=name) for name in metric_names(entry.metric)}
        else:
            entries[id(entry)] = entry
    metrics = [e if isinstance(e, Metric) else _resolved(e, folder, is_ours) for e in entries.values()]
    if not metrics:
        raise EarbenchError(f"No metric was named. Choose from: {listing(METRICS, most=30)}.")
    rows = [row for metric in metrics for row in metric.rows]
    if twice := {row for row in rows if rows.count(row) > 1}:
        raise EarbenchError(
            f"Two of the metrics give rows named {listing(twice)}. Leave one out, or give a function another name."
        )
    return metrics


def _entry(given: object) -> MetricEntry:
    if callable(given):
        raise EarbenchError(
            'A function cannot be a metric as it is. Save it in a file, and name it as "mine.py:function".'
        )
    try:
        return MetricEntry.model_validate(given)
    except ValidationError as error:
        keys, message = explain(error)[0]
        raise EarbenchError(f"{'.'.join(map(str, ('metrics', *keys)))}: {message}") from error


def _resolved(entry: MetricEntry, folder: Path, is_ours: Callable[[Path], bool]) -> Metric:
    name = entry.metric if is_in_file(entry.metric) else entry.metric.strip().casefold()
    if name not in METRICS:
        name = next((added for added in ALL_METRICS.added if added.casefold() == name), name)
    found = ALL_METRICS.find(name, folder)
    settings = [f"{key} = {_shown(value)}" for key, value in sorted(entry.settings.items())]
    if isinstance(found, InFile):
        return _of_function(found, entry, settings, folder.absolute(), is_ours)
    if found.name != name.casefold():
        raise EarbenchError(f"The entry point '{name}' must name a Metric called so, not '{found.name}'.")
    if found.extra and not found.is_installed:
        raise MissingExtraError(f"The metric {found.name}", found.extra)
    if settings:
        parameters = list(inspect.signature(found.prepare or found.compute).parameters.values())
        own = parameters[3 if found.prepare else 1 :]
        for key in entry.settings:
            if not any(each.name == key or each.kind is each.VAR_KEYWORD for each in own):
                advice = suggest(key, (each.name for each in own))
                raise EarbenchError(f"The metric {name} has no setting '{key}'. {advice}")
    if found.prepare:
        found = replace(found, prepare=partial(found.prepare, folder=folder.absolute(), **entry.settings))
    elif settings:
        found = replace(found, compute=partial(found.compute, **entry.settings))
    return replace(found, variant=(*filter(None, [ALL_METRICS.provider(name)]), *settings))


def _of_function(
    function: InFile, entry: MetricEntry, settings: list[str], folder: Path, is_ours: Callable[[Path], bool]
) -> Metric:
    # Reports know our rows by their names, and would lend such a row our unit, limits and direction.
    ours = {row for metric in METRICS.values() for row in metric.rows}
    name = entry.name or function.name
    if name.casefold() in ours:
        if entry.name:
            raise EarbenchError(f"The name '{name}' belongs to a built-in metric. Choose another.")
        name = f"{function.file.stem}_{name}"
    compute = UsersMetric(name, function, entry.settings, folder, entry.timeout_s).identified(is_ours)
    if (
        taken := entry.model_fields_set.intersection(FUNCTION_KEYS, compute.parameters)
        - entry.settings.keys()
    ):
        raise EarbenchError(
            f"'{min(taken)}' describes the metric to earbench, and would not reach the parameter of that name in "
            f"{function.name}. Rename the parameter."
        )
    return Metric(
        name,
        compute,
        {name: RowDescription(name, entry.unit, entry.higher_is_better)},
        source=f"the function {function.name} in {function.file.name}",
        needs=compute.needs,
        variant=(f"{function.name} {compute.identity.key[:12]}", *settings),
    )


def _shown(value: object) -> str:
    """In full, as stored scores go by it."""
    return json.dumps(
        value, default=lambda part: part.tolist() if isinstance(part, np.ndarray) else str(part)
    )
