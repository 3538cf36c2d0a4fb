"""Real delay, and look-ahead: how far into the future the output reaches for its input."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from earbench.errors import EarbenchError
from earbench.evaluation.measurement import sounds
from earbench.evaluation.measurement.bench import Bench
from earbench.stimuli.alignment import find_delay
from earbench.stimuli.output_timing import has_exact_delay
from earbench.stimuli.signal import Signal

_DURATION_S = 2.3
# Unevenly spaced, so that they fall at different places in blocks of any usual length.
_CHANGES_S = (1.5031, 1.6117, 1.7549)
_MOST_LOOK_AHEAD_S = 1.0
_LONGEST_BLOCK_S = 0.128
_SPEECH_DB_SPL, _CHANGED_DB_SPL = 65, 80
# As shares of the output's peak.
_NOTICEABLE, _MOST_ROUNDING, _MOST_RANDOM = 1e-5, 1e-3, 0.05


def timing(bench: Bench) -> dict[str, float]:
    """`delay_ms`, and `look_ahead_ms`: infinite past a second, and NaN where the output is too random to tell.

    A chain's look-ahead is the sum of its steps'. Measured as a whole, one step's delay would hide another's
    look-ahead, though in real time that step cannot begin before its input exists.
    """
    chain = bench.condition.chain
    unknown = [at for at, step in enumerate(chain) if not (step.causal and has_exact_delay([step]))]
    whole = _timing_as_one(bench)
    if len(chain) == 1 or not unknown:
        return whole
    return whole | {
        "look_ahead_ms": sum(_timing_as_one(_step_alone(bench, at))["look_ahead_ms"] for at in unknown)
    }


def _step_alone(bench: Bench, at: int) -> Bench:
    """A bench for one step, with as many channels as the steps before it deliver."""
    condition = bench.condition
    alone = replace(bench, condition=replace(condition, chain=condition.chain[at : at + 1]))
    if not at:
        return alone
    before = replace(bench, condition=replace(condition, chain=condition.chain[:at]))
    count = len(before.respond(sounds.speech(_SPEECH_DB_SPL, bench.rate_hz)[: bench.rate_hz]).channels)
    keeps_microphones = condition.all_microphones and all(step.foreign for step in condition.chain[:at])
    return replace(alone, channel_count=count, head=bench.head if keeps_microphones else None)


def _timing_as_one(bench: Bench) -> dict[str, float]:
    sound = sounds.speech(_SPEECH_DB_SPL, bench.rate_hz)[: bench.samples(_DURATION_S)]
    received = bench.from_ahead(sound)
    output = bench.process(received)
    peak = np.abs(output.pascals).max()
    if peak == 0:
        raise EarbenchError("Its output for speech is silent.")
    delay = find_delay(reference=Signal(sound, bench.rate_hz), processed=output)
    randomness = np.abs(bench.process(received).pascals - output.pascals).max()
    # Output that was saved as integers may flip by one step.
    step = min(np.diff(np.unique(output.pascals)).min(initial=peak), _MOST_ROUNDING * peak)
    noticeable = max(_NOTICEABLE * peak, 1.5 * step, 2 * randomness)
    loud = np.stack(
        [sounds.noise(len(sound), _CHANGED_DB_SPL, bench.rate_hz, str(row)) for row in range(len(received))]
    )

    def first_changed(change: int) -> int:
        changed = bench.process(np.c_[received[:, :change], loud[:, change:]]).pascals
        differences = np.abs(changed - output.pascals).max(axis=0)
        # One transform of the whole signal spreads its rounding errors over all of it.
        rounding = differences[: change - bench.samples(_MOST_LOOK_AHEAD_S)].max()
        differs = differences > max(noticeable, min(4 * rounding, _MOST_ROUNDING * peak))
        return int(np.argmax(differs)) if differs.any() else len(sound)

    look_ahead = _look_ahead(bench, first_changed) if randomness < _MOST_RANDOM * peak else np.nan
    return {"delay_ms": 1000 * delay / bench.rate_hz, "look_ahead_ms": 1000 * look_ahead / bench.rate_hz}


def _look_ahead(bench: Bench, first_changed: Callable[[int], int]) -> float:
    """In samples. `first_changed` gives the first output sample that differs when the input does from some time on."""
    found = []
    for change in map(bench.samples, _CHANGES_S):
        first = first_changed(change)
        if change - first > bench.samples(_MOST_LOOK_AHEAD_S):
            return np.inf
        # That sample begins a block, and may need later input than the change that showed it.
        if first < change or (first < bench.samples(_DURATION_S) - 1 and first_changed(first + 1) <= first):
            found.append((max(change, first + 1), first))
    if not found:
        return 0
    needed, first = max(found, key=lambda pair: pair[0] - pair[1])
    later = range(needed, needed + bench.samples(_LONGEST_BLOCK_S))
    free = bisect_left(later, True, lo=1, key=lambda change: first_changed(change) > first)
    return later[free - 1] - first
