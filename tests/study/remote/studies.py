"""Studies with very short sounds, since a browser hears them in real time."""

import numpy as np
import soundfile

from earbench.stimuli.material import BUILT_IN_SPEECH

CONDITIONS = """
[conditions.secret_plain]
processor = "unprocessed"
[conditions.secret_wiener]
processor = "wiener"
"""
PAIRED = '[tests.secret_pairs]\ntype = "paired"\n'
LENIENT = "headphone_check = false\nmost_hurried_percent = 100\n"


def write_speech(folder, count, duration_s=0.45):
    """The loudest stretch of each synthetic sentence."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, file in enumerate(sorted(BUILT_IN_SPEECH.glob("*.flac"))[:count]):
        speech, rate_hz = soundfile.read(file)
        length = round(duration_s * rate_hz)
        energy = np.cumsum(speech**2)
        start = int(np.argmax(energy[length:] - energy[:-length]))
        soundfile.write(folder / f"secret{number}.wav", speech[start : start + length], rate_hz)


def write_lists(folder, texts, duration_s=0.3):
    """One list, in which the recordings are not what the texts say."""
    write_speech(folder, len(texts), duration_s)
    rows = [f"secret{number}.wav,1,{text}" for number, text in enumerate(texts)]
    (folder / "lists.csv").write_text("\n".join(["file,list,text", *rows]), encoding="utf-8")


def write_study(folder, tests=PAIRED, remote=LENIENT, listening="", conditions=CONDITIONS, items=2):
    write_speech(folder / "speech", items)
    (folder / "study.toml").write_text(
        f'title = "secret title"\n[material]\nspeech = "speech"\nrate_hz = 16000\n[scenes]\nlead_in_s = 0.5\n'
        f'{conditions}\n[listening]\nlevel = "comfortable"\n{listening}\n[remote]\n{remote}\n{tests}',
        encoding="utf-8",
    )
    return folder / "study.toml"
