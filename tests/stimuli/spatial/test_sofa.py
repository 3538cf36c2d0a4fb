import numpy as np
import pytest
from scipy.fft import rfft

from earbench.errors import EarbenchError
from earbench.stimuli.spatial.heads import Sphere
from earbench.stimuli.spatial.receivers import RECEIVERS
from earbench.stimuli.spatial.sofa import MeasuredHead
from tests.conftest import require

sofar = require("sofar")

SHUFFLED = [3, 0, 5, 1, 4, 2, 0]
NUMBERS = {name: SHUFFLED.index(row) + 1 for row, name in enumerate(RECEIVERS)}


@pytest.fixture(scope="module")
def measured_sphere(tmp_path_factory):
    """Seven receivers in no order, at another rate and gain, with part of each delay stored apart."""
    azimuths_deg, early = np.arange(-180, 180, 30.0), np.arange(7)
    taps = Sphere().impulse_responses(azimuths_deg, 48000)[:, SHUFFLED]
    sofa = sofar.Sofa("GeneralFIR")
    sofa.Data_IR = 0.01 * np.stack(
        [np.roll(taps[:, row], -shift, axis=1) for row, shift in enumerate(early)], 1
    )
    sofa.Data_Delay, sofa.Data_SamplingRate = early[None] + 100.0, 48000
    sofa.ReceiverPosition = np.zeros((7, 3))
    sofa.SourcePosition = np.c_[azimuths_deg, np.zeros(12), np.ones(12)]
    path = tmp_path_factory.mktemp("head") / "aids.sofa"
    sofar.write_sofa(str(path), sofa)
    return path


def test_a_file_of_the_sphere_gives_the_sphere_back(measured_sphere):
    responses = [
        head.impulse_responses([0, 90, 330], 16000)
        for head in (MeasuredHead.at(measured_sphere, NUMBERS), Sphere())
    ]
    measured, sphere = (rfft(taps, 512)[..., 3:220] for taps in responses)
    np.testing.assert_allclose(measured, sphere, rtol=0.03)


def test_kemar_is_read_with_its_sides_right(shared):
    head = MeasuredHead.at(shared / "corpus/hrir/MIT_KEMAR_normal_pinna.sofa")
    expected = np.load(shared / "corpus/hrir/mit_kemar_horizontal.npz")["hrir"][[0, 18, 57]]
    ours, theirs = (
        np.abs(rfft(head.impulse_responses([0, 90, -75], 44100), 2048)),
        np.abs(rfft(expected, 2048)),
    )
    assert head.receivers == ("left_ear", "right_ear")
    np.testing.assert_allclose(ours / ours.max(), theirs / theirs.max(), atol=1e-4)


@pytest.mark.parametrize(
    ("numbers", "message"),
    [
        ({}, r"which of its receivers \(1 to 7\) is which"),
        ({**NUMBERS, "left_frnt": 1}, "Did you mean 'left_front'"),
        ({**NUMBERS, "left_ear": 0}, "Count from 1"),
        ({"left_ear": 3, "right_ear": 5}, "louder for sound from the right"),
        ({**NUMBERS, "left_front": 4, "left_rear": 2}, "does not reach left_front before left_rear"),
        ({"left_front": 2, "right_front": 6, "left_rear": 4}, "lacks right_rear"),
    ],
)
def test_doubtful_receivers_are_refused(measured_sphere, numbers, message):
    with pytest.raises(EarbenchError, match=message):
        MeasuredHead.at(measured_sphere, numbers)


def test_a_missing_direction_and_a_damaged_file_are_refused(measured_sphere, tmp_path):
    with pytest.raises(EarbenchError, match="no response from 40°; the nearest are 30° and 60°"):
        MeasuredHead.at(measured_sphere, NUMBERS).impulse_responses([40], 16000)
    (tmp_path / "cut.sofa").write_bytes(measured_sphere.read_bytes()[:5000])
    with pytest.raises(EarbenchError, match="cannot be read as SOFA"):
        MeasuredHead.at(tmp_path / "cut.sofa")
