"""Finding a recording's processes, and waiting for them."""

import glob
import os
import time
from contextlib import suppress
from pathlib import Path


def writer_of(trace):
    """The process that has the trace's control file open."""
    control = str(Path(f"{trace}-log/control").resolve())
    for link in glob.glob("/proc/[0-9]*/fd/*"):
        with suppress(OSError):
            if os.readlink(link) == control:
                return int(link.split("/")[2])
    raise AssertionError("there is no writer")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(pid):
    """With all its threads: the main one is a zombie while the others are still dying."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return True
    return "State:\tZ" in status and "Threads:\t1\n" in status
