"""Automatics: a beamformer and a postfilter whose strengths follow the environment (Andersen et al. 2021)."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from earbench.errors import EarbenchError
from earbench.stimuli.filter_bank import FilterBank, Frames, Spectra, Stage
from earbench.stimuli.processors.base import Context
from earbench.stimuli.processors.beamformers import Beamformer, Mvdr, WeightRule
from earbench.stimuli.processors.environment import CLASSES, HOPS_PER_STEP, Environment, classify
from earbench.stimuli.processors.environment_features import LOWEST_RATE_HZ
from earbench.stimuli.processors.noise_reduction import NoiseReduction
from earbench.stimuli.processors.registry import make_processor
from earbench.stimuli.processors.steering import Strengths, shown_classes, steer
from earbench.stimuli.settings import UsersFile
from earbench.stimuli.signal import Samples, Signal
from earbench.stimuli.spatial.microphone_pairs import Pairs, check_pairs, pairs_on
from earbench.stimuli.spatial.receivers import picked


class Automatics(Beamformer):
    """`mvdr` and then a postfilter, each as strong as the environment and the wearer ask."""

    name = "automatics"
    needs_level = True
    steers_itself = True

    help_from_db_spl: float = Field(45.0, ge=0, le=100)
    """The wearer's first control: the noise level at which help begins. It is full 12 dB higher."""
    max_strength: float = Field(1.0, ge=0, le=1)
    """The wearer's second control: the most help that is given."""
    postfilter: Literal["dnn", "wiener", "spectral_subtraction", "minimum_tracking"] = "dnn"
    """It estimates the noise from the signal alone, since a beam would take a talker behind for noise."""
    max_attenuation_db: float | None = Field(None, ge=0, le=100)
    """The postfilter's limit at full strength; by default its own."""
    weights: UsersFile | None = None
    """For `dnn`, a file from `earbench train`."""

    @model_validator(mode="after")
    def _postfilter_can_be_made(self) -> Self:
        if self.weights and self.postfilter != "dnn":
            raise ValueError(f"weights has no effect on the postfilter '{self.postfilter}'. Remove it.")
        try:
            self._postfilter()
        except EarbenchError as error:
            raise ValueError(str(error)) from error
        return self

    def fingerprint(self) -> str:
        return f"{super().fingerprint()} {Mvdr.version} {self._postfilter().version}"

    def weight_rule(self, pairs: Pairs) -> WeightRule:
        return Mvdr().weight_rule(pairs)

    def decisions(self, signal: Signal, context: Context) -> dict[str, np.ndarray]:
        heard, strengths, step_s = self._decided(signal, context)
        columns = {
            "time_s": step_s * np.arange(1, len(heard.classes) + 1),
            "class": shown_classes(heard, step_s),
            **dict(zip(CLASSES, heard.classes.T, strict=True)),
            "talker_away": heard.talker_away,
            "level_db_spl": heard.level_db_spl,
            "noise_db_spl": heard.noise_db_spl,
            **vars(strengths),
        }
        # The last step may reach past the sound's end.
        return {
            name: values[columns["time_s"] <= signal.duration_s + 1e-9] for name, values in columns.items()
        }

    def start(self, bank: FilterBank, context: Context) -> Stage:
        assert context.steered_by is not None
        strengths = self._decided(context.steered_by, context)[1]
        pairs, postfilter, first_frame = pairs_on(bank, self.mount(context)), self._postfilter(), 0
        full_beam, clean = self.weight_rule(pairs), postfilter.start(bank, context)
        beams = _by_frame(strengths.beam)
        shares = _share_for_limit(_by_frame(strengths.postfilter), postfilter.max_attenuation_db)

        def steered_beam(front: Spectra, rear: Spectra) -> tuple[Spectra, Samples]:
            weights, rear_gains = full_beam(front, rear)
            return weights * beams[first_frame : first_frame + front.shape[1]], rear_gains

        beam = self.stage_with(steered_beam, pairs, context)

        def stage(frames: Frames) -> Frames:
            nonlocal first_frame
            frames, count = beam(frames), frames.spectra.shape[1]
            # Both run all the time, so that they have adapted when they are called for.
            cleaned, share = clean(replace(frames, gains=())), shares[first_frame : first_frame + count]
            first_frame += count
            gains = reduce(np.multiply, cleaned.gains)
            fine_gains = tuple(partial(_mixed_in, fine, gains, share) for fine in cleaned.fine_gains)
            return replace(frames.times(1 + share * (gains - 1)), fine_gains=fine_gains)

        return stage

    def _postfilter(self) -> NoiseReduction:
        settings = self.model_dump(include={"max_attenuation_db", "weights"}, exclude_none=True)
        postfilter = make_processor(self.postfilter, settings)
        assert isinstance(postfilter, NoiseReduction)
        return postfilter

    def _decided(self, signal: Signal, context: Context) -> tuple[Environment, Strengths, float]:
        microphones, bank = picked(signal, "all") if context.head else signal, FilterBank(signal.rate_hz)
        check_pairs(microphones, self.name)
        if signal.rate_hz < LOWEST_RATE_HZ:
            raise EarbenchError(
                f"'{self.name}' works from {LOWEST_RATE_HZ} Hz up, but the sound is at {signal.rate_hz} Hz. "
                "Resample it."
            )
        heard, step_s = classify(microphones, pairs_on(bank, self.mount(context))), HOPS_PER_STEP * bank.hop_s
        return heard, steer(heard, step_s, self.help_from_db_spl, self.max_strength), step_s


def _mixed_in(fine_gains: Callable[[], Spectra], gains: Samples, share: Samples) -> Spectra:
    """Fine gains act only on the part of the output that has passed the postfilter."""
    factors = fine_gains()
    filtered = share * gains[..., : factors.shape[-1]]
    return 1 + (factors - 1) * (filtered / (1 - share + filtered))


def _by_frame(strengths: Samples) -> Samples:
    """As a column. It glides to each step's value during the following step, since no sooner is that known."""
    frames = np.arange(len(strengths) * HOPS_PER_STEP)
    return np.interp(frames / HOPS_PER_STEP - 1, np.arange(len(strengths) + 1), np.r_[0, strengths])[:, None]


def _share_for_limit(strengths: Samples, max_attenuation_db: float) -> Samples:
    """How much of the postfilter's output to mix in, so that its limit in dB is in proportion to the strength."""
    floor = 10 ** (-max_attenuation_db / 20)
    return (1 - floor**strengths) / (1 - floor) if floor < 1 else strengths
