import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import earbench
from earbench.cli.main import app
from earbench.errors import EarbenchError
from earbench.evaluation.scoring.scene_items import ScoredListener, score_scenes
from earbench.evaluation.sii import PROCEDURES, bandwidth_note, sii_from_spectra, sii_from_takes
from earbench.stimuli.audiogram_input import read_hearing
from earbench.stimuli.material import Recording
from earbench.stimuli.noises import RecordedNoise
from earbench.stimuli.pipeline import Condition
from earbench.stimuli.processors.registry import make_processor
from earbench.stimuli.scene import SceneRecipe
from earbench.stimuli.signal import Signal, pascals_at

FILE_NAMES = {"third_octave": "onethird", "critical": "critical", "equal": "equal", "octave": "octave"}
NORMAL, N3 = read_hearing("normal").left, read_hearing("N3").left


def shaped(spectrum_levels_db, procedure="third_octave", rate_hz=24000, seed=0):
    """Four seconds of noise with exactly these spectrum levels, flat within each band."""
    count = 4 * rate_hz
    band = np.searchsorted(PROCEDURES[procedure].edges_hz, np.fft.rfftfreq(count, 1 / rate_hz), "right")
    density = np.r_[0, 20e-6**2 * 10 ** (np.asarray(spectrum_levels_db) / 10), 0][band]
    phases = np.exp(2j * np.pi * np.random.default_rng(seed).random(len(band)))
    return np.fft.irfft(np.sqrt(density * rate_hz * count / 2) * phases, count)


def takes(speech, noise, rate_hz=24000):
    return {"plus": Signal(speech + noise, rate_hz), "minus": Signal(speech - noise, rate_hz)}


def test_the_cases_of_the_standard_and_its_committee(shared):
    cases = json.loads((shared / "reference/sii/cases.json").read_text())
    assert len(cases) >= 12
    for case in cases:
        value = sii_from_spectra(
            speech_db=case["speech"],
            noise_db=case["noise"],
            thresholds_db_hl=case["threshold"],
            procedure=case["method"].replace("onethird", "third_octave"),
            importance=case.get("importance"),
        )
        assert value == pytest.approx(case["expected_sii_c"], abs=1e-9), case["name"]
        assert case["expected_published"] in (None, round(value, 3)), case["name"]


@pytest.mark.parametrize("procedure", PROCEDURES)
def test_the_tables_are_the_standards(shared, procedure):
    table, bands = (
        pd.read_csv(shared / f"reference/sii/bands_{FILE_NAMES[procedure]}.csv"),
        PROCEDURES[procedure],
    )
    ours = (
        bands.centres_hz,
        bands.importance,
        bands.normal_speech_db,
        bands.internal_noise_db,
        bands.eardrum_gain_db,
    )
    np.testing.assert_array_equal(np.transpose(ours), table[["fi", "Ii", "normal", "Xi", "Fi"]])
    widths_db = table["Deltai"] if "Deltai" in table else 10 * np.log10(table["hi"] - table["li"])
    np.testing.assert_allclose(10 * np.log10(np.diff(bands.edges_hz)), widths_db, atol=0.03)


@given(
    procedure=st.sampled_from(list(PROCEDURES)),
    levels=st.tuples(st.floats(-50, 100), st.floats(-50, 100), st.floats(-10, 100)),
    worse_db=st.floats(0, 30),
)
def test_more_noise_or_more_loss_never_helps(procedure, levels, worse_db):
    speech, noise, loss = levels
    first, *worse = (
        sii_from_spectra(speech_db=speech, noise_db=noise + a, thresholds_db_hl=loss + b, procedure=procedure)
        for a, b in ((0, 0), (worse_db, 0), (0, worse_db))
    )
    assert all(0 <= value <= first + 1e-12 <= 1 + 1e-9 for value in worse)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"speech_db": [30] * 6}, "18 bands"),
        ({"noise_db": np.nan}, "noise_db is nan"),
        ({"thresholds_db_hl": PROCEDURES["third_octave"].centres_hz}, "thresholds_db_hl is 160"),
        ({"importance": 1}, "sum to 1"),
        ({"procedure": "octaves"}, "octave"),
    ],
)
def test_bad_spectra_are_refused(change, message):
    with pytest.raises(EarbenchError, match=message):
        sii_from_spectra(**{"speech_db": 30} | change)


def test_no_response_is_unheard():
    deaf = read_hearing("500:NR 4k:NR").left
    assert sii_from_spectra(speech_db=60, thresholds_db_hl=deaf) == 0


@pytest.mark.parametrize("procedure", PROCEDURES)
@pytest.mark.parametrize(("gain_db", "noise_db", "audiogram"), [(0, 20, NORMAL), (0, -20, N3), (25, 35, N3)])
def test_audio_of_known_spectra_gives_their_index(procedure, gain_db, noise_db, audiogram):
    speech_db = PROCEDURES[procedure].normal_speech_db + gain_db
    noises_db = noise_db + np.linspace(8, -8, len(speech_db))
    expected = sii_from_spectra(
        speech_db=speech_db, noise_db=noises_db, thresholds_db_hl=audiogram, procedure=procedure
    )
    sounds = takes(shaped(speech_db, procedure), shaped(noises_db, procedure, seed=1))
    assert 0.2 < expected < 0.8
    assert sii_from_takes(**sounds, audiogram=audiogram, procedure=procedure) == pytest.approx(
        expected, abs=0.001
    )


