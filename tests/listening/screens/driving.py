"""Screens driven by events, without a window or a sound card."""

from importlib.util import find_spec

import numpy as np

from earbench.listening.desk.desk import Desk
from earbench.listening.front_ends.psychopy.choice import OPTIONS, SOUNDS, place_in
from earbench.listening.front_ends.psychopy.front_end import screen_for
from earbench.listening.front_ends.psychopy.geometry import Rect
from earbench.listening.front_ends.psychopy.shapes import Text
from earbench.listening.front_ends.psychopy.widgets import STATUS, KeyPress, Pointer, Typed
from earbench.listening.playback.level_policy import LevelPolicy
from earbench.listening.playback.volume_range import anchored, volume_steps
from earbench.listening.texts import texts_for
from earbench.stimuli.signal import Signal
from tests.conftest import unavailable

SOUND = Signal(np.sin(np.arange(32000)), 8000)  # Four seconds, 3 dB below 1 Pa.
PLAY_BUTTONS = [place_in(SOUNDS, index, 2) for index in range(2)]
CHOICES = {code: place_in(OPTIONS, index, 3) for index, code in enumerate(("a", "same", "b"))}


class NotingPlayer:
    rate_hz, underruns, starts, finished = 8000, 0, 0, False
    gain_db = position_s = playing = None

    def take_events(self):
        return []

    def check(self):
        pass

    def volume_steps(self, sample, loudest):
        gate = LevelPolicy("comfortable", None, self.rate_hz).gate()
        return volume_steps(anchored(gate, sample), sample, loudest)

    def load(self, signals, noise=None, names=()):
        self.loaded = list(signals)

    def play(self, index, *, loop_s=None, restart=False):
        self.playing, self.loop_s, self.restarted = index, loop_s, restart

    def play_once(self, index):
        self.playing = index
        self.starts += 1

    def stop_noise(self):
        pass

    def stop(self):
        self.playing, self.finished = None, False


def opened(page, desk=None):
    player = NotingPlayer()
    return screen_for(page, texts_for(), player, desk or Desk()), player


def drag(screen, start, end):
    for action, point in (("press", start), ("drag", end), ("release", end)):
        screen.handle(Pointer(action, point))


def do(screen, *steps):
    for step in steps:
        if isinstance(step, str | Typed):
            screen.handle(KeyPress(step) if isinstance(step, str) else step)
        else:
            point = step.centre if isinstance(step, Rect) else step
            drag(screen, point, point)


def text_in(screen, rect):
    return next(shape.text for shape in screen.shapes() if isinstance(shape, Text) and shape.rect == rect)


def status(screen):
    return text_in(screen, STATUS)


def need_the_font():
    if find_spec("psychopy") is None:
        unavailable("needs the font of the 'lab' extra")
