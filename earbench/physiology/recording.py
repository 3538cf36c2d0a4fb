"""A recording as every reader gives it: channels on one clock, and the markers on that clock."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import scipy

from earbench.errors import EarbenchError

PupilUnit = Literal["mm", "diameter", "area"]

_LONGEST_STEP_S = 0.1
_JITTER_WINDOW_S = 1.0


class NothingToRead(EarbenchError):
    """A sound file that holds no data of the wanted kind. In a folder, it is passed over."""


@dataclass(frozen=True)
class Markers:
    """Those of one `source`, in order. `step_s` is how finely they are timed.

    Markers `on_the_line` came in through the recorder's own trigger input, and so share the samples' delay.
    """

    source: str
    time_s: np.ndarray
    labels: np.ndarray
    step_s: float
    on_the_line: bool = False


@dataclass(frozen=True)
class Recording:
    """`read` takes channels' names, a first sample and the one after the last, and gives (samples, channels).

    Parameters
    ----------
    channels, others
        Those that hold the wanted kind of data, and any more that can be read.
    time_s
        The time of each sample. Unless it `is_stamped`, it is only counted, and so runs on across a break.
    breaks_s
        Where the recorder stopped and went on.
    marked_bad, bad_spans_s
        The channels, and the rows of start and end, that the file itself calls bad.
    unit
        Of pupil sizes, if the file says it.
    part
        Tells apart the recordings of one file.
    """

    file: Path
    channels: tuple[str, ...]
    time_s: np.ndarray
    rate_hz: float
    read: Callable[[Sequence[str], int, int], np.ndarray]
    markers: Sequence[Markers]
    is_stamped: bool = False
    breaks_s: np.ndarray = field(default_factory=lambda: np.empty(0))
    marked_bad: tuple[str, ...] = ()
    bad_spans_s: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    unit: PupilUnit | None = None
    part: str = ""
    note: str = ""
    others: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.file.name} ({self.part})" if self.part else self.file.name


def stamped(
    file: Path,
    channels: Sequence[str],
    time_s: np.ndarray,
    samples: np.ndarray,
    markers: Sequence[Markers],
    *,
    unit: PupilUnit | None = None,
    part: str = "",
    note: str = "",
) -> Recording:
    """Samples of shape (samples, channels) whose times do not fall. A gap in the times is a break."""
    names, rate_hz = tuple(channels), usual_rate_hz(time_s)

    def read(wanted: Sequence[str], start: int, stop: int) -> np.ndarray:
        return samples[start:stop, [names.index(name) for name in wanted]].astype(float)

    before_gaps = np.flatnonzero(np.diff(time_s) > max(_LONGEST_STEP_S, 3 / rate_hz))
    breaks_s = (time_s[before_gaps] + time_s[before_gaps + 1]) / 2
    return Recording(
        file, names, time_s, rate_hz, read, markers, True, breaks_s, unit=unit, part=part, note=note
    )


def usual_rate_hz(time_s: np.ndarray) -> float:
    """Over many samples at a time, as stamps may be rounded or come in bursts."""
    span = max(min(100, len(time_s) // 4), 1)
    duration_s = float(np.median(time_s[span:] - time_s[:-span])) if len(time_s) > span else 0.0
    return span / duration_s if duration_s > 0 else 1.0


def steadied(time_s: np.ndarray) -> np.ndarray:
    """An amplifier's stamps without their jitter. Unlike a fitted line, a running median keeps what was dropped."""
    rate_hz = usual_rate_hz(time_s)
    even = np.arange(len(time_s)) / rate_hz
    window = min(round(_JITTER_WINDOW_S * rate_hz), len(time_s) - 1) | 1
    return np.maximum.accumulate(even + scipy.ndimage.median_filter(time_s - even, window, mode="nearest"))
