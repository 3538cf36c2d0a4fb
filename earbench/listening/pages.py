"""What a front end shows and what it gives back. A page is an interaction, and never holds a condition's name.

Signals on a page are ready to play: faded, at their final level and, unless they play in turn, time-aligned and
of equal length.
A signal with one channel goes to both ears. A text is a plain string, or a `Phrase` of the listener's texts.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, Self

from earbench.errors import EarbenchError
from earbench.listening.events import Happening, TimedEvent
from earbench.listening.texts import Phrase, Texts, Wording
from earbench.stimuli.signal import Signal

LETTERS = "ABCDEFGHIJKL"
MOST_OPTIONS = 14
MOST_SOUNDS_TO_CHOOSE_FROM = 9
MOST_LABELS = 11
MOST_ANSWERS = 4
LONGEST_TYPED = 400
LONGEST_WRITTEN = 1000
GAP_S = 0.5
"""Between sounds that play in turn."""

Rule = Callable[[Any], bool]
Response = Literal["grid", "keypad", "typed", "marked"]


@dataclass(frozen=True)
class Key:
    """What a listener must not know. The session keeps it from all front ends but the simulated listener.

    `clean` is the speech alone, in time with the page's signals, and is never played. `spoken` are the words
    of a sentence, and `correct` is the right `choice`, where a page has one. If it has `clean` as well, the
    correct signal alone holds that speech. On a `scale`, it is the answer that a gold item or a trap expects.
    """

    clean: Signal | None = None
    spoken: tuple[str, ...] = ()
    correct: int | str | None = None


@dataclass(frozen=True, kw_only=True)
class Page:
    """Without a `title`, a page is headed "Trial `number` of `count`"."""

    title: Wording = ""
    number: int = 0
    count: int = 0
    key: Key = field(default=Key(), repr=False)

    @property
    def is_used_up(self) -> bool:
        """Once it may have been heard, it never comes again."""
        return False

    @property
    def has_sound(self) -> bool:
        return False

    def heading(self, texts: Texts) -> str:
        usual = Phrase("mushra_trial_title" if self.count else "question_title")
        return texts.worded(self.title or usual, number=self.number, count=self.count)

    def public(self) -> Self:
        return replace(self, key=Key())

    def check(self, values: dict[str, Any]) -> None:
        """Raise `InvalidAnswer` unless a listener can have given these values, and only these."""
        rules = self._rules()
        for name in sorted(rules.keys() | values.keys()):
            if name not in values:
                raise InvalidAnswer(f"The answer lacks `{name}`, so it was not stored.")
            if name not in rules or not rules[name](values[name]):
                raise InvalidAnswer(
                    f"This page cannot be answered with {values[name]!r:.80} as `{name:.80}`, so nothing was stored."
                )

    def _rules(self) -> dict[str, Rule]:
        return {}


@dataclass(frozen=True)
class ReadPage(Page):
    """Text to read, or a break: one cannot go on before `wait_s` have passed. No values come back."""

    body: Wording = ""
    wait_s: float = 0.0

    def heading(self, texts: Texts) -> str:
        return texts.worded(self.title or Phrase("break" if self.wait_s else "instructions"))


@dataclass(frozen=True)
class ConsentPage(Page):
    """Text to read, and to agree to or not. Values: `consent`. To check a False raises `ConsentDeclined`."""

    body: str

    def heading(self, texts: Texts) -> str:
        return texts.worded(self.title or Phrase("consent_title"))

    def check(self, values: dict[str, Any]) -> None:
        super().check(values)
        if not values["consent"]:
            raise ConsentDeclined

    def _rules(self) -> dict[str, Rule]:
        return {"consent": _one_of((True, False))}


@dataclass(frozen=True)
class WritePage(Page):
    """A question that is answered in free text, or with `limits` by a number. Values: `typed`.

    A number lies within its `limits`, and has at most so many `decimals` after a point or a comma. Only an
    `optional` question may be left empty.
    """

    question: Wording
    limits: tuple[float, float] | None = None
    decimals: int = 0
    optional: bool = False

    def hint(self, texts: Texts) -> str:
        """What may be typed."""
        asked = texts["write_text"]
        if self.limits:
            lowest, highest = (f"{limit:.12g}" for limit in self.limits)
            key = "write_number" if self.decimals else "write_whole_number"
            asked = texts.filled(key, lowest=lowest, highest=highest, decimals=self.decimals)
        return f"{asked} {texts['write_optional']}" if self.optional else asked

    def accepts(self, typed: object) -> bool:
        # Half of a surrogate pair, which JSON can carry, could not be written to any table.
        if (
            not isinstance(typed, str)
            or len(typed) > LONGEST_WRITTEN
            or re.search("[\0\ud800-\udfff]", typed)
        ):
            return False
        if not typed.strip():
            return self.optional
        if self.limits is None:
            return True
        number = re.fullmatch(r"-?[0-9]+(?:[.,]([0-9]+))?", typed.strip())
        if number is None or len(number[1] or "") > self.decimals:
            return False
        return self.limits[0] <= typed_number(typed) <= self.limits[1]

    def _rules(self) -> dict[str, Rule]:
        return {"typed": self.accepts}


def typed_number(typed: str) -> float:
    """The value of a number that a `WritePage` has accepted; NaN if it was left empty."""
    return float(typed.strip().replace(",", ".") or math.nan)


@dataclass(frozen=True)
class ListenPage(Page):
    """Rows of sounds to get to know, each with its reference first if it `has_reference`. No values come back."""

    rows: tuple[tuple[Signal, ...], ...]
    has_reference: bool = True


@dataclass(frozen=True)
class RatePage(Page):
    """Each of up to 12 `signals` is heard, and rated from 0 to 100. `labels` name equal bands, from the bottom.

    An open `reference` can be played beside them. With `needs_top`, one of them must get 100, as in MUSHRA.
    Values: `ratings`, a whole number per signal, and `plays`, how often each was started.
    """

    question: Wording
    labels: Sequence[str] | Phrase
    signals: Sequence[Signal]
    reference: Signal | None = None
    needs_top: bool = False

    def __post_init__(self) -> None:
        _limit(self.signals, 1, len(LETTERS), "signals")
        if not isinstance(self.labels, Phrase):
            _limit(self.labels, 2, MOST_LABELS, "labels")

    @property
    def has_sound(self) -> bool:
        return True

    def _rules(self) -> dict[str, Rule]:
        are_ratings = _list_of([_whole(0, 100)] * len(self.signals))
        return {
            "ratings": lambda ratings: are_ratings(ratings) and (100 in ratings or not self.needs_top),
            "plays": _list_of([_whole(1)] * len(self.signals)),
        }


@dataclass(frozen=True)
class ChoosePage(Page):
    """One of up to 14 `options`, once each of up to 9 `signals` has been heard. Nothing is preset.

    The signals are called A, B, C and so on, or by their `names`. An option that is worded as such a name stands
    for that signal, and without `options` the choice is among the signals.
    Values: `choice`, the option's index or its entry in `codes`, and with signals `plays`, how often each was
    started. The `choice` of a `slider` is a place from 0 to 100 between its two options. The options of a `scale`
    are its steps from the lowest up, and each is shown with its code. `playing` says how the signals are heard:

    - "free": the listener starts them, and switches between them while they loop. Not with a slider.
    - "in_turn": they play by themselves, whole and in order, `GAP_S` apart. Only then can the page be answered,
      and any of them be played again from its start. A pause before that starts them all again.
    - "once": the same, but none plays again. If a pause cuts them short, the page is withdrawn.
    """

    question: Wording
    options: Sequence[Wording] = ()
    signals: Sequence[Signal] = ()
    names: Sequence[str] = ()
    codes: Sequence[int | str] = ()
    slider: bool = False
    scale: bool = False
    playing: Literal["free", "in_turn", "once"] = "free"

    def __post_init__(self) -> None:
        is_free = self.playing == "free"
        most = 0 if self.slider and is_free else MOST_SOUNDS_TO_CHOOSE_FROM
        _limit(self.signals, 0 if is_free else 1, most, "signals")
        object.__setattr__(self, "names", tuple(self.names or LETTERS[: len(self.signals)]))
        object.__setattr__(self, "options", self.options or self.names)
        _limit(self.options, 2, 2 if self.slider else MOST_OPTIONS, "options")
        count = 101 if self.slider else len(self.options)
        object.__setattr__(self, "codes", tuple(self.codes or range(count)))
        if not len(self.names) == len(set(self.names)) == len(self.signals):
            raise EarbenchError(f"A page needs a name of its own for each signal, not {self.names}.")
        if not len(self.codes) == len(set(self.codes)) == count:
            raise EarbenchError(f"A page needs a code of its own for each option, not {self.codes}.")
        if self.key.correct not in (None, *self.codes):
            raise EarbenchError(f"The correct choice {self.key.correct!r} is none of {self.codes}.")

    @property
    def has_sound(self) -> bool:
        return bool(self.signals)

    @property
    def is_used_up(self) -> bool:
        return self.playing == "once"

    def _rules(self) -> dict[str, Rule]:
        times = _whole(1, 1 if self.is_used_up else math.inf)
        plays = {"plays": _list_of([times] * len(self.signals))} if self.signals else {}
        return {"choice": _one_of(self.codes), **plays}


@dataclass(frozen=True)
class TranscribePage(Page):
    """A sentence or word that plays once, by itself, and is then answered.

    - "grid": the listener picks a word in every column of `grid`. Values: `words`.
    - "keypad": the same, but each column of `grid` holds the same digits, which are pressed one after the other.
    - "typed": the listener types what they heard, which may be nothing. Values: `typed`.
    - "marked": the listener repeats it, and the experimenter marks the key's words. Values: `marks`, a bool each.

    It never plays again: if a pause cuts it short, the page is withdrawn. So `plays`, also a value, is 1.

    Over loudspeakers, `signal` is the speech alone. The `noise` runs on from page to page, and has run for
    `settle_s` before a sentence starts.
    """

    signal: Signal
    response: Response
    grid: tuple[tuple[str, ...], ...] = ()
    noise: Signal | None = None
    settle_s: float = 0.0

    @property
    def is_used_up(self) -> bool:
        return True

    @property
    def has_sound(self) -> bool:
        return True

    def _rules(self) -> dict[str, Rule]:
        picked = {"words": _list_of([_one_of(column) for column in self.grid])}
        rules: dict[str, dict[str, Rule]] = {
            "grid": picked,
            "keypad": picked,
            "typed": {"typed": lambda typed: isinstance(typed, str) and len(typed) <= LONGEST_TYPED},
            "marked": {"marks": _list_of([_one_of((True, False))] * len(self.key.spoken))},
        }
        return {**rules[self.response], "plays": _whole(1, 1)}


@dataclass(frozen=True)
class AttendPage(Page):
    """For `cue_s`, it names the `side` and the `voice` to follow. The sound then plays once, at a fixation mark.

    Only afterwards does the `question` show, with up to 4 `options`. The screen's brightness never changes.
    Values: `choice`, the option's index, and `plays`, which is 1: if a pause cuts it short, the page is withdrawn.
    """

    signal: Signal
    side: Literal["left", "right"]
    voice: str
    cue_s: float
    question: str
    options: tuple[str, ...]

    def __post_init__(self) -> None:
        _limit(self.options, 2, MOST_ANSWERS, "options")

    @property
    def is_used_up(self) -> bool:
        return True

    @property
    def has_sound(self) -> bool:
        return True

    def _rules(self) -> dict[str, Rule]:
        return {"choice": _whole(0, len(self.options) - 1), "plays": _whole(1, 1)}


@dataclass(frozen=True)
class LoudnessPage(Page):
    """A sound that plays once, and that "Too loud" stops at once. Values: `too_loud`, and `plays`."""

    question: Wording
    signal: Signal

    @property
    def has_sound(self) -> bool:
        return True

    def _rules(self) -> dict[str, Rule]:
        return {"too_loud": _one_of((True, False)), "plays": _whole(1)}


@dataclass(frozen=True)
class VolumePage(Page):
    """The listener raises `sample` from quiet to a comfortable level, which then holds for the visit.

    `loudest` are the signals that follow, so that the volume cannot be set where one of them would clip.
    Values: `gain_db`.
    """

    sample: Signal
    loudest: tuple[Signal, ...]

    def _rules(self) -> dict[str, Rule]:
        return {"gain_db": _is_finite}


@dataclass(frozen=True)
class DevicePage(Page):
    """The experimenter sets up a real device, and confirms it. The listener never sees the `instruction`.

    It is asked for again on every new `occasion`, so that the listener cannot tell whether anything changed.
    """

    instruction: str
    occasion: str


def message_page(name: str) -> ReadPage:
    """One of the listener's texts, under its own title."""
    return ReadPage(Phrase(name), title=Phrase(f"{name}_title"))


