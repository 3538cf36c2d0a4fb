from dataclasses import replace

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.fft import irfft, rfft, rfftfreq

from earbench.errors import EarbenchError
from earbench.stimuli import filter_bank
from earbench.stimuli.material import BUILT_IN_SPEECH, find_recordings
from earbench.stimuli.noises import SpeechShapedNoise
from earbench.stimuli.pipeline import Condition, render, run_chain
from earbench.stimuli.process import process
from earbench.stimuli.processors.base import BandProcessor, Context
from earbench.stimuli.processors.registry import make_processor
from earbench.stimuli.scene import SceneRecipe
from earbench.stimuli.signal import Signal
from earbench.stimuli.spatial.layout import Layout

SPEECH = tuple(find_recordings(BUILT_IN_SPEECH))[:4]
RECIPE = SceneRecipe(SPEECH[0], SpeechShapedNoise(SPEECH), 0.0, 65.0, 16000, 1.0, 1, layout=Layout(ring=12))
OMNI_SHARES = {"omni": 1, "cardioid": 0.5, "hypercardioid": 0.25, "dipole": 0}


class CancelledBeam(BandProcessor):
    """Plays what a postfilter would take for the noise."""

    name = "cancelled"

    @property
    def needs_cancelled_beam(self):
        return True

    def start(self, bank, context):
        return lambda frames: replace(frames, spectra=frames.cancelled)


def plane_wave(azimuth_deg, band_hz=(300, 6000), rate_hz=16000, spacing_mm=12, seed=0):
    """A second of noise at two microphones in the free field."""
    frequencies_hz = rfftfreq(rate_hz, 1 / rate_hz)
    spectrum = rfft(np.random.default_rng(seed).standard_normal(rate_hz))
    spectrum *= (frequencies_hz > band_hz[0]) & (frequencies_hz < band_hz[1])
    late_s = spacing_mm / 343_000 * np.cos(np.radians(azimuth_deg))
    return Signal(irfft([spectrum, spectrum * np.exp(-2j * np.pi * frequencies_hz * late_s)]), rate_hz)


def run(signal, name, **settings):
    return run_chain([make_processor(name, settings)], signal, Context())[0]


