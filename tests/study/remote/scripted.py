"""A listener who makes a browser's requests without a browser."""

import http.client
import json
import secrets
import struct
from urllib.parse import urlsplit

import numpy as np


def unpacked(parcel):
    """Each sound's samples as (channels, frames), by the description in parcels.py."""
    count, channels = struct.unpack_from("<II", parcel)
    at, sounds = 8 + 12 * count, []
    for frames, step in struct.iter_unpack("<Id", parcel[8:at]):
        parts = np.frombuffer(parcel, np.uint8, 3 * channels * frames, at).reshape(channels, frames, 3)
        sounds.append(step * (parts[..., 0] + 256.0 * parts[..., 1] + 65536.0 * parts[..., 2].view(np.int8)))
        at += parts.size
    return sounds


def values_for(view, choice=0):
    plays = [1] * (len(view["names"]) - view.get("has_reference", False))
    match view["kind"]:
        case "choose":
            return {"choice": choice} | ({"plays": plays} if plays else {})
        case "rate":
            return {"ratings": [100] * len(plays), "plays": plays}
        case "grid" | "keypad":
            return {"words": [column[choice % len(column)] for column in view["grid"]], "plays": 1}
        case "typed":
            return {"typed": "word", "plays": 1}
    return {}


def reply_to(view, values=None, each_s=20.0):
    """Each sound is said to have played for `each_s`."""
    events = [
        [what, each_s * (number + end), name]
        for number, name in enumerate(view["names"])
        for end, what in enumerate(("sound_onset", "sound_offset"))
    ]
    values = values_for(view) if values is None else values
    return {"page": view["id"], "values": values, "duration_s": each_s * len(view["names"]), "events": events}


class Scripted:
    """`received` is all that the server has said to it, but for sounds."""

    def __init__(self, address, **prolific):
        self.place = urlsplit(address)
        self.first_link = self.link = self.place.path.rpartition("/")[2]
        self.arrival = {"ticket": secrets.token_hex(16), "prolific": prolific}
        self.sitting, self.received = None, ""

    def request(self, method, path, body=None):
        connection = http.client.HTTPConnection(self.place.hostname, self.place.port, timeout=60)
        try:
            connection.request(method, path, body)
            response = connection.getresponse()
            return response.status, response.read(), response.headers
        finally:
            connection.close()

    def post(self, link, action, message):
        """The reply, or the status of a refusal."""
        status, content, headers = self.request("POST", f"/{link}/{action}", json.dumps(message))
        if status != 200:
            return status
        if headers["Content-Type"] == "application/octet-stream":
            return content
        self.received += content.decode()
        return json.loads(content)

    def enter(self):
        return self.post(self.first_link, "enter", self.arrival)

    def begin(self, **more):
        result = self.post(self.first_link, "begin", self.arrival | {"volume_step": 10} | more)
        if isinstance(result, dict) and "link" in result:
            self.link, self.sitting = result["link"], result["sitting"]
        return result

    def ask(self, action, **message):
        return self.post(self.link, action, {"sitting": self.sitting, **message})

    def until(self, kind):
        """Answer pages until one of this kind comes, or the end."""
        while (view := self.ask("page")).get("kind", kind) != kind:
            assert self.ask("answer", **reply_to(view)) == {"is_stored": True}
        return view

    def finish(self):
        if self.sitting is None:
            assert "link" in self.begin()
        return self.until("end")["end"]
