"""What people call the columns of their tables."""

import re

SCORE_NAMES = ("score", "value", "rating", "srt_db", "srt")
LISTENER_NAMES = ("listener", "subject", "participant", "listener_id", "subject_id", "participant_id", "id")
ITEM_NAMES = ("speech", "item")

BOTH_EARS = ("binaural", "better_ear")
"""Channels that stand for a whole scene, in place of its single channels."""

BOOKKEEPING = re.compile(
    r"(trial|repeat|repetition|rep|run|track|position|order|channel|delay_ms|problem|data_label|column \d+)",
    re.IGNORECASE,
)
"""Counters and the like, which are no factor unless they are named as one."""
