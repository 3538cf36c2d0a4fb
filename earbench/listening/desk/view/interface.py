"""What the page can ask for. Paths follow the address that `open_view` gives; bodies are JSON.

    GET  desk         {"paused": bool, "ending": bool, "showing": str,
                       "marking": null | {"number": int, "spoken": [str]},
                       "device": null | {"number": int, "instruction": str}}
    GET  session      the supervisor's snapshot
    GET  outcome      once the session is over: {"normal": bool, "text": str, "session": the last snapshot}
    POST marks        {"number": int, "marks": [bool]}, one mark for each spoken word
    POST device       {"number": int}, which confirms that the device is set up
    POST pause        {"paused": bool}
    POST end          {}
    POST note         {"text": str, "key": str}, where the key is the same if the note is sent again
    POST void-trial   {"id": int, "reason": str}
    POST void-block   {"test": str, "block": str, "reason": str}

A POST answers like `GET desk`. A failure answers {"error": str}, with status 400 for a malformed request and
409 for a refused one, such as marks for words that no longer wait.
"""

from dataclasses import asdict
from typing import Any, Protocol

from pydantic import BaseModel, ConfigDict

from earbench.errors import EarbenchError
from earbench.listening.desk.desk import Desk


class Supervising(Protocol):
    """The session's side. It is called from the server's threads, and refuses with `EarbenchError`."""

    def snapshot(self) -> dict[str, Any]: ...

    def add_note(self, text: str, key: str, /) -> None: ...

    def void_trial(self, trial_id: int, reason: str, /) -> None: ...

    def void_block(self, test: str, block: str, reason: str, /) -> None: ...


def desk_state(desk: Desk) -> dict[str, Any]:
    marking, device = desk.marking, desk.device
    return {
        "paused": desk.paused.is_set(),
        "ending": desk.ending.is_set(),
        "showing": desk.showing,
        "marking": asdict(marking) if marking else None,
        "device": asdict(device) if device else None,
    }


class Action(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    def apply(self, supervisor: Supervising, desk: Desk) -> None:
        raise NotImplementedError


class _Marks(Action):
    number: int
    marks: list[bool]

    def apply(self, supervisor: Supervising, desk: Desk) -> None:
        if not desk.give_marks(self.number, self.marks):
            raise EarbenchError("These marks were not stored: those words no longer wait for marks.")


class _Device(Action):
    number: int

    def apply(self, supervisor: Supervising, desk: Desk) -> None:
        if not desk.confirm_device(self.number):
            raise EarbenchError("That device no longer waits to be confirmed.")


class _Pause(Action):
    paused: bool

    def apply(self, supervisor: Supervising, desk: Desk) -> None:
        if self.paused:
            desk.paused.set()
        else:
            desk.paused.clear()


class _End(Action):
    def apply(self, supervisor: Supervising, desk: Desk) -> None:
        desk.ending.set()


class _Note(Action):
    text: str
    key: str

    def apply(self, supervisor: Supervising, desk: Desk) -> None:
        supervisor.add_note(self.text, self.key)


class _VoidTrial(Action):
    id: int
    reason: str

    def apply(self, supervisor: Supervising, desk: Desk) -> None:
        supervisor.void_trial(self.id, self.reason)


class _VoidBlock(Action):
    test: str
    block: str
    reason: str

    def apply(self, supervisor: Supervising, desk: Desk) -> None:
        supervisor.void_block(self.test, self.block, self.reason)


ACTIONS: dict[str, type[Action]] = {
    "marks": _Marks,
    "device": _Device,
    "pause": _Pause,
    "end": _End,
    "note": _Note,
    "void-trial": _VoidTrial,
    "void-block": _VoidBlock,
}
