"""What the parts of the benchmark share."""

import contextlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
harness: Any = __import__("harness")
procfs: Any = __import__("procfs")

LOAD = harness.ROOT / "build/tests/bench/load"
PERL = ("/usr/bin/perl", harness.ROOT / "tests/bench/hashes.pl")


@contextlib.contextmanager
def new_lab() -> Iterator[Any]:
    with tempfile.TemporaryDirectory() as folder:
        lab = harness.Lab(Path(folder))
        try:
            yield lab
        finally:
            lab.close()


def cpu_of(pid: int) -> float:
    """In seconds, over all its threads."""
    return sum(int(text.split()[0]) for text in procfs.thread_files(pid, "schedstat")) / 1e9
