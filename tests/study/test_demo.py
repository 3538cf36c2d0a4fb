import subprocess
import sys

import pandas as pd
import pytest

import earbench
from earbench.errors import EarbenchError


def test_the_demo_on_real_recordings_ends_in_a_labelled_report(tmp_path, shared, monkeypatch):
    smaller = {"_LISTENERS": 3, "_MOST_ITEMS": 3, "_MOST_NOISES": 1, "_METRICS": ("stoi",)}
    for name, value in smaller.items():
        monkeypatch.setattr(f"earbench.study.definition.demo.{name}", value)
    report = earbench.demo(tmp_path, speech=shared / "corpus/speech/test", noise=shared / "corpus/noise/test")
    page = report.read_text(encoding="utf-8")
    assert "The listeners are simulated" in page and "data:audio/" in page
    assert "The speech of test “srt” is synthetic." in page and "Synthetic speech" not in page
    assert (tmp_path / "gains.pdf").is_file()
    for test in ("listeners", "quality", "preference", "srt"):
        files = [file for file in (tmp_path / test).iterdir() if file.suffix in (".svg", ".tex")]
        assert files and all("Simulated listeners" in file.read_text("utf-8") for file in files)
        assert all("data_label" in pd.read_csv(file) for file in (tmp_path / test).glob("*.csv"))
    stoi = pd.read_csv(tmp_path / "scores.csv").query("metric == 'stoi'").groupby("condition")["value"].mean()
    assert stoi["ideal_wiener"] > stoi["unprocessed"] + 0.1
    assert pd.read_csv(tmp_path / "quality" / "anova.csv")["p"][0] < 0.01


def test_the_demo_leaves_a_users_study_alone(write_study):
    with pytest.raises(EarbenchError, match="would be lost"):
        earbench.demo(write_study().parent)


def test_simulated_listeners_never_reach_the_real_report(write_study):
    path = write_study('[tests.q]\ntype = "mushra"')
    earbench.simulate(path, 2)
    with pytest.raises(EarbenchError, match="no results"):
        earbench.report(path)


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "earbench", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "simulate" in done.stdout and "typer" in imported
    assert not imported & {"numpy", "pandas", "scipy", "pydantic", "matplotlib", "psychopy"}
