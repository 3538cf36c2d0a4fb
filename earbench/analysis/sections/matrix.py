"""The report on a matrix-sentence test."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from earbench.analysis.report.parts import Figure, Section, Table
from earbench.analysis.report.plots.matrix_plots import (
    LEAST_SENTENCES_PER_POINT,
    TRACK,
    psychometric_plot,
    track_plot,
)
from earbench.analysis.report.tables.comparison_tables import anova_table
from earbench.analysis.report.wording import effect_name, joined, number, titled
from earbench.analysis.results import Measure, Outcome, StudyResults, TestResults
from earbench.analysis.sections.conditions import ConditionComparison, compare_conditions, in_study_order
from earbench.analysis.sections.listener_design import (
    groups_of,
    listener_design,
    listener_noun,
    pairs_sentence,
)
from earbench.analysis.statistics.cells import levels_of
from earbench.analysis.statistics.comparison import ALPHA
from earbench.errors import listing
from earbench.wording import counted

_SRT = Measure("SRT", "dB", higher_is_better=False)
_METHODS = (
    "Speech reception thresholds (SRTs) were analysed without the training tracks, with the listener as the "
    "unit. Any track that hit a cap or did not converge was left out of the "
    "main analysis, which was then repeated with it."
)


@dataclass(frozen=True)
class MatrixResults(TestResults):
    """One matrix-sentence test.

    `srt` has a row per finished track: `listener, condition, track, srt_db, guess_rate, training, converged,
    hit_cap, slope_per_db, target, response, scoring, flagged_srt_db`. `srt_db` is the SNR of `target`
    intelligibility. `converged` is false for a track that hit a cap or has no sound estimate, whose figure is
    `flagged_srt_db`. `trials` has `listener, condition, track,
    trial, snr_db, words_correct, words_total, training, stimulus_hash`.
    """

    srt: pd.DataFrame
    trials: pd.DataFrame

    def outcomes(self, study: StudyResults) -> list[Outcome]:
        """No training, no track that is flagged, and one format."""
        tracks = _with_flags(self.srt).query("not training")
        tracks = _one_format(tracks)[0].query("not flagged") if len(tracks) else tracks
        return [Outcome(self.name, tracks[["listener", "condition"]].assign(value=tracks["srt_db"]), _SRT)]

    def sections(self, study: StudyResults) -> list[Section]:
        return [matrix_section(self, study)]


def matrix_section(test: MatrixResults, study: StudyResults) -> Section:
    files = [Table("srt", test.srt, "Every track"), Table("matrix_trials", test.trials)]
    section = Section(titled("Speech in noise", test.name), label=study.listener_label, blocks=[*files])
    if test.srt.empty:
        return replace(section, cautions=["Nobody has finished a track of this test yet."])
    tracks = _with_flags(test.srt).assign(group=groups_of(test.srt["listener"], study).astype(str))
    section = replace(
        section,
        blocks=[
            *_track_figure(test.trials, tracks, study),
            *_training_table(tracks[tracks["training"]]),
            replace(files[0], shown=_shown(tracks), text_columns=4, folded=True),
            files[1],
        ],
    )
    if tracks["training"].all():
        return replace(
            section, cautions=["Only training tracks are finished, so there is no SRT to compare."]
        )

    tested, cautions = _one_format(tracks[~tracks["training"]])
    design = listener_design(study, "srt_db")
    sound = tested.assign(srt_db=tested["srt_db"].mask(tested["flagged"]))
    comparison = compare_conditions(sound, study, design, "tukey")
    tables = comparison.tables(_SRT)
    if tested["flagged"].any():
        with_flagged = compare_conditions(tested, study, design, "tukey")
        cautions.append(_flagged_caution(tested, comparison, with_flagged))
        anova = anova_table(with_flagged.main, "anova_with_flagged")
        tables.append(replace(anova, caption=f"{anova.caption}, with the flagged tracks", folded=True))
    analysed = tested[~tested["flagged"] & tested["listener"].isin(comparison.by_condition.cells.subjects)]
    first = tested.iloc[0]
    scored = "items are wholly right" if first["scoring"] == "whole" else "words are understood"
    return replace(
        section,
        summary=(
            f"{counted(tested['listener'].nunique(), listener_noun(study))} finished "
            f"{counted(len(tested), 'adaptive track')} ({first['response']} set), not counting "
            f"{counted(tracks['training'].sum(), 'training track')}. The speech reception threshold (SRT) is "
            f"the SNR at which {first['target']:.0%} of {scored}: lower is better."
        ),
        findings=comparison.findings(_SRT),
        cautions=[*cautions, *comparison.cautions],
        blocks=[
            *comparison.main_figures(_SRT, "srt"),
            *_psychometric_figure(analysed, test.trials, study),
            *section.blocks[:-2],
            *tables,
            *section.blocks[-2:],
        ],
        methods=[_METHODS + pairs_sentence(comparison.main.contrasts), *comparison.methods],
        standings=comparison.standings(_SRT),
    )


def _with_flags(srt: pd.DataFrame) -> pd.DataFrame:
    tracks = srt.astype({"srt_db": float, "training": bool, "converged": bool, "hit_cap": bool})
    tracks["srt_db"] = tracks["srt_db"].fillna(tracks["flagged_srt_db"].astype(float))
    return tracks.assign(flagged=~tracks["converged"] | tracks["hit_cap"] | ~np.isfinite(tracks["srt_db"]))


def _one_format(tracks: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """SRTs for different targets, or from open and closed sets, are never pooled."""
    formats = tracks["response"].astype(str) + tracks["target"].map(" set, {:.0%}".format)
    formats += tracks["scoring"].map({"words": "", "whole": ", scored whole"})
    usual = formats.mode()[0]
    if (formats == usual).all():
        return tracks, []
    caution = (
        f"Only the commonest format ({usual}) is analysed, because SRTs of other formats are not comparable. "
        f"Left out: {_named(tracks[formats != usual], formats)}."
    )
    return tracks[formats == usual], [caution]


def _flagged_caution(
    tested: pd.DataFrame, main: ConditionComparison, with_flagged: ConditionComparison
) -> str:
    flagged = tested[tested["flagged"]]
    text = (
        f"Flagged and left out of the analysis: {len(flagged)} of {counted(len(tested), 'track')}: "
        f"{_named(flagged, _status(flagged))}."
    )
    without, included = (
        {row.factors: row.p_reported < ALPHA for row in each.main.anova.dropna(subset="F").itertuples()}
        for each in (main, with_flagged)
    )
    if not without or not included or not np.isfinite(flagged["srt_db"]).any():
        return text
    changed = [
        f"{effect_name(effect)} becomes {'clear' if is_clear else 'unclear'}"
        for effect, is_clear in included.items()
        if without.get(effect, False) != is_clear
    ]
    outcome = joined(changed) if changed else "the same effects are clear"
    return f"{text} With their estimates counted, {outcome}."


def _named(tracks: pd.DataFrame, why: pd.Series) -> str:
    names = (
        f"{row.listener} ({row.condition}, track {row.track}: {why[row.Index]})"
        for row in tracks.itertuples()
    )
    return listing(names, most=6)


def _status(tracks: pd.DataFrame) -> pd.Series:
    status = np.select([tracks["hit_cap"], tracks["flagged"]], ["hit a cap", "did not converge"], "")
    return pd.Series(status, tracks.index)


def _shown(tracks: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Listener": tracks["listener"],
            "Condition": tracks["condition"],
            "Kind": np.where(tracks["training"], "training", "test"),
            "Flag": _status(tracks),
            "Track": tracks["track"],
            "SRT (dB)": tracks["srt_db"].map(lambda srt_db: number(srt_db, 1)),
            "Slope (%/dB)": tracks["slope_per_db"].astype(float).map(lambda slope: number(100 * slope, 1)),
        }
    )


def _training_table(training: pd.DataFrame) -> list[Table]:
    if training.empty:
        return []
    lists = training["srt_db"].mask(training["flagged"]).groupby(training.groupby("listener").cumcount() + 1)
    table = lists.agg(n="count", n_flagged=lambda srt: srt.isna().sum(), mean_srt_db="mean", sd_db="std")
    table = table.rename_axis("training_list").reset_index()
    shown = table.set_axis(["Training list", "Tracks", "Flagged tracks", "Mean SRT (dB)", "SD (dB)"], axis=1)
    shown[shown.columns[3:]] = shown[shown.columns[3:]].map(lambda level: number(level, 1))
    return [Table("training", table, "Training, which is not in the analysis", shown)]


def _orders(frame: pd.DataFrame, study: StudyResults) -> tuple[list[str], list[str]]:
    return levels_of(in_study_order(frame["condition"], study)), levels_of(
        groups_of(frame["listener"], study)
    )


def _track_figure(trials: pd.DataFrame, tracks: pd.DataFrame, study: StudyResults) -> list[Figure]:
    if trials.empty:
        return []
    trials = trials.astype({"training": bool})[[*TRACK, "trial", "snr_db"]]
    trials = trials.merge(tracks[[*TRACK, "group", "flagged"]], on=TRACK)
    caption = "Adaptive tracks: the SNR of each trial as it was played, one line per finished track."
    return [Figure("tracks", track_plot(trials, *_orders(trials, study)), caption)]


def _psychometric_figure(tracks: pd.DataFrame, trials: pd.DataFrame, study: StudyResults) -> list[Figure]:
    if tracks.empty or trials.empty:
        return []
    caption = (
        "Psychometric functions, corrected for guessing, and fitted after each track was shifted to its "
        "condition’s mean SRT. Marks are the answers in 1 dB steps, of at least "
        f"{LEAST_SENTENCES_PER_POINT} trials each."
    )
    drawing = psychometric_plot(tracks, trials.astype({"training": bool}), *_orders(tracks, study))
    return [Figure("psychometric", drawing, caption)]
