"""Escape and SIGKILL in the middle of a sentence, through the command, in a real window."""

import subprocess

import pytest

from earbench.listening.session.store import Store
from tests.listening.screens.clicking import answer_sentence, command, go_past
from tests.rig import DEVICE, running, wait_for

STUDY = '[conditions.off]\nprocessor = "unprocessed"\n[tests.heard]\ntype = "words"\n'


@pytest.mark.rig
def test_neither_escape_nor_a_kill_brings_a_sentence_back(tmp_path, display, sound_card):
    (tmp_path / "study.toml").write_text(STUDY)
    run = command("run", tmp_path, "--listener", "L01", "--pilot", "--device", DEVICE)

    def wait_for_a_sentence():
        wait_for(lambda: sound_card.recording().any(), "a sentence")

    with running(run, stderr=subprocess.DEVNULL) as visit:
        go_past(display, "Welcome")
        go_past(display, "What you will do")
        wait_for_a_sentence()
        display.press("Escape")
        display.wait_for_title("Paused")
        sound_card.wait_for_silence()
        sound_card.forget()
        display.press("Return")
        wait_for_a_sentence()
        visit.kill()
    with running(run, stderr=subprocess.DEVNULL):
        go_past(display, "Welcome")
        answer_sentence(display, "Type what you heard.", 9, lambda: display.press("Return"))
    with Store(tmp_path / "data" / "pilot" / "L01.sqlite") as store:
        records = [stored.record for stored in store.trials()][1:]
    assert [record.void.kind for record in records[:2]] == ["interrupted"] * 2
    assert sum(record.void is None for record in records) == 1
    assert len({record.trial.plan["item"] for record in records}) == len(records)
