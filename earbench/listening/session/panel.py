"""A study's listeners: a folder of their files, which booths merge by copying."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from earbench.errors import EarbenchError
from earbench.files import is_device_name
from earbench.listening.listener import Listener
from earbench.listening.session.labels import Label, label_of
from earbench.listening.session.store import Enrolment, Store, StoredTrial, as_known_from, history_of, now
from earbench.listening.trials import History

Pool = Literal["listeners", "pilot", "simulated"]
"""Real, pilot and simulated data lie apart and are never pooled."""

_PSEUDONYM = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,31}")


def pool_for(*, simulated: bool = False, pilot: bool = False) -> Pool:
    if simulated and pilot:
        raise EarbenchError(
            "Simulated and pilot data are never pooled. Give `simulated=True` or `pilot=True`."
        )
    return "simulated" if simulated else "pilot" if pilot else "listeners"


def code_for(name: str) -> str:
    """Stands for a name in a record that outlasts a withdrawal."""
    return hashlib.sha256(name.casefold().encode(errors="replace")).hexdigest()[:32]


@dataclass(frozen=True)
class Member:
    """All that is stored of one listener. `gave_up_place`: they were replaced by one who is no member now."""

    enrolment: Enrolment
    trials: list[StoredTrial]
    visits: list[dict[str, Any]]
    notes: list[dict[str, str]]
    gave_up_place: bool = False
    attached: dict[tuple[str, str], str] = field(default_factory=dict, repr=False)

    @cached_property
    def listener(self) -> Listener:
        return as_known_from(self.enrolment.listener, self.trials)

    @property
    def last_stored(self) -> float:
        """The Unix time of their enrolment, or of their last sitting or trial."""
        times = [self.enrolment.time, *(v["started"] for v in self.visits), *(t.time for t in self.trials)]
        return datetime.fromisoformat(max(times)).timestamp()

    def history(self, test: str) -> History:
        return history_of(self.trials, test)


@dataclass(frozen=True)
class Unreadable:
    """A file among the listeners' that cannot be used, and what it still tells of its listener."""

    file: Path
    problem: str
    label: Label | None

    @property
    def cause(self) -> str:
        """The problem without the path, for a report or export that others will read."""
        return self.problem.replace(str(self.file), "The file")

    @property
    def notice(self) -> str:
        return f"{self.file.name} is left out. {self.cause}"


