"""Expected values are analytic, but for the A-weights of IEC 61672-1 and the allowance of WHO-ITU H.870."""

import json
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earbench.errors import EarbenchError
from earbench.listening.calibration import rigs
from earbench.listening.calibration.equaliser import Equaliser
from earbench.listening.pages import SoundRefused
from earbench.listening.playback.dose import a_weighted_power, weekly_share
from earbench.listening.playback.level_policy import DEFAULT_CEILING_DB_SPL, level_policy
from earbench.listening.playback.volume_range import anchored, volume_steps
from earbench.stimuli.signal import Signal, db_spl_of, pascals_at

RATE_HZ = 48000
MODES = {
    "calibrated": {"rig": "booth"},
    "pilot": {"pilot": True},
    "comfortable": {"level": "comfortable"},
    "comfortable on a calibrated rig": {"level": "comfortable", "rig": "booth"},
}


def store(rig, full_scale_db_spl, **fields):
    fields = {
        "date": rigs.now(),
        "device": "Card",
        "host_api": "ASIO",
        "readings_db_spl": (),
    } | fields
    rigs.store_calibration(rig, rigs.Calibration(full_scale_db_spl=full_scale_db_spl, **fields))


@pytest.fixture(autouse=True, scope="module")
def booth(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EARBENCH_RIGS", str(tmp_path_factory.mktemp("rigs")))
        store("booth", (120, 126))
        yield


def policy(**changes):
    usual = {"level": "calibrated", "pilot": False, "device": None, "rig": None, "rate_hz": RATE_HZ}
    limits = {"ceiling_db_spl": DEFAULT_CEILING_DB_SPL, "discomfort_db_spl": None}
    return level_policy(**usual | limits | changes)


def tone(level_db_spl, frequency_hz=1000, duration_s=0.25):
    times_s = np.arange(round(duration_s * RATE_HZ)) / RATE_HZ
    return Signal(pascals_at(level_db_spl) * 2**0.5 * np.sin(2 * np.pi * frequency_hz * times_s), RATE_HZ)


def dbfs(sound):
    return 10 * np.log10(np.mean(sound.frames.astype(float) ** 2, axis=0))


@given(st.floats(0, 99.9))
def test_each_channel_gets_its_calibration_and_a_pilot_one_fixed_gain(level_db_spl):
    for levels, full_scale in ((policy(rig="Booth"), [120, 126]), (policy(pilot=True), [120, 120])):
        played = dbfs(levels.gate().admit(tone(level_db_spl), 0))
        np.testing.assert_allclose(played + full_scale, level_db_spl, atol=1e-4)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("pascals", "cause"),
    [
        ([0, np.nan], "NaN"),
        ([0, -np.inf], "infinity"),
        ([0, 1e300], "infinity"),
        (tone(125).pascals, "ceiling"),
        (np.zeros((3, 2)), "3 channels"),
        ([], "no samples"),
    ],
)
def test_what_cannot_be_played_as_it_is_is_refused_in_every_mode(mode, pascals, cause):
    levels, signal = policy(**MODES[mode]), Signal(pascals, RATE_HZ)
    with pytest.raises(SoundRefused, match=cause):
        levels.check(signal)
    with pytest.raises(SoundRefused, match=cause):
        levels.gate().admit(signal, 0)


def test_the_ceiling_is_on_the_loudest_125_ms_of_one_ear_and_on_the_peak():
    def in_the_right_ear(burst):
        return Signal(np.pad(burst, [(1, 0), (1234, RATE_HZ)]), RATE_HZ)

    levels = policy(rig="booth")
    # Half the window holds half the energy: 3.01 dB.
    levels.check(in_the_right_ear(tone(103, duration_s=0.0625).pascals))
    levels.check(in_the_right_ear([[pascals_at(114.9)]]))
    for burst in (tone(103.21, duration_s=0.0625).pascals, [[pascals_at(115.2)]]):
        with pytest.raises(SoundRefused, match=r"100 dB SPL by 0\.2 dB"):
            levels.check(in_the_right_ear(burst))


def test_discomfort_only_lowers_the_ceiling_and_no_study_can_lift_it_away():
    assert policy(rig="booth", discomfort_db_spl=130).ceiling_db_spl == 100
    with pytest.raises(SoundRefused, match="85 dB SPL by 1"):
        policy(rig="booth", discomfort_db_spl=85).check(tone(86))
    for wrong in ({"ceiling_db_spl": 116}, {"ceiling_db_spl": np.nan}, {"discomfort_db_spl": np.nan}):
        with pytest.raises(EarbenchError, match="dB SPL"):
            policy(rig="booth", **wrong)


def test_the_loudspeakers_of_a_ring_add_up():
    store("ring", (120,) * 12)
    # Twelve in phase: 20 log 12 = 21.6 dB.
    with pytest.raises(SoundRefused, match=r"by 1\.6 dB"):
        policy(rig="ring").check(Signal(np.tile(tone(80).pascals, (12, 1)), RATE_HZ))


