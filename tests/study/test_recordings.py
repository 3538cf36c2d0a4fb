"""Recordings of simulated listeners. One listener's signals are written again as many recorders would give them."""

import json
import shutil
import sqlite3
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from scipy.interpolate import CubicSpline

import earbench
from earbench.analysis.plan import Plan
from earbench.listening.session.panel import Panel
from earbench.listening.trials import Void
from earbench.physiology.choices import EegChoices
from earbench.physiology.formats.opening import open_recordings
from earbench.physiology.simulated import write_bdf
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.study import Study
from earbench.study.listeners.each_listener import for_each_listener
from earbench.study.recordings.heard_trials import delay_s
from earbench.study.recordings.reported import recorded_in
from earbench.study.reporting.codebook import UNEXPLAINED
from tests.conftest import require
from tests.physiology.files import write_asc, write_brainvision, write_edf, write_xdf
from tests.study.attention_study import attention_study

mne = require("mne")
RATE_HZ = 500


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    folder = attention_study(tmp_path_factory.mktemp("recorded"))
    earbench.simulate(folder, 4)
    return folder


@pytest.fixture
def study(simulated, tmp_path):
    """With only the first two listeners."""
    return shutil.copytree(
        simulated, tmp_path / "study", ignore=shutil.ignore_patterns("sim00[34]*", "report*")
    )


def table(study, name, listener="sim001"):
    rows = earbench.results(study, simulated=True)[name]
    return rows[rows["listener"] == listener].reset_index(drop=True)


def edit(study, text):
    (study / "study.toml").write_text((study / "study.toml").read_text() + text)


@pytest.fixture(scope="module")
def truth(simulated, tmp_path_factory):
    """The first listener's EEG as a function of the sitting's time, and the values from a flawless recording."""
    onsets_s = table(simulated, "events").query("event == 'sound_onset'")["time_s"].to_numpy()
    [recording] = open_recordings(
        simulated / "data/simulated/recordings/sim001_simulated_eeg.bdf", "eeg", EegChoices()
    )
    time_s = np.polyval(np.polyfit(recording.markers[-1].time_s, onsets_s, 1), recording.time_s)
    eeg_uv = CubicSpline(time_s, 1e6 * recording.read(recording.channels, 0, len(time_s)))
    found = SimpleNamespace(
        onsets_s=onsets_s, channels=list(recording.channels), eeg_uv=eeg_uv, span_s=time_s[[0, -1]]
    )
    study = shutil.copytree(simulated, tmp_path_factory.mktemp("clean") / "study")
    earbench.attach(
        study, eeg=as_bdf(study / "clean.bdf", found, np.arange(*found.span_s, 1 / RATE_HZ)), simulated=True
    )
    found.r = table(study, "follow/eeg_tracking")["r"].to_numpy()
    return found


def marked(truth, time_s, lost=()):
    places = [np.abs(time_s - each).argmin() for n, each in enumerate(truth.onsets_s) if n not in lost]
    return [place for place in places if np.abs(truth.onsets_s - time_s[place]).min() < 0.01]


def line(truth, time_s, lost=()):
    return np.convolve(np.bincount(marked(truth, time_s, lost), minlength=len(time_s)), np.ones(5, int))[
        : len(time_s)
    ]


def as_bdf(file, truth, time_s, lost=(), late_s=0.0):
    channels = dict(zip(truth.channels, truth.eeg_uv(time_s - late_s).T + 9000, strict=True))
    write_bdf(file, channels, 0x1C0000 + line(truth, time_s, lost), RATE_HZ, "test")
    return file


def with_restart(truth):
    """The sitting's time at each sample of a recorder that drifts by 50 ppm, and stood still between two trials."""
    time_s = np.arange(*truth.span_s, 1 / RATE_HZ / (1 + 50e-6))
    return time_s[time_s < truth.onsets_s[5] - 2.6], time_s[time_s > truth.onsets_s[5] - 0.7]


