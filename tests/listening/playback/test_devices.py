"""Windows and macOS, through a stand-in for sounddevice that follows its source and PortAudio's.

ASIO appears only with SD_ENABLE_ASIO. Shared WASAPI takes only the mixer's rate unless it may convert, and exclusive
WASAPI only the device's own rates and channel count. MME cuts names to 31 letters.
"""

import json
import os
import sys
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import numpy as np
import pytest

import earbench
from earbench.errors import EarbenchError
from earbench.listening.calibration import calibrate as calibrating
from earbench.listening.calibration import channel_levels, rigs
from earbench.listening.pages import SoundRefused
from earbench.listening.playback import sound_process
from earbench.listening.playback.devices import choose_device, list_devices
from earbench.listening.playback.level_policy import level_policy
from earbench.listening.playback.messages import Open
from earbench.listening.playback.recorder import Recorder
from earbench.stimuli.signal import Signal, pascals_at
from earbench.study.reporting.methods import levels_sentence

SPEAKERS, ANALOG = "Speakers (Realtek High Definition Audio)", "Analog (1+2) (RME Fireface UCX)"
WASAPI = "Windows WASAPI"
RING = tuple(f"{azimuth}deg" for azimuth in range(0, 360, 72))
LAPTOP = [
    ("Microsoft Sound Mapper - Output", "MME", 2, 0),
    (SPEAKERS[:31], "MME", 2, 0),
    (SPEAKERS, "Windows DirectSound", 2, 0),
    (SPEAKERS, WASAPI, 8, 0),
    ("Speakers (Realtek HD Audio output)", "Windows WDM-KS", 2, 0),
]
LAB = [
    *LAPTOP,
    (ANALOG, "MME", 2, 2),
    (ANALOG, WASAPI, 2, 2),
    ("FlexASIO", "ASIO", 32, 2),
    ("Fireface", "ASIO", 18, 18),
]


class StandIn:
    __spec__ = ModuleSpec("sounddevice", None)
    WasapiSettings = CoreAudioSettings = SimpleNamespace

    class PortAudioError(Exception):
        pass

    def __init__(self, devices, rates_hz):
        self._devices, self._rates_hz, self.opened = devices, rates_hz, []

    def query_devices(self):
        return [
            {
                "index": index,
                "name": name,
                "hostapi": host_api,
                "default_samplerate": float(self._rates_hz[0]),
            }
            | {"max_output_channels": outputs, "max_input_channels": inputs}
            for index, (name, host_api, outputs, inputs) in enumerate(self._devices)
            if host_api != "ASIO" or "SD_ENABLE_ASIO" in os.environ
        ]

    def query_hostapis(self, host_api):
        first = next(index for index, device in enumerate(self._devices) if device[1] == host_api)
        return {"name": host_api, "default_output_device": first, "default_input_device": first}

    def check_output_settings(self, device, channels, samplerate, extra_settings, **_):
        _, host_api, outputs, _ = self._devices[device]
        converts = host_api == "MME" or getattr(extra_settings, "auto_convert", False)
        if samplerate not in self._rates_hz and not converts:
            raise self.PortAudioError("Invalid sample rate")
        if channels > outputs or (getattr(extra_settings, "exclusive", False) and channels != outputs):
            raise self.PortAudioError("Invalid number of channels")

    def OutputStream(self, **options):
        self.check_output_settings(**options)
        self.opened.append(options)
        return SimpleNamespace(latency=0.06, start=lambda: None)


@pytest.fixture
def computer(monkeypatch, tmp_path):
    """Its player opens the stream as the sound process would, but plays nothing."""

    @contextmanager
    def open_player(levels):
        request = Open(levels.device, levels.rate_hz, levels.wiring.outputs, levels.wiring.trigger)
        sound_process.open_stream(request, sound_process.Feed(request))
        still = dict.fromkeys(("play", "play_once", "stop"), lambda *_: None)
        yield SimpleNamespace(wiring=levels.wiring, rate_hz=8000, load=lambda signals: None, **still)

    def having(devices, rates_hz=(44100, 48000)):
        monkeypatch.setitem(sys.modules, "sounddevice", stand_in := StandIn(devices, rates_hz))
        return stand_in

    monkeypatch.setenv("EARBENCH_RIGS", str(tmp_path))
    monkeypatch.setenv("SD_ENABLE_ASIO", "")
    monkeypatch.delenv("SD_ENABLE_ASIO")
    monkeypatch.setattr(calibrating, "open_player", open_player)
    monkeypatch.setattr(channel_levels, "probe", lambda *_: None)
    monkeypatch.setattr(channel_levels, "_BETWEEN_PULSES_S", 0)
    return having


