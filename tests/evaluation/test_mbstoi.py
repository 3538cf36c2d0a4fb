import numpy as np
import pytest
import soundfile
from scipy.signal import resample, resample_poly

import earbench
from earbench.errors import EarbenchError
from earbench.evaluation.mbstoi import cancellation, envelopes, index, mbstoi
from earbench.evaluation.stoi import bands
from earbench.stimuli.signal import Signal


@pytest.fixture(scope="module")
def speech(shared):
    samples = soundfile.read(shared / "corpus/speech/test/ls1089m_134686-0004.flac")[0][:48000]
    return samples / samples.std()


def ears(left, right, rate_hz=16000):
    return Signal([left, right], rate_hz)


def noises(count=48000):
    return np.random.default_rng(0).standard_normal((2, count))


def scenes(speech):
    """Clean and noisy pairs, at 10 kHz so that no resampler is involved."""
    speech = resample_poly(speech, 5, 8)
    one, other = noises(len(speech))
    ahead, aside = np.array([speech, speech]), np.array([speech, 0.5 * np.roll(speech, 5)])
    return {
        "together": (ahead, ahead + 2 * one),
        "noise aside": (ahead, ahead + 2 * np.array([one, 0.7 * np.roll(one, 4)])),
        "diffuse": (aside, aside + np.array([one, other])),
        "clipped": (aside, np.clip(aside + 0.3 * one, -0.5, 0.5)),
    }


# From pyclarity 0.9.
@pytest.mark.parametrize(
    ("scene", "expected"),
    [("together", 0.52839), ("noise aside", 0.71143), ("diffuse", 0.71556), ("clipped", 0.49885)],
)
def test_it_agrees_with_an_independent_implementation(speech, scene, expected):
    clean, noisy = (Signal(pascals, 10000) for pascals in scenes(speech)[scene])
    assert mbstoi(reference=clean, processed=noisy) == pytest.approx(expected, abs=3e-5)


def test_the_moments_are_those_of_drawn_jitter():
    draws = np.random.default_rng(0).standard_normal(200_000)
    a = 10 ** ((20 + np.sqrt(2) * 1.5 * (1 + (20 / 13) ** 1.6) * draws) / 20)
    expected = np.mean([a, 1 / a, a**2, a**-2], axis=1)
    np.testing.assert_allclose(cancellation._level_moments()[:, -1], expected, rtol=0.02)
    phase = 2 * np.pi * 600 * (1e-3 + np.sqrt(2) * 65e-6 * (1 + 1 / 1.6) * draws)
    c, s = -2 * np.cos(phase), -2 * np.sin(phase)
    expected = np.mean([c, s, c * c, s * s, c * s], axis=1)
    np.testing.assert_allclose(cancellation._phase_moments(600)[:, -1], expected, atol=0.01)


@pytest.mark.parametrize("gain", [1e-5, 1, 1e3])
def test_the_reference_itself_scores_one_at_any_level(speech, gain):
    clean = ears(speech, np.roll(speech, 3))
    assert mbstoi(reference=clean, processed=clean.with_pascals(gain * clean.pascals)) == pytest.approx(1)


def test_left_and_right_are_alike(speech):
    clean, noisy = scenes(speech)["diffuse"]
    one, mirrored = (
        mbstoi(reference=Signal(clean[::order], 10000), processed=Signal(noisy[::order], 10000))
        for order in (1, -1)
    )
    assert one == pytest.approx(mirrored, abs=1e-9)


