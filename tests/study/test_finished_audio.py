"""Studies of finished audio. Expected scores are those of `score`; expected sounds are the files themselves."""

import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile

import earbench
from earbench.errors import EarbenchError
from earbench.listening.listener import Listener
from earbench.listening.presentation import present_condition
from earbench.stimuli.levels import loudness_db
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.study import Study
from tests.study.finished_files import DELAY, RATE_HZ, edit, make_folders, write

KEYS = ["item", "condition", "channel", "metric"]
METRICS = '["stoi", "estoi", "si_sdr"]'
FURTHER = '[conditions.further]\nchain = [{{ files = "../soft" }}, {{ {} }}]\n[listening]'


@pytest.fixture
def top(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return make_folders(tmp_path)


def started(*processed, reference="clean", **more):
    return earbench.init("study", reference=reference, processed=processed or ["soft", "wide"], **more)


def heard(study, item="one"):
    return listening_tests(Study(study))[0].core.signals_of(item, Listener("L"))


def samples(path):
    return soundfile.read(path)[0]


def place_of(part, presented):
    """Where a file lies in what is heard, sample for sample."""
    whole = presented.signal.pascals[0] / 10 ** (presented.gain_db / 20)
    start = int(np.argmax(np.correlate(whole, part, "valid")))
    np.testing.assert_allclose(whole[start : start + len(part)], part, atol=1e-9)
    return start


@pytest.mark.parametrize("full_scale_db_spl", [None, 105])
def test_evaluate_gives_the_table_of_score_with_its_problems(top, full_scale_db_spl):
    (top / "wide/three.flac").unlink()
    write(top / "soft/stray.wav", samples("soft/one.wav"))
    metrics = ["si_sdr", "snr", "stoi", *["hasqi"] * bool(full_scale_db_spl)]
    study = started(full_scale_db_spl=full_scale_db_spl)
    edit(study, METRICS, str(metrics))
    given = {"audiogram": "N2", "jobs": 1}
    ours = earbench.evaluate(study, **given)
    theirs = earbench.score(
        reference="clean",
        processed=["soft", "wide"],
        metrics=metrics,
        full_scale_db_spl=full_scale_db_spl,
        out="scores.csv",
        **given,
    )
    ours, theirs = (t.set_index(KEYS).sort_index()[["value", "delay_ms", "note"]] for t in (ours, theirs))
    pd.testing.assert_frame_equal(ours, theirs, rtol=1e-9)
    assert ours.loc[("one", "soft"), "delay_ms"].eq(1000 * DELAY / RATE_HZ).all()
    assert ours.loc[("three", "wide"), "value"].isna().all()
    lines = "\n".join(earbench.check(study))
    assert "Not heard: three" in lines and "Not heard: stray" in lines


def test_a_metric_that_needs_no_reference_scores_a_study_without_one(top):
    study = started("soft", "clean", reference=None)
    (top / "study/mine.py").write_text(
        "def peak(processed, rate_hz):\n    return float(abs(processed).max())\n"
    )
    edit(study, "metrics = []", 'metrics = ["mine.py:peak"]')
    scores = earbench.evaluate(study, jobs=1)
    assert len(scores) == 6
    for row in scores.itertuples():
        assert row.value == pytest.approx(np.abs(samples(f"{row.condition}/{row.item}.wav")).max())
    assert set(earbench.render(study, "out")["condition"]) == {"soft", "clean"}


def test_files_are_heard_whole_in_time_and_without_a_click(top):
    signals = heard(started("soft"))
    clean, soft = samples("clean/one.wav"), samples("soft/one.wav")
    start = place_of(clean, signals["reference"])
    assert place_of(soft, signals["soft"]) == start - DELAY
    assert len({one.signal.sample_count for one in signals.values()}) == 1
    reference = signals["reference"].signal.pascals[0]
    for outside in (reference[: start + 1], reference[start + len(clean) - 1 :]):
        assert np.abs(np.diff(outside)).max() < 0.02 * np.abs(outside).max()
    assert all(not one.signal.pascals[:, [0, -1]].any() for one in signals.values())


def test_the_highest_rate_and_both_channels_are_kept(top):
    signals = heard(started())
    assert {(one.signal.rate_hz, one.signal.sample_count) for one in signals.values()} == {
        (48000, signals["wide"].signal.sample_count)
    }
    left, right = signals["wide"].signal.pascals
    assert np.std(right) / np.std(left) == pytest.approx(0.5, abs=1e-3)
    assert np.corrcoef(left, signals["reference"].signal.pascals[0])[0, 1] > 0.99


def test_levels_are_safe_and_keep_their_differences_unless_matched(top):
    for file in (top / "clean").rglob("*.wav"):
        write(top / "loud" / file.relative_to(top / "clean"), 100 * samples(file))
    study = started("soft", "loud")
    assert [loudness_db(one.signal) for one in heard(study).values()] == pytest.approx([65] * 5, abs=0.01)
    edit(study, 'loudness = "matched"', 'loudness = "as_processed"')
    signals = heard(study)
    assert len({one.gain_db for one in signals.values()}) == 1
    assert loudness_db(signals["loud"].signal) == pytest.approx(65, abs=0.5)
    assert loudness_db(signals["reference"].signal) == pytest.approx(25, abs=0.5)


def test_unrelated_files_without_a_reference_are_heard_whole(top):
    given = {name: samples(f"clean/{name}.wav") for name in ("one", "three")}
    study = started("clean/one.wav", "clean/three.wav", reference=None)
    (test,) = listening_tests(Study(study))
    (item,) = test.core.items.values()
    for condition in test.staging.conditions:
        place_of(given[condition.name], present_condition(item.build(), condition, None))


def test_calibrated_files_are_heard_at_their_own_level(top):
    reference = heard(started("soft", full_scale_db_spl=100))["reference"].signal
    assert np.abs(reference.pascals).max() == pytest.approx(2 * np.abs(samples("clean/one.wav")).max())


def test_a_further_condition_processes_a_folder_and_loses_no_sample(top):
    study = started("soft")
    (top / "study/mine.py").write_text("def half(pascals, rate_hz):\n    return pascals / 2\n")
    edit(study, "[listening]", FURTHER.format('function = "mine.py:half"'))
    signals = heard(study)
    assert place_of(samples("soft/one.wav") / 2, signals["further"]) == place_of(
        samples("soft/one.wav"), signals["soft"]
    )
    edit(study, 'function = "mine.py:half"', 'processor = "wiener", settings = { max_attenuation_db = 0 }')
    soft, further = (heard(study)[name].signal.pascals[0] for name in ("soft", "further"))
    np.testing.assert_allclose(further, soft, atol=0.01 * soft.std())


@pytest.mark.parametrize(
    ("reference", "old", "new", "reason"),
    [
        ("clean", METRICS, '["haspi"]', "haspi.*level in dB SPL"),
        ("clean", METRICS, '["sii_snr"]', "speech and the noise apart"),
        ("clean", "[listening]", FURTHER.format('processor = "limiter"'), "limiter.*level in dB SPL"),
        ("clean", "[listening]", FURTHER.format('processor = "ideal_wiener"'), "speech and the noise apart"),
        (
            "clean",
            "[listening]",
            '[conditions.x]\nprocessor = "wiener"\n[listening]',
            "which files it starts",
        ),
        ("clean", "[listening]", "[scenes]\n[listening]", "no effect on finished audio"),
        ("clean", "[listening]", '[tests.srt]\ntype = "matrix"\n[listening]', "matrix.*finished audio"),
        ("clean", "items = 3", "snr_db = 5", "no effect on finished audio"),
        (None, "metrics = []", 'metrics = ["stoi"]', "stoi.*needs a reference"),
        (None, '"paired"', '"mushra"', "mushra test plays the reference"),
    ],
)
def test_what_finished_audio_cannot_give_is_refused_with_the_reason(top, reference, old, new, reason):
    study = started(reference=reference)
    edit(study, old, new)
    with pytest.raises(EarbenchError, match=reason):
        earbench.check(study)


@pytest.mark.parametrize(("reference", "table"), [("clean", "quality/ratings"), (None, "preference/choices")])
def test_a_study_goes_through_to_its_report(top, reference, table):
    study = started(reference=reference)
    if reference:
        earbench.evaluate(study, jobs=1)
    earbench.simulate(study, 3)
    earbench.export(study, "export", simulated=True)
    assert set(pd.read_csv(f"export/{table}.csv")["item"]) == {"one", "deep/two", "three"}
    page = earbench.report(study, simulated=True).read_text(encoding="utf-8")
    assert "3 items of finished audio" in page and "no calibration" in page
    assert not any(untrue in page for untrue in ("in quiet.", "dB SNR", "P.56", "clean speech", "synthetic"))
    assert "each sound is brought to 65 dB SPL" in page and "without matching" not in page
    assert ('aria-label="reference' in page) == bool(reference)


def test_a_replaced_file_needs_an_amendment_and_a_move_does_not(top):
    earbench.enrol(started(), "L01")
    (top / "moved").mkdir()
    for name in ("study", "clean", "soft", "wide"):
        shutil.move(name, "moved")
    earbench.check("moved/study")
    write(top / "moved/soft/one.wav", 2 * samples("moved/soft/one.wav"))
    with pytest.raises(EarbenchError, match="soft/one changed"):
        earbench.check("moved/study")
    earbench.amend("moved/study", "A file was wrong.")
    earbench.check("moved/study")


def test_init_makes_room_for_long_narrow_and_many_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    noise = np.random.default_rng(0).normal(0, 0.05, 20 * 8000)
    names = ["anchor35", 'Ä "b"', *(f"c{n}" for n in range(9))]
    for name in ("clean", *names):
        write(tmp_path / "all" / f"{name}.wav".replace('"', "'"), noise, 8000)
    files = [f"all/{name}.wav".replace('"', "'") for name in names]
    tests = listening_tests(Study(started(*files, reference="all/clean.wav")))
    assert [c.name for test in tests for c in test.staging.conditions][:3] == [
        "anchor35_files",
        "Ä 'b'",
        "c0",
    ]
    assert [(len(test.staging.conditions), list(test.core.items)) for test in tests] == [
        (6, ["clean"]),
        (5, ["clean"]),
    ]
    assert tests[0].settings.anchors == ("anchor35",)


def test_the_command_writes_nothing_when_no_files_pair(top, earbench_command):
    write(top / "other/unrelated.wav", samples("clean/one.wav"))
    done = earbench_command("init", "study", "--reference", "clean", "--processed", "soft", "other")
    assert (done.returncode, (top / "study").exists()) == (2, False)
    assert "has no partner" in done.stderr


def test_check_notices_a_folder_of_other_recordings(top):
    for name in ("one", "deep/two", "three"):
        write(top / "other" / f"{name}.wav", samples(top / "clean" / f"{name}.wav")[::-1])
    [note] = [line for line in earbench.check(started("soft", "other")) if "nothing in common" in line]
    assert "other has" in note and "soft" not in note
