"""Checks a lab PC in one go, by trying what a session does."""

import platform
import re
import sys
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from earbench import __version__
from earbench.errors import EarbenchError, how_to_install, listing, python_for_psychopy
from earbench.listening.calibration import rigs
from earbench.listening.front_ends.psychopy.window import display_sizes, open_window
from earbench.listening.playback.devices import choose_device, list_devices
from earbench.listening.playback.level_policy import level_policy
from earbench.listening.playback.player import open_player
from earbench.study.definition.schema import ListeningSection
from earbench.study.definition.study import FILE_NAME, Study
from earbench.study.doctor.diagnosis import Checkup, Diagnosis, State
from earbench.study.doctor.study_folder import folder_diagnoses

EXTRAS = {
    "lab": ("sessions in the lab", ("psychopy", "sounddevice")),
    "web": ("sessions in a browser", ("starlette", "uvicorn")),
    "physiology": ("EEG and pupil recordings", ("mne", "pyxdf")),
    "pesq": ("the PESQ metrics", ("pesq",)),
    "pesqc2": ("PESQ with corrigendum 2", ("pesqc2",)),
    "dnsmos": ("the metric DNSMOS", ("speechmos", "onnx", "onnxruntime")),
    "cluster": ("scoring on a cluster", ("distributed",)),
    "sofa": ("measured heads", ("h5py",)),
    "onnx": ("ONNX models", ("onnxruntime",)),
    "wer": ("the word error rate of a recogniser", ("transformers", "torch", "rapidfuzz")),
    "train": ("training networks", ("torch",)),
}
"""What each is for, and its modules."""

_Sound = partial(Diagnosis, "Sound")


def doctor(study: str | Path | None = None, *, rig: str | None = None, device: str | None = None) -> Checkup:
    """Check this computer's Python, extras, sound path and display, and a study's folder.

    It opens the sound device without making a sound, and a window for a moment. It changes nothing.

    Parameters
    ----------
    study
        The study file or its folder, or the folder in which a study will lie. By default the current folder.
    rig, device
        The calibrated rig and the sound device, as for `run`.

    Returns
    -------
    Checkup
        Print it, or look at its `problems`.
    """
    place = Path(study or "")
    if not place.exists():
        raise EarbenchError(f"{place} does not exist. Give a study file or a folder.")
    opened = Study(place) if place.is_file() or (place / FILE_NAME).is_file() else None
    return Checkup(
        (
            _python(),
            *_extras(),
            *(_sound(opened, rig, device) if find_spec("sounddevice") else ()),
            *([_display()] if find_spec("psychopy") else ()),
            *folder_diagnoses(opened.path.parent if opened else place),
        )
    )


def _python() -> Diagnosis:
    system = {"Darwin": "macOS"}.get(platform.system(), platform.system())
    found = (
        f"earbench {__version__} runs on Python {platform.python_version()}, {system}, {platform.machine()}."
    )
    if (better := python_for_psychopy()) and not find_spec("psychopy"):
        return Diagnosis(
            "Python", "note", found, f"It scores and analyses, but sessions need Python {better}."
        )
    return Diagnosis("Python", "ok", found)


def _extras() -> Iterator[Diagnosis]:
    working, others = [], []
    for extra, (use, modules) in EXTRAS.items():
        if not all(map(find_spec, modules)):
            found = f"'{extra}' is left out. It is for {use}."
            others.append(
                Diagnosis("Extras", "problem" if extra == "lab" else "note", found, how_to_install(extra))
            )
            continue
        try:
            for module in modules if extra != "lab" else ():  # The checks of sound and display load those.
                import_module(module)
            working.append(extra)
        except Exception as error:  # A broken compiled library fails in any way.
            runtime = "Install Microsoft's Visual C++ Redistributable. If that does not help: " * (
                sys.platform == "win32"
            )
            remedy = f"{runtime}Uninstall {module} with pip. {how_to_install(extra)}"
            others.append(Diagnosis("Extras", "problem", f"'{extra}' does not load: {error}", remedy))
    if working:
        yield Diagnosis("Extras", "ok", f"Installed: {listing(working, most=len(EXTRAS))}.")
    yield from others


def _sound(study: Study | None, rig: str | None, device: str | None) -> Iterator[Diagnosis]:
    listening = study.file.listening if study else ListeningSection()
    try:
        levels = level_policy(
            level=listening.level,
            pilot=True,
            device=device,
            rig=rig,
            rate_hz=listening.stated_rate_hz,
            ceiling_db_spl=listening.ceiling_db_spl,
            discomfort_db_spl=None,
        )
        output = choose_device(list_devices("output"), levels.device, levels.wiring.highest_output)
        with open_player(levels):
            pass
    except EarbenchError as error:
        yield _refused("Sound", error)
        return
    found = f"'{output.full_name}' opens at {levels.rate_hz} Hz, with {levels.wiring}."
    if output.may_mix and not levels.calibration:  # For a rig, the notices say so.
        remedy = "To choose a direct path, run: earbench calibrate --list"
        yield _Sound("note", f"{found} The system may resample or mix on this path.", remedy)
    else:
        yield _Sound("ok", found + " The samples reach it untouched." * (not output.may_mix))
    if levels.calibration:
        yield _Sound("ok", f"The rig '{levels.rig}' was calibrated on {levels.calibration.date:%Y-%m-%d}.")
        yield from (_refused("Sound", notice, "note") for notice in levels.notices())
        return
    is_needed = bool(study and study.file.tests and listening.level == "calibrated")
    others = (
        f"choose a rig with `rig` ({listing(names)}), or " if not rig and (names := rigs.rig_names()) else ""
    )
    yield _Sound(
        "problem" if is_needed else "note",
        levels.why_uncalibrated + " This study needs known levels." * is_needed,
        f"For known levels, {others}run: {rigs.calibrate_command(rig or rigs.DEFAULT_RIG)}",
    )


def _display() -> Diagnosis:
    try:
        with open_window(fullscreen=False, screen=0, font_name="") as window:
            window.show([])
    except EarbenchError as error:
        return _refused("Display", error)
    sizes = [
        f"screen {number} has {width} × {height} pixels"
        for number, (width, height) in enumerate(display_sizes())
    ]
    found = f"A PsychoPy window opens; {listing(sizes)}."
    if len(sizes) > 1:
        return Diagnosis("Display", "ok", found)
    remedy = "There is no other for the experimenter's view, which the listener must not see. Connect a second display."
    return Diagnosis("Display", "note", found, remedy)


def _refused(subject: str, refusal: EarbenchError | str, state: State = "problem") -> Diagnosis:
    """A refusal's first sentence says what is wrong, and the rest what to do."""
    found, *remedy = re.split(r"(?<=\.) (?=[A-Z])", str(refusal), maxsplit=1)
    return Diagnosis(subject, state, found, "".join(remedy))
