"""From a formula's terms to columns of numbers, with factors coded to sum to zero."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np
import pandas as pd

from earbench.analysis.statistics.formula import Term
from earbench.errors import EarbenchError

MOST_COLUMNS = 500
MOST_VALUES = 30_000_000


@dataclass(frozen=True)
class CodedTerm:
    """`codings` has one matrix of levels by columns for each factor; the term's other names are covariates."""

    names: Term
    codings: dict[str, np.ndarray]
    labels: list[str]

    def row(self, at: Mapping[str, int], covariates: Mapping[str, float]) -> np.ndarray:
        """The columns at the given positions of some factors, averaged over the levels of the others."""
        scale = math.prod(covariates[name] for name in self.names if name not in self.codings)
        parts = (
            codes[at[name]] if name in at else codes.mean(axis=0) for name, codes in self.codings.items()
        )
        return reduce(np.multiply.outer, parts, np.array([scale])).ravel()


def code_terms(terms: Sequence[Term], levels: Mapping[str, list[str]], n_rows: int) -> list[CodedTerm]:
    """A factor gets contrasts where the model has the term without it, else a column per level, as in R."""
    present, coded, n_columns = {frozenset(term) for term in terms}, [], 0
    for term in terms:
        sizes = {
            name: len(levels[name]) - (frozenset(term) - {name} in present) for name in term if name in levels
        }
        n_columns += math.prod(sizes.values())
        if n_columns > MOST_COLUMNS or n_columns * n_rows > MOST_VALUES:
            raise EarbenchError(
                f"With {':'.join(term)} the model has {n_columns:,} coefficients; the limit for {n_rows:,} rows "
                f"is {min(MOST_COLUMNS, MOST_VALUES // n_rows)}. Make a factor with many levels a random "
                "effect, such as (1|item), and check that measurements are read as numbers."
            )
        codings = {name: np.eye(len(levels[name]), size) for name, size in sizes.items()}
        for name, codes in codings.items():
            codes[sizes[name] :] = -1
        parts = (
            [f"{name}[{level}]" for level in levels[name][: sizes[name]]] if name in sizes else [name]
            for name in term
        )
        coded.append(CodedTerm(term, codings, [":".join(part) or "(Intercept)" for part in product(*parts)]))
        if len(term) == len(sizes) == 1:
            # Without an intercept, the first factor's columns add up to one.
            present.add(frozenset())
    return coded


def model_matrix(
    frame: pd.DataFrame, terms: Sequence[CodedTerm], levels: Mapping[str, list[str]]
) -> np.ndarray:
    matrices = []
    for term in terms:
        matrix = np.ones((len(frame), 1))
        for name in term.names:
            if name in term.codings:
                columns = term.codings[name][pd.Index(levels[name]).get_indexer(frame[name])]
            else:
                columns = frame[[name]].to_numpy(dtype=float)
            matrix = (matrix[:, :, None] * columns[:, None, :]).reshape(len(frame), -1)
        matrices.append(matrix)
    return np.hstack(matrices)


def independent_columns(cross_products: np.ndarray) -> np.ndarray:
    """Mark each column that is not a combination of those before it."""
    lower, kept = np.zeros_like(cross_products), np.zeros(len(cross_products), dtype=bool)
    for column in range(len(lower)):
        left = cross_products[column:, column] - lower[column:, :column] @ lower[column, :column]
        if left[0] > 1e-11 * cross_products[column, column]:
            kept[column], lower[column:, column] = True, left / left[0] ** 0.5
    return kept
