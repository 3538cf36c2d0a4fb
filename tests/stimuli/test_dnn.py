import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pystoi import stoi

import earbench
from earbench.errors import EarbenchError
from earbench.stimuli import filter_bank
from earbench.stimuli.filter_bank import FilterBank, Frames
from earbench.stimuli.material import BUILT_IN_SPEECH, Recording, find_recordings
from earbench.stimuli.noises import RecordedNoise, SpeechShapedNoise
from earbench.stimuli.pipeline import Condition, render, run_chain
from earbench.stimuli.processors.base import Context
from earbench.stimuli.processors.dnn import SHIPPED_WEIGHTS
from earbench.stimuli.processors.dnn_features import FEATURES
from earbench.stimuli.processors.dnn_network import BIN_SHAPES, SHAPES, Network, read_weights
from earbench.stimuli.processors.registry import make_processor
from earbench.stimuli.processors.weights_files import write_weights_file
from earbench.stimuli.scene import SceneRecipe
from earbench.stimuli.signal import Signal
from earbench.stimuli.spatial.layout import Layout

SPEECH = tuple(find_recordings(BUILT_IN_SPEECH))
BEAM = {"noise_estimate": "beam"}


def noisy(rate_hz=16000, seconds=1.5):
    """Two channels that differ."""
    speech = SPEECH[3].load(rate_hz).excerpt(0, int(seconds * rate_hz)).pascals[0]
    noise = np.random.default_rng(0).standard_normal((2, len(speech)))
    return Signal(speech + noise * speech.std() * [[0.3], [1]], rate_hz)


def apply(name, signal, **options):
    return make_processor(name, options).apply(signal, Context()).pascals


def output_of(scene, *steps):
    stimulus = render(scene, Condition("c", tuple(make_processor(*step) for step in steps)))
    return stimulus.signal.excerpt(*np.add(scene.scored, stimulus.declared_delay_samples)).pascals[0]


def snr_db(scene, *steps):
    speech, output = scene.speech.excerpt(*scene.scored).pascals[0], output_of(scene, *steps)
    return 10 * np.log10(np.sum(speech**2) / np.sum((output - speech) ** 2))


def random_network():
    random = np.random.default_rng(5)
    weights = {name: random.uniform(-0.1, 0.1, SHAPES[name]).astype(np.float32) for name in sorted(SHAPES)}
    return weights, random.uniform(-1, 1, (40, FEATURES)).astype(np.float32)


def constant_weights(file, logit, snr_db, correction=None):
    weights = {name: np.zeros(shape) for name, shape in SHAPES.items()}
    weights["leave.bias"] = np.repeat([logit, snr_db / 10], 48)
    if correction is not None:
        weights |= {name: np.zeros(shape) for name, shape in BIN_SHAPES.items()}
        weights["bins.leave.bias"] = np.tile(2 * np.arctanh([correction.real / 2, correction.imag / 2]), 4)
    write_weights_file(file, weights)
    return file


def test_the_network_computes_what_torch_does():
    # Expected: training.network.GainNetwork under torch 2.13, given the same weights and features.
    weights, features = random_network()
    network = Network(weights)
    gains, snr_db, _ = np.concatenate([network(part) for part in np.split(features, [1, 3, 3, 22])], axis=1)
    np.testing.assert_allclose(gains[[0, 21, 39], [0, 20, 47]], [0.55624, 0.4266, 0.63894], atol=1e-4)
    np.testing.assert_allclose(snr_db[[0, 21, 39], [0, 20, 47]], [-2.695, 2.5475, 2.7316], atol=1e-3)


@settings(max_examples=10)
@given(
    st.sampled_from([("dnn", {}), ("dnn_binary", {}), ("dnn", BEAM), ("wiener", BEAM)]),
    st.sampled_from([16000, 22050, 48000]),
    st.sampled_from([16, 24, 48]),
    st.floats(0.01, 0.99),
    st.sampled_from([0, -1, 1000]),
)
def test_future_input_never_changes_past_output(step, rate_hz, channels, when, factor):
    (name, options), signal = step, noisy(rate_hz, 1.1)
    change = int(when * signal.sample_count)
    changed = signal.with_pascals(np.c_[signal.pascals[:, :change], factor * signal.pascals[:, change:]])
    first, second = (
        apply(name, each, channels=channels, **options)[:, :change] for each in (signal, changed)
    )
    # Silent frames are left out of the matrix products, whose rounding depends on their size.
    np.testing.assert_allclose(first, second, rtol=0, atol=0 if factor else 1e-7)


