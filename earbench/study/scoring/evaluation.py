"""Objective scores for a study."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from earbench.errors import EarbenchError, listing
from earbench.evaluation.batch.batch_run import run_batch
from earbench.evaluation.batch.scores_file import earlier_file, is_intact
from earbench.evaluation.metrics import Metric, Needs
from earbench.evaluation.scoring.finished_items import FinishedItem
from earbench.evaluation.scoring.named_audiograms import Audiograms, each_of
from earbench.evaluation.scoring.output_scorer import Options
from earbench.evaluation.scoring.scene_items import SceneItem, renderings_for
from earbench.listening.session.panel import Pool
from earbench.progress import say
from earbench.stimuli.audiogram_input import read_hearing
from earbench.stimuli.pipeline import Condition
from earbench.study.definition.study import Study
from earbench.study.listeners.in_use import using_listeners
from earbench.study.scoring.manifest_scores import score_manifest
from earbench.study.scoring.scored_listeners import (
    Audience,
    audience_of,
    remember_audiograms,
    remembered_audiograms,
    stand_ins,
    with_own_conditions,
)
from earbench.study.scoring.up_to_date import Seal


@dataclass(frozen=True)
class StudyScores:
    """A study's scores, and what their reader must know."""

    table: pd.DataFrame
    notices: tuple[str, ...]


def evaluate(
    study: str | Path,
    *,
    audiogram: Audiograms | None = None,
    manifest: str | Path | None = None,
    full_scale_db_spl: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Score every scene in every condition, and write `scores.csv` beside the study file.

    Rows whose audio, audiogram and metric have not changed since the last run are kept. If nothing has
    changed, no audio is rendered.

    Parameters
    ----------
    audiogram
        One or more names such as `N3`, typed thresholds or files. By default the enrolled listeners'
        audiograms, or without any the study's `simulated_audiograms`.
    manifest
        A table of what to score instead, into `scores-NAME.csv`; see docs/how-to/cluster.md.
    full_scale_db_spl
        The level of a signal whose RMS is 1, in the files that a manifest names.
    jobs
        Worker processes; by default one per core. The scores do not depend on it.
    scheduler
        The address of a Dask scheduler, whose workers then do the work.
    """
    opened = Study(study)
    _check_metrics(opened)
    conditions = _computable(opened)
    if manifest is None and full_scale_db_spl is not None:
        raise EarbenchError(
            "`full_scale_db_spl` is for the files of a `manifest`. A study states its own levels."
        )
    if manifest is None and not conditions:
        raise EarbenchError(
            f"Every condition of {opened.path} is a real device, whose sound cannot be computed. "
            "Record the devices with `earbench manikin`."
        )
    with using_listeners(opened):
        metrics = _prepared(opened, audiogram)
        audience = audience_of(opened, audiogram, needs_hearing=_needs_hearing(metrics, conditions))
        for notice in (*audience.left_out, *audience.notices):
            say(notice)
        if manifest is not None:
            return score_manifest(
                opened, Path(manifest), metrics, audience, full_scale_db_spl, jobs, scheduler
            )
        for notice in _device_notices(opened):
            say(f"{notice} `earbench manikin` measures them.")
        remember_audiograms(opened, audiogram)
        return _scored(opened, metrics, audience, opened.scores_file, jobs, scheduler)


def scores_for_report(study: Study, pool: Pool) -> StudyScores | None:
    """The scores, brought up to date; None before `evaluate` has run.

    Only a report on the real listeners holds people's scores. Any other gets stand-ins, in a table of its own.
    """
    if not (study.file.metrics and study.scores_file.is_file() and (conditions := _computable(study))):
        return None
    with using_listeners(study):
        metrics = last_metrics(study)
        needs_hearing = _needs_hearing(metrics, conditions)
        audience = last_audience(study)
        if pool == "listeners" or not audience.has_people:
            table = _scored(study, metrics, audience, study.scores_file)
        else:
            nobody = Audience(
                {}, ("Objective scores are for the standard settings, without what a test would learn.",)
            )
            audience = stand_ins(study) if needs_hearing else nobody
            table = _scored(study, metrics, audience, _intact(study.cache / "stand-ins.csv"))
    return StudyScores(table, (*_device_notices(study), *audience.notices))


def last_audience(study: Study) -> Audience:
    """Whom the study's own scores are for."""
    needs_hearing = _needs_hearing(last_metrics(study), _computable(study))
    return audience_of(study, remembered_audiograms(study), needs_hearing=needs_hearing)


def last_metrics(study: Study) -> list[Metric]:
    """The metrics as the study's own scores have them."""
    return _prepared(study, remembered_audiograms(study))


def _prepared(study: Study, audiograms: Audiograms | None) -> list[Metric]:
    """A metric that can do without an audiogram takes any that are given, or the listeners' if one has a loss."""
    if not any(metric.prepare for metric in study.metrics):
        return study.metrics
    has_audiogram, finished = bool(each_of(audiograms)), study.finished
    if not has_audiogram and (not finished or finished.section.full_scale_db_spl is not None):
        listeners = audience_of(study, None, needs_hearing=True).listeners.values()
        has_audiogram = any(one.hearing != read_hearing("normal") for one in listeners)
    with study.at("metrics"):
        metrics = [metric.prepared(has_audiogram=has_audiogram) for metric in study.metrics]
        if finished:
            finished.check_metrics(metrics)
    return metrics


def _intact(table: Path) -> Path:
    """A table in the cache, which starts anew if it is damaged."""
    for file in (table, earlier_file(table)):
        if not is_intact(file):
            file.unlink()
    return table


def scored_items(study: Study, audience: Audience) -> Sequence[SceneItem | FinishedItem]:
    conditions = _computable(study)
    renderings = renderings_for(conditions, with_own_conditions(study, audience, conditions), study.cache)
    if study.finished:
        return [FinishedItem(files, renderings) for files in study.finished.sets.values()]
    return [SceneItem(recipe, renderings, study.file.align) for recipe in study.scenes()]


def _scored(
    study: Study,
    metrics: list[Metric],
    audience: Audience,
    out: Path,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> pd.DataFrame:
    items, finished = scored_items(study, audience), study.file.finished
    options = Options(study.file.align, finished.full_scale_db_spl if finished else None)
    seal = Seal(out, study.cache, items, metrics, options)
    # `run_batch` refuses a wrong number of jobs, or a scheduler that is not there.
    if scheduler is None and (jobs is None or jobs > 0) and (table := seal.sealed_table()) is not None:
        return table
    table = run_batch(
        items,
        metrics,
        options,
        out,
        jobs=jobs,
        scheduler=scheduler,
        extra_columns=seal.extra_columns,
        borrow_from=None if out == study.scores_file else study.scores_file,
    )
    seal.put_on(table)
    return table


def _check_metrics(study: Study) -> None:
    with study.at("metrics"):
        if not study.file.metrics:
            raise EarbenchError("the list is empty, so there is nothing to score. Name a metric.")


def _computable(study: Study) -> list[Condition]:
    return [condition for condition in study.conditions.values() if not condition.device]


def _needs_hearing(metrics: list[Metric], conditions: list[Condition]) -> bool:
    return any(Needs.AUDIOGRAM in m.needs for m in metrics) or any(c.needs_hearing for c in conditions)


def _device_notices(study: Study) -> list[str]:
    devices = [name for name, condition in study.conditions.items() if condition.device]
    return (
        [f"Real devices cannot be computed, so objective scores leave out {listing(devices)}."]
        if devices
        else []
    )
