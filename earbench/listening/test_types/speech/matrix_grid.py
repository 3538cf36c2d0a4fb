"""Checks that lists are matrix sentences, and finds their grid of words."""

from collections import Counter
from collections.abc import Sequence

from earbench.errors import EarbenchError, listing
from earbench.listening.test_types.speech.speech_lists import SpeechLists
from earbench.listening.test_types.speech.word_scoring import folded

COLUMNS, ROWS = 5, 10
_NUMERALS = (
    "two three four five six seven eight nine ten eleven twelve fifteen eighteen nineteen twenty sixty "
    "zwei drei vier fünf sechs sieben acht neun zehn elf zwölf achtzehn zwanzig"
)
_NUMERAL_RANKS = {word: rank for rank, word in enumerate(_NUMERALS.split())}


def check_sentences(material: SpeechLists) -> None:
    for item in material.items.values():
        if len(item.words) != COLUMNS:
            raise EarbenchError(
                f"{material.table}, line {item.line}: a matrix sentence has {COLUMNS} words, and this has "
                f"{len(item.words)}. If one holds a space, give the words in columns word1 to word5."
            )


def word_grid(material: SpeechLists) -> tuple[tuple[str, ...], ...]:
    """Each column in an order that tells nothing of the sentences: numerals by value, the rest by alphabet."""
    columns = []
    for position in range(COLUMNS):
        written = Counter(item.words[position][0] for item in material.items.values())
        words = {folded(word): word for word, _ in reversed(written.most_common())}
        if len(words) != ROWS:
            raise EarbenchError(
                f"{material.table}: the grid needs {ROWS} choices for word {position + 1}, and the sentences have "
                f"{len(words)} (rarest first: {listing(words.values(), most=12)}). Check the spelling, or use "
                'response = "open".'
            )
        numerals = words.keys() <= _NUMERAL_RANKS.keys()
        order = sorted(
            words, key=lambda word: (_NUMERAL_RANKS[word] if numerals else 0, word.zfill(3 * word.isdigit()))
        )
        columns.append(tuple(words[word] for word in order))
    return tuple(columns)


def unbalanced_lists(material: SpeechLists, names: Sequence[str]) -> list[str]:
    """Those that do not hold all 50 words equally often."""

    def is_balanced(name: str) -> bool:
        items = material.lists[name]
        counts = Counter((n, folded(word[0])) for item in items for n, word in enumerate(item.words))
        return set(counts.values()) == {len(items) / ROWS}

    return sorted(name for name in names if not is_balanced(name))
