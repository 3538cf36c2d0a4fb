"""Files laid out as webMUSHRA's write.php writes them. Expected values follow from how they were made."""

import numpy as np
import pytest

from earbench import analyze
from earbench.analysis.importing.column_names import TableLayout
from earbench.analysis.importing.score_table import read_scores
from earbench.errors import EarbenchError

HEADER = "session_test_id,email,trial_id,rating_stimulus,rating_score,rating_time,rating_comment"
NAMED = ["violin", "speech", "choir", "drums"]


@pytest.fixture
def saved(tmp_path):
    def save(*lines):
        (tmp_path / "t.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
        return tmp_path / "t.csv"

    return save


def rows_of(sessions, answers="{}@quill.example", missed=""):
    """Every other listener misses the hidden reference on the page `missed`."""
    return [
        f"t,{answers.format(n)},{page},{name},{score},9000,"
        for n, pages in enumerate(sessions)
        for k, page in enumerate(pages)
        for name, score in (
            ("reference", 100 - 40 * (page == missed) * (n % 2)),
            ("C1", 30 + n * k),
            ("C2", 60 + n),
        )
    ]


def excluded(path, **options):
    return analyze(path, **options).table("screening")["excluded"].sum()


@pytest.mark.parametrize(
    ("first", "rest", "is_shuffled"),
    [("Uebung", NAMED, False), ("Gyakorlás", ["s1", "s2", "s3"], False), ("Gyakorlás", NAMED, True)],
)
def test_a_practice_page_excludes_nobody(saved, first, rest, is_shuffled):
    sessions = [[first, *np.roll(rest, n * is_shuffled)] for n in range(6)]
    path = saved(HEADER, *rows_of(sessions, missed=first))
    assert set(read_scores(path, TableLayout()).rows["item"]) == set(rest)
    assert (excluded(path), excluded(path, no_practice=True)) == (0, 3)


def test_a_first_page_that_could_be_either_is_asked_about(saved):
    path = saved(HEADER, *rows_of([["Gyakorlás", *NAMED]] * 6, missed="Gyakorlás"))
    with pytest.raises(EarbenchError, match="`leave_out='Gyakorlás'"):
        analyze(path)
    assert excluded(path, leave_out="Gyakorlás") == 0


def test_the_first_of_a_series_counts_and_any_page_can_be_left_out(saved):
    path = saved(HEADER, *rows_of([["s1", "s2", "s3"]] * 6, missed="s1"))
    assert (excluded(path), excluded(path, leave_out="s1,reference")) == (3, 0)


@pytest.mark.parametrize(
    "pages",
    [["702", "351", "236", "043", "547", "706"], ["012", "345", "016", "712", "345", "670"], ["012"] * 6],
)
@pytest.mark.parametrize("answers", ["oooooo", "ocococ", "oocoo" + "c"])
def test_sessions_without_an_id_lie_together(saved, pages, answers):
    lines = [line for own, answer in zip(pages, answers, strict=True) for line in rows_of([own], answer)]
    listeners = read_scores(saved(HEADER, *lines), TableLayout()).rows["listener"]
    assert list(listeners) == [f"L0{n}" for n in range(1, 7) for _ in range(9)]


def test_sessions_do_not_depend_on_the_order_of_columns(saved):
    lines = [",".join(line.split(",")[::-1]) for line in [HEADER, *rows_of(["12"] * 3)]]
    assert read_scores(saved(*lines), TableLayout()).rows["listener"].nunique() == 3


def test_sessions_that_cannot_be_told_apart_are_refused(saved):
    with pytest.raises(EarbenchError, match="not clear whose"):
        read_scores(saved(HEADER, *rows_of(["012", "01"], "open")), TableLayout())


@pytest.mark.parametrize(
    "comment", [r'"a \"b\", c"', r'"so \"dull\""', r'"ends in \"', r'"saved \""again\"""']
)
def test_a_comment_with_an_escaped_quotation_mark(saved, comment):
    lines = rows_of(["12"] * 3)
    clean = list(read_scores(saved(HEADER, *lines), TableLayout()).rows["score"])
    lines[1] += comment
    lines[7] += '"plain, but quoted"'
    assert list(read_scores(saved(HEADER, *lines), TableLayout()).rows["score"]) == clean


@pytest.mark.parametrize(
    ("columns", "cells", "means"),
    [
        (
            "rating_reference,rating_non_reference,rating_reference_score,rating_non_reference_score",
            "reference,{name},5,{score}",
            [-3.5, -1.5],
        ),
        ("stimuli_rating,stimuli", '" {score} ",{name}', [1.5, 3.5]),
    ],
)
def test_the_other_kinds_of_test_are_read_without_the_questionnaire(saved, tmp_path, columns, cells, means):
    lines = [
        f"t,{n}@quill.example,{page},{cells.format(name=name, score=score + (n + page) % 2)},900"
        for n in range(4)
        for page in (1, 2)
        for name, score in (("C1", 1), ("C2", 3))
    ]
    analysis = analyze(
        saved(f"session_test_id,participant,trial_id,{columns},rating_time", *lines), tmp_path / "out"
    )
    found = analysis.table("means").query("factor == 'condition' and by == ''")
    assert (list(found["mean"]), set(found["n"])) == (pytest.approx(means), {4})
    assert not any(b"quill" in file.read_bytes() for file in (tmp_path / "out").iterdir())


def test_a_kind_that_is_not_read_offers_no_personal_column(saved):
    with pytest.raises(EarbenchError, match="none of the files") as error:
        analyze(saved("session_test_id,email,trial_id,choice_answer", "t,a@quill.example,1,correct"))
    assert "email" not in str(error.value)
