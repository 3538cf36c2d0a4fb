"""Whole sittings in a real browser, by mouse, by keyboard and by touch."""

import base64
import json
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import numpy as np
import pytest

import earbench
from earbench.listening.front_ends.browser.views import sounds_of
from earbench.listening.playback.mixer import Cue, Mixer, Sound
from earbench.listening.session.panel import Panel
from earbench.listening.session.store import as_known_from
from earbench.stimuli.seeds import generator_for
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.study import Study
from tests.example_package import install_example
from tests.listening.view.browser import open_browser
from tests.study.remote.person import Person
from tests.study.remote.studies import PAIRED, write_lists, write_study

RATE_HZ = 16000
WORDS = '[tests.words]\ntype = "words"\nmaterial = "words/lists.csv"\nconditions = "secret_plain"\n'


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with open_browser(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@contextmanager
def at(browser, address, **options):
    person = Person(browser, **options)
    try:
        person.open(address)
        yield person
    finally:
        person.leave()


def assert_heard_what_the_pipeline_made(person, study):
    """On each page, every sound that was started is one of its signals in 24 bits. A loop's ends are faded."""
    [member] = Panel(study.parent / "data", "listeners").members()
    tests = {test.name: test for test in listening_tests(Study(study))}
    shown = list(enumerate(member.trials))
    compared = 0
    for (count, stored), (_, sounds) in zip(shown, person.heard[-len(shown) :], strict=True):
        if stored.test not in tests:
            continue
        listener = as_known_from(member.enrolment.listener, member.trials[:count])
        prepared = tests[stored.test].prepare(stored.record.trial, listener)
        assert json.dumps(prepared.played) == json.dumps(stored.record.played)
        signals = dict(sounds_of(prepared.page))
        names = [event.sound for event in stored.record.answer.events if event.what == "sound_onset"]
        assert set(names) >= signals.keys() - {"reference"}
        for name, heard in zip(names, sounds, strict=True):
            made, fade = signals[name].resampled(RATE_HZ).pascals, round(0.005 * RATE_HZ)
            assert np.abs(heard - made)[:, fade:-fade].max() <= 2**-22 * np.abs(made).max()
            compared += 1
    assert compared


def test_switches_and_loops_equal_the_booths_mixer_to_the_sample(serving, browser, tmp_path):
    sounds = generator_for("mixer").uniform(-0.5, 0.5, (2, 4001)).astype(np.float32)
    # At these frames of the clock: a sound, and the frames to loop. None stops.
    script = [
        (128, 0, 0, 4001),
        (1408, 1, 0, 4001),
        (5120, 0, 777, 1900),
        (6784, 1, 777, 1900),
        (9984, None, 0, 0),
    ]
    with serving(write_study(tmp_path)) as links, at(browser, links.listeners[""]):
        code = f"""(async () => {{
            const {{ Player }} = await import("./page/player.js");
            const context = new OfflineAudioContext(1, 12000, {RATE_HZ}), player = new Player(context);
            player.setGain(0);
            player.load({sounds.tolist()}.map((samples) => {{
              const buffer = context.createBuffer(1, samples.length, {RATE_HZ});
              buffer.getChannelData(0).set(samples);
              return buffer;
            }}));
            for (const [frame, sound, ...span] of {json.dumps(script)}) context.suspend(frame / {RATE_HZ}).then(() => {{
              sound === null ? player.stop() : player.loop(sound, {{ span }});
              context.resume();
            }});
            return new Uint8Array((await context.startRendering()).getChannelData(0).buffer).toBase64();
        }})()"""
        result = browser.call("Runtime.evaluate", expression=code, awaitPromise=True)["result"]["value"]
    mixer, blocks, lookahead = Mixer(RATE_HZ, 1), [], round(0.03 * RATE_HZ)
    for frame, sound, start, stop in [*script, (12000 - lookahead, None, 0, 0)]:
        blocks.append(mixer.render(frame + lookahead - sum(map(len, blocks))))
        mixer.switch_to(None if sound is None else Cue(Sound(sounds[sound][:, None]), start, stop))
    played = np.frombuffer(base64.b64decode(result), np.float32)
    np.testing.assert_allclose(played, np.concatenate(blocks)[:, 0], atol=1e-6)


def test_by_mouse_on_a_laptop(serving, browser, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(install_example(tmp_path / "site"))
    write_lists(tmp_path / "words", ["a cat"])
    tests = f"""
        [questions.line]
        text = "<i>How</i> was it?"
        options = ["Poor", "Good"]
        slider = true
        [tests.quality]
        type = "mushra"
        conditions = "secret_wiener"
        anchors = []
        {WORDS}
        ask = ["effort", "line"]
        [tests.ease]
        type = "ease"
        conditions = "secret_plain"
    """
    study = write_study(tmp_path, tests, listening='consent = "May we?"', items=1)
    with serving(study) as links, at(browser, links.listeners[""]) as person:
        person.go_until("rate")
        assert person.browser.value("document.getElementById('next').disabled") and person.text(
            ".columns"
        ).split() == ["A", "B"]
        person.hit(".track")
        assert person.text("#status") == "Play A first, then move its slider."
        person.go_until()
        assert "finished" in person.text()
    assert_heard_what_the_pipeline_made(person, study)
    tables = earbench.results(study)
    assert tables["quality/ratings"]["score"].tolist() == [100, 90]
    assert tables["words/word_trials"][["answer", "words_correct"]].to_numpy().tolist() == [["a cat", 2]]
    assert tables["words/answers"]["value"].tolist() == [7, 75]
    assert tables["ease/ease"]["ease"].tolist() == [100]
    assert tables["sittings"]["consent"].tolist() == [True]
    events = tables["events"].query("test == 'words' and kind == 'task'").set_index("event")["time_s"]
    assert events["sound_offset"] - events["sound_onset"] == pytest.approx(
        1.3, abs=1e-3
    )  # With its margins of noise.
    assert events["page_shown"] < events["sound_onset"] < events["page_left"]
    assert not {"unheard"} & set(tables["events"]["event"])


def test_by_keyboard_in_german(serving, browser, tmp_path):
    write_lists(
        tmp_path / "matrix", [" ".join(f"{column}{row}" for column in "abcde") for row in "klmnopqrst"]
    )
    tests = f"""
        [tests.tuning]
        type = "personalise"
        conditions = "secret_wiener"
        parameters.max_attenuation_db = {{ low = 6, high = 18 }}
        comparisons = 2
        items = 1
        {PAIRED}
        [tests.srt]
        type = "matrix"
        material = "matrix/lists.csv"
        conditions = "secret_plain"
        sentences = 10
        max_snr_db = 6
        training_lists = 0
    """
    study = write_study(tmp_path, tests, listening='language = "de"', items=2)
    with serving(study) as links, at(browser, links.listeners[""], by="keyboard") as person:
        person.go_until()
        assert person.text("h1") == "Vielen Dank"
    assert_heard_what_the_pipeline_made(person, study)
    tables = earbench.results(study)
    assert (
        set(tables["secret_pairs/choices"]["choice"]) == set(tables["tuning/comparisons"]["choice"]) == {"b"}
    )
    assert tables["srt/matrix_trials"]["answer"].tolist() == ["ak bk ck dk ek"] * 10


def test_by_touch_on_a_phone(serving, browser, tmp_path, monkeypatch):
    for name, value in (("NOISE_S", 0.1), ("TRIALS", 1)):
        monkeypatch.setattr(f"earbench.listening.test_types.headphones.{name}", value)
    write_lists(tmp_path / "digits", [f"{n} {(n + 3) % 10} {(n + 7) % 10}" for n in range(10)])
    tests = """
        [questions.age]
        text = "How old are you?"
        number_between = [18, 110]
        [questions.remarks]
        text = "Anything else?"
        free_text = true
        [tests.acr]
        type = "rating"
        practice = 0
        ask = ["age", "remarks"]
        [tests.dcr]
        type = "rating"
        method = "dcr"
        conditions = "secret_wiener"
        practice = 0
        [tests.abx]
        type = "choice"
        practice = 0
        [tests.noise]
        type = "mushra"
        reference = false
        [tests.digits]
        type = "matrix"
        material = "digits/lists.csv"
        conditions = "secret_plain"
        scoring = "whole"
        sentences = 10
        max_snr_db = 6
        training_lists = 0
    """
    study = write_study(tmp_path, tests, "most_hurried_percent = 100", items=1)
    with (
        serving(study) as links,
        at(browser, links.listeners[""], by="touch", width=390, height=760) as person,
    ):
        person.go_until()
        assert "finished" in person.text()
    assert_heard_what_the_pipeline_made(person, study)
    tables = earbench.results(study)
    assert tables["screening"].query("check == 'headphones'")["passed"].tolist() == [True]
    assert [*tables["acr/ratings"]["score"], *tables["dcr/ratings"]["score"]] == [5, 5, 5]
    assert tables["acr/answers"]["answer"].tolist()[-1] == "It was <b>fine</b>"
    assert tables["noise/ratings"]["score"].tolist() == [100, 90]
    assert tables["digits/matrix_trials"]["answer"].tolist() == ["1 1 1"] * 10
    assert "unheard" not in set(tables["events"]["event"])


def test_a_reload_a_pause_and_a_lost_server_lose_nothing_and_play_no_sentence_twice(
    serving, browser, tmp_path
):
    write_lists(tmp_path / "words", ["one", "two"], duration_s=2.0)
    study = write_study(tmp_path, f'{PAIRED}{WORDS}[tests.later]\ntype = "paired"\nvisit = 2\n')
    with ExitStack() as stack:
        with serving(study) as links:
            person = stack.enter_context(at(browser, links.listeners[""]))
            person.go_until("choose")
            person.prepare("choose")
            browser.call("Network.enable")
            browser.call("Network.setBlockedURLs", urls=["*/answer"])
            person.hit("#next")
            person.open()  # With the answer unsent.
            browser.call("Network.setBlockedURLs", urls=[])
            person.wait_for_heading("Welcome back")
            person.answer("read")
            assert person.kind() == "choose" and person.text("h1") == "Pair 2 of 2"
            person.prepare("choose")
        person.hit("#next")
        browser.wait_until("!document.getElementById('offline').hidden")
        with serving(study, port=urlsplit(links.experimenter).port):
            person.go_until("typed")
            browser.wait_until("playedS() > 0")
            browser.press("Escape")
            assert person.text("h1") == "Paused"
            browser.press("Enter")
            person.wait_for_heading("The sound was interrupted")
            person.go_until("typed")
            person.open()
            person.go_until()
            person.open()
            assert person.kind() == "end" and "all for today" in person.text()
            person.open("about:blank")
            person.open(links.listeners[""])
            assert person.kind() == "read" and person.text("h1") == "Welcome"
    [member] = Panel(tmp_path / "data", "listeners").members()
    assert len(member.visits) == 1 and len(member.history("secret_pairs").records) == 3
    sentences = [record for record in member.history("words").records if record.trial.block]
    assert [record.void.kind for record in sentences] == ["interrupted"] * 2
    assert {record.trial.plan["item"] for record in sentences} == {"secret0", "secret1"}
    assert "paused" in [event.what for event in sentences[0].answer.events]
