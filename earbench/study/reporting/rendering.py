"""Writes a study's audio as files."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from earbench.errors import EarbenchError
from earbench.evaluation.scoring.requirements import check_level
from earbench.files import digest_of, is_device_name
from earbench.listening.session.panel import Panel, pool_for
from earbench.listening.test_types.interludes import WithInterludes
from earbench.progress import say
from earbench.stimuli.audio_files import UNIT_FULL_SCALE_DB_SPL, read_audio, write_audio
from earbench.stimuli.processors.user import EXCHANGE_FULL_SCALE_DB_SPL
from earbench.stimuli.signal import db_spl_of
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.study import Study
from earbench.study.listeners.enrolment import seated
from earbench.study.listeners.in_use import using_listeners
from earbench.study.reporting.heard_sounds import heard_sounds, is_personal
from earbench.study.reporting.outputs import writing_output
from earbench.study.reporting.scored_sounds import ScoredSound, scored_sounds
from earbench.study.scoring.evaluation import last_audience, scored_items
from earbench.tables import write_table

TABLE = "files.csv"
_COLUMNS = (
    *("file", "use", "test", "item", "condition", "listener", "trial", "note", "rate_hz", "channels"),
    *("duration_s", "full_scale_db_spl", "level_db_spl", "peak_db_fs", "delay_ms", "gain_db"),
    *("stimulus_hash", "played_hash", "file_sha256", "problem"),
)
_TEXTS = ("file", "trial", "channels", "stimulus_hash", "played_hash", "file_sha256", "problem")
_UNSAFE_IN_A_NAME = re.compile(r'[\x00-\x1f\\/:*?"<>|%~]|^\.|[. ]$')
_FULL_SCALE_STEP_DB = 10


def render(
    study: str | Path,
    out: str | Path,
    *,
    full_scale_db_spl: float | None = None,
    simulated: bool = False,
    pilot: bool = False,
) -> pd.DataFrame:
    """Write what the metrics score and what the listeners hear, as WAV files with a table `files.csv`.

    Nothing is normalised or clipped. An earlier rendering in `out` is replaced, and no other file is.

    Parameters
    ----------
    study
        The study file, or its folder.
    out
        The folder.
    full_scale_db_spl
        The level of a signal whose RMS is 1. By default 100, or as many tens more as the highest peak needs.
        Finished audio that is scored keeps its own scale.
    simulated, pilot
        Write what those listeners heard, in place of the real ones.

    Returns
    -------
    pandas.DataFrame
        The table: what each file is, its calibration and its hashes. A row has a `file` or a `problem`.
    """
    opened, folder = Study(study), Path(out)
    check_level([], full_scale_db_spl)
    _refuse_among_sources(opened, folder)
    panel, tests = Panel(opened.data, pool_for(simulated=simulated, pilot=pilot)), listening_tests(opened)
    with using_listeners(opened):
        enrolled, unreadable = panel.readable()
        if (simulated or pilot) and not enrolled:
            raise EarbenchError(f"There are no listeners in {panel.data / panel.pool}.")
        for one in unreadable:
            say(one.notice)
        members, audience = seated(enrolled), last_audience(opened)
        items = scored_items(opened, audience)
        fitted = {case.listener for item in items for case in item.cases if case.version}
        people = [name for name in fitted if not audience.listeners[name].simulated]
        files = [
            panel.named(m.listener.id) for m in members if any(is_personal(t, m.listener) for t in tests)
        ]
        files += filter(Path.exists, map(Panel(opened.data, "listeners").named, people))
        with writing_output(opened, folder, files, others=people, kind="rendering") as scratch:
            sounds = chain(scored_sounds(opened, items), heard_sounds(opened, tests, members))
            table = _written(opened, sounds, scratch, full_scale_db_spl)
            table["note"] = _notes(opened, tests, table, is_simulated=simulated or not members)
            write_table(table, scratch / TABLE)
    return table


def _notes(
    study: Study, tests: Sequence[WithInterludes], table: pd.DataFrame, *, is_simulated: bool
) -> list[str]:
    is_synthetic = {"": study.speech_is_synthetic} | {
        test.name: test.core.speech_is_synthetic or (study.speech_is_synthetic and test.core.plays_scenes)
        for test in tests
    }
    return [
        (
            "Synthetic speech. " * is_synthetic[test]
            + "A simulated listener." * bool(is_simulated and test and who)
        ).strip()
        for test, who in zip(table["test"], table["listener"], strict=True)
    ]


def _refuse_among_sources(study: Study, folder: Path) -> None:
    file = study.file
    places = [file.material.speech, *file.material.noise, file.finished.reference if file.finished else None]
    places += [field.file for field in file.fields.values()]
    places += [step.files or step.folder for c in file.conditions.values() for step in c.chain or [c]]
    for place in filter(None, places):
        if study.resolve(place).is_dir() and folder.resolve().is_relative_to(study.resolve(place).resolve()):
            raise EarbenchError(
                f"{folder} lies in the study's audio, {place}, and would join it. Choose another `out`."
            )


def _written(
    study: Study, sounds: Iterable[ScoredSound], folder: Path, stated_db_spl: float | None
) -> pd.DataFrame:
    """Float files hold any peak, so the one full scale can be settled when all are known."""
    own_db_spl = study.file.finished and study.file.finished.full_scale_db_spl
    first_db_spl = EXCHANGE_FULL_SCALE_DB_SPL if stated_db_spl is None else stated_db_spl
    rows: list[dict[str, Any]] = []
    taken: Counter[str] = Counter()
    for sound in sounds:
        is_own_scale = bool(study.finished and not sound.test)
        row: dict[str, Any] = {"use": "heard" if sound.test else "scored", "test": sound.test, **sound.facts}
        row |= {"item": sound.item, "condition": sound.condition, "is_ours": not is_own_scale}
        try:
            row |= _write(sound, folder, taken, UNIT_FULL_SCALE_DB_SPL if is_own_scale else first_db_spl)
            row["full_scale_db_spl"] = own_db_spl if is_own_scale else first_db_spl
        except EarbenchError as error:
            row["problem"] = str(error)
        rows += (row | {"listener": listener} for listener in sound.listeners or [""])
    table = pd.DataFrame(rows, columns=[*_COLUMNS, "rms_db_fs", "is_ours"])
    table = table.astype({"full_scale_db_spl": float, "rate_hz": "Int64", **dict.fromkeys(_TEXTS, object)})
    table["level_db_spl"] = table["rms_db_fs"] + table["full_scale_db_spl"]
    ours = table["is_ours"] & table["file"].notna()
    if (excess_db := table.loc[ours, "peak_db_fs"].max()) > 0:
        if stated_db_spl is not None:
            raise EarbenchError(
                f"Nothing was written: a sound peaks {excess_db:.1f} dB above full scale, where a player would clip "
                f"it. Raise `full_scale_db_spl` to {math.ceil(stated_db_spl + excess_db)}, or leave it out."
            )
        raise_db = _FULL_SCALE_STEP_DB * math.ceil(excess_db / _FULL_SCALE_STEP_DB)
        for name in table.loc[ours, "file"].unique():
            write_audio(folder / name, read_audio(folder / name, first_db_spl), first_db_spl + raise_db)
        table.loc[ours, "full_scale_db_spl"] += raise_db
        table.loc[ours, "peak_db_fs"] -= raise_db
    table["file_sha256"] = table["file"].map(lambda name: digest_of(folder / name), na_action="ignore")
    return table[list(_COLUMNS)].fillna(dict.fromkeys(_TEXTS, ""))


def _write(sound: ScoredSound, folder: Path, taken: Counter[str], full_scale_db_spl: float) -> dict[str, Any]:
    if isinstance(signal := sound.signal, EarbenchError):
        raise signal
    stem = "/".join(map(_escaped, _parts(sound)))
    taken[stem.casefold()] += 1
    name = f"{stem}.wav" if taken[stem.casefold()] == 1 else f"{stem}~{taken[stem.casefold()]}.wav"
    write_audio(folder / name, signal, full_scale_db_spl)
    return {
        "file": name,
        "rate_hz": signal.rate_hz,
        "channels": " ".join(signal.channels),
        "duration_s": signal.duration_s,
        "rms_db_fs": signal.level_db_spl - full_scale_db_spl,
        "peak_db_fs": db_spl_of(np.abs(signal.pascals).max(initial=0)) - full_scale_db_spl,
    }


def _escaped(name: str) -> str:
    safe = _UNSAFE_IN_A_NAME.sub(lambda found: f"%{ord(found[0]):02X}", name) or "_"
    return f"%{ord(safe[0]):02X}{safe[1:]}" if is_device_name(safe) else safe


def _parts(sound: ScoredSound) -> Iterator[str]:
    if sound.test:
        yield from ("heard", sound.test, *sound.listeners)
    else:
        yield from ("fitted", sound.listeners[0]) if sound.listeners else ("scored",)
    yield from (sound.condition, *sound.item.split("/"))
