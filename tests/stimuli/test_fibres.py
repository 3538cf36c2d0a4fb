import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earbench import EarbenchError, read_hearing
from earbench.stimuli.audiogram_input import read_all_hearing
from earbench.stimuli.fibres import NORMAL_FIBRES, read_fibres

COUNTS = st.tuples(*[st.integers(0, 100).map(lambda halves: halves / 2)] * 3)


@pytest.mark.parametrize("typed", ["7,0,0", " 7 0 0", "7/0/0", "(7; 0; 0)", (7, 0, 0), np.array([7, 0, 0])])
def test_each_way_to_give_counts_reads_the_same(typed):
    assert read_fibres(typed).at([100, 9000]).tolist() == [[7, 7], [0, 0], [0, 0]]


def test_counts_run_straight_on_log_frequency_and_are_flat_beyond():
    fibres = read_fibres("4 kHz: 7, 0, 0; 1k=13,3,3")
    np.testing.assert_allclose(fibres.at([250, 2000, 8000]).T, [[13, 3, 3], [10, 1.5, 1.5], [7, 0, 0]])


@given(st.dictionaries(st.integers(21, 20000), COUNTS, min_size=1, max_size=4))
def test_counts_are_written_as_they_are_read(counts):
    fibres = read_fibres(counts)
    assert read_fibres(str(fibres)) == read_hearing(f"N3 fibres {fibres}").fibres == fibres


@pytest.mark.parametrize(
    "typed",
    ["", "700", "7,0", "7,0,0,0", "-1,0,0", "nan,0,0", "100,0,0", "many", "4:7,0,0", "1k:7,0,0 1k:9,0,0", 7],
)
def test_what_are_no_counts_is_refused_with_an_example(typed):
    with pytest.raises(EarbenchError, match="such as 13,3,3"):
        read_fibres(typed)


def test_flat_and_sloping_profiles_are_those_of_verhulst():
    frequencies_hz = [125, 1000, 2000, 4000, 8000, 12000]
    for name, expected in {
        "Flat35": [35] * 6,
        "slope 30": [0, 0, 10, 20, 30, 30],
        "SLOPE35_5": [5, 5, 15, 25, 35, 35],
    }.items():
        np.testing.assert_allclose(read_hearing(name).right.at(frequencies_hz), expected)
    with pytest.raises(EarbenchError, match="350"):
        read_hearing("Flat350")


def test_a_table_of_audiograms_may_have_a_column_of_fibres(tmp_path):
    table = tmp_path / "ears.csv"
    rows = "id;ear;1000;4000;Fibers\nA;left;10;20;7,0,0\nA;right;10;25;\nB;left;0;0;\nB;right;0;0;\n"
    table.write_text(rows)
    assert {name: str(own.fibres) for name, own in read_all_hearing(table).items()} == {
        "A": "7,0,0",
        "B": "13,3,3",
    }
    assert read_hearing(table, listener="A", fibres="normal").fibres == NORMAL_FIBRES
    table.write_text(rows.replace("25;", "25;10,0,0"))
    with pytest.raises(EarbenchError, match=r"line 3.*other fibres"):
        read_hearing(table, listener="A")
