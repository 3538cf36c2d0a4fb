"""A listener's hearing from a standard name, typed thresholds or a file."""

import json
import re
from dataclasses import replace
from pathlib import Path

from earbench.errors import EarbenchError, listing
from earbench.stimuli.audiogram import Audiogram, Hearing
from earbench.stimuli.audiogram_notation import EAR_WORDS, EARS, Entry, hearing_from
from earbench.stimuli.fibres import NORMAL_FIBRES, Fibres, GivenFibres, read_fibres
from earbench.text_files import read_text

# Bisgaard, Vlaming and Dahlquist (2010), Trends in Amplification 14(2), 113–120.
_STANDARD_HZ = (250, 375, 500, 750, 1000, 1500, 2000, 3000, 4000, 6000)
_STANDARD_DB_HL: dict[str, tuple[float, ...]] = {
    "normal": (0,) * len(_STANDARD_HZ),
    "n1": (10, 10, 10, 10, 10, 10, 15, 20, 30, 40),
    "n2": (20, 20, 20, 22.5, 25, 30, 35, 40, 45, 50),
    "n3": (35, 35, 35, 35, 40, 45, 50, 55, 60, 65),
    "n4": (55, 55, 55, 55, 55, 60, 65, 70, 75, 80),
    "n5": (65, 67.5, 70, 72.5, 75, 80, 80, 80, 80, 80),
    "n6": (75, 77.5, 80, 82.5, 85, 90, 90, 95, 100, 100),
    "n7": (90, 92.5, 95, 100, 105, 105, 105, 105, 105, 105),
    "s1": (10, 10, 10, 10, 10, 10, 15, 30, 55, 70),
    "s2": (20, 20, 20, 22.5, 25, 35, 55, 75, 95, 95),
    "s3": (30, 30, 35, 47.5, 60, 70, 75, 80, 80, 85),
}
# After Verhulst et al. (2018): Flat35; Slope35, from 0 at 1 kHz to 35 at 8 kHz; Slope35_5, which starts from 5.
_PROFILE = re.compile(r"(?:flat ?(?P<flat>\d+)|slope ?(?P<top>\d+)(?:_(?P<base>\d+))?)", re.IGNORECASE)
_PROFILE_HZ = (250, 500, 1000, 2000, 4000, 8000)
_OCTAVES_UP_THE_SLOPE = (0, 0, 0, 1, 2, 3)
_FIBRES_LABEL = re.compile(r"[\s,;]*\b(?:with\s+)?fib(?:re|er)s(?:\s*[=:]|\s)", re.IGNORECASE)
_MOST_TYPED_CHARACTERS = 2000
_EAR_LABEL = re.compile(rf"\b({'|'.join(EAR_WORDS)})(?: ear)?\s*[=:]", re.IGNORECASE)
_FREQUENCY_LABEL = re.compile(r"(?:^|[\s,;])(\d*\.?\d+\s*(?:khz|hz|k)?)\s*[:=]", re.IGNORECASE)
_FILE_NAME = re.compile(r".*\.[a-z]{3,4}", re.IGNORECASE)
_CLARITY_KEYS = ("audiogram_cfs", "audiogram_levels_l", "audiogram_levels_r")


GivenHearing = str | Path | Hearing | Audiogram
"""A name such as `N3`, typed thresholds, a file, or thresholds that have been read already."""


def read_hearing(
    given: GivenHearing, *, listener: str | None = None, fibres: GivenFibres | None = None
) -> Hearing:
    """Read the thresholds of both ears.

    Parameters
    ----------
    given
        A standard name (``"N3"``, ``"Slope35"``), typed thresholds (``"250:20 500:25 1k:NR"``) or a file. A `Path`
        is always a file. An `Audiogram` stands for both ears. A name or thresholds may end in counts of nerve
        fibres (``"Slope35 fibres 7,0,0"``).
    listener
        Whose thresholds to take, from a file that holds several.
    fibres
        Counts of nerve fibres, in place of any that `given` has: ``"7,0,0"``, ``(7, 0, 0)`` or, by frequency,
        ``"1000:13,3,3 8000:7,0,0"``.

    Returns
    -------
    Hearing
        An `Audiogram` for the `left` ear and one for the `right`.
    """
    if fibres is not None:
        return replace(read_hearing(given, listener=listener), fibres=read_fibres(fibres))
    if isinstance(given, Hearing | Audiogram):
        return given if isinstance(given, Hearing) else Hearing(given, given)
    if not isinstance(given, str | Path):
        raise EarbenchError(
            f"An audiogram cannot be of the type {type(given).__name__}. Give a name such as N3, thresholds "
            "such as '250:20 500:25', a file, or an Audiogram."
        )
    if isinstance(given, str) and not _names_file(given.strip()):
        thresholds, *counts = _FIBRES_LABEL.split(given.strip(), maxsplit=1)
        if counts and _names_file(thresholds):
            raise EarbenchError(
                f"'{given}': counts of fibres cannot follow a file's name. Give them as `fibres`."
            )
        hearing = hearing_from(_typed_entries(thresholds), f"The audiogram '{given}'")
        return replace(hearing, fibres=read_fibres(counts[0])) if counts else hearing
    path = Path(given).expanduser()
    entries = _file_entries(path)
    chosen = _chosen(list(entries), listener, path)
    hearing = hearing_from(entries[chosen], _source(path, chosen))
    return replace(hearing, fibres=_file_fibres(path).get(chosen, NORMAL_FIBRES))


