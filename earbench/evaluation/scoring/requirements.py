"""What metrics require of sound that comes without a study. Nothing is assumed."""

from collections.abc import Sequence

from earbench.errors import EarbenchError, listing
from earbench.evaluation.metrics import Metric, Needs
from earbench.evaluation.scoring.named_audiograms import (
    Audiograms,
    Profiles,
    each_of,
    is_file,
    named_hearings,
    with_fibres,
)
from earbench.stimuli.audio_files import calibration_db_spl
from earbench.stimuli.audiogram import Hearing
from earbench.stimuli.audiogram_input import read_hearing


def refuse_inversion(metrics: Sequence[Metric]) -> None:
    if names := [metric.name for metric in metrics if Needs.SPEECH_AND_NOISE in metric.needs]:
        raise EarbenchError(
            f"For {listing(names)}, earbench needs the speech and the noise apart, and processed sound holds them "
            "mixed. Use the scenes of a study (earbench evaluate) or phase-inversion takes (earbench invert)."
        )


def check_level(metrics: Sequence[Metric], full_scale_db_spl: float | None) -> None:
    calibration_db_spl(full_scale_db_spl, listing(m.name for m in metrics if Needs.LEVEL in m.needs))


def comparing(metrics: Sequence[Metric]) -> list[Metric]:
    """Those that need a reference."""
    return [metric for metric in metrics if Needs.NO_REFERENCE not in metric.needs]


def hearings_for(
    metrics: Sequence[Metric],
    audiogram: Audiograms | None,
    listener: str | None,
    fibres: Profiles | None = None,
) -> dict[str, Hearing] | None:
    """None if no metric needs any."""
    given = each_of(audiogram)
    if listener and (len(given) != 1 or not is_file(given[0])):
        raise EarbenchError("`listener` picks from a file of audiograms. Give one such file as `audiogram`.")
    hearings = {listener: read_hearing(given[0], listener=listener)} if listener else named_hearings(given)
    names = [metric.name for metric in metrics if Needs.AUDIOGRAM in metric.needs]
    if names and not hearings:
        raise EarbenchError(
            f"The scores of {listing(names)} depend on the listener's hearing. "
            "Give `audiogram` with a name such as N3 or normal, or with a file."
        )
    if fibres is not None:
        if not any(Needs.FIBRES in metric.needs for metric in metrics):
            raise EarbenchError(
                "`fibres` has no effect on these metrics. Leave it out, or add nrmse or nsim."
            )
        hearings = with_fibres(hearings, fibres)
    return hearings if names else None
