"""Notices answers to sounds that nobody can have listened to."""

from collections import defaultdict
from collections.abc import Sequence

from earbench.listening.events import Happening, TimedEvent
from earbench.listening.front_ends.browser.views import sounds_of
from earbench.listening.pages import ChoosePage, Page, RatePage, TranscribePage

HEARD_AFTER_S = 0.3
"""Where the listener switches freely, a sound counts as heard once it has played for this long."""
UNHURRIED_S = 1.0
"""And such a page takes at least this long for each sound."""
_TOLERANCE_S = 0.05


def remarks_on(page: Page, events: Sequence[TimedEvent], stood_s: float) -> tuple[TimedEvent, ...]:
    """The events `unheard` and `hurried` that an answer has earned. `stood_s` is how long its page was up."""
    if not isinstance(page, RatePage | ChoosePage | TranscribePage):
        return ()
    is_free = isinstance(page, RatePage) or (isinstance(page, ChoosePage) and page.playing == "free")
    lengths_s = {name: s.duration_s for name, s in sounds_of(page) if name != "reference" or not is_free}
    played_s: defaultdict[str, float] = defaultdict(float)
    began_s: dict[str, float] = {}
    for what, time_s, sound in events:
        if what == Happening.SOUND_ONSET:
            began_s[sound] = time_s
        elif what == Happening.SOUND_OFFSET:
            played_s[sound] += time_s - began_s.pop(sound, time_s)

    def needed_s(length_s: float, if_free_s: float) -> float:
        return (min(length_s, if_free_s) if is_free else length_s) - _TOLERANCE_S

    end_s = max((event.time_s for event in events), default=0.0)
    remarks = [
        TimedEvent(Happening.UNHEARD, end_s, name)
        for name, length_s in lengths_s.items()
        if played_s[name] < needed_s(length_s, HEARD_AFTER_S)
    ]
    if stood_s < sum(needed_s(length_s, UNHURRIED_S) for length_s in lengths_s.values()):
        remarks.append(TimedEvent(Happening.HURRIED, end_s))
    return tuple(remarks)
