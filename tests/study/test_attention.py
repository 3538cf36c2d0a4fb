from collections import Counter

import numpy as np
import pytest

import earbench
from earbench.listening.listener import Listener
from earbench.listening.pages import Answer
from earbench.listening.playback.level_policy import LevelPolicy
from earbench.listening.trials import History, Record, Void
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.study import Study
from earbench.study.listeners.running import _marker_notices
from tests.study.attention_study import attention_study


def core_of(study):
    return listening_tests(Study(study))[0].core


def test_side_voice_and_passage_are_balanced_in_the_template(tmp_path):
    test, pairs = core_of(earbench.init(tmp_path, "attention")), Counter()
    for place in range(1, 7):
        trials = [each for each in test.planned(Listener("", place)) if not each.training]
        cells = Counter((each.condition, each.plan["side"], each.plan["voice"]) for each in trials)
        assert (
            len(cells) == 12 and len({each.plan[key] for each in trials for key in ("item", "masker")}) == 24
        )
        assert all(test.passages[each.plan["masker"]].voice != each.plan["voice"] for each in trials)
        pairs.update((each.plan["item"], each.condition, each.plan["side"]) for each in trials)
    assert len(pairs) == 12 * 3 * 2 and set(pairs.values()) == {1}


def test_in_the_ring_each_source_has_its_loudspeaker_and_level(tmp_path):
    test = core_of(attention_study(tmp_path, '[conditions.aid]\ndevice = "Blue aids"'))
    for trial in list(test.planned(Listener("L01")))[1:]:
        prepared = test.prepare(trial, Listener("L01"))
        feeds = dict(zip(prepared.page.signal.channels, prepared.page.signal.pascals, strict=True))
        target = test.streams(Record(trial, prepared.played, Answer()), Listener("L01"))[0]["target"]
        own = feeds["30deg" if prepared.page.side == "left" else "330deg"]
        assert own[8000:-8000] == pytest.approx(target[8000 : len(own) - 8000]) and not own[: 3 * 8000].any()
        levels_db_spl = [
            20 * np.log10(feeds[name][3 * 8000 : 9 * 8000].std() / 20e-6)
            for name in ("30deg", "330deg", "180deg")
        ]
        assert (
            levels_db_spl == pytest.approx([65, 65, 62], abs=0.5)
            and prepared.device.instruction == "Blue aids"
        )


def test_what_was_heard_with_a_real_device_can_be_written_out(tmp_path):
    attention_study(tmp_path, '[conditions.aid]\ndevice = "Blue aids"', "trials = 1\npractice = 0", seconds=2)
    earbench.simulate(tmp_path, 1)
    assert list(earbench.render(tmp_path, tmp_path / "audio", simulated=True)["use"]).count("heard") == 1


def test_a_voided_trial_comes_again_with_fresh_passages(tmp_path):
    test, listener = core_of(attention_study(tmp_path)), Listener("L01")
    message, practice, first, *_ = planned = list(test.offered_trials(listener))
    done = tuple(Record(each, {}, Answer()) for each in (message, practice))
    again = test.next_trial(listener, History((*done, Record(first, {}, Answer(), Void("underrun", "")))))
    assert [again.key, again.plan["side"], again.plan["voice"]] == [
        first.key,
        first.plan["side"],
        first.plan["voice"],
    ]
    used = {each.plan.get(key) for each in planned for key in ("item", "masker")}
    assert used.isdisjoint([again.plan["item"], again.plan["masker"]])


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [("p3,Man", "p3,Child", "exactly two"), ("Red,Blue\np4", "Red,\np4", "line 5"), ("p3,", "p1,", "twice")],
)
def test_a_faulty_table_of_passages_is_refused(tmp_path, old, new, words):
    table = attention_study(tmp_path, seconds=2) / "passages.csv"
    table.write_text(table.read_text().replace(old, new))
    with pytest.raises(earbench.EarbenchError, match=words):
        core_of(tmp_path)


def test_only_a_pilot_may_record_without_markers(tmp_path):
    study, levels = Study(earbench.init(tmp_path, "attention")), LevelPolicy("comfortable", None, 48000)
    assert "nothing would mark" in _marker_notices(study, levels, pilot=True)[0]
    with pytest.raises(earbench.EarbenchError, match="--trigger"):
        _marker_notices(study, levels, pilot=False)
