import numpy as np
import pytest
import scipy
import statsmodels.api as sm
from scipy.special import expit, logit

from earbench.listening.test_types.speech.adaptive import fit_track, next_step_db


def test_first_steps_are_those_of_brand_and_kollmeier():
    assert [next_step_db([words / 5]) for words in range(6)] == pytest.approx([5, 3, 1, -1, -3, -5])


def test_speed_falls_after_each_reversal_down_to_a_tenth():
    # Analytic: f(i) = max(0.1, 1.5 / 1.41^i), and the turning step keeps the old i.
    speeds = [abs(next_step_db(([0, 1] * 6)[:count])) * 0.15 / 0.5 for count in range(1, 12)]
    assert speeds == pytest.approx(
        [1.5, 1.5, 1.064, 0.754, 0.535, 0.380, 0.269, 0.191, 0.135, 0.1, 0.1], abs=1e-3
    )


def test_a_score_on_target_is_no_reversal_and_steps_towards_the_ceiling_double():
    assert next_step_db([1, 0.8], target=0.8) == 0
    assert next_step_db([1, 0.8, 1, 1], target=0.8) == pytest.approx(-4)
    assert next_step_db([0.6], target=0.8) == pytest.approx(2)
    assert next_step_db([0], target=0.2) == pytest.approx(4)


@pytest.mark.parametrize("target", [0.5, 0.8])
@pytest.mark.parametrize("seed", range(5))
def test_the_fit_agrees_with_logistic_regression(seed, target):
    random = np.random.default_rng(seed)
    snrs_db = random.uniform(-12, -2, 30)
    right = random.binomial(5, expit(0.6 * (snrs_db + 7)))
    model = sm.GLM(np.c_[right, 5 - right], sm.add_constant(snrs_db), sm.families.Binomial())
    intercept, slope = model.fit().params
    fit = fit_track(snrs_db, right / 5, target)
    assert fit.srt_db == pytest.approx((logit(target) - intercept) / slope, abs=0.002)
    assert fit.slope_per_db == pytest.approx(slope / 4, abs=0.001)


@pytest.mark.parametrize("guess_rate", [0, 0.1])
def test_a_thousand_simulated_tracks_are_unbiased_and_precise(guess_rate):
    random, srts_db = np.random.default_rng(1), []
    for _ in range(1000):
        snrs_db, scores = [0.0], []
        for _ in range(20):
            understood = expit(4 * 0.171 * (snrs_db[-1] + 7.1))
            scores.append(random.binomial(5, guess_rate + (1 - guess_rate) * understood) / 5)
            snrs_db.append(snrs_db[-1] + next_step_db(scores, 0.5, guess_rate))
        srts_db.append(fit_track(snrs_db[:-1], scores, 0.5, guess_rate).srt_db)
    assert abs(np.mean(srts_db) + 7.1) < 0.1
    assert np.std(srts_db) < 0.45


def test_a_track_that_stalls_far_from_the_target_has_not_converged():
    scores = [0, 1] * 5 + [0] * 10
    snrs_db = np.cumsum([0] + [next_step_db(scores[:count]) for count in range(1, 20)])
    assert not fit_track(snrs_db, scores).converged


@pytest.mark.parametrize(("target", "guess_rate"), [(0.5, 0), (0.5, 0.1), (0.8, 0.1)])
def test_the_fit_is_the_optimum_that_scipy_finds(target, guess_rate):
    def chance(snr_db, srt_db, slope_per_db):
        understood = expit(4 * slope_per_db * (snr_db - srt_db) + logit(target))
        return guess_rate + (1 - guess_rate) * understood

    random, snrs_db, scores = np.random.default_rng(3), [0.0], []
    for _ in range(20):
        scores.append(random.binomial(5, chance(snrs_db[-1], -6, 0.12)) / 5)
        snrs_db.append(snrs_db[-1] + next_step_db(scores, target, guess_rate))
    levels_db, right = np.array(snrs_db[:-1]), np.rint(5 * np.array(scores))
    best = scipy.optimize.minimize(
        lambda at: -scipy.stats.binom.logpmf(right, 5, chance(levels_db, *at)).sum(),
        [-6, 0.12],
        method="Nelder-Mead",
        options={"xatol": 1e-7, "fatol": 1e-12},
    )
    fit = fit_track(snrs_db[:-1], scores, target, guess_rate)
    assert (fit.srt_db, fit.slope_per_db) == pytest.approx(best.x, abs=1e-5)
