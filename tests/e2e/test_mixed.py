"""A program that leaves, suspends and interrupts its allocator in every way runs as if untraced."""

import os

import pytest
from allocators import preloading
from breadth import core
from harness import BUILT, IN_GUEST
from modes import EVERY_BLOCK, trace_in

SEEDS = range(1, 1 + int(os.environ.get("MIXED_SEEDS", 1)))


def caller_of(stack):
    """libstdc++'s operator new is the first frame of the blocks that it gets from glibc."""
    names = (frame["function"] or "" for frame in stack["frames"])
    return next((name for name in names if not name.startswith("operator new")), "")


def leaked_by(heap, function):
    """A handler's stack passes through other functions that leak, so only its own calls count."""
    stacks = [stack for stack in heap["stacks"] if function in caller_of(stack)]
    return sum(stack["live_bytes"] for stack in stacks), sum(stack["live_count"] for stack in stacks)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("mode, allocator", [
    core((), "glibc", usually="6.1"), core(EVERY_BLOCK, "glibc", usually="6.12"),
    core((), "jemalloc", usually="6.12"), core(EVERY_BLOCK, "jemalloc", usually="6.1"),
    core((), "tcmalloc", usually="6.12"), core(EVERY_BLOCK, "tcmalloc", usually="6.1"),
], ids=lambda value: {(): "exact", EVERY_BLOCK: "fast"}.get(value))
def test_the_same_traced_as_untraced(lab, mode, allocator, seed):
    env = {**preloading(allocator), "ACTS": "14" if IN_GUEST else "60"}
    untraced = lab.run(BUILT / "mixed", "play", seed, env={**env, "NOW": "1"})
    assert "samples itself: 0," in untraced and "is cancelled: 1," in untraced

    target = lab.target("mixed", "play", seed, env=env)
    process = trace_in(mode, lab, target)
    assert target.out == untraced
    leaks = {words[1]: (int(words[2]), int(words[3]))
             for words in map(str.split, untraced.splitlines()) if words[0] == "leaked"}
    assert len(leaks) == 5
    assert {function: leaked_by(process["heap"], function) for function in leaks} == leaks
    assert leaked_by(process["heap"], "stay_busy") == (0, 0)
    assert any("stay_busy" in caller_of(stack) for stack in process["heap"]["stacks"])
    assert process["accuracy"] == "exact"
