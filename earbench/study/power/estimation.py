"""Power and session length against the number of listeners, by simulation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy

from earbench.analysis.statistics.adjustment import ADJUSTMENTS
from earbench.analysis.statistics.cells import is_crossed
from earbench.analysis.statistics.contrasts import MOST_LEVELS_COMPARED
from earbench.analysis.statistics.threads import on_one_thread
from earbench.errors import EarbenchError, listing, suggest
from earbench.listening.test_types.interludes import WithInterludes
from earbench.listening.test_types.power_model import CROSSED, PowerModel
from earbench.listening.trials import Kind
from earbench.notebook import ShownInNotebook
from earbench.progress import with_progress
from earbench.stimuli.seeds import generator_for
from earbench.study.definition.analysis_plan import PowerSection
from earbench.study.definition.listening_tests import listening_tests, type_of_test
from earbench.study.definition.planning import plan_of
from earbench.study.definition.study import Study
from earbench.study.listeners.simulation import MOST_LISTENERS, simulated_panel
from earbench.study.power.claims import Claims
from earbench.study.power.effects import Effects, effects_of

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
    examples
        The tests for which no effect was stated, so that theirs is only an example.
    """

    table: pd.DataFrame
    session: pd.DataFrame
    assumptions: dict[str, list[str]]
    examples: list[str]


@on_one_thread()
def power(
    study: str | Path,
    *,
    test: str | None = None,
    effect: float | None = None,
    benefits: Mapping[str, float] | None = None,
    effect_sd: float | None = None,
    retest_sd: float | None = None,
    listener_sd: float | None = None,
    condition: str | None = None,
    baseline: str | None = None,
    listeners: Sequence[int] = (),
    runs: int = 1000,
    seed: int | None = None,
) -> Power:
    """Simulate each test `runs` times for each number of `listeners`, and count how often the report finds it.

    What is not given is taken from the study's analysis plan, if that states it.

    Parameters
    ----------
    test
        One test; by default each whose type has a model of power.
    effect
        How much better `condition` is than `baseline` and all others, in the test's unit.
    benefits
        In place of `effect`, how much better each condition is than those that are not named. A key may also be
        "group/condition", or a group.
    effect_sd, retest_sd
        How much that benefit varies between listeners, and one rating, track or list within a listener.
    listener_sd
        How much listeners' mean scores differ within a group. With it, the groups are compared too.
    condition, baseline
        By default the test's last condition and its first, or the baseline that the study declares.
    """
    opened = Study(study)
    tests, plan, groups = listening_tests(opened, required=True), plan_of(opened), list(opened.file.groups)
    section = opened.file.analysis
    chosen = _chosen(tests, test)
    sizes = _sizes(listeners or [*filter(None, [section.listeners])], runs, max(1, len(groups)))
    numbers = {"effect": effect, "effect_sd": effect_sd, "retest_sd": retest_sd, "listener_sd": listener_sd}
    given: dict[str, Any] = {key: value for key, value in numbers.items() if value is not None}
    if benefits or effect is not None:
        given |= {"effect": effect, "benefits": dict(benefits or {})}
    if given and len({model.unit for _, model in chosen}) > 1:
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
        own, planned = plan.of(each.name), section.power.get(each.name, PowerSection())
        declared = own.equivalence.baseline if own.equivalence else own.baseline or responses.baseline
        said = planned.model_copy(update=given | {"condition": condition or planned.condition})
        stated = effects_of(responses, said, groups, baseline, declared)
        kind, own = type_of_test(opened, each.name), replace(own, adjust=own.adjust or responses.adjust)
        claims = Claims(
            *(responses.conditions, stated.condition, stated.baseline, groups, own),
            *_factors(opened, responses.conditions),
            compares_groups=kind.has_means
            and responses.random_effects != CROSSED
            and said.listener_sd is not None,
            bs1534=kind.screens_listeners,
        )
        assumptions[each.name] = _assumptions(responses, stated, claims)
        if 0 < len(in_noise) < len(tasks):
            assumptions[each.name].append("This is the power in noise: the report analyses quiet apart.")
        jobs += [(responses, stated, claims, size) for size in sizes]
    rows, minutes = [], session["minutes"].sum()
    for responses, stated, claims, size in with_progress(jobs, "Simulated studies"):
        name = responses.test.name
        random = generator_for(opened.file.seed if seed is None else seed, "power", name, size)
        made = [claims.made(stated.scores(responses, size, random)) for _ in range(runs)]
        for claim, count in zip(claims.names, np.sum(made, axis=0), strict=True):
            low, high = scipy.stats.binomtest(int(count), runs).proportion_ci(method="wilson")
            rows.append((name, claim, stated.size, responses.unit, size, count / runs, low, high, runs))
    columns = ["test", "claim", "effect", "unit", "listeners", "power", "ci_low", "ci_high", "runs"]
    table = pd.DataFrame(rows, columns=columns).assign(session_minutes=minutes)
    examples = list(dict.fromkeys(responses.test.name for responses, stated, *_ in jobs if stated.is_example))
    return Power(table.assign(total_hours=table["listeners"] * minutes / 60), session, assumptions, examples)


