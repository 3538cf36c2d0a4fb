import numpy as np
import pytest
import soundfile

from earbench import EarbenchError
from earbench.stimuli.material import BUILT_IN_SPEECH
from earbench.stimuli.phonemes import CLASSES, phonemes_beside

SEGMENTS = [(0, 0.25, "h#"), (0.25, 0.5, "S"), (0.5, 0.75, "AA1"), (0.75, 1, "n")]
TIMES_S, EXPECTED = np.array([0.1, 0.25, 0.49, 0.6, 0.9]), [None, "fricative", "fricative", "vowel", "nasal"]


def timit(rate_hz=16000, between=" ", segments=SEGMENTS):
    rows = ([round(start * rate_hz), round(stop * rate_hz), label] for start, stop, label in segments)
    return "".join(between.join(map(str, row)) + "\n" for row in rows)


def praat(tiers):
    """Praat's long text format."""
    text = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = 0 \nxmax = 1 \ntiers? <exists> \n'
    text += f"size = {len(tiers) + 1} \nitem []: \n"
    text += (
        '    item [1]:\n class = "TextTier" \n name = "tones" \n xmin = 0 \n xmax = 1 \n points: size = 1 \n'
    )
    text += ' points [1]:\n number = 0.5 \n mark = "H* ""2"" 3" \n'
    for place, (name, segments) in enumerate(tiers.items(), start=2):
        text += f'    item [{place}]:\n class = "IntervalTier" \n name = "{name}" \n xmin = 0 \n xmax = 1 \n'
        text += f" intervals: size = {len(segments)} \n"
        for number, (start, stop, label) in enumerate(segments, start=1):
            text += f' intervals [{number}]:\n xmin = {start} \n xmax = {stop} \n text = "{label}" \n'
    return text


def short(text):
    values = (line.rpartition(" = ")[2] for line in text.splitlines()[2:] if " = " in line)
    return 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n' + "\n".join(values)


@pytest.fixture
def read(tmp_path):
    def classes(name, text, rate_hz=16000, encoding="utf-8"):
        soundfile.write(tmp_path / "a.wav", np.zeros(rate_hz), rate_hz)
        (tmp_path / name).write_bytes(text.encode(encoding))
        return [(*CLASSES, None)[place] for place in phonemes_beside(tmp_path / "a.wav").classes_at(TIMES_S)]

    return classes


WITH_WORDS = {"words": [(0, 1, "sön")], "phones": SEGMENTS}


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("a.phn", timit(), {}),
        ("a.PHN", timit(between="\t").replace("\n", "\r\n\r\n"), {"encoding": "utf-8-sig"}),
        ("a.phn", timit(segments=SEGMENTS[::-1]), {}),
        ("a.phn", timit(), {"rate_hz": 44100}),
        ("a.phn", timit(44100), {"rate_hz": 44100}),
        ("a.phn", timit(), {"rate_hz": 8000}),
        ("a.TextGrid", praat(WITH_WORDS), {}),
        ("a.TextGrid", praat(WITH_WORDS), {"encoding": "utf-16"}),
        ("a.textgrid", short(praat(WITH_WORDS)), {}),
        ("a.TextGrid", praat({"Mary": [(0, 1, "son")], "tier 2": SEGMENTS}), {}),
        ("a.TextGrid", praat({"phones": [(0.25, 0.5, "Fricative"), (0.5, 0.75, "vowel"), SEGMENTS[3]]}), {}),
    ],
)
def test_each_way_to_save_the_same_phonemes_reads_the_same(read, name, text, options):
    assert read(name, text, **options) == EXPECTED


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.phn", "", "holds no phonemes"),
        ("a.phn", "0.0 0.5 aa", "line 1: write a phoneme's first sample"),
        ("a.phn", "0 16000 ʃ", "not ARPAbet: ʃ"),
        ("a.phn", "0 9000 s\n8000 16000 aa", "at 0.500 s overlaps"),
        ("a.phn", "0 32000 s", "runs to 2.00 s, but its recording lasts 1.00 s"),
        ("a.TextGrid", praat(WITH_WORDS)[:-60], "not a whole TextGrid"),
        ("a.TextGrid", praat({"A - phones": SEGMENTS, "B - phones": SEGMENTS}), "exactly one tier"),
    ],
)
def test_phonemes_that_cannot_be_trusted_are_refused(read, name, text, message):
    with pytest.raises(EarbenchError, match=message):
        read(name, text)


def test_a_rate_or_a_file_that_is_in_doubt_is_not_guessed(read):
    with pytest.raises(EarbenchError, match="at 16000 or at 44100 Hz"):
        read("a.phn", "0 8000 aa", rate_hz=44100)
    with pytest.raises(EarbenchError, match="Keep one"):
        read("a.TextGrid", praat(WITH_WORDS))


def test_the_synthetic_speech_is_louder_in_its_vowels_and_brighter_in_its_fricatives():
    for recording in BUILT_IN_SPEECH.glob("*.flac"):
        samples, rate_hz = soundfile.read(recording)
        classes = phonemes_beside(recording).classes_at(np.arange(len(samples)) / rate_hz)
        vowels, fricatives = (samples[classes == CLASSES.index(name)] for name in ("vowel", "fricative"))
        assert vowels.std() > fricatives.std()
        assert np.diff(fricatives).std() / fricatives.std() > np.diff(vowels).std() / vowels.std()
