"""The nerve in a study: the template, listeners' fibres, and the probes of `measure`."""

import re

import numpy as np
import pandas as pd
import pytest

import earbench
from earbench import EarbenchError
from earbench.evaluation.nerve import Ear
from earbench.stimuli.material import BUILT_IN_SPEECH
from earbench.stimuli.signal import pascals_at
from tests.scoring import in_process  # noqa: F401

pytestmark = pytest.mark.usefixtures("in_process")
HIDDEN = "Slope35 fibres 7,0,0"
AID_AND_TEST = """
[conditions.aid]
processor = "nerve_aid"
[tests.pairs]
type = "paired"
"""


def edited(study, **values):
    text = study.read_text(encoding="utf-8")
    for key, value in values.items():
        text = re.sub(f"(?m)^{key} = .*$", f"{key} = {value}", text)
    study.write_text(text, encoding="utf-8")
    return study


@pytest.fixture
def study(tmp_path):
    return edited(earbench.init(tmp_path, "wouters2025"), items=1, metrics='["nrmse"]')


def errors_of(scores):
    rows = scores[(scores["metric"] == "nrmse") & (scores["channel"] == "left")]
    return rows.pivot_table("value", "listener", "condition")


def test_the_template_reports_each_phoneme_class_beside_the_level(tmp_path):
    study = earbench.init(tmp_path, "wouters2025")
    edited(study, items=2, simulated_audiograms=f'["{HIDDEN}"]')
    scores = earbench.evaluate(study)
    assert scores["value"].notna().all() and {"haspi", "hasqi"} <= set(scores["metric"])
    page = earbench.report(study)
    means = pd.read_csv(page.parent / "objective/phonemes.csv").pivot(
        index="metric", columns="condition", values="mean"
    )
    vowels = scores.query("metric == 'nrmse_vowel' and condition == 'nerve_aid' and channel == 'better_ear'")
    assert means.at["nrmse_vowel", "nerve_aid"] == pytest.approx(vowels["value"].mean())
    assert set(means.drop("nrmse_output_db_spl").idxmin(axis=1)) == {"nerve_aid"}
    assert means.at["nrmse_output_db_spl", "unaided"] == pytest.approx(70, abs=1)
    assert "NRMSE (%) by phoneme class" in page.read_text(encoding="utf-8")


def test_a_study_scores_as_the_library_does_for_each_stand_in(study):
    scores = earbench.evaluate(study)
    assert scores["value"].notna().all()
    level = scores.query("metric == 'nrmse_output_db_spl' and condition == 'unaided'").iloc[0]
    speech = earbench.read_audio(BUILT_IN_SPEECH / f"{level['speech']}.flac", 100).resampled(16000)
    speech = speech.amplified(level["value"] - speech.level_db_spl)
    for hearing in ("N3", "Slope35", HIDDEN):
        aided = earbench.processor("nerve_aid", audiogram=hearing)(
            speech.excerpt(0, speech.sample_count + 160)
        )
        expected = earbench.metrics.nrmse(reference=speech, processed=aided, audiogram=hearing)
        assert errors_of(scores).at[f"{hearing} (stand-in)", "nerve_aid"] == pytest.approx(expected, abs=0.01)


def test_a_listener_keeps_their_fibres(write_study, tmp_path):
    study = write_study(AID_AND_TEST, top='metrics = ["nrmse"]')
    (tmp_path / "people.csv").write_text('listener,audiogram,fibres\nA,Slope35,"7,0,0"\nB,Slope35,\n')
    earbench.enrol_table(study, tmp_path / "people.csv")
    earbench.enrol(study, "C", audiogram="1k:0 8k:35", fibres="7,0,0")
    earbench.enrol(study, "C", audiogram="Slope35")
    earbench.enrol(study, "D", audiogram=HIDDEN)
    earbench.enrol(study, "D", audiogram="Slope35 fibres 13,3,3")
    assert list(earbench.results(study)["listeners"]["fibres"]) == ["7,0,0", "13,3,3", "7,0,0", "13,3,3"]
    errors = errors_of(earbench.evaluate(study))
    assert errors.loc["A"].equals(errors.loc["C"]) and errors.loc["B"].equals(errors.loc["D"])
    assert errors.at["A", "off"] > errors.at["B", "off"] + 5
    with pytest.raises(EarbenchError, match="Give its `audiogram` too"):
        earbench.enrol(study, "E", fibres="7,0,0")


def test_the_template_does_not_replace_a_table_of_gains(tmp_path):
    (tmp_path / "gains.csv").write_text("precious")
    with pytest.raises(EarbenchError, match="exists already"):
        earbench.init(tmp_path, "wouters2025")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"]


def test_the_probes_show_the_references_responses_and_take_out_a_delay(tmp_path):
    """A limiter only delays these sounds. The rates at rest and at 120 Hz are from CARFAC's own code."""
    tables = earbench.measure(
        processor="limiter", audiogram="normal", fibres="7,0,0", rate_hz=32000, out=tmp_path
    )
    for table in (tables["nerve"], tables["neurogram"]):
        np.testing.assert_allclose(table["aided"], table["unaided"], rtol=1e-3, atol=0.11)
    click = tables["nerve"].query("probe == 'click'").set_index("time_ms")[["normal", "unaided"]]
    np.testing.assert_allclose(click.iloc[0], [45628, 23800], rtol=1e-4)
    sound = earbench.Signal(np.r_[[np.sqrt(2) * pascals_at(80)] * 3, np.zeros(381)], 32000)
    expected = Ear("normal", "7,0,0").respond(sound).population.reshape(-1, 2).mean(axis=1)
    np.testing.assert_allclose(click.loc[0:, "unaided"], expected, rtol=1e-3)
    modulated = tables["nerve"].query("probe == 'modulated'")
    at_120_hz = np.exp(2j * np.pi * 0.12 * modulated["time_ms"]) @ modulated[["normal", "unaided"]]
    # The reference's tone has been on for less time.
    np.testing.assert_allclose(2 * np.abs(at_120_hz) / len(modulated), [21422, 9347], rtol=0.05)
    assert modulated["aided_db_spl"].iloc[0] == pytest.approx(70, abs=0.01)
    assert all((tmp_path / f"{name}.svg").is_file() for name in ("nerve", "neurogram", "gain"))
