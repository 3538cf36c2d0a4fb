"""A whole small study, from scenes to report, with simulated listeners."""

import json
from pathlib import Path
from string import Template

from earbench.errors import EarbenchError
from earbench.evaluation.metrics import METRICS
from earbench.stimuli.material import BUILT_IN_SPEECH, find_recordings
from earbench.study.definition.schema import BUILT_IN
from earbench.study.definition.templates import TEMPLATES
from earbench.study.listeners.simulation import simulate
from earbench.study.reporting.gathering import report
from earbench.study.scoring.evaluation import evaluate

_METRICS = ("sii_snr", "stoi", "estoi", "pesq_wb", "si_sdr")
_MOST_ITEMS = 8
_MOST_NOISES = 2
_LISTENERS = 12


def demo(
    out: str | Path = "earbench-demo", *, speech: str | Path | None = None, noise: str | Path | None = None
) -> Path:
    """Run the demo study in a folder, and return the path of its `report.html`.

    `speech` and `noise` are folders of your own recordings; the demo draws a few of each.
    """
    study = Path(out) / "study.toml"
    template = (TEMPLATES / "demo.toml.in").read_text(encoding="utf-8")
    if study.exists() and not study.read_bytes().startswith(template.splitlines()[0].encode()):
        raise EarbenchError(
            f"{study} is not the demo's, and would be lost. Choose another folder with `out`."
        )
    recordings = find_recordings(Path(speech) if speech else BUILT_IN_SPEECH)
    noises = (
        [str(r.path.resolve()) for r in find_recordings(Path(noise))]
        if noise
        else ["babble", "speech_shaped"]
    )
    values = {
        "metrics": [name for name in _METRICS if METRICS[name].is_installed],
        "speech": str(Path(speech).resolve()) if speech else BUILT_IN,
        "noise": noises[:_MOST_NOISES],
        "items": min(_MOST_ITEMS, len(recordings)),
    }
    study.parent.mkdir(parents=True, exist_ok=True)
    text = Template(template).substitute(
        {key: json.dumps(value, ensure_ascii=False) for key, value in values.items()}
    )
    study.write_text(text, encoding="utf-8")
    evaluate(study)
    simulate(study, _LISTENERS)
    left_out = (
        [] if METRICS["pesq_wb"].is_installed else ["PESQ was left out: the `pesq` extra is not installed."]
    )
    return report(study, out, simulated=True, notices=left_out)
