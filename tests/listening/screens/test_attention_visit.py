"""A whole attention sitting in a real window, with its trigger line and its LSL markers recorded."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import earbench
from earbench.listening.calibration import rigs
from earbench.listening.front_ends.psychopy.widgets import NEXT
from earbench.listening.playback.wiring import Wiring
from tests.conftest import require, unavailable
from tests.listening.screens.clicking import INTERRUPTED, command, go_past
from tests.physiology.files import write_xdf
from tests.rig import DEVICE, RATE_HZ, running, wait_for
from tests.study.attention_study import attention_study

TEST = "trials = 3\npractice = 0\nbabble_s = 1\n[physiology]\nlsl = true"
OWN_NETWORK = ["unshare", "--map-root-user", "--net"]


def brightness(display, file):
    display.screenshot(file)
    return np.mean((np.asarray(Image.open(file).convert("L")) / 255) ** 2.2)


@pytest.mark.rig
@pytest.mark.parametrize("sound_card", [4], indirect=True)
def test_each_sound_is_marked_on_the_trigger_line_and_by_lsl(
    tmp_path, monkeypatch, shared, display, sound_card
):
    require("pyxdf")
    if (
        not (shutil.which("unshare") and shutil.which("ip"))
        or subprocess.run([*OWN_NETWORK, "true"]).returncode
    ):
        unavailable("needs a network namespace of its own, and the program ip")
    monkeypatch.setenv("EARBENCH_RIGS", str(tmp_path / "rigs"))
    monkeypatch.setenv("LSLAPICFG", str(shared / "reference/sync/lsl_loopback.cfg"))
    study = attention_study(
        tmp_path, '[conditions.off]\nprocessor = "unprocessed"', TEST, seconds=2, rate_hz=RATE_HZ
    )
    rig = {"device": DEVICE, "host_api": "ALSA", "full_scale_db_spl": (110, 110), "readings_db_spl": (70, 70)}
    rigs.store_calibration(
        "default", rigs.Calibration(date=rigs.now(), wiring=Wiring(ears=(1, 2), trigger=4), **rig)
    )
    recorder = [
        sys.executable,
        Path(__file__).with_name("lsl_recorder.py"),
        Path("/proc/self/ns/net").readlink(),
    ]
    screens = []
    with running(
        [*OWN_NETWORK, *recorder, *command("run", study, "--listener", "L01")], stdout=subprocess.PIPE
    ) as visit:
        assert visit.stdout.readline() == b"recording\n"
        go_past(display, "Welcome")
        go_past(display, "What you will do")
        title = "What you will do"
        while (
            title := wait_for(lambda last=title: (now := display.title()) != last and now, "a screen")
        ) != "Thank you":
            if title == INTERRUPTED:
                display.click(NEXT)
                continue
            screens.append(brightness(display, tmp_path / f"screen{len(screens)}.png"))
            if title.endswith("Which colour?"):
                display.press("1", "Return")
        go_past(display, "Thank you")
        markers = [json.loads(line) for line in visit.stdout]
        assert visit.wait(60) == 0
    assert len(screens) >= 6 and np.ptp(screens) < 0.03 * np.mean(screens)

    onsets = earbench.results(study)["events"].query("event == 'sound_onset'")
    recording = sound_card.recording()
    ears, line = np.abs(recording[:, :2]).max(axis=1), recording[:, 3]
    rises = np.flatnonzero(np.diff(line) > 0) + 1
    sounding = np.flatnonzero(ears)
    begins = sounding[np.diff(sounding, prepend=-RATE_HZ) > RATE_HZ // 2]
    # A busy machine may break a sound or a pulse in two, and that trial then comes again.
    offsets = [np.abs(begins - rise).min() for rise in rises[np.diff(rises, prepend=-RATE_HZ) > 3 * RATE_HZ]]
    assert len(offsets) == len(onsets) >= 3 and max(offsets) <= 1
    assert set(line) == {0, 0.5} and ears.max() < 0.2 and not recording[:, 2].any()

    texts, stamps_s, arrivals_s = zip(*markers, strict=True)
    assert np.ptp(stamps_s - onsets["time_s"].to_numpy()) < 1e-4
    assert np.median(np.abs(np.subtract(arrivals_s, stamps_s))) < 0.3
    time_s = np.arange(stamps_s[0] - 5, stamps_s[-1] + 9, 0.01)
    size_mm = 4 + 0.3 * np.sin(np.pi * ((time_s[:, None] - stamps_s - 1) / 2).clip(0, 1)).sum(
        axis=1, keepdims=True
    )
    size_mm += np.random.default_rng(1).normal(0, 0.003, size_mm.shape)
    streams = [
        ("earbench", "Markers", 0, ["text"], stamps_s, texts),
        ("eye", "Gaze", 100, ["diameter_3d"], time_s, size_mm),
    ]
    write_xdf(tmp_path / "visit.xdf", streams)
    assert "earbench's LSL markers" in earbench.attach(study, pupil=tmp_path / "visit.xdf")[1]
    assert earbench.results(study)["follow/pupil_trials"]["mean"].tolist() == pytest.approx(
        [0.6 / np.pi] * 3, abs=0.005
    )
