"""Runs a command, and prints each of earbench's LSL markers as JSON. It must start in a network namespace of its own.

unshare --map-root-user --net python lsl_recorder.py OUTER_NAMESPACE COMMAND...
"""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    # Without both, LSL would search the computer's real network.
    assert Path("/proc/self/ns/net").readlink() != Path(sys.argv[1])
    assert "ResolveScope = machine" in Path(os.environ["LSLAPICFG"]).read_text()
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    import pylsl

    with subprocess.Popen(sys.argv[2:], stdout=sys.stderr) as command:
        try:
            while not (streams := pylsl.resolve_byprop("name", "earbench", timeout=1)):
                assert command.poll() is None
            inlet = pylsl.StreamInlet(streams[0])
            inlet.open_stream(60)
            print("recording", flush=True)
            while command.poll() is None:
                sample, stamp_s = inlet.pull_sample(timeout=0.1)
                if sample:
                    print(json.dumps([sample[0], stamp_s, pylsl.local_clock()]), flush=True)
        finally:
            command.terminate()
    os._exit(command.returncode)
