"""A test type from another package, through the command and a real window."""

import os

import pandas as pd
import pytest

from earbench.listening.front_ends.psychopy.rating_scale import Column
from earbench.listening.front_ends.psychopy.volume import PLAY
from earbench.listening.front_ends.psychopy.widgets import NEXT
from tests.example_package import install_example
from tests.listening.screens.clicking import arrive_at, command, go_past
from tests.rig import DEVICE, running

STUDY = """
[material]
items = 1
[listening]
level = "comfortable"
[conditions.off]
processor = "unprocessed"
[conditions.on]
processor = "wiener"
[tests.listening]
type = "ease"
"""


@pytest.mark.rig
def test_the_clicks_reach_the_export(tmp_path, monkeypatch, display, sound_card):
    monkeypatch.setenv("PYTHONPATH", str(install_example(tmp_path / "site")), prepend=os.pathsep)
    (tmp_path / "study.toml").write_text(STUDY)
    slider = Column(0, 1)
    with running(command("run", tmp_path, "--listener", "L01", "--device", DEVICE)) as session:
        go_past(display, "Welcome")
        display.wait_for_title("Set the volume")
        display.click(PLAY, NEXT)
        go_past(display, "Instructions")
        for number, rating in enumerate([72, 15], start=1):
            arrive_at(display, f"Trial {number} of 2")
            display.click(slider.button, slider.point_of(rating))
            display.click(NEXT)
        go_past(display, "Thank you")
        assert session.wait(60) == 0
    with running(command("export", tmp_path, "--out", tmp_path / "out")) as export:
        assert export.wait(120) == 0
    assert pd.read_csv(tmp_path / "out/listening/ease.csv")["ease"].tolist() == [72, 15]
