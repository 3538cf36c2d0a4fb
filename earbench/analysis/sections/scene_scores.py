"""Objective scores reduced to one per scene, condition, metric and audiogram, however many ears there are."""

import numpy as np
import pandas as pd

from earbench.analysis.importing.column_names import BOTH_EARS
from earbench.analysis.report.wording import joined
from earbench.analysis.results import StudyResults
from earbench.analysis.sections.conditions import in_study_order
from earbench.analysis.sections.score_limits import scene_values
from earbench.errors import listing

_TEXTS = ["item", "metric", "speech", "noise", "problem", "channel", "listener"]
_SCENE = ["item", "condition"]


def counted_scores(scores: pd.DataFrame, study: StudyResults) -> pd.DataFrame:
    """The rows that count, with `failed` and their scene's `value`.

    Where there is a score for both ears, those of single ears do not count.
    """
    values = pd.to_numeric(scores["value"]).astype(float)
    labels = scores.reindex(columns=_TEXTS).astype(object).fillna("").astype(str)
    rows = labels.assign(
        condition=in_study_order(scores["condition"].astype(str), study),
        snr_db=pd.to_numeric(scores["snr_db"]).map("{:zg}".format) if "snr_db" in scores else "",
        value=values.where(np.isfinite(values)),
        failed=~np.isfinite(values),
        rank=labels["channel"].map({name: rank for rank, name in enumerate(BOTH_EARS)}).fillna(np.inf),
    )
    first = rows.groupby([*_SCENE, "metric", "listener"], observed=True)["rank"].transform("min")
    rows = rows[rows["rank"] == first].drop(columns="rank").reset_index(drop=True)
    return rows.assign(value=scene_values(rows, [*_SCENE, "metric", "listener"]))


def scene_scores(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """One metric's row for each scene and audiogram, and cautions about audiograms that are left out."""
    hopeless = rows[rows["listener"] != ""].groupby("listener")["failed"].all()
    left_out = [] if hopeless.all() else list(hopeless.index[hopeless])
    rows = rows[~rows["listener"].isin(left_out)]
    rows = rows.drop_duplicates([*_SCENE, "listener"])
    cautions = [f"Left out, with no score at all: the audiogram of {listing(left_out)}."] if left_out else []
    return rows.assign(failed=rows["value"].isna()), cautions


def reduction_sentences(rows: pd.DataFrame, labels: dict[str, str]) -> list[str]:
    """Say for which metrics, of those in `labels`, ears were combined, and audiograms kept apart."""
    several = rows.duplicated([*_SCENE, "metric", "listener"])
    n_audiograms = rows.loc[(rows["listener"] != "") & ~rows["failed"], "listener"].nunique()
    ways = {
        "the better ear’s score was used": rows["channel"] == "better_ear",
        "the binaural score was used": rows["channel"] == "binaural",
        "the channels of a scene were averaged": several,
        f"each of the {n_audiograms} audiograms was analysed on its own": (rows["listener"] != "")
        & (n_audiograms > 1),
    }
    return [
        f"For {joined(names)}, {way}."
        for way, where in ways.items()
        if (names := [label for name, label in labels.items() if name in set(rows.loc[where, "metric"])])
    ]
