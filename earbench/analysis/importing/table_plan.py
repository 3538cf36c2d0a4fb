"""The analysis plan for a table from anywhere, from the options of `analyze`."""

import math
from collections.abc import Sequence
from typing import get_args

import pandas as pd

from earbench.analysis.plan import Equivalence, Plan, Scale, ScreeningRule, written_contrast
from earbench.analysis.statistics.adjustment import adjustment_named
from earbench.errors import EarbenchError, listing, suggest

Limit = float | str | None
"""A score from 0 to 100, or "off". None leaves the standard's."""


def table_plan(
    adjust: str | None,
    contrasts: Sequence[str],
    baseline: str | None,
    margin: float | None,
    screening: ScreeningRule,
    scale: str | None,
    covariates: tuple[str, ...],
) -> Plan:
    scales = {name: name for name in get_args(Scale)}
    if scale and scale.casefold() not in scales:
        raise EarbenchError(f"There is no scale '{scale}'. {suggest(scale, scales)}")
    if baseline is None and margin is not None:
        raise EarbenchError("An equivalence test needs both `baseline` and `margin`. Add the other.")
    if margin is not None and not 0 < margin < math.inf:
        raise EarbenchError(f"`margin` is {margin:g}. Give a number above 0, in the unit of the scores.")
    return Plan(
        None if adjust is None else adjustment_named(adjust),
        tuple(map(written_contrast, contrasts)),
        None if baseline is None or margin is None else Equivalence(baseline, margin),
        screening,
        baseline=baseline,
        scale=scales[(scale or "logit").casefold()],
        covariates=covariates,
    )


def is_binomial(family: str | None, scale: str | None) -> bool | None:
    """None where the table must tell. A scale is only for right-or-wrong answers."""
    families = {"binomial": True, "gaussian": False, "normal": False}
    if family is None:
        return True if scale else None
    if family.casefold() not in families:
        raise EarbenchError(f"There is no family '{family}'. Give binomial or gaussian.")
    if scale and not families[family.casefold()]:
        raise EarbenchError("`scale` is for right-or-wrong answers. Leave out `family`, or `scale`.")
    return families[family.casefold()]


def screening_rule(
    reference_below: Limit, mid_anchor_above: Limit, most_missed: float | None
) -> ScreeningRule:
    def limit(given: Limit, option: str, usual: float | None) -> float | None:
        if given is None:
            return usual
        if str(given).casefold() in ("off", "false"):
            return None
        if not 0 <= (score := float(pd.to_numeric(str(given), errors="coerce"))) <= 100:
            raise EarbenchError(f"{option} is '{given}'. Give a score from 0 to 100, or off.")
        return score

    usual = ScreeningRule()
    if most_missed is not None and not 0 <= most_missed <= 100:
        raise EarbenchError(f"`most_missed_percent` is {most_missed:g}. Give 0 to 100.")
    return ScreeningRule(
        limit(reference_below, "`reference_below`", usual.reference_below),
        limit(mid_anchor_above, "`mid_anchor_above`", usual.mid_anchor_above),
        usual.most_missed_percent if most_missed is None else most_missed,
    )


def check_levels(plan: Plan, factors: pd.DataFrame) -> None:
    """The baseline, and each contrast, must name levels of exactly one of the columns `factors`."""
    claims = {f"The contrast '{contrast.name}'": list(contrast.weights) for contrast in plan.contrasts}
    if plan.baseline:
        claims["`baseline`"] = [plan.baseline]
    if not claims:
        return
    levels = {name: list(map(str, factors[name].unique())) for name in factors}
    known = [level for own in levels.values() for level in own]
    for claim, names in claims.items():
        for name in names:
            if name not in known:
                raise EarbenchError(f"{claim}: no factor has a level '{name}'. {suggest(name, known)}")
        owners = [factor for factor, own in levels.items() if set(names) <= set(own)]
        if not owners:
            raise EarbenchError(f"{claim} names levels of different factors. Keep to one factor.")
        if len(owners) > 1:
            raise EarbenchError(f"{claim} fits each of {listing(owners)}. Rename the levels of one.")
