"""The SII-weighted SNR, and the aided SII, from recorded phase-inversion takes."""

from pathlib import Path

import numpy as np
import pandas as pd

from earbench.errors import EarbenchError
from earbench.evaluation.batch.scores_file import read_own_table
from earbench.evaluation.inversion.phase_inversion import error_db, hilbert_transform, separate
from earbench.evaluation.inversion.take_alignment import MovedTake, in_time_with
from earbench.evaluation.metrics import BETTER_EAR, EARS, METRICS
from earbench.evaluation.pairs import check_duration, check_sound, split_channels
from earbench.evaluation.scoring.requirements import check_level
from earbench.evaluation.sii import DEFAULT_PROCEDURE, bandwidth_note, sii_from_takes
from earbench.stimuli.audio_files import UNIT_FULL_SCALE_DB_SPL, read_audio
from earbench.stimuli.audiogram import Hearing
from earbench.stimuli.audiogram_input import read_hearing
from earbench.stimuli.signal import Signal
from earbench.tables import write_table

COLUMNS = (
    "channel",
    "sii_snr_db",
    "snr_db",
    "offset_samples",
    "hilbert_error_db",
    "inverted_error_db",
    "note",
)


def invert(
    *,
    plus: str | Path,
    minus: str | Path,
    out: str | Path,
    hilbert: str | Path | None = None,
    inverted: str | Path | None = None,
    settle_s: float = 0.0,
    align: bool = True,
    audiogram: str | Path | None = None,
    listener: str | None = None,
    full_scale_db_spl: float | None = None,
    sii_procedure: str = DEFAULT_PROCEDURE,
    at_eardrum: bool = False,
) -> pd.DataFrame:
    """Tell speech and noise apart in a device's output; write their SNR to `out` and return it.

    Parameters
    ----------
    plus, minus
        The output for speech plus noise, and for speech minus noise.
    out
        The CSV file.
    hilbert
        The output for the Hilbert transform of speech plus noise. Its error shows any nonlinearity.
    inverted
        The output for minus speech minus noise. Its error shows recording noise and even-order distortion.
    settle_s
        The time to leave out at the start of `plus`, while an adaptive device settles.
    align
        Remove each channel's offset and steady drift, to a fraction of a sample, and refuse takes that slip.
    audiogram, listener
        For the aided SII: a name such as `N3`, typed thresholds or a file, and whose audiogram in that file.
    full_scale_db_spl
        The level of a signal whose RMS is 1. The SII requires it.
    sii_procedure
        `third_octave`, `critical`, `equal` or `octave`.
    at_eardrum
        The levels are those in an ear or an ear simulator, and not in the free field.

    Returns
    -------
    pandas.DataFrame
        One row for each channel. `offset_samples` is how late `minus` was. With an audiogram there is
        a column `sii`, and the rows are `left`, `right` and `better_ear`; a single channel is heard in each ear.
    """
    read_own_table(Path(out), COLUMNS, ["sii"])
    hearing = None if audiogram is None else read_hearing(audiogram, listener=listener)
    check_level([METRICS["sii"]] if hearing else [], full_scale_db_spl)
    if not hearing and (listener or at_eardrum or sii_procedure != DEFAULT_PROCEDURE):
        raise EarbenchError("The SII is for a listener's hearing. Give `audiogram`, such as normal or N3.")
    first = _read(Path(plus))
    if not 0 <= settle_s < first.duration_s:
        raise EarbenchError(
            f"A settling time of {settle_s} s does not fit {plus}. Give 0 to {first.duration_s:.2f} s."
        )
    # Each further take, and what it would be if there were no noise (minus) or no error (the others).
    expected = {"minus": (Path(minus), first)}
    if hilbert is not None:
        expected["hilbert"] = Path(hilbert), hilbert_transform(first)
    if inverted is not None:
        expected["inverted"] = Path(inverted), first.with_pascals(-first.pascals)

    start, stop = round(settle_s * first.rate_hz), first.sample_count
    takes, offsets = {}, {}
    for name, (path, like) in expected.items():
        take = _read_like(path, first, Path(plus))
        as_it_is = MovedTake(take.excerpt(0, first.sample_count), [], (0, take.sample_count))
        takes[name], offsets[name], span = in_time_with(like, take, str(path)) if align else as_it_is
        start, stop = max(start, span[0]), min(stop, span[1])

    def shared(signal: Signal) -> list[Signal]:
        return split_channels(signal.excerpt(start, max(start, stop)))

    firsts, seconds = shared(first), shared(takes.pop("minus"))
    check_duration(firsts[0], "What the takes share after the settling time")
    rows = []
    for one, other in zip(firsts, seconds, strict=True):
        check_sound(one, f"What {plus} shares with the other takes")
        rows.append({"channel": one.channels[0], **vars(separate(plus=one, minus=other))})
    table = pd.DataFrame(rows, columns=COLUMNS).assign(offset_samples=offsets["minus"] if align else np.nan)
    for name, take in takes.items():
        residual = first.with_pascals((take.pascals - expected[name][1].pascals) / 2)
        table[f"{name}_error_db"] = [
            error_db(residual=left, plus=one) for left, one in zip(shared(residual), firsts, strict=True)
        ]
    if hearing and full_scale_db_spl is not None:
        gain_db = full_scale_db_spl - UNIT_FULL_SCALE_DB_SPL
        pairs = [(a.amplified(gain_db), b.amplified(gain_db)) for a, b in zip(firsts, seconds, strict=True)]
        table = _for_each_ear(table, pairs, hearing, sii_procedure, at_eardrum)
    write_table(table, out)
    return table


def _for_each_ear(
    table: pd.DataFrame,
    pairs: list[tuple[Signal, Signal]],
    hearing: Hearing,
    procedure: str,
    at_eardrum: bool,
) -> pd.DataFrame:
    if len(pairs) > len(EARS):
        raise EarbenchError(
            f"The SII cannot tell which ear each of {len(pairs)} channels belongs to. "
            "Give takes of one channel, or two (left, right)."
        )
    left, right = (
        sii_from_takes(plus=plus, minus=minus, audiogram=ear, procedure=procedure, at_eardrum=at_eardrum)
        for (plus, minus), ear in ((pairs[0], hearing.left), (pairs[-1], hearing.right))
    )
    ears = table.iloc[[0, -1, 0 if left >= right else -1]].reset_index(drop=True)
    ears.insert(COLUMNS.index("snr_db") + 1, "sii", [left, right, max(left, right)])
    notes = (ears["note"] + " " + bandwidth_note(pairs[0][0].rate_hz, procedure)).str.strip()
    return ears.assign(channel=[*EARS, BETTER_EAR], note=notes)


def _read(path: Path) -> Signal:
    take = read_audio(path, UNIT_FULL_SCALE_DB_SPL)
    check_duration(take, str(path))
    check_sound(take, str(path))
    return take


def _read_like(path: Path, first: Signal, first_path: Path) -> Signal:
    take = _read(path)
    if (take.rate_hz, take.channels) != (first.rate_hz, first.channels):
        raise EarbenchError(
            f"{first_path} has {len(first.channels)} channels at {first.rate_hz} Hz, but {path} has "
            f"{len(take.channels)} at {take.rate_hz} Hz. Record all takes in the same way."
        )
    return take
