"""Keeps the best weights of a training in their file."""

import math
import tempfile
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from earbench.errors import EarbenchError, MissingExtraError
from earbench.stimuli.processors.weights_files import Weights, write_weights_file


def check_new_file(out: Path) -> None:
    """Before the work, not after an hour of it."""
    if out.suffix.lower() != ".npz":
        raise EarbenchError(f"{out}: weights are written as .npz. Give a name such as weights.npz.")
    try:
        if out.exists():
            raise EarbenchError(f"{out} exists, and would be lost. Give another name, or remove it.")
        out.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out.parent).close()
    except OSError as error:
        raise EarbenchError(f"{out} cannot be written: {error.strerror}. Choose another place.") from error


def require_torch() -> None:
    if find_spec("torch") is None:
        raise MissingExtraError("Training", "train")


def keep_best(
    checkpoints: Iterable[tuple[Any, Weights]],
    out: Path,
    wording: str,
    say: Callable[[str], object],
    trained_for: str = "",
) -> pd.DataFrame:
    """Run the training. Each checkpoint's figures are a named tuple with `step` and `loss`, which fill `wording`."""
    from earbench.training.optimiser import one_core

    rows, best_loss = [], math.inf
    with one_core():
        for figures, weights in checkpoints:
            if is_best := figures.loss < best_loss:
                best_loss = figures.loss
                write_weights_file(out, weights, trained_for)
            rows.append(figures._asdict() | {"best_so_far": is_best})
            say(f"Step {figures.step}: {wording.format_map(rows[-1])}{', saved' if is_best else ''}")
    return pd.DataFrame(rows)
