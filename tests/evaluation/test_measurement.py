"""Measurements of stand-ins whose answers are known from analysis."""

import math
from collections.abc import Callable

import numpy as np
import pytest
from scipy.signal import butter, fftconvolve, freqz, hilbert, lfilter

from earbench.errors import EarbenchError
from earbench.evaluation.measurement.bench import Bench, why_unmeasurable
from earbench.evaluation.measurement.dynamics import click_response, modulation_transfer, step_responses
from earbench.evaluation.measurement.gains import gain_by_frequency, input_output
from earbench.evaluation.measurement.polar import polar_pattern
from earbench.evaluation.measurement.suite import measure_all
from earbench.evaluation.measurement.timing import timing
from earbench.stimuli.audiogram_input import read_hearing
from earbench.stimuli.pipeline import Condition
from earbench.stimuli.processors.base import Processor
from earbench.stimuli.processors.device import RealDevice
from earbench.stimuli.processors.registry import make_processor
from earbench.stimuli.processors.user import ProcessedFolder
from earbench.stimuli.spatial.heads import Sphere

RATE_HZ = 16000


class StandIn(Processor):
    name = "stand_in"
    function: Callable

    def apply(self, signal, context):
        return signal.with_pascals(self.function(signal.pascals[0]))

    def fingerprint(self):
        return self.function.__name__


def bench_of(*steps, head=None):
    chain = tuple(step if isinstance(step, Processor) else StandIn(function=step) for step in steps)
    return Bench(Condition("c", chain).fitted_to(read_hearing("N3")), RATE_HZ, head)


def late(x, count=80):
    return np.r_[np.zeros(count), x[:-count]]


def block_gain(x):
    """Each block of 20 ms is scaled by its own level, which its first sample cannot yet know."""
    blocks = x.reshape(-1, 320)
    return (blocks / np.sqrt(blocks.std(axis=1, keepdims=True))).ravel()


def compressed(x, attack_s=1e-9, release_s=1e-9):
    """Two to one about 70 dB SPL, with the gain smoothed in dB every millisecond."""
    wanted_db = (70 - 20 * np.log10(np.abs(hilbert(x)) / np.sqrt(2) / 20e-6 + 1e-9)) / 2
    if attack_s > 1e-6:
        wanted_db = (70 - 10 * np.log10(np.mean(x.reshape(-1, 16) ** 2, axis=1) / 20e-6**2)) / 2
        for now in range(1, len(wanted_db)):
            pole = math.exp(-0.001 / (attack_s if wanted_db[now] < wanted_db[now - 1] else release_s))
            wanted_db[now] += pole * (wanted_db[now - 1] - wanted_db[now])
        wanted_db = np.repeat(wanted_db, 16)
    return x * 10 ** (wanted_db / 20)


def in_16_bits(x):
    rounded_by_a_transform = fftconvolve(x.astype(np.float32), np.float32([1, 0.2]))[: len(x)]
    return np.round(rounded_by_a_transform * 16384.0) / 16384


@pytest.mark.parametrize(
    ("function", "delay_ms", "look_ahead_ms"),
    [
        (late, 5, 0),
        (lambda x: -np.r_[x[48:], np.zeros(48)], -3, 3),
        (lambda x: x + 0.1 * np.r_[x[64:], np.zeros(64)], 0, 4),
        (block_gain, 0, 20),
        (lambda x: late(block_gain(x), 288), 18, 2),
        (lambda x: late(block_gain(x), 320), 20, 0),
        (lambda x: x / np.abs(x).max(), 0, math.inf),
        (in_16_bits, 0, 0),
        (lambda x: late(x) + 1e-4 * np.random.default_rng().standard_normal(len(x)), 5, 0),
        (lambda x: late(x) + 0.02 * np.random.default_rng().standard_normal(len(x)), 5, math.nan),
    ],
)
def test_delay_and_look_ahead(function, delay_ms, look_ahead_ms):
    expected = {"delay_ms": delay_ms, "look_ahead_ms": look_ahead_ms}
    assert timing(bench_of(function)) == pytest.approx(expected, abs=0.25, nan_ok=True)


def test_a_later_steps_delay_does_not_hide_a_networks_look_ahead():
    def network(x):
        return x + 0.1 * np.r_[x[504:], np.zeros(504)]

    bench = bench_of(network, *map(make_processor, ("camfit", "limiter")))
    row = measure_all([bench], responses=False)["timing"].iloc[0]
    assert (row["delay_ms"], row["look_ahead_ms"], row["latency_ms"]) == (10, 31.5, 41.5)


def test_the_whole_hearing_aid_has_the_10_ms_that_it_declares():
    bench = bench_of(*map(make_processor, ("mvdr", "wiener", "camfit", "limiter")), head=Sphere())
    row = measure_all([bench], responses=False)["timing"].iloc[0]
    assert (row["declared_delay_ms"], row["delay_ms"], row["look_ahead_ms"]) == (10, 10, 0)


def test_the_gain_of_a_filter_is_its_response_for_every_sound():
    coefficients = butter(1, 1000, fs=RATE_HZ)
    table = gain_by_frequency(bench_of(lambda x: late(10 * lfilter(*coefficients, x))), 80)
    response = freqz(*coefficients, table["frequency_hz"].to_numpy(float), fs=RATE_HZ)[1]
    np.testing.assert_allclose(table["gain_db"], 20 + 20 * np.log10(np.abs(response)), atol=0.8)


