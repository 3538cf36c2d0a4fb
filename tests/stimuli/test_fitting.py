import numpy as np
import pytest
import soundfile

from earbench import process
from earbench.errors import EarbenchError
from earbench.stimuli import filter_bank
from earbench.stimuli.audiogram_input import read_hearing
from earbench.stimuli.pipeline import Condition
from earbench.stimuli.process import AboveFullScaleWarning
from earbench.stimuli.processors.registry import make_processor
from earbench.stimuli.signal import Signal, pascals_at
from tests.stimuli.sounds import OCTAVES_HZ, aid, band_gains_db, late_levels_db_spl, speech_noise, tone

N3_DB = (0.10, 9.10, 19.65, 20.75, 22.85, 24.40)
N5_DB = (14.40, 24.95, 35.50, 35.05, 34.05, 34.05)


@pytest.mark.parametrize("rate_hz", [8000, 16000, 44100])
@pytest.mark.parametrize(
    ("name", "audiogram", "expected_db"),
    [  # From the published formulas, as openMHA and Clarity also give them.
        ("nal_r", "N3", N3_DB),
        ("nal_rp", "N3", N3_DB),
        ("nal_r", "N5", N5_DB),
        ("nal_rp", "N5", (17.37, 27.92, 38.47, 38.02, 37.02, 37.02)),
        ("nal_rp", "N7", (42.40, 49.95, 57.05, 50.05, 49.05, 49.05)),
    ],
)
def test_nal_gains_measured_with_tones_are_within_1_db(name, audiogram, expected_db, rate_hz):
    tones = [tone(hz, 60, rate_hz) for hz in OCTAVES_HZ if hz < rate_hz / 2]
    gains_db = [late_levels_db_spl(aid(name, audiogram)(each))[0] - 60 for each in tones]
    np.testing.assert_allclose(gains_db, expected_db[: len(tones)], atol=1)


def test_each_ear_gets_its_own_gain_from_one_channel_or_two():
    mono, ears = tone(2000, 60), "left=N3; right=N5"
    for signal in (mono, Signal(np.tile(mono.pascals, (2, 1)), 16000)):
        output = aid("nal_r", ears)(signal)
        assert output.channels == ("left", "right")
        np.testing.assert_allclose(late_levels_db_spl(output) - 60, [N3_DB[3], N5_DB[3]], atol=0.1)
    np.testing.assert_allclose(late_levels_db_spl(aid("nal_r", ears, ear="right")(mono)), [95.05], atol=0.1)
    assert aid("nal_r", "N3")(mono).channels == ("mono",)


def test_a_deaf_ear_is_left_unaided():
    output = aid("camfit", "left=N3; right=500:NR 2000:NR")(tone(2000, 60))
    assert late_levels_db_spl(output)[1] == pytest.approx(60, abs=0.01)


def test_the_fingerprint_covers_the_audiogram_but_the_description_does_not():
    one, other = (make_processor("camfit").fitted_to(read_hearing(name)) for name in ("N3", "N4"))
    assert one.fingerprint() != other.fingerprint() and one.describe() == other.describe()


@pytest.mark.parametrize(("channels", "rate_hz"), [(4, 16000), (16, 48000), (48, 16000), (16, 8000)])
def test_camfit_gives_speech_the_cambridge_gains_with_any_number_of_channels(channels, rate_hz):
    # By hand for N3 at 0.5, 1 and 2 kHz: 0.48 H + c; the slope is 1 - (speech + gain - threshold) / 38, with
    # speech 3.6 dB above its third-octave level.
    at_65_db = np.array([8.8, 19.2, 25.0])
    slopes = 1 - (np.array([60.7, 52.3, 47.3]) + at_65_db - [39.4, 42.4, 48.7]) / 38
    for level_db_spl in (50, 65, 80):
        run = aid("camfit", channels=channels)
        gains_db = band_gains_db(run, speech_noise(level_db_spl, rate_hz), (500, 1000, 2000))
        np.testing.assert_allclose(gains_db, at_65_db - slopes * (level_db_spl - 65), atol=1)


def test_camfit_leaves_normal_hearing_alone_and_caps_its_output():
    np.testing.assert_allclose(band_gains_db(aid("camfit", "normal"), speech_noise(40)), 0, atol=0.1)
    capped = aid("camfit", "N6", max_output_db_spl=90)(tone(1000, 80))
    assert late_levels_db_spl(capped)[0] == pytest.approx(90, abs=1.5)


