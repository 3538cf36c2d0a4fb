"""One report, as a reader gets it: mailed alone, on a laptop, on a phone and in its figures."""

import base64
import shutil
from dataclasses import replace
from itertools import combinations

import pytest
from bs4 import BeautifulSoup
from matplotlib.colors import to_hex
from matplotlib.text import Text

from earbench.analysis.report.page import write_report
from earbench.analysis.report.plots.figure_style import figure_style
from earbench.analysis.report.plots.looks import outline
from earbench.analysis.study_report import study_report
from tests.analysis.conftest import made_up_study
from tests.listening.view.browser import open_browser

LABELS = [
    "No processing",
    "Wiener filter with a floor of −6 dB, as shipped",
    "Wiener_filter_strong_2027_final_v2",
    "<b>Subtraction</b>, mild",
    "Spectral subtraction after Berouti, strong",
]


@pytest.fixture(scope="module")
def report():
    study = made_up_study(n_listeners=5, n_recordings=3)
    return study_report(replace(study, conditions=study.conditions.assign(label=LABELS)))


@pytest.fixture(scope="module")
def file(report, tmp_path_factory):
    return write_report(report, tmp_path_factory.mktemp("report"))


@pytest.fixture(scope="module")
def page(file):
    return BeautifulSoup(file.read_text("utf-8"), "html.parser")


def drawings(sections):
    for section in sections:
        yield from (block for block in section.blocks if hasattr(block, "drawing"))
        yield from drawings(section.details)


def test_every_link_holds_its_file_or_leads_to_a_part_of_the_page(file, page):
    beside = {
        path.relative_to(file.parent).as_posix().replace("/", "-"): path for path in file.parent.rglob("*")
    }
    for link in page.select("a"):
        if not link.get("download"):
            assert page.select_one(link["href"])
            continue
        url = link.find_parent("figure").img["src"] if link.get("onclick") else link["href"]
        assert base64.b64decode(url.partition(";base64,")[2]) == beside[link["download"]].read_bytes()
    assert {"scoreboard.csv", "forest.svg", "forest.pdf", "scores.csv"} <= {
        a.get("download") for a in page("a")
    }
    assert all(element["src"].startswith("data:") for element in page.select("[src]"))


def test_each_section_has_one_figure_and_one_table_in_view(page):
    for section in page.select("section[id^=section]"):
        assert len(section.select(":scope > figure")) == 1
        assert len(section.select(":scope > .table")) == 1 and section.select(":scope > .detail")
    assert not page.select(".detail[open]")


def test_a_condition_has_its_label_and_one_look_on_the_page_and_in_every_figure(report, page):
    looks = {}
    for named in page.select(".named"):
        looks.setdefault(named.text, set()).add((named.polygon["fill"].lower(), named.polygon["points"]))
    assert list(looks) == LABELS and all(len(own) == 1 for own in looks.values())
    everyones = set.union(*looks.values())
    assert len({colour for colour, _ in everyones}) == len({marker for _, marker in everyones}) == len(LABELS)
    for figure in drawings(report.sections):
        marks = [
            line
            for line in figure.drawing.axes[0].lines
            if line.get_zorder() == 4 and line.get_label()[:4] == "_of "
        ]
        assert marks or figure.name in ("box_plot", "correlations", "quality_scatter")
        for line in marks:
            look = (to_hex(line.get_color()), outline(line.get_marker()))
            [owner] = [label for label in LABELS if look in looks[label]]
            assert (
                owner.split()[0].encode("unicode_escape").decode() in line.get_label()
                or figure.name == "factors"
            )
    assert [cell.text for cell in page("td") if "wiener_mild" in cell.text] == ["wiener_mild"]


@figure_style()
def test_no_label_overprints_another_or_leaves_its_figure(report, file):
    for figure in drawings(report.sections):
        drawing = figure.drawing
        texts = [text for axes in drawing.axes for text in (axes.title, *axes.texts)] + drawing.texts
        texts += [text for legend in drawing.legends for text in legend.findobj(Text)]
        for axis in (axis for axes in drawing.axes for axis in (axes.xaxis, axes.yaxis)):
            low, high = sorted(axis.get_view_interval())
            ticks = axis.get_major_ticks(len(axis.get_ticklocs()))
            texts += [axis.label, *(tick.label1 for tick in ticks if low <= tick.get_loc() <= high)]
        drawing.draw_without_rendering()
        boxes = {
            text: text.get_window_extent().padded(-1)
            for text in texts
            if text.get_text() and text.get_visible()
        }
        assert all(
            drawing.bbox.contains(*box.min) and drawing.bbox.contains(*box.max) for box in boxes.values()
        )
        level = [text for text in boxes if text.get_rotation() % 90 == 0]
        assert not [(a, b) for a, b in combinations(level, 2) if boxes[a].overlaps(boxes[b])], figure.name


def test_the_answer_is_on_the_first_screen_and_a_phone_needs_no_sideways_scrolling(file, tmp_path):
    alone = shutil.copy(file, tmp_path / "mailed.html")
    with open_browser(tmp_path / "profile") as browser:
        browser.call("Page.navigate", url=alone.as_uri())
        browser.wait_until("document.querySelector('footer')")
        for width, height, answer in ((1280, 720, ".board"), (390, 800, ".panel:not(.names)")):
            browser.call(
                "Emulation.setDeviceMetricsOverride",
                width=width,
                height=height,
                deviceScaleFactor=1,
                mobile=False,
            )
            assert (
                100
                < browser.value(f"document.querySelector('{answer}').getBoundingClientRect().bottom")
                < height
            )
            browser.value("document.querySelector('nav input').click(); scrollTo(0, 3000)")
            assert browser.value("document.documentElement.scrollWidth") <= width
            assert browser.value("document.querySelector('nav').getBoundingClientRect().top") == 0
            assert browser.value("!document.querySelector('.detail:not([open])')") == (width == 1280)
            browser.value("scrollTo(0, 0)")
