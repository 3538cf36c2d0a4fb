"""Users' code has its own process, time limit and rate, and is known by all that it loads.

Expected values are analytic: each algorithm is a plain gain.
"""

import gc
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

import earbench
from earbench.errors import EarbenchError
from earbench.stimuli.pipeline import render
from earbench.study.definition.study import Study

FUNCTION = '[conditions.mine]\nfunction = "mine.py:enhance"\n'
MUSHRA = '[tests.quality]\ntype = "mushra"\nitems = 1\n'
NOISE = "1e-4 * np.random.default_rng().standard_normal(x.shape)"  # enough to count as random
DITHER = "1e-7 * np.random.default_rng().standard_normal(x.shape)"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def gain_of(study, name="mine", scene=0):
    study = study if isinstance(study, Study) else Study(study)
    built = study.scenes()[scene].build()
    output = render(built, study.conditions[name], study.cache).signal
    return pytest.approx(output.pascals.std() / built.mixture().pascals.std(), rel=1e-3)


def test_modules_of_one_name_stay_apart_and_an_edit_is_seen_from_python(write_study, tmp_path):
    run = "import model\ndef enhance(x, rate_hz):\n    return model.GAIN * x\n"
    write(tmp_path, {"a/run.py": run, "a/model.py": "GAIN = 2", "b/run.py": run, "b/model.py": "GAIN = 3"})
    path = write_study(
        '[conditions.a]\nfunction = "a/run.py:enhance"\n'
        '[conditions.both]\nchain = [{ function = "a/run.py:enhance" }, { function = "b/run.py:enhance" }]\n'
    )
    assert (gain_of(path, "a"), gain_of(path, "both")) == (2, 6)
    # Bytecode that an edit of the same size and second would not outdate.
    subprocess.run([sys.executable, "-m", "py_compile", tmp_path / "a/model.py"], check=True)
    stamp = (tmp_path / "a/model.py").stat()
    write(tmp_path, {"a/model.py": "GAIN = 5"})
    os.utime(tmp_path / "a/model.py", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert (gain_of(path, "a"), gain_of(path, "both")) == (5, 15)
    assert "model" not in sys.modules


@pytest.mark.parametrize(
    "reading",
    [
        "float(open('nets/w1.dat').read())",
        "float(subprocess.check_output(['cat', os.path.join('nets', 'w1.dat')]))",
        "float(subprocess.check_output(['cat', f'nets/w{1}.dat']))",
        "float(subprocess.check_output(['cat', json.load(open('config.json'))['weights']]))",
        "__import__('helper').gain()",
    ],
)
@pytest.mark.parametrize("kind", ["function", "command"])
def test_new_weights_of_a_random_algorithm_are_heard_and_need_an_amendment(
    write_study, tmp_path, reading, kind
):
    imports = "import json, os, subprocess, sys, numpy as np\n" + "import helper\n" * ("helper" in reading)
    code = f"{imports}def enhance(x, rate_hz):\n    return {reading} * x + {NOISE}\n"
    program = (
        "import sys, soundfile, mine\nx, rate = soundfile.read(sys.argv[1])\nopen('calls.txt', 'w').write('x')\n"
        "soundfile.write(sys.argv[2], mine.enhance(x, rate), rate, 'FLOAT')\n"
    )
    write(tmp_path, {"mine.py": code, "main.py": program, "config.json": '{"weights": "nets/w1.dat"}'})
    write(tmp_path, {"nets/w1.dat": "1", "helper.py": "gain = lambda: float(open('nets/w1.dat').read())"})
    command = (
        f"[conditions.mine]\ncommand = {json.dumps([sys.executable, 'main.py', '{input}', '{output}'])}\n"
    )
    path = write_study((FUNCTION if kind == "function" else command) + MUSHRA)
    earbench.enrol(path, "L1")
    assert gain_of(path) == 1
    write(tmp_path, {"nets/w1.dat": "2", "notes.txt": "no part of it", "plots.py": "import mine"})
    assert gain_of(path) == 2
    assert earbench.amend(path, "trained further") == ["conditions.mine.loads.w1.dat changed"]


def test_a_file_that_only_a_later_scene_loads_is_followed(write_study, tmp_path):
    first = Study(write_study()).probe.speech.sample_count
    gain = f"1 if len(x) == {first} else float(open(chr(119)).read())"  # a name that no text gives away
    write(tmp_path, {"mine.py": f"def enhance(x, rate_hz):\n    return x * ({gain})\n", "w": "2"})
    path = write_study(FUNCTION)
    later = [recipe.build().speech.sample_count != first for recipe in Study(path).scenes()].index(True)
    assert gain_of(path, scene=later) == 2
    write(tmp_path, {"w": "3"})
    assert gain_of(path, scene=later) == 3


def test_weights_that_a_library_opens_from_a_place_in_the_environment_count(
    write_study, tmp_path, tmp_path_factory, monkeypatch
):
    monkeypatch.setenv("RESPONSE", str(file := tmp_path_factory.mktemp("elsewhere") / "response.wav"))
    code = "import os, numpy as np, soundfile\nGAIN = soundfile.read(os.environ['RESPONSE'])[0][0]\n"
    write(tmp_path, {"mine.py": f"{code}def enhance(x, rate_hz):\n    return GAIN * x + {NOISE}\n"})
    for gain in (0.5, 0.25):
        soundfile.write(file, [gain], 16000)
        assert gain_of(write_study(FUNCTION)) == gain


def test_weights_that_change_under_a_running_command_are_refused(write_study, tmp_path):
    write(
        tmp_path, {"mine.py": "def enhance(x, rate_hz):\n    return x * float(open('w').read())\n", "w": "1"}
    )
    study = Study(write_study(FUNCTION))
    assert gain_of(study) == 1
    write(tmp_path, {"w": "100"})
    with pytest.raises(EarbenchError, match="w changed while this command was running"):
        gain_of(study, scene=1)


def is_running(process_id):
    status = Path(f"/proc/{process_id}/stat")
    return status.exists() and status.read_text().split()[2] != "Z"


@pytest.mark.skipif(sys.platform != "linux", reason="looks into /proc")
def test_a_function_stays_warm_may_print_and_ends_with_its_study(write_study, tmp_path):
    code = "import os\nopen('starts.txt', 'a').write(f'{os.getpid()} ')\n"
    write(tmp_path, {"mine.py": f"{code}def enhance(x, rate_hz):\n    print('hello')\n    return 2 * x\n"})
    study = Study(write_study(FUNCTION))
    assert (gain_of(study), gain_of(study, scene=1)) == (2, 2)
    (process_id,) = (tmp_path / "starts.txt").read_text().split()
    assert is_running(process_id) and list(study.conditions["mine"].identity.files_by_name) == ["mine.py"]
    del study
    gc.collect()
    assert not is_running(process_id)


@pytest.mark.skipif(sys.platform != "linux", reason="looks into /proc")
def test_a_function_that_hangs_does_not_outlive_a_killed_command(write_study, tmp_path):
    body = "open('id', 'w').write(str(os.getpid()))\n    time.sleep(600)"
    write(tmp_path, {"mine.py": f"import os, time\ndef enhance(x, rate_hz):\n    {body}\n", "id": ""})
    with subprocess.Popen([sys.executable, "-m", "earbench", "check", write_study(FUNCTION)]) as command:
        while not (process_id := (tmp_path / "id").read_text()):
            assert command.poll() is None
            time.sleep(0.05)
        command.send_signal(signal.SIGKILL)
    deadline = time.monotonic() + 30
    while is_running(process_id):
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("os._exit(0)", "enhance ended its process, with status 0"),
        ("os.abort()", "enhance ended its process"),
        ("time.sleep(600)", "enhance was stopped at its time limit of 3 s"),
    ],
)
def test_a_function_that_exits_crashes_or_hangs_is_named_and_the_others_are_scored(
    write_study, tmp_path, body, message
):
    write(tmp_path, {"mine.py": f"import os, time\ndef enhance(x, rate_hz):\n    {body}\n"})
    limit = "timeout_s = 3" if "sleep" in body else ""
    table = earbench.evaluate(write_study(FUNCTION + limit, 'metrics = "snr"'), jobs=1).set_index("condition")
    assert table.problem["mine"].str.contains(f"Condition 'mine': {message}").all()
    assert table.value["off"].notna().all()


