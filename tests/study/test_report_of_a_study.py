"""What the study file gives its report: labels, the baseline, and what simulated listeners heard."""

import pandas as pd
import pytest

import earbench
from earbench.analysis.report.page import ReportPage
from earbench.analysis.study_report import study_report
from earbench.errors import EarbenchError
from earbench.study.definition.planning import plan_of
from earbench.study.definition.study import Study

STUDY = """
metrics = ["sii"]
[material]
items = 1
rate_hz = 16000
[scenes]
lead_in_s = 0.5
[listening]
simulated_audiograms = ["N2", "N3"]
[conditions.table]
label = "Audiologist's fitting"
processor = "gain_table"
settings = { file = "gains.csv" }
[conditions.linear]
processor = "nal_r"
[conditions.bare]
processor = "unprocessed"
[tests.p]
type = "paired"
"""


def test_a_simulation_says_who_got_no_gain_and_takes_its_stand_ins_for_its_own(tmp_path, monkeypatch):
    (tmp_path / "study.toml").write_text(STUDY)
    gains = [(who, ear, 1000, 65, 10) for who in ("L01", "N3") for ear in ("left", "right")]
    columns = ["listener", "ear", "frequency_hz", "input_db_spl", "gain_db"]
    pd.DataFrame(gains, columns=columns).to_csv(tmp_path / "gains.csv", index=False)
    monkeypatch.setattr("earbench.evaluation.batch.batch_run.worker_count", lambda jobs: 1)
    for slow in ("audio_examples", "measurements_for_report"):
        monkeypatch.setattr(f"earbench.study.reporting.gathering.{slow}", lambda *_: ())
    pages = []
    monkeypatch.setattr(
        "earbench.study.reporting.gathering.write_study_report",
        lambda results, out: pages.append(ReportPage(study_report(results))) or out,
    )
    scores = earbench.evaluate(tmp_path).query("channel == 'better_ear'")
    earbench.simulate(tmp_path, 3)
    earbench.report(tmp_path, simulated=True)
    [page] = pages
    assert "Audiologist's fitting has no rows for 2 of the 3 simulated listeners" in " ".join(
        page.report.notices
    )
    assert "audiograms" not in " ".join(page.report.sections[-1].cautions)
    n2, n3 = scores.query("condition == 'linear'")["value"]
    points = page.tables["agreement/points"].query("condition == 'linear' and item == ''")
    assert points["metric_value"].item() == pytest.approx((2 * n2 + n3) / 3)
    assert set(page.tables["p/benefits"]["baseline"]) == {"bare"}


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("Audiologist's fitting", "bare", "'bare' is taken"),
        ("Audiologist's fitting", "reference", "'reference' is taken"),
        ("[tests.p]", '[analysis]\nbaseline = "bear"\n[tests.p]', "line .*no condition 'bear'.*bare"),
    ],
)
def test_a_label_or_baseline_that_cannot_be_right_is_refused(tmp_path, old, new, error):
    (tmp_path / "study.toml").write_text(STUDY.replace(old, new))
    with pytest.raises(EarbenchError, match=error):
        plan_of(Study(tmp_path))
