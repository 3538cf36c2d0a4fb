"""Train the network of `dnn` and `dnn_binary` on a user's own recordings."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from earbench.errors import EarbenchError
from earbench.stimuli.processors.dnn import SHIPPED_WEIGHTS
from earbench.stimuli.processors.dnn_network import read_weights
from earbench.training.corpus import read_corpus
from earbench.training.saving import check_new_file, keep_best, require_torch
from earbench.training.schedule import Schedule
from earbench.training.study_corpus import study_corpus

DEFAULT_STEPS = 8000


def train(
    speech: str | Path | None = None,
    noise: str | Path | None = None,
    out: str | Path | None = None,
    *,
    study: str | Path | None = None,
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
    study
        In place of the two folders: a study's speech and recorded noises, at the microphones of its layout.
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
    if not out or not bool(speech) == bool(noise) != bool(study):
        raise EarbenchError("Give `out`, and either `study`, or `speech` and `noise`.")
    out, schedule = Path(out), Schedule(steps, max_minutes)
    check_new_file(out)
    start = None
    if start_from is not None:
        start = read_weights(SHIPPED_WEIGHTS if start_from == "shipped" else Path(start_from))
    require_torch()
    corpus = study_corpus(Path(study)) if study else read_corpus(Path(speech or ""), Path(noise or ""))
    training, validation = corpus.split()
    say(f"Training on {training.describe()}.\nValidating on {validation.describe()}.")

    from earbench.training.fitting import checkpoints

    wording = "loss {loss:.2f}, SNR from 0 to {output_snr_db:.2f} dB, envelope correlation {envelope_correlation:.3f}"
    return keep_best(checkpoints(training, validation, schedule, seed, start), out, wording, say)
