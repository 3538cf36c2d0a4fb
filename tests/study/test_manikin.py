"""Real devices on a manikin, with a stand-in for both. Known SNRs come from speech and noise passed one at a time."""

import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import soundfile
from typer.testing import CliRunner

import earbench
from earbench.analysis.results import StudyResults
from earbench.analysis.sections.manikin import manikin_section
from earbench.cli.main import app
from earbench.errors import EarbenchError
from earbench.listening.calibration import rigs
from earbench.listening.playback.recorder import Tape
from earbench.stimuli.material import BUILT_IN_SPEECH, find_recordings
from earbench.stimuli.signal import Signal
from earbench.study.definition.study import Study
from earbench.study.manikin.played_takes import takes_of
from earbench.study.manikin.slots import manikin_for_report
from tests.rig import DEVICE, RATE_HZ, running, wait_for
from tests.stand_in import StandIn, cardioid

STUDY = """
[material]
items = 1
rate_hz = 16000
[scenes]
level_of = "noise"
snr_db = [-5, 0]
lead_in_s = 0.5
[layout]
ring = 3
[conditions."beam/on"]
device = "Blue aids, programme 2"
[listening]
rate_hz = 16000
"""
OPEN = StandIn(((1, 1, 1), (1, 1, 1)), delay_ms=4.2, rate_hz=16000, early_s=0.2)
BEAM = StandIn(cardioid([0, 120, 240], aims_deg=(0, 40)), rate_hz=16000, early_s=0.1)


def known_db(takes, device):
    scene = takes.feeds()
    return device.known_snrs_db(scene.speech.pascals, scene.noise.pascals, takes.rate_hz, scene.scored)


def calibrate(*full_scale_db_spl):
    readings = (70,) * len(full_scale_db_spl)
    rigs.store_calibration(
        "default",
        rigs.Calibration(
            date=rigs.now(),
            device=DEVICE,
            host_api="ALSA",
            full_scale_db_spl=full_scale_db_spl,
            readings_db_spl=readings,
        ),
    )


@pytest.fixture(autouse=True)
def _own_rigs(tmp_path, monkeypatch):
    monkeypatch.setenv("EARBENCH_RIGS", str(tmp_path / "rigs"))


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    """A study whose takes were exported, recorded under a recorder's own names, and imported."""
    study = tmp_path_factory.mktemp("manikin")
    (study / "study.toml").write_text(STUDY)
    earbench.manikin(study, export_to=study / "out")
    for folder in (study / "out/recordings").iterdir():
        for number, file in enumerate(sorted((study / "out/takes").iterdir(), reverse=True)):
            feeds, rate_hz = soundfile.read(file)
            ears = (OPEN if folder.name == "unaided" else BEAM).record(feeds.T, rate_hz, number)
            soundfile.write(folder / f"ZOOM000{number}.WAV", 0.5 * ears.T / np.abs(ears).max(), 16000)
    result = CliRunner().invoke(app, ["manikin", str(study), "--import", str(study / "out/recordings")])
    assert result.exit_code == 0, result.output
    return study


@pytest.fixture
def study(imported, tmp_path):
    return shutil.copytree(imported, tmp_path / "study")


def test_imported_recordings_give_the_known_benefit_of_a_directional_device(imported):
    table = pd.read_csv(imported / "manikin.csv").set_index(["condition", "snr_db"]).sort_index()
    for takes in takes_of(Study(imported)):
        rows = table.loc["beam/on", takes.snr_db]
        benefits_db = known_db(takes, BEAM) - known_db(takes, OPEN)
        assert benefits_db[0] > benefits_db[1] + 1 > 2
        assert rows["ear"].tolist() == ["left", "right"]
        assert rows["benefit_db"].tolist() == pytest.approx(benefits_db, abs=0.1)
        assert rows["sii_snr_db"].tolist() == pytest.approx(known_db(takes, BEAM), abs=0.1)


