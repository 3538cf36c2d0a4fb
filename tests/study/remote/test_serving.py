"""The server, as scripted listeners meet it. Expected values follow from what they did."""

import json
import sqlite3
import time
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import soundfile
from bs4 import BeautifulSoup
from scipy.signal import correlate

import earbench
from earbench.errors import EarbenchError
from earbench.listening.session.panel import Panel
from earbench.listening.session.session import Session, Sitting
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.study import Study
from tests.study.finished_files import edit, make_folders, write
from tests.study.remote.scripted import Scripted, reply_to, unpacked, values_for
from tests.study.remote.studies import LENIENT, PAIRED, write_study

MATRIX = (
    '[tests.secret_srt]\ntype = "matrix"\nconditions = "secret_plain"\nsentences = 10\ntraining_lists = 0\n'
)
PROLIFIC = (
    '[remote.prolific]\ncompleted = "DONE"\nscreened_out = "OUT"\nfailed_checks = "BAD"\nno_consent = "NO"\n'
)
PID = "5f3a9c0e1b2d4e6f7a8b9c0d"


def members(study, pool="listeners"):
    return {member.listener.id: member for member in Panel(study.parent / "data", pool).members()}


def overview(links):
    listener = Scripted(links.experimenter)
    status, content, _ = listener.request("GET", listener.place.path)
    assert status == 200
    return BeautifulSoup(content, "html.parser")


def cells(table):
    return [
        [cell.get_text(" ", strip=True) for cell in row.select("th, td")] for row in table.select("tr")[1:]
    ]


def test_an_answer_counts_once_however_often_it_comes(serving, tmp_path):
    study = write_study(tmp_path)
    with serving(study) as links:
        listener = Scripted(links.listeners[""])
        listener.begin()
        view = listener.until("choose")
        assert listener.ask("page") == view
        for wrong in (
            {"choice": 3, "plays": [1, 1]},
            {"choice": -1, "plays": [1, 1]},
            {"choice": 0, "plays": [0, 1]},
        ):
            assert listener.ask("answer", **reply_to(view, wrong)) == 422
        stored = [listener.ask("answer", **reply_to(view, values_for(view, choice))) for choice in (2, 2, 0)]
        assert [one["is_stored"] for one in stored] == [True, False, False]
        assert listener.finish()["is_final"]
        assert "finished" in listener.enter()["end"]["body"]
    assert earbench.results(study)["secret_pairs/choices"]["choice"].tolist() == ["b", "a"]


def test_a_restart_takes_the_answer_to_a_sentence_that_was_out(serving, tmp_path):
    study = write_study(tmp_path, MATRIX)
    with serving(study) as links:
        listener = Scripted(links.listeners[""])
        listener.begin()
        first = listener.until("grid")
        parcel = listener.ask("sounds", sounds=first["sounds"])
        assert first["ahead"] is None
    with serving(study, port=listener.place.port) as again:
        assert again == links
        assert np.allclose(
            *(unpacked(each)[0] for each in (listener.ask("sounds", sounds=first["sounds"]), parcel)),
            atol=1e-6,
        )
        assert listener.ask("answer", **reply_to(first)) == {"is_stored": True}
        second = listener.ask("page")
        assert len(listener.ask("sounds", sounds=second["sounds"])) == len(parcel)
        assert listener.ask("sounds", sounds=first["sounds"]) == 410
        assert listener.ask("answer", page=second["id"]) == {"is_stored": True}  # It was cut short.
    with serving(study, port=listener.place.port):
        assert listener.ask("answer", **reply_to(second)) == {"is_stored": False}
        third, old_sitting = listener.ask("page"), listener.sitting
        listener.begin()  # In another window, which may be for a second hearing.
        assert listener.ask("page")["id"] != third["id"]
        assert (
            "another window" in listener.ask("answer", **reply_to(third), sitting=old_sitting)["end"]["body"]
        )
    records = members(study)["R001"].history("secret_srt").records[1:]
    assert [record.void and record.void.kind for record in records] == [None, *["interrupted"] * 3]
    assert len({record.trial.plan["item"] for record in records}) == 4
    assert "secret" not in listener.received


def test_a_volume_does_not_outlast_an_amendment_of_the_level(serving, tmp_path):
    study = write_study(tmp_path)
    with serving(study) as links:
        listener = Scripted(links.listeners[""])
        listener.begin()
        assert listener.enter()["resumable"]["sitting"] == 1
    edit(study, "lead_in_s = 0.5", "lead_in_s = 0.5\nlevel_db_spl = 84.5")
    with pytest.raises(EarbenchError, match="earbench amend"), serving(study):
        pass
    earbench.amend(study, "louder")
    with serving(study, port=listener.place.port):
        assert listener.enter()["resumable"] is None
        assert "reload" in listener.ask("page")["end"]["body"]


