"""Speech and noise told apart by phase inversion (Hagerman and Olofsson 2004), and their SII-weighted SNR."""

from dataclasses import dataclass

import numpy as np
import scipy

from earbench.errors import EarbenchError
from earbench.evaluation.pairs import Pair, Reading, Takes
from earbench.evaluation.ratios import LIMIT_DB, limited_db
from earbench.stimuli.signal import Samples, Signal

# ANSI S3.5-1997, Table 3: the importance of the third-octave bands from 160 to 8000 Hz.
# fmt: off
BAND_IMPORTANCE = np.array([
    0.0083, 0.0095, 0.0150, 0.0289, 0.0440, 0.0578, 0.0653, 0.0711, 0.0818,
    0.0844, 0.0882, 0.0898, 0.0868, 0.0844, 0.0771, 0.0527, 0.0364, 0.0185,
])
# fmt: on
BAND_EDGES_HZ = 10 ** ((np.arange(22, 41) - 0.5) / 10)
# Abrupt ends would leak from strong bands into weak ones.
_FADE_S = 0.01


@dataclass(frozen=True)
class Separation:
    """The SNR of one channel: SII-weighted and broadband."""

    sii_snr_db: float
    snr_db: float
    note: str


def separate(*, plus: Signal, minus: Signal) -> Separation:
    """Return the SNR in one channel's aligned takes of speech plus noise and speech minus noise."""
    speech = plus.with_pascals((plus.pascals + minus.pascals) / 2)
    noise = plus.with_pascals((plus.pascals - minus.pascals) / 2)
    snr_db = limited_db(speech.pascals.var(), noise.pascals.var())
    if snr_db == LIMIT_DB:
        raise EarbenchError("The two takes are the same, so they hold no noise. Invert the noise in one.")
    if snr_db == -LIMIT_DB:
        raise EarbenchError("The two takes cancel, so they hold no speech. Invert only the noise.")
    missing = np.count_nonzero(BAND_EDGES_HZ[:-1] >= plus.rate_hz / 2)
    note = f"The top {missing} of the 18 bands do not exist at {plus.rate_hz} Hz." if missing else ""
    return Separation(sii_weighted_snr_db(speech=speech, noise=noise), snr_db, note)


def sii_weighted_snr_db(*, speech: Signal, noise: Signal) -> float:
    """Return the importance-weighted mean of one channel's long-term band SNRs.

    Of a band that crosses half the sample rate, the part below counts. Bands above it are left out, and the
    other weights are scaled to sum to 1.
    """
    band_snrs_db = list(map(limited_db, _band_powers(speech), _band_powers(noise)))
    return float(np.average(band_snrs_db, weights=BAND_IMPORTANCE[: len(band_snrs_db)]))


def hilbert_transform(signal: Signal) -> Signal:
    """Delay every component by 90 degrees."""
    return signal.with_pascals(scipy.fft.irfft(-1j * scipy.fft.rfft(signal.pascals), signal.sample_count))


def error_db(*, residual: Signal, plus: Signal) -> float:
    """Return the level of what a third take leaves unexplained, relative to the first, from 141 Hz up."""
    return limited_db(_band_powers(residual).sum(), _band_powers(plus).sum())


def with_benefit_db(takes: Takes) -> tuple[Separation, float]:
    """The output's SNR, and by how much its SII-weighted SNR passes the input's."""
    output = separate(plus=takes.plus, minus=takes.minus)
    return output, output.sii_snr_db - sii_weighted_snr_db(speech=takes.speech_in, noise=takes.noise_in)


def sii_snr(pair: Pair) -> list[Reading]:
    """The SII-weighted SNR at the output, its gain over the input, and the error estimate."""
    takes = pair.takes
    assert takes is not None
    outputs, benefits_db = zip(*map(with_benefit_db, takes.parts()), strict=True)
    note = f"{outputs[0].note} {takes.note}".strip()
    readings = [
        Reading("sii_snr", takes.mean_of(output.sii_snr_db for output in outputs), note),
        Reading("sii_snr_benefit", takes.mean_of(benefits_db), note),
    ]
    if takes.hilbert_residual is not None:
        readings.append(Reading("sii_snr_error", error_db(residual=takes.hilbert_residual, plus=takes.plus)))
    return readings


def band_powers(signal: Signal, edges_hz: Samples) -> Samples:
    """Return one channel's long-term power in Pa² between successive edges; above half the rate it is 0."""
    samples = signal.pascals[0] - signal.pascals.mean()
    fade = np.sin(np.linspace(0, np.pi / 2, round(_FADE_S * signal.rate_hz))) ** 2
    samples[: len(fade)] *= fade
    samples[-len(fade) :] *= fade[::-1]
    effective_count = len(samples) - 2 * np.sum(1 - fade**2)
    # Bins of 0.25 Hz or less put the band edges in the same place for any length and rate.
    size = scipy.fft.next_fast_len(max(len(samples), 4 * signal.rate_hz), real=True)
    powers = np.abs(scipy.fft.rfft(samples, size)) ** 2
    bands = np.split(powers, np.ceil(edges_hz * size / signal.rate_hz).astype(int))[1:-1]
    return np.array([band.sum() for band in bands]) * 2 / (size * effective_count)


def _band_powers(signal: Signal) -> Samples:
    return band_powers(signal, BAND_EDGES_HZ)[BAND_EDGES_HZ[:-1] < signal.rate_hz / 2]
