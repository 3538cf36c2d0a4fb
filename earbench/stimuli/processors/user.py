"""A user's own algorithm: a Python function, an external command, or files processed elsewhere."""

import json
import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, PrivateAttr

from earbench.errors import EarbenchError
from earbench.files import digest_of_all
from earbench.stimuli.audio_files import AUDIO_SUFFIXES, only_file, read_audio, write_audio
from earbench.stimuli.audiogram import Audiogram, Hearing
from earbench.stimuli.processors.base import Context, Processor
from earbench.stimuli.processors.fitted import EARS, audiogram_needed, digest_of_hearing, rows_to_fit
from earbench.stimuli.signal import Samples, Signal, pascals_at
from earbench.stimuli.users_code.host import DEFAULT_TIMEOUT_S, Host, asks_for_audiogram, ending, texts_among
from earbench.stimuli.written_scenes import written_before

EXCHANGE_FULL_SCALE_DB_SPL = 100.0
"""The default level of an RMS of 1 in the files that other programs get and give."""

_PROGRAM_ENDINGS = (".com", ".exe", ".bat", ".cmd")
_MOST_CHANNELS = 64
_ERROR_TAIL_BYTES = 400
_CLIPPED_SAMPLES = 20


class _UserProcessor(Processor):
    causal = False  # It has made no promise.

    delay_ms: float | None = Field(None, ge=0, le=300)
    """Its delay. Without it, that is measured."""

    def delay_samples(self, rate_hz: int) -> int | None:
        return None if self.delay_ms is None else round(self.delay_ms * rate_hz / 1000)


class UsersCode(_UserProcessor):
    """Runs in a process of its own, within a time limit."""

    foreign = True

    rate_hz: int | None = Field(None, ge=1000, le=384000)
    """The rate that it was made for. Other sound is converted to it and back."""
    timeout_s: float = Field(DEFAULT_TIMEOUT_S, gt=0, exclude=True)
    """How long it may take for one signal."""

    _host: Host = PrivateAttr(default_factory=Host)

    @property
    def host(self) -> Host:
        return self._host

    @property
    def own_rate_hz(self) -> int | None:
        return self.rate_hz

    def named(self) -> tuple[list[Path], list[str]]:
        """The files that it starts from, and the texts among its settings, which may name more."""
        raise NotImplementedError

    def _at_rate(self) -> str:
        return f" at {self.rate_hz} Hz" if self.rate_hz else ""


