"""Models between a speech envelope and the EEG: backward for tracking, forward for response functions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from earbench.errors import EarbenchError
from earbench.physiology.lagged import Lagged, cross_products, factored, solved, weights_without

MOST_WEIGHTS = 12_000
_PARTS = 3

Trials = ArrayLike | Sequence[ArrayLike]


@dataclass(frozen=True)
class Reconstruction:
    """For each trial, its rebuilt envelopes as (streams, samples); and each one's ridge, as (trials, streams)."""

    envelopes: list[np.ndarray]
    ridges: np.ndarray


def tracking(
    *,
    eeg: Trials,
    envelope: Trials,
    rate_hz: float,
    lags: tuple[int, int] = (0, 5),
    ridge: float | Sequence[float] = 1.0,
    passages: Sequence[object] | None = None,
) -> np.ndarray:
    """Rebuild each trial's envelope from its EEG, by a decoder that was trained on the other trials.

    Returns Pearson's r between the real and the rebuilt envelope, for each trial. The data are used as given:
    filter and scale them first.

    Parameters
    ----------
    eeg, envelope
        Of shape (trials, samples, channels) and (trials, samples). Trials of unequal length come as lists.
    lags
        The first and the last lag of the EEG behind the envelope, in samples. Both are included.
    ridge
        The regularisation, on the scale of mTRFpy. Of several values, each trial gets the one that does best on
        other trials.
    passages
        A label for each trial. Trials with the same label are left out together.
    """
    signals, envelopes = _checked(eeg, envelope, rate_hz, lags, fewest=2)
    labels = list(range(len(signals)) if passages is None else passages)
    if len(labels) != len(signals):
        raise EarbenchError(
            f"There are {len(signals)} trials, but {len(labels)} `passages`. Give one for each."
        )
    related = np.array([[one == other for other in labels] for one in labels])
    if related.all():
        raise EarbenchError("All trials have the same passage, so none is left to train on.")
    rebuilt = reconstruct(
        signals, [each[None] for each in envelopes], rate_hz, lags, ridge, related
    ).envelopes
    return np.array([correlation(real, own[0]) for real, own in zip(envelopes, rebuilt, strict=True)])


def response_function(
    *, eeg: Trials, envelope: Trials, rate_hz: float, lags: tuple[int, int] = (0, 32), ridge: float = 1.0
) -> np.ndarray:
    """The forward model: each channel's response to the envelope, fitted to all trials.

    Returns weights of shape (lags, channels), on the scale of mTRFpy. The arguments are those of `tracking`.
    """
    signals, envelopes = _checked(eeg, envelope, rate_hz, lags, fewest=1, is_forward=True)
    trials = [Lagged(each[:, None], (-lags[1], -lags[0])) for each in envelopes]
    targets = np.sum(
        [trial.transposed_times(own.T) for trial, own in zip(trials, signals, strict=True)], axis=0
    )
    factor = factored(cross_products(trials), _ridges(ridge)[0] * rate_hz * len(trials))
    return solved(factor, targets)[:, -2::-1].T * rate_hz


