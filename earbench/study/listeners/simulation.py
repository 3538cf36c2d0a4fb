"""The same sessions with simulated listeners."""

import uuid
from functools import lru_cache
from pathlib import Path

from earbench import __version__
from earbench.errors import EarbenchError
from earbench.evaluation.batch.workers import start_workers, worker_count
from earbench.listening.front_ends.simulated.simulated_listener import SimulatedListener
from earbench.listening.listener import Listener
from earbench.listening.session.panel import Panel
from earbench.listening.session.session import Session, Sitting
from earbench.listening.session.store import Enrolment, Store
from earbench.listening.test_types.interludes import WithInterludes
from earbench.progress import with_progress
from earbench.stimuli.audiogram_input import read_hearing
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.study import Study
from earbench.study.listeners.protocol import protocol_of

MOST_LISTENERS = 1000
_FEWEST_FOR_WORKERS = 5


def simulate(study: str | Path, listeners: int, *, seed: int | None = None) -> list[str]:
    """Run the study's tests with simulated listeners, in place of any earlier simulated ones.

    They go to the study's groups in turn. `seed` draws the listeners and their answers; by default it is the
    study's. Returns their IDs.
    """
    if not 1 <= listeners <= MOST_LISTENERS:
        raise EarbenchError(f"Simulate 1 to {MOST_LISTENERS} listeners, not {listeners}.")
    call = (Path(study).resolve(), uuid.uuid4())
    opened, tests = _opened(*call)
    panel, protocol, people = (
        Panel(opened.data, "simulated"),
        protocol_of(opened, tests),
        simulated_panel(opened, listeners),
    )
    panel.members()  # Refuses a person's file that was put here by mistake.
    for file in panel.files():
        file.unlink()
    for listener in people:
        Store.create(panel.file(listener.id), Enrolment(listener, protocol))
    work = [(call, listener.id, opened.file.seed if seed is None else seed) for listener in people]
    if listeners < _FEWEST_FOR_WORKERS:
        for job in with_progress(work, "Simulated listeners"):
            _sit(*job)
    else:
        workers = start_workers(min(worker_count(None), listeners))
        try:
            for sitting in with_progress([workers.submit(_sit, *job) for job in work], "Simulated listeners"):
                sitting.result()
        finally:
            workers.shutdown(kill_workers=True)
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


@lru_cache(maxsize=1)
def _opened(path: Path, call: uuid.UUID) -> tuple[Study, list[WithInterludes]]:
    """Once per process and call, so that its listeners share what has been rendered."""
    study = Study(path)
    return study, listening_tests(study, required=True)


def _sit(call: tuple[Path, uuid.UUID], listener: str, seed: int) -> None:
    study, tests = _opened(*call)
    with Panel(study.data, "simulated").open(listener) as store:
        sitting = Sitting({"earbench": __version__, "seed": seed})
        Session(tests, store, sitting).run(SimulatedListener(seed, store.listener))
