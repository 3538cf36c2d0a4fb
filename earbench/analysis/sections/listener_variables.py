"""What is known of each listener of a study, for covariates and formulas."""

import pandas as pd

from earbench.analysis.plan import PURE_TONE_AVERAGES
from earbench.analysis.results import StudyResults

PTA_HZ = [500, 1000, 2000, 4000]


def pure_tone_averages(audiograms: pd.DataFrame) -> pd.DataFrame:
    """A row for each listener, and a column for each ear. NaN where one of the four thresholds is lacking."""
    keys = ["listener", "ear", "frequency_hz"]
    thresholds = audiograms.astype({"frequency_hz": float, "threshold_db_hl": float}).groupby(keys)
    by_frequency = thresholds["threshold_db_hl"].mean().unstack().reindex(columns=PTA_HZ)
    return by_frequency.mean(axis=1, skipna=False).unstack().reindex(columns=["left", "right"])


def listener_variables(study: StudyResults) -> pd.DataFrame:
    """By listener: the group, the study's own variables, and the pure-tone averages where none was given."""
    if study.listeners is None:
        return pd.DataFrame()
    own = study.listeners.astype({"listener": str}).set_index("listener")
    own = own.mask(own.eq(""))
    if study.audiograms is None or study.audiograms.empty:
        return own
    ears = pure_tone_averages(study.audiograms)
    # An ear without a response at one of the frequencies is the worse one.
    unheard = study.audiograms[
        study.audiograms["threshold_db_hl"].isna() & study.audiograms["frequency_hz"].isin(PTA_HZ)
    ]
    better = ears.min(axis=1).where(ears.notna().all(axis=1) | ears.index.isin(unheard["listener"]))
    averages = (better, ears.max(axis=1, skipna=False), ears["left"], ears["right"])
    for name, average in zip(PURE_TONE_AVERAGES, averages, strict=True):
        own[name] = own[name].fillna(average) if name in own else average
    return own
