"""One visit with every other kind of page, through the commands, in a real window, on a calibrated rig.

The "speech" is a tone per item and the "noise" a chord above them, all multiples of 50 Hz. Each 20 ms of the
recording therefore splits exactly into the two, and the expected levels are analytic. The virtual listener
answers from the recording alone.
"""

import subprocess
from functools import partial

import numpy as np
import pandas as pd
import pytest
import soundfile

from earbench.listening.front_ends.psychopy.grid import word_rect
from earbench.listening.front_ends.psychopy.message import RESUME
from earbench.listening.front_ends.psychopy.question import option_rect, slider_point
from earbench.listening.front_ends.psychopy.widgets import NEXT, STOP
from tests.listening.screens.clicking import (
    answer_sentence,
    arrive_at,
    ask_view,
    command,
    go_past,
    view_of,
    wait_for_sentence,
)
from tests.listening.screens.driving import CHOICES, PLAY_BUTTONS
from tests.rig import DEVICE, RATE_HZ, running, wait_for

STUDY = """
[material]
speech = "pair"
noise = ["chord.wav"]

[scenes]
level_db_spl = 68
snr_db = [6]

[conditions.off]
processor = "unprocessed"

[conditions.filtered]
processor = "wiener"

[questions.natural]
text = "How natural?"
options = ["Not at all", "Entirely"]
slider = true

[tests.srt]
type = "matrix"
conditions = ["off"]
material = "matrix/list.csv"
matched_noise = "chord.wav"
speech_db_fs = -20
sentences = 10
training_lists = 0
ask = ["effort"]

[tests.rest]
type = "pages"
wait_s = 1

[tests.liking]
type = "paired"
loudness = "as_processed"
ask = ["natural"]

[tests.typed]
type = "words"
conditions = ["off"]
material = "typed/list.csv"
speech_db_fs = -20
noise = "quiet"
level_db_spl = 60

[tests.marked]
type = "words"
response = "marked"
conditions = ["off"]
material = "marked/list.csv"
matched_noise = "chord.wav"
speech_db_fs = -20
snr_db = 5
"""
FULL_SCALE_DB_SPL = np.array([112.0, 105.5])
"""The virtual headphones, whose two sides differ."""
FRAME = RATE_HZ // 50
TONES_HZ = range(300, 1300, 100)
CHORD_HZ = range(2000, 4000, 150)
GRID = tuple(tuple(column + row for row in "abcdefghij") for column in "vwxyz")
TOLERANCE_DB = 0.1


def rows_of(sentence):
    return [(sentence + 3 * column) % 10 for column in range(5)]


def text_of(rows):
    return " ".join(words[row] for words, row in zip(GRID, rows, strict=True))


def write_sines(file, frequencies_hz, duration_s):
    """At 20 dB below full scale, RMS."""
    times_s = np.arange(round(duration_s * RATE_HZ)) / RATE_HZ
    sines = sum(np.sin(2 * np.pi * hz * times_s + n * n) for n, hz in enumerate(frequencies_hz))
    file.parent.mkdir(exist_ok=True)
    soundfile.write(file, 0.1 * np.sqrt(2 / len(frequencies_hz)) * sines, RATE_HZ, "FLOAT")


def write_list(folder, texts, duration_s):
    for number in range(len(texts)):
        write_sines(folder / f"{number}.wav", [TONES_HZ[number]], duration_s)
    # Two lists of the same recordings, so that one can come again if a busy machine breaks it up.
    rows = [f"{number}.wav,{name},{text}" for name in "12" for number, text in enumerate(texts)]
    (folder / "list.csv").write_text("\n".join(["file,list,text", *rows]), encoding="utf-8")


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setenv("EARBENCH_RIGS", str(tmp_path / "rigs"))
    write_sines(tmp_path / "chord.wav", CHORD_HZ, 10)
    write_sines(tmp_path / "pair" / "item.wav", [500], 1)
    write_list(tmp_path / "matrix", [text_of(rows_of(sentence)) for sentence in range(10)], 0.4)
    write_list(tmp_path / "typed", ["Bär Café"], 1.5)
    write_list(tmp_path / "marked", ["the boy fell"], 0.4)
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path


