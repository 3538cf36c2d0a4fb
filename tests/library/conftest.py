import numpy as np
import pytest

import earbench
from earbench.evaluation.batch import batch_run
from earbench.evaluation.batch.tasks import run_task
from earbench.stimuli.material import BUILT_IN_SPEECH


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_workers(monkeypatch):
    monkeypatch.setattr(batch_run, "run_locally", lambda tasks, jobs: ((t, run_task(t)) for t in tasks))


@pytest.fixture(scope="session")
def x():
    """Synthetic speech at 16 kHz, with an RMS of 0.03."""
    speech = earbench.read_audio(min(BUILT_IN_SPEECH.glob("*.flac")), 94).resampled(16000).pascals[0, :32000]
    return 0.03 * (speech - speech.mean()) / speech.std()


@pytest.fixture(scope="session")
def y(x):
    """The same in white noise, at an SNR of exactly 10 dB."""
    noise = np.random.default_rng(0).normal(size=len(x))
    return x + noise * np.linalg.norm(x) / np.linalg.norm(noise) / 10**0.5
