import shutil

from earbench.listening.session.panel import Panel
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.study import Study
from tests.listening.speech_tests.driving import plans, run, scoring


def test_a_stored_track_with_a_void_goes_on_as_it_would_have(shared, tmp_path):
    """The expected sentences are those of release e6948e8, for the same answers."""
    stored = shared / "reference" / "stored" / "study"
    study = Study(shutil.copytree(stored, tmp_path / "study", copy_function=shutil.copyfile))
    [half] = [m for m in Panel(study.data, "listeners").members() if m.listener.id == "half"]
    [test] = [test.core for test in listening_tests(study) if test.name == "srt"]
    following = plans(run(test, scoring(3), half.history("srt"), half.listener, trials=14))[-14:]
    assert " ".join(plan["item"].removeprefix("synthetic-") for plan in following) == (
        "16-08 16-01 13-04 13-06 13-08 13-07 13-02 13-03 13-05 13-10 13-09 13-01 08-01 11-05"
    )
    assert [following[n]["snr_db"] for n in (0, 12, 13)] == [-4.38, -5.99, 0.0]
