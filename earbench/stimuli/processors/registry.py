"""Processors by name: ours, a package's, and a user's `file.py:name`."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from earbench.errors import EarbenchError
from earbench.plugins import InFile, Plugins
from earbench.stimuli.processors.base import Processor
from earbench.stimuli.processors.user import PythonFunction
from earbench.stimuli.settings import explain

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
    "automatics": "automatics:Automatics",
    "nal_r": "nal:NalR",
    "nal_rp": "nal:NalRp",
    "camfit": "camfit:Camfit",
    "gain_table": "gain_table:GainTable",
    "adro": "adro:Adro",
    "nerve_aid": "nerve_aid:NerveAid",
    "limiter": "limiter:Limiter",
    "hearing_loss": "hearing_loss:HearingLoss",
    "onnx": "onnx_model:OnnxModel",
}


PROCESSORS = Plugins[type[Processor] | InFile](
    "processor",
    "earbench.processors",
    {name: f"earbench.stimuli.processors.{home}" for name, home in _BUILT_IN.items()},
    "a subclass of Processor",
    lambda found: isinstance(found, type) and issubclass(found, Processor),
    InFile,
)
SET_HINT = "A setting is given as `settings={'KEY': 'VALUE'}`."


def make_processor(
    name: str, settings: Mapping[str, object] | None = None, folder: Path = Path(), *, hint: str = ""
) -> Processor:
    """Return a processor with its settings checked. Files that it and they name count from `folder`."""
    found, given = PROCESSORS.find(name, folder), dict(settings or {})
    if isinstance(found, InFile):
        own = {key: given.pop(key) for key in ("rate_hz", "timeout_s") if key in given}
        given = own | {
            "file": found.file,
            "function": found.name,
            "folder": folder.absolute(),
            "settings": given,
        }
        found = PythonFunction
    try:
        return found.model_validate(given, context={"folder": folder})
    except ValidationError as error:
        findings = (f"{'.'.join(map(str, (name, *keys)))}: {message}" for keys, message in explain(error))
        raise EarbenchError("\n".join([*findings, hint]).strip()) from error
