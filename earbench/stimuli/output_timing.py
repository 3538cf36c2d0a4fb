"""When a condition's output comes, in each channel and along its length. Scores and listeners share this."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from earbench.errors import EarbenchError
from earbench.stimuli.alignment import Delay, channel_pairs, measure_delay, measure_delays
from earbench.stimuli.delay_course import Course, follow_delay
from earbench.stimuli.signal import Signal

if TYPE_CHECKING:
    from earbench.stimuli.processors.base import Processor

TAIL_S = 0.5
"""In a scene, noise runs on after the speech, so that a processor's delay cuts nothing off."""

# The first is more than a head puts between the ears. Envelopes are less exact.
_SAME_DELAY_S = {"waveform": 0.001, "envelopes": 0.005, "nothing": np.inf}


@dataclass(frozen=True)
class OutputTiming:
    """`channels` has each channel's own course. Removing the `common` one keeps interaural differences.

    Unless it `is_found`, the output shares neither waveform nor envelopes with what went in.
    """

    common: Course
    channels: tuple[Course, ...]
    is_found: bool = True

    @classmethod
    def steady(cls, delay_samples: int, channel_count: int) -> "OutputTiming":
        return cls(Course(delay_samples), (Course(delay_samples),) * channel_count)


def has_exact_delay(chain: Iterable["Processor"]) -> bool:
    """Whether all steps are built in, with a delay that follows from their design and needs no measuring."""
    return all(
        type(step).__module__.startswith("earbench.") and not hasattr(step, "delay_ms") for step in chain
    )


def time_output(
    *,
    fed: Signal,
    output: Signal,
    speech: Signal | None = None,
    stretch: tuple[int, int] | None = None,
    declared_delay_samples: int | None = None,
) -> OutputTiming:
    """Time an output against what was `fed` in, and refuse a declared delay that it does not have.

    Of a scene only the `stretch` counts. With several channels its `speech` is followed, as noise from
    another direction has other delays. A single channel on either side meets each channel of the other.
    """
    declared, rate_hz = declared_delay_samples, output.rate_hz
    count = max(len(fed.channels), len(output.channels))
    if len(fed.channels) not in (1, count) or len(output.channels) not in (1, count):
        raise EarbenchError(f"{len(fed.channels)} channels went in, and {len(output.channels)} came out.")
    guide = speech if speech and len(fed.channels) > 1 else fed
    if stretch:
        guide = guide.excerpt(*stretch).excerpt(-stretch[0], stretch[1])
    pairs = channel_pairs(guide, output)
    if guide is fed:
        overall, each = measure_delays(reference=fed, processed=output, expected=declared)
    else:
        overall = measure_delay(reference=fed, processed=output, expected=declared)
        each = [measure_delay(reference=ours, processed=theirs, expected=declared) for ours, theirs in pairs]
    delays, courses = [], []
    for (ours, theirs), own in zip(pairs, each, strict=True):
        is_exact = own.shown_by == "waveform" and count > 1
        is_own = is_exact or not _is_near(own, overall.samples, rate_hz) or overall.shown_by == "nothing"
        delay = own if is_own else overall
        if declared is not None and delay.shown_by != "waveform" and _is_near(delay, declared, rate_hz):
            delay = delay._replace(samples=declared)
        course = follow_delay(ours, theirs, delay.samples)
        courses.append(course)
        delays.append(delay._replace(samples=course.delay_samples))
    if declared is not None:
        _check_declared(declared, delays, rate_hz)
    common = _common(courses, overall.samples if declared is None else declared, rate_hz)
    return OutputTiming(common, (*courses,), any(delay.shown_by != "nothing" for delay in (overall, *delays)))


def describe_change(course: Course, start_s: float = 0.0) -> str:
    """Say where a course is not steady, in a signal whose time counts from `start_s`."""
    change_ms = abs(course.change_s) * 1000
    return (
        f"delay changes along the signal: around {max(course.change_at_s - start_s, 0):.1f} s it is "
        f"{change_ms:.{2 if change_ms < 1 else 1}f} ms {'longer' if course.change_s > 0 else 'shorter'} than elsewhere"
    )


def _is_near(delay: Delay, samples: int, rate_hz: int) -> bool:
    return abs(delay.samples - samples) <= _SAME_DELAY_S[delay.shown_by] * rate_hz


def _check_declared(declared: int, delays: list[Delay], rate_hz: int) -> None:
    shown = [delay for delay in delays if delay.shown_by != "nothing"]
    if shown and not any(_is_near(delay, declared, rate_hz) for delay in shown):
        measured = " and ".join(dict.fromkeys(f"{1000 * delay.samples / rate_hz:.1f}" for delay in shown))
        raise EarbenchError(
            f"The declared delay is {1000 * declared / rate_hz:.1f} ms, but the measured delay is {measured} ms. "
            "Correct delay_ms, or leave it out."
        )


def _common(courses: list[Course], delay: int, rate_hz: int) -> Course:
    nearest = min(courses, key=lambda course: abs(course.delay - delay))
    common = Course(delay) if _is_near(Delay(nearest.delay_samples, "waveform"), delay, rate_hz) else nearest
    if drifting := [course for course in courses if course.drift]:
        common = Course(drifting[0].delay, float(np.mean([course.drift for course in drifting])))
    worst = max(courses, key=lambda course: abs(course.change_s))
    return replace(common, change_s=worst.change_s, change_at_s=worst.change_at_s)
