"""The user's recordings, and their split into training and validation."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earbench.errors import EarbenchError, listing
from earbench.progress import with_progress
from earbench.stimuli.audio_files import UNIT_FULL_SCALE_DB_SPL, duration_s, find_audio, only_file, read_audio
from earbench.stimuli.processors.dnn_features import BANK, Floats
from earbench.wording import counted

MAX_HOURS = 30  # per folder: 7 GB in memory

Sources = dict[str, Floats]
"""The sound of each talker or noise, at 16 kHz with an RMS of 1."""


@dataclass(frozen=True)
class Corpus:
    talkers: Sources
    noises: Sources

    def split(self) -> tuple["Corpus", "Corpus"]:
        """Return the training part and the validation part, which share no talker and no noise."""
        (talkers, other_talkers), (noises, other_noises) = _split(self.talkers), _split(self.noises)
        return Corpus(talkers, noises), Corpus(other_talkers, other_noises)

    def describe(self) -> str:
        return " and ".join(
            f"{counted(len(sources), kind)} ({sum(map(len, sources.values())) / BANK.rate_hz / 60:.1f} minutes)"
            for kind, sources in (("talker", self.talkers), ("noise", self.noises))
            if sources
        )


def _split(sources: Sources) -> tuple[Sources, Sources]:
    # An eighth is held out, from the shorter half, which costs training the least.
    longest_first = sorted(sources, key=lambda name: (-len(sources[name]), name))
    held_out = longest_first[len(sources) // 2 :: 4]
    kept = {name: sound for name, sound in sources.items() if name not in held_out}
    return kept, {name: sources[name] for name in held_out}


def talker_of(item: str) -> str:
    """A file's folder or, where it has none, its name up to the first `_` or `-`."""
    return item.split("/")[0] if "/" in item else re.split("[_-]", item)[0]


def read_corpus(speech: Path, noise: Path | None = None) -> Corpus:
    speech_files, noise_files = _files_in(speech), _files_in(noise) if noise else {}
    talker_names = {talker_of(item) for item in speech_files}
    if len(talker_names) < 2:
        raise EarbenchError(
            f"{speech} seems to hold one talker, '{listing(talker_names)}', and validation needs another. Give "
            "each talker a folder, or begin each file's name with its talker, as in anna_01.wav."
        )
    if noise and len(noise_files) < 2:
        raise EarbenchError(f"{noise} holds one noise, and validation needs another. Add a recording.")
    utterances = defaultdict(list)
    for item, file in with_progress(speech_files.items(), "Reading speech"):
        utterances[talker_of(item)].append(_read(file))
    talkers = {talker: np.concatenate(utterances.pop(talker)) for talker in list(utterances)}
    return Corpus(talkers, {item: _read(file) for item, file in noise_files.items()})


def _files_in(folder: Path) -> dict[str, Path]:
    files = {item: only_file(found) for item, found in find_audio(folder).items()}
    hours = 0.0
    for file in files.values():
        hours += duration_s(file) / 3600
        if hours > MAX_HOURS:
            raise EarbenchError(f"{folder} holds more than {MAX_HOURS} hours of sound. Give a part of it.")
    return files


def _read(file: Path) -> Floats:
    samples = read_audio(file, UNIT_FULL_SCALE_DB_SPL).resampled(BANK.rate_hz).pascals[0]
    if not (samples.size and np.isfinite(samples).all() and samples.std() > 0):
        raise EarbenchError(f"{file} is silent in its first channel, or holds NaN. Remove it.")
    return ((samples - samples.mean()) / samples.std()).astype(np.float32)
