"""Training on what a study's hearing aids pick up."""

import numpy as np
import pytest
import soundfile

import earbench
from earbench.errors import EarbenchError
from earbench.stimuli.processors.dnn_network import read_weights
from earbench.training.study_corpus import study_corpus
from tests.conftest import require

STUDY = """
material = { speech = "speech", noise = ["places", "fan.wav", "babble"] }
fields.places = { file = "places", format = "ambix" }
layout = { ring = 6, talker_deg = 90, competing_deg = 180 }
conditions.omni.processor = "unprocessed"
"""


@pytest.fixture
def study(tmp_path):
    random = np.random.default_rng(0)
    sounds = {f"speech/{name}": (1, [1]) for name in ("anna_1", "anna_2", "ben_1")}
    sounds |= {"fan": (2, [1]), "places/left": (21, [1, 1, 0, 0]), "places/right": (1, [1, -1, 0, 0])}
    for name, (seconds, gains) in sounds.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        soundfile.write(tmp_path / f"{name}.wav", random.normal(0, 0.05, (16000 * seconds, 1)) * gains, 16000)
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path


def test_each_place_is_heard_whole_at_both_ears_and_stays_on_one_side_of_the_split(study):
    corpus = study_corpus(study)
    assert {name: len(sound) / 16000 for name, sound in corpus.talkers.items()} == {"anna": 2, "ben": 1}
    assert {name: len(sound) / 32000 for name, sound in corpus.noises.items()} == {
        "places/left": 21,
        "places/right": 1,
        "fan": 2,
    }
    for name, nearer in (("places/left", 0), ("places/right", 1)):
        ears = corpus.noises[name].reshape(2, -1).std(axis=1)
        assert ears[nearer] > 2 * ears[1 - nearer]
    training, validation = corpus.split()
    assert validation.noises and not training.noises.keys() & validation.noises.keys()


def test_a_network_is_trained_from_recorded_fields(study):
    require("torch")
    said = []
    earbench.train(study=study, out=study / "weights.npz", steps=1, say=said.append)
    assert "2 noises" in said[0] and read_weights(study / "weights.npz")


def test_training_has_one_source_of_material(study):
    for options in ({"study": study, "speech": study}, {"speech": study}):
        with pytest.raises(EarbenchError, match="either `study`, or"):
            earbench.train(out=study / "weights.npz", **options)
    (study / "study.toml").write_text(
        STUDY.replace('"places", format', '"places/left.wav", format').replace('"fan.wav", ', "")
    )
    with pytest.raises(EarbenchError, match="needs two recorded noises"):
        study_corpus(study)
