"""Headless Chromium, given keys and clicks through its DevTools pipe."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager

from tests.conftest import unavailable
from tests.rig import running, wait_for

_KEY_CODES = {"Enter": 13, "Escape": 27, "Tab": 9}


class Browser:
    def __init__(self, process):
        self._process, self._tab = process, {}
        target = self.call("Target.createTarget", url="about:blank")
        self._tab = self.call("Target.attachToTarget", **target, flatten=True)

    def call(self, method, **parameters):
        request = {"id": 1, "method": method, "params": parameters, **self._tab}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while True:
            message = bytearray()
            while (byte := self._process.stdout.read(1)) != b"\0":
                assert byte, "Chromium has ended"
                message += byte
            if "id" in (reply := json.loads(message)):
                return reply["result"]

    def value(self, expression):
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True)["result"].get("value")

    def wait_until(self, expression):
        wait_for(lambda: self.value(f"Boolean({expression})"), expression)

    def press(self, *keys):
        for key in keys:
            text = {"Enter": "\r"}.get(key, key if len(key) == 1 else "")
            event = {"key": key, "windowsVirtualKeyCode": _KEY_CODES.get(key, 0)}
            self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
            self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def click(self, selector):
        element = f"document.querySelector({selector!r})"
        box = self.value(
            f"{element}.scrollIntoView({{block: 'center'}}), {element}.getBoundingClientRect().toJSON()"
        )
        place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)


@contextmanager
def open_browser(profile):
    if not (program := shutil.which("chromium")):
        unavailable("needs the program chromium")
    options = [
        *(
            "--headless",
            "--disable-gpu",
            "--no-first-run",
            "--window-size=1280,900",
            "--remote-debugging-pipe",
        ),
        *(
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--disable-quic",
        ),
        *("--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
        f"--user-data-dir={profile}",
        *["--no-sandbox"] * (os.geteuid() == 0),  # It does not start as root otherwise.
    ]
    # The pipe is descriptors 3 and 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", program, *options]
    with running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Browser(process)
