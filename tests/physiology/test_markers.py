import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earbench import EarbenchError, physiology
from earbench.physiology.choices import EegChoices
from earbench.physiology.formats.opening import open_recordings
from earbench.physiology.formats.trigger_line import line_markers
from earbench.physiology.matching import NoMatch, Onsets, match
from earbench.physiology.recording import Markers, Recording


@pytest.fixture
def expected(shared):
    return json.loads((shared / "reference/sync/expected.json").read_text())


@pytest.mark.parametrize("name", ["biosemi_status.bdf", "biosemi_73ch.bdf"])
def test_a_real_bdf_has_the_expected_events_and_samples(shared, expected, name):
    file, own = shared / "reference/sync" / name, expected[name]
    markers = physiology.read_markers(file)
    assert [[round(row.time_s * own["hz"]), int(row.marker)] for row in markers.itertuples()] == own[
        "onset_sample_and_code"
    ]
    [recording] = open_recordings(file, "eeg", EegChoices())
    assert len(recording.channels) == {4: 3, 73: 66}[own["channels"]]  # with the mastoids, without EOG
    assert 1e6 * recording.read([own["first_channel"]], 0, 3)[:, 0] == pytest.approx(own["first_values_uv"])


@pytest.mark.parametrize("name", ["minimal.xdf", "clock_resets.xdf", "empty_streams.xdf"])
def test_the_formats_own_xdf_files_have_the_expected_markers(shared, expected, name):
    found = (
        physiology.read_markers(shared / "reference/sync" / name)
        .groupby("source")["time_s"]
        .agg(["size", "min", "max"])
    )
    [stream] = [
        each for each in expected[name]["synchronised"] if each["format"] == "string" and each["samples"]
    ]
    assert list(found.index) == [stream["name"]]
    assert found.iloc[0].tolist() == pytest.approx(
        [stream[key] for key in ("samples", "first_s", "last_s")], abs=1e-6
    )


def recording_with(markers_s, step_s=0.002):
    markers = Markers("Status", np.sort(markers_s), np.full(len(markers_s), "1"), step_s, True)
    return Recording(Path("x.bdf"), (), np.array([0, markers_s.max() + 60]), 1 / step_s, None, [markers])


def sitting(random, name="L01", count=40):
    return Onsets(name, 1, np.cumsum(random.uniform(40, 50, count)))


@given(
    st.integers(0, 9999),
    st.floats(-200e-6, 200e-6),
    st.sets(st.integers(0, 39), max_size=5),
    st.integers(0, 6),
)
def test_every_sound_is_placed_through_drift_lost_markers_and_strays(seed, drift, lost, strays):
    random = np.random.default_rng(seed)
    own, other = sitting(random), sitting(random, "L02")
    true_s = 77 + own.time_s * (1 + drift)
    markers_s = np.r_[np.delete(true_s, list(lost)), random.uniform(0, true_s[-1], strays)]
    [run] = match(recording_with(np.round(markers_s / 0.002) * 0.002), [other, own]).runs
    assert run.of is own and run.drift == pytest.approx(drift, abs=2e-6)
    assert [run.placed(np.array([each]))[0] for each in own.time_s] == pytest.approx(true_s, abs=0.001)


@given(st.integers(0, 9999))
def test_a_strangers_recording_is_refused(seed):
    random = np.random.default_rng(seed)
    with pytest.raises(NoMatch, match="do not have the intervals"):
        match(recording_with(sitting(random).time_s), [sitting(random, f"L{n}") for n in range(10)])


def test_a_short_recording_from_a_slow_tracker_is_placed_unless_it_may_be_chance():
    random = np.random.default_rng(1)
    sittings = [Onsets(f"L{n}", 1, np.cumsum(random.uniform(17.5, 20.5, 9))) for n in range(20)]

    def part(own, count):
        return recording_with(np.ceil(60 * (3.1 + own.time_s[2 : 2 + count])) / 60, 1 / 60)

    for own in sittings:
        [run] = match(part(own, 5), sittings).runs
        assert run.of is own and run.onsets_s.tolist() == own.time_s[2:7].tolist()
        with pytest.raises(NoMatch):
            match(part(own, 5), [each for each in sittings if each is not own])
    with pytest.raises(NoMatch, match="too few to rule out chance"):
        match(part(sittings[0], 3), sittings)


def test_evenly_spaced_markers_with_one_missing_are_refused():
    with pytest.raises(EarbenchError, match=r"evenly spaced|two ways"):
        match(recording_with(np.arange(1, 30) * 10.0), [Onsets("L01", 1, np.arange(30) * 10.0)])


def test_a_trial_across_a_hidden_pause_of_the_recorder_is_not_placed():
    own = sitting(np.random.default_rng(1), count=20)
    runs = match(recording_with(own.time_s - 7 * (np.arange(20) >= 10)), [own]).runs
    reached = [any(run.reaches(np.array([each + 5, each + 38])) for run in runs) for each in own.time_s]
    assert reached == [n != 9 for n in range(20)]


@pytest.mark.parametrize("sign", [1, -1])
def test_pulses_are_found_in_a_noisy_voltage(sign):
    time_s, onsets_s = np.arange(30_000) / 1000, np.array([3.2, 11.05, 25.5])
    line = 0.3 + np.random.default_rng(1).normal(0, 0.003, len(time_s))
    for each in onsets_s:
        line[round(1000 * each) :][:10] += sign * 0.5
    assert line_markers("Erg1", time_s, line).time_s == pytest.approx(onsets_s, abs=0.001)