def reconstruct(
    eeg: Sequence[np.ndarray],
    envelopes: Sequence[np.ndarray],
    rate_hz: float,
    lags: tuple[int, int],
    ridge: float | Sequence[float],
    related: np.ndarray,
) -> Reconstruction:
    """A trial's `envelopes` are (streams, samples). Its row of `related` marks the trials that it must not train on."""
    refuse_too_many_weights(eeg[0].shape[1], lags)
    trials, ridges = [Lagged(samples, lags) for samples in eeg], _ridges(ridge)
    targets = np.array([trial.transposed_times(own) for trial, own in zip(trials, envelopes, strict=True)])
    parts = np.unique(related.argmax(axis=1), return_inverse=True)[1] % _PARTS
    if len(ridges) > 1 and len(set(parts)) == _PARTS:
        products, chosen = _tuned(trials, envelopes, targets, parts, ridges, rate_hz)
    else:
        products, chosen = cross_products(trials), np.full(targets.shape[:2], ridges[(len(ridges) - 1) // 2])
    of_training = np.tensordot(~related, targets, axes=1)
    weights = np.empty_like(targets)
    for value in np.unique(chosen):
        trial, stream = np.nonzero(chosen == value)
        weights[trial, stream] = weights_without(
            trials, products, of_training[trial, stream], related[trial], value * rate_hz
        )
    return Reconstruction([trial.times(own) for trial, own in zip(trials, weights, strict=True)], chosen)


def correlation(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Pearson's r along the last axis; NaN for a constant."""
    one, other = (each - each.mean(axis=-1, keepdims=True) for each in (one, other))
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.sum(one * other, axis=-1) / np.sqrt(np.sum(one**2, axis=-1) * np.sum(other**2, axis=-1))


def refuse_too_many_weights(channel_count: int, lags: tuple[int, int]) -> None:
    if (count := channel_count * (lags[1] - lags[0] + 1)) > MOST_WEIGHTS:
        raise EarbenchError(
            f"The decoder would have {count:,} weights, and the limit is {MOST_WEIGHTS:,}. Use fewer channels, a "
            "shorter window or a lower rate."
        )


def _tuned(
    trials: Sequence[Lagged],
    envelopes: Sequence[np.ndarray],
    targets: np.ndarray,
    parts: np.ndarray,
    ridges: np.ndarray,
    rate_hz: float,
) -> tuple[np.ndarray, np.ndarray]:
    """X'X of all trials, and each trial's ridges. For one part, the other two train and judge each other."""
    merits = np.zeros((_PARTS, len(ridges), targets.shape[1]))
    products = np.zeros((trials[0].width,) * 2)
    for training in range(_PARTS):
        own = cross_products([trials[n] for n in np.flatnonzero(parts == training).tolist()])
        products += own
        wanted = targets[parts == training].sum(axis=0)
        # The penalty is that of the final decoder: a prior on the weights does not depend on how many trials train.
        weights = np.vstack(
            [solved(factored(own, each * rate_hz * (len(trials) - 1)), wanted) for each in ridges]
        )
        for n in np.flatnonzero(parts != training).tolist():
            rebuilt = trials[n].times(weights).reshape(len(ridges), len(wanted), -1)
            merits[3 - training - parts[n]] += np.nan_to_num(correlation(rebuilt, envelopes[n]))
    return products, ridges[merits.argmax(axis=1)][parts]


def _ridges(ridge: float | Sequence[float]) -> np.ndarray:
    ridges = np.unique(np.asarray(ridge, dtype=float))
    if not (len(ridges) and np.isfinite(ridges).all() and ridges[0] >= 0):
        raise EarbenchError(f"`ridge` is {ridge}. Give a number that is not negative, such as 1.")
    return ridges


def _checked(
    eeg: Trials,
    envelope: Trials,
    rate_hz: float,
    lags: tuple[int, int],
    *,
    fewest: int,
    is_forward: bool = False,
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    signals, envelopes = (
        [
            np.asarray(trial, dtype=float)
            for trial in (given if isinstance(given, Sequence) else np.atleast_1d(given))
        ]
        for given in (eeg, envelope)
    )
    envelopes = [each[:, 0] if each.shape[1:] == (1,) else each for each in envelopes]
    if not len(signals) == len(envelopes) >= fewest:
        raise EarbenchError(
            f"`eeg` has {len(signals)} trials and `envelope` {len(envelopes)}. Both need the same number, at least "
            f"{fewest}, along their first axis."
        )
    if not 0 < rate_hz < np.inf:
        raise EarbenchError(f"`rate_hz` is {rate_hz}. Give the rate of the EEG and the envelope, such as 64.")
    if len(lags) != 2 or not all(isinstance(lag, int | np.integer) for lag in lags) or lags[0] > lags[1]:
        raise EarbenchError(
            f"`lags` is {lags}. Give the first and the last lag in whole samples, such as (0, 5)."
        )
    for number, (samples, own) in enumerate(zip(signals, envelopes, strict=True)):
        if own.ndim != 1 or samples.shape != (len(own), *signals[0].shape[-1:]) or not samples.size:
            raise EarbenchError(
                f"Trial {number} has EEG of shape {samples.shape} and an envelope of shape {own.shape}. Give `eeg` "
                "as (trials, samples, channels) and `envelope` as (trials, samples)."
            )
        if not (np.isfinite(samples).all() and np.isfinite(own).all()):
            raise EarbenchError(f"Trial {number} holds NaN or infinity. Mend it, or leave it out.")
        if max(map(abs, lags)) >= len(own):
            raise EarbenchError(f"Trial {number} has {len(own)} samples, too few for the lags {lags}.")
    refuse_too_many_weights(1 if is_forward else signals[0].shape[1], lags)
    return signals, envelopes
