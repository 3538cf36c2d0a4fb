"""Writes expected/sii.json from phonometry, for made-up third-octave spectra. See ../README.md."""

import json
from importlib.metadata import version
from pathlib import Path

import numpy as np
from phonometry import speech_intelligibility_index

BANDS = np.arange(18)
SPEECH_DB = np.interp(BANDS, [0, 4, 8, 17], [32, 35, 25, 1])
# Speech and noise in dB SPL per Hz, and thresholds in dB HL.
CASES = {
    "soft speech in quiet": (SPEECH_DB - 35, np.full(18, -80), np.zeros(18)),
    "white noise": (SPEECH_DB, np.full(18, 15), np.zeros(18)),
    "masking from a low band": (SPEECH_DB, np.where(BANDS == 2, 70, -10), np.zeros(18)),
    "a sloping loss": (SPEECH_DB, SPEECH_DB - 12, np.interp(BANDS, [4, 15], [20, 70])),
    "aided, so loud that it distorts": (SPEECH_DB + 35, SPEECH_DB + 30, np.full(18, 60)),
}

lines = []
for name, spectra in CASES.items():
    speech, noise, thresholds = (values.round(1).tolist() for values in spectra)
    value = speech_intelligibility_index(speech, noise, threshold=thresholds).sii
    case = {"name": name, "sii": float(value), "peer": f"phonometry {version('phonometry')}"}
    lines.append(json.dumps(case | {"speech_db": speech, "noise_db": noise, "thresholds_db_hl": thresholds}))
(Path(__file__).parents[1] / "expected/sii.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
