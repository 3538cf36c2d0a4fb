from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from earbench.errors import EarbenchError
from earbench.listening.listener import Listener
from earbench.listening.pages import Answer
from earbench.listening.test_types.opinion.known_answers import BUILT_IN_TRAPS
from earbench.listening.test_types.opinion.rating_settings import RatingSettings
from earbench.listening.test_types.opinion.rating_test import RatingTest
from earbench.listening.trials import History, Record
from earbench.stimuli.levels import loudness_db
from tests.listening.sittings import Watched, sit, staging

STAGING = staging(a="unprocessed", b="wiener", c="ideal_wiener", d="unprocessed")
KNOWN = {"gold": [{"condition": "reference", "answer": 5}], "synthetic_traps": 2}
SLIDER = {"effort": {"question": "How hard?", "labels": ["Easy", "Hard"], "slider": True}}


def rating(where=STAGING, **keys):
    return RatingTest(RatingSettings(type="rating", **keys), where)


def answered(test, choose, place=1):
    """Without any sound."""
    records = (
        Record(
            trial,
            {"labels": {}, "sounds": [{}]},
            Answer({} if trial.is_message else {"choice": choose(trial), "plays": [1]}),
        )
        for trial in test.known_trials(Listener("L", place))
    )
    return History(tuple(records))


def verdicts(history):
    return {check.name: check.passed for check in RatingTest.checks(history)}


def test_a_session_stores_what_was_played_and_keeps_practice_gold_and_traps_out_of_the_votes(tmp_path):
    test, listener = rating(**KNOWN), Watched()
    history = sit([test], tmp_path, listener).histories["q"]
    tables, pages = test.tables({"L1": history}), [page for page in listener.pages if page.has_sound]
    assert Counter(tables["ratings"]["condition"]) == dict.fromkeys("abcd", 3)
    assert sorted(tables["known_answers"]["kind"]) == ["gold", "trap", "trap"]
    assert [page.number for page in pages] == [1, 2, 3, *range(1, 16)]
    # On the screen, nothing tells a gold item or a trap from the rest.
    looks = {
        (page.question, page.title, page.count, page.playing, page.signals[0].rate_hz) for page in pages[3:]
    }
    assert len(looks) == 1 and np.ptp([loudness_db(page.signals[0]) for page in pages]) < 1.5
    played = {page.number: page.signals[0].content_hash() for page in pages[3:]}
    assert tables["ratings"]["played_hash"].tolist() == tables["ratings"]["trial"].map(played).tolist()
    assert len(test.results(tables)[0].table) == 12


def test_ccr_turns_the_sign_back_where_the_condition_came_first():
    test, listener = rating(method="ccr", baseline="a", practice=0), Listener("L", 1)
    records = []
    for trial in test.known_trials(listener)[1:]:
        prepared = test.prepare(trial, listener)
        is_second = prepared.page.signals[1].content_hash() == prepared.played["sounds"][-1]["played_hash"]
        records.append(
            Record(trial, prepared.played, Answer({"choice": 2 if is_second else -2, "plays": [1, 1]}))
        )
    votes = test.tables({"L": History(tuple(records))})["ratings"]
    assert set(votes.loc[votes["condition"].isin(["b", "c"]), "score"]) == {2}
    assert Counter(votes["heard_first"]) == {"baseline": 6, "condition": 6}


def test_p835_balances_its_first_two_scales_and_ends_with_the_overall_one():
    test = rating(method="P.835", practice=0)
    first, second = (
        [t.plan["scale"] for t in test.known_trials(Listener("", place))[1:]] for place in (1, 2)
    )
    assert (
        first == ["speech", "background", "overall"] * 12
        and second == ["background", "speech", "overall"] * 12
    )


@pytest.mark.parametrize(
    ("gold", "trap_error", "varies", "allowed", "failed"),
    [
        (4, 0, True, 0, []),
        (3, 0, True, 0, ["gold"]),
        (5, 1, True, 0, ["trap"]),
        (3, 1, True, 1, ["trap"]),
        (5, 0, False, 0, ["variance"]),
    ],
)
def test_the_checks_of_p808(gold, trap_error, varies, allowed, failed):
    def choose(trial):
        if trial.kind == "task":
            return 3 + (varies and trial.number % 2)
        return gold if trial.kind == "gold" else trial.plan["expected"] + trap_error

    history = answered(rating(**KNOWN, allowed_misses=allowed), choose)
    assert verdicts(history) == {name: name not in failed for name in ("trap", "gold", "variance")}
    assert [check.name for check in RatingTest.checks(history) if check.withholds_acceptance] == ["trap"]


def test_variance_is_judged_only_of_enough_finished_ratings_of_single_sounds():
    assert verdicts(History(answered(rating(), lambda trial: 3).records[:-1])) == {}
    for keys in ({"per_listener": 8}, {"method": "dcr"}, {"least_variance": 0}):
        assert verdicts(answered(rating(**keys), lambda trial: 5)) == {}
    assert verdicts(answered(rating(scales=SLIDER), lambda trial: 50 + trial.number % 2)) == {
        "variance": False
    }


def test_a_gold_item_is_judged_on_the_scales_that_it_names():
    test = rating(
        method="p835", gold=[{"condition": "reference", "answer": {"background": 5}}], per_listener=4
    )
    assert verdicts(answered(test, lambda trial: 5 if trial.plan["scale"] == "background" else 1)) == {
        "gold": True
    }


def test_a_traps_recording_is_the_one_that_asks_for_its_answer():
    test, listener = rating(synthetic_traps=5), Listener("L", 3)
    traps = [trial for trial in test.known_trials(listener) if trial.kind == "trap"]
    assert sorted(trial.plan["expected"] for trial in traps) == [1, 2, 3, 4, 5]
    for trial in traps:
        page = test.prepare(trial, listener).page
        assert (
            page.signals[0]
            is test._sounds.of_file(BUILT_IN_TRAPS[page.key.correct].resolve(), listener).signal
        )
        assert page.public().key.correct is None


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"per_listener": 13}, "there are 12"),
        ({"baseline": "a"}, "only in dcr and ccr"),
        ({"method": "dcr", "baseline": "e"}, "'e' is not among"),
        ({"method": "p835", "scales": SLIDER}, "own three scales"),
        ({"method": "ccr", "scales": SLIDER}, "odd number"),
        ({"gold": [{"condition": "a", "answer": 6}]}, "from 1 to 5"),
        ({"gold": [{"condition": "z", "answer": 5}]}, "not in this test"),
        ({"gold": [{"answer": 5}]}, "exactly one of file and condition"),
        ({"method": "p835", "gold": [{"condition": "a", "answer": {"noise": 5}}]}, "no scale"),
        ({"traps": [{"file": "nowhere.wav", "answer": 1}]}, "there is no file"),
        ({"scales": SLIDER, "synthetic_traps": 1}, "a slider has none"),
        ({"where": replace(STAGING, language="de"), "synthetic_traps": 1}, "speak English"),
    ],
)
def test_settings_that_cannot_work_are_refused(keys, cause):
    with pytest.raises((EarbenchError, ValidationError), match=cause):
        rating(**keys)
