"""Processors by name: ours, and those that other packages add through entry points."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from pydantic import ValidationError

from earbench.errors import EarbenchError, suggest
from earbench.stimuli.processors.base import Processor
from earbench.stimuli.settings import explain

ENTRY_POINTS = "earbench.processors"

_BUILT_IN = {
    "unprocessed": "base:Unprocessed",
    "unaided": "microphones:Unaided",
    "spectral_subtraction": "noise_reduction:SpectralSubtraction",
    "minimum_tracking": "noise_reduction:MinimumTracking",
    "wiener": "noise_reduction:Wiener",
    "ideal_binary_mask": "ideal:IdealBinaryMask",
    "ideal_wiener": "ideal:IdealWiener",
    "dnn": "dnn:Dnn",
    "dnn_binary": "dnn:DnnBinary",
    "fixed_beamformer": "beamformers:FixedBeamformer",
    "mvdr": "beamformers:Mvdr",
    "nal_r": "nal:NalR",
    "nal_rp": "nal:NalRp",
    "camfit": "camfit:Camfit",
    "gain_table": "gain_table:GainTable",
    "adro": "adro:Adro",
    "limiter": "limiter:Limiter",
    "hearing_loss": "hearing_loss:HearingLoss",
    "onnx": "onnx_model:OnnxModel",
}


@cache
def processor_homes() -> dict[str, EntryPoint]:
    """Ours come last, so that no package changes what a built-in name means."""
    ours = {
        name: EntryPoint(name, f"earbench.stimuli.processors.{home}", ENTRY_POINTS)
        for name, home in _BUILT_IN.items()
    }
    return {entry.name: entry for entry in entry_points(group=ENTRY_POINTS)} | ours


def processor_class(name: str) -> type[Processor]:
    homes = processor_homes()
    if name not in homes:
        raise EarbenchError(f"There is no processor '{name}'. {suggest(name, homes)}")
    if name in _BUILT_IN:
        return homes[name].load()
    try:
        found = homes[name].load()
    except Exception as error:
        raise EarbenchError(
            f"The processor '{name}' ({homes[name].value}) failed to load: {error}. Reinstall its package."
        ) from error
    if not (isinstance(found, type) and issubclass(found, Processor)):
        raise EarbenchError(
            f"The entry point '{name}' ({homes[name].value}) must name a subclass of Processor."
        )
    return found


SET_HINT = "A setting is given as `settings={'KEY': 'VALUE'}`."


def make_processor(
    name: str, settings: Mapping[str, object] | None = None, folder: Path = Path(), *, hint: str = ""
) -> Processor:
    """Return a processor with its settings checked. Files that they name count from `folder`."""
    try:
        return processor_class(name).model_validate(dict(settings or {}), context={"folder": folder})
    except ValidationError as error:
        findings = (f"{'.'.join(map(str, (name, *keys)))}: {message}" for keys, message in explain(error))
        raise EarbenchError("\n".join([*findings, hint]).strip()) from error
