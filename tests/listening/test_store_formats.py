"""Files of store format 1, from tests/stored: read as they are, and migrated only by a new sitting."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import pytest

import earbench
from earbench.errors import EarbenchError
from earbench.listening.session.labels import label_of
from earbench.listening.session.store import Store

STORED = Path(__file__).parents[1] / "stored" / "study"
HALF = Path("data", "listeners", "half.sqlite")


@pytest.fixture
def study(tmp_path):
    return shutil.copytree(STORED, tmp_path / "study")


def sql(file, statement):
    with closing(sqlite3.connect(file)) as database, database:
        return database.execute(statement).fetchall()


def content(file):
    with Store(file) as store:
        return store.enrolment, store.trials(), store.notes(), store.visits()[0]


def format_and_kinds(file):
    has_kind = {"kind" in json.loads(trial) for (trial,) in sql(file, "SELECT trial FROM trials")}
    return sql(file, "PRAGMA user_version")[0][0], has_kind


def test_reading_changes_no_file(study, tmp_path):
    earbench.status(study)
    earbench.export(study, tmp_path / "export")
    assert label_of(shutil.copy(study / HALF, tmp_path / "renamed")).listener.id == "half"
    earbench.withdraw(study, "A1")
    for name in ("A2", "A3", "half"):
        file = HALF.with_stem(name)
        assert (study / file).read_bytes() == (STORED / file).read_bytes()


def test_a_new_sitting_migrates_the_file_and_keeps_all_of_it(study):
    before = content(study / HALF)
    assert format_and_kinds(study / HALF) == (1, {False})
    with Store(study / HALF) as store:
        assert store.begin_visit({}) == 2
    assert format_and_kinds(study / HALF) == (2, {True})
    assert content(study / HALF) == before


def test_a_damaged_file_is_not_half_migrated_and_a_newer_one_is_refused(study):
    sql(study / HALF, """UPDATE trials SET trial = '{"key' WHERE id = 9""")
    before = (study / HALF).read_bytes()
    with Store(study / HALF) as store, pytest.raises(EarbenchError, match="trial 9 cannot be read"):
        store.begin_visit({})
    assert (study / HALF).read_bytes() == before
    sql(study / HALF, "PRAGMA user_version = 3")
    with pytest.raises(EarbenchError, match="newer earbench"):
        Store(study / HALF)


def kill_at_every_statement(study):
    """With a cache of one page, SQLite writes into the file long before it commits."""
    file, original, torn = study / HALF, (STORED / HALF).read_bytes(), 0
    before = content(file)
    for last in count():
        if not (child := os.fork()):
            store, statements = Store(file), count()
            store._database.execute("PRAGMA cache_size = 1")
            store._database.set_trace_callback(
                lambda _, n=statements, last=last: next(n) == last and os.kill(os.getpid(), signal.SIGKILL)
            )
            with suppress(BaseException):
                store.begin_visit({})
            os._exit(0)
        was_killed = os.waitpid(child, 0)[1] == signal.SIGKILL
        torn += was_killed and file.read_bytes() != original
        assert content(file) == before
        assert sql(file, "PRAGMA integrity_check") == [("ok",)]
        assert format_and_kinds(file) == ((1, {False}) if was_killed else (2, {True}))
        if not was_killed:
            break
    assert last > len(before[1]) and torn > 5, (last, torn)
    print(last, "kills;", torn, "left the file half written")


def test_kills_during_the_migration_lose_nothing(study):
    # In a process of its own, which has no threads and so may fork.
    script = (
        f"from tests.listening.test_store_formats import *; kill_at_every_statement(Path({str(study)!r}))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    print(done.stdout)