@dataclass(frozen=True)
class Panel:
    data: Path
    pool: Pool

    def file(self, listener: str) -> Path:
        """Where a listener's file lies. A new ID must suit every system, as booths exchange their files."""
        self._check(listener)
        if is_device_name(listener) and self.named(listener) not in self.files():
            raise EarbenchError(
                f"'{listener}' cannot be a listener's ID, as Windows keeps that name for a device. Choose another."
            )
        return self.named(listener)

    def _check(self, listener: str) -> None:
        """Two IDs that differ only in letter case would split one person's data."""
        if not _PSEUDONYM.fullmatch(listener):
            raise EarbenchError(
                f"'{listener}' cannot be a listener's ID. Use a pseudonym of up to 32 letters, digits, - and _."
            )
        for known in self.files():
            if known.stem != listener and known.stem.casefold() == listener.casefold():
                raise EarbenchError(
                    f"'{listener}' differs from the listener '{known.stem}' only in letter case. Type that ID as it is."
                )

    def named(self, listener: str) -> Path:
        """The file of whoever has this name, or may be enrolled under it."""
        return self.data / self.pool / f"{listener}.sqlite"

    def files(self) -> list[Path]:
        found = (self.data / self.pool).glob("*.sqlite")
        # As text, since Windows sorts paths without regard to letter case.
        return sorted((file for file in found if not file.name.startswith(".")), key=str)

    def open(self, listener: str) -> Store:
        if not self.file(listener).is_file():
            # No guess at whom was meant: a similar pseudonym is another person.
            raise EarbenchError(
                f"There is no listener '{listener}' in {self.data / self.pool}. `earbench status` lists them."
            )
        return Store(self.file(listener))

    def members(self) -> list[Member]:
        """Everyone but the withdrawn, whose files may have come back from another booth."""
        members, unreadable = self.readable()
        if unreadable:
            raise EarbenchError("\n".join(one.problem for one in unreadable))
        return members

    def readable(self) -> tuple[list[Member], list[Unreadable]]:
        """The members, for a command that can go on without some, and the files that it must name as left out."""
        members, unreadable = [], []
        for file in self.files():
            try:
                if member := self.member_in(file):
                    members.append(member)
            except EarbenchError as error:
                label = label_of(file)
                has_withdrawn = label and label.token and self.has_erased(label.token)
                if file.exists() and not has_withdrawn:
                    unreadable.append(Unreadable(file, str(error), label))
        replaced = {one.label.replaces for one in unreadable if one.label}
        return [
            replace(m, gave_up_place=True) if m.listener.id in replaced else m for m in members
        ], unreadable

    def member_in(self, file: Path) -> Member | None:
        """None for one who has withdrawn."""
        with Store(file) as store:
            if self.has_withdrawn(store):
                return None
            stored = store.enrolment, store.trials(), store.visits(), store.notes()
            return Member(*stored, self._mark(f"{store.enrolment.token}.replaced").exists(), store.attached())

    def has_erased(self, token: str) -> bool:
        return self._mark(token).exists()

    def has_withdrawn(self, store: Store) -> bool:
        """Booths may each have enrolled the ID. Whoever is enrolled under it after the withdrawal is new."""
        by_id = self.withdrawal_mark(store.listener.id)
        return self.has_erased(store.enrolment.token) or (
            by_id.exists() and store.enrolment.time < by_id.read_text(encoding="utf-8", errors="replace")
        )

    def mark_withdrawn(self, listener: str, labels: Sequence[Label]) -> None:
        """See to it that no copy of the listener's file counts again. `labels` are those of the copies at hand."""
        (self.data / "withdrawn").mkdir(parents=True, exist_ok=True)
        for label in labels:
            # Only this file says so, and without it the one who dropped out would be back in the report.
            if label.replaces and (earlier := label_of(self.named(label.replaces))) and earlier.token:
                self._mark(f"{earlier.token}.replaced").touch()
            if label.token:
                self._mark(label.token).touch()
        self.withdrawal_mark(listener).write_text(now(), encoding="utf-8")

    def withdrawal_mark(self, listener: str) -> Path:
        """Holds the time at which this ID withdrew, if it has."""
        return self._mark(code_for(f"{self.pool}/{listener}"))

    def forget_predecessor(self, file: Path, listener: str) -> None:
        """Take a withdrawn listener's ID out of a file, if it is that of their replacement."""
        if (label := label_of(file)) and label.replaces == listener:
            with suppress(EarbenchError), Store(file) as store:  # The withdrawal names a file that keeps it.
                store.forget_predecessor()

    def lock_file(self, listener: str) -> Path:
        self._check(listener)
        return self.data / self.pool / f".{listener}.lock"

    def quick_lock(self, listener: str) -> FileLock:
        """That of `alone_with`, for an ID that is known to be sound. Checking one takes long among thousands."""
        return FileLock(self.named(listener).with_name(f".{listener}.lock"), timeout=0, thread_local=False)

    @contextmanager
    def alone_with(self, listener: str) -> Iterator[None]:
        """Keep other commands away from a listener. The lock ends with its process, however that ends."""
        try:
            lock = FileLock(self.lock_file(listener), timeout=0).acquire()
        except Timeout:
            raise EarbenchError(
                f"A session of listener {listener} is already running. End that one first."
            ) from None
        with lock:
            yield

    def _mark(self, name: str) -> Path:
        return self.data / "withdrawn" / name
