"""Sweeps through simulated rooms, whose responses are known, and through a virtual sound card."""

import shutil
import tempfile
from datetime import UTC, datetime

import numpy as np
import pytest
import soxr
from scipy.signal import fftconvolve

import earbench
from earbench.errors import EarbenchError
from earbench.listening.calibration import rigs
from earbench.stimuli.signal import pascals_at
from earbench.stimuli.spatial.sofa_file import SofaFile, write_sofa
from earbench.stimuli.spatial.sweeps import Sweeps
from tests import rig
from tests.conftest import require
from tests.stimuli.spatial.rooms import RATE_HZ, error_db

SWEEPS = Sweeps((0.0, (90.0, 30.0)), RATE_HZ, 70, 2, 0.25)
ROOM = 0.05 * np.random.default_rng(2).standard_normal((2, 3, 3000)) * np.exp(-np.arange(3000) / 400)
ROOM[..., :8] = 0
ROOM[0, :, 0], ROOM[1, :, 7] = 1, 0.7


def recorded(snr_db=30, distortion=0.0, latency=5000, room=ROOM):
    played = np.hstack([part.pascals for part in SWEEPS.parts()])
    played += distortion * played**2 / np.abs(played).max()
    heard = np.pad(fftconvolve(played[:, None], room, axes=2).sum(axis=0), [(0, 0), (latency, RATE_HZ)])
    level = heard[:, latency : latency + 2 * RATE_HZ].std()
    return heard + np.random.default_rng(3).normal(0, level * 10 ** (-snr_db / 20), heard.shape)


@pytest.mark.parametrize(("distortion", "latency"), [(0, 0), (0.1, 5000), (0, 20000)])
def test_a_sweep_of_2_s_at_30_db_snr_gives_the_response_with_its_gain_and_delays(distortion, latency):
    measured = SWEEPS.measured(recorded(30, distortion, latency), [1, 2, 3])
    true = np.pad(ROOM, [(0, 0), (0, 0), (160, 840)])
    # In the middle of the window through which the error is seen.
    found, true = (np.pad(each, [(0, 0), (0, 0), (8000, 4000)]) for each in (measured.responses, true))
    assert error_db(found, true, 100, 7500) < -33
    assert measured.snr_db.mean() == pytest.approx(-error_db(found, true, 100, 7500), abs=4)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda: np.clip(recorded() * [[1], [30], [1]], -1, 1), "Input 6 clipped"),
        (lambda: recorded() * [[1], [1], [0]], "Input 7 is silent"),
        (
            lambda: recorded(room=ROOM * [[[1]], [[0]]]),
            r"from \[90°, 30°\] lie less than 10 dB",
        ),
        (lambda: recorded(room=ROOM * [[1], [0], [1]]), "at input 6 lie less"),
        (lambda: soxr.resample(recorded().T, 1, 1.00002).T, "one clock"),
    ],
)
def test_a_faulty_recording_is_refused(fault, cause):
    with pytest.raises(EarbenchError, match=cause):
        SWEEPS.measured(fault(), [5, 6, 7])


def test_sofar_reads_and_verifies_the_file(tmp_path):
    sofar = require("sofar")
    write_sofa(tmp_path / "a.sofa", SWEEPS.loudspeakers, ROOM, RATE_HZ, "Kabine Süd", "A comment")
    with tempfile.TemporaryDirectory() as plain:
        sofa = sofar.read_sofa(shutil.copy(tmp_path / "a.sofa", plain), verify=True)
    assert np.array_equal(sofa.Data_IR, ROOM) and sofa.Data_SamplingRate == RATE_HZ
    assert sofa.SourcePosition.tolist() == [[0, 0, 1], [90, 30, 1]]
    assert SofaFile.at(tmp_path / "a.sofa").room == "kabine süd"


@pytest.mark.rig
def test_the_command_measures_a_sound_card_and_obeys_the_ceiling(tmp_path, sound_card, monkeypatch):
    """The card's monitor gives each output back. The study's head is the file that is yet to be measured."""
    monkeypatch.setenv("EARBENCH_RIGS", str(tmp_path))
    (tmp_path / "study.toml").write_text(
        'layout = { ring = 1, head = "a.sofa" }\nconditions.a.device = "x"\n'
        "listening = { ceiling_db_spl = 80, loudspeakers_deg = [0, [90, 30]] }"
    )
    levels = {"full_scale_db_spl": (100, 106), "readings_db_spl": (70, 70)}
    calibration = rigs.Calibration(date=datetime.now(UTC), device=rig.DEVICE, host_api="ALSA", **levels)
    rigs.store_calibration("default", calibration)
    out, options = tmp_path / "a.sofa", {"sweep_s": 1, "response_s": 0.05}
    with pytest.raises(EarbenchError, match="pass the ceiling of 80"):
        earbench.sweep(tmp_path, out, level_db_spl=81, **options)
    assert not sound_card.recording().any() and not out.exists()
    table = earbench.sweep(tmp_path, out, **options)
    assert table["snr_db"][[0, 3]].min() > 60 and table["elevation_deg"].tolist() == [0, 0, 30, 30]
    taps = SofaFile.at(out).read().taps[[0, 1], [0, 1]]
    assert np.abs(np.fft.rfft(taps)[:, 50]) == pytest.approx(
        [1 / pascals_at(100), 1 / pascals_at(106)], rel=0.01
    )
    assert np.ptp(np.argmax(taps, axis=1)) == 0
    with pytest.raises(EarbenchError, match="must be a new file"):
        earbench.sweep(tmp_path, out)
