"""The only way to a stimulus: a scene and a condition in; audio, hash and conversions out."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

import numpy as np

from earbench import __version__
from earbench.errors import EarbenchError
from earbench.stimuli.audiogram import Hearing
from earbench.stimuli.finished import FinishedFiles, own_file
from earbench.stimuli.output_timing import TAIL_S
from earbench.stimuli.processors.base import BandProcessor, Context, Processor, Unprocessed, run_in_one_bank
from earbench.stimuli.processors.device import RealDevice
from earbench.stimuli.processors.user import UsersCode
from earbench.stimuli.scene import Scene
from earbench.stimuli.signal import Signal
from earbench.stimuli.spatial.receivers import MICROPHONES, Pickup, as_heard, at_receivers, picked
from earbench.stimuli.stimulus_cache import folder_in, keep, kept
from earbench.stimuli.users_code.identity import Identity, digests, users_own
from earbench.wording import counted


@dataclass(frozen=True)
class Condition:
    """A name and a chain of processors. A study sets the `identity` of one that holds a user's code.

    With `all_microphones`, a user's function or command hears all four of a spatial scene, not the front two.
    """

    name: str
    chain: tuple[Processor, ...]
    identity: Identity = field(default_factory=Identity, hash=False)
    all_microphones: bool = False

    @property
    def foreign(self) -> bool:
        return any(processor.foreign for processor in self.chain)

    @property
    def is_finished(self) -> bool:
        """Whether it starts from finished audio of its own, and not from the scene's mixture."""
        return any(isinstance(step, FinishedFiles) for step in self.chain)

    @property
    def users_code(self) -> list[UsersCode]:
        return [step for step in self.chain if isinstance(step, UsersCode)]

    @property
    def lacking(self) -> str:
        """Why its sound will do for a trial run, but for no score; empty for a whole condition."""
        return next((step.lacking for step in self.chain if step.lacking), "")

    @property
    def needs_hearing(self) -> bool:
        return any(processor.needs_hearing for processor in self.chain)

    @property
    def steering(self) -> Processor | None:
        """The step that steers itself, if there is one."""
        return next((step for step in self.chain if step.steers_itself), None)

    @property
    def device(self) -> str | None:
        """For a real device, what the experimenter is to set up."""
        return next((step.instruction for step in self.chain if isinstance(step, RealDevice)), None)

    def fitted_to(self, hearing: Hearing, listener: str | None = None) -> "Condition":
        return replace(self, chain=tuple(processor.fitted_to(hearing, listener) for processor in self.chain))

    def describe(self) -> str:
        steps = ", then ".join(processor.describe() for processor in self.chain)
        return f"all microphones into {steps}" if self.all_microphones else steps

    def fingerprint(self) -> list[str]:
        pickup = ["all microphones"] if self.all_microphones else []
        return [*pickup, *(processor.fingerprint() for processor in self.chain)]

    def declared_delay_samples(self, rate_hz: int) -> int | None:
        delays = [group[0].delay_samples(rate_hz) for group in _groups(self.chain)]
        return None if None in delays else sum(delay or 0 for delay in delays)


@dataclass(frozen=True)
class Stimulus:
    """A condition's output: as long as its scene and at its rate, with the delay left in.

    For a spatial scene it has two channels, left and right; finished audio keeps its own length and rate.
    `conversions` say what earbench did to the sound around the steps.
    """

    signal: Signal
    hash: str
    declared_delay_samples: int | None
    conversions: tuple[str, ...]


def render(scene: Scene, condition: Condition, cache: Path | None = None) -> Stimulus:
    """Mix a scene and pass it through a condition.

    The output of a user's function or command is kept in `cache`, by content, so that it runs once and the
    metrics and the listeners get the very same audio even if it is random. Our own processors repeat exactly.
    """
    if condition.is_finished:
        scene = own_file(scene, condition.name)
        if len(condition.chain) == 1:
            return Stimulus(scene.speech, scene.speech.content_hash(), 0, ())
        scene = _with_room_for_delay(scene, condition)
    mixture = scene.mixture()
    file = cache_file(cache, scene, condition) if cache and condition.foreign else None
    made = kept(file, mixture.rate_hz) if file else None
    if made is None:
        try:
            context = Context(
                scene.speech,
                scene.file_stem,
                scene.head,
                scratch=cache,
                opens_with_noise=scene.opens_with_noise,
                steered_by=scene.first_take.mixture() if scene.first_take and condition.steering else None,
            )
            condition.identity.check()
            made = run_chain(condition.chain, mixture, context, all_microphones=condition.all_microphones)
            condition.identity.check()
        except EarbenchError as error:
            raise EarbenchError(f"Condition '{condition.name}': {error}") from error
        if file:
            keep(file, *made, _loaded_later(condition))
    signal, conversions = made
    delay_samples = condition.declared_delay_samples(signal.rate_hz)
    return Stimulus(signal, signal.content_hash(), delay_samples, tuple(conversions))


