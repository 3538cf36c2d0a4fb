"""Playing the known signal on each channel in turn: to calibrate, to check, or to hear where it comes from."""

import math
import time

import numpy as np

from earbench.errors import EarbenchError
from earbench.listening.calibration import rigs
from earbench.listening.calibration.meter import Operator, parse_reading
from earbench.listening.calibration.probe import probe
from earbench.listening.playback.level_policy import PILOT_FULL_SCALE_DB_SPL
from earbench.listening.playback.player import Player
from earbench.stimuli.signal import Signal

PROBE_LEVELS_DBFS = (-50, -45, -40, -35, -30, -25, -20)
READING_RANGE_DB_SPL = (50.0, 110.0)
"""Below it a room's noise adds to the reading; above it, transducers may compress."""
MOST_CHANNEL_SPREAD_DB = 20.0
USUAL_EAR_DIFFERENCE_DB = 3.0
"""The two sides of a headphone are matched more closely than this."""
CHECK_DB_SPL = 70.0
WALK_DB_SPL = 65.0
WALK_S = 1.5
_BETWEEN_PULSES_S = 0.5


def measure_channel(player: Player, operator: Operator, earlier_db_spl: list[float]) -> tuple[float, float]:
    """Return the reading and the full-scale level of the channel after those whose levels are given.

    The player is at the pilot's fixed gain, so that the ceiling holds here too.
    """
    channel, step, queried_db = len(earlier_db_spl), 0, math.inf
    is_right_ear = channel == len(player.wiring.ears) - 1
    while True:
        level_dbfs = PROBE_LEVELS_DBFS[step]
        player.load([probe(PILOT_FULL_SCALE_DB_SPL + level_dbfs, channel, len(player.wiring.outputs))])
        player.play(0)
        answer = operator.ask(
            f"{player.wiring.name_of(channel)} plays at {level_dbfs} dB FS. "
            "Meter reading in dB SPL (+ louder, - quieter):"
        ).strip()
        reading_db_spl = parse_reading(answer)
        if answer == "+" and step == len(PROBE_LEVELS_DBFS) - 1:
            operator.tell(
                "This is the loudest step. If it is too quiet, turn the amplifier up and start again."
            )
        elif answer in ("+", "-"):
            step = step + 1 if answer == "+" else max(step - 1, 0)
        elif reading_db_spl is None:
            operator.tell(f"'{answer}' is not a level. Type a number such as 74.3, or + or -.")
        elif doubt := _doubt(reading_db_spl, level_dbfs, earlier_db_spl):
            operator.tell(f"{reading_db_spl:g} dB SPL is refused: {doubt}")
        else:
            difference_db = reading_db_spl - level_dbfs - earlier_db_spl[0] if is_right_ear else 0
            if (
                abs(difference_db) <= USUAL_EAR_DIFFERENCE_DB
                or abs(difference_db - queried_db) <= rigs.CHECK_TOLERANCE_DB
            ):
                player.stop()
                return reading_db_spl, reading_db_spl - level_dbfs
            queried_db = difference_db
            operator.tell(
                f"That puts the right ear {abs(difference_db):.1f} dB {'above' if difference_db > 0 else 'below'} the "
                "left, which is unusual. Check how it sits on the coupler, its plug and the balance, and read the "
                "meter again. The same reading confirms it. If the left one was wrong, press Ctrl+C and start again."
            )


def check_trigger(player: Player, operator: Operator) -> None:
    """A system or a mixer that folds channels together would send the trigger's loud click to the ears."""
    operator.tell(
        f"The trigger line, output {player.wiring.trigger}, now pulses three times. Nothing else plays."
    )
    player.load([Signal(np.zeros((len(player.wiring.outputs), player.rate_hz)), player.rate_hz)])
    for _ in range(3):
        player.play_once(0)
        time.sleep(_BETWEEN_PULSES_S)
    player.stop()
    answer = ""
    while answer not in ("y", "yes", "n", "no"):
        answer = operator.ask("Did the headphones and loudspeakers stay silent? Type yes or no:").casefold()
    if answer.startswith("n"):
        raise EarbenchError(
            "The trigger must never reach an ear, so nothing was stored. Check the cables and the interface's own "
            "mixer, or give another output as `trigger`."
        )


def _doubt(reading_db_spl: float, level_dbfs: float, earlier_db_spl: list[float]) -> str | None:
    (lowest, highest), full_scale_db_spl = READING_RANGE_DB_SPL, reading_db_spl - level_dbfs
    if reading_db_spl < lowest:
        return f"below {lowest:g} dB SPL the room's noise counts too. Type + to raise the signal."
    if reading_db_spl > highest or full_scale_db_spl > rigs.FULL_SCALE_RANGE_DB_SPL[1]:
        return "it is implausibly high. Read the meter again, type -, or turn the amplifier down and start again."
    if any(abs(full_scale_db_spl - other) > MOST_CHANNEL_SPREAD_DB for other in earlier_db_spl):
        return (
            f"it puts this channel more than {MOST_CHANNEL_SPREAD_DB:g} dB from an earlier one. "
            "Check where the meter is, and the cable."
        )
    return None


def check_channels(player: Player, operator: Operator, calibration: rigs.Calibration) -> rigs.Check:
    """Compare each channel with its calibration. The first that fails ends the check, so that it is stored."""
    level_db_spl = _playable_db_spl(CHECK_DB_SPL, calibration)
    check = rigs.Check(date=rigs.now(), deviations_db=())
    for channel in range(len(player.wiring.outputs)):
        player.load([probe(level_db_spl, channel, len(player.wiring.outputs))])
        player.play(0)
        name = player.wiring.name_of(channel)
        question = f"{name} should read {level_db_spl:g} dB SPL. Meter reading:"
        while (reading_db_spl := parse_reading(operator.ask(question))) is None:
            operator.tell("That is not a level. Type a number such as 70.3.")
        player.stop()
        deviation_db = round(reading_db_spl - level_db_spl, 2)
        check = rigs.Check(date=check.date, deviations_db=(*check.deviations_db, deviation_db))
        operator.tell(f"{name} is off by {deviation_db:+.1f} dB; ±{rigs.CHECK_TOLERANCE_DB:g} dB is allowed.")
        if not check.passed:
            break
    return check


def walk_channels(player: Player, operator: Operator, calibration: rigs.Calibration | None) -> None:
    level_db_spl = _playable_db_spl(WALK_DB_SPL, calibration) if calibration else WALK_DB_SPL
    for channel in range(len(player.wiring.outputs)):
        player.load([probe(level_db_spl, channel, len(player.wiring.outputs))])
        operator.tell(player.wiring.name_of(channel))
        player.play(0)
        time.sleep(WALK_S)
        player.stop()


def _playable_db_spl(wanted_db_spl: float, calibration: rigs.Calibration) -> float:
    return min(wanted_db_spl, int(min(calibration.full_scale_db_spl)) + PROBE_LEVELS_DBFS[-1])