@pytest.mark.parametrize(
    ("name", "options"), [("dnn", {}), ("dnn", BEAM | {"channels": 16}), ("wiener", BEAM)]
)
def test_neither_level_nor_block_size_nor_silence_before_changes_the_gains(name, options, monkeypatch):
    signal = noisy()
    expected = apply(name, signal, **options)
    close = {"atol": 1e-4 * np.abs(expected).max()}
    for gain_db in (-90, 70):
        output = apply(name, signal.amplified(gain_db), **options)
        np.testing.assert_allclose(output / 10 ** (gain_db / 20), expected, **close)
    monkeypatch.setattr(filter_bank, "_SAMPLES_PER_BLOCK", 37 * 200)
    late = apply(name, signal.excerpt(-6400, signal.sample_count), **options)
    assert not late[:, :6400].any()
    np.testing.assert_allclose(late[:, 6400:], expected, **close)


def test_channels_are_treated_apart_and_may_be_silent_or_empty():
    first, second = noisy().pascals
    output = apply("dnn", Signal([first, 0 * first, second], 16000))
    assert not output[1].any()
    np.testing.assert_allclose(output[2:], apply("dnn", Signal(second, 16000)), atol=1e-12)
    assert apply("dnn", Signal([], 16000)).shape == (1, 0)


@pytest.mark.parametrize("channels", [16, 24, 48])
def test_the_gains_have_as_many_degrees_of_freedom_as_channels(channels):
    bank, signal = FilterBank(16000), noisy()
    spectra = bank.analyse(signal, 1, 300)
    stage = make_processor("dnn", {"channels": channels, "max_attenuation_db": 12}).start(bank, Context())
    gains = (stage(Frames(spectra, signal.channels)).spectra / spectra).real[0]
    assert np.linalg.matrix_rank(gains, tol=1e-8) <= channels < np.linalg.matrix_rank(gains, tol=1e-8) + 5
    assert gains.min() == pytest.approx(10 ** (-12 / 20)) and 0.9 < gains.max() <= 1


@pytest.mark.parametrize("rate_hz", [16000, 44100])
def test_the_shipped_network_beats_wiener_on_a_new_talker_in_a_new_noise(shared, rate_hz):
    speech = find_recordings(shared / "corpus/speech/test")[0]
    noise = RecordedNoise(Recording.at(shared / "corpus/noise/test/car-engine_inspectorj.flac"))
    scene = SceneRecipe(speech, noise, 0.0, 65.0, rate_hz, 1.0, 1).build()
    assert snr_db(scene, ["dnn"]) > max(snr_db(scene, ["wiener"]), 5)
    assert snr_db(scene, ["dnn_binary"]) > 3


def test_the_shipped_second_stage_adds_to_the_first_and_keeps_the_sign(shared, tmp_path):
    weights, file = read_weights(SHIPPED_WEIGHTS), tmp_path / "first.npz"
    write_weights_file(file, {name: weights[name] for name in SHAPES})
    noise = RecordedNoise(Recording.at(shared / "corpus/noise/test/cafeteria_waweee.flac"))
    scene = SceneRecipe(
        find_recordings(shared / "corpus/speech/test")[0], noise, 0.0, 65.0, 16000, 1.0, 1
    ).build()
    assert snr_db(scene, ["dnn"]) > snr_db(scene, ["dnn", {"weights": file}]) + 0.1
    # Phase inversion needs this.
    sound = noisy()
    np.testing.assert_allclose(
        apply("dnn", sound.with_pascals(-sound.pascals)), -apply("dnn", sound), atol=1e-9
    )


def test_clean_speech_stays_intelligible_and_the_weights_small():
    speech = SPEECH[5].load(16000)
    assert stoi(speech.pascals[0, :-128], apply("dnn", speech)[0, 128:], 16000, extended=True) > 0.97
    assert SHIPPED_WEIGHTS.stat().st_size < 2e6


