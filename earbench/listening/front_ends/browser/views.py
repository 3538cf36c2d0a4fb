"""What a browser is told of a page, and what it may reply. Only what the screen shows is sent."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from earbench.errors import EarbenchError
from earbench.listening.events import Happening, TimedEvent
from earbench.listening.pages import (
    GAP_S,
    LETTERS,
    LONGEST_TYPED,
    LONGEST_WRITTEN,
    AttendPage,
    ChoosePage,
    ConsentPage,
    InvalidAnswer,
    ListenPage,
    LoudnessPage,
    Page,
    RatePage,
    ReadPage,
    TranscribePage,
    WritePage,
)
from earbench.listening.texts import Phrase, Texts
from earbench.stimuli.signal import Signal

View = dict[str, Any]

MOST_EVENTS = 4000
_LONGEST_S = 1e8
_Whole = Annotated[int, Field(ge=-1, le=1_000_000)]
Values = dict[str, bool | _Whole | str | list[_Whole | str]]


class Message(BaseModel):
    """Something that a browser sends."""

    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, frozen=True)


class InSitting(Message):
    sitting: int = Field(ge=1)


class Reply(InSitting):
    """`page` is the `id` of a view. A page that was left without its answer has no `values`."""

    page: str
    values: Values | None = None
    duration_s: float = Field(0.0, ge=0, le=_LONGEST_S)
    events: list[tuple[Happening, Annotated[float, Field(ge=-_LONGEST_S, le=_LONGEST_S)], str]] = Field(
        default_factory=list, max_length=MOST_EVENTS
    )


def browser_texts(texts: Texts, own_keys: set[str]) -> Texts:
    """`browser_KEY` stands in for a text that speaks of the booth, unless the study has worded only that one."""
    instead = {
        plain: text
        for key, text in texts.by_key.items()
        if (plain := key.removeprefix("browser_")) != key and (key in own_keys or plain not in own_keys)
    }
    return Texts({**texts.by_key, **instead, "font": ""})


def sounds_of(page: Page) -> list[tuple[str, Signal]]:
    """With the names that they have in the timed events."""
    match page:
        case RatePage():
            rated = list(zip(LETTERS, page.signals, strict=False))
            return [*rated, ("reference", page.reference)] if page.reference else rated
        case ChoosePage():
            return list(zip(page.names, page.signals, strict=True))
        case ListenPage():
            return [
                (f"{row}/{column or 'reference'}", signal)
                for row, signals in enumerate(page.rows, start=1)
                for column, signal in enumerate(signals, start=0 if page.has_reference else 1)
            ]
        case TranscribePage() | LoudnessPage():
            return [("", page.signal)]
    return []


def view_of(page: Page, texts: Texts) -> View:
    """Refuses a page that needs an experimenter or loudspeakers."""
    return {
        "heading": page.heading(texts),
        "names": [name for name, _ in sounds_of(page)],
        "is_used_up": page.is_used_up,
        **_own_part(page, texts),
    }


def _own_part(page: Page, texts: Texts) -> View:
    match page:
        case ReadPage():
            body = texts.worded(page.body) or texts["break_body" if page.wait_s else "ready"]
            return {"kind": "read", "body": body, "wait_s": page.wait_s}
        case ConsentPage():
            return {"kind": "consent", "body": page.body}
        case WritePage():
            return {
                "kind": "write",
                "question": texts.worded(page.question),
                "hint": page.hint(texts),
                "longest": LONGEST_WRITTEN,
                **{key: getattr(page, key) for key in ("limits", "decimals", "optional")},
            }
        case ListenPage():
            return {
                "kind": "listen",
                "heading": texts.worded(page.title or Phrase("familiarisation_title")),
                "rows": [len(row) for row in page.rows],
                "has_reference": page.has_reference,
            }
        case RatePage():
            labels = texts.labels(page.labels.key) if isinstance(page.labels, Phrase) else page.labels
            return {
                "kind": "rate",
                "question": texts.worded(page.question),
                "labels": list(labels),
                "has_reference": page.reference is not None,
                "needs_top": page.needs_top,
            }
        case ChoosePage():
            return {
                "kind": "choose",
                "question": texts.worded(page.question),
                "options": [texts.worded(option) for option in page.options],
                "slider": page.slider,
                # Other codes are not for the listener, and may be the names of conditions.
                "steps": list(page.codes) if page.scale else None,
                "playing": page.playing,
                "gap_s": GAP_S,
            }
        case TranscribePage() if page.response == "marked":
            raise EarbenchError(
                "the experimenter marks its answers. Let the listener choose or type them, with the key 'response'."
            )
        case TranscribePage() if page.noise is None:
            return {"kind": page.response, "grid": page.grid, "longest": LONGEST_TYPED}
        case AttendPage():
            raise EarbenchError(
                "it needs a screen of known brightness and markers for a recording, which no browser can give. "
                "Run it in a booth."
            )
        case LoudnessPage():
            return {"kind": "loudness", "question": texts.worded(page.question)}
    raise EarbenchError("it needs an experimenter or loudspeakers. Run it in a booth.")


def values_for(page: Page, values: Values) -> dict[str, Any]:
    """A browser knows a choice by its place alone."""
    if not isinstance(page, ChoosePage):
        return values
    place = values.get("choice")
    if type(place) is not int or not 0 <= place < len(page.codes):
        raise InvalidAnswer("This page has no such choice, so nothing was stored.")
    return {**values, "choice": page.codes[place]}


def events_for(page: Page, reply: Reply) -> tuple[TimedEvent, ...]:
    names = {"", *(name for name, _ in sounds_of(page))}
    if any(sound not in names for _, _, sound in reply.events):
        raise InvalidAnswer("This page has no such sound, so nothing was stored.")
    return tuple(TimedEvent(what.value, round(time_s, 6), sound) for what, time_s, sound in reply.events)
