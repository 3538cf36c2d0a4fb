import math
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from earbench.errors import EarbenchError
from earbench.listening.front_ends.simulated.recognition import SimulatedRecognition
from earbench.listening.listener import Listener
from earbench.listening.test_types.speech.speech_lists import read_speech_lists
from earbench.listening.test_types.speech.word_scoring import marks_of
from earbench.listening.test_types.words import Words, WordsSettings
from earbench.listening.trials import History
from tests.listening.speech_tests.driving import LISTENER, plans, run, scoring, staging, voided


def words(conditions="a", **keys):
    return Words(WordsSettings(type="words", **keys), staging(conditions))


@pytest.mark.parametrize(
    ("typed", "marks"),
    [
        ("The GREY cat’s the café.", "11111"),
        ("cafe\u0301,gray  cats", "01101"),
        ("the cafe", "10000"),
        ("", "00000"),
    ],
)
def test_typed_words_count_once_in_any_order_case_and_punctuation(typed, marks):
    spoken = [["the"], ["grey", "gray"], ["cat's"], ["the"], ["café"]]
    assert marks_of(spoken, {"typed": typed}) == [mark == "1" for mark in marks]


@pytest.mark.parametrize(
    ("typed", "marks"), [("我喜欢猫。", "111"), ("我 喜欢 猫", "111"), ("他喜欢狗", "010"), ("猫猫喜", "001")]
)
def test_words_are_found_in_a_script_without_spaces(typed, marks):
    assert marks_of([["我"], ["喜欢"], ["猫"]], {"typed": typed}) == [mark == "1" for mark in marks]


@given(
    st.lists(st.tuples(st.integers(1, 15), st.sampled_from(["trial", "block"]), st.floats(0, 1)), max_size=4)
)
@pytest.mark.parametrize("list_count", [3, 4])
def test_no_item_comes_twice_when_voids_use_up_the_material(list_count, voids):
    test, history = words("abc", lists=list(range(1, list_count + 1))), History()
    for trials, kind, where in voids:
        history = run(test, scoring(3), history, trials=trials)
        if kept := {n: r.trial.block for n, r in enumerate(history.records) if r.trial.block and not r.void}:
            chosen = list(kept)[int(where * (len(kept) - 1))]
            block = [n for n in kept if kept[n] == kept[chosen]]
            history = voided(history, kind, *(block if kind == "block" else [chosen]))
    history = run(test, scoring(3), history)
    assert max(Counter(plan["item"] for plan in plans(history)).values()) == 1
    tables = Words.tables({"L01": history})
    sizes = tables["word_trials"].groupby("condition").size()
    assert tables["word_scores"].set_index("condition")["items_total"].to_dict() == dict(sizes[sizes >= 5])


@pytest.mark.parametrize(("lost", "totals"), [(1, [9, 10]), (5, [5, 10]), (6, [10])])
def test_a_list_without_spares_ends_short_and_takes_nothing_from_the_next(lost, totals):
    test = words("ab", lists=[1, 2])
    history = run(test, scoring(3), voided(run(test, scoring(3), trials=7), "trial", *range(1, lost + 1)))
    assert Words.tables({"L01": history})["word_scores"]["items_total"].tolist() == totals
    assert test.progress(LISTENER, history) == (20 - lost, 20)


@pytest.mark.parametrize("amended", ["ba", "abc", "cab", "bc", "a"])
@pytest.mark.parametrize("place", [1, 2])
def test_after_an_amendment_each_list_keeps_its_condition_and_each_condition_gets_one(amended, place):
    listener, test = Listener("L", place), words(amended)
    history = run(test, scoring(3), run(words("ab"), scoring(3), listener=listener, trials=14), listener)
    tables = Words.tables({"L": history})
    assert len({(r.trial.block, r.trial.condition) for r in history.records if r.trial.block}) == len(
        {"a", "b", *amended}
    )
    assert sorted(name for name in tables["word_scores"]["condition"] if name in amended) == sorted(amended)
    assert test.progress(listener, history) == (10 * len(amended),) * 2


def test_each_condition_noise_and_snr_gets_a_list_and_quiet_only_one():
    test = words("ab", noise=["matched", "quiet"], snr_db=[-5, 0], training_lists=1)
    scores = Words.tables({"L01": run(test, scoring(3))})["word_scores"]
    cells = scores[~scores["training"]][["condition", "noise", "snr_db"]].itertuples(index=False, name=None)
    scenes = [("matched", -5), ("matched", 0), ("quiet", math.inf)]
    assert sorted(cells) == [(condition, *scene) for condition in "ab" for scene in scenes]
    assert scores["list"].nunique() == 7
    assert scores[
        ["words_total", "percent_correct", "items_correct"]
    ].drop_duplicates().to_numpy().tolist() == [[50, 60, 0]]


