"""The whole analysis of one score under one design, with the reason for whatever could not be done."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from earbench.analysis.statistics import anova
from earbench.analysis.statistics.cells import AVERAGED, Cells, Design, gather_cells
from earbench.analysis.statistics.contrasts import (
    MOST_LEVELS_COMPARED,
    contrasts_table,
    means_table,
    simple_effects_table,
)
from earbench.analysis.statistics.crossed import fit_crossed, votes_of
from earbench.analysis.statistics.incomplete import IncompleteModel, fit_incomplete
from earbench.analysis.statistics.linear_model import LinearModel, fit
from earbench.analysis.statistics.mean_sets import MeanSet, linear_sets, mixed_sets
from earbench.analysis.statistics.mixed_model import MixedModel
from earbench.analysis.statistics.proportions import ProportionModel, fit_proportions
from earbench.analysis.statistics.single_trials import fit_trials
from earbench.errors import EarbenchError, listing

ALPHA = 0.05


@dataclass(frozen=True)
class Comparison:
    """Tests and estimates. Tables that could not be computed are empty, and `cautions` says why.

    Parameters
    ----------
    model
        For figures.
    mixed
        The mixed model, where the design is incomplete, answers are right or wrong, or a formula was given.
    """

    cells: Cells
    model: LinearModel | None
    anova: pd.DataFrame
    sets: list[MeanSet]
    adjust: str
    cautions: list[str]
    mixed: MixedModel | None = None
    bs1534: bool = False

    @cached_property
    def means(self) -> pd.DataFrame:
        table, (lowest, highest) = means_table(self.sets), self.cells.design.scale_ends
        return table.assign(ci_low=table["ci_low"].clip(lowest), ci_high=table["ci_high"].clip(upper=highest))

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        return contrasts_table(self.tested_sets, self.adjust)

    @cached_property
    def simple_effects(self) -> pd.DataFrame:
        return simple_effects_table(self.tested_sets)

    @property
    def tested_sets(self) -> list[MeanSet]:
        return self.sets if len(self.anova) else []

    @property
    def levels(self) -> dict[str, list[str]]:
        return self.cells.levels | {each.factor: each.levels for each in self.sets}

    def means_of(self, factor: str) -> pd.Series:
        rows = self.means[(self.means["factor"] == factor) & (self.means["by"] == "")]
        return rows.set_index("level")["mean"]

    def pairs_of(self, factor: str) -> pd.DataFrame:
        return self.contrasts[(self.contrasts["factor"] == factor) & (self.contrasts["by"] == "")]

    def signs_against(self, factor: str, level: str) -> dict[str, int]:
        """For each tested other level: 1 if it is reliably above `level`, -1 if below, else 0."""
        signs = {}
        for pair in self.pairs_of(factor).dropna(subset="p_adjusted").itertuples():
            if level in (pair.a, pair.b):
                other, difference = (pair.a, pair.estimate) if pair.b == level else (pair.b, -pair.estimate)
                signs[other] = 0 if pair.p_adjusted >= ALPHA else 1 if difference > 0 else -1
        return signs


def compare(
    frame: pd.DataFrame, design: Design, adjust: str, *, bs1534: bool = False, complete_only: bool = False
) -> Comparison:
    """Test the effects in a long table: by ANOVA, or by a mixed model if a subject lacks a cell.

    Right-or-wrong answers always get a binomial mixed model, and single trials a linear one.

    Parameters
    ----------
    bs1534
        The reported test is chosen as ITU-R BS.1534-3 asks. Its rule is for complete designs only.
    complete_only
        Subjects who lack a cell are left out, and named.
    """
    frame, design, cautions = _without_idle_levels(frame, design)
    if design.voted_on and frame[[design.subject, design.voted_on]].nunique().min() > 1:
        return _of_votes(frame, design, adjust, cautions)
    design = replace(design, voted_on="")
    cells = gather_cells(frame, design, keep_incomplete=not complete_only)
    tests = pd.DataFrame(columns=[*anova.COLUMNS, "factors"])
    incomplete: IncompleteModel | ProportionModel | None = None
    n_groups = np.prod(cells.shape(design.between))
    has_spare = len(cells.subjects) > n_groups and (
        not design.total or len(set(cells.group_numbers)) == n_groups
    )
    if (cells.incomplete or design.total or design.trial_model) and has_spare:
        try:
            incomplete = _mixed_model(frame, cells)
        except EarbenchError as error:
            # The error's later sentences advise on a formula, and here the user gave none.
            reason = str(error).partition(". ")[0].removesuffix(".")
            cautions.append(
                f"There is no test, as no binomial model could be fitted. {reason}. Try the scale “rau”."
                if design.total
                else f"No model could be fitted to the trials, so each {design.unit}’s were averaged. {reason}."
                if design.trial_model
                else f"The design is incomplete, and no mixed model could be fitted to it. {reason}."
            )
    if incomplete:
        model: LinearModel | None = incomplete.for_figures()
        sets = (
            incomplete.sets
            if isinstance(incomplete, ProportionModel)
            else list(mixed_sets(incomplete.mixed, incomplete, design.subject))
        )
        tests = incomplete.tests()
        cautions += [*missing_cautions(cells), *_model_cautions(incomplete)]
    else:
        cells = replace(cells.complete(), design=replace(design, trial_model=""))
        model = fit(cells)
        if model and design.total:
            model = replace(model, df=0)
        sets = list(linear_sets(model)) if model else []
        cautions += [
            *missing_cautions(cells),
            *([] if design.total and has_spare else _why_no_test(cells, model)),
        ]
        if model and model.df and all(len(levels) > 1 for levels in cells.levels.values()):
            tests = anova.anova_table(model, bs1534=bs1534)
    if design.relative:
        tests = tests.loc[[not set(factors) <= set(design.between) for factors in tests["factors"]]]
        sets = [each for each in sets if each.by or each.factor not in design.between]
    if untested := list(tests.loc[tests["F"].isna(), "effect"]):
        why = f"the differences are the same for every {design.unit}, so there is no variation to judge them against"
        if incomplete and not incomplete.mixed.kept.all():
            why = "too many cells are empty to tell the effects apart"
        cautions.append(f"No test was possible for {listing(untested)}: {why}.")
    cautions += uncompared_cautions(sets) if len(tests) else []
    mixed = incomplete.mixed if incomplete else None
    return Comparison(cells, model, tests, sets, adjust, cautions, mixed, bs1534)


def _mixed_model(frame: pd.DataFrame, cells: Cells) -> IncompleteModel | ProportionModel:
    if cells.design.total:
        return fit_proportions(frame, cells)
    return fit_trials(frame, cells) if cells.design.trial_model else fit_incomplete(cells)


def _of_votes(frame: pd.DataFrame, design: Design, adjust: str, cautions: list[str]) -> Comparison:
    """Nobody is meant to rate everything, so no cell of a subject's is missing."""
    cells = gather_cells(frame, design, keep_incomplete=True)
    cells = replace(cells, missing=cells.missing.iloc[:0])
    model = fit_crossed(votes_of(frame, cells), cells.levels, int(np.prod(cells.shape(design.between))))
    sets, tests = list(model.sets()), model.tests()
    if untested := list(tests.loc[tests["F"].isna(), "effect"]):
        why = (
            "the votes do not vary"
            if model.is_sound.all()
            else f"each combination of levels needs votes from two {design.unit}s, on two items"
        )
        cautions = [*cautions, f"No test was possible for {listing(untested)}: {why}."]
    return Comparison(
        cells, model.for_figures(cells), tests, sets, adjust, cautions + uncompared_cautions(sets)
    )


