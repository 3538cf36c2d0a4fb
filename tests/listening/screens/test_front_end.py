"""A MUSHRA session through the command, in a real window, with the sound recorded."""

import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
import soundfile

import earbench
from earbench.listening.front_ends.psychopy.familiarisation import cell_rect
from earbench.listening.front_ends.psychopy.message import END_SESSION, RESUME
from earbench.listening.front_ends.psychopy.rating import REFERENCE
from earbench.listening.front_ends.psychopy.rating_scale import Column
from earbench.listening.front_ends.psychopy.volume import LOUDER, PLAY
from earbench.listening.front_ends.psychopy.widgets import NEXT
from earbench.listening.session.store import Store, history_of
from earbench.stimuli.pipeline import render
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.study import Study
from tests.listening.screens.clicking import arrive_at, go_past
from tests.rig import DEVICE, RATE_HZ, running

STUDY = """
[material]
speech = "speech"

[conditions.noisy]
processor = "unprocessed"

[conditions.filtered]
processor = "wiener"

[listening]
level = "comfortable"

[tests.quality]
type = "mushra"
"""
COLUMNS = [Column(index, 5) for index in range(5)]
EDGE = RATE_HZ // 200


@pytest.fixture
def study(tmp_path):
    """Two items of modulated noise, short so that their loops come round quickly."""
    (tmp_path / "speech").mkdir()
    for seed in range(2):
        burst = 0.1 * np.random.default_rng(seed).standard_normal(9600) * np.hanning(9600)
        soundfile.write(tmp_path / "speech" / f"item{seed}.wav", burst, 16000)
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path


@contextmanager
def visit(study, display, *options, louder):
    command = [sys.executable, "-m", "earbench", "run", str(study), "--listener", "L01", "--device", DEVICE]
    with running([*command, *options]) as session:
        go_past(display, "Welcome")
        display.wait_for_title("Set the volume")
        display.click(PLAY, *[LOUDER] * louder, NEXT)
        yield session


def rate(display, ratings):
    for column, rating in zip(COLUMNS, ratings, strict=True):
        display.click(column.button, column.point_of(rating))
    display.click(NEXT)


def stored(study):
    with Store(study / "data" / "listeners" / "L01.sqlite") as store:
        return history_of(store.trials(), "quality"), [facts["gain_db"] for facts in store.visits()]


def at_the_ears(signal, gain_db):
    samples = signal.resampled(RATE_HZ).pascals[0, EDGE:-EDGE] * 10 ** (gain_db / 20)
    return np.stack([samples, samples], axis=1)


def next_signals(study):
    """What the listener's next trial should play, by condition, from left to right."""
    (test,) = listening_tests(Study(study))
    test = test.core
    with Store(study / "data" / "listeners" / "L01.sqlite") as store:
        plan = test.next_trial(store.listener, stored(study)[0]).plan
    presented = test.signals_of(plan["item"], store.listener)
    scene = test.items[plan["item"]].build()
    for condition in test.staging.conditions:
        # Apart from its faded ends, each is the pipeline's stimulus, moved by its delay, at one gain.
        heard, stimulus = presented[condition.name], render(scene, condition, None)
        start, stop = (edge + heard.delay_samples for edge in scene.scored)
        margin = (heard.signal.sample_count - (stop - start)) // 2
        expected = stimulus.signal.excerpt(start, stop).amplified(heard.gain_db)
        assert np.array_equal(heard.signal.pascals[:, margin:-margin], expected.pascals)
    return {name: presented[name].signal for name in plan["order"]}


