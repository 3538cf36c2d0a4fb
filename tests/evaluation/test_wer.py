"""The word error rate, with the smallest Whisper on synthetic speech. Expected errors are counted by hand."""

import shutil

import numpy as np
import pytest
from scipy.signal import welch

import earbench
from earbench import EarbenchError
from earbench.evaluation.metrics import whisper
from earbench.evaluation.metrics.whisper import Whisper, find_whisper
from earbench.stimuli.processors.hearing_loss import threshold_noise
from earbench.stimuli.transcripts import transcript_beside
from tests.conftest import require
from tests.validation import sounds

require("transformers")
pytestmark = pytest.mark.usefixtures("in_process")

TINY = "openai/whisper-tiny"
WER = {"metric": "wer", "settings": {"model": TINY}}
SPEECH, WORDS = sounds.speech("ljspeech-2"), "Please bring the blue folder to the meeting on Thursday."
OTHER, OTHER_WORDS = sounds.speech("ljspeech-3"), "We shared a pot of tea while the paint was drying."


def test_errors_are_counted_against_the_transcript_or_else_the_reference(write, tmp_path):
    clean, out = write("clean/a.wav", SPEECH), tmp_path / "scores.csv"
    late = write("late/a.wav", np.pad(SPEECH, (800, 0)) / 100)

    def scored():
        return earbench.score(reference=clean, processed=late, metrics=WER, out=out).iloc[0]

    row = scored()
    assert row["value"] == 0 and "hears in the reference" in row["note"]
    assert f"{TINY} {find_whisper(TINY, 'en', tmp_path).revision[:12]}" in row["version"]
    # One word is changed, one is left out and one is added.
    clean.with_suffix(".txt").write_text("BRING THE (RED FOLDER), TO THE MEETING\nON THURSDAY NEXT")
    row = scored()
    assert row["value"] == pytest.approx(30) and "the transcript. Errors: 3 in 10 words" in row["note"]


def test_an_item_counts_as_100_percent_at_most():
    value = earbench.metrics.wer(
        reference=SPEECH, processed=SPEECH, rate_hz=16000, model=TINY, transcript="Yes"
    )
    assert value == 100


def test_speech_after_30_seconds_is_heard():
    long = np.concatenate([SPEECH, np.zeros(30 * 16000), OTHER])
    wer = earbench.metric("wer", model=TINY, transcript=f"{WORDS} {OTHER_WORDS}")
    assert wer(reference=long, processed=np.pad(long, (4000, 0)), rate_hz=16000) <= 10


def test_each_ear_listens_through_its_loss():
    ears = earbench.Hearing(earbench.read_hearing("normal").left, earbench.read_hearing("N6").right)
    given = {"reference": SPEECH, "processed": SPEECH, "rate_hz": 16000, "audiogram": ears}
    wer = earbench.metric("wer", model=TINY, transcript=WORDS)
    with pytest.raises(EarbenchError, match="full_scale_db_spl"):
        wer(**given)
    table = earbench.score(**given, metrics=wer, full_scale_db_spl=sounds.FULL_SCALE_DB_SPL)
    values = table.set_index("channel")["value"]
    assert values["left"] == values["better_ear"] == 0 and values["right"] >= 90


def test_the_threshold_noise_has_the_normal_threshold_in_an_auditory_band():
    frequencies_hz, density = welch(threshold_noise(320_000, 16000), 16000, nperseg=800)
    # ISO 226 gives 2.4 and -5.4 dB SPL, and the bands are 133 and 456 Hz wide.
    powers = np.interp((1000, 4000), frequencies_hz, density) * (133, 456)
    assert 10 * np.log10(powers / 20e-6**2) == pytest.approx((2.4, -5.4), abs=0.5)


def test_spelling_is_no_error(tmp_path):
    english = find_whisper(TINY, "en", tmp_path)
    for one, other in (
        ("five one nine", "5, 1, 9."),
        ("Mr. Grey’s twenty-one colours!", "mister grey's 21 colors"),
    ):
        assert english.words_of(one) == english.words_of(other)
    assert len(english.words_of("five one nine")) == 3
    assert Whisper(TINY, "", "de").words_of("„Große Bäume“, sagt er.") == ["grosse", "bäume", "sagt", "er"]
    assert Whisper(TINY, "", "zh").words_of("你好，世界。") == list("你好世界")


