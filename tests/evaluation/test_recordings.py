"""Recordings as devices make them. Each is speech in white noise, so its true SI-SDR is the SNR that was mixed."""

import numpy as np
import pytest
import soundfile
from scipy.signal import resample

import earbench
from earbench.stimuli.material import BUILT_IN_SPEECH

SPEECH, RATE_HZ = soundfile.read(BUILT_IN_SPEECH / "synthetic-cori-1.flac")
SPEECH = np.r_[SPEECH, soundfile.read(BUILT_IN_SPEECH / "synthetic-cori-2.flac")[0]]


def noisy(snr_db):
    return SPEECH + np.random.default_rng(0).normal(0, SPEECH.std() / 10 ** (snr_db / 20), len(SPEECH))


@pytest.fixture
def scored(tmp_path):
    def score(processed):
        for name, samples in (("clean", SPEECH), ("out", processed)):
            soundfile.write(tmp_path / f"{name}.wav", samples, RATE_HZ, "FLOAT")
        files = {"reference": tmp_path / "clean.wav", "processed": tmp_path / "out.wav"}
        return earbench.score(**files, metrics="si_sdr", out=tmp_path / "scores.csv", jobs=1).iloc[0]

    return score


@pytest.mark.parametrize("quarters", [1, 2, 43])
def test_a_delay_of_a_fraction_of_a_sample_costs_nothing(scored, quarters):
    padded = np.pad(noisy(30), (0, 100))
    row = scored(np.roll(resample(padded, 4 * len(padded)), quarters)[::4])
    assert row.value == pytest.approx(30, abs=0.2) and "further delay" in row.note


@pytest.mark.parametrize("lost", [2, 3])
def test_a_few_lost_samples_are_found_in_noise(scored, lost):
    middle = len(SPEECH) // 2
    assert "delay changes" in scored(np.delete(noisy(10), range(middle, middle + lost))).problem


def test_a_recording_that_began_late_and_lost_its_ending_has_no_score(scored):
    assert "too short" in scored(np.pad(noisy(10), (2 * RATE_HZ, 0))[: len(SPEECH)]).problem
