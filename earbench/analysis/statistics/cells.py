"""From a long table to one value per subject and cell, with an account of all that is missing."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from earbench.errors import EarbenchError, listing

MOST_FACTORS = 8
MOST_CELLS = 1_000_000
AVERAGED = "the other repeats were averaged"


@dataclass(frozen=True)
class Design:
    """Which columns play which part. `unit` is what one subject is called in sentences.

    `relative` scores have no meaningful mean per subject, so groups can differ only in their pattern.
    With `total`, the scores are percent correct of as many answers as that column says, and `items` may name
    columns of random items.
    """

    dv: str
    subject: str
    within: tuple[str, ...] = ()
    between: tuple[str, ...] = ()
    unit: str = "listener"
    relative: bool = False
    voted_on: str = ""
    """Where each row is a single vote, and its items are a sample as the subjects are: the items' column."""
    scale_ends: tuple[float, float] = (-math.inf, math.inf)
    """No true mean lies beyond these, so neither does its interval."""
    total: str = ""
    items: tuple[str, ...] = ()
    trial_model: str = ""
    """Where each row is a single trial, with its `position` and perhaps its `item`: the model's name."""

    @property
    def factors(self) -> tuple[str, ...]:
        return self.between + self.within


@dataclass(frozen=True)
class Cells:
    """The subjects of an analysis, and their value in each cell.

    Parameters
    ----------
    values
        Shape (subjects, *levels of each within factor); repeats are averaged. NaN where a subject who was
        kept has no value.
    groups
        Shape (subjects, between factors): the position of each subject's level.
    missing
        `subject, cell, problem, action`, one row for each cell that lacks a value.
    left_out
        The subjects who are not in `values`.
    """

    design: Design
    levels: dict[str, list[str]]
    subjects: list[str]
    values: np.ndarray
    groups: np.ndarray
    missing: pd.DataFrame
    left_out: list[str]
    most_repeats: int

    def shape(self, factors: tuple[str, ...]) -> tuple[int, ...]:
        return tuple(len(self.levels[factor]) for factor in factors)

    @property
    def group_numbers(self) -> np.ndarray:
        """Each subject's place among all combinations of the between factors' levels."""
        numbers = np.zeros(len(self.subjects), dtype=int)
        for position, size in enumerate(self.shape(self.design.between)):
            numbers = numbers * size + self.groups[:, position]
        return numbers

    @property
    def incomplete(self) -> bool:
        return bool(np.isnan(self.values).any())

    def complete(self) -> "Cells":
        """Without the subjects who lack a cell."""
        kept = np.asarray(np.isfinite(self.values).all(axis=tuple(range(1, self.values.ndim))))
        subjects = np.array(self.subjects, dtype=object)
        left_out = [*self.left_out, *subjects[~kept]]
        action = self.missing["action"].mask(self.missing["subject"].isin(left_out), _left_out(self.design))
        return replace(
            self,
            subjects=list(subjects[kept]),
            values=self.values[kept],
            groups=self.groups[kept],
            missing=self.missing.assign(action=action),
            left_out=left_out,
        )


def levels_of(column: pd.Series) -> list[str]:
    """A categorical column keeps its order; numbers go by size, and other labels by alphabet."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return list(column.cat.remove_unused_categories().cat.categories)
    labels = sorted(column.unique())
    try:
        return sorted(labels, key=lambda label: float(label.replace(",", ".").replace("−", "-")))
    except ValueError:
        return labels


def is_crossed(frame: pd.DataFrame, factors: list[str]) -> bool:
    """Whether every combination of the factors' levels occurs."""
    return len(frame[factors].drop_duplicates()) == math.prod(frame[name].nunique() for name in factors)


def gather_cells(frame: pd.DataFrame, design: Design, *, keep_incomplete: bool = False) -> Cells:
    """Average the repeats in `frame`, whose subject and factor columns hold text."""
    axes = (design.subject, *design.within)
    levels = {name: levels_of(frame[name]) for name in (design.subject, *design.factors)}
    shape = tuple(len(levels[name]) for name in axes)
    _check_size(design, levels)
    codes = {name: pd.Index(levels[name]).get_indexer(frame[name]) for name in levels}
    groups = _groups(design, levels, codes)

    place = np.ravel_multi_index([codes[name] for name in axes], shape)
    scores = frame[design.dv].to_numpy(dtype=float)
    given = np.isfinite(scores)

    def total(weights: np.ndarray) -> np.ndarray:
        return np.bincount(place, weights, minlength=math.prod(shape)).reshape(shape)

    counts, blanks = total(given), total(~given)
    weights = np.where(given, frame[design.total].to_numpy(dtype=float), 0) if design.total else given
    kept = np.asarray(counts.any(axis=tuple(range(1, len(shape)))))
    subjects = np.array(levels[design.subject], dtype=object)
    missing = [
        (
            subjects[at[0]],
            ", ".join(f"{name} = {levels[name][i]}" for name, i in zip(design.within, at[1:], strict=True)),
            "no value" if blanks[at] else "no row",
            AVERAGED if counts[at] else "kept, in a mixed model" if kept[at[0]] else _left_out(design),
        )
        for at in map(tuple, np.argwhere((counts == 0) | (blanks > 0)))
    ]
    cells = Cells(
        design=design,
        levels={name: levels[name] for name in design.factors},
        subjects=list(subjects[kept]),
        values=total(np.where(given, scores, 0) * weights)[kept]
        / np.where(counts, total(weights), np.nan)[kept],
        groups=groups[kept],
        missing=pd.DataFrame(missing, columns=["subject", "cell", "problem", "action"]),
        left_out=list(subjects[~kept]),
        most_repeats=int(counts.max(initial=0)),
    )
    return cells if keep_incomplete else cells.complete()


def _left_out(design: Design) -> str:
    return f"{design.unit} left out"


def _check_size(design: Design, levels: dict[str, list[str]]) -> None:
    if len(design.factors) > MOST_FACTORS:
        raise EarbenchError(f"There are {len(design.factors)} factors; the limit is {MOST_FACTORS}.")
    sizes = {name: len(labels) for name, labels in levels.items()}
    if math.prod(sizes.values()) > MOST_CELLS:
        raise EarbenchError(
            f"The design has {math.prod(sizes.values()):,} cells "
            f"({listing(f'{size} of {name}' for name, size in sizes.items())}); the limit is {MOST_CELLS:,}. "
            "Check that each factor is a column of levels, not of measurements."
        )


def _groups(design: Design, levels: dict[str, list[str]], codes: dict[str, np.ndarray]) -> np.ndarray:
    subject = codes[design.subject]
    groups = np.zeros((len(levels[design.subject]), len(design.between)), dtype=int)
    for position, name in enumerate(design.between):
        groups[subject, position] = codes[name]
        for row in np.flatnonzero(groups[subject, position] != codes[name])[:1]:
            raise EarbenchError(
                f"'{levels[design.subject][subject[row]]}' has both {name} "
                f"'{levels[name][codes[name][row]]}' and '{levels[name][groups[subject[row], position]]}', "
                f"so {name} is not a between factor. Name it with `within`, "
                f"or give each {design.unit} a name of their own."
            )
    return groups
