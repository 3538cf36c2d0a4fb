"""Metrics that need an audiogram, a level or two ears, and those of other packages."""

from dataclasses import replace

import numpy as np
import pytest

import earbench
from earbench.errors import EarbenchError
from earbench.evaluation import auditory
from earbench.evaluation.metrics import METRICS, Metric, Needs, RowDescription
from earbench.evaluation.metrics.registry import ALL_METRICS
from earbench.evaluation.pairs import Reading
from earbench.stimuli.audiogram_input import read_hearing

pytestmark = pytest.mark.usefixtures("in_process")
X = 0.1 * np.random.default_rng(3).standard_normal(8000)
PLUG_IN = """
from earbench.evaluation.metrics import Metric, RowDescription
from earbench.evaluation.metrics.registry import ALL_METRICS
from earbench.evaluation.pairs import Reading

def gain(pair):
    return [Reading("gain", pair.processed.level_db_spl - pair.reference.level_db_spl)]

GAIN = Metric("gain", gain, {"gain": RowDescription("Gain", "dB")}, (-100, 100), "Level out minus level in")
"""


@pytest.fixture
def run(write, tmp_path):
    write("clean/a.wav", X)
    write("aid/a.wav", 2 * X)

    def score(**changes):
        given = {"reference": tmp_path / "clean", "processed": tmp_path / "aid", "out": tmp_path / "s.csv"}
        return earbench.score(
            **given | {"metrics": "sensation", "full_scale_db_spl": 100, "jobs": 1} | changes
        )

    return score


def test_haspi_and_hasqi_equal_the_model_and_prepare_each_ear_once(run, write, sample, monkeypatch):
    x, n = (part[8000:24000] for part in sample)
    write("clean/a.wav", x)
    folders = [write(f"{name}/a.wav", 5 * (x + gain * n)).parent for name, gain in (("aid", 0.2), ("off", 1))]
    made, compared, real = [], [], auditory.Reference.compare
    monkeypatch.setattr(auditory.Reference, "compare", lambda *a: compared.append(a) or real(*a))
    monkeypatch.setattr(auditory, "Reference", lambda *a, kind=auditory.Reference: made.append(a) or kind(*a))
    table = run(processed=folders, metrics="haspi,hasqi", audiogram="left=N4; right=N2", full_scale_db_spl=90)
    assert (len(made), len(compared)) == (2, 4)
    values = table.set_index(["condition", "metric", "channel"])["value"]
    pascals = 20e-6 * 10 ** (90 / 20)
    for name, ear, audiogram in (("haspi", "left", "N4"), ("hasqi", "right", "N2")):
        direct = getattr(auditory, name)(
            reference=x * pascals,
            processed=5 * (x + 0.2 * n) * pascals,
            rate_hz=16000,
            audiogram=read_hearing(audiogram).left,
        )
        assert values["aid", name, ear] == pytest.approx(direct.value, abs=1e-5)
        assert values["aid", name, "better_ear"] == max(values["aid", name, e] for e in ("left", "right"))


def test_each_ear_meets_its_own_channel_at_the_stated_level(run, write, sensation):
    write("aid/a.wav", np.column_stack([X, 10 * X]))
    table = run(metrics="sensation,snr", audiogram="left=N2; right=N3")
    level_db_spl = 100 + 10 * np.log10(np.mean(X**2))
    rows = table[table["metric"] == "sensation"]
    assert list(rows["channel"]) == ["left", "right", "better_ear"]
    assert list(rows["value"] - level_db_spl) == pytest.approx([-25, 20 - 40, 20 - 40])
    assert set(table.loc[table["metric"] == "snr", "listener"]) == {""}


def test_like_ears_and_like_listeners_are_computed_once(run, tmp_path, sensation):
    (tmp_path / "ears.csv").write_text(
        "listener,ear,500,1000\nA,left,9,10\nA,right,9,10\nB,left,9,10\nB,right,9,30\n"
    )
    table = run(audiogram=tmp_path / "ears.csv")
    assert list(table["listener"]) == list("AAABBB")
    assert list(table["value"] - table["value"][0]) == pytest.approx([0, 0, 0, 0, -20, 0])
    assert len(sensation) == 2
    assert set(run(audiogram=tmp_path / "ears.csv", listener="B")["listener"]) == {"B"}


