"""A listener at Chromium, who goes by what is on the screen and answers with real clicks, touches or keys."""

import base64

import numpy as np

from tests.rig import wait_for

# Notes each sound that is started on a page, and each error.
_EAVESDROPPER = """
window.started = [];
window.errors = [];
addEventListener("error", (event) => errors.push(event.message));
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (...given) {
  started.push(this.buffer);
  window.playedS = () => this.context.currentTime - given[0];
  start.apply(this, given);
};
window.takeStarted = () => started.splice(0).map((buffer) =>
  Array.from({ length: buffer.numberOfChannels }, (_, n) =>
    new Uint8Array(buffer.getChannelData(n).buffer).toBase64()));
"""
_IS_UP = "document.body.dataset.kind && !document.getElementById('screen').inert"


class Person:
    """`heard` has, for each page that was answered, its kind and the sounds that were started on it."""

    def __init__(self, browser, by="mouse", width=1280, height=720):
        self.browser, self.by, self.heard = browser, by, []
        self.on_answered = lambda kind: None  # For taking pictures of the screens.
        self._script = browser.call("Page.enable") | browser.call(
            "Page.addScriptToEvaluateOnNewDocument", source=_EAVESDROPPER
        )
        self.resize(width, height)

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": self.by == "touch"}
        self.browser.call("Emulation.setDeviceMetricsOverride", **metrics)
        self.browser.call("Emulation.setTouchEmulationEnabled", enabled=self.by == "touch")

    def leave(self):
        self.browser.call("Page.removeScriptToEvaluateOnNewDocument", **self._script)
        self.browser.call("Page.navigate", url="about:blank")

    def open(self, address=None):
        """Without an address, reload."""
        self.browser.value("window.isOld = true")
        self.browser.call(
            *("Page.navigate",) if address else ("Page.reload",), **{"url": address} if address else {}
        )
        self.browser.wait_until("!window.isOld")

    def kind(self):
        self.browser.wait_until(_IS_UP)
        return self.browser.value("document.body.dataset.kind")

    def text(self, selector="main"):
        return self.browser.value(f"document.querySelector({selector!r}).innerText")

    def count(self, selector):
        return self.browser.value(f"document.querySelectorAll({selector!r}).length")

    def hit(self, selector, index=0, at=(0.5, 0.5), key=None):
        """Once it is enabled. `at` is a place within it; by keyboard, `key` is pressed instead."""
        node = f"document.querySelectorAll({selector!r})[{index}]"
        self.browser.wait_until(f"{node} && !{node}.disabled && !{node}.hidden")
        if self.by == "keyboard":
            return self.browser.press(*[key] if isinstance(key, str) else key)
        box = self.browser.value(
            f"{node}.scrollIntoView({{block: 'nearest'}}), {node}.getBoundingClientRect().toJSON()"
        )
        place = {"x": box["x"] + at[0] * box["width"], "y": box["y"] + at[1] * box["height"]}
        if self.by == "touch":
            self.browser.call("Input.dispatchTouchEvent", type="touchStart", touchPoints=[place])
            self.browser.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
        else:
            for kind in ("mousePressed", "mouseReleased"):
                self.browser.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def go_until(self, wanted="end"):
        while (kind := self.kind()) != wanted:
            assert kind != "end", self.text()
            self.answer(kind)
        assert self.browser.value("errors") == []

    def prepare(self, kind):
        """All but Next."""
        sounds = getattr(self, f"_{kind}", lambda: None)() or []
        self.browser.wait_until("!document.getElementById('next').disabled")
        assert self.browser.value("document.documentElement.scrollWidth <= innerWidth"), f"{kind} is too wide"
        self.on_answered(kind)
        self.heard.append((kind, sounds + self._take_sounds()))

    def answer(self, kind):
        self.prepare(kind)
        self.browser.value("window.answered = document.querySelector('main > *')")
        self.hit("#next", key=["Tab", "Enter"] if self.count("textarea") else "Enter")
        self.browser.wait_until("!answered.isConnected")

    def _take_sounds(self):
        return [
            np.array([np.frombuffer(base64.b64decode(channel), np.float32) for channel in sound])
            for sound in self.browser.value("takeStarted()")
        ]

    def _hear(self, selector, index, key):
        self.browser.value("window.playedS = () => 0")
        self.hit(selector, index, key=key)
        self.browser.wait_until("playedS() > 0.31")

    def _consent(self):
        self.hit(".option", key="ArrowLeft")

    def _volume(self):
        self.hit(".play", key=" ")
        self.hit(".louder", key="ArrowUp")

    def _listen(self):
        lengths = self.browser.value(
            "[...document.querySelectorAll('.versions')].map((row) => row.children.length)"
        )
        for row, length in enumerate(lengths):
            for step in range(length):
                column = length - 1 - step if row % 2 and self.by == "keyboard" else step
                key = ("ArrowLeft" if row % 2 else "ArrowRight") if step else "ArrowDown"
                self._hear(".play", row * length + column, key)

    def _rate(self):
        """A gets 100, and each further one 10 less."""
        stands = self.browser.value("innerWidth > 760")
        for index in range(self.count(".column")):
            self._hear(".column .play", index, "abcdefghijkl"[index])
            share = 1 - index / 10 if index else 1.02
            self.hit(
                ".track", index, (0.5, 1 - share) if stands else (share, 0.5), ["Home", *["PageDown"] * index]
            )

    def _choose(self):
        """The last option, three quarters along a line, or the one sound that differs between the ears."""
        if self.count(".lamp"):
            self.browser.wait_until("document.querySelector('.option:enabled, .line:not(.shut)')")
        for index in range(self.count(".play:not(.lamp)")):
            self._hear(".play", index, "abc"[index])
        if self.count(".line"):
            return self.hit(".track", at=(0.75, 0.5), key=["PageUp", "PageUp", *["ArrowRight"] * 5])
        sounds, last = self._take_sounds(), self.count(".option") - 1
        dichotic = [n for n, sound in enumerate(sounds) if (sound[0] != sound[-1]).any()]
        if len(dichotic) == 1:
            self.hit(".option", dichotic[0], key=["ArrowLeft", *["ArrowRight"] * dichotic[0]])
        else:
            self.hit(".option", last, key="ArrowUp" if self.count(".list") else "ArrowRight")
        return sounds

    def _grid(self):
        """The first word of each column."""
        for column in range(self.count(".words")):
            self.hit(".word:first-child", column, key=["ArrowDown", "ArrowRight"])

    def _keypad(self):
        for _ in range(self.count(".slot")):
            self.hit(".digit", key=self.text(".digit"))

    def _typed(self):
        self.browser.press(*"a cat")

    def _write(self):
        self.browser.press(*"42" if self.count("input") else "It was <b>fine</b>")

    def wait_for_heading(self, heading):
        wait_for(lambda: self.text("h1") == heading, heading)
