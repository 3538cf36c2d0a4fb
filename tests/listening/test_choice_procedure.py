from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.special import expit

from earbench.errors import EarbenchError
from earbench.listening.listener import Listener
from earbench.listening.pages import Answer, PageWithdrawn, SoundRefused
from earbench.listening.test_types.forced_choice.choice_settings import ChoiceSettings
from earbench.listening.test_types.forced_choice.choice_test import ChoiceTest
from earbench.listening.test_types.forced_choice.staircase import Staircase
from earbench.listening.texts import texts_for
from earbench.listening.trials import History, Record, Void
from earbench.stimuli.levels import loudness_db
from earbench.stimuli.pipeline import render
from tests.listening.sittings import ITEMS, Watched, sit, staging

LISTENER = Listener("L1")
SNR = {"vary": "snr_db", "easiest": 0, "hardest": -40, "steps": [8, 4], "reversals": 2}
DEPTH = {"vary": "max_attenuation_db", "easiest": 16, "hardest": 0.01, "steps": 2, "geometric": True}


def choice(conditions=None, **keys):
    where = staging(**conditions or {"off": "unprocessed", "nr": "wiener"})
    return ChoiceTest(ChoiceSettings(type="choice", **{"practice": 0} | keys), where)


def first_trial(test):
    return next(trial for trial in test.offered_trials(LISTENER) if not trial.is_message)


def test_x_is_the_sound_that_the_key_names_and_all_four_orders_are_equally_likely():
    test, orders = choice(repeats=100), Counter()
    for trial in test.known_trials(LISTENER)[1:]:
        page = test.prepare(trial, LISTENER).page if trial.number < 9 else None
        if page:
            by_name = {
                name: signal.content_hash() for name, signal in zip(page.names, page.signals, strict=True)
            }
            assert by_name["X"] == by_name[page.key.correct] and by_name["A"] != by_name["B"]
            assert np.ptp([*map(loudness_db, page.signals)]) < 0.01
        orders[*trial.plan["order"]] += 1
    assert len(orders) == 4 and all(
        52 < count < 98 for count in orders.values()
    )  # Binomial: 75, with an SD of 7.5.


def test_a_simulated_listener_hears_noise_reduction_and_guesses_between_equals(tmp_path):
    test = choice({"off": "unprocessed", "nr": "wiener", "same": "unprocessed"}, task="odd_one", repeats=8)
    history = sit([test], tmp_path, Watched()).histories["q"]
    [outcome] = test.results(test.tables({"L1": history}))
    right = outcome.table.groupby("condition")["correct"].mean()
    assert right["nr"] > 0.95 and 0.05 < right["same"] < 0.65 and outcome.chance == 1 / 3
    assert "24 of 24 right; guessing gets 33%" in [result.result for result in test.running_results(history)]


def test_a_trial_that_was_cut_short_is_used_up_and_drawn_anew(tmp_path):
    def cut_short(page, answer):
        if page.has_sound and len(listener.pages) < 14:
            raise PageWithdrawn
        return answer

    listener = Watched(meddle=cut_short)
    records = [s.record for s in sit([choice(task="odd_one")], tmp_path, listener).store.trials()]
    voided = [record.trial.plan["correct"] for record in records if record.void]
    assert len(voided) == 12 and len(set(voided)) == 3 and len(History(tuple(records)).tasks) == 3


def test_a_sound_that_is_refused_ends_the_session(tmp_path):
    def refuse(page, answer):
        if page.has_sound:
            raise SoundRefused("too loud")
        return answer

    with pytest.raises(SoundRefused):
        sit([choice(task="detection", staircase=SNR)], tmp_path, Watched(stop_after=5, meddle=refuse))


def test_feedback_stands_in_the_next_title_only_where_it_is_asked_for():
    for feedback, title in ((True, "Trial 2 of 3 · Your last answer was wrong"), (False, "Trial 2 of 3")):
        test, history = choice(feedback=feedback), History()
        for _ in range(2):
            trial = test.next_trial(LISTENER, history)
            history = history.plus(Record(trial, {}, Answer(test.possible_answers(trial)[-1])))
        assert test.prepare(test.next_trial(LISTENER, history), LISTENER).page.heading(texts_for()) == title


def test_the_rule_on_a_track_worked_out_by_hand():
    rule, trials = Staircase(**SNR), []
    for mark in "11 11 0 11 0 11 11 0 0 11".replace(" ", ""):
        trials.append((rule.course(trials).value, mark == "1"))
    assert [value for value, _ in trials] == [
        0,
        0,
        -8,
        -8,
        -16,
        -8,
        -8,
        -16,
        -8,
        -8,
        -12,
        -12,
        -16,
        -12,
        -8,
        -8,
    ]
    assert (rule.course(trials).reversals, rule.course(trials).threshold) == ((-16, -8), -12)
    assert not rule.course(trials[:-1]).is_over


