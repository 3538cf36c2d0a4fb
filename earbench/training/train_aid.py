"""Train the hearing aid `nerve_aid` for one hearing profile, through the model of the nerve."""

import math
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal

import pandas as pd

from earbench.errors import EarbenchError, suggest
from earbench.evaluation.nerve import Ear
from earbench.stimuli.audiogram_input import GivenHearing, is_standard_name
from earbench.stimuli.fibres import GivenFibres
from earbench.stimuli.processors.nerve_aid_network import read_aid_weights
from earbench.training.corpus import read_corpus
from earbench.training.saving import check_new_file, keep_best, require_torch
from earbench.training.schedule import Schedule

_LIMITS_DB_SPL = (60, 100)


def train_aid(
    speech: str | Path,
    audiogram: GivenHearing,
    out: str | Path,
    *,
    fibres: GivenFibres | None = None,
    listener: str | None = None,
    side: Literal["left", "right"] | None = None,
    loss: str | Mapping[str, float] = "population,channels=0.5",
    limit_db_spl: float = 85.0,
    steps: int = 1000,
    max_minutes: float | None = None,
    seed: int = 0,
    start_from: str | Path | None = None,
    say: Callable[[str], object] = print,
) -> pd.DataFrame:
    """Train an aid that makes an impaired nerve respond like a normal one, and write its best weights.

    `out` holds the best weights so far from the first check on. docs/reference/nerve-aid.md names the limits of such
    an aid, and two patents on closed-loop training.

    Parameters
    ----------
    speech
        A folder of clean speech. A talker is a subfolder, or else a file's name up to the first `_` or `-`.
    audiogram, fibres
        The ear's hair-cell loss, such as ``"Slope35"``, and its nerve fibres, such as ``"7,0,0"``.
    out
        A new `.npz` file, for the setting `weights` of `nerve_aid`.
    listener, side
        Whose audiogram, from a file that holds several; and which ear, where they differ.
    loss
        The terms to add, each with a weight or else 1: `population`, `channels` and `spectrum`.
    limit_db_spl
        A penalty keeps the mean output for speech at 70 dB SPL under this level.
    steps
        Each step learns from 8 clips of 0.64 s.
    max_minutes
        Fits the training into this time, with fewer steps if need be.
    seed
        Decides the first weights and the clips.
    start_from
        A file of weights to go on from.
    say
        Takes each line of progress.

    Returns
    -------
    pandas.DataFrame
        One row per check, with the loss, NRMSE and output level for talkers who were held out, and whether it was
        the best so far.
    """
    out, schedule = Path(out), Schedule(steps, max_minutes)
    ear = Ear(audiogram, fibres, side=side, listener=listener)
    if not _LIMITS_DB_SPL[0] <= limit_db_spl <= _LIMITS_DB_SPL[1]:
        raise EarbenchError(
            f"`limit_db_spl` is {limit_db_spl:g}. Give a level from {_LIMITS_DB_SPL[0]} to {_LIMITS_DB_SPL[1]} dB SPL."
        )
    check_new_file(out)
    start = None if start_from is None else read_aid_weights(Path(start_from))[0]
    require_torch()

    from earbench.training.aid_fitting import checkpoints

    terms = _terms(loss)
    training, validation = read_corpus(Path(speech)).split()
    say(f"Training on {training.describe()}.\nValidating on {validation.describe()}.")
    points = " ".join(f"{hz:g}:{level:g}" for hz, level in ear.audiogram.as_rows().T).replace("nan", "NR")
    name = audiogram.strip() if isinstance(audiogram, str) and is_standard_name(audiogram.strip()) else points
    checks = keep_best(
        checkpoints(training.talkers, validation.talkers, ear, terms, limit_db_spl, schedule, seed, start),
        out,
        "loss {loss:.2f}, NRMSE {nrmse:.2f}% at {output_db_spl:.1f} dB SPL",
        say,
        trained_for=f"{name} fibres {ear.fibres}",
    )
    if (level_db_spl := checks.query("best_so_far")["output_db_spl"].iloc[-1]) > limit_db_spl:
        raise EarbenchError(
            f"The aid gives {level_db_spl:.1f} dB SPL, above the limit of {limit_db_spl:g}, so do not play it. "
            f"Train on for a few hundred steps, with {out} as `start_from`."
        )
    return checks


def _terms(loss: str | Mapping[str, float]) -> dict[str, float]:
    from earbench.training.aid_losses import TERMS

    if isinstance(loss, str):
        parts = (re.split(r"\s*[=:]\s*", part.strip(), maxsplit=1) for part in loss.casefold().split(","))
        given: Mapping[str, str | float] = {part[0]: part[-1] if part[1:] else 1 for part in parts}
    else:
        given = loss
    for name in given:
        if name not in TERMS:
            raise EarbenchError(f"`loss` has no term '{name}'. {suggest(name, TERMS)}")
    try:
        terms = {name: float(weight) for name, weight in given.items()}
    except (TypeError, ValueError):
        terms = {}
    if not (terms and all(0 < weight < math.inf for weight in terms.values())):
        raise EarbenchError(
            f"`loss` is '{loss}'. Give terms with weights above 0, as in population,channels=0.5."
        )
    return terms
