"""Tells remote listeners from those in the booth, in every table of a report that has remote ones."""

from dataclasses import replace

import pandas as pd

from earbench.analysis.report.parts import Section, Table
from earbench.analysis.results import StudyResults

_LABELS = {"booth": "Booth listeners", "remote": "Remote listeners"}
_MIXED = "Booth and remote listeners"


def told_apart(section: Section, study: StudyResults, results: str = "") -> Section:
    """Its label says where the listeners sat, and each table with rows for listeners says so for each."""
    if study.venues is None:
        return section
    is_known = results in set(study.venues["results"])
    venues = study.venues[study.venues["results"] == (results if is_known else "")].set_index("listener")[
        "venue"
    ]
    places = set(venues) - {""}
    label = _LABELS.get(min(places), _MIXED) if len(places) == 1 else _MIXED
    return _marked(section, venues, f"{section.label}; {label.lower()}" if section.label else label)


def _marked(section: Section, venues: pd.Series, label: str) -> Section:
    def table_with_venue(table: Table) -> Table:
        data, shown, added = table.data, table.shown, 0
        if "listener" in data:
            data = data.assign(venue=data["listener"].astype(str).map(venues))
        if shown is not None and list(shown.columns[:1]) == ["Listener"] and _MIXED.lower() in label.lower():
            shown, added = shown.copy(), 1
            shown.insert(1, "Venue", shown["Listener"].astype(str).map(venues).fillna(""))
        return replace(table, data=data, shown=shown, text_columns=table.text_columns + added)

    return replace(
        section,
        label=label,
        blocks=[table_with_venue(block) if isinstance(block, Table) else block for block in section.blocks],
        details=[_marked(detail, venues, label) for detail in section.details],
    )