def test_exported_takes_have_the_studys_levels_on_the_scale_of_the_calibration_signal(imported):
    takes = takes_of(Study(imported))[0]
    feeds, _ = soundfile.read(imported / "out/takes" / takes.file_name)
    probes, _ = soundfile.read(imported / "out/calibration.wav")
    assert "Set each to read 70 dB SPL" in (imported / "out/instructions.txt").read_text()
    assert not probes[:80000, 1:].any()
    full_scale_db_spl = 70 - 20 * np.log10(probes[:80000, 0].std())
    plus, minus = (
        feeds[8000 + n * takes.series.period_s * 16000 :][: round(takes.series.measured_s * 16000)]
        for n in (0, 1)
    )
    noise, speech = (plus - minus) / 2, (plus + minus) / 2
    assert full_scale_db_spl + 20 * np.log10(noise.sum(axis=1).std()) == pytest.approx(65, abs=0.05)
    assert 58 < full_scale_db_spl + 20 * np.log10(speech[:, 0].std()) < 60  # with its pauses
    assert np.abs(speech[:, 1:]).max() < 1e-6


def test_a_recording_is_replaced_only_when_asked_and_the_earlier_one_stays(study):
    recordings, kept = study / "out/recordings", study / "data/manikin/unaided"
    before = {file.name: file.read_bytes() for file in kept.glob("*.wav")}
    samples, rate_hz = soundfile.read(file := recordings / "unaided/ZOOM0000.WAV")
    soundfile.write(file, samples / 2, rate_hz)
    with pytest.raises(EarbenchError, match=r"(?s)1 recording refused.*add `again=True`"):
        earbench.manikin(study, import_from=recordings / "unaided")
    assert {file.name: file.read_bytes() for file in kept.glob("*.wav")} == before
    earbench.manikin(study, import_from=file, again=True)
    [earlier] = (kept / "earlier").glob("*.wav")
    assert earlier.read_bytes() in before.values()
    shutil.copy(file, file.with_name("copy.wav"))
    with pytest.raises(EarbenchError, match="also holds"):
        earbench.manikin(study, import_from=file.parent, again=True)


def test_recordings_of_older_scenes_are_refused(study):
    (study / "study.toml").write_text("seed = 2\n" + STUDY)
    with pytest.raises(EarbenchError, match="scenes have changed"):
        earbench.manikin(study, import_from=study / "out/recordings/unaided/ZOOM0000.WAV")
    table = pd.read_csv(study / "manikin.csv")
    assert table["problem"].str.contains("another version").all() and table["sii_snr_db"].isna().all()
    assert "another version" in section_of(study).cautions[0]


def section_of(study):
    conditions = pd.DataFrame({"condition": ["beam/on"], "setting": ["BF"]})
    return manikin_section(manikin_for_report(Study(study)), StudyResults("", conditions, ("setting",)))


def test_the_section_has_conditions_by_snr_and_ear_and_no_benefit_without_the_open_ears(study):
    next((study / "data/manikin/unaided").glob("*_0dB_*.wav")).unlink()
    (study / "study.toml").write_text(STUDY.replace("programme 2", "programme 3"))
    section, stored = section_of(study), pd.read_csv(study / "manikin.csv")
    left, right = stored.query("condition == 'beam/on' and snr_db == -5")["benefit_db"]
    assert section.blocks[0].shown.to_dict("records") == [
        {
            "Condition": "beam/on",
            "Setting": "BF",
            "−5 dB, left": f"{left:.2f}†",
            "−5 dB, right": f"{right:.2f}†",
        }
        | {"0 dB, left": "–", "0 dB, right": "–"}
    ]
    assert "recorded as “Blue aids, programme 2”" in section.cautions[-1]


def test_a_study_with_only_manikin_recordings_has_a_report(study):
    page = earbench.report(study).read_text(encoding="utf-8")
    assert "Real devices on a manikin" in page and "The speech is synthetic." in page
    assert len(pd.read_csv(study / "report/manikin/benefit.csv")) == 4


