"""The experimenter's keys, in a real browser."""

from contextlib import suppress

import pytest

from earbench.errors import EarbenchError
from earbench.listening.desk.supervisor import Supervisor
from earbench.listening.desk.view import open_view
from earbench.listening.pages import SessionStopped
from tests.listening.sittings import Watched, sit
from tests.listening.test_session import matrix
from tests.listening.view.browser import open_browser
from tests.rig import wait_for

HEADING = {"study": "Simulated", "label": "", "visit": 1, "level": "", "notices": []}
WORDS = ("Alice", "packs", "seven", "smooth", "drums")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with open_browser(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture
def session(browser, tmp_path):
    session = sit([matrix()], tmp_path, Watched())
    with open_view(Supervisor(session, HEADING, lambda: None), session.desk) as address:
        session.desk.ask_for_marks(WORDS)
        browser.call("Page.navigate", url=address)
        browser.wait_until(f"location.href == '{address}' && document.querySelector('#words button')")
        browser.wait_until("document.querySelector('#trials button')")
        yield session


def assert_enter_stores_nothing(browser, session):
    browser.press("Enter")
    browser.wait_until("document.getElementById('mark-hint').textContent")
    assert session.desk.marking and session.desk.take_marks() is None


def test_enter_stores_what_was_just_marked_and_nothing_of_the_next_sentence(browser, session):
    browser.press("a", "2", "Enter", "Enter")
    assert wait_for(session.desk.take_marks, "marks") == [True, False, True, True, True]
    session.desk.ask_for_marks(WORDS)
    browser.wait_until("document.querySelector('#words button')")
    assert_enter_stores_nothing(browser, session)
    browser.press("n", "Enter")
    assert wait_for(session.desk.take_marks, "marks") == [False] * 5


def test_enter_twice_in_a_note_stores_one_note_and_keeps_the_marks_waiting(browser, session):
    browser.press("1")
    browser.click("#note")
    browser.press(*"a cough", "Enter")
    browser.wait_until("document.activeElement.id != 'note'")
    assert_enter_stores_nothing(browser, session)
    assert [note["text"] for note in session.store.notes()] == ["a cough"]
    browser.click("#words button:nth-child(3)")
    browser.press("Enter")
    assert wait_for(session.desk.take_marks, "marks") == [True, False, True, False, False]


def test_marks_and_a_note_that_are_not_stored_yet_survive_a_reload(browser, session):
    browser.press("1", "4")
    browser.click("#note")
    browser.press(*"door")
    browser.value("window.old = true")
    browser.call("Page.navigate", url=browser.value("location.href"))
    browser.wait_until("!window.old && document.querySelector('#words button')")
    assert browser.value("document.getElementById('note').value") == "door"
    browser.click("#store")
    assert wait_for(session.desk.take_marks, "marks") == [True, False, False, True, False]


def test_a_note_whose_reply_was_lost_is_stored_once(browser, session):
    browser.value(
        "const real = fetch; let lost = 0; window.fetch = async (path, options) => {"
        "const reply = await real(path, options); if (path == 'note' && !lost++) throw Error(); return reply }"
    )
    browser.click("#note")
    browser.press(*"door", "Enter")
    browser.wait_until("document.getElementById('problem').textContent")
    for keys in (["Enter"], [*"door", "Enter"]):
        browser.click("#note")
        browser.press(*keys)
        browser.wait_until("document.activeElement.id != 'note'")
    assert [note["text"] for note in session.store.notes()] == ["door", "door"]  # It was typed twice.


def test_a_trial_shows_its_words_before_it_is_voided(browser, session):
    last = session.histories["q"].tasks[-1].trial.plan
    browser.click("#trials button")
    text = browser.value("document.getElementById('dialog').innerText")
    assert "Void number 10 of q · list-1?" in text and " ".join(word[0] for word in last["words"]) in text


@pytest.mark.parametrize(
    ("error", "look", "words"),
    [
        (None, "over", "visit is over"),
        (SessionStopped(), "over", "early"),
        (EarbenchError("Cable"), "gone", "Cable"),
    ],
)
def test_the_page_says_how_the_session_ended(browser, tmp_path, error, look, words):
    session = sit([matrix()], tmp_path, Watched())
    with (
        suppress(SessionStopped, EarbenchError),
        open_view(Supervisor(session, HEADING, lambda: None), session.desk) as address,
    ):
        browser.call("Page.navigate", url=address)
        browser.wait_until(f"location.href == '{address}' && document.querySelector('#trials button')")
        if error:
            raise error
    browser.wait_until(f"document.getElementById('outcome').textContent.includes('{words}')")
    assert browser.value("[document.body.className, document.getElementById('gone').hidden]") == [look, True]


@pytest.mark.parametrize("keys", ["coughed again", "door 2", "q", ["Escape"], ["Backspace"]])
def test_stray_keys_neither_store_nor_change_marks(browser, session, keys):
    browser.press("1", *keys)
    assert_enter_stores_nothing(browser, session)
    browser.click("#store")
    assert wait_for(session.desk.take_marks, "marks") == [True, False, False, False, False]


@pytest.mark.parametrize(("button", "keys"), [("#end", ""), ("#trials button", "cough")])
def test_enter_twice_in_a_dialog_stores_no_marks(browser, session, button, keys):
    browser.press("1")
    browser.click(button)
    browser.press(*keys, "Enter")
    browser.wait_until("!document.getElementById('dialog').open && !document.activeElement.closest('dialog')")
    assert_enter_stores_nothing(browser, session)
    assert not session.desk.ending.is_set()