def test_gain_is_measured_at_the_stated_levels():
    table = gain_by_frequency(bench_of(lambda x: x / x.std() * 20e-6 * 10 ** (70 / 20)), 0)
    np.testing.assert_allclose(table["gain_db"], 70 - table["input_db_spl"], atol=0.3)


def test_input_output_curves_and_distortion():
    table = input_output(bench_of(compressed), 0).query("input_db_spl >= 45")  # clear of the Hilbert wrap
    np.testing.assert_allclose(table["output_db_spl"], 35 + table["input_db_spl"] / 2, atol=0.05)
    # Of x + x³ for a sine of peak a, the third harmonic is a³/4 and the tone a + 3a³/4.
    row = input_output(bench_of(lambda x: x + x**3), 0).query("frequency_hz == 500 and input_db_spl == 90")
    assert row["distortion_db"].item() == pytest.approx(20 * np.log10(0.2 / 1.6), abs=0.05)


@pytest.mark.parametrize("release_s", [0.1, 1.5])
def test_attack_and_release_follow_from_the_time_constants(release_s):
    table = step_responses(bench_of(lambda x: late(compressed(x, 0.02, release_s))), 80)
    times_ms = table.groupby("step")["settling_ms"].first()
    # The gain moves by 17.5 dB.
    assert times_ms["attack"] == pytest.approx(20 * math.log(17.5 / 3), abs=1.5)
    assert times_ms["release"] == pytest.approx(1000 * release_s * math.log(17.5 / 4), rel=0.02)


def test_a_drifting_output_has_no_attack_time():
    table = step_responses(bench_of(lambda x: x * 10 ** (-np.arange(len(x)) / RATE_HZ / 20)), 0)
    assert table["settling_ms"].isna().all()


def test_the_click_comes_out_at_the_delay():
    table = click_response(bench_of(lambda x: 2 * late(x)), 80)
    assert table.loc[table["pascals"] > 0, "time_ms"].tolist() == [5, 5.0625]
    assert table["pascals"].max() == pytest.approx(2 * 0.2828, abs=0.001)


def test_fast_compression_takes_the_root_of_the_envelope():
    phases = np.linspace(0, 2 * np.pi, 1000, endpoint=False)
    envelope = np.sqrt(1 + 0.5 * np.sin(phases))
    depth = 2 * np.mean(envelope * np.sin(phases)) / envelope.mean()
    np.testing.assert_allclose(modulation_transfer(bench_of(compressed), 0)["depth"], depth, rtol=0.01)
    np.testing.assert_allclose(modulation_transfer(bench_of(late), 80)["transfer_db"], 0, atol=0.01)


@pytest.mark.parametrize(
    ("pattern", "omni_share"), [("cardioid", 0.5), ("dipole", 0), ("hypercardioid", 0.25)]
)
def test_polar_patterns_are_those_of_theory_even_behind_a_compressor(pattern, omni_share):
    bench = bench_of(make_processor("fixed_beamformer", {"pattern": pattern}), make_processor("camfit"))
    table = polar_pattern(bench, 128).query("frequency_hz == 1000")
    theory = np.abs(omni_share + (1 - omni_share) * np.cos(np.radians(table["azimuth_deg"])))
    np.testing.assert_allclose(10 ** (table["gain_db"] / 20), theory, atol=0.05)


def test_an_adaptive_beamformer_turns_its_null_to_the_noise():
    table = polar_pattern(bench_of(make_processor("mvdr")), 128).query("frequency_hz == 2000")
    deepest_deg = table.loc[table["gain_db"].idxmin(), "azimuth_deg"]
    assert min(deepest_deg, 360 - deepest_deg) == pytest.approx(135, abs=10)


def test_a_head_shades_the_far_side_and_leaves_the_gain_from_ahead_alone():
    bench = bench_of(make_processor("unprocessed"), head=Sphere())
    gains_db = (
        polar_pattern(bench, 0).query("frequency_hz == 4000").set_index(["channel", "azimuth_deg"])["gain_db"]
    )
    assert gains_db["left", 90] > 2 > -2 > gains_db["right", 60]
    np.testing.assert_allclose(gain_by_frequency(bench, 0)["gain_db"], 0, atol=1e-6)


def test_what_cannot_be_measured_says_why_and_a_failure_is_a_row(tmp_path):
    def broken(x):
        raise EarbenchError("It broke.")

    steps = [ProcessedFolder(folder=tmp_path, full_scale_db_spl=100), make_processor("ideal_wiener"), broken]
    rows = measure_all([*map(bench_of, steps), bench_of(np.zeros_like)])["timing"]
    assert rows["delay_ms"].isna().all()
    assert "recordings" in rows.at[0, "not_measurable"] and "clean speech" in rows.at[1, "not_measurable"]
    assert "real device" in why_unmeasurable(Condition("c", (RealDevice(instruction="Programme 1"),)))
    assert rows["problem"].tolist() == ["", "", "It broke.", "Its output for speech is silent."]


def test_a_kept_result_is_not_measured_again(tmp_path):
    calls = []

    def counting(x):
        calls.append(len(x))
        return x / np.abs(x).max()

    first = measure_all([bench_of(counting)], responses=False, cache=tmp_path)["timing"]
    calls.clear()
    assert first.equals(measure_all([bench_of(counting)], responses=False, cache=tmp_path)["timing"])
    assert not calls
    assert measure_all([bench_of(late)], responses=False, cache=tmp_path)["timing"].at[0, "delay_ms"] == 5
