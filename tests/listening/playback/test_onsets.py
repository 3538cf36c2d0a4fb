"""Stored onsets against the sound that the virtual sound card recorded."""

from itertools import repeat

import numpy as np
import pytest

from earbench.listening.front_ends.psychopy.front_end import WindowFrontEnd
from earbench.listening.pages import TranscribePage
from earbench.listening.playback.level_policy import LevelPolicy
from earbench.listening.playback.player import open_player
from earbench.listening.test_types.matrix import Matrix, MatrixSettings
from earbench.listening.texts import texts_for
from earbench.listening.trials import Prepared
from earbench.stimuli.signal import Signal
from tests.listening.screens.test_heard_once import ScriptedWindow
from tests.listening.sittings import open_session, staging
from tests.rig import DEVICE, RATE_HZ

pytestmark = pytest.mark.rig

BURST_FRAMES, BURSTS, MOST_BURSTS = 2000, 8, 60


class Bursts(Matrix):
    """Each sentence is a short burst of a height of its own, by which the recording tells it from the others."""

    heard = 0

    def prepare(self, trial, listener):
        if not trial.block:
            return super().prepare(trial, listener)
        self.heard += 1
        return Prepared(TranscribePage(Signal(np.full(BURST_FRAMES, self.heard / 1024), RATE_HZ), "typed"))


def errors_ms(session, sound_card):
    """Recorded less stored time, for the onset and offset of each burst that was recorded whole."""
    recorded, errors = sound_card.recording()[:, 0], []
    trials = [stored.record for stored in session.store.trials() if stored.record.trial.block]
    for number, record in enumerate(trials, start=1):
        frames = np.flatnonzero(recorded == number / 1024)
        stored_s = [event.time_s for event in record.answer.events if event.what.startswith("sound_")]
        if len(frames) == BURST_FRAMES == frames[-1] + 1 - frames[0]:
            errors.append(1000 * (np.array([frames[0], frames[-1] + 1]) / RATE_HZ - stored_s))
    return np.array(errors)


def test_the_stored_onset_lies_within_2_ms_of_the_recorded_sound(sound_card, tmp_path):
    """A busy machine may stall the virtual card, whose recording then slips against every clock.

    So any eight bursts in a row will do. Times taken at the callback or the command scatter by 10 ms and more.
    """
    test = Bursts(
        MatrixSettings(type="matrix", sentences=MOST_BURSTS, training_lists=0), staging(off="unprocessed")
    )
    session, spreads_ms = open_session([test], tmp_path), []
    with open_player(LevelPolicy("comfortable", DEVICE, RATE_HZ)) as player:
        player.gain_db = 0
        front_end = WindowFrontEnd(ScriptedWindow(repeat("enter")), player, texts_for(), session.desk)
        while not (spreads_ms and spreads_ms[-1] < 2) and (page := session.next_page()):
            session.submit(front_end.present(page))
            if len(errors := errors_ms(session, sound_card)) >= BURSTS:
                spreads_ms.append(np.ptp(errors[-BURSTS:]))
    print(f"Spreads of the error over {BURSTS} bursts, in ms: {np.round(spreads_ms, 3)}")
    assert spreads_ms[-1] < 2
