"""Scores for audio files against their references."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from earbench.errors import EarbenchError, listing
from earbench.evaluation.batch.batch_run import run_batch
from earbench.evaluation.metrics import Metric, Needs, resolve_metrics
from earbench.evaluation.scoring.file_items import FileItem, Source, missing, source_among
from earbench.evaluation.scoring.items import Case, common_cases
from earbench.evaluation.scoring.manifest import file_items, read_manifest
from earbench.evaluation.scoring.named_audiograms import Audiograms, each_of, is_file, named_hearings
from earbench.evaluation.scoring.output_scorer import Options, storable
from earbench.stimuli.audio_files import find_audio
from earbench.stimuli.audiogram import Hearing
from earbench.stimuli.audiogram_input import read_hearing

_FULL_SCALE_RANGE_DB_SPL = (0, 200)


def score(
    *,
    reference: str | Path | None = None,
    processed: str | Path | Sequence[str | Path] = (),
    manifest: str | Path | None = None,
    metrics: str | Iterable[str],
    out: str | Path,
    audiogram: Audiograms | None = None,
    listener: str | None = None,
    full_scale_db_spl: float | None = None,
    align: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Score processed audio against its references, write the table and return it.

    Parameters
    ----------
    reference
        A file, or a folder of clean speech.
    processed
        One or more files or folders, each a condition named after its folder. Folders pair with the
        reference by relative name, whatever the extension.
    manifest
        In place of both: a table with the columns `item, condition, reference, processed`, and maybe `listener`.
    metrics
        Names, such as ``["stoi", "pesq_wb"]`` or ``"stoi,pesq_wb"``.
    out
        The CSV file. If it holds an earlier run, rows that are still valid are kept and the rest are scored.
    audiogram, listener
        One or more names such as `N3`, typed thresholds or files, for the metrics that need them. Every
        listener of a file is scored, unless `listener` or the manifest picks one.
    full_scale_db_spl
        The level of a signal whose RMS is 1, in all files. A metric that depends on level requires it.
    align
        Find each processed signal's delay, remove it and report it.
    jobs
        Worker processes; by default one for each core. The scores do not depend on it.
    scheduler
        The address of a Dask scheduler, whose workers then do the work.

    Returns
    -------
    pandas.DataFrame
        One row for each item, condition, listener, channel and metric. A row has a `value` or a `problem`.
    """
    chosen = resolve_metrics(metrics)
    refuse_inversion([metric.name for metric in chosen if Needs.SPEECH_AND_NOISE in metric.needs])
    check_level(chosen, full_scale_db_spl)
    paths = [Path(path) for path in ([processed] if isinstance(processed, str | Path) else processed)]
    if manifest is not None:
        if reference is not None or paths:
            raise EarbenchError("A manifest names its own files. Leave out `reference` and `processed`.")
        items = _listed(Path(manifest), chosen, audiogram, listener)
    elif reference is None:
        raise EarbenchError(
            "There is nothing to compare with. Give `reference` and `processed`, or `manifest`."
        )
    else:
        items = _paired(Path(reference), _named(paths), _hearings(chosen, audiogram, listener) or {})
    options = Options(align, full_scale_db_spl)
    return run_batch(items, chosen, options, Path(out), jobs=jobs, scheduler=scheduler)


def refuse_inversion(names: Sequence[str]) -> None:
    """Refuse these metrics, if there are any, for files."""
    if names:
        raise EarbenchError(
            f"For {listing(names)}, earbench needs the speech and the noise apart, and a processed file holds them "
            "mixed. Use the scenes of a study (earbench evaluate) or phase-inversion takes (earbench invert)."
        )


def check_level(metrics: Sequence[Metric], full_scale_db_spl: float | None) -> None:
    """Refuse to assume the level of files, and a level that cannot be one."""
    lowest, highest = _FULL_SCALE_RANGE_DB_SPL
    if full_scale_db_spl is None:
        if names := [metric.name for metric in metrics if Needs.LEVEL in metric.needs]:
            raise EarbenchError(
                f"The scores of {listing(names)} depend on the level in dB SPL, which a file does not hold. "
                "Give `full_scale_db_spl`: the level of a signal whose RMS is 1."
            )
    elif not lowest <= full_scale_db_spl <= highest:
        raise EarbenchError(
            f"`full_scale_db_spl` is {full_scale_db_spl:g}. Give a level in dB SPL, from {lowest} to {highest}."
        )


def _hearings(
    metrics: Sequence[Metric], audiogram: Audiograms | None, listener: str | None
) -> dict[str, Hearing] | None:
    """None if no metric needs any."""
    given = each_of(audiogram)
    if listener and (len(given) != 1 or not is_file(given[0])):
        raise EarbenchError("`listener` picks from a file of audiograms. Give one such file as `audiogram`.")
    hearings = {listener: read_hearing(given[0], listener=listener)} if listener else named_hearings(given)
    names = [metric.name for metric in metrics if Needs.AUDIOGRAM in metric.needs]
    if names and not hearings:
        raise EarbenchError(
            f"The scores of {listing(names)} depend on the listener's hearing. "
            "Give `audiogram` with a name such as N3 or normal, or with a file."
        )
    return hearings if names else None


def _listed(
    path: Path, metrics: Sequence[Metric], audiogram: Audiograms | None, listener: str | None
) -> list[FileItem]:
    manifest = read_manifest(path)
    if not each_of(audiogram) and all(entry.listener for entry in manifest.entries):
        # The listeners may be standard audiograms.
        with suppress(EarbenchError):
            if not any(map(is_file, manifest.listeners)) and named_hearings(manifest.listeners):
                audiogram = manifest.listeners
    return file_items(manifest, _hearings(metrics, audiogram, listener))


def _named(paths: list[Path]) -> dict[str, Path]:
    """Name each condition after its folder, with as much more of its path as tells it from the others."""
    if not paths:
        raise EarbenchError("There is nothing to score. Give a processed file or folder.")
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


def _paired(reference: Path, conditions: dict[str, Path], hearings: dict[str, Hearing]) -> list[FileItem]:
    references = _sources(reference)
    outputs = {condition: _sources(path) for condition, path in conditions.items()}
    single = {condition for condition, path in conditions.items() if path.is_file()}
    if reference.is_file():
        outputs |= {
            condition: dict(zip(references, outputs[condition].values(), strict=True)) for condition in single
        }
    # A folder answers for every reference; a single file only for its own.
    names = set().union(*outputs.values(), references if len(single) < len(conditions) else ())
    cases_of: dict[tuple[str, ...], list[Case]] = {}
    items = []
    for name in sorted(names):
        own = tuple(c for c in conditions if c not in single or name in outputs[c])
        if own not in cases_of:
            cases_of[own] = [case for condition in own for case in common_cases(condition, hearings)]
        files = {c: outputs[c].get(name) or missing("processed file", name, conditions[c]) for c in own}
        clean = references.get(name) or missing("reference", name, reference)
        items.append(
            FileItem(storable(name), clean, cases_of[own], tuple(files[c.condition] for c in cases_of[own]))
        )
    if twice := [name for name, count in Counter(item.name for item in items).items() if count > 1]:
        raise EarbenchError(
            f"Two files are called '{twice[0]}', with their accents encoded in two ways. Rename one."
        )
    return items


def _sources(path: Path) -> dict[str, Source]:
    return {name: source_among(files) for name, files in find_audio(path).items()}
