"""All of training that runs without torch."""

import numpy as np
import pytest
import soundfile

import earbench
from earbench.errors import EarbenchError
from earbench.stimuli.processors.dnn_features import BANK
from earbench.stimuli.signal import Signal
from earbench.training import saving
from earbench.training.batches import analyse, example_of
from earbench.training.corpus import read_corpus
from earbench.training.mixtures import Clip, ClipMaker


@pytest.fixture
def folders(tmp_path):
    random = np.random.default_rng(0)
    names = ["speech/anna_1", "speech/anna-2", "speech/ben/1", "speech/cleo_1", "noise/fan", "noise/tap"]
    for number, name in enumerate(names):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        samples = np.r_[random.uniform(-0.5, 0.5, 4410 * (number + 1)), np.zeros(44100)]
        soundfile.write(tmp_path / f"{name}.wav", samples, 44100)
    return tmp_path / "speech", tmp_path / "noise"


def test_validation_shares_no_talker_and_no_noise_with_training(folders):
    training, validation = read_corpus(*folders).split()
    assert sorted([*training.talkers, *validation.talkers]) == ["anna", "ben", "cleo"]
    assert sorted([*training.noises, *validation.noises]) == ["fan", "tap"]
    assert validation.talkers and validation.noises
    assert len(training.talkers["anna"]) == 16000 * 2.3


def test_training_hears_the_frames_of_the_processors_bank():
    samples = np.random.default_rng(0).standard_normal(6400, np.float32)
    np.testing.assert_allclose(analyse(samples), BANK.analyse(Signal(samples, 16000), 1, 100)[0], atol=1e-6)


def test_clips_from_a_tiny_corpus_with_silences_are_finite_and_repeat_with_the_seed(folders):
    corpus = read_corpus(*folders)
    mixer, twin = (ClipMaker(corpus, np.random.default_rng(1), synthetic_count=8) for _ in range(2))
    clips = [mixer.draw() for _ in range(24)]
    np.testing.assert_array_equal(twin.draw().noise, clips[0].noise)
    assert {clip.cancelled is None for clip in clips} == {True, False}
    assert all(np.isfinite(part).all() for clip in clips for part in example_of(clip))
    clip = mixer.at(-6)
    assert 20 * np.log10(np.linalg.norm(clip.speech) / np.linalg.norm(clip.noise)) == pytest.approx(
        -6, abs=0.01
    )


def test_the_true_snr_is_the_analytic_one():
    noise = np.random.default_rng(0).standard_normal(6400, np.float32)
    np.testing.assert_allclose(example_of(Clip(2 * noise, noise)).snr_db, 20 * np.log10(2), atol=0.01)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda speech, noise: (noise / "fan.wav").unlink(), "one noise"),
        (lambda speech, noise: [f.unlink() for f in speech.glob("*.wav")], "one talker, 'ben'"),
        (
            lambda speech, noise: soundfile.write(noise / "hush.wav", np.zeros(99), 16000),
            "hush.wav is silent",
        ),
        (lambda speech, noise: (speech / "dora_1.wav").write_text("no"), "dora_1.wav cannot be read"),
    ],
)
def test_a_corpus_that_cannot_be_trained_on_is_refused(folders, spoil, message):
    spoil(*folders)
    with pytest.raises(EarbenchError, match=message):
        read_corpus(*folders)


def test_bad_options_are_refused_before_any_work(folders, tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "find_spec", lambda name: None)
    (tmp_path / "old.npz").write_text("precious")
    for out, options, message in [
        ("old.npz", {}, "would be lost"),
        ("new.pt", {}, "written as .npz"),
        ("old.npz/new.npz", {}, "cannot be written"),
        ("new.npz", {"steps": 0}, "1 or more"),
        ("new.npz", {"max_minutes": float("nan")}, "above 0"),
        ("new.npz", {"start_from": tmp_path / "old.npz"}, "does not hold the weights"),
        ("new.npz", {"start_from": "shipped"}, "needs the 'train' extra"),
    ]:
        with pytest.raises(EarbenchError, match=message):
            earbench.train(*folders, tmp_path / out, **options)
    assert (tmp_path / "old.npz").read_text() == "precious"
