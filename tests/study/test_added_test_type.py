"""The guide's example, as a package with an entry point and as a file. Expected statistics are SciPy's."""

import json
import shutil
import sys

import pandas as pd
import pytest
from scipy import stats

import earbench
from earbench.errors import EarbenchError
from earbench.listening.test_types.registry import TEST_TYPES
from earbench.study.reporting.codebook import UNEXPLAINED
from tests.example_package import EXAMPLE, install_example

STUDY = """
[conditions.on]
processor = "wiener"
[conditions.ideal]
processor = "ideal_wiener"
[tests.listening]
type = "ease"
repeats = 2
"""
AS_FILE = STUDY.replace('"ease"', '"mine.py:Ease"')


@pytest.fixture
def package(tmp_path, monkeypatch):
    """Yields the way to uninstall it."""
    site = install_example(tmp_path / "site")
    monkeypatch.syspath_prepend(site)
    vars(TEST_TYPES).pop("added", None)

    def uninstall():
        shutil.rmtree(site, ignore_errors=True)
        sys.modules.pop("earbench_ease", None)
        vars(TEST_TYPES).pop("added", None)

    yield uninstall
    uninstall()


@pytest.fixture
def file(tmp_path):
    return shutil.copyfile(EXAMPLE / "earbench_ease.py", tmp_path / "mine.py")


def test_it_simulates_exports_and_gets_its_plan_and_report(package, write_study, tmp_path):
    plan = "[analysis]\ncontrasts.best.weights = { ideal = 1, off = -1 }\n"
    plan += 'equivalence.listening = { baseline = "off", margin = 5 }\n'
    study = write_study(STUDY + plan, top='metrics = ["stoi"]\n')
    assert "Test listening (ease, visit 1): 12 trials at" in "\n".join(earbench.check(study))
    earbench.simulate(study, 4)
    earbench.evaluate(study)
    earbench.export(study, tmp_path / "out", simulated=True)
    ratings = pd.read_csv(tmp_path / "out/listening/ease.csv")
    assert ratings.groupby(["listener", "condition"]).size().tolist() == [4] * 12
    assert UNEXPLAINED not in set(pd.read_csv(tmp_path / "out/codebook.csv")["meaning"])

    page = earbench.report(study, simulated=True)
    means = ratings.pivot_table("ease", "listener", "condition")
    planned = pd.read_csv(page.parent / "listening/planned_contrasts.csv")
    assert planned["t"].item() == pytest.approx(stats.ttest_rel(means["ideal"], means["off"]).statistic)
    points = pd.read_csv(page.parent / "agreement/points.csv").query("item.isna()").set_index("condition")
    assert points["listener_value"].to_dict() == pytest.approx(means.mean().to_dict())
    assert all((page.parent / "listening" / name).is_file() for name in ("means.svg", "equivalence.csv"))
    assert "with earbench-ease 1.0" in page.read_text(encoding="utf-8")


def test_its_power_is_that_of_the_paired_t_test(package, write_study):
    found = earbench.power(write_study(STUDY + 'conditions = ["off", "on"]'), listeners=[10], runs=500)
    limit, shift = stats.t.ppf(0.975, 9), 10 / (7**2 + 2 * 15**2 / 4) ** 0.5 * 10**0.5
    assert found.table["power"].item() == pytest.approx(stats.nct.sf(limit, 9, shift), abs=0.06)


def test_without_its_package_the_export_loses_nothing_and_the_report_says_why(package, write_study, tmp_path):
    study = write_study(STUDY)
    earbench.simulate(study, 2)
    earbench.export(study, tmp_path / "with", simulated=True)
    package()
    earbench.export(study, tmp_path / "without", simulated=True)
    tidy = pd.read_csv(tmp_path / "with/listening/ease.csv")
    stored = pd.read_csv(tmp_path / "without/listening/stored_trials.csv")
    plans, played, answers = (
        pd.json_normalize(stored[c].map(json.loads)) for c in ("plan", "played", "answer")
    )
    played = played.rename(columns=lambda name: name.partition(".")[2])
    rebuilt = pd.concat([stored, plans, played], axis=1).assign(ease=answers["ratings"].str[0])
    pd.testing.assert_frame_equal(rebuilt[tidy.columns], tidy, check_dtype=False)
    with pytest.raises(EarbenchError, match=r"tests\.listening\.type: There is no test type 'ease'"):
        earbench.report(study, simulated=True)


def test_a_test_without_a_section_is_named(file, write_study):
    file.write_text(file.read_text(encoding="utf-8").replace("def results(", "def unused("), encoding="utf-8")
    others = '[tests.kept]\ntype = "paired"\nitems = 1\n[tests.{}]\ntype = "paired"\nitems = 1\n'
    earbench.simulate(write_study(AS_FILE + others.format("old")), 1)
    page = earbench.report(write_study(AS_FILE + others.format("new")), simulated=True).read_text(
        encoding="utf-8"
    )
    assert "Test “listening” has given nothing to analyse" in page
    assert "Test “old” is no longer in the study file" in page
    assert "No listener in this report has begun test “new”" in page


def test_numpy_in_a_plan_is_stored_and_a_fault_in_its_tables_blocks_no_export(file, write_study):
    text = file.read_text(encoding="utf-8").replace('"repeat": repeat}', '"repeat": pd.Series([repeat])[0]}')
    file.write_text(text.replace('played["scene"]', 'played["seen"]'), encoding="utf-8")
    earbench.simulate(study := write_study(AS_FILE), 1)
    tables = earbench.results(study, simulated=True)
    assert {json.loads(plan)["repeat"] for plan in tables["listening/stored_trials"]["plan"]} == {1, 2}
    assert tables["events"]["number"].dropna().tolist() == list(range(1, 13))


def test_an_edit_of_its_file_needs_an_amendment(file, write_study):
    study = write_study(AS_FILE)
    earbench.enrol(study, "L1")
    file.write_text(file.read_text(encoding="utf-8").replace("Very hard", "Awful"), encoding="utf-8")
    with pytest.raises(EarbenchError, match=r"tests\.listening\.code changed"):
        earbench.enrol(study, "L2")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import pandas", "import pandaz", r"mine\.py failed to load.*pandaz"),
        ("class Ease(", "class Easy(", "has no test type 'Ease'"),
        ("def describe(", "def described(", "lacks describe"),
        ("    repeats: int", "    rounds: int", r"line \d+, tests\.listening\.repeats: unknown key"),
        ("@staticmethod\n    def tables(", "def tables(self, ", "`tables` needs @staticmethod"),
        ("/{item}/{repeat}", "/{item}", "twice. Give each its own key"),
    ],
)
def test_a_fault_in_its_file_is_named(file, write_study, old, new, message):
    file.write_text(file.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    with pytest.raises(EarbenchError, match=message):
        earbench.check(write_study(AS_FILE))