@pytest.mark.parametrize(
    ("audiogram", "channels", "rate_hz"), [("N3", 16, 16000), ("N4", 6, 48000), ("N3", 16, 8000)]
)
@pytest.mark.parametrize(("attack_ms", "release_ms"), [(5, 40), (10, 80), (60, 300)])
def test_attack_and_release_are_those_of_ansi_s3_22(audiogram, channels, rate_hz, attack_ms, release_ms):
    run = aid("camfit", audiogram, channels=channels, attack_ms=attack_ms, release_ms=release_ms)
    output = run(tone(2000, np.repeat([55.0, 90, 55, 55], rate_hz), rate_hz)).pascals[0]
    cycles = output[rate_hz + rate_hz // 125 :].reshape(-1, rate_hz // 2000)
    levels_db = 10 * np.log10(np.mean(cycles**2, axis=1))
    for part, margin_db, expected_ms in ((levels_db[:1950], 3, attack_ms), (levels_db[2000:], 4, release_ms)):
        measured_ms = (np.flatnonzero(np.abs(part - part[-1]) > margin_db)[-1] + 1) / 2
        assert measured_ms == pytest.approx(expected_ms, rel=0.05, abs=2.5)


def adro_levels_db_spl(level_db_spl, seconds, **settings):
    """The output, second by second, for a steady tone in the middle band."""
    output = aid("adro", **settings)(tone(1400, level_db_spl, duration_s=seconds))
    return 10 * np.log10(np.mean(output.pascals.reshape(seconds, -1) ** 2, axis=1) / 20e-6**2)


def test_adro_raises_soft_sound_at_3_db_a_second_to_the_comfort_target_or_the_most_gain():
    levels = adro_levels_db_spl(40, 12, comfort_db_spl=70, max_gain_db=60)
    assert levels[3] - levels[2] == pytest.approx(3, abs=0.1)
    assert levels[-1] == pytest.approx(70, abs=0.3)
    assert adro_levels_db_spl(40, 8, comfort_db_spl=70, max_gain_db=20)[-1] == pytest.approx(60, abs=0.3)


def test_adro_lowers_sound_above_comfort_only_while_it_is_above_threshold():
    assert adro_levels_db_spl(65, 8, comfort_db_spl=70)[-1] == pytest.approx(70, abs=0.3)
    # N3 at 1.4 kHz: 44.1 dB HL, and 1.9 dB to the free field.
    assert adro_levels_db_spl(75, 11, comfort_db_spl=35)[-1] == pytest.approx(46, abs=0.3)


def test_adro_puts_discomfort_before_comfort():
    # The offset takes the output clear of the fast limit, so that the slow rule shows.
    levels = adro_levels_db_spl(60, 8, comfort_db_spl=90, discomfort_db_spl=75, gain_offsets_db=-10)
    assert levels[-1] == pytest.approx(65, abs=0.3)
    assert adro_levels_db_spl(95, 1, discomfort_db_spl=75, gain_offsets_db=20)[0] < 76.5


def test_adro_offsets_move_their_own_band():
    noise, centres_hz = speech_noise(55), (300, 700, 1400, 2800, 5600)
    plain, moved = (
        band_gains_db(aid("adro", gain_offsets_db=offsets), noise, centres_hz)
        for offsets in (0, "0,0,6,0,-6")
    )
    np.testing.assert_allclose(moved - plain, [0, 0, 6, 0, -6], atol=0.3)
    with pytest.raises(EarbenchError, match="five bands"):
        make_processor("adro", {"comfort_db_spl": [70, 70]})


@pytest.mark.parametrize("name", ["camfit", "adro"])
def test_block_size_does_not_change_the_gains(name, monkeypatch):
    expected = aid(name)(speech_noise(70)).pascals
    monkeypatch.setattr(filter_bank, "_SAMPLES_PER_BLOCK", 37 * 200)
    np.testing.assert_allclose(aid(name)(speech_noise(70)).pascals, expected, atol=1e-9)


@pytest.mark.parametrize("rate_hz", [8000, 16000, 22050, 44100, 96000])
def test_the_limiter_holds_every_peak_and_leaves_soft_sound_alone(rate_hz):
    spiky = Signal(np.random.default_rng(1).standard_cauchy((2, 9000)), rate_hz)
    peak = np.abs(aid("limiter", max_output_db_spl=90)(spiky).pascals).max()
    assert peak == pytest.approx(np.sqrt(2) * pascals_at(90), rel=1e-6)
    soft, delay = tone(500, 99, rate_hz), make_processor("limiter").delay_samples(rate_hz)
    np.testing.assert_array_equal(aid("limiter")(soft).pascals[:, delay:], soft.pascals[:, :-delay])
    chain = tuple(map(make_processor, ("wiener", "camfit", "limiter")))
    assert Condition("aid", chain).declared_delay_samples(rate_hz) <= 0.010 * rate_hz


def test_the_limiter_turns_a_loud_tone_down_without_clipping_it():
    output = aid("limiter", max_output_db_spl=90)(tone(500, 120))
    assert late_levels_db_spl(output)[0] == pytest.approx(90, abs=0.05)


@pytest.fixture
def tone_file(tmp_path):
    soundfile.write(tmp_path / "in.wav", tone(2000, 60).pascals[0] / pascals_at(80), 16000, "FLOAT")
    return tmp_path / "in.wav"


def test_process_assumes_neither_level_nor_audiogram(tone_file, tmp_path):
    for name in ("camfit", "adro", "limiter"):
        with pytest.raises(EarbenchError, match="`full_scale_db_spl`"):
            process(tone_file, tmp_path / "out.wav", name, audiogram="N3")
    with pytest.raises(EarbenchError, match="`audiogram`"):
        process(tone_file, tmp_path / "out.wav", "nal_r")


def test_process_never_clips_silently(tone_file, tmp_path):
    with pytest.raises(EarbenchError, match="would clip"):
        process(tone_file, tmp_path / "out.flac", "nal_r", audiogram="N5")
    with pytest.warns(AboveFullScaleWarning):
        process(tone_file, tmp_path / "out.wav", "nal_r", audiogram="left=N3; right=N5")
    samples = soundfile.read(tmp_path / "out.wav")[0][3200:]
    np.testing.assert_allclose(10 * np.log10(np.mean(samples**2, axis=0)), [0.75, 15.05], atol=0.1)
