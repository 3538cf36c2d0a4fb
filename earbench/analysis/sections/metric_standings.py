"""One metric on the scoreboard: a column for each of a few audiograms, or one for many or where they agree."""

from dataclasses import replace

import numpy as np
import pandas as pd

from earbench.analysis.report.parts import Standings
from earbench.analysis.sections.metric_analysis import MetricAnalysis
from earbench.analysis.sections.standings import standings_of
from earbench.analysis.statistics.cells import Cells, Design
from earbench.analysis.statistics.comparison import compare

_MOST_AUDIOGRAMS_APART = 3


def metric_standings(analyses: list[MetricAnalysis]) -> list[Standings]:
    """The mean over many audiograms keeps each one's own pairs, so that one who is harmed is still named."""
    apart = {
        analysis: replace(
            standings,
            at_limit=tuple(
                name for name, n in analysis.n_at_limit.items() if n and name not in analysis.means
            ),
        )
        for analysis in analyses
        if analysis.comparison
        for standings in analysis.comparison.standings(
            analysis.measure, analysis.audiogram and f"for {analysis.audiogram}"
        )
    }
    comparisons = [analysis.comparison.by_condition for analysis in apart if analysis.comparison]
    if len({tuple(each.levels["condition"]) for each in comparisons}) != 1:
        return list(apart.values())
    if all(np.array_equal(each.cells.values, comparisons[0].cells.values) for each in comparisons):
        return [replace(first, scope=first.scope * (len(apart) < len(analyses))) for first in apart.values()][
            :1
        ]
    if len(apart) <= _MOST_AUDIOGRAMS_APART:
        return list(apart.values())
    scores = pd.concat([_by_recording(each.cells) for each in comparisons], axis=1).dropna().mean(axis=1)
    frame = scores.rename("value").reset_index()
    frame["condition"] = pd.Categorical(frame["condition"], comparisons[0].levels["condition"])
    if frame["speech"].nunique() < 2:
        return list(apart.values())
    pooled = compare(
        frame, Design("value", "speech", ("condition",), unit="recording"), comparisons[0].adjust
    )
    [whole] = standings_of(pooled, analyses[0].measure, f"over {len(apart)} audiograms")
    parts = (
        standings.pairs.query("by == ''").assign(by="audiogram", by_level=analysis.audiogram)
        for analysis, standings in apart.items()
    )
    at_limit = tuple(dict.fromkeys(name for each in apart.values() for name in each.at_limit))
    return [replace(whole, pairs=pd.concat([whole.pairs, *parts], ignore_index=True), at_limit=at_limit)]


def _by_recording(cells: Cells) -> pd.Series:
    """Each recording's mean in each condition, which is the first within factor."""
    places = pd.MultiIndex.from_product(
        [cells.subjects, cells.levels["condition"]], names=["speech", "condition"]
    )
    return pd.Series(cells.values.reshape(len(places), -1).mean(axis=1), places)