def test_three_folders_are_served_as_they_are_and_no_size_tells_them_apart(serving, tmp_path):
    """`soft` is mono at 24 kHz, and `wide` stereo at 48 kHz."""
    make_folders(tmp_path, ["one"])
    study = earbench.init(
        tmp_path / "study", reference=tmp_path / "clean", processed=[tmp_path / "soft", tmp_path / "wide"]
    )
    study.write_text(f"{study.read_text(encoding='utf-8')}\n[remote]\n{LENIENT}", encoding="utf-8")
    with serving(study) as links:
        listener = Scripted(links.listeners[""])
        welcome = listener.enter()
        [sample] = unpacked(listener.post(listener.link, "sounds", {"sounds": "sample"}))
        volume = welcome["pages"][-1]
        levels_db_fs = np.array(volume["gains_db"]) + 10 * np.log10(np.mean(sample**2))
        assert levels_db_fs[volume["start"]] < -50 and levels_db_fs[-1] < -26
        listener.begin()
        view = listener.until("rate")
        sounds = unpacked(listener.ask("sounds", sounds=view["sounds"]))
        ahead = listener.ask("sounds", sounds=view["ahead"])
        listener.ask("answer", **reply_to(view))
        assert listener.ask("page")["sounds"] == view["ahead"] and ahead
    assert welcome["rate_hz"] == 48000 and len({sound.shape for sound in sounds}) == 1
    order = members(study)["R001"].trials[-1].record.trial.plan["order"]
    heard, wide = sounds[order.index("wide")], soundfile.read(tmp_path / "wide" / "one.flac")[0].T
    start, edge = np.argmax(correlate(heard[0], wide[0], "valid")), 2400  # Its ends are faded.
    heard, wide = heard[:, start + edge : start + wide.shape[1] - edge], wide[:, edge:-edge]
    gain = np.sum(heard * wide) / np.sum(wide**2)
    assert np.abs(heard - gain * wide).max() < 2**-22 * np.abs(heard).max()
    assert not any(name in listener.received for name in ('"soft', "wide", "anchor35", "finished audio"))


def test_no_size_tells_a_rated_file_or_a_trap_and_whoever_misses_the_trap_is_replaced(serving, tmp_path):
    noise = np.random.default_rng(1).normal(0, 0.05, (9 * 16000, 2))
    write(tmp_path / "short" / "one.wav", noise[:8000, 0], 8000)
    write(tmp_path / "long" / "one.wav", noise, 16000)
    (study := tmp_path / "study.toml").write_text(
        '[finished]\n[conditions.short]\nfiles = "short"\n[conditions.long]\nfiles = "long"\n'
        f'[listening]\nlevel = "comfortable"\n[remote]\n{LENIENT}places = 1\n'
        '[tests.mos]\ntype = "rating"\npractice = 0\ntraps = [{ file = "short/one.wav", answer = 2 }]\n',
        encoding="utf-8",
    )
    sizes = []
    with serving(study) as links:
        for choice in (0, 1):  # The scale's first step is 1.
            listener = Scripted(links.listeners[""])
            listener.begin()
            while "end" not in (view := listener.until("choose")):
                sizes.append(len(listener.ask("sounds", sounds=view["sounds"])))
                listener.ask("answer", **reply_to(view, values_for(view, choice)))
            assert "trap" not in listener.received
        assert cells(overview(links).select_one(".votes")) == [["one", "1", "1"]]
    assert len(sizes) == 6 and len(set(sizes)) == 1
    tables = earbench.results(study)
    assert tables["screening"].query("not passed")[["listener", "check"]].to_numpy().tolist() == [
        ["R001", "trap"]
    ]
    assert tables["mos/ratings"].groupby("screened_out")["score"].mean().to_dict() == {True: 1, False: 2}


def test_a_staircase_follows_the_answers_and_sends_nothing_that_depends_on_one(serving, tmp_path):
    tests = (
        '[tests.threshold]\ntype = "choice"\ntask = "odd_one"\nconditions = "secret_wiener"\npractice = 0\n'
        'staircase = { vary = "max_attenuation_db", easiest = 20, hardest = 2, steps = 6, down = 1, reversals = 2 }\n'
    )
    study = write_study(tmp_path, tests + 'baseline = "reference"\nintervals = 4\n')
    with serving(study) as links:
        listener = Scripted(links.listeners[""])
        listener.begin()
        for is_right in (True, True, False, True):
            view = listener.until("choose")
            sounds = np.array(unpacked(listener.ask("sounds", sounds=view["sounds"])))
            odd = int(np.abs(sounds - np.median(sounds, axis=0)).sum(axis=(1, 2)).argmax())
            listener.ask("answer", **reply_to(view, values_for(view, odd if is_right else (odd + 1) % 4)))
            assert view["ahead"] is None
    assert earbench.results(study)["threshold/choice_trials"]["value"].tolist() == [20, 14, 8, 14]


