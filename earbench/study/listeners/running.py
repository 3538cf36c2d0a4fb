"""A session with a person."""

import math
import secrets
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from earbench import __version__
from earbench.errors import EarbenchError
from earbench.listening.desk.supervisor import Supervisor
from earbench.listening.desk.view.server import open_view
from earbench.listening.front_ends.psychopy.fonts import check_texts
from earbench.listening.front_ends.psychopy.front_end import open_front_end
from earbench.listening.listener import Listener
from earbench.listening.pages import ConsentDeclined, SessionStopped, SoundRefused, VolumePage, message_page
from earbench.listening.playback.devices import choose_device, list_devices
from earbench.listening.playback.dose import weekly_percent
from earbench.listening.playback.level_policy import LevelPolicy, level_policy
from earbench.listening.playback.lsl_markers import STREAM_NAME, LslMarkers
from earbench.listening.session.consent import with_consent
from earbench.listening.session.panel import Panel, pool_for
from earbench.listening.session.render_ahead import RenderAhead
from earbench.listening.session.session import Session, Sitting
from earbench.listening.session.store import Store, as_known_from, history_of
from earbench.listening.trials import Procedure
from earbench.stimuli.signal import Signal
from earbench.study.definition.listening_tests import is_aided, listening_tests
from earbench.study.definition.study import Study
from earbench.study.listeners.amendments import refuse_unrecorded_changes, refuse_what_cannot_go_on
from earbench.study.listeners.enrolment import enrol, seated
from earbench.study.listeners.protocol import protocol_of
from earbench.study.reporting.methods import levels_sentence


@dataclass(frozen=True)
class SittingEnd:
    """How a sitting ended. `next_visit` is None once the listener has finished all tests.

    A listener who `declined` consent has left no answer, and is not enrolled unless they were before.
    """

    visit: int | None
    next_visit: int | None
    declined: bool = False


def run(
    study: str | Path,
    listener: str,
    *,
    pilot: bool = False,
    rig: str | None = None,
    device: str | None = None,
    ears: Sequence[int] | None = None,
    windowed: bool = False,
    screen: int = 0,
    view_port: int = 0,
) -> SittingEnd:
    """Run a listener's next visit in PsychoPy, or go on with it. A new listener is enrolled first.

    Parameters
    ----------
    study
        The study file, or its folder.
    listener
        A pseudonym.
    pilot
        Keep the data apart from real data, and play quietly if the rig is not calibrated.
    rig
        The calibrated rig.
    device, ears
        Without a rig: the sound device, and the outputs of the left and the right ear, from 1.
    windowed, screen
        Use a window, not the whole display; the listener's display, from 0.
    view_port
        The port of the experimenter's view; by default any free one.
    """
    opened = Study(study)
    tests, panel = (
        listening_tests(opened, required=True),
        Panel(opened.data, pool_for(pilot=pilot)),
    )
    listening = opened.file.listening

    def levels_for(discomfort_db_spl: float | None) -> LevelPolicy:
        return level_policy(
            level=listening.level,
            pilot=pilot,
            device=device,
            rig=rig,
            rate_hz=listening.stated_rate_hz,
            ceiling_db_spl=listening.ceiling_db_spl,
            discomfort_db_spl=discomfort_db_spl,
            aided=is_aided(tests),
            ears=ears,
        )

    if is_new := not panel.file(listener).exists():
        levels_for(None)  # A refused rig is named before a missing audiogram.
        enrol(opened.path, listener, pilot=pilot)
    on_trial = _unenrolled_if_refused(panel, listener) if is_new else nullcontext()
    with panel.alone_with(listener), on_trial, panel.open(listener) as store:
        if panel.has_withdrawn(store):
            raise EarbenchError(
                f"Listener {listener} has withdrawn. Run `earbench withdraw` again to erase this copy."
            )
        members, unreadable = panel.readable()
        if damaged := next((one for one in unreadable if one.file == store.file), None):
            raise EarbenchError(damaged.problem)
        if all(member.listener.id != listener for member in seated(members)):
            raise EarbenchError(
                f"Listener {listener} was replaced, so no report would hold their answers. Enrol them under a new ID."
            )
        if pilot:
            refuse_what_cannot_go_on(opened, tests, [m for m in members if m.listener.id == listener])
        else:
            refuse_unrecorded_changes(opened, protocol_of(opened, tests), members)
        visit, declined = _next_visit(tests, store), False
        if visit is not None:
            levels = levels_for(store.listener.discomfort_db_spl)
            try:
                _sit(
                    opened,
                    tests,
                    visit,
                    store,
                    levels,
                    pilot,
                    view_port,
                    fullscreen=not windowed,
                    screen=screen,
                )
            except SessionStopped as stop:
                declined = isinstance(stop, ConsentDeclined)
        end = SittingEnd(visit, _next_visit(tests, store), declined)
    if declined and is_new:
        panel.file(listener).unlink()
        panel.lock_file(listener).unlink(missing_ok=True)
    return end


