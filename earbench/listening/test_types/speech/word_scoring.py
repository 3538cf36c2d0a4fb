"""Which words of an answer are right."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import scipy

_BETWEEN_WORDS = re.compile(r"[\s,;./!?、。]+")
_SCRIPTS_WITHOUT_SPACES = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


@lru_cache(maxsize=4096)
def folded(word: str) -> str:
    """A word without its case, spaces and punctuation. Accents stay: they tell words apart."""
    letters = unicodedata.normalize("NFKC", word.replace("´", "'")).casefold()
    return "".join(letter for letter in letters if unicodedata.category(letter)[0] in "LMN")


def marks_of(words: Sequence[Sequence[str]], values: Mapping[str, Any]) -> list[bool]:
    """Mark a sentence page's `values`. Each of `words` is a list of its accepted spellings."""
    if "marks" in values:
        return [bool(mark) for _, mark in zip(words, values["marks"], strict=True)]
    accepted = [set(map(folded, spellings)) for spellings in words]
    if "words" in values:
        return [folded(word) in right for word, right in zip(values["words"], accepted, strict=True)]
    typed = [folded(word) for word in _BETWEEN_WORDS.split(values["typed"])]
    if unspaced := sorted(filter(_has_no_spaces, set().union(*accepted)), key=lambda w: (-len(w), w)):
        typed = [part for run in typed for part in re.split(f"({'|'.join(map(re.escape, unspaced))})", run)]
    # In any order, but a typed word counts only once.
    fits = np.array([[word in right for word in typed] for right in accepted])
    rows, columns = scipy.optimize.linear_sum_assignment(fits, maximize=True)
    matched = rows[fits[rows, columns]]
    return [row in matched for row in range(len(words))]


def _has_no_spaces(word: str) -> bool:
    """In such a script nobody types where a word ends, so it is looked for within what was typed."""
    return any(unicodedata.name(letter, "").startswith(_SCRIPTS_WITHOUT_SPACES) for letter in word)


def answer_text(values: Mapping[str, Any]) -> str:
    """What the listener chose or typed; empty where the experimenter marked."""
    return str(values.get("typed", " ".join(values.get("words", ()))))
