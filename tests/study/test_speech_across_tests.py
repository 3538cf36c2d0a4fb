"""What two tests share, and what one test must keep apart."""

import pandas as pd

import earbench
from earbench.study.definition.listening_tests import listening_tests, repeated_speech
from earbench.study.definition.study import Study

WORDS = '[tests.{}]\ntype = "words"\nlists = {}\n'


def test_check_says_when_two_tests_play_the_same_sentences(write_study):
    def notes(rest):
        return list(repeated_speech(listening_tests(Study(write_study(rest)))))

    assert notes(WORDS.format("a", [1, 2]) + WORDS.format("b", [3, 4]) + '[tests.q]\ntype = "mushra"\n') == []
    [note] = notes(WORDS.format("a", [1, 2]) + WORDS.format("b", [2, 3, 4]))
    assert note.startswith("tests a and b play a listener up to 10 sentences in both")
    said = earbench.check(write_study(WORDS.format("a", [1]) + WORDS.format("b", [1])))
    assert said[-2].startswith("Note: tests a and b play a listener 10 sentences in both")


def test_questions_and_power_keep_quiet_apart_from_noise(write_study):
    test = '[conditions.on]\nprocessor = "wiener"\n[tests.w]\ntype = "words"\nask = "effort"\nnoise = {}\n'
    [alone, beside] = (
        earbench.power(write_study(test.format(noise)), listeners=[8], runs=100).table["power"].item()
        for noise in (["matched"], ["quiet", "matched"])
    )
    assert alone == beside
    study = write_study(test.format(["quiet", "matched"]))
    earbench.simulate(study, 1)
    folder = earbench.report(study, simulated=True).parent
    lists = pd.read_csv(folder / "w/word_scores.csv")
    for name, noise in {"w effort": "matched", "w effort in quiet": "quiet"}.items():
        blocks = lists.loc[lists["noise"] == noise, "block"].map("list-{}".format)
        assert pd.read_csv(folder / name / "answers.csv")["block"].tolist() == blocks.tolist()
