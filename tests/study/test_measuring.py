import pandas as pd
import pytest

from earbench import measure
from earbench.analysis.sections.measurements import measurements_section
from earbench.errors import EarbenchError
from earbench.study.definition.study import Study
from earbench.study.scoring.measuring import measurements_for_report

STUDY = """
[material]
items = 1
rate_hz = 16000
[conditions.aid]
processor = "nal_r"
[conditions.mine]
function = "mine.py:peek"
delay_ms = 4
[conditions.ideal]
processor = "ideal_wiener"
"""


def test_a_report_warns_of_a_condition_that_is_not_what_it_declares(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    (tmp_path / "mine.py").write_text(
        "import numpy as np\ndef peek(x, rate_hz):\n    return x + 0.1 * np.r_[x[160:], np.zeros(160)]\n"
    )
    section = measurements_section(measurements_for_report(Study(tmp_path)))
    assert section.cautions == [
        "mine declares a delay of 4.0 ms, but has 0.0 ms.",
        "mine looks 10.0 ms ahead. In real time its delay would be 10.0 ms, not 0.0 ms.",
    ]
    (table,) = section.blocks
    assert "Not measured: ideal" in table.note and "audiogram N3" in section.summary


def test_one_processor_is_measured_in_each_ear(tmp_path):
    measure(out=tmp_path, processor="nal_r", audiogram="left=N3; right=N5", rate_hz=16000)
    gains = pd.read_csv(tmp_path / "gain.csv").query("frequency_hz == 2000").groupby("channel")["gain_db"]
    assert gains.mean().to_dict() == pytest.approx({"left": 20.75, "right": 35.05}, abs=0.5)  # NAL-R by hand
    assert "nal_r, right" in (tmp_path / "gain.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "either a study"),
        ({"study": ".", "processor": "wiener"}, "either a study"),
        ({"processor": "ideal_wiener"}, "clean speech"),
        ({"processor": "wiener", "rate_hz": 16}, "`rate_hz`"),
    ],
)
def test_what_cannot_be_measured_is_refused(tmp_path, arguments, cause):
    with pytest.raises(EarbenchError, match=cause):
        measure(out=tmp_path, **arguments)
    assert not any(tmp_path.iterdir())
