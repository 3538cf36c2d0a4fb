"""`earbench serve` under load, and killed again and again. Scripted listeners ask over loopback as a browser does.

Usage: python -m benchmarks.remote [rating] [matrix] [kills] [--share 0.1]
"""

import argparse
import http.client
import itertools
import random
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event

import numpy as np
import psutil

from earbench.listening.session.panel import Panel
from tests.study.remote.scripted import Scripted, reply_to, values_for

STUDY = """
[material]
noise = ["babble"]
items = {items}
[conditions.unprocessed]
processor = "unprocessed"
[conditions.wiener]
processor = "wiener"
[conditions.ideal]
processor = "ideal_wiener"
[listening]
level = "comfortable"
[remote]
headphone_check = false
"""
RATING = '[tests.quality]\ntype = "rating"\nper_listener = {count}\npractice = 0\n'
# The listeners guess, so a track starts low. At its cap there would be only one next sentence to render.
MATRIX = '[tests.srt]\ntype = "matrix"\ntraining_lists = 0\nstart_snr_db = -25\nmax_snr_db = 10\n'
ARRIVING_S, MEASURED_S = 20, 60
SOUND_S = 3.5


@contextmanager
def server(folder, port):
    command = [sys.executable, "-m", "earbench", "serve", folder, "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, stderr=subprocess.DEVNULL) as process:
        try:
            yield psutil.Process(process.pid), process.stdout.readline().split()[-1]
        finally:
            process.kill()


@contextmanager
def study(text):
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as free:
        Path(folder, "study.toml").write_text(text, encoding="utf-8")
        port = free.getsockname()[1]
        free.close()
        yield folder, port


class Patient(Scripted):
    """Like the browser, it repeats a request until the server answers."""

    def post(self, *request):
        while True:
            try:
                if (result := super().post(*request)) != 429:
                    return result
            except (OSError, http.client.HTTPException):
                pass
            time.sleep(0.1)


def listen(address, pace_s, over, marks, answers):
    """Each answer has a duration of its own, by which it can be found again. Returns at the study's end."""
    listener, ahead, sent = Patient(address), None, None
    listener.enter()
    listener.post(listener.link, "sounds", {"sounds": "sample"})
    listener.begin()
    while "end" not in (view := listener.ask("page")):
        if view["names"] and view["sounds"] != ahead:
            assert isinstance(listener.ask("sounds", sounds=view["sounds"]), bytes)
        shown_s = time.perf_counter()
        if sent:
            sent["next_s"] = shown_s - sent["at_s"]
        if ahead := view["ahead"]:
            listener.ask("sounds", sounds=ahead)
        if over.wait(shown_s + random.uniform(*pace_s) - time.perf_counter()):
            return
        reply = reply_to(view, values_for(view, random.randrange(5))) | {"duration_s": next(marks)}
        sent = {"mark": reply["duration_s"], "at_s": time.perf_counter()}
        result = listener.ask("answer", **reply)
        sent["ack_s"], sent["was_known"] = time.perf_counter() - sent["at_s"], not result.get("is_stored")
        answers.append(sent)


def cpu_s(process):
    return sum(process.cpu_times()[:2])


def load(name, tests, count, pace_s):
    answers, over, marks = [], Event(), itertools.count(1000)

    def arrive(number):
        time.sleep(ARRIVING_S * number / count)
        listen(address, pace_s, over, marks, answers)

    with study(STUDY.format(items=24) + tests) as (folder, port), server(folder, port) as (process, address):
        start_cpu_s = cpu_s(process)
        with ThreadPoolExecutor(count) as pool:
            sittings = [pool.submit(arrive, number) for number in range(count)]
            time.sleep(ARRIVING_S + MEASURED_S)
            over.set()
        [sitting.result() for sitting in sittings]
        used_s, memory_mb = cpu_s(process) - start_cpu_s, process.memory_info().rss / 1e6
    print(f"{name}: {count} listeners gave {len(answers)} answers in {ARRIVING_S + MEASURED_S} s")
    for label, key in (("acknowledged", "ack_s"), ("next page with its sounds", "next_s")):
        median, high, most = 1000 * np.percentile([a[key] for a in answers if key in a], [50, 95, 100])
        print(f"  {label}: median {median:.0f} ms, 95 % within {high:.0f} ms, slowest {most:.0f} ms")
    print(
        f"  server: {start_cpu_s:.1f} s of CPU to start, then {used_s:.1f} s, or {1000 * used_s / len(answers):.0f} ms "
        f"an answer; {memory_mb:.0f} MB"
    )


def kills(count, listeners=8):
    answers, over, marks = [], Event(), itertools.count(1000)

    def keep_listening(address):
        while not over.is_set():
            listen(address, (0.0, 0.15), over, marks, answers)

    text = STUDY.format(items=2) + RATING.format(count=6) + MATRIX + 'conditions = "unprocessed"\n'
    with study(text) as (folder, port), ThreadPoolExecutor(listeners) as pool:
        for number in range(count + 1):
            with server(folder, port) as (_, address):
                if number == 0:
                    sittings = [pool.submit(keep_listening, address) for _ in range(listeners)]
                time.sleep(random.uniform(0.5, 1.5))
                if number == count:
                    over.set()
                    [sitting.result() for sitting in sittings]
        members = Panel(Path(folder, "data"), "listeners").members()
    trials = [(member.listener.id, stored) for member in members for stored in member.trials]
    stored = Counter(trial.record.answer.duration_s for _, trial in trials if not trial.record.void)
    keys = Counter(
        (who, trial.test, trial.record.trial.key) for who, trial in trials if not trial.record.void
    )
    # The sentence that was out when the run ended is left out.
    voided = sum(bool(trial.record.void) for member in members for trial in member.trials[:-1])
    print(
        f"{count} SIGKILLs: {len(answers)} answers acknowledged, {sum(a['was_known'] for a in answers)} of them stored "
        f"just before a kill and sent again; {sum(not stored[a['mark']] for a in answers)} lost, "
        f"{sum(n > 1 for n in (*stored.values(), *keys.values()))} doubled, {voided} sentences used up"
    )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["rating", "matrix", "kills"])
    parser.add_argument("--share", type=float, default=1.0, help="of the listeners and kills")
    given = parser.parse_args()
    if "rating" in given.parts:
        load("Rating", RATING.format(count=36), round(200 * given.share), (SOUND_S + 1, SOUND_S + 3))
    if "matrix" in given.parts:
        load("Matrix", MATRIX, round(50 * given.share), (SOUND_S + 3, SOUND_S + 7))
    if "kills" in given.parts:
        kills(round(20 * given.share))


if __name__ == "__main__":
    main()
