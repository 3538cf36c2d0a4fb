import numpy as np
import pytest

from earbench.errors import EarbenchError
from earbench.listening.listener import Listener
from earbench.listening.pages import ListenPage, RatePage, SessionStopped
from earbench.listening.test_types.mushra import Mushra, MushraSettings
from earbench.stimuli.levels import loudness_db
from earbench.stimuli.pipeline import render
from earbench.stimuli.processors.user import PythonFunction
from tests.listening.sittings import ITEMS, Watched, sit, staging


def mushra(**processors):
    return Mushra(MushraSettings(type="mushra"), staging(**processors))


def session(test, folder, front_end, place=1):
    return Mushra.tables({"L1": sit([test], folder, front_end, place).histories["q"]})["ratings"]


def test_training_comes_first_and_is_not_a_result(tmp_path):
    listener = Watched()
    table = session(mushra(off="unprocessed"), tmp_path, listener)
    heard = [page for page in listener.pages if isinstance(page, ListenPage | RatePage)]
    assert len(heard[0].rows) == 3 and ["practice" in page.title.key for page in heard[1:]] == [
        True,
        False,
        False,
        False,
    ]
    assert table["condition"].value_counts().to_dict() == {
        "reference": 3,
        "anchor35": 3,
        "anchor70": 3,
        "off": 3,
    }
    assert table["played_hash"].tolist() == [s.content_hash() for page in heard[2:] for s in page.signals]


def test_the_stored_hash_is_the_pipelines(tmp_path):
    test = mushra(nr="wiener")
    stored = session(test, tmp_path, Watched()).set_index(["condition", "item"])["stimulus_hash"]
    assert stored["nr", ITEMS[0].name] == render(ITEMS[0].build(), test.staging.conditions[0]).hash


def test_neither_delay_nor_level_gives_a_condition_away(tmp_path):
    (tmp_path / "f.py").write_text(
        "import numpy\ndef late(x, rate_hz):\n    return 30 * numpy.roll(x, 500)\n"
    )
    signals = mushra(
        off="unprocessed", late=PythonFunction(file=tmp_path / "f.py", function="late")
    ).signals_of(ITEMS[0].name, Listener("L01"))
    np.testing.assert_allclose(signals["late"].signal.pascals, signals["off"].signal.pascals, atol=1e-9)
    assert np.ptp([loudness_db(presented.signal) for presented in signals.values()]) < 1e-6


@pytest.mark.parametrize("stop_after", [0, 3, 6])
def test_a_stopped_session_resumes_to_the_same_result(tmp_path, stop_after):
    test = mushra(off="unprocessed")
    with pytest.raises(SessionStopped):
        session(test, tmp_path / "a", Watched(stop_after))
    resumed = Watched()
    assert session(test, tmp_path / "a", resumed).equals(session(test, tmp_path / "b", Watched()))
    assert len(resumed.pages) == 8 - stop_after


def test_simulated_ratings_follow_the_audio_not_the_name(tmp_path):
    table = session(mushra(ideal_wiener="unprocessed", unprocessed="ideal_wiener"), tmp_path, Watched())
    means = table.groupby("condition")["score"].mean()
    assert means["reference"] > means["unprocessed"] > means["ideal_wiener"] + 15
    assert means["anchor70"] > means["anchor35"]


def test_listeners_get_different_orders(tmp_path):
    test = mushra(off="unprocessed")
    first, second = (session(test, tmp_path / str(n), Watched(), n)["condition"].tolist() for n in (1, 2))
    assert first != second


def test_more_than_twelve_signals_are_refused():
    with pytest.raises(EarbenchError, match="allows 12"):
        mushra(**{f"c{number}": "unprocessed" for number in range(10)})
