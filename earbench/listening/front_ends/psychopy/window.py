"""The PsychoPy window: it shows the painter's picture and collects input.

Input comes from handlers and not from polling, which loses clicks that are shorter than a frame.
"""

import ctypes
import os
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal

from earbench.errors import EarbenchError
from earbench.listening.front_ends.psychopy.geometry import STAGE_HEIGHT, STAGE_WIDTH, Viewport
from earbench.listening.front_ends.psychopy.painter import Area, Painter
from earbench.listening.front_ends.psychopy.shapes import PAPER, Shape
from earbench.listening.front_ends.psychopy.widgets import Event, KeyPress, Pointer, Typed

_HANDLED = True
_DPI_AWARE_ON_EACH_DISPLAY = 2
_NOT_TOPMOST = -2
_KEEP_SIZE_PLACE_AND_FOCUS = 0x1 | 0x2 | 0x10


class Window:
    def __init__(self, psychopy_window: Any, font_name: str) -> None:
        from pyglet import gl, image

        self._window = psychopy_window
        self._handle = psychopy_window.winHandle
        self._viewport = Viewport(*map(int, psychopy_window.frameBufferSize))
        self._painter = Painter(self._viewport, font_name)
        size = self._painter.picture.size
        self._texture = image.Texture.create(*size, min_filter=gl.GL_NEAREST, mag_filter=gl.GL_NEAREST)
        self._upload((0, 0, *size))
        self._events: list[Event | Typed] = []
        self._exposed = True
        if sys.platform == "linux":
            _let_accents_through(self._handle)
        self._handle.push_handlers(
            on_mouse_press=partial(self._on_mouse, "press"),
            on_mouse_release=partial(self._on_mouse, "release"),
            on_mouse_drag=lambda x, y, _dx, _dy, *rest: self._on_mouse("drag", x, y, *rest),
            on_key_press=self._on_key,
            on_text=self._on_text,
            on_text_motion=self._on_text_motion,
            on_text_motion_select=self._on_text_motion,
            on_close=self._on_close,
            on_expose=self._on_expose,
        )

    def events(self) -> list[Event | Typed]:
        """Return the input since the last call, in order."""
        self._handle.dispatch_events()
        events, self._events = self._events, []
        return events

    def set_caption(self, caption: str) -> None:
        if caption != self._handle.caption:
            self._handle.set_caption(caption)

    def show(self, shapes: list[Shape]) -> None:
        from pyglet import gl

        _stay_awake(self._handle)
        changed = self._painter.paint(shapes)
        if changed:
            self._upload(changed)
        elif not self._exposed:
            return
        self._exposed = False
        gl.glUseProgram(0)
        gl.glColor4f(1, 1, 1, 1)
        for matrix in (gl.GL_PROJECTION, gl.GL_MODELVIEW):
            gl.glMatrixMode(matrix)
            gl.glLoadIdentity()
        # Upside down, because the picture's rows run from the top and OpenGL's from the bottom.
        self._texture.blit(-1, 1, width=2, height=-2)
        self._window.flip(clearBuffer=False)

    def _upload(self, area: Area) -> None:
        from pyglet import image

        part = self._painter.picture.crop(area).convert("RGBA")
        self._texture.blit_into(image.ImageData(*part.size, "RGBA", part.tobytes()), area[0], area[1], 0)

    def _on_mouse(
        self, action: Literal["press", "drag", "release"], x: int, y: int, buttons: int, _modifiers: int
    ) -> bool:
        from pyglet.window import mouse

        if buttons & mouse.LEFT:
            # A high-density display has more pixels than the mouse has positions.
            density = self._viewport.width / self._handle.width
            pixel = x * density, self._viewport.height - y * density
            self._events.append(Pointer(action, self._viewport.to_stage(pixel)))
        return _HANDLED

    def _on_key(self, symbol: int, _modifiers: int) -> bool:
        from pyglet.window import key

        name = key.symbol_string(symbol).lower().removeprefix("num_").replace("_", "")
        if name != "backspace":
            self._events.append(KeyPress("enter" if name == "return" else name))
        return _HANDLED

    def _on_text(self, text: str) -> bool:
        if not any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
            self._events.append(Typed(text))
        return _HANDLED

    def _on_text_motion(self, motion: int) -> bool:
        from pyglet.window import key

        # Here and not as a key, so that it repeats while it is held, as letters do.
        if motion == key.MOTION_BACKSPACE:
            self._events.append(KeyPress("backspace"))
        return _HANDLED

    def _on_close(self) -> bool:
        self._events.append(KeyPress("escape"))
        return _HANDLED

    def _on_expose(self) -> None:
        self._exposed = True


def _let_accents_through(handle: Any) -> None:
    """Under X11, pyglet composes dead keys only on its outer window, so the inner one must not take keys."""
    from pyglet.libs.x11 import xlib

    keys = xlib.KeyPressMask | xlib.KeyReleaseMask
    xlib.XSelectInput(handle._x_display, handle._view, handle._default_event_mask & ~keys)


def _stay_awake(handle: Any) -> None:
    """PsychoPy sees to this only when it flips, which a still picture never does, and not under X11."""
    from psychopy import platform_specific

    platform_specific.sendStayAwake()
    if sys.platform == "linux":
        from pyglet.libs.x11 import xlib

        xlib.XResetScreenSaver(handle._x_display)


def display_sizes() -> list[tuple[int, int]]:
    """The width and height of each display, in the order in which they are counted."""
    if sys.platform == "win32":
        # Else Windows tells of fewer pixels than a scaled display has, and blurs the window to fill it.
        ctypes.windll.shcore.SetProcessDpiAwareness(_DPI_AWARE_ON_EACH_DISPLAY)
    import pyglet

    return [(display.width, display.height) for display in pyglet.canvas.get_display().get_screens()]


@contextmanager
def open_window(*, fullscreen: bool, screen: int, font_name: str) -> Iterator[Window]:
    # Otherwise PsychoPy puts its own package folder on the import path.
    os.environ.setdefault("PSYCHOPYNOPACKAGES", "1")
    try:
        displays = display_sizes()
        if not 0 <= screen < len(displays):
            raise EarbenchError(
                f"There is no screen {screen}. This computer has {len(displays)}, counted from 0."
            )
        from psychopy import logging, visual

        logging.console.setLevel(logging.ERROR)
        window = visual.Window(
            size=displays[screen] if fullscreen else (STAGE_WIDTH, STAGE_HEIGHT),
            fullscr=fullscreen,
            screen=screen,
            winType="pyglet",
            color=PAPER,
            units="pix",
            allowGUI=True,
            checkTiming=False,
            waitBlanking=False,
            autoLog=False,
        )
    except EarbenchError:
        raise
    except Exception as error:  # Each platform and graphics driver fails with a type of its own.
        raise EarbenchError(
            f"No window could be opened ({error}). A session needs a display with OpenGL: run it at the "
            "lab computer's own screen. 'earbench simulate' needs none."
        ) from error
    try:
        window.mouseVisible = True
        if sys.platform == "win32":
            # pyglet 1.4 keeps a full screen above all else, so that Alt+Tab could not reach the experimenter's view.
            own, order = ctypes.c_void_p(window.winHandle._hwnd), ctypes.c_void_p(_NOT_TOPMOST)
            ctypes.windll.user32.SetWindowPos(own, order, 0, 0, 0, 0, _KEEP_SIZE_PLACE_AND_FOCUS)
        yield Window(window, font_name)
    finally:
        window.close()
