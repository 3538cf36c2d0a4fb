"""Recruiters' IDs, which are personal data, and the key of a study's links. Both lie apart from `data`."""

import hashlib
import hmac
import json
import secrets
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from earbench.errors import EarbenchError
from earbench.files import write_whole
from earbench.listening.session.panel import Pool

_KEY_BYTES = 32
PARTICIPANT = "PROLIFIC_PID"


@dataclass(frozen=True)
class Recruiting:
    folder: Path
    pool: Pool

    def sign(self, *names: str | int) -> str:
        """128 bits that only this study can make of these names, and from which nobody can tell them."""
        return hmac.new(self._key, json.dumps([self.pool, *names]).encode(), hashlib.sha256).hexdigest()[:32]

    def file(self, listener: str) -> Path:
        return self.folder / self.pool / f"{listener}.json"

    def keep(self, listener: str, ids: dict[str, str]) -> None:
        write_whole(self.file(listener), json.dumps(ids, indent=1))

    def participant(self, listener: str) -> str:
        """The listener's ID at Prolific; empty if there is none, or it was deleted."""
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            return str(json.loads(self.file(listener).read_bytes())[PARTICIPANT])
        return ""

    def listener_of(self, participant: str) -> str | None:
        known = (file.stem for file in sorted((self.folder / self.pool).glob("*.json")))
        return next((name for name in known if self.participant(name) == participant.casefold()), None)

    @cached_property
    def _key(self) -> bytes:
        file = self.folder / "links.key"
        if not file.exists():
            self.folder.mkdir(mode=0o700, exist_ok=True)
            write_whole(file, secrets.token_hex(_KEY_BYTES))
        if len(key := file.read_bytes().strip()) < 2 * _KEY_BYTES:
            raise EarbenchError(f"{file} is damaged. Restore it, or delete it to get new links for everyone.")
        return key
