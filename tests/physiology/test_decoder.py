import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earbench import EarbenchError, physiology
from earbench.analysis.sections.tracking import _by_chance
from earbench.physiology.choices import EegChoices
from earbench.physiology.decoder import reconstruct
from earbench.physiology.eeg_trials import EegTrial, analyse
from earbench.physiology.envelopes import band_passed


def test_each_trials_r_and_the_forward_weights_are_mtrfpys(shared):
    folder = shared / "reference/eeg"
    data = {name: own.astype(float) for name, own in np.load(folder / "simulated_two_talkers.npz").items()}
    expected = pd.read_csv(folder / "simulated_two_talkers_r.csv").groupby(["stream", "window", "lambda"])
    for (stream, window, ridge), rows in expected:
        lags = {"early": (0, 5), "late": (6, 32)}[window]
        assert EegChoices().lags(window) == lags
        r = physiology.tracking(eeg=data["eeg"], envelope=data[stream], rate_hz=64, lags=lags, ridge=ridge)
        assert r == pytest.approx(rows["r"].to_numpy(), abs=1e-8)
    weights = physiology.response_function(eeg=data["eeg"], envelope=data["target"], rate_hz=64)
    assert weights == pytest.approx(
        pd.read_csv(folder / "simulated_forward_weights.csv", index_col=0).to_numpy(), abs=1e-7
    )


@given(st.integers(0, 999), st.integers(-6, 6), st.integers(0, 6), st.sampled_from([1e-4, 1.0, 1e3]))
def test_it_equals_the_textbook_with_any_lags_lengths_and_repeated_passages(seed, first, more, ridge):
    random, passages = np.random.default_rng(seed), [0, 1, 0, 2, 3]
    eeg = [random.normal(1, 1, (random.integers(40, 90), 3)) for _ in passages]
    envelope = [each[:, 0] + random.normal(size=len(each)) for each in eeg]
    lags = range(20 + first, 21 + first + more)
    rows = [
        np.hstack([np.ones((len(x), 1)), *(np.pad(x, [(20, 20), (0, 0)])[k : k + len(x)] for k in lags)])
        for x in eeg
    ]
    expected = []
    for own, passage in enumerate(passages):
        others = [n for n, other in enumerate(passages) if other != passage]
        x, y = np.vstack([rows[n] for n in others]), np.hstack([envelope[n] for n in others])
        weights = np.linalg.solve(
            x.T @ x + ridge * 64 * len(others) * np.diag(np.arange(x.shape[1]) > 0), x.T @ y
        )
        expected.append(np.corrcoef(rows[own] @ weights, envelope[own])[0, 1])
    found = physiology.tracking(
        eeg=eeg, envelope=envelope, rate_hz=64, lags=(first, first + more), ridge=ridge, passages=passages
    )
    assert found == pytest.approx(expected, abs=1e-6)


def test_a_trial_has_no_say_in_its_own_decoder_or_ridge():
    random = np.random.default_rng(1)
    eeg, envelopes = random.normal(size=(9, 200, 8)), random.normal(size=(9, 12, 200))
    other = envelopes.copy()
    other[4] = eeg[4, :, 0]
    ridges, related = np.logspace(-2, 4, 7), np.eye(9, dtype=bool)
    before, after = (reconstruct(eeg, each, 64, (0, 5), ridges, related) for each in (envelopes, other))
    assert (before.ridges[4] == after.ridges[4]).all() and (before.ridges != after.ridges).any()
    assert before.envelopes[4] == pytest.approx(after.envelopes[4], abs=1e-7)


def test_the_envelope_has_the_modulation_without_delay():
    time_s = np.arange(64000) / 16000
    sound = (1 + 0.5 * np.sin(2 * np.pi * 3 * time_s)) * np.sin(2 * np.pi * 1000 * time_s)
    envelope = physiology.speech_envelope(sound=sound, rate_hz=16000, power=1)
    assert envelope[96:160] == pytest.approx(0.5 * np.sin(2 * np.pi * 3 * time_s[::250][96:160]), abs=0.02)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"eeg": np.ones((4, 3, 50))}, "trials, samples, channels"),
        ({"eeg": np.full((4, 50, 3), np.nan)}, "NaN"),
        ({"lags": (0, 0.085)}, "whole samples"),
        ({"ridge": -1}, "not negative"),
        ({"passages": "aaaa"}, "same passage"),
    ],
)
def test_bad_arrays_are_refused(change, words):
    with pytest.raises(EarbenchError, match=words):
        physiology.tracking(
            **{"eeg": np.ones((4, 50, 3)), "envelope": np.ones((4, 50)), "rate_hz": 64} | change
        )


def test_without_a_response_few_listeners_pass_the_limit_of_chance():
    """With trials taken as independent, 13% would."""
    random, rows = np.random.default_rng(1), []
    choices = EegChoices(ridge=1, reference="none", late_ms=(85, 110))
    for listener in range(40):
        signals = band_passed(random.normal(size=(512, 6, 12)), 64, (1, 8)).transpose(1, 2, 0)
        trials = [
            EegTrial("off", frozenset([n]), own[:4], dict(zip("abcdefgh", own[4:], strict=True)))
            for n, own in enumerate(signals)
        ]
        analyse(trials, "abcdefgh", (), choices)
        rows += [
            (
                f"{listener} {stream}",
                *(trial.values["early"][key][stream] for key in ("r", "chance_r", "chance_sd")),
            )
            for trial in trials
            for stream in range(4)
        ]
    table = pd.DataFrame(rows, columns=["listener", "r", "chance_r", "chance_sd"])
    limits = _by_chance(table, ["listener"])["limit"]
    means = table.groupby("listener", sort=False)["r"].mean()
    assert 0.01 < (means > limits).mean() < 0.08
