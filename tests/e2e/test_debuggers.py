"""A debugger and allocbpf on one process.

A debugger that puts its breakpoint on one of ours takes that for the program's own byte, and puts it back
when it leaves, when there may be no probe behind it any more."""

import re

import pytest
from allocators import PRELOADED, preloading
from harness import wait_until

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
    *((name, ()) for name in ("glibc", *PRELOADED)),
    ("unoptimised", ("g++", "-O0")), ("clang", ("clang++",))],
    ids=lambda value: value if isinstance(value, str) else "")
def test_no_probe_is_where_gdb_breaks(lab, allocator, flags):
    program = lab.compile("wrappers.cpp", "-fno-builtin", *flags[1:], compiler=flags[0]) if flags else "heap"
    target = lab.target(program, "work" if flags else "leak", env=preloading(allocator))
    stops = stops_of(lab, target.pid, "-readnever")
    if allocator not in PRELOADED:
        stops.update(stops_of(lab, target.pid))
    lab.attach(target.pid)
    assert len(stops) >= 8
    assert [place for address, place in stops.items() if byte_at(target.pid, address) == BREAKPOINT] == []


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
