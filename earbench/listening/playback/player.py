"""The screens' handle on the sound process."""

import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import IO

from earbench.errors import EarbenchError, MissingExtraError
from earbench.listening.events import TimedEvent
from earbench.listening.playback.dose import Exposure
from earbench.listening.playback.gate import DeviceSignal
from earbench.listening.playback.level_policy import LevelPolicy
from earbench.listening.playback.messages import (
    Failure,
    Load,
    LoadNoise,
    Open,
    Play,
    PlayerStatus,
    RunNoise,
    Stop,
    received,
    send,
)
from earbench.listening.playback.mixer import SHORTEST_LOOP_S
from earbench.listening.playback.volume_range import VolumeSteps, anchored, volume_steps
from earbench.stimuli.signal import Signal
from earbench.stimuli.spatial.loudspeakers import LOOP_S

ANSWER_WITHIN_S = 30.0


class Player:
    """Plays one of the loaded signals at a time. Where the listener sets the volume, set `gain_db` first."""

    def __init__(self, commands: IO[bytes], levels: LevelPolicy) -> None:
        self.rate_hz = levels.rate_hz
        self.wiring = levels.wiring
        self.on_event: Callable[[TimedEvent], None] = lambda event: None
        self._gate = levels.gate()
        self._gain_db = None if levels.needs_volume_page else 0.0
        self._commands = commands
        self._frame_counts: list[int] = []
        self._names: Sequence[str] = ()
        self._events: list[TimedEvent] = []
        self._noise: tuple[Signal, DeviceSignal] | None = None
        self._noise_since_s: float | None = None
        self._switches = 0
        self._status = PlayerStatus(switches=-1)
        self._failure: str | None = None
        self._news = threading.Condition()
        self._send(Open(levels.device, levels.rate_hz, self.wiring.outputs, self.wiring.trigger))

    @property
    def gain_db(self) -> float | None:
        """The listener's volume, for what is loaded next: relative to the study's levels, if calibrated."""
        return self._gain_db

    @gain_db.setter
    def gain_db(self, gain_db: float) -> None:
        if not self._gate.listener_sets_volume:
            raise EarbenchError("This study's levels are fixed, so the volume cannot be set.")
        self._gain_db = gain_db

    @property
    def finished(self) -> bool:
        """Whether the sound of `play_once` has been played to its end, with no `play` or `stop` since."""
        status = self._status
        return status.finished and status.switches == self._switches

    @property
    def exposure(self) -> Exposure:
        """What has gone to the device since it was opened."""
        status = self._status
        dose_pa2h = status.summed_power / self.rate_hz / 3600 if self._gate.is_calibrated else None
        return Exposure(status.sound_frames / self.rate_hz, dose_pa2h)

    @property
    def position_s(self) -> float | None:
        """Where in its signal the sound is, or None in silence."""
        position = self._status.position
        return None if position is None else position / self.rate_hz

    @property
    def underruns(self) -> int:
        """How often the device has run out of samples while a sound was playing."""
        return self._status.underruns

    def take_events(self) -> list[TimedEvent]:
        """The onsets and offsets since the last call, on `time.perf_counter`. After `stop`, none is to come."""
        with self._news:
            events, self._events = self._events, []
        return events

    def volume_steps(self, sample: Signal, loudest: Iterable[Signal]) -> VolumeSteps:
        """Return the gains to offer. From now on, sounds far louder than `sample` are refused."""
        self._gate = anchored(self._gate, sample)
        return volume_steps(self._gate, sample, loudest)

    def load(self, signals: Iterable[Signal], noise: Signal | None = None, names: Sequence[str] = ()) -> None:
        """Pass signals through the gate, or raise `SoundRefused`; `play` then takes their index.

        `noise` is to run beneath them, from `run_noise` on. If it is the one that runs already, it runs on.
        The signals' events carry their `names`.
        """
        if self.gain_db is None:
            raise EarbenchError("No sound can be played before the volume is set.")
        # After a refusal, the sounds of the last page must not be played in place of these.
        self._frame_counts = []
        if noise is not (self._noise and self._noise[0]):
            self.stop_noise()
            self._noise = None
            if noise:
                loop = (time_s * self.rate_hz for time_s in LOOP_S)
                self._send(LoadNoise(self._gate.admit(noise, self.gain_db), *loop))
                self._noise = noise, self._gate.prepare(noise)
        sounds = [
            self._gate.admit(signal, self.gain_db, self._noise and self._noise[1]) for signal in signals
        ]
        self._frame_counts = [len(sound.frames) for sound in sounds]
        self._names = names or [""] * len(sounds)
        self._send(Load(sounds))

    def play(self, index: int, *, loop_s: tuple[float, float] | None = None, restart: bool = False) -> None:
        """Loop a signal, or a part of it. If one is playing, go on at its position unless `restart`."""
        length = self._frame_counts[index]
        start, stop = (round(time_s * self.rate_hz) for time_s in loop_s) if loop_s else (0, length)
        stop = min(stop, length)
        # One frame is allowed for rounding.
        if not 0 <= start < stop or stop - start + 1 < min(SHORTEST_LOOP_S * self.rate_hz, length):
            raise ValueError(f"A loop lies in its signal and lasts {SHORTEST_LOOP_S} s or more: {loop_s}.")
        self._switches += 1
        self._send(Play(index, start, stop, restart, name=self._names[index]))

    def play_once(self, index: int) -> None:
        """Play a signal from its start to its end, sample for sample. Returns at once; see `finished`."""
        length = self._frame_counts[index]
        self._switches += 1
        self._send(Play(index, 0, length, restart=True, once=True, name=self._names[index]))

    def run_noise(self, now_s: float) -> float:
        """Start the loaded noise unless it runs, and return since when it has, on the clock of `now_s`."""
        if self._noise_since_s is None:
            self._send(RunNoise())
            self._noise_since_s = now_s
        return self._noise_since_s

    def stop_noise(self) -> None:
        if self._noise_since_s is not None:
            self.stop()

    def stop(self) -> None:
        """Fade all out, and return once the device has taken the fade and `underruns` is final."""
        self._switches += 1
        self._noise_since_s = None
        self._send(Stop())
        self._wait_until(
            lambda status: (
                status.switches == self._switches and status.position is None and not status.may_have_underrun
            )
        )

    def check(self) -> None:
        """Raise if the device has been lost."""
        if self._failure:
            raise EarbenchError(self._failure)

    def _send(self, message: object) -> None:
        self.check()
        try:
            send(self._commands, message)
        except OSError:
            # The process has ended; its last answer says why.
            self._wait_until(lambda _: False)

    def _wait_until(self, reached: Callable[[PlayerStatus], bool]) -> None:
        with self._news:
            if not self._news.wait_for(lambda: self._failure or reached(self._status), ANSWER_WITHIN_S):
                self._failure = "The sound device does not answer. Check it, then run the same command again."
        self.check()

    def _listen(self, answers: IO[bytes]) -> None:
        reason = (
            "The sound output ended unexpectedly. Run the same command to go on; finished trials are kept."
        )
        for answer in received(answers):
            if isinstance(answer, Failure):
                reason = answer.reason
                break
            with self._news:
                if isinstance(answer, TimedEvent):
                    self.on_event(answer)
                    self._events.append(answer)
                else:
                    self._status = answer
                self._news.notify_all()
        with self._news:
            self._failure = reason
            self._news.notify_all()


@contextmanager
def open_player(levels: LevelPolicy) -> Iterator[Player]:
    """Open the policy's device. Refuse one that cannot do what is asked."""
    if find_spec("sounddevice") is None:
        raise MissingExtraError("Playing sound", "lab")
    # Not multiprocessing, which would import the user's script again. -P keeps their folder off the path.
    command = [sys.executable, "-P", "-m", "earbench.listening.playback.sound_process"]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdin and process.stdout
    player = Player(process.stdin, levels)
    listener = threading.Thread(target=player._listen, args=(process.stdout,), daemon=True)
    listener.start()
    try:
        player.stop()
        yield player
    finally:
        with suppress(OSError):
            process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout=2)
        process.kill()
        process.wait()
        listener.join()
        process.stdout.close()
