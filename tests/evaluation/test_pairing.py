"""Delays that differ or change. Expected values: the pesq package, and the same sound without the fault."""

import numpy as np
import pytest
import soundfile
import soxr
from scipy import signal

import earbench
from earbench.evaluation.mbstoi import mbstoi
from earbench.stimuli.signal import Signal
from tests.conftest import require

RATE = 16000


@pytest.fixture
def scored(write, tmp_path, in_process):
    def score(reference, processed, names, rate_hz=RATE):
        out = tmp_path / "scores.csv"
        out.unlink(missing_ok=True)
        files = write("clean/a.wav", reference, rate_hz), write("aid/a.wav", processed, rate_hz)
        return earbench.score(reference=files[0], processed=files[1], metrics=names, out=out)

    return score


@pytest.fixture
def case(shared, tmp_path, in_process):
    def score(name, metrics):
        folder = shared / "cases" / name
        table = earbench.score(
            reference=folder / "clean", processed=folder / "out", metrics=metrics, out=tmp_path / "case.csv"
        )
        return table.set_index(["metric", "item"])

    return score


@pytest.fixture(scope="module")
def talk(shared):
    files = sorted((shared / "corpus/speech/test").glob("*.flac"))[::7][:9]
    return np.concatenate([soundfile.read(file)[0] for file in files])


def noisy(samples, snr_db=25):
    return samples + np.random.default_rng(0).normal(0, samples.std() * 10 ** (-snr_db / 20), samples.shape)


def slipped(samples, at, count):
    """With a gap of `count` samples, or a skip if it is negative."""
    return np.r_[samples[:at], np.zeros(max(count, 0)), samples[at - min(count, 0) :]]


@pytest.mark.parametrize("seed", range(10))
def test_pesq_equals_the_package_on_the_whole_signals(scored, talk, seed):
    random = np.random.default_rng(seed)
    count = 18 * RATE if seed == 0 else random.integers(3 * RATE, 12 * RATE)
    clean = np.roll(talk, random.integers(len(talk)))[:count]
    output = noisy(clean, random.uniform(10, 35))
    for _ in range(random.integers(4)):
        output = slipped(output, random.integers(len(output)), random.integers(-4000, 4000))
    output = slipped(output, 0, random.integers(-4000, 16000))
    output = output[: len(output) - random.integers(2) * random.integers(RATE)]
    values = scored(clean, output, "pesq_nb,pesq_wb").set_index("metric")["value"]
    for mode in ("nb", "wb"):
        assert values[f"pesq_{mode}"] == pytest.approx(
            require("pesq").pesq(RATE, clean, output, mode), abs=1e-3
        )


def test_pesq_counts_gaps_skips_and_lost_endings(case):
    expected = {"steady": 3.860, "gap": 3.492, "skip": 3.856, "tail": 2.768, "shorter": 2.344}
    values = case("pesq-cut-before-scoring", "pesq_nb").loc["pesq_nb", "value"]
    assert values.to_dict() == pytest.approx(expected, abs=1e-3)


def test_long_pesq_follows_a_gap_from_segment_to_segment(scored, talk):
    clean = np.r_[talk[: 4 * RATE], np.zeros(RATE // 4), talk[4 * RATE : 24 * RATE]]
    output = slipped(noisy(clean, 35), 4 * RATE + 2000, 4000)
    value = scored(clean, output, "pesq_nb")["value"].item()
    assert value == pytest.approx(require("pesq").pesq(RATE, clean, output, "nb"), abs=0.1)


def test_drift_is_removed_and_lost_samples_are_a_problem(case):
    table = case("changing-delay-unnoticed", "si_sdr,stoi")
    for metric, value, tolerance in (("si_sdr", 25.0, 0.25), ("stoi", 0.997, 5e-4)):
        rows = table.loc[metric]
        assert list(rows.loc[["steady", "drift_100ppm"], "value"]) == pytest.approx(
            [value] * 2, abs=tolerance
        )
        assert "+100.0 ppm" in rows.at["drift_100ppm", "note"]
        assert rows.at["steady", "note"] == ""
        assert "10.0 ms shorter" in rows.at["lost_10ms", "problem"]


@pytest.mark.parametrize(
    ("rate_hz", "ppm", "delay"), [(8000, -20, 0), (16000, 700, 333), (44100, -150, 9000)]
)
def test_any_steady_drift_is_removed(scored, talk, rate_hz, ppm, delay):
    clean = soxr.resample(talk[: 6 * RATE], RATE, rate_hz)
    output = soxr.resample(-slipped(noisy(clean, 20), 0, delay), 1, 1 + ppm * 1e-6, "VHQ")
    assert scored(clean, output, "si_sdr", rate_hz)["value"].item() == pytest.approx(20, abs=0.4)


@pytest.mark.parametrize("count", [1, -3, 48, -1000, 20000])
@pytest.mark.parametrize("at_s", [1.0, 4.2])
def test_a_slip_leaves_no_wrong_score(scored, talk, count, at_s):
    clean = talk[: 6 * RATE]
    table = scored(clean, slipped(noisy(clean), round(at_s * RATE), count), "si_sdr,stoi").set_index("metric")
    assert "delay changes" in table.at["si_sdr", "problem"]
    if abs(count) > 16:
        assert "delay changes" in table.at["stoi", "problem"]
    else:
        assert table.at["stoi", "value"] == pytest.approx(
            scored(clean, noisy(clean), "stoi")["value"][0], abs=1e-3
        )


def test_rooms_filters_and_echoes_are_no_change_of_delay(scored, talk):
    clean, random = talk[: 6 * RATE], np.random.default_rng(1)
    room = np.r_[1, 0.05 * random.standard_normal(8000) * np.geomspace(1, 1e-3, 8000)]
    low, high = (
        signal.sosfilt(signal.butter(4, 1000, kind, fs=RATE, output="sos"), clean) for kind in ("low", "high")
    )
    outputs = signal.fftconvolve(clean, room), low + np.roll(high, 100), clean + 0.9 * np.roll(clean, 2000)
    for output in (*outputs, noisy(clean, -15)):
        row = scored(clean, output, "si_sdr").iloc[0]
        assert (row["problem"], row["note"]) == ("", "")


def test_each_ear_has_its_own_delay_and_mbstoi_keeps_the_difference(scored, talk):
    clean = talk[: 3 * RATE]
    both, output = np.c_[clean, clean], np.c_[np.pad(noisy(clean), (0, 128)), np.pad(noisy(clean), (128, 0))]
    table = scored(both, output, "si_sdr,mbstoi").set_index("metric")
    assert list(table.loc["si_sdr", "value"]) == pytest.approx([25, 25], abs=0.1)
    assert list(table.loc["si_sdr", "delay_ms"]) == [0, 8]
    delay = round(table.at["mbstoi", "delay_ms"] * 16)
    as_heard = Signal(output[delay : delay + len(clean)].T, RATE)
    assert table.at["mbstoi", "value"] == pytest.approx(
        mbstoi(reference=Signal(both.T, RATE), processed=as_heard)
    )


def test_a_vocoder_has_no_false_delay(case):
    row = case("vocoder-false-delay", "stoi").iloc[0]
    assert (row["delay_ms"], row["value"]) == (0, pytest.approx(0.968, abs=5e-4))
