"""Playing and recording in one stream. No window draws meanwhile, so it needs no process of its own."""

import time
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from earbench.errors import EarbenchError
from earbench.listening.playback.devices import choose_device, list_devices, portaudio
from earbench.listening.playback.dropouts import DropoutWatch, block_frames
from earbench.listening.playback.level_policy import LevelPolicy
from earbench.listening.playback.mixer import Frames
from earbench.stimuli.signal import Signal

LATENCY_S = 0.25
WARM_UP_S = 0.5
"""Silence at the start, in which a driver may still lose samples."""
LOST_AFTER_S = 5.0
_POLL_S = 0.05


class Tape:
    """The stream's callback: plays its pieces one after another, and keeps the chosen inputs. Sockets count from 1."""

    def __init__(
        self, pieces: Sequence[Frames], outputs: Sequence[int], inputs: Sequence[int], rate_hz: int
    ) -> None:
        self._pieces, self._warm_up_frames = pieces, round(WARM_UP_S * rate_hz)
        self._outputs, self._inputs = ([socket - 1 for socket in sockets] for sockets in (outputs, inputs))
        self.watch = DropoutWatch(rate_hz, LATENCY_S)
        self.recorded = np.zeros((sum(map(len, pieces)), len(inputs)), np.float32)
        self.position = 0
        self.broke_up = False

    def __call__(self, heard: Frames, out: Frames, frame_count: int, _time: Any, flags: Any) -> None:
        out[:] = 0
        count = min(frame_count, len(self.recorded) - self.position)
        matters = count > 0 and self.position >= self._warm_up_frames
        self.broke_up |= self.watch.finds_one(time.perf_counter(), frame_count, bool(flags), matters)
        at = self.position
        for piece in self._pieces:
            part = piece[max(at, 0) : max(at + count, 0)]
            out[max(-at, 0) :][: len(part), self._outputs] = part
            at -= len(piece)
        self.recorded[self.position : self.position + count] = heard[:count, self._inputs]
        self.position += count


class Recorder:
    """A rig's output and input. What is not given is the rig's, or else inputs 1 and 2 of its own device."""

    def __init__(
        self, levels: LevelPolicy, input_device: str | None, input_channels: Sequence[int] | None
    ) -> None:
        self._levels, wiring = levels, levels.wiring
        self.input_channels = list(input_channels or wiring.input_channels or (1, 2))
        self._output = choose_device(list_devices("output"), levels.device, wiring.highest_output)
        # One stream cannot join two host APIs.
        inputs = [device for device in list_devices("input") if device.host_api == self._output.host_api]
        name = input_device or wiring.input_device or self._output.name
        self._input = choose_device(inputs, name, max(self.input_channels), "input")
        self.input_name = self._input.full_name

    def record(self, signals: Iterable[Signal]) -> Signal:
        """Play signals in a row, once all have passed the gate. In what returns, full scale is 1."""
        sounddevice, rate_hz, wiring = portaudio(), self._levels.rate_hz, self._levels.wiring
        gate, silence = (
            self._levels.gate(),
            np.zeros((round(WARM_UP_S * rate_hz), len(wiring.outputs)), np.float32),
        )
        # The last silence lets the sound's end come back through both buffers.
        pieces = [silence, *(gate.admit(signal, 0.0).frames for signal in signals), silence, silence]
        tape = Tape(pieces, wiring.outputs, self.input_channels, rate_hz)
        # Asked for one channel, a sound server would mix both ears into it.
        highest_input = min(max(*self.input_channels, 2), self._input.channel_count)
        try:
            stream = sounddevice.Stream(
                device=(self._input.index, self._output.index),
                samplerate=rate_hz,
                channels=(
                    self._input.opened_channels(highest_input),
                    self._output.opened_channels(wiring.highest_output),
                ),
                dtype="float32",
                blocksize=block_frames(rate_hz),
                latency=LATENCY_S,
                extra_settings=(self._input.host_settings(), self._output.host_settings()),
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
                f"({error.args[0]}). Check listening.rate_hz and `input_device`."
            ) from error
        return Signal(tape.recorded.T, rate_hz)


def _wait_for_end(tape: Tape) -> None:
    idle_turns = 0
    while (tape.position < len(tape.recorded) or tape.watch.is_in_doubt) and not tape.broke_up:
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
