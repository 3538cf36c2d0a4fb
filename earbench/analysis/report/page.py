"""A report as HTML: one self-contained file with its tables and figures beside it, or a notebook's cell."""

import base64
import platform
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import metadata
from itertools import count
from pathlib import Path, PurePosixPath

import jinja2
import pandas as pd

from earbench import __version__
from earbench.analysis.report.parts import Figure, Report, Section, Table, folder_names
from earbench.analysis.report.plots.figure_style import vector_files
from earbench.analysis.report.plots.gain_plot import gain_figure
from earbench.analysis.report.plots.significance_marks import MeansFigure, mark_differences
from earbench.analysis.report.tables.latex_table import latex_table
from earbench.analysis.report.wording import joined, statistic_parts
from earbench.analysis.results import AudioExample
from earbench.errors import EarbenchError
from earbench.files import refuse_if_in_use
from earbench.tables import write_table

MOST_ROWS_SHOWN = 300
MOST_FOLDED_ROWS_PRINTED = 24

# A section's tables are sorted under these headings by their names.
_APPENDICES = {
    "Assumption checks": re.compile(".*(sphericity|normality|multimodality|outliers|position_bias|checks)"),
    "Exclusions and missing values": re.compile("screening|missing|failures|.*with_flagged"),
}
_LIBRARIES = ("NumPy", "SciPy", "pandas", "statsmodels", "Matplotlib")


@dataclass(frozen=True)
class _Placed:
    """A table or figure, with what it takes from its place in the report. `stem` is its path without suffix.

    Those of a folded detail are numbered apart, in the `series` S.
    """

    block: Table | Figure
    stem: str
    label: str | None
    section: Section | None = None
    series: str = ""
    number: str = ""
    marks: str = ""
    drawn: dict[str, bytes] = field(default_factory=dict)

    @property
    def suffixes(self) -> tuple[str, ...]:
        if isinstance(self.block, Figure):
            return "svg", "pdf"
        return ("csv", "tex") if _is_shown(self.block) else ("csv",)


class ReportPage:
    """A report with each table and figure in its place. The figures are drawn once, when first needed."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self._gains = [
            _Placed(gain_figure(example.spectrograms), "gains", example.label)
            for example in report.examples
            if example.spectrograms
        ][:1]
        tables = [*report.files, *filter(None, [report.conditions])]
        self._places = [*(_Placed(table, table.name, None) for table in tables), *self._gains]
        for section in report.sections:
            self._places += _places(section, PurePosixPath(), None)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """What each CSV file holds, by its path without the suffix."""
        return {
            place.stem: table.data.assign(data_label=place.label) if place.label else table.data
            for place in self._places
            if isinstance(table := place.block, Table)
        }

    def write(self, out: Path, inputs: Collection[Path] = ()) -> Path:
        """Write `out`/report.html and return its path. None of the `inputs` is ever overwritten."""
        page = out / "report.html"
        files = [out / f"{place.stem}.{suffix}" for place in self._places for suffix in place.suffixes]
        for target in [page, *files]:
            if target.exists() and any(target.samefile(path) for path in inputs):
                raise EarbenchError(f"The report would overwrite your table {target}. Choose another `out`.")
        refuse_if_in_use([page, *files])
        out.mkdir(parents=True, exist_ok=True)
        for stem, data in self.tables.items():
            write_table(data, out / f"{stem}.csv")
        for place in self._finished.values():
            (out / place.stem).parent.mkdir(parents=True, exist_ok=True)
            for suffix, content in place.drawn.items():
                (out / f"{place.stem}.{suffix}").write_bytes(content)
            if isinstance(place.block, Table) and _is_shown(place.block):
                latex = latex_table(place.block, place.label, place.stem)
                (out / f"{place.stem}.tex").write_text(latex, encoding="utf-8")
        page.write_text(self.html(), encoding="utf-8")
        return page

    def html(self, *, in_notebook: bool = False) -> str:
        return _render(self.report, self._finished, [place.block for place in self._gains], in_notebook)

    @cached_property
    def _finished(self) -> dict[int, _Placed]:
        """By the block's id, with numbers and drawings."""
        placed = {}
        numbers: defaultdict[tuple[type, str], Iterator[int]] = defaultdict(lambda: count(1))
        for place in self._places:
            block = place.block
            if _is_shown(block):
                place = replace(place, number=f"{place.series}{next(numbers[type(block), place.series])}")
            if isinstance(block, Figure):
                marks = _marked(block, place.section)
                place = replace(place, marks=marks, drawn=vector_files(block.drawing, place.label))
            placed[id(block)] = place
        return placed


def write_report(report: Report, out: Path, *, inputs: Collection[Path] = ()) -> Path:
    return ReportPage(report).write(out, inputs)


def _is_shown(block: Table | Figure) -> bool:
    return isinstance(block, Figure) or (block.shown is not None and len(block.shown) > 0)


def _by_heading(section: Section) -> dict[str, list[Table | Figure]]:
    """The results first, under no heading; then the appendices."""
    parts: dict[str, list[Table | Figure]] = {heading: [] for heading in ("", *_APPENDICES)}
    for block in section.blocks:
        headings = (heading for heading, names in _APPENDICES.items() if names.fullmatch(block.name))
        parts[next(headings, "") if _is_shown(block) else ""].append(block)
    return {heading: blocks for heading, blocks in parts.items() if blocks}


def _places(section: Section, parent: PurePosixPath, label: str | None) -> Iterator[_Placed]:
    folder, label = parent / section.folder, section.label or label
    stems: dict[int, str] = {}
    for kind in (Table, Figure):
        own = [block for block in section.blocks if isinstance(block, kind)]
        stems |= zip(map(id, own), folder_names(block.name for block in own), strict=True)
    for blocks in _by_heading(section).values():
        yield from (_Placed(block, str(folder / stems[id(block)]), label, section) for block in blocks)
    for detail in section.details:
        yield from (replace(place, series="S") for place in _places(detail, folder, label))


def _marked(figure: Figure, section: Section | None) -> str:
    """Give a plot of means the marks of its section's contrasts, and return the sentence on them."""
    if section and isinstance(figure.drawing, MeansFigure):
        families = figure.drawing.families
        for table in section.blocks:
            if isinstance(table, Table) and table.name == "contrasts":
                return mark_differences(families, [table.data] * len(families))
    return ""


def _render(
    report: Report, placed: dict[int, _Placed], gains: list[Table | Figure], in_notebook: bool
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("earbench.analysis.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    examples: dict[str, list[AudioExample]] = {}
    for example in report.examples:
        examples.setdefault(example.item, []).append(example)
    methods = [text for section in report.sections for text in section.methods]
    libraries = joined(f"{name} {metadata.version(name)}" for name in _LIBRARIES)
    methods.append(
        f"The analysis ran in earbench {__version__} on Python {platform.python_version()}, with {libraries}."
    )
    return environment.get_template("notebook.html" if in_notebook else "report.html").render(
        in_notebook=in_notebook,
        report=report,
        place_of=lambda block: placed[id(block)],
        by_heading=_by_heading,
        statistic_parts=statistic_parts,
        most_rows=MOST_ROWS_SHOWN,
        most_folded_rows_printed=MOST_FOLDED_ROWS_PRINTED,
        examples=examples,
        gains=gains,
        # A paragraph that several sections share stands once, after the last of them.
        statistics=list(dict.fromkeys(reversed(methods)))[::-1],
        version=__version__,
    )
