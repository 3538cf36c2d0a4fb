"""Gives a simulated listener recordings, and attaches them as a person's would be."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from earbench.errors import MissingExtraError
from earbench.listening.session.panel import Member, Panel
from earbench.listening.test_types.interludes import WithInterludes
from earbench.physiology.simulated import Sound, write_simulated_eeg, write_simulated_pupil
from earbench.stimuli.seeds import generator_for
from earbench.study.definition.study import Study
from earbench.study.recordings.attached import simulated_folder
from earbench.study.recordings.attaching import attach_to, measurings_of, sittings_of
from earbench.study.recordings.heard_trials import LABELS, delay_s


def record_simulated(
    study: Study, tests: Sequence[WithInterludes], member: Member, ease: Mapping[float, float], seed: int
) -> None:
    """`ease` is that of each sound, by its onset. Without the extra, the EEG is written and not attached."""
    name, choices, measurings = member.listener.id, study.file.physiology, measurings_of(study, tests, member)
    simulated_folder(study).mkdir(exist_ok=True)
    for modality in LABELS:
        own = [each for each in measurings if study.is_recorded(modality, each.test)]
        sounds = [
            Sound(
                trial.span_s,
                delay_s(study, modality, trial.condition),
                ease[trial.onset_s],
                *(each.envelopes(trial) if modality == "eeg" else ()),
            )
            for each in own
            for trial in each.trials
            if trial.span_s
        ]
        if not sounds:
            continue
        file = simulated_folder(study) / f"{name}_simulated_{'eeg.bdf' if modality == 'eeg' else 'pupil.csv'}"
        onsets_s, random = sittings_of(member)[0].time_s, generator_for(seed, modality, name)
        if modality == "eeg":
            write_simulated_eeg(file, sounds, onsets_s, choices.eeg.reference, random)
        else:
            write_simulated_pupil(file, sounds, onsets_s, random)
        with suppress(MissingExtraError):
            attach_to(member, Panel(study.data, "simulated"), own, modality, [file])
