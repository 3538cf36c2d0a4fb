"""One pair at a time, through `earbench.score`."""

import sys

import numpy as np
import pandas as pd
import pytest
from scipy.signal import resample_poly

import earbench
from earbench.errors import EarbenchError, MissingExtraError
from earbench.evaluation import metrics
from earbench.evaluation.metrics import METRICS
from earbench.evaluation.metrics.registry import resolve_metrics
from tests.conftest import require

ALL = "snr,si_sdr,stoi,estoi,pesq_wb,pesq_nb"


@pytest.fixture
def scored(write, tmp_path, in_process):
    def score_pair(reference, processed, names, rates=(16000, 16000), **options):
        out = tmp_path / "scores.csv"
        out.unlink(missing_ok=True)
        clean, other = write("clean/a.wav", reference, rates[0]), write("aid/a.wav", processed, rates[1])
        table = earbench.score(reference=clean, processed=other, metrics=names, out=out, **options)
        assert (table["value"].isna() == (table["problem"] != "")).all()
        return table.set_index("metric")

    return score_pair


def test_stoi_and_estoi_equal_the_authors_code(scored, sample, shared):
    x, n = sample
    delayed = np.concatenate([np.zeros(96), x[:-96]])
    cases = {"pair": x + n, "noise_x0.25": x + 0.25 * n, "noise_x2": x + 2 * n, "clean_delay_96": delayed}
    for row in pd.read_csv(shared / "reference/stoi/octave_reference.csv").itertuples():
        table = scored(x, cases[row.case], "stoi,estoi", (row.fs_passed,) * 2, align="delay" not in row.case)
        assert list(table["value"]) == pytest.approx([row.stoi, row.estoi], abs=1e-12)


def test_pesq_equals_the_published_sample(scored, sample):
    x, n = sample
    values = scored(x, x + n, "pesq_wb,pesq_wb_c2,pesq_nb")["value"].to_dict()
    assert values == pytest.approx(
        {"pesq_wb": 1.0832337, "pesq_wb_c2": 1.5128042, "pesq_nb": 1.6072081}, abs=1e-6
    )


