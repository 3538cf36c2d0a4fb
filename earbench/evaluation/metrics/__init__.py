"""The metrics: what each needs, what it gives and where it comes from."""

from collections.abc import Callable
from dataclasses import InitVar, dataclass, replace
from enum import Flag, auto
from functools import cache, partial
from importlib import metadata
from importlib.util import find_spec
from typing import NamedTuple

from earbench.evaluation import ratios
from earbench.evaluation.inversion import phase_inversion
from earbench.evaluation.metrics import dnsmos, haspi_hasqi, nrmse_nsim, pesq_scores, stoi, wer
from earbench.evaluation.pairs import Reading
from earbench.evaluation.sii.metric import aided_sii
from earbench.stimuli.phonemes import CLASSES

EARS = ("left", "right")
BETTER_EAR, BINAURAL = "better_ear", "binaural"


class Needs(Flag):
    """What a metric must be given, beside the reference and the processed signal."""

    NOTHING = 0
    NO_REFERENCE = auto()
    """It judges `Pair.processed` alone, and `Pair.reference` is empty."""
    SPEECH_AND_NOISE = auto()
    """`Pair.takes`, which only a study has."""
    NOISE = auto()
    """With `SPEECH_AND_NOISE`: a scene in quiet has no score."""
    LEVEL = auto()
    """Signals in true pascals, so that files need their calibration."""
    LEVEL_IF_KNOWN = auto()
    """True pascals where there is a calibration, and else digital samples."""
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
    FIBRES = auto()
    """With `AUDIOGRAM`: `Pair.fibres`, the listener's counts of nerve fibres."""
    PHONEMES = auto()
    """`Pair.phonemes`, where a file of them lies beside the reference."""
    DIGITAL_LEVEL = auto()
    """It depends on the level re full scale. `Pair.in_pascals` tells it where the sound has none."""
    TRANSCRIPT = auto()
    """`Pair.transcript`, where a text file lies beside the reference."""


class RowDescription(NamedTuple):
    """How to present the rows with one name in the `metric` column. A score without a unit has ''.

    `higher_is_better` is None where nobody has said which way is better.
    """

    label: str
    unit: str
    higher_is_better: bool | None = True


@dataclass(frozen=True)
class Metric:
    """An objective measure, as a package adds one. A plain function in a file needs none of this.

    Parameters
    ----------
    name
        In lower case. It is also the name of the entry point, and of the main row.
    compute
        From a `Pair`, and any settings as keywords, to a `Reading` for some or all of `rows`. It raises
        `EarbenchError` where there is no value.
    rows
        The label, unit and direction of each row that it gives.
    range
        Has no effect, and may be left out.
    source
        What the report's methods cite.
    needs
        What it must be given, as `Needs` joined by ``|``.
    revision
        Raise it with any change that moves the scores, so that stored ones are computed again.
    package, extra
        The package that does the work, whose version is recorded, and the extra of earbench that installs it.
    other_packages
        Any others of that extra, without which it cannot run.
    ignores_gain
        Whether the score stays the same when either signal is amplified.
    optional_rows
        Those that some sounds rightly lack. They are left out of a failure, and are not sought again.
    prepare
        For a metric that must fetch a model, or whose needs depend on the run. It takes the settings in place of
        `compute`, after the metric, whether there are audiograms, and the `folder` that paths count from. It
        is called before scoring, and returns the metric to score with.
    variant
        Set by earbench: the package or file that it came from, and its settings.
    """

    name: str
    compute: Callable[..., list[Reading]]
    rows: dict[str, RowDescription]
    range: InitVar[object] = None
    source: str = ""
    needs: Needs = Needs.NOTHING
    revision: int = 1
    package: str | None = None
    extra: str | None = None
    ignores_gain: bool = False
    variant: tuple[str, ...] = ()
    optional_rows: tuple[str, ...] = ()
    other_packages: tuple[str, ...] = ()
    prepare: Callable[..., "Metric"] | None = None

    def prepared(self, *, has_audiogram: bool) -> "Metric":
        """The metric to score with. `resolve_metrics` has bound its settings and its folder."""
        return self.prepare(replace(self, prepare=None), has_audiogram) if self.prepare else self

    def channels(self, of_signal: tuple[str, ...]) -> tuple[str, ...]:
        """The channels of this metric's rows."""
        if Needs.TWO_EARS in self.needs:
            return (BINAURAL,)
        if Needs.AUDIOGRAM in self.needs:
            return EARS if self.rows[self.name].higher_is_better is None else (*EARS, BETTER_EAR)
        return of_signal

    @property
    def required_rows(self) -> list[str]:
        return [row for row in self.rows if row not in self.optional_rows]

    @property
    def label(self) -> str:
        return self.rows[self.name].label

    @property
    def unit(self) -> str:
        return self.rows[self.name].unit

    @property
    def is_installed(self) -> bool:
        return self.package is None or all(map(find_spec, (self.package, *self.other_packages)))

    @property
    def version(self) -> str:
        """Our revision, and the version of the package that does the work."""
        through = [f"{self.package} {_version_of(self.package)}"] if self.package else []
        return ", ".join([f"revision {self.revision}", *through, *self.variant])


