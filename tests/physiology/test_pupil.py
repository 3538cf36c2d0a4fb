import numpy as np
import pandas as pd
import pytest

from earbench import EarbenchError, physiology
from earbench.physiology.choices import PupilChoices
from earbench.physiology.formats.opening import open_recordings


@pytest.mark.parametrize("trace", ["mono", "binocular_left", "binocular_right"])
def test_the_verdicts_on_real_samples_are_those_of_kret_and_sjak_shies_program(shared, trace):
    expected = pd.read_csv(shared / f"reference/pupil/kret_{trace}.csv.gz")
    clean = physiology.clean_pupil(time_ms=expected["ms"], size_mm=expected["size"])
    assert np.mean(clean.valid == expected["valid"]) > 0.999
    assert (
        np.nanmax(np.abs(clean.smooth - expected["smooth"])) < 0.02 and np.isfinite(clean.smooth).mean() > 0.9
    )


def test_a_real_eyelink_export_in_two_parts_gives_both_eyes_areas(shared):
    folder = shared / "reference/pupil"
    [recording] = open_recordings(folder / "eyelink_binocular_samples.asc", "pupil", PupilChoices())
    assert (recording.unit, round(recording.rate_hz)) == ("area", 500)
    for eye, areas in zip(recording.channels, recording.read(recording.channels, 0, 10**6).T, strict=True):
        diameters = np.sqrt(np.where(areas > 0, areas, np.nan))
        expected = pd.read_csv(folder / f"kret_binocular_{eye}.csv.gz")["size"].to_numpy()
        assert 4 * diameters / np.nanmedian(diameters) == pytest.approx(expected, abs=1e-4, nan_ok=True)


def test_hard_sums_widen_eight_real_pupils_more_than_easy_ones(shared):
    rows = []
    for (person, _, kind), own in pd.read_csv(shared / "reference/pupil/arithmetic_60hz.csv.gz").groupby(
        ["ID", "Trial", "Type"]
    ):
        found = physiology.pupil_dilation(
            time_ms=own["Time"],
            size_mm=own[["LPupil", "RPupil"]],
            start_ms=500,
            end_ms=10_000,
            baseline_s=0.4,
        )
        rows.append((person, kind, found.baseline + found.mean))
    means = pd.DataFrame(rows).pivot_table(2, 0, 1)
    assert len(means) == 8 and (means["Hard"] > means["Easy"]).all()


def test_a_known_dilation_survives_a_blink_and_the_loss_of_one_eye():
    time_s = np.arange(-3, 8, 0.004)
    size_mm = (
        4
        + 0.4 * np.sin(np.pi * time_s.clip(0, 5) / 5)
        + np.random.default_rng(1).normal(0, 0.004, len(time_s))
    )
    eyes = np.c_[size_mm - 0.2, size_mm + 0.2]
    eyes[(time_s > 1) & (time_s < 1.1)] = 0
    eyes[(time_s > 3) & (time_s < 4), 0] = np.nan
    found = physiology.pupil_dilation(time_ms=1000 * time_s, size_mm=eyes, start_ms=0, end_ms=5000)
    assert (found.baseline, found.mean, found.peak) == pytest.approx((4, 0.8 / np.pi, 0.4), abs=0.003)
    assert found.peak_s == pytest.approx(2.5, abs=0.15)
    assert found.lost_percent == pytest.approx(100 * (0.1 + 2 * 0.05) / 5, abs=0.5) and not found.problem(20)
    eyes[(time_s > -0.8) & (time_s < 0)] = 0
    assert "baseline" in physiology.pupil_dilation(
        time_ms=1000 * time_s, size_mm=eyes, start_ms=0, end_ms=5000
    ).problem(20)


@pytest.mark.parametrize(("start_ms", "end_ms"), [(2, 7), (9000, 12_000), (0, 5000)])
def test_a_stretch_in_seconds_or_beside_the_samples_is_refused(start_ms, end_ms):
    with pytest.raises(EarbenchError, match="in milliseconds"):
        physiology.pupil_dilation(
            time_ms=np.arange(0, 8000, 4), size_mm=np.full(2000, 4), start_ms=start_ms, end_ms=end_ms
        )


@pytest.mark.parametrize("column", ["Time (ms)", "timestamp"])
def test_times_that_a_spreadsheet_rounded_are_named_as_the_cause(tmp_path, column):
    (file := tmp_path / "a.csv").write_text(f"{column},Pupil,Trigger\n" + "1.70E+12,4.1,0\n" * 99)
    with pytest.raises(EarbenchError, match="have been rounded"):
        list(open_recordings(file, "pupil", PupilChoices()))


@pytest.mark.parametrize(
    ("time_ms", "size", "words"),
    [
        (np.arange(99) / 500, 4, "milliseconds"),
        (np.arange(99), 5000, "root of"),
        (np.arange(99) % 50, 4, "must rise"),
    ],
)
def test_wrong_units_are_refused(time_ms, size, words):
    with pytest.raises(EarbenchError, match=words):
        physiology.clean_pupil(time_ms=time_ms, size_mm=np.full(99, size))
