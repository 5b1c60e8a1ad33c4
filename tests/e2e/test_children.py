"""Children that a target forks, and that are not traced: they inherit its probes, and lose them again."""

import os
import signal

import pytest
from breadth import core
from harness import wait_until
from modes import EVERY_BLOCK
from procfs import child_named, has_ended, has_patched_libc
from views import live

PERF = {"ALLOCBPF_UPROBES": "perf"}
WAYS = [core((), None, id="exact"), pytest.param((), PERF, id="perf"),
        core(EVERY_BLOCK, None, id="fast", usually="neither")]


def fork(target, count):
    target.play()
    target.expect("child", count)
    return [int(line.split()[1]) for line in target.out.splitlines() if line.startswith("child")]


def assert_parent_had_no_gap(target, profiler, count=1):
    assert has_patched_libc(target.pid)
    target.play("again")
    [process] = profiler.final()["processes"]
    assert process["accuracy"] in ("exact", "sampled") and profiler.err.count("\n") == 1
    assert live(process["heap"], "in_parent") == (100 * count, count)


@pytest.mark.parametrize("mode, env", WAYS)
def test_descendants_get_their_own_code_back(lab, mode, env):
    target = lab.target("forking", "family")
    profiler = lab.attach(target.pid, *mode, env=env)
    children = fork(target, 3)
    wait_until(lambda: not any(map(has_patched_libc, children)), "cleaning of the children")
    assert_parent_had_no_gap(target, profiler)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_gate_is_left_in_a_child_at_the_end(lab, number):
    target = lab.target("forking", "family")
    profiler = lab.attach(target.pid, "--fast")
    guard = child_named(profiler.pid, "allocbpf-guard")
    assert has_patched_libc(target.pid)
    children = fork(target, 3)
    profiler.signal(number)
    profiler.wait()
    if number == signal.SIGKILL:
        wait_until(lambda: has_ended(guard), "end of the guard")
    assert not any(map(has_patched_libc, children))


def test_a_child_in_its_parents_memory_is_left_alone(lab):
    target = lab.target("forking", "sharer")
    profiler = lab.attach(target.pid)
    [child] = fork(target, 1)
    wait_until(lambda: not has_patched_libc(child), "cleaning of the child")
    assert_parent_had_no_gap(target, profiler)


def test_a_fork_server_has_no_gap(lab):
    target = lab.target("forking", "brief-children", 300)
    profiler = lab.attach(target.pid)
    target.play()
    assert_parent_had_no_gap(target, profiler, 301)


def test_a_child_that_another_allocbpf_traces_keeps_its_probes(lab):
    target = lab.target("forking", "family")
    guard = child_named(lab.attach(target.pid).pid, "allocbpf-guard")
    os.kill(guard, signal.SIGSTOP)
    traced, *others = fork(target, 3)
    lab.attach(traced)
    os.kill(guard, signal.SIGCONT)
    wait_until(lambda: not any(map(has_patched_libc, others)), "cleaning of the other children")
    assert has_patched_libc(traced)
