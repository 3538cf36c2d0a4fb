"""Measures the responses from a study's loudspeakers to whatever stands amid them."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from earbench.errors import EarbenchError
from earbench.listening.playback.recorder import WARM_UP_S, Recorder
from earbench.stimuli.spatial.directions import angles_deg
from earbench.stimuli.spatial.sofa_file import hdf5_library, write_sofa
from earbench.stimuli.spatial.sweeps import Sweeps
from earbench.study.definition.study import Study
from earbench.study.manikin.recording import rig_levels
from earbench.wording import counted

MOST_SAMPLES = 600_000_000  # played, and likewise recorded, in all channels together
_GOOD_SNR_DB = 30


def sweep(
    study: str | Path,
    out: str | Path,
    *,
    rig: str | None = None,
    input_device: str | None = None,
    input_channels: Sequence[int] | None = None,
    level_db_spl: float = 70.0,
    sweep_s: float = 2.0,
    response_s: float = 0.25,
    say: Callable[[str], object] = print,
) -> pd.DataFrame:
    """Play a sweep from each loudspeaker of the study's layout, and write the impulse responses as SOFA.

    Parameters
    ----------
    out
        A new `.sofa` file.
    rig
        The name of the loudspeakers' calibration.
    input_device, input_channels
        By default the rig's, or else 1 and 2 of its own device. They become the file's receivers, in this order.
    level_db_spl
        The sweeps' level at the centre. The study's ceiling applies.
    sweep_s, response_s
        How long each sweep lasts, and how much of each response is kept.
    say
        Takes each line of progress.

    Returns
    -------
    pandas.DataFrame
        A row for each loudspeaker and input, with `snr_db`, the response over the noise that follows it.
    """
    out, opened = Path(out), Study(study)
    if out.suffix.casefold() != ".sofa" or out.exists():
        raise EarbenchError(f"{out} must be a new file that ends in .sofa. Choose another `out`.")
    for name, value, lowest, highest in (
        ("level_db_spl", level_db_spl, 30, 115),
        ("sweep_s", sweep_s, 1, 30),
        ("response_s", response_s, 0.05, 5),
    ):
        if not lowest <= value <= highest:
            raise EarbenchError(f"`{name}` is {value:g}. Give {lowest} to {highest}.")
    if input_channels and (len(set(input_channels)) < len(input_channels) or min(input_channels) < 1):
        raise EarbenchError("Give each input once, counted from 1, as in `input_channels=[1, 2, 3, 4]`.")
    if opened.file.layout is None:
        raise EarbenchError(f"{opened.path} places no loudspeakers. Add a [layout].")
    hdf5_library()  # What could stop the writing is found before the sweeps.
    out.parent.mkdir(parents=True, exist_ok=True)
    directions = opened.file.listening.loudspeakers_deg or opened.file.layout.placed().loudspeakers_deg
    levels = rig_levels(opened, rig)
    sweeps = Sweeps(directions, levels.rate_hz, level_db_spl, sweep_s, response_s)
    recorder = Recorder(levels, input_device, input_channels)
    inputs = recorder.input_channels
    if sweeps.sample_count * max(len(directions), len(inputs)) > MOST_SAMPLES:
        raise EarbenchError(
            f"The sweeps would have more than {MOST_SAMPLES:,} samples in all channels together. "
            "Lower `sweep_s` or `response_s`."
        )
    levels.check(next(sweeps.parts()))
    for notice in levels.notices():
        say(notice)
    say(
        f"Sweeping {counted(len(directions), 'loudspeaker')} at {level_db_spl:g} dB SPL, for "
        f"{sweeps.sample_count / levels.rate_hz:.0f} s. Keep quiet; Ctrl+C stops."
    )
    recording = recorder.record(sweeps.parts()).pascals[:, round(WARM_UP_S * levels.rate_hz) :]
    measured = sweeps.measured(recording, inputs)
    comment = (
        f"Exponential sweeps of {sweep_s:g} s at {level_db_spl:g} dB SPL, recorded on inputs {inputs} of "
        f"{recorder.input_name}. In full scale per Pa at the centre. The distances were not measured."
    )
    write_sofa(out, directions, measured.responses, levels.rate_hz, levels.rig or "", comment)
    best_db = measured.snr_db.max(axis=1)
    say(
        f"At their best input, the loudspeakers lie {best_db.min():.0f} to {best_db.max():.0f} dB above the noise. "
        f"The first one, repeated at the end, differed by {measured.change_db:.0f} dB."
    )
    if best_db.min() < _GOOD_SNR_DB:
        say(
            f"For {_GOOD_SNR_DB} dB, raise `level_db_spl` or `sweep_s`, or in a reverberant room `response_s`."
        )
    rows = [
        (*angles_deg(directions[row]), column + 1, inputs[column], snr_db)
        for (row, column), snr_db in np.ndenumerate(measured.snr_db)
    ]
    return pd.DataFrame(rows, columns=["azimuth_deg", "elevation_deg", "receiver", "input", "snr_db"])
