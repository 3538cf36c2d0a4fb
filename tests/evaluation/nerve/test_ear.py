"""The ear against CARFAC's own JAX code in double precision (../shared/reference/nerve), and against itself."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earbench import EarbenchError, Signal, read_hearing
from earbench.evaluation.nerve import POLES_HZ, POPULATION, RATE_HZ, Ear, NerveResponse
from earbench.evaluation.nerve.channels import damage_for
from earbench.stimuli.signal import pascals_at

UNIT_PASCALS = pascals_at(104)
ONE_FIBRE = [(1, 0, 0), (0, 1, 0), (0, 0, 1)]


@pytest.fixture(scope="module")
def oracle(shared):
    return shared / "reference/nerve"


def error_of(values, expected):
    return np.linalg.norm(values - expected) / np.linalg.norm(expected)


def tone(frequency_hz, level_db_spl):
    time_s = np.arange(6400) / RATE_HZ
    peaks = np.sqrt(2) * pascals_at(level_db_spl) * np.minimum(time_s / 0.01, 1)
    return Signal(peaks * np.sin(2 * np.pi * frequency_hz * time_s), RATE_HZ)


def noise(count, rate_hz=RATE_HZ, seed=0):
    return Signal(np.random.default_rng(seed).normal(0, pascals_at(75), count), rate_hz)


def test_channels_and_damage_are_the_references(oracle):
    channels = pd.read_csv(oracle / "channels.csv")
    np.testing.assert_allclose(POLES_HZ, channels["pole_hz"], rtol=1e-6)
    assert list(range(77))[POPULATION] == list(channels.query("in_population == 1")["channel"])
    for name, rows in pd.read_csv(oracle / "ears.csv").groupby("audiogram"):
        expected = rows[["health", "attenuation_db"]].T
        np.testing.assert_allclose(damage_for(read_hearing(name).left), expected, atol=1e-5)


@pytest.mark.parametrize("audiogram", ["Normal", "Slope35", "Flat35", "N3"])
@pytest.mark.parametrize("probe", ["click", "step", "sam"])
def test_each_class_of_fibre_answers_a_probe_as_the_reference_does(oracle, probe, audiogram):
    probes = np.load(oracle / "probes.npz")
    sound = Signal(probes[f"{probe}_input"] * UNIT_PASCALS, RATE_HZ)
    for kind, fibres in enumerate(ONE_FIBRE):
        response = Ear(audiogram, fibres).respond(sound, frame_samples=1)
        assert error_of(response.population, probes[f"{probe}_{audiogram}_population"][:, kind]) < 1e-4
        if (name := f"{probe}_{audiogram}_rates") in probes:
            assert error_of(response.neurogram[:, ::10], probes[name][..., kind]) < 1e-4


def test_rates_for_tones_up_to_100_db_spl_are_the_references(oracle):
    for (name, fibre), rows in pd.read_csv(oracle / "tones.csv").groupby(["audiogram", "fibre"]):
        ear = Ear(name, ONE_FIBRE["HML".index(fibre)])
        rates = [
            ear.respond(tone(row.hz, row.db_spl), frame_samples=1600).neurogram[1:, row.channel].mean()
            for row in rows.itertuples()
        ]
        np.testing.assert_allclose(rates, rows["rate"], rtol=1e-4)


def threshold_db_spl(ear, frequency_hz):
    """The level that lifts the most responsive high-rate fibre 10 spikes/s above rest (Verhulst et al. 2018)."""
    low, high = 0, 150
    while high - low > 0.1:
        level = (low + high) / 2
        rates = ear.respond(tone(frequency_hz, level), frame_samples=1600).neurogram[1:].mean(axis=0)
        low, high = (low, level) if rates.max() > 60 else (level, high)
    return high


def test_thresholds_shift_by_the_audiogram():
    frequencies_hz = [500, 1000, 2000, 4000, 6000, 8000]
    healthy = np.array([threshold_db_spl(Ear("normal", ONE_FIBRE[0]), hz) for hz in frequencies_hz])
    np.testing.assert_allclose(healthy, [25.7, 20.6, 19.6, 24.1, 31.7, 42.0], atol=0.2)  # the reference's
    for name in ["Slope25", "Slope35", "Slope35_5", "Flat35", "N2", "N3", "N4", "S1", "S2", "S3"]:
        ear = Ear(name, ONE_FIBRE[0])
        shifts = [threshold_db_spl(ear, hz) for hz in frequencies_hz] - healthy
        np.testing.assert_allclose(shifts, ear.audiogram.at(frequencies_hz), atol=3, err_msg=name)


def test_the_gradient_is_that_of_automatic_differentiation(oracle):
    stored = np.load(oracle / "gradient.npz")
    target = stored["target"]
    response, reverse = Ear("N3", "10,0,0").trace(stored["input"] * UNIT_PASCALS, RATE_HZ, 32)
    errors = (response.population - target) / target.max()
    assert np.mean(errors**2) == pytest.approx(stored["loss"], rel=1e-4)
    slopes = NerveResponse(2 * errors / target.max() / len(errors), 0 * response.neurogram)
    assert error_of(reverse(slopes) * UNIT_PASCALS, stored["gradient"]) < 1e-3


@given(
    st.sampled_from([16000, 22050, 32000, 44100]),
    st.integers(700, 1500),
    st.sampled_from([1, 7, 32]),
    st.sampled_from(["N2", "N3 fibres 1k:13,3,3 8k:7,0,0"]),
)
def test_the_gradient_of_both_outputs_is_their_slope_at_any_rate_and_length(rate_hz, count, frame, hearing):
    ear, pascals, random = Ear(hearing), noise(count, seed=count).pascals[0], np.random.default_rng(count)
    response, reverse = ear.trace(pascals, rate_hz, frame)
    slopes = NerveResponse(*(random.normal(0, 1 / part.std(), part.shape) for part in response))
    gradient = reverse(slopes).astype(float)
    step = gradient * 0.0005 * pascals.std() / gradient.std()
    above, below = (ear.trace(pascals + way * step, rate_hz, frame)[0] for way in (1, -1))
    rise = sum(((a - b) * slope).sum() for a, b, slope in zip(above, below, slopes, strict=True))
    assert rise / 2 == pytest.approx(gradient @ step, rel=5e-3)


def test_silence_leaves_each_place_at_the_spontaneous_rate_of_its_own_fibres():
    response = Ear("N3", {1000: (13, 3, 3), 4000: (7, 0, 0)}).respond(Signal(np.zeros(16000), 16000))
    expected = np.interp(np.log(POLES_HZ), np.log([1000, 4000]), [13 * 50 + 3 * 6 + 3, 7 * 50])
    np.testing.assert_allclose(response.neurogram, np.tile(expected, (1000, 1)), rtol=1e-4)
    np.testing.assert_allclose(response.population, expected[POPULATION].sum(), rtol=1e-4)


@pytest.mark.parametrize("audiogram", ["normal", "N7", "250:NR 8000:NR", "250:-20 8000:-20"])
def test_the_loudest_sound_leaves_rates_within_their_bounds(audiogram):
    square = np.sign(np.sin(np.arange(16000) * 0.1)) * pascals_at(150)
    rates = Ear(audiogram, ONE_FIBRE[0]).respond(Signal(square, RATE_HZ), frame_samples=1).neurogram
    assert rates.min() >= 0 and rates.max() <= 2000


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Ear("left: N3 right: N2"), "Give `side`"),
        (lambda: Ear(side="both"), "left or right"),
        (lambda: Ear().respond(np.zeros(100)), "Signal of one channel"),
        (lambda: Ear().respond(Signal(np.zeros((2, 100)), 16000)), "Signal of one channel"),
        (lambda: Ear().respond(noise(100), frame_samples=0), "from 1 up"),
        (lambda: Ear().respond(noise(100).amplified(100)), "Check its calibration"),
    ],
)
def test_what_an_ear_cannot_hear_is_refused(attempt, message):
    with pytest.raises(EarbenchError, match=message):
        attempt()
