"""Bare arrays, which hold digital samples as a file does."""

from numbers import Number
from typing import Any

import numpy as np

from earbench.errors import EarbenchError
from earbench.stimuli.audio_files import MAX_SAMPLES
from earbench.stimuli.signal import Signal, pascals_at

_MOST_CHANNELS = 64
_RATES_HZ = (1000, 384_000)
_FULL_SCALE_AND_ZERO = {"int8": (2**7, 0), "uint8": (2**7, 2**7), "int16": (2**15, 0), "int32": (2**31, 0)}


def is_samples(given: object) -> bool:
    """Whether this is one sound in memory, and not a path or a collection of sounds."""
    if isinstance(given, list | tuple):
        return bool(given) and isinstance(given[0], Number)
    return isinstance(given, Signal) or hasattr(given, "__array__")


def has_time_first(given: Any) -> bool:
    """Time is the longer axis, so that soundfile's layout and earbench's own both work."""
    shape = np.shape(given)
    return len(shape) > 1 and shape[-2] > shape[-1]


def as_signal(given: Any, what: str, rate_hz: float | None, full_scale_db_spl: float) -> Signal:
    """Calibrate an array, tensor or list. A `Signal` stays as it is. `what` begins the sentence of a refusal."""
    if isinstance(given, Signal):
        if rate_hz not in (None, given.rate_hz):
            raise EarbenchError(
                f"{what} is a Signal at {given.rate_hz} Hz, but `rate_hz` is {rate_hz}. Leave `rate_hz` out, "
                "and give any sound that has another rate as a Signal too."
            )
        return given
    samples = _digital(given, what)
    if rate_hz is None:
        raise EarbenchError(f"{what} is an array, which does not hold its sample rate. Give `rate_hz`.")
    if not (isinstance(rate_hz, Number) and _RATES_HZ[0] <= rate_hz <= _RATES_HZ[1] and rate_hz % 1 == 0):
        raise EarbenchError(
            f"`rate_hz` is {rate_hz!r}. Give a whole number of Hz, from {_RATES_HZ[0]} to {_RATES_HZ[1]}."
        )
    return Signal(samples * pascals_at(full_scale_db_spl), int(rate_hz))


def _digital(given: Any, what: str) -> np.ndarray:
    """In the shape (channels, samples), with full scale at 1."""
    if hasattr(
        given, "detach"
    ):  # A torch tensor may lie on a GPU, record gradients, or have a type that NumPy lacks.
        given = given.detach().cpu()
        given = given.double() if given.is_floating_point() else given
    try:
        array = np.asarray(given)
    except ValueError:
        raise EarbenchError(
            f"{what} has parts of different lengths. Give the samples of one sound."
        ) from None
    if not array.ndim or (array.dtype.kind != "f" and array.dtype.name not in _FULL_SCALE_AND_ZERO):
        found = f"an array of {array.dtype}" if array.ndim else f"of the type {type(given).__name__}"
        raise EarbenchError(
            f"{what} is {found}. Give a Signal, or samples with a known full scale: floats, int16 or int32."
        )
    rows = np.atleast_2d(array.swapaxes(-1, -2) if has_time_first(array) else array)
    if not array.size:
        raise EarbenchError(f"{what} holds no samples. Check what produced it.")
    if rows.shape[-2] > _MOST_CHANNELS or max(rows.shape[:-2], default=1) > 1 or array.size > MAX_SAMPLES:
        raise EarbenchError(
            f"{what} has the shape {array.shape}. One sound has the shape (samples,), (channels, samples) or "
            f"(samples, channels), with at most {_MOST_CHANNELS} channels and {MAX_SAMPLES:,} values. "
            "Take a batch apart with list()."
        )
    full_scale, zero = _FULL_SCALE_AND_ZERO.get(array.dtype.name, (1, 0))
    return (rows.reshape(rows.shape[-2:]).astype(np.float64) - zero) / full_scale
