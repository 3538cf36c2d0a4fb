"""A study's scores for the rows of a manifest: some of its scenes and conditions, or files made elsewhere."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from earbench.errors import EarbenchError
from earbench.evaluation.batch.batch_run import run_batch
from earbench.evaluation.metrics import Metric, Needs
from earbench.evaluation.scoring.items import Case, common_cases
from earbench.evaluation.scoring.manifest import Manifest, ManifestRow, file_items, read_manifest
from earbench.evaluation.scoring.output_scorer import Options
from earbench.evaluation.scoring.requirements import check_level, refuse_inversion
from earbench.evaluation.scoring.scene_items import Rendering, SceneItem, renderings_for, score_scene_items
from earbench.stimuli.pipeline import Condition
from earbench.stimuli.processors.user import ProcessedFolder
from earbench.study.definition.study import Study
from earbench.study.scoring.scored_listeners import STAND_IN_MARK, Audience, with_own_conditions


def manifest_scores_file(study: Study, manifest: Path) -> Path:
    """Apart from `scores.csv`, which stays the whole study's."""
    return study.workspace / f"scores-{manifest.stem}.csv"


def score_manifest(
    study: Study,
    path: Path,
    metrics: list[Metric],
    audience: Audience,
    full_scale_db_spl: float | None,
    jobs: int | None,
    scheduler: str | None,
) -> pd.DataFrame:
    manifest, out = (
        _with_marks(read_manifest(path, needed=()), audience),
        manifest_scores_file(study, path),
    )
    if manifest.entries[0].reference:
        refuse_inversion(metrics)
        check_level(metrics, full_scale_db_spl)
        hearings = {name: one.hearing for name, one in audience.listeners.items() if one.hearing}
        needed = any(Needs.AUDIOGRAM in metric.needs for metric in metrics)
        items = file_items(manifest, hearings if needed else None)
        options = Options(study.file.align, full_scale_db_spl)
        return run_batch(items, metrics, options, out, jobs=jobs, scheduler=scheduler)
    study.refuse_if_finished("A manifest without references")
    check_level([], full_scale_db_spl)
    scenes = _scene_items(study, manifest, audience, full_scale_db_spl)
    return score_scene_items(scenes, metrics, out, jobs=jobs, scheduler=scheduler, align=study.file.align)


def _with_marks(manifest: Manifest, audience: Audience) -> Manifest:
    """A manifest may call the stand-in N3 just that."""
    marked = {name.removesuffix(STAND_IN_MARK).casefold(): name for name in audience.listeners}
    entries = [replace(e, listener=marked.get(e.listener.casefold(), e.listener)) for e in manifest.entries]
    return replace(manifest, entries=entries)


def _scene_items(
    study: Study, manifest: Manifest, audience: Audience, full_scale_db_spl: float | None
) -> list[SceneItem]:
    recipes = {recipe.name: recipe for recipe in study.scenes()}
    conditions = {name: condition for name, condition in study.conditions.items() if not condition.device}
    listeners = with_own_conditions(study, audience, list(conditions.values()))
    of_study = renderings_for(conditions.values(), listeners, study.cache)
    chosen: dict[str, dict[Case, Rendering]] = {}
    for entry in manifest.entries:
        if entry.listener and audience.listeners:
            entry = replace(
                entry, listener=manifest.named(entry, "listener", audience.listeners, "to score for")
            )
        if entry.processed:
            own = _of_file(manifest, entry, audience, full_scale_db_spl)
        else:
            name = manifest.named(entry, "condition", conditions, "that the study can compute")
            own = {
                case: rendering
                for case, rendering in of_study.items()
                if case.condition == name and (not entry.listener or case.listener in ("", entry.listener))
            }
        chosen.setdefault(manifest.named(entry, "item", recipes, "among the study's scenes"), {}).update(own)
    for name, renderings in chosen.items():
        if len({(case.condition, case.listener) for case in renderings}) < len(renderings):
            raise EarbenchError(
                f"{manifest.path} gives '{name}' twice in one condition. Remove one of the rows."
            )
    return [SceneItem(recipes[name], renderings, study.file.align) for name, renderings in chosen.items()]


def _of_file(
    manifest: Manifest, entry: ManifestRow, audience: Audience, full_scale_db_spl: float | None
) -> dict[Case, Rendering]:
    """A scene that `earbench scenes` wrote, processed elsewhere."""
    if full_scale_db_spl is None:
        raise manifest.refusal(
            entry,
            "a file does not hold its level. Give `full_scale_db_spl`, as you did for `earbench scenes`.",
        )
    file = Path(entry.processed)
    step = ProcessedFolder(folder=file.parent, full_scale_db_spl=full_scale_db_spl)
    hearings = {name: listener.hearing for name, listener in audience.listeners.items()}
    cases = common_cases(entry.condition, hearings)
    if entry.listener:
        cases = [Case(entry.condition, entry.listener, hearings.get(entry.listener), entry.listener)]
    return dict.fromkeys(cases, Rendering(Condition(entry.condition, (step,)), None, file.stem))
