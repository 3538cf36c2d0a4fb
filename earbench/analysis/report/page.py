"""A report as HTML: one whole file, with its tables and figures also beside it; or a notebook's cell."""

import base64
import io
import platform
import re
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib import metadata
from itertools import count
from pathlib import Path, PurePosixPath

import jinja2
import pandas as pd

from earbench import __version__
from earbench.analysis.labels import renamed
from earbench.analysis.report import scoreboard, wording
from earbench.analysis.report.benefits import CLEAR, benefits_of
from earbench.analysis.report.parts import Figure, Finding, Report, Section, Table, folder_names
from earbench.analysis.report.plots.figure_style import vector_files
from earbench.analysis.report.plots.forest_plot import forest_plot
from earbench.analysis.report.plots.gain_plot import gain_figure
from earbench.analysis.report.plots.looks import Looks, looks_of, outline, paint
from earbench.analysis.report.plots.significance_marks import MeansFigure, mark_differences
from earbench.analysis.report.summary import summary_of
from earbench.analysis.report.tables.latex_table import latex_table
from earbench.analysis.results import AudioExample
from earbench.errors import EarbenchError
from earbench.files import refuse_if_in_use
from earbench.tables import write_table

MOST_ROWS_SHOWN = 300
_MOST_ROWS_UNBROKEN = 24
_MOST_BYTES_UNZIPPED = 200_000

# What is folded away is sorted under these headings by its name.
_APPENDICES = {
    "Assumption checks": re.compile(".*(sphericity|normality|multimodality|outliers|position_bias|checks)"),
    "Exclusions and missing values": re.compile("screening|missing|failures|.*with_flagged"),
}
_LIBRARIES = ("NumPy", "SciPy", "pandas", "statsmodels", "Matplotlib")
_MEDIA_TYPES = {"csv": "text/csv", "tex": "text/plain", "svg": "image/svg+xml"}

_Block = Table | Figure


@dataclass(frozen=True)
class _Placed:
    """A table or figure, with what it takes from its place in the report. `stem` is its path without suffix.

    Those that are folded away are numbered apart, in the `series` S. `files` are by suffix.
    """

    block: _Block
    stem: str
    label: str | None
    section: Section | None = None
    series: str = ""
    number: str = ""
    marks: str = ""
    files: dict[str, bytes] = field(default_factory=dict)

    @property
    def suffixes(self) -> tuple[str, ...]:
        if isinstance(self.block, Figure):
            return "svg", "pdf"
        return ("csv", "tex") if _is_shown(self.block) else ("csv",)

    def download(self, suffix: str) -> tuple[str, str]:
        """A file's name and content for a link that needs nothing beside the page. A large table is zipped."""
        name, content = f"{self.stem.replace('/', '-')}.{suffix}", self.files[suffix]
        if suffix == "csv" and len(content) > _MOST_BYTES_UNZIPPED:
            with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)
            name, content, suffix = f"{name}.zip", packed.getvalue(), "zip"
        return name, _data_url(content, _MEDIA_TYPES.get(suffix, f"application/{suffix}"))


