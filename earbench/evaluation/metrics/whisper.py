"""The speech recogniser Whisper, from Hugging Face or a folder. It runs on this computer, in transformers."""

import json
import math
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from earbench.errors import EarbenchError, suggest
from earbench.files import digest_of_all
from earbench.stimuli.signal import Signal

RATE_HZ = 16_000
LONGEST_S = 30
# No pickled weights, which could run code.
_FILES = ("*.json", "merges.txt", "model.safetensors", "model-*.safetensors")
_NEEDED = ("generation_config.json", "model*.safetensors", "*processor_config.json", "tokenizer_config.json")
_RMS = 0.05
# Several times what speech needs. It ends a run of invented words early.
_TOKENS_PER_S, _FEWEST_TOKENS, _MOST_TOKENS = 30, 30, 440
_WITHOUT_SPACES = ("bo", "ja", "km", "lo", "my", "th", "yue", "zh")


@dataclass(frozen=True)
class Whisper:
    """One state of a model, and the language to hear. `source` is a name on Hugging Face, or an absolute path."""

    source: str
    revision: str
    language: str

    def __str__(self) -> str:
        is_folder = Path(self.source).is_absolute()
        return f"{Path(self.source).name if is_folder else self.source} {self.revision[:12]}"

    def text_of(self, sound: Signal) -> str:
        """What it hears in one channel at `RATE_HZ`, of at most `LONGEST_S`. Decoding is greedy, and so repeats."""
        processor, network, options = _loaded(self)
        samples = sound.pascals[0] * (_RMS / np.sqrt(np.mean(sound.pascals**2)))
        features = processor(samples, sampling_rate=RATE_HZ, return_tensors="pt").input_features
        most = min(_FEWEST_TOKENS + math.ceil(_TOKENS_PER_S * sound.duration_s), _MOST_TOKENS)
        with _quietly():
            tokens = network.generate(features, max_new_tokens=most, **options)
            return processor.batch_decode(tokens, skip_special_tokens=True)[0].strip()

    @property
    def lacks_spellings(self) -> bool:
        return self.language == "en" and not _loaded(self)[0].tokenizer.english_spelling_normalizer

    def words_of(self, text: str) -> list[str]:
        """Without case and punctuation. A language that is written without spaces gives its characters."""
        text = unicodedata.normalize("NFKC", text).replace("’", "'")
        if self.language == "en":
            # Whisper's own rules, which join "five one nine" but not "5, 1, 9". So each digit is made a word.
            plain = re.sub(r"\bone\b", "1", _loaded(self)[0].tokenizer.normalize(text))
            return re.findall(r"\d?[^\W\d]+|\d", plain)
        plain = "".join(" " if unicodedata.category(c)[0] in "PS" else c for c in text.casefold())
        return list("".join(plain.split())) if self.language in _WITHOUT_SPACES else plain.split()


def find_whisper(model: str, language: str, folder: Path) -> Whisper:
    """`model` is a folder, counted from `folder`, or else a name. A name is downloaded only once."""
    is_own = (own := (folder / Path(model).expanduser()).resolve()).is_dir()
    found = own if is_own else _snapshot(model)
    _check(found, model, language)
    if lacking := _lacking(found):
        raise EarbenchError(
            f"The model '{model}' has no file {lacking[0]}. Save the model and its processor to a folder, "
            "with `save_pretrained`."
        )
    if not is_own:
        return Whisper(model, found.name, language)
    files = sorted(file for pattern in _FILES for file in own.glob(pattern))
    return Whisper(str(own), digest_of_all(files), language)


def _lacking(folder: Path) -> list[str]:
    return [pattern for pattern in _NEEDED if not any(folder.glob(pattern))]


def _check(folder: Path, model: str, language: str | None = None) -> None:
    try:
        config, generation = (
            json.loads((folder / name).read_bytes()) for name in ("config.json", "generation_config.json")
        )
    except (OSError, ValueError):
        config = generation = {}
    if config.get("model_type") != "whisper":
        raise EarbenchError(
            f"'{model}' is not a Whisper model as transformers saves it, with config.json and "
            "generation_config.json. Give one such as openai/whisper-small."
        )
    tokens = generation.get("lang_to_id") if generation.get("is_multilingual", True) else None
    known = [token.strip("<|>") for token in tokens or ["en"]]
    if language is not None and language not in known:
        raise EarbenchError(
            f"The model '{model}' has no language with the code '{language}'. {suggest(language, known)}"
        )


def _snapshot(name: str, revision: str | None = None) -> Path:
    """The folder in Hugging Face's cache, whose name is the revision. The network is used only for what it lacks."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import snapshot_download

    def fetched(*patterns: str, **options: Any) -> Path:
        return Path(str(snapshot_download(name, revision=revision, allow_patterns=list(patterns), **options)))

    try:
        with suppress(FileNotFoundError):
            if not _lacking(cached := fetched(*_FILES, local_files_only=True)):
                return cached
        _check(fetched("*config.json"), name)  # before the large download
        return fetched(*_FILES)
    except (OSError, ValueError) as error:
        raise EarbenchError(
            f"The model '{name}' is no folder, and could not be fetched from Hugging Face "
            f"({str(error).splitlines()[0].rstrip('.')}). Check its name and the connection, or give a folder."
        ) from error


@lru_cache(1)
def _loaded(whisper: Whisper) -> tuple[Any, Any, dict[str, Any]]:
    """The feature extractor with its tokenizer, the network, and how to decode."""
    is_folder = Path(whisper.source).is_absolute()
    folder = whisper.source if is_folder else _snapshot(whisper.source, whisper.revision)
    import transformers

    with _quietly():
        processor = transformers.WhisperProcessor.from_pretrained(folder)
        network = transformers.WhisperForConditionalGeneration.from_pretrained(
            folder, dtype="float32", use_safetensors=True
        )
    # `save_pretrained` leaves out the list of British spellings.
    processor.tokenizer.english_spelling_normalizer = processor.tokenizer.english_spelling_normalizer or {}
    config = network.generation_config
    options: dict[str, Any] = {"do_sample": False, "num_beams": 1, "return_timestamps": False}
    if getattr(config, "is_multilingual", True):
        options |= {"language": whisper.language, "task": "transcribe"}
    if whisper.language != "en":  # Nothing here knows that 5 is "fünf", so it must write the word.
        digits = [
            n for token, n in processor.tokenizer.get_vocab().items() if re.fullmatch(r"[^<]*[0-9].*", token)
        ]
        config.suppress_tokens = sorted({*(config.suppress_tokens or ()), *digits})
    return processor, network, options


@contextmanager
def _quietly() -> Iterator[None]:
    """transformers would print a progress bar for each worker, and advice to programmers for each sound."""
    from transformers.utils import logging

    verbosity, has_bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_bar:
            logging.enable_progress_bar()
