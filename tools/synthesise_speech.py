"""Synthesise the speech that ships with earbench.

    pip install . piper-tts==1.8.0 huggingface_hub pocketsphinx==5.1.1
    python tools/synthesise_speech.py [sentences] [phonemes] [matrix] [digits] [traps] [stories]

Piper is GPL-3, so it is a build tool only. With its noise switched off it repeats bit for bit.
"""

import csv
import re
import sys
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig
from pocketsphinx import Decoder
from scipy.signal import welch

from earbench.stimuli.audio_files import UNIT_FULL_SCALE_DB_SPL, read_audio
from earbench.stimuli.levels import active_level_db_spl
from earbench.stimuli.signal import Signal, pascals_at

DATA = Path(__file__).resolve().parents[1] / "earbench" / "stimuli" / "data"
VOICES = {
    "ljspeech": "en/en_US/ljspeech/medium/en_US-ljspeech-medium",
    "john": "en/en_US/john/medium/en_US-john-medium",
    "cori": "en/en_GB/cori/high/en_GB-cori-high",
}
RMS = 10 ** (-26 / 20)
SENTENCES = """
The ferry left the harbour just before the storm arrived.
She measured the flour twice and still forgot the salt.
A fox crossed the frozen field at the edge of the village.
Please bring the blue folder to the meeting on Thursday.
The children built a bridge out of sticks and string.
His old bicycle squeaks whenever it goes up a hill.
We shared a pot of tea while the paint was drying.
The museum closes early on the first Monday of each month.
Fresh bread and sharp cheese make a very good lunch.
Someone has moved the ladder from behind the garden shed.
The choir rehearses in a chilly room above the library.
Thick fog kept the fishing boats at home all weekend.
My neighbour grows tomatoes on her narrow kitchen balcony.
The last train was crowded with people in wet coats.
He found the missing key inside a jar of buttons.
Six yellow kites were dancing high above the beach.
The doctor asked her to walk for half an hour a day.
A sudden gust blew the tickets out of his hand.
They painted the front door a cheerful shade of green.
The clock in the hall runs about five minutes slow.
Our guide pointed to a nest on the far side of the gorge.
Put the heavy boxes down before you open the gate.
The orchard smells sweet after a shower in June.
Nobody noticed the cat asleep in the laundry basket.
""".strip().splitlines()
MATRIX = {
    "name": "Alice Bruno Clara David Emma Felix Grace Henry Julia Martin",
    "verb": "borrows carries counts draws finds hides moves packs paints washes",
    "number": "two three four five six seven eight ten eleven twenty",
    "adjective": "blue broken clean dusty flat golden plain round smooth yellow",
    "object": "baskets bottles boxes candles clocks drums jugs kites ladders plates",
}
DIGITS = dict(zip(MATRIX["number"].split(), (2, 3, 4, 5, 6, 7, 8, 10, 11, 20), strict=True))
NUMERALS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
TRIPLET_LISTS, TRIPLETS = 5, 24
TRAP = "This is a check of your attention. Whatever the question, please choose the answer with this number:"
NOISE_S, STORY_S = 20, 9.5


def load_voice(name: str) -> PiperVoice:
    hf_hub_download("rhasspy/piper-voices", f"{VOICES[name]}.onnx.json")
    return PiperVoice.load(hf_hub_download("rhasspy/piper-voices", f"{VOICES[name]}.onnx"))


def speak(voice: PiperVoice, text: str, pace: float = 1.1) -> np.ndarray:
    config = SynthesisConfig(noise_scale=0, noise_w_scale=0, length_scale=pace, normalize_audio=False)
    return np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text, config)])


def save(path: Path, samples: np.ndarray, voice: PiperVoice) -> None:
    assert np.abs(samples).max() < 1
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, voice.config.sample_rate, "PCM_16", compression_level=1.0)


def make_sentences() -> None:
    for offset, name in enumerate(VOICES):
        voice = load_voice(name)
        for number, text in enumerate(SENTENCES[offset :: len(VOICES)], start=1):
            samples = speak(voice, text)
            path = DATA / "synthetic_speech" / f"synthetic-{name}-{number}.flac"
            save(path, samples * RMS / np.sqrt(np.mean(samples**2)), voice)


