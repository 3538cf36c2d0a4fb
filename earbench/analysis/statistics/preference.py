"""Scales from paired choices: Bradley and Terry (1952), and Davidson (1970) where there are ties.

`choices` has `a`, `b` and `choice` ("a", "b" or "same"), and `listener` where that is known.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from earbench.analysis.statistics.adjustment import adjusted_p
from earbench.analysis.statistics.linear_model import CONFIDENCE

SHARE_OF_A = {"a": 1.0, "same": 0.5, "b": 0.0}
# A finite estimate takes under ten of Newton's steps. An infinite one moves on by about 1 in each.
_MOST_STEPS = 25


@dataclass(frozen=True)
class Scale:
    """The fit to conditions that comparisons link. `smoothed`: half a win was added each way to each pair.

    `p_fit` tests the deviance, and is NaN where the choices are too few for that.
    """

    abilities: pd.DataFrame
    model: str
    smoothed: bool
    log_nu: float
    se_log_nu: float
    deviance: float
    df_residual: int
    p_fit: float


def fit_scales(choices: pd.DataFrame, conditions: list[str]) -> list[Scale]:
    """One scale for each linked set of conditions, with its first condition at zero."""
    a, b = (pd.Index(conditions).get_indexer(choices[side]) for side in "ab")
    n_sets, member = _linked_sets(a, b, len(conditions))
    return [
        _scale(choices[member[a] == index], [conditions[i] for i in np.flatnonzero(member == index)])
        for index in range(n_sets)
    ]


def ordered(choices: pd.DataFrame, conditions: list[str]) -> pd.DataFrame:
    """Add each pair as positions `first` < `second` in `conditions`, and the `share` won by the first."""
    a, b = (pd.Index(conditions).get_indexer(choices[side]) for side in "ab")
    share = choices["choice"].map(SHARE_OF_A).to_numpy(dtype=float)
    return choices.assign(
        first=np.minimum(a, b), second=np.maximum(a, b), share=np.where(a < b, share, 1 - share), left=a < b
    )


def listener_scores(choices: pd.DataFrame, conditions: list[str]) -> pd.DataFrame:
    """Each listener's own scale, `listener, condition, score`, which averages zero.

    Differences of scores are the least-squares fit to the listener's winning margins, in percentage points.
    They are finite however consistent the listener is, and NaN if that listener's pairs do not link all.
    """
    shares = ordered(choices, conditions).groupby(["listener", "first", "second"])["share"].mean()
    identity, rows = np.eye(len(conditions)), []
    for listener, own in shares.groupby("listener"):
        first, second = (own.index.get_level_values(name).to_numpy() for name in ("first", "second"))
        scores = np.linalg.lstsq(identity[first] - identity[second], 200 * own.to_numpy() - 100)[0]
        if _linked_sets(first, second, len(conditions))[0] > 1:
            scores[:] = np.nan
        rows += [(listener, name, score) for name, score in zip(conditions, scores, strict=True)]
    return pd.DataFrame(rows, columns=["listener", "condition", "score"])


def head_to_head(choices: pd.DataFrame, conditions: list[str]) -> pd.DataFrame:
    """The choices in each pair, and an exact sign test in which each listener has one vote."""
    rows = []
    for (first, second), pair in ordered(choices, conditions).groupby(["first", "second"]):
        row = {"a": conditions[first], "b": conditions[second]}
        row |= {f"chose_{name}": (pair["share"] == share).sum() for name, share in SHARE_OF_A.items()}
        if "listener" in pair:
            leaning = pair.groupby("listener")["share"].mean()
            for_a, for_b = (leaning > 0.5).sum(), (leaning < 0.5).sum()
            p = min(1.0, 2 * scipy.stats.binom.cdf(min(for_a, for_b), for_a + for_b, 0.5))
            row |= {"listeners": len(leaning), "listeners_for_a": for_a, "listeners_for_b": for_b, "p": p}
        rows.append(row)
    table = pd.DataFrame(rows)
    return table.assign(p_adjusted=adjusted_p(table["p"])) if "p" in table else table


def _linked_sets(a: np.ndarray, b: np.ndarray, n_conditions: int) -> tuple[int, np.ndarray]:
    met = np.zeros((n_conditions, n_conditions))
    met[a, b] = 1
    return scipy.sparse.csgraph.connected_components(met, directed=False)


def _scale(choices: pd.DataFrame, conditions: list[str]) -> Scale:
    choices = ordered(choices, conditions)
    pairs, pair = np.unique(choices[["first", "second"]].to_numpy(), axis=0, return_inverse=True)
    pair, outcome = pair.ravel(), (2 - 2 * choices["share"].to_numpy()).astype(int)
    counts = np.zeros((len(pairs), 3))
    np.add.at(counts, (pair, outcome), 1)
    has_ties = bool(counts[:, 1].any())

    # The log odds of (first wins, tie, second wins) in each pair, as rows of a design matrix.
    identity = np.eye(len(conditions))[:, 1:]
    half = (identity[pairs[:, 0]] - identity[pairs[:, 1]]) / 2
    design = np.stack([half, 0 * half, -half], axis=1)
    plain = fit = _fit(design[:, ::2], counts[:, ::2] + counts[:, 1:2] / 2)
    if has_ties:
        design = np.dstack([design, np.tile([0.0, 1.0, 0.0], (len(pairs), 1))])
        fit = _fit(design, counts)
    else:
        design, outcome = design[:, ::2], outcome // 2

    def column(values: np.ndarray) -> np.ndarray:
        return np.append(0.0, values[: len(conditions) - 1])

    n_listeners = choices["listener"].nunique() if "listener" in choices else 0
    se_listener = np.full(len(fit.se), np.nan)
    half_width = scipy.stats.norm.ppf((1 + CONFIDENCE) / 2) * fit.se
    if n_listeners > 1:
        # The sandwich estimate, with the listener as the cluster.
        centred = design - np.einsum("po,pok->pk", fit.chances, design)[:, None]
        scores = np.zeros((n_listeners, design.shape[2]))
        np.add.at(scores, pd.factorize(choices["listener"])[0], centred[pair, outcome])
        se_listener = np.sqrt(n_listeners * np.var(scores @ fit.covariance, axis=0, ddof=1))
        half_width = scipy.stats.t.ppf((1 + CONFIDENCE) / 2, n_listeners - 1) * np.maximum(
            se_listener, fit.se
        )
    model = "Davidson" if has_ties else "Bradley–Terry"
    abilities = pd.DataFrame(
        {
            "condition": conditions,
            "log_ability": column(fit.estimate),
            "se": column(fit.se),
            "se_listener": column(se_listener),
            "ci_low": column(fit.estimate - half_width),
            "ci_high": column(fit.estimate + half_width),
            "worth": scipy.special.softmax(column(fit.estimate)),
            "reference": conditions[0],
            "model": model.replace("–", "-"),
            "smoothed": fit.smoothed,
            "bradley_terry_log_ability": column(plain.estimate),
            "bradley_terry_se": column(plain.se),
        }
    )
    log_nu, se_log_nu = (fit.estimate[-1], fit.se[-1]) if has_ties else (np.nan, np.nan)
    df_residual = len(pairs) * (design.shape[1] - 1) - design.shape[2]
    # Cochran's rule for a chi-squared test.
    is_testable = not fit.smoothed and np.mean(counts.sum(axis=1, keepdims=True) * fit.chances >= 5) >= 0.8
    p_fit = scipy.stats.chi2.sf(fit.deviance, df_residual) if is_testable else np.nan
    return Scale(abilities, model, fit.smoothed, log_nu, se_log_nu, fit.deviance, df_residual, p_fit)


@dataclass(frozen=True)
class _Fit:
    estimate: np.ndarray
    covariance: np.ndarray
    chances: np.ndarray
    deviance: float
    smoothed: bool

    @property
    def se(self) -> np.ndarray:
        return np.sqrt(np.diag(self.covariance))


def _fit(design: np.ndarray, counts: np.ndarray, *, smoothed: bool = False) -> _Fit:
    """The multinomial logit by Newton's method. `design` has shape (pairs, outcomes, parameters)."""
    estimate, totals = np.zeros(design.shape[2]), counts.sum(axis=1, keepdims=True)
    for _ in range(8 * _MOST_STEPS if smoothed else _MOST_STEPS):
        chances = scipy.special.softmax(design @ estimate, axis=1)
        centred = (design - np.einsum("po,pok->pk", chances, design)[:, None]).reshape(-1, len(estimate))
        information = centred.T @ (centred * (totals * chances).reshape(-1, 1))
        if np.linalg.eigvalsh(information)[0] < 1e-7:
            break
        step = np.linalg.solve(information, counts.ravel() @ centred)
        estimate += step / max(1, np.abs(step).max() / 2)
        if np.abs(step).max() < 1e-10:
            deviance = 2 * scipy.special.rel_entr(counts, totals * chances).sum()
            return _Fit(estimate, np.linalg.inv(information), chances, deviance, smoothed)
    assert not smoothed, "With wins both ways in every pair, the estimate is finite."
    counts = counts.copy()
    counts[:, [0, -1]] += 0.5
    return _fit(design, counts, smoothed=True)
