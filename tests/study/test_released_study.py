"""tests/stored is a study as release 0.1.0 stored it, with that release's export. Its answers are simulated."""

import copy
import hashlib
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import earbench
from earbench.errors import EarbenchError
from earbench.listening.front_ends.simulated.simulated_listener import SimulatedListener
from earbench.listening.listener import Listener
from earbench.listening.pages import Answer, DevicePage
from earbench.listening.session.session import Session
from earbench.listening.session.store import Store, history_of
from earbench.listening.test_types.interludes import device_change
from earbench.listening.test_types.speech.list_blocks import Attempt, Block
from earbench.listening.trials import Kind, Record, Trial, released_kind
from earbench.stimuli.processors import registry
from earbench.stimuli.processors.ideal import IdealWiener
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.study import Study
from earbench.study.listeners.protocol import differences, protocol_of

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def study(tmp_path):
    return shutil.copytree(STORED / "study", tmp_path / "study")


def test_it_goes_on_without_an_amendment(study):
    assert earbench.check(study)[-1] == "The study is ready."
    earbench.enrol(study, "new")
    with pytest.raises(EarbenchError, match="nothing to amend"):
        earbench.amend(study, "none")
    assert earbench.report(study).is_file()


def test_half_goes_on_with_the_trials_that_the_release_gives(study):
    tests, rows = listening_tests(Study(study)), []
    with Store(study / "data" / "listeners" / "half.sqlite") as store:
        before = store.trials()
        for test in tests:
            history = history_of(before, test.name)
            while trial := test.next_trial(store.listener, history):
                rows.append([test.name, trial.key, trial.plan])
                answers = test.possible_answers(trial)
                history = history.plus(Record(trial, {}, Answer(answers[len(rows) % len(answers)])))
        Session(tests, store).run(SimulatedListener(1, store.listener))
        after = store.trials()
    # From release 0.1.0, given the same file and the same answers.
    assert hashlib.sha256(json.dumps(rows, sort_keys=True).encode()).hexdigest()[:16] == "d86c5a0a192080c7"
    assert after[: len(before)] == before and len(after) - len(before) == len(rows) == 76
    assert earbench.check(study)[-1] == "The study is ready."


def test_its_export_has_every_released_column_and_value(study, tmp_path):
    earbench.export(study, tmp_path / "export")
    for file in (STORED / "export").rglob("*.csv"):
        released = pd.read_csv(file)
        present = pd.read_csv(tmp_path / "export" / file.relative_to(STORED / "export"))
        pd.testing.assert_frame_equal(present[released.columns], released, obj=file.name)


def test_a_setting_that_a_processor_gains_is_no_change_at_its_default(study, monkeypatch):
    class Later(IdealWiener):
        depth: float = 1.0

    monkeypatch.setitem(registry.PROCESSORS.built_in, Later.name, Later)
    assert earbench.check(study)[-1] == "The study is ready."
    file, line = study / "study.toml", 'processor = "ideal_wiener"\n'
    text = file.read_text()
    for setting in ("depth = 2", "channels = 24"):
        file.write_text(text.replace(line, f"{line}settings = {{ {setting} }}\n"))
        with pytest.raises(EarbenchError, match=r"conditions\.ideal\.processing changed"):
            earbench.check(study)


def test_an_edit_of_its_function_needs_an_amendment(study):
    (study / "own.py").write_text("def gain(pascals, rate_hz, db):\n    return pascals * 10 ** (db / 10)\n")
    with pytest.raises(EarbenchError, match=r"conditions\.own\.processing changed"):
        earbench.check(study)


@pytest.mark.parametrize(("noise", "is_unchanged"), [("babble", True), ("quiet", False)])
def test_noise_reduction_needs_an_amendment_only_where_its_start_has_changed(
    write_study, noise, is_unchanged
):
    path = write_study('[conditions.nr]\nprocessor = "wiener"\n[tests.q]\ntype = "mushra"\nitems = 1\n')
    path.write_text(path.read_text().replace("[material]", f'[material]\nnoise = "{noise}"'))
    present = protocol_of(Study(path), listening_tests(Study(path)))
    released = copy.deepcopy(present)
    released["tests"]["q"].pop("gentle start", None)
    released["conditions"]["nr"] = {
        "processing": ['wiener 1 {"channels":48,"max_attenuation_db":14.0,"noise_estimate":"single"}']
    }
    assert (not list(differences(released, present))) == is_unchanged


def test_each_released_trial_gets_the_kind_that_its_test_gives_today(study, write_study):
    tests = {test.name: test for test in listening_tests(Study(study))}
    with Store(study / "data" / "listeners" / "A1.sqlite") as store:
        stored = store.trials()
        for number, one in enumerate(stored):
            today = tests[one.test].next_trial(store.listener, history_of(stored[:number], one.test))
            assert (today.key, today.kind) == (one.record.trial.key, one.record.trial.kind)
    # The kinds that the stored study lacks.
    rest = '[tests.p]\ntype = "pages"\ninstructions = "Hello"\nwait_s = 1\n'
    rest += '[tests.m]\ntype = "mushra"\nbreak_every = 1\n'
    others = [
        t for test in listening_tests(Study(write_study(rest))) for t in test.offered_trials(Listener(""))
    ]
    others += [
        device_change(1, Trial(""), DevicePage("Aid", "")),
        Attempt().closing(Block(1, 0, "off", False)),
    ]
    assert [released_kind(trial.key, trial.plan) for trial in others] == [trial.kind for trial in others]
    assert {trial.kind for trial in others} | {one.record.trial.kind for one in stored} == set(Kind)
