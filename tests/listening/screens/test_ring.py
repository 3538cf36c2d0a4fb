"""Real aids in a ring of 12 loudspeakers: a whole sitting in a real window, with all 12 outputs recorded.

The "speech" is a tone at 500 Hz and the noise lies above 2 kHz, so the recording splits into the two by frequency.
"""

import subprocess

import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy.signal import butter, sosfilt

import earbench
from earbench.listening.calibration import rigs
from earbench.listening.front_ends.psychopy.message import RESUME
from earbench.study.reporting.codebook import UNEXPLAINED
from tests.listening.screens.clicking import (
    answer_sentence,
    ask_view,
    command,
    go_past,
    view_of,
    wait_for_sentence,
)
from tests.rig import DEVICE, RATE_HZ, running, wait_for

STUDY = """
[material]
items = 1
rate_hz = 16000
[scenes]
lead_in_s = 1.5
[layout]
ring = 12
talker_deg = 30
[conditions.aid]
device = "Blue aids, programme 2"
[listening]
loudspeakers_deg = [0, -30, -60, -90, -120, -150, 180, 150, 120, 90, 60, 30]
[tests.ring]
type = "words"
material = "list.csv"
matched_noise = "hiss.wav"
speech_db_fs = -20
level_db_spl = 68
level_of = "noise"
snr_db = -5
"""
FULL_SCALE_DB_SPL = 100.0 + np.arange(12)
TALKERS_OUTPUT = 11


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setenv("EARBENCH_RIGS", str(tmp_path / "rigs"))
    hiss = sosfilt(
        butter(8, [2000, 6000], "bandpass", fs=16000, output="sos"),
        np.random.default_rng(1).normal(0, 0.1, 160_000),
    )
    soundfile.write(tmp_path / "hiss.wav", hiss, 16000, "FLOAT")
    for name in "ab":
        tone = 0.1 * np.sqrt(2) * np.sin(2 * np.pi * 500 * np.arange(9600) / 16000)
        soundfile.write(tmp_path / f"{name}.wav", tone, 16000, "FLOAT")
    # Two lists of the same recordings, so that one can come again if a busy machine breaks it up.
    (tmp_path / "list.csv").write_text("file,list,text\na,1,tone\nb,1,tone\na,2,tone\nb,2,tone\n")
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path


@pytest.mark.rig
@pytest.mark.parametrize("sound_card", [12], indirect=True)
def test_twelve_outputs_carry_their_feeds_at_the_total_level_and_the_noise_runs_on(
    study, display, sound_card
):
    calibration = rigs.Calibration(
        date=rigs.now(),
        device=DEVICE,
        host_api="ALSA",
        full_scale_db_spl=tuple(FULL_SCALE_DB_SPL),
        readings_db_spl=(70,) * 12,
    )
    rigs.store_calibration("default", calibration)
    with running(command("run", study, "--listener", "L01"), stderr=subprocess.PIPE, text=True) as visit:
        address = view_of(visit)
        go_past(display, "Welcome")
        go_past(display, "What you will do")
        display.wait_for_title("One moment, please")
        device = ask_view(address, "desk")["device"]
        assert device["instruction"] == "Blue aids, programme 2" and not sound_card.recording().any()
        ask_view(address, "device", {"number": device["number"]})
        answer_sentence(display, "Type what you heard.", 1, lambda: display.press("Return"))
        wait_for_sentence(display, "Type what you heard.")
        recording = sound_card.recording()
        display.press("Escape")
        sound_card.wait_for_silence()
        display.click(RESUME)
        wait_for(lambda: sound_card.recording().any(), "the noise to start again")
        answer_sentence(display, "Type what you heard.", 0, lambda: display.press("Return"))
        display.wait_for_title("Thank you")
        sound_card.wait_for_silence()
        go_past(display, "Thank you")
        assert visit.wait(60) == 0

    pressures = recording[np.flatnonzero(recording.any(axis=1))[0] :] * 10 ** (FULL_SCALE_DB_SPL / 20)
    frames = pressures[: len(pressures) // 960 * 960].reshape(-1, 960, 12)
    powers = 2 * np.abs(np.fft.rfft(frames, axis=1) / 960) ** 2
    tone, noise = powers[:, 10], powers[:, 20:].sum(axis=1)
    speaking = tone[:, TALKERS_OUTPUT] > 10 ** (57 / 10)
    assert 10 * np.log10(np.median(tone[speaking, TALKERS_OUTPUT])) == pytest.approx(63, abs=0.1)
    assert 10 * np.log10(np.median(tone[speaking, :TALKERS_OUTPUT], axis=0).max()) < 30
    # A busy machine may leave a gap; without the running noise, a quarter of this time would be silent.
    sounding = frames.all(axis=(1, 2))
    assert sounding.mean() > 0.9
    assert 10 * np.log10(noise[sounding].sum(axis=1).mean()) == pytest.approx(68, abs=0.1)
    assert 10 * np.log10(noise[sounding].mean(axis=0)) == pytest.approx(
        [68 - 10 * np.log10(12)] * 12, abs=0.3
    )
    assert np.abs(np.corrcoef(pressures.T) - np.eye(12)).max() < 0.05
    assert np.argmax(speaking) * 960 / RATE_HZ > 1.5
    assert UNEXPLAINED not in set(earbench.results(study)["codebook"]["meaning"])
    [devices] = [file for file in earbench.export(study, study / "tables") if file.name == "devices.csv"]
    assert pd.read_csv(devices)[["listener", "condition", "device"]].values.tolist() == [
        ["L01", "aid", "Blue aids, programme 2"]
    ]
