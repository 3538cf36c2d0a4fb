"""The only way to a stimulus: a scene and a condition in; audio, hash and provenance out."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np

from earbench import __version__
from earbench.errors import EarbenchError
from earbench.stimuli.audiogram import Hearing
from earbench.stimuli.processors.base import BandProcessor, Context, Processor, Unprocessed, run_in_one_bank
from earbench.stimuli.processors.device import RealDevice
from earbench.stimuli.scene import TAIL_S, Scene
from earbench.stimuli.signal import Signal
from earbench.stimuli.spatial.receivers import MICROPHONES, Pickup, as_heard, at_receivers, picked

RANDOM = "random"


@dataclass(frozen=True)
class Condition:
    """A name and a chain of processors. `behaviour` is set by `probed`.

    With `all_microphones`, a user's function or command hears all four of a spatial scene, not the front two.
    """

    name: str
    chain: tuple[Processor, ...]
    behaviour: str = ""
    all_microphones: bool = False

    @property
    def foreign(self) -> bool:
        return any(processor.foreign for processor in self.chain)

    @property
    def needs_hearing(self) -> bool:
        return any(processor.needs_hearing for processor in self.chain)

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

    For a spatial scene it has two channels, left and right.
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
    mixture = scene.mixture()
    file = _cache_file(cache, scene, condition) if cache and condition.foreign else None
    if file and file.is_file():
        with np.load(file) as kept:
            signal = Signal(kept["pascals"], mixture.rate_hz, tuple(kept["channels"].tolist()))
            steps = kept["steps"].tolist()
    else:
        try:
            context = Context(scene.speech, scene.file_stem, scene.head)
            signal, steps = run_chain(
                condition.chain, mixture, context, all_microphones=condition.all_microphones
            )
        except EarbenchError as error:
            raise EarbenchError(f"Condition '{condition.name}': {error}") from error
        if file:
            _keep(file, signal, steps)
    return Stimulus(signal, signal.content_hash(), condition.declared_delay_samples(signal.rate_hz), ())


def probed(condition: Condition, scene: Scene) -> Condition:
    """Note what a user's algorithm does to one scene, as part of the key of its cached output.

    Its own file does not show a change to the modules, weights or programs that it uses; its output does.
    """
    if not condition.foreign:
        return condition
    try:
        first, second = (render(scene, condition).hash for _ in range(2))
    except EarbenchError as error:
        return replace(condition, behaviour=str(error))
    return replace(condition, behaviour=first if first == second else RANDOM)


def run_chain(
    chain: Sequence[Processor], signal: Signal, context: Context, *, all_microphones: bool = False
) -> tuple[Signal, list[str]]:
    """Return the chain's output, and the steps that were taken."""
    if not np.isfinite(signal.pascals).all():
        raise EarbenchError("the input holds NaN or infinity.")
    steps: list[str] = []
    for group in _groups(chain):
        if context.head:
            pickup = _pickup(group, signal, all_microphones, is_first=not steps)
            signal = picked(signal, pickup)
            context = replace(context, speech=context.speech and picked(context.speech, pickup))
        banded = [processor for processor in group if isinstance(processor, BandProcessor)]
        output = run_in_one_bank(banded, signal, context) if banded else group[0].apply(signal, context)
        steps += [processor.describe() for processor in group]
        signal = _conformed(output, signal, steps)
        if context.head and len(signal.channels) == len(MICROPHONES):
            signal = Signal(signal.pascals, signal.rate_hz, MICROPHONES)  # A file does not name its channels.
        context = replace(context, speech=None)
    return as_heard(signal) if context.head else signal, steps or [Unprocessed.name]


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


def _conformed(output: Signal, given: Signal, steps: list[str]) -> Signal:
    if not np.isfinite(output.pascals).all():
        raise EarbenchError(f"the output of {steps[-1]} holds NaN or infinity.")
    if abs(output.duration_s - given.duration_s) > TAIL_S:
        raise EarbenchError(
            f"the output of {steps[-1]} lasts {output.duration_s:.2f} s, but its input {given.duration_s:.2f} s. "
            "Return the whole signal, with the noise before the speech."
        )
    if output.rate_hz != given.rate_hz:
        steps.append(f"resampled from {output.rate_hz} Hz")
        output = output.resampled(given.rate_hz)
    if output.sample_count != given.sample_count:
        steps.append(f"end moved by {given.sample_count - output.sample_count} samples")
        output = output.excerpt(0, given.sample_count)
    return output


def _cache_file(cache: Path, scene: Scene, condition: Condition) -> Path:
    parts = [
        scene.speech.content_hash(),
        scene.noise.content_hash(),
        condition.fingerprint(),
        condition.behaviour,
    ]
    return cache / f"{hashlib.sha256(json.dumps([__version__, *parts]).encode()).hexdigest()}.npz"


def _keep(file: Path, signal: Signal, steps: list[str]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_suffix(f".{os.getpid()}.npz")
    try:
        np.savez(partial, pascals=signal.pascals, channels=signal.channels, steps=steps)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
