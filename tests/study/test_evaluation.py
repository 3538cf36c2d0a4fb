"""Whom a study's scores are for."""

import json

import pandas as pd
import pytest

import earbench
from earbench.errors import EarbenchError
from earbench.evaluation.scoring import scene_items
from earbench.listening.listener import Learned
from earbench.listening.session.panel import Member
from earbench.study.definition.study import Study
from earbench.study.scoring.evaluation import scores_for_report
from tests.scoring import in_process, sensation  # noqa: F401

pytestmark = pytest.mark.usefixtures("in_process", "sensation")
TOP = 'metrics = ["snr", "sensation"]\n'
AIDED = """
[conditions.aid]
processor = "nal_r"
[listening]
simulated_audiograms = ["N2", "N4", "N2"]
[tests.pairs]
type = "paired"
"""
DEVICE = '[layout]\nnoise_deg = [90]\n[conditions.real]\ndevice = "Fit the aids"\n'


@pytest.fixture
def study(write_study):
    path = write_study(AIDED, TOP)
    text = path.read_text().replace("items = 2", 'items = 1\nnoise = ["speech_shaped"]')
    path.write_text(text.replace("[scenes]", "[scenes]\nsnr_db = [5]"))
    return path


def listeners_of(table):
    return {key: list(rows.unique()) for key, rows in table.groupby(["condition", "metric"])["listener"]}


def test_stand_ins_until_someone_has_an_audiogram(study, capsys):
    unheard = '[conditions.nr]\nprocessor = "wiener"\n'  # so that someone can enrol without an audiogram
    study.write_text(study.read_text() + 'conditions = ["off", "nr"]\n' + unheard)
    earbench.enrol(study, "L00")
    both = ["N2 (stand-in)", "N4 (stand-in)"]
    assert listeners_of(earbench.evaluate(study).query("condition != 'nr'")) == {
        ("off", "snr"): [""],
        ("off", "sensation"): both,
        ("aid", "snr"): both,
        ("aid", "sensation"): both,
    }
    assert "stand-in audiograms (N2, N4)" in capsys.readouterr().err
    earbench.enrol(study, "L01", audiogram="N3")
    assert set(earbench.evaluate(study)["listener"]) == {"", "L01"}
    assert "leave out L00" in capsys.readouterr().err


def test_like_listeners_share_rendering_and_scoring(study, sensation, monkeypatch):  # noqa: F811
    rendered, real = [], scene_items.render
    monkeypatch.setattr(scene_items, "render", lambda *given: rendered.append(given) or real(*given))
    for name, audiogram in {"A": "N3", "B": "N2", "C": "N3"}.items():
        earbench.enrol(study, name, audiogram=audiogram)
    table = earbench.evaluate(study).query("channel == 'left'").set_index(["condition", "listener"])
    assert (len(rendered), len(sensation)) == (3, 4)
    assert table.at[("off", "B"), "value"] - table.at[("off", "A"), "value"] == pytest.approx(40 - 25)
    assert list(table.loc["aid", "stimulus_hash"].duplicated()) == [False, False, True]


def test_what_was_learned_is_scored_and_cached_apart(study, monkeypatch):
    (study.parent / "mine.py").write_text("def gain(x, rate_hz, db):\n    return x * 10 ** (db / 20)\n")
    study.write_text(
        study.read_text() + '[conditions.own]\nfunction = "mine.py:gain"\nsettings = { db = 0 }\n'
    )
    for name in "AB":
        earbench.enrol(study, name, audiogram="N3")

    def as_known(member):
        listener = member.enrolment.listener
        learned = (Learned("own", json.dumps({"db": 6})),) * (listener.id == "A")
        return type(listener)(**vars(listener) | {"learned": learned})

    monkeypatch.setattr(Member, "listener", property(as_known))
    own = earbench.evaluate(study).query("condition == 'own' and channel == 'left'")
    assert own["value"].iloc[0] - own["value"].iloc[1] == pytest.approx(6)
    assert [len(list(Study(study).cache_of(name).rglob("*.npz"))) for name in "AB"] == [1, 0]


def test_only_the_real_report_holds_people(study):
    earbench.enrol(study, "L01", audiogram="N3")
    earbench.evaluate(study)
    before = (study.parent / "scores.csv").read_bytes()
    for pool in ("simulated", "pilot"):
        scored = scores_for_report(Study(study), pool)
        assert set(scored.table["listener"]) == {"", "N2 (stand-in)", "N4 (stand-in)"}
        assert "not for people" in scored.notices[0]
    assert (study.parent / "scores.csv").read_bytes() == before
    assert set(scores_for_report(Study(study), "listeners").table["listener"]) == {"", "L01"}
    earbench.evaluate(study, audiogram="S2")
    assert set(scores_for_report(Study(study), "listeners").table["listener"]) == {"", "S2 (stand-in)"}


def test_a_withdrawal_reaches_every_table_and_journal(study):
    folder = study.parent
    for name in ("L01", "L02"):
        earbench.enrol(study, name, audiogram="N3")
    earbench.enrol(study, "L02", audiogram="N3", pilot=True)
    item = earbench.evaluate(study)["item"][0]
    (folder / "some.csv").write_text(f"item,condition\n{item},aid\n")
    earbench.evaluate(study, manifest=folder / "some.csv")
    study.write_text(study.read_text().replace('"snr", ', ""))
    table = earbench.evaluate(study)
    (folder / "scores.journal").write_text(table.to_json(orient="records") + '\n[{"listener": "L01", "va')
    earbench.withdraw(study, "L02", pilot=True)
    earbench.withdraw(study, "L01")
    texts = {file.name: file.read_text() for file in folder.glob("scores*")}
    assert len(texts) == 4
    assert all("L02" in text and "L01" not in text for text in texts.values())
    kept = table[table["listener"] != "L01"].reset_index(drop=True)
    pd.testing.assert_frame_equal(earbench.evaluate(study), kept)


def test_a_manifest_picks_rows_and_brings_files_made_elsewhere(study):
    folder, whole = study.parent, earbench.evaluate(study)
    item = whole["item"][0]
    earbench.scenes(study, folder / "out")
    next((folder / "out").rglob(f"{item}.wav")).rename(folder / "theirs.wav")
    (folder / "m.csv").write_text(
        f"item,condition,listener,processed\n{item},aid,N4,\n{item},other,,theirs.wav\n"
    )
    with pytest.raises(EarbenchError, match=r"line 3.*`full_scale_db_spl`"):
        earbench.evaluate(study, manifest=folder / "m.csv")
    table = earbench.evaluate(study, manifest=folder / "m.csv", full_scale_db_spl=100)
    expected = [
        whole.query("condition == 'aid' and listener == 'N4 (stand-in)'"),
        whole.query("condition == 'off'"),
    ]
    assert list(table["value"]) == pytest.approx(list(pd.concat(expected)["value"]), abs=1e-4)
    assert len(pd.read_csv(folder / "scores.csv")) == len(whole)


def test_real_devices_are_left_out(study, capsys):
    study.write_text(study.read_text() + DEVICE)
    assert set(earbench.evaluate(study, audiogram="N2")["condition"]) == {"off", "aid"}
    assert "leave out real" in capsys.readouterr().err
    study.write_text(TOP + DEVICE)
    with pytest.raises(EarbenchError, match="earbench manikin"):
        earbench.evaluate(study)
    assert scores_for_report(Study(study), "listeners") is None