@pytest.mark.parametrize("kind", ["bdf", "edf", "vhdr", "fif", "xdf", "csv"])
def test_drift_a_restart_and_a_lost_marker_change_no_value(study, truth, tmp_path, kind):
    (folder := tmp_path / "eeg").mkdir()
    parts, lost = with_restart(truth), {2}
    time_s = np.concatenate(parts)
    samples, places = truth.eeg_uv(time_s), marked(truth, time_s, lost)
    for n, part in enumerate(parts):
        if kind == "bdf":
            as_bdf(folder / f"part{n}.bdf", truth, part, lost)
        elif kind == "edf":
            pulses = 100 * line(truth, part, lost) + np.random.default_rng(1).normal(size=len(part))
            write_edf(
                folder / f"part{n}.edf", [*truth.channels, "Erg1"], np.c_[truth.eeg_uv(part), pulses], RATE_HZ
            )
    if kind == "vhdr":
        write_brainvision(folder / "a.vhdr", truth.channels, samples, RATE_HZ, places, [len(parts[0])])
    elif kind == "fif":
        raw = mne.io.RawArray(
            samples.T / 1e6, mne.create_info(truth.channels, RATE_HZ, "eeg"), 1234, verbose=False
        )
        notes = mne.Annotations(
            np.r_[places, len(parts[0])] / RATE_HZ, 0, [*["sound"] * len(places), "BAD boundary"]
        )
        raw.set_annotations(notes).save(folder / "a_raw.fif", verbose=False)
    elif kind == "xdf":
        stamps_s = 5000 + time_s * (1 + 50e-6)
        markers = (
            "cues",
            "Markers",
            0,
            ["text"],
            stamps_s[places],
            [f"trial {n}" for n in range(len(places))],
        )
        write_xdf(
            folder / "a.xdf", [markers, ("amplifier", "EEG", RATE_HZ, truth.channels, stamps_s, samples)]
        )
    elif kind == "csv":
        clock_ms = np.concatenate([np.arange(len(part)) for part in parts]) * 1000 / RATE_HZ
        rows = pd.DataFrame(samples.round(2), columns=truth.channels).assign(
            Trigger=line(truth, time_s, lost)
        )
        rows.assign(**{"Time (ms)": clock_ms}).to_csv(folder / "a.csv", index=False)
    assert "sim001, test follow, EEG: 8 of 8 trials count." in earbench.attach(
        study, eeg=folder, simulated=True
    )
    assert table(study, "follow/eeg_tracking")["r"].to_numpy() == pytest.approx(truth.r, abs=0.005)


def test_a_sitting_that_was_killed_and_resumed_changes_no_value(study, truth):
    """From the fifth sound on, times count from a new start. The sound that was cut off has a marker, and no events."""
    with (database := sqlite3.connect(study / "data/simulated/sim001.sqlite")):
        database.execute("INSERT INTO visits SELECT 2, started, facts, NULL, NULL FROM visits")
        for number, answer in database.execute("SELECT id, answer FROM trials WHERE id > 5").fetchall():
            events = [[what, time_s - 31.7, sound] for what, time_s, sound in json.loads(answer)["events"]]
            row = json.dumps(json.loads(answer) | {"events": events}), number
            database.execute("UPDATE trials SET visit = 2, answer = ? WHERE id = ?", row)
    database.close()
    with_stray = SimpleNamespace(**vars(truth) | {"onsets_s": np.r_[truth.onsets_s, truth.onsets_s[4] - 1.5]})
    file = as_bdf(study / "a.bdf", with_stray, np.arange(*truth.span_s, 1 / RATE_HZ / (1 + 50e-6)), lost={6})
    earbench.attach(study, eeg=file, simulated=True)
    assert table(study, "follow/eeg_tracking")["r"].to_numpy() == pytest.approx(truth.r, abs=0.005)


def test_a_stated_delay_is_taken_out(study, truth):
    file = as_bdf(study / "late.bdf", truth, np.arange(*truth.span_s, 1 / RATE_HZ), late_s=0.06)
    earbench.attach(study, eeg=file, simulated=True)
    assert np.abs(table(study, "follow/eeg_tracking")["r"] - truth.r).max() > 0.1
    edit(study, "\n[physiology.eeg]\ndelay_ms = 60")
    earbench.attach(study, listener="sim001", simulated=True)
    assert table(study, "follow/eeg_tracking")["r"].to_numpy() == pytest.approx(truth.r, abs=0.001)
    edit(study, '\n[physiology]\ndistance_m = 3.43\n[conditions.aid]\ndevice = "Blue aids"\ndelay_ms = 8')
    assert [delay_s(Study(study), "eeg", name) for name in ("off", "aid")] == pytest.approx([0.06, 0.078])


