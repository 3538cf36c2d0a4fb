"""Objective scores, listening tests and statistics for hearing-aid signal processing.

Each command is also a function here. They load on first use, so that importing earbench is quick.
"""

import os
from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# onnxruntime calls home unless this is set before its import. The processes of users' code inherit it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

_HOMES = {
    "analyze": "earbench.analysis.analyze",
    "calibrate": "earbench.listening.calibration.calibrate",
    "amend": "earbench.study.listeners.amendments",
    "enrol": "earbench.study.listeners.enrolment",
    "export": "earbench.study.reporting.exporting",
    "status": "earbench.study.listeners.status",
    "withdraw": "earbench.study.listeners.withdrawal",
    "check": "earbench.study.definition.checking",
    "check_rig": "earbench.listening.calibration.calibrate",
    "demo": "earbench.study.definition.demo",
    "evaluate": "earbench.study.scoring.evaluation",
    "init": "earbench.study.definition.templates",
    "invert": "earbench.evaluation.inversion.invert",
    "list_rigs": "earbench.listening.calibration.calibrate",
    "manikin": "earbench.study.manikin.recording",
    "measure": "earbench.study.scoring.measuring",
    "power": "earbench.study.power.estimation",
    "train": "earbench.training.train",
    "process": "earbench.stimuli.process",
    "report": "earbench.study.reporting.gathering",
    "run": "earbench.study.listeners.running",
    "scenes": "earbench.study.definition.scene_files",
    "score": "earbench.evaluation.scoring.score",
    "simulate": "earbench.study.listeners.simulation",
    "walk_rig": "earbench.listening.calibration.calibrate",
    "EarbenchError": "earbench.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'earbench' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
