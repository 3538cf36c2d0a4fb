import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from scipy.fft import rfft

from earbench.errors import EarbenchError
from earbench.stimuli.spatial.heads import Sphere
from earbench.stimuli.spatial.receivers import RECEIVERS
from earbench.stimuli.spatial.sofa import MeasuredHead
from tests.conftest import require

sofar, h5py = require("sofar"), require("h5py")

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
    # sofar cannot write below a folder like "Müller" on Windows, nor read there.
    with tempfile.TemporaryDirectory() as plain:
        sofar.write_sofa(f"{plain}/aids.sofa", sofa)
        return Path(shutil.copy(f"{plain}/aids.sofa", tmp_path_factory.mktemp("Müller")))


@pytest.fixture
def edited(measured_sphere, tmp_path):
    """The head with other fields."""

    def edit(fields, view_type="cartesian", **attributes):
        with h5py.File(path := Path(shutil.copy(measured_sphere, tmp_path)), "r+") as sofa:
            for name, values in fields.items():
                kind = {"SourcePosition": "spherical", "ListenerView": view_type}.get(name)
                sofa.pop(name, None)
                sofa.create_dataset(name, data=values).attrs.update({"Type": kind} if kind else {})
            sofa.attrs.update(attributes)
        return MeasuredHead.at(path, NUMBERS)

    return edit


def ring(turned_deg=0, sense=1, elevation_deg=0):
    return np.c_[sense * np.arange(-180, 180, 30.0) + turned_deg, np.full(12, elevation_deg), np.ones(12)]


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


@pytest.mark.parametrize(
    ("fields", "options"),
    [
        ({}, {"SOFAConventions": "SimpleFreeFieldHRIR", "SOFAConventionsVersion": "1.2"}),
        ({"ListenerUp": [[0, 0, -1]], "SourcePosition": ring(sense=-1)}, {}),
        ({"ListenerView": [[0, 2, 0]], "SourcePosition": ring(90)}, {}),
        (
            {"ListenerView": [[90, 0, 1]], "ListenerUp": [[0, 0, 1]], "SourcePosition": ring(90)},
            {"view_type": "spherical"},
        ),
        (
            {"ListenerView": [[0, 0, 1]], "ListenerUp": [[0, -90, 1]], "SourcePosition": ring(sense=-1)},
            {"view_type": "spherical"},
        ),
        ({"SourcePosition": ring(elevation_deg=-0.72)}, {}),
    ],
    ids=["newer version", "upside down", "turned", "default up", "spherical up", "off the horizon"],
)
def test_the_same_head_stored_in_another_way_gives_the_same_responses(
    measured_sphere, edited, fields, options
):
    plain, other = MeasuredHead.at(measured_sphere, NUMBERS), edited(fields, **options)
    np.testing.assert_array_equal(*(head.impulse_responses([0, 90, 330], 48000) for head in (plain, other)))


def test_a_ring_off_the_horizon_is_named_in_the_methods(edited):
    assert (
        edited({"SourcePosition": ring(elevation_deg=0.72)}).describe().endswith("at an elevation of 0.72°")
    )


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"Data.Delay": np.full((1, 7), np.nan)}, "Correct Data.Delay"),
        ({"Data.Delay": 1e12 * np.arange(7)[None]}, "Correct Data.Delay"),
        ({"Data.Delay": np.zeros((1, 3))}, "cannot be read as SOFA"),
        ({"Data.SamplingRate": [0.0]}, "rate as 0 Hz"),
        ({"Data.SamplingRate": [np.nan]}, "rate as nan Hz"),
        ({"Data.IR": np.full((12, 7, 8), 9.969209968386869e36)}, "holds NaN"),
        ({"ListenerUp": [[1, 0, 0]]}, "does not point away"),
        ({"SourcePosition": ring(elevation_deg=10)}, "no direction within 2°"),
        ({"SourcePosition": np.full((12, 3), np.nan)}, "no direction within 2°"),
    ],
)
def test_impossible_fields_are_named(edited, fields, message):
    with pytest.raises(EarbenchError, match=message):
        edited(fields)
