"""PESQ, through the optional packages pesq and pesqc2, which have the same interface."""

from importlib import import_module

import numpy as np

from earbench.errors import EarbenchError, how_to_install
from earbench.evaluation.metrics.segments import spoken_segments
from earbench.evaluation.pairs import Pair, Reading, is_silent

_WIDE_HZ, _NARROW_HZ = 16_000, 8_000


def pesq_wb(pair: Pair) -> list[Reading]:
    """Wideband PESQ (ITU-T P.862.2, without its corrigendum 2)."""
    return [_pesq(pair, "pesq_wb", "pesq", "wb")]


def pesq_wb_c2(pair: Pair) -> list[Reading]:
    """Wideband PESQ (ITU-T P.862.2) with corrigendum 2 of P.862."""
    return [_pesq(pair, "pesq_wb_c2", "pesqc2", "wb")]


def pesq_nb(pair: Pair) -> list[Reading]:
    """Narrowband PESQ (ITU-T P.862, mapped by P.862.1)."""
    return [_pesq(pair, "pesq_nb", "pesq", "nb")]


def _pesq(pair: Pair, row: str, package: str, mode: str) -> Reading:
    try:
        pesq = import_module(package)
    except ImportError as error:  # as when it was built for NumPy 1
        raise EarbenchError(f"The package {package} does not load. {how_to_install(package)}") from error
    rate_hz = _NARROW_HZ if pair.reference.rate_hz < _WIDE_HZ else _WIDE_HZ
    if mode == "wb" and rate_hz < _WIDE_HZ:
        raise EarbenchError(
            f"Wideband PESQ needs a reference at {_WIDE_HZ} Hz or more, not {pair.reference.rate_hz} Hz. "
            "Use pesq_nb."
        )
    reference, processed = (signal.resampled(rate_hz) for signal in (pair.reference, pair.processed))
    segments = list(spoken_segments(reference, processed))
    values, weights = [], []
    for (start, stop), (first, last), weight in segments:
        if is_silent(processed.pascals[0, first:last]):
            raise EarbenchError(
                f"The processed signal is silent from {start / rate_hz:.1f} to {stop / rate_hz:.1f} s, where "
                "the reference has speech. Check what produced it: silence has no PESQ."
            )
        try:
            value = pesq.pesq(
                rate_hz, reference.pascals[0, start:stop], processed.pascals[0, first:last], mode
            )
        except pesq.NoUtterancesError:
            continue
        values.append(value)
        weights.append(weight)
    if not values:
        raise EarbenchError(
            "PESQ finds no utterance in the reference: its speech is too short, or not speech."
        )
    if segments[0].in_reference == (0, reference.sample_count):
        return Reading(row, values[0])
    note = f"Mean of {len(values)} segments cut in pauses, weighted by their speech time."
    return Reading(row, float(np.average(values, weights=weights)), note)
