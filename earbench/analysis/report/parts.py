"""What a report is made of. All text is plain text; the page escapes it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import matplotlib.figure
import pandas as pd

from earbench.analysis.results import AudioExample, Measure
from earbench.files import is_device_name


@dataclass(frozen=True)
class Finding:
    """A result in plain words, and the statistics behind it. A `headline` stands at the top of the report."""

    text: str
    evidence: str = ""
    headline: bool = False


@dataclass(frozen=True)
class Table:
    """`data` is written to `name`.csv in full; `shown` is its rounded, worded form for the page and LaTeX.

    The first `text_columns` of `shown` are set left and the others right. Cells that are true in `strong`
    are set bold. With nothing `shown`, the table is a file only. A `main` table is never folded away.
    """

    name: str
    data: pd.DataFrame
    caption: str = ""
    shown: pd.DataFrame | None = None
    text_columns: int = 1
    strong: pd.DataFrame | None = None
    note: str = ""
    folded: bool = False
    main: bool = False

    def rows(self, most: int) -> list[list[tuple[str, bool]]]:
        """The first rows of `shown`: each cell's text, and whether it is bold."""
        assert self.shown is not None
        shown = self.shown.head(most)
        strong = shown.iloc[:, :0] if self.strong is None else self.strong
        flags = strong.reindex(index=shown.index, columns=shown.columns, fill_value=False)
        rows = zip(shown.to_numpy(object).tolist(), flags.to_numpy().tolist(), strict=True)
        return [list(zip(map(str, texts), bold, strict=True)) for texts, bold in rows]


@dataclass(frozen=True)
class Figure:
    """A drawing, written to `name`.svg and `name`.pdf. A `main` one is never folded away.

    A plot of means gets its significance marks from its section's table named `contrasts`.
    """

    name: str
    drawing: matplotlib.figure.Figure
    caption: str
    main: bool = False


@dataclass(frozen=True, eq=False)
class Standings:
    """How the levels of `factor` did on one outcome, in the measure's own unit. The scoreboard is made of these.

    Parameters
    ----------
    means
        `level, n, mean, ci_low, ci_high`.
    pairs
        `by, by_level, a, b, estimate, ci_low, ci_high, p_adjusted, adjustment`, for `a` minus `b`. `by` is empty
        for the overall difference; other rows are at each level of a factor on which the differences depend.
    n, unit
        What the tests rest on, such as 12 and "listener".
    scope
        Tells apart the standings of one section that have the same measure, as "for N3" does.
    at_limit
        Levels without a mean, because their scores are only bounds.
    origin
        A level that is no condition, such as "guessing", and stands in for the report's baseline.
    """

    measure: Measure
    means: pd.DataFrame
    pairs: pd.DataFrame
    n: int
    unit: str
    factor: str = "condition"
    scope: str = ""
    at_limit: tuple[str, ...] = ()
    origin: str = ""


@dataclass(frozen=True)
class Section:
    """The part of a report on one test or one kind of score.

    Parameters
    ----------
    folder
        Where its files lie, inside its parent's folder. Empty for the parent's folder itself.
    findings, cautions
        Cautions and headlines stand at the top of the report, and so do all findings of a section that has no
        `standings`. Those of a detail are shown in the detail.
    blocks
        The first figure is in view, with a table made from the `standings`, or else the first table that is
        not `folded`. All others are folded away, unless they are `main`.
    details
        Sections that are folded away at its end.
    label
        Such as "Simulated listeners". It goes on every table and figure, in the page and in the files.
    methods
        Paragraphs for the report's methods.
    is_aside
        It is not about how the conditions did, so its findings and cautions stay in it.
    """

    title: str
    folder: str = ""
    summary: str = ""
    findings: list[Finding] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    blocks: list[Table | Figure] = field(default_factory=list)
    details: list["Section"] = field(default_factory=list)
    label: str | None = None
    methods: list[str] = field(default_factory=list)
    standings: list[Standings] = field(default_factory=list)
    is_aside: bool = False


@dataclass(frozen=True)
class Report:
    """A whole report. `files` are tables that lie beside it without being shown.

    The scoreboard compares with the level `baseline`; without one, with a level that is named like a baseline.
    `names` gives, by a condition's label, the name that it has in the CSV files.
    """

    title: str
    sections: list[Section]
    notices: tuple[str, ...] = ()
    methods: list[str] = field(default_factory=list)
    conditions: Table | None = None
    examples: tuple[AudioExample, ...] = ()
    files: list[Table] = field(default_factory=list)
    baseline: str | None = None
    names: dict[str, str] = field(default_factory=dict)


def folder_names(names: Iterable[str]) -> list[str]:
    """Make users' names into distinct folder or file names that stay inside the report's folder on any system."""
    folders: list[str] = []
    for name in names:
        folder = re.sub(r"[^\w\- ]", "_", name)[:60].strip() or "_"
        while is_device_name(folder) or folder.casefold() in map(str.casefold, folders):
            folder += "_"
        folders.append(folder)
    return folders