def run_chain(
    chain: Sequence[Processor], signal: Signal, context: Context, *, all_microphones: bool = False
) -> tuple[Signal, list[str]]:
    """Return the chain's output, and a sentence for each conversion that was made around its steps."""
    if not np.isfinite(signal.pascals).all():
        raise EarbenchError("the input holds NaN or infinity.")
    working = [step for group in _groups(chain) for step in group]
    if late := [step.name for step in working[1:] if step.steers_itself]:
        raise EarbenchError(
            f"'{late[0]}' listens to the sound before any processing. Put it first in the chain."
        )
    conversions: list[str] = []
    for place, group in enumerate(_groups(chain)):
        if context.head:
            pickup = _pickup(group, signal, all_microphones, is_first=not place)
            signal = picked(signal, pickup)
            context = replace(context, speech=context.speech and picked(context.speech, pickup))
        if banded := [processor for processor in group if isinstance(processor, BandProcessor)]:
            signal = _finite(run_in_one_bank(banded, signal, context), banded[-1])
        else:
            signal = _converted_around(group[0], signal, context, conversions)
        if context.head and len(signal.channels) == len(MICROPHONES):
            signal = Signal(signal.pascals, signal.rate_hz, MICROPHONES)  # A file does not name its channels.
        context = replace(context, speech=None)
    return as_heard(signal) if context.head else signal, conversions


def _with_room_for_delay(scene: Scene, condition: Condition) -> Scene:
    """A file has no tail, so the steps' delay would push its end out."""
    delays = (group[0].delay_samples(scene.speech.rate_hz) or 0 for group in _groups(condition.chain))
    stop = scene.speech.sample_count + sum(delays)
    return replace(scene, speech=scene.speech.excerpt(0, stop), noise=scene.noise.excerpt(0, stop))


def _pickup(group: Sequence[Processor], signal: Signal, all_microphones: bool, *, is_first: bool) -> Pickup:
    """Which of a spatial scene's receivers the group hears."""
    choosy = next((processor for processor in group if processor.pickup != "front"), None)
    if choosy is None:
        return "all" if all_microphones and group[0].foreign else "front"
    if not (is_first or (choosy.pickup == "all" and at_receivers(signal))):
        raise EarbenchError(
            f"'{choosy.name}' needs the sound at the head, which the step before it does not pass on. "
            "Put it first in the chain."
        )
    return choosy.pickup


def _groups(chain: Sequence[Processor]) -> Iterator[list[Processor]]:
    """Neighbouring band processors together; each other processor alone."""
    working = (processor for processor in chain if not isinstance(processor, Unprocessed))
    for banded, group in groupby(working, lambda processor: isinstance(processor, BandProcessor)):
        neighbours = list(group)
        yield from [neighbours] if banded else ([processor] for processor in neighbours)


def _converted_around(step: Processor, signal: Signal, context: Context, conversions: list[str]) -> Signal:
    """Give a step its own rate, and bring what it returns back to the rate and length of `signal`."""
    given = signal.resampled(step.own_rate_hz or signal.rate_hz)
    output = _finite(step.apply(given, context), step)
    if abs(output.duration_s - given.duration_s) > TAIL_S:
        raise EarbenchError(
            f"the output of {step.describe()} lasts {output.duration_s:.2f} s, but its input {given.duration_s:.2f} s. "
            "Return the whole signal at the rate that it came in, with the noise before the speech."
        )
    its = f"The {step.name} step's"
    if given.rate_hz != signal.rate_hz:
        conversions.append(f"{its} input was resampled from {signal.rate_hz} to {given.rate_hz} Hz.")
    if output.rate_hz != signal.rate_hz:
        conversions.append(f"{its} output was resampled from {output.rate_hz} to {signal.rate_hz} Hz.")
    excess = output.sample_count - given.sample_count * output.rate_hz / given.rate_hz
    if abs(excess) >= 1:
        length, repair = ("longer", "cut") if excess > 0 else ("shorter", "padded with silence")
        conversions.append(
            f"{its} output was {counted(round(abs(excess)), 'sample')} {length} than its input, and was {repair} "
            "at the end."
        )
    if len(output.channels) != len(given.channels) and not (context.head or step.is_for_hearing_loss):
        conversions.append(
            f"{its} output has {counted(len(output.channels), 'channel')}, not {len(given.channels)}."
        )
    output = output.resampled(signal.rate_hz)
    return output if output.sample_count == signal.sample_count else output.excerpt(0, signal.sample_count)


def _finite(output: Signal, step: Processor) -> Signal:
    if not np.isfinite(output.pascals).all():
        raise EarbenchError(f"the output of {step.describe()} holds NaN or infinity.")
    return output


def cache_file(cache: Path, scene: Scene, condition: Condition) -> Path:
    parts = [
        scene.speech.content_hash(),
        scene.noise.content_hash(),
        condition.fingerprint(),
        condition.identity.key,
    ]
    return folder_in(cache) / f"{hashlib.sha256(json.dumps([__version__, *parts]).encode()).hexdigest()}.npz"


def _loaded_later(condition: Condition) -> dict[str, str]:
    """Files that only this scene, or an earlier one, made the algorithm load."""
    read = (path for step in condition.users_code for path in users_own(step.host.files_read()))
    return digests(path for path in read if os.path.realpath(path) not in condition.identity.files)
