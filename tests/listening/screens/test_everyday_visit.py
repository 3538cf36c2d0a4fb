"""Consent, a rating, forced choices, digits and typed answers, through the command and a real window."""

import numpy as np
import pytest
import soundfile

import earbench
from earbench.listening.front_ends.psychopy.choice import OPTIONS, place_in
from earbench.listening.front_ends.psychopy.keypad import key_rect
from earbench.listening.front_ends.psychopy.message import AGREE
from earbench.listening.front_ends.psychopy.volume import PLAY
from earbench.listening.front_ends.psychopy.widgets import NEXT
from tests.listening.screens.clicking import answer_until_it_counts, arrive_at, command, go_past
from tests.rig import DEVICE, running, wait_for

STUDY = """
metrics = []
[material]
speech = "short.wav"
[listening]
level = "comfortable"
consent = "Taking part is voluntary."
[conditions.off]
processor = "unprocessed"
[conditions.on]
processor = "wiener"
[questions.age]
text = "How old are you?"
number_between = [18, 110]
[questions.remarks]
text = "Any remarks?"
free_text = true
[tests.mos]
type = "rating"
per_listener = 1
practice = 0
ask = ["age", "remarks"]
[tests.odd]
type = "choice"
task = "odd_one"
practice = 0
[tests.digits]
type = "matrix"
material = "builtin_digits"
scoring = "whole"
training_lists = 0
conditions = "off"
"""


@pytest.mark.rig
def test_the_clicks_reach_the_export(tmp_path, display, sound_card):
    (tmp_path / "study.toml").write_text(STUDY)
    soundfile.write(tmp_path / "short.wav", np.random.default_rng(1).normal(0, 0.05, 9600), 16000)
    with running(command("run", tmp_path, "--listener", "L01", "--device", DEVICE)) as session:
        display.wait_for_title("Your consent")
        display.click(AGREE, NEXT)
        go_past(display, "Welcome")
        display.wait_for_title("Set the volume")
        display.click(PLAY, NEXT)
        go_past(display, "What you will do")
        display.wait_for_title("Trial 1 of 1")
        display.click(place_in(OPTIONS, 3, 5), NEXT)
        for question, typed in (("How old are you?", "67"), ("Any remarks?", "Too short.")):
            arrive_at(display, f"Question: {question}")
            display.type(typed)
            display.click(NEXT)
        go_past(display, "What you will do")
        answer_until_it_counts(
            display,
            lambda: display.wait_for_title("Trial 1 of 1") or "Trial 1 of 1",
            lambda: display.press("2", "Return"),
        )
        go_past(display, "What you will do")
        display.wait_for_title("List 1 of 1 · Number 1 of 24: Which digits did you hear?")
        display.type("35")
        display.click(key_rect("8"), NEXT)
        wait_for(lambda: "Number 1 " not in display.title(), "the next triplet")
        display.press("Escape")
        display.wait_for_title("Paused")
        display.press("q")
        assert session.wait(60) == 0
    results = earbench.results(tmp_path)
    assert results["sittings"][["consent", "consent_text"]].iloc[0].tolist() == [
        True,
        "Taking part is voluntary.",
    ]
    assert results["mos/ratings"]["score"].tolist() == [4]
    answers = results["mos/answers"]
    assert (answers["value"][0], answers["answer"][1]) == (67, "Too short.")
    assert results["odd/choice_trials"][["answer", "plays"]].iloc[0].tolist() == ["2", "1 1 1"]
    events = results["events"].query("test == 'odd' and not voided")
    onsets_s, offsets_s = (
        events.loc[events["event"] == f"sound_{edge}", "time_s"].to_numpy() for edge in ("onset", "offset")
    )
    assert (
        offsets_s - onsets_s == pytest.approx([0.9] * 3, abs=0.05)
        and min(onsets_s[1:] - offsets_s[:-1]) > 0.45
    )
    if "voided" not in results or "underrun" not in set(results["voided"]["kind"]):
        assert results["digits/matrix_trials"]["answer"].tolist() == ["3 5 8"]