def test_a_pesqc2_that_was_built_for_numpy_1_says_how_to_build_it(scored, sample, monkeypatch, tmp_path):
    require("pesqc2")
    (tmp_path / "pesqc2.py").write_text("raise ImportError('numpy.core.multiarray failed to import')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "pesqc2")
    problem = scored(sample[0], sum(sample), "pesq_wb_c2").at["pesq_wb_c2", "problem"]
    assert "does not load" in problem and "--no-build-isolation" in problem


def test_snr_and_si_sdr_are_analytic_for_orthogonal_noise(scored, sample):
    x, n = (part - part.mean() for part in sample)
    n = n - x * (n @ x) / (x @ x)
    n *= np.sqrt(0.1 * (x @ x) / (n @ n))
    values = scored(x, 0.5 * (x + n), "snr,si_sdr")["value"]
    assert list(values) == pytest.approx([-10 * np.log10(0.25 + 0.25 * 0.1), 10], abs=1e-9)


@pytest.mark.parametrize(("speech_s", "pause_s"), [(0, 0), (0.02, 0), (0.25, 0), (0.25, 2)])
def test_too_little_speech_has_no_value(scored, sample, speech_s, pause_s):
    x = np.pad(sample[0][8000 : 8000 + round(speech_s * 16000)], (0, pause_s * 16000))
    assert scored(x, x, ALL)["problem"].str.contains("too short").all()


def test_stoi_never_gives_its_stand_in_value(scored, sample):
    x = sample[0][8000:13600]
    assert scored(x, x, "stoi,estoi")["problem"].str.contains("too short").all()


@pytest.mark.parametrize(
    "silence", [0.0, 0.3, np.array([0, 1, 0, -1, 1]) / 2**15], ids=["zero", "dc", "dither"]
)
def test_silence_is_named(scored, sample, silence):
    x = sample[0]
    assert scored(np.resize(silence, len(x)), x, ALL)["problem"].str.contains("reference is silent").all()
    assert scored(x, np.resize(silence, len(x)), ALL)["problem"].str.contains("signal is silent").all()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_sample_costs_only_its_channel(scored, sample, bad):
    x = sample[0]
    processed = np.c_[x, x]
    processed[5, 1] = bad
    left, right = scored(x, processed, "stoi").itertuples()
    assert left.value == pytest.approx(1)
    assert "NaN" in right.problem


@pytest.mark.parametrize("delay", [128, -128, 6400])
def test_delay_is_found_removed_and_reported(scored, sample, delay):
    x = sample[0]
    moved = np.pad(x, 8000)[8000 - delay :][: len(x)]
    table = scored(x, moved, "stoi,snr")
    assert list(table["value"]) == pytest.approx([1, 100])
    assert (table["delay_ms"] == delay / 16).all()


def test_a_truncated_file_is_not_scored_on_what_is_left(scored, sample):
    x = sample[0]
    assert "covers 1.50 s" in scored(x, x[:24000], "stoi").at["stoi", "problem"]
    assert scored(x, x[:-300], "stoi").at["stoi", "value"] == pytest.approx(1)


@pytest.mark.parametrize("rates", [(44100, 44100), (16000, 48000), (48000, 16000)])
def test_rates_are_read_from_the_files(scored, sample, rates):
    x, n = sample
    clean, noisy = (resample_poly(s, rate, 16000) for s, rate in zip((x, x + n), rates, strict=True))
    table = scored(clean, np.pad(noisy, (rates[1] // 100, 0)), "stoi,pesq_nb", rates)
    # The published values at 16 kHz; the two conversions lose a little just below 8 kHz.
    assert list(table["value"]) == pytest.approx([0.6739, 1.6072], abs=0.003)
    assert (table["delay_ms"] == 10).all()


def test_wideband_pesq_is_refused_for_narrowband_audio(scored, sample):
    x = resample_poly(sample[0], 1, 2)
    table = scored(x, x, "pesq_wb,pesq_nb", (8000, 8000))
    assert "pesq_nb" in table.at["pesq_wb", "problem"]
    assert table.at["pesq_nb", "value"] == pytest.approx(require("pesq").pesq(8000, x, x, "nb"))


def test_each_channel_is_scored_and_named(scored, sample):
    x, n = sample
    table = scored(np.c_[x, x], np.c_[x + n, x + 0.25 * n], "stoi")
    assert dict(zip(table["channel"], table["value"], strict=True)) == pytest.approx(
        {"left": 0.673917789533131, "right": 0.934418242567272}
    )
    assert "2 channels" in scored(np.c_[x, x], np.c_[x, x, x], "stoi")["problem"].iloc[0]


def test_estoi_repeats_and_leaves_the_global_generator_alone(scored, sample):
    x = sample[0]
    gated = x * (np.arange(len(x)) < 24000)
    before = np.random.get_bit_generator().state["state"]
    first = scored(x, gated, "estoi").at["estoi", "value"]
    after = np.random.get_bit_generator().state["state"]
    assert before["pos"] == after["pos"] and (before["key"] == after["key"]).all()
    np.random.random()  # noqa: NPY002
    assert scored(x, gated, "estoi").at["estoi", "value"] == first


def test_pesq_of_many_utterances_comes_from_segments(scored, sample):
    x, n = (resample_poly(part[8000:13000], 1, 2) for part in sample)
    clean, noisy = np.pad(x, (0, 2500)), np.pad(x + 0.1 * n, (0, 2500))
    row = scored(np.tile(clean, 64), np.tile(noisy, 64), "pesq_nb", (8000, 8000)).loc["pesq_nb"]
    assert "segments cut in pauses" in row["note"]
    # The package itself, on as many of the same utterances as it can hold.
    assert row["value"] == pytest.approx(
        require("pesq").pesq(8000, np.tile(clean, 16), np.tile(noisy, 16), "nb"), abs=0.05
    )


def test_names_are_resolved_or_refused(monkeypatch):
    assert [metric.name for metric in resolve_metrics("STOI, snr,stoi,")] == ["stoi", "snr"]
    with pytest.raises(EarbenchError, match="Did you mean 'estoi'"):
        resolve_metrics(["esstoi"])
    with pytest.raises(EarbenchError, match="No metric"):
        resolve_metrics([])
    monkeypatch.setattr(metrics, "find_spec", lambda package: None)
    with pytest.raises(MissingExtraError, match="pesq"):
        resolve_metrics(["pesq_wb"])


def test_every_row_is_described():
    assert all(metric.label for metric in METRICS.values())
    assert METRICS["sii_snr"].rows["sii_snr_error"] == ("Phase-inversion error", "dB", False)
