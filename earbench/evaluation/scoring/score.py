"""Scores for sounds that come without a study."""

import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from earbench.errors import EarbenchError
from earbench.evaluation.batch.batch_run import run_batch
from earbench.evaluation.batch.scores_file import earlier_file, journal_file
from earbench.evaluation.metrics import Metric
from earbench.evaluation.metrics.registry import resolve_metrics
from earbench.evaluation.scoring.given_sounds import Sounds, items_of
from earbench.evaluation.scoring.manifest import Manifest, file_items, read_manifest
from earbench.evaluation.scoring.named_audiograms import (
    Audiograms,
    Profiles,
    each_of,
    is_file,
    named_hearings,
)
from earbench.evaluation.scoring.output_scorer import Options
from earbench.evaluation.scoring.ready_metric import ReadyMetric
from earbench.evaluation.scoring.requirements import check_level, comparing, hearings_for, refuse_inversion

AskedMetric = str | ReadyMetric | Metric | Mapping[str, Any]


def score(
    *,
    reference: Sounds | None = None,
    processed: Sounds | Sequence[Sounds] | Mapping[str, Sounds] = (),
    manifest: str | Path | None = None,
    metrics: AskedMetric | Iterable[AskedMetric],
    out: str | Path | None = None,
    rate_hz: int | None = None,
    audiogram: Audiograms | None = None,
    listener: str | None = None,
    fibres: Profiles | None = None,
    full_scale_db_spl: float | None = None,
    align: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Score processed sound against its references, and return the table.

    A sound is a file, a `Signal`, or digital samples as an array or tensor. They can be mixed.

    Parameters
    ----------
    reference
        The clean speech: one sound, or several items as a folder, a list or a dict. It may be left out if no
        metric needs it.
    processed
        A dict of conditions by name, each shaped like `reference`; or one such condition; or a list of files
        or folders, each a condition named after its folder. Lists pair by position, dicts by key, and folders
        by relative name, whatever the extension.
    manifest
        In place of both: a table with the columns `item, condition, reference, processed`, and maybe `listener`.
    metrics
        Such as ``["stoi", "pesq_wb"]`` or ``"stoi,pesq_wb"``. Each is a name, your own function as
        ``"mine.py:clarity"``, or what `earbench.metric` returns.
    out
        A CSV file to write. If it holds an earlier run, rows that are still valid are kept and the rest are
        scored. Without it, nothing is written.
    rate_hz
        The sample rate of arrays.
    audiogram, listener
        For the metrics that need them: one or more names such as `N3`, typed thresholds, files or `Hearing`
        objects, or a dict of them by listener. Every listener of a file is scored, unless `listener` or the
        manifest picks one.
    fibres
        For `nrmse` and `nsim`: counts of nerve fibres such as ``"7,0,0"``, in place of each listener's own. With a
        list of several, each listener is scored with each.
    full_scale_db_spl
        The level of a signal whose RMS is 1, in all files and arrays. A metric that depends on level requires it.
    align
        Find each processed signal's delay, remove it and report it.
    jobs
        Worker processes; by default one for each core. The scores do not depend on it.
    scheduler
        The address of a Dask scheduler, whose workers then do the work.

    Returns
    -------
    pandas.DataFrame
        One row for each item, condition, listener, channel and metric. A row has a `value` or a `problem`.
    """
    table = None if out is None else Path(out)
    ours = [file.resolve() for file in (table, earlier_file(table), journal_file(table))] if table else []
    asked = [metrics] if isinstance(metrics, str | Mapping) or not isinstance(metrics, Iterable) else metrics
    chosen = resolve_metrics(map(_as_asked, asked), is_ours=ours.__contains__)
    if isinstance(processed, Iterator):  # such as the folders of a glob
        processed = list(processed)
    if manifest is None:
        chosen = [metric.prepared(has_audiogram=bool(each_of(audiogram))) for metric in chosen]
        items, full_scale_db_spl = items_of(
            reference,
            processed,
            chosen,
            rate_hz=rate_hz,
            full_scale_db_spl=full_scale_db_spl,
            audiogram=audiogram,
            listener=listener,
            fibres=fibres,
        )
    elif reference is not None or not isinstance(processed, list | tuple) or processed:
        raise EarbenchError("A manifest names its own files. Leave out `reference` and `processed`.")
    else:
        refuse_inversion(chosen)
        listed = read_manifest(manifest, ("reference", "processed") if comparing(chosen) else ("processed",))
        audiogram = audiogram if each_of(audiogram) else _standard_audiograms(listed)
        chosen = [metric.prepared(has_audiogram=bool(each_of(audiogram))) for metric in chosen]
        check_level(chosen, full_scale_db_spl)
        items = file_items(listed, hearings_for(chosen, audiogram, listener, fibres))
    return run_batch(items, chosen, Options(align, full_scale_db_spl), table, jobs=jobs, scheduler=scheduler)


def _as_asked(metric: Any) -> Any:
    if isinstance(metric, Metric):  # Nothing tells whether its code was edited, so no stored score is reused.
        return replace(metric, variant=(f"run {uuid.uuid4().hex[:12]}",))
    return metric.resolved() if isinstance(metric, ReadyMetric) else metric


def _standard_audiograms(manifest: Manifest) -> list[str] | None:
    """Its listeners, if they are all the names of such."""
    if all(entry.listener for entry in manifest.entries):
        with suppress(EarbenchError):
            if not any(map(is_file, manifest.listeners)) and named_hearings(manifest.listeners):
                return manifest.listeners
    return None
