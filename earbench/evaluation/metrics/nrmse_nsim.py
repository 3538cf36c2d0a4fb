"""NRMSE and NSIM as metrics. The model of the nerve is imported on use: only workers need it."""

from typing import TYPE_CHECKING

from earbench.evaluation.pairs import Pair, Reading, once_for_two_ears, once_per_signal
from earbench.stimuli.audiogram import Audiogram
from earbench.stimuli.fibres import NORMAL_FIBRES, Fibres
from earbench.stimuli.signal import Signal

if TYPE_CHECKING:
    from earbench.evaluation.nerve.comparison import Comparison, NormalResponse

_PROFILES_AT_ONCE = 16
_INVERTED = -0.3  # the waveforms' correlation


def nrmse(pair: Pair) -> list[Reading]:
    """How far the nerve's response is from the normal one, with the output's level, as loudness can buy a score."""
    comparison, note = _comparison(pair), _note(pair)
    return [
        Reading("nrmse", comparison.nrmse, note),
        Reading("nrmse_output_db_spl", pair.overlap[1].level_db_spl),
        Reading("nrmse_channels", comparison.nrmse_channels, note),
        *(Reading(f"nrmse_{name}", value, note) for name, value in comparison.nrmse_by_class.items()),
    ]


def nsim(pair: Pair) -> list[Reading]:
    """The neurogram similarity index (Hines and Harte 2012)."""
    return [Reading("nsim", _comparison(pair).nsim, _note(pair))]


def _note(pair: Pair) -> str:
    reference, processed = (signal.pascals[0] for signal in pair.overlap)
    notes = [f"The output is at {pair.overlap[1].level_db_spl:.1f} dB SPL."]
    if pair.fibres != NORMAL_FIBRES:
        notes.append(f"The nerve has the fibres {pair.fibres}.")
    if reference @ processed < _INVERTED * ((reference @ reference) * (processed @ processed)) ** 0.5:
        notes.append("Its polarity is inverted, which the nerve follows.")
    return " ".join(notes)


@once_for_two_ears
def _normal_response(reference: Signal) -> "NormalResponse":
    from earbench.evaluation.nerve.comparison import NormalResponse

    return NormalResponse(reference)


@once_per_signal
def _comparisons_of(processed: Signal) -> dict[Audiogram, dict[Fibres, "Comparison"]]:
    return {}


def _comparison(pair: Pair) -> "Comparison":
    known = _comparisons_of(pair.processed).setdefault(pair.audiogram, {})
    if pair.fibres not in known:
        profiles = [each for each in dict.fromkeys([pair.fibres, *pair.other_fibres]) if each not in known]
        known |= _normal_response(pair.reference).compare(
            pair.processed, pair.audiogram, profiles[:_PROFILES_AT_ONCE], pair.phonemes, pair.span
        )
    return known[pair.fibres]
