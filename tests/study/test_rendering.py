"""Rendered files, held to `evaluate`'s scores and to the pages that a session really showed."""

import numpy as np
import pandas as pd
import pytest

import earbench
from earbench.errors import EarbenchError
from earbench.files import digest_of
from earbench.listening.front_ends.simulated.simulated_listener import SimulatedListener
from earbench.stimuli.audio_files import read_audio
from tests.study.finished_files import make_folders

KEYS = ["item", "condition", "channel", "metric"]
WIENER = '[conditions."wiener/14"]\nprocessor = "wiener"\n'
RANDOM = '[conditions.mine]\nfunction = "mine.py:late"\n'
LATE = """import numpy as np
def late(pascals, rate_hz):
    return np.roll(pascals, 77, axis=-1) + np.random.default_rng().normal(0, 0.002, pascals.shape)
"""
FITTED = '[conditions.aid]\nprocessor = "nal_r"\n[tests.pairs]\ntype = "paired"\nitems = 1\n'


def assert_same_scores(study, out, conditions, **options):
    ours = earbench.evaluate(study, jobs=1)
    theirs = earbench.score(
        reference=out / "scored/reference",
        processed=[out / "scored" / name for name in conditions],
        metrics=list(ours["metric"].unique()),
        out=out / "again.csv",
        jobs=1,
        **options,
    )
    theirs["condition"] = theirs["condition"].str.replace("%2F", "/")
    values = [table.set_index(KEYS).sort_index()["value"] for table in (ours, theirs)]
    assert values[0].notna().all()
    pd.testing.assert_series_equal(*values, atol=1e-4, rtol=0)
    return ours


@pytest.mark.parametrize("layout", ["", "[layout]\nnoise_deg = 90\n"])
def test_score_on_rendered_scenes_gives_the_numbers_of_evaluate(write_study, tmp_path, layout):
    (tmp_path / "mine.py").write_text(LATE)
    metrics = ["si_sdr", "snr", "estoi", *["mbstoi"] * bool(layout)]
    study = write_study(WIENER + RANDOM + layout, top=f"metrics = {metrics}\n")
    table = earbench.render(study, tmp_path / "out")
    scores = assert_same_scores(study, tmp_path / "out", ["off", "wiener%2F14", "mine"], align=False)
    hashes = [set(zip(t["item"], t["condition"], t["stimulus_hash"], strict=True)) for t in (scores, table)]
    assert hashes[0] < hashes[1]
    assert list(table["file_sha256"]) == [digest_of(tmp_path / "out" / name) for name in table["file"]]
    assert set(table["note"]) == {"Synthetic speech."}


def test_finished_audio_is_rendered_as_it_is_with_no_level_assumed(tmp_path):
    top = make_folders(tmp_path)
    study = earbench.init(top / "study", reference=top / "clean", processed=[top / "soft", top / "wide"])
    table = earbench.render(study, top / "out")
    assert_same_scores(study, top / "out", ["soft", "wide"])
    written, given = (read_audio(top / name / "deep/two.wav", 100) for name in ("out/scored/soft", "soft"))
    assert written.content_hash() == given.content_hash()
    scored, heard = (table[table["use"] == use] for use in ("scored", "heard"))
    assert scored[["full_scale_db_spl", "level_db_spl"]].isna().all(axis=None)
    assert sorted(heard["file"][heard["item"] == "one"]) == [
        f"heard/quality/{name}/one.wav" for name in ("anchor35", "anchor70", "reference", "soft", "wide")
    ]
    with pytest.raises(EarbenchError, match="would join it"):
        earbench.render(study, top / "soft/out")


def test_heard_files_are_what_the_sessions_played(write_study, tmp_path, monkeypatch):
    tests = '[tests.rate]\ntype = "mushra"\nitems = 1\n[tests.pairs]\ntype = "paired"\nitems = 1\n'
    tests += '[tests.srt]\ntype = "matrix"\nconditions = "off"\ntraining_lists = 0\n'
    study, played, present = write_study(WIENER + tests), {}, SimulatedListener.present

    def listening(listener, page):
        for signal in [*getattr(page, "signals", ()), *filter(None, [getattr(page, "signal", None)])]:
            played[signal.content_hash()] = signal
        return present(listener, page)

    with monkeypatch.context() as patch:
        patch.setattr(SimulatedListener, "present", listening)
        earbench.simulate(study, 1)
    heard = earbench.render(study, tmp_path / "out", simulated=True).query("use == 'heard'")
    assert set(heard["played_hash"]) == set(played)
    for row in heard.itertuples():
        signal = read_audio(tmp_path / "out" / row.file, row.full_scale_db_spl)
        np.testing.assert_allclose(signal.pascals, played[row.played_hash].pascals, rtol=1e-6, atol=1e-12)
        assert signal.level_db_spl == pytest.approx(row.level_db_spl)
    earbench.export(study, tmp_path / "export", simulated=True)
    columns = ["item", "condition", "stimulus_hash", "played_hash"]
    stored = pd.read_csv(tmp_path / "export/rate/ratings.csv")[columns]
    assert sorted(stored.values.tolist()) == sorted(heard.query("test == 'rate'")[columns].values.tolist())


def test_a_loud_sound_raises_the_full_scale_or_is_refused(write_study, tmp_path):
    (tmp_path / "mine.py").write_text("def late(pascals, rate_hz):\n    return 100 * pascals\n")
    study = write_study(RANDOM)
    with pytest.raises(EarbenchError, match=r"Nothing was written.*above full scale"):
        earbench.render(study, tmp_path / "out", full_scale_db_spl=100)
    assert not (tmp_path / "out").exists()
    table = earbench.render(study, tmp_path / "out")
    (full_scale_db_spl,) = set(table["full_scale_db_spl"])
    assert -10 < table["peak_db_fs"].max() <= 0
    rows = table.drop_duplicates("condition").set_index("condition")
    off, loud = (
        read_audio(tmp_path / "out" / rows.at[c, "file"], full_scale_db_spl) for c in ("off", "mine")
    )
    assert off.level_db_spl == pytest.approx(66, abs=1.5)
    assert loud.level_db_spl - off.level_db_spl == pytest.approx(40)


def test_only_its_own_earlier_files_are_replaced(write_study, tmp_path, earbench_command):
    study, out = write_study(), tmp_path / "out"
    out.mkdir()
    (out / "files.csv").write_text("mine")
    with pytest.raises(EarbenchError, match="would overwrite"):
        earbench.render(study, out)
    (out / "files.csv").rename(out / "mine.csv")
    earbench.render(write_study(WIENER), out)
    assert earbench_command("render", write_study(), "--out", out).returncode == 0
    assert sorted(path.name for path in (out / "scored").iterdir()) == ["off", "reference"]
    assert (out / "mine.csv").read_text() == "mine"


def test_withdraw_reaches_fitted_audio_and_leaves_what_is_everyones(write_study, tmp_path_factory):
    fitted, common = tmp_path_factory.mktemp("fitted"), tmp_path_factory.mktemp("common")
    study = write_study(FITTED)
    earbench.enrol(study, "L01", audiogram="N3")
    table = earbench.render(study, fitted)
    assert set(table.query("condition == 'aid'")["listener"]) == {"L01"}
    assert list(fitted.glob("fitted/L01/aid/*.wav")) and list(fitted.glob("heard/pairs/L01/aid/*.wav"))
    earbench.render(write_study(FITTED.replace("nal_r", "wiener")), common)
    assert earbench.withdraw(study, "L01") == [fitted]
    assert not list(fitted.iterdir())
    assert list(common.glob("heard/pairs/aid/*.wav"))