@pytest.mark.parametrize("name", ["wiener", "dnn"])
def test_the_beam_tells_the_target_from_a_talker_behind(name):
    layout = Layout(noise_deg=(150,))
    scene = SceneRecipe(SPEECH[3], RecordedNoise(SPEECH[-1]), 0.0, 65.0, 16000, 1.0, 1, layout=layout).build()
    assert snr_db(scene, [name, BEAM]) > snr_db(scene, [name]) + 2


@pytest.mark.parametrize("name", ["wiener", "dnn"])
def test_noise_that_the_beamformer_has_removed_does_not_cost_speech(name):
    layout = Layout(noise_deg=(130,))
    scene = SceneRecipe(
        SPEECH[3], SpeechShapedNoise(SPEECH), -5.0, 65.0, 16000, 1.0, 1, layout=layout
    ).build()
    assert snr_db(scene, ["mvdr"], [name, BEAM]) > snr_db(scene, ["mvdr"]) - 2


def test_a_users_weights_give_the_analytic_gains(tmp_path):
    # A logit of 0 is half-way from the lowest gain, 0.03, to 1.
    signal, file = noisy(), constant_weights(tmp_path / "mine.npz", logit=0, snr_db=-4)
    for name, options, gain in [
        ("dnn", {}, 0.515),
        ("dnn", {"channels": 16}, 0.515),
        ("dnn_binary", {"channels": 24}, 1),
        ("dnn_binary", {"criterion_db": -3, "max_attenuation_db": 20}, 0.1),
    ]:
        output = apply(name, signal, weights=file, **options)
        np.testing.assert_allclose(output[:, 128:], gain * signal.pascals[:, :-128], atol=1e-6)


@pytest.mark.parametrize(
    ("correction", "options", "low_gain"),
    [
        (0.5j, {}, 0.515 + 0.515 * 0.5j * (1 - 10**-1.5)),
        (-0.9, {"max_attenuation_db": 10}, 10**-0.5),
        (0.5j, {"channels": 24}, 0.515),
    ],
)
def test_corrections_turn_a_low_tone_within_the_limit_and_leave_a_high_one(
    tmp_path, correction, options, low_gain
):
    low, high = np.exp(2j * np.pi * np.outer([1000, 5000], np.arange(4000)) / 16000)
    file = constant_weights(tmp_path / "mine.npz", 0, 0, correction)
    output = apply("dnn", Signal((low + high).real, 16000), weights=file, **options)[0]
    np.testing.assert_allclose(output[1128:], (low_gain * low + 0.515 * high).real[1000:-128], atol=0.01)


def test_no_attenuation_and_a_fitting_leave_the_corrections_out(tmp_path):
    signal, plain = noisy(), constant_weights(tmp_path / "plain.npz", 0, 0)
    file = constant_weights(tmp_path / "mine.npz", 0, 0, 0.5j)
    untouched = apply("dnn", signal, weights=file, max_attenuation_db=0)
    np.testing.assert_allclose(untouched[:, 128:], signal.pascals[:, :-128], atol=1e-9)
    fitting = earbench.processor("camfit", audiogram="N3").fitted()
    chains = ([make_processor("dnn", {"weights": each}), fitting] for each in (file, plain))
    np.testing.assert_array_equal(*(run_chain(chain, signal, Context())[0].pascals for chain in chains))


def test_other_files_and_low_rates_are_refused(tmp_path):
    (tmp_path / "text.npz").write_text("no")
    np.savez(tmp_path / "objects.npz", **dict.fromkeys(SHAPES, np.array([{}])))
    np.savez(tmp_path / "small.npz", **dict.fromkeys(SHAPES, np.zeros(3)))
    constant_weights(tmp_path / "nan.npz", np.nan, 0)
    write_weights_file(tmp_path / "part.npz", read_weights(SHIPPED_WEIGHTS) | {"bins.place": np.zeros(3)})
    for file in tmp_path.iterdir():
        with pytest.raises(EarbenchError, match=f"dnn.weights: .*{file.name}.*earbench train"):
            make_processor("dnn", {"weights": file})
    with pytest.raises(EarbenchError, match="from 16000 Hz up"):
        apply("dnn", noisy(8000))
