"""The commands that an experimenter types between listeners load no package that is slow to import."""

import subprocess
import sys

import earbench

PROGRAM = """
import sys
from earbench.cli.main import app

for words in ("enrol . --listener L01 --audiogram N3", "status . --simulated", "export . --simulated --out x"):
    assert not app(words.split(), standalone_mode=False)
assert not app(["status", "."], standalone_mode=False)
import scipy

heavy = {"matplotlib", "statsmodels", "numba", "pystoi", *(f"scipy.{part}" for part in scipy.submodules)}
sys.exit(", ".join(heavy & sys.modules.keys()) or 0)
"""
TESTS = """
[conditions.nr]
processor = "wiener"
[tests.quality]
type = "mushra"
items = 1
[tests.srt]
type = "matrix"
training_lists = 0
conditions = ["off"]
"""


def test_enrol_status_and_export_load_no_heavy_package(write_study):
    earbench.simulate(study := write_study(TESTS), 1)
    run = subprocess.run([sys.executable, "-c", PROGRAM], cwd=study.parent, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert " dB" in run.stdout and (study.parent / "x" / "srt" / "srt.csv").is_file()
