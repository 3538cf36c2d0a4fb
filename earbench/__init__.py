"""Objective scores, listening tests and statistics for hearing-aid signal processing.

Each command is also a function here. `__init__.pyi` lists the public names. They load on first use, so that
importing earbench is quick.
"""

import os

# onnxruntime calls home unless this is set before its import. The processes of users' code inherit it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
