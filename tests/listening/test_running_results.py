"""What the experimenter is told. The listeners are simulated; expected values come from the exported tables."""

from earbench.listening.desk.supervisor import Supervisor
from earbench.listening.pages import Answer, PageWithdrawn, TranscribePage
from earbench.listening.session.panel import Panel
from earbench.listening.test_types.matrix import Matrix, MatrixSettings
from earbench.listening.test_types.mushra import Mushra, MushraSettings
from earbench.listening.test_types.words import Words, WordsSettings
from earbench.listening.texts import texts_for
from earbench.listening.trials import History
from earbench.study.reporting.result_tables import voided_table
from tests.listening.sittings import Watched, open_session, sit, staging
from tests.listening.test_session import matrix, on_page, paired


def results_over_time(test, session):
    records = session.histories["q"].records
    return [r for n in range(len(records) + 1) for r in test.running_results(History(records[:n]))]


def test_the_running_srt_ends_as_the_exported_one(tmp_path):
    session = sit([test := matrix(20)], tmp_path, Watched())
    [srt_db] = test.tables({"L1": session.histories["q"]})["srt"]["srt_db"]
    first, *_, nearly, final = results_over_time(test, session)
    assert first.result == "No SRT yet after 1 of 20" and nearly.result.startswith("SRT about ")
    assert final == (f"SRT {srt_db:.1f} dB".replace("-", "−"), "list-1", "off", "")


def test_a_track_is_flagged_before_it_reaches_its_cap_and_then_has_no_srt(tmp_path):
    settings = MatrixSettings(type="matrix", response="open", sentences=10, training_lists=0, max_snr_db=13)
    deaf = Watched(
        meddle=on_page(TranscribePage, range(99), lambda _: Answer({"marks": [False] * 5, "plays": 1}))
    )
    session = sit([test := Matrix(settings, staging(off="unprocessed"))], tmp_path, deaf)
    # With no word right, each step is 1.5 × 0.5 / 0.15 = 5 dB (Brand and Kollmeier).
    results = results_over_time(test, session)
    assert results[0].warning == "" and "at 10.0 dB, near its cap of 13 dB" in results[1].warning
    assert results[-1].result == "No SRT after 10 of 10" and "reached a cap" in results[-1].warning


def test_word_scores_ratings_and_choices_are_named(tmp_path):
    off = staging(off="unprocessed")
    tests = (
        Words(WordsSettings(type="words", snr_db=-6), off),
        Mushra(MushraSettings(type="mushra"), off),
        paired(),
    )
    histories = [sit([test], tmp_path / str(n), Watched()).histories["q"] for n, test in enumerate(tests)]
    words, mushra, pairs = (
        test.running_results(h)[0].result for test, h in zip(tests, histories, strict=True)
    )
    scores, ratings, choices = (
        next(iter(t.tables({"L1": h}).values())) for t, h in zip(tests, histories, strict=True)
    )
    assert f"at −6 dB SNR ({scores['words_correct'][0]} of 50 words)" in words
    assert all(
        f"{name} = {mean:.0f}" in mushra
        for name, mean in ratings.groupby("condition")["score"].mean().items()
    )
    winners = [row.get(row["choice"], "no difference") for _, row in choices.iterrows()]
    assert all(f"{name} {winners.count(name)}" in pairs for name in winners)
    last = ratings[ratings["trial"] == 3].sort_values("condition")
    assert Mushra.in_words(histories[1].tasks[-1]).answer == ", ".join(
        last["condition"] + " = " + last["score"].astype(str)
    )


def test_a_trial_keeps_its_number_on_the_screen_in_the_view_and_in_every_table(tmp_path):
    session = open_session([test := matrix()], tmp_path)
    supervisor = Supervisor(session, {}, lambda: None)

    def void_the_third(answer):
        supervisor.void_trial(supervisor.snapshot()["trials"][2]["id"], "coughed")
        raise PageWithdrawn

    session.run(listener := Watched(meddle=on_page(TranscribePage, [6], void_the_third)))
    on_screen = {page.number: " ".join(page.key.spoken) for page in listener.pages[1:]}
    assert listener.pages[-1].heading(texts_for()) == "List 1 of 1 · Number 12 of 12"
    assert {row["number"]: row["heard"] for row in supervisor.snapshot()["trials"]} == on_screen
    kept = test.tables({"L1": session.histories["q"]})["matrix_trials"]
    voided = voided_table(Panel(tmp_path, "simulated").readable()[0], {"matrix": Matrix})
    assert voided["number"].tolist() == [3, 6] and voided["answer"][0][1:].startswith(" of 5 right: ")
    assert dict([*kept[["number", "spoken"]].values, *voided[["number", "heard"]].values]) == on_screen


def test_mushras_instructions_name_the_ends_of_its_scale(tmp_path):
    test = Mushra(MushraSettings(type="mushra", attribute="noise_intrusiveness"), staging(off="unprocessed"))
    body = open_session([test], tmp_path).next_page().body
    assert "from 0 (“Extremely intrusive”) to 100 (“Not intrusive”)" in texts_for().worded(body)
    assert "Wie störend" in texts_for("de").worded(body)