def test_files_add_up_and_a_trial_that_none_holds_or_that_is_voided_has_no_value(study, truth):
    time_s, cut_s = np.arange(*truth.span_s, 1 / RATE_HZ), truth.onsets_s[4] + 5
    earbench.attach(study, eeg=as_bdf(study / "a.bdf", truth, time_s[time_s < cut_s]), simulated=True)
    assert table(study, "follow/eeg_trials")["problem"].eq("").tolist() == [True] * 3 + [False] * 5
    second = as_bdf(study / "b.bdf", truth, time_s[time_s > cut_s])
    lines = earbench.attach(study, eeg=second, bad_channels=["t7"], simulated=True)
    assert table(study, "follow/eeg_trials")["problem"].eq("").tolist() == [n != 3 for n in range(8)]
    with Panel(study / "data", "simulated").open("sim001") as store:
        store.void([store.trials()[-1].id], Void("trial", "sneezed"))
    assert "T7" in lines[-1] and table(study, "follow/eeg_trials")["position"].tolist() == list(range(2, 9))
    assert "T7" in earbench.attach(study, listener="sim001", simulated=True)[4]


def test_what_does_not_match_is_refused_and_the_rest_is_attached(study, truth, simulated, tmp_path):
    (folder := tmp_path / "eeg").mkdir()
    ours, before = simulated / "data/simulated/recordings", table(study, "follow/eeg_tracking", "sim002")
    shutil.copy(ours / "sim001_simulated_eeg.bdf", folder / "sim002.bdf")
    shutil.copy(ours / "sim003_simulated_eeg.bdf", folder / "stranger.bdf")
    (folder / "broken.bdf").write_bytes(b"\xffBIOSEMI")
    good = as_bdf(folder / "good.bdf", truth, np.arange(*truth.span_s, 1 / RATE_HZ))
    with pytest.raises(earbench.EarbenchError) as refusal:
        earbench.attach(study, eeg=folder, simulated=True)
    for words in (
        "those of sim001, and not of sim002",
        "do not have the intervals",
        "broken.bdf cannot be read",
    ):
        assert words in str(refusal.value)
    assert table(study, "follow/eeg_tracking")["r"].to_numpy() == pytest.approx(truth.r)
    assert table(study, "follow/eeg_tracking", "sim002").equals(before)
    shutil.copy(good, folder / "again.bdf")
    for options, words in (
        ({"eeg": folder, "listener": "sim001"}, "hold the same trials"),
        ({"pupil": good}, "no pupil size"),
        ({"eeg": good, "bad_channels": ["Czz"]}, "Did you mean 'Cz'"),
        ({"eeg": good, "simulated": False}, "simulated=True"),
    ):
        with pytest.raises(earbench.EarbenchError, match=words):
            earbench.attach(study, **{"simulated": True} | options)
    shutil.copy(study / "p0.wav", study / "hiss.wav")
    with pytest.raises(earbench.EarbenchError, match="no longer makes the sound"):
        earbench.attach(study, eeg=good, simulated=True)