def test_an_equaliser_cannot_lift_a_sound_past_the_ceiling():
    # |1 - 0.8 exp(-iw)| rises by about 7 dB from 1 to 4 kHz.
    store("bright", (120, 120), equaliser=Equaliser(source="x", rate_hz=RATE_HZ, responses=[[1, -0.8]]))
    policy(rig="bright").check(tone(95))
    with pytest.raises(SoundRefused, match="ceiling"):
        policy(rig="bright").check(tone(95, 4000))


def test_clipping_is_refused_also_between_the_samples():
    store("weak", (80, 80))
    # A quarter of the rate, sampled 45 degrees off its crests: the samples are 3 dB below the peak.
    wave = 1.2 * np.sin(np.pi / 2 * np.arange(800) + np.pi / 4)
    assert np.abs(wave).max() < 1
    with pytest.raises(SoundRefused, match="clip"):
        policy(rig="weak").check(Signal(wave * pascals_at(80), 16000))


@given(st.floats(20, 90), st.floats(-20, 19.9))
def test_the_volume_starts_quiet_and_ends_within_a_step_of_clipping_or_the_ceiling(sample_db_spl, louder_db):
    sounds = sample, other = tone(sample_db_spl), tone(sample_db_spl + louder_db)
    # A tone clips at -3.01 dB FS. On the booth's left channel, 50 and 100 dB SPL are -70 and -20 dB FS.
    for rig, start_dbfs, end_dbfs in ((None, -50, -3.01), ("booth", -70, -20)):
        gate = anchored(policy(level="comfortable", rig=rig).gate(), sample)
        steps = volume_steps(gate, sample, [other])
        np.testing.assert_allclose(np.diff(steps.gains_db), 2)
        assert dbfs(gate.admit(sample, steps.gains_db[steps.start]))[0] == pytest.approx(start_dbfs, abs=0.01)
        assert end_dbfs - 2.11 < max(dbfs(gate.admit(s, steps.gains_db[-1]))[0] for s in sounds) < end_dbfs
        with pytest.raises(SoundRefused):
            gate.admit(sample, steps.gains_db[-1] + 23)


@pytest.mark.parametrize("rig", [None, "booth"])
def test_a_sound_far_above_the_volume_sample_is_refused_however_quiet_the_study(rig):
    gate = anchored(policy(level="comfortable", rig=rig).gate(), tone(20))
    with pytest.raises(SoundRefused, match=r"60\.0 dB above a comfortable level"):
        gate.admit(tone(80), -40)
    with pytest.raises(EarbenchError, match="silent"):
        anchored(gate, tone(-np.inf))


def test_a_rig_that_does_not_match_is_refused_with_the_remedy():
    with pytest.raises(EarbenchError, match=r"(?s)`rig` \(.*booth.*earbench calibrate.*`pilot=True`"):
        policy()
    with pytest.raises(EarbenchError, match="Did you mean 'booth'"):
        policy(rig="both", pilot=True)
    with pytest.raises(EarbenchError, match="calibrated on 'Card, ASIO', not on 'USB'"):
        policy(rig="booth", device="USB")
    assert policy(rig="booth", device="card").device == "Card, ASIO"
    other = policy(rig="booth", device="USB", pilot=True)
    assert (other.mode, other.device, other.facts()["calibration"]) == ("pilot", "USB", None)
    assert "dose are unknown" in other.notices()[0]


def test_an_old_unchecked_calibration_is_noticed_and_a_failed_check_refuses():
    date = rigs.now() - timedelta(days=400)
    store("old", (100, 100), date=date)
    assert json.loads(json.dumps(policy(rig="old").facts()))["calibration"]["date"] == date.isoformat()
    age, unchecked = policy(rig="old").notices()
    assert "400 days" in age and '--rig "old" --check' in unchecked
    rigs.store_check("old", rigs.Check(date=rigs.now(), deviations_db=(0, -1.1)))
    for level in ("calibrated", "comfortable"):
        with pytest.raises(EarbenchError, match="failed its check"):
            policy(rig="old", level=level)
    assert policy(rig="old", pilot=True).mode == "pilot"
    rigs.store_check("old", rigs.Check(date=rigs.now(), deviations_db=(0, -1.0)))
    assert policy(rig="old").notices() == [age]


@pytest.mark.parametrize(("frequency_hz", "weight_db"), [(100, -19.1), (1000, 0), (4000, 1), (10000, -2.5)])
def test_the_dose_is_a_weighted(frequency_hz, weight_db):
    power = a_weighted_power(tone(80, frequency_hz))
    assert db_spl_of(np.sqrt(power.mean())) == pytest.approx(80 + weight_db, abs=0.05)


def test_forty_hours_at_80_dba_are_a_weeks_allowance():
    assert weekly_share(a_weighted_power(tone(80)).mean() * 40) == pytest.approx(1, rel=1e-4)
