"""Wide tables, workbooks and webMUSHRA's file give the scores of the same table in long form."""

import openpyxl
import pandas as pd
import pytest

from earbench import analyze
from earbench.analysis.importing.column_names import TableLayout
from earbench.analysis.importing.score_table import read_scores
from earbench.errors import EarbenchError

LONG = {
    ("01", "A", "off"): 1.5, ("01", "A", "on"): 2, ("01", "B", "off"): 3, ("01", "B", "on"): 4,
    ("NA", "A", "off"): 5, ("NA", "A", "on"): 6, ("NA", "B", "off"): 7, ("NA", "B", "on"): -8,
}  # fmt: skip
BODY = "01,1.5,2,3,4\nNA,5,6,7,-8\n"
PEOPLE = ("Ada Quill", "Bo Quill", "Cy Quill")


def saved(tmp_path, text):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    return tmp_path / "t.csv"


def scores_in(path, **layout):
    table = read_scores(path, TableLayout(within=("aid", "nr"), **layout))
    return table.rows.set_index([table.subject, "aid", "nr"])[table.dv].to_dict()


@pytest.mark.parametrize(
    "text",
    [
        f"listener,A_off,A_on,B_off,B_on\n{BODY}",
        f"My results\n\nSubject,srt A off,srt A on,srt B off,srt B on\n{BODY}\nMean,1,1,1,1\nSD,1,1,1,1\n",
        f"listener,A_off,A_on,B_off,B_on\n{BODY}\nScores are in dB\n* tested twice\n",
        f",A,,B,\nlistener,off,on,off,on\n{BODY}",
        f"listener,A,A,B,B\n,off,on,off,on\n{BODY}",
        "ID;age;A.off;A.on;B.off;B.on\n01;70;1,5;2;3;4\nNA;65;5;6;7;-8\n",
    ],
)
def test_wide_tables(tmp_path, text):
    assert scores_in(saved(tmp_path, text)) == LONG


def test_a_workbook_with_merged_cells_and_two_sheets(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["listener", "aid", "nr", "score"])
    sheet = book.create_sheet("Final")
    for row in [("listener", "aid", "nr", "score"), *((*key, score) for key, score in LONG.items())]:
        sheet.append(row)
    sheet.merge_cells("A2:A5")
    book.save(tmp_path / "t.xlsx")
    assert scores_in(tmp_path / "t.xlsx", sheet="final") == LONG
    with pytest.raises(EarbenchError, match="`sheet`"):
        scores_in(tmp_path / "t.xlsx")


def test_a_typing_error_hides_no_column(tmp_path):
    with pytest.raises(EarbenchError, match="line 4: c '1O' is not a number"):
        analyze(saved(tmp_path, "listener,a,b,c\nx,1,2,3\ny,2,2,4\nz,1,3,1O\n"))


def webmushra(tmp_path, session=True):
    lines = [
        f"session_test_id,name,{'session_uuid,' * session}trial_id,rating_stimulus,rating_score,rating_comment",
        "",
    ]
    for n, name in enumerate(PEOPLE):
        for k, item in enumerate(("training", "one", "two")):
            for condition, score in {
                "reference": 100 - 12 * (n == 2),
                "C1": 30 + n * k,
                "C2": 60 + n,
            }.items():
                lines.append(f"t,{name},{f'{name},' * session}{item},{condition},{score},says Quill")
    return saved(tmp_path, "\n".join(lines))


@pytest.mark.parametrize("session", [True, False])
def test_webmushra_is_read_without_training_and_names(tmp_path, session):
    rows = read_scores(webmushra(tmp_path, session), TableLayout()).rows
    assert list(rows) == ["listener", "item", "condition", "score"]
    assert (set(rows["listener"]), set(rows["item"])) == ({"L01", "L02", "L03"}, {"one", "two"})


def test_nothing_personal_is_written(tmp_path):
    analysis = analyze(webmushra(tmp_path), tmp_path / "out")
    assert list(analysis.table("screening")["excluded"]) == [False, False, True]
    assert not any(b"Quill" in file.read_bytes() for file in (tmp_path / "out").iterdir())


@pytest.mark.parametrize(
    ("old", "new", "options"),
    [
        ("one,C1,31", "one,C1,Quill", {}),
        ("t,Bo Quill,Bo Quill,one,C1", "t,Bo Quill,one,C1", {}),
        ("t,Bo Quill,Bo Quill,one,C1", "t,Bo,Quill,Bo Quill,one,C1", {}),
        ("", "", {"between": "name"}),
    ],
)
def test_nothing_personal_is_in_an_error(tmp_path, old, new, options):
    path = saved(tmp_path, webmushra(tmp_path).read_text().replace(old, new))
    with pytest.raises(EarbenchError) as error:
        analyze(path, **options)
    assert "Quill" not in str(error.value)


def test_another_screening_rule(tmp_path):
    assert not analyze(webmushra(tmp_path), reference_below="85").table("screening")["excluded"].any()


def test_pages_with_other_conditions_are_analysed_apart(shared):
    analysis = analyze(shared / "reference/imports/mushra_difftransfer.webmushra.csv", mushra=True)
    assert [list(analysis.table("anova", n)["df1"]) for n in (0, 1)] == [[1, 3, 3], [3, 3, 9]]
    assert "nobody was screened" in " ".join(analysis.notes)


def test_row_names_under_a_blank_heading_are_the_listeners(shared, tmp_path):
    analyze(shared / "cases" / "header-with-blank-names" / "ratings.csv", out=tmp_path)
    (row,) = pd.read_csv(tmp_path / "anova.csv").itertuples()
    assert (row.df1, row.df2, round(row.F, 2)) == (2, 8, 13.71)  # by statsmodels' AnovaRM
