"""What /proc says of a process."""

import contextlib
import os
import re
import threading
import time
from pathlib import Path


def read_existing(paths):
    """The text of those files of /proc whose thread or descriptor has not gone since they were listed."""
    texts = []
    for path in paths:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            texts.append(path.read_text())
    return texts


def thread_files(pid, name):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return read_existing(task / name for task in Path(f"/proc/{pid}/task").iterdir())
    return []


def children_of(pid):
    return [int(child) for text in thread_files(pid, "children") for child in text.split()]


def child_named(pid, name):
    [child] = [child for child in children_of(pid) if Path(f"/proc/{child}/comm").read_text() == name + "\n"]
    return child


def has_ended(pid):
    """Also if nobody has waited for it yet."""
    return not Path(f"/proc/{pid}/exe").exists()


def fd_infos(pid):
    return read_existing(Path(f"/proc/{pid}/fdinfo").iterdir())


def links_of(pid):
    return set(re.findall(r"link_id:\t(\d+)", "".join(fd_infos(pid))))


def open_files(pid):
    names = []
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            names.append(os.readlink(path))
    return names


def state_of(pid):
    status = dict(line.split(":\t", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return status["State"][0], int(status["TracerPid"])


def maps_of(pid):
    return Path(f"/proc/{pid}/maps").read_text()


def code_spans(pid):
    return [(int(start, 16), int(end, 16) - int(start, 16))
            for start, end in re.findall(r"^(\w+)-(\w+) r-xp .* /(?!memfd)", maps_of(pid), re.M)]


def code_of(pid):
    """The code of every file that it maps, as the process has it."""
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        return b"".join(os.pread(memory.fileno(), size, start) for start, size in code_spans(pid))


def has_patched_libc(pid):
    return has_patched(pid, "libc.so.6")


def has_patched(pid, name):
    """Whether the code of a library differs from its file, as it does with a breakpoint or a gate in it."""
    line = re.search(rf"^(\w+)-(\w+) r-xp (\w+) .* (/.*/{re.escape(name)})$", maps_of(pid), re.M)
    start, end, offset = (int(number, 16) for number in line.groups()[:3])
    with open(f"/proc/{pid}/mem", "rb", 0) as memory, open(line[4], "rb") as file:
        return os.pread(memory.fileno(), end - start, start) != os.pread(file.fileno(), end - start, offset)


def memory_of(pid):
    """What --max-memory bounds, as the kernel counts it."""
    used = 0
    with contextlib.suppress(OSError, TypeError):
        used += int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10
        used += sum(memory_of(child) for child in children_of(pid))
        maps = re.findall(r"memlock:\s+(\d+)\nmap_id:\s+(\d+)", "".join(fd_infos(pid)))
        used += sum(int(size) for size, _ in set(maps))
    return used


class MemoryWatch:
    """The most memory that a process and its helpers have been seen with."""

    def __init__(self, process):
        self.peak = memory_of(process.pid)
        assert self.peak > 1 << 20, "its memory cannot be read, so it would meet any bound"
        threading.Thread(target=self.watch, args=(process,), daemon=True).start()

    def watch(self, process):
        while process.popen.returncode is None:
            self.peak = max(self.peak, memory_of(process.pid))
            time.sleep(0.02)
