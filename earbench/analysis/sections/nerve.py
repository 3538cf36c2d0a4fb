"""The model of the auditory nerve in a report: its responses to test sounds, and its errors by phoneme class."""

from collections.abc import Sequence

import pandas as pd

from earbench.analysis.report.parts import Figure, Table
from earbench.analysis.report.plots.nerve_plots import PROBE_TITLES, neurogram_plot, phoneme_plot, probes_plot
from earbench.analysis.report.wording import NO_VALUE, number
from earbench.analysis.sections.metric_analysis import MetricAnalysis

BY_CLASS = {
    f"nrmse_{name}": f"{name.capitalize()}s"
    for name in ("vowel", "stop", "affricate", "fricative", "nasal", "approximant")
}
OUTPUT_LEVEL = "nrmse_output_db_spl"
METHOD = (
    "Responses of the auditory nerve come from a model: CARFAC (Lyon 2017) with fibres of high, medium and low "
    "spontaneous rate. The population response is the sum over its channels from 112 Hz to 12 kHz. NRMSE is the "
    "root-mean-square difference from a normal ear’s response to the original sound, in percent of that "
    "response’s maximum."
)
_MOST_CONDITIONS_DRAWN, _MOST_AUDIOGRAMS_DRAWN = 10, 9
_LOUDNESS_NOTE = "A louder output can lower the NRMSE, so read each value with its level."


def probe_blocks(tables: dict[str, pd.DataFrame], ear: str) -> list[Table | Figure]:
    """`ear` describes the impaired one."""
    if "nerve" not in tables or "neurogram" not in tables:
        return []
    responses, neurograms = tables["nerve"], tables["neurogram"]
    drawn = neurograms["condition"].unique()[:_MOST_CONDITIONS_DRAWN]
    whose = f"The unaided and the aided ear have {ear}."
    if len(drawn) < neurograms["condition"].nunique():
        whose += f" The first {len(drawn)} conditions are drawn."
    probes = (
        "The modelled nerve’s response, with each delay taken out, to a click at 80 dB peSPL; to a 2 kHz tone that "
        "steps from 50 to 75 dB SPL for 100 ms; and to a tone at 70 dB SPL that is fully modulated at 120 Hz."
    )
    return [
        Figure(
            "nerve",
            probes_plot(responses[responses["condition"].isin(drawn)]),
            f"{probes} {whose}",
            main=True,
        ),
        Table("nerve", responses),
        Figure(
            "neurogram",
            neurogram_plot(neurograms[neurograms["condition"].isin(drawn)]),
            f"Neurograms of synthetic speech at 70 dB SPL: the rate of all fibres in each channel. {whose}",
            main=True,
        ),
        Table("neurogram", neurograms),
        _probe_errors(responses),
    ]


def _probe_errors(responses: pd.DataFrame) -> Table:
    columns = ["condition", "probe", "unaided_nrmse", "unaided_db_spl", "aided_nrmse", "aided_db_spl"]
    errors = responses[columns].drop_duplicates(["condition", "probe"])
    shown = {"Ear": ["Unaided", *(f"With {name}" for name in errors["condition"].unique())]}
    for probe, rows in errors.groupby("probe", sort=False):
        pairs = [rows[columns[2:4]].iloc[0], *rows[columns[4:]].to_numpy()]
        shown[PROBE_TITLES[str(probe)]] = [f"{number(nrmse, 1)} ({number(db, 0)} dB)" for nrmse, db in pairs]
    note = f"Lower is better. In brackets is the level at the ear in dB SPL, over the same time. {_LOUDNESS_NOTE}"
    return Table(
        "nerve_errors", errors, "NRMSE (%) of the nerve’s response", pd.DataFrame(shown), note=note, main=True
    )


def phoneme_blocks(metrics: Sequence[MetricAnalysis], conditions: list[str]) -> list[Table | Figure]:
    """The means that each class's own analysis rests on, side by side."""
    if not any(metric.name in BY_CLASS and len(metric.means) for metric in metrics):
        return []
    headings = {"nrmse": "All speech", **BY_CLASS, OUTPUT_LEVEL: "Output (dB SPL)"}
    means = pd.DataFrame(
        [
            (metric.audiogram, condition, name, mean, len(metric.comparison.by_condition.cells.subjects))
            for name in headings
            for metric in metrics
            if metric.name == name and metric.comparison
            for condition, mean in metric.means.items()
        ],
        columns=["listener", "condition", "metric", "mean", "n_recordings"],
    )
    places = pd.MultiIndex.from_product(
        [means["listener"].unique(), conditions], names=["Audiogram", "Condition"]
    )
    wide = means.pivot(index=["listener", "condition"], columns="metric", values="mean").reindex(places)
    shown = wide[[name for name in headings if name in wide]].map(
        lambda mean: number(mean, 1), na_action="ignore"
    )
    shown = shown.fillna(NO_VALUE).rename(columns=headings).reset_index()
    has_audiograms = any(shown["Audiogram"])
    shown["Audiogram"] = shown["Audiogram"].mask(shown["Audiogram"].duplicated(), "")
    table = Table(
        "phonemes",
        means,
        "NRMSE (%) by phoneme class",
        shown if has_audiograms else shown.drop(columns="Audiogram"),
        1 + has_audiograms,
        note=f"Lower is better. Each mean is over the recordings that hold the class. {_LOUDNESS_NOTE}",
        main=True,
    )
    if means["listener"].nunique() > _MOST_AUDIOGRAMS_DRAWN or len(conditions) > _MOST_CONDITIONS_DRAWN:
        return [table]
    errors = means[means["metric"] != OUTPUT_LEVEL].assign(phonemes=lambda own: own["metric"].map(headings))
    caption = (
        "Mean NRMSE of the nerve’s population response, by phoneme class. The table gives the output levels."
    )
    return [Figure("phonemes", phoneme_plot(errors, conditions), caption, main=True), table]
