"""A study's data as tidy CSV files."""

from pathlib import Path

import pandas as pd

from earbench.errors import EarbenchError
from earbench.evaluation.batch.batch_run import say
from earbench.listening.session.panel import Panel, pool_for
from earbench.listening.test_types.base import TestType
from earbench.listening.test_types.registry import TEST_TYPES
from earbench.study.definition.study import Study
from earbench.study.listeners.amendments import amendments_of
from earbench.study.listeners.in_use import using_listeners
from earbench.study.reporting.outputs import writing_output
from earbench.study.reporting.result_tables import (
    audiograms_table,
    listeners_table,
    tables_of_test,
    voided_table,
)
from earbench.tables import write_table


def export(study: str | Path, out: str | Path, *, simulated: bool = False, pilot: bool = False) -> list[Path]:
    """Write every stored result as CSV, each test's in a folder of its name, and return the files.

    Tests that the study file no longer has are written too, and so are those whose type is not installed.
    Each table has a column `pool`, which says
    whether its listeners are real, pilot or simulated. Files that cannot be read are named in `left_out.csv`.
    """
    opened = Study(study)
    panel = Panel(opened.data, pool_for(simulated=simulated, pilot=pilot))
    with using_listeners(opened):
        return _export(opened, panel, Path(out))


def _export(opened: Study, panel: Panel, out: Path) -> list[Path]:
    members, unreadable = panel.readable()
    if unreadable and not members:
        raise EarbenchError("\n".join(one.problem for one in unreadable))
    for one in unreadable:
        say(one.notice)
    if not members:
        raise EarbenchError(
            f"There are no listeners in {panel.data / panel.pool}. For others add `simulated=True` or `pilot=True`."
        )
    audiograms = audiograms_table(members)
    tables = {
        "listeners": listeners_table(members),
        "audiograms": audiograms.astype({"threshold_db_hl": object}).fillna({"threshold_db_hl": "NR"}),
        "sittings": pd.json_normalize(
            [{"listener": m.listener.id, **visit} for m in members for visit in m.visits]
        ),
        "notes": pd.DataFrame({"listener": m.listener.id, **note} for m in members for note in m.notes),
        "left_out": pd.DataFrame({"file": one.file.name, "problem": one.cause} for one in unreadable),
        "voided": voided_table(members),
        "amendments": pd.DataFrame(
            {"time": entry["time"], "reason": entry["reason"], "changes": "; ".join(entry["changes"])}
            for entry in amendments_of(opened)
        ),
    }
    for test, type_name in dict.fromkeys((stored.test, stored.type) for m in members for stored in m.trials):
        try:
            own = tables_of_test(members, test, type_name, TEST_TYPES.find(type_name, opened.folder).tables)
        except EarbenchError as error:
            say(f"Test '{test}' is written as it was stored, to {test}/stored_trials.csv. The cause: {error}")
            own = tables_of_test(members, test, type_name, TestType.tables)
        tables |= {f"{test}/{name}": table for name, table in own.items() if len(table)}
    filled = {f"{name}.csv": table for name, table in tables.items() if len(table)}
    files = [panel.named(m.listener.id) for m in members] + [one.file for one in unreadable]
    others = [one.label.listener.id for one in unreadable if one.label]
    with writing_output(opened, out, files, others=others) as folder:
        for name, table in filled.items():
            (folder / name).parent.mkdir(exist_ok=True)
            write_table(table.assign(pool="real" if panel.pool == "listeners" else panel.pool), folder / name)
    return [Path(out, name) for name in filled]
