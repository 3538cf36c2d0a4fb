"""Expected levels come from the straight line of Moore and Glasberg (1993), and the thresholds of ISO 226."""

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from earbench.errors import EarbenchError
from earbench.listening.own_conditions import fitting_of
from earbench.stimuli.pipeline import Condition
from earbench.stimuli.process import process
from earbench.stimuli.processors.registry import make_processor
from earbench.stimuli.signal import Signal, pascals_at
from tests.stimuli.sounds import aid, late_levels_db_spl, speech_noise, tone

NORMAL_DB_SPL = {250: 11.4, 500: 4.4, 1000: 2.4, 2000: -1.3, 4000: -5.4}
N3_DB_HL = {250: 35, 500: 35, 1000: 40, 2000: 50, 4000: 60}


def heard_db_spl(audiogram, frequency_hz, level_db_spl, rate_hz=16000):
    return late_levels_db_spl(aid("hearing_loss", audiogram)(tone(frequency_hz, level_db_spl, rate_hz)))


@pytest.mark.parametrize("rate_hz", [16000, 44100])
@pytest.mark.parametrize("frequency_hz", NORMAL_DB_SPL)
def test_a_tone_grows_from_the_normal_threshold_to_its_own_level(frequency_hz, rate_hz):
    normal = NORMAL_DB_SPL[frequency_hz]
    impaired = normal + N3_DB_HL[frequency_hz]
    below, *above = (
        heard_db_spl("N3", frequency_hz, level, rate_hz)[0]
        for level in (impaired - 3, impaired, (impaired + 100) / 2, 100, 110)
    )
    assert below < normal - 3
    assert above == pytest.approx([normal, (normal + 100) / 2, 100, 110], abs=0.5)


@pytest.mark.parametrize("audiogram", ["normal", "250:-10 4000:-5"])
def test_a_good_ear_hears_the_input(audiogram):
    noise = speech_noise(40)
    output = aid("hearing_loss", audiogram)(noise)
    np.testing.assert_allclose(output.pascals[:, 128:], noise.pascals[:, :-128], atol=1e-12)


def test_each_ear_has_its_own_loss():
    assert heard_db_spl("left=normal; right=N3", 1000, 42.4) == pytest.approx([42.4, 2.4], abs=0.5)


@pytest.mark.parametrize("audiogram", ["500:20 1k:20 2k:NR 4k:NR", "500:NR 4k:NR"])
def test_no_response_is_unheard(audiogram):
    assert heard_db_spl(audiogram, 4000, 100)[0] < NORMAL_DB_SPL[4000]


def test_a_loud_low_tone_does_not_make_a_soft_high_one_audible():
    low, high = tone(500, 80), tone(4000, 50)
    output = aid("hearing_loss")(low.with_pascals(low.pascals + high.pascals)).pascals[0, -3200:]
    amplitude = abs(np.fft.rfft(output)[800]) / 1600
    assert amplitude / np.sqrt(2) < pascals_at(NORMAL_DB_SPL[4000])


@settings(max_examples=15)
@given(
    thresholds=st.lists(st.integers(-10, 120), min_size=3, max_size=3),
    level_db_spl=st.floats(0, 125),
    burstiness=st.sampled_from([1, 3, 9]),
)
def test_it_is_never_louder_than_its_input(thresholds, level_db_spl, burstiness):
    sound = Signal(np.random.default_rng(0).standard_normal(4000) ** burstiness, 16000).excerpt(0, 4400)
    sound = sound.amplified(level_db_spl - sound.level_db_spl)
    run = aid("hearing_loss", "250:{} 1k:{} 4k:{}".format(*thresholds))
    assert run(sound).level_db_spl <= level_db_spl + 0.01


def test_files_need_a_level_and_an_audiogram(tmp_path):
    source, target = tmp_path / "in.wav", tmp_path / "out.wav"
    soundfile.write(source, tone(1000, 71.2).pascals[0] / pascals_at(100), 16000, "FLOAT")
    with pytest.raises(EarbenchError, match="`full_scale_db_spl`"):
        process(source, target, "hearing_loss", audiogram="N3")
    with pytest.raises(EarbenchError, match="`audiogram`"):
        process(source, target, "hearing_loss", full_scale_db_spl=100)
    process(source, target, "hearing_loss", audiogram="N3", full_scale_db_spl=100)
    assert 100 + 20 * np.log10(soundfile.read(target)[0][3200:].std()) == pytest.approx(51.2, abs=0.5)


def test_it_is_no_fitting():
    gain, loss = make_processor("nal_r"), make_processor("hearing_loss")
    assert fitting_of(Condition("unaided", (loss,))) == []
    assert fitting_of(Condition("aided", (gain, loss))) == [gain]
