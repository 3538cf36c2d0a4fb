"""The nerve's metrics as users call them, against values from CARFAC's own rates (../shared/reference/nerve)."""

import shutil
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.signal import resample_poly

import earbench
from earbench import EarbenchError, Signal
from earbench.evaluation.nerve import POPULATION, Ear, comparison, kernels
from earbench.stimuli.fibres import NORMAL_FIBRES
from earbench.stimuli.material import BUILT_IN_SPEECH
from earbench.stimuli.phonemes import CLASSES

pytestmark = pytest.mark.usefixtures("in_process")
PROFILES = ["13,3,3", "13,0,0", "10,0,0", "7,0,0"]
RECORDING = BUILT_IN_SPEECH / "synthetic-cori-1.flac"


@pytest.fixture(scope="module")
def speech():
    signal = earbench.read_audio(RECORDING, 100).resampled(16000)
    return signal.amplified(70 - signal.level_db_spl)


@pytest.fixture
def heard_s(monkeypatch):
    """Lists the length of all that any ear hears."""
    lengths_s, listen = [], kernels.listen

    def counting(ear, sound, *rest):
        lengths_s.append(len(sound) / 32000)
        listen(ear, sound, *rest)

    monkeypatch.setattr(kernels, "listen", counting)
    return lengths_s


def left_values(scores):
    assert scores["value"].notna().all(), set(scores["problem"])
    return scores[scores["channel"] == "left"].set_index(["condition", "listener", "metric"])["value"]


@pytest.mark.parametrize("name", ["ls1089m_134686-0007", "ls1188m_133604-0013", "ls121f_121726-0004"])
def test_files_with_phonemes_score_as_the_reference_despite_a_delay(shared, write, name):
    samples = earbench.read_audio(shared / f"corpus/speech/test/{name}.flac", 94).pascals[0]
    samples = samples * 0.05 / resample_poly(samples, 2, 1).std()
    reference = write("clean/a.wav", samples)
    shutil.copy(shared / f"reference/nerve/{name}.phn", reference.with_suffix(".phn"))
    processed = [write(f"{db}/a.wav", np.r_[np.zeros(37), samples * 10 ** (db / 20)]) for db in (0, 15)]
    scores = earbench.score(
        reference=reference,
        processed=processed,
        metrics=["nrmse", "nsim"],
        audiogram=["Normal", "Slope35", "Flat35", "N3"],
        fibres=PROFILES,
        full_scale_db_spl=70 - 20 * np.log10(0.05),
    )
    values = left_values(scores).sort_index()
    for row in pd.read_csv(shared / "reference/nerve/speech.csv").query("file == @name").itertuples():
        own = values[str(row.gain_db), f"{row.audiogram} fibres {row.high},{row.medium},{row.low}"]
        expected = {"nrmse": row.nrmse, "nrmse_channels": row.nrmse_channels, "nsim": row.nsim}
        expected |= {f"nrmse_{kind}": getattr(row, kind) for kind in CLASSES if getattr(row, kind) >= 0}
        expected["nrmse_output_db_spl"] = 70 + row.gain_db
        assert own.to_dict() == pytest.approx(expected, abs=0.01)
        assert own["nsim"] == pytest.approx(row.nsim, abs=1e-4)


def test_every_value_has_the_output_level_beside_it(speech):
    scores = earbench.score(
        reference=speech, processed=speech.amplified(12), metrics=["nrmse", "nsim"], audiogram="N3"
    )
    notes = scores.loc[scores["metric"] != "nrmse_output_db_spl", "note"]
    assert len(notes) == 9 and notes.str.contains("output is at 82.0 dB SPL").all()


def test_the_better_ear_has_the_lower_error(speech):
    scores = earbench.score(
        reference=speech, processed=speech, metrics=["nrmse"], audiogram="left: N3 right: normal"
    )
    values = scores[scores["metric"] == "nrmse"].set_index("channel")["value"]
    assert values["left"] > 10 and values["right"] == values["better_ear"] == 0


def test_the_reference_is_heard_once_and_one_run_serves_all_fibres_metrics_and_ears(speech, heard_s):
    earbench.score(
        reference=speech.amplified(1),
        processed={"soft": speech, "loud": speech.amplified(10)},
        metrics=["nrmse", "nsim"],
        audiogram=["N3", "Slope35"],
        fibres=PROFILES,
    )
    assert sum(heard_s) == pytest.approx((1 + 2 * 2) * speech.duration_s)


