"""Files that are unfinished, cut short or too long are read rightly, or refused with their true cause."""

import tracemalloc

import numpy as np
import pytest
import soundfile

from earbench import process
from earbench.errors import EarbenchError
from earbench.evaluation.scoring.file_items import FileItem
from earbench.stimuli.audio_files import UNIT_FULL_SCALE_DB_SPL, read_audio
from earbench.stimuli.audiogram_input import read_all_hearing, read_hearing
from earbench.stimuli.material import Recording
from earbench.stimuli.signal import Signal
from earbench.study.definition.study_file import read_study_file

SAMPLES = np.random.default_rng(0).integers(-3000, 3000, 80000).astype("int16")


def written(path):
    soundfile.write(path, SAMPLES, 16000)
    return bytearray(path.read_bytes())


def assert_whole(path):
    np.testing.assert_allclose(read_audio(path, UNIT_FULL_SCALE_DB_SPL).pascals[0], SAMPLES / 2**15)
    assert Recording.at(path).duration_s == 5


def test_a_flac_stream_of_unknown_length_is_read_whole(tmp_path):
    data = written(path := tmp_path / "a.flac")
    data[22:26] = bytes(4)  # STREAMINFO's count of samples
    path.write_bytes(data)
    assert_whole(path)
    path.write_bytes(data[:-5000])
    with pytest.raises(EarbenchError, match="cut short"):
        read_audio(path, 100)


@pytest.mark.parametrize("size", [0xFFFFFFFF, 0x7FFFFFFF, 0x7FFFF000, 0x80000000])
def test_a_wav_file_from_a_pipe_is_read_whole(tmp_path, size):
    data = written(path := tmp_path / "a.wav")
    data[4:8] = data[40:44] = size.to_bytes(4, "little")
    path.write_bytes(data)
    assert_whole(path)


@pytest.mark.parametrize("after", [b"LIST" + (5000).to_bytes(4, "little") + bytes(5000), bytes(500)])
def test_tags_and_padding_after_the_sound_do_no_harm(tmp_path, after):
    path = tmp_path / "a.wav"
    path.write_bytes(written(path) + after)
    assert_whole(path)


@pytest.mark.parametrize("size", [0, 64000])
def test_a_wav_file_that_was_not_closed_is_called_that(tmp_path, size):
    data = written(path := tmp_path / "a.wav")
    data[4:8], data[40:44] = (size + 36).to_bytes(4, "little"), size.to_bytes(4, "little")
    path.write_bytes(data)
    with pytest.raises(EarbenchError, match="was not finished"):
        process(path, tmp_path / "out.wav", "wiener")
    assert not (tmp_path / "out.wav").exists()


@pytest.mark.parametrize("suffix", ["wav", "aiff", "flac", "ogg", "mp3", "rf64", "w64"])
def test_a_file_that_was_cut_short_is_refused(tmp_path, suffix):
    data = written(path := tmp_path / f"a.{suffix}")
    assert read_audio(path, 100).sample_count == len(SAMPLES)
    path.write_bytes(data[: len(data) * 9 // 10])
    with pytest.raises(EarbenchError, match="cut short"):
        read_audio(path, 100)


def test_a_file_too_long_to_score_is_refused_from_its_header(tmp_path):
    soundfile.write(path := tmp_path / "a.flac", np.zeros(16 * 60 * 8000, "int16"), 8000)
    tracemalloc.start()
    with pytest.raises(EarbenchError, match=r"16\.0 minutes, where the limit is 15"):
        FileItem("a", str(path), (), ()).reference()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 5e6  # its samples are 61 MB


def test_process_replaces_a_file_only_when_told_to(tmp_path, earbench_command):
    (tmp_path / "in").mkdir()
    (tmp_path / "out").mkdir()
    for name in ("a.wav", "b.wav"):
        written(tmp_path / "in" / name)
    (kept := tmp_path / "out" / "b.wav").write_text("kept")
    arguments = ("process", tmp_path / "in", tmp_path / "out", "--processor", "unprocessed")
    refused = earbench_command(*arguments)
    assert refused.returncode == 2 and "--overwrite" in refused.stderr
    assert list(kept.parent.iterdir()) == [kept] and kept.read_text() == "kept"
    assert earbench_command(*arguments, "--overwrite").returncode == 0
    assert_whole(kept)


def test_a_signal_with_its_axes_swapped_is_refused():
    with pytest.raises(ValueError, match=r"layout \(channels, samples\)"):
        Signal(np.zeros((16000, 2)), 16000)
    assert Signal(np.zeros((12, 3)), 16000).sample_count == 3


@pytest.mark.parametrize("labels", [("Mean", "SD"), ("M", "SD"), ("Group average", "Max"), ("Median", "N")])
def test_rows_of_means_under_audiograms_are_no_listeners(tmp_path, labels):
    rows = "SD,L,10,20\n,R,15,25\nP2,L,30,40\n,R,35,45\n{},L,20,30\n,R,25,35\n{},,14.1,14.1\n".format(*labels)
    (path := tmp_path / "a.csv").write_text("id,ear,500,1000\n" + rows)
    everyone = read_all_hearing(path)
    assert list(everyone) == ["SD", "P2"]
    assert everyone["P2"].right.thresholds_db_hl == (35, 45)


def test_thresholds_may_have_exponents(tmp_path):
    (path := tmp_path / "a.csv").write_text("SEQN,500,1000\n1,5.397605346934028e-79,2.5E+01\n")
    assert read_all_hearing(path)["1"].left.thresholds_db_hl == (0, 25)


@pytest.mark.parametrize(
    ("name", "text", "read"),
    [
        ("a.csv", "id,500\nŁódź,20\n", read_hearing),
        ("a.json", '{"name": "Łódź"}', read_hearing),
        ("a.toml", 'title = "Łódź"', read_study_file),
    ],
)
def test_no_reader_guesses_a_code_page(tmp_path, name, text, read):
    (path := tmp_path / name).write_bytes(text.encode("cp1250"))
    with pytest.raises(EarbenchError, match="not UTF-8"):
        read(path)
