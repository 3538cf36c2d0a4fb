"""The meter is a stand-in: it reads the virtual sound card's recording through a known sensitivity."""

import re
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from typer.testing import CliRunner

import earbench
from earbench.cli.main import app
from earbench.errors import EarbenchError
from earbench.listening.calibration import rigs
from earbench.listening.calibration.meter import parse_reading
from earbench.listening.playback.level_policy import level_policy
from earbench.listening.playback.player import open_player
from earbench.stimuli.signal import Signal, pascals_at
from tests.rig import DEVICE, RATE_HZ, running, wait_for

SENSITIVITY_DB = np.array([108.37, 113.81])
WINDOW = RATE_HZ // 8


@pytest.fixture(autouse=True)
def rigs_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("EARBENCH_RIGS", str(tmp_path / "rigs"))


def meter_db_spl(sound_card, channel):
    """Wait for two equal readings in a row, which an underrun or a change of level spoils."""

    def steady():
        samples = sound_card.recording()[-2 * WINDOW :].astype(float)
        if len(samples) < 2 * WINDOW or np.delete(samples, channel, axis=1).any():
            return None
        first, second = np.mean(samples[:, channel].reshape(2, -1) ** 2, axis=1)
        return abs(first - second) < 1e-5 * second and 10 * np.log10(second) + SENSITIVITY_DB[channel % 2]

    sound_card.forget()
    return wait_for(steady, "a steady reading")


def booth():
    limits = {"ceiling_db_spl": 100, "discomfort_db_spl": None}
    return level_policy(level="calibrated", pilot=False, device=None, rig="booth", rate_hz=RATE_HZ, **limits)


@pytest.mark.rig
@pytest.mark.parametrize("sound_card", [8], indirect=True)
def test_after_calibration_outputs_7_and_8_play_the_level_asked_for_and_all_others_are_silent(
    sound_card, tmp_path
):
    (tmp_path / "gains.csv").write_text("frequency_hz,gain_db\n500,5\n2000,5\n3000,-1\n6000,-1\n")
    command = [sys.executable, "-m", "earbench", "calibrate", "--rig", "booth", "--device", DEVICE]
    command += ["--ears", "7,8", "--equaliser", tmp_path / "gains.csv"]
    with running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as program:
        for line in program.stdout:
            if found := re.match(r"Channel (\d).* plays at (-\d+) dB FS", line):
                channel = int(found[1]) - 1
                if (channel, found[2]) == (7, "-50"):
                    answer = "+"
                    meter_db_spl(sound_card, channel)
                else:
                    if channel == 7:
                        wait_for(lambda: meter_db_spl(sound_card, 7) > 66, "the louder step")
                    answer = f"{meter_db_spl(sound_card, channel):.1f}".replace(".", ",")
                print(answer, file=program.stdin, flush=True)
        assert program.wait() == 0
    times_s = np.arange(2 * RATE_HZ) / RATE_HZ
    with open_player(booth()) as player:
        # The right ear's tone lies where the equaliser takes 6 dB off.
        for channel, frequency_hz, expected_db_spl in ((0, 1000, 80), (1, 4000, 74)):
            pascals = np.zeros((2, len(times_s)))
            pascals[channel] = pascals_at(80) * 2**0.5 * np.sin(2 * np.pi * frequency_hz * times_s)
            player.load([Signal(pascals, RATE_HZ)])
            player.play(0)
            assert meter_db_spl(sound_card, 6 + channel) == pytest.approx(expected_db_spl, abs=0.1)
            player.stop()
            if channel == 0:
                # 80 dB(A) is 0.04 Pa²; the fades take 1 % or less.
                assert player.exposure.dose_pa2h == pytest.approx(
                    0.04 * player.exposure.sound_s / 3600, rel=0.03
                )


@pytest.mark.rig
def test_typed_readings_a_failed_check_and_the_walk(sound_card):
    def calibrate(*options, typed=""):
        return CliRunner().invoke(app, ["calibrate", "--rig", "booth", *options], input=typed)

    assert "nothing was stored" in str(calibrate("--device", DEVICE, typed="70\n").exception)
    done = calibrate("--device", DEVICE, typed="seventy\n7,1\n710\n60.5 dB\n+\n99\n66\n")
    assert done.exit_code == 0 and done.stdout.count("is refused") == 3
    assert booth().calibration.full_scale_db_spl == (110.5, 111)

    assert calibrate("--check", typed="70,4\n67\n").exit_code == 1
    with pytest.raises(EarbenchError, match="failed its check"):
        booth()
    assert re.search('booth: "pulse, ALSA", 2 channels .*check FAILED', calibrate("--list").stdout)
    assert calibrate("--check", typed="70\n70.9\n").exit_code == 0
    [reminder] = booth().notices()
    assert "may resample" in reminder

    sound_card.wait_for_silence()
    assert calibrate("--walk").stdout == "Channel 1 (left)\nChannel 2 (right)\n"
    left, right = (np.flatnonzero(samples) for samples in sound_card.recording().T)
    assert len(left) > RATE_HZ // 2 and left.max() < right.min()


@pytest.mark.rig
def test_a_device_lost_during_calibration_is_named_and_nothing_is_stored(sound_card):
    def unplug_and_read(_question):
        sound_card.unplug()
        wait_for(
            lambda: subprocess.run(["pactl", "info"], capture_output=True).returncode, "the server's end"
        )
        return "70"

    with pytest.raises(EarbenchError, match="'pulse' has stopped working"):
        earbench.calibrate(device=DEVICE, operator=SimpleNamespace(tell=print, ask=unplug_and_read))
    assert rigs.rig_names() == []


def test_earlier_calibrations_are_kept_and_a_damaged_file_is_never_used_or_replaced():
    first, second = (
        rigs.Calibration(
            date=rigs.now(), device="a", host_api="b", full_scale_db_spl=[x], readings_db_spl=[60]
        )
        for x in (100, 110)
    )
    rigs.store_calibration("booth", first)
    rigs.store_calibration("Booth", second)
    assert rigs.calibrations("booth") == (first, second)
    file = rigs.rig_file("booth")
    whole = file.read_text()
    for text, cause in (
        (whole[:-20], "damaged"),
        (whole.replace("110.0", "11.0"), "full_scale_db_spl"),
        (whole.replace('"format": 2', '"format": 3'), "Upgrade"),
    ):
        file.write_text(text)
        with pytest.raises(EarbenchError, match=cause):
            rigs.store_calibration("booth", first)
        assert file.read_text() == text
    for name in ("../booth", "Aux"):
        with pytest.raises(EarbenchError, match="cannot name a rig"):
            rigs.rig_file(name)


def test_readings_as_people_type_them():
    assert {parse_reading(text) for text in ("74.3", " 74,3 ", "74,30dB", "74.3 dB SPL", "74.3 dB(A)")} == {
        74.3
    }
    assert {parse_reading(text) for text in ("", "nan", "-74", "7e1", "74 3", "74.3 dB FS")} == {None}
