"""No system call of the target shows that --fast has paused it, and no target makes --fast wait for long.

With FAST_LONG=1, the trials take all their turns."""

import contextlib
import errno
import os
import re
import signal
import struct
import time
from pathlib import Path

import pytest
from allocators import preloading
from breadth import SOAK, core
from harness import ALLOCBPF, FINAL_JSON, IN_GUEST, own_name, wait_until
from modes import LONG
from procfs import code_of, maps_of, state_of

FOREVER = 100_000_000_000  # microseconds
TIMED_OUT = {"epoll": 0, "sigtimedwait": -errno.EAGAIN, "recv": -errno.EAGAIN, "ring": -errno.ETIME}
POLL, RESTART_SYSCALL, MEMFD_CREATE, IO_URING_ENTER = 7, 219, 319, 426


def blocked(lab, way, microseconds, env=None):
    target = lab.target("blocked", way, microseconds, env=env)
    wait_until(lambda: state_of(target.pid)[0] in "SD", "sleep")
    return target


def forbidding(call):
    return {"FORBID": str(call)}


def outcome(target):
    target.expect("returned")
    result, seconds = target.out.split()[-2:]
    return int(result), float(seconds)


def attach_briefly(lab, *targets, under=()):
    pids = [word for target in targets for word in ("-p", target.pid)]
    lab.run(*under, ALLOCBPF, *pids, *FINAL_JSON, "--fast", "-d", "1ms")
    lab.processes.pop().popen.stdin.close()
    assert all("allocbpf-gate" in maps_of(target.pid) for target in targets)


def test_a_time_out_does_not_begin_anew(lab):
    """With jemalloc there are two gates to map, so the thread is borrowed twice."""
    seconds = 5
    targets = [(way, blocked(lab, way, seconds * 1_000_000, preloading(name)))
               for way in TIMED_OUT for name in ("glibc", "jemalloc")]
    time.sleep(1)
    attach_briefly(lab, *(target for _, target in targets))
    for way, target in targets:
        result, waited = outcome(target)
        assert result == TIMED_OUT[way] and seconds <= waited < seconds + 1, way


def time_out_of(pid):
    """In seconds, as it was given to the system call that the process is in."""
    words = []

    def is_in_call():
        words[:] = Path(f"/proc/{pid}/syscall").read_text().split()
        return len(words) > 3

    wait_until(is_in_call, "sleep")
    call, *arguments = (int(word, 0) for word in words)
    in_milliseconds = {POLL: 2, 232: 3, 281: 3}
    in_timespec = {128: 2, 202: 3, 208: 4, 220: 3, 230: 2, 441: 3, IO_URING_ENTER: 4}
    if call in in_milliseconds:
        return arguments[in_milliseconds[call]] / 1000
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        address = arguments[in_timespec[call]]
        if call == IO_URING_ENTER:
            address, = struct.unpack("16xQ", os.pread(memory.fileno(), 24, address))
        seconds, nanoseconds = struct.unpack("QQ", os.pread(memory.fileno(), 16, address))
    return seconds + nanoseconds / 1e9


@pytest.mark.parametrize("ways", [
    core(("stirred", "recv", "ring"), id="each-kind-of-timer"),
    pytest.param(("epoll", "epoll_pwait2", "sigtimedwait", "semtimedop", "getevents", "poll", "nanosleep",
                  "futex"), id="others"),
])
def test_what_is_left_of_a_time_out(lab, ways):
    """The call that goes on is asked, so that nothing has to be waited for. What it has taken off must be
    between the least and the most that can have passed, however slow the machine is. The filter keeps
    the kernel from going on with any of them by itself."""
    two_ticks = 0.02
    start = time.monotonic()
    targets = {way: blocked(lab, way, FOREVER, forbidding(RESTART_SYSCALL)) for way in ways}
    wait_until(lambda: all(state_of(target.pid)[0] == "S" for target in targets.values()), "waits")
    asleep = time.monotonic()
    time.sleep(0.3)
    least = time.monotonic() - asleep - two_ticks
    attach_briefly(lab, *targets.values())
    for way, target in targets.items():
        assert least < FOREVER / 1e6 - time_out_of(target.pid) < time.monotonic() - start, way


def test_a_wait_that_was_borrowed_still_ends_early(lab):
    answered, *signalled = (blocked(lab, way, FOREVER) for way in ("answered", *TIMED_OUT))
    attach_briefly(lab, answered, *signalled)
    answered.send()
    assert outcome(answered)[0] == 1
    for target in signalled:
        target.signal(signal.SIGUSR1)
        assert outcome(target)[0] == -errno.EINTR


@pytest.mark.parametrize("way", [core("writes", usually="6.12"), "masked-writes"])
def test_no_write_is_cut_short(lab, way):
    """Many targets at once make many pauses, and each target's first borrows its thread."""
    count = 1 if IN_GUEST else 4 if SOAK or LONG else 2
    for _ in range(60 if LONG else 1):
        targets = [lab.target("blocked", way, 300) for _ in range(count)]
        for _ in range(1 if IN_GUEST else 2):
            attach_briefly(lab, *targets)
        for target in targets:
            target.send()
        assert [outcome(target)[0] for target in targets] == [0] * len(targets)


