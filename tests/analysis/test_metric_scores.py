"""The table of `earbench score`, given to `analyze`. Expected values are worked out by hand."""

import pytest

from earbench import analyze
from earbench.analysis.importing.column_names import TableLayout
from earbench.analysis.importing.score_table import read_scores


@pytest.fixture
def scores(tmp_path):
    """`on` adds the item's number to the right ear, which is the better one. P2 hears 10 less than P1."""
    lines = ["item,condition,channel,metric,value,delay_ms,problem,note,listener,version,fingerprint"]
    for item in (1, 2, 3):
        for condition, right in (("off", 20), ("on", 20 + item)):
            ears = {"left": 12, "right": right}
            rows = [(ear, "stoi", value, "") for ear, value in ears.items()]
            for listener, loss in (("P1", 0), ("P2", 10)):
                both = ears | {"better_ear": right}
                rows += [(ear, "haspi", value - loss, listener) for ear, value in both.items()]
            lines += [
                f"{item},{condition},{ear},{metric},{value},0,,,{who},{metric} 1,{item}{ear}"
                for ear, metric, value, who in rows
            ]
    (tmp_path / "scores.csv").write_text("\n".join(lines))
    return tmp_path / "scores.csv"


def test_the_better_ear_stands_alone_and_items_are_the_unit(scores):
    analysis = analyze(scores)
    assert [list(analysis.table("means", n)["mean"]) for n in (0, 1, 2)] == [
        pytest.approx([16, 17]),
        pytest.approx([20, 22]),
        pytest.approx([10, 12]),
    ]
    assert [section.title for section in analysis.sections] == ["stoi", "haspi for P1", "haspi for P2"]
    assert analysis.table("contrasts", 1)["df"][0] == 2
    assert "For haspi, the better ear’s score was used." in analysis.notes
    assert not any("fingerprint" in note for note in analysis.notes)


def test_named_columns_are_kept_apart(scores):
    by_listener = read_scores(scores, TableLayout(subject="listener"))
    assert by_listener.rows.groupby("listener")["value"].mean().to_dict() == {"P1": 21, "P2": 11}
    assert "do not depend on the listener: stoi" in by_listener.notes[0]
    assert "on haspi" in analyze(scores, within="condition,listener").sections[0].findings[0].text
    by_ear = read_scores(scores, TableLayout(within=("condition", "Channel"))).rows.query("metric == 'stoi'")
    assert by_ear.groupby("channel")["value"].mean().to_dict() == {"left": 12, "right": 21}


def test_the_other_ear_does_not_stand_in_for_a_failed_one(scores):
    scores.write_text(scores.read_text().replace("3,on,left,stoi,12,0,", "3,on,left,stoi,,,Silent"))
    table = read_scores(scores, TableLayout())
    assert table.rows.loc[table.rows["value"].isna(), ["item", "metric"]].values.tolist() == [["3", "stoi"]]
    assert "1 of 9 for on" in table.notes[-1]
