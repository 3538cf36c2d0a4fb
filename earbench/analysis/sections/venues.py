"""Tells remote listeners from those in the booth, in every table of a report that has remote ones."""

from dataclasses import replace

import pandas as pd

from earbench.analysis.report.parts import Section, Table
from earbench.analysis.results import StudyResults

_LABELS = {"booth": "Booth listeners", "remote": "Remote listeners"}
_MIXED = "Booth and remote listeners"


def with_venues_as_groups(study: StudyResults) -> StudyResults:
    """Where the listeners sat in different places, each place is a group of its own in every analysis."""
    if study.venues is None or study.listeners is None:
        return study
    venues = study.listeners["listener"].map(_venues_in("", study.venues))
    if venues.nunique() < 2:
        return study
    groups = [", ".join(filter(None, pair)) for pair in zip(study.listeners["group"], venues, strict=True)]
    notice = "Remote listeners and those in the booth are analysed as groups of their own."
    return replace(study, listeners=study.listeners.assign(group=groups), notices=(*study.notices, notice))


def told_apart(section: Section, study: StudyResults, test: str = "") -> Section:
    """Its label says where the listeners sat, and each table with rows for listeners says so for each."""
    if study.venues is None:
        return section
    venues = _venues_in(test, study.venues)
    counted = venues if study.listeners is None else venues[venues.index.isin(study.listeners["listener"])]
    places = set(counted) - {""}
    label = _LABELS.get(min(places), _MIXED) if len(places) == 1 else _MIXED
    return _marked(section, venues, f"{section.label}; {label.lower()}" if section.label else label)


def _venues_in(test: str, venues: pd.DataFrame) -> pd.Series:
    """By listener. For a test that they have not begun, it is that of all their sittings."""
    rows = venues[venues["test"].isin(["", test])].sort_values("test", kind="stable")
    return rows.drop_duplicates("listener", keep="last").set_index("listener")["venue"]


def _marked(section: Section, venues: pd.Series, label: str) -> Section:
    def table_with_venue(table: Table) -> Table:
        data, shown, added = table.data, table.shown, 0
        if "listener" in data:
            data = data.assign(venue=data["listener"].astype(str).map(venues))
        if shown is not None and list(shown.columns[:1]) == ["Listener"] and venues.nunique() > 1:
            shown, added = shown.copy(), 1
            shown.insert(1, "Venue", shown["Listener"].astype(str).map(venues).fillna(""))
        return replace(table, data=data, shown=shown, text_columns=table.text_columns + added)

    return replace(
        section,
        label=label,
        blocks=[table_with_venue(block) if isinstance(block, Table) else block for block in section.blocks],
        details=[_marked(detail, venues, label) for detail in section.details],
    )
