"""Names from users' files stay text in every file of a report."""

import base64
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from earbench.analysis.report.page import write_report
from earbench.analysis.report.parts import Figure, Finding, Report, Section, Table, folder_names
from earbench.analysis.report.plots.figure_style import wrapped
from earbench.analysis.report.plots.mean_plots import interaction_plot
from earbench.analysis.report.tables.latex_table import latex_table
from earbench.analysis.results import Measure
from earbench.analysis.statistics.cells import Design, gather_cells
from earbench.analysis.statistics.linear_model import fit
from earbench.errors import EarbenchError
from earbench.tables import read_table
from tests.conftest import unavailable

pytestmark = pytest.mark.filterwarnings("error")

NAMES = ["<script>a</script>", "$\\oops{$", "=1+1", "_first", "[50% & #1]", "*Grüße~^", "降噪"]


def table_of(names, name="names"):
    frame = pd.DataFrame({"name": names, "p": 0.5})
    return Table(name, frame, f"Of {names[0]}", frame, strong=frame[["name"]] == names[1], note=names[1])


def test_names_stay_text_in_the_page_the_figure_and_the_spreadsheet(tmp_path):
    rows = [(who, name, x) for who in "abc" for name in NAMES for x in ("$x^$", "y")]
    frame = pd.DataFrame(rows, columns=["listener", "name", "x"]).assign(score=np.arange(len(rows)) % 5)
    model = fit(gather_cells(frame, Design("score", "listener", ("name", "x"))))
    figure = Figure("../plot", interaction_plot(model, Measure("$\\no$"), "x", "name"), NAMES[0])
    blocks = [figure, table_of(NAMES), table_of(NAMES[::-1], "Names")]
    section = Section(
        NAMES[0], "", NAMES[0], [Finding(NAMES[0], NAMES[0])], NAMES, blocks, label="Pilot data"
    )
    out = tmp_path / "out"
    page = BeautifulSoup(write_report(Report(NAMES[0], [section]), out).read_text("utf-8"), "html.parser")

    assert list(tmp_path.iterdir()) == [out]
    assert not page.find("script")
    assert [row.td.text for row in page.tbody("tr")] == NAMES
    svg = base64.b64decode(page.img["src"].partition(",")[2])
    assert svg == (out / "___plot.svg").read_bytes()
    assert {*NAMES, "$x^$", "$\\no$", "Pilot data"} <= set(ElementTree.fromstring(svg).itertext())
    pdf = (out / "___plot.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    assert "'=1+1" in (out / "names.csv").read_text("utf-8")
    assert list(read_table(out / "names.csv")["name"]) == NAMES
    assert list(read_table(out / "Names_.csv")["name"]) == NAMES[::-1]
    assert all("Pilot data" in (out / name).read_text("utf-8") for name in ("names.csv", "names.tex"))


def test_latex_gets_no_command_from_a_name():
    text = latex_table(table_of([r"\input{secret}", "50% & $5_a"]), None, "t")
    assert r"\input" not in text
    assert r"50\% \& $\$$5\_a" in text


def test_latex_compiles_within_the_page_whatever_the_names(tmp_path):
    if not shutil.which("pdflatex"):
        unavailable("needs pdflatex")
    letters = [chr(code) for code in (*range(1, 0x180), *range(0x370, 0x460), *range(0x2000, 0x2040))]
    names = [*NAMES, "a_very_long_name_" * 9, "x" * 150, *letters]
    (tmp_path / "table.tex").write_text(latex_table(table_of(names), "Pilot data", "a/b c"), "utf-8")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1000:]
    assert not re.search(r"Overfull \\hbox|Float too large", done.stdout)


def test_an_input_is_never_overwritten(tmp_path):
    (own := tmp_path / "names.csv").write_text("mine")
    with pytest.raises(EarbenchError, match="would overwrite"):
        write_report(Report("", [Section("", blocks=[table_of(NAMES)])]), tmp_path, inputs=[own])
    assert own.read_text() == "mine"


def test_file_names_are_distinct_and_allowed_on_windows():
    assert folder_names(["a/b", "A:b", "NUL", "..", ""]) == ["a_b", "A_b_", "NUL_", "__", "_"]


def test_long_labels_keep_their_ends_apart():
    first, second = (wrapped(f"{'long_name_' * 20}{end}", 20) for end in "12")
    assert first != second
    assert max(map(len, first.split("\n"))) <= 20 and first.count("\n") == 3
