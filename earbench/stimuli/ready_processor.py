"""One processor outside a study: what `earbench.processor` returns, and what `process` runs."""

import warnings
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike

from earbench.errors import EarbenchError
from earbench.stimuli.arrays import as_signal, has_time_first
from earbench.stimuli.audio_files import calibration_db_spl
from earbench.stimuli.audiogram import Hearing
from earbench.stimuli.audiogram_input import GivenHearing, read_hearing
from earbench.stimuli.fibres import GivenFibres
from earbench.stimuli.pipeline import run_chain
from earbench.stimuli.probing import try_alone
from earbench.stimuli.processors.base import BandProcessor, Context, Processor, speech_needed
from earbench.stimuli.processors.fitted import audiogram_needed
from earbench.stimuli.processors.registry import make_processor
from earbench.stimuli.processors.user import PythonFunction, UsersCode
from earbench.stimuli.signal import Samples, Signal, pascals_at
from earbench.stimuli.users_code.identity import digests, first_changed, users_own

if TYPE_CHECKING:
    import pandas as pd

_OTHER_LEVEL = 2**-6  # 36 dB lower, and without rounding


class ConversionWarning(UserWarning):
    """A processor's sound was resampled, cut or padded."""


class ReadyProcessor:
    """A processor with its settings. Each call processes one whole sound, from a fresh state."""

    _is_tried: bool

    def __init__(
        self,
        name: str,
        settings: Mapping[str, object],
        audiogram: GivenHearing | None,
        listener: str | None,
        fibres: GivenFibres | None,
        hint: str = "",
    ) -> None:
        self._name, self._listener, self._fibres = name, listener or None, fibres
        self._make = partial(make_processor, name, settings, Path.cwd(), hint=hint)
        self._hearing = None if audiogram is None else self._read(audiogram)
        self._load()

    def __repr__(self) -> str:
        return f"<processor {self._step.describe()}>"

    @overload
    def __call__(self, sound: Signal, *, audiogram: GivenHearing | None = None) -> Signal: ...

    @overload
    def __call__(
        self,
        sound: ArrayLike,
        *,
        rate_hz: int,
        full_scale_db_spl: float | None = None,
        audiogram: GivenHearing | None = None,
    ) -> Samples: ...

    def __call__(
        self,
        sound: Any,
        *,
        rate_hz: int | None = None,
        full_scale_db_spl: float | None = None,
        audiogram: GivenHearing | None = None,
    ) -> Signal | Samples:
        """Process a sound. The output has its length and rate, with the processor's delay left in.

        Parameters
        ----------
        sound
            A `Signal`, or an array of digital samples.
        rate_hz, full_scale_db_spl
            An array's sample rate, and the level of an RMS of 1, which a processor that depends on level requires.
        audiogram
            For this call, in place of the one that the processor was made with.

        Returns
        -------
        Signal or numpy.ndarray
            A `Signal` for a `Signal`. For an array, floats with the same full scale and order of axes.
        """
        if first_changed(self._files):
            self._load()
        step = self.fitted(audiogram)
        if isinstance(sound, Signal):
            return self.run(step, as_signal(sound, "The sound", rate_hz, 0), is_calibrated=True)
        level_db_spl = self.calibration_db_spl(full_scale_db_spl)
        signal = as_signal(sound, "The sound", rate_hz, level_db_spl)
        output = self.run(step, signal, is_calibrated=full_scale_db_spl is not None)
        samples = output.pascals / pascals_at(level_db_spl)
        if len(np.shape(sound)) == len(samples) == 1:
            return samples[0]
        samples = samples.T if has_time_first(sound) else samples
        return samples.reshape(*np.shape(sound)[:-2], *samples.shape)

    def decisions(
        self, sound: Signal | ArrayLike, *, rate_hz: int | None = None, full_scale_db_spl: float | None = None
    ) -> "pd.DataFrame":
        """What `automatics` makes of a sound and does about it, with a row for every 64 ms.

        The sound is given as for a call. The columns are those of docs/reference/automatics.md.
        """
        import pandas as pd  # Processing does without it.

        level_db_spl = 0 if isinstance(sound, Signal) else self.calibration_db_spl(full_scale_db_spl)
        signal = as_signal(sound, "The sound", rate_hz, level_db_spl)
        if not np.isfinite(signal.pascals).all():
            raise EarbenchError("The sound holds NaN or infinity. Check what produced it.")
        return pd.DataFrame(self._step.decisions(signal, Context()))

    def fitted(self, audiogram: GivenHearing | None = None) -> Processor:
        hearing = self._hearing if audiogram is None else self._read(audiogram)
        # A table of gains goes by the listener's ID alone.
        if hearing is None and self._step.needs_hearing and "listener" not in type(self._step).model_fields:
            raise audiogram_needed(self._name)
        return self._step.fitted_to(hearing or read_hearing("normal"), self._listener)

    def calibration_db_spl(self, full_scale_db_spl: float | None) -> float:
        return calibration_db_spl(full_scale_db_spl, f"'{self._name}'" * self._step.needs_level)

    def run(self, step: Processor, signal: Signal, *, is_calibrated: bool) -> Signal:
        if not signal.sample_count:
            raise EarbenchError("The sound holds no samples. Check what produced it.")
        try:
            if isinstance(step, PythonFunction) and not self._is_tried:
                self._files, self._is_tried = {**try_alone(step, signal).files}, True
            output, conversions = run_chain([step], signal, Context())
        finally:
            self._note_files()
        # A user's fitting rule does not say whether it compresses, but a second level shows it.
        if not is_calibrated and isinstance(step, PythonFunction) and step.needs_hearing:
            softer = run_chain([step], signal.with_pascals(signal.pascals * _OTHER_LEVEL), Context())[0]
            error = np.linalg.norm(softer.pascals / _OTHER_LEVEL - output.pascals)
            if error > 1e-4 * np.linalg.norm(output.pascals):
                calibration_db_spl(None, f"'{self._name}'")
        for conversion in conversions:
            warnings.warn(conversion, ConversionWarning, stacklevel=3)
        return output

    def _read(self, audiogram: GivenHearing) -> Hearing:
        return read_hearing(audiogram, listener=self._listener, fibres=self._fibres)

    def _load(self) -> None:
        self._step = self._make()
        if isinstance(self._step, BandProcessor) and self._step.needs_speech:
            raise speech_needed(self._step.name)
        self._files = digests(value for _, value in self._step if isinstance(value, Path))
        self._is_tried = False
        self._note_files()

    def _note_files(self) -> None:
        """So that a processor that is kept in a notebook follows an edit of its code or weights."""
        if isinstance(self._step, UsersCode):
            self._files |= digests(users_own(self._step.host.files_read() - self._files.keys()))


def processor(
    name: str,
    /,
    *,
    audiogram: GivenHearing | None = None,
    listener: str | None = None,
    fibres: GivenFibres | None = None,
    **settings: Any,
) -> ReadyProcessor:
    """Make a processor to call on signals and arrays.

    Parameters
    ----------
    name
        A built-in processor such as ``"wiener"``, that of a package, or your own function as ``"mine.py:enhance"``.
    audiogram
        What a prescription is fitted to: a name such as ``"N3"``, typed thresholds, a file or a `Hearing`. One
        channel becomes two where the ears differ.
    listener
        Whose audiogram or gain table to take, from a file that holds several.
    fibres
        That listener's counts of nerve fibres, such as ``"7,0,0"``, by which `nerve_aid` chooses its weights.
    **settings
        The processor's parameters. Your own function also takes `rate_hz`, the rate that it was made for, and
        `timeout_s`.

    Returns
    -------
    ReadyProcessor
        Call it as ``wiener(signal)``, or as ``wiener(array, rate_hz=16000)``.
    """
    return ReadyProcessor(name, settings, audiogram, listener, fibres)
