"""Compression after a table that the user exports, such as one of NAL-NL2 or DSL."""

import hashlib
from typing import Any, Literal, Self

import numpy as np
from pydantic import PrivateAttr

from earbench.errors import EarbenchError, listing
from earbench.stimuli.audiogram import Hearing
from earbench.stimuli.audiogram_input import is_standard_name, read_hearing
from earbench.stimuli.filter_bank import FilterBank
from earbench.stimuli.processors.base import STAND_IN
from earbench.stimuli.processors.compressor import Compressor
from earbench.stimuli.processors.fitted import (
    EARS,
    HIGHEST_AIDED_HZ,
    Ear,
    EarGains,
    aided_share,
    on_log_frequency,
)
from earbench.stimuli.processors.gain_table_file import EarTable, read_gain_table
from earbench.stimuli.processors.references import SPEECH_DB_SPL
from earbench.stimuli.settings import UsersFile
from earbench.stimuli.signal import Samples

_NO_GAIN = EarTable((1000.0,), (SPEECH_DB_SPL,), ((0.0,),))


class GainTable(Compressor):
    """Insertion gains by frequency and input level, for each listener and ear."""

    name = "gain_table"

    file: UsersFile
    levels_of: Literal["speech", "channel"] = "speech"
    """Whether the table's input levels are those of speech as a whole, or those within one channel."""
    listener: str | None = None
    """Take this listener's rows, whoever is listening."""

    _tables: dict[str, dict[str, EarTable]] = PrivateAttr()
    _listening: str | None = PrivateAttr(None)

    def model_post_init(self, context: Any) -> None:
        self._tables = read_gain_table(self.file)

    @property
    def needs_hearing(self) -> bool:  # type: ignore[override]
        return self.listener is None and "" not in self._tables

    def fitted_to(self, hearing: Hearing, listener: str | None = None) -> Self:
        fitted = self.model_copy()
        fitted._listening = listener
        if listener == STAND_IN:
            standard = filter(is_standard_name, self._tables)
            fitted._listening = next(
                (name for name in standard if read_hearing(name).ears == hearing.ears), STAND_IN
            )
        return fitted

    @property
    def lacking(self) -> str:
        if self.needs_hearing and self._listening == STAND_IN:
            return (
                f"{self.file.name} holds each listener's own gains, and a stand-in gets nobody's. Enrol the "
                "listeners, or add rows for a listener who is called after a standard audiogram, such as N3."
            )
        return ""

    def fingerprint(self) -> str:
        # Not the whole file, which grows as listeners join a running study.
        unfitted = self.needs_hearing and self._listening is None
        gains = "" if unfitted else repr(sorted(self._ears().items()))
        settings = self.model_dump_json(exclude={"file"})
        return f"{self.name} {self.version} {settings} {hashlib.sha256(gains.encode()).hexdigest()}"

    def ears_alike(self) -> bool:
        return self._ears().get("left") == self._ears().get("right")

    def start_ear(self, bank: FilterBank, ear: Ear) -> EarGains:
        table = self._ears().get(ear)
        if table is None:
            raise EarbenchError(
                f"{self.file} has no gains for the {ear} ear. Add them; for an unaided ear, write gains of 0."
            )
        share = aided_share(bank, max(HIGHEST_AIDED_HZ, table.frequencies_hz[-1]))

        def prescription(above_speech_db: Samples, speech_db_spl: Samples) -> Samples:
            levels_db_spl, gains_db = _extended(table, bank.frequencies_hz)
            zero_db_spl = SPEECH_DB_SPL if self.levels_of == "speech" else speech_db_spl
            wanted_db_spl = np.broadcast_to(above_speech_db + zero_db_spl, (len(above_speech_db), len(share)))
            pairs = zip(wanted_db_spl.T, gains_db.T, strict=True)
            return share * np.stack([np.interp(at, levels_db_spl, curve) for at, curve in pairs], axis=1)

        return self.compress(bank, prescription)

    def _ears(self) -> dict[str, EarTable]:
        wanted = self.listener or self._listening
        if self.lacking:
            return dict.fromkeys(EARS, _NO_GAIN)
        if "" in self._tables or (wanted is None and len(self._tables) == 1):
            return next(iter(self._tables.values()))
        known = listing(self._tables, 30)
        if wanted is None:
            raise EarbenchError(f"{self.file} holds the listeners {known}. Say which one, with 'listener'.")
        alike = [name for name in self._tables if name.casefold() == wanted.casefold()]
        if wanted not in alike and len(alike) != 1:
            raise EarbenchError(
                f"{self.file} has no gains for listener {wanted}, only for {known}. Add them."
            )
        return self._tables[wanted if wanted in alike else alike[0]]


def _extended(table: EarTable, frequencies_hz: Samples) -> tuple[Samples, Samples]:
    """Levels, and gains (levels, bins). Past the highest level the last compression goes on, down to no gain."""
    levels_db_spl = np.array(table.levels_db_spl)
    gains_db = np.stack(
        [on_log_frequency(frequencies_hz, table.frequencies_hz, row) for row in table.gains_db]
    )
    if len(levels_db_spl) == 1:
        return levels_db_spl, gains_db
    slope = np.clip((gains_db[-1] - gains_db[-2]) / (levels_db_spl[-1] - levels_db_spl[-2]), -1, 0)
    further_db = np.arange(1.0, 101)
    beyond_db = np.maximum(gains_db[-1] + further_db[:, None] * slope, np.minimum(gains_db[-1], 0))
    return np.r_[levels_db_spl, levels_db_spl[-1] + further_db], np.vstack([gains_db, beyond_db])
