import shutil

import pandas as pd
import pytest

import earbench
from earbench.errors import EarbenchError
from earbench.listening.front_ends.simulated.simulated_listener import SimulatedListener
from earbench.listening.session.panel import Panel
from earbench.listening.session.session import Session, Sitting
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.study import Study

PAIRED = '[conditions.on]\nprocessor = "wiener"\n[tests.p]\ntype = "paired"\n'
SITTING = {"earbench": "0", "mode": "comfortable", "calibration": None}


def take_part(path, name, **entry):
    """A simulated listener stands in for a person."""
    earbench.enrol(path, name, **entry)
    study = Study(path)
    with Panel(study.data, "listeners").open(name) as store:
        session = Session(listening_tests(study), store, Sitting(SITTING))
        session.run(SimulatedListener(1, store.listener))


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_places_are_per_group_and_a_replacement_takes_the_vacated_one(write_study):
    path = write_study(PAIRED + '[groups.NH]\n[groups.HI]\n[tests.m]\ntype = "matrix"')
    entries = [("a", "NH"), ("b", "hi"), ("c", "NH")]
    assert [earbench.enrol(path, name, group=group).seat for name, group in entries] == [
        "NH/1",
        "HI/1",
        "NH/2",
    ]
    assert earbench.enrol(path, "d", replaces="c").seat == "NH/2"
    earbench.withdraw(path, "a")
    assert earbench.enrol(path, "e", group="NH").seat == "NH/1"
    progress = earbench.status(path).progress.query("test == 'm'").set_index("listener")
    assert progress["state"]["c"] == "replaced"
    assert progress["order"]["c"] == progress["order"]["d"] != progress["order"]["e"]
    for name, options, message in [
        ("f", {}, "`group`"),
        ("B", {"group": "HI"}, "differs from the listener 'b'"),
        ("../x", {}, "pseudonym"),
        ("f", {"group": "HI", "place": 1}, "not free"),
        ("f", {"replaces": "c"}, "not free"),
    ]:
        with pytest.raises(EarbenchError, match=message):
            earbench.enrol(path, name, **options)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"wiener"', '"wiener"\nsettings = { max_attenuation_db = 6 }'),
        ("[scenes]", "[scenes]\nlevel_db_spl = 70"),
        ("[material]", "seed = 2\n[material]"),
        ("[material]", '[material]\nnoise = "babble"'),
        ('"paired"', '"paired"\nrepeats = 2'),
    ],
)
def test_an_audible_edit_is_refused_until_it_is_an_amendment(write_study, old, new):
    path = write_study(PAIRED)
    earbench.enrol(path, "a")
    edit(path, old, new)
    for refused in (
        lambda: earbench.run(path, "a"),
        lambda: earbench.enrol(path, "b"),
        lambda: earbench.report(path),
    ):
        with pytest.raises(EarbenchError, match="earbench amend"):
            refused()
    assert earbench.amend(path, "a reason")
    assert earbench.enrol(path, "b").place == 2
    edit(path, new, old)
    assert "earbench amend" in earbench.status(path).warnings[0]


def test_other_edits_and_a_move_need_no_amendment_but_a_changed_algorithm_does(write_study, tmp_path_factory):
    path = write_study(PAIRED + '[conditions.mine]\nfunction = "mine.py:f"')
    (path.parent / "gain.txt").write_text("1")
    (path.parent / "mine.py").write_text(
        "def f(x, rate):\n    return x * float(open(__file__[:-7] + 'gain.txt').read())"
    )
    earbench.enrol(path, "a")
    edit(path, "[material]", 'title = "New"\nmetrics = ["snr"]\n[material]')
    moved = shutil.copytree(path.parent, tmp_path_factory.mktemp("booth") / "study")
    (moved / "mine.py").write_text((moved / "mine.py").read_text())
    assert earbench.status(moved).warnings == []
    (path.parent / "gain.txt").write_text("1.1")
    assert "conditions.mine.output changed" in earbench.status(path).warnings[0]


def test_two_runs_for_one_listener_cannot_collide(write_study, earbench_command):
    path = write_study(PAIRED)
    earbench.enrol(path, "a")
    with Panel(Study(path).data, "listeners").alone_with("a"):
        done = earbench_command("run", path, "--listener", "a")
    assert done.returncode == 2 and "already running" in done.stderr


@pytest.mark.parametrize(
    ("enrolled", "begun", "kept"), [(False, False, False), (True, False, True), (False, True, True)]
)
def test_a_failed_start_undoes_only_its_own_empty_enrolment(write_study, monkeypatch, enrolled, begun, kept):
    def fail(study, tests, visit, store, *_, **__):
        if begun:
            store.begin_visit({})
        raise EarbenchError("no sound device")

    monkeypatch.setattr("earbench.study.listeners.running._sit", fail)
    path = write_study('[listening]\nlevel = "comfortable"\n' + PAIRED)
    if enrolled:
        earbench.enrol(path, "a")
    with pytest.raises(EarbenchError, match="no sound device"):
        earbench.run(path, "a")
    assert (path.parent / "data/listeners/a.sqlite").exists() == kept


def test_an_uncalibrated_rig_is_refused_and_enrols_nobody(write_study, tmp_path, monkeypatch):
    monkeypatch.setenv("EARBENCH_RIGS", str(tmp_path / "rigs"))
    path = write_study(PAIRED)
    with pytest.raises(EarbenchError, match="earbench calibrate"):
        earbench.run(path, "a")
    assert earbench.status(path).progress.empty


def test_booths_merge_by_copying_and_a_withdrawal_leaves_no_trace(write_study, tmp_path_factory):
    path, out = write_study(PAIRED), tmp_path_factory.mktemp("out")
    booth = shutil.copytree(path.parent, tmp_path_factory.mktemp("booth") / "study")
    take_part(path, "stays", audiogram="250:20 1000:40 4000:NR")
    take_part(booth, "LEAVES")
    shutil.copytree(booth / "data", path.parent / "data", dirs_exist_ok=True)
    assert "same place" in earbench.status(path).warnings[0]
    earbench.export(path, out)
    earbench.report(path)
    (out / "mine.txt").write_text("my notes")
    assert set(pd.read_csv(out / "p" / "choices.csv")["listener"]) == {"stays", "LEAVES"}
    assert pd.read_csv(out / "audiograms.csv")["threshold_db_hl"].tolist()[2] == "NR"

    earbench.withdraw(path, "LEAVES")
    files = [file for folder in (path.parent, out) for file in folder.rglob("*") if file.is_file()]
    assert not [file for file in files if "LEAVES" in file.name or b"LEAVES" in file.read_bytes()]
    assert (out / "mine.txt").exists()
    shutil.copytree(booth / "data", path.parent / "data", dirs_exist_ok=True)
    earbench.export(path, out)
    assert pd.read_csv(out / "listeners.csv")["listener"].tolist() == ["stays"]


def test_a_simulated_file_among_the_real_ones_is_refused(write_study):
    path = write_study(PAIRED)
    earbench.simulate(path, 1)
    shutil.copytree(path.parent / "data/simulated", path.parent / "data/listeners")
    with pytest.raises(EarbenchError, match="holds the data of simulated/sim001"):
        earbench.export(path, path.parent / "out")
