"""A debugger and allocbpf on one process.

A debugger that puts its breakpoint on one of ours takes that for the program's own byte, and puts it back
when it leaves, when there may be no probe behind it any more."""

import re
import signal

import pytest
from allocators import PRELOADED, preloading
from breadth import soak
from harness import BUILT, wait_until
from modes import EVERY_BLOCK
from procfs import child_named, code_of, code_spans, has_ended, has_patched, maps_of

ENTRIES = ("malloc calloc realloc free memalign aligned_alloc posix_memalign valloc pvalloc _Znwm _Znam "
           "_ZnwmRKSt9nothrow_t _ZnwmSt11align_val_t _ZdlPv _ZdlPvm mallocx rallocx sdallocx tc_malloc "
           "mi_malloc mi_reallocarray mi_heap_malloc scalable_malloc scalable_free").split()
GDB = ("gdb", "-q", "-nx", "-iex", "set debuginfod enabled off")
BREAKPOINT = 0xcc


def byte_at(pid, address):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(address)
        return memory.read(1)[0]


def stops_of(lab, pid, *options):
    commands = [word for entry in ENTRIES for word in ("-ex", f"break {entry}")]
    listing = lab.run(*GDB, *options, "-batch", "-p", pid, *commands, "-ex", "info breakpoints")
    return {int(address, 16): place for address, place in re.findall(r" y +0x(\w+) +(.*)", listing)}


@pytest.mark.parametrize("allocator, flags", [
    ("glibc", ()), ("jemalloc", ()), *(soak(name, ()) for name in PRELOADED if name != "jemalloc"),
    ("unoptimised", ("g++", "-O0")), ("clang", ("clang++",))],
    ids=lambda value: value if isinstance(value, str) else "")
def test_no_probe_is_where_gdb_breaks(lab, allocator, flags):
    program = lab.compile("wrappers.cpp", "-fno-builtin", *flags[1:], compiler=flags[0]) if flags else "heap"
    target = lab.target(program, "work" if flags else "leak", env=preloading(allocator))
    stops = stops_of(lab, target.pid, "-readnever")
    if allocator not in PRELOADED:
        stops.update(stops_of(lab, target.pid))
    original = code_of(target.pid)
    lab.attach(target.pid)
    assert len(stops) >= 8 and code_of(target.pid) != original
    assert [place for address, place in stops.items() if byte_at(target.pid, address) == BREAKPOINT] == []


def test_one_breakpoint_that_is_written_over_is_noticed(lab):
    """It shares its page with others, which stay."""
    target = lab.target("heap", "family")
    original = code_of(target.pid)
    addresses = [address for start, size in code_spans(target.pid) for address in range(start, start + size)]
    profiler = lab.attach(target.pid)
    sites = [(address, old) for address, old, new in zip(addresses, original, code_of(target.pid))
             if old != new]
    address, byte = sites[len(sites) // 2]
    assert sites[len(sites) // 2 - 1][0] // 4096 == address // 4096 == sites[len(sites) // 2 + 1][0] // 4096
    with open(f"/proc/{target.pid}/mem", "r+b", buffering=0) as memory:
        memory.seek(address)
        memory.write(bytes([byte]))
    wait_until(lambda: "lost breakpoints from the code of" in profiler.err, "warning")
    wait_until(lambda: byte_at(target.pid, address) == BREAKPOINT, "new probe")
    assert profiler.final()["processes"][0]["accuracy"] == "lossy"


def test_gdb_outlasts_the_trace(lab):
    target = lab.target("heap", "family")
    profiler = lab.attach(target.pid)
    debugger = lab.start(*GDB, "-p", target.pid, "-ex", "break calloc", "-ex", "continue")
    wait_until(lambda: "Continuing" in debugger.out, "breakpoint")
    profiler.final()
    target.send()
    wait_until(lambda: re.search(r"Breakpoint 1(\.\d)?, ", debugger.out), "stop in calloc")
    debugger.send("detach\nquit\n")
    assert debugger.wait() == 0
    target.expect("done")
    target.send()
    assert target.wait() == 0


def first_change(lab, target, *flags):
    """Starts a trace. Returns it, and the address of the first byte that it changes in malloc."""
    start = int(re.search(r"^(\w+)-.*/movable.so$", maps_of(target.pid), re.M)[1], 16)
    entry = start + int(re.search(r"(\w+) T malloc", lab.run("nm", BUILT / "movable.so"))[1], 16)
    before = [byte_at(target.pid, entry + i) for i in range(32)]
    profiler = lab.attach(target.pid, *flags)
    return profiler, next(at for at, byte in enumerate(before, entry) if byte_at(target.pid, at) != byte)


def order(debugger, command):
    count = debugger.out.count("<ok>")
    debugger.send(f"{command}\necho <ok>\\n\n")
    wait_until(lambda: debugger.out.count("<ok>") > count, command)


@pytest.mark.parametrize("is_inserted, number, flags", [
    (True, signal.SIGINT, ()), (True, signal.SIGKILL, ()), (False, signal.SIGINT, ()),
    (True, signal.SIGINT, EVERY_BLOCK),
], ids=["inserted", "killed", "only-set", "fast"])
def test_a_breakpoint_on_a_probe_outlasts_the_trace(lab, request, is_inserted, number, flags):
    target = lab.target("moving", "nothing", env={"LD_PRELOAD": str(BUILT / "movable.so")})
    profiler, site = first_change(lab, target, *flags)
    guard = child_named(profiler.pid, "allocbpf-guard")
    debugger = lab.start(*GDB, "-readnever", "-p", target.pid)
    request.addfinalizer(debugger.popen.kill)  # or it would keep the target from being collected
    order(debugger, f"set breakpoint always-inserted {'on' if is_inserted else 'off'}")
    order(debugger, f"break *{site}")
    profiler.signal(number)
    profiler.wait()
    if not is_inserted:
        order(debugger, "ignore 1 1000")
        debugger.send("continue\n")
        target.play()
        target.signal(signal.SIGINT)
    order(debugger, "detach")
    wait_until(lambda: has_ended(guard), "end of the guard")
    assert flags or not has_patched(target.pid, "movable.so")
    if is_inserted:
        target.play()
    target.play("again")
    target.send()
    assert target.wait() == 0
