"""Starting targets and allocbpf, and reading what they say."""

import contextlib
import json
import os
import secrets
import signal
import subprocess
import time
from pathlib import Path

from breadth import SOAK
from ring import is_empty, ring_positions

ROOT = Path(__file__).resolve().parents[2]
ALLOCBPF = ROOT / "build/allocbpf"
BUILT = ROOT / "build/tests/targets"
SOURCES = ROOT / "tests/targets"
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
FINAL_JSON = ("--format", "json", "-i", "0", "-T", "0")
MIB = 1 << 20
PAGE = 4096
IN_GUEST = bool(os.environ.get("ALLOCBPF_GUEST"))
TIMEOUT = 240 if IN_GUEST else 60  # only a hung test waits this long
PAUSE = 0.1 if IN_GUEST else 0.005  # in a guest, each look takes the CPU from what is waited for


def wait_until(condition, what, timeout=TIMEOUT, pause=PAUSE):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"no {what}"
        time.sleep(pause)


def whole_lines(text):
    """The last may still be being written."""
    return text.split("\n")[:-1]


def parse_json(text):
    """As RFC 8259 has it. Python alone would take NaN, and a key that comes twice."""
    def members(pairs):
        unique = dict(pairs)
        assert len(unique) == len(pairs), [key for key, _ in pairs]
        return unique

    def constant(word):
        raise AssertionError(f"{word} is not JSON")

    return json.loads(text, object_pairs_hook=members, parse_constant=constant)


def with_tmpfs(*folders, options="defaults"):
    """The words before a command that is to find these folders empty."""
    mounts = "".join(f"mount -t tmpfs -o {options} none {folder}; " for folder in folders)
    return ("unshare", "--mount", "sh", "-c", mounts + 'exec "$@"', "-")


def own_name():
    """A name that no other process on the machine has."""
    return "t" + secrets.token_hex(5)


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

    def expect(self, start, count=1, stream="out", timeout=TIMEOUT):
        """Waits for the COUNTth line that begins with START."""
        def said():
            ended = self.popen.poll() is not None
            lines = whole_lines(getattr(self, stream))
            enough = sum(line.startswith(start) for line in lines) >= count
            assert enough or not ended, f"status {self.popen.returncode}: {self.err}"
            return enough

        wait_until(said, f"line {start!r}", timeout)

    def send(self, text="\n"):
        self.popen.stdin.write(text.encode())

    def play(self, until="done", count=1):
        self.send()
        self.expect(until, count)

    def signal(self, number):
        self.popen.send_signal(number)

    def wait(self):
        return self.popen.wait(TIMEOUT)

    def reports(self):
        return [parse_json(line) for line in whole_lines(self.out) if line.startswith("{")]

    def report_now(self):
        count = len(whole_lines(self.out))
        self.signal(signal.SIGUSR1)
        wait_until(lambda: len(whole_lines(self.out)) > count, "report")
        return parse_json(whole_lines(self.out)[-1])

    def command_pid(self):
        self.expect("allocbpf: tracing", stream="err")
        return int(self.err.split("pid ")[1].split()[0])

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

    compiled = {}  # the contents of programs, by their command, for all labs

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
        inputs = tuple(map(str, (SOURCES / source, *flags)))
        command = (compiler, "-O2", "-g", "-pthread", "-D_GNU_SOURCE", "-w", *inputs, "-o", name)
        is_reusable = "-c" not in flags and not any(
            own.name in word for own in self.folder.iterdir() for word in inputs)
        program = self.folder / name
        program.unlink(missing_ok=True)
        if is_reusable and command in self.compiled:
            program.write_bytes(self.compiled[command])
            program.chmod(0o755)
        else:
            self.run(*command)
            if is_reusable:
                self.compiled[command] = program.read_bytes()
        return program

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
        return self.trace_together([target], *flags, env=env, under=under)[0]

    def trace_together(self, targets, *flags, env=None, under=()):
        """The same for several targets, which play in turn under one allocbpf. Each finds the ring empty."""
        profiler = self.attach(",".join(str(target.pid) for target in targets), *flags, env=env, under=under)
        targets[0].play()
        for target in targets[1:]:
            with ring_positions(profiler.pid) as positions:
                wait_until(lambda: is_empty(positions), "empty ring")
            target.play()
        processes = profiler.final()["processes"]
        for target in targets:
            target.send()
            assert target.wait() == 0, "the target was harmed"
        if len(targets) == 1:  # its pid may be another in allocbpf's namespace
            return processes[:1]
        return [next(process for process in processes if process["pid"] == target.pid) for target in targets]

    def trace_each(self, targets, *flags):
        """Yields each key of TARGETS with that target's entry in a report, and prints it for a failure.

        Starting allocbpf costs more than most scenes, so only in a soak has each target one of its own."""
        assert targets
        processes = ([self.trace(target, *flags) for target in targets.values()] if SOAK
                     else self.trace_together(list(targets.values()), *flags))
        for key, process in zip(targets, processes):
            print("checking", key)
            yield key, process

    def text(self, target, *flags):
        profiler = self.attach(target.pid, *flags, base=("-i", "0"))
        target.play()
        profiler.interrupt()
        return profiler.out

    def launch(self, *words, flags=(), env=None):
        return self.start(ALLOCBPF, *FINAL_JSON, *flags, "--", *words, env=env)

    def read(self, *words):
        """A saved profile, with all of its stacks."""
        return parse_json(self.run(ALLOCBPF, "report", "--format", "json", "-T", "0", *words))

    def close(self):
        for process in self.processes:
            if process.popen.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.popen.wait()
            process.popen.stdin.close()
