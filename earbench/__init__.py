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
    "amend": "earbench.study.amendments",
    "enrol": "earbench.study.enrolment",
    "export": "earbench.study.exporting",
    "status": "earbench.study.status",
    "withdraw": "earbench.study.withdrawal",
    "check": "earbench.study.checking",
    "check_rig": "earbench.listening.calibration.calibrate",
    "demo": "earbench.study.demo",
    "evaluate": "earbench.study.evaluation",
    "init": "earbench.study.templates",
    "invert": "earbench.evaluation.invert",
    "list_rigs": "earbench.listening.calibration.calibrate",
    "manikin": "earbench.study.manikin",
    "measure": "earbench.study.measuring",
    "power": "earbench.study.power",
    "train": "earbench.training.train",
    "process": "earbench.stimuli.process",
    "report": "earbench.study.reporting",
    "run": "earbench.study.running",
    "scenes": "earbench.study.scene_files",
    "score": "earbench.evaluation.score",
    "simulate": "earbench.study.simulation",
    "walk_rig": "earbench.listening.calibration.calibrate",
    "EarbenchError": "earbench.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'earbench' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
