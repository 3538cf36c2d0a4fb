"""What every processor is: ours, a package's or a user's own."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from threadpoolctl import ThreadpoolController

from earbench.errors import EarbenchError
from earbench.files import digest_of
from earbench.stimuli.audiogram import Hearing
from earbench.stimuli.filter_bank import FilterBank, Stage
from earbench.stimuli.settings import Settings
from earbench.stimuli.signal import Signal
from earbench.stimuli.spatial.heads import DEFAULT_SPACING_MM, Head
from earbench.stimuli.spatial.microphone_pairs import check_pairs, pairs_on
from earbench.stimuli.spatial.receivers import Pickup

STAND_IN = ""
"""In place of a pseudonym: no real listener, who therefore gets no person's entry in a table of gains."""


@dataclass(frozen=True)
class Context:
    """What a processor may know beside its input.

    `speech` is the speech in the input, alone; `file_stem` names the scene and take; `head` is that of a
    spatial scene. `wants_cancelled_beam` tells a beamformer that a neighbour reads `Frames.cancelled`.
    Files of the sound may lie in `scratch`, where a withdrawal finds any that a kill has left.
    `opens_with_noise` is set for a scene whose lead-in lets a processor learn the noise alone.
    A processor that steers itself decides on `steered_by`. That is its input, except in the further takes of phase
    inversion, where it is the first take's input, so that all takes meet the same decisions.
    """

    speech: Signal | None = None
    file_stem: str | None = None
    head: Head | None = None
    wants_cancelled_beam: bool = False
    scratch: Path | None = None
    opens_with_noise: bool = False
    steered_by: Signal | None = None


class Processor(Settings):
    """Signal in, signal out: the base of a processor that a package adds.

    A subclass sets `name` and writes `apply`. Its annotated fields are its settings. A plain function in a file
    needs none of this.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Raised whenever the output changes, so that no stored result is reused."""
    causal: ClassVar[bool] = True
    foreign: ClassVar[bool] = False
    """Runs a user's code, which may be slow or random, so the pipeline keeps its output."""
    needs_hearing: ClassVar[bool] = False
    """Is prescribed from an audiogram, and so differs between listeners."""
    is_for_hearing_loss: ClassVar[bool] = False
    """Changes each ear's gain for a hearing loss, whether or not it reads the listener's audiogram."""
    doubts_its_start: ClassVar[bool] = False
    """Starts gently unless `Context.opens_with_noise`, lest it take the first syllable for noise."""
    needs_level: ClassVar[bool] = False
    """What it does depends on the input's level in dB SPL."""
    steers_itself: ClassVar[bool] = False
    """Sets its own strength by the environment, and so has `decisions`."""

    @property
    def pickup(self) -> Pickup:
        """What it hears of a spatial scene."""
        return "front"

    @property
    def own_rate_hz(self) -> int | None:
        """The one rate that it works at, to which the pipeline converts its input; None if it takes any."""
        return None

    @property
    def lacking(self) -> str:
        """What it would need to be the processing that its settings describe; empty if nothing."""
        return ""

    @property
    def trained_for(self) -> str:
        """The one hearing that it is made for, whoever listens, as a typed audiogram; empty if there is none."""
        return ""

    @property
    def parameters(self) -> dict[str, Any]:
        """What a test may set for each listener."""
        return dict(self)

    def with_parameters(self, changes: Mapping[str, Any]) -> Self:
        """A processor that is not yet fitted, with some parameters changed."""
        return self.model_validate({key: getattr(self, key) for key in self.model_fields_set} | dict(changes))

    @abstractmethod
    def apply(self, signal: Signal, context: Context) -> Signal:
        """Process a whole signal from a fresh state, with the delay left in."""

    def decisions(self, signal: Signal, context: Context) -> dict[str, np.ndarray]:
        """What it makes of the sound and does about it, as the columns of a table over `time_s`."""
        raise EarbenchError(f"'{self.name}' does not steer itself, so it has no decisions. 'automatics' has.")

    def fitted_to(self, hearing: Hearing, listener: str | None = None) -> Self:
        """This processor, prescribed for one listener, named by pseudonym. Its fingerprint covers the fit."""
        return self

    def delay_samples(self, rate_hz: int) -> int | None:
        """The declared delay; None where it has to be measured."""
        return 0

    def fingerprint(self) -> str:
        """Text that changes whenever the processing does."""
        # A file counts by its content, so that a study can move to another booth.
        files = {key: value for key, value in self if isinstance(value, Path)}
        contents = map(digest_of, files.values())
        return " ".join([self.name, str(self.version), self.model_dump_json(exclude=set(files)), *contents])

    def describe(self) -> str:
        shown = {key: value.name if isinstance(value, Path) else value for key, value in self}
        shown = {key: value for key, value in shown.items() if not type(self).model_fields[key].exclude}
        parameters = ", ".join(f"{key} = {value}" for key, value in shown.items() if value is not None)
        return f"{self.name} ({parameters})" if parameters else self.name


