"""A hearing aid that was trained to restore the auditory nerve's response for one hearing profile."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field, PrivateAttr, model_validator

from earbench.errors import EarbenchError
from earbench.files import digest_of
from earbench.stimuli.audiogram import Audiogram, Hearing
from earbench.stimuli.audiogram_input import read_hearing
from earbench.stimuli.bands import Bands
from earbench.stimuli.fibres import Fibres
from earbench.stimuli.filter_bank import FilterBank, Spectra
from earbench.stimuli.processors.base import Context, Processor
from earbench.stimuli.processors.dnn_features import BAND_COUNT, BANK, HEARD_BINS
from earbench.stimuli.processors.fitted import EARS, Ear, EarGains, PerEar, aided_share, audiogram_needed
from earbench.stimuli.processors.limiter import Limiter
from earbench.stimuli.processors.nerve_aid_network import AidFeatures, gains_db, read_aid_weights
from earbench.stimuli.processors.weights_files import Weights
from earbench.stimuli.settings import UsersFile
from earbench.stimuli.signal import Samples, Signal

_DATA = Path(__file__).parents[1] / "data"
SHIPPED = {
    "Slope35": _DATA / "nerve_aid_slope35.npz",
    "N3": _DATA / "nerve_aid_n3.npz",
    "Slope35 fibres 7,0,0": _DATA / "nerve_aid_slope35_700.npz",
}
MAX_OUTPUT_DB_SPL = 96.0
"""Even a square wave then stays under the default ceiling of 100 dB SPL."""
_COMPARED_HZ = np.geomspace(250, 8000, 21)
_SAME_DB = 0.5


class NerveAid(Processor):
    """Band gains from a network that was trained through the model of the nerve, and then a limiter."""

    name = "nerve_aid"
    needs_level = True
    is_for_hearing_loss = True

    weights: UsersFile | None = None
    """A file from `earbench train-aid`, for every listener."""
    profile: str | None = None
    """The shipped aid for every listener: Slope35, N3 or "Slope35 fibres 7,0,0". By default, the listener's own."""
    ear: Ear | None = None
    """Fit a single channel to this ear alone, so that it stays one channel."""
    max_output_db_spl: float = Field(MAX_OUTPUT_DB_SPL, ge=30, le=110)
    """No sample passes the peak of a tone at this level."""

    _files: dict[str, Path] = PrivateAttr(default_factory=dict)

    @model_validator(mode="after")
    def _find_the_weights(self) -> Self:
        if self.weights and self.profile:
            raise ValueError("give either weights or profile.")
        try:
            if self.weights:
                read_aid_weights(self.weights)
                self._files = dict.fromkeys(EARS, self.weights)
            elif self.profile:
                self._files = self._shipped_for(read_hearing(self.profile))
        except EarbenchError as error:
            raise ValueError(str(error)) from error
        return self

    @property
    def needs_hearing(self) -> bool:  # type: ignore[override]
        return not (self.weights or self.profile)

    @property
    def trained_for(self) -> str:
        return read_aid_weights(self.weights)[1] if self.weights else self.profile or ""

    def fitted_to(self, hearing: Hearing, listener: str | None = None) -> Self:
        fitted = self.model_copy()
        fitted._files = self._shipped_for(hearing) if self.needs_hearing else self._files
        return fitted

    def fingerprint(self) -> str:
        return " ".join([super().fingerprint(), *map(digest_of, self._files.values())])

    def delay_samples(self, rate_hz: int) -> int:
        return FilterBank(rate_hz).delay_samples + Limiter().delay_samples(rate_hz)

    def apply(self, signal: Signal, context: Context) -> Signal:
        if not self._files:
            raise audiogram_needed(self.name)
        read = {file: read_aid_weights(file)[0] for file in {*self._files.values()}}
        by_ear = {ear: read[file] for ear, file in self._files.items()}
        return aided(signal, by_ear, self.ear, self.max_output_db_spl)

    def _shipped_for(self, hearing: Hearing) -> dict[str, Path]:
        ears = {ear: audiogram for ear, audiogram in hearing.ears.items() if self.ear in (None, ear)}
        return {ear: _shipped(audiogram, hearing.fibres) for ear, audiogram in ears.items()}


@cache
def _shipped(audiogram: Audiogram, fibres: Fibres) -> Path:
    for name, file in SHIPPED.items():
        own = read_hearing(name)
        is_alike = np.abs(own.left.at(_COMPARED_HZ) - audiogram.at(_COMPARED_HZ)).max() <= _SAME_DB
        if is_alike and own.fibres == fibres:
            return file
    thresholds = ", ".join(f"{level:.0f}" for level in audiogram.at([500, 1000, 2000, 4000]))
    raise EarbenchError(
        f"'nerve_aid' comes trained for {'; '.join(SHIPPED)}, and not for an ear with {thresholds} dB HL at 0.5, 1, 2 "
        f"and 4 kHz and the fibres {fibres}. In a study, the `simulated_audiograms` must be among those too. For "
        "another ear, train an aid with `earbench train-aid`, and give the file as the setting 'weights'."
    )


def aided(
    signal: Signal,
    weights: Mapping[str, Weights],
    ear: Ear | None = None,
    max_output_db_spl: float = MAX_OUTPUT_DB_SPL,
) -> Signal:
    """`weights` are by ear."""
    if signal.rate_hz < BANK.rate_hz:
        raise EarbenchError(
            f"'nerve_aid' works from {BANK.rate_hz} Hz up, but the sound is at {signal.rate_hz} Hz. Resample it."
        )
    gains = _NetworkGains(ear=ear)
    gains._weights = weights
    return Limiter(max_output_db_spl=max_output_db_spl).apply(gains.apply(signal, Context()), Context())


class _NetworkGains(PerEar):
    name = "nerve_aid"

    _weights: Mapping[str, Weights] = PrivateAttr()

    def ears_alike(self) -> bool:
        return self._weights.get("left") is self._weights.get("right")

    def start_ear(self, bank: FilterBank, ear: Ear) -> EarGains:
        features, bands, share = AidFeatures(), Bands.mel_spaced(bank, BAND_COUNT), aided_share(bank)
        fading = share < 1

        def rule(spectra: Spectra) -> Samples:
            gains = bands.spread(10 ** (gains_db(self._weights[ear], features(spectra[:, :HEARD_BINS])) / 20))
            gains[:, fading] **= share[fading]
            return gains

        return rule
