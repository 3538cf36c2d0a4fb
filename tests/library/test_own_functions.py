"""A user's function as a metric and as a fitting rule. All values are analytic."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from typer.testing import CliRunner

import earbench
from earbench import EarbenchError, Signal
from earbench.cli.main import app
from earbench.listening.own_conditions import as_tried, fitting_of
from earbench.listening.presentation import through_fitting
from earbench.study.definition.listening_tests import is_aided, listening_tests
from earbench.study.definition.study import Study

MINE = """
import os
import numpy as np
from helper import OFFSET

def level(processed, plus=0):
    return 20 * np.log10(np.sqrt(np.mean(processed**2)) / 20e-6) + plus + OFFSET

def snr(reference, processed, rate_hz):
    return 10 * np.log10(np.sum(reference**2) / np.sum((processed - reference) ** 2))

def sensation(processed, audiogram):
    return level(processed) - audiogram.at(1000)

def loud(processed):
    return level(processed) + processed.max()

def seconds(processed, rate_hz):
    return len(processed) / rate_hz

def by_length(processed):
    return float(open(f"{len(processed)}.txt").read())

def crash(processed):
    os._exit(3)

def many(processed):
    return processed

def unnamed(x, y, fs):
    return 0

def half_gain(pascals, rate_hz, audiogram, share=0.5):
    return np.roll(pascals, 80) * 10 ** (share * audiogram.at(1000) / 20 + OFFSET / 20)

calls = []

def streaming(pascals, rate_hz):
    calls.append(1)
    return pascals * len(calls)

def compress(pascals, rate_hz, audiogram):
    return pascals / pascals.std() ** 0.5
