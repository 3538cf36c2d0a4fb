import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import earbench
from earbench.errors import EarbenchError
from earbench.evaluation.inversion.phase_inversion import separate
from earbench.evaluation.pairs import split_channels
from earbench.stimuli.audiogram_input import read_hearing
from earbench.stimuli.material import BUILT_IN_SPEECH, Recording, find_recordings
from earbench.stimuli.noises import Babble, RecordedNoise, SpeechShapedNoise
from earbench.stimuli.pipeline import Condition, render, run_chain
from earbench.stimuli.processors import automatics, environment
from earbench.stimuli.processors.base import Context
from earbench.stimuli.processors.environment import CLASSES, NETWORKS, Environment, run_network
from earbench.stimuli.processors.registry import make_processor
from earbench.stimuli.processors.steering import Strengths, shown_classes, steer
from earbench.stimuli.scene import SceneRecipe
from earbench.stimuli.signal import Signal
from earbench.stimuli.spatial.layout import Layout
from earbench.stimuli.spatial.receivers import picked
from tests.conftest import require

SPEECH = tuple(find_recordings(BUILT_IN_SPEECH))
STEP_S, DELAY = 0.064, 128
AUTOMATIC = make_processor("automatics", {"postfilter": "wiener"})
ALWAYS_ON = make_processor("mvdr"), make_processor("wiener")


def scene_with(talker_deg=0, noise=SpeechShapedNoise(SPEECH[:4]), speech=SPEECH[0], snr_db=0):  # noqa: B008
    return SceneRecipe(speech, noise, snr_db, 65, 16000, 2, 1, layout=Layout(talker_deg, ring=8)).build()


@pytest.fixture(scope="module")
def ahead():
    return scene_with()


def output(scene, *chain):
    return render(scene, Condition("", chain)).signal


def sii_snr_db(scene, *chain):
    takes = (
        split_channels(output(take, *chain).excerpt(*scene.scored)) for take in (scene, scene.inverted())
    )
    return np.mean([separate(plus=plus, minus=minus).sii_snr_db for plus, minus in zip(*takes, strict=True)])


def steady(name, noise_db_spl=70.0, away=0.0, steps=80):
    classes = np.tile(np.array(CLASSES) == name, (steps, 1)).astype(float)
    return Environment(classes, np.full(steps, away), np.full(steps, 75.0), np.full(steps, noise_db_spl))


@pytest.mark.parametrize(
    ("heard", "help_from_db_spl", "max_strength", "beam", "postfilter"),
    [
        (steady("speech"), 45, 1, 0, 0),
        (steady("music"), 45, 1, 0, 0),
        (steady("speech_in_noise"), 45, 1, 1, 1),
        (steady("noise"), 45, 1, 1, 0.4),
        (steady("speech_in_noise", away=1.0), 45, 1, 0, 1),
        (steady("speech_in_noise", 44.0), 45, 1, 0, 0),
        (steady("speech_in_noise"), 64, 1, 0.5, 0.5),
        (steady("speech_in_noise"), 45, 0.3, 0.3, 0.3),
    ],
)
def test_the_strengths_settle_as_the_manual_says(heard, help_from_db_spl, max_strength, beam, postfilter):
    strengths = steer(heard, STEP_S, help_from_db_spl, max_strength)
    assert (strengths.beam[-1], strengths.postfilter[-1]) == pytest.approx((beam, postfilter))


@given(seed=st.integers(0, 1000), max_strength=st.floats(0, 1))
def test_no_verdicts_make_the_strengths_jump_or_pass_the_maximum(seed, max_strength):
    random = np.random.default_rng(seed)
    classes, away, level = random.dirichlet([0.2] * 4, 12), random.random(12), random.uniform(20, 100, 12)
    heard = Environment(*(np.repeat(part, 10, axis=0) for part in (classes, away, level, level)))
    strengths = steer(heard, STEP_S, 45, max_strength)
    for course, shortest_swing_s in ((strengths.postfilter, 1), (strengths.beam, 0.18)):
        assert 0 <= course.min() <= course.max() <= max_strength
        assert np.abs(np.diff(course, prepend=0)).max() <= STEP_S / shortest_swing_s + 1e-9


def test_the_shown_class_ignores_a_flicker_and_follows_a_change():
    heard = steady("noise")
    heard.classes[20:23] = heard.classes[50:] = np.array(CLASSES) == "music"
    shown = shown_classes(heard, STEP_S)
    assert set(shown[:50]) == {"noise"} and set(shown[62:]) == {"music"}


