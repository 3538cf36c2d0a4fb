"""DNSMOS against Microsoft's speechmos, whose results are in expected/dnsmos.csv."""

from pathlib import Path

import pandas as pd
import pytest

import earbench
from tests.scoring import in_process  # noqa: F401
from tests.validation import sounds

EXPECTED = pd.read_csv(Path(__file__).parent / "expected/dnsmos.csv")


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize("name", sounds.RECORDINGS)
def test_all_four_scores_equal_those_of_speechmos(name):
    samples, rate_hz = sounds.recording(name)
    table = earbench.score(processed=samples, rate_hz=rate_hz, metrics="dnsmos").set_index("metric")
    expected = EXPECTED[EXPECTED["recording"] == name].set_index("metric")
    assert table["value"].to_dict() == pytest.approx(expected["value"].to_dict(), abs=1e-4)
    # Its windows start at 0 to 6, 24 and 25 s, so that 15 to 24 s and the last second are unheard.
    assert ("leave out 10 s" in table.at["dnsmos", "note"]) == (name == "long")