def pair_page(
    a: Signal, b: Signal, clean: Signal | None, question: str, allow_same: bool, number: int, count: int
) -> ChoosePage:
    """Which of two is better, by one of the listener's texts. The `choice` is "a", "b" or "same"."""
    options: dict[str, Wording] = {"a": "A", "same": Phrase("pair_same"), "b": "B"}
    codes = [code for code in options if allow_same or code != "same"]
    return ChoosePage(
        Phrase(question),
        [options[code] for code in codes],
        (a, b),
        codes=codes,
        title=Phrase("pair_title"),
        number=number,
        count=count,
        key=Key(clean),
    )


def _limit(given: Sequence[object], fewest: int, most: int, what: str) -> None:
    if isinstance(given, str):
        raise EarbenchError(f"A page takes a list as its `{what}`, not the text {given!r}.")
    if not fewest <= len(given) <= most:
        span = most if fewest == most else f"{fewest} to {most}"
        raise EarbenchError(f"This page takes {span} {what}, not {len(given)}.")


def _is_finite(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _whole(least: int, most: float = math.inf) -> Rule:
    return lambda value: type(value) is int and least <= value <= most


def _one_of(allowed: Sequence[object]) -> Rule:
    # By type too, since True equals 1.
    return lambda value: any(type(value) is type(one) and value == one for one in allowed)


def _list_of(rules: list[Rule]) -> Rule:
    return lambda values: (
        isinstance(values, list)
        and len(values) == len(rules)
        and all(rule(value) for rule, value in zip(rules, values, strict=True))
    )


@dataclass(frozen=True)
class Answer:
    """What the listener did on a page. `values` holds only what JSON can. A simulated listener has no `events`."""

    values: dict[str, Any] = field(default_factory=dict)
    duration_s: float = 0.0
    underruns: int = 0
    events: tuple[TimedEvent, ...] = ()

    def check_timing(self) -> None:
        times_s = [self.duration_s, *(event.time_s for event in self.events)]
        are_known = all(
            event.what in tuple(Happening) and isinstance(event.sound, str) for event in self.events
        )
        if not (are_known and _whole(0)(self.underruns) and all(map(_is_finite, times_s))):
            raise InvalidAnswer(
                "The answer's duration, underruns or events cannot be right, so nothing was stored."
            )


class InvalidAnswer(EarbenchError):
    """An answer that its page cannot have had. Nothing was stored, and the page still stands."""


class PageLeft(Exception):
    """A page ended without its answer. `unheard`: the front end is sure that its sentence had not begun."""

    unheard = False
    events: tuple[TimedEvent, ...] = ()


class SessionStopped(PageLeft):
    """The listener or the experimenter ended the session early. Nothing is lost; it can resume."""


class ConsentDeclined(SessionStopped):
    """The listener does not agree to take part. Nothing of this sitting was stored."""


class PageWithdrawn(PageLeft):
    """The page may no longer be the right one: a trial was voided, or a pause cut its sentence short."""


class SoundRefused(EarbenchError):
    """A page's sound would pass the level ceiling or clip. Nothing of it was played."""


class FrontEnd(Protocol):
    """A person at a screen, or a simulated listener, which alone `needs_key`."""

    needs_key: bool

    def present(self, page: Page) -> Answer:
        """Show a page until it is answered, or raise `SessionStopped`, `PageWithdrawn` or `SoundRefused`."""
        ...
