"""The window stays awake and sharp, and lets the experimenter's view come to the front."""

import ctypes
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from earbench.listening.front_ends.psychopy import window


@pytest.fixture
def windows(monkeypatch):
    """A display of 1920 pixels scaled to 150 %, with pyglet 1.4.11, whose full screen is HWND_TOPMOST."""
    system = SimpleNamespace(width=1280, is_topmost=False, psychopy=MagicMock())
    pyglet, windll = MagicMock(), MagicMock()

    def open_with_psychopy(size, fullscr, **_):
        system.is_topmost, system.size = fullscr, size
        system.window = MagicMock(frameBufferSize=size, winHandle=MagicMock(_hwnd=7))
        return system.window

    def set_position(own, after, *rest):
        assert own.value == 7 and rest[-1] & 3 == 3  # SWP_NOSIZE and SWP_NOMOVE
        system.is_topmost &= after.value != ctypes.c_void_p(-2).value  # HWND_NOTOPMOST

    system.psychopy.visual.Window = open_with_psychopy
    pyglet.canvas.get_display().get_screens = lambda: [SimpleNamespace(width=system.width, height=1080)]
    windll.shcore.SetProcessDpiAwareness = lambda level: level and setattr(system, "width", 1920)
    windll.user32.SetWindowPos = set_position
    monkeypatch.setattr(window, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(ctypes, "windll", windll, raising=False)
    monkeypatch.setitem(sys.modules, "pyglet", pyglet)
    monkeypatch.setitem(sys.modules, "psychopy", system.psychopy)
    return system


def test_a_full_screen_has_all_pixels_is_not_topmost_and_stays_awake_on_a_still_picture(windows):
    with window.open_window(fullscreen=True, screen=0, font_name="") as opened:
        for _ in range(3):
            opened.show([])
        assert windows.size == (1920, 1080) and not windows.is_topmost
        assert windows.window.flip.call_count == 1
        assert windows.psychopy.platform_specific.sendStayAwake.call_count == 3


if sys.platform == "win32":

    def test_windows_agrees():
        with window.open_window(fullscreen=True, screen=0, font_name="") as opened:
            opened.show([])
            style = ctypes.windll.user32.GetWindowLongW(
                ctypes.c_void_p(opened._handle._hwnd), -20
            )  # GWL_EXSTYLE
            assert not style & 0x8  # WS_EX_TOPMOST
            assert ctypes.windll.user32.IsProcessDPIAware()
