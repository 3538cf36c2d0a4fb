import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import earbench
from earbench import EarbenchError, Signal
from earbench.stimuli.alignment import measure_delay
from earbench.stimuli.material import BUILT_IN_SPEECH
from earbench.stimuli.processors.dnn import SHIPPED_WEIGHTS
from earbench.stimuli.processors.nerve_aid import SHIPPED
from earbench.stimuli.processors.nerve_aid_network import read_aid_weights
from earbench.stimuli.signal import pascals_at


def at_70_db_spl(file):
    signal = earbench.read_audio(file, 100).resampled(16000)
    return signal.amplified(70 - signal.level_db_spl)


@pytest.fixture(scope="module")
def speech():
    return at_70_db_spl(BUILT_IN_SPEECH / "synthetic-john-1.flac")


@pytest.mark.parametrize(
    ("hearing", "target"), [("Slope35", 1.4), ("N3", 7.0), ("Slope35 fibres 7,0,0", 11.0)]
)
def test_a_shipped_aid_restores_the_nerve_for_talkers_it_never_met(shared, hearing, target):
    """benchmarks/nerve_aids.py takes all 178 sentences."""
    assert earbench.read_hearing(read_aid_weights(SHIPPED[hearing])[1]) == earbench.read_hearing(hearing)
    sentences = [at_70_db_spl(file) for file in sorted((shared / "corpus/speech/test").glob("*.flac"))[::45]]
    outputs = list(map(earbench.processor("nerve_aid", audiogram=hearing), sentences))
    errors = [
        earbench.metrics.nrmse(reference=sentence, processed=output, audiogram=hearing)
        for sentence, output in zip(sentences, outputs, strict=True)
    ]
    assert np.mean(errors) <= target and np.mean([output.level_db_spl for output in outputs]) <= 85


@pytest.mark.parametrize("rate_hz", [22050, 44100, 48000])
def test_it_is_the_same_aid_at_any_rate_and_within_10_ms(speech, rate_hz):
    aid = earbench.processor("nerve_aid", audiogram="N3")
    sound, delay = speech.resampled(rate_hz), aid.fitted().delay_samples(rate_hz)
    output, usual = aid(sound), aid(speech)
    assert measure_delay(reference=sound, processed=output).samples == delay <= 0.01 * rate_hz
    ours, theirs = output.excerpt(delay, output.sample_count).resampled(16000), usual.pascals[0, 160:]
    count = min(ours.sample_count, len(theirs))
    assert np.corrcoef(ours.pascals[0, :count], theirs[:count])[0, 1] > 0.98
    assert output.level_db_spl == pytest.approx(usual.level_db_spl, abs=0.3)


@settings(max_examples=12)
@given(st.sampled_from(list(SHIPPED)), st.integers(40, 150), st.sampled_from([0.05, 0.8, None]))
def test_no_sound_comes_out_above_the_ceiling(profile, level_db_spl, radians):
    shape = np.sin(np.arange(8000) * radians) if radians else np.random.default_rng(0).normal(size=8000)
    sound = Signal(np.r_[np.zeros(2000), np.sign(shape)] * pascals_at(level_db_spl), 16000)
    output = earbench.processor("nerve_aid", profile=profile)(sound).pascals[0]
    assert np.abs(output).max() < pascals_at(100) and np.abs(output[:2000]).max() < 1e-9


@pytest.mark.filterwarnings("error")
def test_each_ear_gets_the_aid_for_its_own_hearing(speech):
    both = earbench.processor("nerve_aid", audiogram="left=N3; right=1k:0 8k:35")(speech)
    for row, profile in zip(both.pascals, ["N3", "Slope35"], strict=True):
        np.testing.assert_allclose(row, earbench.processor("nerve_aid", profile=profile)(speech).pascals[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give `audiogram`"),
        ({"audiogram": "N4"}, "train-aid"),
        ({"audiogram": "N3", "fibres": (7, 0, 0)}, "train-aid"),
        ({"profile": "Flat35"}, "train-aid"),
        ({"profile": "N3", "weights": SHIPPED["N3"]}, "either weights or profile"),
        ({"weights": SHIPPED_WEIGHTS}, "does not hold the weights"),
    ],
)
def test_an_ear_never_gets_the_aid_of_another_unasked(speech, options, message):
    with pytest.raises(EarbenchError, match=message):
        earbench.processor("nerve_aid", **options)(speech)


def test_it_needs_a_level_and_the_band_that_it_was_trained_on(speech):
    aid = earbench.processor("nerve_aid", profile="N3")
    with pytest.raises(EarbenchError, match="full_scale_db_spl"):
        aid(speech.pascals[0], rate_hz=16000)
    with pytest.raises(EarbenchError, match="from 16000 Hz up"):
        aid(speech.resampled(8000))


def test_it_runs_without_torch():
    program = "earbench.processor('nerve_aid', audiogram='N3')(earbench.Signal([0.1] * 999, 16000))"
    command = [sys.executable, "-c", f"import earbench, sys; {program}; print('torch' in sys.modules)"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "False\n"