def calibrate(*answers, **options):
    told, typed = [], iter(answers or ("60", "60"))
    earbench.calibrate(operator=SimpleNamespace(tell=told.append, ask=lambda _: next(typed)), **options)
    assert not list(typed)
    return "\n".join(told)


def levels(**options):
    usual = {"level": "calibrated", "pilot": False, "device": None, "rig": None, "rate_hz": None}
    return level_policy(**usual | options, ceiling_db_spl=100, discomfort_db_spl=None)


@pytest.mark.parametrize(
    ("devices", "name", "path", "settings"),
    [
        (LAB, None, "Fireface, ASIO", {}),
        (LAPTOP, None, f"{SPEAKERS}, {WASAPI}", {"exclusive": True, "auto_convert": False}),
        (LAB, ANALOG.upper(), f"{ANALOG}, {WASAPI}", {"exclusive": True, "auto_convert": False}),
        (
            [("Scarlett", "Core Audio", 4, 4)],
            None,
            "Scarlett, Core Audio",
            {"change_device_parameters": True, "fail_if_conversion_required": True},
        ),
        ([("UCX (hw:1,0)", "ALSA", 18, 18)], None, "UCX (hw:1,0), ALSA", {}),
    ],
)
def test_the_default_path_leaves_samples_untouched(computer, devices, name, path, settings):
    sounddevice = computer(devices)
    calibrate(device=name)
    assert (levels().device, levels().notices()) == (path, [])
    assert getattr(sounddevice.opened[0]["extra_settings"], "__dict__", {}) == settings
    assert f"48 kHz through {path.rpartition(', ')[2]}, without resampling" in levels_sentence(
        levels().facts()
    )


def test_a_path_that_may_mix_is_taken_only_by_its_name(computer):
    computer([("default", "ALSA", 32, 32), ("UCX (hw:1,0)", "ALSA", 18, 18)])
    with pytest.raises(
        EarbenchError, match=r'(?s)may resample.*"UCX \(hw:1,0\), ALSA": 18 channels, recommended'
    ):
        calibrate()
    with pytest.raises(EarbenchError, match="needs known levels"):
        levels()
    computer(LAB)
    assert "may resample" in calibrate(device=f"{ANALOG}, MME")
    assert "may resample" in levels().notices()[0] and "MME, where the system may" in levels_sentence(
        levels().facts()
    )
    calibrate(device="Fireface")
    with pytest.raises(EarbenchError, match="calibrated on 'Fireface, ASIO', not on"):
        levels(device=f"{ANALOG}, MME")


@pytest.mark.parametrize(("host_api", "path"), [(WASAPI, f"{WASAPI} shared"), ("MME", "MME")])
def test_a_released_rig_keeps_the_path_on_which_it_was_measured(computer, host_api, path):
    """Exclusive WASAPI passes by the system's effects and its programs' volume, so it could be louder."""
    sounddevice = computer(LAB)
    entry = {"date": "2026-11-02T09:00:00+01:00", "device": ANALOG, "host_api": host_api, "equaliser": None}
    entry |= {"full_scale_db_spl": [110.0, 111.0], "readings_db_spl": [60.0, 61.0], "checks": []}
    rigs.rig_file("default").write_text(json.dumps({"format": 1, "calibrations": [entry]}))
    for _ in range(2):  # The check writes the file in the present format.
        assert earbench.check_rig(operator=SimpleNamespace(tell=print, ask=lambda _: "70")).passed
        assert (levels(device=f"{ANALOG}, {host_api}").device, levels().wiring.ears) == (
            f"{ANALOG}, {path}",
            (1, 2),
        )
        assert not getattr(sounddevice.opened[-1]["extra_settings"], "exclusive", False)


