"""One ear, from sound pressure to the auditory nerve's firing rates."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import scipy
from numpy import float32 as f32
from numpy.typing import ArrayLike

from earbench.errors import EarbenchError
from earbench.evaluation.nerve import kernels
from earbench.evaluation.nerve.channels import POLES_HZ, RATE_HZ, damage_for
from earbench.evaluation.nerve.kernels import CHANNELS, LANES, PERIOD, Floats
from earbench.stimuli.audiogram import Audiogram
from earbench.stimuli.audiogram_input import GivenHearing, read_hearing
from earbench.stimuli.fibres import Fibres, GivenFibres
from earbench.stimuli.signal import Signal, pascals_at

_UNIT_PASCALS = pascals_at(104)
_HIGHEST_PEAK_DB_SPL = 160
_NO_STATES = np.zeros((0, kernels.STATE_SIZE), f32)


class NerveResponse(NamedTuple):
    """Firing rates in spikes/s, of all fibres together and with the spontaneous rate included.

    `population` has a value for each sample at 32 kHz. `neurogram` has a row for each whole frame, and a column for
    each channel of `POLES_HZ`.
    """

    population: Floats
    neurogram: Floats


class Ear:
    """A model of one ear: CARFAC (Lyon 2017), with nerve fibres of three classes.

    Parameters
    ----------
    audiogram
        Its hair-cell loss: a name such as ``"Slope35"``, typed thresholds, a file or a `Hearing`.
    fibres
        Its counts of high-, medium- and low-rate fibres, in place of the audiogram's. Normal is ``(13, 3, 3)``.
    side, listener
        Which ear, where they differ; and whose, from a file that holds several.
    """

    audiogram: Audiogram
    fibres: Fibres

    def __init__(
        self,
        audiogram: GivenHearing = "normal",
        fibres: GivenFibres | None = None,
        *,
        side: Literal["left", "right"] | None = None,
        listener: str | None = None,
    ) -> None:
        hearing = read_hearing(audiogram, listener=listener, fibres=fibres)
        if side not in hearing.ears and (side or hearing.left != hearing.right):
            raise EarbenchError(
                "The model is of one ear, and this listener's differ. Give `side`: left or right."
            )
        self.audiogram, self.fibres = hearing.ears[side or "left"], hearing.fibres
        self._at_rest, self._counts = kernels.at_rest(damage_for(self.audiogram)), _counts_of([self.fibres])

    def respond(self, signal: Signal, *, frame_samples: int = 32) -> NerveResponse:
        """Hear one channel at any rate, from rest. The neurogram is averaged over `frame_samples` at 32 kHz."""
        if not isinstance(signal, Signal) or len(signal.channels) > 1:
            raise EarbenchError(
                "An ear hears a Signal of one channel. Make one with earbench.Signal(pascals, rate_hz)."
            )
        return self.trace(signal.pascals[0], signal.rate_hz, frame_samples, reversible=False)[0]

    def trace(
        self, pascals: np.ndarray, rate_hz: int, frame_samples: int, *, reversible: bool = True
    ) -> tuple[NerveResponse, Callable[[NerveResponse], Floats]]:
        """Also return the reverse pass, which turns a loss's slopes for the response into those for `pascals`."""
        if not (isinstance(frame_samples, int) and frame_samples > 0):
            raise EarbenchError(f"`frame_samples` is {frame_samples!r}. Give a whole number from 1 up.")
        sound = _in_model_units(converted(pascals, rate_hz))
        states = np.empty((-(-len(sound) // PERIOD) * reversible, kernels.STATE_SIZE), f32)
        population, sums = _listen(kernels.copy_of(self._at_rest), sound, self._counts, frame_samples, states)
        whole, shape = len(sound) // frame_samples, sums.shape[1:]
        sums /= frame_samples

        def reverse(slopes: NerveResponse) -> Floats:
            by_channel = np.zeros(shape, f32)
            by_channel[:whole, :CHANNELS] = slopes.neurogram / frame_samples
            # The kernel's guard against subnormal numbers presumes slopes of about 1.
            scale = max(np.abs(slopes.population).max(initial=0), np.abs(by_channel).max(initial=0))
            if scale == 0:
                return np.zeros(len(pascals), f32)
            by_population, by_channel = (
                np.asarray(part / scale, f32) for part in (slopes.population, by_channel)
            )
            ear, counts = kernels.copy_of(self._at_rest), self._counts[0]
            by_sound = kernels.listen_backwards(
                ear, sound, counts, frame_samples, by_population, by_channel, states
            )
            # The filter is symmetric, so converting back is the transpose of converting.
            by_pascals = converted(by_sound, RATE_HZ, rate_hz)[: len(pascals)]
            return by_pascals * f32(scale / _UNIT_PASCALS * RATE_HZ / rate_hz)

        return NerveResponse(population[0], sums[0, :whole, :CHANNELS]), reverse


class RunningEar:
    """Hears a long sound piece by piece, with several profiles of fibres at once.

    Fibres only weigh the rates, and do not act back on the cochlea, so one run serves them all.
    """

    def __init__(self, audiogram: Audiogram, profiles: Sequence[Fibres]) -> None:
        self._ear, self._counts = kernels.at_rest(damage_for(audiogram)), _counts_of(profiles)

    def __copy__(self) -> "RunningEar":
        twin = object.__new__(RunningEar)
        twin._ear, twin._counts = kernels.copy_of(self._ear), self._counts
        return twin

    def hear(self, pascals: ArrayLike) -> list[NerveResponse]:
        """Each profile's response, with a frame for each sample. Only the last piece may end within a `PERIOD`."""
        populations, neurograms = _listen(self._ear, _in_model_units(pascals), self._counts, 1, _NO_STATES)
        return list(map(NerveResponse, populations, neurograms[..., :CHANNELS]))


def converted(samples: np.ndarray, from_hz: int, to_hz: int = RATE_HZ) -> Floats:
    """Not `Signal.resampled`, as a gradient needs a filter whose transpose is known."""
    return scipy.signal.resample_poly(samples.astype(f32), to_hz, from_hz)


def _listen(ear: Floats, sound: Floats, counts: Floats, frame: int, states: Floats) -> tuple[Floats, Floats]:
    population = np.empty((len(counts), len(sound)), f32)
    sums = np.zeros((len(counts), -(-len(sound) // frame), LANES), f32)
    kernels.listen(ear, sound, counts, frame, population, sums, states)
    return population, sums


def _in_model_units(pascals: ArrayLike) -> Floats:
    sound = np.ascontiguousarray(pascals, f32)
    if not np.abs(sound).max(initial=0) < pascals_at(_HIGHEST_PEAK_DB_SPL):
        raise EarbenchError(
            f"The sound holds NaN, or peaks above {_HIGHEST_PEAK_DB_SPL} dB SPL, where no model of the ear holds. "
            "Check its calibration."
        )
    return sound / f32(_UNIT_PASCALS)


def _counts_of(profiles: Sequence[Fibres]) -> Floats:
    counts = np.zeros((len(profiles), 3, LANES), f32)
    counts[..., :CHANNELS] = [fibres.at(POLES_HZ) for fibres in profiles]
    return counts.reshape(len(profiles), -1)
