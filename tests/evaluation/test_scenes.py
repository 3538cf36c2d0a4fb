from dataclasses import replace

import numpy as np
import pystoi
import pytest

from earbench.errors import EarbenchError
from earbench.evaluation.scoring.scene_items import ScoredListener, score_scenes
from earbench.listening.presentation import present_condition
from earbench.stimuli.audio_files import write_audio
from earbench.stimuli.audiogram_input import read_hearing
from earbench.stimuli.material import Recording
from earbench.stimuli.noises import RecordedNoise
from earbench.stimuli.pipeline import Condition, render
from earbench.stimuli.processors.base import Unprocessed
from earbench.stimuli.processors.registry import make_processor
from earbench.stimuli.processors.user import ProcessedFolder, PythonFunction
from earbench.stimuli.scene import SceneRecipe
from tests.conftest import require

pytestmark = pytest.mark.usefixtures("in_process")
UNPROCESSED = Condition("off", (Unprocessed(),))
ALGORITHMS = """
import numpy as np

def late_and_loud_at_first(x, rate_hz):
    return np.pad(x * np.where(np.arange(len(x)) < 4000, 3, 1), (128, 0))[: len(x)]

def drifting(x, rate_hz):
    import soxr
    return soxr.resample(np.pad(x, (128, 0)), 1, 1.0002, "VHQ")[: len(x)]

def with_gap(x, rate_hz):
    return np.r_[x[:40000], np.zeros(3200), x[40000:-3200]]

def silent(x, rate_hz):
    return 0 * x

def broken(x, rate_hz):
    return x * np.nan
"""


@pytest.fixture
def recipe(write, sample):
    speech, noise = (
        Recording.at(write(f"{name}.wav", part)) for name, part in zip("sn", sample, strict=True)
    )
    return SceneRecipe(speech, RecordedNoise(noise), 0, 65, 16000, 1.0, seed=1)


@pytest.fixture
def run(recipe, tmp_path):
    def score(conditions, metrics, recipes=(recipe,)):
        table = score_scenes(recipes, conditions, metrics, tmp_path / "s.csv", cache=None, jobs=1)
        return table.set_index(["condition", "metric"]).sort_index()

    return score


@pytest.fixture
def own(tmp_path):
    (tmp_path / "mine.py").write_text(ALGORITHMS)
    return lambda name, **more: Condition(
        name, (PythonFunction(file=tmp_path / "mine.py", function=name, **more),)
    )


def test_neither_delay_nor_lead_in_is_scored(run, recipe, own):
    condition, scene = own("late_and_loud_at_first"), recipe.build()
    table = run([condition], ["stoi", "sii_snr"]).loc[condition.name]
    speech, mixture = (s.excerpt(*scene.scored).pascals[0] for s in (scene.speech, scene.mixture()))
    assert table.at["stoi", "value"] == pytest.approx(pystoi.stoi(speech, mixture, 16000), abs=1e-12)
    assert table.at["sii_snr_benefit", "value"] == pytest.approx(0, abs=1e-9)
    assert table.at["sii_snr_error", "value"] < -40
    assert set(table["delay_ms"]) == {8}
    assert set(table["stimulus_hash"]) == {render(scene, condition).hash}


def test_a_wrong_declared_delay_is_refused_for_scores_and_listeners(run, recipe, own):
    right, wrong = (own("late_and_loud_at_first", delay_ms=ms) for ms in (8, 20))
    assert run([right], ["snr"])["value"].item() == pytest.approx(run([UNPROCESSED], ["snr"])["value"].item())
    words = "declared delay is 20.0 ms, but the measured delay is 8.0 ms"
    assert run([wrong], ["snr", "pesq_nb"])["problem"].str.contains(words).all()
    assert present_condition(recipe.build(), right, None).delay_samples == 128
    with pytest.raises(EarbenchError, match=words):
        present_condition(recipe.build(), wrong, None)


def test_drift_is_removed_for_scores_and_listeners(run, recipe, own):
    values = run([UNPROCESSED, own("drifting")], ["si_sdr", "sii_snr"])["value"]
    for metric in ("si_sdr", "sii_snr"):
        assert values["drifting", metric] == pytest.approx(values["off", metric], abs=0.05)
    plain, steadied = (
        present_condition(recipe.build(), c, None).signal.pascals for c in (UNPROCESSED, own("drifting"))
    )
    assert np.std(steadied - plain) < 0.02 * np.std(plain)


