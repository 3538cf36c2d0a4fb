"""The trials that were kept although the sound broke up in them."""

import pandas as pd

from earbench.errors import listing
from earbench.wording import counted


def underrun_cautions(rows: pd.DataFrame) -> list[str]:
    """`rows` has one or more rows for each trial of a listener."""
    if "underruns" not in rows:
        return []
    keys = [name for name in ("listener", "trial", "item") if name in rows]
    trials = rows.drop_duplicates(keys) if "condition" in rows else rows
    counts = pd.to_numeric(trials["underruns"], errors="coerce")
    broken = trials[counts > 0]
    if broken.empty:
        return []
    whose = broken["listener"].value_counts(sort=False).items() if "listener" in rows else ()
    names = listing(f"{name} in {n}" for name, n in whose if n)
    return [
        f"The sound broke up in {len(broken)} of {counted(len(trials), 'trial')}, with "
        f"{counted(int(counts.sum()), 'underrun')} in all{f' ({names})' * bool(names)}. Those answers were kept."
    ]
