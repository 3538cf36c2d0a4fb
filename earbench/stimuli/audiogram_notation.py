"""How people write ears, frequencies, thresholds and kinds of measurement."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from earbench.errors import EarbenchError
from earbench.stimuli.audiogram import HIGHEST_DB_HL, LOWEST_DB_HL, Audiogram, Hearing

EARS = ("left", "right")
EAR_WORDS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("l", "left", "le", "lt", "li", "links", "linkes", "as"), ("left",)),
    **dict.fromkeys(("r", "right", "re", "rt", "rechts", "rechtes", "ad"), ("right",)),
    **dict.fromkeys(("both", "bilateral", "beide", "au"), EARS),
}
AIR_WORDS = {"ac", "air", "ll", "luft", "luftleitung", "insert", "inserts", "headphone", "headphones"}
NOT_AIR_WORDS = {
    *("bc", "bone", "kl", "knochen", "knochenleitung", "ucl", "ull", "ldl", "mcl", "us"),
    *("aided", "sf", "ff", "field", "soundfield", "pta", "average", "mean", "gap", "abg", "masking"),
}
NO_RESPONSE_WORDS = r"n\.?/?r\.?|no[ _]?response|keine antwort"

_EXPONENT = r"[eE][+-]\d{1,2}(?!\d)"
_NUMBER = r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?"
_LEVEL = rf"({_NUMBER})\s*(?:db\s*(?:hl)?)?"
_MARK = rf"(?:{NO_RESPONSE_WORDS}|[↓↘↙])"
_NO_RESPONSE = re.compile(rf"{_MARK}(?:\s*{_LEVEL})?|(?:>=?|≥)\s*{_LEVEL}|{_LEVEL}\s*(?:\+|\(?{_MARK}\)?)")
_NOT_TESTED = {"", "-", "--", ".", "na", "n/a", "#n/a", "nan", "none", "null", "nt", "dnt", "cnt"}
_HIGHEST_KHZ = 20


class Entry(NamedTuple):
    """One threshold as it was written, and its place for messages."""

    ear: str
    frequency: str
    threshold: str
    where: str


def words(text: str) -> list[str]:
    """Split a label such as `LeftAC_500Hz` into its words, without numbers."""
    spaced = re.sub(rf"(?<=[a-z]{{2}})(?=[A-Z])|(?<=\d){_EXPONENT}", " ", text)
    return re.findall(r"[^\W\d_]+", spaced.casefold())


def ears_named(label: str) -> tuple[str, ...]:
    named = {ear for word in words(label) for ear in EAR_WORDS.get(word, ())}
    return tuple(ear for ear in EARS if ear in named)


def is_air(label: str) -> bool | None:
    """Say whether a label means air conduction, or None if it names no kind of measurement."""
    said = set(words(label))
    return False if said & NOT_AIR_WORDS else True if said & AIR_WORDS else None


def numbers_in(label: str) -> list[str]:
    """The numbers in a label such as `L_1 000Hz`, `R.5k` or `1.000E+03`, without signs."""
    return re.findall(rf"(?:\d+(?:[.,]\d+)?|(?<![^\W\d])[.,]\d+)(?:{_EXPONENT})?", _without_digit_gaps(label))


def _without_digit_gaps(text: str) -> str:
    return re.sub(r"(?<=\d)[\s'’](?=\d{3})", "", text)


def _plain(text: str) -> str:
    return " ".join(text.casefold().replace("−", "-").replace("–", "-").split())


def not_tested(text: str) -> bool:
    return _plain(text) in _NOT_TESTED


def frequency_hz_of(text: str, where: str, least_hz: float = -math.inf, most_hz: float = math.inf) -> float:
    match = re.fullmatch(rf"({_NUMBER}) ?(k|khz|hz)?", _plain(_without_digit_gaps(text)))
    if match:
        value = float(match[1].replace(",", "."))
        # Nothing is measured below 20 Hz, so this is right for "1,500" with either meaning of the comma.
        hz = round(value * 1000, 3) if value <= _HIGHEST_KHZ or match[2] in ("k", "khz") else value
        if least_hz <= hz <= most_hz:
            return hz
    raise EarbenchError(f"{where}: '{text}' is not a frequency. Write 1000 or 1k.")


def _threshold_db_hl(entry: Entry) -> float | None:
    text = _plain(entry.threshold)
    if _NO_RESPONSE.fullmatch(text):
        return None
    match = re.fullmatch(_LEVEL, text)
    if not match:
        raise EarbenchError(
            f"{entry.where}: '{entry.threshold}' is not a threshold. Write a number in dB HL, NR for no "
            "response, or nothing where none was measured."
        )
    # Tables converted from SAS hold 5.4e-79 for zero.
    value = round(float(match[1].replace(",", ".")), 20)
    # "4,000" is a frequency with a thousands separator.
    if LOWEST_DB_HL <= value <= HIGHEST_DB_HL and not re.fullmatch(r"[1-9][.,]\d{3}", match[1]):
        return value
    raise EarbenchError(
        f"{entry.where}: '{entry.threshold}' is not a threshold in dB HL, which lies between {LOWEST_DB_HL} "
        f"and {HIGHEST_DB_HL}. Were frequencies given as thresholds? For no response, write NR."
    )


def hearing_from(entries: Iterable[Entry], source: str) -> Hearing:
    """Gather one listener's entries. `source` says in messages whose they are."""
    ears: dict[str, dict[float, float | None]] = {ear: {} for ear in EARS}
    for entry in entries:
        if not_tested(entry.threshold):
            continue
        frequency_hz, threshold = frequency_hz_of(entry.frequency, entry.where), _threshold_db_hl(entry)
        if ears[entry.ear].setdefault(frequency_hz, threshold) != threshold:
            raise EarbenchError(
                f"{entry.where}: a second, different threshold at {frequency_hz:g} Hz. Keep one measurement "
                "for each ear, and name the columns for 'listener', 'ear' and 'conduction' so."
            )
    left, right = (_audiogram(points, ear, source) for ear, points in ears.items())
    return Hearing(left, right)


def _audiogram(points: dict[float, float | None], ear: str, source: str) -> Audiogram:
    if not points:
        raise EarbenchError(
            f"{source} has no air-conduction thresholds for the {ear} ear. Add them; for a deaf ear, write NR."
        )
    heard = {hz: level for hz, level in sorted(points.items()) if level is not None}
    try:
        return Audiogram(tuple(heard), tuple(heard.values()), tuple(sorted(points.keys() - heard.keys())))
    except EarbenchError as error:
        raise EarbenchError(f"{source}, {ear} ear: {error}") from None
