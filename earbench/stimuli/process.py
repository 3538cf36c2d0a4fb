"""Process files without a study."""

import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from earbench.errors import EarbenchError, listing
from earbench.progress import with_progress
from earbench.stimuli.audio_files import (
    AUDIO_SUFFIXES,
    find_audio,
    only_file,
    read_audio,
    write_audio,
)
from earbench.stimuli.audiogram_input import GivenHearing
from earbench.stimuli.fibres import GivenFibres
from earbench.stimuli.processors.registry import SET_HINT
from earbench.stimuli.ready_processor import ReadyProcessor
from earbench.stimuli.signal import db_spl_of


class AboveFullScaleWarning(UserWarning):
    """A float WAV file was written whole, but a player would clip it."""


def process(
    source: str | Path,
    target: str | Path,
    processor: str,
    settings: Mapping[str, object] | None = None,
    *,
    audiogram: GivenHearing | None = None,
    listener: str | None = None,
    fibres: GivenFibres | None = None,
    full_scale_db_spl: float | None = None,
    overwrite: bool = False,
) -> dict[str, str]:
    """Pass a file, or a folder of files, through one processor.

    The output has the input's length, rate and calibration, with the processor's delay left in. A folder's
    files are written as float WAV under their relative names.

    Parameters
    ----------
    source, target
        Two files or two folders.
    processor, settings
        A processor's name, or your own function as ``"mine.py:enhance"``, and its parameters.
    audiogram
        A name such as `N3`, typed thresholds or a file, for a processor that is fitted. One channel becomes
        two where the ears differ.
    listener
        Whose audiogram or gain table to take, from a file that holds several.
    fibres
        That listener's counts of nerve fibres, such as ``"7,0,0"``, by which `nerve_aid` chooses its weights.
    full_scale_db_spl
        The level of a signal whose RMS is 1. A processor that depends on level requires it.
    overwrite
        Replace output files that exist. Without it, nothing is written if one does.

    Returns
    -------
    dict
        The problem of each item that failed; empty if all were written.
    """
    source, target = Path(source), Path(target)
    ready = ReadyProcessor(processor, settings or {}, audiogram, listener, fibres, SET_HINT)
    step, calibration_db_spl = ready.fitted(), ready.calibration_db_spl(full_scale_db_spl)
    items = find_audio(source)
    outputs = _output_files(source, target, items)
    if not overwrite and (existing := [file for file in outputs.values() if file.exists()]):
        raise EarbenchError(
            f"This would replace {listing(existing, 3)}. Write to another place, or add `overwrite=True`."
        )
    problems, peak_pascals = {}, 0.0
    for item in with_progress(items, "Processing"):
        try:
            file = only_file(items[item])
            signal = read_audio(file, calibration_db_spl)
            if not signal.sample_count:
                raise EarbenchError(f"{file} holds no samples. Check what produced it.")
            if not np.isfinite(signal.pascals).all():
                raise EarbenchError(f"{file} holds NaN or infinity. Check what produced it.")
            output = ready.run(step, signal, is_calibrated=full_scale_db_spl is not None)
            write_audio(outputs[item], output, calibration_db_spl)
            peak_pascals = np.max(np.abs(output.pascals), initial=peak_pascals)
        except EarbenchError as error:
            if source.is_file():
                raise
            problems[item] = str(error)
    if (excess_db := db_spl_of(peak_pascals) - calibration_db_spl) > 0.01:
        warnings.warn(
            f"The output peaks {excess_db:.1f} dB above full scale. It is written whole, as float WAV, but "
            "a player or a conversion to integers would clip it.",
            AboveFullScaleWarning,
            stacklevel=2,
        )
    return problems


def _output_files(source: Path, target: Path, items: dict[str, list[Path]]) -> dict[str, Path]:
    if source.is_dir() and target.resolve().is_relative_to(source.resolve()):
        raise EarbenchError(f"{target} lies in the input folder {source}. Write to another folder.")
    if source.is_dir() and target.suffix.lower() in AUDIO_SUFFIXES and not target.is_dir():
        raise EarbenchError(
            f"{source} is a folder, but {target} names a file. Give two folders or two files."
        )
    one_file = source.is_file() and target.suffix and not target.is_dir()
    outputs = {item: target if one_file else target / f"{item}.wav" for item in items}
    inputs = {file.resolve() for files in items.values() for file in files}
    for output in outputs.values():
        if output.resolve() in inputs:
            raise EarbenchError(f"{output} is an input, and would be lost. Write to another place.")
    return outputs