@pytest.mark.parametrize("kind", ["asc", "tobii", "neon"])
def test_each_trackers_file_gives_the_planted_dilation(study, truth, tmp_path, kind):
    """A half sine, whose height grows from trial to trial, on a pupil of 4 mm."""
    time_s = np.concatenate(with_restart(truth))[::5]
    heights_mm, clock_s = 0.05 * np.arange(len(truth.onsets_s)), 900 + time_s * (1 + 50e-6)
    size_mm = 4 + np.sin(np.pi * ((time_s[:, None] - truth.onsets_s - 3) / 6).clip(0, 1)) @ heights_mm
    size_mm += np.random.default_rng(1).normal(0, 0.002, len(time_s))
    marked_s = 900 + np.delete(truth.onsets_s, 2) * (1 + 50e-6)
    size_mm[(time_s > truth.onsets_s[-1] + 4) & (time_s < truth.onsets_s[-1] + 6)] = 0
    (folder := tmp_path / "pupil").mkdir()
    if kind == "asc":
        write_asc(folder / "a.asc", clock_s, 100 * size_mm**2, marked_s)
    elif kind == "tobii":
        rows = {
            "Recording timestamp": np.round(1e6 * clock_s),
            "Pupil diameter left": size_mm.round(4) + (size_mm == 0) * 5,
        }
        rows = pd.DataFrame(rows | {"Validity left": np.where(size_mm, "Valid", "Invalid")})
        events = pd.DataFrame({"Recording timestamp": np.round(1e6 * marked_s), "Event": "TTL in"})
        pd.concat([rows, events]).sort_values("Recording timestamp").to_csv(
            folder / "a.tsv", sep="\t", decimal=",", index=False
        )
    else:
        rows = {
            "timestamp [ns]": (1e9 * clock_s).astype(int) + 17 * 10**17,
            "pupil diameter left [mm]": size_mm,
        }
        pd.DataFrame(rows).to_csv(folder / "3d_eye_states.csv", index=False)
        events = {"timestamp [ns]": (1e9 * marked_s).astype(int) + 17 * 10**17, "name": "onset"}
        pd.DataFrame(events).to_csv(folder / "events.csv", index=False)
    earbench.attach(study, pupil=folder, simulated=True)
    found = table(study, "follow/pupil_trials")
    # An area has no unit, so everyone's sizes become percent of their usual diameter.
    assert set(earbench.results(study, simulated=True)["follow/pupil_trials"]["unit"]) == {
        "%" if kind == "asc" else "mm"
    }
    scale = 4 / found["baseline"][:-1]
    assert (scale * found["mean"][:-1]).tolist() == pytest.approx(2 / np.pi * heights_mm[1:-1], abs=0.002)
    assert (scale * found["peak"][:-1]).tolist() == pytest.approx(heights_mm[1:-1], abs=0.002)
    assert "over 20%" in found["problem"].iloc[-1] and np.isnan(found["mean"].iloc[-1])


def as_table(file, truth, column, size_of, gap_s=(0, 0)):
    """Each trial widens a pupil of 4 mm by a half sine of 0.4 mm, which is 10 %."""
    time_s = np.arange(*truth.span_s, 0.01)
    time_s = time_s[(time_s <= gap_s[0]) | (time_s >= gap_s[1])]
    size_mm = 4 + 0.4 * np.sin(np.pi * ((time_s[:, None] - truth.onsets_s - 3) / 6).clip(0, 1)).sum(axis=1)
    size_mm += np.random.default_rng(1).normal(0, 0.001, len(time_s))
    rows = {"time_s": time_s, column: size_of(size_mm), "Trigger": line(truth, time_s)}
    pd.DataFrame(rows).to_csv(file, index=False, encoding="utf-8")
    return file


def test_a_trial_without_any_rows_is_lost_and_the_others_count(study, truth):
    file = as_table(study / "a.csv", truth, "Pupil (mm)", np.asarray, truth.onsets_s[[3, 5]] - 0.5)
    earbench.attach(study, pupil=file, simulated=True)
    assert table(study, "follow/pupil_trials")["peak"].tolist() == pytest.approx(
        [0.4, 0.4, np.nan, np.nan, 0.4, 0.4, 0.4, 0.4], abs=0.005, nan_ok=True
    )


def test_areas_are_never_taken_for_diameters(study, truth):
    def peaks(column):
        file = as_table(study / "a.csv", truth, column, lambda size_mm: 100 * size_mm**2)
        earbench.attach(study, pupil=file, simulated=True)
        found = table(study, "follow/pupil_trials")
        return (found["peak"] / found["baseline"]).tolist()

    for column in ("Pupil left", "Pupil size (px)"):
        with pytest.raises(earbench.EarbenchError, match="whether they are areas or diameters"):
            peaks(column)
    assert peaks("Pupil (px²)") == pytest.approx([0.1] * 8, abs=0.002)
    edit(study, '\n[physiology.pupil]\nunit = "area"')
    assert peaks("Pupil left") == pytest.approx([0.1] * 8, abs=0.002)
    with pytest.raises(earbench.EarbenchError, match="says that its sizes are diameters"):
        peaks("Pupil diameter")


def test_a_listeners_two_measures_are_one_job_and_so_cannot_lock_each_other_out(study, monkeypatch):
    listeners = []

    def noting(opened, work, jobs, description):
        listeners.extend(job[1] for job in jobs)
        return for_each_listener(opened, work, jobs, description)

    monkeypatch.setattr("earbench.study.recordings.attaching.for_each_listener", noting)
    lines = earbench.attach(study, simulated=True)
    assert listeners == ["sim001", "sim002"] and sum("trials count" in each for each in lines) == 4


