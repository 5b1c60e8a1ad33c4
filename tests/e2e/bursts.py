"""Playing a scene that overfills the ring, so that no loss depends on who gets the CPU."""

import ctypes
import mmap
import os
from pathlib import Path

from harness import PAGE, wait_until, whole_lines
from procfs import read_existing

BURSTS = {"BURSTS": "1"}
RING_TYPE = "map_type:\t27\n"
PIDFD_GETFD = 438


def ring_positions(pid):
    """The ring's first two pages, which begin with how far it has been read and written."""
    number = next(int(path.name) for path in Path(f"/proc/{pid}/fdinfo").iterdir()
                  if RING_TYPE in "".join(read_existing([path])))
    with open(os.pidfd_open(pid), "rb", 0) as process:
        with open(ctypes.CDLL(None).syscall(PIDFD_GETFD, process.fileno(), number, 0), "rb", 0) as ring:
            return mmap.mmap(ring.fileno(), 2 * PAGE, prot=mmap.PROT_READ)


def play_in_bursts(target, profiler):
    """TARGET was started with BURSTS. Each of its bursts finds the ring empty."""
    def said():
        return [line for line in whole_lines(target.out) if line in ("resting", "done")]

    with ring_positions(profiler.pid) as positions:
        while "done" not in (before := said()):
            wait_until(lambda: positions[:8] == positions[PAGE:PAGE + 8], "empty ring")
            target.send()
            wait_until(lambda: said() != before, "end of the burst")
    assert "resting" in before
