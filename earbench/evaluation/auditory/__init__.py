"""HASPI v2, HASQI v2 and HAAQI v1 (Kates and Arehart 2021, 2014 and 2016) on one model of the ear (Kates 2013).

All is for one ear. Sound is a one-dimensional array in pascals, so its level is always part of the call.
The reference is the clean sound as a normal ear would get it, without a hearing aid's gain; the processed signal
is what reaches the impaired ear, gain included.

For one score::

    haspi(reference=clean, processed=aided, rate_hz=16_000, audiogram=hearing.left).value
    hasqi(reference=clean, processed=aided, rate_hz=16_000, audiogram=hearing.left).value

For several conditions, or several metrics, prepare the reference once::

    reference = Reference(clean, 16_000, hearing.left, seed=0)
    for aided in conditions:
        comparison = reference.compare(aided, 16_000)
        comparison.haspi().value, comparison.hasqi().value

Both ways give the very same numbers, in any order of calls. Work is done when a score first needs it, so a
metric that is not asked for costs nothing. They share the checks, the change of rate, the alignment and the
middle ear; their cochleas differ by the basal shift (see docs/reference/hearing-metrics.md).

A `Reference` keeps no hold on the array that it was given. For each second of sound up to 18 s it takes 3 MB for
HASPI and 9 MB for each of the others, so keep only those in use. Of longer sound it keeps only the samples.
Whatever has no score (silence, NaN, too short, too long, inaudible) raises `EarbenchError`.
"""

from earbench.evaluation.auditory.haaqi_index import Haaqi
from earbench.evaluation.auditory.haspi_index import Haspi
from earbench.evaluation.auditory.hasqi_index import Hasqi
from earbench.evaluation.auditory.reference import EarComparison, Reference, haaqi, haspi, hasqi

__all__ = ["EarComparison", "Haaqi", "Haspi", "Hasqi", "Reference", "haaqi", "haspi", "hasqi"]