class ReportPage:
    """A report with each table and figure in its place. The figures are drawn once, when first needed."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self._outcomes = benefits_of(report)
        self._boards = scoreboard.boards_of(report, self._outcomes)
        self._sections = list(map(self._with_benefits, report.sections))
        self._scoreboard = (
            [scoreboard.benefits_table(self._outcomes, "scoreboard", "Each outcome against the baseline")]
            if self._outcomes
            else []
        )
        tables = [*self._scoreboard, *report.files, *filter(None, [report.conditions])]
        self._table_places = [_Placed(table, table.name, None) for table in tables]
        self._section_places = [
            place for section in self._sections for place in _places(section, PurePosixPath(), None)
        ]

    @cached_property
    def summary(self) -> list[Finding]:
        """The scoreboard in sentences."""
        return summary_of(self._outcomes)

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """What each CSV file holds, by its path without the suffix."""
        return {
            place.stem: renamed(
                table.data.assign(data_label=place.label) if place.label else table.data, self.report.names
            )
            for place in [*self._table_places, *self._section_places]
            if isinstance(table := place.block, Table)
        }

    def write(self, out: Path, inputs: Collection[Path] = ()) -> Path:
        """Write `out`/report.html and return its path. None of the `inputs` is ever overwritten."""
        page, places = out / "report.html", self._finished.values()
        files = [out / f"{place.stem}.{suffix}" for place in places for suffix in place.suffixes]
        for target in [page, *files]:
            if target.exists() and any(target.samefile(path) for path in inputs):
                raise EarbenchError(f"The report would overwrite your table {target}. Choose another `out`.")
        refuse_if_in_use([page, *files])
        out.mkdir(parents=True, exist_ok=True)
        for place in places:
            (out / place.stem).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(place.block, Table) and place.number:
                label = self._label if place.stem == "scoreboard" else place.label
                place.files["tex"] = latex_table(place.block, label, place.stem).encode()
            for suffix in place.files.keys() - {"csv"}:
                (out / f"{place.stem}.{suffix}").write_bytes(place.files[suffix])
            if isinstance(place.block, Table):
                write_table(self.tables[place.stem], file := out / f"{place.stem}.csv")
                place.files["csv"] = file.read_bytes()
        page.write_text(self._html("report.html"), encoding="utf-8")
        return page

    def notebook_html(self) -> str:
        return self._html("notebook.html")

    def _with_benefits(self, section: Section) -> Section:
        """A section on one outcome gets its main table."""
        own = [each for each in self._outcomes if each.section is section]
        if len({each.name for each in own}) != 1:
            return section
        measure, baselines = own[0].standings.measure, wording.joined(each.baseline for each in own)
        caption = f"{wording.sentence_case(wording.with_unit(measure, own[0].name))}, against {baselines}"
        table = scoreboard.benefits_table(own, "benefits", caption)
        if own[0].standings.origin:  # The section has its own main table on that.
            return replace(section, blocks=[*section.blocks, table])
        return replace(section, blocks=[table, *section.blocks])

    @cached_property
    def _label(self) -> str | None:
        labels = dict.fromkeys(filter(None, (each.section.label for each in self._outcomes)))
        return "; ".join(labels) or None

    @cached_property
    def _looks(self) -> Looks:
        conditions = (
            self.report.conditions.data if self.report.conditions else pd.DataFrame({"condition": []})
        )
        levels = [("condition", name) for name in conditions["condition"]]
        levels += [(board.factor, level) for board in self._boards for level in board.levels]
        looks = looks_of(levels, [(board.factor, board.baseline) for board in self._boards])
        # A cell of the study's factors is a condition too.
        factors = conditions.columns.difference(["condition", "label", "description"])
        for _, row in conditions.iterrows() if len(factors) else ():
            looks[frozenset(row[factors].items())] = looks[frozenset([("condition", row["condition"])])]
        return looks

    @cached_property
    def _opening_figures(self) -> dict[str, _Placed]:
        figures = [(Figure("forest", forest_plot(self._boards), ""), self._label)] if self._boards else []
        figures += [(gain_figure(x.spectrograms), x.label) for x in self.report.examples if x.spectrograms][
            :1
        ]
        return {figure.name: _Placed(figure, figure.name, label) for figure, label in figures}

    @cached_property
    def _finished(self) -> dict[int, _Placed]:
        """By the block's id, with numbers and drawings."""
        placed = {}
        numbers: defaultdict[tuple[type, str], Iterator[int]] = defaultdict(lambda: count(1))
        for place in [*self._table_places, *self._opening_figures.values(), *self._section_places]:
            block = place.block
            if _is_shown(block):
                place = replace(place, number=f"{place.series}{next(numbers[type(block), place.series])}")
            if isinstance(block, Figure):
                paint(block.drawing, self._looks)
                marks = _marked(block, place.section)
                place = replace(place, marks=marks, files=vector_files(block.drawing, place.label))
            placed[id(block)] = place
        return placed

    def _html(self, template: str) -> str:
        examples: dict[str, list[AudioExample]] = {}
        for example in self.report.examples:
            examples.setdefault(example.item, []).append(example)
        methods = [text for section in self._sections for text in section.methods]
        libraries = wording.joined(f"{name} {metadata.version(name)}" for name in _LIBRARIES)
        methods.append(
            f"The analysis ran in earbench {__version__} on Python {platform.python_version()}, with {libraries}."
        )
        anchors = {id(section): f"section-{n}" for n, section in enumerate(self.report.sections, 1)}
        marks = {
            (factor.casefold(), level): (colour, outline(marker))
            for [(factor, level), *others], (colour, marker) in self._looks.items()
            if not others
        }
        return (
            _environment()
            .get_template(template)
            .render(
                in_notebook=template == "notebook.html",
                report=self.report,
                sections=self._sections,
                outcomes=self._outcomes,
                boards=self._boards,
                scoreboard_tables=self._scoreboard,
                opening={name: place.block for name, place in self._opening_figures.items()},
                summary=self.summary,
                place_of=lambda block: self._finished[id(block)],
                look_of=lambda factor, level: marks.get((factor.casefold(), level)),
                anchor_of=lambda section: anchors[id(section)],
                examples=examples,
                # A paragraph that several sections share stands once, after the last of them.
                statistics=list(dict.fromkeys(reversed(methods)))[::-1],
            )
        )


