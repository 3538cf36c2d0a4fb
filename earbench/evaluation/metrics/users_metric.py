"""A user's plain function as a metric. It runs in a process of its own, as a user's processor does."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from earbench.errors import EarbenchError, listing, suggest
from earbench.evaluation.metrics import Needs
from earbench.evaluation.pairs import Pair, Reading
from earbench.plugins import InFile
from earbench.stimuli.audio_files import read_audio
from earbench.stimuli.audiogram_input import read_hearing
from earbench.stimuli.users_code.host import Host, asks_for_audiogram, texts_among
from earbench.stimuli.users_code.identity import Identity, digests, users_own

_SOUND = ("reference", "processed", "rate_hz")


@dataclass(frozen=True)
class UsersMetric:
    """Gives the function those of `reference`, `processed`, `rate_hz` and `audiogram` that it names."""

    name: str
    function: InFile
    settings: Mapping[str, Any]
    folder: Path
    timeout_s: float
    parameters: tuple[str, ...] = ()
    asked: tuple[str, ...] = ()
    identity: Identity = field(default_factory=Identity)
    host: Host = field(default_factory=Host)
    _later: dict[str, str] = field(default_factory=dict)

    @property
    def needs(self) -> Needs:
        needs = Needs.AUDIOGRAM | Needs.LEVEL if "audiogram" in self.asked else Needs.LEVEL_IF_KNOWN
        return needs if "reference" in self.asked else needs | Needs.NO_REFERENCE

    def named(self) -> tuple[list[Path], list[str]]:
        return [self.function.file], list(texts_among(dict(self.settings)))

    def identified(self, is_ours: Callable[[Path], bool]) -> "UsersMetric":
        """Learn what the function asks for, and try it on synthetic speech to learn what it loads."""
        # Here, so that other metrics start without loading the pipeline.
        from earbench.stimuli.material import BUILT_IN_SPEECH
        from earbench.stimuli.probing import tried

        parameters = self.host.parameters(*self.function, folder=self.folder, timeout_s=self.timeout_s)
        self._check(parameters)
        asked = [name for name in _SOUND if name in parameters]
        ready = replace(
            self,
            parameters=(*parameters,),
            asked=(*asked, *["audiogram"] * asks_for_audiogram(parameters, self.settings)),
        )
        speech = read_audio(min(BUILT_IN_SPEECH.glob("*.flac")), 94).resampled(16_000)
        noise = np.random.default_rng(0).normal(0, speech.pascals.std() / 3, speech.sample_count)
        noisy, ear = speech.with_pascals(speech.pascals + noise), read_hearing("N3").left
        pair = Pair(speech, noisy, (0, speech.sample_count), audiograms=(ear,))
        identity, first, second = tried([ready], lambda: ready._value(pair), self.folder, is_ours)
        return replace(ready, identity=replace(identity, output=repr(first) if first == second else ""))

    def __call__(self, pair: Pair) -> list[Reading]:
        self.identity.check()
        value = self._value(pair)
        self.identity.check()
        # A later run would not notice an edit of a file that only some sounds make it load.
        return [Reading(self.name, value, may_be_kept=self.loaded().keys() == self.identity.files.keys())]

    def loaded(self) -> dict[str, str]:
        """The digest of each of the user's files, as it was when the function was first seen to load it."""
        read = {str(Path(path).resolve()) for path in users_own(self.host.files_read())}
        self._later.update(digests(read - self.identity.files.keys() - self._later.keys()))
        return {**self.identity.files, **self._later}

    def _check(self, parameters: dict[str, str]) -> None:
        called = f"The metric {self.function.name} in {self.function.file.name}"
        if "processed" not in parameters:
            raise EarbenchError(
                f"{called} has no parameter 'processed'. Its sound comes by name, so write: "
                f"def {self.function.name}(reference, processed, rate_hz), without reference if it needs none."
            )
        own = {name: default for name, default in parameters.items() if name not in _SOUND}
        for key in self.settings:
            if key in _SOUND or not (key in own or "any" in own.values()):
                raise EarbenchError(f"{called} has no setting '{key}'. {suggest(key, own)}")
        required = {name for name, default in own.items() if default == "required"}
        if missing := sorted(required - {"audiogram", *self.settings}):
            raise EarbenchError(
                f"{called} needs a value for {listing(missing)}. Give it as a setting. earbench itself gives "
                "only reference, processed, rate_hz and audiogram."
            )

    def _value(self, pair: Pair) -> float:
        reference, processed = (signal.pascals[0].copy() for signal in pair.overlap)
        sound = {"reference": reference, "processed": processed, "rate_hz": pair.processed.rate_hz}
        value = self.host.call(
            *self.function,
            (),
            {**self.settings, **{name: sound[name] for name in _SOUND if name in self.asked}},
            called=self.function.name,
            folder=self.folder,
            timeout_s=self.timeout_s,
            audiogram=pair.audiogram.as_rows() if "audiogram" in self.asked else None,
        )
        if value.size != 1 or value.dtype.kind not in "fiub":
            raise EarbenchError(
                f"{self.function.name} returned {value.dtype} of shape {value.shape}. It must return one real number."
            )
        return float(value.item())
