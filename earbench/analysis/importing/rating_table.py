"""A user's table of MUSHRA ratings, and which of its signals are the hidden reference and the anchors."""

from dataclasses import dataclass

import pandas as pd

from earbench.analysis.importing.column_names import TableLayout
from earbench.analysis.importing.long_table import check_shared, groups_of, unused_columns
from earbench.analysis.importing.score_table import ScoreTable, check_labels
from earbench.analysis.sections.mushra import MushraResults
from earbench.analysis.sections.score_parts import background_of
from earbench.analysis.statistics.cells import Design
from earbench.errors import EarbenchError, listing, suggest
from earbench.tables import find_column, folded, numbers, optional_column, refuse_first

_CONDITION_NAMES = ("condition", "system", "stimulus", "rating_stimulus")
_ITEM_NAMES = ("item", "trial_id", "excerpt", "sample", "speech", "page", "trial")


@dataclass(frozen=True)
class Controls:
    """The names that the user gave. Without one, a signal that has the usual name plays the part."""

    hidden_reference: str | None = None
    mid_anchor: str | None = None
    low_anchor: str | None = None


def ratings_of(
    scores: ScoreTable, layout: TableLayout, controls: Controls
) -> tuple[MushraResults, pd.DataFrame | None, list[str]]:
    """Return the test, `listener, group` if there are groups, and notes."""
    table = scores.rows
    columns = {"listener": scores.subject, **_condition_and_item(scores, layout)}
    if len(layout.between) > 1:
        raise EarbenchError("`mushra` takes one `between` column. Join the groups' names in one column.")
    if layout.between:
        columns["group"] = find_column(table, layout.between[0])
    used = [*columns.values(), scores.dv]
    if len(set(used)) < len(used):
        raise EarbenchError(
            f"{scores.source}: MUSHRA needs a column each for listeners, conditions, items and ratings. "
            "Name them: `subject='LISTENER'`, `within='CONDITION,ITEM'` and `dv='RATING'`."
        )
    for column in columns.values():
        check_labels(table, column, scores.subject)
    groups = groups_of(table, columns.pop("group"), scores.subject) if layout.between else None
    check_shared(table, columns["condition"], Design(scores.dv, scores.subject))
    ratings = pd.DataFrame({role: table[column] for role, column in columns.items()})
    ratings["score"] = table[scores.dv]
    why = "a rating lies outside 0 to 100. Correct it, or if it is a code for a missing value, name it with `missing`."
    refuse_first((ratings["score"] < 0) | (ratings["score"] > 100), scores.source, why)
    ratings = ratings.assign(**background_of(table))
    notes = unused_columns(table, used)
    if "item" not in ratings:
        ratings.insert(1, "item", "all")
        notes.append("The table has no column of items, so all ratings count as being of one item.")
    if {"position", "trial"} <= set(table) and table["position"].str.isdecimal().all():
        ratings = ratings.assign(position=numbers(table, "position"), trial=table["trial"])
    if "underruns" in table:
        ratings = ratings.assign(**{name: table[name] for name in ("trial", "underruns") if name in table})
    reference, mid, low = _controls(list(ratings["condition"].unique()), controls, scores.source)
    ratings = ratings.reset_index(drop=True)
    return MushraResults("MUSHRA", ratings, "quality", reference, mid, low), groups, notes


def sets_of_pages(ratings: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """webMUSHRA's pages may offer different conditions. Return the rows of those that are alike, by title."""
    offered = ratings["item"].map(ratings.groupby("item")["condition"].agg(frozenset))
    sets = [rows for _, rows in ratings.groupby(pd.factorize(offered)[0])]
    return {f"Items {listing(sorted(rows['item'].unique()), most=3)}": rows for rows in sets}


def _condition_and_item(scores: ScoreTable, layout: TableLayout) -> dict[str, str]:
    table = scores.rows
    named = [find_column(table, name) for name in layout.within or scores.headed]
    if len(named) > 2:
        raise EarbenchError("With `mushra`, `within` names the column of conditions, then that of items.")
    named.sort(key=lambda name: folded(name) in _ITEM_NAMES)
    advice = "Name the columns with `within='CONDITION,ITEM'`."
    condition = named[0] if named else find_column(table, *_CONDITION_NAMES, advice=advice)
    item = named[1] if len(named) > 1 else optional_column(table, *_ITEM_NAMES)
    if item is None and table.duplicated([scores.subject, condition]).any():
        raise EarbenchError(f"{scores.source} has no column 'item', and screening counts items. {advice}")
    return {"item": item, "condition": condition} if item else {"condition": condition}


def _controls(signals: list[str], given: Controls, source: str) -> tuple[str, str | None, str | None]:
    taken = {name.casefold() for name in vars(given).values() if name}

    def signal(name: str | None, option: str, *usual: str) -> str | None:
        wanted = [folded(name)] if name else [other for other in usual if other not in taken]
        found = [name] if name in signals else [s for w in wanted for s in signals if folded(s) == w]
        if name and not found:
            raise EarbenchError(f"{option}: {source} has no condition '{name}'. {suggest(name, signals)}")
        return next(iter(found), None)

    reference = signal(given.hidden_reference, "`hidden_reference`", "reference", "hidden_reference", "ref")
    if reference is None:
        raise EarbenchError(f"Name the hidden reference with `hidden_reference`. {suggest('', signals)}")
    mid = signal(given.mid_anchor, "`mid_anchor`", "anchor70")
    low = signal(given.low_anchor, "`low_anchor`", "anchor35")
    if reference in (mid, low) or (mid and mid == low):
        raise EarbenchError("The hidden reference and the two anchors must be different conditions.")
    return reference, mid, low
