"""Sums of live blocks."""

import signal

import pytest
from breadth import core, soak
from bursts import BURSTS, play_in_bursts
from harness import MIB
from modes import in_both_modes, trace_in
from procfs import MemoryWatch
from scenes import FAMILY, assert_family, assert_trading
from views import functions, live, total


@pytest.mark.parametrize("backend", [core("usual"), core("perf", usually="neither")])
def test_every_entry_and_every_failure(lab, backend):
    process = lab.trace(lab.target("heap", "family"), env={"ALLOCBPF_UPROBES": backend})
    assert_family(process)
    assert process["heap"]["live_bytes"] == sum(size for size, _ in FAMILY.values())
    assert process["allocators"] == "glibc malloc"


@pytest.mark.core(usually="neither")
@pytest.mark.preempt
def test_blocks_change_hands_between_threads(lab):
    assert_trading(lab.trace(lab.target("heap", "threads", 64, env={"ROUNDS": "500"})), 64, 500)


def test_200_busy_threads_lose_nothing(lab):
    target = lab.target("heap", "threads", 200, env={"ROUNDS": "3000"})
    assert_trading(lab.trace(target), 200, 3000)


@pytest.mark.covering
@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
@in_both_modes
def test_longjmp_out_of_the_allocator(lab, compiler, mode):
    process = trace_in(mode, lab, lab.target(lab.compile("heap.c", compiler=compiler), "jumps", 200))
    assert live(process["heap"], "from_calloc") == (200 * 156, 200)
    assert process["accuracy"] == "exact"


@in_both_modes
def test_size_limits_are_inclusive(lab, mode):
    heap = trace_in(mode, lab, lab.target("heap", "family"), "-z", "111", "-Z", "222")["heap"]
    assert heap["live_bytes"] == 11100 + 156 + 222
    assert total(heap, "then_freed", "total_count") == 222 - 111 + 1


@pytest.mark.parametrize("killed", [False, True])
def test_older_leaves_out_young_blocks(lab, killed):
    target = lab.target("heap", "ages")
    profiler = lab.attach(target.pid, "-o", "1500")
    target.play()
    if killed:
        target.signal(signal.SIGKILL)
    heap = profiler.final(interrupt=not killed)["processes"][0]["heap"]
    assert (heap["live_bytes"], heap["total_bytes"]) == (156, 156 + 111)


@pytest.mark.parametrize("key, first", [
    ("live", "from_large_malloc"), soak("size", "from_large_malloc"), ("count", "from_malloc")])
def test_sort_and_top(lab, key, first):
    heap = lab.trace(lab.target("heap", "family"), "--sort", key, "-T", "1")["heap"]
    assert [functions(stack)[0] for stack in heap["stacks"]] == [first]
    assert heap["live_count"] == sum(count for _, count in FAMILY.values())


def test_sort_by_total(lab):
    heap = lab.trace(lab.target("heap", "family"), "--sort", "total", "-T", "2")["heap"]
    assert [functions(stack)[0] for stack in heap["stacks"]] == ["from_large_malloc", "then_freed"]


def test_sample_rate_scales_up(lab):
    process = lab.trace(lab.target("heap", "leak", 200000), "-s", "10")
    assert (process["accuracy"], process["pages"]["accuracy"]) == ("sampled", "exact")
    assert process["heap"]["live_count"] == pytest.approx(200000, rel=0.04)  # six sigma


def test_show_allocs_and_trace_agree(lab):
    target = lab.target("heap", "leak", 5)
    profiler = lab.attach(target.pid, "-a", "-t")
    target.play()
    [stack] = profiler.final()["processes"][0]["heap"]["stacks"]
    assert len(stack["blocks"]) == 5
    for block in stack["blocks"]:
        assert f"pid {target.pid} alloc {block['address']:#x} size 111\n" in profiler.err


@pytest.mark.parametrize("stacks_live", [0, soak(1)])
def test_late_leak_ranks_first_in_full_tables(lab, stacks_live):
    target = lab.target("heap", "flood", stacks_live, env=BURSTS)
    profiler = lab.attach(target.pid, "--max-memory", "32M", "-i", "1", "--sort", "live")
    memory = MemoryWatch(profiler)
    play_in_bursts(target, profiler)
    process = profiler.final()["processes"][0]
    heap = process["heap"]
    assert functions(heap["stacks"][0])[0] == "late_leak"
    assert live(heap, "late_leak") == (4000 * 50000, 4000)
    assert live(heap, "from_malloc")[1] == pytest.approx(600000, rel=0.03)
    assert heap["total_count"] == 32768 + 600000 + 4000
    assert sum(stack["live_bytes"] for stack in heap["stacks"]) == heap["live_bytes"]
    assert process["accuracy"] == "sampled"
    assert process["lost"]["folded_stacks" if stacks_live else "evicted_stacks"] > 0
    assert sum(stack["other"] for stack in heap["stacks"]) == 1
    assert memory.peak <= 32 * MIB


def test_ten_times_the_events_take_no_more_memory(lab):
    def peak(pairs):
        target = lab.target("heap", "churn", pairs, env=BURSTS)
        profiler = lab.attach(target.pid)
        memory = MemoryWatch(profiler)
        play_in_bursts(target, profiler)
        report = profiler.final()
        assert report["processes"][0]["heap"]["total_count"] == pairs
        assert memory.peak <= 100 * MIB
        return report["own_memory_bytes"]

    assert peak(1000000) <= peak(100000) + MIB // 4


def test_a_stopped_profiler_says_lossy(lab):
    target = lab.target("heap", "churn", 300000)
    profiler = lab.attach(target.pid, "--max-memory", "32M")
    profiler.signal(signal.SIGSTOP)
    target.play()
    target.signal(signal.SIGKILL)
    target.wait()
    profiler.signal(signal.SIGCONT)
    report = profiler.final(interrupt=False)
    assert report["processes"][0]["accuracy"] == "lossy"
    assert report["lost"]["events"] > 0
    assert report["processes"][0]["ended"] == {"reason": "signal", "signal": 9}


def test_costly_probes_are_mentioned_once(lab):
    target = lab.target("heap", "churn", 1000000)
    profiler = lab.attach(target.pid)
    target.play()
    assert profiler.final()["processes"][0]["probe_seconds"] > 0
    assert profiler.err.count("the probes slow") == 1 and "--view pages" in profiler.err