def test_an_abandoned_place_goes_to_the_next_listener(serving, tmp_path, monkeypatch):
    study = write_study(tmp_path, remote=f"{LENIENT}places = 3\nabandoned_after_min = 30")
    with serving(study) as links:
        done, gone, slow, late, last = (Scripted(links.listeners[""]) for _ in range(5))
        done.finish()
        assert gone.begin()["link"] == gone.begin()["link"]
        lost = gone.until("choose")
        slow.begin()
        assert "full" in late.enter()["end"]["heading"] and "full" in late.begin()["end"]["heading"]
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + 31 * 60)
        slow.until("choose")
        late.finish()
        assert "Someone else" in gone.ask("answer", **reply_to(lost))["end"]["body"]
        assert "full" in last.begin()["end"]["heading"]
        page = overview(links)
    assert [row[:3] for row in cells(page.select_one("#listeners"))] == [
        ["R001", "finished", "2 of 2"],
        ["R002", "dropped out", "0 of 2"],
        ["R003", "under way", "0 of 2"],
        ["R004", "finished", "2 of 2"],
    ]
    assert [row[1] for row in cells(page.select_one(".votes"))] == ["2", "2"]
    assert {name: m.listener.place for name, m in members(study).items()} == {
        "R001": 1,
        "R002": 2,
        "R003": 3,
        "R004": 2,
    }
    screening = earbench.results(study)["screening"].query("not passed")
    assert screening[["listener", "detail"]].to_numpy().tolist() == [["R002", "gave up their place to R004"]]
    with serving(study, port=last.place.port):  # The server's absence is not held against the slow one.
        assert "full" in last.begin()["end"]["heading"]


def test_invited_listeners_have_a_link_each_and_come_back_for_each_visit(serving, tmp_path):
    tests = f'{PAIRED}[tests.later]\ntype = "paired"\nvisit = 2\n'
    study = write_study(tmp_path, tests, f'{LENIENT}link = "invited"\nplaces = 2', 'language = "de"')
    earbench.enrol(study, "anna")
    with serving(study, public_url="https://example.org/hear/") as links:
        assert list(links.listeners) == ["R001", "anna"]
        assert links.listeners["anna"].startswith("https://example.org/hear/")
    with serving(study) as links:
        listener = Scripted(links.listeners["anna"])
        assert "für heute" in listener.finish()["body"]
        assert "für heute" in listener.ask("page")["end"]["body"]
        listener.begin()
        assert listener.finish()["is_final"]
        earbench.enrol(study, "ben")
        assert "link" in Scripted(cells(overview(links).select_one("#listeners"))[-1][-1]).begin()
        with pytest.raises(EarbenchError, match="being served already"), serving(study):
            pass
    assert [visit["visit"] for visit in members(study)["anna"].visits] == [1, 2]
    with serving(study, pilot=True) as pilot:
        assert Scripted(pilot.listeners["R001"]).link != Scripted(links.listeners["R001"]).link


def take_headphone_check(listener, *, hears):
    """By the sounds alone: only one noise differs between the ears."""
    while (view := listener.until("choose")).get("names") == ["1", "2", "3"]:
        sounds = unpacked(listener.ask("sounds", sounds=view["sounds"]))
        [place] = [
            n for n, (left, right) in enumerate(sounds) if np.abs(left - right).max() > 1e-3 * left.std()
        ]
        listener.ask("answer", **reply_to(view, values_for(view, place if hears else (place + 1) % 3)))
    return sounds[place]