def _factors(study: Study, conditions: list[str]) -> tuple[dict[str, list[str]], list[int]]:
    """As in the report: the study's factors where the test crosses them, and otherwise the conditions."""
    levels = pd.DataFrame(
        [getattr(study.file.conditions.get(name), "levels", {}) for name in conditions]
    ).dropna()
    levels = levels.loc[:, levels.nunique() > 1]
    if levels.empty or not is_crossed(levels, list(levels)):
        return {"condition": conditions}, list(range(len(conditions)))
    return {name: sorted(set(levels[name])) for name in levels}, list(levels.sort_values(list(levels)).index)


def tests_with_power(tests: Sequence[WithInterludes]) -> dict[str, tuple[WithInterludes, type[PowerModel]]]:
    return {
        test.name: (test, test.core.power_model)
        for test in tests
        if test.core.power_model
        and 2 <= len(test.core.power_model.conditions_of(test.core)) <= MOST_LEVELS_COMPARED
    }


def _chosen(tests: list[WithInterludes], name: str | None) -> list[tuple[WithInterludes, type[PowerModel]]]:
    able = tests_with_power(tests)
    if not able or (name is not None and name not in able):
        raise EarbenchError(
            f"Power needs a test of 2 to {MOST_LEVELS_COMPARED} conditions whose type has a model of power (such as "
            "MUSHRA, rating, choice, matrix, paired or words), and "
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


def _assumptions(responses: PowerModel, effects: Effects, claims: Claims) -> list[str]:
    others = " and every other condition" if len(claims.conditions) > 2 else ""
    adjusted = f", {ADJUSTMENTS[str(claims.plan.adjust)]} for all pairs" if others else ""
    means = (
        f"On average, {claims.condition} is {abs(effects.size):g} {responses.unit} "
        f"{'worse' if effects.size < 0 else 'better'} than {claims.baseline}{others}. Between listeners, that"
    )
    is_alike = not np.ptp(effects.benefits, axis=0).any()
    if effects.stated.benefits:
        rows = zip(
            [""] if is_alike else [f"in {name}, " for name in claims.groups], effects.benefits, strict=False
        )
        listed = "; ".join(
            where + ", ".join(f"{name} {value:g}" for name, value in zip(claims.conditions, row, strict=True))
            for where, row in rows
        )
        means = f"The mean benefits, in {responses.unit}, are: {listed}. Between listeners, a difference"
    groups = ""
    if claims.groups[1:]:
        groups = f" Listeners go to the groups in turn{', and the effect is the same in each' * is_alike}."
        groups += (
            f" Within a group, their mean scores differ by an SD of {effects.stated.listener_sd:g}."
            if claims.compares_groups
            else " The groups’ overall means are not compared."
        )
    return [
        f"{means} varies by an SD of {effects.sd:g}.{groups}",
        responses.assumptions(effects.retest_sd),
        f"The test is the report’s: two-sided at 5%, with {responses.random_effects}{adjusted}.",
    ]