def test_the_report_finds_the_simulated_effects_and_withdrawal_reaches_all(simulated, tmp_path, capsys):
    study = shutil.copytree(simulated, tmp_path / "study")
    page = earbench.report(study, simulated=True)
    text = BeautifulSoup(page.read_text(encoding="utf-8"), "html.parser").get_text()
    for words in ("Figure 13 of", "Figure 14 of", "Response functions at Cz", "recordings are simulated too"):
        assert words in text
    assert "time_on_task_squared + (1|listener) + (1|listener:condition)" in text
    verdicts = (
        pd.read_csv(page.parent / "scoreboard.csv").query("level == 'ideal'").set_index("outcome")["verdict"]
    )
    assert verdicts[["early tracking of the foreground", "mean pupil dilation"]].tolist() == [
        "higher",
        "lower",
    ]
    chance = pd.read_csv(page.parent / "follow_eeg/chance.csv", index_col=["window", "stream"])
    assert chance.loc[("late", "target"), "above"] == 4 and chance["chance_r"].abs().max() < 0.03
    assert pd.read_csv(page.parent / "follow_eeg/decoding_by_listener.csv")["percent"].min() > 70
    responses = pd.read_csv(page.parent / "follow_eeg/response_functions.csv").query("stream == 'target'")
    assert responses.loc[responses["mean"].idxmin(), "lag_ms"] == pytest.approx(120, abs=16)
    exported = earbench.export(study, tmp_path / "out", simulated=True)
    assert UNEXPLAINED not in set(pd.read_csv(tmp_path / "out/codebook.csv")["meaning"])
    assert not any("simulated_eeg" in file.read_text(encoding="utf-8") for file in exported)

    # A real listener's file is the same but for its pool.
    (study / "data/listeners").mkdir()
    with Panel(study / "data", "simulated").open("sim001") as store:
        real = study / "data/listeners/sim001.sqlite"
        shutil.copy(store.file, real)
    with (database := sqlite3.connect(real)):
        database.execute("UPDATE enrolment SET pool = 'listeners'")
    database.close()
    assert tmp_path / "real/follow/eeg_tracking.csv" in earbench.export(study, tmp_path / "real")
    earbench.withdraw(study, "sim001")
    assert not real.exists() and not list((tmp_path / "real").rglob("*.csv"))
    assert "Delete the recordings yourself" in capsys.readouterr().err


def test_values_from_other_settings_are_left_out(study):
    edit(study, "\n[physiology.eeg]\nlate_ms = [85, 300]")
    opened, members = Study(study), Panel(study / "data", "simulated").members()
    found = recorded_in(opened, listening_tests(opened)[0].core, members, Plan())
    assert [each.name for each in found.results] == ["follow_pupil"] and "attach again" in found.notices[0]


def test_the_export_never_mixes_values_from_different_settings(study, capsys):
    edit(study, "\n[physiology.pupil]\nbaseline_s = 2")
    earbench.attach(study, listener="sim002", simulated=True)
    results = earbench.results(study, simulated=True)
    for name in ("pupil_trials", "pupil_traces"):
        assert set(results[f"follow/{name}"]["listener"]) == {"sim002"}
    assert set(results["follow/eeg_trials"]["listener"]) == {"sim001", "sim002"}
    assert "pupil of sim001" in results["left_out"]["problem"].item()
    assert "attach again" in capsys.readouterr().err
    (file := study / "study.toml").write_text(file.read_text().replace("tests.follow", "tests.other"))
    assert set(earbench.results(study, simulated=True)["follow/pupil_trials"]["listener"]) == {"sim002"}


def test_a_matrix_test_can_have_pupillometry(tmp_path):
    (tmp_path / "study.toml").write_text(
        '[material]\nitems = 1\nrate_hz = 8000\n[conditions.off]\nprocessor = "unprocessed"\n[physiology.pupil]\n'
        '[tests.srt]\ntype = "matrix"\nmaterial = "builtin"\nsentences = 10\ntraining_lists = 0\nnoise_margin_s = 3'
    )
    earbench.simulate(tmp_path, 1)
    results = earbench.results(tmp_path, simulated=True)
    trials = results["srt/pupil_trials"]
    assert trials["item"].tolist() == results["srt/matrix_trials"]["item"].tolist()
    assert trials["mean"].mean() > 0.2 and "srt/eeg_trials" not in results
