"""A filter that flattens a headphone or loudspeaker. Only its shape counts: around 1 kHz its gain is 0 dB."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import scipy
from pydantic import Field, ValidationError, model_validator

from earbench.errors import EarbenchError
from earbench.listening.calibration.probe import FREQUENCIES_HZ, RATE_HZ
from earbench.stimuli.audio_files import AUDIO_SUFFIXES, UNIT_FULL_SCALE_DB_SPL, read_audio
from earbench.stimuli.settings import Settings, explain
from earbench.stimuli.signal import Samples, Signal, default_channels
from earbench.tables import find_column, numbers, optional_column, read_table, refuse_first

MOST_BOOST_DB = 20.0
MOST_TABLE_GAIN_DB = 120.0
LONGEST_RESPONSE_S = 2.0
LOWEST_RATE_HZ = 44100
_TABLE_FILTER_S = 0.2
_FREQUENCY_NAMES = ("frequency_hz", "frequency", "frequency (Hz)", "freq", "hz")
_GAIN_NAMES = ("gain_db", "gain", "gain (dB)", "db")


class Equaliser(Settings):
    source: str
    """The name of the file that it was read from."""
    rate_hz: int = Field(ge=LOWEST_RATE_HZ)
    responses: tuple[tuple[float, ...], ...] = Field(min_length=1, repr=False)
    """One impulse response for all channels, or one for each."""

    @model_validator(mode="after")
    def _refuse_strong_boost(self) -> Self:
        responses = np.array(self.responses)
        highest = np.abs(np.fft.rfft(responses, 4 * max(responses.shape[1], 1024))).max(axis=1)
        if not (highest < _probe_gains(responses, self.rate_hz) * 10 ** (MOST_BOOST_DB / 20)).all():
            raise ValueError(
                f"the filter is silent at 1 kHz, or {MOST_BOOST_DB:g} dB or more above that elsewhere. "
                "Give the correction, not the measured response, and limit its boost."
            )
        return self

    def apply(self, signal: Signal, channels: Sequence[int] | None = None) -> Signal:
        """Filter a signal for some or all of the rig's channels. Its length and timing stay."""
        own = (
            [self.responses[n] for n in channels] if channels and len(self.responses) > 1 else self.responses
        )
        # The margins hold the ringing of the rate conversion.
        margin = round(0.01 * self.rate_hz)
        padded = Signal(np.pad(own, [(0, 0), (margin, margin)]), self.rate_hz)
        responses = padded.resampled(signal.rate_hz).pascals
        responses = responses / _probe_gains(responses, signal.rate_hz)[:, None]
        # One delay for all channels keeps their time differences.
        delay = int(np.abs(responses).argmax(axis=1).min())
        filtered = scipy.signal.oaconvolve(signal.pascals, responses, axes=1)
        return signal.with_pascals(filtered[:, delay : delay + signal.sample_count])


def read_equaliser(path: Path, channel_count: int) -> Equaliser:
    """Read an impulse response from an audio file, or design one from a table of gains by frequency."""
    if path.suffix.lower() in AUDIO_SUFFIXES:
        response = read_audio(path, UNIT_FULL_SCALE_DB_SPL)
    else:
        response = _from_table(path, channel_count)
    if len(response.channels) not in (1, channel_count):
        raise EarbenchError(
            f"{path} has {len(response.channels)} channels. Give one for all outputs, or {channel_count}."
        )
    if not 0 < response.duration_s <= LONGEST_RESPONSE_S or response.rate_hz < LOWEST_RATE_HZ:
        raise EarbenchError(
            f"{path} lasts {response.duration_s:.1f} s at {response.rate_hz} Hz. Give an impulse response "
            f"of up to {LONGEST_RESPONSE_S:g} s, at {LOWEST_RATE_HZ} Hz or more."
        )
    try:
        return Equaliser(source=path.name, rate_hz=response.rate_hz, responses=response.pascals.tolist())
    except ValidationError as error:
        raise EarbenchError(f"{path}: {explain(error)[0][1]}") from None


def _probe_gains(responses: Samples, rate_hz: int) -> Samples:
    spectra = [
        scipy.signal.freqz(response, worN=FREQUENCIES_HZ.astype(float), fs=rate_hz)[1]
        for response in responses
    ]
    return np.sqrt(np.mean(np.abs(spectra) ** 2, axis=1))


def _from_table(path: Path, channel_count: int) -> Signal:
    """A linear-phase filter. Gains are joined by straight lines over log frequency, and held beyond the ends."""
    channels = default_channels(channel_count)
    table = read_table(path, expect=(*_FREQUENCY_NAMES, *_GAIN_NAMES, *channels))
    if any(optional_column(table, name, f"{name}_db") for name in channels):
        columns = [find_column(table, name, f"{name}_db") for name in channels]
    else:
        columns = [find_column(table, *_GAIN_NAMES)]
    frequencies_hz = numbers(table, find_column(table, *_FREQUENCY_NAMES))
    gains_db = np.array([numbers(table, column) for column in columns])
    wrong = (
        ~(frequencies_hz > 0) | frequencies_hz.duplicated() | ~(abs(gains_db) <= MOST_TABLE_GAIN_DB).all(0)
    )
    needs = f"a frequency of its own above 0 Hz, and gains within ±{MOST_TABLE_GAIN_DB:g} dB"
    refuse_first(wrong, path, f"each row needs {needs}. Correct the row, or remove it.")
    if not frequencies_hz.min() <= 1000 <= frequencies_hz.max() or frequencies_hz.min() < 1:
        raise EarbenchError(
            f"{path}: the frequencies must reach from below 1000 Hz to above it. Write them in Hz, "
            "with no thousands separator."
        )
    order = np.argsort(frequencies_hz.to_numpy())
    length = round(_TABLE_FILTER_S * RATE_HZ)
    log_grid = np.log(np.fft.rfftfreq(length, 1 / RATE_HZ).clip(min=1))
    curves_db = [np.interp(log_grid, np.log(frequencies_hz.to_numpy()[order]), g[order]) for g in gains_db]
    responses = np.fft.fftshift(np.fft.irfft(10 ** (np.array(curves_db) / 20)), axes=1)
    return Signal(responses * np.hanning(length + 1)[:-1], RATE_HZ)