def test_a_folder_is_known_by_its_content_and_another_language_gets_no_digits(tmp_path):
    snapshot = whisper._snapshot(TINY)
    # As `save_pretrained` leaves it.
    shutil.copytree(snapshot, tmp_path / "mine", ignore=shutil.ignore_patterns("normalizer.json"))
    english = find_whisper("mine", "en", tmp_path)
    assert english.words_of("Two colours") == ["2", "colours"] and english.lacks_spellings
    first = find_whisper("mine", "de", tmp_path)
    digits = earbench.read_audio(sounds.SPEECH.with_name("synthetic_digits") / "synthetic-519.ogg", 100)
    heard = first.text_of(digits.resampled(16000))
    assert heard and not any(map(str.isdigit, heard))
    with pytest.raises(EarbenchError, match="Spell them out"):
        earbench.metrics.wer(
            reference=digits, processed=digits, model=TINY, language="de", transcript="5 1 9"
        )
    with (tmp_path / "mine/config.json").open("a") as file:
        file.write("\n")
    assert str(find_whisper("mine", "de", tmp_path)) != str(first)


def test_the_network_is_used_only_if_the_cached_model_lacks_a_file(monkeypatch, tmp_path):
    whole, downloads = whisper._snapshot(TINY), []

    def snapshot_download(name, local_files_only=False, **options):
        downloads.extend([name] * (not local_files_only))
        return cached if local_files_only else whole

    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot_download)
    for cached in (whole, tmp_path):
        assert whisper._snapshot(TINY) == whole and bool(downloads) == (cached != whole)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "./no/such/folder"}, "is no folder"),
        ({"model": str(sounds.SPEECH)}, "not a Whisper model"),
        ({"model": TINY, "language": "English"}, "no language with the code 'english'"),
        ({"transcript": "words.txt"}, "the spoken words themselves"),
        ({"modle": TINY}, "Did you mean 'model'"),
    ],
)
def test_wrong_settings_are_refused_before_any_scoring(settings, message):
    with pytest.raises(EarbenchError, match=message):
        earbench.score(
            reference=SPEECH, processed=SPEECH, rate_hz=16000, metrics={"metric": "wer", "settings": settings}
        )


def test_a_transcript_loses_timits_numbers_and_may_not_hold_times(tmp_path):
    (tmp_path / "SA1.TXT").write_text("0 46797 She had 2\r\nsuits.\r\n", encoding="utf-16")
    assert transcript_beside(tmp_path / "SA1.WAV.wav") == "She had 2 suits."
    assert transcript_beside(tmp_path / "SA2.wav") is None
    (tmp_path / "b.txt").write_text("1089-134686-0004 NUMBER TEN\n")
    assert transcript_beside(tmp_path / "b.flac") == "NUMBER TEN"
    (tmp_path / "a.txt").write_text("0.500000\t1.200000\tword\n")
    with pytest.raises(EarbenchError, match="holds times"):
        transcript_beside(tmp_path / "a.wav")


@pytest.mark.parametrize("neighbour", ["a.wav", "a.WAV.wav"])
def test_a_recording_may_not_lack_the_transcript_that_its_neighbours_have(neighbour, tmp_path):
    for name in (neighbour, "a.txt", "b.wav"):
        (tmp_path / name).write_text("Yes")
    with pytest.raises(EarbenchError, match=r"no transcript, though a\.txt.*Write b\.txt"):
        transcript_beside(tmp_path / "b.wav")


def test_a_study_scores_both_networks_and_takes_its_listeners_hearing(write, tmp_path):
    write("speech/a.wav", SPEECH).with_suffix(".txt").write_text(WORDS)
    study = tmp_path / "study.toml"
    text = f"""metrics = ["dnsmos", {{ metric = "wer", settings = {{ model = "{TINY}" }} }}]
        [material]
        speech = "speech"
        [scenes]
        snr_db = [30]
        [conditions.off]
        processor = "unprocessed"
        """
    study.write_text(text)
    table = earbench.evaluate(study).set_index("metric")
    assert table.at["wer", "value"] == 0 and "-26 dB" in table.at["dnsmos", "note"]
    study.write_text(text + '[listening]\nsimulated_audiograms = ["N6"]')
    rows = earbench.evaluate(study).query("metric == 'wer'")
    assert set(rows["listener"]) == {"N6 (stand-in)"} and (rows["value"] >= 90).all()
    (tmp_path / "speech/a.txt").write_text("Two words")
    assert earbench.evaluate(study).query("metric == 'wer'")["note"].str.contains("in 2 words").all()
