"""Every measurement of several conditions, as tables. A failure is a row, and results may be kept."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from earbench import __version__
from earbench.errors import EarbenchError
from earbench.evaluation.measurement.bench import Bench, why_unmeasurable
from earbench.evaluation.measurement.dynamics import click_response, modulation_transfer, step_responses
from earbench.evaluation.measurement.gains import gain_by_frequency, input_output
from earbench.evaluation.measurement.nerve_probes import neurograms, population_responses
from earbench.evaluation.measurement.polar import polar_pattern
from earbench.evaluation.measurement.timing import timing
from earbench.files import write_whole
from earbench.progress import with_progress
from earbench.stimuli.audiogram import Hearing

_VERSION = 2  # raised whenever a result changes, so that none that was kept is reused
_RESPONSES: dict[str, Callable[[Bench, int], pd.DataFrame]] = {
    "gain": gain_by_frequency,
    "input_output": input_output,
    "steps": step_responses,
    "click": click_response,
    "modulation": modulation_transfer,
    "polar": polar_pattern,
}


def measure_all(
    benches: Sequence[Bench],
    *,
    responses: bool = True,
    cache: Path | None = None,
    nerves: Mapping[str, Hearing] | None = None,
) -> dict[str, pd.DataFrame]:
    """Return `timing`, with a row for each condition, and with `responses` the other tables by name.

    `nerves` gives, by condition, the hearing whose nerve is probed. docs/how-to/measuring.md lists their columns.
    """
    rows, tables = [], defaultdict(list)
    for bench in with_progress(benches, "Measuring") if responses else benches:
        name, declared = bench.condition.name, bench.condition.declared_delay_samples(bench.rate_hz)
        reason = why_unmeasurable(bench.condition)
        delay_ms, look_ahead_ms, problems = np.nan, np.nan, []
        try:
            if not reason:
                found = _kept(cache, bench, "timing", partial(_timing_table, bench))
                delay_ms, look_ahead_ms = found.iloc[0][["delay_ms", "look_ahead_ms"]]
        except EarbenchError as error:
            problems.append(str(error))
        if responses and bench.condition.lacking:
            problems.append(f"{bench.condition.lacking} To measure a listener's gains, give `listener`.")
        hearing = (nerves or {}).get(name)
        wanted = _RESPONSES | (_of_the_nerve(hearing) if hearing else {}) if responses else {}
        for kind, measurement in () if problems or reason else wanted.items():
            try:
                if kind != "polar" or bench.has_directions:
                    measure = partial(measurement, bench, bench.samples(delay_ms / 1000))
                    table = _kept(cache, bench, kind, measure, None if kind in _RESPONSES else hearing)
                    tables[kind].append(table.assign(condition=name)[["condition", *table.columns]])
            except EarbenchError as error:
                problems.append(f"{kind}: {error}")
        rows.append(
            {
                "condition": name,
                "declared_delay_ms": np.nan if declared is None else 1000 * declared / bench.rate_hz,
                "delay_ms": delay_ms,
                "look_ahead_ms": look_ahead_ms,
                "latency_ms": delay_ms + look_ahead_ms,
                "not_measurable": reason,
                "problem": " ".join(problems),
            }
        )
    return {"timing": pd.DataFrame(rows)} | {
        kind: pd.concat(parts, ignore_index=True) for kind, parts in tables.items()
    }


def _of_the_nerve(hearing: Hearing) -> dict[str, Callable[[Bench, int], pd.DataFrame]]:
    return {"nerve": partial(population_responses, hearing), "neurogram": partial(neurograms, hearing)}


def _timing_table(bench: Bench) -> pd.DataFrame:
    return pd.DataFrame([timing(bench)])


def _kept(
    cache: Path | None,
    bench: Bench,
    kind: str,
    measure: Callable[[], pd.DataFrame],
    hearing: Hearing | None = None,
) -> pd.DataFrame:
    if cache is None:
        return measure()
    condition, head = bench.condition, bench.head and bench.head.fingerprint()
    key = [
        __version__,
        _VERSION,
        condition.fingerprint(),
        condition.identity.key,
        bench.rate_hz,
        bench.channel_count,
        head,
        *([repr(hearing)] if hearing else []),
    ]
    file = cache / f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()}.{kind}.json"
    with suppress(FileNotFoundError, ValueError):  # What is missing or damaged is measured anew.
        return pd.DataFrame(json.loads(file.read_bytes()))
    text = json.dumps(measure().to_dict("list"))
    write_whole(file, text)
    return pd.DataFrame(json.loads(text))
