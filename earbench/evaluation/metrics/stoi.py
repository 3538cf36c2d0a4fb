"""STOI, ESTOI and MBSTOI."""

from earbench.evaluation.pairs import Pair, Reading, once_per_signal
from earbench.evaluation.stoi import indices
from earbench.stimuli.signal import Signal


def stoi(pair: Pair) -> list[Reading]:
    """Short-time objective intelligibility (Taal et al. 2011)."""
    return [Reading("stoi", indices.stoi(*_overlap(pair)))]


def estoi(pair: Pair) -> list[Reading]:
    """Extended STOI (Jensen and Taal 2016)."""
    return [Reading("estoi", indices.estoi(*_overlap(pair)))]


def mbstoi(pair: Pair) -> list[Reading]:
    """Modified binaural STOI (Andersen et al. 2018)."""
    from earbench.evaluation.mbstoi import mbstoi

    reference, processed = _overlap(pair)
    return [Reading("mbstoi", mbstoi(reference=reference, processed=processed))]


def _overlap(pair: Pair) -> tuple[Signal, Signal]:
    """Conditions with one delay get one excerpt of the reference, and so share the work on it."""
    reference, processed = pair.overlap
    if reference is not pair.reference:
        latest = _latest_excerpt(pair.reference)
        reference = latest.get(pair.span, reference)
        latest.clear()
        latest[pair.span] = reference
    return reference, processed


@once_per_signal
def _latest_excerpt(reference: Signal) -> dict[tuple[int, int], Signal]:
    return {}
