"""The metrics: what each needs, what it gives and where it comes from."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import Flag, auto
from functools import cache, partial
from importlib import metadata
from importlib.util import find_spec
from typing import NamedTuple

from earbench.errors import EarbenchError, MissingExtraError, listing, suggest
from earbench.evaluation import ratios
from earbench.evaluation.inversion import phase_inversion
from earbench.evaluation.metrics import haspi_hasqi, pesq_scores, stoi
from earbench.evaluation.pairs import Pair, Reading
from earbench.evaluation.sii.metric import aided_sii

ENTRY_POINTS = "earbench.metrics"
EARS = ("left", "right")
BETTER_EAR, BINAURAL = "better_ear", "binaural"


class Needs(Flag):
    """What a metric must be given, beside the processed signal."""

    REFERENCE = auto()
    SPEECH_AND_NOISE = auto()
    """`Pair.takes`, which only a study has."""
    NOISE = auto()
    """With `SPEECH_AND_NOISE`: a scene in quiet has no score."""
    LEVEL = auto()
    """Signals in true pascals, so that files need their calibration."""
    AUDIOGRAM = auto()
    """`Pair.audiogram`. The metric is scored for each listener: for each ear, and the better ear."""
    TWO_EARS = auto()
    """Signals of two channels, for one `binaural` score."""
    STEREO = auto()
    """With `TWO_EARS`: a single channel has no score."""
    WAVEFORM = auto()
    """It compares sample by sample, so the least change of delay leaves no score."""
    WHOLE_SIGNALS = auto()
    """It aligns by itself: `Pair.processed` keeps its delay and its own length."""


class RowDescription(NamedTuple):
    """How to present the rows with one name in the `metric` column. A score without a unit has ''."""

    label: str
    unit: str
    higher_is_better: bool = True


@dataclass(frozen=True)
class Metric:
    """An objective measure.

    `compute` gives readings for some or all of `rows`, the first of which has the metric's own name and lies
    within `range`. It raises `EarbenchError` where there is no value. Raise `revision` with any change that
    moves its scores, so that stored ones are computed again.
    """

    name: str
    compute: Callable[[Pair], list[Reading]]
    rows: dict[str, RowDescription]
    range: tuple[float, float]
    source: str
    needs: Needs = Needs.REFERENCE
    revision: int = 1
    package: str | None = None
    extra: str | None = None
    provider: str = ""
    """Set for a metric of another package: that package's name and version."""

    def channels(self, of_signal: tuple[str, ...]) -> tuple[str, ...]:
        """The channels of this metric's rows."""
        if Needs.TWO_EARS in self.needs:
            return (BINAURAL,)
        return (*EARS, BETTER_EAR) if Needs.AUDIOGRAM in self.needs else of_signal

    @property
    def label(self) -> str:
        return self.rows[self.name].label

    @property
    def unit(self) -> str:
        return self.rows[self.name].unit

    @property
    def is_installed(self) -> bool:
        return self.package is None or find_spec(self.package) is not None

    @property
    def version(self) -> str:
        """Our revision, and the version of the package that does the work."""
        through = f", {self.package} {_version_of(self.package)}" if self.package else ""
        return f"revision {self.revision}{through}{self.provider and ', '}{self.provider}"


_version_of = cache(metadata.version)
_RATIO_RANGE = (-ratios.LIMIT_DB, ratios.LIMIT_DB)

METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        Metric(
            "sii_snr",
            phase_inversion.sii_snr,
            {
                "sii_snr": RowDescription("SII-weighted SNR", "dB"),
                "sii_snr_benefit": RowDescription("SII-weighted SNR benefit", "dB"),
                "sii_snr_error": RowDescription("Phase-inversion error", "dB", higher_is_better=False),
            },
            _RATIO_RANGE,
            "Hagerman and Olofsson 2004, with the band importance of ANSI S3.5-1997",
            needs=Needs.SPEECH_AND_NOISE | Needs.NOISE,
        ),
        Metric(
            "snr",
            ratios.snr,
            {"snr": RowDescription("SNR", "dB")},
            _RATIO_RANGE,
            "The reference's power over that of the difference from it",
            needs=Needs.REFERENCE | Needs.WAVEFORM,
        ),
        Metric(
            "si_sdr",
            ratios.si_sdr,
            {"si_sdr": RowDescription("SI-SDR", "dB")},
            _RATIO_RANGE,
            "Le Roux, Wisdom, Erdogan and Hershey 2019",
            needs=Needs.REFERENCE | Needs.WAVEFORM,
        ),
        Metric(
            "stoi",
            stoi.stoi,
            {"stoi": RowDescription("STOI", "")},
            (-1, 1),
            "Taal, Hendriks, Heusdens and Jensen 2011",
            package="pystoi",
        ),
        Metric(
            "estoi",
            stoi.estoi,
            {"estoi": RowDescription("ESTOI", "")},
            (-1, 1),
            "Jensen and Taal 2016",
            package="pystoi",
        ),
        Metric(
            "pesq_wb",
            pesq_scores.pesq_wb,
            {"pesq_wb": RowDescription("Wideband PESQ", "MOS-LQO")},
            (1, 4.65),
            "ITU-T P.862.2, without corrigendum 2",
            needs=Needs.REFERENCE | Needs.WHOLE_SIGNALS,
            revision=2,
            package="pesq",
            extra="pesq",
        ),
        Metric(
            "pesq_nb",
            pesq_scores.pesq_nb,
            {"pesq_nb": RowDescription("Narrowband PESQ", "MOS-LQO")},
            (1, 4.55),
            "ITU-T P.862, mapped by P.862.1",
            needs=Needs.REFERENCE | Needs.WHOLE_SIGNALS,
            revision=2,
            package="pesq",
            extra="pesq",
        ),
        Metric(
            "haspi",
            haspi_hasqi.haspi,
            {"haspi": RowDescription("HASPI", "")},
            (0, 1.052),  # As in the original, its network's output is not clipped.
            "version 2, Kates and Arehart 2021",
            needs=Needs.REFERENCE | Needs.LEVEL | Needs.AUDIOGRAM,
        ),
        Metric(
            "hasqi",
            haspi_hasqi.hasqi,
            {"hasqi": RowDescription("HASQI", "")},
            (0, 1),
            "version 2, Kates and Arehart 2014",
            needs=Needs.REFERENCE | Needs.LEVEL | Needs.AUDIOGRAM,
        ),
        Metric(
            "mbstoi",
            stoi.mbstoi,
            {"mbstoi": RowDescription("MBSTOI", "")},
            (-1, 1),
            "Andersen, de Haan, Tan and Jensen 2018",
            needs=Needs.REFERENCE | Needs.TWO_EARS | Needs.STEREO,
        ),
        *(
            Metric(
                name,
                partial(aided_sii, name, procedure),
                {name: RowDescription(label, "")},
                (0, 1),
                f"ANSI S3.5-1997 in {bands} bands, through phase inversion",
                needs=Needs.SPEECH_AND_NOISE | Needs.LEVEL | Needs.AUDIOGRAM,
            )
            for name, procedure, label, bands in (
                ("sii", "third_octave", "SII", "third-octave"),
                ("sii_critical", "critical", "Critical-band SII", "critical"),
                ("sii_equal", "equal", "Equal-band SII", "equally contributing critical"),
                ("sii_octave", "octave", "Octave-band SII", "octave"),
            )
        ),
    )
}


def metric_names(names: str | Iterable[str]) -> list[str]:
    """Tidy names from a list or a text with commas."""
    text = names if isinstance(names, str) else ",".join(names)
    return list(dict.fromkeys(text.replace(",", " ").casefold().split()))


def resolve_metrics(names: str | Iterable[str]) -> list[Metric]:
    """Look up metrics by name, ours before those of other packages; refuse unknown and uninstalled ones."""
    metrics = [METRICS.get(name) or _added_metric(name) for name in metric_names(names)]
    for metric in metrics:
        if metric.extra and not metric.is_installed:
            raise MissingExtraError(f"The metric {metric.name}", metric.extra)
    if not metrics:
        raise EarbenchError(f"No metric was named. Choose from: {listing(METRICS, most=30)}.")
    rows = [row for metric in metrics for row in metric.rows]
    if twice := {row for row in rows if rows.count(row) > 1}:
        raise EarbenchError(f"Two of the metrics give rows named {listing(twice)}. Leave one out.")
    return metrics


def _added_metric(name: str) -> Metric:
    entries = {entry.name.casefold(): entry for entry in metadata.entry_points(group=ENTRY_POINTS)}
    if name not in entries:
        raise EarbenchError(f"There is no metric '{name}'. {suggest(name, [*METRICS, *entries])}")
    entry = entries[name]
    try:
        found = entry.load()
    except Exception as error:
        raise EarbenchError(
            f"The metric '{name}' ({entry.value}) failed to load: {error}. Reinstall its package."
        ) from error
    if not (isinstance(found, Metric) and found.name == name and name in found.rows):
        raise EarbenchError(
            f"The entry point '{name}' ({entry.value}) must name a Metric called '{name}', with rows of that name."
        )
    return replace(found, provider=f"{entry.dist.name} {entry.dist.version}" if entry.dist else "")
