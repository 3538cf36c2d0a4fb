"""The test types by name."""

from typing import Annotated

from pydantic import Field

from earbench.listening.test_types.comfort import ComfortSettings
from earbench.listening.test_types.interludes import PagesSettings
from earbench.listening.test_types.matrix import MatrixSettings
from earbench.listening.test_types.mushra import MushraSettings
from earbench.listening.test_types.paired import PairedSettings
from earbench.listening.test_types.personalise import PersonaliseSettings
from earbench.listening.test_types.words import WordsSettings

TestSection = Annotated[
    MushraSettings
    | MatrixSettings
    | PairedSettings
    | WordsSettings
    | ComfortSettings
    | PersonaliseSettings
    | PagesSettings,
    Field(discriminator="type"),
]
