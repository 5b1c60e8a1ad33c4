"""Whether allocbpf has read all that is in its ring."""

import ctypes
import mmap
import os
from pathlib import Path

from procfs import read_existing

RING_TYPE = "map_type:\t27\n"
PIDFD_GETFD = 438


def ring_positions(pid):
    """The ring's first two pages, which begin with how far it has been read and written."""
    number = next(int(path.name) for path in Path(f"/proc/{pid}/fdinfo").iterdir()
                  if RING_TYPE in "".join(read_existing([path])))
    with open(os.pidfd_open(pid), "rb", 0) as process:
        with open(ctypes.CDLL(None).syscall(PIDFD_GETFD, process.fileno(), number, 0), "rb", 0) as ring:
            return mmap.mmap(ring.fileno(), 2 * mmap.PAGESIZE, prot=mmap.PROT_READ)


def is_empty(positions):
    return positions[:8] == positions[mmap.PAGESIZE:mmap.PAGESIZE + 8]
