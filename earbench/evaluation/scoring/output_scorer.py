"""One output's scores: for each channel, for each ear of a listener, or for both ears together."""

import hashlib
import json
import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from earbench.errors import EarbenchError
from earbench.evaluation.metrics import BETTER_EAR, BINAURAL, EARS, Metric, Needs
from earbench.evaluation.pairs import Reading, Takes, check_reference, check_sound, once_per_signal
from earbench.evaluation.scoring.items import Inversion, Item, Output
from earbench.evaluation.scoring.pairing import Pairing, channel_names, unpaired
from earbench.stimuli.audio_files import UNIT_FULL_SCALE_DB_SPL
from earbench.stimuli.audiogram import Audiogram, Hearing
from earbench.stimuli.fibres import NORMAL_FIBRES, Fibres
from earbench.stimuli.phonemes import Phonemes, phonemes_beside
from earbench.stimuli.signal import Signal
from earbench.stimuli.transcripts import transcript_beside

Row = dict[str, Any]
Result = dict[str, Row]
"""What one computation gives: the cells of each of a metric's rows, by name."""

# Raise this with any change to alignment or pairing that moves scores, so that stored ones are redone.
_PAIRING_REVISION = 3
_AT_LEVEL = Needs.LEVEL | Needs.LEVEL_IF_KNOWN


@dataclass(frozen=True)
class Options:
    """All that decides a score, beside the audio, the audiogram and the metric.

    `full_scale_db_spl` is for audio that was read without a calibration.
    """

    align: bool = True
    full_scale_db_spl: float | None = None


class ReferenceWork:
    """What all outputs of one item share: the reference, and every result so far, by its fingerprint."""

    def __init__(self, item: Item, options: Options, finished: Iterable[Row]) -> None:
        self._item, self.options = item, options
        self.results: dict[str, Result] = {}
        self.earlier: dict[str, Result] = {}
        for row in finished:
            cells = {column: row[column] for column in ("value", "delay_ms", "note")}
            self.earlier.setdefault(row["fingerprint"], {})[row["metric"]] = cells
        gain_db = (options.full_scale_db_spl or 0) - UNIT_FULL_SCALE_DB_SPL
        self.calibrated = once_per_signal(lambda signal: signal.amplified(gain_db))

    @cached_property
    def loaded(self) -> Signal | str:
        """The reference, or why there is none. It is read only if a metric needs it."""
        try:
            return self._item.reference()
        except Exception as error:
            return problem_of(error)

    @property
    def reference(self) -> Signal:
        if isinstance(self.loaded, str):
            raise EarbenchError(self.loaded)
        return self.loaded

    @cached_property
    def hash(self) -> str:
        return self.reference.content_hash()

    @cached_property
    def phonemes(self) -> Phonemes | None:
        return phonemes_beside(self._item.recording) if self._item.recording else None

    @cached_property
    def transcript(self) -> str | None:
        return transcript_beside(self._item.recording) if self._item.recording else None


