"""MUSHRA's low-pass anchors."""

import scipy

from earbench.errors import EarbenchError
from earbench.stimuli.signal import Signal

# ITU-R BS.1534-3 asks for 25 dB at 8/7 of the pass edge and 50 dB at 9/7, with 0.1 dB of ripple.
_STOP_EDGE = 8 / 7
_ATTENUATION_DB = 60


def lowest_rate_hz(pass_edge_hz: float) -> int:
    return 2 * round(_STOP_EDGE * pass_edge_hz)


def low_pass_anchor(reference: Signal, pass_edge_hz: float) -> Signal:
    """Low-pass a signal without delaying it."""
    nyquist_hz, stop_edge_hz = reference.rate_hz / 2, _STOP_EDGE * pass_edge_hz
    if lowest_rate_hz(pass_edge_hz) > reference.rate_hz:
        raise EarbenchError(
            f"A {pass_edge_hz:g} Hz anchor needs a sample rate of at least {2 * stop_edge_hz:.0f} Hz, not "
            f"{reference.rate_hz}. Use wider-band material, or set the test's anchors."
        )
    length, beta = scipy.signal.kaiserord(_ATTENUATION_DB, (stop_edge_hz - pass_edge_hz) / nyquist_hz)
    taps = scipy.signal.firwin(
        length | 1, (pass_edge_hz + stop_edge_hz) / 2, window=("kaiser", beta), fs=reference.rate_hz
    )
    return reference.with_pascals(scipy.signal.oaconvolve(reference.pascals, taps[None], mode="same", axes=1))
