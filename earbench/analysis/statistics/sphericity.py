"""Departures from sphericity, and the F test that is corrected for them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy

GREENHOUSE_GEISSER, HUYNH_FELDT, UNCORRECTED = "Greenhouse-Geisser", "Huynh-Feldt", "uncorrected"
LEAST_DF_FOR_HUYNH_FELDT = 10
REPORTED = ("reported_test", "reported_F", "reported_df1", "reported_df2", "p_reported")
"""The columns of the test that a report gives."""


def sphericity(residuals: np.ndarray, df: float) -> dict[str, Any]:
    """The epsilons, Mauchly's test and the `correction` to report, from residuals on orthonormal contrasts."""
    p = residuals.shape[1]
    if p == 1:
        return {}
    eigenvalues = scipy.linalg.svdvals(residuals) ** 2
    eigenvalues /= eigenvalues.sum()
    eps_gg = 1 / (p * float(np.sum(eigenvalues**2)))
    # Huynh and Feldt (1976) with Lecoutre's (1991) correction for groups. It is 0/0 with one error df.
    room = df - p * eps_gg
    eps_hf = ((df + 1) * p * eps_gg - 2) / (p * room) if room > 1e-9 else math.nan
    # Greenhouse and Geisser's estimate cannot exceed df / p, so with more contrasts than df it is far too
    # low. Huynh and Feldt's is then nearly right, except in a small panel, where it is too high.
    correction = HUYNH_FELDT if p > df >= LEAST_DF_FOR_HUYNH_FELDT else GREENHOUSE_GEISSER
    found = {"eps_gg": eps_gg, "eps_hf": eps_hf, "correction": correction}
    if min(df, len(eigenvalues)) >= p and eigenvalues[-1] > 1e-14:
        log_w = float(np.sum(np.log(p * eigenvalues)))
        found |= {"mauchly_w": math.exp(log_w), "mauchly_p": _mauchly_p(log_w, p, df)}
    return found


def corrected_test(
    f: float, df1: float, df2: float, shape: Mapping[str, Any], correction: str | None = None
) -> dict[str, Any]:
    """The reported test, with the `correction` asked for or else that of `shape`, a result of `sphericity`.

    A correction is always made: choosing by Mauchly's test lets false positives through in small panels.
    """

    def p_at(epsilon: float) -> float:
        return float(scipy.special.fdtrc(df1 * epsilon, df2 * epsilon, f))

    name, epsilon, found = UNCORRECTED, 1.0, {}
    if "eps_gg" in shape:
        epsilons = {GREENHOUSE_GEISSER: shape["eps_gg"], HUYNH_FELDT: float(np.minimum(shape["eps_hf"], 1))}
        found = {"p_gg": p_at(epsilons[GREENHOUSE_GEISSER]), "p_hf": p_at(epsilons[HUYNH_FELDT])}
        name = (correction or shape["correction"]) if epsilons[HUYNH_FELDT] > 0 else GREENHOUSE_GEISSER
        epsilon = epsilons[name]
    return found | dict(zip(REPORTED, (name, f, df1 * epsilon, df2 * epsilon, p_at(epsilon)), strict=True))


def _mauchly_p(log_w: float, p: int, df: float) -> float:
    # Second-order expansion: Anderson (2003), An Introduction to Multivariate Statistical Analysis, 10.7.
    rho = 1 - (2 * p**2 + p + 2) / (6 * p * df)
    omega = (p + 2) * (p - 1) * (p - 2) * (2 * p**3 + 6 * p**2 + 3 * p + 2) / (288 * (df * p * rho) ** 2)
    chi2_df = p * (p + 1) / 2 - 1
    first, second = scipy.special.chdtrc([chi2_df, chi2_df + 4], max(-df * rho * log_w, 0))
    return min(1.0, float(first + omega * (second - first)))
