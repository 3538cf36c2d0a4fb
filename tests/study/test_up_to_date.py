"""An unchanged study is not rendered again, and every change that matters is noticed.

The expected scores are those of a copy of the study that has never been scored.
"""

import os
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile

import earbench
from earbench.evaluation.metrics import METRICS, Needs
from earbench.stimuli.material import BUILT_IN_SPEECH
from earbench.stimuli.processors.base import Unprocessed
from earbench.study.definition.study import Study
from earbench.study.scoring import evaluation, up_to_date
from tests.scoring import in_process  # noqa: F401

pytestmark = pytest.mark.usefixtures("in_process")
STUDY = """
metrics = ["snr", "sii_snr"]
[material]
speech = "speech"
noise = ["talker", "quiet"]
items = 1
[scenes]
lead_in_s = 0.2
snr_db = [5]
[conditions.aid]
processor = "nal_r"
[listening]
simulated_audiograms = ["N2"]
"""
SECOND_CONDITION = """
[conditions.nr]
processor = "wiener"
settings = { max_attenuation_db = 9 }
[tests.liking]
type = "paired"
"""
LOADS_LATE = """
def gain(x, rate_hz):
    return x * (float(open("ga" + "in.t" + "xt").read()) if not x[:100].any() else 1)
"""


@pytest.fixture
def study(tmp_path):
    (folder := tmp_path / "study").joinpath("speech").mkdir(parents=True)
    for name, file in zip("ab", sorted(BUILT_IN_SPEECH.glob("*.flac")), strict=False):
        samples, rate_hz = soundfile.read(file)
        soundfile.write(folder / "speech" / f"{name}.wav", samples[:rate_hz], rate_hz)
    (folder / "study.toml").write_text(STUDY)
    return folder


@pytest.fixture
def batches(monkeypatch):
    begun, real = [], evaluation.run_batch
    monkeypatch.setattr(
        evaluation, "run_batch", lambda *given, **more: begun.append(1) or real(*given, **more)
    )
    return begun


def edit(study, old, new):
    (study / "study.toml").write_text((study / "study.toml").read_text().replace(old, new))


def reverse(file):
    """Its size and time stay as they were."""
    before, (samples, rate_hz) = file.stat(), soundfile.read(file)
    soundfile.write(file, samples[::-1], rate_hz, soundfile.info(file).subtype)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def sealed(study, batches):
    first, count = earbench.evaluate(study), len(batches)
    pd.testing.assert_frame_equal(earbench.evaluate(study), first, check_exact=True)
    assert len(batches) == count
    return first


def assert_renewed(study, before):
    fresh = shutil.copytree(
        study, study.with_name("fresh"), ignore=shutil.ignore_patterns("cache", "scores*")
    )
    after = earbench.evaluate(study)
    assert not after.equals(before)
    pd.testing.assert_frame_equal(after, earbench.evaluate(fresh))


CHANGES = {
    "a level": lambda study: edit(study, "[scenes]", "[scenes]\nlevel_db_spl = 60"),
    "the seed": lambda study: edit(study, "[material]", "seed = 77\n[material]"),
    "a setting": lambda study: edit(study, "max_attenuation_db = 9", "max_attenuation_db = 6"),
    "a stand-in": lambda study: edit(study, "N2", "N3"),
    "a metric": lambda study: edit(study, '"snr"', '"si_sdr"'),
    "a listener": lambda study: earbench.enrol(study, "L01", audiogram="N4"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_the_study_is_noticed(study, batches, change):
    edit(study, "[listening]", f"{SECOND_CONDITION}[listening]")
    before = sealed(study, batches)
    CHANGES[change](study)
    assert_renewed(study, before)


@pytest.mark.parametrize("name", "ab")
def test_other_speech_or_noise_is_noticed_whatever_the_files_time(study, batches, name):
    sealed(study, batches)
    reverse(study / "speech" / f"{name}.wav")
    earbench.evaluate(study)
    assert len(batches) == 2


def test_a_new_revision_other_software_or_an_edited_table_is_noticed(study, batches, monkeypatch):
    before = sealed(study, batches)
    (table := study / "scores.csv").write_bytes(b"".join(table.read_bytes().splitlines(True)[:-1]))
    assert earbench.evaluate(study).equals(before) and len(batches) == 2
    monkeypatch.setitem(METRICS, "snr", replace(METRICS["snr"], revision=99))
    assert "revision 99" in set(sealed(study, batches)["version"])
    (study / "numpy-99.dist-info").mkdir()
    monkeypatch.syspath_prepend(study)
    earbench.evaluate(study)
    assert len(batches) == 4


@pytest.mark.parametrize(
    ("need", "suffix", "text"), [(Needs.TRANSCRIPT, ".txt", "a word"), (Needs.PHONEMES, ".phn", "0 22050 aa")]
)
def test_a_new_file_beside_the_speech_is_noticed(study, batches, monkeypatch, need, suffix, text):
    monkeypatch.setitem(METRICS, "snr", replace(METRICS["snr"], needs=need))
    before = sealed(study, batches)
    Study(study).speech[0].path.with_suffix(suffix).write_text(text)
    assert_renewed(study, before)


def test_a_file_that_a_users_code_loads_for_only_some_scenes_is_noticed(study, batches, monkeypatch):
    (study / "mine.py").write_text(LOADS_LATE)
    (study / "gain.txt").write_text("0.5")
    edit(study, 'processor = "nal_r"', 'function = "mine.py:gain"')
    before = sealed(study, batches)
    assert not any(name.endswith(".txt") for name in Study(study).conditions["aid"].identity.files)
    (study / "gain.txt").write_text("0.7")
    assert_renewed(study, before)
    shutil.rmtree(study / "cache" / "stimuli")  # A random algorithm would now give other audio.
    count, scoring = len(batches), evaluation.run_batch

    def edited_meanwhile(*given, **more):
        table = scoring(*given, **more)
        (study / "gain.txt").write_text("0.5")
        return table

    monkeypatch.setattr(evaluation, "run_batch", edited_meanwhile)
    earbench.evaluate(study)
    assert len(batches) == count + 1
    assert earbench.evaluate(study).equals(before)


def test_files_that_were_processed_elsewhere_are_noticed(study, batches):
    edit(study, 'processor = "nal_r"', 'folder = "back"')
    edit(study, ', "quiet"', "")
    (study / "back").mkdir()
    for file in earbench.scenes(study, study / "out"):
        if file.suffix == ".wav":
            shutil.copy(file, study / "back")
    before = sealed(study, batches)
    reverse(next((study / "back").glob("*.minus.wav")))
    assert_renewed(study, before)


def test_rows_that_failed_are_tried_again(study, batches):
    edit(study, 'processor = "nal_r"', 'folder = "speech"')
    for _ in range(2):
        assert np.isnan(earbench.evaluate(study)["value"]).all()
    assert len(batches) == 2


def test_a_packages_processor_is_known_only_by_its_output():
    class Theirs(Unprocessed):
        pass

    with pytest.raises(earbench.EarbenchError):
        up_to_date._Digests().of([Theirs()])


def test_no_built_in_metric_keeps_a_table_from_being_sealed():
    assert [name for name, metric in METRICS.items() if metric.needs not in up_to_date._ACCOUNTED_FOR] == []
