"""The material of a speech test: a folder of recordings, and a table of their lists and words."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count, takewhile
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from earbench.errors import EarbenchError, suggest
from earbench.listening.test_types.speech.word_scoring import folded
from earbench.stimuli.audio_files import AUDIO_SUFFIXES, find_audio, only_file
from earbench.stimuli.material import BUILT_IN_SPEECH, Recording
from earbench.tables import find_column, optional_column, read_table

BUILT_IN_TABLE = BUILT_IN_SPEECH.parent / "synthetic_matrix" / "sentences.csv"
BUILT_IN_NOISE = BUILT_IN_TABLE.with_name("noise.flac")
BUILT_IN_TABLES = {
    "builtin": BUILT_IN_TABLE,
    "builtin_digits": BUILT_IN_SPEECH.parent / "synthetic_digits" / "sentences.csv",
}
MOST_ROWS = 20_000
FILE_COLUMNS = ("file", "filename", "file name", "audio", "path")
_TEXT = ("text", "sentence", "word")
_DIGITS = ("digits", "triplet")
_WORD_CLASSES = (("name",), ("verb",), ("number", "numeral"), ("adjective",), ("object", "noun"))
_EXPECTED = (*FILE_COLUMNS, *_TEXT, *_DIGITS, "list", "keywords")

Spellings = tuple[str, ...]


@dataclass(frozen=True)
class SpokenItem:
    """A recording, and the words of it that are scored, each with its usual spelling first."""

    recording: Recording
    words: tuple[Spellings, ...]
    line: int


@dataclass(frozen=True)
class SpeechLists:
    table: Path
    lists: dict[str, tuple[SpokenItem, ...]]

    @cached_property
    def items(self) -> dict[str, SpokenItem]:
        """By the recording's name. A recording may stand in several lists."""
        return {item.recording.name: item for items in self.lists.values() for item in items}

    @cached_property
    def recordings(self) -> tuple[Recording, ...]:
        return tuple(self.items[name].recording for name in sorted(self.items))

    @cached_property
    def rate_hz(self) -> int:
        return max(recording.own_rate_hz for recording in self.recordings)

    def list_length(self, names: Sequence[str]) -> int:
        """The number of items in each of these lists. Unequal ones are most often a slip in the table."""
        lengths = {name: len(self.lists[name]) for name in names}
        usual = Counter(lengths.values()).most_common(1)[0][0]
        for name, length in lengths.items():
            if length != usual:
                raise EarbenchError(
                    f"{self.table}: list '{name}' has {length} items, and others {usual}. Complete it, or "
                    "choose lists of one length with the key 'lists'."
                )
        return usual

    def level_db_spl(self, rate_hz: int) -> float:
        """The power mean of the recordings' active speech levels, as they are loaded."""
        return _mean_level_db_spl(self.recordings, rate_hz)


def read_speech_lists(path: Path, folder: Path | None = None) -> SpeechLists:
    """Read a table with the columns `file`, `list` and `text`. Its files lie in `folder`, or beside it."""
    table = read_table(path, expect=_EXPECTED)
    if not 0 < len(table) <= MOST_ROWS:
        raise EarbenchError(f"{path} has {len(table)} rows. Give a row per recording, {MOST_ROWS:,} at most.")
    file_column, list_column = find_column(table, *FILE_COLUMNS), find_column(table, "list", "list number")
    word_columns = _word_columns(table)
    keywords, alternatives = (
        optional_column(table, name, name[:-1]) for name in ("keywords", "alternatives")
    )
    files = NamedFiles(folder or path.parent)
    lists: dict[str, dict[str, SpokenItem]] = {}
    first_seen: dict[str, SpokenItem] = {}
    for line, row in table.to_dict("index").items():
        try:
            for column in (file_column, list_column, *word_columns):
                if not row[column]:
                    raise EarbenchError(f"'{column}' is empty. Fill it in on every row.")
            texts = [row[column] for column in word_columns]
            words = _spellings(texts if len(texts) > 1 else re.split(r"[\s,;]+", _tight(texts[0])))
            words = _with_alternatives(words, row.get(alternatives, ""))
            item = SpokenItem(files.find(row[file_column]), _keywords(words, row.get(keywords, "")), line)
            name, earlier = item.recording.name, first_seen.setdefault(item.recording.name, item)
            members = lists.setdefault(list_name(row[list_column]), {})
            if name in members or _said(earlier) != _said(item):
                raise EarbenchError(
                    f"'{name}' also stands in line {members.get(name, earlier).line}, in the same list or with "
                    "other words. Correct one of the two."
                )
            members[name] = item
        except EarbenchError as error:
            raise EarbenchError(f"{path}, line {line}: {error}") from None
    # Sorted, so that the order of the rows does not decide what a listener hears.
    return SpeechLists(
        path, {name: tuple(lists[name][n] for n in sorted(lists[name])) for name in sorted(lists)}
    )


