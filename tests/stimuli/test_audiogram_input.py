"""Expected values are those written into each input, or Bisgaard et al. (2010)."""

import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from earbench.errors import EarbenchError
from earbench.stimuli.audiogram import Audiogram, Hearing
from earbench.stimuli.audiogram_input import read_all_hearing, read_hearing

HEARING = Hearing(Audiogram((500, 1000), (20, 22.5), (4000,)), Audiogram((500, 1000, 4000), (-5, 40, 70)))
TABLES = {
    "wide": "Listener,Ear,500,1k,4 000 Hz,8k\nP1,L,20,22.5,NR,\nP1,R,-5,40,70,DNT",
    "one row": "id,age,L500,L1k,L_4000,R500,RightAC1000Hz,R_4000,L500_BC,PTA4\nP1,70,20,22.5,>110,-5,40,70,5,9",
    "German": "Tonaudiogramm\n\nProband;Ohr;Leitung;0,5;1;4 kHz\nP1;links;LL;20;22,5;120+\n;;KL;5;5;5\n"
    ";rechts;LL;−5;40;70",
    "by frequency": "Frequency (Hz)\tRight (dB HL)\tLeft (dB HL)\tLeft BC\n4000\t70\t110 NR\t5\n"
    "500\t-5\t20\t5\n1,000\t40\t22.5\t5",
    "long": "subject,Ear (L/R),type,freq,dB HL,no response\nP1,Left,Air,500,20,0\nP1,Left,Bone,2000,5,0\n"
    "P1,Left,Air,1000,22.5,0\nP1,Left,Air,4000,110,1\nP1,Right,Air,500,-5,0\nP1,Right,Air,1000,40,0\n"
    "P1,Right,Air,4000,70,0",
    "row labels": ",500,1000,4000,Notes\nRight AC,-5,40,70,bone later\nRight BC,0,0,0,\nLeft AC,20,22.5,NR,",
}


@pytest.fixture
def saved(tmp_path):
    def save(text, name="audiogram.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


def test_standard_names():
    hearing = read_hearing("left=n3; Right = S2")
    assert list(hearing.left.at([250, 1000, 6000])) == [35, 40, 65]
    assert list(hearing.right.at([750, 2000, 4000])) == [22.5, 55, 95]
    assert read_hearing("N3") == Hearing(hearing.left, hearing.left)
    assert set(read_hearing("Normal").right.thresholds_db_hl) == {0}


@pytest.mark.parametrize(
    "text",
    [
        "left=500:20 1000:22.5 4000:NR; right=500:-5 1000:40 4000:70",
        "R: 4k=70, 1k=40, 0.5k=-5 L: 500 Hz: 20 dB HL, 1 kHz: 22,5, 4 kHz: no response",
        "links=500:20,1000:22.5,4000:>110;rechts=500:-5;1000:40;4000:70",
    ],
)
def test_typed(text):
    assert read_hearing(text) == HEARING


@given(st.dictionaries(st.integers(125, 16000), st.integers(-20, 130), min_size=1), st.sampled_from(" ,;"))
def test_typed_thresholds_come_back(points, separator):
    ear = read_hearing(separator.join(f"{hz}:{level}" for hz, level in points.items())).right
    assert dict(zip(ear.frequencies_hz, ear.thresholds_db_hl, strict=True)) == points


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("250 500 1000", "not an audiogram"),
        ("N8", "not an audiogram"),
        ("250: 500:20", "not an audiogram"),
        ("20:250 25:500", "frequencies given as thresholds"),
        ("500:20 500:25", "second, different"),
        ("left=N3", "right ear"),
        ("missing.csv", "no file"),
    ],
)
def test_typed_refusals(text, message):
    with pytest.raises(EarbenchError, match=message):
        read_hearing(text)


@pytest.mark.parametrize("layout", TABLES)
def test_tables(saved, layout):
    assert read_hearing(str(saved(TABLES[layout])), listener="p1") == HEARING


