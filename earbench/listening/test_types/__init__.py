"""The listening tests, and the names from which another package builds its own."""

from earbench.analysis.results import Measure, Outcome, TestResults
from earbench.listening.listener import Listener
from earbench.listening.pages import (
    ChoosePage,
    Key,
    ListenPage,
    LoudnessPage,
    RatePage,
    ReadPage,
    TranscribePage,
    WritePage,
)
from earbench.listening.test_types.base import Check, TestType
from earbench.listening.test_types.power_model import PowerModel
from earbench.listening.test_types.scene_tests import SceneTest, SceneTestSettings
from earbench.listening.trials import (
    History,
    Kind,
    Prepared,
    RunningResult,
    TestSettings,
    Trial,
    TrialInWords,
)

__all__ = [
    "Check",
    "ChoosePage",
    "History",
    "Key",
    "Kind",
    "ListenPage",
    "Listener",
    "LoudnessPage",
    "Measure",
    "Outcome",
    "PowerModel",
    "Prepared",
    "RatePage",
    "ReadPage",
    "RunningResult",
    "SceneTest",
    "SceneTestSettings",
    "TestResults",
    "TestSettings",
    "TestType",
    "TranscribePage",
    "Trial",
    "TrialInWords",
    "WritePage",
]
