"""STOI and ESTOI, through pystoi, and MBSTOI. Both are imported on use: only workers need them."""

import warnings

import numpy as np

from earbench.errors import EarbenchError
from earbench.evaluation.pairs import Pair, Reading, once_per_signal
from earbench.stimuli.signal import Samples, Signal

_MODEL_RATE_HZ = 10_000


def stoi(pair: Pair) -> list[Reading]:
    """Short-time objective intelligibility (Taal et al. 2011)."""
    return [Reading("stoi", _pystoi(pair, extended=False))]


def estoi(pair: Pair) -> list[Reading]:
    """Extended STOI (Jensen and Taal 2016)."""
    # pystoi adds a trace of noise from NumPy's global generator, which decides the score in digital silence.
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(0)  # noqa: NPY002
    try:
        return [Reading("estoi", _pystoi(pair, extended=True))]
    finally:
        np.random.set_state(state)  # noqa: NPY002


def mbstoi(pair: Pair) -> list[Reading]:
    """Modified binaural STOI (Andersen et al. 2018)."""
    from earbench.evaluation.mbstoi import mbstoi

    reference, processed = pair.overlap
    if reference is not pair.reference:
        # Conditions with one delay get one excerpt of the reference, and so share the work on it.
        latest = _latest_excerpt(pair.reference)
        reference = latest.get(pair.span, reference)
        latest.clear()
        latest[pair.span] = reference
    return [Reading("mbstoi", mbstoi(reference=reference, processed=processed))]


@once_per_signal
def _latest_excerpt(reference: Signal) -> dict[tuple[int, int], Signal]:
    return {}


def _pystoi(pair: Pair, *, extended: bool) -> float:
    import pystoi

    reference, processed = map(_at_model_rate, pair.overlap)
    with warnings.catch_warnings():
        # It would go on to return 1e-5, even for identical signals.
        warnings.filterwarnings("error", "Not enough STFT frames", RuntimeWarning)
        try:
            return float(pystoi.stoi(reference, processed, _MODEL_RATE_HZ, extended=extended))
        except RuntimeWarning:
            raise EarbenchError(
                "The reference is too short: STOI needs 0.4 s of speech between pauses. Use longer material."
            ) from None


@once_per_signal
def _at_model_rate(signal: Signal) -> Samples:
    """Convert with pystoi's own resampler, on which its agreement with the authors' code rests."""
    from pystoi.utils import resample_oct

    if signal.rate_hz == _MODEL_RATE_HZ:
        return signal.pascals[0]
    return resample_oct(signal.pascals[0], _MODEL_RATE_HZ, signal.rate_hz)