@pytest.mark.parametrize(("declared", "seen_hz"), [("", 16000), ("rate_hz = 8000\n", 8000)])
def test_a_function_sees_one_rate(tmp_path, declared, seen_hz):
    write(
        tmp_path,
        {"mine.py": "def enhance(x, rate_hz):\n    print(rate_hz, file=open('rates', 'a'))\n    return x"},
    )
    soundfile.write(tmp_path / "speech.wav", np.random.default_rng(0).normal(0, 0.1, 32000), 16000)
    matrix = '[tests.srt]\ntype = "matrix"\n'  # Its own speech has 22,050 Hz.
    write(tmp_path, {"study.toml": f'[material]\nspeech = "speech.wav"\n{FUNCTION}{declared}{matrix}'})
    earbench.check(tmp_path)
    assert set((tmp_path / "rates").read_text().split()) == {str(seen_hz)}


def test_conversions_stand_in_check_the_scores_and_the_methods(write_study, tmp_path):
    write(tmp_path, {"mine.py": "def enhance(x, rate_hz):\n    return x[:-100]\n"})
    path = write_study(FUNCTION + "rate_hz = 24000", 'metrics = "snr"')
    notes = earbench.evaluate(path, jobs=1).query("condition == 'mine'").note
    for text in (*notes, " ".join(earbench.check(path)), earbench.report(path).read_text(encoding="utf-8")):
        assert "resampled from 16000 to 24000 Hz" in text and "100 samples shorter" in text


