"""Ratios at their limit. Such a value says "this much or more", so no mean may hold it."""

import pandas as pd

from earbench.errors import listing

LIMIT_DB = 100.0
LIMITED_METRICS = ("snr", "si_sdr", "sii_snr", "sii_snr_benefit", "sii_snr_error")


def is_at_limit(values: pd.Series, metric: pd.Series | str) -> pd.Series:
    return ((values.abs() - LIMIT_DB).abs() < 1e-9) & pd.Series(metric, values.index).isin(LIMITED_METRICS)


def scene_values(rows: pd.DataFrame, scene: list[str]) -> pd.Series:
    """For each row of `metric` and `value`, the mean over its scene's channels.

    One failed channel fails the scene, and one at the limit puts the scene there.
    """
    values, keys = rows["value"], [rows[name] for name in scene]
    limits = values.where(is_at_limit(values, rows["metric"]))
    # A benefit is a difference, and is only a bound if the ratio that it was taken from is one.
    ratios = limits.where(rows["metric"] == "sii_snr")
    of_ratio = ratios.groupby([key for key in keys if key.name != "metric"], observed=True).transform("min")
    limits = limits.fillna(of_ratio.where(rows["metric"] == "sii_snr_benefit"))
    means = values.groupby(keys, observed=True).transform("mean")
    failed = values.isna().groupby(keys, observed=True).transform("any")
    return limits.groupby(keys, observed=True).transform("min").fillna(means).mask(failed)


def without_limits(
    rows: pd.DataFrame, dv: str, metric: str, unit: str, condition: str
) -> tuple[pd.DataFrame, list[str]]:
    """Leave out the conditions that are mostly at the limit, then each `unit` at the limit in another."""
    at_limit = is_at_limit(rows[dv], metric)
    if not at_limit.any():
        return rows, []
    shares = at_limit.groupby([rows[condition], rows[unit]], observed=True).any().groupby(level=0).mean()
    mostly = list(shares.index[shares > 0.5])
    is_kept = ~rows[condition].isin(mostly)
    units = rows.loc[at_limit & is_kept, unit].unique()
    limit = f"at the limit of {listing(f'{value:g}' for value in rows.loc[at_limit, dv].unique())} dB"
    cautions = [f"Mostly {limit}, and so without a mean or a test: {listing(mostly)}."] * bool(mostly)
    if len(units):
        cautions.append(f"Left out of every condition, as one is {limit} there: {listing(units)}.")
    return rows[is_kept & ~rows[unit].isin(units)], cautions
