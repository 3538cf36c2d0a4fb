"""Built-in processors spare the first syllable, and do not distort."""

import numpy as np
import pytest

from earbench.stimuli.audiogram_input import read_hearing
from earbench.stimuli.filter_bank import FilterBank
from earbench.stimuli.pipeline import Condition, run_chain
from earbench.stimuli.processors import noise_tracking
from earbench.stimuli.processors.base import Context
from earbench.stimuli.processors.registry import make_processor
from earbench.stimuli.signal import Signal
from tests.stimuli.sounds import aid, speech_noise, tone

THIRD_OCTAVES_HZ = (250, 315, 400, 500, 630, 800, 1000, 1250, 1600, 2000, 2500, 3150, 4000, 5000, 6000)


def distortion_percent(output, frequency_hz):
    """All that is not the tone, in the last 0.1 s."""
    samples = output.pascals[0, -output.rate_hz // 10 :]
    phases = 2 * np.pi * frequency_hz * np.arange(len(samples)) / output.rate_hz
    basis = np.c_[np.cos(phases), np.sin(phases)]
    fitted = basis @ np.linalg.lstsq(basis, samples)[0]
    return 100 * np.linalg.norm(samples - fitted) / np.linalg.norm(fitted)


def worst_distortion_percent(run, levels_db_spl=(50, 70, 90), rate_hz=16000):
    return max(
        distortion_percent(run(tone(hz, level, rate_hz, 0.7)), hz)
        for hz in THIRD_OCTAVES_HZ
        for level in levels_db_spl
    )


def chain_of(names, audiogram):
    chain = Condition("", tuple(map(make_processor, names))).fitted_to(read_hearing(audiogram)).chain
    return lambda signal: run_chain(chain, signal, Context())[0]


@pytest.mark.parametrize("audiogram", ["N1", "N2", "N3", "N4", "N5", "S1", "S2", "S3"])
@pytest.mark.parametrize("name", ["camfit", "nal_r"])
def test_prescriptions_do_not_distort(name, audiogram):
    assert worst_distortion_percent(aid(name, audiogram)) < 0.1


@pytest.mark.parametrize("name", ["nal_rp", "adro", "hearing_loss", "limiter"])
def test_nor_do_the_other_processors_for_a_steep_loss(name):
    assert worst_distortion_percent(aid(name, "S3"), (65, 105)) < 3


def test_nor_does_a_steep_gain_table_at_another_rate(tmp_path):
    (file := tmp_path / "gains.csv").write_text("frequency_hz,50,80\n500,0,0\n1000,10,5\n3000,60,40\n")
    assert worst_distortion_percent(aid("gain_table", file=file), (70,), 44100) < 0.1


def test_nor_does_a_whole_hearing_aid():
    run = chain_of(["mvdr", "wiener", "camfit", "limiter"], "S2")
    for hz in THIRD_OCTAVES_HZ:
        # From ahead, the rear microphone hears the tone 12 mm later.
        time_s = np.arange(16000) / 16000 - np.array([[0], [0.012 / 343]])
        assert distortion_percent(run(Signal(0.09 * np.sin(2 * np.pi * hz * time_s), 16000)), hz) < 3


def test_a_fitting_without_gain_only_delays():
    signal, delay = speech_noise(65, 44100), FilterBank(44100).delay_samples
    late = signal.excerpt(-delay, signal.sample_count - delay)
    np.testing.assert_allclose(aid("camfit", "normal")(signal).pascals, late.pascals, atol=1e-12)


@pytest.mark.parametrize("before", [["fixed_beamformer"], ["mvdr"], ["mvdr", "wiener"], ["wiener", "mvdr"]])
def test_a_fitting_without_gain_keeps_what_the_steps_before_it_do(before):
    noise = speech_noise(65).pascals[0]
    from_behind = Signal([noise[:-1], noise[1:]], 16000)
    alone, fitted = (chain_of(names, "normal")(from_behind) for names in (before, [*before, "camfit"]))
    assert alone.level_db_spl < 60
    assert alone.with_pascals(fitted.pascals - alone.pascals).level_db_spl < 65 - 15


@pytest.mark.parametrize("name", ["spectral_subtraction", "minimum_tracking", "wiener", "dnn", "dnn_binary"])
@pytest.mark.parametrize("silence", [0, 8000])
def test_syllables_from_the_first_sample_keep_their_level(name, silence):
    random, time_s = np.random.default_rng(1), np.arange(32000) / 16000
    vowel = sum(np.cos(2 * np.pi * (120 * n * time_s + random.random())) / n for n in range(1, 30))
    samples = 0.02 * vowel * (time_s % 0.5 < 0.25) + 2e-4 * random.standard_normal(32000)
    output = make_processor(name).apply(Signal(np.r_[np.zeros(silence), samples], 16000), Context())
    for start in range(0, 32000, 8000):
        syllable = output.pascals[0, silence + start + 128 :][:4000]
        assert 20 * np.log10(syllable.std() / samples[start:][:4000].std()) > -1.5


@pytest.mark.parametrize("tracker", [noise_tracking.PresenceTracker, noise_tracking.MinimumTracker])
def test_steady_noise_is_known_in_full_after_the_start(tracker):
    estimate = tracker(0.004, opens_with_noise=False)(np.ones((1, 250, 8)))[0]
    assert estimate[:50].max() < 0.003
    assert estimate[150:].min() > 0.99
