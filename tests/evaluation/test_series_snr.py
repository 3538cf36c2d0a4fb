"""Known SNRs come from passing speech and noise through a stand-in device one at a time."""

from dataclasses import replace

import numpy as np
import pytest

from earbench.errors import EarbenchError
from earbench.evaluation.inversion.series_snr import measure_series
from earbench.evaluation.inversion.take_series import Series
from earbench.stimuli.material import BUILT_IN_SPEECH, find_recordings
from earbench.stimuli.noises import SpeechShapedNoise
from earbench.stimuli.signal import Signal
from tests.stand_in import StandIn, cardioid

SERIES = Series(settle_s=1.0, measured_s=2.5, tag="a")
SPEECH = tuple(find_recordings(BUILT_IN_SPEECH)[:3])
OMNI = StandIn(((1, 1, 1), (1, 0.5, 0.5)), rate_hz=16000)
BEAM = StandIn(cardioid([0, 120, 240], aims_deg=(0, 40)))


def scene(rate_hz=16000, snr_db=0, seed=0):
    """Speech from the first of three loudspeakers and noise from all, and the series as it is played."""
    count = SERIES.period_s * rate_hz
    speech = np.zeros((3, count))
    speech[0] = np.resize(np.concatenate([r.load(rate_hz).pascals[0] for r in SPEECH]), count)
    noise = SpeechShapedNoise(SPEECH).draw_uncorrelated(3, count, rate_hz, np.random.default_rng(seed), None)
    noise *= speech[0].std() / np.sqrt(3) * 10 ** (-snr_db / 20)
    parts = SERIES.parts(Signal(speech, rate_hz), Signal(noise, rate_hz), 0)
    return speech, noise, np.hstack([part.pascals for part in parts])


@pytest.fixture(scope="module")
def played():
    return scene()[2]


def measured(samples):
    return measure_series(Signal(samples, 16000), SERIES, 16000)


@pytest.mark.parametrize(
    ("device", "rate_hz", "snr_db"),
    [
        (replace(OMNI, rate_hz=48000), 16000, -5),
        (BEAM, 16000, 0),
        (replace(BEAM, rate_hz=44100, drift_ppm=-20, early_s=-0.8), 22050, 10),
        (replace(OMNI, drift_ppm=190, early_s=7.31), 16000, 0),
        (replace(OMNI, drift_ppm=0, delay_ms=0.0104), 16000, -10),
    ],
)
def test_a_filter_a_fractional_delay_drift_and_a_floor_give_the_known_snr(device, rate_hz, snr_db):
    speech, noise, played = scene(rate_hz, snr_db, seed=rate_hz + snr_db)
    readings = measure_series(Signal(device.record(played, rate_hz), device.rate_hz), SERIES, rate_hz)
    known_db = device.known_snrs_db(speech, noise, rate_hz, (rate_hz, round(3.5 * rate_hz)))
    assert [reading.sii_snr_db for reading in readings] == pytest.approx(known_db, abs=0.1)
    assert [(reading.ear, reading.note) for reading in readings] == [("left", ""), ("right", "")]
    assert readings[0].drift_ppm == pytest.approx(device.drift_ppm, abs=0.1)


def test_a_floor_that_biases_the_snr_is_flagged_with_at_least_that_bias():
    speech, noise, played = scene(snr_db=10)
    device = replace(OMNI, floor_db=-16)
    known_db = device.known_snrs_db(speech, noise, 16000, (16000, 56000))
    left = measured(device.record(played, 16000))[0]
    assert "noise floor" in left.note and 0.2 < known_db[0] - left.sii_snr_db < left.uncertainty_db
    with pytest.raises(EarbenchError, match="noise floor leaves"):
        measured(replace(OMNI, floor_db=-9).record(played, 16000))


@pytest.mark.parametrize("take", [0, 1])
def test_a_cough_in_either_measured_take_is_flagged(played, take):
    ears = OMNI.record(played, 16000)
    start = (take * SERIES.period_s + 3) * 16000
    ears[:, start : start + 4000] += np.random.default_rng(1).normal(0, 2 * ears.std(), (2, 4000))
    assert "do not repeat" in measured(ears)[1].note


def test_a_device_that_distorts_is_flagged(played):
    ears = replace(OMNI, drift_ppm=0).record(played, 16000)
    left = measured(np.arcsinh(3 * ears / ears.std()))[0]
    assert "not linear" in left.note and left.inverted_error_db < -35


def wavering(ears):
    return ears * (1 + 0.7 * np.sin(np.arange(ears.shape[1]) / 1500))


FAULTS = {
    "left input is clipped": lambda ears: np.clip(ears, -0.6 * ears[0].max(), 0.6 * ears[0].max()) / 3,
    "right input is silent": lambda ears: ears * [[1], [0]],
    "right input is hardly louder": lambda ears: [
        ears[0],
        np.random.default_rng(1).normal(size=len(ears[0])),
    ],
    "record to the very end": lambda ears: ears[:, :-32000],
    r"begins 1\.3 s after": lambda ears: ears[:, 32000:],
    "not evenly spaced": lambda ears: np.delete(ears, [140_000], axis=1),
    "evenly spaced|drifts": lambda ears: np.delete(ears, np.s_[110_000:110_016], axis=1),
    "takes do not repeat": wavering,
    "NaN": lambda ears: ears * np.nan,
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_recording_is_refused_with_its_cause(played, message):
    with pytest.raises(EarbenchError, match=message):
        measured(FAULTS[message](OMNI.record(played, 16000)))


def test_too_much_drift_and_another_series_are_refused(played):
    with pytest.raises(EarbenchError, match=r"-300 ppm"):
        measured(replace(OMNI, drift_ppm=-300).record(played, 16000))
    with pytest.raises(EarbenchError, match="burst"):
        measure_series(Signal(played[0], 16000), replace(SERIES, tag="b"), 16000)
