import gc
import weakref

import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy.signal import resample_poly
from scipy.signal.windows import tukey

from earbench.errors import EarbenchError
from earbench.evaluation.auditory import Reference, cepstra, cochlea, haaqi, haspi, hasqi, sound
from earbench.evaluation.auditory.ear import AUDIOMETRIC_HZ
from earbench.stimuli.audiogram import Audiogram
from earbench.stimuli.signal import Signal

RATE_HZ = 16_000


def audiogram(*thresholds):
    return Audiogram(AUDIOMETRIC_HZ, thresholds)


NORMAL = audiogram(0, 0, 0, 0, 0, 0)
N3 = audiogram(35, 35, 40, 50, 60, 65)


def scores(clean, processed, ear=N3, rate_hz=RATE_HZ, **options):
    comparison = Reference(clean, rate_hz, ear, **options).compare(processed, rate_hz)
    return comparison.haspi().value, comparison.hasqi().value


def test_hasqi_and_its_parts_equal_kates_code_in_octave(shared, sentence):
    table = pd.read_csv(shared / "reference/hasqi/octave_reference.csv")
    rows = table[table["source"].str.startswith("matlab")]
    clean, noisy = (resample_poly(samples, 3, 2)[7200:26400] for samples in sentence)
    assert len(rows) == 2
    for thresholds, _, *expected in rows.itertuples(index=False):
        ear = audiogram(*map(float, thresholds.split()))
        got = hasqi(reference=clean, processed=noisy, rate_hz=24_000, audiogram=ear, amplified=True)
        parts = (got.nonlinear, got.linear, got.envelope, got.fine_structure, got.spectrum, got.slope)
        assert (got.value, *parts) == pytest.approx(expected, abs=1e-4)


# From pyclarity 0.9.0; its HASQI with the basal shift of 0.02 switched on. On so short a phrase, both
# programs' HASPI varies by about 0.003 with the model's noise.
@pytest.mark.parametrize(
    ("ear", "gain_db", "expected_haspi", "expected_hasqi"),
    [
        (NORMAL, 0, 0.8110, 0.1921),
        (N3, 15, 0.6945, 0.3336),
        (audiogram(65, 70, 75, 80, 80, 80), 30, 0.4704, 0.4530),
        (audiogram(20, 20, 25, 55, 95, 95), 0, 0.1199, 0.2652),
    ],
)
def test_scores_equal_an_independent_implementation(phrase, ear, gain_db, expected_haspi, expected_hasqi):
    got_haspi, got_hasqi = scores(phrase[0], phrase[1] * 10 ** (gain_db / 20), ear)
    assert got_haspi == pytest.approx(expected_haspi, abs=0.01)
    assert got_hasqi == pytest.approx(expected_hasqi, abs=0.001)


@pytest.mark.parametrize("rate_hz", [16_000, 44_100])
def test_identical_sound_is_perfect_for_a_normal_ear_at_any_pair_of_rates(sentence, rate_hz):
    at_48k = resample_poly(sentence[0], 3, 1)
    comparison = Reference(at_48k, 48_000, NORMAL).compare(resample_poly(at_48k, rate_hz, 48_000), rate_hz)
    assert comparison.haspi().value == pytest.approx(1, abs=0.002)
    assert comparison.hasqi().value == pytest.approx(1, abs=0.01)


def test_a_delay_changes_nothing(phrase):
    clean, noisy = phrase
    assert scores(clean, np.pad(noisy, (4000, 0))) == pytest.approx(scores(clean, noisy), abs=0.001)


def test_a_prepared_reference_repeats_single_calls_exactly_in_any_order(phrase):
    clean, noisy = phrase
    reference = Reference(clean, RATE_HZ, N3, seed=3)
    reference.compare(5 * clean, RATE_HZ).hasqi()
    comparison = reference.compare(noisy, RATE_HZ)
    pair = {"reference": clean, "processed": noisy, "rate_hz": RATE_HZ, "audiogram": N3}
    assert comparison.haspi() == comparison.haspi() == haspi(**pair, seed=3) != haspi(**pair, seed=4)
    assert comparison.hasqi() == comparison.hasqi() == hasqi(**pair, seed=3) != hasqi(**pair, seed=4)


def test_long_sound_in_stretches_scores_as_in_one_piece(sentence, monkeypatch):
    def parts():
        comparison = Reference(sentence[0][:32000], RATE_HZ, N3).compare(10 * sentence[1], RATE_HZ)
        return (
            *comparison.haspi().correlations,
            *vars(comparison.hasqi()).values(),
            *vars(comparison.haaqi()).values(),
        )

    whole = parts()
    monkeypatch.setattr(cochlea, "_STRETCH", 20_011)
    monkeypatch.setattr(cepstra, "_FRAMES_AT_ONCE", 301)
    for module in (cochlea, sound):
        monkeypatch.setattr(module, "LONGEST_KEPT", 9001)
    assert parts() == pytest.approx(whole, abs=1e-4)


