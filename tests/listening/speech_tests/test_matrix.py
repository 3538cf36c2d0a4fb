import json
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from earbench.errors import EarbenchError
from earbench.listening.front_ends.simulated.recognition import SimulatedRecognition
from earbench.listening.listener import Listener
from earbench.listening.pages import Answer, message_page
from earbench.listening.test_types.matrix import Matrix, MatrixSettings
from earbench.listening.trials import History, Record, Staging
from earbench.stimuli.audiogram import Audiogram, Hearing
from earbench.stimuli.levels import active_level_db_spl
from earbench.stimuli.pipeline import Condition
from earbench.stimuli.processors.ideal import IdealBinaryMask
from tests.listening.speech_tests.driving import LISTENER, ideal_above, plans, run, scoring, staging, voided


def matrix(conditions="a", **keys):
    return Matrix(MatrixSettings(type="matrix", **{"training_lists": 0} | keys), staging(conditions))


@pytest.fixture(scope="module")
def three_conditions():
    return matrix("abc", training_lists=2)


def tables(history):
    return Matrix.tables({"L01": history})


def test_the_built_in_lists_are_balanced_and_cover_every_pair_of_neighbours(three_conditions):
    sentences = [item.words for item in three_conditions.material.items.values()]
    assert len(set(sentences)) == 200
    assert three_conditions.advice() == []
    assert Counter(Counter(pair for words in sentences for pair in pairwise(words)).values()) == {2: 400}
    assert [len(set(column)) for column in three_conditions.grid()] == [10] * 5
    assert three_conditions.grid()[2][:3] == ("two", "three", "four")


def test_a_session_has_instructions_two_training_tracks_and_no_sentence_twice(three_conditions):
    history = run(three_conditions, ideal_above(-7))
    first = three_conditions.prepare(history.records[0].trial, LISTENER)
    assert first.page == message_page("matrix_instructions_grid")
    assert len({plan["item"] for plan in plans(history)}) == 100
    assert json.loads(json.dumps(plans(history))) == plans(history)
    assert three_conditions.progress(LISTENER, history) == (100, 100)
    srt = tables(history)["srt"]
    assert srt["training"].tolist() == [True, True, False, False, False]
    assert sorted(srt["condition"][2:]) == ["a", "b", "c"]
    assert srt["converged"].all()
    assert srt["srt_db"].tolist() == pytest.approx([-7] * 5, abs=0.5)
    replacement = run(three_conditions, ideal_above(-7), listener=Listener("L99"))
    assert replacement == history


def test_lists_come_again_only_when_all_were_used():
    test = matrix("abcde", lists=[1, 2, 3, 4, 5, 6])
    uses = Counter()
    for plan in plans(run(test, ideal_above(-7), listener=Listener("L02", 2)))[::20]:
        uses.update(plan["lists"])
        assert max(uses.values()) - min(uses[name] for name in "123456") <= 1
    assert "needs 10 lists and there are 6" in test.advice()[0]


@pytest.mark.parametrize(("words", "keys", "limit_db"), [(0, {"max_speech_db_spl": 77}, 12), (5, {}, -40)])
def test_a_track_stops_at_its_cap_and_is_flagged(words, keys, limit_db):
    result = tables(run(matrix(**keys), scoring(words)))
    assert result["matrix_trials"]["snr_db"].abs().max() == abs(limit_db)
    assert result["srt"][["hit_cap", "converged"]].to_numpy().tolist() == [[True, False]]
    assert result["srt"]["srt_db"].isna().all()


def test_a_score_stands_beside_the_snr_at_which_it_was_made():
    trials = tables(run(matrix(response="open"), ideal_above(-7), trials=5))["matrix_trials"]
    assert trials["snr_db"].tolist() == [0, -3, -6, -9, -6]
    assert trials["words_correct"].tolist() == [4, 4, 4, 1, 4]


def test_after_an_underrun_a_fresh_sentence_comes_at_the_same_snr(three_conditions):
    history = voided(run(three_conditions, ideal_above(-7), trials=3), "underrun", 3)
    before, again = plans(history)[-1], three_conditions.next_trial(LISTENER, history).plan
    assert (again["snr_db"], again["number"], again["capped"]) == (before["snr_db"], 3, False)
    assert again["item"] != before["item"]


def test_after_a_refusal_the_track_stays_lower_and_is_flagged():
    test = matrix(response="open")
    history = run(test, scoring(0), voided(run(test, scoring(0), trials=3), "refused", 3))
    assert [plan["snr_db"] for plan in plans(history)] == [0, 5, 10] + [7] * 18
    assert tables(history)["srt"]["hit_cap"].all()


