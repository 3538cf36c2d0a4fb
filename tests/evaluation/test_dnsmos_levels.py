"""Which digital level DNSMOS hears. tests/validation holds its scores to speechmos."""

import numpy as np
import pytest

import earbench
from earbench import EarbenchError, Signal, metrics
from tests.validation import sounds

SAMPLES = sounds.recording("narrow")[0][:40_000]


def test_digital_samples_keep_their_level_and_pascals_get_the_usual_one(in_process):
    at_usual_level = SAMPLES / np.sqrt(np.mean(SAMPLES**2)) * 10 ** (-26 / 20)
    usual = metrics.dnsmos(processed=at_usual_level, rate_hz=8000, full_scale_db_spl=120)
    assert abs(metrics.dnsmos(processed=SAMPLES / 30, rate_hz=8000) - usual) > 0.1
    assert metrics.dnsmos(processed=SAMPLES / 30, rate_hz=8000, level_dbfs=-26) == pytest.approx(
        usual, abs=0.01
    )
    row = (
        earbench.score(processed=Signal(SAMPLES * 1000, 8000), metrics="dnsmos")
        .set_index("metric")
        .loc["dnsmos"]
    )
    assert row["value"] == pytest.approx(usual, abs=0.01) and "-26 dB" in row["note"]


def test_sound_on_no_known_scale_is_refused():
    with pytest.raises(EarbenchError, match="times full scale"):
        metrics.dnsmos(processed=SAMPLES * 1000, rate_hz=8000)
    with pytest.raises(EarbenchError, match="from -100 to below 0"):
        metrics.dnsmos(processed=SAMPLES, rate_hz=8000, level_dbfs=65)
    with pytest.raises(EarbenchError, match="one scale"):
        earbench.score(processed={"a": SAMPLES, "b": Signal(SAMPLES, 8000)}, rate_hz=8000, metrics="dnsmos")