def measured(recording):
    """The number of the tone, and by ear the levels of tone and chord in dB SPL while the tone sounds."""
    frames = recording[: len(recording) // FRAME * FRAME].reshape(-1, FRAME, 2)
    powers = 2 * np.abs(np.fft.rfft(frames.astype(float), axis=1) / FRAME) ** 2
    tones, chord = (powers[:, np.array(hz) // 50] for hz in (TONES_HZ, CHORD_HZ))
    number = int(tones.sum(axis=(0, 2)).argmax())
    tone = tones[:, number]
    sounding = tone[:, 0] > tone[:, 0].max() / 4
    return number, *(in_db_spl(np.median(power[sounding], axis=0)) for power in (tone, chord.sum(axis=1)))


def in_db_spl(power):
    return FULL_SCALE_DB_SPL + 10 * np.log10(power + 1e-30)


def calibrate(sound_card):
    """Be the meter: read each channel's level off the recording. The probe repeats every 125 ms."""

    def reading(channel):
        periods = sound_card.recording()
        periods = periods[: len(periods) // 6000 * 6000].reshape(-1, 6000, 2)
        sounding = periods[(periods[:, :, channel] != 0).mean(axis=1) > 0.99]
        return len(sounding) >= 5 and in_db_spl(np.median(np.mean(sounding**2, axis=1), axis=0))[channel]

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with running(command("calibrate", "--rig", "booth", "--device", DEVICE), **pipes) as dialogue:
        for channel in (0, 1, 1):  # The ears differ so much that the right one is queried.
            next(line for line in dialogue.stdout if "Meter reading" in line)
            level_db_spl = wait_for(partial(reading, channel), "the probe")
            print(f"{level_db_spl:.2f}", file=dialogue.stdin, flush=True)
        assert dialogue.wait(60) == 0


def do_the_matrix(display, sound_card):
    """The listener misses more words as the SNR falls, so that the track goes both ways."""

    def respond():
        sentence, speech_db_spl, noise_db_spl = measured(sound_card.take())
        missed = int(np.clip((noise_db_spl[0] - speech_db_spl[0]) / 1.5, 0, 5))
        rows = [(row + (column < missed)) % 10 for column, row in enumerate(rows_of(sentence))]
        display.click(*(word_rect(GRID, column, row) for column, row in enumerate(rows)), NEXT)
        return sentence, speech_db_spl, noise_db_spl, text_of(rows), 5 - missed

    return [answer_sentence(display, "Which words did you hear?", 10 - n, respond) for n in range(1, 11)]


def do_the_pair(display, sound_card):
    """Prefer the side with less noise, and return the other's noise level."""
    display.wait_for_title("Pair 1 of 1")
    noises_db_spl = []
    for button in PLAY_BUTTONS:
        sound_card.forget()
        display.click(button)
        wait_for(lambda: np.count_nonzero(sound_card.recording()[:, 0]) > RATE_HZ, "a second of sound")
        display.click(STOP)
        noises_db_spl.append(measured(sound_card.take())[2])
    quieter = int(noises_db_spl[1][0] < noises_db_spl[0][0])
    display.click(CHOICES["ab"[quieter]], NEXT)
    return noises_db_spl[1 - quieter]


def do_the_typed_word(display, sound_card):
    """Pause once it has been heard, which keeps it. Return its levels."""

    def respond():
        levels = measured(sound_card.take())[1:]
        display.press("Escape")
        display.wait_for_title("Paused")
        display.click(RESUME)
        wait_for_sentence(display, "Type what you heard.")
        display.type("Ba")
        display.press("BackSpace", *["adiaeresis", "r", "space", "C", "a", "f", "dead_acute", "e", "Return"])
        return levels

    return answer_sentence(display, "Type what you heard.", 0, respond)


def do_the_marked_words(display, sound_card, address):
    def respond():
        levels, marking = measured(sound_card.take())[1:], ask_view(address, "desk")["marking"]
        assert marking["spoken"] == ["the", "boy", "fell"]
        ask_view(address, "marks", {"number": marking["number"], "marks": [True, False, True]})
        return levels

    return answer_sentence(display, "Please say what you heard.", 0, respond)


def at_both_ears(level_db_spl):
    return pytest.approx([level_db_spl] * 2, abs=TOLERANCE_DB)


@pytest.mark.rig
def test_every_test_is_clicked_through_and_sounds_at_its_stored_level(
    study, display, sound_card, earbench_command
):
    calibrate(sound_card)
    display.use_layout("de")
    with running(
        command("run", study, "--listener", "L01", "--rig", "booth"), stderr=subprocess.PIPE, text=True
    ) as visit:
        address = view_of(visit)
        go_past(display, "Welcome")
        sound_card.forget()
        go_past(display, "What you will do")
        sentences = do_the_matrix(display, sound_card)
        display.wait_for_title("Question: How much effort did it take to follow the speech?")
        display.click(option_rect(4, 7), NEXT)
        go_past(display, "Break")
        go_past(display, "What you will do")
        pair_noise_db_spl = do_the_pair(display, sound_card)
        arrive_at(display, "Question: How natural?")
        display.drag(slider_point(20), slider_point(73))
        display.click(NEXT)
        go_past(display, "What you will do")
        typed_db_spl = do_the_typed_word(display, sound_card)
        sound_card.forget()
        go_past(display, "What you will do")
        marked_db_spl = do_the_marked_words(display, sound_card, address)
        go_past(display, "Thank you")
        assert visit.wait(60) == 0

    assert earbench_command("export", study, "--out", study / "tables").returncode == 0

    def table(name):
        return pd.read_csv(study / "tables" / f"{name}.csv")

    track = table("srt/matrix_trials")
    assert track.snr_db.diff().min() < 0 < track.snr_db.diff().max()
    for stored, (sentence, speech, noise, answer, correct) in zip(track.itertuples(), sentences, strict=True):
        assert noise == at_both_ears(65)
        assert speech - noise == at_both_ears(stored.snr_db)
        assert (stored.spoken, stored.answer) == (text_of(rows_of(sentence)), answer)
        assert stored.words_correct == correct
    assert table("srt/answers").answer.tolist() == ["Considerable effort"]

    [pair] = table("liking/choices").to_dict("records")
    assert pair[pair["choice"]] == "filtered"
    assert pair_noise_db_spl == at_both_ears(68 - 6)
    assert table("liking/answers").value.tolist() == [73]

    assert typed_db_spl[0] == at_both_ears(60)
    assert max(typed_db_spl[1]) < 0
    assert table("typed/word_trials")[["answer", "marks"]].values.tolist() == [["Bär Café", "1 1"]]

    assert marked_db_spl[0] == at_both_ears(65)
    assert marked_db_spl[1] == at_both_ears(65 - 5)
    assert table("marked/word_trials").marks.tolist() == ["1 0 1"]
