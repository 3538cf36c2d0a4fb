"""What each condition does to test sounds, and whether its timing is what it declares."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from earbench.analysis.report.parts import Figure, Section, Table
from earbench.analysis.report.plots import measurement_plots as plots
from earbench.analysis.report.wording import NO_VALUE, joined, number
from earbench.analysis.results import Measurements
from earbench.analysis.sections import nerve
from earbench.wording import counted

_TOLERANCE_MS = 0.5
_ALIKE_DB = 0.2
_MOST_SERIES = 16

_FIGURES = {
    "gain": (
        plots.gain_plot,
        "Long-term gain in third octaves, for synthetic speech and for steady speech-shaped noise.",
    ),
    "input_output": (
        plots.input_output_plot,
        "Input/output curves, for tones that rise by 5 dB every 0.4 s.",
    ),
    "steps": (plots.steps_plot, "The output after a 2 kHz tone steps up or down, with the delay taken out."),
    "click": (
        plots.click_plot,
        "The response to a 0.1 ms click at 80 dB peSPL (0.28 Pa) in silence. Each panel has its own scale.",
    ),
    "modulation": (
        plots.modulation_plot,
        "Modulation transfer, for a {carrier_khz:g} kHz tone at 70 dB SPL that is modulated by 50%.",
    ),
    "polar": (
        plots.polar_plot,
        "Polar patterns of the left or only output, in dB re ahead (0°), seen from above. Faint tones go round "
        "while a steady noise holds the condition in one state.",
    ),
}
_TIMING_METHOD = (
    "Each condition’s delay was measured by cross-correlation with synthetic speech. Its look-ahead is the "
    "longest time by which a change of the input showed in the output beforehand, down to 100 dB below its peak. "
    "In a chain, the look-aheads of the steps were measured one by one and added."
)
_RESPONSES_METHOD = (
    "Attack and release times follow ANSI S3.22: after a 2 kHz tone stepped between 55 and 90 dB SPL, the time "
    "until the output stayed within 3 and 4 dB of its final level."
)
_POLAR_METHOD = "Polar patterns were measured by signal cancellation (Wu and Bentler 2007)."


def measurements_section(measured: Measurements) -> Section:
    tables, timing = measured.tables, measured.tables["timing"]
    blocks: list[Table | Figure] = [_timing_table(timing)]
    names = _series_names(tables)
    for kind, (draw, caption) in _FIGURES.items():
        if kind not in tables:
            continue
        rows = tables[kind].merge(names, on=["condition", "channel"])
        if kind == "polar":
            first = tables[kind].groupby("condition")["channel"].transform("first")
            rows = tables[kind][tables[kind]["channel"] == first].assign(series=lambda own: own["condition"])
        if kind == "steps":
            blocks.append(_attack_release_table(tables[kind], names))
        shown = rows["series"].unique()
        caption = caption.format(carrier_khz=rows.iloc[0].get("carrier_hz", 0) / 1000)
        if len(shown) > _MOST_SERIES:
            caption += f" The first {_MOST_SERIES} are drawn; {kind}.csv holds all."
        drawing = draw(rows[rows["series"].isin(shown[:_MOST_SERIES])])
        blocks += [Figure(kind, drawing, caption, main=True), Table(kind, tables[kind])]
    blocks += nerve.probe_blocks(tables, measured.ear)
    done = int(timing["delay_ms"].notna().sum())
    methods = [
        _TIMING_METHOD,
        *[_RESPONSES_METHOD] * ("steps" in tables),
        *[_POLAR_METHOD] * ("polar" in tables),
        *[nerve.METHOD] * ("nerve" in tables),
    ]
    return Section(
        "Measurements",
        summary=f"{counted(done, 'condition')} {'was' if done == 1 else 'were'} measured {measured.setting}",
        cautions=list(timing_cautions(timing)),
        blocks=blocks,
        methods=[" ".join(methods)] if done else [],
    )


def timing_findings(timing: pd.DataFrame) -> Iterator[str]:
    row: Any
    for row in timing.itertuples():
        if row.not_measurable:
            yield f"{row.condition} was not measured. {row.not_measurable}"
        elif math.isfinite(row.delay_ms):
            ahead = (
                f"a look-ahead of {_milliseconds(row.look_ahead_ms)} ms"
                if row.look_ahead_ms
                else "no look-ahead"
            )
            if math.isnan(row.look_ahead_ms):
                ahead = "output too random to show its look-ahead"
            yield f"{row.condition} has a delay of {_milliseconds(row.delay_ms)} ms and {ahead}."


def timing_cautions(timing: pd.DataFrame) -> Iterator[str]:
    row: Any
    for row in timing.itertuples():
        if row.problem:
            yield f"A measurement of {row.condition} failed. {row.problem}"
        if abs(row.delay_ms - row.declared_delay_ms) > _TOLERANCE_MS:
            yield (
                f"{row.condition} declares a delay of {number(row.declared_delay_ms, 1)} ms, "
                f"but has {number(row.delay_ms, 1)} ms."
            )
        if row.look_ahead_ms == math.inf:
            yield f"{row.condition} looks more than a second ahead, so it cannot run in real time."
        elif row.look_ahead_ms > _TOLERANCE_MS:
            yield (
                f"{row.condition} looks {number(row.look_ahead_ms, 1)} ms ahead. In real time its delay would be "
                f"{number(row.latency_ms, 1)} ms, not {number(row.delay_ms, 1)} ms."
            )


def _milliseconds(time_ms: float) -> str:
    return "over 1000" if time_ms == math.inf else number(time_ms, 1)


def _timing_table(timing: pd.DataFrame) -> Table:
    headings = {
        "declared_delay_ms": "Declared delay (ms)",
        "delay_ms": "Delay (ms)",
        "look_ahead_ms": "Look-ahead (ms)",
        "latency_ms": "In real time (ms)",
    }
    shown = pd.DataFrame({"Condition": timing["condition"]})
    for column, heading in headings.items():
        shown[heading] = timing[column].map(_milliseconds)
    notes = ["In real time: delay plus look-ahead, without the time to compute."]
    for reason, rows in timing[timing["not_measurable"] != ""].groupby("not_measurable", sort=False):
        notes.append(f"Not measured: {joined(rows['condition'])}. {reason}")
    random = timing.loc[timing["delay_ms"].notna() & timing["look_ahead_ms"].isna(), "condition"]
    if len(random):
        notes.append(f"The output of {joined(random)} differs too much between runs to show its look-ahead.")
    return Table("timing", timing, "Delay and look-ahead", shown, note=" ".join(notes))


def _attack_release_table(steps: pd.DataFrame, names: pd.DataFrame) -> Table:
    each = steps.drop_duplicates(["condition", "channel", "step"])
    attack, release = (
        each.loc[each["step"] == step, ["condition", "channel", "settling_ms"]].rename(
            columns={"settling_ms": f"{step}_ms"}
        )
        for step in ("attack", "release")
    )
    table = attack.merge(release)
    named = table.merge(names)
    shown = pd.DataFrame({"Condition": named["series"]})
    for step in ("attack", "release"):
        shown[f"{step.capitalize()} (ms)"] = named[f"{step}_ms"].map(lambda ms: number(ms, 0))
    note = "Noise reduction takes a steady tone for noise, so its times are those of its noise estimate."
    if named.isna().any(axis=None):
        note += f" {NO_VALUE}: the output had not settled after 16 s."
    return Table("attack_release", table, "Attack and release after ANSI S3.22", shown, note=note, main=True)


def _series_names(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """A condition's channels are shown apart only where their gains differ."""
    responses = [table for kind, table in tables.items() if kind != "timing"]
    rows = []
    for condition in tables["timing"]["condition"]:
        channels = list(
            dict.fromkeys(
                c for table in responses for c in table.loc[table["condition"] == condition, "channel"]
            )
        )
        if "gain" in tables and len(own := tables["gain"][tables["gain"]["condition"] == condition]):
            spread_db = own.groupby(["sound", "input_db_spl", "frequency_hz"])["gain_db"].agg(["min", "max"])
            if (spread_db["max"] - spread_db["min"]).max() < _ALIKE_DB:
                channels = channels[:1]
        rows += [(condition, c, f"{condition}, {c}" if len(channels) > 1 else condition) for c in channels]
    return pd.DataFrame(rows, columns=["condition", "channel", "series"])