def test_prolific_screening_and_withdrawal(serving, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("earbench.listening.front_ends.browser.attention.UNHURRIED_S", 0.0)
    study = write_study(tmp_path, remote=f"places = 2\n{PROLIFIC}", listening='consent = "May we?"')
    with serving(study) as links:
        address = links.listeners[""]
        assert address.endswith(
            "?PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"
        )
        assert "Prolific" in Scripted(address).begin(consent=True)["end"]["body"]
        good, speakers, careless = (
            Scripted(address, PROLIFIC_PID=PID[:-1] + end, SESSION_ID="s1") for end in "def"
        )
        assert good.enter()["declined"]["code"] == "NO" and "DONE" not in good.received
        assert good.begin() == 422 and not members(study)
        for listener, hears in ((good, True), (speakers, False), (careless, True)):
            listener.begin(consent=True)
            left, right = np.fft.rfft(take_headphone_check(listener, hears=hears))
        # Huggins pitch: the ears are in opposite phase from 564 to 636 Hz, and a second gives bins of 1 Hz.
        assert np.median(np.real(right / left)[570:630]) == pytest.approx(-1, abs=0.05)
        assert np.median(np.real(right / left)[660:720]) == pytest.approx(1, abs=0.05)
        assert good.finish()["address"] == "https://app.prolific.com/submissions/complete?cc=DONE"
        assert speakers.finish()["code"] == "OUT"
        careless.ask("answer", **reply_to(careless.ask("page"), each_s=0.1))
        assert careless.finish()["code"] == "BAD"
        assert Scripted(address, PROLIFIC_PID=PID.upper()).enter()["end"]["code"] == "DONE"
        assert [code.text[-1] for code in overview(links).select("#prolific code")] == ["d", "f", "e"]

        earbench.export(study, tmp_path / "export")
        assert 'completed = "HIDDEN"' in (tmp_path / "export/study_file.toml").read_text()
        tables = earbench.results(study)
        assert tables["screening"].query("not passed")[["listener", "detail"]].to_numpy().tolist() == [
            ["R002", "found 0 and then 0 of 6 tones in the headphone check"],
            ["R003", "answered 1 of 2 trials unheard or in a hurry"],
        ]
        assert tables["listeners"][["place", "screened_out"]].to_numpy().tolist() == [
            [1, False],
            [2, True],
            [2, True],
        ]
        assert tables["events"].query("event == 'unheard'")["sound"].tolist() == ["A", "B"]
        assert not tables["codebook"]["meaning"].str.contains("does not say").any()
        earbench.export(study, tmp_path / "out")

        def holding(text):
            files = (file for file in tmp_path.rglob("*") if file.is_file())
            return [
                file.relative_to(tmp_path).as_posix() for file in files if text.encode() in file.read_bytes()
            ]

        assert holding(PID) == ["recruiting/listeners/R001.json"]
        assert not holding("127.0.0.1") and "127.0.0.1" not in "".join(capsys.readouterr())
        earbench.withdraw(study, PID)
        assert "does not work" in good.ask("page")["end"]["heading"]
        assert "does not work" in good.begin(consent=True)["end"]["heading"]
        assert not holding(PID) and not list(tmp_path.rglob("*R001*")) and PID not in overview(links).text
        assert "link" in Scripted(address, PROLIFIC_PID="another").begin(consent=True)
    assert members(study)["R004"].listener.place == 1


def test_the_servers_own_clock_finds_a_hurry_that_the_browser_denies(serving, tmp_path):
    study = write_study(tmp_path, remote="headphone_check = false")
    with serving(study) as links:
        Scripted(links.listeners[""]).finish()
    with pytest.raises(EarbenchError, match=r"left out R001 \(answered 2 of 2 trials unheard or in a hurry"):
        earbench.report(study)


def test_the_report_tells_remote_from_booth_and_leaves_out_who_failed(serving, tmp_path, monkeypatch):
    from earbench.listening.front_ends.simulated.simulated_listener import SimulatedListener
    from earbench.listening.playback.level_policy import LevelPolicy

    monkeypatch.setattr("earbench.listening.front_ends.browser.attention.UNHURRIED_S", 0.0)
    study = write_study(
        tmp_path, '[tests.quality]\ntype = "mushra"\nanchors = "anchor35"\n', "headphone_check = false"
    )
    facts = {"visit": 1, "earbench": "0", **LevelPolicy("comfortable", None, 48000).facts()}
    for name in ("B1", "B2"):
        earbench.enrol(study, name)
        with Panel(tmp_path / "data", "listeners").open(name) as store:
            Session(listening_tests(Study(study)), store, Sitting(facts)).run(
                SimulatedListener(1, store.listener)
            )
    random = np.random.default_rng(0)
    with serving(study) as links:
        for each_s in (0.01, 5, 5):
            listener = Scripted(links.listeners[""])
            listener.begin()
            while "end" not in (view := listener.until("rate")):
                ratings = [100, *random.integers(91, 100, 3).tolist()]
                listener.ask("answer", **reply_to(view, {"ratings": ratings, "plays": [1] * 4}, each_s))
    tables = earbench.results(study)
    venues = {"B1": "booth", "B2": "booth", "R001": "remote", "R002": "remote", "R003": "remote"}
    for name, table in [*tables.items(), ("status", earbench.status(study).progress)]:
        if "listener" in table:
            assert table["venue"].tolist() == table["listener"].map(venues).tolist(), name
            assert table["screened_out"].tolist() == (table["listener"] == "R001").tolist(), name
    report = earbench.report(study)
    text = BeautifulSoup(report.read_text(encoding="utf-8"), "html.parser").get_text(" ")
    assert "R001 (answered 2 of 2 trials unheard or in a hurry)" in text
    ratings = tables["quality/ratings"].query("not screened_out and condition == 'secret_wiener'")
    for folder, label, own in (
        ("quality", "Booth and remote listeners", ratings),
        ("quality booth", "Booth listeners", ratings.query("venue == 'booth'")),
        ("quality remote", "Remote listeners", ratings.query("venue == 'remote'")),
    ):
        written = {file.stem: pd.read_csv(file) for file in (report.parent / folder).glob("*.csv")}
        assert all(set(table["data_label"]) <= {label} for table in written.values())
        assert dict(written["ratings"][["listener", "venue"]].to_numpy()) == {
            n: venues[n] for n in own["listener"]
        }
        means = written["means"].query("level == 'secret_wiener' and by.isna()")
        assert means["mean"].tolist() == pytest.approx([own["score"].mean()])


def test_links_and_limits(serving, tmp_path):
    study = write_study(tmp_path)
    with serving(study) as links:
        listener, other = Scripted(links.listeners[""]), Scripted(links.listeners[""])
        assert listener.place.hostname == "127.0.0.1"
        status, _, headers = listener.request("GET", listener.place.path)
        assert status == 200 and "default-src 'none'" in headers["Content-Security-Policy"]
        assert not members(study)  # A preview of the link takes no place.
        for path in ("/", "/" + "0" * 32, "/page/overview.html", "/page/..%2Fviews.py", "/study.toml"):
            assert listener.request("GET", path)[0] == 404
        assert listener.post(Scripted(links.experimenter).link, "enter", listener.arrival) == 404
        assert listener.begin(volume_step=99) == 422
        listener.begin(), other.begin()
        view = listener.until("choose")
        other.until("choose")
        assert other.ask("sounds", sounds=view["sounds"]) == 410
        assert other.ask("answer", **reply_to(view)) == {"is_stored": False}
        assert "does not work" in other.post(other.first_link, "page", {"sitting": 1})["end"]["heading"]
        path, reply = f"/{listener.link}/answer", {"sitting": 1, **reply_to(view)}
        for body in (b"", b"\xff", b"[" * 5000, json.dumps(reply | {"duration_s": float("nan")})):
            assert listener.request("POST", path, body)[0] == 400
        assert listener.request("POST", path, b" " * 260_000)[0] == 413
        assert 429 in (listener.request("POST", path, b"")[0] for _ in range(1000))
        assert other.ask("page")["kind"] == "choose"
    assert not members(study)["R001"].history("secret_pairs").tasks


def test_a_fault_is_for_the_experimenter_alone_and_loses_no_answer(serving, tmp_path):
    study = write_study(tmp_path)

    def change(statement):
        with closing(sqlite3.connect(tmp_path / "data/listeners/R001.sqlite")) as database:
            database.executescript(statement)

    with serving(study) as links:
        listener = Scripted(links.listeners[""])
        listener.begin()
        reply = reply_to(listener.until("choose"))
        change("CREATE TRIGGER full BEFORE INSERT ON trials BEGIN SELECT RAISE(FAIL, 'disk is full'); END")
        assert listener.ask("answer", **reply) == 500
        assert "disk is full" in overview(links).select_one(".problem").text
        change("DROP TRIGGER full")
        assert listener.ask("answer", **reply) == {"is_stored": True}
    assert len(members(study)["R001"].history("secret_pairs").tasks) == 1


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('level = "comfortable"', "", 'level at the ear is unknown.*level = "comfortable"'),
        ('"wiener"', '"nal_r"', "'secret_wiener' gives gain for a hearing loss"),
        (PAIRED, f'{MATRIX}response = "open"', "tests.secret_srt: the experimenter marks"),
        (LENIENT, 'link = "invited"\n', "nobody is invited"),
        (LENIENT, f'link = "invited"\n{PROLIFIC}', "prolific is for an open link"),
    ],
)
def test_what_cannot_run_in_a_browser_is_refused(serving, tmp_path, old, new, cause):
    edit(study := write_study(tmp_path), old, new)
    with pytest.raises(EarbenchError, match=cause), serving(study):
        pass
