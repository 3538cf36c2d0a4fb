"""The word error rate of a speech recogniser that stands in for a listener.

The processors are imported on use, since every metric and every worker loads this module.
"""

import textwrap
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from earbench.errors import EarbenchError
from earbench.evaluation.metrics.segments import cuts_in_pauses, spoken_segments
from earbench.evaluation.metrics.whisper import LONGEST_S, RATE_HZ, Whisper, find_whisper
from earbench.evaluation.pairs import Pair, Reading, is_silent, once_per_signal
from earbench.stimuli.audiogram import Audiogram, Hearing
from earbench.stimuli.signal import Signal

if TYPE_CHECKING:
    from earbench.evaluation.metrics import Metric

_QUOTED_CHARACTERS = 200


def prepared(
    metric: "Metric",
    has_audiogram: bool,
    folder: Path = Path(),
    model: str = "openai/whisper-small",
    language: str = "en",
    hearing_loss: bool = True,
    transcript: str | None = None,
) -> "Metric":
    """The metric with its model, which is fetched here, before any worker needs it."""
    from earbench.evaluation.metrics import Needs  # That module imports this one.
    from earbench.stimuli.processors.hearing_loss import HearingLoss

    if not isinstance(hearing_loss, bool):
        raise EarbenchError(f"`hearing_loss` of wer is {hearing_loss!r}. Give true or false.")
    if transcript is not None and (not isinstance(transcript, str) or transcript.endswith((".txt", ".csv"))):
        raise EarbenchError(
            "`transcript` of wer is the spoken words themselves, as a text. For files, leave it out, and save each "
            "reference's words beside it as NAME.txt."
        )
    whisper = find_whisper(str(model), str(language).casefold(), folder)
    metric = replace(
        metric,
        compute=partial(wer, whisper=whisper, transcript=transcript),
        variant=(str(whisper), *metric.variant),
    )
    if not (has_audiogram and hearing_loss):
        return metric
    return replace(
        metric,
        needs=metric.needs | Needs.AUDIOGRAM | Needs.LEVEL,
        ignores_gain=False,
        variant=(*metric.variant, f"heard through hearing_loss {HearingLoss.version}"),
    )


def wer(pair: Pair, whisper: Whisper, transcript: str | None = None) -> list[Reading]:
    """Substituted, missed and added words in percent of those spoken, and at most 100."""
    from rapidfuzz.distance import Levenshtein

    transcript = pair.transcript if transcript is None else transcript
    spoken = _spoken_words(pair.reference, whisper, transcript)
    reference, processed = (signal.resampled(RATE_HZ) for signal in (pair.reference, pair.processed))
    ranges = [segment.in_processed for segment in spoken_segments(reference, processed)]
    heard = _text_of(
        _through_loss(processed, pair.audiogram) if pair.audiograms else processed, ranges, whisper
    )
    errors = Levenshtein.distance(spoken, whisper.words_of(heard))
    against = "what the recogniser hears in the reference" if transcript is None else "the transcript"
    capped = ", which counts as 100 %" * (errors > len(spoken))
    quoted = textwrap.shorten(heard, _QUOTED_CHARACTERS, placeholder=" …")
    note = f"Against {against}. Errors: {errors} in {len(spoken)} words{capped}. Heard: “{quoted}”"
    if whisper.lacks_spellings:
        note = f"The model has no normalizer.json, so British and American spellings differ. {note}"
    return [Reading("wer", 100 * min(errors / len(spoken), 1), note)]


def _spoken_words(reference: Signal, whisper: Whisper, transcript: str | None) -> list[str]:
    if transcript is None:
        known = _heard_in(reference)
        if whisper not in known:
            clean = reference.resampled(RATE_HZ)
            known[whisper] = _text_of(clean, [s.in_reference for s in spoken_segments(clean, clean)], whisper)
        if words := whisper.words_of(known[whisper]):
            return words
        raise EarbenchError("The recogniser hears no words in the reference. Check that it is speech.")
    if whisper.language != "en" and any(map(str.isdecimal, transcript)):
        raise EarbenchError(
            "The transcript holds digits, which are understood only in English. Spell them out."
        )
    # Whisper's rules drop what stands in parentheses, which in its own texts are remarks on the sound.
    if words := whisper.words_of(transcript.replace("(", " ").replace(")", " ")):
        return words
    raise EarbenchError("The transcript holds no words. Write what the reference says, or remove it.")


@once_per_signal
def _heard_in(reference: Signal) -> dict[Whisper, str]:
    return {}


def _text_of(sound: Signal, ranges: list[tuple[int, int]], whisper: Whisper) -> str:
    pieces = []
    for start, stop in ranges:
        part = sound.excerpt(start, max(start, stop))
        # An output can be far longer than its reference, and Whisper would drop the rest.
        cuts = cuts_in_pauses(part) if part.duration_s > LONGEST_S else [0, part.sample_count]
        pieces += [part.excerpt(*bounds) for bounds in pairwise(cuts)]
    return " ".join(whisper.text_of(piece) for piece in pieces if not is_silent(piece.pascals[0]))


def _through_loss(sound: Signal, audiogram: Audiogram) -> Signal:
    """The simulation is made for a normal ear. A recogniser has no threshold, so noise must give it one."""
    from earbench.stimuli.pipeline import run_chain
    from earbench.stimuli.processors.base import Context
    from earbench.stimuli.processors.hearing_loss import HearingLoss, threshold_noise

    impaired, _ = run_chain([HearingLoss().fitted_to(Hearing(audiogram, audiogram))], sound, Context())
    return impaired.with_pascals(impaired.pascals + threshold_noise(impaired.sample_count, RATE_HZ))