def test_the_network_equals_torch():
    torch = require("torch")
    weights, (inputs, units, outputs) = environment._weights(), NETWORKS["sound"]
    layers = torch.nn.ModuleDict({"gru": torch.nn.GRU(inputs, units), "out": torch.nn.Linear(units, outputs)})
    layers.load_state_dict({key: torch.tensor(weights[f"sound.{key}"]) for key in layers.state_dict()})
    scaled = np.random.default_rng(0).standard_normal((40, inputs), np.float32)
    expected = layers["out"](layers["gru"](torch.tensor(scaled))[0]).detach().numpy()
    features = scaled * weights["sound.spread"] + weights["sound.mean"]
    np.testing.assert_allclose(run_network(weights, "sound", features), expected, atol=1e-3)


@pytest.mark.parametrize("after", [(), (make_processor("nal_r").fitted_to(read_hearing("N3")),)])
@pytest.mark.parametrize("postfilter", ["wiener", "dnn"])
def test_at_full_strength_it_is_the_chain_of_beam_and_postfilter(ahead, monkeypatch, postfilter, after):
    monkeypatch.setattr(automatics, "steer", lambda heard, *_: Strengths(*np.ones((2, len(heard.classes)))))
    sound, context = ahead.mixture().excerpt(32000, 48000), Context(head=ahead.head)
    steered, fixed = (
        run_chain((*chain, *after), sound, context)[0].pascals[:, 4000:]
        for chain in (
            [make_processor("automatics", {"postfilter": postfilter})],
            [make_processor("mvdr"), make_processor(postfilter)],
        )
    )
    # The postfilter has met another first 0.13 s, while the beam rose.
    assert np.std(steered - fixed) < 0.1 * np.std(fixed)


def test_half_the_strength_is_half_the_limit_in_db():
    noise = np.tile(0.05 * np.random.default_rng(0).standard_normal(64000), (2, 1))
    aid = earbench.processor("automatics", postfilter="wiener", max_attenuation_db=10, max_strength=0.5)
    # In noise alone, the postfilter has 0.4 of its strength. From ahead, the beam changes nothing.
    ahead = np.array([noise[0], np.fft.irfft(np.fft.rfft(noise[0]) * free_field_delay(len(noise[0])))])
    processed = aid(Signal(ahead, 16000)).pascals[0, -16000:]
    assert 20 * np.log10(processed.std() / 0.05) == pytest.approx(-10 * 0.5 * 0.4, abs=0.3)


def free_field_delay(count):
    return np.exp(-2j * np.pi * np.fft.rfftfreq(count, 1 / 16000) * 0.012 / 343)


@pytest.mark.parametrize("settings", [{"max_strength": 0}, {"help_from_db_spl": 90}])
def test_either_control_can_turn_it_off(ahead, settings):
    processed = output(ahead, AUTOMATIC.with_parameters(settings)).pascals
    np.testing.assert_allclose(processed[:, DELAY:], ahead.heard().pascals[:, :-DELAY], atol=1e-9)


@pytest.mark.parametrize("change", [20000, 20480, 41001])
def test_future_sound_changes_no_past_output_while_it_steers(ahead, change):
    sound = picked(ahead.mixture(), "all").excerpt(0, 44000).pascals[:2]
    louder = np.c_[sound[:, :change], 30 * sound[::-1, change:]]
    one, other = (AUTOMATIC.apply(Signal(pascals, 16000), Context()).pascals for pascals in (sound, louder))
    np.testing.assert_allclose(one[:, :change], other[:, :change], atol=1e-7)


def test_all_takes_of_phase_inversion_meet_the_same_decisions(ahead):
    calls = []

    class Watched(automatics.Automatics):
        def _decided(self, signal, context):
            calls.append(picked(signal, "all").content_hash())
            return super()._decided(signal, context)

    plus, minus, _ = (
        output(take, Watched(postfilter="wiener")) for take in (ahead, ahead.inverted(), ahead.quadrature())
    )
    assert calls == [picked(ahead.mixture(), "all").content_hash()] * 3
    assert not np.allclose(plus.pascals, minus.pascals)


def test_blocks_and_rates_change_nothing_that_matters(ahead, monkeypatch):
    context = Context(head=ahead.head)
    usual = AUTOMATIC.decisions(ahead.mixture(), context)
    faster = AUTOMATIC.decisions(ahead.mixture().resampled(44100), context)
    monkeypatch.setattr(environment, "_STEPS_PER_BLOCK", 7)
    in_pieces = AUTOMATIC.decisions(ahead.mixture(), context)
    for name in (*CLASSES, "beam", "postfilter"):
        np.testing.assert_allclose(in_pieces[name], usual[name], atol=1e-3)
        assert faster[name].mean() == pytest.approx(usual[name].mean(), abs=0.05)