def test_a_gap_in_a_scene_leaves_only_pesq(run, recipe, own):
    scene, condition = recipe.build(), own("with_gap")
    table = run([condition], ["stoi", "pesq_nb"]).loc["with_gap"]
    assert "200.0 ms" in table.at["stoi", "problem"]
    start, stop = scene.scored
    output = render(scene, condition).signal.pascals[0, start : stop + 3200]
    expected = require("pesq").pesq(16000, scene.speech.pascals[0, start:stop], output, "nb")
    assert table.at["pesq_nb", "value"] == pytest.approx(expected, abs=1e-3)
    with pytest.raises(EarbenchError, match="speech would be cut off"):
        present_condition(scene, condition, None)


def test_a_simulated_hearing_loss_counts_once(recipe, tmp_path):
    hearing, loss = read_hearing("N3"), make_processor("hearing_loss")
    conditions = [Condition("loss", (loss,)), Condition("more", (loss, make_processor("limiter")))]
    listener = ScoredListener("A", hearing, {c.name: c.fitted_to(hearing) for c in conditions})
    table = score_scenes(
        [recipe],
        [UNPROCESSED, *conditions],
        ["sii", "snr"],
        tmp_path / "s.csv",
        cache=None,
        jobs=1,
        listeners=[listener],
    )
    sii = table.query("channel == 'better_ear'").set_index("condition")
    assert sii.at["loss", "value"] == sii.at["off", "value"]
    assert "twice" in sii.at["more", "problem"]
    snr = table.query("metric == 'snr'").set_index("condition")["value"]
    assert snr["loss"] != pytest.approx(snr["off"], abs=0.1)


def test_the_output_snr_follows_the_scene_and_resumes(run, recipe):
    recipes = [recipe, replace(recipe, snr_db=6), replace(recipe, noise=None)]
    table = run([UNPROCESSED], ["sii_snr"], recipes)
    rows = table.loc["off", "sii_snr"].set_index("snr_db")
    assert rows.at[6, "value"] - rows.at[0, "value"] == pytest.approx(6, abs=1e-9)
    assert "no noise" in rows.at[np.inf, "problem"]
    assert run([UNPROCESSED], ["sii_snr"], recipes).equals(table)


def test_a_failing_condition_costs_only_its_rows(run, own):
    table = run([own("silent"), own("broken"), UNPROCESSED], ["snr", "sii_snr"])
    assert table.loc["silent", "problem"].str.contains("silent").all()
    assert table.loc["broken", "problem"].str.contains("NaN").all()
    assert table.loc["off", "value"].notna().all()
    assert list(table.groupby("condition").size()) == [4, 4, 4]


def test_a_folder_needs_the_inverted_take_but_not_the_hilbert_take(run, recipe, tmp_path):
    scene, folder = recipe.build(), tmp_path / "device"
    condition = Condition("device", (ProcessedFolder(folder=folder, full_scale_db_spl=100),))

    def record(take, delay, noise_gain):
        output = take.speech.with_pascals(take.speech.pascals + noise_gain * take.noise.pascals)
        write_audio(
            folder / f"{take.file_stem}.wav", output.excerpt(-delay, output.sample_count - delay), 100
        )

    record(scene, 50, 0.5)
    table = run([condition], ["stoi", "sii_snr"]).loc["device"]
    assert list(table.index[table["value"].notna()]) == ["stoi"]

    record(scene.inverted(), 52, 0.5)
    table = run([condition], ["stoi", "sii_snr"]).loc["device"]
    assert table.at["sii_snr_benefit", "value"] == pytest.approx(20 * np.log10(2), abs=0.01)
    assert "No error estimate" in table.at["sii_snr", "note"]
    assert "sii_snr_error" not in table.index

    record(scene.quadrature(), 47, 0.5)
    assert run([condition], ["stoi", "sii_snr"]).at[("device", "sii_snr_error"), "value"] < -60
