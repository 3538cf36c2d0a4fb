import math

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earbench import tables
from earbench.errors import EarbenchError
from earbench.tables import find_column, numbers, read_table, write_table


def table_of(tmp_path, text, encoding="utf-8", **options):
    path = tmp_path / "table.csv"
    path.write_bytes(text.encode(encoding))
    return read_table(path, **options)


@pytest.mark.parametrize("expect", [(), ("listener", "score")])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("listener,aid,score\n01,NA,-1.5\nJörg,off,2\n", "utf-8"),
        ("Listener;Aid;Score\r\n01;NA;-1,5\r\nJörg;off;2\r\n", "utf-8-sig"),
        ("listener\taid\tscore\n01\tNA\t−1.5\nJörg\toff\t2", "utf-16"),
        ('My study\n\n,listener, aid ,score,\n,01 , "NA",-1.5,\n,,,,\n,Jörg,off,2,\n', "utf-8-sig"),
        (",listener,aid,score\n0,01,NA,-1.5\n1,Jörg,off,2\n", "utf-8"),
        ("listener,aid,score\n01,NA,-1.5\nlistener,aid,score\nJörg,off,2\n", "utf-8"),
    ],
)
def test_files_as_people_save_them_read_alike(tmp_path, text, encoding, expect):
    table = table_of(tmp_path, text, encoding, expect=expect)
    assert list(table[find_column(table, "subject", "listener")]) == ["01", "Jörg"]
    assert list(table[find_column(table, "aid")]) == ["NA", "off"]
    assert list(numbers(table, find_column(table, "score"))) == [-1.5, 2]


def test_a_workbook_is_read_from_the_sheet_with_the_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Data")
    for row in (["Title"], [], ["listener", "score"], ["01", 1.5], ["None", 2]):
        sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    table = read_table(tmp_path / "book.xlsx", expect=["score"])
    assert table.to_dict() == {"listener": {4: "01", 5: "None"}, "score": {4: "1.5", 5: "2"}}
    with pytest.raises(EarbenchError, match="sheets"):
        read_table(tmp_path / "book.xlsx")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;score\n\nx;1,234\n", "line 3: score '1,234' may be"),
        ("a;score\nx;1,5\ny;1.234\n", "line 3: score '1.234' has a point"),
        ("a,score\nx,good\n", "line 2: score 'good' is not a number"),
        ("a,score\nx,1,5\n", "line 2: 3 cells"),
        ('a,score\n"x,1\ny,2\n', "line 2.*quotation"),
        ("score,score\n1,2\n", "two columns"),
        ("a,scores\nx,1\n", "Did you mean 'scores'"),
        ("", "empty"),
    ],
)
def test_unclear_files_are_refused_with_the_place(tmp_path, text, message):
    with pytest.raises(EarbenchError, match=message):
        table = table_of(tmp_path, text, expect=["score"])
        numbers(table, find_column(table, "score"))


def test_missing_numbers_are_nan(tmp_path):
    assert all(map(math.isnan, numbers(table_of(tmp_path, "a,b\nx,\ny,NA\n"), "b")))


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MOST_BYTES", 5)
    with pytest.raises(EarbenchError, match="limit"):
        table_of(tmp_path, "a,b\n1,2\n")


def test_formulas_are_written_as_text_and_numbers_untouched(tmp_path):
    write_table(pd.DataFrame({"=a": ["=1+1", "-5", "@x"], "b": [-1.5, 2, None]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().splitlines() == ["'=a,b", "'=1+1,-1.5", "-5,2.0", "'@x,"]


@given(st.lists(st.text("'=+-@5a ,;\"\n\té").map(str.strip), min_size=1, max_size=5))
def test_written_text_reads_back(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    write_table(pd.DataFrame({"name": texts, "value": 1}), path)
    assert list(read_table(path, expect=["name"])["name"]) == texts


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_keeps_its_letters(tmp_path, encoding):
    assert table_of(tmp_path, "word,list\nŁódź,1\n", encoding)["word"].tolist() == ["Łódź"]


@pytest.mark.parametrize(
    ("word", "encoding"), [("Łódź", "cp1250"), ("Jörg", "cp1252"), ("дом", "cp1251"), ("音", "shift_jis")]
)
def test_a_legacy_code_page_is_refused_with_its_line(tmp_path, word, encoding):
    with pytest.raises(EarbenchError, match=r"line 3: the text is not UTF-8.*CSV UTF-8"):
        table_of(tmp_path, f"word,list\r\ncat,1\r\n{word},1\r\n", encoding)


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        ("a,b\n1,2\n", "utf-16-le", "another kind of file"),
        ("a,b\n1,2\n", "utf-32", "another kind of file"),
        ('<?xml version="1.0"?>\n<a>\n<b>one, two</b>\n</a>', "utf-8", "XML"),
        ("<a>\n<b>one, two</b>\n</a>\n", "utf-16", "XML"),
    ],
)
def test_other_kinds_of_file_are_called_that(tmp_path, text, encoding, cause):
    with pytest.raises(EarbenchError, match=cause):
        table_of(tmp_path, text, encoding)


@pytest.mark.parametrize("title", ["", "Ratings,,,,\n", "Year,2020,,,\n", ",,,,Draft\n"])
@pytest.mark.parametrize("header", [",,off,mild,strong", "who,,off,mild,strong", ",,-5,0,5", "a,b,-5,0,5"])
@pytest.mark.parametrize("second", ["f", "34"])
def test_a_header_may_leave_columns_of_labels_unnamed(tmp_path, title, header, second):
    body = "".join(f"P{n},{second},5{n},6{n},7{n}\n" for n in range(5))
    table = table_of(tmp_path, f"{title}{header}\n{body}")
    assert list(table.columns[2:]) == header.split(",")[2:]
    assert table.iloc[:, 0].tolist() == ["P0", "P1", "P2", "P3", "P4"]