def make_phonemes() -> None:
    """Align each sentence with its text, in steps of 10 ms, and write the phonemes as TIMIT does."""
    for offset, name in enumerate(VOICES):
        for number, text in enumerate(SENTENCES[offset :: len(VOICES)], start=1):
            path = DATA / "synthetic_speech" / f"synthetic-{name}-{number}.flac"
            signal = read_audio(path, UNIT_FULL_SCALE_DB_SPL)
            samples = (signal.resampled(16_000).pascals[0] * 32767).astype("<i2").tobytes()
            decoder = Decoder(samprate=16_000, bestpath=False, loglevel="ERROR")
            words = re.sub("(?<=b)our", "or", text.lower().rstrip("."))  # Its dictionary is American.
            for prepare in (partial(decoder.set_align_text, words), decoder.set_alignment):
                prepare()
                decoder.start_utt()
                decoder.process_raw(samples, full_utt=True)
                decoder.end_utt()
            phones = list(decoder.get_alignment().phones())
            starts = [round(phone.start * signal.rate_hz / 100) for phone in phones]
            rows = zip(starts, [*starts[1:], signal.sample_count], phones, strict=True)
            path.with_suffix(".phn").write_text(
                "".join(f"{a} {b} {phone.name.lower()}\n" for a, b, phone in rows)
            )


def matrix_lists() -> list[list[list[str]]]:
    """20 lists that each hold all 50 words. In each ten lists, every pair of neighbouring words occurs once."""
    random = np.random.default_rng(1)
    lists = []
    for _ in range(2):
        columns = [random.permutation(words.split()).tolist() for words in MATRIX.values()]
        for shift in range(10):
            lists.append(
                [[words[(row + n * shift) % 10] for n, words in enumerate(columns)] for row in range(10)]
            )
    assert len({tuple(sentence) for sentences in lists for sentence in sentences}) == 200
    return lists


def matched_noise(speech: np.ndarray, rate_hz: int) -> np.ndarray:
    """Noise with the speech's long-term spectrum, held so steady that every stretch has the same level."""
    count = NOISE_S * rate_hz
    frequencies_hz, power = welch(speech, rate_hz, nperseg=1024)
    magnitudes = np.sqrt(np.interp(np.fft.rfftfreq(count, 1 / rate_hz), frequencies_hz, power))
    noise = np.fft.irfft(
        magnitudes * np.exp(2j * np.pi * np.random.default_rng(2).random(len(magnitudes))), count
    )
    smoothing = np.exp(-((np.fft.rfftfreq(count, 1 / rate_hz) / 2) ** 2))  # keeps changes slower than 2 Hz
    for _ in range(3):
        noise /= np.sqrt(np.fft.irfft(np.fft.rfft(noise**2) * smoothing, count))
    return RMS * noise


def triplet_lists() -> list[list[list[int]]]:
    """In each list, every digit stands in every place two or three times. No triplet holds a digit twice."""
    random, lists = np.random.default_rng(1), []
    while len(lists) < TRIPLET_LISTS:
        columns = [random.permutation(np.resize(random.permutation(10), TRIPLETS)) for _ in range(3)]
        triplets = np.transpose(columns).tolist()
        distinct = {tuple(one) for each in (*lists, triplets) for one in each if len(set(one)) == 3}
        if len(distinct) == TRIPLETS * (len(lists) + 1):
            lists.append(triplets)
    return lists


def levelled(samples: np.ndarray, voice: PiperVoice) -> np.ndarray:
    samples = samples.astype(float)
    return samples * (RMS / pascals_at(active_level_db_spl(Signal(samples, voice.config.sample_rate))))


def save_small(path: Path, samples: np.ndarray, voice: PiperVoice, compression_level: float) -> None:
    """Lossless, the 200 matrix sentences alone would add 11 MB to every installation."""
    assert np.abs(samples).max() < 1
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, samples, voice.config.sample_rate, compression_level=compression_level)


