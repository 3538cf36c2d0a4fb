"""Items from the sounds that a caller gives: files, folders, arrays and Signals, alone or in lists and dicts."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from earbench.errors import EarbenchError, listing
from earbench.evaluation.metrics import Metric, Needs
from earbench.evaluation.scoring.file_items import FileItem, Source, missing, source_among
from earbench.evaluation.scoring.items import Case, common_cases
from earbench.evaluation.scoring.named_audiograms import Audiograms, Profiles
from earbench.evaluation.scoring.output_scorer import storable
from earbench.evaluation.scoring.requirements import check_level, comparing, hearings_for, refuse_inversion
from earbench.stimuli.arrays import as_signal, is_samples
from earbench.stimuli.audio_files import UNIT_FULL_SCALE_DB_SPL, find_audio
from earbench.stimuli.audiogram import Hearing
from earbench.stimuli.signal import Signal

Sound = Signal | ArrayLike | str | Path
"""A `Signal`, an array of digital samples, or a file."""
Sounds = Sound | Sequence[Sound] | Mapping[str, Sound]
"""One sound; or several items as a folder, a list or a dict."""

_UNNAMED = "processed"


@dataclass(frozen=True)
class _Group:
    """The reference, or one condition, by item. `place` is what messages call it."""

    sources: dict[str, Source]
    place: str
    is_single: bool


def items_of(
    reference: Any,
    processed: Any,
    metrics: Sequence[Metric],
    *,
    rate_hz: int | None,
    full_scale_db_spl: float | None,
    audiogram: Audiograms | None,
    listener: str | None,
    fibres: Profiles | None,
) -> tuple[list[FileItem], float | None]:
    """Return the items, and the calibration of their sound, which is None where they are in pascals already."""
    refuse_inversion(metrics)
    if reference is None and comparing(metrics):
        raise EarbenchError(
            f"There is nothing to compare with, for {listing(m.name for m in comparing(metrics))}. Give `reference`."
        )
    calibration = _calibration(reference, processed, metrics, full_scale_db_spl)
    hearings = hearings_for(metrics, audiogram, listener, fibres) or {}
    references = None if reference is None else _group(reference, "`reference`", rate_hz, calibration)
    groups = {
        storable(str(name)): _group(sounds, place, rate_hz, calibration)
        for name, place, sounds in _conditions(reference, references, processed)
    }
    items = _paired(references, groups, hearings)
    if all(isinstance(sound, Signal) for sound in _each(processed)):
        items = [replace(item, in_pascals=True) for item in items]
    return items, calibration


def paired_files(reference: Path | None, conditions: Mapping[str, Path]) -> list[FileItem]:
    """Files and folders, paired as `score` pairs them."""
    groups = {name: _group(path, "", None, None) for name, path in conditions.items()}
    return _paired(_group(reference, "", None, None) if reference else None, groups, {})


def _calibration(
    reference: Any, processed: Any, metrics: Sequence[Metric], full_scale_db_spl: float | None
) -> float | None:
    ours, theirs = ({isinstance(sound, Signal) for sound in _each(side)} for side in (reference, processed))
    in_pascals = ours | theirs if comparing(metrics) else theirs
    check_level(metrics if False in in_pascals else [], full_scale_db_spl)
    names = [metric.name for metric in comparing(metrics) if not metric.ignores_gain]
    names += [metric.name for metric in metrics if Needs.DIGITAL_LEVEL in metric.needs and len(theirs) > 1]
    if len(in_pascals) > 1 and full_scale_db_spl is None and names:
        raise EarbenchError(
            f"A Signal is in pascals, and a file or an array is not. For {listing(names)} they must be on one "
            "scale. Give `full_scale_db_spl`: the level of a signal whose RMS is 1."
        )
    return full_scale_db_spl if False in in_pascals else None


def _each(given: Any) -> Iterator[Any]:
    if _is_list(given) or isinstance(given, Mapping):
        for part in given.values() if isinstance(given, Mapping) else given:
            yield from _each(part)
    elif given is not None:
        yield given


def _is_list(given: Any) -> bool:
    return isinstance(given, list | tuple) and not is_samples(given)


def _is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def is_one_sound(given: Any) -> bool:
    return not Path(given).is_dir() if _is_path(given) else is_samples(given)


def _conditions(reference: Any, references: _Group | None, processed: Any) -> list[tuple[Any, str, Any]]:
    """Each condition's name, its place among the arguments, and its sounds."""
    if next(_each(processed), None) is None:
        raise EarbenchError("There is nothing to score. Give `processed`.")
    found: list[tuple[Any, str, Any]] = [(_UNNAMED, "`processed`", processed)]
    if isinstance(processed, Mapping):
        names = references.sources if references and not references.is_single else {}
        if not (all(map(is_one_sound, processed.values())) and any(str(key) in names for key in processed)):
            found = [(key, f"processed[{key!r}]", sounds) for key, sounds in processed.items()]
    elif _is_path(processed) or _is_list(processed):
        parts = [processed] if _is_path(processed) else processed
        is_by_position = _is_list(reference) or (reference is None and not all(map(_is_path, parts)))
        if not (is_by_position and _is_list(processed) and all(map(is_one_sound, parts))):
            found = [
                (name, "", path)
                for name, path in named_paths([Path(p) for p in parts if _is_path(p)]).items()
            ]
            found += [
                (f"{_UNNAMED}_{n}", f"processed[{n}]", p) for n, p in enumerate(parts) if not _is_path(p)
            ]
    for _, place, sounds in found:
        count = len(references.sources) if references else 1
        is_misfit = _is_list(sounds) and not (
            reference is None or (_is_list(reference) and len(sounds) == count)
        )
        if is_misfit or (is_samples(sounds) and count > 1):
            raise EarbenchError(
                f"The sounds of {place} cannot be paired with those of `reference`. Give two lists of the same "
                "length, or dicts and folders with the same names, or one sound each."
            )
    if len({storable(str(name)) for name, _, _ in found}) < len(found):
        raise EarbenchError(
            "Two conditions have the same name. Give `processed` as a dict of distinct names."
        )
    return found


