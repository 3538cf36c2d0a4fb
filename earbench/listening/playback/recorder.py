"""Playing and recording in one stream. No window draws meanwhile, so it needs no process of its own."""

import time
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from earbench.errors import EarbenchError
from earbench.listening.playback.devices import choose_output, list_outputs
from earbench.listening.playback.level_policy import LevelPolicy
from earbench.listening.playback.mixer import Frames
from earbench.stimuli.signal import Signal

BLOCK_FRAMES = 2048
LATENCY_S = 0.25
WARM_UP_S = 0.5
"""Silence at the start, in which a driver may still lose samples."""
LOST_AFTER_S = 5.0
_POLL_S = 0.05


class Tape:
    """The stream's callback: plays its pieces one after another, and keeps the chosen inputs."""

    def __init__(self, pieces: Sequence[Frames], columns: Sequence[int], warm_up_frames: int) -> None:
        self._pieces, self._columns, self._warm_up_frames = pieces, list(columns), warm_up_frames
        self.recorded = np.zeros((sum(map(len, pieces)), len(columns)), np.float32)
        self.position = 0
        self.broke_up = False

    def __call__(self, heard: Frames, out: Frames, frame_count: int, _time: Any, flags: Any) -> None:
        out[:] = 0
        count = min(frame_count, len(self.recorded) - self.position)
        self.broke_up |= bool(flags) and count > 0 and self.position >= self._warm_up_frames
        at = self.position
        for piece in self._pieces:
            part = piece[max(at, 0) : max(at + count, 0)]
            out[max(-at, 0) :][: len(part)] = part
            at -= len(piece)
        self.recorded[self.position : self.position + count] = heard[:count, self._columns]
        self.position += count


class Recorder:
    """A rig's output, and the input on the same device unless another is named. Channels count from 1."""

    def __init__(self, levels: LevelPolicy, input_device: str | None, input_channels: Sequence[int]) -> None:
        self._levels, self._channels = levels, input_channels
        self._output = choose_output(list_outputs(), levels.device, levels.channel_count)
        self.input_name, self._input = _choose_input(
            input_device or self._output.full_name, max(input_channels)
        )
        # Asked for one channel, a sound server would mix both ears into it.
        self._opened_inputs = min(max(*input_channels, 2), self._input["max_input_channels"])

    def record(self, signals: Iterable[Signal]) -> Signal:
        """Play signals in a row, once all have passed the gate. In what returns, full scale is 1."""
        import sounddevice

        rate_hz, gate = self._levels.rate_hz, self._levels.gate()
        silence = np.zeros((round(WARM_UP_S * rate_hz), self._levels.channel_count), np.float32)
        # The last silence lets the sound's end come back through both buffers.
        pieces = [silence, *(gate.admit(signal, 0.0).frames for signal in signals), silence, silence]
        tape = Tape(pieces, [channel - 1 for channel in self._channels], len(silence))
        try:
            stream = sounddevice.Stream(
                device=(self._input["index"], self._output.index),
                samplerate=rate_hz,
                channels=(self._opened_inputs, self._levels.channel_count),
                dtype="float32",
                blocksize=BLOCK_FRAMES,
                latency=LATENCY_S,
                dither_off=True,
                callback=tape,
            )
            try:
                stream.start()
                _wait_for_end(tape)
            finally:
                stream.close()  # It drops what is buffered, so Ctrl+C silences at once.
        except sounddevice.PortAudioError as error:
            raise EarbenchError(
                f"'{self._output.name}' cannot play at {rate_hz} Hz while '{self.input_name}' records "
                f"({error.args[0]}). Check listening.rate_hz and `input_device`, or use `export_to`."
            ) from error
        return Signal(tape.recorded.T, rate_hz)


def _wait_for_end(tape: Tape) -> None:
    idle_turns = 0
    while tape.position < len(tape.recorded) and not tape.broke_up:
        position = tape.position
        time.sleep(_POLL_S)
        idle_turns = idle_turns + 1 if tape.position == position else 0
        if idle_turns * _POLL_S > LOST_AFTER_S:
            raise EarbenchError(
                "The sound device has stopped working. Check its cable and power, then run the same command."
            )
    if tape.broke_up:
        raise EarbenchError(
            "The sound broke up (an underrun), so this recording was not kept. Close other programs, then run "
            "the same command to go on."
        )


def _choose_input(name: str, channel_count: int) -> tuple[str, dict[str, Any]]:
    import sounddevice

    inputs = {
        f"{device['name']}, {sounddevice.query_hostapis(device['hostapi'])['name']}": device
        for device in sounddevice.query_devices()
        if device["max_input_channels"]
    }
    wanted = name.strip().casefold()
    found = [
        full
        for full, device in inputs.items()
        if wanted in (full.casefold(), device["name"].strip().casefold())
    ]
    if len(found) != 1:
        problem = f"{len(found) or 'No'} sound inputs are named '{name}'."
    elif inputs[found[0]]["max_input_channels"] < channel_count:
        problem = f"'{name}' has no input {channel_count}."
    else:
        return found[0], inputs[found[0]]
    lines = [f'  "{full}" ({device["max_input_channels"]} channels)' for full, device in inputs.items()]
    remedy = "Give one of these with `input_device`:" if lines else "Connect one, or use `export_to`."
    raise EarbenchError("\n".join([f"{problem} {remedy}", *lines]))
