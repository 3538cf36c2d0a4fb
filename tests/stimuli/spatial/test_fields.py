"""Arrays and their inversion, against spharpy's and NumPy's numbers, and against fields whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import fftconvolve

from earbench.errors import EarbenchError
from earbench.stimuli.spatial.directions import ring_deg, sphere_deg, unit_vectors
from earbench.stimuli.spatial.filters import Filters
from earbench.stimuli.spatial.heads import Sphere
from earbench.stimuli.spatial.microphone_arrays import EM32, Ambisonics, Capsules, ambix_gains
from earbench.stimuli.spatial.receivers import RECEIVERS
from earbench.stimuli.spatial.reproduction import Reproduction, regularised_inverse
from earbench.stimuli.spatial.sofa import MeasuredHead
from earbench.stimuli.spatial.sofa_file import SofaFile, write_sofa
from tests.stimuli.spatial.rooms import RATE_HZ, at_head, band_db, error_db, rig_responses, waves

SPHERE = tuple(sphere_deg(29))
NUMBERS = {name: row + 1 for row, name in enumerate(RECEIVERS)}
ALL_ROUND = [(azimuth + 17.0, elevation) for azimuth, elevation in sphere_deg(40)]
SOURCES = np.random.default_rng(1).standard_normal((40, 8192))
OCTAVES_HZ = [(177, 354), (354, 707), (707, 1414), (1414, 2828), (2828, 5657)]


@pytest.fixture
def oracle(shared):
    return lambda name: pd.read_csv(shared / "reference/arrays" / name)


def test_the_harmonics_equal_spharpys(oracle):
    table = oracle("ambix_gains.csv").to_numpy()
    gains = ambix_gains(4, unit_vectors(list(map(tuple, table[:, :2]))))
    np.testing.assert_allclose(gains.T, table[:, 2:], atol=1e-6, rtol=0)


def test_the_rigid_sphere_equals_spharpys(oracle, shared):
    assert Capsules.from_table(shared / "reference/arrays/em32_capsules.csv", 42) == EM32
    for (hz, *source), rows in oracle("rigid_sphere_42mm.csv").groupby(
        ["hz", "source_azimuth_deg", "source_elevation_deg"]
    ):
        pressures = EM32.responses(unit_vectors([tuple(source)]))(np.array([hz]))[0, rows["capsule"] - 1, 0]
        np.testing.assert_allclose(pressures, rows["real"] + 1j * rows["imag"], atol=1e-6, rtol=0)


def test_the_inverse_equals_stacked_least_squares(oracle):
    for (hz, source_deg), rows in oracle("ring12_feeds.csv").groupby(["hz", "source_azimuth_deg"]):
        both = EM32.responses(unit_vectors([*rows["loudspeaker_deg"], source_deg]))(np.array([hz]))
        feeds = regularised_inverse(both[..., :-1], 1e-3)[0] @ both[0, :, -1]
        np.testing.assert_allclose(feeds, rows["real"] + 1j * rows["imag"], atol=1e-6, rtol=0)


def test_a_real_sphere_puts_its_sound_where_the_loudspeakers_stood(shared):
    """Bernschütz's measurement, with loudspeakers at 45°, 15°, 345° and 315°."""
    real = np.load(shared / "reference/arrays/sphere110_A2.npz")
    array = Capsules(tuple(zip(real["azimuth_deg"], real["elevation_deg"], strict=True)), 87.5)
    hz, spectra = np.fft.rfftfreq(1651, 1 / 44100)[56:150:4], np.fft.rfft(real["ir"]).T[56:150:4]
    feeds = regularised_inverse(array.responses(unit_vectors(ring_deg(24)))(hz), 1e-3) @ spectra[..., None]
    assert (15 * np.argsort(-np.sum(np.abs(feeds[..., 0]) ** 2, axis=0))[:2]).tolist() == [45, 15]


