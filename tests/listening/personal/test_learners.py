"""The learners against simulated tastes, whose best setting is known by construction."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.taste import Taste
from earbench.listening.learners.bayesian import BayesianLearner
from earbench.listening.learners.learner import Judgement, Space
from earbench.listening.learners.mlirl import Mlirl

FIVE_BANDS = Space((13,) * 5, (0.0,) * 5)


def compared(learner, verdict, count):
    comparisons = []
    for _ in range(count):
        pair = learner.next_pair(comparisons)
        comparisons.append(Judgement(*pair, verdict(*pair)))
    return comparisons


def test_fifty_comparisons_close_most_of_the_distance_to_the_best_setting():
    random, left = np.random.default_rng(1), []
    for number in range(5):
        taste, learner = Taste(FIVE_BANDS, "test", number), BayesianLearner(FIVE_BANDS, number)
        best = learner.best(compared(learner, lambda a, b, taste=taste: taste.verdict(a, b, random), 50))
        left.append(taste.utility(best) / taste.utility(FIVE_BANDS.standard))
    assert np.median(left) < 0.25


def test_a_simulated_taste_is_wrong_about_one_time_in_seven():
    random, wrong = np.random.default_rng(2), []
    for number in range(20):
        taste = Taste(FIVE_BANDS, number)
        for a, b in FIVE_BANDS.draw(200, random).reshape(-1, 2, 5):
            wrong.append(taste.verdict(a, b, random) * (taste.utility(a) - taste.utility(b)) < 0)
    assert np.mean(wrong) == pytest.approx(1 / 7, abs=0.025)


def test_in_the_papers_space_a_trajectory_offers_all_31_other_settings_and_finds_the_best():
    space, liking = Space((2,) * 5, (1.0,) * 5), np.array([1, -2, 3, -1.5, 0.7])
    learner = Mlirl(space, 1)
    comparisons = compared(learner, lambda a, b: 1 if np.subtract(a, b) @ liking > 0 else -1, 217)
    for first in range(0, 217, 31):
        assert comparisons[first].first == space.standard
        assert len({c.second for c in comparisons[first : first + 31]} - {space.standard}) == 31
    assert learner.best(comparisons) == (1, -1, 1, -1, 1)


@pytest.mark.parametrize("kind", [BayesianLearner, Mlirl])
@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.integers(2, 7), min_size=1, max_size=4), st.lists(st.sampled_from([-1, 0, 1]), max_size=8))
def test_any_answers_lead_to_two_different_settings_within_the_range(kind, level_counts, verdicts):
    space, answers = Space(tuple(level_counts), (1.0,) * len(level_counts)), iter([*verdicts, 0])
    comparisons = compared(kind(space, 1), lambda a, b: next(answers), len(verdicts) + 1)
    assert all(c.first != c.second and np.abs([c.first, c.second]).max() <= 1 for c in comparisons)
    assert kind(space, 1).next_pair(comparisons[:-1]) == (comparisons[-1].first, comparisons[-1].second)
    assert any(verdicts) or kind(space, 1).best(comparisons) == space.standard
