"""Writes expected/dnsmos.csv from Microsoft's speechmos, which reads each sound from a file. See ../README.md."""

import csv
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import soundfile
from speechmos import dnsmos

HERE = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(HERE))
import sounds  # noqa: E402

ROWS = {
    "dnsmos": "ovrl_mos",
    "dnsmos_speech": "sig_mos",
    "dnsmos_background": "bak_mos",
    "dnsmos_p808": "p808_mos",
}

with (HERE / "expected/dnsmos.csv").open("w", newline="") as file, tempfile.TemporaryDirectory() as folder:
    table = csv.writer(file, lineterminator="\n")
    table.writerow(("recording", "metric", "value", "peer"))
    for name in sounds.RECORDINGS:
        soundfile.write(path := f"{folder}/{name}.wav", *sounds.recording(name), "FLOAT")
        scores = dnsmos.run(path, 16_000)
        table.writerows(
            (name, row, f"{scores[key]:.6f}", f"speechmos {version('speechmos')}")
            for row, key in ROWS.items()
        )
