"""The study file for audio that is already made."""

import json
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from string import Template

import numpy as np

from earbench.errors import EarbenchError
from earbench.evaluation.scoring.given_sounds import named_paths
from earbench.evaluation.scoring.requirements import check_level
from earbench.listening.test_types.mushra import MOST_SIGNALS, PASS_EDGES_HZ
from earbench.progress import say
from earbench.stimuli.anchors import lowest_rate_hz
from earbench.stimuli.finished import REFERENCE
from earbench.study.definition.finished_audio import FinishedAudio
from earbench.study.definition.schema import FINISHED_METRICS, RESERVED_CONDITIONS, FinishedSection

_TEMPLATE = Path(__file__).parent / "data" / "finished.toml.in"
_MOST_ITEMS = 20
_ADVISED_S, _LONGEST_HEARD_S = 12, 60


def finished_study(
    folder: Path, reference: Path | None, processed: Sequence[Path], full_scale_db_spl: float | None
) -> str:
    """The text of a study in `folder`: with a reference a MUSHRA test, and else a paired one."""
    check_level([], full_scale_db_spl)
    if not processed:
        raise EarbenchError(
            "There is nothing to compare with the reference. Give `processed` files or folders."
        )
    places: dict[str, Path] = {}
    for name, path in named_paths(list(processed)).items():
        taken = {other.casefold() for other in (*RESERVED_CONDITIONS, *places)}
        free = name.strip()
        while not free or free.casefold() in taken:
            free += "_files"
        places[free] = path
    if reference is None and len(places) < 2:
        raise EarbenchError(
            "One condition alone cannot be compared. Give a `reference`, or more as `processed`."
        )
    audio = FinishedAudio(FinishedSection(), reference, places)
    conditions = (
        f"[conditions.{name if name.isascii() and name.isidentifier() else _quoted(name)}]\n"
        f"files = {_way(folder, path)}\n"
        for name, path in places.items()
    )
    return Template(_TEMPLATE.read_text(encoding="utf-8")).substitute(
        metrics=f"metrics = {json.dumps(FINISHED_METRICS)}    # STOI and ESTOI are for speech"
        if reference
        else "metrics = []    # most metrics need a reference",
        reference=f"reference = {_way(folder, reference)}" if reference else '# reference = "PATH"',
        level="level_db_spl = 65    # for listening; if you know the files' own level, give full_scale_db_spl instead"
        if full_scale_db_spl is None
        else f"full_scale_db_spl = {float(full_scale_db_spl)}    # the level of a signal whose RMS is 1",
        conditions="\n".join(conditions),
        first=_way(folder, next(iter(places.values()))),
        tests="\n\n".join(_tests(audio, list(places))),
    )


def _tests(audio: FinishedAudio, conditions: list[str]) -> Iterator[str]:
    durations_s = {item: max(headers.values()).duration_s for item, headers in audio.headers.items()}
    heard_s = {item: length_s for item, length_s in durations_s.items() if length_s <= _LONGEST_HEARD_S}
    if not heard_s:
        raise EarbenchError(
            f"Every item lasts more than {_LONGEST_HEARD_S} s, which is too long for one trial. Cut excerpts of "
            "about 10 s for the listeners; `earbench score` takes the whole files."
        )
    if unheard := len(audio.sets) - len(heard_s):
        say(
            f"The test leaves out {unheard} of the {len(audio.sets)} items, for a missing or unreadable file or a "
            f"length of more than {_LONGEST_HEARD_S} s. `earbench check` names them."
        )
    keys = [
        f"items = {min(len(heard_s), _MOST_ITEMS)}    # of {len(heard_s)}",
        'loudness = "matched"    # or "as_processed", which keeps the differences between conditions',
    ]
    if (longest_s := math.ceil(max(heard_s.values()))) > _ADVISED_S:
        keys.append(
            f"max_item_s = {longest_s}    # longer items are left out; ITU-R BS.1534-3 advises {_ADVISED_S} s"
        )
    if not audio.has_reference:
        yield "\n".join(["[tests.preference]", 'type = "paired"', *keys])
        return
    rate_hz = min(audio.headers[item][REFERENCE].rate_hz for item in heard_s)
    anchors = [name for name, edge_hz in PASS_EDGES_HZ.items() if lowest_rate_hz(edge_hz) <= rate_hz]
    if len(anchors) < len(PASS_EDGES_HZ):
        keys.append(f"anchors = {json.dumps(anchors)}    # all that a reference at {rate_hz} Hz has room for")
    parts = np.array_split(conditions, math.ceil(len(conditions) / (MOST_SIGNALS - 1 - len(anchors))))
    for number, part in enumerate(parts, start=1):
        if len(parts) == 1:
            yield "\n".join(["[tests.quality]", 'type = "mushra"', *keys])
        else:
            own = f"conditions = [{', '.join(map(_quoted, part))}]    # a page holds {MOST_SIGNALS} signals"
            yield "\n".join([f"[tests.quality{number}]", 'type = "mushra"', own, *keys])


def _way(folder: Path, path: Path) -> str:
    """A relative path stays relative, now to the study, so that both can move together."""
    if path.is_absolute() or path.resolve().anchor != folder.resolve().anchor:
        return _quoted(path.absolute().as_posix())
    way = Path(os.path.relpath(path.parent.resolve() / path.name, folder.resolve())).as_posix()
    return _quoted(f"./{way}" if way.startswith("~") else way)


def _quoted(text: str) -> str:
    """JSON's strings are TOML's too."""
    return json.dumps(text, ensure_ascii=False)