@pytest.mark.rig
def test_a_mushra_session_plays_the_pipelines_stimuli_stores_the_clicks_and_resumes(
    study, display, sound_card
):
    clicked = [[100, 0, 37, 81, 12], [55, 99, 100, 1, 64]]
    with visit(study, display, louder=5) as session:
        go_past(display, "What you will do")
        display.wait_for_title("Get to know the sounds")
        display.click(*(cell_rect((row, column), 5) for row in range(2) for column in range(5)), NEXT)
        go_past(display, "Practice")
        display.wait_for_title("Practice trial")
        display.press("a", "Home", "b", "End", "c", "Page_Up", "d", "Page_Down", "e", "Up", "Return")
        go_past(display, "The test begins")

        display.wait_for_title("Trial 1 of 2")
        first, (gain_db,) = next_signals(study), stored(study)[1]
        for column, signal in zip(COLUMNS, first.values(), strict=True):
            sound_card.forget()
            display.click(column.button)
            sound_card.wait_for_sound(at_the_ears(signal, gain_db))
        display.press("Escape")
        sound_card.wait_for_silence()
        display.wait_for_title("Paused")
        display.click(RESUME)
        display.wait_for_title("Trial 1 of 2")
        rate(display, clicked[0])

        arrive_at(display, "Trial 2 of 2")
        second = next_signals(study)
        display.click(REFERENCE)
        sound_card.wait_for_sound(at_the_ears(second["reference"], gain_db))
        session.kill()
        sound_card.wait_for_silence()

    with visit(study, display, "--windowed", louder=2) as session:
        display.wait_for_title("Trial 2 of 2")
        display.click(COLUMNS[list(second).index("filtered")].button)
        sound_card.wait_for_sound(at_the_ears(second["filtered"], stored(study)[1][1]))
        rate(display, clicked[1])
        arrive_at(display, "Thank you")
        display.press("Escape")
        display.wait_for_title("Paused")
        display.click(END_SESSION)
        assert session.wait(60) == 0

    history, gains_db = stored(study)
    assert gains_db[0] - gains_db[1] == pytest.approx(6)
    assert history.answered["practice"].answer.values["ratings"] == [100, 0, 60, 40, 51]
    trials = [record for key, record in history.answered.items() if key.startswith("item/")]
    assert [record.answer.values["ratings"] for record in trials] == clicked
    for record, signals in zip(trials, (first, second), strict=True):
        assert record.trial.plan["order"] == list(signals)
        hashes = [facts["played_hash"] for facts in record.played["signals"]]
        assert hashes == [signal.content_hash() for signal in signals.values()]

    events = earbench.results(study)["events"].query("number == 1 and not training and not voided")
    onsets, offsets = (
        events.query("event == @edge", local_dict={"edge": e}) for e in ("sound_onset", "sound_offset")
    )
    assert "".join(onsets["sound"]) == "".join(offsets["sound"])
    # The clicks that follow are so quick that some of their sounds never begin.
    assert "".join(onsets["sound"]).startswith("ABCDE")
    assert offsets["time_s"].tolist()[:4] == onsets["time_s"].tolist()[1:5]
    others = events[~events["event"].str.startswith("sound")]["event"].tolist()
    assert others == ["page_shown", "paused", "resumed", "response_begun", "response", "page_left"]


def error_on_opening(preparation):
    script = f"""
import os, sys
{preparation}
from earbench.listening.desk.desk import Desk
from earbench.listening.playback.level_policy import LevelPolicy
from earbench.listening.front_ends.psychopy.front_end import open_front_end
from earbench.listening.texts import texts_for
levels = LevelPolicy("pilot", {DEVICE!r}, {RATE_HZ})
with open_front_end(levels=levels, texts=texts_for(), desk=Desk(), fullscreen=False):
    pass
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    return result.stderr.splitlines()[-1]


@pytest.mark.rig
def test_a_missing_display_is_named(sound_card):
    assert "EarbenchError: No window could be opened" in error_on_opening("os.environ.pop('DISPLAY', None)")


def test_importing_needs_no_lab_extra_and_opening_says_how_to_get_it():
    error = error_on_opening("sys.modules.update(psychopy=None, pyglet=None, sounddevice=None)")
    assert "MissingExtraError: A listening session needs the 'lab' extra" in error
