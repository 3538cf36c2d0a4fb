"""When each class of phoneme is spoken in a recording, from a TIMIT `.phn` file or a Praat TextGrid beside it."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earbench.errors import EarbenchError, listing
from earbench.stimuli.audio_files import file_beside, open_audio
from earbench.stimuli.signal import Samples
from earbench.text_files import read_text

# ARPAbet, with TIMIT's further labels.
_LABELS = {
    "vowel": "aa ae ah ao aw ay eh er ey ih iy ow oy uh uw ax ix axr ax-h ux",
    "stop": "b d g p t k dx q bcl dcl gcl pcl tcl kcl",
    "affricate": "ch jh",
    "fricative": "f v th dh s z sh zh",
    "nasal": "m n ng em en eng nx",
    "approximant": "l r w y hh el hv",
}
CLASSES = tuple(_LABELS)
_NO_CLASS = len(CLASSES)
_CLASS_OF = {
    **{label: place for place, name in enumerate(CLASSES) for label in (name, *_LABELS[name].split())},
    **dict.fromkeys(("", "sil", "h#", "pau", "epi", "sp", "spn", "none"), _NO_CLASS),
}
_SUFFIXES = (".phn", ".PHN", ".TextGrid", ".textgrid", ".Textgrid", ".TEXTGRID")
_TIMIT_RATE_HZ = 16_000
_MOST_BYTES = 10_000_000
_OVERHANG_S = 0.05
# Praat reads only the texts and the free-standing numbers, which makes its long and short formats one.
_PRAAT_TOKEN = re.compile(r'"((?:[^"]|"")*)"|(?<![^\s=])(-?\d*\.?\d+(?:[eE][+-]?\d+)?)(?!\S)')


class _Segment(NamedTuple):
    start_s: float
    stop_s: float
    label: str


@dataclass(frozen=True, eq=False)
class Phonemes:
    """Segments in order of time. `classes` are places in `CLASSES`, or one past its end for a pause."""

    starts_s: Samples
    stops_s: Samples
    classes: np.ndarray

    def classes_at(self, times_s: Samples) -> np.ndarray:
        latest = np.searchsorted(self.starts_s, times_s, side="right") - 1
        return np.where((latest >= 0) & (times_s < self.stops_s[latest]), self.classes[latest], _NO_CLASS)

    def content_hash(self) -> str:
        return hashlib.sha256(
            np.array([self.starts_s, self.stops_s, self.classes], "<f8").tobytes()
        ).hexdigest()


def phonemes_beside(recording: Path) -> Phonemes | None:
    """Read the file that has the recording's name and another extension, if there is one."""
    if not (file := file_beside(recording, _SUFFIXES, "phonemes")):
        return None
    with open_audio(recording) as audio:
        return read_phonemes(file, audio.samplerate, audio.frames / audio.samplerate)


def read_phonemes(file: Path, rate_hz: int, duration_s: float) -> Phonemes:
    """`rate_hz` and `duration_s` are the recording's."""
    if file.stat().st_size > _MOST_BYTES:
        raise EarbenchError(f"{file} is larger than {_MOST_BYTES / 1e6:g} MB. Check that it holds phonemes.")
    text = read_text(file, "Save it with the encoding UTF-8.")
    is_timit = file.suffix.casefold() == ".phn"
    segments = sorted(_of_timit(text, file, rate_hz, duration_s) if is_timit else _of_praat(text, file))
    if unknown := _unknown_labels(segments):
        raise EarbenchError(
            f"{file} has labels that are not ARPAbet: {listing(unknown)}. Replace them with ARPAbet, or with their "
            f"classes: {', '.join(CLASSES)} or none."
        )
    starts_s, stops_s = np.array([segment[:2] for segment in segments]).T
    if (is_wrong := (stops_s < starts_s) | (np.r_[0, stops_s[:-1]] > starts_s + 1e-6)).any():
        raise EarbenchError(
            f"{file}: the segment at {starts_s[is_wrong][0]:.3f} s overlaps another, or ends before it starts. Mend it."
        )
    if stops_s[-1] > duration_s + _OVERHANG_S:
        raise EarbenchError(
            f"{file} runs to {stops_s[-1]:.2f} s, but its recording lasts {duration_s:.2f} s. Check that they belong "
            "together."
        )
    return Phonemes(starts_s, stops_s, np.array([_CLASS_OF[_plain(segment.label)] for segment in segments]))


def _plain(label: str) -> str:
    return label.strip().casefold().rstrip("012")  # The digits mark stress.


def _unknown_labels(segments: list[_Segment]) -> list[str]:
    return list(dict.fromkeys(each.label for each in segments if _plain(each.label) not in _CLASS_OF))


def _of_timit(text: str, file: Path, rate_hz: int, duration_s: float) -> list[_Segment]:
    rows = []
    for number, line in enumerate(text.splitlines(), start=1):
        if found := re.fullmatch(r"\s*(\d{1,12})[\s,;]+(\d{1,12})[\s,;]+(\S+)\s*", line):
            rows.append((int(found[1]), int(found[2]), found[3]))
        elif line.strip():
            raise EarbenchError(
                f"{file}, line {number}: write a phoneme's first sample, its end and its label, as in '8640 9760 ah'."
            )
    if not rows:
        raise EarbenchError(f"{file} holds no phonemes. Fill it, or remove it.")
    # A recording that was resampled keeps TIMIT's numbers, and one that was labelled anew has its own.
    end = max(stop for _, stop, _ in rows)
    rates_hz = [hz for hz in {rate_hz, _TIMIT_RATE_HZ} if end / hz <= duration_s + _OVERHANG_S] or [rate_hz]
    if len(rates_hz) > 1:
        rates_hz = [hz for hz in rates_hz if end / hz >= 0.95 * duration_s][:1]
    if not rates_hz:
        raise EarbenchError(
            f"{file} may count samples at {_TIMIT_RATE_HZ} or at {rate_hz} Hz. Add a last line with the label sil, "
            "which runs to the recording's end."
        )
    return [_Segment(start / rates_hz[0], stop / rates_hz[0], label) for start, stop, label in rows]


def _of_praat(text: str, file: Path) -> list[_Segment]:
    tokens = (found[1] if found[2] is None else found[2] for found in _PRAAT_TOKEN.finditer(text))
    try:
        tiers = {name: segments for name, segments in _interval_tiers(tokens) if segments}
    except (ValueError, RuntimeError):  # The second is how a generator ends that runs out of tokens.
        raise EarbenchError(
            f"{file} is not a whole TextGrid. In Praat, choose 'Save as text file'."
        ) from None
    named = [name for name in tiers if re.search(r"(?i)phon|^phn$|^segment", name)]
    fitting = (
        named or [name for name, segments in tiers.items() if not _unknown_labels(segments)] or list(tiers)
    )
    if len(fitting) != 1:
        raise EarbenchError(
            f"{file} has the interval tiers {listing(tiers) or 'none'}. Give exactly one tier the name 'phones'."
        )
    return tiers[fitting[0]]


def _interval_tiers(tokens: Iterator[str]) -> Iterator[tuple[str, list[_Segment]]]:
    _, kind, _, _, tier_count = (next(tokens) for _ in range(5))
    if kind != "TextGrid":
        raise ValueError(kind)
    for _ in range(int(tier_count)):
        kind, name, _, _, count = (next(tokens) for _ in range(5))
        entries = [
            [next(tokens) for _ in range(3 if kind == "IntervalTier" else 2)] for _ in range(int(count))
        ]
        if kind == "IntervalTier":
            yield name, [_Segment(float(start), float(stop), label) for start, stop, label in entries]
