"""One scene over time, for a study whose scenes change or whose conditions steer themselves."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from earbench.analysis.results import TimeCourse
from earbench.errors import EarbenchError
from earbench.evaluation.inversion.phase_inversion import with_benefit_db
from earbench.evaluation.scoring.items import Case
from earbench.evaluation.scoring.scene_items import Rendering, SceneItem
from earbench.listening.own_conditions import as_tried
from earbench.listening.presentation import measure_timing
from earbench.stimuli.changing_scene import ChangingRecipe, Part
from earbench.stimuli.processors.base import Context
from earbench.stimuli.scene import Scene, SceneRecipe
from earbench.stimuli.signal import Signal, db_spl_of
from earbench.stimuli.spatial.receivers import picked
from earbench.study.definition.study import Study

_LEVEL_WINDOW_S = 0.125
_Span = tuple[Part, int, int]


def time_course(study: Study) -> TimeCourse | None:
    """Of the study's first scene. Time counts from the end of the lead-in."""
    steering = {
        name: condition.steering for name, condition in study.conditions.items() if condition.steering
    }
    if not (steering or study.parts):
        return None
    recipe = study.scenes(study.speech[:1])[0]
    try:
        scene = recipe.build()
    except EarbenchError:
        return None  # The scores name the problem.
    spans, zero_s = _spans(recipe, scene), scene.scored[0] / recipe.rate_hz
    parts = pd.DataFrame(
        {
            "part": number,
            "name": part.name,
            "start_s": start / recipe.rate_hz - zero_s,
            "stop_s": stop / recipe.rate_hz - zero_s,
        }
        for number, (part, start, stop) in enumerate(spans, 1)
    )
    decisions, by_part = [], []
    for name, condition in study.conditions.items():
        rows: list[dict[str, Any]] = [{"condition": name, "part": number} for number in parts["part"]]
        with suppress(EarbenchError):
            if name in steering:
                own = pd.DataFrame(steering[name].decisions(scene.mixture(), Context(head=scene.head)))
                decisions.append(own.assign(time_s=own["time_s"] - zero_s, condition=name))
                for row, part in zip(rows, parts.itertuples(), strict=True):
                    row |= _settled(decisions[-1], part.start_s, part.stop_s)
            if study.parts and not (condition.device or as_tried(condition).lacking):
                noisy = (row for row, part in zip(rows, study.parts, strict=True) if part.has_snr)
                benefits_db = _benefits_db(recipe, scene, Rendering(as_tried(condition), study.cache))
                for row, benefit_db in zip(noisy, benefits_db, strict=True):
                    row["sii_snr_benefit"] = benefit_db
        by_part += rows
    return TimeCourse(
        scene.name,
        parts,
        _levels(scene, zero_s),
        pd.concat(decisions, ignore_index=True) if decisions else pd.DataFrame(),
        pd.DataFrame(by_part),
    )


def _spans(recipe: SceneRecipe, scene: Scene) -> list[_Span]:
    if isinstance(recipe, ChangingRecipe):
        return [(part, *span) for part, span in zip(recipe.parts, recipe.spans, strict=True)]
    return [
        (Part(recipe.speech.duration_s, is_quiet=recipe.noise is None, noise=recipe.noise), *scene.scored)
    ]


def _levels(scene: Scene, zero_s: float) -> pd.DataFrame:
    window = round(_LEVEL_WINDOW_S * scene.speech.rate_hz)
    starts = np.arange(0, scene.speech.sample_count - window + 1, window)

    def course(sound: Signal) -> list[float]:
        power = np.mean(picked(sound, "front").pascals ** 2, axis=0)
        return [
            db_spl_of(np.sqrt(mean)) if (mean := power[at : at + window].mean()) else np.nan for at in starts
        ]

    times_s = (starts + window / 2) / scene.speech.rate_hz - zero_s
    return pd.DataFrame(
        {"time_s": times_s, "speech_db_spl": course(scene.speech), "noise_db_spl": course(scene.noise)}
    )


def _settled(decisions: pd.DataFrame, start_s: float, stop_s: float) -> dict[str, Any]:
    """The commonest class of a part, how soon it was first shown, and the mean strengths."""
    own = decisions[decisions["time_s"].between(start_s, stop_s)]
    if own.empty:
        return {}
    commonest = own["class"].mode()[0]
    return {
        "class": commonest,
        "reached_s": own.loc[own["class"] == commonest, "time_s"].iloc[0] - start_s,
        "switches": int((own["class"] != own["class"].shift()).sum()) - 1,
        **own[["beam", "postfilter"]].mean().to_dict(),
    }


def _benefits_db(recipe: SceneRecipe, scene: Scene, rendering: Rendering) -> list[float]:
    """As the metric `sii_snr_benefit`, for each part that has both speech and noise; the mean of the ears."""
    case = Case(rendering.condition.name)
    output = SceneItem(recipe, {case: rendering}, align=True).output(case)
    delay = output.declared_delay_samples
    if delay is None:
        delay = measure_timing(scene, rendering.condition, rendering.of(scene)).delay_samples
    assert output.inversion
    by_ear = [
        [with_benefit_db(part)[1] for part in ear.parts()] for ear in output.inversion().takes_at_delay(delay)
    ]
    return np.mean(by_ear, axis=0).tolist()
