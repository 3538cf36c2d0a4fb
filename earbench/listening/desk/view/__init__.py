"""The experimenter's view: a page that the session serves on this computer only."""

from earbench.listening.desk.view.server import open_view

__all__ = ["open_view"]