def uncompared_cautions(sets: list[MeanSet]) -> list[str]:
    return [
        f"The levels of {each.factor} were not compared in pairs: there are more than {MOST_LEVELS_COMPARED}."
        for each in sets
        if not each.by and len(each.levels) > MOST_LEVELS_COMPARED
    ]


def missing_cautions(cells: Cells) -> list[str]:
    def named(rows: pd.DataFrame) -> str:
        cell_names = rows.groupby("subject", sort=False)["cell"].agg(["first", "size"])
        return listing(
            (
                f"{subject} ({first or cells.design.dv}{f', and {size - 1} more' if size > 1 else ''})"
                for subject, first, size in cell_names.itertuples()
            ),
            most=5,
        )

    missing, unit, n, cautions = cells.missing, cells.design.unit, len(cells.subjects), []
    is_left_out, is_repeat = missing["subject"].isin(cells.left_out), missing["action"] == AVERAGED
    if cells.left_out:
        cautions.append(f"Left out for lack of a value: {named(missing[is_left_out])}. That leaves {n}.")
    if cells.incomplete:
        cautions.append(
            f"The design is incomplete: there is no value for {named(missing[~is_left_out & ~is_repeat])}. "
            + (
                f"The model uses all {n} {unit}s."
                if cells.design.total or cells.design.trial_model
                else f"A linear mixed model therefore takes the place of the ANOVA, and uses all {n} {unit}s."
            )
        )
    if is_repeat.any():
        cautions.append(f"A repeat has no value for {named(missing[is_repeat])}. The others were averaged.")
    return cautions


