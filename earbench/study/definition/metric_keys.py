"""The study file's key `metrics`."""

from pathlib import Path

from earbench.evaluation.metrics import Metric, resolve_metrics
from earbench.stimuli.settings import Distinct

MetricEntries = Distinct[str]


def metrics_named(entries: MetricEntries, folder: Path) -> list[Metric]:
    return resolve_metrics(entries) if entries else []