class BandProcessor(Processor):
    """Works inside the filter bank. Neighbours in a chain share one bank, and so one delay."""

    needs_speech: ClassVar[bool] = False
    joins_microphones: ClassVar[bool] = False
    """Is a beamformer: it reads `Frames.rear`."""

    @property
    def needs_cancelled_beam(self) -> bool:
        """Whether it reads `Frames.cancelled`."""
        return False

    @property
    def pickup(self) -> Pickup:
        return "all" if self.joins_microphones or self.needs_cancelled_beam else "front"

    def mount(self, context: Context) -> Head | float:
        """What its microphones sit on: a head, or the free field at this spacing in mm."""
        return context.head or DEFAULT_SPACING_MM

    @abstractmethod
    def start(self, bank: FilterBank, context: Context) -> Stage:
        """Return a stage with a fresh state."""

    def apply(self, signal: Signal, context: Context) -> Signal:
        return run_in_one_bank([self], signal, context)

    def delay_samples(self, rate_hz: int) -> int:
        return FilterBank(rate_hz).delay_samples


def speech_needed(name: str) -> EarbenchError:
    return EarbenchError(
        f"'{name}' needs the speech and the noise apart. Use it as a condition in a study, "
        "and before any function, command or folder in a chain."
    )


def run_in_one_bank(processors: Sequence[BandProcessor], signal: Signal, context: Context) -> Signal:
    ideal = [processor.name for processor in processors if processor.needs_speech]
    if ideal and context.speech is None:
        raise speech_needed(ideal[0])
    bank = FilterBank(signal.rate_hz)
    context = replace(context, wants_cancelled_beam=any(p.needs_cancelled_beam for p in processors))
    context = replace(context, steered_by=context.steered_by or signal)
    stages = [processor.start(bank, context) for processor in processors]
    if context.wants_cancelled_beam:  # Later stages need not carry it along.
        last = max(place for place, processor in enumerate(processors) if processor.needs_cancelled_beam)
        stages.insert(last + 1, lambda frames: replace(frames, cancelled=None))
    if listeners := [processor for processor in processors if processor.pickup == "all"]:
        first = listeners[0]
        if late := [processor.name for processor in listeners[1:] if processor.joins_microphones]:
            raise EarbenchError(
                f"'{late[0]}' comes after '{first.name}'. A chain has one beamformer, before its postfilter."
            )
        check_pairs(signal, first.name)
        stages.insert(
            0, pairs_on(bank, first.mount(context)).splitter(for_beamformer=first.joins_microphones)
        )
    # The matrices are small: more threads would only spin, and take the core that plays the sound.
    with _thread_pools().limit(limits=1, user_api="blas"):
        return bank.run(signal, stages, context.speech if ideal else None)


_thread_pools = cache(ThreadpoolController)


class Unprocessed(Processor):
    """The input as it is, without delay."""

    name = "unprocessed"

    def apply(self, signal: Signal, context: Context) -> Signal:
        return signal
