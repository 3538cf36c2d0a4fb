"""Fixtures for tests of scoring, in and outside a study."""

import pytest

from earbench.evaluation.batch import batch_run
from earbench.evaluation.metrics import METRICS, Metric, Needs, RowDescription
from earbench.evaluation.pairs import Reading


@pytest.fixture
def in_process(monkeypatch):
    """Spare a test the start of worker processes; test_workers.py uses real ones."""
    monkeypatch.setattr(batch_run, "run_locally", lambda tasks, jobs: batch_run.run_here(tasks))


@pytest.fixture
def sensation(monkeypatch):
    """Add a metric whose value is known by hand: the level over the threshold at 1 kHz. Lists its calls."""
    calls = []

    def compute(pair):
        calls.append(pair)
        return [Reading("sensation", pair.processed.level_db_spl - pair.audiogram.at(1000))]

    rows = {"sensation": RowDescription("Sensation level", "dB")}
    metric = Metric("sensation", compute, rows, (-200, 200), "a test", Needs.LEVEL | Needs.AUDIOGRAM)
    monkeypatch.setitem(METRICS, "sensation", metric)
    return calls
