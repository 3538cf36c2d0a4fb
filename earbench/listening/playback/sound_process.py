"""The program that feeds the device. In the window's process, drawing would starve it.

It reads messages from standard input, answers on standard output, and ends when its input closes, so it
cannot outlive its parent.
"""

import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import IO, Any

from earbench.errors import EarbenchError
from earbench.listening.events import Happening, TimedEvent
from earbench.listening.playback.devices import SoundDevice, choose_device, list_devices, portaudio, refusal
from earbench.listening.playback.dropouts import DropoutWatch, block_frames
from earbench.listening.playback.messages import (
    Failure,
    Load,
    LoadNoise,
    Open,
    Play,
    PlayerStatus,
    RunNoise,
    received,
    send,
)
from earbench.listening.playback.mixer import Cue, Frames, Mixer, Sound

LATENCY_S = 0.06
STATUS_INTERVAL_S = 0.02
LOST_AFTER_S = 3.0
PULSE_S, PULSE_HEIGHT = 0.01, 0.5
CLOCK_READINGS = 32


class Feed:
    """The device's callback. Only its thread touches the mixers. A seamless cue is the running noise."""

    def __init__(self, request: Open) -> None:
        self._mixer, self._noise = (Mixer(request.rate_hz, len(request.outputs)) for _ in range(2))
        self._columns = [output - 1 for output in request.outputs]
        self._trigger, self._pulse_ends = request.trigger, 0
        self._rate_hz, self._sound_frames = request.rate_hz, 0
        self._clock_gaps_s: deque[float] = deque(maxlen=CLOCK_READINGS)
        self.events: deque[TimedEvent] = deque()
        self.cues: deque[Cue | None] = deque()
        self.status = PlayerStatus()
        self.block_count = 0
        self._frames_since_end = 0
        self.set_latency(LATENCY_S)

    def set_latency(self, latency_s: float) -> None:
        self._latency_frames = round(latency_s * self._rate_hz)
        self._watch = DropoutWatch(self._rate_hz, latency_s)

    def __call__(self, out: Frames, frame_count: int, times: Any, flags: Any) -> None:
        now_s, switches = time.perf_counter(), self.status.switches
        self._clock_gaps_s.append(now_s - times.currentTime)
        # A gap comes after all that was rendered, so it is heard only if a sound was to go on.
        underran = self._watch.finds_one(
            now_s, frame_count, bool(flags.output_underflow), self._mixer.position is not None
        )
        while self.cues:
            cue = self.cues.popleft()
            if cue is None or cue.seamless:
                self._noise.switch_to(cue)
            if cue is None or not cue.seamless:
                self._mixer.switch_to(cue)
                switches += 1
        self._frames_since_end = self._frames_since_end + frame_count if self._mixer.finished else 0
        before = self._mixer.sound_frames, self._noise.sound_frames
        out[:] = 0
        out[:, self._columns] = self._mixer.render(frame_count) + self._noise.render(frame_count)
        if self._trigger:
            self._pulse(out[:, self._trigger - 1])
        self._sound_frames += max(self._mixer.sound_frames - before[0], self._noise.sound_frames - before[1])
        self._note_edges(times.outputBufferDacTime)
        self.status = PlayerStatus(
            switches,
            self._mixer.position,
            self.status.underruns + underran,
            # The end is heard only when the device's buffer has emptied.
            finished=self._frames_since_end > self._latency_frames and not self._watch.is_in_doubt,
            may_have_underrun=self._watch.is_in_doubt,
            sound_frames=self._sound_frames,
            summed_power=float((self._mixer.summed_power + self._noise.summed_power).max()),
        )
        self.block_count += 1

    def _pulse(self, line: Frames) -> None:
        """The trigger line rises with the first frame of each sound."""
        line[: self._pulse_ends] = PULSE_HEIGHT
        for frame, _, begins in self._mixer.edges:
            if begins:
                self._pulse_ends = frame + round(PULSE_S * self._rate_hz)
                line[frame : self._pulse_ends] = PULSE_HEIGHT
        self._pulse_ends = max(self._pulse_ends - len(line), 0)

    def _note_edges(self, block_leaves_s: float) -> None:
        """The card's times go onto `perf_counter`, which all processes share. A driver that has none gives 0."""
        for frame, cue, begins in self._mixer.edges if block_leaves_s else ():
            # A callback can only come late, so the least gap between the clocks is the true one.
            time_s = block_leaves_s + frame / self._rate_hz + min(self._clock_gaps_s)
            self.events.append(
                TimedEvent(Happening.SOUND_ONSET if begins else Happening.SOUND_OFFSET, time_s, cue.name)
            )


