"""A network's weights on disk."""

import zlib
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from earbench.errors import EarbenchError
from earbench.files import replacing

Shapes = dict[str, tuple[int, ...]]
Weights = dict[str, NDArray[np.float32]]
"""By torch's names."""

_MAX_BYTES = 20_000_000
_PURPOSE = "trained_for"


def write_weights_file(file: Path, weights: Weights, trained_for: str = "") -> None:
    """In half precision. The file is whole at every moment."""
    arrays = {name: values.astype(np.float16) for name, values in weights.items()}
    with replacing(file) as partial, partial.open("wb") as stream:
        np.savez(stream, allow_pickle=False, **arrays, **{_PURPOSE: np.array(trained_for)})


def read_weights_file(
    file: Path, shapes: Shapes, advice: str, all_or_none: Shapes | None = None
) -> tuple[Weights, str]:
    """Return the weights, and what they were trained for, if the file says so."""
    try:
        with file.open("rb") as stream, np.lib.npyio.NpzFile(stream) as stored:
            assert stored.zip
            if sum(part.file_size for part in stored.zip.infolist()) > _MAX_BYTES:
                raise ValueError("too large")
            if all_or_none and any(name in stored for name in all_or_none):
                shapes = shapes | all_or_none
            weights = {name: np.ascontiguousarray(stored[name], np.float32) for name in shapes}
            trained_for = str(stored.get(_PURPOSE, ""))
    except OSError as error:
        raise EarbenchError(f"{file} cannot be opened: {error.strerror}. Check the path.") from error
    except (ValueError, KeyError, EOFError, BadZipFile, zlib.error) as error:
        raise EarbenchError(f"{file} does not hold the weights of this network. {advice}") from error
    for name, values in weights.items():
        if values.shape != shapes[name] or not np.isfinite(values).all():
            raise EarbenchError(f"{file}: '{name}' must hold {shapes[name]} finite numbers. {advice}")
    return weights, trained_for
