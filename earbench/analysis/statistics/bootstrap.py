"""Bootstrap intervals in which whole listeners are resampled. The same data give the same intervals."""

import math

import numpy as np
import scipy

from earbench.analysis.statistics.linear_model import CONFIDENCE

N_RESAMPLES = 4000
# Fewer subjects have too few distinct resamples. With more, the t interval is as good, and far quicker.
LEAST_SUBJECTS, MOST_SUBJECTS = 5, 1000
_MOST_VALUES_AT_ONCE = 2_000_000


def can_resample(n_subjects: int) -> bool:
    return LEAST_SUBJECTS <= n_subjects <= MOST_SUBJECTS


def draws(n_subjects: int, n_resamples: int = N_RESAMPLES, stream: int = 0) -> np.ndarray:
    """How often each subject is in each resample, with shape (resamples, subjects)."""
    rng = np.random.default_rng([1534, stream])
    return rng.multinomial(n_subjects, np.full(n_subjects, 1 / n_subjects), n_resamples).astype(np.int32)


def resampled_medians(values: np.ndarray, owners: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The median of `values` in each resample. `owners` gives each value's column of `counts`."""
    order = np.argsort(values)
    values, owners = values[order], owners[order]
    medians = []
    for part in np.array_split(counts, math.ceil(len(counts) * len(values) / _MOST_VALUES_AT_ONCE)):
        so_far = part[:, owners].cumsum(axis=1, dtype=np.int32)
        total = so_far[:, -1:]
        low, high = (2 * so_far >= total).argmax(axis=1), (2 * so_far > total).argmax(axis=1)
        medians.append((values[low] + values[high]) / 2)
    return np.concatenate(medians)


def percentile_interval(resampled: np.ndarray, n_subjects: int) -> np.ndarray:
    """The low and high ends, over the first axis.

    Plain percentiles are too narrow for a small panel, so they are expanded as in Hesterberg (2015), The
    American Statistician 69, 371.
    """
    t = scipy.stats.t.ppf((1 + CONFIDENCE) / 2, n_subjects - 1)
    tail = scipy.stats.norm.sf(t * math.sqrt(n_subjects / (n_subjects - 1)))
    return np.quantile(resampled, [tail, 1 - tail], axis=0)
