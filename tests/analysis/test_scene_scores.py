"""Expected values follow from how the scores were made."""

import numpy as np
import pandas as pd
import pytest

from earbench.analysis.results import ObjectiveResults
from earbench.analysis.sections.objective import objective_section
from earbench.analysis.sections.scene_scores import counted_scores, scene_scores


def with_ears_and_listeners(scores, listeners):
    """The better ear has the scores, plus each listener's offset."""
    ears = {"left": -30, "right": 0, "better_ear": 0}
    fitted = scores[scores["condition"] != "unprocessed"]
    parts = [
        fitted.assign(listener=listener, channel=ear, value=fitted["value"] + offset + drop)
        for listener, offset in listeners.items()
        for ear, drop in ears.items()
    ]
    return pd.concat([scores.drop(fitted.index), *parts], ignore_index=True)


def test_ears_and_audiograms_add_no_degrees_of_freedom(study):
    plain = study.objective.scores.query("snr_db == 0 and noise == 'cafe'")
    scores = with_ears_and_listeners(plain, {"A": -1, "B": 1, "unscored": np.nan})
    section = objective_section(ObjectiveResults(scores, study.objective.measures), study)
    tables = {
        block.name: block.data
        for block in [*section.blocks, *section.details[0].blocks]
        if hasattr(block, "data")
    }
    means = tables["overview"].pivot_table("mean", "condition", "listener")
    expected = plain.groupby("condition")["value"].mean()
    fitted = expected.index != "unprocessed"
    assert means["A"].to_dict() == pytest.approx((expected - fitted).to_dict())
    assert means["B"].to_dict() == pytest.approx((expected + fitted).to_dict())
    assert set(tables["contrasts"]["df"]) == {5}
    assert any("the audiogram of unscored" in caution for caution in section.cautions)
    assert "better ear" in section.methods[0] and "each of the 2 audiograms" in section.methods[0]


def test_each_metric_has_a_table_of_conditions_by_snr(study):
    detail = objective_section(study.objective, study).details[0]
    [shown] = [block.shown for block in detail.blocks if block.name == "means_by_snr_db"]
    expected = study.objective.scores.pivot_table("value", "condition", "snr_db")
    printed = shown.set_index("Condition").map(lambda text: float(text.replace("−", "-")))
    assert [float(heading.split("= ")[1]) for heading in printed] == list(expected)
    assert printed.loc[expected.index].to_numpy() == pytest.approx(expected.to_numpy(), abs=0.051)


def test_a_failure_for_one_audiogram_leaves_the_other_alone(study):
    scores = with_ears_and_listeners(study.objective.scores, {"A": -1, "B": 1})
    scores.loc[scores.index[-1], "value"] = np.nan
    reduced, _ = scene_scores(counted_scores(scores, study))
    assert list(reduced.loc[reduced["failed"], "listener"]) == ["B"]
