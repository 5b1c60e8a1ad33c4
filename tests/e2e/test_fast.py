"""--fast gives the right figures. With FAST_LONG=1, the statistics take all their runs."""

import math
import os
import re
import signal
import statistics

import pytest
from allocators import PRELOADED, prefixed_jemalloc, preloading
from breadth import core, soak
from containers import contain
from harness import ALLOCBPF, BUILT, MIB, wait_until
from jvms import assert_java_scenes, java_command
from modes import EVERY_BLOCK, LONG, as_exact, trace_each_in, trace_in
from procfs import links_of
from scenes import FAMILY, NESTING_WAYS, assert_family, assert_operators, assert_trading
from views import assert_whole, functions, live, through, total

NEXT = {"NEXT": str(BUILT / "heap")}


def trace_all(lab, target, *flags, **more):
    return trace_in(EVERY_BLOCK, lab, target, *flags, **more)


@pytest.mark.parametrize("backend", [core("usual", usually="neither"), "perf"])
def test_every_entry_and_every_failure(lab, backend):
    process = trace_all(lab, lab.target("heap", "family"), env={"ALLOCBPF_UPROBES": backend})
    assert_family(process)
    assert process["heap"]["live_bytes"] == sum(size for size, _ in FAMILY.values())
    assert_whole(process["pages"], "family", "main")
    assert through(process["pages"], "family") == process["pages"]["stacks"], "the gate's own mappings"


def test_other_allocators(lab):
    targets = {name: lab.target("heap", "family", env=preloading(name)) for name in PRELOADED}
    for _, process in trace_each_in(EVERY_BLOCK, lab, targets):
        assert_family(process)


def test_other_allocators_operators(lab):
    targets = {name: lab.target("operators", "all", env={
        **preloading(name), "NO_THROWS" if name == "mimalloc" else "HANDLER": "1"}) for name in PRELOADED}
    for _, process in trace_each_in(EVERY_BLOCK, lab, targets, "-z", "78"):
        assert_operators(process)


def test_libstdcxx_operators_linked_in_beside_jemalloc(lab):
    program = lab.compile("operators.cpp", prefixed_jemalloc(lab, ""), "-lm", "-static-libstdc++")
    assert_operators(trace_all(lab, lab.target(program, "all")))


def test_blocks_change_hands_between_threads(lab):
    assert_trading(trace_all(lab, lab.target("heap", "threads", 64, env={"ROUNDS": "500"})), 64, 500)


def test_the_gate_keeps_track_of_many_samples(lab):
    heap = trace_all(lab, lab.target("gated", "hoard", 100000))["heap"]
    assert (live(heap, "hoard"), total(heap, "hoard", "total_count")) == ((24, 1), 100001)


def test_an_entry_that_calls_another_gives_a_block_one_chance(lab):
    programs = {**dict.fromkeys(["glibc", *PRELOADED], "gated"),
                "musl": lab.compile("gated.c", compiler="musl-gcc")}
    targets = {name: lab.target(programs[name], "nest", 200000, env=preloading(name)) for name in programs}
    for _, process in lab.trace_each(targets, "--fast", "--sample=4096"):
        # At least 780 samples of each, so a quarter is seven standard deviations.
        for way in NESTING_WAYS:
            assert total(process["heap"], way, "total_count") == pytest.approx(200000, rel=0.25), way
        assert process["heap"]["live_count"] == 0


@pytest.mark.parametrize("inner", ["glibc", "jemalloc"])
def test_a_programs_own_operator_new_gives_a_block_one_chance(lab, inner):
    libraries = [prefixed_jemalloc(lab, ""), "-lm"] if inner == "jemalloc" else []
    program = lab.compile("own_new.cpp", *libraries)
    heap = trace_all(lab, lab.target(program, "leak", 100))["heap"]
    assert (live(heap, "leaky")[1], live(heap, "balanced")) == (100, (0, 0))
    assert total(heap, "balanced", "total_count") >= 100
    assert inner == "glibc" or live(heap, "leaky") == (100000, 100), "the program's own size"
    heap = lab.trace(lab.target(program, "leak", 50000), "--fast", "--sample=32K")["heap"]
    # 1,500 samples, so a fifth is seven standard deviations.
    assert (live(heap, "leaky")[1], live(heap, "balanced")) == (pytest.approx(50000, rel=0.2), (0, 0))


@pytest.mark.covering
@pytest.mark.parametrize("threads", [64, 1])
@pytest.mark.parametrize("mode", ["--fast", "--sample"])
def test_estimates_are_unbiased_and_know_their_error(lab, threads, mode):
    """The leak is spread evenly over many stacks, so that one run has that many intervals to judge."""
    truth, stacks, runs = 65536 * 1000, 128, 30 if LONG else 1
    deviation = math.sqrt(16384 / truth)
    ratios, covered = [], 0
    for _ in range(runs):
        leaks = through(lab.trace(lab.target("gated", "leak", threads), mode, "--sample=16K")["heap"], "leak")
        assert len(leaks) == stacks
        error = math.hypot(*(leak["live_bytes_error"] for leak in leaks))
        assert error == pytest.approx(1.96 * deviation * truth, rel=0.15)
        ratios.append(sum(leak["live_bytes"] for leak in leaks) / truth)
        covered += sum(abs(leak["live_bytes"] - truth / stacks) <= leak["live_bytes_error"] for leak in leaks)
    print(f"{statistics.mean(ratios):.4f} of the truth; {covered} of {runs * stacks} intervals cover it")
    assert statistics.mean(ratios) == pytest.approx(1, abs=6 * deviation / math.sqrt(runs))
    # With about 31 samples each, 94% should. Chance alone gives under 80% less than once in a million runs.
    assert covered >= 0.8 * runs * stacks


