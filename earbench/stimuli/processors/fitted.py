"""What all prescribed processors share: the listener's ears, and the way from a gain curve to the bank's bins."""

import hashlib
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import PrivateAttr

from earbench.errors import EarbenchError
from earbench.stimuli.audiogram import Audiogram, Hearing
from earbench.stimuli.filter_bank import FilterBank, Frames, Spectra, Stage
from earbench.stimuli.processors.base import BandProcessor, Context
from earbench.stimuli.signal import Samples

Ear = Literal["left", "right"]
EARS: tuple[Ear, Ear] = ("left", "right")

EarGains = Callable[[Spectra], Samples]
"""From one channel's spectra (frames, bins) to their factors, in one row if steady. It keeps its state."""

HIGHEST_AIDED_HZ = 8000


class PerEar(BandProcessor):
    """Gives each ear its own gain. One channel becomes two where the ears differ."""

    version = 2
    is_for_hearing_loss = True

    ear: Ear | None = None
    """Fit a single channel to this ear alone, so that it stays one channel."""

    @abstractmethod
    def ears_alike(self) -> bool:
        """Whether both ears get the same processing."""

    @abstractmethod
    def start_ear(self, bank: FilterBank, ear: Ear) -> EarGains:
        """Return one ear's gain rule, with a fresh state."""

    def start(self, bank: FilterBank, context: Context) -> Stage:
        alike = self.ears_alike()
        rules: list[EarGains] = []

        def stage(frames: Frames) -> Frames:
            ears = self._ears_of(frames.channels, alike)
            if not rules:
                rules.extend(self.start_ear(bank, ear) for ear in ears)
            inputs = np.broadcast_to(frames.spectra, (len(ears), *frames.spectra.shape[1:]))
            gains = np.stack(
                np.broadcast_arrays(*(rule(spectra) for rule, spectra in zip(rules, inputs, strict=True)))
            )
            channels = frames.channels if len(ears) == len(frames.channels) else EARS
            return replace(frames.times(gains), channels=channels, fitted=True)

        return stage

    def _ears_of(self, channels: Sequence[str], alike: bool) -> list[Ear]:
        named = [ear for channel in channels for ear in EARS if channel.startswith(ear)]
        if self.ear and set(named) - {self.ear}:
            raise EarbenchError(
                f"'{self.name}' has ear = {self.ear}, but its input has the channels {', '.join(channels)}. "
                "Leave 'ear' out, and each channel is fitted to its own ear."
            )
        if len(named) == len(channels):
            return named
        if self.ear or alike:
            return [self.ear or "left"] * len(channels)
        if len(channels) > 1:
            raise EarbenchError(
                f"'{self.name}' cannot tell which ear each of {len(channels)} channels belongs to. "
                "Give it one channel or two (left, right), or set ear to left or right."
            )
        return list(EARS)


class Prescribed(PerEar):
    """Takes its gain from a listener's audiogram."""

    needs_hearing = True

    # Private, so that it is neither a setting nor part of any description.
    _hearing: Hearing | None = PrivateAttr(None)

    @abstractmethod
    def start_aided(self, bank: FilterBank, audiogram: Audiogram) -> EarGains:
        """Return the gain rule, with a fresh state, for an ear that has a threshold at each frequency."""

    def fitted_to(self, hearing: Hearing, listener: str | None = None) -> Self:
        fitted = self.model_copy()
        fitted._hearing = hearing
        return fitted

    def fingerprint(self) -> str:
        return f"{super().fingerprint()} {digest_of_hearing(self._hearing)}"

    def ears_alike(self) -> bool:
        return self._audiogram("left") == self._audiogram("right")

    def start_ear(self, bank: FilterBank, ear: Ear) -> EarGains:
        measured = self._audiogram(ear)
        if not measured.thresholds_db_hl:
            return lambda spectra: np.ones_like(bank.frequencies_hz)[None]
        return self.start_aided(bank, Audiogram(*map(tuple, rows_to_fit(measured).tolist())))

    def _audiogram(self, ear: Ear) -> Audiogram:
        if self._hearing is None:
            raise audiogram_needed(self.name)
        return self._hearing.left if ear == "left" else self._hearing.right


def audiogram_needed(name: str) -> EarbenchError:
    return EarbenchError(
        f"'{name}' is prescribed from an audiogram. Give `audiogram` with a name such as N3, or with a file."
    )


def digest_of_hearing(hearing: Hearing | None) -> str:
    ears = (hearing.left, hearing.right) if hearing else ()
    values = [np.array(values, dtype=float).tolist() for ear in ears for values in vars(ear).values()]
    return hashlib.sha256(repr(values).encode()).hexdigest()


def rows_to_fit(ear: Audiogram) -> Samples:
    """No response counts as the ear's worst measured threshold, so that no gain rests on a guess.

    An ear with no threshold at all counts as 0 dB HL.
    """
    return ear.as_rows(no_response_db_hl=max(ear.thresholds_db_hl, default=0))


def on_log_frequency(frequencies_hz: ArrayLike, known_hz: ArrayLike, values: ArrayLike) -> Samples:
    """Interpolate on a logarithmic axis; flat beyond the ends."""
    return np.interp(np.log(np.maximum(frequencies_hz, 1)), np.log(known_hz), np.asarray(values, dtype=float))


def aided_share(bank: FilterBank, highest_hz: float = HIGHEST_AIDED_HZ) -> Samples:
    """The share of a gain in dB that each bin gets: no rule reaches past 8 kHz, so it fades over an octave."""
    return on_log_frequency(bank.frequencies_hz, [highest_hz, 2 * highest_hz], [1, 0])