@contextmanager
def _unenrolled_if_refused(panel: Panel, listener: str) -> Iterator[None]:
    """A session that never began must not take a place, or make the next edit an amendment."""
    try:
        yield
    except EarbenchError:
        with panel.open(listener) as store:
            is_empty = not (store.visits() or store.notes())
        if is_empty:
            panel.file(listener).unlink()
        raise


def _unfinished(tests: Sequence[Procedure], store: Store) -> list[Procedure]:
    trials = store.trials()
    return [test for test in tests if test.next_trial(store.listener, history_of(trials, test.name))]


def _next_visit(tests: Sequence[Procedure], store: Store) -> int | None:
    return min((test.settings.visit for test in _unfinished(tests, store)), default=None)


def _sit(
    study: Study,
    tests: Sequence[Procedure],
    visit: int,
    store: Store,
    levels: LevelPolicy,
    pilot: bool,
    view_port: int,
    **window: Any,
) -> None:
    due = [test for test in tests if test.settings.visit <= visit]
    consent, on_markers = study.file.listening.consent, _marker_notices(study, levels, pilot)
    check_texts(study.texts, [consent or "", *(word for test in due for word in test.shown_words())])
    volume_page = _rehearse(_unfinished(due, store), as_known_from(store.listener, store.trials()), levels)
    # So that the sitting's record names the device and its host API, even if nobody else did.
    output = choose_device(list_devices("output"), levels.device, levels.wiring.highest_output)
    levels = replace(levels, device=output.full_name)
    markers = LslMarkers(secrets.token_hex(6)) if study.file.physiology.lsl else None
    earlier, notices = store.visits(), [*levels.notices(), *on_markers]
    print(f"Sound goes to '{output.full_name}' at {levels.rate_hz} Hz: {levels.wiring}.", file=sys.stderr)
    for notice in notices:
        print(notice, file=sys.stderr)
    heading = {
        "study": study.file.title,
        "label": "Pilot" if pilot else "",
        "visit": visit,
        "level": levels_sentence(levels.facts()),
        "notices": notices,
    }
    sitting = Sitting(
        {
            "visit": visit,
            "earbench": __version__,
            **levels.facts(),
            **({"marker_id": markers.id} if markers else {}),
        },
        opening=[message_page("welcome"), *([volume_page] if volume_page else [])],
        closing=message_page("finished" if len(due) == len(tests) else "visit_over"),
    )
    with RenderAhead() as ahead:
        session = Session(due, store, with_consent(sitting, consent, store), ahead)
        with open_front_end(
            levels=levels, texts=study.texts, desk=session.desk, markers=markers, **window
        ) as front_end:

            def dose_percent() -> float | None:
                return weekly_percent(earlier, front_end.exposure.dose_pa2h)

            def log_exposure() -> None:
                if number := session.sitting_number:
                    store.log_exposure(number, front_end.exposure.sound_s, front_end.exposure.dose_pa2h)

            with open_view(Supervisor(session, heading, dose_percent), session.desk, view_port) as address:
                print(f"The experimenter's view: {address}", file=sys.stderr, flush=True)
                try:
                    session.run(front_end, log_exposure)
                except ConsentDeclined:
                    with suppress(SessionStopped):
                        front_end.present(message_page("declined"))
                    raise
                finally:
                    with suppress(EarbenchError):  # A full disk has been reported already.
                        log_exposure()


def _marker_notices(study: Study, levels: LevelPolicy, pilot: bool) -> list[str]:
    """A recording without markers can never be matched, so a real sitting does not begin without them."""
    if study.file.physiology.lsl:
        return [
            f"Markers go to the LSL stream '{STREAM_NAME}'. Select it and start recording before the first sound."
        ]
    if levels.wiring.trigger or "physiology" not in study.file.model_fields_set:
        return []
    problem = (
        "The study has a [physiology] section, but nothing would mark its sounds in a recording. Give the rig a "
        "trigger line with `earbench calibrate --trigger N`, or set lsl = true in [physiology]."
    )
    if not pilot:
        raise EarbenchError(f"{problem} Without recordings, remove the section.")
    return [problem]


def _rehearse(tests: Sequence[Procedure], listener: Listener, levels: LevelPolicy) -> VolumePage | None:
    """Refuse a sound that cannot be played before the window opens; return the volume page, if there is one."""
    gate, sample = levels.gate(), None
    loudest: dict[str, tuple[float, Signal]] = {}
    for test in tests:
        for signal in test.rehearse(listener):
            try:
                levels.check(signal)
            except SoundRefused as refusal:
                raise SoundRefused(f"Test '{test.name}': {refusal}") from refusal
            if levels.needs_volume_page:
                sample, prepared = sample or signal, gate.prepare(signal)
                for measure, size_db in (("peak", -prepared.headroom_db), ("level", prepared.loudest_db_spl)):
                    if size_db > loudest.get(measure, (-math.inf,))[0]:
                        loudest[measure] = size_db, signal
    return VolumePage(sample, tuple(signal for _, signal in loudest.values())) if sample else None
