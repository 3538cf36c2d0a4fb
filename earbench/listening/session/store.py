"""One SQLite file per listener. A trial is on disk before the next begins, and no answer is ever changed."""

import json
import os
import sqlite3
import threading
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path, PurePath
from typing import Any, Self
from urllib.parse import quote

from earbench.errors import EarbenchError
from earbench.files import replacing
from earbench.listening.events import TimedEvent
from earbench.listening.listener import Listener
from earbench.listening.own_conditions import having_learned
from earbench.listening.pages import Answer
from earbench.listening.trials import History, Kind, Record, Trial, Void, released_trial
from earbench.stimuli.audiogram import Audiogram, Hearing
from earbench.stimuli.audiogram_notation import EARS
from earbench.stimuli.fibres import NORMAL_FIBRES, Fibres

FORMAT_VERSION = 2
"""Format 1 has the same tables, but its trials have no `kind` and its answers no `events`."""
_SCHEMA = f"""
CREATE TABLE enrolment (pool TEXT NOT NULL, facts TEXT NOT NULL);
CREATE TABLE visits (id INTEGER PRIMARY KEY, started TEXT NOT NULL, facts TEXT NOT NULL, sound_s REAL, dose_pa2h REAL);
CREATE TABLE trials (
    id INTEGER PRIMARY KEY, visit INTEGER NOT NULL REFERENCES visits, time TEXT NOT NULL, test TEXT NOT NULL,
    type TEXT NOT NULL, trial TEXT NOT NULL, played TEXT NOT NULL, answer TEXT NOT NULL
);
CREATE TABLE voids (
    trial INTEGER PRIMARY KEY REFERENCES trials, time TEXT NOT NULL, kind TEXT NOT NULL, reason TEXT NOT NULL
);
CREATE TABLE notes (time TEXT NOT NULL, text TEXT NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
"""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


@dataclass(frozen=True)
class Enrolment:
    """`protocol` is what the study would have played at the time; `token` is random, and names nobody.

    `gains` holds, by condition, the hashes of the listener's own rows in gain tables. One who `came_by_link`
    took their place through an open link, and was enrolled by nobody.
    """

    listener: Listener
    protocol: dict[str, Any] = field(default_factory=dict)
    replaces: str | None = None
    gains: dict[str, list[str]] = field(default_factory=dict)
    time: str = field(default_factory=now)
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    came_by_link: bool = False


@dataclass(frozen=True)
class StoredTrial:
    id: int
    visit: int
    time: str
    test: str
    type: str
    record: Record