def test_the_noise_level_is_told_beneath_the_speech():
    scene = scene_with(snr_db=10)
    decided = AUTOMATIC.decisions(scene.mixture(), Context(head=scene.head))
    during = (decided["time_s"] > 3) & (decided["time_s"] < scene.scored[1] / 16000)
    assert decided["noise_db_spl"][during].mean() == pytest.approx(55, abs=3)
    assert decided["class"][20] == "noise" and set(decided["class"][during]) == {"speech_in_noise"}


@pytest.mark.parametrize("sentence", [2, 9, 20])
def test_a_talker_is_noticed_however_long_the_noise_has_lasted(sentence):
    noise, layout = Babble(SPEECH, talkers=3), Layout(ring=4)
    scene = SceneRecipe(SPEECH[sentence], noise, 3, 65, 16000, 25, 1, tail_s=0, layout=layout).build()
    decided = AUTOMATIC.decisions(scene.mixture(), Context(head=scene.head))
    assert decided["postfilter"][decided["time_s"] > 26.5].mean() > 0.8


@pytest.fixture(scope="module")
def unseen(shared):
    """A recorded talker and a cafeteria, neither of which was in the training."""
    return {
        "speech": Recording.at(shared / "corpus/speech/test/ls1089m_134686-0004.flac"),
        "noise": RecordedNoise(Recording.at(shared / "corpus/noise/test/cafeteria_waweee.flac")),
    }


def test_a_talker_ahead_gets_most_of_what_always_on_gives(unseen):
    """One sentence strays further than the mean over noises, which the benchmark holds to 1 dB."""
    scene = scene_with(0, **unseen)
    assert sii_snr_db(scene, AUTOMATIC) > sii_snr_db(scene, *ALWAYS_ON) - 2


@pytest.mark.parametrize("talker_deg", [-90, 180])
def test_a_talker_at_the_side_or_behind_is_not_beamed_away(unseen, talker_deg):
    scene = scene_with(talker_deg, **unseen)
    omni_db = sii_snr_db(scene, make_processor("unprocessed"))
    assert sii_snr_db(scene, make_processor("mvdr")) < omni_db - 5
    assert sii_snr_db(scene, AUTOMATIC.with_parameters({"max_attenuation_db": 0})) > omni_db - 1


def test_speech_in_quiet_is_left_alone(unseen):
    scene = scene_with(180, None, unseen["speech"])
    processed = output(scene, make_processor("automatics")).pascals[0, DELAY:]
    reference = scene.reference.pascals[0, :-DELAY]
    assert earbench.metrics.estoi(reference=reference, processed=processed, rate_hz=16000) > 0.98


def test_unseen_music_is_known_and_left_alone(shared):
    music = (
        Recording.at(shared / "reference/music/test/army-strings_brahms.flac").load(16000).excerpt(0, 128000)
    )
    pair = Signal(music.amplified(70 - music.level_db_spl).pascals[[0, 0]], 16000)
    decided = earbench.processor("automatics").decisions(pair).query("time_s > 3")
    assert (decided["class"] == "music").mean() > 0.8 and decided["postfilter"].mean() < 0.15


@pytest.mark.parametrize("count", [1, 500, 4000])
def test_silence_of_any_length_stays_silent(count):
    aid, silence = earbench.processor("automatics"), Signal(np.zeros((4, count)), 16000)
    assert not aid(silence).pascals.any()
    assert list(aid.decisions(silence)["class"]) == ["silence"] * (count // 1024)


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: earbench.processor("automatics")(np.ones((2, 900)), rate_hz=16000), "full_scale_db_spl"),
        (lambda: earbench.processor("automatics")(Signal(np.ones(900), 16000)), "front, rear"),
        (lambda: earbench.processor("automatics")(Signal(np.ones((2, 900)), 8000)), "from 16000 Hz up"),
        (lambda: earbench.processor("automatics", postfilter="wiener", weights=__file__), "no effect"),
        (lambda: earbench.processor("automatics", weights=__file__), "weights"),
        (lambda: earbench.processor("automatics").decisions(Signal(np.full((2, 900), np.nan), 16000)), "NaN"),
        (lambda: earbench.processor("wiener").decisions(Signal(np.ones(900), 16000)), "does not steer"),
        (lambda: run_chain([ALWAYS_ON[1], AUTOMATIC], Signal(np.ones((2, 900)), 16000), Context()), "first"),
    ],
)
def test_misuse_is_refused(attempt, words):
    with pytest.raises(EarbenchError, match=words):
        attempt()
