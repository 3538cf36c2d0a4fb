"""Starting points for a study."""

from collections.abc import Sequence
from pathlib import Path

from earbench.errors import EarbenchError, suggest

TEMPLATES = Path(__file__).parent / "data"


def init(
    folder: str | Path,
    template: str | None = None,
    *,
    reference: str | Path | None = None,
    processed: str | Path | Sequence[str | Path] = (),
    full_scale_db_spl: float | None = None,
) -> Path:
    """Write a commented, runnable `study.toml` into a folder, and return its path.

    Parameters
    ----------
    folder
        The study's folder.
    template
        The kind of study; by default `mushra`.
    reference, processed
        In place of a template: files or folders of finished audio, paired and named as by `score`. They stay
        where they are. The study has a MUSHRA test, or without a reference a paired one.
    full_scale_db_spl
        The level of a signal whose RMS is 1 in those files, if it is known.
    """
    path = Path(folder) / "study.toml"
    if path.exists():
        raise EarbenchError(f"{path} exists already. Choose another folder.")
    paths = [Path(one) for one in ([processed] if isinstance(processed, str | Path) else processed)]
    if reference is None and not paths:
        if full_scale_db_spl is not None:
            raise EarbenchError(
                "`full_scale_db_spl` is for `processed` files. A template states its own levels."
            )
        text = _template("mushra" if template is None else template)
    elif template is not None:
        raise EarbenchError("A template mixes its own scenes. Give either `template` or `processed`.")
    else:
        # Here, so that a template is written without loading the signal processing.
        from earbench.study.definition.finished_template import finished_study

        text = finished_study(path.parent, Path(reference) if reference else None, paths, full_scale_db_spl)
    # A template's own files lie in a folder of its name.
    beside = {path.with_name(file.name): file for file in TEMPLATES.glob(f"{template}/*")} if template else {}
    if taken := next(filter(Path.exists, beside), None):
        raise EarbenchError(
            f"{taken} exists already, and the template has such a file. Choose another folder."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    for copy, file in beside.items():
        copy.write_bytes(file.read_bytes())
    path.write_bytes(text.encode())
    return path


def _template(name: str) -> str:
    known = sorted(file.stem for file in TEMPLATES.glob("*.toml"))
    if name not in known:
        raise EarbenchError(f"There is no template '{name}'. {suggest(name, known)}")
    return (TEMPLATES / f"{name}.toml").read_text(encoding="utf-8")