def test_every_list_meets_every_condition_once_in_four_places():
    test = words("abcd", lists=[1, 2, 3, 4])
    histories = {f"L{place}": run(test, scoring(1), listener=Listener("", place)) for place in range(1, 5)}
    scores = Words.tables(histories)["word_scores"]
    assert list(Counter(zip(scores["list"], scores["condition"], strict=True)).values()) == [1] * 16


def test_a_refused_item_comes_again_and_one_that_was_heard_is_replaced():
    test = words()
    begun = run(test, scoring(5), trials=2)
    item = plans(begun)[-1]["item"]
    assert test.next_trial(LISTENER, voided(begun, "refused", 2)).plan["item"] == item
    history = run(test, scoring(5), voided(begun, "underrun", 2))
    assert len({plan["item"] for plan in plans(history)}) == 11
    assert Words.tables({"L01": history})["word_scores"]["words_total"].tolist() == [50]


def test_an_unfinished_list_has_no_score():
    tables = Words.tables({"L01": run(words(), scoring(5), trials=9), "L02": History()})
    assert (len(tables["word_scores"]), len(tables["word_trials"])) == (0, 9)


@pytest.mark.parametrize(
    ("keys", "loud_db_spl"), [({}, 65 - 10 * math.log10(0.55)), ({"speech_db_fs": -25}, 70)]
)
def test_level_differences_between_recordings_survive(material, keys, loud_db_spl):
    table = material("file,list,word\nloud,1,loud\nsoft,1,soft", {"loud.wav": -20, "soft.wav": -30})
    test = words(material=str(table), noise="quiet", **keys)
    pages = [test.prepare(record.trial, LISTENER).page for record in run(test, scoring(1)).records[1:]]
    levels = {page.key.spoken[0]: page.signal.excerpt(8000, 24000).level_db_spl for page in pages}
    assert levels["loud"] - levels["soft"] == pytest.approx(10, abs=0.01)
    # P.56 counts the envelope's rise as a pause, which is 0.1 dB in a second.
    assert levels["loud"] == pytest.approx(loud_db_spl, abs=0.15)


@pytest.mark.parametrize(("keys", "percent"), [({"noise": "quiet"}, 100), ({"snr_db": -25}, 0)])
def test_the_simulated_listener_types_what_it_can_hear(keys, percent):
    test, simulated = words(**keys), SimulatedRecognition(1, LISTENER)
    history = run(test, lambda trial: simulated.answer(test.prepare(trial, LISTENER).page))
    assert Words.tables({"L01": history})["word_scores"]["percent_correct"].item() == pytest.approx(
        percent, abs=2
    )


def test_keywords_alternatives_and_loosely_named_files(material):
    table = (
        "My lists\n\nFile name;List;Sentence;Keywords;Alternatives\n"
        "sub\\ONE.WAV;1;A / The grey cat ran.;grey, ran;grey/gray\n"
        "two;1;bear;;bare\n"
        "Drei ü.wav;1;A/The boy fell!;;\n"
    )
    lists = read_speech_lists(material(table, {"sub/one.wav": -20, "sub/two.flac": -20, "Drei ü.wav": -20}))
    assert {name: item.words for name, item in lists.items.items()} == {
        "sub/one": (("grey", "gray"), ("ran",)),
        "sub/two": (("bear", "bare"),),
        "Drei ü": (("A", "The"), ("boy",), ("fell",)),
    }


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("lost.wav,1,word,", "line 3: there is no recording 'lost.wav'"),
        ("b.wav,,word,", "line 3: 'list' is empty"),
        ("a.wav,1,one,", "line 3: 'a' also stands in line 2"),
        ("a.wav,2,two,", "line 3: 'a' also stands in line 2"),
        ("b.wav,1,the cat,dog", "line 3: the keyword 'dog' is not in the text"),
        ("c.wav,1,word,", "line 3: .* have the same name"),
    ],
)
def test_a_faulty_row_is_named(material, row, message):
    files = dict.fromkeys(["a.wav", "b.wav", "x/c.wav", "y/c.wav"], -20)
    with pytest.raises(EarbenchError, match=message):
        read_speech_lists(material(f"file,list,text,keywords\na.wav,1,one,\n{row}", files))


def test_a_list_may_be_written_in_several_ways_but_not_be_short(material):
    table = "file,list,word\na,01,one\nb,1.0,two\nc,2a,three\nd,2A,four\ne,3,five"
    path = str(material(table, {f"{name}.wav": -20 for name in "abcde"}))
    assert words(material=path, lists=[1, "2a"]).progress(LISTENER, History()) == (0, 2)
    with pytest.raises(EarbenchError, match="list '3' has 1 items, and others 2"):
        words(material=path)
