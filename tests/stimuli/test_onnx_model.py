import numpy as np
import pytest
import soundfile

from earbench import process
from earbench.errors import EarbenchError
from earbench.stimuli.pipeline import run_chain
from earbench.stimuli.processors.base import Context
from earbench.stimuli.processors.registry import make_processor
from earbench.stimuli.signal import Signal
from earbench.stimuli.spatial.heads import Sphere
from earbench.stimuli.spatial.receivers import RECEIVERS
from tests.conftest import require

onnx, parser = require("onnx"), require("onnx.parser")
require("onnxruntime")

SOUND = Signal(np.random.default_rng(0).uniform(-1, 1, (2, 1000)), 16000)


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