@pytest.mark.parametrize("rate_hz", [8000, 16000, 44100])
def test_blocks_give_what_the_whole_gives(speech, rate_hz, monkeypatch):
    paused = np.r_[speech[:20000], np.zeros(15000), speech[20000:]]
    clean = ears(paused, np.roll(paused, 3), rate_hz)
    noisy = clean.with_pascals(clean.pascals + noises(len(paused)))
    clean_10k, noisy_10k = map(envelopes.at_model_rate, (clean, noisy))
    monkeypatch.setattr(bands, "_FRAMES_AT_ONCE", 10_000)
    whole = mbstoi(reference=clean_10k, processed=noisy_10k)
    monkeypatch.setattr(bands, "_FRAMES_AT_ONCE", 7)
    assert mbstoi(reference=clean, processed=noisy) == pytest.approx(whole, abs=1e-9)
    monkeypatch.setattr(envelopes, "_LONGEST_BY_FOURIER_S", 0)
    assert mbstoi(reference=clean.amplified(0), processed=noisy) == pytest.approx(whole, abs=0.01)


def test_a_dropout_counts_as_unintelligible(speech):
    half = speech * (np.arange(len(speech)) < 24000)
    assert 0.3 < mbstoi(reference=ears(speech, speech), processed=ears(half, half)) < 0.7


def test_a_reference_is_analysed_once(speech, monkeypatch):
    analysed = []
    monkeypatch.setattr(
        index, "band_envelopes", lambda *a: analysed.append(a[0]) or envelopes.band_envelopes(*a)
    )
    clean, first, second = (ears(speech + n, speech - n) for n in (0, *noises()))
    for noisy in (first, second):
        mbstoi(reference=clean, processed=noisy)
    assert len(analysed) == 3


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: x[0], "two channels"),
        (lambda x: x * [[1], [0]], "silent in the channel 'right'"),
        (lambda x: x * np.nan, "NaN"),
        (lambda x: x[:, :3000], "too short"),
        (lambda x: x[:, :40000], "Align them"),
    ],
)
@pytest.mark.parametrize("which", ["reference", "processed"])
def test_bad_input_is_refused(speech, spoil, message, which):
    good = ears(speech, speech)
    with pytest.raises(EarbenchError, match=message):
        mbstoi(**{"reference": good, "processed": good, which: Signal(spoil(good.pascals), 16000)})


def test_little_speech_in_a_long_file_is_too_short():
    burst = Signal(noises(5000) * np.hanning(5000), 16000).excerpt(-16000, 32000)
    with pytest.raises(EarbenchError, match="too short"):
        mbstoi(reference=burst, processed=burst)


@pytest.mark.usefixtures("in_process")
def test_files_are_aligned_and_share_their_reference(speech, write, tmp_path, monkeypatch):
    clean = np.array([speech, np.roll(speech, 5)])
    noisy = {name: clean + gain * noises() for name, gain in (("a", 0.3), ("b", 1))}
    expected = [
        mbstoi(reference=ears(*clean[:, :-128]), processed=ears(*one[:, :-128])) for one in noisy.values()
    ]
    late = [write(f"{name}/s.wav", np.pad(one.T, ((128, 0), (0, 0)))[:-128]) for name, one in noisy.items()]
    prepared = []
    monkeypatch.setattr(index, "spoken_frames", lambda *s: prepared.append(1) or bands.spoken_frames(*s))
    table = earbench.score(
        reference=write("clean/s.wav", clean.T),
        processed=[*late, write("mono/s.wav", speech)],
        metrics="mbstoi",
        out=tmp_path / "s.csv",
        jobs=1,
    )
    assert list(table["value"][:2]) == pytest.approx(expected)
    assert set(table["channel"]) == {"binaural"}
    assert "two channels" in table["problem"][2]
    assert len(prepared) == 1


@pytest.mark.parametrize(
    ("rate_hz", "count"), [(r, n) for r in (8000, 16000, 44100) for n in range(4000, 4005)]
)
def test_sentences_are_converted_as_scipy_does(rate_hz, count):
    samples = np.random.default_rng(count).normal(size=(2, count))
    converted = envelopes.at_model_rate(Signal(samples, rate_hz))
    np.testing.assert_allclose(
        converted.pascals, resample(samples, converted.sample_count, axis=1), atol=1e-12
    )
