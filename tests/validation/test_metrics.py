"""Each metric against the peers' numbers in expected/, or against a value from analysis."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

import earbench
from earbench.evaluation.sii import sii_from_spectra
from tests.scoring import in_process  # noqa: F401
from tests.validation import sounds

EXPECTED = Path(__file__).parent / "expected"
SCORES = pd.read_csv(EXPECTED / "metrics.csv")
# The ear's model adds random noise. pyclarity's HASQI lacks the published basal shift, which is worth up to 0.007.
TOLERANCES = {
    "haspi": 0.005,
    "hasqi": 0.01,
    "haaqi": 0.001,
    "mbstoi": 0.001,
    "pesq_wb": 1e-4,
    "pesq_nb": 1e-4,
}

pytestmark = pytest.mark.usefixtures("in_process")


def typed(audiogram):
    thresholds = zip(sounds.AUDIOGRAM_HZ, sounds.AUDIOGRAMS_DB_HL[audiogram], strict=True)
    return " ".join(f"{frequency_hz}:{db_hl}" for frequency_hz, db_hl in thresholds)


def listener_of(pair):
    return {
        "audiogram": typed((sounds.PAIRS | sounds.TUNES)[pair][-1]),
        "full_scale_db_spl": sounds.FULL_SCALE_DB_SPL,
    }


def written(folder, rate_hz=sounds.RATE_HZ, **signals):
    for name, samples in signals.items():
        soundfile.write(folder / f"{name}.wav", samples.T, rate_hz, "DOUBLE")
    return {name: folder / f"{name}.wav" for name in signals}


def score(folder, metric, reference, processed, rate_hz=sounds.RATE_HZ, **options):
    files = written(folder, rate_hz, reference=reference, processed=processed)
    table = earbench.score(**files, metrics=[metric], out=folder / "scores.csv", **options)
    return table["value"].iloc[-1]


@pytest.mark.parametrize("row", list(SCORES.itertuples()), ids=list(SCORES["metric"] + " " + SCORES["pair"]))
def test_a_score_equals_the_peers(row, tmp_path):
    options = listener_of(row.pair) if row.metric in ("haspi", "hasqi", "haaqi") else {}
    signals = sounds.binaural_pair(row.pair) if row.metric == "mbstoi" else sounds.pair(row.pair)
    value = score(tmp_path, row.metric, *signals, **options)
    assert value == pytest.approx(row.value, abs=TOLERANCES.get(row.metric, 1e-8)), row.peer


@pytest.mark.parametrize("name", sounds.PAIRS)
def test_hasqi_without_the_basal_shift_is_much_closer_to_the_peers(name, tmp_path, monkeypatch):
    monkeypatch.setattr("earbench.evaluation.auditory.reference._HASQI_SHIFT", 0.0)
    value = score(tmp_path, "hasqi", *sounds.pair(name), **listener_of(name))
    assert [value] == pytest.approx(
        list(SCORES.query("pair == @name and metric == 'hasqi'")["value"]), abs=0.001
    )


@pytest.mark.parametrize("name", ["cori-1", "john-2", "ljspeech-6"])
def test_the_snr_is_the_one_that_was_mixed(name, tmp_path):
    # The mix is by standard deviation, which leaves out the noise's small offset.
    assert score(tmp_path, "snr", *sounds.pair(name)) == pytest.approx(sounds.PAIRS[name][0], abs=0.01)


def test_the_sii_weighted_snr_of_equal_spectra_is_their_ratio(tmp_path):
    """Speech that is played backwards has the same long-term spectrum, so every band has the same SNR."""
    speech = np.r_[np.zeros(8000), sounds.speech("cori-1"), np.zeros(8000)]
    noise = speech[::-1] * 10 ** (-7 / 20)
    files = written(tmp_path, plus=speech + noise, minus=speech - noise)
    table = earbench.invert(**files, out=tmp_path / "snr.csv", align=False)
    assert table["sii_snr_db"][0] == pytest.approx(7, abs=0.05)


@pytest.mark.parametrize(
    "case", json.loads((EXPECTED / "sii.json").read_text()), ids=lambda case: case["name"]
)
def test_the_sii_equals_the_peers(case):
    spectra = {name: case[name] for name in ("speech_db", "noise_db", "thresholds_db_hl")}
    assert sii_from_spectra(**spectra) == pytest.approx(case["sii"], abs=1e-6), case["peer"]


@pytest.mark.parametrize("audiogram", ["mild", "moderate", "severe"])
def test_nal_rp_gives_tones_the_peers_gain(audiogram, tmp_path):
    """pyclarity's NALR has the overall gain of NAL-RP. Either program's filter rounds the curve's corners."""
    expected = pd.read_csv(EXPECTED / "nal.csv").query("audiogram == @audiogram")
    time_s = np.arange(2 * sounds.RATE_HZ) / sounds.RATE_HZ
    tones = np.sin(2 * np.pi * np.outer(expected["frequency_hz"], time_s)).sum(axis=0) / 10_000
    source = written(tmp_path, tones=tones)["tones"]
    earbench.process(source, tmp_path / "aided.wav", processor="nal_rp", audiogram=typed(audiogram))
    aided = soundfile.read(tmp_path / "aided.wav")[0]
    before, after = (np.fft.rfft(x[sounds.RATE_HZ :])[expected["frequency_hz"]] for x in (tones, aided))
    assert list(20 * np.log10(abs(after / before))) == pytest.approx(list(expected["gain_db"]), abs=0.3)
