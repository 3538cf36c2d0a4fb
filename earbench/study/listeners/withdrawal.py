"""Erases a listener, and says what was out of reach."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from earbench.errors import EarbenchError, listing
from earbench.evaluation.batch.scores_file import erase_listener
from earbench.files import PARTIAL_FILES
from earbench.listening.session.panel import Panel, pool_for
from earbench.listening.session.store import Store
from earbench.progress import say
from earbench.study.definition.study import Study
from earbench.study.listeners.in_use import alone_with_study
from earbench.study.listeners.recruiting import Recruiting
from earbench.study.listeners.traces import copies_of, files_naming, files_of
from earbench.study.recordings.attached import attached_files
from earbench.study.reporting.outputs import (
    has_measured,
    lost_track_of_outputs,
    remove_outputs_with,
    unfinished_folder,
)
from earbench.study.scoring.scored_listeners import forget_audiogram_file

# These may rest on the first listener's rows of a gain table, which release 0.1.0 gave to stand-ins.
_SHARED_CACHE = ("*.npz", "measurements", "stand-ins.*")


@dataclass
class _Outcome:
    """`cleared` and `missing` are folders of reports and exports."""

    is_known: bool = False
    cleared: list[Path] = field(default_factory=list)
    missing: list[Path] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    recordings: list[Path] = field(default_factory=list)

    @contextmanager
    def going_on(self) -> Iterator[None]:
        """What cannot be erased must not keep the rest."""
        try:
            yield
        except (OSError, EarbenchError) as error:
            self.failures.append(str(error))


def withdraw(study: str | Path, listener: str, *, pilot: bool = False) -> list[Path]:
    """Erase a listener's data, all that was derived from it, and every report and export that holds them.

    `listener` is their pseudonym, or their ID at Prolific, which is erased too.
    Their place becomes free. Returns the folders of the reports and exports, which can be written anew.
    What is out of reach is printed. If something cannot be deleted, the rest is, and an error names it.
    """
    opened = Study(study)
    panel = Panel(opened.data, pool_for(pilot=pilot))
    recruiting = Recruiting(opened.recruiting, panel.pool)
    if not panel.named(listener).exists() and (pseudonym := recruiting.listener_of(listener)):
        say(f"In copies and backups, {listener} has the pseudonym {pseudonym}.")
        listener = pseudonym
    lock_file, participant = panel.lock_file(listener), recruiting.participant(listener)
    with alone_with_study(opened):
        with panel.alone_with(listener):
            outcome = _erase(opened, panel, listener)
        lock_file.unlink(missing_ok=True)
    if not outcome.is_known:
        # No guess at whom was meant: a similar pseudonym is another person.
        raise EarbenchError(
            f"There is no listener '{listener}' in {panel.data / panel.pool}, and the study holds no scores or "
            "reports of theirs. `earbench status` lists the listeners, and `earbench status --pilot` the pilot ones."
        )
    for folder in outcome.missing:
        say(f"Not found: the report or export that was in {folder}. If you moved it, delete it yourself.")
    if recordings := [file for file in outcome.recordings if file.exists()]:
        say(
            f"Their EEG and pupil values are erased. Delete the recordings yourself: {listing(recordings, most=30)}."
        )
    if lost_track_of_outputs(opened):
        say(
            "The study's list of reports and exports, .outputs.json, was damaged. Any that were written outside "
            "its folder before that were not reached: delete them yourself."
        )
    for name in filter(None, (listener, participant)):
        if named := files_naming(opened, name):
            say(f"These files were not erased, but the ID {name} stands in them: {listing(named, most=30)}.")
    if outcome.failures:
        raise EarbenchError(
            "\n  ".join(
                [f"{listener} is erased only in part. Mend this, and withdraw again:", *outcome.failures]
            )
        )
    return outcome.cleared


def _erase(study: Study, panel: Panel, listener: str) -> _Outcome:
    """No step needs what an earlier one deletes, so a withdrawal that is cut short can be run again."""
    outcome, files = _Outcome(), files_of(study)
    copies = copies_of(panel, listener, files)
    with suppress(EarbenchError, ValueError), Store(panel.named(listener)) as store:
        outcome.recordings = attached_files(study, store.attached())
    if copies:
        panel.mark_withdrawn(listener, [label for label in copies.values() if label])
    has_mark = panel.withdrawal_mark(listener).exists()
    # Scores know only the ID, and where a pilot listener shares it they are the real listener's.
    has_namesake = Panel(panel.data, pool_for(pilot=panel.pool != "pilot")).named(listener).exists()
    owns_id = not has_namesake or (panel.pool == "listeners" and has_mark)
    with outcome.going_on():
        names = [f"{panel.pool}/{listener}", *([listener] if owns_id else [])]
        outcome.cleared, outcome.missing, errors = remove_outputs_with(study, names, files)
        outcome.failures += map(str, errors)
    recruiters_ids = Recruiting(study.recruiting, panel.pool).file(listener)
    outcome.is_known = bool(has_mark or outcome.cleared or outcome.missing or recruiters_ids.exists())
    for file in files if owns_id else ():
        with outcome.going_on():
            outcome.is_known |= erase_listener(file, listener)
    if not outcome.is_known:
        return outcome
    if not has_mark:  # Someone who was scored from a file of audiograms, and never enrolled.
        panel.mark_withdrawn(listener, [])
    with outcome.going_on():
        has_measured(study)  # Noted now, as the cache is about to forget it.
        if owns_id:
            forget_audiogram_file(study, listener)
    for file in panel.files():
        panel.forget_predecessor(file, listener)
    for path in [*_by_products(study, panel, listener), *copies, recruiters_ids]:
        with outcome.going_on():
            _delete(path)
    return outcome


def _by_products(study: Study, panel: Panel, listener: str) -> Iterator[Path]:
    """Cached and unfinished files, here and in any booth's folder that was copied into `data`."""
    others = {file.stem for pool in ("listeners", "pilot") for file in Panel(panel.data, pool).files()} - {
        listener
    }
    for cache in (study.cache, *filter(Path.is_dir, study.data.rglob(study.cache.name))):
        # Simulated listeners' audio goes too, for the same reason as the shared cache.
        personal = cache / study.cache_of(listener).parent.relative_to(study.cache)
        yield from (folder for folder in personal.glob("*") if folder.name not in others)
        for pattern in (*_SHARED_CACHE, PARTIAL_FILES, unfinished_folder(study).name):
            yield from cache.glob(pattern)
        yield from cache.parent.glob(PARTIAL_FILES)
    yield from study.recruiting.rglob(PARTIAL_FILES)
    own_lock = panel.lock_file(listener)
    yield from (file for file in study.data.rglob(own_lock.name) if file != own_lock)


def _delete(path: Path) -> None:
    """A link goes together with what it points to."""
    if path.is_dir():
        shutil.rmtree(path.resolve())
    else:
        path.resolve().unlink(missing_ok=True)
    path.unlink(missing_ok=True)
