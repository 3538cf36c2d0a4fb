"""Tables as people leave them. Each must give the scores of its clean twin, or a refusal."""

import pandas as pd
import pytest

from earbench import analyze
from earbench.errors import EarbenchError

BODY = "L1,50,61\nL2,54,60\nL3,46,55\nL4,58,68\n"


@pytest.fixture
def means(tmp_path):
    def analysed(text, **options):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        analyze(tmp_path / "t.csv", out=tmp_path / "out", **options)
        return list(pd.read_csv(tmp_path / "out" / "means.csv")["mean"])

    return analysed


@pytest.mark.parametrize(
    "foot",
    ["SD,5.2,5.4\nMean,52,61\n", "Gemiddelde,52,61\nSpreiding,5.2,5.4\n", "Spreiding,5.2,5.4\nMean,52,61\n"],
)
def test_rows_that_sum_up_numbered_listeners_are_left_out_whatever_their_names(means, foot):
    assert means(f"listener,off,on\n{BODY}{foot}") == pytest.approx([52, 61])


@pytest.mark.parametrize("foot", ["", "Mean,54,63\nSpread,6.3,6.4\n"])
def test_a_last_listener_without_a_number_counts(means, foot):
    assert means(f"listener,off,on\n{BODY}Anna,62,71\n{foot}") == pytest.approx([54, 63])


def test_a_column_of_scores_without_a_heading_is_refused(means):
    with pytest.raises(EarbenchError, match="column 3 holds numbers but has no heading"):
        means("listener,off,,on\nL1,1,2,3\nL2,2,4,5\nL3,2,3,7\n")


@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("WAHR", "FALSCH")])
def test_training_rows_are_known_in_any_spelling(means, yes, no):
    rows = [line.split(",") for line in BODY.split()]
    lines = "".join(f"{who},off,0,{yes}\n{who},off,{a},{no}\n{who},on,{b},{no}\n" for who, a, b in rows)
    assert means(f"listener,condition,score,training\n{lines}") == pytest.approx([52, 61])


def test_items_that_are_called_trials_are_not_averaged_where_a_condition_lacks_the_first(means):
    lines = "".join(
        f"L{n},{name},{trial},{(70 if trial > 2 else 50) + (n * trial + ord(name)) % 3}\n"
        for n in range(8)
        for name in "ab"
        for trial in range(1 if name == "a" else 3, 9)
    )
    a, b = means(f"listener,condition,trial,score\n{lines}", within="condition")[:2]
    assert a == pytest.approx(b, abs=1)  # Averaged, they would be 5 apart.
