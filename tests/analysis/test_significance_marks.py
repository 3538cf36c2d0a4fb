"""Marks must say what the table of contrasts says."""

from itertools import combinations

import numpy as np
import pandas as pd

from earbench.analysis.report.plots.mean_plots import interaction_plot
from earbench.analysis.report.plots.significance_marks import letter_groups, mark_differences
from earbench.analysis.results import Measure
from earbench.analysis.statistics.cells import Design
from earbench.analysis.statistics.comparison import compare


def test_levels_share_a_letter_exactly_if_they_do_not_differ():
    rng = np.random.default_rng(1)
    for _ in range(200):
        means = dict(zip("abcdefg", rng.normal(size=7), strict=True))
        pairs = list(combinations(means, 2))
        different = [pair for pair in pairs if rng.random() < 0.5]
        groups = letter_groups(means, different)
        assert [pair for pair in pairs if not any(set(pair) <= group for group in groups)] == different
        assert set().union(*groups) == set(means)


def test_brackets_join_the_means_that_differ_and_follow_no_other_table():
    # Levels a and b have the same mean, and c lies far above both.
    wobble = np.array([1, -1, 2, -2, 0, 0])
    scores = pd.DataFrame({"a": wobble, "b": -wobble, "c": 50 + np.roll(wobble, 1)}, list("uvwxyz"))
    frame = scores.rename_axis("listener").reset_index().melt("listener", var_name="condition")
    comparison = compare(frame, Design("value", "listener", ("condition",)), "holm")
    figure = interaction_plot(comparison.model, Measure("score"), "condition")

    assert not mark_differences(figure.families, [comparison.contrasts.assign(estimate=1.0)])
    assert "Holm" in mark_differences(figure.families, [comparison.contrasts])
    stars = [(text.get_position()[0], text.get_text()) for text in figure.axes[0].texts]
    assert stars == [(1, "***"), (1.5, "***")]