@pytest.mark.parametrize("name", ["glibc", "jemalloc"])
def test_a_walk_gets_through_the_gate(lab, name):
    target = lab.target("gated", "mapping", env=preloading(name))
    process = lab.trace(target, "--fast")
    assert live(process["heap"], "grow_by_mapping") == (128 * MIB, 2)
    assert live(process["pages"], "grow_by_mapping")[0] >= 128 * MIB
    assert_whole(process["pages"], "grow_by_mapping", "main")
    assert all(os.path.exists(frame["module"])
               for stack in process["pages"]["stacks"] for frame in stack["frames"])


def test_a_jvm(lab):
    target = lab.target(*java_command(lab, 17, "all"))
    assert_java_scenes(trace_all(lab, target))


def test_a_container(lab):
    outer, pid = contain(lab, "heap", "family")
    profiler = lab.attach(pid, *EVERY_BLOCK)
    outer.play()
    assert_family(as_exact(profiler.final()["processes"][0]))


def test_children_are_not_the_parent(lab):
    target = lab.target("life", "forks", env=NEXT)
    profiler = lab.attach(target.pid, *EVERY_BLOCK)
    target.play(count=2)
    heap = as_exact(profiler.final()["processes"][0])["heap"]
    assert (live(heap, "in_parent"), live(heap, "in_child")) == ((2000, 2), (0, 0))


@pytest.mark.parametrize("from_thread", [soak(0), 1])
def test_each_image_gets_a_gate(lab, from_thread):
    target = lab.target("life", "execs", from_thread, env=NEXT)
    profiler = lab.attach(target.pid, *EVERY_BLOCK, "-i", "0.05")
    target.play("ready", 2)
    wait_until(lambda: re.search('"image":1,"name":"heap",[^{]*"allocators":"', profiler.out), "new gate")
    target.play()
    new, old = profiler.final()["processes"]
    assert live(old["heap"], "before_exec") == (3000, 1)
    assert live(new["heap"], "from_malloc") == (1110, 10)


def test_a_main_thread_that_has_exited(lab):
    target = lab.target("life", "main-has-ended")
    profiler = lab.attach(target.pid, *EVERY_BLOCK)
    target.play()
    assert live(profiler.final()["processes"][0]["heap"], "in_survivor") == (40000, 10)


def test_a_main_thread_that_exits_under_the_gate(lab):
    target = lab.target("life", "main-ends")
    profiler = lab.attach(target.pid, *EVERY_BLOCK)
    before = links_of(profiler.pid)
    target.play("ready", 2)
    wait_until(lambda: (now := links_of(profiler.pid)) - before and before - now, "a new probe")
    target.play()
    assert live(profiler.final()["processes"][0]["heap"], "in_survivor") == (40000, 10)


@pytest.mark.core(usually="6.12")
def test_a_command_and_its_children(lab):
    run = lab.launch(BUILT / "life", "forks", flags=EVERY_BLOCK, env={"NOW": "1", "ALONE": "1", **NEXT})
    parent, forked, spawned = map(as_exact, run.final(interrupt=False)["processes"])
    assert live(parent["heap"], "in_parent") == (2000, 2)
    assert (live(forked["heap"], "in_child"), forked["ended"]["status"]) == ((2000, 1), 3)
    assert live(spawned["heap"], "from_malloc") == (1110, 10)
    assert "gate" not in run.err


@pytest.mark.parametrize("compiler, flags", [("gcc", ("-static",)), ("musl-gcc", ())])
def test_a_command_from_its_first_allocation(lab, compiler, flags):
    program = lab.compile("heap.c", *flags, compiler=compiler)
    run = lab.launch(program, "family", flags=EVERY_BLOCK, env={"NOW": "1"})
    assert_family(as_exact(run.final(interrupt=False)["processes"][0]))


def test_a_command_is_left_as_it_was(lab):
    run = lab.launch(BUILT / "storm", 4, flags=("--fast",))
    run.expect("ready")
    pid = run.command_pid()
    run.signal(signal.SIGTERM)
    run.wait()
    try:
        assert "gate" not in run.err and "no gate" in lab.run(ALLOCBPF, "restore", "-p", pid)
    finally:
        run.send()
    wait_until(lambda: "\ndone\n" in run.out, "end of the storm")


def test_a_killed_target_has_its_figures(lab):
    target = lab.target("heap", "leak", 10)
    profiler = lab.attach(target.pid, *EVERY_BLOCK)
    target.play()
    target.signal(signal.SIGKILL)
    heap = as_exact(profiler.final(interrupt=False)["processes"][0])["heap"]
    assert functions(heap["stacks"][0])[0] == "from_malloc" and heap["live_bytes"] == 1110
    assert profiler.err.count("\n") == 1