def save_table(folder: Path, rows: list[list[object]], name: str = "sentences.csv") -> None:
    with (folder / name).open("w", newline="") as stream:
        csv.writer(stream, lineterminator="\n").writerows(rows)


def make_matrix() -> None:
    voice, folder = load_voice("ljspeech"), DATA / "synthetic_matrix"
    rows, spoken = [["file", "list", "text", "alternatives"]], []
    for list_number, sentences in enumerate(matrix_lists(), start=1):
        for number, words in enumerate(sentences, start=1):
            file = f"synthetic-{list_number:02}-{number:02}.ogg"
            save_small(folder / file, levelled(speak(voice, " ".join(words) + "."), voice), voice, 0.55)
            spoken.append(soundfile.read(folder / file)[0])
            rows.append([file, list_number, " ".join(words), f"{words[2]}/{DIGITS[words[2]]}"])
    save(folder / "noise.flac", matched_noise(np.concatenate(spoken), voice.config.sample_rate), voice)
    save_table(folder, rows)


def lone_word(voice: PiperVoice, text: str) -> np.ndarray:
    """Without the silence around it, and with 10 ms fades."""
    samples, fade = speak(voice, text), voice.config.sample_rate // 100
    power = np.convolve(samples**2, np.ones(fade), "same")
    first, last = np.flatnonzero(power > power.max() * 1e-4)[[0, -1]]
    word, ramp = samples[max(first - fade, 0) : last + fade], np.sin(np.linspace(0, np.pi / 2, fade)) ** 2
    return levelled(word * np.r_[ramp, np.ones(len(word) - 2 * fade), ramp[::-1]], voice)


def make_digits() -> None:
    """As in published tests, triplets are joined from single digits of equal level."""
    voice, folder = load_voice("ljspeech"), DATA / "synthetic_digits"
    words, gap = (
        [lone_word(voice, f"{word}.") for word in NUMERALS],
        np.zeros(round(0.15 * voice.config.sample_rate)),
    )
    rows = [["file", "list", "text"]]
    for list_number, triplets in enumerate(triplet_lists(), start=1):
        for a, b, c in triplets:
            file = f"synthetic-{a}{b}{c}.ogg"
            save_small(folder / file, np.r_[words[a], gap, words[b], gap, words[c]], voice, 0.75)
            rows.append([file, list_number, " ".join(f"{n}/{NUMERALS[n]}" for n in (a, b, c))])
    save_table(folder, rows)


def make_traps() -> None:
    voice = load_voice("ljspeech")
    request, gap = levelled(speak(voice, TRAP), voice), np.zeros(voice.config.sample_rate // 5)
    for answer in range(1, 6):
        samples = np.r_[request, gap, lone_word(voice, f"{NUMERALS[answer]}.")]
        save_small(DATA / "synthetic_traps" / f"synthetic-{answer}.ogg", samples, voice, 0.75)


def make_stories() -> None:
    """Each voice is paced so that all stories last about as long, and can be told at the same time."""
    with Path(__file__).with_name("stories.csv").open(newline="") as stream:
        _, *stories = csv.reader(stream)
    folder, rows = DATA / "synthetic_stories", [["file", "voice", "question", "correct", "wrong"]]
    for offset, (name, label) in enumerate({"ljspeech": "Woman", "john": "Man"}.items()):
        voice = load_voice(name)
        for number, (text, *question) in enumerate(stories[offset::2], start=1):
            pace = 1.1 * STORY_S * voice.config.sample_rate / len(speak(voice, text))
            file = f"synthetic-{name}-{number:02}.ogg"
            save_small(folder / file, levelled(speak(voice, text, pace), voice), voice, 0.8)
            rows.append([file, label, *question])
    save_table(folder, rows, "passages.csv")


if __name__ == "__main__":
    makers = {
        "sentences": make_sentences,
        "phonemes": make_phonemes,
        "matrix": make_matrix,
        "digits": make_digits,
        "traps": make_traps,
        "stories": make_stories,
    }
    for part in sys.argv[1:] or makers:
        makers[part]()
