"""What a front end shows and what it gives back. A page never holds a condition's name.

Signals on a page are ready to play: time-aligned, of equal length, faded, and at their final level.
A signal with one channel goes to both ears.
"""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from earbench.errors import EarbenchError
from earbench.stimuli.signal import Signal


@dataclass(frozen=True)
class MessagePage:
    """Text to read. `text` is a key of the listener's texts. No values come back."""

    text: str


@dataclass(frozen=True)
class VolumePage:
    """The listener raises `sample` from quiet to a comfortable level, which then holds for the visit.

    `loudest` are the signals that follow, so that the volume cannot be set where one of them would clip.
    Values: `gain_db`.
    """

    sample: Signal
    loudest: tuple[Signal, ...]


@dataclass(frozen=True)
class FamiliarisationPage:
    """MUSHRA training, part A: a row per item, its reference first. No values come back."""

    rows: tuple[tuple[Signal, ...], ...]


@dataclass(frozen=True)
class MushraPage:
    """One MUSHRA trial. `attribute` is a key of the listener's texts.

    Values: `ratings`, a whole number from 0 to 100 per signal, and `plays`, how often each was started.
    """

    reference: Signal
    signals: tuple[Signal, ...]
    attribute: str
    practice: bool
    number: int
    count: int


@dataclass(frozen=True)
class NoticePage:
    """A study's own text, or a break: one cannot go on before `wait_s` have passed. No values come back.

    An empty `title` or `body` is the listener's text `instructions`, or with a wait `break`.
    """

    title: str = ""
    body: str = ""
    wait_s: float = 0.0


@dataclass(frozen=True)
class QuestionPage:
    """One of up to 14 `options`, or with `slider` a place between its two options. Nothing is preset.

    Values: `choice`, the option's index, or the slider's whole number from 0 to 100.
    """

    question: str
    options: tuple[str, ...]
    slider: bool = False


@dataclass(frozen=True)
class PairPage:
    """Two signals, of which both must be heard. `question` is a key of the listener's texts.

    Values: `choice`, which is "a", "b" or "same", and `plays`, how often each was started.
    `clean` is the speech alone, for simulated listeners; it is never played.
    """

    a: Signal
    b: Signal
    clean: Signal
    question: str
    allow_same: bool
    number: int
    count: int


@dataclass(frozen=True)
class SentencePage:
    """A sentence or word that plays once, by itself, and is then answered.

    - "grid": the listener picks a word in every column of `grid`. Values: `words`.
    - "typed": the listener types what they heard, which may be nothing. Values: `typed`.
    - "marked": the listener repeats it, and the experimenter marks `spoken`. Values: `marks`, a bool each.

    It never plays again: if a pause cuts it short, the page is withdrawn. So `plays`, also a value, is 1.
    `spoken` never shows on the listener's screen. `clean` is the speech alone, in time with `signal`, for
    simulated listeners.

    Over loudspeakers, `signal` is the speech alone. The `noise` runs on from page to page, and has run for
    `settle_s` before a sentence starts.
    """

    signal: Signal
    clean: Signal
    spoken: tuple[str, ...]
    response: Literal["grid", "typed", "marked"]
    practice: bool
    number: int
    count: int
    grid: tuple[tuple[str, ...], ...] = ()
    noise: Signal | None = None
    settle_s: float = 0.0


@dataclass(frozen=True)
class DevicePage:
    """The experimenter sets up a real device, and confirms it. The listener never sees the `instruction`.

    It is asked for again on every new `occasion`, so that the listener cannot tell whether anything changed.
    """

    instruction: str
    occasion: str


@dataclass(frozen=True)
class TonePage:
    """A tone that plays once. `softer` says that the last one was too loud. Values: `too_loud`, and `plays`."""

    signal: Signal
    softer: bool
    number: int
    count: int


Page = (
    MessagePage
    | NoticePage
    | VolumePage
    | FamiliarisationPage
    | MushraPage
    | QuestionPage
    | PairPage
    | SentencePage
    | TonePage
    | DevicePage
)


@dataclass(frozen=True)
class Answer:
    """What the listener did on a page. `values` holds only what JSON can."""

    values: dict[str, Any] = field(default_factory=dict)
    duration_s: float = 0.0
    underruns: int = 0


class PageLeft(Exception):
    """A page ended without its answer. `unheard`: the front end is sure that its sentence had not begun."""

    unheard = False


class SessionStopped(PageLeft):
    """The listener or the experimenter ended the session early. Nothing is lost; it can resume."""


class PageWithdrawn(PageLeft):
    """The page may no longer be the right one: a trial was voided, or a pause cut its sentence short."""


class SoundRefused(EarbenchError):
    """A page's sound would pass the level ceiling or clip. Nothing of it was played."""


class FrontEnd(Protocol):
    """A person at a screen, or a simulated listener."""

    def present(self, page: Page) -> Answer:
        """Show a page until it is answered, or raise `SessionStopped`, `PageWithdrawn` or `SoundRefused`."""
        ...