def test_a_changed_audiogram_or_level_is_scored_again(run, tmp_path, sensation):
    values = []
    for threshold, level in ((10, 100), (10, 100.0), (30, 100), (30, 105)):
        (tmp_path / "A.csv").write_text(f"ear,500,1000\nleft,9,{threshold}\nright,9,{threshold}\n")
        values.append(run(audiogram=tmp_path / "A.csv", full_scale_db_spl=level)["value"][0])
    assert list(np.diff(values)) == pytest.approx([0, -20, 5])
    assert len(sensation) == 3


def test_a_failed_ear_leaves_the_better_ear_unknown(run, write, sensation):
    write("aid/a.wav", np.column_stack([X, 0 * X]))
    table = run(audiogram="N3").set_index("channel")
    assert list(table["value"].notna()) == [True, False, False]
    assert "right ear" in table.at["better_ear", "problem"]
    write("aid/a.wav", np.column_stack([X] * 3))
    assert run(audiogram="N3")["problem"].str.contains("which ear").all()


def test_a_two_ear_metric_gives_one_binaural_row(run, write, monkeypatch):
    def difference(pair):
        return [Reading("ild", 20 * np.log10(np.divide(*pair.processed.pascals.std(axis=1))))]

    ild = Metric("ild", difference, {"ild": RowDescription("ILD", "dB")}, (-99, 99), "", Needs.TWO_EARS)
    monkeypatch.setitem(METRICS, "ild", ild)
    assert run(metrics="ild")[["channel", "value"]].values.tolist() == [["binaural", 0]]
    write("aid/a.wav", np.column_stack([10 * X, X]))
    assert list(run(metrics="ild")["value"]) == pytest.approx([20])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"full_scale_db_spl": None}, "`full_scale_db_spl`"),
        ({"full_scale_db_spl": float("nan")}, "from 0 to 200"),
        ({"audiogram": None}, "`audiogram`"),
        ({"audiogram": "N9"}, "not an audiogram"),
        ({"listener": "A"}, "file of audiograms"),
        ({"jobs": 2, "scheduler": "tcp://127.0.0.1:0"}, "one of them"),
    ],
)
def test_nothing_is_assumed(run, tmp_path, changes, words):
    with pytest.raises(EarbenchError, match=words):
        run(**{"metrics": "haspi", "audiogram": "N3"} | changes)
    assert not (tmp_path / "s.csv").exists()


def test_another_package_adds_a_metric(run, tmp_path, monkeypatch):
    about = tmp_path / "site/gains-1.2.dist-info"
    about.mkdir(parents=True)
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: gains\nVersion: 1.2\n")
    (about / "entry_points.txt").write_text(
        "[earbench.metrics]\ngain = added_gains:GAIN\nsnr = added_gains:GAIN\n"
        "bare = added_gains:gain\nlost = no_such_module:X\n"
    )
    (tmp_path / "site/added_gains.py").write_text(PLUG_IN)
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setitem(vars(ALL_METRICS), "added", replace(ALL_METRICS).added)
    table = run(metrics="gain,snr")
    assert list(table["value"]) == pytest.approx([20 * np.log10(2), 0])
    assert table["version"][0] == "revision 1, gains 1.2"
    sound = {"reference": X, "processed": 10 * X, "rate_hz": 16000}
    assert earbench.metrics.gain(**sound) == pytest.approx(20) and "gain" in dir(earbench.metrics)
    with pytest.raises(EarbenchError, match="no setting 'db'"):
        earbench.metrics.gain(**sound, db=3)
    for name, words in (("bare", "must name a Metric"), ("lost", "failed to load"), ("gian", "mean 'gain'")):
        with pytest.raises(EarbenchError, match=words):
            run(metrics=name)
