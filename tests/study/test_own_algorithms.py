import json
import sys

import pytest
import soundfile

import earbench
from earbench.errors import EarbenchError
from earbench.stimuli.pipeline import render
from earbench.study.definition.study import Study

FUNCTION = '[conditions.mine]\nfunction = "mine.py:enhance"\n'
HALVE = (
    "import sys, soundfile as s\nx, rate = s.read(sys.argv[1])\ns.write(sys.argv[2], x / 2, rate, 'FLOAT')\n"
)


def command(*arguments):
    return f"[conditions.mine]\ncommand = {json.dumps([sys.executable, *arguments, '{input}', '{output}'])}\n"


def rendered(path):
    study = Study(path)
    scene = study.scenes()[0].build()
    return scene.mixture(), render(scene, study.conditions["mine"], study.cache).signal


def test_a_function_a_command_and_a_folder_score_alike(write_study, tmp_path):
    (tmp_path / "mine.py").write_text("def enhance(x, rate_hz, by):\n    return x / by\n")
    (tmp_path / "half $(x).py").write_text(HALVE)
    rest = FUNCTION + "settings = { by = 2 }\n" + command("half $(x).py").replace("mine", "program")
    path = write_study(rest + '[conditions.files]\nfolder = "done"', 'metrics = ["sii_snr", "snr"]')
    for file in earbench.scenes(path, tmp_path / "scenes"):
        samples, rate_hz = soundfile.read(file)
        (tmp_path / "done").mkdir(exist_ok=True)
        soundfile.write(tmp_path / "done" / f"{file.stem}.flac", samples / 2, rate_hz, "PCM_24")
    values = earbench.evaluate(path, jobs=1).pivot(
        index=["metric", "item"], columns="condition", values="value"
    )
    for name in ("mine", "program", "files"):
        # A plain gain changes no SNR.
        assert values.loc["sii_snr_benefit", name].tolist() == pytest.approx([0, 0], abs=0.01)
        assert values.loc["snr", name].tolist() == pytest.approx(values.loc["snr", "mine"].tolist(), abs=0.01)
    assert (values.loc["snr", "mine"] != values.loc["snr", "off"]).all()


def test_a_change_to_a_file_that_the_function_reads_is_not_hidden_by_the_cache(write_study, tmp_path):
    weights = tmp_path / "weights.txt"
    (tmp_path / "mine.py").write_text(
        f"def enhance(x, rate_hz):\n    return x * float(open({str(weights)!r}).read())\n"
    )
    for gain in (1, 10):
        weights.write_text(str(gain))
        given, output = rendered(write_study(FUNCTION))
        assert output.pascals == pytest.approx(gain * given.pascals)


def test_a_random_algorithm_gives_metrics_and_listeners_the_same_audio(write_study, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import random\ndef enhance(x, rate_hz):\n    return x * random.random()\n"
    )
    path = write_study(FUNCTION)
    assert rendered(path)[1].content_hash() == rendered(path)[1].content_hash()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return 1 / 0", r"mine\.py, line 2\): ZeroDivisionError"),
        ("raise SystemExit", "SystemExit"),
        ("return x * float('nan')", "NaN"),
        ("return x[:1000]", "lasts 0.06 s"),
        ("return x[:, None]", r"shape \(samples,\)"),
        ("return x.astype('int16')", "int16"),
        ("pass", "it returned None"),
        ("return x, rate_hz", "Return the samples, or the score, alone"),
        ("return 0 * x", "silent"),
    ],
)
def test_a_faulty_function_is_named_by_check(write_study, tmp_path, body, message):
    (tmp_path / "mine.py").write_text(f"def enhance(x, rate_hz):\n    {body}\n")
    with pytest.raises(EarbenchError, match=f"conditions.mine: .*{message}"):
        earbench.check(write_study(FUNCTION))


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        (command("-c", "import time; time.sleep(60)") + "timeout_s = 0.2", "time limit of 0.2 s"),
        (command("-c", "raise SystemExit('no licence')"), "status 1: no licence"),
        (command("-c", "pass"), "without writing"),
        (command("-c", "pass") + "full_scale_db_spl = 60", "above full scale"),
        ('[conditions.mine]\ncommand = ["no-such-program", "{input}", "{output}"]', "was not found"),
        ('[conditions.mine]\nfolder = "empty"', r"\.wav is missing"),
    ],
)
def test_a_faulty_command_or_folder_is_explained(write_study, rest, message):
    with pytest.raises(EarbenchError, match=message):
        rendered(write_study(rest))