_version_of = cache(metadata.version)
_OF_THE_NERVE = Needs.LEVEL | Needs.AUDIOGRAM | Needs.FIBRES | Needs.PHONEMES | Needs.WAVEFORM
_BY_CLASS = {f"nrmse_{name}": RowDescription(f"NRMSE of {name}s", "%", False) for name in CLASSES}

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
            source="Hagerman and Olofsson 2004, with the band importance of ANSI S3.5-1997",
            needs=Needs.SPEECH_AND_NOISE | Needs.NOISE,
        ),
        Metric(
            "snr",
            ratios.snr,
            {"snr": RowDescription("SNR", "dB")},
            source="The reference's power over that of the difference from it",
            needs=Needs.WAVEFORM,
        ),
        Metric(
            "si_sdr",
            ratios.si_sdr,
            {"si_sdr": RowDescription("SI-SDR", "dB")},
            source="Le Roux, Wisdom, Erdogan and Hershey 2019",
            ignores_gain=True,
            needs=Needs.WAVEFORM,
        ),
        Metric(
            "stoi",
            stoi.stoi,
            {"stoi": RowDescription("STOI", "")},
            source="Taal, Hendriks, Heusdens and Jensen 2011",
            ignores_gain=True,
            revision=2,
        ),
        Metric(
            "estoi",
            stoi.estoi,
            {"estoi": RowDescription("ESTOI", "")},
            source="Jensen and Taal 2016",
            ignores_gain=True,
            revision=2,
        ),
        Metric(
            "pesq_wb",
            pesq_scores.pesq_wb,
            {"pesq_wb": RowDescription("Wideband PESQ", "MOS-LQO")},
            source="ITU-T P.862.2, without corrigendum 2",
            needs=Needs.WHOLE_SIGNALS,
            revision=2,
            ignores_gain=True,
            package="pesq",
            extra="pesq",
        ),
        Metric(
            "pesq_wb_c2",
            pesq_scores.pesq_wb_c2,
            {"pesq_wb_c2": RowDescription("Corrected wideband PESQ", "MOS-LQO")},
            source="ITU-T P.862.2, with corrigendum 2",
            needs=Needs.WHOLE_SIGNALS,
            ignores_gain=True,
            package="pesqc2",
            extra="pesqc2",
        ),
        Metric(
            "pesq_nb",
            pesq_scores.pesq_nb,
            {"pesq_nb": RowDescription("Narrowband PESQ", "MOS-LQO")},
            source="ITU-T P.862, mapped by P.862.1",
            needs=Needs.WHOLE_SIGNALS,
            revision=2,
            ignores_gain=True,
            package="pesq",
            extra="pesq",
        ),
        Metric(
            "dnsmos",
            dnsmos.dnsmos,
            {
                "dnsmos": RowDescription("DNSMOS overall", "MOS"),
                "dnsmos_speech": RowDescription("DNSMOS speech", "MOS"),
                "dnsmos_background": RowDescription("DNSMOS background", "MOS"),
                "dnsmos_p808": RowDescription("DNSMOS P.808", "MOS"),
            },
            source="Reddy, Gopal and Cutler 2021 and 2022, by default on files as they are and on scenes at −26 dBFS",
            needs=Needs.NO_REFERENCE | Needs.DIGITAL_LEVEL,
            package="speechmos",
            other_packages=("onnx", "onnxruntime"),
            extra="dnsmos",
        ),
        Metric(
            "wer",
            wer.wer,
            {"wer": RowDescription("Word error rate", "%", higher_is_better=False)},
            source="of the recogniser Whisper, Radford et al. 2023, at most 100 % for each item, against the "
            "transcripts or, where there are none, what it hears in the reference",
            needs=Needs.WHOLE_SIGNALS | Needs.TRANSCRIPT,
            ignores_gain=True,
            package="transformers",
            other_packages=("torch", "rapidfuzz"),
            extra="wer",
            prepare=wer.prepared,
        ),
        Metric(
            "haspi",
            haspi_hasqi.haspi,
            {"haspi": RowDescription("HASPI", "")},
            source="version 2, Kates and Arehart 2021",
            revision=2,
            needs=Needs.LEVEL | Needs.AUDIOGRAM,
        ),
        Metric(
            "hasqi",
            haspi_hasqi.hasqi,
            {"hasqi": RowDescription("HASQI", "")},
            source="version 2, Kates and Arehart 2014",
            revision=2,
            needs=Needs.LEVEL | Needs.AUDIOGRAM,
        ),
        Metric(
            "haaqi",
            haspi_hasqi.haaqi,
            {"haaqi": RowDescription("HAAQI", "")},
            source="Kates and Arehart 2016",
            needs=Needs.LEVEL | Needs.AUDIOGRAM,
        ),
        Metric(
            "nrmse",
            nrmse_nsim.nrmse,
            {
                "nrmse": RowDescription("NRMSE", "%", higher_is_better=False),
                "nrmse_output_db_spl": RowDescription("Output level", "dB SPL", higher_is_better=None),
                "nrmse_channels": RowDescription("NRMSE by channel", "%", higher_is_better=False),
                **_BY_CLASS,
            },
            source="after Drakopoulos and Verhulst 2023, in the ear model CARFAC of Lyon 2017",
            needs=_OF_THE_NERVE,
            optional_rows=tuple(_BY_CLASS),
        ),
        Metric(
            "nsim",
            nrmse_nsim.nsim,
            {"nsim": RowDescription("NSIM", "")},
            source="Hines and Harte 2012, in the ear model CARFAC of Lyon 2017",
            needs=_OF_THE_NERVE,
        ),
        Metric(
            "mbstoi",
            stoi.mbstoi,
            {"mbstoi": RowDescription("MBSTOI", "")},
            source="Andersen, de Haan, Tan and Jensen 2018",
            ignores_gain=True,
            needs=Needs.TWO_EARS | Needs.STEREO,
        ),
        *(
            Metric(
                name,
                partial(aided_sii, name, procedure),
                {name: RowDescription(label, "")},
                source=f"ANSI S3.5-1997 in {bands} bands, through phase inversion",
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