def test_the_formats_follow_their_definitions():
    vectors = unit_vectors(sphere_deg(20000))
    n3d, fuma = (Ambisonics(name, 16).responses(vectors)(np.ones(1))[0] for name in ("n3d", "fuma"))
    np.testing.assert_allclose(n3d @ n3d.T / len(vectors), np.eye(16), atol=1e-3)
    np.testing.assert_allclose(np.abs(fuma).max(axis=1), [0.5**0.5, *[1] * 15], atol=2e-3)
    x, y, z = vectors.T
    # Furse and Malham's X, Y, Z, S, T, U, V, and P and Q.
    written = [
        x,
        y,
        z,
        2 * z * x,
        2 * y * z,
        x * x - y * y,
        2 * x * y,
        x**3 - 3 * x * y * y,
        3 * x * x * y - y**3,
    ]
    np.testing.assert_allclose(fuma[[1, 2, 3, 5, 6, 7, 8, 14, 15]], written, atol=1e-9)


@given(st.integers(1, 3), st.integers(1, 3), st.integers(1, 700), st.integers(1, 40000), st.floats(0, 0.99))
def test_filters_equal_plain_convolution(inputs, outputs, taps, count, share):
    random, lead = np.random.default_rng(count), int(share * taps)
    first = Filters(random.standard_normal((inputs, outputs, taps)), lead)
    sound, second = (
        random.standard_normal((inputs, count)),
        Filters(np.eye(outputs)[..., None] * [0, 2, 0], 1),
    )
    expected = fftconvolve(sound[:, None], first.taps, axes=2).sum(axis=0)[:, lead : lead + count]
    np.testing.assert_allclose(first.apply(sound), expected, atol=1e-3)
    np.testing.assert_allclose(first.then(second).apply(sound), 2 * expected, atol=1e-3)


def test_with_29_loudspeakers_the_aids_hear_the_recorded_field():
    reproduction, true = Reproduction(EM32, SPHERE), waves(at_head, ALL_ROUND, SOURCES)[:4]
    feeds = reproduction.to_loudspeakers(RATE_HZ).apply(waves(EM32.responses, ALL_ROUND, SOURCES))
    heard = waves(at_head, SPHERE, feeds)[:4]
    for centre_hz, most_db in ((250, -15), (500, -15), (1000, -15), (2000, -9)):
        assert error_db(heard, true, centre_hz / 1.12, centre_hz * 1.12) < most_db
    limit_hz = reproduction.holds_up_to_hz()[1]
    assert (
        error_db(heard, true, 0.8 * limit_hz, limit_hz)
        < -10
        < error_db(heard, true, 1.1 * limit_hz, 1.4 * limit_hz)
    )


@pytest.mark.parametrize(
    "array", [EM32, Ambisonics("fuma", 4), Ambisonics("n3d", 9), Ambisonics("ambix", 16)]
)
@pytest.mark.parametrize("loudspeakers", [SPHERE, tuple(ring_deg(12))])
def test_the_level_holds_in_every_octave_at_the_centre_and_at_the_head(array, loudspeakers):
    reproduction, directions = Reproduction(array, loudspeakers), [*ALL_ROUND[::2], *np.arange(20) * 18 + 7.0]
    recorded, true = (waves(at, directions, SOURCES) for at in (array.responses, at_head))
    heard = reproduction.to_head(Sphere(), RATE_HZ).apply(recorded)
    centre = reproduction.to_centre(RATE_HZ).apply(recorded)
    assert error_db(heard, true, *OCTAVES_HZ[0]) < -15
    assert error_db(centre, SOURCES.sum(axis=0), 100, 2000) < -25
    for band_hz in OCTAVES_HZ:
        assert band_db(heard, *band_hz) == pytest.approx(band_db(true, *band_hz), abs=1)
        assert band_db(centre, *band_hz) == pytest.approx(band_db(SOURCES.sum(axis=0), *band_hz), abs=0.5)


