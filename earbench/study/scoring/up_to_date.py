"""Tells that a table of scores is up to date without making the audio again.

A finished table gets a seal: a digest of the table and of all that went into it. Whatever cannot be accounted for
leaves it without one, and then each row is checked against its audio.
"""

import hashlib
import math
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

import earbench
from earbench.errors import EarbenchError
from earbench.evaluation.batch.scores_file import (
    COLUMNS,
    NUMERIC,
    all_columns,
    alone_with_table,
    journal_file,
    read_own_table,
    write_scores,
)
from earbench.evaluation.metrics import Metric, Needs
from earbench.evaluation.scoring.finished_items import FinishedItem
from earbench.evaluation.scoring.output_scorer import Options
from earbench.evaluation.scoring.scene_items import SceneItem
from earbench.files import digest_of, write_whole
from earbench.stimuli.phonemes import phonemes_beside
from earbench.stimuli.processors.base import Processor
from earbench.stimuli.processors.user import ProcessedFolder
from earbench.stimuli.stimulus_cache import outputs_in
from earbench.stimuli.transcripts import transcript_beside
from earbench.stimuli.users_code.host import Host
from earbench.tables import numbers

_Items = Sequence[SceneItem | FinishedItem]
# A metric with any other need may read what the seal does not know of.
_ACCOUNTED_FOR = (
    (Needs.NO_REFERENCE | Needs.SPEECH_AND_NOISE | Needs.NOISE | Needs.WAVEFORM | Needs.WHOLE_SIGNALS)
    | (Needs.LEVEL | Needs.LEVEL_IF_KNOWN | Needs.TWO_EARS | Needs.STEREO)
    | (Needs.AUDIOGRAM | Needs.FIBRES | Needs.PHONEMES | Needs.TRANSCRIPT | Needs.DIGITAL_LEVEL)
)


class Seal:
    """Make it before the scoring, so that a file that changes meanwhile breaks it. It is kept in `cache`."""

    def __init__(
        self, table: Path, cache: Path, items: _Items, metrics: Sequence[Metric], options: Options
    ) -> None:
        self._table, self._file = table, cache / f"{table.stem}.seal"
        self._items, self._metrics, self._inputs = items, metrics, ""
        self.extra_columns = [*items[0].labels, "stimulus_hash"]
        self._outputs_before = self._outputs()
        with suppress(EarbenchError, OSError):
            self._inputs = _Digests().of(
                [items, metrics, options, [_read_by_name(item, metrics) for item in items], _software()]
            )

    def sealed_table(self) -> pd.DataFrame | None:
        """The table as scoring would return it, if nothing has changed since `put_on`."""
        if not (self._inputs and self._file.is_file()):
            return None
        with alone_with_table(self._table):
            is_same = self._file.read_bytes() == self._digest(self._outputs_before)
            return self._read() if is_same and not journal_file(self._table).exists() else None

    def put_on(self, scores: pd.DataFrame) -> None:
        """A table with a row that is to be tried again gets no seal. An SNR in quiet will never have a value."""
        of_noise = [row for metric in self._metrics if Needs.NOISE in metric.needs for row in metric.rows]
        has_no_value = scores["metric"].isin(of_noise) & (scores.get("snr_db") == math.inf)
        if not (self._inputs and ((scores["fingerprint"] != "") | has_no_value).all()):
            return
        outputs = self._outputs()
        if any(not holds and self._outputs_before.get(name, True) for name, holds in outputs.items()):
            return  # A file of the user's was edited during the run.
        # Another command may have come between, and a read-only study caches nothing.
        with suppress(EarbenchError, OSError), alone_with_table(self._table):
            if scores.equals(self._read()):
                write_whole(self._file, self._digest(outputs))

    def _read(self) -> pd.DataFrame | None:
        columns, labels = all_columns(self.extra_columns), {item.name: item.labels for item in self._items}
        if (table := read_own_table(self._table, COLUMNS, columns)) is None:
            return None
        table = table.assign(**{column: numbers(table, column) for column in NUMERIC})
        for label in self._items[0].labels:
            table[label] = [labels.get(name, {}).get(label) for name in table["item"]]
        return write_scores(table.reindex(columns=columns).itertuples(index=False), None, columns)

    def _outputs(self) -> dict[str, bool]:
        """A user's algorithm may be random, so its scores hold only while its output is kept."""
        caches = {r.cache for item in self._items for r in item.renderings.values() if r.condition.foreign}
        return dict(each for cache in sorted(filter(None, caches)) for each in outputs_in(cache).items())

    def _digest(self, outputs: Mapping[str, bool]) -> bytes:
        return _Digests().of([self._inputs, self._table, outputs]).encode()


