from unittest.mock import Mock

import pytest

from earbench.errors import EarbenchError
from earbench.listening.calibration import channel_levels


def test_a_slip_is_asked_again_and_only_yes_passes(monkeypatch):
    monkeypatch.setattr(channel_levels, "_BETWEEN_PULSES_S", 0)
    player = Mock(rate_hz=16000, wiring=Mock(outputs=(7, 8), trigger=3))
    operator = Mock(ask=Mock(side_effect=["yse", "Yes", "", "no"]))
    channel_levels.check_trigger(player, operator)
    assert operator.ask.call_count == 2
    with pytest.raises(EarbenchError, match="must never reach an ear"):
        channel_levels.check_trigger(player, operator)
