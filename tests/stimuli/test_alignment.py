"""Expected delays are those that the tests put in."""

from itertools import pairwise

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from earbench.errors import EarbenchError
from earbench.stimuli.alignment import find_delay
from earbench.stimuli.fractional_delay import retimed
from earbench.stimuli.signal import Signal

RATE = 16000


@pytest.fixture(scope="module")
def speech(shared):
    return soundfile.read(shared / "reference/pesq_sample/speech.wav")[0]


def noise_like(samples, seed=0):
    return np.random.default_rng(seed).standard_normal(len(samples)) * samples.std()


def found(reference, processed, delay):
    moved = Signal(processed, RATE).excerpt(-delay, np.shape(processed)[-1])
    return find_delay(reference=Signal(reference, RATE), processed=moved)


@given(delay=st.integers(-16000, 16000), gain=st.sampled_from([1e-12, -1, 1e6]), snr_db=st.integers(-15, 40))
def test_any_delay_gain_polarity_and_snr(speech, delay, gain, snr_db):
    assert found(speech, gain * (speech + noise_like(speech) * 10 ** (-snr_db / 20)), delay) == delay


@pytest.mark.parametrize(("cutoff_hz", "kind"), [(500, "lowpass"), (3500, "lowpass"), (3000, "highpass")])
def test_strong_spectral_shaping(speech, cutoff_hz, kind):
    shaped = signal.fftconvolve(speech, signal.firwin(255, cutoff_hz, fs=RATE, pass_zero=kind), "same")
    assert found(speech, shaped, 128) == 128


def test_a_shared_hum_and_offset_do_not_draw_the_peak(speech):
    hum = 1 + np.sin(2 * np.pi * 50 * np.arange(len(speech)) / RATE)
    late = np.roll(speech, 77)
    assert find_delay(reference=Signal(speech + hum, RATE), processed=Signal(late + hum, RATE)) == 77


def test_one_delay_serves_all_channels(speech):
    assert found(speech, [speech, -speech], 40) == 40
    assert found([speech, np.roll(speech, 9)], [0 * speech, np.roll(speech, 9)], 40) == 40
    assert found([speech, 0.5 * np.roll(speech, 9)], speech, 40) in (31, 40)


def test_a_vocoder_is_aligned_by_its_envelopes(speech):
    vocoded = np.zeros_like(speech)
    edges = np.geomspace(100, 7000, 9)
    for seed, band in enumerate(pairwise(edges)):
        sos = signal.butter(3, band, "band", fs=RATE, output="sos")
        carrier = signal.sosfiltfilt(sos, noise_like(speech, seed))
        vocoded += np.abs(signal.hilbert(signal.sosfiltfilt(sos, speech))) * carrier / carrier.std()
    assert found(speech, vocoded, 800) == pytest.approx(800, abs=0.003 * RATE)


def test_nothing_in_common_is_no_delay(speech):
    assert found(speech, noise_like(speech), 500) == 0
    assert found(speech, 0 * speech, 500) == 0
    assert found(speech, np.ones(100), 0) == 0


def test_unusable_signals_are_refused(speech):
    with pytest.raises(EarbenchError, match="NaN"):
        found(speech, speech * np.nan, 0)
    with pytest.raises(ValueError, match="16000 and 8000"):
        find_delay(reference=Signal(speech, RATE), processed=Signal(speech, 8000))


@pytest.mark.parametrize("drift", [0, 1e-4, -3e-4])
def test_a_long_sound_is_read_between_its_samples_without_seams(drift):
    """Tones are known at any time."""
    count, cycles = 1_200_000, np.array([[0.003], [0.11], [0.45]])
    tones = lambda places: np.sin(2 * np.pi * cycles * places).sum(axis=0, keepdims=True)  # noqa: E731
    moved = retimed(tones(np.arange(count + 1000)), 0.37, drift, count)
    error = moved - tones(0.37 + np.arange(count) * (1 + drift))
    assert np.abs(error[:, 20_000:-20_000]).max() < 1e-3
