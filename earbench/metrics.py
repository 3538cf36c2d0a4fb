"""Every metric as a function of one sound, such as ``stoi(reference=x, processed=y, rate_hz=16000)``.

All are called in the same way, which `ReadyMetric` describes, and give the numbers of `earbench.score`. The
metrics of installed packages are here too. The SII and the SII-weighted SNR need the speech and the noise apart,
so they come from `earbench.evaluate` and `earbench.invert`.
"""

from typing import TYPE_CHECKING

from earbench.errors import suggest
from earbench.evaluation.metrics.registry import ALL_METRICS
from earbench.evaluation.scoring.ready_metric import ReadyMetric

__all__ = [
    "dnsmos",
    "estoi",
    "haaqi",
    "haspi",
    "hasqi",
    "mbstoi",
    "nrmse",
    "nsim",
    "pesq_nb",
    "pesq_wb",
    "pesq_wb_c2",
    "si_sdr",
    "snr",
    "stoi",
    "wer",
]

snr = ReadyMetric("snr")
"""The reference's power over that of all that differs from it, in dB. A change of gain counts as noise."""
si_sdr = ReadyMetric("si_sdr")
"""Scale-invariant signal-to-distortion ratio in dB (Le Roux et al. 2019)."""
stoi = ReadyMetric("stoi")
"""Short-time objective intelligibility, up to 1 (Taal et al. 2011)."""
estoi = ReadyMetric("estoi")
"""Extended STOI, up to 1 (Jensen and Taal 2016)."""
mbstoi = ReadyMetric("mbstoi")
"""Modified binaural STOI, up to 1 (Andersen et al. 2018). It needs two channels, and gives one float."""
pesq_wb = ReadyMetric("pesq_wb")
"""Wideband PESQ, from 1 to 4.65 (ITU-T P.862.2). It needs the `pesq` extra, and 16 kHz or more."""
pesq_wb_c2 = ReadyMetric("pesq_wb_c2")
"""Wideband PESQ with corrigendum 2 of ITU-T P.862. It needs the `pesqc2` extra, and 16 kHz or more."""
pesq_nb = ReadyMetric("pesq_nb")
"""Narrowband PESQ, from 1 to 4.55 (ITU-T P.862 and P.862.1). It needs the `pesq` extra."""
dnsmos = ReadyMetric("dnsmos")
"""DNSMOS's overall quality, from 1 to 5, without a reference. `score` gives all four rows. It needs its extra."""
wer = ReadyMetric("wer")
"""The word error rate of the recogniser Whisper, from 0 to 100 %. It needs its extra, and may take an audiogram."""
haspi = ReadyMetric("haspi")
"""HASPI version 2, from 0 to about 1 (Kates and Arehart 2021). It needs an audiogram and the level."""
hasqi = ReadyMetric("hasqi")
"""HASQI version 2, from 0 to 1 (Kates and Arehart 2014). It needs an audiogram and the level."""
haaqi = ReadyMetric("haaqi")
"""HAAQI, the quality of music, from 0 to 1 (Kates and Arehart 2016). It needs an audiogram and the level."""
nrmse = ReadyMetric("nrmse")
"""The error of the auditory nerve's population response, in percent. It needs an audiogram and the level."""
nsim = ReadyMetric("nsim")
"""Neurogram similarity, up to 1 (Hines and Harte 2012). It needs an audiogram and the level."""


def __dir__() -> list[str]:
    return [name.casefold() for name in ALL_METRICS.names]


if not TYPE_CHECKING:  # A type checker would take any misspelt name for a package's metric.

    def __getattr__(name: str) -> ReadyMetric:
        if name not in __dir__():
            raise AttributeError(f"There is no metric '{name}'. {suggest(name, __dir__())}")
        return ReadyMetric(name)
