"""A study's talkers and recorded noises, as the front microphones of its hearing aids pick them up."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from earbench.errors import EarbenchError
from earbench.progress import with_progress
from earbench.stimuli.noises import RecordedNoise
from earbench.stimuli.processors.dnn_features import BANK, Floats
from earbench.stimuli.scene import SceneRecipe
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.signal import Samples
from earbench.stimuli.spatial.feeds import Feeds, FieldSound
from earbench.stimuli.spatial.layout import Layout
from earbench.stimuli.spatial.receivers import picked
from earbench.stimuli.spatial.recorded_field import RecordedField
from earbench.study.definition.study import Study
from earbench.training.corpus import MAX_HOURS, Corpus, talker_of

_MOST_SURROUNDING_S = 120  # of a plain recording, of which every loudspeaker plays another stretch
_SPEECH_DB_SPL = 65.0


def study_corpus(path: Path) -> Corpus:
    """A noise's two ears are one source, so that validation meets no place that training has heard."""
    study = Study(path)
    if study.layout is None:
        raise EarbenchError(
            f"{study.path} has no [layout], and so no microphones. Add one, or give `speech` and `noise`."
        )
    # Training makes its own competing speech, from its own share of the talkers.
    layout = replace(study.layout, competing_deg=())
    noises = [noise for noise in study.noises.values() if isinstance(noise, RecordedNoise)]
    if len({talker_of(recording.name) for recording in study.all_speech}) < 2:
        raise EarbenchError(
            f"The speech of {study.path} seems to be of one talker, and validation needs another. Give each talker a "
            "folder, or begin each file's name with its talker, as in anna_01.wav."
        )
    if len(noises) < 2:
        raise EarbenchError(
            f"{study.path} needs two recorded noises or sound fields, as one is for validation."
        )
    for recordings, ears in ((study.all_speech, 1), ([noise.recording for noise in noises], 2)):
        if ears * sum(recording.duration_s for recording in recordings) > MAX_HOURS * 3600:
            raise EarbenchError(
                f"{study.path} has more than {MAX_HOURS} hours of speech, or {MAX_HOURS // 2} of noise. "
                "Give a part of it."
            )
    utterances = defaultdict(list)
    for number, recording in enumerate(with_progress(study.all_speech, "Rendering speech")):
        recipe = SceneRecipe(recording, None, 0, _SPEECH_DB_SPL, BANK.rate_hz, 0, 0, tail_s=0, layout=layout)
        utterances[talker_of(recording.name)].append(
            _at_unit_rms(recipe.build().reference.pascals[number % 2])
        )
    return Corpus(
        {talker: np.concatenate(utterances.pop(talker)) for talker in sorted(utterances)},
        {
            noise.name: _heard(noise, layout, study.file.seed)
            for noise in with_progress(noises, "Rendering noise")
        },
    )


def _heard(noise: RecordedNoise, layout: Layout, seed: int) -> Floats:
    """The left ear, and then the right."""
    rate_hz = BANK.rate_hz
    if isinstance(noise, RecordedField):
        parts = (
            Feeds(block.shape[1], rate_hz, fields=[FieldSound(block, noise.reproduction)])
            for block in noise.blocks(rate_hz)
        )
        ears = np.hstack([picked(part.at_head(layout.head), "front").pascals for part in parts])
    else:
        count = round(min(noise.recording.duration_s, _MOST_SURROUNDING_S) * rate_hz)
        feeds = layout.noise_feeds(noise, count, rate_hz, generator_for(seed, "training", noise.name), None)
        ears = picked(feeds.at_head(layout.head), "front").pascals
    if not ears.any():
        raise EarbenchError(f"{noise.recording.path} is silent. Replace or remove the file.")
    return _at_unit_rms(ears.ravel())


def _at_unit_rms(samples: Samples) -> Floats:
    return ((samples - samples.mean()) / samples.std()).astype(np.float32)