def _group(given: Any, place: str, rate_hz: int | None, calibration: float | None) -> _Group:
    def source(sound: Any, where: str) -> Source:
        if _is_path(sound):
            return str(Path(sound).absolute())
        if _is_list(sound) or isinstance(sound, Mapping):
            raise EarbenchError(
                f"{where} is a collection, where one sound belongs. Give an array or a Signal."
            )
        signal = as_signal(sound, where, rate_hz, UNIT_FULL_SCALE_DB_SPL)
        # Among digital samples, a Signal becomes such samples too.
        is_rescaled = isinstance(sound, Signal) and calibration is not None
        return signal.amplified(UNIT_FULL_SCALE_DB_SPL - (calibration or 0)) if is_rescaled else signal

    if _is_path(given):
        found = {name: source_among(files) for name, files in find_audio(Path(given)).items()}
        return _Group(found, str(given), Path(given).is_file())
    if not (_is_list(given) or isinstance(given, Mapping)):
        return _Group({"0": source(given, place)}, place, is_single=True)
    if not given:
        raise EarbenchError(f"{place} holds no sounds. Give at least one.")
    keys = list(given) if isinstance(given, Mapping) else range(len(given))
    digits = 0 if isinstance(given, Mapping) else len(str(len(given) - 1))
    sources = {str(key).zfill(digits): source(given[key], f"{place.strip('`')}[{key!r}]") for key in keys}
    return _Group(sources, place, is_single=False)


def named_paths(paths: list[Path]) -> dict[str, Path]:
    """Name each condition after its folder, with as much more of its path as tells it from the others."""
    # Links are not followed: the name is the one that the user sees.
    given = {Path(os.path.abspath(path)): path for path in paths}  # noqa: PTH100
    folders = Counter(path.parent for path in given if path.is_file())
    stems = Counter(path.with_suffix("") for path in given if path.is_file())
    parts = {}
    for path in given:
        if not path.is_file():
            parts[path] = path.parts
        elif folders[path.parent] == 1 and path.parent not in given:
            parts[path] = path.parent.parts
        else:
            stem = path.with_suffix("")
            parts[path] = (stem if stems[stem] == 1 and stem not in given else path).parts
    named = {}
    for path, own in parts.items():
        others = [theirs for other, theirs in parts.items() if other != path]
        depth = next(n for n in range(1, len(own) + 1) if all(own[-n:] != theirs[-n:] for theirs in others))
        named[storable(Path(*own[-depth:]).as_posix())] = given[path]
    return named


def _paired(
    references: _Group | None, groups: dict[str, _Group], hearings: dict[str, Hearing]
) -> list[FileItem]:
    clean = references.sources if references else {}
    outputs = {condition: group.sources for condition, group in groups.items()}
    single = {condition for condition, group in groups.items() if group.is_single}
    for condition in single:
        (sound,) = outputs[condition].values()
        if references and (references.is_single or isinstance(sound, Signal)):
            outputs[condition] = dict.fromkeys(clean, sound)
    # A folder answers for every reference; a single file only for its own.
    names = set().union(*outputs.values(), clean if len(single) < len(groups) else ())
    cases_of: dict[tuple[str, ...], list[Case]] = {}
    items = []
    for name in sorted(names):
        own = tuple(c for c in groups if c not in single or name in outputs[c])
        if own not in cases_of:
            cases_of[own] = [case for condition in own for case in common_cases(condition, hearings)]
        files = {c: outputs[c].get(name) or missing("processed file", name, groups[c].place) for c in own}
        reference = clean.get(name) or missing("reference", name, references and references.place)
        items.append(
            FileItem(
                storable(name), reference, cases_of[own], tuple(files[c.condition] for c in cases_of[own])
            )
        )
    if twice := [name for name, count in Counter(item.name for item in items).items() if count > 1]:
        raise EarbenchError(
            f"Two files are called '{twice[0]}', with their accents encoded in two ways. Rename one."
        )
    return items