"""
STUDY = """
metrics = [{ metric = "mine.py:level", settings = { plus = 1 }, unit = "dB" }, "mine.py:seconds", "mine.py:loud"]
[material]
items = 3
rate_hz = 16000
[scenes]
snr_db = 40
[conditions.off]
processor = "unprocessed"
[conditions.rule]
function = "mine.py:half_gain"
settings = { share = 0.25 }
[tests.quality]
type = "mushra"
"""
LEVEL_OF_X = 100 + 20 * np.log10(0.03)


@pytest.fixture(autouse=True)
def _files(_in_an_empty_folder, x, y, no_workers):
    Path("mine.py").write_text(MINE)
    Path("helper.py").write_text("OFFSET = 0")
    soundfile.write("x.wav", x, 16000, "DOUBLE")
    soundfile.write("y.wav", y, 16000, "DOUBLE")


def command(line):
    result = CliRunner().invoke(app, line.split())
    assert result.exit_code == 0, result.exception


def test_stored_scores_follow_settings_and_an_edit_of_an_imported_module():
    def scored(more=""):
        command(f"score --processed x.wav --metrics mine.py:level --full-scale-db-spl 100 --out s.csv {more}")
        return pd.read_csv("s.csv").iloc[0]

    first = scored()
    assert first["value"] == pytest.approx(LEVEL_OF_X) and scored()["fingerprint"] == first["fingerprint"]
    assert scored("--set level.plus=2.5")["value"] == pytest.approx(LEVEL_OF_X + 2.5)
    Path("helper.py").write_text("OFFSET = 7")
    assert scored("--set plus=2.5")["value"] == pytest.approx(LEVEL_OF_X + 9.5)


def test_stored_scores_follow_a_file_that_only_some_sounds_load():
    for value in (1, 2):
        Path("32000.txt").write_text(str(value))
        assert (
            earbench.score(processed="x.wav", metrics="mine.py:by_length", out="s.csv")["value"][0] == value
        )


def test_a_metric_and_a_processor_that_are_kept_follow_an_edit(x):
    signal = Signal(2 * x, 16000)
    level, rule = (
        earbench.metric("mine.py:level", plus=1),
        earbench.processor("mine.py:half_gain", audiogram="N3"),
    )
    assert level(processed=rule(signal)) == pytest.approx(LEVEL_OF_X + 1 + 20)
    Path("helper.py").write_text("OFFSET = 3")
    assert level(processed=rule(signal)) == pytest.approx(LEVEL_OF_X + 1 + 20 + 2 * 3)


def test_a_missing_reference_or_a_crash_costs_only_the_rows_that_it_concerns(x, y):
    names = ["mine.py:snr", "mine.py:seconds", "mine.py:crash", "mine.py:many"]
    table = earbench.score(reference={"a": x}, processed={"a": y, "b": y}, rate_hz=16000, metrics=names)
    rows = table.set_index(["item", "metric"])
    assert rows["value"].dropna().to_dict() == pytest.approx(
        {("a", "mine_snr"): 10, ("a", "seconds"): 2, ("b", "seconds"): 2}
    )
    for metric, words in (("mine_snr", "reference is missing"), ("crash", "status 3"), ("many", "one real")):
        assert words in rows["problem"]["b", metric]


def test_a_manifest_needs_no_reference_for_such_a_metric():
    Path("m.csv").write_text("item,condition,processed\na,mine,y.wav\n")
    assert list(earbench.score(manifest="m.csv", metrics="mine.py:seconds")["value"]) == [2]


def test_no_ear_is_called_better_until_the_direction_is_stated():
    given = {"processed": "x.wav", "audiogram": "left=N3; right=N4", "full_scale_db_spl": 100}
    ears = {"left": LEVEL_OF_X - 40, "right": LEVEL_OF_X - 55}
    assert earbench.metric("mine.py:sensation")(**given) == pytest.approx(ears)
    assert earbench.metric("mine.py:sensation", higher_is_better=False)(**given) == pytest.approx(
        ears["right"]
    )


@pytest.mark.parametrize(
    ("metric", "words"),
    [
        ("mine.py:unnamed", "no parameter 'processed'"),
        ("mine.py:levle", "mean 'level'"),
        ("lost.py:level", "no file"),
        ({"metric": "mine.py:level", "settings": {"plsu": 1}}, "mean 'plus'"),
        ({"metric": "stoi", "unit": "dB"}, "no effect"),
        (len, "Save it in a file"),
    ],
)
def test_a_metric_that_cannot_work_is_refused_at_once(metric, words):
    with pytest.raises(EarbenchError, match=words):
        earbench.score(reference="x.wav", processed="y.wav", metrics=[metric])


def test_process_and_measure_fit_each_ear_by_the_users_rule(x):
    Path("ears.csv").write_text("ear,500,1000,2000\nleft,20,20,20\nright,30,NR,60\n")
    command("process x.wav out.wav --processor mine.py:half_gain --audiogram ears.csv --set share=.5")
    # No response counts as the ear's worst threshold.
    assert 20 * np.log10(soundfile.read("out.wav")[0].std(axis=0) / x.std()) == pytest.approx([10, 30])
    timing = earbench.measure(processor="mine.py:half_gain", audiogram="N3", rate_hz=16000)["timing"]
    assert timing["delay_ms"][0] == pytest.approx(5)
    with pytest.raises(EarbenchError, match="`audiogram`"):
        earbench.process("x.wav", "o.wav", "mine.py:half_gain")
    with pytest.raises(EarbenchError, match="`full_scale_db_spl`"):
        earbench.process("x.wav", "o.wav", "mine.py:compress", audiogram="N3")


def test_a_function_that_keeps_a_state_meets_each_sound_afresh(x):
    streaming = earbench.processor("mine.py:streaming")
    assert all(np.array_equal(streaming(x, rate_hz=16000), x) for _ in range(2))


def test_in_a_study_the_rule_is_a_fitting_and_the_metric_has_no_direction(x):
    Path("study.toml").write_text(STUDY)
    study = Study("study.toml")
    assert is_aided(listening_tests(study))
    aided = through_fitting(Signal(x, 16000), fitting_of(as_tried(study.conditions["rule"])))
    assert aided.pascals[0, :-80] == pytest.approx(x[:-80] * 10**0.5)

    table = earbench.evaluate("study.toml", audiogram=["N3", "N4"])
    assert not table["problem"].any()
    means = table.groupby(["metric", "condition", "listener"])["value"].mean()
    gains = means["level", "rule"] - means["level", "off", ""]
    assert gains.to_dict() == pytest.approx({"N3 (stand-in)": 10, "N4 (stand-in)": 13.75}, abs=0.01)
    assert means["seconds", "off", ""] == pytest.approx(
        np.mean([r.build().reference.excerpt(*r.build().scored).duration_s for r in study.scenes()])
    )
    report = earbench.report("study.toml")
    (overview,) = report.parent.rglob("*overview.csv")
    verdicts = pd.read_csv(overview).query("metric == 'loud' and condition == 'rule'")["against_baseline"]
    assert set(verdicts) == {"higher"}
