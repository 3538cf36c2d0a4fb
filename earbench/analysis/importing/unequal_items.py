"""Finds the items that a design would average over, although its levels do not have the same ones."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from earbench.analysis.importing.column_names import BOOKKEEPING
from earbench.analysis.statistics.cells import Design
from earbench.tables import folded, numbers, share_of_numbers

_ITEM = re.compile(
    r"(item|speech|sentence|utterance|word|talker|speaker|excerpt|sample|song|page|scene|noise|snr|frequency)"
    r"(_?(id|no|nr|number|name|type|db|hz|\(db\)))?|trial_id"
)


def is_item_name(column: str) -> bool:
    return bool(_ITEM.fullmatch(folded(column)))


def is_material(column: str) -> bool:
    """Items that are a sample of many, unlike noises, SNRs and frequencies, which are chosen."""
    return is_item_name(column) and not folded(column).startswith(("noise", "snr", "frequency"))


def unequal_items(table: pd.DataFrame, design: Design) -> list[str]:
    """The columns of items that must join the model, without those that a finer one accounts for."""
    rows = table[table[design.dv].notna()].reset_index(drop=True)
    cell = [design.subject, *design.factors]
    # An item that is heard once, or that only restates the listener or the cell, can shift nothing apart.
    others = [
        name
        for name in rows
        if name not in (design.dv, design.total, *cell)
        and rows[name].nunique() < len(rows)
        and not determines(rows, [design.subject], [name])
        and not determines(rows, list(design.factors), [name])
    ]
    named = list(filter(is_item_name, others))
    items = named or [name for name in others if _behaves_as_item(rows, name, design)]
    weights = 1 / rows.groupby(cell)[design.dv].transform("size") if items else None
    unequal = [name for name in items if _is_unequal(rows, name, design, weights)]
    finest: list[str] = []
    for name in sorted(unequal, key=lambda name: -rows[name].nunique()):
        if not finest or not determines(rows, finest, [name]):
            finest.append(name)
    return finest


def at_every_visit(table: pd.DataFrame, design: Design, visit: str) -> tuple[pd.DataFrame, list[str]]:
    """Where the visits repeat their items: the rows without the items that a listener lacks at one, and which."""
    rows, cell = table[table[design.dv].notna()].reset_index(drop=True), [design.subject, *design.factors]
    by_visit, left_out = replace(design, within=(*design.within, visit)), []
    for name in rows.columns.difference([design.dv, design.total, visit, *cell]):
        if is_item_name(name) or _behaves_as_item(rows, name, by_visit):
            of_item, of_cell = (
                rows.groupby(keys, observed=True, dropna=False)[visit].transform("nunique")
                for keys in ([*cell, name], cell)
            )
            # Visits with lists of their own share few items, or none.
            if (of_item == of_cell).mean() > 0.75:
                lacking = rows.loc[of_item < of_cell, [design.subject, name]].drop_duplicates().to_numpy()
                left_out += [f"{name} {item} of {who}" for who, item in lacking]
                rows = rows[of_item == of_cell]
    return rows, left_out


def determines(table: pd.DataFrame, first: list[str], second: list[str]) -> bool:
    return len(table[first + second].drop_duplicates()) == len(table[first].drop_duplicates())


def _behaves_as_item(rows: pd.DataFrame, name: str, design: Design) -> bool:
    """Whatever its name: it tells a cell's rows apart, and most listeners and several cells share its levels."""
    counters = [other for other in rows if BOOKKEEPING.fullmatch(other) and not _skips(rows, other, design)]
    cell = [design.subject, *design.factors]
    n_levels, sizes = rows[name].nunique(), rows.groupby(cell)[name].nunique()
    if name in counters or sizes.median() < 2 or determines(rows, [name], list(design.factors)):
        return False
    # Numbers may be a second result, such as a count of words, unless cells hold nearly the same set of them.
    if share_of_numbers(rows, name) > 0.5 and (sizes.max() < n_levels or sizes.median() < n_levels / 2):
        return False
    repeats = rows.groupby([*cell, name]).size()
    return bool(repeats.nunique() == 1 and rows.groupby(name)[design.subject].nunique().median() > 1)


def _skips(rows: pd.DataFrame, name: str, design: Design) -> bool:
    """Whether a column `trial` names items: a counter would run from the same start in every condition."""
    if folded(name) != "trial" or not design.factors or share_of_numbers(rows, name) < 1:
        return folded(name) == "trial"
    ranks = numbers(rows, name).rank(method="dense").groupby([rows[factor] for factor in design.factors])
    return bool((ranks.max() > ranks.nunique()).any())


def _is_unequal(rows: pd.DataFrame, name: str, design: Design, weights: pd.Series) -> bool:
    """Items may belong to one factor's levels, as scenes do to noises, if another factor shares them out evenly."""
    crossing = [factor for factor in design.factors if not determines(rows, [name], [factor])]
    for factor in crossing:
        totals = weights.groupby([rows[name], rows[factor]]).sum().unstack(fill_value=0)
        if np.ptp((totals / totals.sum()).to_numpy(), axis=1).max() > 1e-9:
            return True
    return not crossing
