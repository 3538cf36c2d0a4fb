from datetime import UTC, datetime, timedelta

import pytest

import earbench
from earbench.listening.session.panel import Panel

SPEECH_TEST = '[tests.speech]\ntype = "matrix"\nsentences = 10\ntraining_lists = 0\n'


def test_the_trials_of_a_replaced_test_are_not_counted(write_study):
    path = write_study(SPEECH_TEST)
    earbench.simulate(path, listeners=1)
    assert earbench.status(path, simulated=True).progress["state"].tolist() == ["finished"]
    write_study('[tests.speech]\ntype = "words"\n')
    assert earbench.status(path, simulated=True).progress[["state", "done"]].values.tolist() == [
        ["waiting", 0]
    ]


@pytest.mark.parametrize(
    ("doses_pa2h_by_age_days", "percent"),
    [({30: 1.6, 7.1: 0.8, 6.9: 0.4, 0: 0.16}, 35.0), ({8: None, 1: 0.8}, 50.0), ({2: None, 1: 0.8}, None)],
)
def test_the_dose_is_that_of_seven_days(write_study, monkeypatch, doses_pa2h_by_age_days, percent):
    """H.870 allows 1.6 Pa²h in seven days."""
    path = write_study(SPEECH_TEST)
    earbench.enrol(path, "L1")
    with Panel(path.parent / "data", "listeners").open("L1") as store:
        for age_days, dose_pa2h in doses_pa2h_by_age_days.items():
            started = datetime.now(UTC) - timedelta(days=age_days)
            monkeypatch.setattr("earbench.listening.session.store.now", started.isoformat)
            store.log_exposure(store.begin_visit({}), 60, dose_pa2h)
    assert earbench.status(path).progress["dose_percent"].tolist() == [percent]