class _Digests:
    """Digests of objects by all their fields, and of the files that they name by content."""

    def __init__(self) -> None:
        # Scenes share their material and conditions. Each object is held, so that its id stays its own.
        self._known: dict[int, tuple[object, str]] = {}

    def of(self, value: object) -> str:
        if value is None or isinstance(value, str | bytes | int | float | np.generic | Needs | EarbenchError):
            return repr(value)
        if id(value) not in self._known:
            text = repr([type(value).__name__, *map(self.of, _parts(value))])
            self._known[id(value)] = value, hashlib.sha256(text.encode()).hexdigest()
        return self._known[id(value)][1]


def _parts(value: Any) -> Sequence[object]:
    match value:
        case list() | tuple():
            return value
        case Mapping():
            return list(value.items())
        case Path():
            return [str(value.absolute()), value.is_file() and digest_of(value)]
        case np.ndarray():
            return [value.shape, value.dtype.str, value.tobytes()]
        case Metric() if value.needs in _ACCOUNTED_FOR:
            return [value.name, value.version, value.rows, value.optional_rows, value.needs]
        case Metric():
            pass
        case Host():
            return [value.starts_afresh]
        # A package's processor may read anything, and only its output shows that it has changed.
        case _ if not type(value).__module__.startswith("earbench."):
            pass
        case BaseModel():
            own = isinstance(value, Processor) and value.fingerprint()
            settings = {name: getattr(value, name) for name in type(value).model_fields}
            return [own, settings, sorted(value.model_fields_set), value.__pydantic_private__]
        case _ if is_dataclass(value):
            return [getattr(value, field.name) for field in fields(value)]
    raise EarbenchError(f"It is unknown what decides a {type(value).__name__}.")


def _read_by_name(item: SceneItem | FinishedItem, metrics: Sequence[Metric]) -> list[object]:
    """What the scoring looks up in folders."""
    found: list[object] = []
    if item.recording and any(Needs.PHONEMES in metric.needs for metric in metrics):
        found.append((phonemes := phonemes_beside(item.recording)) and phonemes.content_hash())
    if item.recording and any(Needs.TRANSCRIPT in metric.needs for metric in metrics):
        found.append(transcript_beside(item.recording))
    for rendering in item.renderings.values():
        for step in rendering.condition.chain:
            if isinstance(step, ProcessedFolder) and isinstance(item, SceneItem):
                stems = (item.recipe.name + take for take in ("", ".minus", ".hilbert"))
                found += [(file, file.stat().st_mtime_ns) for stem in stems for file in step.files_of(stem)]
                found.append(step.written and sorted(step.written.glob("*.json")))
    return found


def _software() -> list[object]:
    """The state of earbench's own files, and the installed packages with their versions."""
    own = []
    for folder, folders, names in os.walk(Path(earbench.__file__).parent):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        for name in sorted(names):
            status = Path(folder, name).stat()
            own.append(f"{name} {status.st_size} {status.st_mtime_ns}")
    installed = sorted({each.name for folder in sys.path for each in Path(folder).glob("*.dist-info")})
    return [sys.version, own, installed]
