import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earbench.stimuli.audiogram_input import read_hearing
from earbench.stimuli.pipeline import run_chain
from earbench.stimuli.processors.base import Context
from earbench.stimuli.processors.registry import PROCESSORS, make_processor
from earbench.stimuli.signal import Signal

# A user's model is only as causal as its maker built it.
CAUSAL = [name for name in PROCESSORS.names if name != "onnx" and PROCESSORS.find(name).causal]


@pytest.fixture(scope="module")
def gains_file(tmp_path_factory):
    file = tmp_path_factory.mktemp("causality") / "gains.csv"
    file.write_text("frequency_hz,50,80\n500,10,0\n4000,30,10\n")
    return file


@pytest.mark.parametrize("name", CAUSAL)
@settings(max_examples=5)
@given(
    rate_hz=st.sampled_from([16000, 22050, 44100, 48000]),
    change_s=st.floats(0.05, 0.29),
    factor=st.sampled_from([0, -1, 300]),
)
def test_future_input_never_changes_past_output(name, gains_file, rate_hz, change_s, factor):
    required = {"gain_table": {"file": gains_file}, "nerve_aid": {"profile": "N3"}}
    processor = make_processor(name, required.get(name, {}))
    chain = [processor.fitted_to(read_hearing("left=N2; right=N4"))]
    first, change = (
        0.05 * np.random.default_rng(0).standard_normal((2, int(0.32 * rate_hz))),
        int(change_s * rate_hz),
    )
    second = np.c_[first[:, :change], factor * first[:, change:]]
    signals = (Signal(pascals, rate_hz) for pascals in (first, second))
    one, other = (run_chain(chain, signal, Context(signal.amplified(-3)))[0].pascals for signal in signals)
    # 115 dB below the input: the network rounds in single precision.
    np.testing.assert_allclose(one[:, :change], other[:, :change], rtol=0, atol=1e-7)
    assert not np.allclose(one[:, change:], other[:, change:], atol=1e-5)
