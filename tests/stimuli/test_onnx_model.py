import runpy

import numpy as np
import pytest
import soundfile
from scipy.signal import ShortTimeFFT, get_window

from earbench import process
from earbench.errors import EarbenchError
from earbench.stimuli.pipeline import run_chain
from earbench.stimuli.processors.base import Context
from earbench.stimuli.processors.registry import make_processor
from earbench.stimuli.signal import Signal
from earbench.stimuli.spatial.heads import Sphere
from earbench.stimuli.spatial.receivers import RECEIVERS
from tests import denoisers
from tests.conftest import require

onnx, parser = require("onnx"), require("onnx.parser")
require("onnxruntime")

SOUND = Signal(np.random.default_rng(0).uniform(-1, 1, (2, 1000)), 16000)
FRAMES = {"frame_samples": 64, "hop_samples": 16, "window": "hann", "output": "spectrum"}


@pytest.fixture
def model(tmp_path):
    def write(graph):
        file = tmp_path / "mine.onnx"
        onnx.save(parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> mine {graph}'), file)
        return file

    return write


def run(file, signal=SOUND, **settings):
    processor = make_processor("onnx", {"model": file, "rate_hz": 16000} | settings)
    return run_chain([processor], signal, Context())[0].pascals


@pytest.mark.parametrize("shape", ["N", "1, N", "B, N", "B, 1, N", "1, C, N"])
def test_each_channel_passes_through_the_model(model, shape):
    file = model(f"(float[{shape}] x) => (float[{shape}] y) {{ y = Tanh(x) }}")
    np.testing.assert_allclose(run(file), np.tanh(SOUND.pascals), atol=1e-6)


def test_full_scale_sets_what_the_model_sees(model):
    # 100 dB SPL is 2 Pa.
    file = model("(double[N] x) => (double[N] y) { y = Mul(x, x) }")
    np.testing.assert_allclose(run(file, full_scale_db_spl=100), 2 * (SOUND.pascals / 2) ** 2)


def test_state_goes_from_block_to_block_and_starts_afresh_for_each_channel(model):
    file = model(
        "(float[1, 64] x, float[1, 64] last) => (float[1, 64] y, float[1, 64] next)"
        "{ y = Neg(last) next = Identity(x) }"
    )
    np.testing.assert_allclose(run(file, block_samples=64), -SOUND.excerpt(-64, 936).pascals, atol=1e-6)


def test_a_model_may_join_channels(model):
    file = model("(float[1, 2, N] x) => (float[1, 1, N] y) { y = ReduceMean<axes = [1]>(x) }")
    np.testing.assert_allclose(run(file), SOUND.pascals.mean(axis=0, keepdims=True), atol=1e-6)
    with pytest.raises(EarbenchError, match="takes 2 channels together, but the sound has 1"):
        run(file, Signal(SOUND.pascals[0], 16000))


def test_a_model_of_four_channels_hears_all_microphones_of_a_spatial_scene(model):
    file = model("(float[1, 4, N] x) => (float[1, 1, N] y) { y = ReduceMean<axes = [1]>(x) }")
    scene = Signal(np.arange(6)[:, None] * SOUND.pascals[0], 16000, RECEIVERS)
    processor = make_processor("onnx", {"model": file, "rate_hz": 16000})
    output = run_chain([processor], scene, Context(head=Sphere()))[0]
    np.testing.assert_allclose(output.pascals, 1.5 * SOUND.pascals[[0, 0]], atol=1e-6)


def test_process_converts_to_the_models_rate_and_back(model, tmp_path):
    low, high = (0.3 * np.sin(2 * np.pi * hz * np.arange(9601) / 48000) for hz in (1000, 12000))
    soundfile.write(tmp_path / "in.wav", low + high, 48000, "FLOAT")
    settings = {"model": model("(float[N] x) => (float[N] y) { y = Neg(x) }"), "rate_hz": "16000"}
    process(tmp_path / "in.wav", tmp_path / "out.wav", "onnx", settings)
    output, rate_hz = soundfile.read(tmp_path / "out.wav")
    assert (len(output), rate_hz) == (9601, 48000)
    np.testing.assert_allclose(output[1000:-1000], -low[1000:-1000], atol=1e-4)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ("(float[1, 1, 257] x) => (float[1, 1, 257] y) { y = Neg(x) }", "block_samples = 257.*spectrum"),
        ("(float[1, 257, T, 2] x) => (float[1, 257, T, 2] y) { y = Neg(x) }", "must take sound"),
        ("(int32[N] x) => (int32[N] y) { y = Neg(x) }", "floating-point"),
        ("(float[N] x, float[1] s) => (float[N] y) { y = Mul(x, s) }", "2 inputs and 1 output"),
        ("(float[N] x) => (float[1] y) { y = ReduceMean(x) }", r"shape \(1,\) for 1000 samples"),
        ("(float[N] x) => (float[N] y) { y = Log(x) }", "NaN"),
    ],
)
def test_other_models_are_refused_with_the_reason(model, graph, message):
    with pytest.raises(EarbenchError, match=message):
        run(model(graph))


