"""Responses in time: to steps of level, to a click, and to modulated tones."""

import numpy as np
import pandas as pd
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from earbench.evaluation.measurement import sounds
from earbench.evaluation.measurement.bench import Bench
from earbench.evaluation.measurement.rows import by_channel, ratio_db, without_delay
from earbench.stimuli.processors.compressor import (
    ANSI_ATTACK_MARGIN_DB,
    ANSI_LOUD_DB_SPL,
    ANSI_RELEASE_MARGIN_DB,
    ANSI_SOFT_DB_SPL,
    ANSI_TONE_HZ,
)
from earbench.stimuli.processors.references import power_db_spl
from earbench.stimuli.signal import Samples

_HOLDS_S = (2.0, 16.0)  # the longer one only where the output has not settled
_GUARD_S = 0.1  # left out before the next step, which look-ahead may see coming
_ENVELOPE_S = 0.001
_SETTLED_DB = 0.3
_POINTS = 150

_CLICK_AT_S = 0.5
_BEFORE_CLICK_S, _AFTER_CLICK_S = 0.005, 0.012

_CARRIERS_HZ = (4000, 2000)
_CARRIER_DB_SPL, _DEPTH = 70, 0.5
_MODULATIONS_HZ = np.array([2, 4, 8, 16, 32, 64, 120])


def step_responses(bench: Bench, delay: int) -> pd.DataFrame:
    """The level after each step of ANSI S3.22, with `settling_ms`: the attack or release, NaN if it never settles."""
    for hold_s in _HOLDS_S:
        table = _steps(bench, delay, bench.samples(hold_s))
        if table["settling_ms"].notna().all():
            break
    return table


def _steps(bench: Bench, delay: int, hold: int) -> pd.DataFrame:
    levels_db_spl = np.repeat(
        [ANSI_SOFT_DB_SPL, ANSI_LOUD_DB_SPL, ANSI_SOFT_DB_SPL], [hold, hold, hold + abs(delay)]
    )
    output = bench.respond(sounds.tone(ANSI_TONE_HZ, levels_db_spl, bench.rate_hz))
    # Each level is that of the two cycles that follow, so that a system without memory has times of zero.
    power = sliding_window_view(without_delay(output, delay) ** 2, bench.samples(_ENVELOPE_S), axis=1).mean(
        axis=2
    )
    count = hold - bench.samples(_GUARD_S)
    shown = np.unique(np.geomspace(bench.samples(_ENVELOPE_S), count - 1, _POINTS).astype(int))
    tables = []
    for step, start, margin_db in (
        ("attack", hold, ANSI_ATTACK_MARGIN_DB),
        ("release", 2 * hold, ANSI_RELEASE_MARGIN_DB),
    ):
        after = power[:, start : start + count]
        earlier_db, final_db = (
            power_db_spl(part.mean(axis=1, keepdims=True)) for part in np.array_split(after, 10, axis=1)[7::2]
        )
        errors_db = power_db_spl(after) - final_db
        settling = np.max((np.abs(errors_db) > margin_db) * np.arange(1, count + 1), axis=1, keepdims=True)
        settled = (np.abs(final_db - earlier_db) < _SETTLED_DB) & (settling < 0.7 * count)
        tables.append(
            by_channel(
                output,
                step=step,
                time_ms=1000 * shown / bench.rate_hz,
                output_db_spl=errors_db[:, shown] + final_db,
                re_final_db=errors_db[:, shown],
                settling_ms=np.where(settled, 1000 * settling / bench.rate_hz, np.nan),
            )
        )
    return pd.concat(tables, ignore_index=True)


def click_response(bench: Bench, delay: int) -> pd.DataFrame:
    """The waveform for a click in silence, at time 0, with the delay left in."""
    start = bench.samples(_CLICK_AT_S)
    output = bench.respond(sounds.click(_CLICK_AT_S, 3 * _CLICK_AT_S, bench.rate_hz))
    first, last = (
        min(delay, 0) - bench.samples(_BEFORE_CLICK_S),
        max(delay, 0) + bench.samples(_AFTER_CLICK_S),
    )
    pascals = output.excerpt(start + first, start + last).pascals
    return by_channel(output, time_ms=1000 * np.arange(first, last) / bench.rate_hz, pascals=pascals)


def modulation_transfer(bench: Bench, delay: int) -> pd.DataFrame:
    """The depth of a sinusoidally modulated tone at the output, against that at the input."""
    carrier_hz = bench.carried(_CARRIERS_HZ)[0]
    second = bench.rate_hz
    phases = 2 * np.pi * _MODULATIONS_HZ[:, None] * np.arange(second) / second
    # A second for each rate, whose later half is read; one more second at each end lets the condition settle.
    envelope = 1 + _DEPTH * np.sin(phases[[0, *range(len(phases)), -1]]).ravel()
    output = bench.respond(
        envelope * sounds.tone(carrier_hz, np.full(len(envelope), _CARRIER_DB_SPL), second)
    )
    envelopes = np.abs(scipy.signal.hilbert(without_delay(output, delay))).reshape(
        len(output.channels), -1, second
    )
    read = slice(round(0.45 * second), round(0.45 * second) + second // 2)
    depth = _depth(envelopes[:, 1:-1, read], phases[:, read])
    return by_channel(
        output,
        carrier_hz=carrier_hz,
        modulation_hz=_MODULATIONS_HZ,
        depth=depth,
        transfer_db=ratio_db(depth**2, _DEPTH**2),
    )


def _depth(envelopes: Samples, phases: Samples) -> Samples:
    return 2 * np.abs(np.mean(envelopes * np.exp(-1j * phases), axis=2)) / (envelopes.mean(axis=2) + 1e-300)
