"""STOI and ESTOI against pystoi, on synthetic speech."""

import numpy as np
import pystoi
import pytest
import soundfile
from pystoi.stoi import OBM
from pystoi.utils import resample_oct
from scipy.signal import butter, sosfilt

from earbench.evaluation.stoi import bands, indices, resampling
from earbench.stimuli.material import BUILT_IN_SPEECH, find_recordings
from earbench.stimuli.signal import Signal


@pytest.fixture(scope="module")
def speech():
    return soundfile.read(find_recordings(BUILT_IN_SPEECH)[0].path)[0]


@pytest.mark.parametrize("rate_hz", [8000, 11025, 16000, 22050, 24000, 44100, 48000, 96000, 12345])
@pytest.mark.parametrize("count", [1, 441, 140_001])
def test_the_resampler_is_pystois(rate_hz, count):
    samples = np.random.default_rng(count).normal(size=count)
    expected = resample_oct(samples, 10_000, rate_hz)
    np.testing.assert_allclose(resampling.at_model_rate(samples, rate_hz), expected, atol=1e-12)


def test_the_bands_are_pystois():
    np.testing.assert_array_equal(bands.BAND_OF_BIN, OBM)


@pytest.mark.parametrize("seed", range(8))
def test_both_equal_pystoi_whatever_the_length_level_and_bandwidth(speech, seed):
    random = np.random.default_rng(seed)
    rate_hz = (10_000, 16_000)[seed % 2]
    clean = np.resize(speech, 128 * random.integers(150, 900) + seed // 2 % 2)
    noisy = clean + random.normal(size=len(clean)) * clean.std() * 10 ** random.uniform(-2, 1)
    lowpass = butter(10, random.uniform(600, 4500), fs=rate_hz, output="sos")
    noisy = sosfilt(lowpass, noisy) * 10 ** random.uniform(-1, 4)
    pair = Signal(clean, rate_hz), Signal(noisy, rate_hz)
    assert indices.stoi(*pair) == pytest.approx(pystoi.stoi(clean, noisy, rate_hz), abs=1e-8)
    assert indices.estoi(*pair) == pytest.approx(pystoi.stoi(clean, noisy, rate_hz, extended=True), abs=1e-8)


def test_digital_silence_correlates_with_nothing(speech):
    """pystoi fills it with random numbers, so its ESTOI is only equal on average."""
    cut = speech * (np.arange(len(speech)) < len(speech) // 2)
    pair = Signal(speech, 16000), Signal(cut, 16000)
    assert indices.stoi(*pair) == pytest.approx(pystoi.stoi(speech, cut, 16000), abs=1e-8)
    assert indices.estoi(*pair) == pytest.approx(pystoi.stoi(speech, cut, 16000, extended=True), abs=0.01)