def gain_db(output, given):
    late, count = output.rate_hz // 125, output.sample_count
    front = Signal(given.pascals[0], given.rate_hz)
    return (
        output.excerpt(count // 2, count).level_db_spl
        - front.excerpt(count // 2 - late, count - late).level_db_spl
    )


def heard(scene, *chain):
    processors = tuple(make_processor(step) if isinstance(step, str) else step for step in chain)
    return render(scene, Condition("c", processors)).signal


@pytest.mark.parametrize(("pattern", "omni"), OMNI_SHARES.items())
def test_fixed_patterns_are_those_of_first_order_theory(pattern, omni):
    # Gain is a + (1 - a) cos(angle) while the spacing is small against the wavelength (Elko 2004).
    cosines, weights = np.polynomial.legendre.leggauss(4)
    waves = [plane_wave(np.degrees(np.arccos(cosine)), (700, 1400)) for cosine in (*cosines, 1)]
    gains = np.array(
        [10 ** (gain_db(run(wave, "fixed_beamformer", pattern=pattern), wave) / 20) for wave in waves]
    )
    assert gains == pytest.approx(np.abs(omni + (1 - omni) * np.r_[cosines, 1]), abs=0.02)
    directivity_db = -10 * np.log10(weights @ gains[:-1] ** 2 / 2)
    assert directivity_db == pytest.approx(-10 * np.log10(omni**2 + (1 - omni) ** 2 / 3), abs=0.1)


@pytest.mark.parametrize(
    ("pattern", "null_deg"), [("dipole", 90), ("cardioid", 180), ("hypercardioid", 109.47)]
)
@pytest.mark.parametrize(("rate_hz", "spacing_mm"), [(16000, 12), (44100, 8)])
def test_nulls_are_deep_and_the_front_is_unchanged(pattern, null_deg, rate_hz, spacing_mm):
    ahead, null = (plane_wave(angle, rate_hz=rate_hz, spacing_mm=spacing_mm) for angle in (0, null_deg))
    settings = {"pattern": pattern, "spacing_mm": spacing_mm}
    assert gain_db(run(ahead, "fixed_beamformer", **settings), ahead) == pytest.approx(0, abs=0.05)
    assert gain_db(run(null, "fixed_beamformer", **settings), null) < -35


def test_no_direction_is_much_amplified_where_the_pair_aliases():
    wave = plane_wave(60, (14000, 14600), 48000)
    assert gain_db(run(wave, "fixed_beamformer"), wave) < 14


@pytest.mark.parametrize("mismatch_db", [-1, 0, 1])
@pytest.mark.parametrize("noise_deg", [75, 180])
def test_mvdr_cancels_a_noise_and_keeps_the_target(mismatch_db, noise_deg):
    gains = np.array([[1], [10 ** (mismatch_db / 20)]])
    target, noise = plane_wave(0, (150, 6000)), plane_wave(noise_deg, (150, 6000), seed=1)
    plus, minus = (
        run(Signal(gains * (target.pascals + sign * noise.pascals), 16000), "mvdr").pascals
        for sign in (1, -1)
    )
    assert gain_db(Signal((plus + minus) / 2, 16000), target) == pytest.approx(0, abs=0.2)
    assert gain_db(Signal((plus - minus) / 2, 16000), noise) < -20


@pytest.mark.parametrize("mismatch_db", [-1, 1])
def test_mvdr_keeps_a_target_whose_mismatch_it_cannot_learn(mismatch_db):
    target = plane_wave(0, (500, 6000))
    unequal = target.with_pascals(target.pascals * [[1], [10 ** (mismatch_db / 20)]])
    assert abs(gain_db(run(unequal, "mvdr"), target)) < 1.05


def test_strength_leaves_its_complement_of_a_cancelled_noise():
    noise = plane_wave(120)
    gains_db = [gain_db(run(noise, "mvdr", strength=strength), noise) for strength in (0, 0.5, 0.75)]
    assert gains_db == pytest.approx([0, -6.02, -12.04], abs=0.1)


@given(
    st.sampled_from(["fixed_beamformer", "mvdr"]),
    st.sampled_from([16000, 22050, 48000]),
    st.integers(1, 3999),
)
def test_future_input_never_changes_past_output(name, rate_hz, change):
    samples = np.random.default_rng(change).standard_normal((4, 4000))
    changed = np.c_[samples[:, :change], 30 * samples[::-1, change:]]
    first, second = (run(Signal(given, rate_hz), name).pascals[:, :change] for given in (samples, changed))
    np.testing.assert_array_equal(first, second)


def test_mvdr_depends_on_neither_level_nor_block_size_nor_silence(monkeypatch):
    signal = plane_wave(100, (0, 8000)).excerpt(-2000, 16000)
    expected = run(signal, "mvdr").pascals
    assert np.isfinite(expected).all()
    monkeypatch.setattr(filter_bank, "_SAMPLES_PER_BLOCK", 37 * 200)
    np.testing.assert_allclose(run(signal.amplified(-80), "mvdr").pascals * 1e4, expected, atol=1e-9)


@pytest.mark.parametrize("beamformer", ["unprocessed", "fixed_beamformer", "mvdr"])
def test_the_cancelled_beam_has_the_diffuse_noise_and_no_target(beamformer):
    scene = RECIPE.build()
    noise, speech = (
        replace(scene, speech=scene.speech.amplified(-200)),
        replace(scene, noise=scene.noise.amplified(-200)),
    )
    output, beam = (
        np.abs(rfft(heard(noise, beamformer, *more).pascals)) ** 2 for more in ([], [CancelledBeam()])
    )
    frequencies_hz = rfftfreq(scene.speech.sample_count, 1 / 16000)
    for lowest_hz in (250, 1000, 3500):
        octave = (frequencies_hz > lowest_hz) & (frequencies_hz < 2 * lowest_hz)
        assert 10 * np.log10(beam[:, octave].sum(1) / output[:, octave].sum(1)) == pytest.approx(
            [0, 0], abs=0.8
        )
    assert heard(speech, beamformer, CancelledBeam()).level_db_spl < scene.reference.level_db_spl - 18


def test_an_ideal_mask_knows_the_snr_after_the_beamformer():
    # The beamformer removes this noise, so that a mask on the SNR before it would cut into the speech.
    scene = replace(RECIPE, snr_db=-5.0, layout=Layout(noise_deg=(180,))).build()
    clean = scene.reference.excerpt(-128, scene.speech.sample_count - 128)
    before_db, after_db = (
        clean.with_pascals(heard(scene, *chain).pascals - clean.pascals).level_db_spl - clean.level_db_spl
        for chain in (["ideal_wiener"], ["fixed_beamformer", "ideal_wiener"])
    )
    assert after_db < -17 and before_db > -12


def test_process_takes_front_and_rear(tmp_path):
    behind = plane_wave(180, spacing_mm=15).amplified(-20)
    soundfile.write(tmp_path / "pair.wav", behind.pascals.T, 16000, "FLOAT")
    soundfile.write(tmp_path / "one.wav", behind.pascals[0], 16000, "FLOAT")
    process(tmp_path / "pair.wav", tmp_path / "out.wav", "fixed_beamformer", {"spacing_mm": "15"})
    output, _ = soundfile.read(tmp_path / "out.wav")
    assert output.shape == (16000,) and gain_db(Signal(output, 16000), behind) < -35
    with pytest.raises(EarbenchError, match=r"two channels \(front, rear\)"):
        process(tmp_path / "one.wav", tmp_path / "other.wav", "mvdr")
