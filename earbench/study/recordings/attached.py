"""What `attach` has stored in a listener's file, and where the recordings lie that it came from."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from earbench.listening.session.panel import Member
from earbench.physiology.choices import Modality
from earbench.study.definition.study import Study


def attached_to(member: Member, modality: str, test: str) -> dict[str, Any] | None:
    stored = member.attached.get((modality, test))
    return json.loads(stored) if stored else None


def attached_files(
    study: Study, attached: Mapping[tuple[str, str], str], modality: Modality | None = None
) -> list[Path]:
    names = (
        recording["file"]
        for (kind, _), stored in attached.items()
        if modality in (kind, None)
        for recording in json.loads(stored)["recordings"]
    )
    return [study.resolve(name) for name in dict.fromkeys(names)]


def stored_path(study: Study, file: Path) -> str:
    """From the study's folder if it lies in there, so that both can move together."""
    file = file.resolve()
    return (file.relative_to(study.folder) if file.is_relative_to(study.folder) else file).as_posix()


def simulated_folder(study: Study) -> Path:
    return study.data / "simulated" / "recordings"
