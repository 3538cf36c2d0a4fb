"""A virtual listening booth: an X display that takes clicks, and a sound card whose output is recorded."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager

import numpy as np

from earbench.listening.front_ends.psychopy.geometry import Rect, Viewport

RATE_HZ = 48000
DEVICE = "pulse"
PATIENCE_S = 120
_CHANNELS = [
    *(
        "front-left",
        "front-right",
        "rear-left",
        "rear-right",
        "front-center",
        "lfe",
        "side-left",
        "side-right",
    ),
    *(f"aux{number}" for number in range(8)),
]


def wait_for(condition, what):
    """Poll until something is true, and return it. Tests wait for events and never for a fixed time."""
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


@contextmanager
def running(command, **options):
    # A shell starts background jobs deaf to Ctrl+C. Children inherit that, but not a handler.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(5)
            except subprocess.TimeoutExpired:
                process.kill()


class Display:
    """Points are on the screens' stage; the window is taken to fill the display."""

    def __init__(self, name, viewport):
        self.environment = {"DISPLAY": name}
        self._viewport = viewport

    def _run(self, *command):
        environment = os.environ | self.environment | {"LC_ALL": "C.UTF-8"}
        return subprocess.run(
            list(map(str, command)), env=environment, capture_output=True, timeout=PATIENCE_S
        )

    def _move_to(self, target):
        return "mousemove", *self._viewport.to_pixel(target.centre if isinstance(target, Rect) else target)

    def click(self, *targets):
        steps = [
            step for target in targets for step in (*self._move_to(target), "mousedown", 1, "mouseup", 1)
        ]
        self._run("xdotool", *steps).check_returncode()

    def drag(self, start, end):
        steps = *self._move_to(start), "mousedown", 1, *self._move_to(end), "mouseup", 1
        self._run("xdotool", *steps).check_returncode()

    def press(self, *keys):
        self._run("xdotool", "key", *keys).check_returncode()

    def use_layout(self, layout):
        self._run("setxkbmap", layout).check_returncode()

    def type(self, text):
        self._run("xdotool", "type", "--delay", 30, text).check_returncode()

    def title(self):
        """The title of the screen that is taking input, or nothing between screens."""
        caption = self._run("xdotool", "search", "--name", " - earbench$", "getwindowname").stdout.decode()
        return caption.rpartition(" - ")[0]

    def wait_for_title(self, title):
        wait_for(lambda: self.title() == title, f"the screen '{title}'")

    def screenshot(self, path):
        self._run("import", "-window", "root", path).check_returncode()


@contextmanager
def virtual_display(width=1280, height=720):
    command = [
        "Xvfb",
        "-displayfd",
        "1",
        "-screen",
        "0",
        f"{width}x{height}x24",
        "-nolisten",
        "tcp",
        "-noreset",
    ]
    with running(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        number = server.stdout.readline().strip()
        assert number, "Xvfb did not start"
        yield Display(f":{number}", Viewport(width, height))


class SoundCard:
    def __init__(self, environment, server, recording_path, channel_count):
        self.environment = environment
        self._server = server
        self._path = recording_path
        self._channel_count = channel_count
        self._skipped_bytes = 0

    def forget(self):
        """Start the recording afresh."""
        size = self._path.stat().st_size
        self._skipped_bytes = size - size % (4 * self._channel_count)

    def recording(self):
        """What has been played, as (frames, channels)."""
        samples = np.fromfile(self._path, dtype="<f4", offset=self._skipped_bytes)
        return samples[: len(samples) - len(samples) % self._channel_count].reshape(-1, self._channel_count)

    def has_played(self, frames):
        """Whether the recording holds these frames, unbroken and bit for bit."""
        # Adding zero makes the two zeros of floating point one.
        return (frames.astype("<f4") + 0).tobytes() in (self.recording() + 0).tobytes()

    def wait_for_sound(self, frames):
        """Sounds loop, so an underrun on a busy machine only puts off the clean pass."""
        assert frames.any()
        wait_for(lambda: self.has_played(frames), "the sound, bit for bit")

    def take(self):
        """Wait until what was sent has come out, return it, and start afresh."""
        wait_for(
            lambda: (frames := self.recording()).any() and not frames[-RATE_HZ // 10 :].any(),
            "the sound's end",
        )
        frames = self.recording()
        self.forget()
        return frames

    def wait_for_silence(self):
        def is_silent():
            last = self.recording()[-RATE_HZ // 4 :]
            return len(last) == RATE_HZ // 4 and not last.any()

        self.forget()
        wait_for(is_silent, "silence")

    def unplug(self):
        self._server.kill()


@contextmanager
def virtual_sound_card(folder, channel_count=2):
    socket, recording_path = folder / "socket", folder / "recording.raw"
    own = {"PULSE_SERVER": f"unix:{socket}", "XDG_RUNTIME_DIR": str(folder), "HOME": str(folder)}
    options = {"env": os.environ | own, "stderr": subprocess.DEVNULL}
    sample_format = ["format=float32le", f"rate={RATE_HZ}", f"channels={channel_count}"]
    if channel_count > 2:  # Without a map that names every channel, PulseAudio would mix them.
        sample_format.append(f"channel_map={','.join(_CHANNELS[:channel_count])}")
    serve = [
        "pulseaudio",
        "-n",
        "--daemonize=no",
        "--exit-idle-time=-1",
        "--use-pid-file=no",
        "--disable-shm=yes",
    ]
    serve += ["-L", f"module-native-protocol-unix socket={socket}"]
    serve += ["-L", f"module-null-sink sink_name=loop norewinds=1 {' '.join(sample_format)}"]
    record = [
        "parec",
        "-d",
        "loop.monitor",
        "--raw",
        "--latency-msec=20",
        *("--" + x.replace("_", "-") for x in sample_format),
    ]
    with running(serve, **options) as server, recording_path.open("wb") as recording:
        wait_for(
            lambda: (
                b"loop"
                in subprocess.run(["pactl", "list", "sinks"], stdout=subprocess.PIPE, **options).stdout
            ),
            "PulseAudio",
        )
        with running(record, stdout=recording, **options):
            wait_for(lambda: recording_path.stat().st_size, "the recording to start")
            yield SoundCard(own, server, recording_path, channel_count)
