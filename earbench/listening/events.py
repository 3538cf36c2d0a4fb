"""What happened on a page, and when."""

from enum import StrEnum
from typing import NamedTuple


class Happening(StrEnum):
    PAGE_SHOWN = "page_shown"
    SOUND_ONSET = "sound_onset"
    SOUND_OFFSET = "sound_offset"
    RESPONSE_BEGUN = "response_begun"
    """The first click or key that changed the answer."""
    RESPONSE = "response"
    """The last one that did, or where none did, the one that ended the page."""
    PAUSED = "paused"
    RESUMED = "resumed"
    PAGE_LEFT = "page_left"
    UNHEARD = "unheard"
    """In a browser: this sound of the page had not been played for long enough."""
    HURRIED = "hurried"
    """In a browser: the answer came sooner than one can listen to the page."""


class TimedEvent(NamedTuple):
    """`time_s` is on one steady clock for the whole sitting. `sound` is a signal's name on its page."""

    what: str
    time_s: float
    sound: str = ""