class OutputScorer:
    """Prepares only what the results that are not yet known need. `audience` are all who hear this output."""

    def __init__(self, work: ReferenceWork, output: Output, audience: Sequence[Hearing]) -> None:
        self._work, self.output, self._audience = work, output, audience
        self._takes: dict[int, list[Takes]] = {}

    def results(self, metric: Metric, hearing: Hearing | None) -> dict[str, Result]:
        """Return the result for each channel of the table. A failure is a result with a `problem`."""
        signal = self.output.signal
        reference = signal if Needs.NO_REFERENCE in metric.needs else self._work.reference
        channels = channel_names(reference, signal)
        if not metric.needs & (Needs.AUDIOGRAM | Needs.TWO_EARS):
            return {name: self._result(metric, index) for index, name in enumerate(channels)}
        if len(channels) > len(EARS):
            raise EarbenchError(
                f"{metric.name} cannot tell which ear each of {len(channels)} channels belongs to. "
                "Give one channel, or two (left, right)."
            )
        for what, side in (("reference", reference), ("processed signal", signal)):
            if Needs.STEREO in metric.needs and len(side.channels) == 1:
                raise EarbenchError(
                    f"{metric.name} needs two channels, left and right, and the {what} has one. "
                    "Give the sound at both ears (in a study, add a [layout]), or use stoi."
                )
        audiograms: tuple[Audiogram, ...] = ()
        fibres = hearing.fibres if hearing and Needs.FIBRES in metric.needs else NORMAL_FIBRES
        if Needs.AUDIOGRAM in metric.needs:
            if hearing is None:
                raise EarbenchError(f"{metric.name} needs an audiogram, and this listener has none.")
            if self._before_hearing_loss:
                return self._before_hearing_loss.results(metric, hearing)
            audiograms = hearing.left, hearing.right
        if Needs.TWO_EARS in metric.needs:
            return {BINAURAL: self._result(metric, None, audiograms, fibres)}
        ears = {
            ear: self._result(metric, index % len(channels), (audiograms[index],), fibres)
            for index, ear in enumerate(EARS)
        }
        return ears | {BETTER_EAR: _better_ear(metric, ears)} if BETTER_EAR in metric.channels(()) else ears

    def _result(
        self,
        metric: Metric,
        channel: int | None,
        audiograms: tuple[Audiogram, ...] = (),
        fibres: Fibres = NORMAL_FIBRES,
    ) -> Result:
        """A fingerprint names no listener or condition, so all that hear the same share one computation."""
        work = self._work
        try:
            fingerprint = self._fingerprint(metric, channel, audiograms, fibres)
            if fingerprint not in work.results:
                earlier = work.earlier.get(fingerprint, {})
                # A metric's rows come from one computation, so a missing one means doing them all.
                is_whole = set(metric.required_rows) <= earlier.keys() <= metric.rows.keys()
                work.results[fingerprint] = (
                    earlier if is_whole else self._computed(metric, channel, audiograms, fibres)
                )
        # A user's code may well call sys.exit.
        except (Exception, SystemExit) as error:
            return failure(metric, problem_of(error))
        provenance = {"version": metric.version, "fingerprint": fingerprint}
        return {name: provenance | cells for name, cells in work.results[fingerprint].items()}

    def _fingerprint(
        self, metric: Metric, channel: int | None, audiograms: tuple[Audiogram, ...], fibres: Fibres
    ) -> str:
        options = self._work.options
        level = options.full_scale_db_spl if metric.needs & _AT_LEVEL else None
        parts = [
            None if self._is_alone(metric) else self._work.hash,
            *self._audio,
            self._inversion.hashes if Needs.SPEECH_AND_NOISE in metric.needs else (),
            channel,
            [[np.array(values, float).tolist() for values in vars(ear).values()] for ear in audiograms],
            metric.name,
            metric.version,
            options.align,
            None if level is None else float(level),
        ]
        if Needs.FIBRES in metric.needs:
            parts.append(str(fibres))
        if Needs.PHONEMES in metric.needs and self._work.phonemes:
            parts.append(self._work.phonemes.content_hash())
        if Needs.DIGITAL_LEVEL in metric.needs:
            parts.append(self.output.in_pascals)
        if Needs.TRANSCRIPT in metric.needs:
            parts.append(self._work.transcript)
        return hashlib.sha256(json.dumps([_PAIRING_REVISION, *parts]).encode()).hexdigest()[:24]

    def _computed(
        self, metric: Metric, channel: int | None, audiograms: tuple[Audiogram, ...], fibres: Fibres
    ) -> Result:
        if self._is_alone(metric):
            paired = unpaired(self.output, channel)
        else:
            paired = self._pairing.paired(channel, metric.needs)
        pair, delay = paired.pair, paired.delay_samples
        if Needs.NO_REFERENCE in metric.needs:
            check_sound(pair.processed, "The processed signal")
        else:
            check_reference(pair.reference)
            check_sound(pair.processed, "The processed signal")
            check_reference(pair.overlap[0])
        if Needs.NOISE in metric.needs and self._inversion.in_quiet:
            raise EarbenchError("A scene in quiet has no noise, and so no SNR.")
        if Needs.SPEECH_AND_NOISE in metric.needs:
            takes = self._takes_at(delay or 0)
            pair = replace(pair, takes=takes[(channel or 0) % len(takes)])
        if metric.needs & _AT_LEVEL and self._work.options.full_scale_db_spl is not None:
            at_level = self._work.calibrated
            pair = replace(pair, reference=at_level(pair.reference), processed=at_level(pair.processed))
        if Needs.FIBRES in metric.needs:
            others = (one.fibres for one in self._audience if set(audiograms) <= {one.left, one.right})
            pair = replace(pair, fibres=fibres, other_fibres=tuple(others))
        if Needs.PHONEMES in metric.needs:
            pair = replace(pair, phonemes=self._work.phonemes)
        if Needs.DIGITAL_LEVEL in metric.needs:
            pair = replace(pair, in_pascals=self.output.in_pascals)
        if Needs.TRANSCRIPT in metric.needs:
            pair = replace(pair, transcript=self._work.transcript)
        readings = metric.compute(replace(pair, audiograms=audiograms) if audiograms else pair)
        names = {reading.row for reading in readings}
        if metric.name not in names or names - metric.rows.keys():
            raise EarbenchError(f"{metric.name} gave the rows {sorted(names)}, not those that it declares.")
        delay_ms = None if delay is None else 1000 * delay / self.output.signal.rate_hz
        return {reading.row: _cells(reading, delay_ms, paired.notes) for reading in readings}

    def _is_alone(self, metric: Metric) -> bool:
        """A file is then scored whole. A scene still has its speech found, to leave out the lead-in."""
        return Needs.NO_REFERENCE in metric.needs and self.output.fed is None

    @cached_property
    def _audio(self) -> list[object]:
        output = self.output
        fed = output.fed and output.fed.content_hash()
        return [
            output.signal.content_hash(),
            fed,
            output.start,
            output.declared_delay_samples,
            output.delay_is_exact,
            *output.notes,
        ]

    @cached_property
    def _before_hearing_loss(self) -> "OutputScorer | None":
        make = self.output.before_hearing_loss
        return OutputScorer(self._work, make(), self._audience) if make else None

    @cached_property
    def _pairing(self) -> Pairing:
        return Pairing(self._work.reference, self.output, align=self._work.options.align)

    @cached_property
    def _inversion(self) -> Inversion:
        if self.output.inversion is None:
            raise EarbenchError(
                "This metric needs the speech and the noise apart, and a file holds them mixed."
            )
        return self.output.inversion()

    def _takes_at(self, delay: int) -> list[Takes]:
        if delay not in self._takes:
            self._takes[delay] = self._inversion.takes_at_delay(delay)
        return self._takes[delay]


