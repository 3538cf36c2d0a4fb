"""What every listening test needs to know about a study's listeners."""

import pandas as pd

from earbench.analysis.report.wording import joined
from earbench.analysis.results import StudyResults
from earbench.analysis.statistics.adjustment import ADJUSTMENTS
from earbench.analysis.statistics.cells import Design

_NO_GROUP = "no group"


def listener_noun(study: StudyResults) -> str:
    return "simulated listener" if "simulated" in (study.listener_label or "").casefold() else "listener"


def listener_design(study: StudyResults, dv: str, within: tuple[str, ...] = ()) -> Design:
    return Design(dv, "listener", within=within, unit=listener_noun(study))


def pairs_sentence(*contrasts: pd.DataFrame) -> str:
    """How the pairs in these tables were really adjusted, for the methods; empty if there are none."""
    used = dict.fromkeys(ADJUSTMENTS[name] for table in contrasts for name in table.get("adjustment", ()))
    return f" For pairs, p was {joined(used, 'or')}." if used else ""


def groups_of(listeners: pd.Series, study: StudyResults) -> pd.Series:
    """Each listener's group, as categories in the study's order; empty in a study without groups."""
    known = {}
    if study.listeners is not None:
        given = zip(study.listeners["listener"], study.listeners["group"].fillna(""), strict=True)
        known = {str(listener): str(group) for listener, group in given if group != ""}
    other = _NO_GROUP if known else ""
    order = list(dict.fromkeys([*known.values(), other]))
    return listeners.astype(str).map(lambda name: known.get(name, other)).astype(pd.CategoricalDtype(order))
