"""Power and session length against the number of listeners, by simulation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from earbench.analysis.results import Votes
from earbench.analysis.statistics.adjustment import ADJUSTMENTS
from earbench.analysis.statistics.contrasts import MOST_LEVELS_COMPARED
from earbench.errors import EarbenchError, listing, suggest
from earbench.listening.test_types.interludes import WithInterludes
from earbench.listening.test_types.power_model import PowerModel
from earbench.listening.trials import Kind
from earbench.notebook import ShownInNotebook
from earbench.progress import with_progress
from earbench.stimuli.seeds import generator_for
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.planning import plan_of
from earbench.study.definition.study import Study
from earbench.study.listeners.simulation import MOST_LISTENERS, simulated_panel
from earbench.study.power.claims import Claims

USUAL_SIZES = (6, 8, 12, 16, 24, 32)
FEWEST_RUNS, MOST_RUNS, MOST_SIZES = 100, 20_000, 30


@dataclass(frozen=True)
class Power(ShownInNotebook):
    """The result of `power`.

    Parameters
    ----------
    table
        `test, claim, effect, unit, listeners, power, ci_low, ci_high, runs, session_minutes, total_hours`. The
        interval is Wilson's, at 95%, for the chance in the simulation.
    session
        `visit, test, minutes`, for one listener.
    assumptions
        Sentences, by test.
    """

    table: pd.DataFrame
    session: pd.DataFrame
    assumptions: dict[str, list[str]]


@dataclass(frozen=True)
class _Effect:
    size: float
    sd: float
    retest_sd: float


def power(
    study: str | Path,
    *,
    test: str | None = None,
    effect: float | None = None,
    effect_sd: float | None = None,
    retest_sd: float | None = None,
    condition: str | None = None,
    baseline: str | None = None,
    listeners: Sequence[int] = (),
    runs: int = 1000,
    seed: int | None = None,
) -> Power:
    """Simulate each test `runs` times for each number of `listeners`, and count how often the report finds it.

    Parameters
    ----------
    test
        One test; by default each whose type has a model of power.
    effect
        How much better `condition` is than `baseline` and all others, in the test's unit.
    effect_sd, retest_sd
        How much that benefit varies between listeners, and one rating, track or list within a listener.
    condition, baseline
        By default the test's last condition and its first, or the baseline that the study declares.
    """
    opened = Study(study)
    tests, plan, groups = listening_tests(opened, required=True), plan_of(opened), list(opened.file.groups)
    chosen, sizes = _chosen(tests, test), _sizes(listeners, runs, max(1, len(groups)))
    given = (effect, effect_sd, retest_sd)
    if given != (None, None, None) and len({model.unit for _, model in chosen}) > 1:
        raise EarbenchError(
            f"The tests {listing(each.name for each, _ in chosen)} differ in their units. Name one with `test`."
        )
    someone = simulated_panel(opened, 1)[0]
    session = pd.DataFrame(
        [(each.settings.visit, each.name, each.duration_s(someone) / 60) for each in tests],
        columns=["visit", "test", "minutes"],
    )
    jobs, assumptions = [], {}
    for each, model in chosen:
        tasks = [t for t in each.core.offered_trials(someone) if t.kind == Kind.TASK and not t.training]
        in_noise = [trial for trial in tasks if not each.core.is_in_quiet(trial)]
        responses = model(each.core, in_noise or tasks)
        stated, own, conditions = _effect(responses, *given), plan.of(each.name), responses.conditions
        declared = own.equivalence.baseline if own.equivalence else responses.baseline
        pair = _pair(each.name, conditions, condition, baseline, declared)
        own = replace(own, adjust=own.adjust or responses.adjust)
        claims = Claims(conditions, *pair, groups, own)
        assumptions[each.name] = _assumptions(responses, stated, claims)
        if 0 < len(in_noise) < len(tasks):
            assumptions[each.name].append("This is the power in noise: the report analyses quiet apart.")
        jobs += [(responses, stated, claims, size) for size in sizes]
    rows, minutes = [], session["minutes"].sum()
    for responses, stated, claims, size in with_progress(jobs, "Simulated studies"):
        name = responses.test.name
        random = generator_for(opened.file.seed if seed is None else seed, "power", name, size)
        made = [claims.made(_scores(responses, stated, claims, size, random)) for _ in range(runs)]
        for claim, count in zip(claims.names, np.sum(made, axis=0), strict=True):
            low, high = binomtest(int(count), runs).proportion_ci(method="wilson")
            rows.append((name, claim, stated.size, responses.unit, size, count / runs, low, high, runs))
    columns = ["test", "claim", "effect", "unit", "listeners", "power", "ci_low", "ci_high", "runs"]
    table = pd.DataFrame(rows, columns=columns).assign(session_minutes=minutes)
    return Power(table.assign(total_hours=table["listeners"] * minutes / 60), session, assumptions)


def _scores(
    responses: PowerModel, effect: _Effect, claims: Claims, size: int, random: np.random.Generator
) -> np.ndarray | Votes:
    # Each condition takes half the variance, so that any difference has the stated SD.
    benefits = random.normal(0, effect.sd / math.sqrt(2), (size, len(claims.conditions)))
    benefits[:, claims.conditions.index(claims.condition)] += effect.size
    return responses.scores(benefits, effect.retest_sd, random)


def _chosen(tests: list[WithInterludes], name: str | None) -> list[tuple[WithInterludes, type[PowerModel]]]:
    able = {
        test.name: (test, test.core.power_model)
        for test in tests
        if test.core.power_model
        and 2 <= len(test.core.power_model.conditions_of(test.core)) <= MOST_LEVELS_COMPARED
    }
    if not able or (name is not None and name not in able):
        raise EarbenchError(
            f"Power needs a test of 2 to {MOST_LEVELS_COMPARED} conditions whose type has a model of power (such as "
            "MUSHRA, matrix, paired or words), and "
            + (f"'{name}' is none. {suggest(name or '', able)}" if able else "the study has none. Add one.")
        )
    return list(able.values()) if name is None else [able[name]]


def _sizes(listeners: Sequence[int], runs: int, n_groups: int) -> list[int]:
    if not FEWEST_RUNS <= runs <= MOST_RUNS:
        raise EarbenchError(f"`runs` is {runs}. Give {FEWEST_RUNS} to {MOST_RUNS:,}.")
    sizes = sorted({*listeners} or {n_groups * max(2, round(size / n_groups)) for size in USUAL_SIZES})
    if len(sizes) > MOST_SIZES or sizes[0] < 2 * n_groups or sizes[-1] > MOST_LISTENERS:
        raise EarbenchError(
            f"`listeners` takes up to {MOST_SIZES} numbers, each from {2 * n_groups} to {MOST_LISTENERS}."
        )
    return sizes


def _effect(responses: PowerModel, size: float | None, sd: float | None, retest_sd: float | None) -> _Effect:
    effect, most = (
        _Effect(
            responses.usual_effect if size is None else size,
            responses.usual_effect_sd if sd is None else sd,
            responses.usual_retest_sd if retest_sd is None else retest_sd,
        ),
        responses.largest_effect,
    )
    for option, value, least in (
        ("`effect`", effect.size, -most),
        ("`effect_sd`", effect.sd, 0),
        ("`retest_sd`", effect.retest_sd, 0),
    ):
        if not least <= value <= most:
            raise EarbenchError(f"{option} is {value:g}. Give {least:g} to {most:g} {responses.unit}.")
    return effect


def _pair(
    test: str, conditions: list[str], condition: str | None, baseline: str | None, declared: str | None
) -> tuple[str, str]:
    for name in filter(None, (condition, baseline)):
        if name not in conditions:
            raise EarbenchError(f"The test '{test}' has no condition '{name}'. {suggest(name, conditions)}")
    baseline = baseline or next(name for name in (declared, *conditions) if name and name != condition)
    if condition == baseline:
        raise EarbenchError(f"`condition` and `baseline` are both '{baseline}'. Name two conditions.")
    return condition or [name for name in conditions if name != baseline][-1], baseline


def _assumptions(responses: PowerModel, effect: _Effect, claims: Claims) -> list[str]:
    others = " and every other condition" if len(claims.conditions) > 2 else ""
    adjusted = f", {ADJUSTMENTS[str(claims.plan.adjust)]} for all pairs" if others else ""
    groups = (
        " Listeners go to the groups in turn, and the effect is the same in each."
        if claims.groups[1:]
        else ""
    )
    return [
        f"On average, {claims.condition} is {abs(effect.size):g} {responses.unit} "
        f"{'worse' if effect.size < 0 else 'better'} than {claims.baseline}{others}. Between listeners, that "
        f"varies by an SD of {effect.sd:g}.{groups}",
        responses.assumptions(effect.retest_sd),
        f"The test is the report’s: two-sided at 5%, with {responses.random_effects}{adjusted}.",
    ]