@settings(max_examples=8, deadline=None, derandomize=True)
@example(voids=[(21, "trial", 0.0)])
@given(
    st.lists(st.tuples(st.integers(1, 40), st.sampled_from(["trial", "block"]), st.floats(0, 1)), max_size=3)
)
def test_whatever_is_voided_every_track_ends_whole_and_no_sentence_repeats(three_conditions, voids):
    history = History()
    for trials, kind, where in voids:
        history = run(three_conditions, ideal_above(-7), history, trials=trials)
        kept = [n for n, record in enumerate(history.records) if n and not record.void]
        chosen = kept[int(where * (len(kept) - 1))]
        block = [n for n in kept if history.records[n].trial.block == history.records[chosen].trial.block]
        history = voided(history, kind, *(block if kind == "block" else [chosen]))
    history = run(three_conditions, ideal_above(-7), history)
    assert tables(history)["matrix_trials"].groupby("track").size().tolist() == [20] * 5
    assert len(tables(history)["srt"]) == 5
    assert max(Counter(plan["item"] for plan in plans(history)).values()) == 1
    assert len({record.trial.key for record in history.records}) == len(history.records)


def test_the_possible_answers_lead_to_every_real_next_trial(three_conditions):
    history = run(three_conditions, ideal_above(-7), trials=4)
    trial = three_conditions.next_trial(LISTENER, history)

    def after(values):
        return three_conditions.next_trial(LISTENER, history.plus(Record(trial, {}, Answer(values))))

    foreseen = [after(values) for values in three_conditions.possible_answers(trial)]
    words = [spellings[0] for spellings in trial.plan["words"]]
    for wrong in range(6):
        assert after({"words": ["other"] * wrong + words[wrong:]}) in foreseen


def test_the_sound_has_the_stored_snr_in_fresh_stretches_of_a_fixed_noise(three_conditions):
    openings = set()
    for record in run(three_conditions, ideal_above(-7), trials=8).records[1:]:
        page = three_conditions.prepare(record.trial, LISTENER).page
        noise = page.signal.with_pascals(page.signal.pascals - page.key.clean.pascals)
        margin = page.signal.rate_hz // 2
        noise_db_spl = noise.excerpt(margin, noise.sample_count - margin).level_db_spl
        speech_db_spl = active_level_db_spl(page.key.clean.excerpt(margin, noise.sample_count - margin))
        assert noise_db_spl == pytest.approx(65, abs=0.1)
        assert speech_db_spl - noise_db_spl == pytest.approx(record.trial.plan["snr_db"], abs=0.1)
        assert not page.key.clean.pascals[:, :margin].any() and not page.key.clean.pascals[:, -margin:].any()
        openings.add(noise.excerpt(0, margin).content_hash())
    assert len(openings) == 8


def simulated_srt_db(chain=(), hearing=None, **keys):
    stage = Staging("test", (Condition("only", chain),), seed=1, lead_in_s=0.5)
    test = Matrix(MatrixSettings(type="matrix", training_lists=0, **keys), stage)
    listener = Listener("S01", hearing=hearing)
    simulated = SimulatedRecognition(1, listener)
    history = run(test, lambda trial: simulated.answer(test.prepare(trial, listener).page))
    return tables(history)["srt"]["srt_db"].item()


def test_the_simulated_listener_follows_the_audio_the_level_and_the_better_ear():
    normal, impaired = Audiogram((1000,), (0,)), Audiogram((250, 1000, 4000), (35, 40, 60))
    srt_db = simulated_srt_db()
    assert -9 < srt_db < -5
    assert simulated_srt_db(chain=(IdealBinaryMask(),)) < srt_db - 4
    assert simulated_srt_db(hearing=Hearing(impaired, impaired)) > srt_db + 4
    assert simulated_srt_db(hearing=Hearing(impaired, normal)) == srt_db
    assert simulated_srt_db(noise_db_spl=15) > srt_db + 4


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"sentences": 25}, "multiple of 10"),
        ({"noise": "quiet"}, "needs a noise"),
        ({"lists": [1, 21]}, "no list '21'"),
        ({"training_condition": "z"}, "'z' is not in this test"),
    ],
)
def test_settings_that_cannot_work_are_refused(keys, message):
    with pytest.raises(EarbenchError, match=message):
        matrix(**keys)


def test_own_material_keeps_the_spoken_order_of_its_columns_and_names_a_typing_error(material):
    rows = [f"s{n}.wav;A;N{n};v{n};{n + 2};objeto {n};a{n}" for n in range(10)]
    files = {f"s{n}.wav": -20 for n in range(11)}
    table = "File;List;Name;Verb;Numeral;Noun;Adjective\n" + "\n".join(rows)
    grid = matrix(material=str(material(table, files)), sentences=10).grid()
    assert np.array(grid)[:, 0].tolist() == ["N0", "v0", "2", "objeto 0", "a0"]
    with pytest.raises(EarbenchError, match=r"word 2.*rarest first: vv0"):
        mistyped = material(table + "\ns10.wav;B;N0;vv0;2;objeto 0;a0", files)
        matrix(material=str(mistyped), sentences=10, lists="A")


def test_refusals_down_to_the_lowest_snr_end_in_the_same_plan_again():
    test = matrix(min_snr_db=-5)
    history = History()
    for position in (1, 2, 3):
        history = voided(run(test, scoring(0), history, trials=1), "refused", position)
    assert [plan["snr_db"] for plan in plans(history)] == [0, -3, -5]
    assert test.next_trial(LISTENER, history).plan == plans(history)[-1]
