"""Checks the parts of changing scenes against the rest of the study file, and finds their noises."""

from collections.abc import Callable, Sequence

from earbench.errors import EarbenchError
from earbench.stimuli.changing_scene import Part
from earbench.stimuli.noises import NoiseSource
from earbench.stimuli.scene import QUIET
from earbench.study.definition.schema import MOST_CHANGING_S, StudyFile


def parts_of(file: StudyFile, noises_in: Callable[[str], Sequence[NoiseSource | None]]) -> tuple[Part, ...]:
    parts = []
    for number, given in enumerate(file.scenes.parts, 1):
        noise, *others = noises_in(given.noise) if given.noise else [None]
        if others:
            raise EarbenchError(
                f"part {number} can have one noise, but {given.noise} holds several. Name a file."
            )
        if file.layout is None and (given.noise_deg or given.talker_deg is not None):
            raise EarbenchError(f"part {number} gives a direction, which needs a [layout]. Add one.")
        if given.noise_deg and file.fields.keys() & ([given.noise] if given.noise else file.material.noise):
            raise EarbenchError(
                f"part {number} has a sound field, which brings its own directions. Remove noise_deg."
            )
        parts.append(Part(**given.model_dump(exclude={"noise"}), noise=noise, is_quiet=given.noise == QUIET))
    _check_as_a_whole(file, parts)
    return tuple(parts)


def _check_as_a_whole(file: StudyFile, parts: Sequence[Part]) -> None:
    """A scene's scores are filed under its noise and SNR, so these must be heard in it."""
    if (total_s := sum(part.seconds for part in parts)) > MOST_CHANGING_S:
        raise EarbenchError(
            f"the parts last {total_s:g} s, and at most {MOST_CHANGING_S} s are possible. Shorten them."
        )
    if QUIET in file.material.noise:
        raise EarbenchError(
            f'a scene that changes needs a noise. Move "{QUIET}" from material.noise to a part\'s noise.'
        )
    if not any(
        part.has_snr and not part.noise and part.speech_db_spl is part.noise_db_spl is None for part in parts
    ):
        raise EarbenchError(
            "no part has speech in the study's own noise and SNR, by which its scenes are named. Leave speech, noise, "
            "speech_db_spl and noise_db_spl out of at least one part, and set them in [material] and [scenes]."
        )