@pytest.mark.parametrize(
    ("rates_hz", "given", "used"), [([44100], None, 44100), ([48000, 96000], 96000, 96000)]
)
def test_any_rate_is_calibrated_and_then_used(computer, rates_hz, given, used):
    sounddevice = computer(LAPTOP, rates_hz)
    calibrate(rate_hz=given)
    assert (sounddevice.opened[0]["samplerate"], levels().rate_hz) == (used, used)
    with pytest.raises(EarbenchError, match=f"cannot play at 32000 Hz.* set to {rates_hz[0]} Hz"):
        calibrate(rate_hz=32000)


def test_the_list_has_each_device_once_and_recommends_one(computer):
    computer(LAB)
    assert earbench.list_rigs().splitlines()[1:6] == [
        '  "Fireface, ASIO": 18 channels, recommended',
        f'  "{SPEAKERS}, {WASAPI}": 8 channels',
        f'  "{ANALOG}, {WASAPI}": 2 channels',
        '  "FlexASIO, ASIO": 32 channels, may resample or mix',
        "Sound inputs:",
    ]


@pytest.mark.parametrize(
    ("name", "highest", "direction", "cause"),
    [
        ("Fire", 2, "output", "(?s)no sound output named 'Fire'.*\"Fireface, ASIO\""),
        ("", 2, "output", "no sound output named ''"),
        (ANALOG, 8, "output", '(?s)has no output 8.*"Fireface, ASIO": 18'),
        ("USB Audio", 2, "output", "2 sound outputs are named.*Rename one"),
        ("USB Audio", 2, "input", "2 sound inputs are named.*Rename one"),
    ],
)
def test_no_other_device_stands_in(computer, name, highest, direction, cause):
    computer([*LAB, *[("USB Audio", WASAPI, 2, 2)] * 2])
    with pytest.raises(EarbenchError, match=cause):
        choose_device(list_devices(direction), name, highest, direction)


def test_an_unusual_difference_between_the_ears_is_queried(computer):
    computer(LAB)
    assert "is unusual" not in calibrate("60", "62.9")
    assert "10.4 dB below the left" in calibrate("70.4", "60", "70")
    assert rigs.current_calibration("default").full_scale_db_spl == (120.4, 120)
    calibrate("70.4", "60", "60.2")
    assert rigs.current_calibration("default").full_scale_db_spl == (120.4, 110.2)


def test_one_rig_has_ears_loudspeakers_a_trigger_and_inputs(computer):
    sounddevice = computer(LAB)
    wiring = {"ears": [8, 7], "loudspeakers": [1, 2, 5], "trigger": 9, "input_channels": [3, 4]}
    with pytest.raises(EarbenchError, match="must never reach an ear"):
        calibrate(*["70"] * 5, "no", **wiring)
    calibrate(*["70"] * 5, "yes", **wiring)
    calibrate(*["70"] * 5, "yes")
    assert (levels().wiring.outputs, sounddevice.opened[-1]["channels"]) == ((8, 7, 1, 2, 5), 9)
    assert Recorder(levels(), None, None).input_channels == [3, 4]

    def on_channels(pascals, names=None):
        signal = Signal(np.outer(pascals, np.ones(99)) * pascals_at(60), 48000, names)
        return (levels().gate().admit(signal, 0).frames[0] * 1000).round(3).tolist()

    assert on_channels([1]) == [1, 1, 0, 0, 0] and on_channels([1, 2]) == [1, 2, 0, 0, 0]
    assert on_channels([1, 2, 3], RING[:3]) == [0, 0, 1, 2, 3]
    with pytest.raises(SoundRefused, match="5 loudspeakers, but the rig has 3"):
        on_channels([1] * 5, RING)
    with pytest.raises(EarbenchError, match="calibrated with ears on 8, 7"):
        levels(ears=[1, 2])
    assert levels(level="comfortable", ears=[3, 4]).wiring.outputs == (3, 4)


@pytest.mark.parametrize(
    ("wiring", "cause"),
    [
        ({"ears": [7, 8], "trigger": 8}, "Output 8 is named twice"),
        ({"ears": [7]}, "left and the right ear"),
        ({"ears": [0, 1]}, "`ears`: it should be greater"),
        ({"ears": [1, 2], "channels": 4}, "Leave it out"),
        ({"loudspeakers": [1, 2, 19]}, "has no output 19"),
    ],
)
def test_impossible_wiring_is_refused(computer, wiring, cause):
    computer(LAB)
    with pytest.raises(EarbenchError, match=cause):
        calibrate(**wiring)
