"""A DataFrame gives what the same table gives as a file, and a notebook shows it."""

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from scipy import stats

from earbench.analysis.analyze import analyze
from earbench.errors import EarbenchError

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def frame():
    cells = pd.MultiIndex.from_product(
        [range(1, 9), ["off", "<b>$on$"], [-5, 0]], names=["listener", "aid", "snr"]
    )
    rows = cells.to_frame(index=False)
    return rows.assign(score=np.random.default_rng(1).normal(size=32) + 3 * (rows["aid"] == "off"))


FORMS = {
    "plain": lambda rows: rows,
    "categories": lambda rows: rows.astype({"aid": pd.CategoricalDtype(["unused", "off", "<b>$on$"])}),
    "nullable": lambda rows: rows.convert_dtypes(),
    "named index": lambda rows: rows.set_index("listener"),
    "index that repeats a column": lambda rows: rows.set_index("listener", drop=False),
    "index of three levels": lambda rows: rows.set_index(["listener", "aid", "snr"]),
    "joined": lambda rows: pd.concat([rows[:16], rows[16:].reset_index(drop=True)]),
    "pivoted": lambda rows: rows.pivot(index="listener", columns=["aid", "snr"], values="score"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("gaps", [[], [5]])
def test_a_frame_gives_the_results_of_its_file(frame, tmp_path, form, gaps):
    frame.loc[gaps, "score"] = np.nan
    frame.to_csv(tmp_path / "table.csv", index=False)
    given = FORMS[form](frame)
    before = given.copy()
    ours, of_file = (analyze(table, within=["aid", "snr"]) for table in (given, tmp_path / "table.csv"))
    for name in ("anova", "means", "contrasts"):
        pd.testing.assert_frame_equal(ours.tables[name], of_file.tables[name])
    assert ours.findings == of_file.findings
    pd.testing.assert_frame_equal(given, before)


def test_a_pivoted_frames_factors_keep_their_names_in_any_order_and_in_its_file(frame, tmp_path):
    wide = FORMS["pivoted"](frame)
    wide.to_csv(tmp_path / "wide.csv")
    expected = dict(analyze(frame).table("anova").set_index("effect")["F"])
    for table in (wide, tmp_path / "wide.csv"):
        for within in ((), "snr,aid"):
            found = analyze(table, within=within).table("anova").set_index("effect")["F"]
            assert found["aid"] == pytest.approx(expected["aid"])


def test_the_anova_of_a_frame_is_scipys_paired_test_and_nothing_is_written(frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wide = frame.pivot_table(index="listener", columns="aid", values="score")
    analysis = analyze(wide)
    assert analysis.table("anova")["F"][0] == pytest.approx(
        stats.ttest_rel(*wide.T.to_numpy()).statistic ** 2
    )
    assert analysis.findings[0].text in repr(analysis)
    assert analysis._repr_html_() and analysis.report is None and not list(tmp_path.iterdir())


@pytest.mark.parametrize("has_row_numbers", [False, True])
def test_scores_have_tables_by_metric(frame, tmp_path, has_row_numbers):
    rows = frame.rename(columns={"listener": "item", "aid": "condition", "score": "value"}).assign(problem="")
    rows["channel"] = rows.pop("snr").map({-5: "left", 0: "right"})
    scores = pd.concat([rows.assign(metric="stoi"), rows.assign(metric="snr", value=2 * rows["value"])])
    scores.to_csv(tmp_path / "scores.csv")
    analysis = analyze(tmp_path / "scores.csv" if has_row_numbers else scores)
    assert any("channels were averaged" in note for note in analysis.notes)
    assert analysis.table("means", 1) is analysis.table("snr/means") is analysis.tables["snr/means"]
    expected = rows.groupby("condition")["value"].mean()
    assert dict(analysis.tables["stoi/means"].set_index("level")["mean"]) == pytest.approx(dict(expected))


def test_a_notebook_shows_findings_figures_and_tables_the_same_each_time(frame, tmp_path):
    analysis = analyze(frame.assign(data_label="Simulated listeners"), tmp_path)
    page = BeautifulSoup(analysis._repr_html_(), "html.parser")
    assert analysis.findings[0].text in page.text and "Simulated listeners" in page.text
    assert page.select("img") and page.select("table") and not page.select("a")
    assert page.select("img")[0]["src"] in analysis.report.read_text("utf-8")
    assert set(analysis.tables) == {file.stem for file in tmp_path.glob("*.csv")}


def test_refusals_speak_of_the_frame(frame):
    with pytest.raises(EarbenchError, match="The DataFrame, row 3: 'aid' is empty"):
        analyze(frame.assign(aid=frame["aid"].mask(frame.index == 3)), within="aid")
    with pytest.raises(EarbenchError, match="The DataFrame is empty"):
        analyze(frame[:0])
    with pytest.raises(EarbenchError, match="Pick one: ratings"):
        analyze({"ratings": frame})
