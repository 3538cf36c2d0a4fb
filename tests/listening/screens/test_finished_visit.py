"""Finished audio in a real window: the sound card gets the very files that `render` writes."""

import numpy as np
import pytest

import earbench
from earbench.listening.front_ends.psychopy.familiarisation import cell_rect
from earbench.listening.session.store import Store
from earbench.stimuli.audio_files import read_audio
from tests.listening.screens.clicking import go_past
from tests.listening.screens.test_front_end import EDGE, visit
from tests.rig import RATE_HZ, wait_for
from tests.study.finished_files import write


@pytest.mark.rig
def test_a_session_plays_the_rendered_files_from_their_first_sample(tmp_path, display, sound_card):
    noise = np.random.default_rng(0).normal(0, 0.1, (RATE_HZ // 2, 2))
    write(tmp_path / "clean/item.wav", noise[:, 0], RATE_HZ)
    write(tmp_path / "wide/item.wav", np.pad(0.01 * noise, [(300, 0), (0, 0)]), RATE_HZ)
    study = earbench.init(tmp_path / "study", reference=tmp_path / "clean", processed=tmp_path / "wide")
    heard = earbench.render(study, tmp_path / "out").query("use == 'heard'").set_index("condition")
    with visit(study, display, louder=5):
        go_past(display, "What you will do")
        display.wait_for_title("Get to know the sounds")
        with Store(study.parent / "data/listeners/L01.sqlite") as store:
            (sitting,) = store.visits()

        def has_played(condition):
            row = heard.loc[condition]
            signal = read_audio(tmp_path / "out" / row["file"], row["full_scale_db_spl"])
            frames = signal.amplified(sitting["gain_db"]).pascals[[0, -1], EDGE:-EDGE].T
            recording, peak = sound_card.recording(), np.abs(frames[:, 0]).argmax()
            starts = np.flatnonzero(np.isclose(recording[:, 0], frames[peak, 0], rtol=1e-5, atol=0)) - peak
            parts = (recording[start : start + len(frames)] for start in starts if start >= 0)
            return any(len(p) == len(frames) and np.allclose(p, frames, rtol=1e-5, atol=1e-10) for p in parts)

        waiting = set(heard.index)
        for column in range(len(heard)):
            sound_card.forget()
            display.click(cell_rect((0, column), len(heard)))
            waiting -= wait_for(lambda: set(filter(has_played, waiting)), "a rendered file")  # noqa: B023
        assert not waiting