def open_stream(request: Open, feed: Feed) -> tuple[Any, SoundDevice]:
    sounddevice, outputs = portaudio(), list_devices("output")
    highest = max(*request.outputs, request.trigger or 0)
    output = choose_device(outputs, request.device, highest)
    try:
        stream = sounddevice.OutputStream(
            device=output.index,
            samplerate=request.rate_hz,
            channels=output.opened_channels(highest),
            dtype="float32",
            blocksize=block_frames(request.rate_hz),
            latency=LATENCY_S,
            extra_settings=output.host_settings(),
            dither_off=True,
            callback=feed,
        )
        feed.set_latency(stream.latency)
        stream.start()
    except sounddevice.PortAudioError as error:
        problem = (
            f"'{output.full_name}' cannot play at {request.rate_hz} Hz ({error.args[0]}). Close other programs that "
            f"use it. It is set to {output.default_rate_hz} Hz; `rate_hz` chooses the rate. Or use another device."
        )
        raise refusal(problem, outputs) from error
    return stream, output


def obey(messages: Iterator[Any], feed: Feed) -> None:
    sounds: list[Sound] = []
    noise: Cue | None = None
    try:
        for message in messages:
            if isinstance(message, Load):
                sounds = message.sounds
            elif isinstance(message, Play):
                sound = sounds[message.sound]
                feed.cues.append(
                    Cue(sound, message.start, message.stop, message.restart, message.once, name=message.name)
                )
            elif isinstance(message, LoadNoise):
                noise = Cue(message.sound, message.start, message.stop, restart=True, seamless=True)
            elif isinstance(message, RunNoise):
                feed.cues.append(noise)
            else:
                feed.cues.append(None)
        feed.cues.append(None)
        time.sleep(2 * LATENCY_S)
    finally:
        os._exit(0)


def report_until_lost(stream: Any, feed: Feed, answers: IO[bytes]) -> None:
    # Counted in turns and not by the clock, so that a computer waking from sleep is not a lost device.
    idle_turns = 0
    while stream.active and idle_turns * STATUS_INTERVAL_S < LOST_AFTER_S:
        block_count = feed.block_count
        time.sleep(STATUS_INTERVAL_S)
        if feed.block_count == block_count:
            idle_turns += 1
        else:
            idle_turns = 0
            status = feed.status  # Taken first, so that its events arrive before it.
            while feed.events:
                send(answers, feed.events.popleft())
            send(answers, status)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Drivers print to standard output, which would garble the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    messages = received(sys.stdin.buffer)
    request = next(messages)
    feed = Feed(request)
    try:
        portaudio()  # On Windows, a library cannot load while another thread waits on standard input.
        threading.Thread(target=obey, args=(messages, feed), daemon=True).start()
        stream, output = open_stream(request, feed)
        report_until_lost(stream, feed, answers)
        reason = (
            f"The sound device '{output.name}' has stopped working. Check its cable and power, "
            "then run the same command to go on; every finished trial is kept."
        )
    except EarbenchError as error:
        reason = str(error)
    except BrokenPipeError:
        os._exit(0)
    send(answers, Failure(reason))
    # Closing a lost device can hang, so the interpreter's clean-up is left out.
    os._exit(0)


if __name__ == "__main__":
    main()
