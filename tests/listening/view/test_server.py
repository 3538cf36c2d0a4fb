"""The view over HTTP, with a stand-in for the session."""

import json
import re
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from earbench.errors import EarbenchError
from earbench.listening.desk.desk import Desk
from earbench.listening.desk.view import open_view


class StandIn:
    def __init__(self):
        self.calls = []

    def snapshot(self):
        return {"listener": "<b>Jörg</b>", "calls": self.calls}

    def add_note(self, text, key):
        self.calls.append([text])

    def void_trial(self, trial_id, reason):
        if not reason:
            raise EarbenchError("Give a reason.")
        self.calls.append([trial_id, reason])

    def void_block(self, test, block, reason):
        self.calls.append([test, block, reason])


def ask(url, body=None, **headers):
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=5)
    try:
        method, sent = ("GET", None) if body is None else ("POST", json.dumps(body))
        connection.request(method, parts.path, sent, headers)
        response = connection.getresponse()
        text = response.read().decode()
        return response.status, json.loads(text) if "json" in response.headers["Content-Type"] else text
    finally:
        connection.close()


@pytest.fixture
def desk():
    return Desk()


@pytest.fixture
def address(desk):
    with open_view(StandIn(), desk) as address:
        yield address


def test_page_brings_all_its_files(address):
    waiting, seen = [""], set()
    while waiting:
        seen.add(name := waiting.pop())
        status, text = ask(address + name)
        assert status == 200, name
        waiting += set(re.findall(r'"(?:\./)?([^"\s]+\.(?:js|css))"', text)) - seen
    assert {"desk.css", "track.js"} <= seen


def test_marks_count_once_and_only_for_their_sentence(address, desk):
    desk.ask_for_marks(("red", "cups"))
    marking = ask(address + "desk")[1]["marking"]
    assert marking["spoken"] == ["red", "cups"]
    answer = {"number": marking["number"], "marks": [True, False]}
    assert ask(address + "marks", answer)[0] == 200
    assert desk.take_marks() == [True, False]
    desk.ask_for_marks(("old", "keys"))
    assert ask(address + "marks", answer)[0] == 409
    assert desk.take_marks() is None


def test_pause_resume_and_end(address, desk):
    for paused in (True, True, False):
        assert ask(address + "pause", {"paused": paused})[1]["paused"] == desk.paused.is_set() == paused
    assert not desk.ending.is_set()
    ask(address + "end", {})
    assert desk.ending.is_set()


def test_notes_and_voids_reach_the_supervisor(address):
    ask(address + "note", {"text": "müde", "key": "k"})
    ask(address + "void-trial", {"id": 3, "reason": "cough"})
    ask(address + "void-block", {"test": "srt", "block": "2", "reason": "door"})
    assert ask(address + "void-trial", {"id": 4, "reason": ""}) == (409, {"error": "Give a reason."})
    assert ask(address + "session")[1] == {
        "listener": "<b>Jörg</b>",
        "calls": [["müde"], [3, "cough"], ["srt", "2", "door"]],
    }


def test_malformed_requests_change_nothing(address, desk):
    desk.ask_for_marks(("red",))
    assert ask(address + "marks", {"number": desk.marking.number, "marks": ["no"]})[0] == 400
    assert ask(address + "note", [])[0] == 400
    assert ask(address + "nothing", {})[0] == ask(address + "server.py")[0] == 404
    assert desk.marking is not None


def test_needs_the_secret_and_a_local_host_name(address, desk):
    assert urlsplit(address).hostname == "127.0.0.1"
    assert ask(f"http://{urlsplit(address).netloc}/session")[0] == 403
    assert ask(address[:-2] + "~/end", {})[0] == 403
    assert ask(address + "end", {}, Host="elsewhere.invalid")[0] == 403
    assert not desk.ending.is_set()
    assert ask(address + "desk", Host="localhost:9000")[0] == 200


def test_port_is_held_until_the_view_closes(desk):
    with open_view(StandIn(), desk) as first:
        port = urlsplit(first).port
        with pytest.raises(EarbenchError, match=f"port {port}"), open_view(StandIn(), desk, port):
            pass
    with open_view(StandIn(), desk, port) as second:
        assert (ask(first + "desk")[0], ask(second + "desk")[0]) == (403, 200)
