"""The same sessions with simulated listeners."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from earbench import __version__
from earbench.analysis.statistics.threads import on_one_thread
from earbench.errors import EarbenchError, MissingExtraError
from earbench.listening.front_ends.simulated.simulated_listener import SimulatedListener
from earbench.listening.front_ends.simulated.timed_listener import TimedListener
from earbench.listening.listener import Listener
from earbench.listening.session.panel import Panel
from earbench.listening.session.session import Session, Sitting
from earbench.listening.session.store import Enrolment, Store
from earbench.listening.test_types.interludes import WithInterludes
from earbench.progress import say
from earbench.stimuli.audiogram_input import read_hearing
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.study import Study
from earbench.study.listeners.each_listener import for_each_listener
from earbench.study.listeners.protocol import protocol_of
from earbench.study.recordings.attached import simulated_folder
from earbench.study.recordings.heard_trials import LABELS

MOST_LISTENERS = 1000
_RECORDINGS = "sim*_simulated_*"


def simulate(study: str | Path, listeners: int, *, seed: int | None = None) -> list[str]:
    """Run the study's tests with simulated listeners, in place of any earlier simulated ones.

    They go to the study's groups in turn. `seed` draws the listeners and their answers; by default it is the
    study's. Where the study records EEG or the pupil, they get simulated recordings, which are attached.
    Returns their IDs.
    """
    if not 1 <= listeners <= MOST_LISTENERS:
        raise EarbenchError(f"Simulate 1 to {MOST_LISTENERS} listeners, not {listeners}.")
    opened = Study(Path(study).resolve())
    tests = listening_tests(opened, required=True)
    panel, protocol, people = (
        Panel(opened.data, "simulated"),
        protocol_of(opened, tests),
        simulated_panel(opened, listeners),
    )
    panel.members()  # Refuses a person's file that was put here by mistake.
    for file in [*panel.files(), *simulated_folder(opened).glob(_RECORDINGS)]:
        file.unlink()
    for listener in people:
        Store.create(panel.file(listener.id), Enrolment(listener, protocol))
    jobs = [(listener.id, opened.file.seed if seed is None else seed) for listener in people]
    for_each_listener(opened, _sit, jobs, "Simulated listeners", tests)
    if any(simulated_folder(opened).glob(f"{_RECORDINGS}.bdf")) and not find_spec("mne"):
        say(f"{MissingExtraError('Analysing the simulated EEG', 'physiology')}\nThen simulate again.")
    return [listener.id for listener in people]


def stand_in_panel(study: Study) -> list[Listener]:
    """Simulated listeners among whom each of the study's audiograms occurs."""
    counts = [len(group.simulated_audiograms) for group in study.file.groups.values()]
    return simulated_panel(
        study, len(counts) * max(counts) if counts else len(study.file.listening.simulated_audiograms)
    )


def simulated_panel(study: Study, count: int) -> list[Listener]:
    given = {name: group.simulated_audiograms for name, group in study.file.groups.items()}
    with study.at("simulated_audiograms"):
        groups = [
            (
                name,
                [
                    read_hearing(study.resolve(text) if study.resolve(text).is_file() else text)
                    for text in texts
                ],
            )
            for name, texts in (given or {"": study.file.listening.simulated_audiograms}).items()
        ]
    people = []
    for index in range(count):
        (group, hearings), place = groups[index % len(groups)], index // len(groups)
        people.append(
            Listener(f"sim{index + 1:03}", place + 1, group, hearings[place % len(hearings)], simulated=True)
        )
    return people


@on_one_thread()
def _sit(study: Study, tests: Sequence[WithInterludes], listener: str, seed: int) -> None:
    panel, sitting = Panel(study.data, "simulated"), Sitting({"earbench": __version__, "seed": seed})
    is_recorded = any(study.is_recorded(modality, test.core) for test in tests for modality in LABELS)
    with panel.open(listener) as store:
        person = (TimedListener if is_recorded else SimulatedListener)(seed, store.listener)
        Session(tests, store, sitting).run(person)
    if isinstance(person, TimedListener) and (member := panel.member_in(store.file)):
        from earbench.study.recordings.simulated import record_simulated  # It is slow to import.

        record_simulated(study, tests, member, person.ease, seed)
