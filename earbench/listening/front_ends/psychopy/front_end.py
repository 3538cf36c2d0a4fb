"""A person at a PsychoPy window and a sound device."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec

from earbench.errors import MissingExtraError
from earbench.listening.desk.desk import Desk
from earbench.listening.events import Happening
from earbench.listening.front_ends.psychopy.attend import AttendScreen
from earbench.listening.front_ends.psychopy.choice import ChoiceScreen
from earbench.listening.front_ends.psychopy.device_change import DeviceScreen
from earbench.listening.front_ends.psychopy.familiarisation import FamiliarisationScreen
from earbench.listening.front_ends.psychopy.fonts import check_texts
from earbench.listening.front_ends.psychopy.grid import GridScreen
from earbench.listening.front_ends.psychopy.in_turn import InTurnScreen, InTurnSliderScreen
from earbench.listening.front_ends.psychopy.keypad import KeypadScreen
from earbench.listening.front_ends.psychopy.message import ConsentScreen, MessageScreen, PauseScreen
from earbench.listening.front_ends.psychopy.question import OptionsScreen, SliderScreen
from earbench.listening.front_ends.psychopy.rating import RatingScreen
from earbench.listening.front_ends.psychopy.sentence import MarkedScreen, TypedScreen
from earbench.listening.front_ends.psychopy.timeline import Timeline
from earbench.listening.front_ends.psychopy.tone import ToneScreen
from earbench.listening.front_ends.psychopy.volume import VolumeScreen
from earbench.listening.front_ends.psychopy.widgets import PAUSE, Button, Screen
from earbench.listening.front_ends.psychopy.window import Window, open_window
from earbench.listening.front_ends.psychopy.written import WrittenScreen
from earbench.listening.pages import (
    Answer,
    AttendPage,
    ChoosePage,
    ConsentPage,
    DevicePage,
    ListenPage,
    LoudnessPage,
    Page,
    PageLeft,
    PageWithdrawn,
    RatePage,
    ReadPage,
    SessionStopped,
    TranscribePage,
    VolumePage,
    WritePage,
)
from earbench.listening.playback.dose import Exposure
from earbench.listening.playback.level_policy import LevelPolicy
from earbench.listening.playback.lsl_markers import LslMarkers
from earbench.listening.playback.player import Player, open_player
from earbench.listening.texts import Texts

POLL_INTERVAL_S = 0.005
FRAME_INTERVAL_S = 1 / 30
DOUBLE_CLICK_S = 0.3
"""A page appears no sooner than this after the last or a pause, so that a double click or Enter cannot skip it."""


@contextmanager
def open_front_end(
    *,
    levels: LevelPolicy,
    texts: Texts,
    desk: Desk,
    fullscreen: bool,
    screen: int = 0,
    markers: LslMarkers | None = None,
) -> Iterator["WindowFrontEnd"]:
    """Open the sound device, then the window.

    Parameters
    ----------
    levels
        The sound device, and how loud it may play.
    texts
        What the listener reads.
    desk
        What the screen shares with the experimenter's view.
    fullscreen
        Fill the display, or else open a window of 1280 by 720 pixels.
    screen
        The listener's display, counted from 0.
    markers
        Where each sound's onset is announced.
    """
    if find_spec("psychopy") is None:
        raise MissingExtraError("A listening session", "lab")
    check_texts(texts, ())
    with (
        open_player(levels) as player,
        open_window(fullscreen=fullscreen, screen=screen, font_name=texts["font"]) as window,
    ):
        yield WindowFrontEnd(window, player, texts, desk, markers)


def screen_for(page: Page, texts: Texts, player: Player, desk: Desk) -> Screen:
    match page:
        case ReadPage():
            body = texts.worded(page.body) or texts["break_body" if page.wait_s else "ready"]
            return MessageScreen(texts, page.heading(texts), body, page.wait_s)
        case ConsentPage():
            return ConsentScreen(page, texts)
        case WritePage():
            return WrittenScreen(page, texts)
        case VolumePage():
            return VolumeScreen(page, texts, player)
        case ListenPage():
            return FamiliarisationScreen(page, texts, player)
        case RatePage():
            return RatingScreen(page, texts, player)
        case ChoosePage() if page.playing != "free":
            return (InTurnSliderScreen if page.slider else InTurnScreen)(page, texts, player)
        case ChoosePage() if page.signals:
            return ChoiceScreen(page, texts, player)
        case ChoosePage():
            return SliderScreen(page, texts) if page.slider else OptionsScreen(page, texts)
        case TranscribePage():
            if page.response == "marked":
                return MarkedScreen(page, texts, player, desk)
            screens = {"grid": GridScreen, "keypad": KeypadScreen, "typed": TypedScreen}
            return screens[page.response](page, texts, player)
        case AttendPage():
            return AttendScreen(page, texts, player)
        case LoudnessPage():
            return ToneScreen(page, texts, player)
        case DevicePage():
            return DeviceScreen(page, texts, desk)
    raise TypeError(f"There is no screen for a {type(page).__name__}.")


class WindowFrontEnd:
    needs_key = False

    def __init__(
        self, window: Window, player: Player, texts: Texts, desk: Desk, markers: LslMarkers | None = None
    ) -> None:
        self._window = window
        self._player = player
        self._texts = texts
        self._desk = desk
        self._pause = Button(PAUSE, texts["pause"], desk.paused.set, ("escape",), size=20)
        self._pause_screen = PauseScreen(texts, desk)
        self._next_frame_s, self._zero_s = 0.0, time.perf_counter()
        if markers:
            player.on_event = partial(markers.send, zero_s=self._zero_s)
        self._leave(Screen(texts, ""))

    @property
    def exposure(self) -> Exposure:
        return self._player.exposure

    def present(self, page: Page) -> Answer:
        """Show a page until it is answered. Its duration leaves out pauses."""
        if not isinstance(page, TranscribePage):
            self._player.stop_noise()
        screen = screen_for(page, self._texts, self._player, self._desk)
        underruns_before = self._player.underruns
        # A sentence cannot be skipped, because it has to play first.
        self._drop_input_until(0.0 if isinstance(page, TranscribePage) else self._left_at_s + DOUBLE_CLICK_S)
        duration_s, timeline = 0.0, Timeline()
        try:
            while not screen.done:
                paused, started_s = self._desk.paused.is_set(), time.monotonic()
                if paused:
                    timeline.note(Happening.PAUSED)
                try:
                    self._run(screen, paused, timeline)
                    duration_s += 0 if paused else time.monotonic() - started_s
                finally:
                    screen.silence()
                    if self._desk.paused.is_set() or not screen.done:
                        self._player.stop_noise()
                if paused and not screen.done:
                    self._drop_input_until(time.monotonic() + DOUBLE_CLICK_S)
                    timeline.note(Happening.RESUMED)
        except PageLeft as left:
            left.unheard = not screen.has_begun
            left.events = timeline.ended(self._player.take_events(), self._zero_s)
            raise
        finally:
            self._desk.ask_for_marks(None)
            self._desk.ask_for_device(None)
        events = timeline.ended(self._player.take_events(), self._zero_s)
        self._leave(screen)
        return Answer(screen.values(), duration_s, self._player.underruns - underruns_before, events)

    def _drop_input_until(self, time_s: float) -> None:
        """Input from before a page was visible is not an answer to it."""
        time.sleep(max(0.0, time_s - time.monotonic()))
        if any(map(self._pause.is_hit_by, self._window.events())):
            self._desk.paused.set()

    def _run(self, screen: Screen, paused: bool, timeline: Timeline) -> None:
        """Draw and take input until the screen is done, or a pause begins or ends."""
        shown = self._pause_screen if paused else screen
        self._next_frame_s = 0.0
        while self._desk.paused.is_set() == paused:
            self._obey_the_desk()
            self._player.check()
            if time.monotonic() >= self._next_frame_s:
                self._draw(shown)
                if not paused:
                    timeline.note_drawn()
            events, polled_s = self._window.events(), time.perf_counter()
            for event in events:
                if self._pause.is_hit_by(event):
                    self._desk.paused.set()
                elif not screen.done and self._desk.paused.is_set() == paused:
                    if paused:
                        shown.handle(event)
                    else:
                        timeline.hand_over(event, polled_s, screen)
            screen.tick(time.monotonic(), paused=self._desk.paused.is_set())
            if screen.done:
                return
            time.sleep(POLL_INTERVAL_S)

    def _obey_the_desk(self) -> None:
        if self._desk.ending.is_set():
            raise SessionStopped
        if self._desk.withdrawn.is_set():
            self._desk.withdrawn.clear()
            raise PageWithdrawn

    def _draw(self, screen: Screen) -> None:
        self._window.show(screen.shapes() + ([] if screen is self._pause_screen else self._pause.shapes()))
        self._desk.showing = screen.caption()
        self._window.set_caption(f"{self._desk.showing} - earbench")
        self._next_frame_s = time.monotonic() + FRAME_INTERVAL_S

    def _leave(self, screen: Screen) -> None:
        self._left_at_s = time.monotonic()
        self._window.set_caption("earbench")
        self._window.show(screen.afterwards() + self._pause.shapes())
