"""Folders of finished audio, made from the built-in synthetic speech."""

import numpy as np
import soundfile
import soxr

from earbench.stimuli.material import BUILT_IN_SPEECH

RATE_HZ = 24000
DELAY = 2400


def write(path, samples, rate_hz=RATE_HZ):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate_hz, "FLOAT" if path.suffix == ".wav" else None)


def make_folders(top, names=("one", "deep/two", "three")):
    """`clean` is loud at its first and last sample.

    `soft` is noisy, late, longer and 30 dB down; `wide` is stereo at 48 kHz.
    """
    random = np.random.default_rng(1)
    for name, file in zip(names, sorted(BUILT_IN_SPEECH.glob("*.flac")), strict=False):
        speech, rate_hz = soundfile.read(file)
        speech = soxr.resample(speech, rate_hz, RATE_HZ)
        speech = 0.3 * speech / np.abs(speech).max()
        loud = np.flatnonzero(np.abs(speech) > 0.15)
        clean = speech[loud[0] : loud[-1] + 1]
        write(top / "clean" / f"{name}.wav", clean)
        longer = np.pad(clean, (DELAY, 3 * DELAY))
        write(top / "soft" / f"{name}.wav", 0.0316 * (longer + random.normal(0, 0.02, len(longer))))
        wide = soxr.resample(clean + random.normal(0, 0.003, len(clean)), RATE_HZ, 48000)
        write(top / "wide" / f"{name}.flac", np.outer(wide, [1, 0.5]), 48000)
    return top


def edit(study, old, new):
    text = study.read_text(encoding="utf-8")
    assert old in text
    study.write_text(text.replace(old, new, 1), encoding="utf-8")