def test_the_open_ears_gain_is_taken_off_at_the_eardrum():
    bands = PROCEDURES["third_octave"]
    sounds = takes(shaped(bands.normal_speech_db + bands.eardrum_gain_db), 0)
    expected = sii_from_spectra(speech_db=bands.normal_speech_db, thresholds_db_hl=N3)
    assert sii_from_takes(**sounds, audiogram=N3, at_eardrum=True) == pytest.approx(expected, abs=0.001)
    assert sii_from_takes(**sounds, audiogram=N3) > expected + 0.05


def test_bands_above_half_the_rate_count_as_unheard():
    sounds = takes(shaped(PROCEDURES["third_octave"].normal_speech_db, rate_hz=8000), 0, 8000)
    missing = 0.0527 + 0.0364 + 0.0185
    assert sii_from_takes(**sounds, audiogram=NORMAL) == pytest.approx(1 - missing, abs=0.002)
    assert "11%" in bandwidth_note(8000, "third_octave")
    assert not bandwidth_note(16000, "third_octave")


@pytest.fixture
def recorded(write, tmp_path):
    """Takes of normal speech in white noise, with the right channel 20 dB up, at a full scale of 110 dB SPL."""
    speech, noise = shaped(PROCEDURES["octave"].normal_speech_db, "octave"), shaped([5] * 6, "octave", seed=1)

    def files(gains=(1, 10)):
        return {"out": tmp_path / "snr.csv"} | {
            name: write(f"{name}.wav", np.outer(take.pascals, gains) / pascals_at(110), 24000)
            for name, take in takes(speech, noise).items()
        }

    return files


@pytest.mark.parametrize(("gains", "right_gain_db", "better"), [((1, 10), 20, "right"), ((1,), 0, "left")])
def test_invert_gives_each_ear_and_the_better(recorded, gains, right_gain_db, better):
    files, hearing = recorded(gains), "left=N3; right=N4"
    options = [f"--{name}={file}" for name, file in files.items()]
    options += ["--audiogram", hearing, "--full-scale-db-spl", "110", "--sii-procedure", "octave"]
    result = CliRunner().invoke(app, ["invert", *options])
    expected = {
        ear: sii_from_spectra(
            speech_db=PROCEDURES["octave"].normal_speech_db + gain_db,
            noise_db=5 + gain_db,
            thresholds_db_hl=getattr(read_hearing(hearing), ear),
            procedure="octave",
        )
        for ear, gain_db in (("left", 0), ("right", right_gain_db))
    }
    values = pd.read_csv(files["out"]).set_index("channel")["sii"].to_dict()
    assert values == pytest.approx(expected | {"better_ear": expected[better]}, abs=0.001)
    assert f"SII {values['left']:.3f}" in result.output
    assert "sii" not in earbench.invert(**files)


@pytest.mark.parametrize(
    ("gains", "options", "message"),
    [
        ((1,), {"audiogram": "N3"}, "`full_scale_db_spl`"),
        ((1,), {"at_eardrum": True}, "`audiogram`"),
        ((1, 1, 1), {"audiogram": "N3", "full_scale_db_spl": 110}, "which ear"),
    ],
)
def test_invert_assumes_nothing(recorded, gains, options, message):
    with pytest.raises(EarbenchError, match=message):
        earbench.invert(**recorded(gains), **options)


@pytest.mark.usefixtures("in_process")
def test_a_study_gives_the_aided_index_in_noise_and_in_quiet(write, tmp_path):
    bands, hearing = PROCEDURES["third_octave"], read_hearing("N3")
    speech, noise = (
        Recording.at(write(f"{seed}.wav", shaped(bands.normal_speech_db, seed=seed), 24000))
        for seed in (0, 1)
    )
    level_db_spl = Signal(shaped(bands.normal_speech_db), 24000).level_db_spl
    recipes = [
        SceneRecipe(speech, masker, 3, level_db_spl, 24000, 0, seed=0, tail_s=0.01)
        for masker in (RecordedNoise(noise), None)
    ]
    gains = tmp_path / "gains.csv"
    gains.write_text("frequency_hz,50,80\n125,20,20\n8000,20,20\n")
    aid = Condition("aid", (make_processor("gain_table", {"file": gains}),))
    listeners = [ScoredListener("A", hearing)]
    table = score_scenes(recipes, [aid], ["sii"], tmp_path / "s.csv", cache=None, jobs=1, listeners=listeners)
    aided_db = bands.normal_speech_db + 20
    expected = [
        sii_from_spectra(speech_db=aided_db, noise_db=aided_db - snr_db, thresholds_db_hl=N3)
        for snr_db in (3, np.inf)
    ]
    values = table[table["channel"] == "better_ear"].sort_values("snr_db")["value"]
    assert list(values) == pytest.approx(expected, abs=0.003)
