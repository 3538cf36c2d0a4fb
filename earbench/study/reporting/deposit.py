"""What makes an export a data set that others can use: the study file, the versions and a page to read first."""

import json
import platform
import re
from collections.abc import Iterable, Sequence
from importlib import metadata

import pandas as pd

from earbench import __version__
from earbench.listening.session.panel import Member, Panel
from earbench.listening.test_types.base import Tables
from earbench.listening.test_types.registry import TEST_TYPES
from earbench.study.definition.study import Study
from earbench.study.listeners.frozen_plan import plan_records
from earbench.wording import counted

# Not study.toml: a withdrawal would take the folder for another study, and not look inside.
STUDY_FILE = "study_file.toml"
README = "README_export.txt"
_LIBRARIES = ("numpy", "scipy", "pandas", "soundfile")
_WORD = re.compile(r"[\w-]+")
_FREE_TEXT = {"notes": "text", "amendments": "reason", "voided": "reason"}
_ABOUT_PEOPLE = re.compile(r"""#.*|\blistener\s*=\s*["'][^"']*""")
_WHO = {
    "listeners": "",
    "pilot": " These are pilot data, kept apart from the study's own.",
    "simulated": " The listeners are simulated: their answers are no evidence of what people hear.",
}
_PAPERS = {
    STUDY_FILE: "The study file, as it stood at this export, without any completion codes.",
    "analysis_plan.json": "The analysis plan as it was frozen at the first enrolment, and each later change.",
}


def versions_table(members: Sequence[Member]) -> pd.DataFrame:
    rows = [("earbench", visit["earbench"], "sittings") for member in members for visit in member.visits]
    rows += [("earbench", __version__, "export"), ("Python", platform.python_version(), "export")]
    rows += [(name, metadata.version(name), "export") for name in _LIBRARIES]
    types = dict.fromkeys(stored.type for member in members for stored in member.trials)
    packages = (TEST_TYPES.provider(name).rpartition(" ") for name in types)
    rows += [(package, version, "export") for package, _, version in packages if package]
    return pd.DataFrame(list(dict.fromkeys(rows)), columns=["software", "version", "used_for"])


def papers_of(study: Study, panel: Panel, tables: Tables) -> dict[str, str]:
    """The files that are no tables, by name."""
    text = _ABOUT_PEOPLE.sub(lambda part: _without_withdrawn(part[0], study), study.text)
    # Whoever has a completion code can claim the payment.
    for _, code in study.file.remote.prolific or ():
        text = re.sub(f"""(["']){code}\\1""", '"HIDDEN"', text) if code else text
    papers = {STUDY_FILE: text}
    if panel.pool == "listeners" and (records := plan_records(study)):
        records = [record | {"reason": _without_withdrawn(record["reason"], study)} for record in records]
        papers["analysis_plan.json"] = json.dumps(records, indent=1, ensure_ascii=False) + "\n"
    contents = {name: _PAPERS[name] for name in papers}
    contents |= {f"{name}.csv": counted(len(table), "row") for name, table in tables.items()}
    width = max(map(len, contents))
    lines = [
        study.file.title,
        "",
        f"The data of {counted(len(tables['listeners']), 'listener')}, exported by earbench {__version__}."
        f"{_WHO[panel.pool]}",
        "Tables are CSV files in UTF-8, with decimal points; an empty cell has no value.",
        "codebook.csv gives the meaning and unit of every column, and versions.csv the software.",
        "amendments.csv lists each change after the first enrolment."
        if "amendments" in tables
        else "No amendment has been recorded.",
        "",
        *(f"{name:{width}}  {text}" for name, text in contents.items()),
    ]
    return papers | {README: "\n".join(lines) + "\n"}


def without_withdrawn(tables: Tables, study: Study) -> Tables:
    """What the experimenter wrote about one listener may name another, who has since withdrawn."""
    return tables | {
        name: tables[name].assign(
            **{column: [_without_withdrawn(text, study) for text in tables[name][column]]}
        )
        for name, column in _FREE_TEXT.items()
        if name in tables
    }


def people_named_in(texts: Iterable[str], tables: Tables, study: Study) -> list[str]:
    """Those of any pool whom an export's free text names, as `POOL/ID`. Their withdrawal must reach it too."""
    written = (text for name, column in _FREE_TEXT.items() if name in tables for text in tables[name][column])
    words = {word for text in (*texts, *written) for word in _names_in(text)}
    return [
        f"{each.pool}/{file.stem}" for each in _panels(study) for file in each.files() if file.stem in words
    ]


def _without_withdrawn(text: str, study: Study) -> str:
    panels = _panels(study)
    gone = {
        word
        for word in _names_in(text)
        if any(panel.withdrawal_mark(word).exists() for panel in panels)
        and not any(file.stem == word for panel in panels for file in panel.files())
    }
    return _WORD.sub(lambda word: "[withdrawn]" if word[0] in gone else word[0], text)


def _names_in(text: str) -> set[str]:
    """A bare number is taken for a quantity, although it may be an ID."""
    return {word for word in _WORD.findall(text) if not word.lstrip("-").isdigit()}


def _panels(study: Study) -> list[Panel]:
    return [Panel(study.data, "listeners"), Panel(study.data, "pilot")]
