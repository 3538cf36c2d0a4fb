import numpy as np
import pandas as pd
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, signal
from typer.testing import CliRunner

import earbench
from earbench.cli.main import app
from earbench.errors import EarbenchError
from earbench.evaluation.inversion.phase_inversion import BAND_EDGES_HZ, BAND_IMPORTANCE
from earbench.evaluation.inversion.take_alignment import find_take_offset
from earbench.stimuli.signal import Signal


@pytest.fixture
def inverted(write, tmp_path):
    def invert_takes(rate_hz=16000, options=None, **takes):
        files = {name: write(f"{name}.wav", samples, rate_hz) for name, samples in takes.items()}
        return earbench.invert(**files, out=tmp_path / "snr.csv", **(options or {}))

    return invert_takes


def white(count, seed):
    """Noise with an exactly flat spectrum and a power of about 1."""
    phases = np.random.default_rng(seed).random(count // 2 + 1)
    return np.fft.irfft(np.exp(2j * np.pi * phases), count) * np.sqrt(count)


def test_the_bands_are_those_of_the_standard(shared):
    bands = pd.read_csv(shared / "reference/sii/bands_onethird.csv")
    assert list(BAND_IMPORTANCE) == list(bands["Ii"])
    assert np.sqrt(BAND_EDGES_HZ[:-1] * BAND_EDGES_HZ[1:]) == pytest.approx(list(bands["fi"]), rel=0.01)


@pytest.mark.parametrize("rate_hz", [8000, 16000, 22050, 44100, 48000, 96000])
def test_a_linear_filter_gives_the_analytic_snr(inverted, rate_hz):
    colour, device = signal.butter(2, 900, fs=rate_hz), signal.butter(3, 2500, "high", fs=rate_hz)
    speech, noise = signal.lfilter(*colour, white(4 * rate_hz, 1)), 0.3 * white(4 * rate_hz, 2)
    band_snrs = []
    for centre in 1000 * 2 ** (np.arange(-8, 10) / 3):
        if centre * 2 ** (-1 / 6) < rate_hz / 2:
            f = np.linspace(centre * 2 ** (-1 / 6), min(centre * 2 ** (1 / 6), rate_hz / 2), 200)
            c, h = (np.abs(signal.freqz(*ba, f, fs=rate_hz)[1]) ** 2 for ba in (colour, device))
            band_snrs.append(10 * np.log10(integrate.trapezoid(c * h) / integrate.trapezoid(0.09 * h)))
    plus, minus = (signal.lfilter(*device, speech + sign * noise) for sign in (1, -1))
    row = inverted(rate_hz, plus=plus, minus=minus).iloc[0]
    assert row.sii_snr_db == pytest.approx(
        np.average(band_snrs, weights=BAND_IMPORTANCE[: len(band_snrs)]), abs=0.1
    )
    assert ("do not exist" in row.note) == (rate_hz == 8000)


@pytest.mark.parametrize(("snr_db", "slip"), [(10, 2), (-10, -2), (1, 30000), (0, 0)])
def test_takes_of_steady_noise_are_aligned_at_any_snr(inverted, snr_db, slip):
    speech, noise = white(192000, 3) * 10 ** (snr_db / 20), white(192000, 4)
    row = inverted(48000, plus=speech + noise, minus=np.roll(speech - noise, slip)).iloc[0]
    assert row.offset_samples == slip
    assert row.sii_snr_db == pytest.approx(snr_db, abs=0.15)


@settings(max_examples=10)
@given(slip=st.integers(-8000, 8000), snr_db=st.integers(-25, 25))
def test_any_slip_is_found_in_speech_and_babble(sample, slip, snr_db):
    x, n = sample[0] * 10 ** (snr_db / 20), sample[1]
    other = Signal(x - n, 16000).excerpt(-slip, len(x))
    assert find_take_offset(first=Signal(x + n, 16000), other=other, what="") == slip


def test_a_slip_between_samples_is_removed(inverted, sample):
    x, n = (soxr.resample(part, 16000, 64000) for part in (sample[0], 0.1 * sample[1]))
    aligned = inverted(plus=(x + n)[::4], minus=(x - n)[::4]).iloc[0]
    slipped = inverted(plus=(x + n)[::4], minus=(x - n)[6::4]).iloc[0]
    assert slipped.offset_samples == pytest.approx(-1.5, abs=0.01)
    assert slipped.sii_snr_db == pytest.approx(aligned.sii_snr_db, abs=0.05)


def test_each_channel_has_a_row_and_the_settling_time_is_left_out(inverted):
    speech, noise = white(64000, 5), white(64000, 6)[:, None] * [0.1, 10]
    noise[:16000] *= 10
    table = inverted(plus=speech[:, None] + noise, minus=speech[:, None] - noise, options={"settle_s": 1})
    assert list(table["channel"]) == ["left", "right"]
    assert list(table["snr_db"]) == pytest.approx([20, -20], abs=0.1)


def test_third_takes_show_nonlinearity(inverted, sample):
    x, n = sample
    fed = {"plus": x + n, "minus": x - n, "hilbert": signal.hilbert(x + n).imag, "inverted": -x - n}
    linear = inverted(**{name: 2 * take for name, take in fed.items()}).iloc[0]
    clipped = inverted(**{name: np.sign(take) for name, take in fed.items()}).iloc[0]
    assert linear.hilbert_error_db < -90
    # Analytic, for Gaussian input: a share 1 - 2/π of a hard clipper's output is distortion, or about -7 dB
    # in half the difference of two takes. Symmetric clipping cancels exactly in the inverted take.
    assert clipped.hilbert_error_db == pytest.approx(-7, abs=2)
    assert clipped.inverted_error_db == -100


def test_takes_that_cannot_be_separated_are_refused(inverted, sample):
    x, n = sample
    bad = {
        "slips": np.r_[(x - n)[:30000], (x - n)[31000:]],
        "share no signal": (x - n)[::-1],
        "are the same": x + n,
        "cancel": -x - n,
        "silent": 0 * x,
        "NaN": x * np.nan,
        "too short": x[:300],
        "in the same way": np.c_[x - n, x - n],
    }
    for words, minus in bad.items():
        with pytest.raises(EarbenchError, match=words):
            inverted(plus=x + n, minus=minus)


def test_a_drifting_take_and_a_late_channel_are_brought_in_time(inverted, sample):
    x, n = sample
    expected = inverted(plus=x + n, minus=x - n)["sii_snr_db"].item()
    drifting = inverted(plus=x + n, minus=soxr.resample(x - n, 1, 1.00005))
    assert drifting["sii_snr_db"].item() == pytest.approx(expected, abs=0.1)
    ears = inverted(plus=np.c_[x + n, x + n], minus=np.c_[np.pad(x - n, (0, 9)), np.pad(x - n, (9, 0))])
    assert list(ears["sii_snr_db"]) == pytest.approx([expected] * 2, abs=0.01)
    assert list(ears["offset_samples"]) == [0, 9]


def test_the_command_writes_the_table_but_replaces_no_other(write, tmp_path):
    speech, noise = white(32000, 7), 0.1 * white(32000, 8)
    out = tmp_path / "snr.csv"
    files = {
        "--plus": write("p.wav", speech + noise),
        "--minus": write("m.wav", speech - noise),
        "--out": out,
    }
    arguments = ["invert", *(str(word) for option in files.items() for word in option)]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    assert pd.read_csv(out).loc[0, ["sii_snr_db", "snr_db"]].tolist() == pytest.approx([20, 20], abs=0.1)
    out.write_text("listener,score\nA,3\n")
    assert isinstance(CliRunner().invoke(app, arguments).exception, EarbenchError)
    assert out.read_text() == "listener,score\nA,3\n"
