"""HASPI, HASQI and HAAQI as metrics. The model of the ear is imported on use: only workers need it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from earbench.evaluation.pairs import Pair, Reading, once_for_two_ears, once_per_signal
from earbench.stimuli.audiogram import Audiogram
from earbench.stimuli.signal import Signal

if TYPE_CHECKING:
    from earbench.evaluation.auditory import EarComparison

_EARS_KEPT = 2  # a prepared reference is large, and a task finishes one listener before it begins the next
_HARMLESS_LOSS_S = 0.25


def haspi(pair: Pair) -> list[Reading]:
    """The hearing-aid speech perception index, version 2 (Kates and Arehart 2021).

    As in the original, its network's output is not clipped, and reaches 1.052.
    """
    return [Reading("haspi", _comparison(pair).haspi().value)]


def hasqi(pair: Pair) -> list[Reading]:
    """The hearing-aid speech quality index, version 2 (Kates and Arehart 2014)."""
    return [Reading("hasqi", _comparison(pair).hasqi().value)]


def haaqi(pair: Pair) -> list[Reading]:
    """The hearing-aid audio quality index, version 1 (Kates and Arehart 2016), for music."""
    return [Reading("haaqi", _comparison(pair).haaqi().value)]


_PreparedEar = Callable[[Signal], "EarComparison"]


def _prepared(signal: Signal, audiogram: Audiogram) -> _PreparedEar:
    """A reference in one ear. It keeps its latest comparison, which the metrics ask for in turn."""
    from earbench.evaluation.auditory import Reference

    reference = Reference(signal, signal.rate_hz, audiogram)
    return once_per_signal(lambda processed: reference.compare(processed, processed.rate_hz), most=1)


@once_for_two_ears
def _ears_of(reference: Signal) -> dict[Audiogram, _PreparedEar]:
    return {}


def _comparison(pair: Pair) -> "EarComparison":
    # As in the published model, an end that a delay has cut off counts as silence. The reference then stays whole.
    lost_s = pair.reference.duration_s - (pair.span[1] - pair.span[0]) / pair.reference.rate_hz
    reference, processed = (pair.reference, pair.processed) if lost_s <= _HARMLESS_LOSS_S else pair.overlap
    ears = _ears_of(reference)
    kept = ears.pop(pair.audiogram, None)
    ears[pair.audiogram] = kept or _prepared(reference, pair.audiogram)
    for oldest in list(ears)[:-_EARS_KEPT]:
        del ears[oldest]
    return ears[pair.audiogram](processed)
