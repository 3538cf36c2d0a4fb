"""Noise reduction by earbench's own trained network. Each channel of a signal is treated on its own."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy
from pydantic import Field, field_validator

from earbench.errors import EarbenchError
from earbench.stimuli.bands import Bands
from earbench.stimuli.filter_bank import FilterBank, Frames, Spectra, Stage
from earbench.stimuli.processors.base import Context
from earbench.stimuli.processors.dnn_bin_features import FINE_BINS
from earbench.stimuli.processors.dnn_features import (
    BAND_COUNT,
    BANK,
    HEARD_BINS,
    Features,
    band_power,
    power_of,
)
from earbench.stimuli.processors.dnn_network import BIN_SHAPES, BinNetwork, Network, read_weights
from earbench.stimuli.processors.noise_reduction import GainRule, Postfilter
from earbench.stimuli.processors.noise_tracking import TINY_POWER
from earbench.stimuli.processors.weights_files import Weights
from earbench.stimuli.settings import UsersFile
from earbench.stimuli.signal import Samples

SHIPPED_WEIGHTS = Path(__file__).parents[1] / "data" / "dnn_weights.npz"


@cache
def _shipped() -> Weights:
    return read_weights(SHIPPED_WEIGHTS)


class _Prediction(NamedTuple):
    """By channel and frame: each band's gain and speech's share of its power, and any second stage's corrections."""

    gains: Samples
    speech_share: Samples
    corrections: Callable[[], Spectra] | None = None


class _NetworkProcessor(Postfilter):
    max_attenuation_db: float = Field(30.0, ge=0, le=100)
    """The most by which a band is turned down."""
    weights: UsersFile | None = None
    """A file from `earbench train`, in place of the shipped weights."""

    @field_validator("weights")
    @classmethod
    def _refuse_other_files(cls, file: Path | None) -> Path | None:
        try:
            read_weights(file or SHIPPED_WEIGHTS)
        except EarbenchError as error:
            raise ValueError(str(error)) from error
        return file

    def _predictor(self, bank: FilterBank, bands: Bands) -> Callable[[Frames], _Prediction]:
        if bank.rate_hz < BANK.rate_hz:
            raise EarbenchError(
                f"'{self.name}' works from {BANK.rate_hz} Hz up, but the sound is at {bank.rate_hz} Hz. Resample it."
            )
        weights = read_weights(self.weights) if self.weights else _shipped()
        own_bands = Bands.mel_spaced(bank, BAND_COUNT)
        has_second_stage = BIN_SHAPES.keys() <= weights.keys()
        followers: dict[int, tuple[Features, Network, BinNetwork]] = defaultdict(
            lambda: (Features(), Network(weights), BinNetwork(weights))
        )

        def predict(frames: Frames) -> _Prediction:
            cancelled = frames.cancelled if self.needs_cancelled_beam else None
            predicted = np.zeros((2, *frames.spectra.shape[:2], BAND_COUNT))
            followed = []
            for channel, heard in enumerate(frames.spectra[..., :HEARD_BINS]):
                features_of, network, bin_network = followers[channel]
                sounding = power_of(heard).sum(axis=1) > TINY_POWER  # Digital silence leaves the state alone.
                beam = None if cancelled is None else band_power(cancelled[channel, sounding, :HEARD_BINS])
                features = features_of(spectra := heard[sounding], beam)
                estimate = network(features)
                predicted[:, channel, sounding] = estimate.gains, _speech_share(estimate.snr_db)
                followed.append((sounding, partial(bin_network, spectra, features, estimate)))

            def corrections() -> Spectra:
                by_bin = np.zeros((*frames.spectra.shape[:2], FINE_BINS), complex)
                for row, (sounding, correct) in zip(by_bin, followed, strict=True):
                    row[sounding] = correct()
                return by_bin

            if self.channels == BAND_COUNT:
                return _Prediction(predicted[0], predicted[1], corrections if has_second_stage else None)
            # The mean by power is the one gain that comes closest to the several.
            power, overlap = own_bands.power(frames.spectra) + TINY_POWER, _overlap(own_bands, bands)
            return _Prediction(*(predicted * power) @ overlap / (power @ overlap))

        return predict


def _overlap(own: Bands, wanted: Bands) -> Samples:
    """The share of each of the network's bands that lies in each channel."""
    return own.weights @ wanted.weights.T / own.weights.sum(axis=1, keepdims=True)


def _speech_share(snr_db: np.ndarray | float) -> Samples:
    return scipy.special.expit(snr_db * np.log(10) / 10)


class Dnn(_NetworkProcessor):
    """Band gains that a recurrent network predicts from the past, corrected bin by bin below 2 kHz."""

    name = "dnn"

    @property
    def version(self) -> int:  # type: ignore[override]
        return 2 if self.weights is None and self.channels == BAND_COUNT else 1

    def gain_rule(self, bank: FilterBank, bands: Bands, context: Context) -> GainRule:
        predict = self._predictor(bank, bands)
        return lambda frames: predict(frames).gains

    def start(self, bank: FilterBank, context: Context) -> Stage:
        bands, floor = Bands.mel_spaced(bank, self.channels), 10 ** (-self.max_attenuation_db / 20)
        predict = self._predictor(bank, bands)

        def stage(frames: Frames) -> Frames:
            wanted, _, corrections = predict(frames)
            gains = bands.spread(np.clip(wanted, floor, 1))
            frames = frames.times(gains)
            if corrections is None:
                return frames

            def fine_gains() -> Spectra:
                low = gains[..., :FINE_BINS]
                by_bin = low + (1 - floor) * (wanted @ bands.weights[:, :FINE_BINS]) * corrections()
                return by_bin * (np.maximum(floor / (np.abs(by_bin) + 1e-30), 1) / low)

            return replace(frames, fine_gains=(*frames.fine_gains, fine_gains))

        return stage


class DnnBinary(_NetworkProcessor):
    """An estimate of the ideal binary mask: keeps a band where the network's SNR passes the criterion."""

    name = "dnn_binary"

    criterion_db: float = Field(-5.0, ge=-20, le=20)
    """The estimated local SNR above which a band is kept."""

    def gain_rule(self, bank: FilterBank, bands: Bands, context: Context) -> GainRule:
        predict, least_share = self._predictor(bank, bands), _speech_share(self.criterion_db)
        return lambda frames: (predict(frames).speech_share > least_share).astype(float)