class Store:
    """An enrolled listener's file. The folder that it lies in is its pool. Any thread may use it."""

    def __init__(self, file: Path) -> None:
        self.file, self.lock = file, threading.RLock()
        self.reopened()
        try:
            self.enrolment = self._opened()
        except EarbenchError:
            self._database.close()
            raise
        self.listener = self.enrolment.listener

    def reopened(self) -> Self:
        """For another `with`. In between, the file is free to be moved or erased."""
        with _explaining(self.file):
            self._database = sqlite3.connect(address_of(self.file), uri=True, check_same_thread=False)
        try:
            # Simulated data can be made again, so it need not wait for the disk.
            self._read(f"PRAGMA synchronous = {'OFF' if self.file.parent.name == 'simulated' else 'EXTRA'}")
        except EarbenchError:
            self._database.close()
            raise
        return self

    def _opened(self) -> Enrolment:
        file, pool = self.file, self.file.parent.name
        if self._read("PRAGMA user_version")[0][0] > FORMAT_VERSION:
            raise EarbenchError(f"{file} was written by a newer earbench. Upgrade earbench to read it.")
        with _decoding(file, "the enrolment"):
            [(own_pool, facts)] = self._read("SELECT pool, facts FROM enrolment")
            enrolment = _enrolment_from(json.loads(facts))
        if (own_pool, enrolment.listener.id) != (pool, file.stem):
            raise EarbenchError(
                f"{file} holds the data of {own_pool}/{enrolment.listener.id}.sqlite. "
                "Move it back, or remove the copy."
            )
        return enrolment

    @staticmethod
    def create(file: Path, enrolment: Enrolment) -> None:
        """Make a listener's file, whole or not at all."""
        with (
            replacing(file) as partial,
            _explaining(file),
            closing(sqlite3.connect(partial)) as database,
            database,
        ):
            database.executescript(f"BEGIN; {_SCHEMA}")
            database.execute(
                "INSERT INTO enrolment VALUES (?, ?)", (file.parent.name, json.dumps(asdict(enrolment)))
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def correct(self, listener: Listener) -> None:
        """Change what is known of the listener, and nothing else."""
        self._rewrite(replace(self.enrolment, listener=listener))

    def forget_predecessor(self) -> None:
        """Take out the ID of the one whom this listener replaced."""
        self._rewrite(replace(self.enrolment, replaces=None))

    def _rewrite(self, enrolment: Enrolment) -> None:
        with self._writing() as database:
            database.execute("PRAGMA secure_delete = ON")
            database.execute("UPDATE enrolment SET facts = ?", (json.dumps(asdict(enrolment)),))
        self.enrolment, self.listener = enrolment, enrolment.listener

    def begin_visit(self, facts: dict[str, Any]) -> int:
        """Store how a sitting is run, and return its number.

        Only now does an older file get the present format. That is one transaction, so a kill undoes it whole.
        """
        with self._writing() as database:
            row = (now(), json.dumps(facts))
            number = database.execute("INSERT INTO visits VALUES (NULL, ?, ?, NULL, NULL)", row).lastrowid
            if self._read("PRAGMA user_version")[0][0] < FORMAT_VERSION:
                rows = [(json.dumps(asdict(stored.record.trial)), stored.id) for stored in self.trials()]
                database.executemany("UPDATE trials SET trial = ? WHERE id = ?", rows)
                database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        return number or 0

    def log_exposure(self, visit: int, sound_s: float, dose_pa2h: float | None) -> None:
        with self._writing() as database:
            database.execute(
                "UPDATE visits SET sound_s = ?, dose_pa2h = ? WHERE id = ?", (sound_s, dose_pa2h, visit)
            )

    def add(self, visit: int, test: str, test_type: str, record: Record) -> int:
        """Store a trial, and return its number."""
        parts = *as_stored(record), json.dumps(vars(record.answer))
        with self._writing() as database:
            row = (visit, now(), test, test_type, *parts)
            number = (
                database.execute("INSERT INTO trials VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid or 0
            )
            if record.void:
                _insert_voids(database, [number], record.void)
        return number

    def settle(self, number: int, record: Record | None) -> None:
        """Give a trial that was stored ahead of its sound its outcome; None takes back one that never sounded."""
        with self._writing() as database:
            database.execute("DELETE FROM voids WHERE trial = ?", (number,))
            if record is None:
                database.execute("DELETE FROM trials WHERE id = ?", (number,))
                return
            row = (now(), json.dumps(vars(record.answer)), number)
            database.execute("UPDATE trials SET time = ?, answer = ? WHERE id = ?", row)
            if record.void:
                _insert_voids(database, [number], record.void)

    def void(self, numbers: list[int], void: Void) -> None:
        """Take trials out of the results. They stay in the file."""
        with self._writing() as database:
            _insert_voids(database, numbers, void)

    def add_note(self, text: str) -> None:
        with self._writing() as database:
            database.execute("INSERT INTO notes VALUES (?, ?)", (now(), text))

    def trials(self) -> list[StoredTrial]:
        rows = self._read(
            "SELECT id, visit, trials.time, test, type, trials.trial, played, answer, kind, reason "
            "FROM trials LEFT JOIN voids ON voids.trial = id ORDER BY id"
        )
        stored = []
        for number, visit, time, test, test_type, trial, played, answer, kind, reason in rows:
            void = Void(kind, reason) if kind else None
            with _decoding(self.file, f"trial {number}"):
                asked, answered = _trial_from(json.loads(trial)), _answer_from(json.loads(answer))
                record = Record(asked, {**json.loads(played)}, answered, void)
                if not (isinstance(asked.plan, dict) and isinstance(answered.values, dict)):
                    raise TypeError
            stored.append(StoredTrial(number, visit, time, test, test_type, record))
        return stored

    def visits(self) -> list[dict[str, Any]]:
        with _decoding(self.file, "a sitting"):
            return [
                {
                    "sitting": number,
                    "started": started,
                    **json.loads(facts),
                    "sound_s": sound_s,
                    "dose_pa2h": dose_pa2h,
                }
                for number, started, facts, sound_s, dose_pa2h in self._read(
                    "SELECT * FROM visits ORDER BY id"
                )
            ]

    def attach(self, modality: str, test: str, values: str) -> None:
        """Keep what a kind of recording gave for a test, in place of any earlier values."""
        with self._writing() as database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS attached "
                "(modality TEXT, test TEXT, facts TEXT, PRIMARY KEY (modality, test))"
            )
            database.execute("INSERT OR REPLACE INTO attached VALUES (?, ?, ?)", (modality, test, values))

    def attached(self) -> dict[tuple[str, str], str]:
        """JSON by modality and test. It is large, and so is left to be decoded by those who need it."""
        is_there = self._read("SELECT 1 FROM sqlite_master WHERE name = 'attached'")
        rows = self._read("SELECT * FROM attached ORDER BY 1, 2") if is_there else []
        return {(modality, test): values for modality, test, values in rows}

    def notes(self) -> list[dict[str, str]]:
        return [
            {"time": time, "text": text} for time, text in self._read("SELECT * FROM notes ORDER BY rowid")
        ]

    def _read(self, query: str) -> list[Any]:
        with self.lock, _explaining(self.file):
            return self._database.execute(query).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self.lock, _explaining(self.file), self._database:
            yield self._database


def address_of(file: PurePath) -> str:
    """Opens a database but never makes one. With every slash escaped, a share's server is not taken for a host."""
    return f"file:{quote(os.fsencode(file), safe='')}?mode=rw"


def as_stored(record: Record) -> tuple[str, str]:
    """What a trial asked and what it played."""
    # A test type may well draw its plan with NumPy.
    trial, played = (
        json.dumps(part, default=lambda array: array.tolist()) for part in (vars(record.trial), record.played)
    )
    return trial, played


def history_of(trials: list[StoredTrial], test: str) -> History:
    return History(tuple(stored.record for stored in trials if stored.test == test))


def as_known_from(listener: Listener, trials: list[StoredTrial]) -> Listener:
    """The listener with all that their tests have learned so far."""
    counting = (stored.record.trial for stored in trials if not stored.record.void)
    return having_learned(listener, (trial.plan for trial in counting if trial.kind == Kind.RESULT))


def _insert_voids(database: sqlite3.Connection, numbers: list[int], void: Void) -> None:
    rows = [(number, now(), void.kind, void.reason) for number in numbers]
    database.executemany("INSERT OR IGNORE INTO voids VALUES (?, ?, ?, ?)", rows)


def _trial_from(facts: dict[str, Any]) -> Trial:
    return Trial(**facts) if "kind" in facts else released_trial(facts)


def _answer_from(facts: dict[str, Any]) -> Answer:
    facts = {"events": (), **facts}
    return Answer(**{**facts, "events": tuple(TimedEvent(*event) for event in facts["events"])})


def _enrolment_from(facts: dict[str, Any]) -> Enrolment:
    listener = facts["listener"] | {"learned": ()}
    listener["variables"] = tuple(map(tuple, listener.get("variables", ())))
    if ears := listener["hearing"]:
        left, right = (Audiogram(**{key: tuple(row) for key, row in ears[ear].items()}) for ear in EARS)
        fibres = ears.get("fibres", asdict(NORMAL_FIBRES))
        listener["hearing"] = Hearing(
            left, right, Fibres(tuple(map(tuple, fibres["counts"])), tuple(fibres["frequencies_hz"]))
        )
    return Enrolment(**{**facts, "listener": Listener(**listener)})


def _damaged(file: Path, cause: object) -> EarbenchError:
    return EarbenchError(
        f"{file} is damaged: {cause}. Restore it from a backup or from the booth; "
        "`earbench withdraw` can still erase it."
    )


@contextmanager
def _decoding(file: Path, what: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, KeyError) as error:
        raise _damaged(file, f"{what} cannot be read") from error


@contextmanager
def _explaining(file: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        # A missing table is a plain SQLITE_ERROR, and text that cannot be decoded has no code.
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
        is_damage = code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
        if is_damage and not isinstance(error, sqlite3.ProgrammingError):
            raise _damaged(file, str(error).partition(" with text")[0]) from error
        raise EarbenchError(
            f"{file} cannot be used: {error}. Check the disk's free space and the file's rights, then run the "
            "same command again. The trials that were stored before are kept."
        ) from error
