"""Finding the way through a real session, in which a busy machine may break up the sound."""

import json
import re
import sys
from urllib.request import ProxyHandler, build_opener

from earbench.listening.front_ends.psychopy.question import option_rect
from earbench.listening.front_ends.psychopy.widgets import NEXT
from earbench.listening.texts import texts_for
from tests.rig import wait_for

TEXTS = texts_for()
REPEAT_QUESTION = f"{TEXTS['question_title']}: {TEXTS['repeat_question']}"
INTERRUPTED = TEXTS["sound_interrupted_title"]


def command(*arguments):
    return [sys.executable, "-m", "earbench", *map(str, arguments)]


def view_of(visit):
    """The address of the experimenter's view, from a running session's messages."""
    said = ""
    while not (address := re.search(r"http://127\.0\.0\.1:\S+", said)):
        said += (line := visit.stderr.readline())
        assert line, said
    return address[0]


def ask_view(address, path, body=None):
    with build_opener(ProxyHandler({})).open(address + path, body and json.dumps(body).encode(), 60) as reply:
        return json.load(reply)


def arrive_at(display, title):
    """Wait for a screen. If the last trial is offered again on the way, keep its answer."""
    wait_for(lambda: display.title() in (title, REPEAT_QUESTION), f"the screen '{title}'")
    if display.title() == REPEAT_QUESTION:
        display.click(option_rect(1, 2), NEXT)
        display.wait_for_title(title)


def go_past(display, title):
    arrive_at(display, title)
    display.click(NEXT)


def wait_for_sentence(display, prompt, to_follow=0):
    """Return the title. A sentence that broke up makes its list longer, so it is known by how many follow it."""

    def title():
        found = re.fullmatch(rf"List 1 of 1 · Number (\d+) of (\d+): {re.escape(prompt)}", display.title())
        return found and int(found[2]) - int(found[1]) == to_follow and found[0]

    return wait_for(title, f"the sentence that {to_follow} follow")


def answer_sentence(display, prompt, to_follow, respond):
    return answer_until_it_counts(display, lambda: wait_for_sentence(display, prompt, to_follow), respond)


def answer_until_it_counts(display, wait_for_title, respond):
    """A sound that broke up voids its trial. Return the last response's result."""
    while True:
        title = wait_for_title()
        result = respond()
        following = wait_for(
            lambda title=title: (shown := display.title()) != title and shown, "the next screen"
        )
        if following != INTERRUPTED:
            return result
        display.click(NEXT)
