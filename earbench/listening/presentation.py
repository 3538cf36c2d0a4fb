"""Makes stimuli comparable by ear, so that neither delay nor level gives a condition away."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from earbench.errors import EarbenchError
from earbench.stimuli.alignment import find_delay
from earbench.stimuli.delay_course import Course
from earbench.stimuli.finished import REFERENCE, FinishedScene, own_file
from earbench.stimuli.levels import loudness_db
from earbench.stimuli.output_timing import TAIL_S, describe_change, has_exact_delay, time_output
from earbench.stimuli.pipeline import Condition, Stimulus, render, run_chain
from earbench.stimuli.processors.base import Context, Processor
from earbench.stimuli.scene import Scene
from earbench.stimuli.signal import Signal

LoudnessPolicy = Literal["matched", "as_processed"]

MARGIN_S = 0.15
"""How much is heard before and after the speech."""

MOST_DELAY_S = TAIL_S - MARGIN_S
"""A scene's tail must be this much longer than the margin that is heard."""

FADE_S = 0.02


class Facts(dict[str, Any]):
    """What a trial stores of a sound. Its `item` and `condition` are not stored, and name its rendered file."""

    item: str
    condition: str


@dataclass(frozen=True)
class Presented:
    """A signal as it is played, and the steps from the pipeline's stimulus to it."""

    signal: Signal
    stimulus_hash: str
    delay_samples: int = 0
    gain_db: float = 0.0
    item: str = ""
    condition: str = REFERENCE

    def facts(self) -> Facts:
        facts = Facts(
            stimulus_hash=self.stimulus_hash,
            played_hash=self.signal.content_hash(),
            delay_ms=1000 * self.delay_samples / self.signal.rate_hz,
            gain_db=self.gain_db,
        )
        facts.item, facts.condition = self.item, self.condition
        return facts


def present_clean(
    signal: Signal, scene: Scene, margin_s: float = MARGIN_S, name: str = REFERENCE
) -> Presented:
    """Cut the scene's speech, or an anchor made of it, as the conditions are cut."""
    presented = Presented(signal, signal.content_hash(), item=scene.name, condition=name)
    if isinstance(scene, FinishedScene):
        return _whole(presented, scene, None)
    return replace(presented, signal=_heard_part(signal, scene, 0, margin_s))


def measure_timing(scene: Scene, condition: Condition, stimulus: Stimulus) -> Course:
    """Return the course of a stimulus's delay, for all channels together. Refuse a wrong declared delay."""
    declared = stimulus.declared_delay_samples
    if declared is not None and has_exact_delay(condition.chain):
        return Course(declared)
    if condition.is_finished:
        scene = own_file(scene, condition.name)
    try:
        return time_output(
            fed=scene.heard(),
            output=stimulus.signal,
            speech=scene.reference,
            stretch=scene.scored,
            declared_delay_samples=declared,
        ).common
    except EarbenchError as error:
        raise EarbenchError(f"Condition '{condition.name}', item '{scene.name}': {error}") from error


def present_condition(
    scene: Scene, condition: Condition, cache: Path | None, margin_s: float = MARGIN_S
) -> Presented:
    """Render a condition, remove its delay and drift, and cut off the lead-in. Finished audio is heard whole."""
    stimulus = render(scene, condition, cache)
    course = measure_timing(scene, condition, stimulus)
    delay, rate_hz = course.delay_samples, stimulus.signal.rate_hz
    delay_s = delay / rate_hz
    signal = course.steadied(stimulus.signal)
    if isinstance(scene, FinishedScene):
        signal = signal.excerpt(delay, signal.sample_count)
    else:
        signal = _heard_part(signal, scene, delay, margin_s)
    place = f"Condition '{condition.name}', item '{scene.name}'"
    if abs(delay_s) > MOST_DELAY_S:
        raise EarbenchError(
            f"{place}: the output is {1000 * delay_s:.0f} ms late, and at most {1000 * MOST_DELAY_S:.0f} ms "
            "can be removed. Check that it is the same speech, and remove most of the delay in the algorithm."
        )
    # A smaller jump is part of how the condition sounds, and listeners are there to judge it.
    if abs(course.change_s) > margin_s - FADE_S:
        raise EarbenchError(
            f"{place}: the output's {describe_change(course, scene.scored[0] / rate_hz)}, so speech would be "
            "cut off. Make it again without dropouts."
        )
    if not signal.pascals.any():
        raise EarbenchError(
            f"{place}: the output is silent, so there is nothing to play. Mend the algorithm."
        )
    if len(signal.channels) > 2:
        raise EarbenchError(f"{place}: headphones take one or two channels, not {len(signal.channels)}.")
    presented = Presented(signal, stimulus.hash, delay, item=scene.name, condition=condition.name)
    return _whole(presented, scene, condition.name) if isinstance(scene, FinishedScene) else presented


def through_fitting(clean: Signal, fitting: Sequence[Processor]) -> Signal:
    """Clean speech as a listener's hearing aid gives it, in time with the input."""
    aided, _ = run_chain(fitting, clean, Context())
    delay = Condition("", tuple(fitting)).declared_delay_samples(clean.rate_hz)
    if delay is None:
        delay = find_delay(reference=clean, processed=aided)
    return aided.excerpt(delay, delay + clean.sample_count)


def with_loudness(presented: Presented, policy: LoudnessPolicy, reference: Signal) -> Presented:
    """Under `matched`, give a signal the reference's loudness."""
    if policy == "as_processed":
        return presented
    gain_db = loudness_db(reference) - loudness_db(presented.signal)
    return replace(presented, signal=presented.signal.amplified(gain_db), gain_db=presented.gain_db + gain_db)


def _whole(presented: Presented, scene: FinishedScene, condition: str | None) -> Presented:
    """Remove the delay that a condition's file came with, and give it the item's length and level."""
    course = scene.course_of(condition)
    signal = scene.placed(presented.signal, course)
    delay_s = (presented.delay_samples + course.delay_samples) / presented.signal.rate_hz
    gain_db = scene.gain_db(signal)
    return replace(
        presented,
        signal=signal.amplified(gain_db),
        delay_samples=round(delay_s * signal.rate_hz),
        gain_db=gain_db,
    )


def _heard_part(signal: Signal, scene: Scene, delay: int, margin_s: float) -> Signal:
    margin, fade = round(margin_s * signal.rate_hz), round(FADE_S * signal.rate_hz)
    start, stop = scene.scored
    samples = signal.excerpt(start - margin + delay, stop + margin + delay).pascals.copy()
    ramp = np.sin(np.pi / 2 * np.arange(fade) / fade) ** 2
    samples[:, :fade] *= ramp
    samples[:, -fade:] *= ramp[::-1]
    return signal.with_pascals(samples)