def _without_idle_levels(frame: pd.DataFrame, design: Design) -> tuple[pd.DataFrame, Design, list[str]]:
    """Take out the levels that have no value at all, and then the factors that have only one level."""
    given, cautions = frame[np.isfinite(frame[design.dv].to_numpy(dtype=float))], []
    for name in design.factors if len(given) else ():
        if (is_empty := ~frame[name].isin(given[name])).any():
            empty, frame = frame.loc[is_empty, name].unique(), frame[~is_empty]
            cautions.append(f"Left out, as no {design.unit} has a value there: {name} = {listing(empty)}.")
    constant = [name for name in design.factors if frame[name].nunique() == 1]
    cautions += [
        f"There is only one level of {name} ({frame[name].iloc[0]}), so it has nothing to be compared with."
        for name in constant
    ]
    # One constant factor stays if there is no other, so that its mean is still shown.
    dropped = constant[1:] if len(constant) == len(design.factors) else constant
    within, between = (
        tuple(name for name in names if name not in dropped) for names in (design.within, design.between)
    )
    return frame, replace(design, within=within, between=between), cautions


def _why_no_test(cells: Cells, model: LinearModel | None) -> list[str]:
    unit = cells.design.unit
    if model is None:
        where = " in one of the groups" if cells.subjects else ""
        return [f"No test was possible: there is no {unit} with complete data{where}."]
    if model.df == 0:
        where = " in each group" if cells.design.between else ""
        return [f"No test was possible: there is only one {unit}{where}, and a test needs at least two."]
    return []


def _model_cautions(model: IncompleteModel | ProportionModel) -> list[str]:
    fitted, cells, cautions = model.mixed.formula.fixed, model.cells, eased_cautions(model.mixed)
    if omitted := [
        " × ".join(term) for term in anova.subsets(cells.design.factors) if term[1:] and term not in fitted
    ]:
        cautions.append(
            f"Some combinations of levels have no value from any {cells.design.unit}, so the model "
            f"cannot test {listing(omitted, most=4)}. Its means assume that there is no such interaction."
        )
    return cautions


def eased_cautions(model: MixedModel) -> list[str]:
    if not model.eased.any():
        return []
    cells = model.rows.loc[model.eased, model.factors].drop_duplicates().astype(str).to_numpy()
    where = f" for {listing(map(' with '.join, cells), most=4)}" * bool(model.factors)
    return [
        f"Every answer was right, or every answer wrong{where}. That has no finite log odds, so half an answer of "
        "the other kind was added there. The test is too easy or too hard to show differences at that point."
    ]
