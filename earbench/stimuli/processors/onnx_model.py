"""A user's ONNX model, of samples or of spectra. docs/reference/dnn.md states what the model must take and give."""

import json
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field, PrivateAttr, model_validator

from earbench.errors import EarbenchError, MissingExtraError, listing
from earbench.stimuli.processors.base import Context
from earbench.stimuli.processors.onnx_spectra import Framing, Output, Window
from earbench.stimuli.processors.user import UsersCode
from earbench.stimuli.settings import UsersFile
from earbench.stimuli.signal import Samples, Signal, pascals_at
from earbench.stimuli.spatial.receivers import MICROPHONES, Pickup
from earbench.stimuli.users_code import onnx_runner
from earbench.stimuli.users_code.host import RaisedError
from earbench.wording import counted

_FRAMING = [field.name for field in fields(Framing)]
_OTHERWISE = (
    f"For a model of one frame's spectrum, set {listing(_FRAMING)}. Call any other from a Python function."
)


class _Port(NamedTuple):
    name: str
    type: str
    shape: list[Any]


class OnnxModel(UsersCode):
    """Its first input and output are sound or a spectrum; any others are state, handed on from block to block."""

    name = "onnx"

    model: UsersFile
    """The .onnx file."""
    rate_hz: int = Field(ge=1000, le=384000)
    """The rate that the model was trained for. Other sound is converted to it and back."""
    block_samples: int | None = Field(None, ge=1, le=10_000_000)
    """Feeds the model blocks of this length, not the whole signal at once."""
    full_scale_db_spl: float | None = Field(None, ge=0, le=200)
    """The level at which the model's samples have an RMS of 1. Without it they are pascals."""
    frame_samples: int | None = Field(None, ge=8, le=65536)
    """For a model of spectra: the length of the window and of the transform."""
    hop_samples: int | None = Field(None, ge=1)
    """For a model of spectra: the step from frame to frame."""
    window: Window | None = None
    """For a model of spectra: the window that it was trained with."""
    output: Output | None = None
    """For a model of spectra: whether it gives the new spectrum, or a mask to multiply the old one by."""

    _sound: _Port = PrivateAttr()

    @model_validator(mode="after")
    def _refuse_other_models(self) -> Self:
        try:
            inputs, outputs = self._ports()
            _check_ports(inputs, outputs)
            if framing := self._framing():
                framing.check(onnx_runner.sizes(inputs[0].shape))
            else:
                _check_takes_sound(inputs[0], self.block_samples)
        except EarbenchError as error:
            raise ValueError(f"{self.model.name}: {error}") from error
        self._sound = inputs[0]
        return self

    @property
    def pickup(self) -> Pickup:
        return "all" if self._channels_taken() == len(MICROPHONES) else "front"

    def named(self) -> tuple[list[Path], list[str]]:
        return [self.model], []

    def apply(self, signal: Signal, context: Context) -> Signal:
        if not signal.sample_count:
            return signal
        unit = 1.0 if self.full_scale_db_spl is None else pascals_at(self.full_scale_db_spl)
        together = self._channels_taken()
        if together > 1 and together != len(signal.channels):
            raise EarbenchError(
                f"{self.model.name} takes {together} channels together, but the sound has {len(signal.channels)}. "
                "Give it sound with as many channels."
            )
        groups = np.split(signal.pascals / unit, len(signal.channels) // together)
        return signal.with_pascals(
            np.concatenate([self._run(group) for group in groups]).astype(float) * unit
        )

    def _framing(self) -> Framing | None:
        given = {name: value for name in _FRAMING if (value := getattr(self, name)) is not None}
        if not given:
            return None
        # Never guessed: with a wrong one, a model still runs and only scores worse.
        if lacking := [name for name in _FRAMING if name not in given]:
            raise EarbenchError(
                f"a model of spectra also needs {listing(lacking)}. Give what it was trained with."
            )
        if self.block_samples:
            raise EarbenchError("a model of spectra is fed frame by frame. Remove block_samples.")
        return Framing(**given)

    def _channels_taken(self) -> int:
        shape = onnx_runner.sizes(self._sound.shape)
        return shape[1] if len(shape) == 3 and not self.frame_samples else 1

    def _call(self, function: str, *arguments: object) -> np.ndarray:
        return self.host.call(
            Path(onnx_runner.__file__),
            function,
            (str(self.model), *arguments),
            {},
            called=self.model.name,
            folder=self.model.parent,
            timeout_s=self.timeout_s,
        )

    def _ports(self) -> list[list[_Port]]:
        if find_spec("onnxruntime") is None:
            raise MissingExtraError("An ONNX model", "onnx")
        try:
            return [[_Port(*port) for port in side] for side in json.loads(str(self._call("ports")))]
        except RaisedError as error:
            raise EarbenchError(
                f"onnxruntime cannot load it. Export it as ONNX again. It said: {error.text}"
            ) from error

    def _run(self, samples: Samples) -> np.ndarray:
        if framing := self._framing():
            return framing.run(samples[0], onnx_runner.sizes(self._sound.shape), self._outputs)[None]
        count = samples.shape[1]
        length = self.block_samples or count
        shape = (1, len(samples), length)[-len(self._sound.shape) :]
        padded = np.pad(samples, ((0, 0), (0, -count % length)))
        blocks = padded.reshape(len(samples), -1, length).swapaxes(0, 1).reshape(-1, *shape)
        outputs = self._outputs(blocks)
        self._check_block(outputs[0], length)
        return np.hstack(list(outputs.reshape(len(outputs), -1, outputs.shape[-1])))[:, :count]

    def _outputs(self, inputs: np.ndarray) -> np.ndarray:
        try:
            return self._call("run", inputs)
        except RaisedError as error:
            raise EarbenchError(
                f"{self.model.name} failed on input of shape {inputs.shape[1:]}: {error.text}"
            ) from error

    def _check_block(self, block: np.ndarray, length: int) -> None:
        # A whole signal may come back a little short, as from a transform without padding.
        slack = 0 if self.block_samples else min(self.rate_hz // 10, length // 2)
        if (
            not block.ndim
            or abs(block.shape[-1] - length) > slack
            or not 0 < block.size <= 64 * (length + slack)
        ):
            raise EarbenchError(
                f"{self.model.name} gave the shape {block.shape} for {length} samples. Its first output must be "
                f"sound of that length, with the samples on the last axis. {_OTHERWISE}"
            )


def _check_ports(inputs: list[_Port], outputs: list[_Port]) -> None:
    if not inputs or len(outputs) < len(inputs):
        raise EarbenchError(
            f"it has {counted(len(inputs), 'input')} and {counted(len(outputs), 'output')}. The first of each must "
            "be sound or a spectrum, and every further input a state, with its next value as the output in the "
            "same place."
        )
    for port in [*inputs, outputs[0]]:
        if port.type not in onnx_runner.TYPES:
            raise EarbenchError(f"'{port.name}' is a {port.type}. Export it as floating-point numbers.")


def _check_takes_sound(port: _Port, block_samples: int | None) -> None:
    name, shape = port.name, port.shape
    if not 1 <= len(shape) <= 3 or (len(shape) > 1 and onnx_runner.sizes(shape)[0] != 1):
        raise EarbenchError(
            f"its input '{name}' has the shape {shape}. It must take sound, as (samples), (1, samples) or "
            f"(1, channels, samples). {_OTHERWISE}"
        )
    # Never guessed: a fixed length may as well count a spectrum's bins, and would then give nonsense.
    if isinstance(shape[-1], int) and shape[-1] != block_samples:
        raise EarbenchError(
            f"its input '{name}' has the shape {shape}. If the last axis holds samples, set block_samples = "
            f"{shape[-1]}. {_OTHERWISE}"
        )