def test_workbook(tmp_path):
    book = Workbook()
    for row in (
        ["Clinic"],
        ["ID", "Ear", 500, 1000, 4000],
        ["P1", "L", 20, 22.5, "NR"],
        [None, "R", -5, 40, 70],
    ):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read_all_hearing(tmp_path / "a.xlsx") == {"P1": HEARING}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ear,500,1000\nleft,20,30", "right ear"),
        ("L500,L1000\n20,30", "right ear"),
        ("ear,test,500\nL,AC,20\nR,BC,10", "right ear"),
        ("ear,conduction,500\nL,AC,20\nR,?,10", "line 3.*neither air nor bone"),
        ("ear,500\n1,20\n2,30", "line 2: '1' is not an ear"),
        ("ear,date,500\nL,May,20\nR,May,20\nL,June,30", "line 4.*second, different"),
        ("ear,500,1000\nL,20,999\nR,20,30", "line 2, column '1000'"),
        ("L500,R500,L1000 old\n20,20,30", "L1000 old"),
        ("Study ID,L500,R500\nP2,20,30", "no audiogram for listener P1, only for P2"),
        ("id,L500,R500", "no thresholds"),
    ],
)
def test_table_refusals(saved, text, message):
    with pytest.raises(EarbenchError, match=message):
        read_hearing(saved(text), listener="P1")


def test_clarity_listeners(saved):
    record = {
        "audiogram_cfs": [500, 1000, 4000],
        "audiogram_levels_l": [20, 22.5, "NR"],
        "audiogram_levels_r": [-5, 40, 70],
    }
    path = saved(json.dumps({"L1": record | {"audiogram_levels_l": [0, 0, 0]}, "L2": record}), "a.json")
    assert read_hearing(path, listener="L2") == HEARING
    with pytest.raises(EarbenchError, match="L1, L2"):
        read_hearing(path)
    with pytest.raises(EarbenchError, match="one length"):
        read_hearing(saved(json.dumps({"L1": record | {"audiogram_cfs": [500]}}), "b.json"))


def test_real_audiograms(shared):
    path = shared / "reference/imports/audiograms_cpc1.csv"
    everyone = read_all_hearing(path)
    rows = list(csv.DictReader(path.read_text().splitlines()))
    assert set(everyone) == {row["listener"] for row in rows}
    for row in rows:
        ear = getattr(everyone[row["listener"]], row["ear"])
        assert ear.at(float(row["frequency_hz"])) == float(row["threshold_db_hl"])


@pytest.mark.parametrize("header", ["5.000E+02,1.000E+03", "5e-01,1e+00", '"5,00E+02","1,00E+03"'])
def test_a_frequency_may_be_headed_in_scientific_notation(tmp_path, header):
    (tmp_path / "ears.csv").write_text(f"ear,{header}\nleft,10,20\nright,30,40")
    (tmp_path / "plain.csv").write_text("ear,500,1000\nleft,10,20\nright,30,40")
    assert read_hearing(tmp_path / "ears.csv") == read_hearing(tmp_path / "plain.csv")


@pytest.mark.parametrize(
    "text",
    [
        "ear,500,1000,2000\nleft,10,20,30\nright,10,30",
        "ear,500,1000,2000,note\nleft,10,20,30,\nright,10,30,",
        "ear,frequency_hz,threshold_db_hl\nleft,500,10\nleft,20\nright,500,10",
    ],
)
def test_a_row_that_lacks_a_cell_is_refused(saved, text):
    with pytest.raises(EarbenchError, match=r"line 3: \d cells, but the header in line 1 has \d"):
        read_hearing(saved(text, "short.csv"))


def test_a_row_may_lack_its_remark_or_leave_its_last_threshold_empty(saved):
    text = "listener,ear,500,1000,note\nP1,left,10,20\nP1,right,30,,tired\nMeasured by AB, 2024"
    assert read_hearing(saved(text, "ears.csv")) == read_hearing("left=500:10 1000:20; right=500:30")
