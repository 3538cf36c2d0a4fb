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
from copy import deepcopy
from typing import IO, Any

from earbench.errors import EarbenchError
from earbench.listening.events import Happening, TimedEvent
from earbench.listening.playback.devices import OutputDevice, choose_output, list_outputs, refusal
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

BLOCK_FRAMES = 512
LATENCY_S = 0.06
STATUS_INTERVAL_S = 0.02
LOST_AFTER_S = 3.0
GAP_MARGIN_S = 0.15
CLOCK_READINGS = 32


class Feed:
    """The device's callback. Only its thread touches the mixers. A seamless cue is the running noise."""

    def __init__(self, mixer: Mixer, rate_hz: int) -> None:
        self._mixer, self._noise = mixer, deepcopy(mixer)
        self._rate_hz, self._sound_frames = rate_hz, 0
        self._clock_gaps_s: deque[float] = deque(maxlen=CLOCK_READINGS)
        self.events: deque[TimedEvent] = deque()
        self.cues: deque[Cue | None] = deque()
        self.status = PlayerStatus()
        self.block_count = 0
        self.latency_frames = 0
        self.latency_s = LATENCY_S
        self._called_s = time.monotonic()
        self._frames_since_end = 0

    def __call__(self, out: Frames, frame_count: int, times: Any, flags: Any) -> None:
        self._clock_gaps_s.append(time.perf_counter() - times.currentTime)
        switches = self.status.switches
        # Drivers can fail to flag a gap, so a wait that the buffer cannot have bridged counts too.
        earlier_s, self._called_s = self._called_s, time.monotonic()
        is_late = self._called_s - earlier_s > self.latency_s + GAP_MARGIN_S
        # A gap in silence is not heard.
        underran = (is_late or bool(flags.output_underflow)) and self._mixer.position is not None
        while self.cues:
            cue = self.cues.popleft()
            if cue is None or cue.seamless:
                self._noise.switch_to(cue)
            if cue is None or not cue.seamless:
                self._mixer.switch_to(cue)
                switches += 1
        self._frames_since_end = self._frames_since_end + frame_count if self._mixer.finished else 0
        before = self._mixer.sound_frames, self._noise.sound_frames
        out[:] = self._mixer.render(frame_count) + self._noise.render(frame_count)
        self._sound_frames += max(self._mixer.sound_frames - before[0], self._noise.sound_frames - before[1])
        self._note_edges(times.outputBufferDacTime)
        self.status = PlayerStatus(
            switches,
            self._mixer.position,
            self.status.underruns + underran,
            # The end is heard only when the device's buffer has emptied.
            finished=self._frames_since_end > self.latency_frames,
            sound_frames=self._sound_frames,
            summed_power=float((self._mixer.summed_power + self._noise.summed_power).max()),
        )
        self.block_count += 1

    def _note_edges(self, block_leaves_s: float) -> None:
        """The card's times go onto `perf_counter`, which all processes share. A driver that has none gives 0."""
        for frame, cue, begins in self._mixer.edges if block_leaves_s else ():
            # A callback can only come late, so the least gap between the clocks is the true one.
            time_s = block_leaves_s + frame / self._rate_hz + min(self._clock_gaps_s)
            self.events.append(
                TimedEvent(Happening.SOUND_ONSET if begins else Happening.SOUND_OFFSET, time_s, cue.name)
            )


def open_stream(request: Open, feed: Feed) -> tuple[Any, OutputDevice]:
    outputs = list_outputs()
    import sounddevice

    output = choose_output(outputs, request.device, request.channel_count)
    try:
        stream = sounddevice.OutputStream(
            device=output.index,
            samplerate=request.rate_hz,
            channels=request.channel_count,
            dtype="float32",
            blocksize=BLOCK_FRAMES,
            latency=LATENCY_S,
            dither_off=True,
            callback=feed,
        )
        feed.latency_s = stream.latency
        feed.latency_frames = round(stream.latency * request.rate_hz)
        stream.start()
    except sounddevice.PortAudioError as error:
        wanted = f"{request.channel_count} channels at {request.rate_hz} Hz"
        raise refusal(f"'{output.name}' cannot play {wanted} ({error.args[0]}).", outputs) from error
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
    feed = Feed(Mixer(request.rate_hz, request.channel_count), request.rate_hz)
    threading.Thread(target=obey, args=(messages, feed), daemon=True).start()
    try:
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
