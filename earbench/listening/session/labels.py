"""Whose a file is, told from its bytes, so that a renamed or damaged listener's file is still known."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from earbench.errors import EarbenchError
from earbench.listening.listener import Listener
from earbench.listening.session.store import Store

# SQLite keeps the start of a row in one piece: here the pool, and the first of the enrolment's facts.
_START = re.compile(
    rb'(listeners|pilot|simulated)\{"listener": \{"id": "([\w-]+)", "place": (\d+), "group": ("[ !#-~]*")'
)
_MOST_BYTES = 2**28


@dataclass(frozen=True)
class Label:
    """`token` and `replaces` are empty where they are lost."""

    pool: str
    listener: Listener
    token: str
    replaces: str


def label_of(file: Path) -> Label | None:
    """None unless the file holds the enrolment of one listener."""
    with suppress(EarbenchError), Store(file) as store:
        return Label(file.parent.name, store.listener, store.enrolment.token, store.enrolment.replaces or "")
    with suppress(OSError, ValueError), file.open("rb") as stream:
        content = stream.read(_MOST_BYTES)
        [(pool, name, place, group)] = {start[:2]: start for start in _START.findall(content)}.values()
        token, replaces = (
            found[1].decode() if (found := re.search(rb'"%b": "([\w-]+)"' % key, content)) else ""
            for key in (b"token", b"replaces")
        )
        return Label(pool.decode(), Listener(name.decode(), int(place), json.loads(group)), token, replaces)
    return None