class PythonFunction(UsersCode):
    """`function(pascals, rate_hz, **settings)` in a user's file. It runs in `folder`.

    `pascals` has the shape (samples,) for one channel, else (channels, samples). A function with a parameter
    `audiogram` is a fitting, and is called for each ear with that ear's channels and thresholds.
    """

    name = "function"

    file: Path
    function: str
    folder: Path = Path()
    settings: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies defaults)

    _is_fitting: bool = PrivateAttr(False)
    _hearing: Hearing | None = PrivateAttr(None)

    def model_post_init(self, context: Any) -> None:
        with suppress(EarbenchError):  # Each call will say why the function does not load.
            parameters = self.host.parameters(
                self.file.absolute(), self.function, folder=self.folder, timeout_s=self.timeout_s
            )
            self._is_fitting = asks_for_audiogram(parameters, self.settings)

    @property
    def needs_hearing(self) -> bool:  # type: ignore[override]
        return self._is_fitting

    def fitted_to(self, hearing: Hearing, listener: str | None = None) -> Self:
        fitted = self.model_copy()
        fitted._hearing = hearing if self._is_fitting else None
        return fitted

    def apply(self, signal: Signal, context: Context) -> Signal:
        if not self._is_fitting:
            return signal.with_pascals(self._call(signal.pascals, signal.rate_hz))
        if self._hearing is None:
            raise audiogram_needed(self.function)
        ears = [self._call(rows, signal.rate_hz, ear) for rows, ear in self._by_ear(signal, self._hearing)]
        if ears[0].shape != ears[-1].shape:
            raise EarbenchError(
                f"{self.function} returned the shape {ears[0].shape} for the left ear and {ears[-1].shape} for "
                "the right. Return the same for both."
            )
        return signal.with_pascals(np.vstack(ears))

    def _by_ear(self, signal: Signal, hearing: Hearing) -> list[tuple[Samples, Audiogram]]:
        """As in our own fittings, one channel becomes two where the ears differ."""
        sides = [[name.startswith(ear) for name in signal.channels] for ear in EARS]
        if np.any(sides, axis=0).all():
            ears = zip(sides, (hearing.left, hearing.right), strict=True)
            return [(signal.pascals[side], ear) for side, ear in ears if any(side)]
        if hearing.left == hearing.right:
            return [(row[None], hearing.left) for row in signal.pascals]
        if len(signal.channels) > 1:
            raise EarbenchError(
                f"{self.function} cannot tell which ear each of {len(signal.channels)} channels belongs to. "
                "Give it one channel or two (left, right)."
            )
        return [(signal.pascals, hearing.left), (signal.pascals, hearing.right)]

    def _call(self, pascals: Samples, rate_hz: int, ear: Audiogram | None = None) -> np.ndarray:
        returned = self.host.call(
            self.file.absolute(),
            self.function,
            ((pascals[0] if len(pascals) == 1 else pascals).copy(), rate_hz),
            self.settings,
            called=self.function,
            folder=self.folder,
            timeout_s=self.timeout_s,
            audiogram=None if ear is None else rows_to_fit(ear),
        )
        if (
            returned.dtype.kind != "f"
            or returned.ndim not in (1, 2)
            or len(np.atleast_2d(returned)) > _MOST_CHANNELS
        ):
            raise EarbenchError(
                f"{self.function} returned {returned.dtype} of shape {returned.shape}. It must return real "
                "floating-point samples, of shape (samples,) or (channels, samples)."
            )
        return returned

    @property
    def parameters(self) -> dict[str, Any]:
        return self.settings

    def with_parameters(self, changes: Mapping[str, Any]) -> Self:
        return self.model_copy(update={"settings": self.settings | dict(changes)})

    def named(self) -> tuple[list[Path], list[str]]:
        return [self.file], list(texts_among(self.settings))

    def fingerprint(self) -> str:
        settings, code = json.dumps(self.settings, sort_keys=True, default=str), digest_of_all([self.file])
        fit = f" {digest_of_hearing(self._hearing)}" if self._is_fitting else ""
        return f"function {self.function} {settings} {self.delay_ms} {code}{self._at_rate()}{fit}"

    def describe(self) -> str:
        settings = ", ".join(f"{key} = {value}" for key, value in self.settings.items())
        return f"the function {self.function}({settings}) in {self.file.name}{self._at_rate()}"


class Command(UsersCode):
    """A program that reads `{input}` and writes `{output}`, both WAV. No shell is involved."""

    name = "command"

    arguments: tuple[str, ...]
    folder: Path
    full_scale_db_spl: float = EXCHANGE_FULL_SCALE_DB_SPL

    def apply(self, signal: Signal, context: Context) -> Signal:
        scratch_folder = context.scratch and context.scratch.absolute()
        if scratch_folder:
            scratch_folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(
            prefix="command-", dir=scratch_folder, ignore_cleanup_errors=True
        ) as scratch:
            source, result = Path(scratch, "input.wav"), Path(scratch, "output.wav")
            write_for_exchange(source, signal, self.full_scale_db_spl)
            self._run(
                [
                    a.replace("{input}", str(source)).replace("{output}", str(result))
                    for a in self.arguments[1:]
                ]
            )
            if not result.is_file():
                raise EarbenchError(f"'{self.arguments[0]}' ended without writing its {{output}} file.")
            return _unclipped(read_audio(result, self.full_scale_db_spl), self.full_scale_db_spl)

    def _program(self) -> Path | None:
        # Before Python 3.12, `which` adds Windows' endings only to a bare name.
        name, known = self.arguments[0].replace("\\", "/"), os.environ.get("PATHEXT", "").lower().split(";")
        endings = [*(ending for ending in _PROGRAM_ENDINGS if ending in known), ""]
        wanted = [*(f"{self.folder / name}{ending}" for ending in endings), name]
        found = next(filter(None, map(shutil.which, wanted)), None)
        return Path(found).absolute() if found else None

    def _run(self, arguments: list[str]) -> None:
        called = f"'{self.arguments[0]}'"
        if (program := self._program()) is None:
            raise EarbenchError(
                f"The program {called} was not found, or may not be run. Give a name on the PATH, or a path from "
                "the study's folder, and each argument as an entry of its own."
            )
        with tempfile.TemporaryFile() as log:
            if status := self.host.run(
                [program, *arguments], log, called=called, folder=self.folder, timeout_s=self.timeout_s
            ):
                log.seek(max(0, log.seek(0, os.SEEK_END) - _ERROR_TAIL_BYTES))
                said = " ".join(log.read().decode(errors="replace").split())
                raise EarbenchError(f"{called} failed with {ending(status)}: {said or 'no message'}")

    def named(self) -> tuple[list[Path], list[str]]:
        words = [word for argument in self.arguments[1:] for word in (argument, *argument.split())]
        modules = [f"./{module.replace('.', '/')}.py" for flag, module in pairwise(words) if flag == "-m"]
        return list(filter(None, [self._program()])), [*words, *modules]

    def fingerprint(self) -> str:
        paths = [self.folder / argument for argument in self.arguments]
        named = digest_of_all(filter(os.path.isfile, paths))  # Path.is_file would raise on a long argument.
        return f"command {self.arguments} {self.full_scale_db_spl} {self.delay_ms} {named}{self._at_rate()}"

    def describe(self) -> str:
        return (
            f"the command {' '.join(self.arguments)}{self._at_rate()}, "
            f"on files with full scale at {self.full_scale_db_spl:g} dB SPL"
        )


