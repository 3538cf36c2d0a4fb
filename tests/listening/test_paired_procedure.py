import pytest

from earbench.listening.pages import ChoosePage, ReadPage
from earbench.listening.test_types.interludes import Question, WithInterludes, answers_table
from earbench.listening.test_types.paired import Paired, PairedSettings
from earbench.stimuli.levels import loudness_db
from tests.listening.sittings import Watched, sit, staging


def paired(**settings):
    conditions = staging(off="unprocessed", nr="wiener", ideal="ideal_wiener")
    return Paired(PairedSettings(type="paired", **settings), conditions)


def test_sides_are_balanced_stored_and_equally_loud(tmp_path):
    listener = Watched()
    choices = Paired.tables({"L1": sit([paired(repeats=2)], tmp_path, listener).histories["q"]})["choices"]
    assert choices.groupby(["item", "a", "b"]).size().tolist() == [1] * 18
    pages = [page for page in listener.pages if isinstance(page, ChoosePage)]
    assert choices["played_hash_a"].tolist() == [page.signals[0].content_hash() for page in pages]
    assert [loudness_db(page.signals[0]) for page in pages] == pytest.approx(
        [loudness_db(page.signals[1]) for page in pages]
    )
    assert choices.query("a == 'ideal'")["choice"].eq("a").mean() > 0.8


def test_a_baseline_is_in_every_pair_and_same_can_be_left_out(tmp_path):
    history = sit([paired(baseline="off", same=False)], tmp_path, Watched()).histories["q"]
    choices = Paired.tables({"L1": history})["choices"]
    assert len(choices) == 6 and choices[["a", "b"]].eq("off").any(axis=1).all()
    assert set(choices["choice"]) <= {"a", "b"}


def test_instructions_come_first_and_questions_and_breaks_between_blocks(tmp_path):
    core = paired(baseline="off", repeats=2, instructions="Sit down.", break_every=1, break_s=5)
    test, listener = (
        WithInterludes(core, {"tired": Question(text="Tired?", options=("no", "yes"))}),
        Watched(),
    )
    history = sit([test], tmp_path, listener).histories["q"]
    kinds = [(type(page), page.has_sound) for page in listener.pages[2:]]
    block = [(ChoosePage, True)] * 6 + [(ChoosePage, False)]
    assert kinds == [*block, (ReadPage, False), *block]
    assert (listener.pages[0].body, listener.pages[9].wait_s) == ("Sit down.", 5)
    assert answers_table({"L1": history})["block"].tolist() == ["round 1", "round 2"]
