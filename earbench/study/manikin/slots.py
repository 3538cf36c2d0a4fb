"""A study's manikin recordings, each with a record of how it was made, and the table that follows from them."""

import glob
import json
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from earbench import __version__
from earbench.analysis.report.wording import joined
from earbench.analysis.results import ManikinResults
from earbench.errors import EarbenchError
from earbench.evaluation.inversion.series_snr import EarReading, measure_series
from earbench.files import digest_of, write_whole
from earbench.stimuli.audio_files import UNIT_FULL_SCALE_DB_SPL, read_audio, write_audio
from earbench.stimuli.signal import Signal
from earbench.study.definition.study import Study
from earbench.study.manikin.played_takes import PlayedTakes, devices_of, file_name, takes_of

_READ = [field.name for field in fields(EarReading)]
COLUMNS = (
    *("condition", "noise", "snr_db", "ear", "benefit_db"),
    *(*_READ[1:], "problem", "recording", "stored", "source"),
)


@dataclass(frozen=True, eq=False)
class Slot:
    """The place of one condition's recording of one series."""

    study: Study
    condition: str
    device: str
    takes: PlayedTakes

    @property
    def file(self) -> Path:
        return recordings_folder(self.study) / file_name(self.condition) / self.takes.file_name

    def measure(self, recording: Signal) -> list[EarReading]:
        return measure_series(recording, self.takes.series, self.takes.rate_hz)

    def recording(self) -> Signal:
        return read_audio(self.file, UNIT_FULL_SCALE_DB_SPL)

    def keep(self, recording: Signal, source: str, **facts: Any) -> list[EarReading]:
        """Store a recording that passes the checks, and return its readings. An earlier one is set aside."""
        readings = self.measure(recording)
        self.set_aside()
        write_audio(self.file, recording, UNIT_FULL_SCALE_DB_SPL)
        record = {
            "stored": datetime.now().astimezone().isoformat(timespec="seconds"),
            "device": self.device,
            "source": source,
            **facts,
            "measured": self._stamp(),
            "readings": list(map(asdict, readings)),
        }
        write_whole(self.file.with_suffix(".json"), json.dumps(record, indent=1))
        return readings

    def set_aside(self) -> None:
        if self.file.exists():
            earlier = self.unused_file("earlier")
            for suffix in (".wav", ".json"):
                if self.file.with_suffix(suffix).exists():
                    self.file.with_suffix(suffix).rename(earlier.with_suffix(suffix))

    def unused_file(self, folder: str) -> Path:
        (self.file.parent / folder).mkdir(parents=True, exist_ok=True)
        files = (self.file.parent / folder / f"{self.file.stem}_{number}.wav" for number in count(1))
        return next(file for file in files if not file.exists())

    def rows(self) -> list[dict[str, Any]]:
        """A row for each ear, or one with the problem."""
        labels = {
            "condition": self.condition,
            "noise": self.takes.labels["noise"],
            "snr_db": self.takes.snr_db,
        }
        if not self.file.exists():
            older = any(self.file.parent.glob(f"{glob.escape(self.takes.stem)}_*.wav"))
            problem = "Recorded for another version of the scenes. Record it again."
            return [labels | {"problem": problem if older else "Not recorded yet."}]
        labels["recording"] = self.file.relative_to(self.study.workspace).as_posix()
        kept = self.file.with_suffix(".json")
        try:
            record = json.loads(kept.read_bytes()) if kept.is_file() else {}
            is_current = record.get("measured") == self._stamp()
            readings = record["readings"] if is_current else list(map(asdict, self.measure(self.recording())))
        except json.JSONDecodeError:
            return [labels | {"problem": f"{kept} is damaged. Restore it, or move it away."}]
        except EarbenchError as error:
            return [labels | {"problem": f"Refused: {error}"}]
        if record.get("device", self.device) != self.device:
            changed = (
                f"It was recorded as “{record['device']}”. If that was another device, use `again=True`."
            )
            readings = [reading | {"note": f"{reading['note']} {changed}".strip()} for reading in readings]
        return [labels | {key: record.get(key) for key in ("stored", "source")} | row for row in readings]

    def _stamp(self) -> list[str]:
        """Stored readings hold while this does."""
        return [__version__, digest_of(self.file)]


def recordings_folder(study: Study) -> Path:
    return study.data / "manikin"


def slots_of(study: Study) -> list[Slot]:
    """Condition by condition, the open ears first."""
    devices, all_takes = devices_of(study), takes_of(study)
    return [Slot(study, name, device, takes) for name, device in devices.items() for takes in all_takes]


def manikin_table(slots: list[Slot]) -> pd.DataFrame:
    """Every reading, with its benefit over the open ear of the same side in the same scene."""
    table = pd.DataFrame([row for slot in slots for row in slot.rows()], columns=COLUMNS)
    texts = ["ear", "note", "problem", "recording", "stored", "source"]
    table[texts] = table[texts].astype(object).where(table[texts].notna(), "")
    keys = ["noise", "snr_db", "ear"]
    unaided = table.loc[table["condition"] == slots[0].condition, [*keys, "sii_snr_db"]]
    table["benefit_db"] = table["sii_snr_db"] - table[keys].merge(unaided, "left")["sii_snr_db"]
    unmatched = table["benefit_db"].isna() & (table["problem"] == "")
    table.loc[unmatched, "problem"] = f"No benefit: '{slots[0].condition}' has no recording of this ear."
    return table


def manikin_for_report(study: Study) -> ManikinResults | None:
    """None until something has been recorded."""
    has_devices = any(condition.device for condition in study.conditions.values())
    if not (has_devices and any(recordings_folder(study).glob("*/*.wav"))):
        return None
    slots = slots_of(study)
    series, scenes = slots[0].takes.series, study.file.scenes
    speech = "synthetic speech" if study.speech_is_synthetic else "speech"
    noises = joined(dict.fromkeys(str(slot.takes.labels["noise"]) for slot in slots), "or")
    setting = (
        f"Each take held {series.measured_s:.1f} s of continuous {speech} in {noises}, after {series.settle_s:g} s "
        f"of the same for the aids to settle. The {scenes.level_of} was at {scenes.level_db_spl:g} dB SPL; "
        "speech levels leave out pauses (after ITU-T P.56)."
    )
    return ManikinResults(manikin_table(slots), slots[0].condition, setting)
