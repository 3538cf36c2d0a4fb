"""The SII as a metric of a study."""

from earbench.evaluation.pairs import Pair, Reading
from earbench.evaluation.sii.takes import bandwidth_note, sii_from_takes


def aided_sii(row: str, procedure: str, pair: Pair) -> list[Reading]:
    takes = pair.takes
    assert takes is not None
    value = takes.mean_of(
        sii_from_takes(plus=part.plus, minus=part.minus, audiogram=pair.audiogram, procedure=procedure)
        for part in takes.parts()
    )
    return [Reading(row, value, bandwidth_note(takes.plus.rate_hz, procedure))]
