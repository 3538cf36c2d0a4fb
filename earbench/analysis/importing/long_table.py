"""The design that the columns of a table of scores describe."""

from dataclasses import replace
from itertools import product

import pandas as pd

from earbench.analysis.importing.column_names import BOOKKEEPING, TableLayout, check_one_part_each
from earbench.analysis.importing.score_table import ScoreTable, check_labels
from earbench.analysis.importing.unequal_items import determines, is_item_name, is_material
from earbench.analysis.statistics.cells import Design, is_crossed
from earbench.errors import EarbenchError, listing
from earbench.tables import find_column, line_of, refuse_first, share_of_numbers

LEAST_FILLED = 0.6
_MOST_NUMBERED_GROUPS = 6


def design_of(scores: ScoreTable, layout: TableLayout) -> tuple[Design, list[str]]:
    """Settle the design, and say what was assumed. What is not given is found from the columns."""
    table = scores.rows
    design = Design(
        dv=scores.dv,
        subject=scores.subject,
        within=tuple(find_column(table, name) for name in layout.within),
        between=tuple(find_column(table, name) for name in layout.between),
        unit={"speech": "recording", "item": "item"}.get(scores.subject.casefold(), "listener"),
        total=scores.total,
    )
    # The columns of a wide table are never averaged together.
    design = replace(design, within=(*design.within, *(n for n in scores.headed if n not in design.factors)))
    roles = [design.dv, design.subject, *design.factors]
    check_one_part_each(roles)
    others = [name for name in table.columns if name not in (*roles, scores.total)]
    notes = []
    if not design.within:
        design = replace(design, within=likely_within(table, design, others))
        if not design.factors and not layout.others:
            raise EarbenchError(
                f"{scores.source}: it is not clear what to compare. Name the factors with `within` or "
                f"`between`. Its other columns: {listing(others) or 'none'}."
            )
        if design.within:
            notes.append(f"No within factor was named, so these columns were used: {listing(design.within)}.")
    for column in (design.subject, *design.factors):
        check_labels(table, column, design.subject)
    for column in design.between:
        check_groups(table, column, design.subject)
    _check_crossed(table, design)
    return design, notes


def unused_columns(table: pd.DataFrame, used: list[str]) -> list[str]:
    """A note on the columns that vary and play no part."""
    unused = [name for name in table if name not in used and not BOOKKEEPING.fullmatch(name)]
    if unused := [name for name in unused if table[name].nunique() > 1]:
        return [f"These columns are not in the analysis, which pools their values: {listing(unused)}."]
    return []


def likely_within(table: pd.DataFrame, design: Design, columns: list[str]) -> tuple[str, ...]:
    """The columns, `condition` first, whose combinations of levels most subjects have."""
    chosen: list[str] = []
    n_subjects = table[design.subject].nunique()
    for name in sorted(columns, key=lambda name: name.casefold() != "condition"):
        # Stray labels are set aside here, so that a typing error is refused later and hides no factor.
        rows = table[_subjects_with_level(table, name, design) > n_subjects / 2]
        least_levels = 1 if name.casefold() == "condition" else 2
        # One word's answers are too few to be a cell.
        if (
            BOOKKEEPING.fullmatch(name)
            or (design.total and is_material(name))
            or rows[name].nunique() < least_levels
        ):
            continue
        factors = [*chosen, name]
        n_cells = n_subjects * len(rows[factors].drop_duplicates())
        if len(rows[[design.subject, *factors]].drop_duplicates()) < LEAST_FILLED * n_cells:
            continue
        if is_crossed(rows, factors):
            chosen.append(name)
            table = rows
        elif not (is_item_name(name) or determines(rows, chosen, [name]) or determines(rows, [name], chosen)):
            raise EarbenchError(
                f"{table.attrs['source']}: not every combination of {listing(factors)} occurs, so it is not "
                "clear what to compare. Name the factors with `within`."
            )
    return tuple(chosen)


def _subjects_with_level(table: pd.DataFrame, column: str, design: Design) -> pd.Series:
    return table.groupby(column)[design.subject].transform("nunique")


def check_groups(table: pd.DataFrame, name: str, subject: str) -> None:
    """Refuse to make groups of a quantity such as age, or of labels that most subjects have alone."""
    sizes = table.groupby(name)[subject].nunique()
    is_counted = set(sizes.index) in ({str(n + first) for n in range(len(sizes))} for first in (0, 1))
    is_many = len(sizes) > _MOST_NUMBERED_GROUPS or (len(sizes) > 2 and sizes.min() < 2)
    is_quantity = share_of_numbers(table, name) == 1 and is_many and not is_counted
    if is_quantity or (len(sizes) > 2 and sizes.median() < 2):
        raise EarbenchError(
            f"{table.attrs['source']}: '{name}' has {len(sizes)} values for {table[subject].nunique()} listeners, "
            "so it does not divide them into groups. Write a few named groups in a column, or make a number "
            f'a covariate, as in `formula="score ~ condition + {name} + (1|{subject})"`, with your own columns.'
        )


def groups_of(table: pd.DataFrame, name: str, subject: str) -> pd.DataFrame:
    """`listener, group`, from the column of groups and that of listeners."""
    groups = pd.DataFrame({"listener": table[subject], "group": table[name]}).drop_duplicates()
    why = f"this listener has another {name} further up. Give each one group."
    refuse_first(groups["listener"].duplicated(), table.attrs["source"], why)
    check_groups(table, name, subject)
    return groups


def check_shared(table: pd.DataFrame, name: str, design: Design) -> None:
    """Refuse a level that only one subject has: it is usually a typing error."""
    is_stray = _subjects_with_level(table, name, design) == 1
    if is_stray.any() and table[design.subject].nunique() > 2:
        line = is_stray.idxmax()
        raise EarbenchError(
            f"{line_of(table.attrs['source'], line)}: only one {design.unit} has {name} "
            f"'{table.at[line, name]}'. Correct its spelling, or remove those rows."
        )


def _check_crossed(table: pd.DataFrame, design: Design) -> None:
    for name in design.within:
        if table[name].nunique() > 1 and determines(table, [design.subject], [name]):
            raise EarbenchError(f"Each {design.unit} has only one level of '{name}'. Name it with `between`.")
        check_shared(table, name, design)
    for factors in (list(design.within), list(design.between)):
        if len(factors) > 1 and not is_crossed(table, factors):
            present = set(table[factors].itertuples(index=False, name=None))
            absent = next(
                cell for cell in product(*(table[name].unique() for name in factors)) if cell not in present
            )
            cell = ", ".join(f"{name} = {level}" for name, level in zip(factors, absent, strict=True))
            raise EarbenchError(
                f"{table.attrs['source']} has no row with {cell}, and the ANOVA needs every combination. "
                "Use one column that names the conditions as the factor, or leave out a level."
            )