def test_a_command_whose_output_is_clipped_by_its_file_gets_no_score(write_study):
    code = "import sys, soundfile as s; x, r = s.read(sys.argv[1]); s.write(sys.argv[2], (50 * x).clip(-1, 1), r)"
    path = write_study(
        f"[conditions.mine]\ncommand = {json.dumps([sys.executable, '-c', code, '{input}', '{output}'])}"
    )
    with pytest.raises(EarbenchError, match=r"clipped at the file's full scale\. Raise full_scale_db_spl"):
        gain_of(path)


def test_a_damaged_cache_is_made_anew(write_study, tmp_path):
    write(tmp_path, {"mine.py": "def enhance(x, rate_hz):\n    return 2 * x\n"})
    study = Study(write_study(FUNCTION))
    assert gain_of(study) == 2
    (file,) = study.cache.rglob("*.npz")
    whole = file.read_bytes()
    for damaged in (b"", whole[:1000], whole[:5000] + bytes(100) + whole[5100:], bytes(len(whole))):
        file.write_bytes(damaged)
        assert gain_of(study) == 2 and file.stat().st_size == len(whole)


def test_a_folder_is_held_to_the_scenes_that_it_was_made_from(write_study, tmp_path):
    path = write_study('[conditions.mine]\nfolder = "first"\n')
    soft = path.read_text()
    loud = soft.replace("[scenes]", "[scenes]\nlevel_db_spl = 70")
    earbench.scenes(path, tmp_path / "first")
    assert gain_of(path) == 1
    path.write_text(loud)
    for again in (False, True):  # Writing the scenes anew does not process them.
        if again:
            earbench.scenes(path, tmp_path / "second", full_scale_db_spl=110)
        with pytest.raises(EarbenchError, match="made from a scene that has since changed"):
            gain_of(path)
    with pytest.raises(EarbenchError, match="made from a scene that has since changed"):
        gain_of(shutil.copytree(tmp_path, tmp_path / "booth", copy_function=shutil.copyfile))
    path.write_text(loud.replace("first", "second"))
    with pytest.raises(EarbenchError, match="full_scale_db_spl = 110"):
        gain_of(path)
    for text in (loud.replace("first", "second") + "full_scale_db_spl = 110", soft):
        path.write_text(text)
        assert gain_of(path) == 1


