"""Pages in a third party's own words: what they accept, and how both front ends answer them."""

from collections import Counter

import numpy as np
import pytest

from earbench.errors import EarbenchError
from earbench.listening.front_ends.psychopy.choice import OPTIONS, SOUNDS, place_in
from earbench.listening.front_ends.psychopy.rating_scale import Column
from earbench.listening.front_ends.psychopy.widgets import NEXT
from earbench.listening.front_ends.simulated.simulated_listener import SimulatedListener
from earbench.listening.listener import Listener
from earbench.listening.pages import ChoosePage, InvalidAnswer, Key, RatePage, ReadPage, TranscribePage
from earbench.stimuli.signal import Signal
from tests.listening.screens.driving import do, opened, status

RANDOM = np.random.default_rng(1)
CLEAN = Signal(RANDOM.normal(size=8000) * np.sin(np.arange(8000) / 300).clip(0), 16000)
NOISY = CLEAN.with_pascals(CLEAN.pascals + RANDOM.normal(size=8000))
RATE = RatePage("How natural?", ("Not", "Fairly", "Very"), [CLEAN, NOISY], CLEAN, needs_top=True)
ABX = ChoosePage("Which is X?", ("A", "B"), [CLEAN, NOISY, NOISY], names=("A", "B", "X"), key=Key(correct=1))
MARKED = TranscribePage(CLEAN, "marked", key=Key(CLEAN, ("two", "words")))


def simulated(page, count=200):
    answers = [SimulatedListener(1, Listener(f"L{n}")).present(page).values for n in range(count)]
    for values in answers:
        page.check(values)
    return answers


@pytest.mark.parametrize(
    ("page", "values"),
    [
        (ReadPage("Hello"), {"choice": 0}),
        *(
            (RATE, {"ratings": r, "plays": [1, 1]})
            for r in ([100], [100, 101], [100, None], [99, 0], [100, 1.5], 7)
        ),
        (RATE, {"ratings": [100, 0], "plays": [1, 0]}),
        (RATE, {"ratings": [100, 0]}),
        *((ABX, {"choice": choice, "plays": [1, 1, 1]}) for choice in (2, -1, True, "A", None, [0])),
        (ChoosePage("?", ("low", "high"), slider=True), {"choice": 101}),
        (MARKED, {"marks": [True], "plays": 1}),
        (MARKED, {"marks": [True, 0], "plays": 1}),
        (MARKED, {"marks": [True, True], "plays": 2}),
        (TranscribePage(CLEAN, "typed"), {"typed": "x" * 401, "plays": 1}),
        (TranscribePage(CLEAN, "grid", (("a", "b"), ("c", "d"))), {"words": ["c", "a"], "plays": 1}),
    ],
)
def test_an_answer_that_the_page_cannot_have_had_is_refused(page, values):
    with pytest.raises(InvalidAnswer):
        page.check(values)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: ChoosePage("?", signals=[CLEAN]), "2 to 14 options, not 1"),
        (lambda: ChoosePage("?", "yes"), "takes a list"),
        (lambda: ChoosePage("?", signals=[CLEAN, NOISY], names=("A", "A")), "name of its own"),
        (lambda: ChoosePage("?", ("yes", "no"), codes=("y",)), "code of its own"),
        (lambda: ChoosePage("?", ("yes", "no"), key=Key(correct="yes")), "none of"),
        (lambda: RatePage("?", ("bad", "good"), []), "1 to 12 signals, not 0"),
    ],
)
def test_a_page_that_cannot_be_answered_is_refused_when_it_is_made(make, cause):
    with pytest.raises(EarbenchError, match=cause):
        make()


def test_the_public_part_has_no_key():
    assert (MARKED.public().key, ABX.public().key, ABX.public().options) == (Key(), Key(), ("A", "B"))


def test_a_simulated_listener_finds_an_audible_difference_and_guesses_without_one():
    assert np.mean([values["choice"] for values in simulated(ABX)]) > 0.95
    alike = ChoosePage("Which is odd?", signals=[CLEAN, CLEAN, CLEAN.amplified(0)], key=Key(correct=2))
    counts = Counter(values["choice"] for values in simulated(alike, 300))
    assert all(75 <= counts[option] <= 125 for option in range(3))  # Binomial: 100, with an SD of 8.2.


def test_a_simulated_listener_prefers_and_rates_by_quality():
    best = ChoosePage("Which is best?", signals=[NOISY, NOISY, CLEAN], key=Key(CLEAN))
    assert np.mean([values["choice"] == 2 for values in simulated(best, 40)]) > 0.8
    grades, ratings = {}, {}
    for signal in (CLEAN, NOISY):
        grade = ChoosePage("How good?", ("Bad", "Fair", "Good"), [signal], key=Key(CLEAN))
        grades[signal] = np.mean([values["choice"] for values in simulated(grade, 20)])
        rate = RatePage("How good?", ("Bad", "Good"), [signal], key=Key(CLEAN))
        ratings[signal] = np.mean([values["ratings"] for values in simulated(rate, 20)])
    assert grades[CLEAN] > grades[NOISY] + 1 and ratings[CLEAN] > ratings[NOISY] + 40


def test_a_choice_among_named_sounds_on_the_screen():
    screen, player = opened(ABX.public())
    do(screen, place_in(SOUNDS, 0, 3), "b", place_in(OPTIONS, 1, 3), NEXT)
    assert (status(screen), screen.done) == ("Still to hear: X", False)
    do(screen, "x", place_in(OPTIONS, 1, 3), NEXT)
    assert (player.playing, screen.done, screen.values()) == (2, True, {"choice": 1, "plays": [1, 1, 1]})


def test_a_rating_of_one_sound_needs_no_reference_and_no_top_rating():
    screen, player = opened(RatePage("How natural?", ("Not", "Very"), [NOISY], number=2, count=9))
    do(screen, "r", "left", Column(0, 1).point_of(40), NEXT)
    assert (player.loaded, screen.title, screen.done) == ([NOISY], "Trial 2 of 9", True)
    assert screen.values() == {"ratings": [40], "plays": [1]}
