"""The listener waits while the experimenter changes the device. Only the experimenter's view says to what."""

from earbench.listening.desk.desk import Desk
from earbench.listening.front_ends.psychopy.message import BODY, CARD
from earbench.listening.front_ends.psychopy.shapes import FAINT, WHITE, Box, Shape, Text
from earbench.listening.front_ends.psychopy.widgets import Button, Screen
from earbench.listening.pages import DevicePage
from earbench.listening.texts import Texts


class DeviceScreen(Screen):
    def __init__(self, page: DevicePage, texts: Texts, desk: Desk) -> None:
        super().__init__(texts, texts["device_title"])
        self._desk = desk
        desk.ask_for_device(page.instruction)

    def buttons(self) -> list[Button]:
        return []

    def content(self) -> list[Shape]:
        return [Box(CARD, WHITE, FAINT, radius=14), Text(BODY, self.texts["device"], 36)]

    def tick(self, now_s: float, *, paused: bool) -> None:
        self.done = self._desk.device is None