def list_name(written: str | int) -> str:
    """One name for the ways to write it: 01 and 1.0 are list 1, and case does not matter."""
    name = unicodedata.normalize("NFKC", str(written)).strip().upper()
    return re.sub(r"^0*(\d+)([.,]0+)?$", r"\1", name)


class NamedFiles:
    """Finds a file as a table names it: in any case, with or without extension and subfolder."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._files = folder, find_audio(folder)
        self._by_path: dict[str, list[str]] = {}
        self._by_stem: dict[str, list[str]] = {}
        for name in self._files:
            self._by_path.setdefault(self._key(name), []).append(name)
            self._by_stem.setdefault(self._key(PurePosixPath(name).name), []).append(name)

    @staticmethod
    def _key(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold()

    def find(self, written: str) -> Recording:
        path = PurePosixPath(written.replace("\\", "/"))
        suffix = path.suffix.lower() if path.suffix.lower() in AUDIO_SUFFIXES else ""
        name = str(path.with_suffix("") if suffix else path)
        key = self._key(name)
        names = [name] if name in self._files else self._by_path.get(key) or self._by_stem.get(key)
        if not names:
            raise EarbenchError(
                f"there is no recording '{written}' in {self._folder}. {suggest(name, self._files)}"
            )
        files = [file for found in names for file in self._files[found]]
        file = only_file([file for file in files if file.suffix.lower() == suffix] or files)
        return Recording.at(file, next(found for found in names if file in self._files[found]))


def _word_columns(table: pd.DataFrame) -> list[str]:
    """Columns with a word each, in the order in which they are spoken, or the one with the text."""
    found = (
        optional_column(table, *(f"{name}{gap}{n}" for name in ("word", "digit") for gap in ("", " ")))
        for n in count(1)
    )
    numbered, text = [*map(str, takewhile(bool, found))], optional_column(table, *_TEXT)
    if len(numbered) >= (len(_WORD_CLASSES) if text else 2):
        return numbered
    classes = [optional_column(table, *names) for names in _WORD_CLASSES]
    if all(classes):
        return [column for column in table.columns if column in classes]
    return [text or optional_column(table, *_DIGITS) or find_column(table, *_TEXT)]


def _tight(text: str) -> str:
    return re.sub(r"\s*/\s*", "/", text)


def _spellings(texts: list[str]) -> list[Spellings]:
    words = [
        tuple(part.strip(' .,;:!?¿¡"“”„«»()[]。') for part in text.split("/") if folded(part))
        for text in texts
    ]
    if not any(words):
        raise EarbenchError(f"'{' '.join(texts)}' holds no word. Write what is spoken.")
    return [word for word in words if word]


def _said(item: SpokenItem) -> list[str]:
    return [folded(word[0]) for word in item.words]


def _share_a_spelling(one: Spellings, other: Spellings) -> bool:
    return not set(map(folded, one)).isdisjoint(map(folded, other))


def _with_alternatives(words: list[Spellings], cell: str) -> list[Spellings]:
    for group in _spellings(re.split(r"[\s,;]+", _tight(cell))) if folded(cell) else ():
        meant = [len(words) == 1 or _share_a_spelling(word, group) for word in words]
        if not any(meant):
            raise EarbenchError(
                f"the alternative '{'/'.join(group)}' belongs to no word of the text. Write it as grey/gray."
            )
        words = [
            tuple(dict.fromkeys(word + group)) if m else word for word, m in zip(words, meant, strict=True)
        ]
    return words


def _keywords(words: list[Spellings], cell: str) -> tuple[Spellings, ...]:
    if not folded(cell):
        return tuple(words)
    chosen: dict[int, Spellings] = {}
    for keyword in _spellings(re.split(r"[\s,;]+", _tight(cell))):
        places = [n for n, word in enumerate(words) if n not in chosen and _share_a_spelling(word, keyword)]
        if not places:
            raise EarbenchError(
                f"the keyword '{'/'.join(keyword)}' is not in the text, or not that often. Correct one of them."
            )
        known = set(map(folded, words[places[0]]))
        chosen[places[0]] = words[places[0]] + tuple(word for word in keyword if folded(word) not in known)
    return tuple(chosen[place] for place in sorted(chosen))


@lru_cache(maxsize=16)
def _mean_level_db_spl(recordings: tuple[Recording, ...], rate_hz: int) -> float:
    levels_db_spl = np.array([recording.active_level_db_spl(rate_hz) for recording in recordings])
    return float(10 * np.log10(np.mean(10 ** (levels_db_spl / 10))))
