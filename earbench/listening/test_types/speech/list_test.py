"""What the matrix and word tests share: blocks of lists, who hears which, and the sound of one item."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, ClassVar

from pydantic import Field

from earbench.errors import EarbenchError, suggest
from earbench.listening.listener import Listener
from earbench.listening.orders import order_for
from earbench.listening.own_conditions import own_condition
from earbench.listening.pages import DevicePage, Key, Response, TranscribePage, message_page
from earbench.listening.presentation import MOST_DELAY_S
from earbench.listening.test_types.base import CHOICE_S, TestType
from earbench.listening.test_types.speech.item_sounds import NOISE_MARGIN_S, ItemSounds
from earbench.listening.test_types.speech.list_blocks import (
    Attempt,
    Block,
    as_begun,
    counted,
    current_attempts,
    list_records,
    was_refused,
)
from earbench.listening.test_types.speech.speech_lists import (
    BUILT_IN_NOISE,
    BUILT_IN_TABLE,
    BUILT_IN_TABLES,
    SpokenItem,
    list_name,
    read_speech_lists,
)
from earbench.listening.test_types.speech.word_scoring import answer_text, marks_of
from earbench.listening.texts import Phrase
from earbench.listening.trials import (
    History,
    Kind,
    Prepared,
    Record,
    RunningResult,
    Staging,
    TestSettings,
    Trial,
    TrialInWords,
)
from earbench.stimuli.audio_files import UNIT_FULL_SCALE_DB_SPL
from earbench.stimuli.material import Recording
from earbench.stimuli.noises import NoiseSource, RecordedNoise, SpeechShapedNoise
from earbench.stimuli.processors.user import ProcessedFolder
from earbench.stimuli.scene import QUIET, SceneRecipe
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.settings import OneOrMore
from earbench.stimuli.signal import Signal

MATCHED = "matched"
_ANSWER_S_PER_WORD = {"grid": 1.2, "keypad": 0.6, "typed": 1.5, "marked": 0.6}


class ListTestSettings(TestSettings):
    material: str = "builtin"
    folder: str | None = None
    matched_noise: str | None = None
    speech_db_fs: float | None = Field(None, ge=-60, le=0)
    lists: OneOrMore[str | int] | None = Field(None, min_length=1)
    repeats: int = Field(1, ge=1, le=20)
    training_lists: int = Field(0, ge=0, le=20)
    training_condition: str | None = None
    noise_margin_s: float = Field(NOISE_MARGIN_S, ge=NOISE_MARGIN_S, le=10)


class ListTest(TestType):
    """A block ends when as many trials count as its lists have items. One that is voided whole starts anew.

    Where the material suffices for the design, no item is heard twice: a block that runs out of them ends short.
    """

    settings: ListTestSettings
    response: Response
    instructions: str
    """The key of the listener's texts, without its ending for the `response`."""
    columns: ClassVar[Mapping[str, str]] = {
        "trial": "The trial's place among those of its list or track that count.",
        "spoken": "The words that were spoken.",
        "answer": "What the listener chose or typed; empty where the experimenter marked.",
        "marks": "For each spoken word, 1 if it was right and 0 if not.",
        "words_correct": "How many words were right.",
    }
    lists_per_block = 1
    takes_devices = True
    path_settings = ("material", "folder", "lists")

    def __init__(self, settings: ListTestSettings, staging: Staging) -> None:
        super().__init__(settings, staging)
        self.conditions = {condition.name: condition for condition in staging.conditions}
        self.training_condition = settings.training_condition or staging.conditions[0].name
        if self.training_condition not in self.conditions:
            raise self.refusal(
                "training_condition",
                f"'{self.training_condition}' is not in this test. {suggest(self.training_condition, self.conditions)}",
            )
        for name, condition in self.conditions.items():
            if any(isinstance(processor, ProcessedFolder) for processor in condition.chain):
                raise self.refusal(
                    "conditions",
                    f"'{name}' is a folder of finished files, but this test mixes each item as it is needed. "
                    "Give the algorithm as a function or a command, or leave the condition out of this test.",
                )
        table = BUILT_IN_TABLES.get(settings.material) or staging.resolve(settings.material)
        self.material = read_speech_lists(
            table, staging.resolve(settings.folder) if settings.folder else None
        )
        wanted = [list_name(name) for name in settings.lists or self.material.lists]
        for name in wanted:
            if name not in self.material.lists:
                raise self.refusal(
                    "lists", f"{table} has no list '{name}'. {suggest(name, self.material.lists)}"
                )
        self.lists: list[str] = (
            generator_for(staging.seed, self.name, "lists").permutation(sorted(set(wanted))).tolist()
        )
        self.list_length = self.material.list_length(self.lists)
        self._noise_file = BUILT_IN_NOISE if table == BUILT_IN_TABLE else None
        if settings.matched_noise:
            self._noise_file = staging.resolve(settings.matched_noise)
            if not self._noise_file.is_file():
                raise self.refusal("matched_noise", f"there is no file {self._noise_file}. Check the path.")
        self._noises: dict[str, NoiseSource | None] = {}
        self._sound = ItemSounds(staging)

    @abstractmethod
    def cells(self) -> list[tuple[str, dict[str, Any]]]:
        """The condition and the facts of each kind of block. Training has the facts of the first."""

    @abstractmethod
    def block_result(self, attempt: Attempt) -> RunningResult:
        """The result of a block in which a trial counts."""

    def trial_facts(self, records: Sequence[Record]) -> dict[str, Any]:
        """What a plan needs beside the block's facts, after this attempt's `records`, voided ones too.

        Together they hold `noise`, `speech_db_spl` and, in noise, `snr_db`.
        """
        return {}

    def can_retreat(self, refused: Trial) -> bool:
        """Whether a quieter trial can follow. If not, the same one comes again, which ends the session."""
        return False

    def grid(self) -> tuple[tuple[str, ...], ...]:
        return ()

    @property
    def speech_is_synthetic(self) -> bool:
        return self.settings.material in BUILT_IN_TABLES

    def refusal(self, key: str, reason: str) -> EarbenchError:
        return EarbenchError(f"tests.{self.name}.{key}: {reason}")

    def noise(self, name: str) -> NoiseSource | None:
        if name not in self._noises:
            if name != MATCHED:
                self._noises[name] = None if name == QUIET else self.staging.noise(name)
            elif self._noise_file:
                self._noises[name] = RecordedNoise(Recording.at(self._noise_file, MATCHED))
            else:
                self._noises[name] = SpeechShapedNoise(self.material.recordings, MATCHED)
        return self._noises[name]

    def blocks(self, listener: Listener) -> list[Block]:
        cells, training = self.cells(), self.settings.training_lists
        blocks = [Block(n + 1, n, self.training_condition, True, cells[0][1]) for n in range(training)]
        for repeat in range(self.settings.repeats):
            for cell in order_for(
                listener, len(cells), self.staging.order, self.staging.seed, self.name, repeat
            ):
                condition, facts = cells[cell]
                turn = training + repeat * len(cells) + cell
                blocks.append(Block(len(blocks) + 1, turn, condition, False, facts))
        return blocks

    def block_conditions(self, listener: Listener) -> Iterator[str]:
        return (block.condition for block in self.blocks(listener) if not block.training)

    def next_trial(self, listener: Listener, history: History) -> Trial | None:
        if not any(record.trial.key == "instructions" for record in counted(history.records)):
            return Trial(
                "instructions",
                {"text": f"{self.instructions}_{self.response}"},
                kind=Kind.MESSAGE,
            )
        blocks, attempts = as_begun(self.blocks(listener), history), current_attempts(history)
        for position, block in enumerate(blocks):
            attempt = attempts.get(block.name, Attempt())
            if not attempt.is_over:
                later = blocks[position + 1 :]
                reserved = {name for other in later for name in self._lists_of(listener, other, attempts)}
                return self._trial(listener, history, block, attempt, reserved)
        return None

    def prepare(self, trial: Trial, listener: Listener) -> Prepared:
        plan = trial.plan
        if trial.is_message:
            return Prepared(message_page(plan["text"]))
        recording, margin_s = self.material.items[plan["item"]].recording, _margin_s(trial)
        recipe = SceneRecipe(
            speech=recording,
            noise=self.noise(plan["noise"]),
            snr_db=plan.get("snr_db", 0.0),
            speech_db_spl=plan["speech_db_spl"],
            rate_hz=self._rate_hz,
            lead_in_s=max(self.staging.lead_in_s, NOISE_MARGIN_S) + (margin_s - NOISE_MARGIN_S),
            seed=self.staging.seed,
            corpus_db_spl=self._corpus_db_spl(recording),
            stretch=(self.name, listener.seat, trial.key),
            tail_s=margin_s + MOST_DELAY_S,
            layout=self.staging.layout,
        )
        condition = own_condition(self.conditions[trial.condition], listener)
        sound = self._sound.of(recipe, condition, listener, margin_s)
        page = TranscribePage(
            signal=sound.presented.signal,
            key=Key(sound.clean, tuple(spellings[0] for spellings in plan["words"])),
            response=self.response,
            title=Phrase(
                "sentence_practice_title" if trial.training else "sentence_title",
                {"list": plan["block"], "lists": max(plan["block"], len(self.blocks(listener)))},
            ),
            # A voided trial keeps its number, so the list grows by one.
            number=trial.number,
            count=plan["count"] + trial.number - plan["number"],
            grid=self.grid(),
            noise=sound.running_noise,
            settle_s=self.staging.lead_in_s,
        )
        occasion = f"{self.name} {trial.block} {plan['attempt']}"
        return Prepared(
            page,
            sound.presented.facts(),
            DevicePage(condition.device, occasion) if condition.device else None,
        )

    def rehearse(self, listener: Listener) -> Iterable[Signal]:
        for turn, (condition, facts) in enumerate(self.cells()):
            trial = self._trial(
                listener, History(), Block(0, turn, condition, False, facts), Attempt(), set()
            )
            page = self.prepare(trial, listener).page
            assert isinstance(page, TranscribePage)
            yield from filter(None, (page.signal, page.noise))

    def progress(self, listener: Listener, history: History) -> tuple[int, int]:
        blocks, attempts = as_begun(self.blocks(listener), history), current_attempts(history)
        done = sum(len(counted(attempts[block.name].records)) for block in blocks if block.name in attempts)
        return done, len(blocks) * self.lists_per_block * self.list_length

    def running_results(self, history: History) -> list[RunningResult]:
        return [
            self.block_result(attempt)._replace(
                block=name, condition=kept[0].trial.condition + " (training)" * kept[0].trial.training
            )
            for name, attempt in current_attempts(history).items()
            if (kept := counted(attempt.records))
        ]

    @staticmethod
    def in_words(record: Record) -> TrialInWords:
        words, values = record.trial.plan["words"], record.answer.values
        spoken = [spellings[0] for spellings in words]
        if not values:
            return TrialInWords(" ".join(spoken), "")
        marks = marks_of(words, values)
        right = " ".join(compress(spoken, marks)) if "marks" in values else answer_text(values)
        return TrialInWords(
            " ".join(spoken), f"{sum(marks)} of {len(marks)} right{f': {right}' if right else ''}"
        )

    def files(self) -> Iterable[Path]:
        yield self.material.table
        yield from (recording.path for recording in self.material.recordings)
        if self._noise_file:
            yield self._noise_file

    def speech_for(self, listener: Listener) -> Iterable[Path]:
        lists = {name for block in self.blocks(listener) for name in self._own_lists(listener, block)}
        return [item.recording.path for name in lists for item in self.material.lists[name]]

    def noise_names(self) -> list[str]:
        return [facts["noise"] for _, facts in self.cells()]

    def is_in_quiet(self, trial: Trial) -> bool:
        return trial.plan["noise"] == QUIET

    @staticmethod
    def speech_span_s(trial: Trial, sound_s: float) -> tuple[float, float]:
        """The pupil peaks after a sentence has ended."""
        return _margin_s(trial), sound_s

    def protocol_facts(self) -> dict[str, Any]:
        is_converted = not self.staging.rate_is_stated and self._rate_hz != self.material.rate_hz
        return super().protocol_facts() | {"rate_hz": self._rate_hz if is_converted else None}

    def trial_s(self, trial: Trial) -> float:
        heard_s = self.material.items[trial.plan["item"]].recording.duration_s + 2 * _margin_s(trial)
        return heard_s + CHOICE_S + _ANSWER_S_PER_WORD[self.response] * len(trial.plan["words"])

    def shown_words(self) -> Iterable[str]:
        return (word for column in self.grid() for word in column)

    def advice(self) -> list[str]:
        needed = self._lists_needed
        if needed <= len(self.lists) or self.response == "keypad":  # Nobody remembers digits.
            return []
        return [
            f"tests.{self.name}: each listener needs {needed} lists and there are {len(self.lists)}, so some "
            "come again and may be remembered. Add lists, or use fewer conditions or repeats."
        ]

    def describe_material(self) -> str:
        built_in = "matrix sentences" if self.material.table == BUILT_IN_TABLE else "digit triplets"
        source = (
            f"earbench's English {built_in}, which are synthetic speech and have no norms"
            if self.speech_is_synthetic
            else f"the recordings listed in {self.material.table.name}"
        )
        return (
            f"The material was {source} ({len(self.lists)} lists, rotated against the conditions), "
            f"with one {'level' if self.speech_is_synthetic else 'gain'} for all recordings.{self._sound.describe()}"
        )

    @cached_property
    def _lists_needed(self) -> int:
        return len(self.blocks(Listener(""))) * self.lists_per_block

    @cached_property
    def _repeats_by_design(self) -> bool:
        """There are too few lists, or they share recordings, so that items come again whatever happens."""
        names = [item.recording.name for name in self.lists for item in self.material.lists[name]]
        return self._lists_needed > len(self.lists) or len(set(names)) < len(names)

    @cached_property
    def _rate_hz(self) -> int:
        return self.staging.rate_hz or self.material.rate_hz

    def _corpus_db_spl(self, recording: Recording) -> float:
        if self.settings.speech_db_fs is not None:
            return UNIT_FULL_SCALE_DB_SPL + self.settings.speech_db_fs
        if self.speech_is_synthetic:  # Its sentences are meant to be equal; only their codec has moved them.
            return recording.active_level_db_spl(self._rate_hz)
        return self.material.level_db_spl(self._rate_hz)

    def _trial(
        self, listener: Listener, history: History, block: Block, attempt: Attempt, reserved: set[str]
    ) -> Trial:
        records = attempt.records
        lists = (
            records[0].trial.plan["lists"]
            if records
            else self._fresh_lists(listener, history, block, reserved)
        )
        random = generator_for(
            self.staging.seed, self.name, "items", listener.seat, block.name, attempt.number
        )
        planned = [
            items[position]
            for items in (self.material.lists[name] for name in lists)
            for position in random.permutation(len(items))
        ]
        offered = [record.trial.plan["item"] for record in self._offered(list_records(history))]
        if self._repeats_by_design:
            left = planned[len(self._offered(records)) :]
        else:
            heard = set(offered)
            left = [item for item in planned if item.recording.name not in heard]
        item = left[0] if left else self._spare(offered, lists, reserved)
        if item is None:
            return attempt.closing(block)
        plan = {
            "block": block.number,
            "attempt": attempt.number,
            "lists": lists,
            "number": len(counted(records)) + 1,
            "count": len(planned),
            "item": item.recording.name,
            "words": [list(spellings) for spellings in item.words],
            **self.settings.model_dump(include={"noise_margin_s"}, exclude_defaults=True),
            **block.facts,
            **self.trial_facts(records),
        }
        return Trial(
            f"{block.name}.{attempt.number}.{len(records) + 1}",
            plan,
            block.name,
            block.condition,
            block.training,
            number=len(records) + 1,
        )

    def _offered(self, records: Sequence[Record]) -> list[Record]:
        return [record for record in records if not was_refused(record) or self.can_retreat(record.trial)]

    def _lists_of(self, listener: Listener, block: Block, attempts: dict[str, Attempt]) -> list[str]:
        """Those with which the block began, or else is likely to."""
        records = attempts.get(block.name, Attempt()).records
        return records[0].trial.plan["lists"] if records else self._own_lists(listener, block)

    def _own_lists(self, listener: Listener, block: Block) -> list[str]:
        """From place to place the lists move on by one block, so that each meets each condition in turn."""
        first = (block.turn + listener.place - 1) * self.lists_per_block
        return [self.lists[(first + n) % len(self.lists)] for n in range(self.lists_per_block)]

    def _fresh_lists(
        self, listener: Listener, history: History, block: Block, reserved: set[str]
    ) -> list[str]:
        """The block's own lists, unless others were heard less often."""
        begun = {
            (r.trial.block, r.trial.plan["attempt"]): r.trial.plan["lists"] for r in list_records(history)
        }
        uses, own = (
            Counter(name for lists in begun.values() for name in lists),
            self._own_lists(listener, block),
        )
        start = self.lists.index(own[0])
        heard = {record.trial.plan["item"] for record in list_records(history)}
        spent = {
            name for name in self.lists if any(i.recording.name in heard for i in self.material.lists[name])
        }
        kept_for_later = set() if self._repeats_by_design else reserved
        ranked = sorted(
            self.lists[start:] + self.lists[:start],
            key=lambda name: (
                name in kept_for_later,
                uses[name],
                name not in own,
                name in reserved,
                name in spent,
            ),
        )
        return ranked[: self.lists_per_block]

    def _spare(self, offered: list[str], lists: list[str], reserved: set[str]) -> SpokenItem | None:
        """What makes up for a voided trial: an unheard item from a list that is not needed.

        Where items come again anyway, the one heard least will do.
        """
        times, last_heard = Counter(offered), {name: position for position, name in enumerate(offered)}
        candidates = [(name, item) for name in self.lists for item in self.material.lists[name]]

        def cost(candidate: tuple[str, SpokenItem]) -> tuple[int, bool, int]:
            name, recording = candidate[0], candidate[1].recording.name
            return times[recording], name in reserved or name in lists, last_heard.get(recording, 0)

        best = min(candidates, key=cost)
        return best[1] if self._repeats_by_design or cost(best) == (0, False, 0) else None


def _margin_s(trial: Trial) -> float:
    return trial.plan.get("noise_margin_s", NOISE_MARGIN_S)