def read_all_hearing(path: str | Path) -> dict[str, Hearing]:
    """Read every listener of a file, by ID. A file without IDs holds one listener, named after the file."""
    path = Path(path).expanduser()
    entries, fibres = _file_entries(path), _file_fibres(path)
    return {
        listener or path.stem: replace(
            hearing_from(own, _source(path, listener)), fibres=fibres.get(listener, NORMAL_FIBRES)
        )
        for listener, own in entries.items()
    }


def is_standard_name(text: str) -> bool:
    return text.casefold() in _STANDARD_DB_HL or bool(_PROFILE.fullmatch(text))


def _names_file(text: str) -> bool:
    if len(text) > _MOST_TYPED_CHARACTERS:
        raise EarbenchError(f"A typed audiogram has at most {_MOST_TYPED_CHARACTERS} characters. Use a file.")
    return bool(_FILE_NAME.fullmatch(text))


def _source(path: Path, listener: str) -> str:
    return f"{path}, listener {listener}" if listener else str(path)


def _chosen(known: list[str], listener: str | None, path: Path) -> str:
    if known == [""] or (listener is None and len(known) == 1):
        return known[0]
    if listener is None:
        raise EarbenchError(
            f"{path} holds {len(known)} listeners: {listing(known, 30)}. Say which one, with `listener`."
        )
    if listener in known:
        return listener
    alike = [name for name in known if name.casefold() == listener.casefold()]
    if len(alike) != 1:
        raise EarbenchError(
            f"{path} has no audiogram for listener {listener}, only for {listing(known, 30)}. "
            "Check the ID and the file."
        )
    return alike[0]


def _typed_entries(text: str) -> list[Entry]:
    unlabelled, *parts = _EAR_LABEL.split(text)
    if not parts:
        return _typed_ears(text, EARS)
    if unlabelled:
        raise EarbenchError(f"The audiogram '{unlabelled.strip()}' names no ear. Write left=...; right=...")
    return [
        entry
        for label, part in zip(parts[::2], parts[1::2], strict=True)
        for entry in _typed_ears(part.strip().rstrip(";, \n"), EAR_WORDS[label.casefold()])
    ]


def _typed_ears(text: str, ears: tuple[str, ...]) -> list[Entry]:
    if levels := _STANDARD_DB_HL.get(text.casefold()):
        pairs = list(zip(map(str, _STANDARD_HZ), map(str, levels), strict=True))
    elif profile := _PROFILE.fullmatch(text):
        base, top = int(profile["flat"] or profile["base"] or 0), int(profile["flat"] or profile["top"])
        rising = (base + (top - base) * octaves / 3 for octaves in _OCTAVES_UP_THE_SLOPE)
        pairs = list(zip(map(str, _PROFILE_HZ), map(str, rising), strict=True))
    else:
        before, *parts = _FREQUENCY_LABEL.split(text)
        pairs = [(hz, level.strip(" ,;\n")) for hz, level in zip(parts[::2], parts[1::2], strict=True)]
        if before or not pairs or not all(level for _, level in pairs):
            raise EarbenchError(
                f"'{text}' is not an audiogram. Give a name (N1 to N7, S1 to S3, Flat35, Slope35, normal), a "
                "threshold for each frequency (250:20 500:25 1000:NR), or a CSV, TSV, xlsx or JSON file."
            )
    return [Entry(ear, hz, level, f"The audiogram '{text}'") for ear in ears for hz, level in pairs]


def _file_entries(path: Path) -> dict[str, list[Entry]]:
    from earbench.stimuli.audiogram_table import table_entries  # Only tables need pandas.

    entries = _clarity_entries(path) if path.suffix.lower() == ".json" else table_entries(path)
    if not entries:
        raise EarbenchError(f"{path} holds no thresholds. Check that it is the file you mean.")
    return entries


def _file_fibres(path: Path) -> dict[str, Fibres]:
    from earbench.stimuli.audiogram_table import table_fibres

    return {} if path.suffix.lower() == ".json" else table_fibres(path)


def _clarity_entries(path: Path) -> dict[str, list[Entry]]:
    from earbench.tables import MOST_BYTES

    def without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
        members: dict[str, object] = {}
        for key, value in pairs:
            if members.setdefault(key, value) != value:
                raise ValueError(f"'{key}' is there twice")
        return members

    try:
        if path.stat().st_size > MOST_BYTES:
            raise ValueError(f"the limit is {MOST_BYTES / 1e6:.0f} MB")
        listeners = json.loads(
            read_text(path, "Save it with the encoding UTF-8."), object_pairs_hook=without_repeats
        )
    except (OSError, ValueError, RecursionError) as error:
        raise EarbenchError(f"{path} cannot be read as Clarity's listeners.json: {error}.") from None
    if not isinstance(listeners, dict):
        raise EarbenchError(
            f"{path} is not Clarity's listeners.json, which has an entry for each listener's ID."
        )
    if _CLARITY_KEYS[0] in listeners:
        listeners = {str(listeners.get("name", "")): listeners}
    return {name: _clarity_listener(record, _source(path, name)) for name, record in listeners.items()}


def _clarity_listener(record: object, where: str) -> list[Entry]:
    found = [record.get(key) if isinstance(record, dict) else None for key in _CLARITY_KEYS]
    lists = [values for values in found if isinstance(values, list)]
    if len(lists) < len(found) or len(set(map(len, lists))) > 1:
        raise EarbenchError(f"{where} needs three lists of one length: {listing(_CLARITY_KEYS)}.")
    return [
        Entry(ear, str(hz), str(level), where)
        for ear, levels in zip(EARS, lists[1:], strict=True)
        for hz, level in zip(lists[0], levels, strict=True)
    ]
