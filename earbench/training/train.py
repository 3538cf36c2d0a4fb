"""Train the network of `dnn` and `dnn_binary` on a user's own recordings."""

import math
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from earbench.errors import EarbenchError, MissingExtraError
from earbench.stimuli.processors.dnn import SHIPPED_WEIGHTS
from earbench.stimuli.processors.dnn_network import read_weights, write_weights
from earbench.training.corpus import read_corpus

DEFAULT_STEPS = 8000


def train(
    speech: str | Path,
    noise: str | Path,
    out: str | Path,
    *,
    steps: int = DEFAULT_STEPS,
    max_minutes: float | None = None,
    seed: int = 0,
    start_from: str | Path | None = None,
    say: Callable[[str], object] = print,
) -> pd.DataFrame:
    """Train a network, and write the weights that do best on validation.

    `out` holds the best weights so far from the first check on, so an interruption leaves a usable network.

    Parameters
    ----------
    speech
        A folder of clean speech. A talker is a subfolder, or else a file's name up to the first `_` or `-`.
    noise
        A folder of noise recordings.
    out
        A new `.npz` file, for the processors' setting `weights`.
    steps
        Each step learns from 16 clips of 3 s.
    max_minutes
        Fits the training into this time, with fewer steps if need be.
    seed
        Decides the first weights and the clips.
    start_from
        Weights to go on from, or "shipped" for earbench's own. Without it, training starts from nothing.
    say
        Takes each line of progress.

    Returns
    -------
    pandas.DataFrame
        One row per check, with the figures on validation clips at 0 dB SNR, and whether it was the best so far.
    """
    out = Path(out)
    if steps < 1:
        raise EarbenchError(f"steps is {steps}. Give 1 or more; the default is {DEFAULT_STEPS}.")
    if max_minutes is not None and not max_minutes > 0:
        raise EarbenchError(f"max_minutes is {max_minutes:g}. Give a time above 0, or leave it out.")
    _check_new_file(out)
    start = None
    if start_from is not None:
        start = read_weights(SHIPPED_WEIGHTS if start_from == "shipped" else Path(start_from))
    if find_spec("torch") is None:
        raise MissingExtraError("Training", "train")
    training, validation = read_corpus(Path(speech), Path(noise)).split()
    say(f"Training on {training.describe()}.\nValidating on {validation.describe()}.")

    from earbench.training.fitting import checkpoints, one_core

    rows, best_loss = [], math.inf
    with one_core():
        for figures, weights in checkpoints(training, validation, steps, max_minutes, seed, start):
            is_best = figures.loss < best_loss
            if is_best:
                best_loss = figures.loss
                write_weights(out, weights)
            rows.append(figures._asdict() | {"best_so_far": is_best})
            say(
                f"Step {figures.step}: loss {figures.loss:.2f}, SNR from 0 to {figures.output_snr_db:.2f} dB, "
                f"envelope correlation {figures.envelope_correlation:.3f}{', saved' if is_best else ''}"
            )
    return pd.DataFrame(rows)


def _check_new_file(out: Path) -> None:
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
