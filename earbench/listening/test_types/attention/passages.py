"""The material of an attention test: passages in two voices, and a question on each that can be followed."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from earbench.errors import EarbenchError, listing
from earbench.listening.pages import MOST_ANSWERS
from earbench.listening.test_types.speech.speech_lists import FILE_COLUMNS, MOST_ROWS, NamedFiles
from earbench.stimuli.material import BUILT_IN_SPEECH, Recording
from earbench.tables import find_column, folded, optional_column, read_table

BUILT_IN_PASSAGES = BUILT_IN_SPEECH.parent / "synthetic_stories" / "passages.csv"
_VOICE, _CORRECT = ("voice", "talker", "speaker"), ("correct", "correct answer", "answer", "right")
_WRONG = re.compile(r"(wrong|incorrect|foil|distractor)(_answer)?_?\d*")


@dataclass(frozen=True)
class Passage:
    """The first of its `answers` is the correct one. Without a `question`, it is only ever the talker to ignore."""

    recording: Recording
    voice: str
    question: str
    answers: tuple[str, ...]


def read_passages(path: Path, folder: Path | None = None) -> dict[str, Passage]:
    """By the recording's name, in the order of those names. The files lie in `folder`, or beside the table."""
    table = read_table(path, expect=(*FILE_COLUMNS, *_VOICE, *_CORRECT, "question", "wrong"))
    if not 0 < len(table) <= MOST_ROWS:
        raise EarbenchError(f"{path} has {len(table)} rows. Give a row per passage, {MOST_ROWS:,} at most.")
    file, voice, question = (find_column(table, *names) for names in (FILE_COLUMNS, _VOICE, ("question",)))
    answers = [
        optional_column(table, *_CORRECT) or find_column(table, "correct"),
        *(
            [name for name in table.columns if _WRONG.fullmatch(folded(name))]
            or [find_column(table, "wrong")]
        ),
    ]
    spellings = {name.casefold(): name for name, _ in reversed(Counter(sorted(table[voice])).most_common())}
    files, passages = NamedFiles(folder or path.parent), dict[str, Passage]()
    for line, row in table.to_dict("index").items():
        try:
            for column in (file, voice):
                if not row[column]:
                    raise EarbenchError(f"'{column}' is empty. Fill it in on every row.")
            given = tuple(filter(None, (row[column] for column in answers)))
            is_whole = row[question] and row[answers[0]] and 1 < len(set(given)) == len(given) <= MOST_ANSWERS
            if (given or row[question]) and not is_whole:
                raise EarbenchError(
                    f"give a question with its correct answer and 1 to {MOST_ANSWERS - 1} other, wrong ones. For a "
                    "passage that is only ever ignored, leave all of them empty."
                )
            recording = files.find(row[file])
            if recording.name in passages:
                raise EarbenchError(f"'{recording.name}' stands in the table twice. Remove one.")
            passages[recording.name] = Passage(
                recording, spellings[row[voice].casefold()], row[question], given
            )
        except EarbenchError as error:
            raise EarbenchError(f"{path}, line {line}: {error}") from None
    if len(spellings) != 2 or len({each.voice for each in passages.values() if each.question}) != 2:
        raise EarbenchError(
            f"{path} has the voices {listing(sorted(spellings.values()))}. It needs exactly two, and for each of them "
            "passages with a question."
        )
    if len({len(each.answers) for each in passages.values() if each.question}) > 1:
        raise EarbenchError(
            f"{path}: the questions differ in their number of answers. Give all the same number."
        )
    return dict(sorted(passages.items()))
