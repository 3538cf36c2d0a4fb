"""Writes a study's scenes as files, for an algorithm that runs elsewhere."""

from pathlib import Path

from earbench.errors import EarbenchError
from earbench.evaluation.metrics import Needs
from earbench.files import digest_of
from earbench.progress import with_progress
from earbench.stimuli.processors.user import EXCHANGE_FULL_SCALE_DB_SPL, ProcessedFolder, write_for_exchange
from earbench.stimuli.spatial.receivers import MICROPHONES, picked
from earbench.stimuli.written_scenes import WrittenScene, note_written
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.study import Study


def scenes(
    study: str | Path, out: str | Path, *, full_scale_db_spl: float = EXCHANGE_FULL_SCALE_DB_SPL
) -> list[Path]:
    """Write each scene's mixture, with its phase-inversion takes if a metric needs them.

    A spatial scene's files hold its four microphones, or left and right if the head has no rear ones.
    `full_scale_db_spl` is the level of an RMS of 1 in the files. Returns their paths.
    """
    opened, folder = Study(study), Path(out)
    opened.refuse_if_finished("Writing scenes")
    if folder.exists() and any(folder.iterdir()):
        raise EarbenchError(f"{folder} is not empty, and its files might be lost. Choose a new folder.")
    recipes = {recipe.name: recipe for recipe in opened.scenes()}
    for test in listening_tests(opened):
        recipes |= test.core.items
    steps = (step for condition in opened.conditions.values() for step in condition.chain)
    folders = [step for step in steps if isinstance(step, ProcessedFolder)]
    written, notes = [], {}
    for recipe in with_progress(recipes.values(), "Writing scenes"):
        scene = recipe.build()
        inverted = recipe.noise and any(Needs.SPEECH_AND_NOISE in metric.needs for metric in opened.metrics)
        for take in [scene, scene.inverted(), scene.quadrature()] if inverted else [scene]:
            older = [digest_of(file) for step in folders for file in step.files_of(take.file_stem)]
            written.append(folder / f"{take.file_stem}.wav")
            has_pairs = set(MICROPHONES) <= set(take.speech.channels)
            mixture = picked(take.mixture(), "all" if has_pairs else "front")
            write_for_exchange(written[-1], mixture, full_scale_db_spl)
            heard = picked(take.mixture(), "front")
            notes[take.file_stem] = WrittenScene.of(written[-1], heard, full_scale_db_spl, older)
    note_written(opened.written_scenes, notes)
    return written
