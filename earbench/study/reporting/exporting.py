"""A study's data as tidy tables, and as CSV files."""

from pathlib import Path

import pandas as pd

from earbench.errors import EarbenchError
from earbench.evaluation.scoring.output_scorer import problem_of
from earbench.files import is_device_name
from earbench.listening.session.panel import Member, Panel, Unreadable, pool_for
from earbench.listening.test_types.base import Tables, TestType
from earbench.listening.test_types.headphones import HEADPHONE_CHECK
from earbench.listening.test_types.registry import TEST_TYPES
from earbench.progress import say
from earbench.study.definition.study import Study
from earbench.study.listeners.amendments import amendments_of
from earbench.study.listeners.in_use import using_listeners
from earbench.study.listeners.verdicts import checks_table, verdicts_on, with_verdicts
from earbench.study.recordings.heard_trials import LABELS
from earbench.study.recordings.tables import recorded_tables, stale_notice
from earbench.study.reporting.codebook import codebook
from earbench.study.reporting.deposit import (
    README,
    papers_of,
    people_named_in,
    versions_table,
    without_withdrawn,
)
from earbench.study.reporting.event_table import events_table
from earbench.study.reporting.outputs import writing_output
from earbench.study.reporting.result_tables import (
    audiograms_table,
    listeners_table,
    tables_of_test,
    voided_table,
)
from earbench.tables import write_table


def export(study: str | Path, out: str | Path, *, simulated: bool = False, pilot: bool = False) -> list[Path]:
    """Write every stored result as CSV, each test's in a folder of its name, and return those files.

    The tables are those of `results`. Beside them lie the study file, its analysis plan and a page to read first.
    """
    opened = Study(study)
    panel = Panel(opened.data, pool_for(simulated=simulated, pilot=pilot))
    with using_listeners(opened):
        members, unreadable = _read(panel)
        tables = _tables(opened, panel, members, unreadable)
        papers = papers_of(opened, panel, tables)
        files = [panel.named(m.listener.id) for m in members] + [one.file for one in unreadable]
        others = [one.label.listener.id for one in unreadable if one.label]
        others += people_named_in([text for name, text in papers.items() if name != README], tables, opened)
        with writing_output(opened, Path(out), files, others=others) as folder:
            for name, table in tables.items():
                write_table(table, folder / _file_for(name))
            for name, text in papers.items():
                (folder / name).write_text(text, encoding="utf-8")
    return [Path(out, _file_for(name)) for name in tables]


def results(study: str | Path, *, simulated: bool = False, pilot: bool = False) -> dict[str, pd.DataFrame]:
    """Return every stored result, named like the export's files without `.csv`: `"events"`, `"quality/ratings"`.

    `"codebook"` explains each column. Tables without rows are left out. Tests that the study file no longer has
    are there too, and so are those whose type is not installed. `"left_out"` names the files that cannot be read,
    and the EEG and pupil values that were attached with other settings than the study file now has.

    Parameters
    ----------
    study
        The study file, or its folder.
    simulated, pilot
        Give these listeners' results in place of the real ones. Each table says which in its column `pool`.
    """
    opened = Study(study)
    panel = Panel(opened.data, pool_for(simulated=simulated, pilot=pilot))
    with using_listeners(opened):
        return _tables(opened, panel, *_read(panel))


def _file_for(name: str) -> str:
    """Windows has no folder for a test that is called `aux` or `con`. No test's name holds a bracket."""
    return "/".join(f"({part})" if is_device_name(part) else part for part in name.split("/")) + ".csv"


def _read(panel: Panel) -> tuple[list[Member], list[Unreadable]]:
    members, unreadable = panel.readable()
    if unreadable and not members:
        raise EarbenchError("\n".join(one.problem for one in unreadable))
    for one in unreadable:
        say(one.notice)
    if not members:
        raise EarbenchError(
            f"There are no listeners in {panel.data / panel.pool}. For others add `simulated=True` or `pilot=True`."
        )
    return members, unreadable


def _tables(opened: Study, panel: Panel, members: list[Member], unreadable: list[Unreadable]) -> Tables:
    audiograms, meanings = audiograms_table(members), {}
    tables = {
        "listeners": listeners_table(members),
        "audiograms": audiograms.astype({"threshold_db_hl": object})
        .fillna({"threshold_db_hl": "NR"})
        .infer_objects(),
        "sittings": pd.json_normalize(
            [{"listener": m.listener.id, **visit} for m in members for visit in m.visits]
        ),
        "notes": pd.DataFrame({"listener": m.listener.id, **note} for m in members for note in m.notes),
        "events": events_table(members),
        "amendments": pd.DataFrame(
            {"time": entry["time"], "reason": entry["reason"], "changes": "; ".join(entry["changes"])}
            for entry in amendments_of(opened)
        ),
    }
    left_out = [{"file": one.file.name, "problem": one.cause} for one in unreadable]
    types: dict[str, type[TestType]] = {}
    for test, type_name in dict.fromkeys((stored.test, stored.type) for m in members for stored in m.trials):
        if test == HEADPHONE_CHECK:
            continue
        try:
            test_type = types[type_name] = TEST_TYPES.find(type_name, opened.folder)
            own, meanings[test] = (
                tables_of_test(members, test, type_name, test_type.tables),
                test_type.columns,
            )
        except Exception as error:  # A fault in a package must not keep anyone from their data.
            say(
                f"Test '{test}' is written as it was stored, to {test}/stored_trials.csv. "
                f"The cause: {problem_of(error)}"
            )
            own = tables_of_test(members, test, type_name, TestType.tables)
        own |= recorded_tables(opened, members, test, types.get(type_name, TestType))
        for modality in LABELS:
            if notice := stale_notice(opened, members, test, modality):
                say(notice)
                left_out.append({"file": _file_for(f"{test}/{modality}_trials"), "problem": notice})
        tables |= {f"{test}/{name}": table for name, table in own.items() if len(table)}
    tables["left_out"] = pd.DataFrame(left_out)
    tables["voided"] = voided_table(members, types)
    tables["versions"] = versions_table(members)
    verdicts = verdicts_on(opened, members)
    tables["screening"] = checks_table(verdicts)
    filled = with_verdicts({name: table for name, table in tables.items() if len(table)}, verdicts)
    filled = without_withdrawn(filled, opened)
    filled["codebook"] = codebook(filled, meanings)
    pool = "real" if panel.pool == "listeners" else panel.pool
    return {name: table.assign(pool=pool) for name, table in filled.items()}
