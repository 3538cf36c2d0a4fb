"""Metrics, `score` and processors on sound in memory. Values are analytic, or from pystoi and pesq themselves."""

from pathlib import Path

import numpy as np
import pystoi
import pytest
import soundfile

import earbench
from earbench import EarbenchError, Signal, metrics
from earbench.evaluation.metrics import METRICS, Needs
from earbench.evaluation.pairs import Reading

PASCALS_AT_100_DB = 2.0


def test_the_numbers_are_those_of_the_packages_and_a_delay_is_removed(x, y):
    assert metrics.snr(reference=x, processed=y, rate_hz=16000) == pytest.approx(10)
    late = np.r_[np.zeros(160), y]
    value = metrics.stoi(reference=x, processed=late, rate_hz=16000)
    assert type(value) is float and value == pytest.approx(pystoi.stoi(x, y, 16000), abs=1e-9)
    assert metrics.snr(reference=x, processed=late, rate_hz=16000, align=False) < 0
    pesq = pytest.importorskip("pesq").pesq
    assert metrics.pesq_wb(reference=x, processed=y, rate_hz=16000) == pytest.approx(pesq(16000, x, y, "wb"))


@pytest.mark.parametrize("name", [n for n, m in METRICS.items() if Needs.SPEECH_AND_NOISE not in m.needs])
def test_every_metric_gives_the_number_of_score_on_files(name, x, y, no_workers):
    if not METRICS[name].is_installed:
        pytest.skip("its extra is missing")
    if name == "mbstoi":
        x, y = np.c_[x, x], np.c_[y, y]
    soundfile.write("x.wav", x, 16000, "DOUBLE")
    soundfile.write("y.wav", y, 16000, "DOUBLE")
    given = {"audiogram": "left=N2; right=N4", "full_scale_db_spl": 100}
    function = earbench.metric(name, model="openai/whisper-tiny") if name == "wer" else vars(metrics)[name]
    stored = earbench.score(reference="x.wav", processed="y.wav", metrics=function, **given)
    stored = stored.loc[stored["metric"] == name, "value"].iloc[-1]
    assert function(reference=x, processed=y, rate_hz=16000, **given) == stored
    if name == "dnsmos":  # It hears a digital level, which a Signal lacks.
        function = earbench.metric(name, level_dbfs=20 * np.log10(np.sqrt(np.mean(y**2))))
    signal = Signal(PASCALS_AT_100_DB * y.T, 16000)
    assert function(reference="x.wav", processed=signal, **given) == pytest.approx(stored, abs=1e-5)
    hearing = earbench.read_hearing(given["audiogram"])
    both = function(reference=earbench.read_audio("x.wav", 100), processed=signal, audiogram=hearing)
    assert both == pytest.approx(stored, abs=1e-5)


@pytest.mark.parametrize(
    "spelt",
    [
        lambda y: y.tolist(),
        lambda y: y[:, None],
        lambda y: y[None, None],
        lambda y: y.astype(np.float32),
        lambda y: np.round(y * 2**15).astype(np.int16),
        lambda y: np.round(y * 2**15).astype(">i2"),
        lambda y: np.round(y * 2**31).astype(np.int32),
        lambda y: pytest.importorskip("torch").tensor(y, requires_grad=True),
        lambda y: pytest.importorskip("torch").tensor(y).bfloat16(),
    ],
)
def test_an_array_in_any_usual_form_is_digital_samples(x, y, spelt):
    assert metrics.snr(reference=x, processed=spelt(y), rate_hz=16000) == pytest.approx(10, abs=0.01)


def test_several_channels_in_either_layout_give_a_value_each(x, y):
    stereo = np.c_[y, x + (y - x) / 10]
    for layout in (stereo, stereo.T):
        assert metrics.snr(reference=x, processed=layout, rate_hz=16000) == pytest.approx(
            {"left": 10, "right": 30}
        )


@pytest.mark.parametrize(
    ("name", "changes", "words"),
    [
        ("snr", lambda y: {"rate_hz": None}, "Give `rate_hz`"),
        ("snr", lambda y: {"rate_hz": 16}, "whole number of Hz"),
        ("snr", lambda y: {"reference": None}, "Give `reference`"),
        (
            "snr",
            lambda y: {"processed": Signal(y, 48000), "full_scale_db_spl": 100},
            "48000 Hz, but `rate_hz`",
        ),
        ("snr", lambda y: {"processed": Signal(y, 16000)}, "on one scale"),
        ("snr", lambda y: {"processed": (y * 2**15).astype(np.int64)}, "known full scale"),
        ("snr", lambda y: {"processed": y + 0j}, "complex128"),
        ("snr", lambda y: {"processed": np.tile(y, (3, 2, 1))}, "batch"),
        ("snr", lambda y: {"processed": (y, 16000)}, "one sound each"),
        ("snr", lambda y: {"processed": y[:0]}, "no samples"),
        ("snr", lambda y: {"processed": y * np.nan}, "NaN"),
        ("snr", lambda y: {"rate": 16000}, "no setting 'rate'"),
        ("stoi", lambda y: {"processed": 0 * y}, "silent"),
        ("stoi", lambda y: {"processed": y[:12000]}, "too short"),
        ("haspi", lambda y: {"audiogram": "N3"}, "`full_scale_db_spl`"),
        ("haspi", lambda y: {"full_scale_db_spl": 100}, "`audiogram`"),
        ("sii", lambda y: {}, "speech and the noise apart"),
    ],
)
def test_where_there_is_no_right_number_there_is_none(x, y, name, changes, words):
    with pytest.raises(EarbenchError, match=words):
        getattr(metrics, name)(**{"reference": x, "processed": y, "rate_hz": 16000} | changes(y))


