"""Which channels hold EEG, a pupil's size or a trigger, by their names."""

import re
from collections.abc import Sequence

from earbench.errors import listing, suggest
from earbench.physiology.choices import EegChoices, FileChoices, Modality
from earbench.physiology.recording import NothingToRead, PupilUnit
from earbench.tables import folded

# Only what is known to be an electrode counts: a channel that holds the sound itself would be decoded perfectly.
_ELECTRODE = re.compile(
    r"(eeg[ _-]?)?"
    r"((fp|af|f|fc|ft|c|t|cp|tp|p|po|o|i|n|afp|aff|ffc|fft|fcc|ftt|ccp|ttp|cpp|tpp|ppo|poo|oi)(z|\d\d?h?)"
    r"|(ch|chan|channel|[a-z])?[ _]?\d{1,3})"
    r"(-(ref|le|avg|av|[am][12]))?\.*([ _]?[\[(]?[uµμm]?v[\])]?)?"
)
_TRIGGER = re.compile(r"status|^sti([ _\d]|m|$)|trig|marker|event|message|ttl|erg\d|aux|sync|pulse")
_NO_TRIGGER = re.compile(r"duration|time|gaze|index")
_PUPIL = re.compile(r"pupil|diam|^p[ds][_ ]?(l|r|left|right)?$")
_NO_PUPIL = re.compile(
    r"pos|cent|time|valid|confid|conf$|ellipse|angle|norm|sensor|(^|[^a-z])[xyz]($|[^a-z])"
)
_EYE = re.compile(r"left|right|^[lr]_?p|_[lr]$|[01]$|[01]_")
_AREA = re.compile(r"area|(mm|px|pixels?)(²|\^?2)|sq(uare)?[._]*(mm|px|pixel)")
_MILLIMETRES = re.compile(r"(^|[^a-z])mm($|[^a-z2²^])|3d")


def data_channels(
    names: Sequence[str], modality: Modality, choices: FileChoices, source: object
) -> list[str]:
    """Those that the study names, or else all that are named like that kind of data."""
    if choices.channels:
        return named(names, choices.channels, source)
    others = trigger_channels(names, choices) + reference_channels(names, choices, source)
    found = [name for name in names if name not in others]
    if modality == "eeg":
        found = [name for name in found if _ELECTRODE.fullmatch(name.strip().casefold())]
    else:
        found = [name for name in found if _PUPIL.search(folded(name)) and not _NO_PUPIL.search(folded(name))]
        for preferred in (_MILLIMETRES, re.compile("diam"), _EYE):
            found = [name for name in found if preferred.search(folded(name))] or found
    if not found:
        raise NothingToRead(
            f"{source} has no {'EEG' if modality == 'eeg' else 'pupil size'} among {listing(names, most=12)}. If one "
            f"of these is, name it as channels in [physiology.{modality}]."
        )
    return found


def trigger_channels(names: Sequence[str], choices: FileChoices) -> list[str]:
    if choices.trigger:
        return [name for name in names if folded(name) == folded(choices.trigger)]
    return [name for name in names if _TRIGGER.search(folded(name)) and not _NO_TRIGGER.search(folded(name))]


def reference_channels(names: Sequence[str], choices: FileChoices, source: object) -> list[str]:
    is_named = isinstance(choices, EegChoices) and choices.reference not in (("average",), ("none",))
    return named(names, choices.reference, source) if is_named and isinstance(choices, EegChoices) else []


def named(names: Sequence[str], wanted: Sequence[str], source: object) -> list[str]:
    """The file's own spelling of each wanted channel."""
    spellings = {folded(name): name for name in names}
    for name in wanted:
        if folded(name) not in spellings:
            raise NothingToRead(f"{source} has no channel '{name}'. {suggest(name, names)}")
    return [spellings[folded(name)] for name in wanted]


def pupil_unit(channel: str) -> PupilUnit | None:
    """A bare diameter is called mm, which holds only if its sizes are a pupil's. Pixels alone may be either kind."""
    name = folded(channel)
    if _AREA.search(name):
        return "area"
    if "diam" in name:
        return "diameter" if re.search("px|pixel", name) else "mm"
    return "mm" if _MILLIMETRES.search(name) else None