class ProcessedFolder(_UserProcessor):
    """The files that `earbench scenes` wrote, processed elsewhere and saved under the same names.

    `written` is where that command noted what it wrote.
    """

    name = "folder"

    folder: Path
    full_scale_db_spl: float = EXCHANGE_FULL_SCALE_DB_SPL
    written: Path | None = None

    def files_of(self, file_stem: str) -> list[Path]:
        stem = self.folder / file_stem
        spellings = {case(suffix) for suffix in AUDIO_SUFFIXES for case in (str.lower, str.upper)}
        files = (stem.with_name(stem.name + suffix) for suffix in sorted(spellings, reverse=True))
        # Where letter case does not count, two spellings find the same file. A share may give all files one inode.
        return list(
            {(file.suffix.lower(), file.stat().st_ino): file for file in files if file.is_file()}.values()
        )

    def apply(self, signal: Signal, context: Context) -> Signal:
        stem, found = self.folder / str(context.file_stem), self.files_of(str(context.file_stem))
        if not found:
            raise EarbenchError(
                f"{stem}.wav is missing. Write the scenes with `earbench scenes`, process every file, "
                "and save each under its own name."
            )
        file = only_file(found)
        if self.written and (source := written_before(file, str(context.file_stem), self.written)):
            if not source.is_of(signal):
                raise EarbenchError(
                    f"{file} was made from a scene that has since changed. Undo the change to the study, or "
                    "write the scenes anew with `earbench scenes` and process them again."
                )
            is_stated = "full_scale_db_spl" in self.model_fields_set
            if not is_stated and source.full_scale_db_spl != self.full_scale_db_spl:
                raise EarbenchError(
                    f"the scene of {file} was written with full scale at {source.full_scale_db_spl:g} dB SPL. "
                    f"Give the condition full_scale_db_spl = {source.full_scale_db_spl:g}."
                )
        return read_audio(file, self.full_scale_db_spl)

    def fingerprint(self) -> str:
        return f"folder {self.folder.name} {self.full_scale_db_spl} {self.delay_ms}"

    def describe(self) -> str:
        return (
            f"files processed elsewhere (folder {self.folder.name}, "
            f"with full scale at {self.full_scale_db_spl:g} dB SPL)"
        )


def write_for_exchange(path: Path, signal: Signal, full_scale_db_spl: float) -> None:
    """Write a file for another program, which may well clip what passes full scale."""
    peak = np.max(np.abs(signal.pascals)) / pascals_at(full_scale_db_spl)
    if peak > 1:
        raise EarbenchError(
            f"The input peaks {20 * np.log10(peak):.1f} dB above full scale, where another program may clip it. "
            f"Raise full_scale_db_spl from {full_scale_db_spl:g}."
        )
    write_audio(path, signal, full_scale_db_spl)


def _unclipped(output: Signal, full_scale_db_spl: float) -> Signal:
    """Full scale is our choice, so what it cuts off is not the algorithm's doing."""
    sizes = np.abs(output.pascals) / pascals_at(full_scale_db_spl)
    if sizes.max(initial=0) < 1 + 1e-6 and (count := np.sum(sizes > 1 - 1e-4)) >= _CLIPPED_SAMPLES:
        raise EarbenchError(
            f"{count} samples of the output were clipped at the file's full scale. "
            f"Raise full_scale_db_spl from {full_scale_db_spl:g}."
        )
    return output
