import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from earbench.errors import EarbenchError
from earbench.listening.calibration import rigs
from earbench.listening.pages import SoundRefused
from earbench.listening.playback.level_policy import LevelPolicy
from earbench.listening.playback.player import open_player
from earbench.listening.playback.wiring import Wiring
from earbench.stimuli.signal import Signal
from tests.rig import DEVICE, RATE_HZ, running, wait_for

pytestmark = pytest.mark.rig

FADE = 240
COMFORTABLE = LevelPolicy("comfortable", DEVICE, RATE_HZ)
A, B = (Signal(x, RATE_HZ) for x in np.random.default_rng(3).uniform(-1, 1, (2, 2, 36000)))


def digital(sound):
    return (0.1 * sound.pascals.T).astype(np.float32)


def test_the_device_gets_signals_loops_and_switches_bit_for_bit(sound_card):
    with open_player(COMFORTABLE) as player:
        with pytest.raises(EarbenchError, match="before the volume is set"):
            player.load([A])
        player.gain_db = -20
        player.load([A, B])
        player.play(0)
        sound_card.wait_for_sound(digital(A)[FADE:-FADE])
        with pytest.raises(ValueError, match=r"0\.5 s"):
            player.play(1, loop_s=(0.1, 0.5))
        player.play(1, loop_s=(0.125, 0.625))
        sound_card.wait_for_sound(digital(B)[6000 + FADE : 30000 - FADE])
        assert not sound_card.has_played(digital(B)[31000:31100])
        assert 0.125 <= player.position_s < 0.625
        player.stop()
        assert player.position_s is None
        sound_card.wait_for_silence()


@pytest.mark.parametrize(
    ("wanted", "cause"),
    [
        ({"device": "Fireface"}, "Fireface"),
        ({"rate_hz": 5_000_000}, "5000000 Hz"),
        ({"wiring": Wiring(ears=(499, 500))}, "500"),
    ],
)
def test_a_missing_device_rate_or_channel_is_refused_with_the_devices_listed(sound_card, wanted, cause):
    with pytest.raises(EarbenchError, match=cause) as refusal, open_player(replace(COMFORTABLE, **wanted)):
        pass
    assert '"pulse, ALSA"' in str(refusal.value)


def test_an_underrun_is_counted_and_a_lost_device_is_named(sound_card):
    children = Path(f"/proc/self/task/{os.getpid()}/children")
    others = set(children.read_text().split())
    with open_player(COMFORTABLE) as player:
        (sound_process,) = map(int, set(children.read_text().split()) - others)
        player.gain_db = -20
        player.load([A])
        player.play(0)
        sound_card.wait_for_sound(digital(A)[FADE:2000])
        before = player.underruns
        os.kill(sound_process, signal.SIGSTOP)
        time.sleep(0.5)
        os.kill(sound_process, signal.SIGCONT)
        wait_for(lambda: player.underruns > before, "the underrun")
        sound_card.unplug()
        with pytest.raises(EarbenchError, match="'pulse' has stopped working"):
            wait_for(player.check, "the error")


def test_the_sound_ends_when_its_parent_is_killed(sound_card):
    script = f"""
import time
from earbench.listening.playback.level_policy import LevelPolicy
from earbench.listening.playback.player import open_player
from earbench.stimuli.signal import Signal
with open_player(LevelPolicy("comfortable", {DEVICE!r}, {RATE_HZ})) as player:
    player.gain_db = 0
    player.load([Signal([0.25] * {RATE_HZ}, {RATE_HZ})])
    player.play(0)
    time.sleep(600)
"""
    with running([sys.executable, "-c", script], stderr=subprocess.PIPE) as parent:
        sound_card.wait_for_sound(np.full((1000, 2), 0.25))
        parent.kill()
        # The pipe, which the sound process shares, closes only when that has ended too.
        assert b"Traceback" not in parent.communicate(timeout=30)[1]
        sound_card.wait_for_silence()


@pytest.mark.parametrize("mode", ["calibrated", "pilot", "comfortable"])
def test_nan_infinity_and_60_db_too_much_never_reach_the_device(sound_card, mode):
    # So strong a rig that 60 dB more would not clip: only the ceiling stands in the way.
    calibration = rigs.Calibration(
        date=rigs.now(), device=DEVICE, host_api="ALSA", full_scale_db_spl=(140, 140), readings_db_spl=()
    )
    levels = LevelPolicy(mode, DEVICE, RATE_HZ, calibration=calibration if mode == "calibrated" else None)
    good = A.excerpt(0, 4800).amplified(-40)
    with open_player(levels) as player:
        if levels.needs_volume_page:
            player.gain_db = player.volume_steps(good, []).gains_db[0]
        else:
            with pytest.raises(EarbenchError, match="fixed"):
                player.gain_db = 60
        for factor in (np.nan, np.inf, 1000):
            player.load([good])
            with pytest.raises(SoundRefused):
                player.load([good, good.with_pascals(good.pascals * factor)])
            with pytest.raises(IndexError):
                player.play(0)
        player.load([good])
        player.play_once(0)
        assert not player.finished
        wait_for(lambda: player.finished, "the end of the sound")
        assert player.exposure.sound_s == 0.1
        assert (player.exposure.dose_pa2h is None) == (mode != "calibrated")
        wait_for(lambda: sound_card.recording().any(), "the good sound")
    played = sound_card.recording()
    assert np.count_nonzero(played[:, 0]) <= 4800
    assert np.abs(played).max() < 0.001