def test_an_interrupted_series_goes_on_where_it_stopped(tmp_path, monkeypatch):
    (tmp_path / "study.toml").write_text(STUDY)
    with pytest.raises(EarbenchError, match="needs a calibrated ring"):
        earbench.manikin(tmp_path)
    calibrate(100, 100, 100)
    said, script = [], [OPEN, OPEN, BEAM, KeyboardInterrupt, StandIn(((1, 1, 1), (0, 0, 0))), BEAM]

    def record(parts):
        if (device := script.pop(0)) is KeyboardInterrupt:
            raise device
        return Signal(device.record(np.hstack([part.pascals for part in parts]), 16000), device.rate_hz)

    recorder = SimpleNamespace(record=record, input_name="stand-in", input_channels=[1, 2])
    monkeypatch.setattr("earbench.study.manikin.recording.Recorder", lambda *_: recorder)
    operator = SimpleNamespace(tell=said.append, ask=lambda _: "")
    with pytest.raises(KeyboardInterrupt):
        earbench.manikin(tmp_path, operator=operator)
    with pytest.raises(EarbenchError, match="right input is hardly louder"):
        earbench.manikin(tmp_path, operator=operator)
    table = earbench.manikin(tmp_path, operator=operator)
    assert table["benefit_db"].notna().tolist() == [True] * 8 and not script
    assert [sum(words in text for text in said) for words in ("Open ears", "Blue aids")] == [1, 3]
    assert len(list(tmp_path.glob("data/manikin/*/refused/*.wav"))) == 1


def test_takes_above_the_ceiling_are_not_exported(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY + "ceiling_db_spl = 64")
    with pytest.raises(EarbenchError, match="ceiling"):
        earbench.manikin(tmp_path, export_to=tmp_path / "out")
    assert not any((tmp_path / "out").iterdir())


def test_the_tape_plays_its_pieces_unbroken_and_notes_an_underrun_after_the_warm_up():
    frames = np.arange(1, 47, dtype=np.float32).reshape(23, 2)
    tape, out = Tape(np.split(frames, [5, 6, 17]), [1, 2], [2], rate_hz=10), np.ones((4, 7, 2), np.float32)
    for block, lost in zip(out, (True, False, False, False), strict=True):
        tape(block, block, 7, None, lost)  # a loop from the output to the input
    assert np.array_equal(out.reshape(-1, 2), np.pad(frames, [(0, 5), (0, 0)]))
    assert np.array_equal(tape.recorded, frames[:, 1:]) and not tape.broke_up
    tape.position = 7
    tape(out[0], out[0], 7, None, True)
    assert tape.broke_up


@pytest.mark.rig
def test_a_sound_card_plays_and_records_on_one_clock_and_ctrl_c_silences_it(tmp_path, sound_card):
    """The card's monitor stands in for the manikin: input 1 hears the loudspeaker ahead."""
    sentence, rate_hz = soundfile.read(find_recordings(BUILT_IN_SPEECH)[0].path)
    soundfile.write(tmp_path / "word.wav", sentence[: round(1.1 * rate_hz)], rate_hz)
    (tmp_path / "study.toml").write_text(
        STUDY.replace("items = 1", 'speech = "word.wav"')
        .replace("[-5, 0]", "0")
        .replace("ring = 3", "ring = 2")
        .replace("[listening]\nrate_hz = 16000", "")
    )
    calibrate(100, 106)
    command = [sys.executable, "-m", "earbench", "manikin", tmp_path, "--input-channels", "1"]
    with running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as series:
        series.stdin.write("\n\n")
        series.stdin.flush()
        wait_for(
            lambda: series.poll() is not None or any(tmp_path.glob("data/manikin/*/*.json")), "a recording"
        )
        assert series.poll() is None
        sound_card.forget()
        wait_for(lambda: sound_card.recording().any(), "the next device's takes")
        series.send_signal(signal.SIGINT)
        assert series.wait(30) != 0
    assert sound_card.recording().any(axis=1).sum() < 2 * RATE_HZ
    sound_card.wait_for_silence()
    unaided, beam = pd.read_csv(tmp_path / "manikin.csv").itertuples()
    [takes] = takes_of(Study(tmp_path))
    assert unaided.sii_snr_db == pytest.approx(known_db(takes, StandIn(((1, 0),)))[0], abs=0.15)
    assert (unaided.drift_ppm, beam.problem) == (0, "Not recorded yet.")
    recording, _ = soundfile.read(tmp_path / unaided.recording)
    played = sum(np.sum(part.pascals[0] ** 2) for part in takes.parts()) / 16000
    assert 10 * np.log10(np.sum(recording**2) / RATE_HZ / played) == pytest.approx(94 - 100, abs=0.1)