def test_a_file_that_is_no_model_is_refused(tmp_path):
    (tmp_path / "mine.onnx").write_text("no")
    with pytest.raises(EarbenchError, match=r"mine\.onnx: onnxruntime cannot load it"):
        run(tmp_path / "mine.onnx")


def test_gtcrn_from_settings_alone_equals_its_wrapper(shared, tmp_path):
    folder = denoisers.write_study(tmp_path, shared, items=1, snr_db=0) / "gtcrn"
    speech = soundfile.read(min((shared / "corpus/speech/test").glob("*.flac")), 15000, 8000)[0]
    noisy = speech + np.random.default_rng(0).normal(0, speech.std() / 2, len(speech))
    expected = runpy.run_path(str(folder / "model.py"))["denoise"](noisy)
    output = run(folder / "gtcrn.onnx", Signal(noisy, 16000), **denoisers.GTCRN_SETTINGS)[0]
    assert expected.std() > speech.std() / 2
    np.testing.assert_allclose(output, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("shape", "changes", "change_of"),
    [
        ("1, 33, T, 2", {}, lambda x: np.tanh(x.real) + 1j * np.tanh(x.imag)),
        (
            "1, 2, 33",
            {"output": "mask", "hop_samples": 32},
            lambda x: x * (np.tanh(x.real) + 1j * np.tanh(x.imag)),
        ),
        ("1, 1, 33", {"window": "hamming"}, lambda x: np.tanh(abs(x)) * np.exp(1j * np.angle(x))),
        ("33", {"output": "mask", "window": "rectangular", "hop_samples": 64}, lambda x: x * np.tanh(abs(x))),
    ],
)
def test_a_model_of_spectra_sounds_as_between_scipys_transforms(model, shape, changes, change_of):
    settings = FRAMES | changes
    hop, file = settings["hop_samples"], model(f"(float[{shape}] x) => (float[{shape}] y) {{ y = Tanh(x) }}")
    transform = ShortTimeFFT(get_window(settings["window"], 64), hop, 16000, phase_shift=None)
    # SciPy centres its first frame on the first sample, and ours ends one hop after it.
    late = SOUND.excerpt(hop - 96, 1000).pascals
    expected = transform.istft(change_of(transform.stft(late)))[:, 32:1032]
    np.testing.assert_allclose(run(file, **settings)[:, 64:], expected[:, 64:], atol=1e-5)


def test_the_vorbis_window_is_power_complementary(model):
    # Only then is a steady spectrum, here that of a constant 1, put together as the sum of the windows.
    file = model(
        "(float[33] x) => (float[33] y) { y = Constant<value_floats = [64.0" + ", 0.0" * 32 + "]>() }"
    )
    output = run(file, Signal(np.ones(128), 16000), **FRAMES | {"window": "vorbis", "hop_samples": 32})
    angles = np.pi / 2 * np.sin(np.pi * (np.arange(32) + 0.5) / 64) ** 2
    np.testing.assert_allclose(output[0, 64:96], np.sin(angles) + np.cos(angles), atol=1e-6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"window": None, "output": None}, "also needs window, output"),
        ({"block_samples": 16}, "Remove block_samples"),
        ({"frame_samples": 128}, "an axis of 65 bins.*Check frame_samples"),
        ({"hop_samples": 64}, "give 2 to 48"),
        ({}, r"first output has the shape \[1, 1\]"),
    ],
)
def test_settings_that_do_not_fit_a_model_of_spectra_are_refused(model, changes, message):
    with pytest.raises(EarbenchError, match=message):
        run(model("(float[1, 33] x) => (float[1, 1] y) { y = ReduceMean(x) }"), **FRAMES | changes)
