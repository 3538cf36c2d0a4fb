"""Starting points for a study."""

from pathlib import Path

from earbench.errors import EarbenchError, suggest

TEMPLATES = Path(__file__).parent / "data"


def init(folder: str | Path, template: str = "mushra") -> Path:
    """Write a commented, runnable `study.toml` into a folder, and return its path."""
    known = sorted(file.stem for file in TEMPLATES.glob("*.toml"))
    if template not in known:
        raise EarbenchError(f"There is no template '{template}'. {suggest(template, known)}")
    path = Path(folder) / "study.toml"
    if path.exists():
        raise EarbenchError(f"{path} exists already. Choose another folder.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((TEMPLATES / f"{template}.toml").read_bytes())
    return path