@pytest.mark.parametrize(
    ("is_right", "problem"), [(True, "held at the hardest"), (False, "held at the easiest")]
)
def test_a_track_that_leaves_its_limits_gives_no_threshold(is_right, problem):
    rule, trials = Staircase(**DEPTH), []
    while not (course := rule.course(trials)).is_over:
        trials.append((course.value, is_right))
    assert problem in course.problem and np.isnan(course.threshold)
    assert all(0.01 <= value <= 16 for value, _ in trials)


@pytest.mark.parametrize(("down", "target"), [(2, 0.707), (3, 0.794)])
def test_tracks_land_on_levitts_target(down, target):
    rule = Staircase(vary="snr_db", easiest=10, hardest=-40, start=0, steps=[8, 4, 2], down=down)
    random, above_db = np.random.default_rng(1), []
    for midpoint_db in random.normal(-15, 2, 150):
        trials = []
        while not (course := rule.course(trials)).is_over:
            trials.append(
                (course.value, random.random() < (1 + 2 * expit(0.4 * (course.value - midpoint_db))) / 3)
            )
        above_db.append(course.threshold - midpoint_db)
    assert (1 + 2 * expit(0.4 * np.mean(above_db))) / 3 == pytest.approx(target, abs=0.025)


def test_a_staircase_gives_its_setting_to_the_target_alone():
    test = choice(task="odd_one", baseline="off", staircase=DEPTH | {"start": 4})
    trial = first_trial(test)
    scene, (off, nr) = test.items[trial.plan["item"]].build(), test.staging.conditions
    tried = replace(nr, chain=(nr.chain[0].with_parameters({"max_attenuation_db": 4}),))
    expected = {"target": render(scene, tried).hash, "standard": render(scene, off).hash}
    played = [facts["stimulus_hash"] for facts in test.prepare(trial, LISTENER).played["sounds"]]
    assert played == [expected[role] for role in trial.plan["order"]]


def test_a_staircase_on_the_snr_moves_the_speech_in_fixed_noise():
    rule = SNR | {"easiest": 15, "hardest": 5, "steps": 1}
    test = choice({"off": "unprocessed"}, task="odd_one", staircase=rule, loudness="as_processed")
    trial = first_trial(test)
    signals = dict(zip(trial.plan["order"], test.prepare(trial, LISTENER).page.signals, strict=True))
    clean = test.sounds(trial.plan["item"], LISTENER)[0]
    # The scenes are at 5 dB.
    difference = signals["target"].pascals - signals["standard"].pascals
    np.testing.assert_allclose(difference, (10**0.5 - 1) * clean.pascals, atol=1e-9)


def test_detection_has_noise_of_one_level_in_every_interval_and_finds_a_threshold(tmp_path):
    test, listener = choice({"off": "unprocessed"}, task="detection", staircase=SNR), Watched()
    history = sit([test], tmp_path, listener).histories["q"]
    page = listener.pages[1]
    noises = [
        signal for name, signal in zip(page.names, page.signals, strict=True) if name != page.key.correct
    ]
    assert [noise.level_db_spl for noise in noises] == pytest.approx(
        [ITEMS[0].speech_db_spl - 5] * 2, abs=0.3
    )
    assert abs(np.corrcoef(*(noise.pascals[0] for noise in noises))[0, 1]) < 0.05
    [track] = test.tables({"L1": history})["thresholds"].itertuples()
    assert -22 < track.threshold < -8 and test.progress(LISTENER, history) == (track.trials, track.trials)
    again = History(
        tuple(replace(r, void=Void("block", "cough")) if r.trial.block else r for r in history.records)
    )
    assert test.next_trial(LISTENER, again).plan["value"] == 0


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"baseline": "of"}, "Did you mean 'off'"),
        ({"task": "odd_one", "intervals": 2}, "Add a question"),
        ({"intervals": 3}, "no effect on ABX"),
        ({"task": "detection", "baseline": "off"}, "noise alone"),
        ({"staircase": SNR | {"down": 1}}, "guessing gets 50%"),
        ({"staircase": SNR | {"steps": [2, 4]}}, "largest to the smallest"),
        ({"staircase": SNR | {"start": 5}}, "between easiest and hardest"),
        ({"staircase": SNR | {"reversals": 5}}, "multiple of 2"),
        ({"staircase": DEPTH | {"hardest": 0}}, "limits above 0"),
        ({"staircase": DEPTH}, "'off' has no parameter"),
        ({"baseline": "off", "staircase": DEPTH | {"geometric": False, "hardest": -2}}, "max_attenuation_db"),
    ],
)
def test_settings_that_cannot_work_are_refused(keys, cause):
    with pytest.raises((EarbenchError, ValidationError), match=cause):
        choice(**keys)
