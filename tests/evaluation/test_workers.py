"""Real worker processes."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info

import earbench
from earbench.evaluation.metrics import METRICS
from earbench.evaluation.pairs import Reading

X, N = 0.1 * np.random.default_rng(2).standard_normal((2, 24000))
KILLED_AT_THE_FOURTH = """
import os, earbench
from earbench.evaluation.batch import batch_run
from earbench.evaluation.batch import tasks

def run(all_tasks, jobs):
    for task in all_tasks:
        if task.item.name == "3":
            os.kill(os.getpid(), 9)
        yield task, tasks.run_task(task)

batch_run.run_locally = run
earbench.score(reference="clean", processed="aid", metrics="snr", out="s.csv")
"""


def test_the_command_and_an_unguarded_script_agree_with_any_number_of_jobs(write, tmp_path, earbench_command):
    for number in range(3):
        write(f"clean/{number}.wav", X)
        write(f"a/{number}.wav", X + N / (number + 1))
    write("b/0.wav", X - N)
    arguments = "score --reference clean --processed a b --metrics snr,si_sdr --out two.csv --jobs 2"
    done = earbench_command(*arguments.split(), cwd=tmp_path)
    assert done.returncode == 1
    assert "not complete: 8 of 12 rows" in done.stdout.splitlines()[-1]
    assert "Scoring" in done.stderr and "no partner" in done.stderr
    (tmp_path / "script.py").write_text(
        "import earbench\nprint('ran')\n"
        "earbench.score(reference='clean', processed=['a', 'b'], metrics='snr,si_sdr', out='one.csv', jobs=1)"
    )
    script = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (script.returncode, script.stdout) == (0, "ran\n")
    assert (tmp_path / "one.csv").read_bytes() == (tmp_path / "two.csv").read_bytes()
    assert pd.read_csv(tmp_path / "one.csv")["value"][0] == pytest.approx(10 * np.log10((X @ X) / (N @ N)))


@pytest.mark.skipif(sys.platform == "win32", reason="has no SIGKILL")
def test_a_killed_run_loses_no_finished_row(write, tmp_path, monkeypatch, in_process):
    for number in range(5):
        write(f"clean/{number}.wav", X)
        write(f"aid/{number}.wav", X + N / (number + 1))
    assert subprocess.run([sys.executable, "-c", KILLED_AT_THE_FOURTH], cwd=tmp_path).returncode == -9
    assert pd.read_csv(tmp_path / "s.csv")["problem"].iloc[-1].startswith("Not scored yet")
    with (tmp_path / "s.journal").open("a") as journal:
        journal.write('[{"item": "3", "val')
    seen, real = [], METRICS["snr"]
    monkeypatch.setitem(METRICS, "snr", replace(real, compute=lambda p: seen.append(p) or real.compute(p)))
    monkeypatch.chdir(tmp_path)
    table = earbench.score(reference="clean", processed="aid", metrics="snr", out="s.csv")
    assert list(table["value"] - table["value"][0]) == pytest.approx(20 * np.log10([1, 2, 3, 4, 5]))
    assert len(seen) == 2
    assert not (tmp_path / "s.journal").exists()


def test_a_dying_worker_costs_only_its_row_and_workers_use_one_thread(write, tmp_path, monkeypatch):
    def count_threads_or_die(pair):
        if pair.reference.sample_count == 8000:
            os._exit(9)
        return [Reading("snr", max((pool["num_threads"] for pool in threadpool_info()), default=1))]

    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    monkeypatch.setitem(METRICS, "snr", replace(METRICS["snr"], compute=count_threads_or_die))
    for name, length in (("deadly", 8000), ("fine", 9000)):
        write(f"clean/{name}.wav", X[:length])
        write(f"aid/{name}.wav", (X + N)[:length])
    table = earbench.score(
        reference=tmp_path / "clean",
        processed=tmp_path / "aid",
        metrics="snr,si_sdr",
        out=tmp_path / "s.csv",
        jobs=1,
    ).set_index(["item", "metric"])
    assert list(table.index[table["value"].isna()]) == [("deadly", "snr")]
    assert "died" in table.at[("deadly", "snr"), "problem"]
    assert table.at[("fine", "snr"), "value"] == 1
