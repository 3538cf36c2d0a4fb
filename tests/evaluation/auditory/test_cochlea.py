"""The model's stages against values that follow from its equations, or from SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from earbench.evaluation.auditory.cochlea import Cochlea, Timing
from earbench.evaluation.auditory.ear import BANDS, CENTRES_HZ, NORMAL_EAR, RATE_HZ, Ear
from earbench.evaluation.auditory.lags import BAND_REACH, band_correlations, delay_of
from earbench.evaluation.auditory.rows import empty_rows
from earbench.evaluation.auditory.sound import Sound, at_model_rate, through_middle_ear
from earbench.stimuli.signal import REFERENCE_PASCALS, Signal


def sound_of(samples):
    return Sound(len(samples), lambda start, stop: samples[start:stop])


def tone(band, level_db, seconds=0.25):
    phases = 2 * np.pi * CENTRES_HZ[band] * np.arange(round(seconds * RATE_HZ)) / RATE_HZ
    return sound_of(10 ** (level_db / 20) * np.sin(phases))


@given(band=st.integers(10, 31), level_db=st.floats(0, 130))
def test_a_normal_ear_compresses_from_30_to_100_db(band, level_db):
    (part,) = Cochlea(tone(band, level_db), NORMAL_EAR, 0, with_motion=True).stretches()
    ratio = 1.25 + 2.25 * band / 31
    expected_db = level_db - (np.clip(level_db, 30, 100) - 30) * (1 - 1 / ratio)
    assert 20 * np.log10(part.envelopes[-1000:, band].mean()) == pytest.approx(expected_db, abs=0.1)


@given(band=st.integers(10, 31), loss_db=st.floats(0, 24))
def test_a_loss_raises_the_threshold_by_itself_and_an_onset_adapts_to_the_level_above_it(band, loss_db):
    cochlea = Cochlea(tone(band, loss_db + 20, seconds=0.6), Ear.with_loss(loss_db), 0, with_motion=False)
    (part,) = Timing(cochlea).own_output()
    assert part.envelopes[-1000:, band].mean() == pytest.approx(20, abs=0.05)
    assert 22 < part.envelopes[:, band].max() < 40


@pytest.mark.parametrize(
    ("count", "start", "extra"),
    [(1, 0, 0), (9000, 70, -60), (11_587, 3000, 3000), (23_172, 0, 0), (30_000, 5, 9)],
)
def test_correlation_in_blocks_equals_that_in_one_piece(count, start, extra):
    generator = np.random.default_rng(count)
    one, other = (generator.standard_normal((n, BANDS), np.float32) for n in (count, start + count + extra))
    padded = np.pad(other, ((BAND_REACH, 2 * BAND_REACH), (0, 0)))[start : start + count + 2 * BAND_REACH]
    expected = signal.fftconvolve(padded, one[::-1], "valid", axes=0).T
    np.testing.assert_allclose(band_correlations(one, other, start), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("seconds", "delay_s", "extra_s"), [(1, 0.7, 0), (1, -0.7, 0), (1, 0.9, 4), (22, -4.9, 0), (45, 4.9, 1)]
)
def test_a_delay_is_found_either_way_despite_an_offset_and_a_change_of_polarity(seconds, delay_s, extra_s):
    noise, delay = (
        sound_of(np.random.default_rng(0).standard_normal(seconds * RATE_HZ)),
        round(delay_s * RATE_HZ),
    )
    late = sound_of(5 - noise.excerpt(-delay, (seconds + extra_s) * RATE_HZ - delay))
    assert delay_of(late, sound_of(noise.excerpt(0, noise.sample_count) + 5)) == delay


@pytest.mark.parametrize("is_kept", [True, False])
@pytest.mark.parametrize("rate_hz", [8000, 16_000, 22_050, 24_000, 44_100, 48_000, 96_000])
def test_the_change_of_rate_and_the_middle_ear_equal_scipys_filters(rate_hz, is_kept, monkeypatch):
    if not is_kept:
        monkeypatch.setattr("earbench.evaluation.auditory.sound.LONGEST_KEPT", 20_000)
    given = 1000 * np.random.default_rng(0).standard_normal(rate_hz + 1)

    def level(samples, hz):
        band = (
            signal.cheby2(7, 30, 10_500, fs=hz, output="sos") if rate_hz > RATE_HZ else [[1, 0, 0, 1, 0, 0]]
        )
        return np.sqrt(np.mean(signal.sosfilt(band, samples) ** 2))

    expected = signal.resample_poly(given, RATE_HZ, rate_hz)
    expected *= level(given, rate_hz) / level(expected, RATE_HZ)
    for design in ((1, 5000, "lowpass"), (2, 350, "highpass")):
        expected = signal.lfilter(*signal.butter(*design, fs=RATE_HZ), expected)
    sound = through_middle_ear(at_model_rate(Signal(given * REFERENCE_PASCALS, rate_hz)))
    got = np.concatenate(list(sound.pieces()))
    np.testing.assert_allclose(got, expected, atol=1e-3, rtol=1e-6 if is_kept else 1e-3)


def test_memory_is_used_again_only_once_no_view_of_it_is_left():
    view = empty_rows(2 * RATE_HZ)[:5].T
    address, other = view.ctypes.data, empty_rows(2 * RATE_HZ)
    assert not np.shares_memory(view, other)
    del view
    assert empty_rows(3 * RATE_HZ).ctypes.data == address
