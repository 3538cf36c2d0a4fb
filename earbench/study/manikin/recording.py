"""Measures a study's real devices on a manikin."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from earbench.errors import EarbenchError, suggest
from earbench.evaluation.batch.scores_file import read_own_table
from earbench.listening.calibration import rigs
from earbench.listening.calibration.meter import Operator, Terminal
from earbench.listening.playback.level_policy import LevelPolicy, level_policy
from earbench.listening.playback.recorder import Recorder
from earbench.stimuli.audio_files import UNIT_FULL_SCALE_DB_SPL, write_audio
from earbench.stimuli.signal import Signal
from earbench.study.definition.study import Study
from earbench.study.manikin.exchange import export_takes, import_recordings
from earbench.study.manikin.slots import COLUMNS, Slot, manikin_table, slots_of
from earbench.tables import write_table
from earbench.wording import counted

_OTHER_PLAYER = " To use another player and recorder, add `export_to='FOLDER'`."


def manikin(
    study: str | Path,
    *,
    export_to: str | Path | None = None,
    import_from: str | Path | None = None,
    conditions: Sequence[str] = (),
    again: bool = False,
    rig: str | None = None,
    input_device: str | None = None,
    input_channels: Sequence[int] | None = None,
    full_scale_db_spl: float | None = None,
    operator: Operator | None = None,
) -> pd.DataFrame:
    """Play and record the takes that are still missing; write `manikin.csv` beside the study and return it.

    Parameters
    ----------
    export_to, full_scale_db_spl
        Only write the takes into this new folder, with that level for an RMS of 1; by default 35 dB above the scenes.
    import_from
        Take the recordings from this folder, which has a folder for each condition. Those that pass are kept
        even if others are refused.
    conditions
        Only these; the open ears are "unaided".
    again
        Replace their recordings. The earlier ones are set aside.
    rig
        The name of the loudspeakers' calibration.
    input_device, input_channels
        By default the rig's, or else 1 and 2 of its own device. They count from 1: left and right ear, or one ear.
    operator
        Who fits the devices; by default, standard input.

    Returns
    -------
    pandas.DataFrame
        A row for each condition, noise, SNR and ear, with `benefit_db` over the open ear, or a `problem`.
    """
    if export_to and (import_from or again or input_channels):
        raise EarbenchError(
            "`export_to` only writes the takes. Leave out `import_from`, `again` and `input_channels`."
        )
    if (export_to or import_from) and (rig or input_device):
        raise EarbenchError("`rig` and `input_device` have no effect on files. Leave them out.")
    if full_scale_db_spl is not None and not export_to:
        raise EarbenchError("`full_scale_db_spl` has no effect without `export_to`. Leave it out.")
    if input_channels and not (
        len(set(input_channels)) == len(input_channels) <= 2 and min(input_channels) > 0
    ):
        raise EarbenchError(
            "Give the inputs of the left and the right ear, from 1, as in `input_channels=[1, 2]`."
        )
    opened, operator = Study(study), operator or Terminal()
    slots = slots_of(opened)
    names = list(dict.fromkeys(slot.condition for slot in slots))
    if unknown := [name for name in conditions if name not in names]:
        raise EarbenchError(f"{opened.path} has no device '{unknown[0]}'. {suggest(unknown[0], names)}")
    chosen = [slot for slot in slots if not conditions or slot.condition in conditions]
    if export_to:
        export_takes(opened, chosen, Path(export_to), full_scale_db_spl)
        return manikin_table(slots)
    read_own_table(table_file(opened), COLUMNS)
    refusals = []
    try:
        with FileLock(opened.cache / "manikin.lock", timeout=0):
            try:
                if import_from:
                    keep = partial(_keep, operator)
                    refusals = import_recordings(
                        slots, chosen, Path(import_from), input_channels, again, keep
                    )
                elif wanted := [slot for slot in chosen if again or not slot.file.exists()]:
                    _record(
                        wanted, rig_levels(opened, rig, _OTHER_PLAYER), input_device, input_channels, operator
                    )
            finally:
                write_table(table := manikin_table(slots), table_file(opened))
    except Timeout:
        raise EarbenchError(f"Another `earbench manikin` is at work on {opened.path}. Let it end.") from None
    if refusals:
        heading = f"{counted(len(refusals), 'recording')} refused; any others are kept."
        raise EarbenchError("\n  ".join([heading, *refusals]))
    return table


def table_file(study: Study) -> Path:
    return study.workspace / "manikin.csv"


def rig_levels(study: Study, rig: str | None, other_way: str = "") -> LevelPolicy:
    if rig is None and rigs.current_calibration(rigs.DEFAULT_RIG) is None:
        raise EarbenchError(
            f"Playing needs a calibrated ring. Name one with `rig`, or run `earbench calibrate`.{other_way}"
        )
    listening = study.file.listening
    return level_policy(
        level="calibrated",
        pilot=False,
        device=None,
        rig=rig,
        rate_hz=listening.stated_rate_hz,
        ceiling_db_spl=listening.ceiling_db_spl,
        discomfort_db_spl=None,
    )


def _record(
    slots: Sequence[Slot],
    levels: LevelPolicy,
    input_device: str | None,
    input_channels: Sequence[int] | None,
    operator: Operator,
) -> None:
    recorder = Recorder(levels, input_device, input_channels)
    # So that a rig that does not fit is refused before anyone has fitted an aid.
    levels.check(next(slots[0].takes.parts()))
    for notice in levels.notices():
        operator.tell(notice)
    source = f"recorded on the rig '{levels.rig}'"
    facts = {
        "levels": levels.facts(),
        "input": recorder.input_name,
        "input_channels": recorder.input_channels,
    }
    for condition, own in (
        (name, list(group)) for name, group in groupby(slots, lambda slot: slot.condition)
    ):
        minutes = sum(slot.takes.series.duration_s for slot in own) / 60
        if not _is_fitted(operator, f"\n{condition}: {own[0].device}\nIt takes {minutes:.1f} minutes."):
            continue
        for slot in own:
            slot.set_aside()  # all at once, so that an interruption cannot leave two fittings mixed
        for slot in own:
            operator.tell(f"Playing {slot.takes.title}. Keep quiet until the closing burst; Ctrl+C stops.")
            recording = recorder.record(slot.takes.parts())
            try:
                _keep(operator, slot, recording, source, **facts)
            except EarbenchError as error:
                write_audio(file := slot.unused_file("refused"), recording, UNIT_FULL_SCALE_DB_SPL)
                raise EarbenchError(
                    f"The recording of {condition}, {slot.takes.title}, is refused: {error}\n"
                    f"It lies in {file}. The same command, without `again`, goes on from here."
                ) from error


def _is_fitted(operator: Operator, instruction: str) -> bool:
    operator.tell(instruction)
    while True:
        try:
            answer = operator.ask("Press Enter when that is done, or type 'skip':").casefold()
        except EarbenchError:
            raise EarbenchError("Nobody confirmed the device. The same command goes on from here.") from None
        if answer in ("", "skip"):
            return not answer


def _keep(operator: Operator, slot: Slot, recording: Signal, source: str, **facts: Any) -> None:
    readings = slot.keep(recording, source, **facts)
    snrs = ", ".join(f"{reading.ear} {reading.sii_snr_db:z.1f} dB" for reading in readings)
    operator.tell(f"{slot.condition}, {slot.takes.title}: {snrs}; drift {readings[0].drift_ppm:z.1f} ppm.")
    for note in dict.fromkeys(reading.note for reading in readings if reading.note):
        operator.tell(f"  Caution: {note}")