@pytest.mark.skipif(re.match(r"6\.[1-5]\.", os.uname().release) is not None,
                    reason="before Linux 6.6, a uprobe is a perf event too")
def test_no_transfer_is_cut_short_without_perf_events(lab):
    """The spinner makes no calls, so it can be borrowed only if a tick stops it.
    The maskers' next call blocks the signal that was to stop them."""
    under = [lab.compile("no_perf.c")]
    reader, writer, spinner = (lab.target("blocked", way, 300)
                               for way in ("long-reads", "masked-writes", "loop"))
    maskers = [lab.target("blocked", "masking", 100) for _ in range(2)]
    for _ in range(60 if LONG else 1):
        attach_briefly(lab, reader, writer, spinner, *maskers, under=under)
    for target in (reader, writer, *maskers):
        target.send()
        assert outcome(target)[0] == 0


def refusing(lab, target, cause):
    """Starts an attach, and returns a check of its outcome."""
    profiler = lab.start(ALLOCBPF, "-p", target.pid, "--fast")

    def check():
        assert profiler.wait() == 1 and cause in profiler.err
        assert "allocbpf-gate" not in maps_of(target.pid) and "returned" not in target.out

    return check


def test_threads_that_cannot_be_borrowed(lab):
    ways = {"vfork": None, "low-water": None, "send": None, "recv": forbidding(POLL)}
    pids = [word for way in ways for word in ("-p", blocked(lab, way, FOREVER, ways[way]).pid)]
    checker = lab.start(ALLOCBPF, "check", *pids)
    targets = [blocked(lab, way, FOREVER, ways[way]) for way in ways]
    for check in [refusing(lab, target, "could cut short") for target in targets]:
        check()
    assert checker.wait() == 0
    assert len(re.findall("--fast cannot be used: .*could cut short", checker.out)) == len(ways)


@pytest.mark.core(usually="6.1")
def test_a_filter_that_forbids_the_gate_is_found_without_waking_the_thread(lab):
    def switches():
        return re.findall("ctxt_switches.*", Path(f"/proc/{target.pid}/status").read_text())

    target = blocked(lab, "epoll", FOREVER, forbidding(MEMFD_CREATE))
    time_out_of(target.pid)
    before = switches()
    refusing(lab, target, "does not allow memfd_create")()
    assert IN_GUEST or re.search("--fast cannot be used: .*does not allow memfd_create",
                                 lab.run(ALLOCBPF, "check", "-p", target.pid))
    assert switches() == before


def test_ctrl_c_ends_the_wait_for_a_thread(lab):
    target = blocked(lab, "vfork", FOREVER)
    profiler = lab.start(ALLOCBPF, "-p", target.pid, "--fast")
    status = Path(f"/proc/{profiler.pid}/status")
    wait_until(lambda: int(re.search(r"SigBlk:\t(\w+)", status.read_text())[1], 16) & 2, "blocked SIGINT")
    profiler.signal(signal.SIGINT)
    assert profiler.wait() == 1 and "interrupted" in profiler.err


@contextlib.contextmanager
def frozen(version, pid):
    """In a cgroup of its own, which it leaves again."""
    pattern = r"(\S+) cgroup2 " if version == 2 else r"(\S+) cgroup \S*freezer"
    mount = re.search(pattern, Path("/proc/mounts").read_text())
    if not mount:
        pytest.skip(f"no freezer of version {version} is mounted")
    controllers = "" if version == 2 else "[^:]*freezer[^:]*"
    groups = Path(f"/proc/{pid}/cgroup").read_text()
    home = Path(mount[1] + re.search(f"^\\d+:{controllers}:(.*)", groups, re.M)[1])
    group = home / own_name()
    switch, on, off, state, sign = {1: ("freezer.state", "FROZEN", "THAWED", "freezer.state", "FROZEN"),
                                    2: ("cgroup.freeze", "1", "0", "cgroup.events", "frozen 1")}[version]
    group.mkdir()
    try:
        (group / "cgroup.procs").write_text(str(pid))
        (group / switch).write_text(on)
        wait_until(lambda: sign in (group / state).read_text(), "frozen cgroup")
        yield
    finally:
        (group / switch).write_text(off)
        for member in (group / "cgroup.procs").read_text().split():
            (home / "cgroup.procs").write_text(member)
        group.rmdir()


@pytest.mark.parametrize("version", [1, 2])
def test_a_frozen_target_is_refused_but_can_be_left(lab, version):
    target = lab.target("gated", "nest", 10 ** 12)
    original = code_of(target.pid)
    target.send()
    with frozen(version, target.pid):
        refusing(lab, target, "frozen cgroup")()
        assert re.search("--fast cannot be used: .*frozen", lab.run(ALLOCBPF, "check", "-p", target.pid))
    profiler = lab.attach(target.pid, "--fast")
    with frozen(version, target.pid):
        profiler.interrupt()
        assert "restore" not in profiler.err
    assert "no gate" in lab.run(ALLOCBPF, "restore", "-p", target.pid)
    assert code_of(target.pid) == original and target.popen.poll() is None
