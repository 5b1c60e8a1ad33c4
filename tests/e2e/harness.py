"""Starting targets and allocbpf, and reading what they say."""

import contextlib
import json
import os
import re
import signal
import subprocess
import threading
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ALLOCBPF = ROOT / "build/allocbpf"
BUILT = ROOT / "build/tests/targets"
SOURCES = ROOT / "tests/targets"
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
FINAL_JSON = ("--format", "json", "-i", "0", "-T", "0")
MIB = 1 << 20
PAGE = 4096
PATIENCE = 240 if os.environ.get("ALLOCBPF_GUEST") else 60  # only a hung test waits this long


def wait_until(condition, what, patience=PATIENCE, pause=0.005):
    deadline = time.monotonic() + patience
    while not condition():
        assert time.monotonic() < deadline, f"no {what}"
        time.sleep(pause)


def whole_lines(text):
    """The last may still be being written."""
    return text.split("\n")[:-1]


class Process:
    """A child whose output goes to files, so that it never waits for us."""

    def __init__(self, words, files, cwd, env=None, stdout=None):
        self.out_path, self.err_path = files.with_suffix(".out"), files.with_suffix(".err")
        with self.out_path.open("wb") as out, self.err_path.open("wb") as err:
            self.popen = subprocess.Popen(
                [str(word) for word in words], cwd=cwd, env={**os.environ, **(env or {})},
                stdin=subprocess.PIPE, stdout=stdout or out, stderr=err, bufsize=0,
                start_new_session=True)
        self.pid = self.popen.pid

    @property
    def out(self):
        return self.out_path.read_text(errors="replace")

    @property
    def err(self):
        return self.err_path.read_text(errors="replace")

    def expect(self, start, count=1, stream="out", patience=PATIENCE):
        """Waits for the COUNTth line that begins with START."""
        def said():
            ended = self.popen.poll() is not None
            lines = whole_lines(getattr(self, stream))
            enough = sum(line.startswith(start) for line in lines) >= count
            assert enough or not ended, f"status {self.popen.returncode}: {self.err}"
            return enough

        wait_until(said, f"line {start!r}", patience)

    def send(self, text="\n"):
        self.popen.stdin.write(text.encode())

    def play(self, until="done", count=1):
        self.send()
        self.expect(until, count)

    def signal(self, number):
        self.popen.send_signal(number)

    def wait(self):
        return self.popen.wait(PATIENCE)

    def reports(self):
        return [json.loads(line) for line in whole_lines(self.out) if line.startswith("{")]

    def interrupt(self):
        self.signal(signal.SIGINT)
        assert self.wait() == 0, self.err

    def final(self, interrupt=True):
        if interrupt:
            self.signal(signal.SIGINT)
        assert self.wait() == 0, self.err
        report = self.reports()[-1]
        assert report["final"]
        return report


class Lab:
    """A folder, and the processes started in it, which end with it."""

    def __init__(self, folder):
        self.folder = folder
        self.processes = []

    def start(self, *words, env=None, stdout=None):
        files = self.folder / f"process{len(self.processes)}"
        self.processes.append(Process(words, files, self.folder, env, stdout))
        return self.processes[-1]

    def run(self, *words, env=None):
        process = self.start(*words, env=env)
        assert process.wait() == 0, process.err
        return process.out

    def compile(self, source, *flags, compiler=None, name="program"):
        compiler = compiler or ("g++" if source.endswith(".cpp") else "gcc")
        self.run(compiler, "-O2", "-g", "-pthread", "-D_GNU_SOURCE", "-w", SOURCES / source,
                 *flags, "-o", name)
        return self.folder / name

    def target(self, program, *arguments, env=None):
        """PROGRAM is a path, or the name of one that make has built."""
        process = self.start(BUILT / program, *arguments, env=env)
        process.expect("ready")
        return process

    def attach(self, pid, *flags, base=FINAL_JSON, env=None, stdout=None, under=()):
        profiler = self.start(*under, ALLOCBPF, "-p", pid, *base, *flags, env=env, stdout=stdout)
        profiler.expect("allocbpf: tracing", stream="err")
        return profiler

    def trace(self, target, *flags, env=None, under=()):
        """Has a target play its scene under allocbpf, and returns its entry in the report."""
        profiler = self.attach(target.pid, *flags, env=env, under=under)
        target.play()
        process = profiler.final()["processes"][0]
        target.send()
        assert target.wait() == 0, "the target was harmed"
        return process

    def text(self, target, *flags):
        profiler = self.attach(target.pid, *flags, base=("-i", "0"))
        target.play()
        profiler.interrupt()
        return profiler.out

    def launch(self, *words, flags=(), env=None):
        return self.start(ALLOCBPF, *FINAL_JSON, *flags, "--", *words, env=env)

    def close(self):
        for process in self.processes:
            if process.popen.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.popen.wait()
            process.popen.stdin.close()


def functions(stack):
    """Without parameters and return types."""
    return [(frame["function"] or "?").split("(")[0].split(" ")[-1] for frame in stack["frames"]]


def through(view, function):
    return [stack for stack in view["stacks"] if function in functions(stack)]


def total(view, function, key):
    return sum(stack[key] for stack in through(view, function))


def live(view, function):
    return total(view, function, "live_bytes"), total(view, function, "live_count")


def assert_whole(view, *chain):
    """Every stack through the first function is complete, and has the others above it."""
    stacks = through(view, chain[0])
    assert stacks, f"no stack through {chain[0]}"
    for stack in stacks:
        names = iter(functions(stack))
        assert stack["complete"] and all(name in names for name in chain), functions(stack)


def whole_share(view, key="live_bytes"):
    return sum(stack[key] for stack in view["stacks"] if stack["complete"]) / view[key]


def read_lasting(paths):
    """The text of those files of /proc whose thread or descriptor has not gone since they were listed."""
    texts = []
    for path in paths:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            texts.append(path.read_text())
    return texts


def thread_files(pid, name):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return read_lasting(task / name for task in Path(f"/proc/{pid}/task").iterdir())
    return []


def children_of(pid):
    return [int(child) for text in thread_files(pid, "children") for child in text.split()]


def fd_infos(pid):
    return read_lasting(Path(f"/proc/{pid}/fdinfo").iterdir())


def links_of(pid):
    return set(re.findall(r"link_id:\t(\d+)", "".join(fd_infos(pid))))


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
        threading.Thread(target=self.watch, args=(process,), daemon=True).start()

    def watch(self, process):
        while process.popen.returncode is None:
            self.peak = max(self.peak, memory_of(process.pid))
            time.sleep(0.02)