def test_a_stand_in_is_scored_only_with_gains_of_its_own(write_study, tmp_path):
    aid = '[conditions.aid]\nprocessor = "gain_table"\nsettings = { file = "gains.csv" }\n'
    path = write_study(aid + '[listening]\nsimulated_audiograms = ["N2", "N3"]', 'metrics = "snr"')
    rows = (f"{who},{hz},{db}\n" for who, db in (("P01", 30), ("n3", -6.0206)) for hz in (500, 4000))
    write(tmp_path, {"gains.csv": "listener,frequency_hz,65\n" + "".join(rows)})
    table = earbench.evaluate(path, jobs=1).query("condition == 'aid'").set_index("listener")
    assert table.problem["N2 (stand-in)"].str.contains("a stand-in gets nobody's").all()
    # Half the speech is lost and half the noise is left, at 5 dB SNR: about -10 log((1 + 0.32) / 4).
    assert pd.Series(table.value["N3 (stand-in)"]).mean() == pytest.approx(4.8, abs=0.3)


def test_onnxruntime_is_told_not_to_call_home_before_anything_can_import_it(write_study, tmp_path):
    check = "import os\nassert os.environ['ORT_DISABLE_TELEMETRY'] == '1'\n"
    write(tmp_path, {"mine.py": check + "def enhance(x, rate_hz):\n    return x\n"})
    unset = {key: value for key, value in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"}
    code = (
        f"import earbench, sys\n{check}earbench.check(sys.argv[1])\nassert 'onnxruntime' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, write_study(FUNCTION)], env=unset, check=True)


def test_check_refuses_a_declared_delay_that_the_output_does_not_have(write_study, tmp_path):
    write(tmp_path, {"mine.py": "import numpy as np\ndef enhance(x, rate_hz):\n    return np.roll(x, 160)\n"})
    assert earbench.check(write_study(FUNCTION + "delay_ms = 10"))
    with pytest.raises(EarbenchError, match=r"conditions\.mine: .*10\.0+ ms"):
        earbench.check(write_study(FUNCTION + "delay_ms = 4"))


def test_a_dithered_algorithm_is_also_known_by_its_output(write_study, tmp_path, monkeypatch):
    body = f"return float(os.environ['GAIN']) * x + {DITHER}"
    write(tmp_path, {"mine.py": f"import os, numpy as np\ndef enhance(x, rate_hz):\n    {body}\n"})
    monkeypatch.setenv("GAIN", "1")
    earbench.enrol(path := write_study(FUNCTION + MUSHRA), "L1")
    assert Study(path).conditions["mine"].identity == Study(path).conditions["mine"].identity
    assert gain_of(path) == 1
    monkeypatch.setenv("GAIN", "2")
    assert gain_of(path) == 2
    assert earbench.amend(path, "louder") == ["conditions.mine.output changed"]


def test_a_function_that_keeps_a_state_starts_afresh_for_each_signal(write_study, tmp_path):
    write(
        tmp_path,
        {"mine.py": "calls = []\ndef enhance(x, rate_hz):\n    calls.append(1)\n    return x / len(calls)"},
    )
    study = Study(write_study(FUNCTION))
    assert (gain_of(study), gain_of(study, scene=1)) == (1, 1)


def test_a_function_in_a_package_may_write_files_without_changing(write_study, tmp_path):
    code = "import time, numpy as np\nfrom .gains import A\nfrom aid.gains import B\n"
    body = "np.save(f'debug/{time.time()}.npy', x[:9])\n    return A * B * x"
    write(tmp_path, {"aid/__init__.py": "", "aid/gains.py": "A, B = 2, 3", "debug/old.npy": ""})
    write(tmp_path, {"aid/run.py": f"{code}def enhance(x, rate_hz):\n    {body}\n"})
    study = Study(write_study(FUNCTION.replace("mine.py", "aid/run.py")))
    assert gain_of(study) == 6
    assert list(study.conditions["mine"].identity.files_by_name) == ["__init__.py", "gains.py", "run.py"]