def test_a_reference_is_freed_without_the_garbage_collector(phrase):
    gc.disable()
    try:
        reference = Reference(phrase[0], RATE_HZ, N3)
        reference.compare(phrase[1], RATE_HZ).hasqi()
        prepared = weakref.ref(reference._for_hasqi)
        del reference
        assert prepared() is None
    finally:
        gc.enable()


def test_digital_silence_within_the_speech_is_scored(phrase):
    gapped = np.insert(phrase[0] * tukey(12800, 0.5), 6400, np.zeros(RATE_HZ))
    assert scores(gapped, gapped, NORMAL) == pytest.approx((1, 1), abs=0.02)


def test_inaudible_output_scores_about_zero(phrase):
    assert scores(phrase[0], phrase[1] / 1e4) == pytest.approx((0, 0), abs=0.02)


def test_no_response_is_worse_than_a_measured_threshold(phrase):
    unheard = Audiogram(AUDIOMETRIC_HZ[:3], N3.thresholds_db_hl[:3], no_response_hz=AUDIOMETRIC_HZ[3:])
    clean, noisy = phrase
    assert 0 < scores(clean, 6 * noisy, unheard)[0] < scores(clean, 6 * noisy)[0] - 0.1


def test_an_ear_that_hears_nothing_has_a_haspi_but_no_hasqi(phrase):
    comparison = Reference(phrase[0], RATE_HZ, Audiogram((), (), AUDIOMETRIC_HZ)).compare(phrase[1], RATE_HZ)
    assert comparison.haspi().value < 0.02
    with pytest.raises(EarbenchError, match="cannot hear the reference"):
        comparison.hasqi()


def click_in_hiss(samples):
    hiss = 7e-4 * np.random.default_rng(0).choice([-1.0, 1.0], len(samples) // 16).repeat(16)
    hiss[1000] = 1
    return hiss


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (np.zeros_like, "is silent"),
        (lambda x: x[:1000], "is too short"),
        (lambda x: x[:0], "is too short"),
        (lambda x: np.append(x, np.nan), "holds NaN"),
        (lambda x: np.stack([x, x]), "has the shape"),
        (lambda x: x * 2**20, "peaks at"),
    ],
)
def test_either_signal_is_refused_by_name(phrase, spoil, message):
    with pytest.raises(EarbenchError, match=f"The reference {message}"):
        scores(spoil(phrase[0]), phrase[1])
    with pytest.raises(EarbenchError, match=f"The processed signal {message}"):
        scores(phrase[0], spoil(phrase[1]))


def test_other_refusals(phrase):
    clean, noisy = phrase
    with pytest.raises(EarbenchError, match=r"0\.40 s, where the reference has 0\.80 s"):
        scores(clean, noisy[:6400])
    with pytest.raises(EarbenchError, match="sample rate 16 Hz"):
        scores(clean, noisy, rate_hz=16)
    with pytest.raises(EarbenchError, match="is at 8000 Hz, not at 16000 Hz"):
        scores(Signal(clean, 8000), noisy)
    with pytest.raises(EarbenchError, match="has the shape"):
        scores(clean, Signal([noisy, noisy], RATE_HZ))
    with pytest.raises(EarbenchError, match="too quiet"):
        scores(clean / 1e4, noisy)
    with pytest.raises(EarbenchError, match="without a hearing aid's gain"):
        scores(clean, noisy, amplified=True)
    with pytest.raises(EarbenchError, match="without the silence at its ends"):
        scores(click_in_hiss(clean), noisy, rate_hz=24_000)
    with pytest.raises(EarbenchError, match="too long"):
        scores(np.zeros(901 * 8000), noisy, rate_hz=8000)


# From pyclarity 0.9.0, with equalisation 1 and 2: the index, and its four raw values.
@pytest.mark.parametrize(
    ("amplified", "expected"),
    [
        (False, (0.3334, 0.7043, 0.8539, 0.7417, 0.5569)),
        (True, (0.4052, 0.7251, 0.8949, 0.9579, 0.7321)),
    ],
)
def test_haaqi_and_its_parts_equal_an_independent_implementation(shared, amplified, expected):
    music = soundfile.read(shared / "reference/music/test/army-strings_brahms.flac", 2 * RATE_HZ)[0]
    clipped = 4 * music.clip(-0.05, 0.05)
    got = haaqi(reference=music, processed=clipped, rate_hz=RATE_HZ, audiogram=N3, amplified=amplified)
    assert (got.value, *vars(got).values()) == pytest.approx(expected, abs=0.001)
