"""Who was screened out of a MUSHRA test, why, and by which rule."""

from typing import TYPE_CHECKING

import pandas as pd

from earbench.analysis.plan import ScreeningRule
from earbench.analysis.report.parts import Table
from earbench.analysis.report.wording import joined
from earbench.analysis.statistics.post_screening import (
    EXEMPT_ABOVE_PERCENT,
    STANDARD_RULE,
    Screening,
    screen_listeners,
)
from earbench.errors import listing
from earbench.wording import counted

if TYPE_CHECKING:
    from earbench.analysis.sections.mushra import MushraResults

_MOST_REASONS_WORDED = 3
_AS_DECLARED = "as declared"


def rule_text(test: "MushraResults", rule: ScreeningRule) -> str:
    """The rule that ran, for the methods."""
    if not rule.frozen or _faults(test, rule.frozen) == _faults(test, rule):
        return _rule_text(test, rule, _AS_DECLARED)
    ratings = test.ratings.astype({"listener": str, "item": str, "condition": str, "score": float})
    excluded = screen_listeners(
        ratings, hidden_reference=test.hidden_reference, mid_anchor=test.mid_anchor, rule=rule.frozen
    ).excluded
    return (
        f"{_rule_text(test, rule, 'post hoc')} The rule of the frozen plan would have "
        f"excluded {listing(excluded, most=12) or 'nobody'}."
    )


def _rule_text(test: "MushraResults", rule: ScreeningRule, when: str) -> str:
    faults = _faults(test, rule)
    if not faults:
        how = "declared off" if when == _AS_DECLARED else f"turned off {when}"
        return f"No listener was screened out: the post-screening of ITU-R BS.1534-3 was {how}."
    text = (
        "Post-screening followed ITU-R BS.1534-3: "
        if _is_standard(test, rule)
        else f"Post-screening departed from ITU-R BS.1534-3, {when}: "
    )
    text += f"a listener was excluded for {faults}."
    if not test.mid_anchor:
        return f"{text} There was no mid anchor, so the recommendation’s rule for it could not be applied."
    if rule.mid_anchor_above is not None:
        text += (
            f" An item did not count against anyone if more than {EXEMPT_ABOVE_PERCENT}% of listeners rated "
            f"its mid anchor above {rule.mid_anchor_above:g}."
        )
    return text


def screening_cautions(
    screening: Screening, test: "MushraResults", rule: ScreeningRule, noun: str
) -> list[str]:
    excluded = screening.listeners[screening.listeners["excluded"]]
    cautions = []
    if len(excluded):
        text = f"Post-screening excluded {len(excluded)} of {counted(len(screening.listeners), noun)}"
        if len(excluded) <= _MOST_REASONS_WORDED:
            text += f": {joined(f'{row.listener} ({row.reason})' for row in excluded.itertuples())}."
        else:
            text += f" for {_faults(test, rule)}: {listing(excluded['listener'], most=12)}."
        cautions.append(text)
    if rule.frozen or not _is_standard(test, rule):
        cautions.append(rule_text(test, rule))
    if screening.exempt_items:
        cautions.append(
            f"More than {EXEMPT_ABOVE_PERCENT}% of listeners rated the mid anchor above "
            f"{rule.mid_anchor_above:g} on {listing(screening.exempt_items, most=4)}, "
            "so nobody was excluded for doing so there."
        )
    if screening.unscreened:
        signals = "the hidden reference or of the mid anchor" if test.mid_anchor else "the hidden reference"
        cautions.append(
            f"Kept without full screening, for lack of any rating of {signals}: {listing(screening.unscreened)}."
        )
    return cautions


def screening_table(screening: Screening, rule: ScreeningRule) -> Table:
    """The excluded listeners come first."""
    listeners = screening.listeners.sort_values("excluded", ascending=False, kind="stable")
    shown = pd.DataFrame(
        {
            "Listener": listeners["listener"],
            "Outcome": [f"excluded: {reason}" if reason else "kept" for reason in listeners["reason"]],
            "Items": listeners["n_items"],
        }
    )
    if "reference_misses" in listeners:
        shown[f"Reference < {rule.reference_below:g}"] = listeners["reference_misses"]
    if "mid_anchor_misses" in listeners:
        shown[f"Mid anchor > {rule.mid_anchor_above:g}"] = listeners["mid_anchor_misses"]
    return Table(
        "screening",
        screening.listeners,
        "Post-screening",
        shown,
        text_columns=2,
        strong=pd.DataFrame({"Listener": listeners["excluded"]}),
        folded=not screening.excluded,
    )


def _faults(test: "MushraResults", rule: ScreeningRule) -> str:
    faults = []
    if rule.reference_below is not None:
        faults.append(f"the hidden reference below {rule.reference_below:g}")
    if test.mid_anchor and rule.mid_anchor_above is not None:
        faults.append(f"the mid anchor above {rule.mid_anchor_above:g}")
    if not faults:
        return ""
    return f"rating {joined(faults, 'or')} on more than {rule.most_missed_percent:g}% of items"


def _is_standard(test: "MushraResults", rule: ScreeningRule) -> bool:
    return _faults(test, rule) == _faults(test, STANDARD_RULE)
