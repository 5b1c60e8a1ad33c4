"""A gated allocator is unloaded, and something else takes its place."""

import os
import re
import shutil
import signal

import pytest
from harness import wait_until
from modes import EVERY_BLOCK
from procfs import maps_of
from views import total

BREAKPOINT = 0xcc


def attach_to_allocator(lab, *scene, flags=()):
    lab.compile("small_allocator.c", "-shared", "-fPIC", name="first.so")
    target = lab.target(lab.compile("unloading.c"), *scene)
    return target, lab.attach(target.pid, *EVERY_BLOCK, *flags)


def replace_allocator(lab, *scene):
    target, profiler = attach_to_allocator(lab, *scene)
    target.play("replaced")
    return target, profiler


@pytest.mark.parametrize("is_copy", [0, 1])
def test_data_in_its_place_is_left_alone(lab, is_copy):
    target, profiler = replace_allocator(lab, "data", is_copy)
    profiler.final()
    target.play()


def test_another_library_in_its_place_keeps_its_headers(lab):
    # It is laid out like the allocator, so that it fills the same hole.
    (lab.folder / "hide.map").write_text("{ local: *; };")
    hidden = lab.compile("small_allocator.c", "-shared", "-fPIC", "-s", "-Wl,--version-script=hide.map",
                         name="second.so")
    shutil.copy(hidden, lab.folder / "third.so")
    target, profiler = replace_allocator(lab, "other-library")
    profiler.report_now()
    profiler.report_now()
    target.play()


def has_jumps(pid):
    *numbers, path = re.search(r"^(\w+)-(\w+) r-xp (\w+) .* (/.*first.so)", maps_of(pid), re.M).groups()
    start, end, offset = (int(number, 16) for number in numbers)
    with open(f"/proc/{pid}/mem", "rb", 0) as memory, open(path, "rb") as file:
        pairs = zip(os.pread(memory.fileno(), end - start, start),
                    os.pread(file.fileno(), end - start, offset))
    return any(byte not in (original, BREAKPOINT) for byte, original in pairs)


@pytest.mark.covering
@pytest.mark.parametrize("flags", [(), ("--view", "heap")], ids=["all", "heap"])
@pytest.mark.parametrize("moves", [0, 1])
def test_it_is_gated_again_when_it_is_reloaded_unseen(lab, moves, flags):
    target, profiler = attach_to_allocator(lab, "reload", moves, flags=flags)
    profiler.signal(signal.SIGSTOP)
    target.play("replaced")
    assert not has_jumps(target.pid)
    profiler.signal(signal.SIGCONT)
    wait_until(lambda: has_jumps(target.pid), "new jumps")
    profiler.report_now()
    target.play()
    process = profiler.final()["processes"][0]
    blocks = total(process["heap"], "fill", "total_count")
    assert (blocks, process["accuracy"]) == (30, "lossy"), profiler.err
    assert "another tool" not in profiler.err


def test_unwinders_are_led_to_the_gate_after_any_number_of_reloads(lab):
    """Each reload changes five words, so this is more than there are notes for."""
    target, profiler = attach_to_allocator(lab, "reload-often", 110)
    target.play()
    profiler.final()
    assert "allocbpf-gate" in maps_of(target.pid) and not has_jumps(target.pid)