def values(**given):
    table = earbench.score(metrics="snr", rate_hz=16000, **given)
    return {(row.item, row.condition): row.problem or round(row.value, 3) for row in table.itertuples()}


def test_score_in_workers_writes_nothing_without_out(x, y):
    assert values(reference=x, processed={"mine": y, "half": x / 2}) == {
        ("0", "mine"): 10,
        ("0", "half"): 6.021,
    }
    assert not list(Path().iterdir())


def test_score_pairs_lists_by_position_and_dicts_and_folders_by_name(x, y, no_workers):
    Path("clean").mkdir()
    soundfile.write("clean/a.wav", x, 16000, "DOUBLE")
    soundfile.write("clean/b.wav", y, 16000, "DOUBLE")
    by_name = {("a", "processed"): 10, ("b", "processed"): 20}
    assert values(reference="clean", processed={"b": 0.9 * y, "a": y}) == by_name
    assert values(reference={"a": "clean/a.wav", "b": y}, processed={"b": 0.9 * y, "a": y}) == by_name
    assert values(reference=[x, y], processed=[y, 0.9 * y]) == {
        ("0", "processed"): 10,
        ("1", "processed"): 20,
    }
    assert values(reference=[x, y], processed={"m": ["clean/b.wav", 0.9 * y]}) == {
        ("0", "m"): 10,
        ("1", "m"): 20,
    }
    assert values(reference=x, processed=[y, "clean/b.wav"]) == {("0", "processed_0"): 10, ("0", "clean"): 10}
    mixed = values(reference={"a": x, "b": y}, processed={"m": {"a": y}, "files": "clean"})
    assert mixed["a", "m"] == 10 and mixed["b", "files"] == 100 and "no partner named 'b'" in mixed["b", "m"]
    for reference, processed in (([x, y], [y]), ("clean", {"m": [x, y]}), ([x, y], {"m": y})):
        with pytest.raises(EarbenchError, match="cannot be paired"):
            values(reference=reference, processed=processed)


def test_a_metric_object_from_a_notebook_is_never_taken_from_an_earlier_run(x, y, no_workers):
    for value in (1, 2):
        mine = earbench.Metric("m", lambda pair, value=value: [Reading("m", value)], {"m": ("M", "", True)})
        assert (
            earbench.score(reference=x, processed=y, rate_hz=16000, metrics=mine, out="s.csv")["value"][0]
            == value
        )


@pytest.mark.filterwarnings("ignore:The output peaks")
def test_a_processor_gives_what_process_writes_in_the_form_that_it_was_given(y):
    soundfile.write("y.wav", y, 16000, "DOUBLE")
    earbench.process("y.wav", "out.wav", "camfit", audiogram="N3", full_scale_db_spl=100)
    written, aid = soundfile.read("out.wav")[0], earbench.processor("camfit", audiogram="N3")
    assert aid(earbench.read_audio("y.wav", 100)).pascals[0] / PASCALS_AT_100_DB == pytest.approx(
        written, abs=1e-6
    )
    for shaped in (lambda a: a, lambda a: np.c_[a, a], lambda a: a[None, None]):
        np.testing.assert_allclose(
            aid(shaped(y), rate_hz=16000, full_scale_db_spl=100), shaped(written), atol=1e-6, strict=True
        )
    with pytest.raises(EarbenchError, match="`full_scale_db_spl`"):
        aid(y, rate_hz=16000)
    with pytest.raises(EarbenchError, match="`audiogram`"):
        earbench.processor("nal_r")(Signal(y, 16000))
    with pytest.raises(EarbenchError, match="max_attenuation_db"):
        earbench.processor("wiener", max_attenuation=3)


def test_a_sound_without_the_reference_in_it_is_noted_and_one_at_another_rate_refused(x, y, no_workers):
    table = earbench.score(
        reference=x, processed={"right": y, "other": y[::-1]}, rate_hz=16000, metrics="stoi"
    )
    noted = table.set_index("condition")["note"].str.contains("belong together")
    assert noted.to_dict() == {"right": False, "other": True}
    with pytest.raises(EarbenchError, match="Check its sample rate"):
        metrics.stoi(reference=x, processed=Signal(y, 16000).resampled(48000).pascals, rate_hz=16000)


def test_habits_from_other_packages_get_their_remedy(x, y):
    with pytest.raises(EarbenchError, match="as `rate_hz`, not as fs"):
        metrics.stoi(reference=x, processed=y, fs=16000)
    with pytest.raises(EarbenchError, match="Save your own in a file"):
        earbench.processor(lambda pascals, rate_hz: pascals)
    with pytest.raises(ValueError, match="integer samples"):
        Signal((y * 2**15).astype(np.int16), 16000)
    Path("mine.py").write_text("def peak(processed, unit='dB'):\n    return processed.max()\n")
    with pytest.raises(EarbenchError, match="'unit' describes the metric"):
        earbench.metric("mine.py:peak", unit="linear")


def test_an_array_that_is_changed_in_place_is_aligned_anew():
    x = np.random.default_rng(0).normal(0, 0.1, 16000)
    y = np.pad(x, (100, 0))
    assert metrics.snr(reference=x, processed=y, rate_hz=16000) == 100
    y[:] = np.pad(x, (30, 70))
    assert metrics.snr(reference=x, processed=y, rate_hz=16000) == 100
