"""The auditory nerve's response to sound, with hair-cell loss and with lost fibres.

The ear is CARFAC (Lyon 2017; Lyon et al. 2024, arXiv 2404.17490) with its two-capacitor inner hair cell and three
classes of synapse, written from the equations. It has no learned weights. docs/reference/nerve.md describes it.
"""

from earbench.evaluation.nerve.channels import POLES_HZ, POPULATION, RATE_HZ
from earbench.evaluation.nerve.ear import Ear, NerveResponse

__all__ = ["POLES_HZ", "POPULATION", "RATE_HZ", "Ear", "NerveResponse"]
