"""Watching the processes that a test starts."""

import contextlib
import time
from pathlib import Path


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return result


def status_of(pid):
    """The fields of /proc/PID/stat after the name, or none if the process is gone."""
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return []


def is_alive(pid):
    return status_of(pid)[:1] not in ([], ["Z"])


def child_of(process):
    everyone = (int(path.name) for path in Path("/proc").glob("[0-9]*"))
    return next((pid for pid in everyone if status_of(pid)[1:2] == [str(process.pid)]), None)
