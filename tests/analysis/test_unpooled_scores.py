"""Quiet, ratios at their limit and audiograms stay out of each other's means. Expected values are the planted ones."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest

from earbench import analyze
from earbench.analysis.importing.measures import measure_of
from earbench.analysis.report.page import ReportPage
from earbench.analysis.report.parts import Report
from earbench.analysis.results import Measure, ObjectiveResults, StudyResults
from earbench.analysis.sections.agreement import agreement_section
from earbench.analysis.sections.mushra import MushraResults
from earbench.analysis.sections.objective import objective_sections
from earbench.analysis.sections.score_limits import LIMIT_DB, LIMITED_METRICS, scene_values
from earbench.analysis.study_report import write_study_report
from earbench.evaluation.metrics import METRICS, ratios

SI_SDR = {
    ("cafe", "unprocessed"): 5,
    ("cafe", "wiener"): 9,
    ("quiet", "unprocessed"): 100,
    ("quiet", "wiener"): 25,
}
SII = {("N2", "unprocessed"): 0.5, ("N2", "wiener"): 0.7, ("N4", "unprocessed"): 0.4, ("N4", "wiener"): 0.2}
STUDY = StudyResults("", pd.DataFrame({"condition": ["unprocessed", "wiener"], "description": ""}))
MEASURES = {"si_sdr": Measure("SI-SDR", "dB"), "sii": Measure("SII")}
WOBBLES = np.array([-2, -1, 0, 1, 2]) / 100


def planted(noises=("cafe", "quiet")):
    rows = []
    for (n, wobble), noise, name in product(enumerate(WOBBLES), noises, ("unprocessed", "wiener")):
        scene = (f"s{n}_{noise}", name, f"s{n}", noise, np.inf if noise == "quiet" else 0, "")
        off = wobble * (name == "wiener")
        rows.append((*scene, "mono", "si_sdr", "", SI_SDR[noise, name] + off))
        rows += [
            (*scene, "better_ear", "sii", who, SII[who, name] + off + 0.1 * (noise == "quiet"))
            for who in ("N2", "N4")
        ]
    columns = "item condition speech noise snr_db problem channel metric listener value"
    return pd.DataFrame(rows, columns=columns.split())


def table_in(section, name):
    return next(block.data for block in section.blocks if block.name == name and hasattr(block, "data"))


def sections_of(scores):
    return objective_sections(ObjectiveResults(scores, MEASURES), STUDY)


def test_a_report_has_quiet_apart_and_no_mean_of_a_limit(tmp_path):
    write_study_report(replace(STUDY, objective=ObjectiveResults(planted(), MEASURES)), tmp_path)
    noise, quiet = (
        pd.read_csv(tmp_path / folder / "overview.csv").query("metric == 'si_sdr'")
        for folder in ("objective", "objective_quiet")
    )
    assert list(noise["mean"]) == pytest.approx([5, 9])
    assert noise["against_baseline"].iloc[1] == "better"
    assert list(quiet["mean"]) == pytest.approx([np.nan, 25], nan_ok=True)
    assert list(quiet["n_at_limit"]) == [5, 0]
    pairs = pd.read_csv(tmp_path / "objective/sii/contrasts.csv").set_index("listener")
    assert pairs["estimate"].to_dict() == pytest.approx({"N2": -0.2, "N4": 0.2})


def test_the_findings_name_the_audiogram_that_is_harmed():
    said = " ".join(finding.text for finding in ReportPage(Report("", sections_of(planted()))).summary)
    assert (
        "SII in noise for N2 was better by 0.200 with wiener. SII in noise for N4 was worse by 0.200" in said
    )
    assert "SI-SDR in noise was better by 4.00 dB" in said and "SI-SDR in quiet" not in said


def test_one_recording_at_the_limit_leaves_every_condition():
    scores = planted(["cafe"]).query("metric == 'si_sdr'").copy()
    scores.loc[0, "value"] = LIMIT_DB
    overview = table_in(sections_of(scores)[0], "overview")
    assert list(overview["mean"]) == pytest.approx([5, 9 + WOBBLES[1:].mean()])


def test_analyze_keeps_the_same_parts_apart(tmp_path):
    planted().to_csv(tmp_path / "scores.csv", index=False)
    analysis = analyze(tmp_path / "scores.csv")
    means = {
        section.title: list(table_in(section, "means")["mean"].round(6)) for section in analysis.sections
    }
    assert means == {
        "si_sdr in noise": [5, 9],
        "si_sdr in quiet": [25],
        "sii in noise for N2": [0.5, 0.7],
        "sii in noise for N4": [0.4, 0.2],
        "sii in quiet for N2": [0.6, 0.8],
        "sii in quiet for N4": [0.5, 0.3],
    }


def test_a_clean_file_among_noisy_ones_is_left_out_of_every_condition(tmp_path):
    scores = planted().query("metric == 'si_sdr'").drop(columns=["speech", "noise", "snr_db", "listener"])
    scores.to_csv(tmp_path / "scores.csv", index=False)
    assert list(analyze(tmp_path / "scores.csv").table("means")["mean"]) == pytest.approx([5, 9])


def test_scores_that_are_all_at_the_limit_have_no_mean(tmp_path):
    scores = planted(["quiet"]).query("metric == 'si_sdr'").assign(value=LIMIT_DB)
    assert table_in(sections_of(scores)[0], "overview")["mean"].isna().all()
    scores.to_csv(tmp_path / "scores.csv", index=False)
    assert "limit of 100 dB" in analyze(tmp_path / "scores.csv", tmp_path / "out").report.read_text()


def test_a_limit_in_one_ear_or_behind_a_benefit_is_not_averaged_away():
    rows = pd.DataFrame(
        {"item": "a", "metric": ["sii_snr"] * 2 + ["sii_snr_benefit"] * 2, "value": [100.0, 10, 95, 5]}
    )
    assert list(scene_values(rows, ["item", "metric"])) == [LIMIT_DB] * 4


def test_agreement_has_quiet_and_each_other_audiogram_apart():
    scores = planted()
    ratings = pd.DataFrame(
        [
            (f"L{n}", item, name, score - n)
            for n, item in product(range(3), scores["item"].unique())
            for name, score in {"reference": 100, "unprocessed": 30, "wiener": 60}.items()
        ],
        columns=["listener", "item", "condition", "score"],
    )
    study = replace(STUDY, tests=(MushraResults("q", ratings, "quality", "reference", None, None),))
    points = table_in(agreement_section(ObjectiveResults(scores, MEASURES), study), "points")
    means = points[points["item"] == ""].groupby(["test", "metric"])["metric_value"].agg(list)
    assert means["q", "si_sdr"] == pytest.approx([5, 9])
    assert means["q in quiet", "si_sdr"] == pytest.approx([25])
    assert means["q", "sii for N4"] == pytest.approx([0.4, 0.2])


def test_the_analysis_knows_each_metric_as_it_declares_itself():
    for metric in METRICS.values():
        for name, row in metric.rows.items():
            assert measure_of(name, None).higher_is_better == row.higher_is_better
    assert {"snr", "si_sdr", "sii_snr", *METRICS["sii_snr"].rows} == set(LIMITED_METRICS)
    assert ratios.LIMIT_DB == LIMIT_DB
