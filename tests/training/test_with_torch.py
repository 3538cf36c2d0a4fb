"""Both trainings for a few steps on synthetic speech, and the ear as a torch operation."""

import re
import shutil

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

import earbench
from earbench import EarbenchError
from earbench.cli.main import app
from earbench.evaluation.nerve import Ear
from earbench.stimuli.material import BUILT_IN_SPEECH
from earbench.stimuli.processors.dnn_bin_features import BinFeatures
from earbench.stimuli.processors.dnn_features import HEARD_BINS
from earbench.stimuli.processors.nerve_aid import SHIPPED
from earbench.stimuli.processors.nerve_aid_network import read_aid_weights
from earbench.stimuli.processors.weights_files import write_weights_file
from earbench.stimuli.signal import pascals_at
from earbench.training.batches import example_of, stacked
from earbench.training.mixtures import Clip
from tests.conftest import require

torch = require("torch")
respond = require("earbench.training.ear").respond
TERMS = require("earbench.training.aid_losses").TERMS


@pytest.fixture(scope="module")
def talkers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("talkers")
    for voice in ("cori", "john", "ljspeech"):
        shutil.copy(BUILT_IN_SPEECH / f"synthetic-{voice}-2.flac", folder / f"{voice}_1.flac")
    return folder


@pytest.fixture(scope="module")
def speech():
    signal = earbench.read_audio(BUILT_IN_SPEECH / "synthetic-john-1.flac", 100).resampled(16000)
    return signal.amplified(70 - signal.level_db_spl)


@pytest.fixture(autouse=True)
def _no_warm_up(monkeypatch):
    """So that a few steps show what is learnt."""
    monkeypatch.setattr("earbench.training.schedule._WARM_UP_STEPS", 1)


def command(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def test_backward_gives_each_clip_of_a_batch_the_references_gradient(shared):
    stored = np.load(shared / "reference/nerve/gradient.npz")
    sound, target = torch.tensor(stored["input"], requires_grad=True), torch.tensor(stored["target"])
    batch = torch.stack([sound, sound.flip(0).detach(), sound])[None] * pascals_at(104)
    response = respond(Ear("N3", (10, 0, 0)), batch, rate_hz=32000)
    assert response.neurogram.shape == (1, 3, len(sound) // 32, 77)
    ((response.population[0, ::2] - target).square().mean() / target.max() ** 2).backward()
    error = np.linalg.norm(sound.grad.numpy() - stored["gradient"]) / np.linalg.norm(stored["gradient"])
    assert error < 1e-3


@pytest.mark.parametrize("term", TERMS)
def test_each_term_leads_a_gain_back_to_the_level_that_was_lost(speech, term):
    clip, ear = torch.tensor(speech.pascals[:, 6000:10000]), Ear()
    normal, gain_db = respond(ear, clip, rate_hz=16000), torch.tensor(-8.0, requires_grad=True)
    for step_db in (6, 4, 2, 1, 0.5, 0.25):
        loss = TERMS[term](normal, respond(ear, clip * 10 ** (gain_db / 20), rate_hz=16000))
        gain_db = (gain_db - step_db * torch.autograd.grad(loss, gain_db)[0].sign()).detach().requires_grad_()
    assert abs(gain_db) <= 0.26


@pytest.mark.parametrize("gain_db", [0, 30])
def test_what_is_trained_is_what_the_processor_computes_also_in_the_limiter(speech, gain_db):
    network, clip = (
        require("earbench.training.aid_network").AidNetwork(Ear().audiogram),
        speech.excerpt(0, 16000),
    )
    network.load_state_dict({key: torch.tensor(v) for key, v in read_aid_weights(SHIPPED["N3"])[0].items()})
    trained = network(clip.amplified(gain_db).pascals.astype(np.float32))[0].detach().numpy()
    output = earbench.processor("nerve_aid", profile="N3")(clip.amplified(gain_db)).pascals[0, 160:]
    np.testing.assert_allclose(trained, output, atol=2e-3 * np.abs(output).max())


def test_train_aid_writes_weights_that_help_the_ear_they_were_trained_for(talkers, speech, tmp_path):
    out, hearing = tmp_path / "aid.npz", "Flat35 fibres 7,0,0"
    options = ["--speech", talkers, "--audiogram", "Flat35", "--fibres", "7,0,0"]
    assert "Step 8: loss" in command("train-aid", *options, "--steps", 8, "--out", out)
    assert read_aid_weights(out)[1] == hearing
    # The network starts as a gain of about a third of the loss.
    begun, trained = (
        earbench.metrics.nrmse(reference=speech, processed=sound, audiogram=hearing)
        for sound in (speech.amplified(12), earbench.processor("nerve_aid", weights=out)(speech))
    )
    assert trained < begun - 0.25


def test_the_penalty_turns_down_an_aid_that_is_above_the_limit(talkers, tmp_path):
    said, options = [], {"start_from": SHIPPED["N3"], "limit_db_spl": 70, "steps": 4}
    with pytest.raises(EarbenchError, match="above the limit of 70"):
        earbench.train_aid(talkers, "N3", tmp_path / "aid.npz", say=said.append, **options)
    before, after = map(float, re.findall(r"([\d.]+) dB SPL, saved", "\n".join(said)))
    assert after < before - 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "populaton"}, "Did you mean"),
        ({"loss": "population=0"}, "above 0"),
        ({"loss": {"spectrum": "much"}}, "above 0"),
        ({"limit_db_spl": 120}, "from 60 to 100"),
        ({"audiogram": "left=N3; right=N2"}, "Give `side`"),
        ({"fibres": "7,0"}, "three counts"),
    ],
)
def test_bad_options_of_train_aid_are_refused(talkers, tmp_path, options, message):
    with pytest.raises(EarbenchError, match=message):
        earbench.train_aid(talkers, out=tmp_path / "aid.npz", **{"audiogram": "N3"} | options)
    assert not list(tmp_path.iterdir())


