"""The nerve's response to test sounds: in a normal ear, and in an impaired one without and with a condition."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from earbench.evaluation.measurement import sounds
from earbench.evaluation.measurement.bench import Bench
from earbench.evaluation.measurement.rows import without_delay
from earbench.evaluation.nerve import POLES_HZ, POPULATION, RATE_HZ, Ear, NerveResponse
from earbench.stimuli.audiogram import Hearing
from earbench.stimuli.signal import Samples, Signal

_LEVEL_DB_SPL = 70
_SETTLING_S = 0.3
_TONE_S = 0.6
_STEP_HZ, _STEP_DB_SPL, _STEP_S = 2000, (50, 75), 0.1
_CARRIERS_HZ, _MODULATION_HZ = (4000, 2000), 120
_SPEECH_S = 2.4
_NEUROGRAM_FRAME = 256


def _click(bench: Bench) -> Samples:
    return sounds.click(_SETTLING_S, _TONE_S, bench.rate_hz)


def _step(bench: Bench) -> Samples:
    after_s = np.arange(bench.samples(_TONE_S)) / bench.rate_hz - _SETTLING_S
    levels_db_spl = np.where((after_s >= 0) & (after_s < _STEP_S), *_STEP_DB_SPL[::-1])
    return sounds.tone(_STEP_HZ, levels_db_spl, bench.rate_hz)


def _modulated(bench: Bench) -> Samples:
    count = bench.samples(_TONE_S)
    envelope = (1 - np.cos(2 * np.pi * _MODULATION_HZ * np.arange(count) / bench.rate_hz)) / np.sqrt(1.5)
    return envelope * sounds.tone(
        bench.carried(_CARRIERS_HZ)[0], np.full(count, _LEVEL_DB_SPL), bench.rate_hz
    )


def _speech(bench: Bench) -> Samples:
    return sounds.speech(_LEVEL_DB_SPL, bench.rate_hz)[: bench.samples(_SPEECH_S)]


class _Probe(NamedTuple):
    """`shown_ms` counts from the end of the settling time. Each point is the mean of `frame` samples."""

    sound: Callable[[Bench], Samples]
    shown_ms: tuple[int, int]
    frame: int


_PROBES = {
    "click": _Probe(_click, (-2, 12), 2),
    "step": _Probe(_step, (-30, 200), 32),
    "modulated": _Probe(_modulated, (200, 225), 8),
    "speech": _Probe(_speech, (0, 1600), _NEUROGRAM_FRAME),
}


def side_of(bench: Bench) -> str:
    """The ear that hears the condition's first channel."""
    return next(filter(None, (getattr(step, "ear", None) for step in bench.condition.chain)), "left")


def population_responses(hearing: Hearing, bench: Bench, delay: int) -> pd.DataFrame:
    """Spikes/s for each probe and ear. Over the same stretch: each impaired ear's NRMSE, and its sound's level."""
    tables = []
    for name, probe in _PROBES.items():
        responses, played = _heard(hearing, bench, delay, name)
        start, stop = (round((_SETTLING_S + ms / 1000) * RATE_HZ) for ms in probe.shown_ms)
        rates = {ear: response.population[start:stop].astype(float) for ear, response in responses.items()}
        normal = rates["normal"]
        stretch = [bench.samples(sample / RATE_HZ) for sample in (start, stop)]
        times_ms = probe.shown_ms[0] + (np.arange(stop - start) + 0.5) * 1000 / RATE_HZ
        columns = {"time_ms": times_ms} | rates
        table = pd.DataFrame(
            {key: values.reshape(-1, probe.frame).mean(axis=1) for key, values in columns.items()}
        )
        for ear in ("unaided", "aided"):
            table[f"{ear}_nrmse"] = 100 * np.sqrt(np.mean((rates[ear] - normal) ** 2)) / normal.max()
            table[f"{ear}_db_spl"] = max(played[ear].excerpt(*stretch).level_db_spl, 0)
        table.insert(0, "probe", name)
        tables.append(table)
    return _labelled(pd.concat(tables, ignore_index=True), played["aided"])


def neurograms(hearing: Hearing, bench: Bench, delay: int) -> pd.DataFrame:
    """Spikes/s for speech in each channel and ear, to a tenth."""
    responses, played = _heard(hearing, bench, delay, "speech")
    frame_ms = 1000 * _NEUROGRAM_FRAME / RATE_HZ
    times_ms = (np.arange(len(responses["normal"].neurogram)) + 0.5) * frame_ms - 1000 * _SETTLING_S
    is_shown = (times_ms >= _PROBES["speech"].shown_ms[0]) & (times_ms < _PROBES["speech"].shown_ms[1])
    grid = pd.MultiIndex.from_product(
        [times_ms[is_shown], POLES_HZ[POPULATION].round()], names=["time_ms", "pole_hz"]
    )
    rates = {
        ear: own.neurogram[is_shown, POPULATION].astype(float).ravel().round(1)
        for ear, own in responses.items()
    }
    return _labelled(pd.DataFrame(rates, grid).reset_index(), played["aided"])


def _labelled(table: pd.DataFrame, output: Signal) -> pd.DataFrame:
    return table.assign(channel=output.channels[0])[["channel", *table.columns]]


def _heard(
    hearing: Hearing, bench: Bench, delay: int, probe: str
) -> tuple[dict[str, NerveResponse], dict[str, Signal]]:
    """Each ear's response, and its sound."""
    sound = _PROBES[probe].sound(bench)
    whole = bench.respond(np.r_[sound, np.zeros(abs(delay))])
    output = Signal(without_delay(whole, delay)[0, : len(sound)], bench.rate_hz, whole.channels[:1])
    impaired, original = Ear(hearing.ears[side_of(bench)], hearing.fibres), Signal(sound, bench.rate_hz)
    ears = {"normal": Ear(), "unaided": impaired, "aided": impaired}
    played = {"normal": original, "unaided": original, "aided": output}
    return {name: ears[name].respond(played[name], frame_samples=_NEUROGRAM_FRAME) for name in ears}, played
