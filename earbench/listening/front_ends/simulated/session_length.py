"""How long a test takes, from the trials that its procedure offers and a usual pace."""

from collections.abc import Iterator

from earbench.listening.listener import Listener
from earbench.listening.pages import Answer
from earbench.listening.test_types.comfort import Comfort
from earbench.listening.test_types.interludes import Pages, WithInterludes
from earbench.listening.test_types.mushra import Mushra
from earbench.listening.test_types.paired import Paired
from earbench.listening.test_types.speech.list_test import NOISE_MARGIN_S, ListTest
from earbench.listening.trials import History, Procedure, Record, Trial

_READING_S, _QUESTION_S, _RATING_S, _CHOICE_S, _OTHER_S = 30, 6, 4, 2, 20
_ANSWER_S_PER_WORD = {"grid": 1.2, "typed": 1.5, "marked": 0.6}
_PLAYS, _COMFORT_TRACK_S = 2, 45


def offered_trials(test: Procedure, listener: Listener) -> Iterator[Trial]:
    """Every trial of a listener who gives the likeliest answers. Nothing is rendered."""
    history = History()
    while trial := test.next_trial(listener, history):
        yield trial
        history = history.plus(Record(trial, {}, Answer(test.possible_answers(trial)[0])))


def duration_s(test: WithInterludes, listener: Listener) -> float:
    if isinstance(test.core, Mushra | Paired | ListTest | Pages):
        return sum(_trial_s(test.core, trial) for trial in offered_trials(test, listener))
    # The course of the others depends on the answers.
    each_s = _COMFORT_TRACK_S if isinstance(test.core, Comfort) else _OTHER_S
    return _READING_S + each_s * test.progress(listener, History())[1]


def _trial_s(core: Procedure, trial: Trial) -> float:
    plan = trial.plan
    if "options" in plan:
        return _QUESTION_S
    if "text" in plan or "body" in plan:
        return _READING_S
    if not plan or "wait_s" in plan:
        return float(plan.get("wait_s", getattr(core.settings, "wait_s", 0)))
    if isinstance(core, ListTest):
        heard_s = core.material.items[plan["item"]].recording.duration_s + 2 * NOISE_MARGIN_S
        return heard_s + _CHOICE_S + _ANSWER_S_PER_WORD[core.response] * len(plan["words"])
    if isinstance(core, Mushra) and "items" in plan:
        return len(plan["order"]) * sum(core.items[item].speech.duration_s for item in plan["items"])
    if isinstance(core, Mushra):
        signals = len(plan["order"])
        return _PLAYS * (signals + 1) * core.items[plan["item"]].speech.duration_s + _RATING_S * signals
    assert isinstance(core, Paired)
    return _PLAYS * 2 * core.items[plan["item"]].speech.duration_s + _CHOICE_S
