"""The report on how closely the EEG tracks each part of a scene."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy

from earbench.analysis.report.parts import Figure, Finding, Section, Table
from earbench.analysis.report.plots.physiology_plots import (
    Panel,
    curves_plot,
    listener_lines_plot,
    mean_curves,
)
from earbench.analysis.report.wording import number, p_statement, t_statement
from earbench.analysis.results import Measure, Outcome, StudyResults, TestResults
from earbench.analysis.sections.conditions import in_study_order
from earbench.analysis.sections.listener_design import listener_noun
from earbench.analysis.sections.recorded import FIGURE_KEY, listener_means, with_losses, with_outcomes
from earbench.analysis.statistics.comparison import ALPHA
from earbench.wording import counted

# Each stream in the window that Andersen et al. (2021) took for it. Only of the target is more surely better.
_WINDOWS = {"scene": "early", "foreground": "early", "target": "late", "masker": "late"}
_USUAL_CHANNELS = ("fcz", "cz", "fz")


@dataclass(frozen=True)
class TrackingResults(TestResults):
    """The tables `eeg_trials`, `eeg_tracking` and `eeg_responses` of the export. The last two may be None."""

    test: str
    trials: pd.DataFrame
    tracking: pd.DataFrame | None
    responses: pd.DataFrame | None

    def outcomes(self, study: StudyResults) -> list[Outcome]:
        if self.tracking is None:
            return []
        rows = self.tracking.assign(condition=in_study_order(self.tracking["condition"], study))
        return [
            Outcome(
                f"{self.name}_{stream}",
                rows[(rows["stream"] == stream) & (rows["window"] == window)].rename(columns={"r": "value"}),
                Measure(f"{window} tracking of the {stream}", "", True if stream == "target" else None),
                by_trial=True,
            )
            for stream, window in _WINDOWS.items()
        ]

    def sections(self, study: StudyResults) -> list[Section]:
        trials = self.trials.assign(condition=in_study_order(self.trials["condition"], study))
        section = with_losses(f"EEG tracking: {self.test}", trials, study)
        if self.tracking is None or self.responses is None:
            return [section]
        outcomes = dict(zip(_WINDOWS, self.outcomes(study), strict=True))
        section = with_outcomes(section, outcomes, study)
        standings = {each.measure: each for each in section.standings}
        panels = [
            Panel(
                f"{stream.capitalize()}, {_WINDOWS[stream]} window",
                listener_means(outcome),
                standings.get(outcome.measure),
                float(_by_chance(outcome.table, ["listener", "condition"])["limit"].mean()),
            )
            for stream, outcome in outcomes.items()
        ]
        drawing, marks = listener_lines_plot(panels, "Tracking (r)")
        caption = (
            f"How well each envelope was rebuilt from the EEG, as in Figure 13 of Andersen et al. (2021). {FIGURE_KEY} "
            f"By chance, a listener’s mean in one condition lies above the dotted line in up to 5% of cases. {marks}"
        )
        finding, decoded = _decoding(trials[trials["problem"] == ""], study)
        blocks: list[Table | Figure] = [
            Figure("tracking", drawing, caption.strip()),
            _chance_table(self.tracking),
            *_responses(self.responses.assign(condition=in_study_order(self.responses["condition"], study))),
            *decoded,
            *section.blocks,
            Table("tracking", self.tracking),
        ]
        summary = f"{section.summary} Tracking is Pearson’s r between a real and a rebuilt envelope."
        cautions = section.cautions + _chance_cautions(outcomes["target"].table, study)
        return [
            replace(
                section,
                summary=summary,
                findings=[finding, *section.findings],
                cautions=cautions,
                blocks=blocks,
            )
        ]


def _by_chance(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """For each mean over trials: what chance gives, and the `limit` that it passes in up to 5% of cases.

    Any two trials train each other's decoders, and so are lucky together. That can double the variance of their mean.
    """
    found = rows.assign(variance=2 * rows["chance_sd"] ** 2).groupby(keys, observed=True, sort=False)
    means = found.agg(
        trials=("variance", "size"), chance_r=("chance_r", "mean"), variance=("variance", "mean")
    )
    return means.assign(
        limit=means["chance_r"]
        + scipy.stats.norm.isf(ALPHA) * np.sqrt(means.pop("variance") / means["trials"])
    )


def _chance_table(tracking: pd.DataFrame) -> Table:
    keys = ["window", "stream", "listener"]
    own = _by_chance(tracking, keys).assign(r=tracking.groupby(keys)["r"].mean())
    data = (
        own.assign(above=own["r"] > own["limit"])
        .groupby(keys[:2], sort=False)
        .agg(
            r=("r", "mean"),
            chance_r=("chance_r", "mean"),
            limit=("limit", "mean"),
            above=("above", "sum"),
            n=("r", "size"),
        )
        .reset_index()
    )
    shown = pd.DataFrame(
        {
            "Window": data["window"],
            "Stream": data["stream"],
            "Mean r": [number(each, 3) for each in data["r"]],
            "Limit of chance": [number(each, 3) for each in data["limit"]],
            "Listeners above it": [f"{row.above} of {row.n}" for row in data.itertuples()],
        }
    )
    note = (
        "By chance, up to 5% of listeners would have a mean above their own limit. These means are over all "
        "conditions. With more trials they stray less, so the limit is lower than the figure’s dotted line, which "
        "is for one condition."
    )
    return Table("chance", data, "Tracking against chance", shown, 2, note=note)


def _chance_cautions(target: pd.DataFrame, study: StudyResults) -> list[str]:
    own = _by_chance(target, ["listener"])
    above = int((target.groupby("listener")["value"].mean().reindex(own.index) > own["limit"]).sum())
    return [
        f"The target’s late tracking is above chance in only {above} of {counted(len(own), listener_noun(study))}. "
        "Check the channels, the reference and the delays, and that there are enough trials."
    ] * (2 * above < len(own))


def _decoding(trials: pd.DataFrame, study: StudyResults) -> tuple[Finding, list[Table]]:
    trials, tables = trials.astype({"decoded": bool}), []
    for key in ("condition", "listener"):
        data = trials.groupby(key, observed=True)["decoded"].agg(decoded="sum", trials="size").reset_index()
        data["percent"] = 100 * data["decoded"] / data["trials"]
        shown = data.set_axis([key.capitalize(), "Decoded", "Trials", "Decoded (%)"], axis=1)
        shown["Decoded (%)"] = [number(each, 0) for each in data["percent"]]
        note = "A trial is decoded if the target’s late decoder rebuilds the target better than the masker."
        tables.append(
            Table(f"decoding_by_{key}", data, f"Attention decoded, by {key}", shown, note=note, folded=True)
        )
    shares, evidence = data["percent"], ""
    if shares.nunique() > 1:
        test = scipy.stats.ttest_1samp(shares, 50)
        evidence = (
            f"{shares.min():.0f} to {shares.max():.0f}% by listener, {t_statement(test.statistic, test.df)}, "
        )
        evidence += p_statement(test.pvalue)
    text = (
        f"The EEG told which talker was followed in {shares.mean():.0f}% of trials, where guessing gives 50%."
    )
    return Finding(text, evidence, headline=True), tables


def _responses(responses: pd.DataFrame) -> list[Table | Figure]:
    """At one of the channels that most listeners have: a usual one, or else the one with the largest response."""
    responses = responses.assign(key=responses["channel"].str.casefold())
    counts = responses.groupby("key")["listener"].nunique()
    common = counts.index[counts >= 0.9 * counts.max()]
    curves = responses[responses["stream"] == "target"].groupby(["key", "lag_ms"])["weight"].mean()
    key = next(
        (name for name in _USUAL_CHANNELS if name in common), curves.groupby("key").std()[common].idxmax()
    )
    rows = responses[responses["key"] == key]
    panels = {
        str(stream): mean_curves(own, "lag_ms", "weight")
        for stream, own in rows.groupby("stream", sort=False)
    }
    channel = rows["channel"].iloc[0] + ", where they are largest" * (key not in _USUAL_CHANNELS)
    caption = (
        f"Response functions at {channel}: the EEG’s response to each talker’s envelope, from a forward model. Lines "
        "are means over listeners, and bands their 95% intervals."
    )
    drawing = curves_plot(
        {name.capitalize(): own for name, own in panels.items()}, "Lag (ms)", "Weight (arbitrary units)"
    )
    data = pd.concat(panels, names=["stream"]).reset_index("stream").rename(columns={"time": "lag_ms"})
    return [Figure("response_functions", drawing, caption, main=True), Table("response_functions", data)]
