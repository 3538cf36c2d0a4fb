"""Between a condition's parameters, in their units, and the points that a learner works with."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from earbench.errors import EarbenchError
from earbench.listening.learners.learner import Point, Space, as_point
from earbench.listening.own_conditions import parameter_of, with_parameters
from earbench.stimuli.pipeline import Condition
from earbench.stimuli.settings import Settings

Parameters = dict[str, Any]
"""By name: a number, or a list with one number per band."""

MOST_DIMENSIONS = 12
_MOST_VALUES = 201
_DEFAULT_VALUES = 13


class Range(Settings):
    low: float
    high: float
    step: float | None = Field(None, gt=0)

    @property
    def value_count(self) -> int:
        return round((self.high - self.low) / self.step) + 1 if self.step else _DEFAULT_VALUES

    @model_validator(mode="after")
    def _steps_fit(self) -> Self:
        if self.high <= self.low:
            raise ValueError("high must lie above low.")
        if self.step and not np.isclose(self.low + (self.value_count - 1) * self.step, self.high):
            raise ValueError("the steps from low do not end at high. Change step or high.")
        if self.value_count > _MOST_VALUES:
            raise ValueError(f"there are more than {_MOST_VALUES} values. Take a larger step.")
        return self


class ParameterSpace:
    """A parameter that is a list gives one dimension for each of its entries."""

    def __init__(self, condition: Condition, ranges: Mapping[str, Range]) -> None:
        self._ranges = dict(ranges)
        self.standard = {key: parameter_of(condition, key) for key in ranges}
        for key, value in self.standard.items():
            values, limits = np.atleast_1d(value), ranges[key]
            if values.dtype.kind not in "if" or values.ndim != 1:
                raise EarbenchError(
                    f"parameters.{key} is {value} in the condition '{condition.name}'. Only a number or a list of "
                    "numbers can be tuned: give the condition its standard value."
                )
            if ((values < limits.low) | (values > limits.high)).any():
                raise EarbenchError(
                    f"parameters.{key}: the condition's own value {value} is not between low and high. Widen the range."
                )
        each = [ranges[key] for key, value in self.standard.items() for _ in np.atleast_1d(value)]
        if len(each) > MOST_DIMENSIONS:
            raise EarbenchError(
                f"{len(each)} values are more than the {MOST_DIMENSIONS} that can be tuned at once. Tune fewer."
            )
        self._lows, self._highs = np.array([(limits.low, limits.high) for limits in each]).T
        self.space = Space(tuple(limits.value_count for limits in each), self.point_of(self.standard))
        # The processor's own checks refuse a value now, and not in the middle of a session.
        widest = max(self.space.level_counts)
        for value in np.linspace(-1, 1, widest):
            with_parameters(condition, self.at(as_point(self.space.nearest(np.full(len(each), value)))))

    def point_of(self, parameters: Parameters) -> Point:
        values = np.hstack([parameters[key] for key in self.standard])
        return as_point(2 * (values - self._lows) / (self._highs - self._lows) - 1)

    def at(self, point: Point) -> Parameters:
        exact = np.round(self._lows + (np.array(point) + 1) / 2 * (self._highs - self._lows), 9).tolist()
        values = (int(value) if value.is_integer() else value for value in exact)
        return {
            key: [next(values) for _ in standard] if np.ndim(standard) else next(values)
            for key, standard in self.standard.items()
        }

    def ends(self) -> tuple[Parameters, Parameters]:
        count = len(self._lows)
        return self.at((-1.0,) * count), self.at((1.0,) * count)

    def describe(self) -> str:
        return "; ".join(
            f"{key} from {limits.low:g} to {limits.high:g} in {limits.value_count} values"
            + (f" for each of {len(self.standard[key])} entries" if np.ndim(self.standard[key]) else "")
            for key, limits in self._ranges.items()
        )


def flattened(parameters: Parameters) -> dict[str, float]:
    """A list's entries are numbered from 1."""
    return {
        name: number
        for key, value in parameters.items()
        for name, number in (
            ((f"{key}_{n}", entry) for n, entry in enumerate(value, start=1))
            if np.ndim(value)
            else [(key, value)]
        )
    }