def write_report(report: Report, out: Path, *, inputs: Collection[Path] = ()) -> Path:
    return ReportPage(report).write(out, inputs)


def _is_shown(block: _Block) -> bool:
    return isinstance(block, Figure) or (block.shown is not None and len(block.shown) > 0)


def _in_view(section: Section) -> list[_Block]:
    shown = list(filter(_is_shown, section.blocks))
    figures = [block for block in shown if isinstance(block, Figure)]
    tables = [block for block in shown if isinstance(block, Table) and not block.folded]
    first: list[_Block] = [*figures[:1], *tables[:1]]
    return list({id(block): block for block in first + [each for each in shown if each.main]}.values())


def _folded(section: Section) -> dict[str, list[_Block]]:
    """The further results first, under no heading; then the appendices."""
    in_view = set(map(id, _in_view(section)))
    parts: dict[str, list[_Block]] = {heading: [] for heading in ("", *_APPENDICES)}
    for block in section.blocks:
        if _is_shown(block) and id(block) not in in_view:
            headings = (heading for heading, names in _APPENDICES.items() if names.fullmatch(block.name))
            parts[next(headings, "")].append(block)
    return {heading: blocks for heading, blocks in parts.items() if blocks}


def _places(section: Section, parent: PurePosixPath, label: str | None) -> Iterator[_Placed]:
    folder, label = parent / section.folder, section.label or label
    stems: dict[int, str] = {}
    for kind in (Table, Figure):
        own = [block for block in section.blocks if isinstance(block, kind)]
        stems |= zip(map(id, own), folder_names(block.name for block in own), strict=True)
    folded = [block for blocks in _folded(section).values() for block in blocks]
    files = [block for block in section.blocks if not _is_shown(block)]
    for series, blocks in (("", _in_view(section)), ("S", [*folded, *files])):
        yield from (
            _Placed(block, str(folder / stems[id(block)]), label, section, series) for block in blocks
        )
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


def _data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("earbench.analysis.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["data_url"] = _data_url
    environment.globals.update(
        scoreboard=scoreboard,
        wording=wording,
        clear=CLEAR,
        in_view=_in_view,
        folded=_folded,
        most_rows=MOST_ROWS_SHOWN,
        most_rows_unbroken=_MOST_ROWS_UNBROKEN,
        version=__version__,
    )
    return environment
