"""The visits of a table for test and retest, and what else divides its rows."""

import re
from dataclasses import replace

import pandas as pd

from earbench.analysis.importing.column_names import TableLayout, check_one_part_each
from earbench.analysis.importing.long_table import likely_within
from earbench.analysis.importing.score_table import ScoreTable, check_labels
from earbench.analysis.importing.unequal_items import is_material
from earbench.analysis.statistics.cells import Design
from earbench.errors import EarbenchError, listing
from earbench.tables import find_column, folded

_ORDERED = re.compile(r"\d+|\d{4}-\d\d-\d\d.*")
_IN_ORDER = (
    *("baseline", "pre", "before", "first", "test"),
    *("retest", "re_test", "post", "after", "second", "third", "fourth", "followup", "follow_up"),
)


def retest_design(
    scores: ScoreTable, layout: TableLayout, visit: str
) -> tuple[pd.DataFrame, Design, list[str]]:
    """The rows with the visits in their order, the design without the visits, and what was assumed."""
    rows, subject, notes = scores.rows, scores.subject, []
    within = dict.fromkeys([*(find_column(rows, name) for name in layout.within), *scores.headed])
    design = Design(
        scores.dv,
        subject,
        tuple(name for name in within if name != visit),
        tuple(find_column(rows, name) for name in layout.between),
        total=scores.total,
    )
    roles = [scores.dv, subject, visit, *design.factors]
    check_one_part_each(roles)
    if not design.within:
        others = [name for name in rows if name not in (*roles, scores.total) and not is_material(name)]
        # A column that only restates the visit, such as its date, divides nothing.
        others = [
            name
            for name in others
            if rows.groupby([subject, visit])[name].nunique().max() > 1 or folded(name) == "condition"
        ]
        design = replace(design, within=likely_within(rows, design, others))
        if design.within:
            notes.append(f"Each level of {listing(design.within)} is judged on its own.")
    for column in (subject, visit, *design.factors):
        check_labels(rows, column, subject)
    labels, cell = rows[visit], [subject, *design.within]
    if labels.nunique() < 2:
        raise EarbenchError(
            f"{scores.source}: '{visit}' has only one value. Name the column of visits with `retest`."
        )
    order = list(labels.unique())
    if labels.str.contains(r"\d").all():
        order.sort(key=lambda label: re.sub(r"\d+", lambda digits: digits[0].zfill(20), label))
    elif all(folded(label) in _IN_ORDER for label in order):
        order.sort(key=lambda label: _IN_ORDER.index(folded(label)))
    if rows.groupby(cell)[visit].nunique().max() < len(order):
        if not labels.str.fullmatch(_ORDERED).all():
            raise EarbenchError(
                f"{scores.source}: no listener has every value of '{visit}' ({listing(order)}). Number the visits "
                "1, 2 and so on, or write their dates like 2025-03-31."
            )
        places = (
            labels.map(order.index).groupby([rows[name].to_numpy() for name in cell]).rank(method="dense")
        )
        labels, order = places.astype(int).astype(str), [str(n + 1) for n in range(int(places.max()))]
        notes.append(
            f"The listeners differ in their values of '{visit}', so each one’s are numbered in their order."
        )
    return rows.assign(**{visit: pd.Categorical(labels, order)}), design, notes