def test_train_writes_weights_that_reduce_noise(talkers, speech, tmp_path):
    random, out = np.random.default_rng(0), tmp_path / "dnn.npz"
    (tmp_path / "noise").mkdir()
    for name in ("hiss", "more_hiss"):
        soundfile.write(tmp_path / f"noise/{name}.wav", random.normal(0, 0.1, 32000), 16000)
    options = ["--speech", talkers, "--noise", tmp_path / "noise", "--start-from", "shipped"]
    assert "Step 2: " in command("train", *options, "--steps", 2, "--out", out)
    noisy = speech.with_pascals(speech.pascals + random.normal(0, pascals_at(70), speech.sample_count))
    assert (
        earbench.metrics.si_sdr(reference=speech, processed=earbench.processor("dnn", weights=out)(noisy)) > 6
    )


def test_both_stages_of_dnn_are_trained_on_the_sound_that_the_processor_gives(speech, tmp_path):
    losses, network = require("earbench.training.losses"), require("earbench.training.network").GainNetwork()
    torch.nn.init.normal_(network.bins.leave.weight, std=0.3, generator=torch.Generator().manual_seed(0))
    network.requires_grad_(False).half().float()  # as the file holds them
    write_weights_file(tmp_path / "w.npz", {name: v.numpy() for name, v in network.state_dict().items()})
    clean = speech.pascals[0, 4000:10400].astype(np.float32)
    clip = Clip(clean, clean.std() * np.random.default_rng(0).standard_normal(len(clean), np.float32))
    batch = stacked([example_of(clip)])
    features, bins = torch.tensor(batch.features), BinFeatures()(batch.spectra[0, ::2, :HEARD_BINS])
    logits = network(features)[0].logits
    gains, corrections = losses.gains_of(logits), network.bins(torch.tensor(bins[None]), features, logits)
    by_band = losses.synthesise(batch.spectra, gains)
    trained = losses.corrected(by_band, batch.spectra, gains, corrections)[0, :-64]
    dnn = earbench.processor("dnn", weights=tmp_path / "w.npz", max_attenuation_db=100)
    output = dnn(speech.with_pascals(clip.speech + clip.noise)).pascals[0, 128:]
    assert (trained - by_band[0, :-64]).std() > 0.05 * output.std()
    np.testing.assert_allclose(trained, output, atol=1e-3 * output.std())