def failure(metric: Metric, problem: str) -> Result:
    return {name: {"problem": problem} for name in metric.required_rows}


def problem_of(error: BaseException) -> str:
    text = str(error) if isinstance(error, EarbenchError) else f"{type(error).__name__}: {error}"
    return storable(" ".join(text.split()))


def storable(text: str) -> str:
    """Spell text as a table gives it back, with the bytes of a file name that is not UTF-8 written out."""
    return unicodedata.normalize("NFC", text.encode(errors="backslashreplace").decode())


def _better_ear(metric: Metric, ears: Mapping[str, Result]) -> Result:
    """An ear without a score may have been the better one, so the other does not stand in for it."""
    for ear, result in ears.items():
        if problem := result[metric.name].get("problem"):
            return failure(metric, f"The {ear} ear has no score. {problem}")
    best = max if metric.rows[metric.name].higher_is_better else min
    return best(ears.values(), key=lambda result: result[metric.name]["value"])


def _cells(reading: Reading, delay_ms: float | None, notes: list[str]) -> Row:
    if not math.isfinite(reading.value):
        raise EarbenchError(f"{reading.row} came out as {reading.value}. Listen to both signals.")
    note = " ".join([*notes, reading.note]).strip()
    return {"value": float(reading.value), "delay_ms": delay_ms, "note": note} | (
        {} if reading.may_be_kept else {"fingerprint": ""}
    )
