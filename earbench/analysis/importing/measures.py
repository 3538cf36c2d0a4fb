"""How a score in a user's table is called, and which way is better, where that is known."""

from earbench.analysis.results import Measure

_HIGHER = """snr si_sdr sii_snr sii_snr_benefit stoi estoi mbstoi pesq_wb pesq_wb_c2 pesq_nb haspi hasqi haaqi
    dnsmos dnsmos_speech dnsmos_background dnsmos_p808 difference_grade"""
_HIGHER_IS_BETTER = {
    **dict.fromkeys(_HIGHER.split(), True),
    **dict.fromkeys(("sii", "sii_critical", "sii_equal", "sii_octave", "percent_correct", "nsim"), True),
    **dict.fromkeys(("srt", "srt_db", "sii_snr_error", "wer"), False),
}


def measure_of(name: str, stated: bool | None, *, one_of_several: bool = False) -> Measure:
    """`stated` is the user's word on whether higher is better. Among several, it is for the unknown ones."""
    is_nrmse = name.casefold().partition("_")[0] == "nrmse" and not name.endswith("_db_spl")
    known = False if is_nrmse else _HIGHER_IS_BETTER.get(name.casefold())
    direction = known if stated is None or (one_of_several and known is not None) else stated
    if name.casefold() in ("srt", "srt_db"):
        return Measure("SRT", "dB", direction)
    if name == "sii_snr_error":
        return Measure(name, "dB", direction)
    label, unit = (name[:-3], "dB") if name.casefold().endswith("_db") else (name, "")
    return Measure(label, unit, direction)