@pytest.mark.parametrize("rate_hz", [16000, 44100])
def test_a_long_sound_scores_in_pieces_as_it_would_whole(speech, rate_hz):
    long = Signal(np.resize(speech.resampled(rate_hz).pascals, round(17.3 * rate_hz)), rate_hz)
    normal, impaired = Ear().respond(long).population, Ear("N3", "7,0,0").respond(long).population
    expected = 100 * np.sqrt(np.mean((impaired - normal) ** 2, dtype=float)) / normal.max()
    value = earbench.metrics.nrmse(reference=long, processed=long, audiogram="N3", fibres=(7, 0, 0))
    assert value == pytest.approx(expected, rel=1e-5)


def test_memory_does_not_follow_the_length_of_the_response(speech, monkeypatch):
    monkeypatch.setattr(comparison, "_KEPT_PIECES", 1)
    peaks = []
    for duration_s in (9, 19):
        long = speech.with_pascals(np.resize(speech.pascals, duration_s * speech.rate_hz))
        tracemalloc.start()
        comparison.NormalResponse(long).compare(long, earbench.read_hearing("N3").left, [NORMAL_FIBRES])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # The neurograms of those further 10 s would take 200 MB.
    assert peaks[1] - peaks[0] < 15e6


def test_a_corpus_in_memory_does_not_keep_its_responses(speech):
    corpus = [speech.excerpt(start, 16000) for start in range(8)]
    tracemalloc.start()
    for sentence in corpus:
        earbench.metrics.nrmse(reference=sentence, processed=sentence, audiogram="N3", align=False)
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 40e6  # Each response takes 10 MB.


def test_lost_fibres_alone_scale_the_response(speech):
    """Half of each class fires half as often, so the error is half the normal response."""
    normal = Ear().respond(speech, frame_samples=1)
    scores = earbench.score(
        reference=speech, processed=speech, metrics=["nrmse"], audiogram="normal fibres 6.5,1.5,1.5"
    )
    values = left_values(scores).droplevel([0, 1])
    for row, rates in {"nrmse": normal.population, "nrmse_channels": normal.neurogram[:, POPULATION]}.items():
        assert values[row] == pytest.approx(50 * np.sqrt(np.mean(rates**2, dtype=float)) / rates.max(), 1e-4)


def test_a_table_is_resumed_and_follows_a_change_of_phonemes_or_fibres(tmp_path, heard_s):
    recording = shutil.copy(RECORDING, tmp_path / "a.flac")

    def classes_scored(phonemes, fibres=None):
        (tmp_path / "a.phn").write_text(phonemes)
        heard_s.clear()
        scores = earbench.score(
            reference=recording,
            processed=recording,
            metrics=["nrmse"],
            audiogram="N3",
            fibres=fibres,
            full_scale_db_spl=96,
            out=tmp_path / "scores.csv",
        )
        return {row.removeprefix("nrmse_") for row in scores["metric"]} & set(CLASSES), bool(heard_s)

    end = earbench.read_audio(recording, 96).sample_count
    assert classes_scored(f"0 9000 s\n9000 {end} aa") == ({"fricative", "vowel"}, True)
    assert classes_scored(f"0 9000 s\n9000 {end} aa") == ({"fricative", "vowel"}, False)
    assert classes_scored(f"0 9000 m\n9000 {end} aa") == ({"nasal", "vowel"}, True)
    assert classes_scored(f"0 9000 m\n9000 {end} aa", "7,0,0") == ({"nasal", "vowel"}, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": ["nrmse"]}, "Give `audiogram`"),
        ({"metrics": ["nsim"], "audiogram": "N3", "full_scale_db_spl": None}, "full_scale_db_spl"),
        ({"metrics": ["haspi"], "audiogram": "N3", "fibres": "7,0,0"}, "no effect"),
        ({"metrics": ["nrmse"], "audiogram": "N3", "fibres": "7,0"}, "three counts"),
        ({"metrics": ["nrmse"], "audiogram": "N3", "fibres": []}, "three counts"),
    ],
)
def test_what_cannot_be_scored_is_refused(options, message):
    with pytest.raises(EarbenchError, match=message):
        earbench.score(reference=RECORDING, processed=RECORDING, **{"full_scale_db_spl": 96} | options)
