import pytest

import earbench
from earbench.errors import EarbenchError
from earbench.listening.session.panel import Panel
from earbench.listening.session.store import Store

TEST = '[conditions.on]\nprocessor = "wiener"\n[tests.p]\ntype = "mushra"\n'
TABLE = """Listener;Name;Group;Age (years);Sex;L500;L1000;L2000;L4000;R500;R1000;R2000;R4000
a;Ann;HI;67,5;f;20;30;40;50;25;35;45;55
b;Bob;NH;;M;0;5;5;10;0;0;5;5
c;Cid;hi;71;m;30;30;40;50;25;35;45;60
"""


def variables_in(path):
    return {
        m.listener.id: dict(m.listener.variables) for m in Panel(path.parent / "data", "listeners").members()
    }


def test_variables_are_stored_exported_and_can_be_corrected_after_a_sitting(write_study, capsys):
    path = write_study(TEST + '[analysis]\ncovariates = ["age"]')
    earbench.enrol(path, "a", variables={"Age": "67", "aid": "None", "site": "01"})
    earbench.enrol(path, "b", variables={"aid": "none"})
    assert "the analysis plan names age, unknown for b" in capsys.readouterr().err
    with Store(path.parent / "data/listeners/a.sqlite") as store:
        store.begin_visit({"earbench": "0"})
    earbench.enrol(path, "a", variables={"age": 68, "site": ""})
    assert variables_in(path) == {"a": {"age": 68, "aid": "None"}, "b": {"aid": "None"}}
    tables = earbench.results(path)
    assert tables["listeners"]["age"][0] == 68
    assert "study's own" in tables["codebook"].set_index("column").at["aid", "meaning"]
    for variables, message in [
        ({"age": "old"}, "a number for the other"),
        ({"e-mail": "x"}, "tell who"),
        ({"group": 1}, "taken"),
    ]:
        with pytest.raises(EarbenchError, match=message):
            earbench.enrol(path, "c", variables=variables)


def test_a_table_enrols_everyone_and_accounts_for_every_column(write_study, tmp_path, capsys):
    path, table = write_study(TEST + "[groups.NH]\n[groups.HI]"), tmp_path / "people.csv"
    table.write_text(TABLE)
    enrolled = earbench.enrol_table(path, table)
    assert [one.seat for one in enrolled] == ["HI/1", "NH/1", "HI/2"]
    assert enrolled[0].hearing.right.thresholds_db_hl == (25, 35, 45, 55)
    expected = {"a": {"age_years": 67.5, "sex": "f"}, "b": {"sex": "M"}, "c": {"age_years": 71, "sex": "M"}}
    assert variables_in(path) == expected
    assert "Not stored, as they could tell who the listener is: Name." in capsys.readouterr().err
    with Store(path.parent / "data/listeners/a.sqlite") as store:
        store.begin_visit({"earbench": "0"})
    assert earbench.enrol_table(path, table) == enrolled
    earbench.enrol(path, "b", audiogram=table)
    assert "not Name, Group, Age (years), Sex." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (";;M", ";6o;M", "line 3: Age .years. '6o' is not a number"),
        (";;M", ";-999;M", "line 3: -999 looks like a code"),
        ("Cid;hi", "Cid;hl", "Listener c: The study file has no .groups.hl."),
        ("Listener;", "Room;", "needs a column 'listener' with pseudonyms"),
    ],
)
def test_a_faulty_table_enrols_nobody(write_study, tmp_path, old, new, message):
    path, table = write_study(TEST + "[groups.NH]\n[groups.HI]"), tmp_path / "people.csv"
    table.write_text(TABLE.replace(old, new))
    with pytest.raises(EarbenchError, match=message):
        earbench.enrol_table(path, table)
    assert not variables_in(path)
