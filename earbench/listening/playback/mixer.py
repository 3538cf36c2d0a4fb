"""Looping and switching after ITU-R BS.1534-3, block by block, with no device or clock."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Frames = NDArray[np.float32]
"""Digital samples of shape (frames, channels)."""

FADE_S = 0.005
SHORTEST_LOOP_S = 0.5


@dataclass(frozen=True, eq=False)
class Sound:
    """`power` is the A-weighted squared pressure that each frame makes, as (frames, ears), if it is known."""

    frames: Frames
    power: Frames | None = None


@dataclass(frozen=True, eq=False)
class Cue:
    """Loop frames `start` to `stop` of a sound. Unless `restart` is set, go on where the last cue was.

    With `once`, they play a single time, and their ends are not faded. Nor is the joint of a `seamless` loop.
    """

    sound: Sound
    start: int
    stop: int
    restart: bool = False
    once: bool = False
    seamless: bool = False
    name: str = ""


class Mixer:
    """Plays one cue at a time. The old one fades out before the new one fades in; they never overlap.

    Outside the fades, the output is the cue's samples, bit for bit.
    """

    def __init__(self, rate_hz: int, channel_count: int) -> None:
        self._channel_count = channel_count
        self._fade_length = round(FADE_S * rate_hz)
        phases = np.pi * (np.arange(self._fade_length) + 0.5) / self._fade_length
        self._ramp = np.append(0.5 - 0.5 * np.cos(phases), 1.0).astype(np.float32)
        self._wanted: Cue | None = None
        self._playing: Cue | None = None
        self._position = 0
        # How far up the ramp the sound is, so that a fade can turn round halfway without a click.
        self._height = 0
        self.finished = False
        """Whether the last cue was to play once, and has been rendered to its end."""
        self.edges: list[tuple[int, Cue, bool]] = []
        """In the last block: the frame at which a cue began (True), or the first one after its end (False)."""
        self.sound_frames = 0
        self.summed_power = np.zeros(2)
        """By ear, the sum of `Sound.power` over all that has been rendered, fades included."""

    @property
    def position(self) -> int | None:
        """The next frame to be played, or None in silence."""
        return None if self._playing is None else self._position

    def switch_to(self, cue: Cue | None) -> None:
        """Change to another cue, or to silence."""
        self._wanted = cue
        self.finished = False

    def render(self, frame_count: int) -> Frames:
        """Return the next block."""
        block = np.zeros((frame_count, self._channel_count), dtype=np.float32)
        done, self.edges = 0, []
        while done < frame_count:
            if self._playing is not self._wanted and self._height == 0:
                changes = (self._playing, False), (self._wanted, True)
                self.edges += [(done, cue, begins) for cue, begins in changes if cue]
                self._begin_wanted()
            if (cue := self._playing) is None:
                break
            piece = self._advance(cue, frame_count - done)
            block[done : done + len(piece)] = piece
            done += len(piece)
            if self._playing is None:
                self.edges.append((done, cue, False))
        return block

    def _begin_wanted(self) -> None:
        cue = self._wanted
        if cue and (self._playing is None or cue.restart or not cue.start <= self._position < cue.stop):
            self._position = cue.start
        if cue and cue.once:
            self._height = self._fade_length
        self._playing = cue

    def _advance(self, cue: Cue, most: int) -> Frames:
        """Play on, at most to the end of the loop or of a fade-out."""
        count = min(most, cue.stop - self._position)
        if cue is self._wanted:
            heights = self._height + np.arange(count)
            self._height = min(self._height + count, self._fade_length)
        else:
            count = min(count, self._height)
            heights = self._height - 1 - np.arange(count)
            self._height -= count
        positions = self._position + np.arange(count)
        if not (cue.once or cue.seamless):
            heights = np.minimum(heights, np.minimum(positions - cue.start, cue.stop - 1 - positions))
        gains = self._ramp[heights.clip(max=self._fade_length), None]
        self.sound_frames += count
        if cue.sound.power is not None:
            self.summed_power += (cue.sound.power[positions] * gains**2).sum(axis=0, dtype=np.float64)
        if cue.once and self._position + count == cue.stop:
            if cue is self._wanted:
                self._wanted, self.finished = None, True
            self._playing, self._height = None, 0
        self._position = cue.start if self._position + count == cue.stop else self._position + count
        return cue.sound.frames[positions] * gains
