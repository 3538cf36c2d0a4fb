import pytest

from earbench.errors import EarbenchError
from earbench.listening.playback.devices import OutputDevice, choose_output

OUTPUTS = [
    OutputDevice(0, "Speakers", "MME", 2, is_default=True),
    OutputDevice(3, "Fireface", "MME", 2, is_default=False),
    OutputDevice(4, "Fireface", "ASIO", 12, is_default=False),
]


@pytest.mark.parametrize(("name", "index"), [(None, 0), ("speakers ", 0), ("Fireface, ASIO", 4)])
def test_a_device_is_found_by_its_name(name, index):
    assert choose_output(OUTPUTS, name, 2).index == index


@pytest.mark.parametrize(
    ("name", "channel_count", "cause"),
    [
        ("Speak", 2, "no sound device named 'Speak'"),
        ("", 2, "no sound device named ''"),
        ("Fireface", 2, "2 sound devices"),
        ("Speakers", 12, "2 of the 12 channels"),
    ],
)
def test_no_other_device_stands_in(name, channel_count, cause):
    with pytest.raises(EarbenchError, match=cause) as refusal:
        choose_output(OUTPUTS, name, channel_count)
    assert '"Fireface, ASIO" (12 channels)' in str(refusal.value)
