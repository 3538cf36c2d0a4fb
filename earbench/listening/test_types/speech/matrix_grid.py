"""Checks that lists are matrix sentences or digits, and finds their grid of words."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from string import digits

from earbench.errors import EarbenchError, listing
from earbench.listening.test_types.speech.speech_lists import SpeechLists, SpokenItem
from earbench.listening.test_types.speech.word_scoring import folded

MOST_COLUMNS, MOST_ROWS = 8, 14
_NUMERALS = (
    "zero one two three four five six seven eight nine ten eleven twelve fifteen eighteen nineteen twenty sixty "
    "null eins zwei drei vier fünf sechs sieben acht neun zehn elf zwölf achtzehn zwanzig"
)
_NUMERAL_RANKS = {word: rank for rank, word in enumerate(_NUMERALS.split())}


Grid = tuple[tuple[str, ...], ...]


def as_digits(material: SpeechLists) -> SpeechLists | None:
    """The material with a digit for each word, if it is all digits: written as 3 5 8, 358 or three/3."""

    def apart(item: SpokenItem) -> SpokenItem:
        if len(item.words) == 1 and re.fullmatch("[0-9]+", joined := folded(item.words[0][0])):
            return replace(item, words=tuple((digit,) for digit in joined))
        return replace(
            item, words=tuple(tuple(sorted(word, key=lambda s: not _is_digit(s))) for word in item.words)
        )

    split = replace(
        material, lists={name: tuple(map(apart, items)) for name, items in material.lists.items()}
    )
    return split if all(_is_digit(word[0]) for item in split.items.values() for word in item.words) else None


def _is_digit(spelling: str) -> bool:
    return len(spelling) == 1 and spelling in digits


def column_count(material: SpeechLists, are_digits: bool) -> int:
    """The number of words that every item has."""
    usual = Counter(len(item.words) for item in material.items.values()).most_common(1)[0][0]
    noun = "digits" if are_digits else "words"
    remedy = (
        "A spreadsheet drops a leading zero, so write the digits apart, as 0 5 8."
        if are_digits
        else "If one holds a space, give the words in columns word1, word2 and so on."
    )
    for item in material.items.values():
        if len(item.words) != usual:
            raise EarbenchError(
                f"{material.table}, line {item.line}: most items have {usual} {noun}, and this has "
                f"{len(item.words)}. {remedy}"
            )
    if usual > MOST_COLUMNS:
        raise EarbenchError(
            f"{material.table}: its items have {usual} {noun}, and a matrix test takes {MOST_COLUMNS} at most. "
            "Name those that are scored in a column keywords, or use a words test."
        )
    return usual


def keypad(material: SpeechLists, count: int) -> Grid:
    """Each digit that occurs at all is offered in every place."""
    return (tuple(sorted({word[0] for item in material.items.values() for word in item.words})),) * count


def word_grid(material: SpeechLists, count: int) -> Grid:
    """Each column in an order that tells nothing of the sentences: numerals by value, the rest by alphabet."""
    said = [Counter(folded(item.words[n][0]) for item in material.items.values()) for n in range(count)]
    columns = []
    for position, times in enumerate(said):
        written = Counter(item.words[position][0] for item in material.items.values())
        words = {folded(word): word for word, _ in reversed(written.most_common())}
        # Places may differ in their number of words, but then a rare word is most likely a slip.
        is_mistyped = len(times) > min(map(len, said)) and 2 * min(times.values()) <= max(2, *times.values())
        if is_mistyped or not 2 <= len(words) <= MOST_ROWS:
            cause = "some of them rare" if is_mistyped else f"and the grid takes 2 to {MOST_ROWS}"
            raise EarbenchError(
                f"{material.table}: there are {len(words)} choices for word {position + 1}, {cause} (rarest first: "
                f'{listing(words.values(), most=12)}). Check the spelling, or use response = "open".'
            )
        numerals = words.keys() <= _NUMERAL_RANKS.keys()
        order = sorted(
            words, key=lambda word: (_NUMERAL_RANKS[word] if numerals else 0, word.zfill(3 * word.isdigit()))
        )
        columns.append(tuple(words[word] for word in order))
    return tuple(columns)


def unbalanced_lists(material: SpeechLists, names: Sequence[str]) -> list[str]:
    """Those that do not hold the words of each place as equally often as their length allows."""
    known = [
        set(map(folded, (word[0] for word in place)))
        for place in zip(*(item.words for item in material.items.values()), strict=True)
    ]

    def is_balanced(name: str) -> bool:
        counts = Counter(
            (n, folded(word[0])) for item in material.lists[name] for n, word in enumerate(item.words)
        )
        times = ([counts[n, word] for word in words] for n, words in enumerate(known))
        return all(max(each) - min(each) <= 1 for each in times)

    return sorted(name for name in names if not is_balanced(name))