def test_turning_a_field_moves_its_sources_to_the_left():
    array = Ambisonics("ambix", 16)
    turned = Reproduction(array, tuple(ring_deg(12)), turn_deg=60).to_loudspeakers(RATE_HZ)
    assert np.argmax(np.std(turned.apply(waves(array.responses, [30.0], SOURCES[:1])), axis=1)) == 3


def test_measured_responses_undo_their_rig_but_only_for_a_head_on_that_rig(tmp_path):
    loudspeakers, files = (*ring_deg(12), *sphere_deg(18)), {}
    for name, at, room in (
        ("array", EM32.responses, "Booth"),
        ("aids", at_head, "booth"),
        ("other", at_head, ""),
    ):
        write_sofa(
            path := tmp_path / f"{name}.sofa",
            loudspeakers,
            0.02 * rig_responses(at, loudspeakers),
            RATE_HZ,
            room,
            "",
        )
        files[name] = path
    aids, other = (MeasuredHead.at(files[name], NUMBERS) for name in ("aids", "other"))
    modelled = Reproduction(EM32, loudspeakers)
    measured = Reproduction(EM32, loudspeakers, measured=SofaFile.at(files["array"]))
    recorded, true = (waves(at, ALL_ROUND, SOURCES) for at in (EM32.responses, at_head))

    def least_error_db(reproduction):
        """A rig's delay is arbitrary."""
        heard = reproduction.to_head(aids, RATE_HZ).apply(recorded)
        return min(error_db(np.roll(heard, shift, axis=1), true, 200, 1000) for shift in range(-16, 17))

    assert least_error_db(measured) < -15 and least_error_db(modelled) > -8
    for head in (other, Sphere()):
        assert np.array_equal(measured.to_head(head, RATE_HZ).taps, modelled.to_head(head, RATE_HZ).taps)
    assert "not measured on that rig" in measured.describe(other) and "not measured" not in measured.describe(
        aids
    )


def test_the_filters_do_not_drive_loudspeakers_where_they_are_silent(tmp_path):
    array, ring = Ambisonics("ambix", 4), tuple(ring_deg(6))
    hz = np.fft.rfftfreq(2048, 1 / RATE_HZ)
    small = np.fft.irfft((1j * hz / (200 + 1j * hz)) ** 4)[:1024]
    write_sofa(
        tmp_path / "a.sofa", ring, ambix_gains(1, unit_vectors(ring)).T[..., None] * small, RATE_HZ, "", ""
    )
    gains = [
        np.linalg.norm(
            np.fft.rfft(Reproduction(array, ring, measured=file).to_loudspeakers(RATE_HZ).taps, 4096),
            axis=(0, 1),
        )
        for file in (SofaFile.at(tmp_path / "a.sofa"), None)
    ]
    boost_db = 20 * np.log10(gains[0] / gains[1])
    assert boost_db.max() < 13 and boost_db[5] < 0 and boost_db[256] == pytest.approx(0, abs=0.3)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1,0,0\n2,90,0\n3,180,125\n4,270,0", "line 4: .* from the top"),
        ("1,0,0\n2,1.57,0\n3,3.14,1\n4,4.71,0", "radians"),
        ("1,0,0\n2,90,0\n2,180,10\n4,270,0", "each once"),
        ("1,0,0\n2,90,\n3,180,10\n4,270,0", "line 3"),
    ],
)
def test_a_faulty_table_of_capsules_is_refused(tmp_path, rows, cause):
    (table := tmp_path / "capsules.csv").write_text(f"capsule,azimuth_deg,elevation_deg\n{rows}")
    with pytest.raises(EarbenchError, match=cause):
        Capsules.from_table(table, 42)


def test_capsules_are_put_in_the_order_of_their_numbers(tmp_path):
    (table := tmp_path / "capsules.csv").write_text(
        "Elevation;Azimuth;Channel\n0;90;2\n35,5;0;1\n0;270;4\n0;180;3"
    )
    assert Capsules.from_table(table, 42).directions == ((0, 35.5), (90, 0), (180, 0), (270, 0))
