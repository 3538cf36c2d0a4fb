"""A condition as one listener gets it: fitted to their audiogram, with what earlier tests learned of them."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from earbench.errors import EarbenchError, suggest
from earbench.listening.listener import Learned, Listener
from earbench.stimuli.audiogram_input import read_hearing
from earbench.stimuli.pipeline import Condition
from earbench.stimuli.processors.base import STAND_IN, Processor
from earbench.stimuli.processors.hearing_loss import HearingLoss
from earbench.stimuli.processors.limiter import Limiter
from earbench.stimuli.settings import explain

TRIAL_AUDIOGRAM = "N3"
LEARNED = "learned"
"""The key under which a trial's plan holds what its test has found: by condition, then by parameter."""


def own_condition(
    condition: Condition, listener: Listener, tried: Mapping[str, Any] | None = None
) -> Condition:
    """`tried` are parameters to use in place of the listener's own."""
    for learned in listener.learned:
        if learned.condition == condition.name:
            condition = with_parameters(condition, json.loads(learned.parameters_json))
    condition = with_parameters(condition, tried or {})
    if not condition.needs_hearing:
        return condition
    if listener.hearing is None:
        raise EarbenchError(
            f"The condition '{condition.name}' is fitted to an audiogram, and listener {listener.id} has none. "
            f"Run: earbench enrol STUDY --listener {listener.id} --audiogram ..."
        )
    return condition.fitted_to(listener.hearing, STAND_IN if listener.simulated else listener.id)


def as_tried(condition: Condition) -> Condition:
    """For trying a condition out with no listener at hand."""
    return (
        condition.fitted_to(read_hearing(TRIAL_AUDIOGRAM), STAND_IN) if condition.needs_hearing else condition
    )


def fitting_of(condition: Condition) -> list[Processor]:
    """The steps that give gain for a hearing loss, with the limiter after them; empty where there are none."""
    personal = (step for step in condition.chain if step.is_for_hearing_loss or step.needs_hearing)
    steps = [step for step in personal if not isinstance(step, HearingLoss)]
    return steps and steps + [step for step in condition.chain if isinstance(step, Limiter)][-1:]


def having_learned(listener: Listener, plans: Iterable[Mapping[str, Any]]) -> Listener:
    """`plans` are those of the listener's results that count, oldest first."""
    found = (
        Learned(condition, json.dumps(parameters))
        for plan in plans
        for condition, parameters in plan[LEARNED].items()
    )
    return replace(listener, learned=tuple(found))


def parameter_of(condition: Condition, key: str) -> Any:
    return condition.chain[_step_with(condition, key)].parameters[key]


def with_parameters(condition: Condition, parameters: Mapping[str, Any]) -> Condition:
    """Each parameter goes to the one step of the chain that has it. The result is not yet fitted."""
    chain = list(condition.chain)
    for step in {_step_with(condition, key) for key in parameters}:
        processor = chain[step]
        changes = {key: value for key, value in parameters.items() if key in processor.parameters}
        try:
            chain[step] = processor.with_parameters(changes)
        except ValidationError as error:
            keys, message = explain(error)[0]
            raise EarbenchError(f"{'.'.join(map(str, (processor.name, *keys)))}: {message}") from error
    return replace(condition, chain=tuple(chain))


def _step_with(condition: Condition, key: str) -> int:
    steps = [step for step, processor in enumerate(condition.chain) if key in processor.parameters]
    if not steps:
        known = (name for processor in condition.chain for name in processor.parameters)
        raise EarbenchError(
            f"the condition '{condition.name}' has no parameter '{key}'. {suggest(key, known)}"
        )
    if len(steps) > 1:
        raise EarbenchError(
            f"{len(steps)} steps of the condition '{condition.name}' have a parameter '{key}', so it is unclear "
            "which is meant. Choose another parameter, or keep one of these steps."
        )
    return steps[0]
