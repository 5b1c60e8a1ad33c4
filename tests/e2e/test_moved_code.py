"""Targets that copy, move or rewrite code that has our breakpoints or jumps in it."""

import os
import signal
from pathlib import Path
import time

import pytest
from breadth import core, soak
from harness import ALLOCBPF, BUILT, FINAL_JSON, wait_until
from modes import EVERY_BLOCK
from procfs import child_named, fd_infos, has_ended, has_patched, state_of
from views import assert_whole, live, through

MOVABLE = {"LD_PRELOAD": str(BUILT / "movable.so")}
WARNING = "so calls to it may pass no probe"
# Such a kernel formats a cgroup's path for each event of the tracepoint that holds a thread at a breakpoint.
LOOKUPS_ARE_COSTLY = b"__data_loc_memcg_path" in Path("/sys/kernel/btf/vmlinux").read_bytes()


def finish(target):
    target.play("again")
    target.send()
    assert target.wait() == 0, "the target was harmed"


def trace(lab, way, *flags, env=None, **switches):
    """Returns the target's entry in the report, and what allocbpf has warned of."""
    target = lab.target("moving", way, env={**(env or {}), **{name.upper(): "1" for name in switches}})
    profiler = lab.attach(target.pid, *flags)
    target.play()
    assert state_of(target.pid) in (("S", 0), ("R", 0))
    process = profiler.final()["processes"][0]
    finish(target)
    return process, profiler.err


def assert_lossy(process, warnings):
    assert process["accuracy"] == "lossy" and process["lost"]["coverage"] and WARNING in warnings


@pytest.mark.parametrize("way", [core("remap"), "copy-back", "memory-file", "sealed-file", "from-disk",
                                 "writable"])
def test_the_c_library_is_moved(lab, way):
    process, warnings = trace(lab, way, traps=True)
    assert_lossy(process, warnings)
    assert live(process["heap"], "before") == (1000, 1)


@pytest.mark.parametrize("way", ["remap", soak("memory-file"), "elsewhere", "there-and-back", "writable"])
def test_a_gated_c_library_is_moved(lab, way):
    assert_lossy(*trace(lab, way, *EVERY_BLOCK, trampolines=True))


@pytest.mark.parametrize("way", [
    "elsewhere", "copy-back-writable", "two-views", core("hook", usually="neither"),
    pytest.param("elsewhere-writable", marks=[pytest.mark.core(usually="neither"), pytest.mark.preempt]),
])
def test_a_copy_is_run(lab, way):
    assert_lossy(*trace(lab, way, env=MOVABLE, traps=True))


@pytest.mark.skipif(LOOKUPS_ARE_COSTLY, reason="this kernel raises the signal, and so unblocks it")
@pytest.mark.parametrize("way", ["elsewhere-writable", soak("copy-back-writable"), soak("two-views")])
def test_a_copy_is_run_with_sigtrap_blocked(lab, way):
    assert_lossy(*trace(lab, way, env=MOVABLE, traps=True, blocked=True))


@pytest.mark.core(usually="6.1")
def test_lookups_are_watched_only_while_that_is_needed_and_cheap(lab):
    target = lab.target("moving", "open-for-a-while", env=MOVABLE)
    guard = child_named(lab.attach(target.pid).pid, "allocbpf-guard")

    def watches(tracepoint):
        return tracepoint in "".join(fd_infos(guard))

    assert watches("signal_generate") and not watches("mmap_lock")
    target.play("open")
    if LOOKUPS_ARE_COSTLY:
        assert not watches("mmap_lock")
    else:
        wait_until(lambda: watches("mmap_lock"), "watch")
    target.play()
    wait_until(lambda: not watches("mmap_lock"), "end of the watch")


@pytest.mark.parametrize("way", ["elsewhere-writable", soak("hook"), "remap"])
def test_calls_that_touch_no_probes_leave_time_for_the_holds_that_are_needed(lab, way):
    assert_lossy(*trace(lab, way, env=MOVABLE, toggle=True))


def test_a_copy_is_run_on_all_cpus_at_once(lab):
    assert_lossy(*trace(lab, "elsewhere-writable", env=MOVABLE, traps=True, threads=True, crowd=True))


@pytest.mark.parametrize("way, switches", [
    core("elsewhere-writable", {}, usually="6.12"), soak("two-views", {}),
    ("elsewhere-writable", {"threads": True, "crowd": True}),
])
def test_a_copy_of_a_gates_jump_is_run(lab, way, switches):
    assert_lossy(*trace(lab, way, *EVERY_BLOCK, env=MOVABLE, **switches))


def test_a_gated_target_gets_the_signal_for_a_wild_jump_of_its_own(lab):
    target = lab.target("moving", "wild-jump", env=MOVABLE)
    lab.attach(target.pid, *EVERY_BLOCK)
    target.send()
    assert target.wait() == -signal.SIGSEGV


def test_a_hook_is_taken_off_after_allocbpf_has_ended(lab):
    target = lab.target("moving", "hook-and-unhook", env=MOVABLE)
    profiler = lab.attach(target.pid)
    target.play("hooked")
    profiler.final()
    target.play()
    finish(target)


@pytest.mark.guest
@pytest.mark.parametrize("when", [
    core("before the trace", usually="6.1"), core("once it is traced", usually="6.12"),
    core("before it is found", usually="6.12"),
])
def test_a_hook_under_all(lab, when):
    """Only the first hook meets the shared probes, so each case takes an allocbpf of its own."""
    env = MOVABLE if when == "once it is traced" else {**MOVABLE, "EARLY": "1"}
    bystander = lab.target("moving", "nothing", env=MOVABLE)
    hooker = None if when == "before it is found" else lab.target("moving", "hook", env=env)
    profiler = lab.start(ALLOCBPF, "--all", *FINAL_JSON)
    profiler.expect("allocbpf: tracing", stream="err")
    if not hooker:
        profiler.signal(signal.SIGSTOP)
        hooker = lab.start(BUILT / "moving", "hook", env=env)
        wait_until(lambda: state_of(hooker.pid)[1] or hooker.out or has_ended(hooker.pid), "hold")
        profiler.signal(signal.SIGCONT)
        hooker.expect("ready")
    hooker.play()
    wait_until(lambda: "probes of its own" in profiler.err, "warning")
    wait_until(lambda: has_patched(bystander.pid, "movable.so"), "new probes")
    profiler.report_now()
    bystander.play()
    [process] = [each for each in profiler.final()["processes"] if each["pid"] == bystander.pid]
    assert live(process["heap"], "after") == (2000, 1)
    finish(hooker)
    finish(bystander)


def test_a_hook_keeps_the_bytes_that_look_like_our_breakpoints(lab):
    assert_lossy(*trace(lab, "hook-like-breakpoints", env=MOVABLE))


def test_a_files_bytes_are_not_written_to_a_later_image_that_never_maps_it(lab):
    target = lab.target("moving", "exec-with-copy", env=MOVABLE)
    lab.attach(target.pid)
    target.play("ready", 2)
    target.play()
    finish(target)


def test_a_copy_is_repaired_after_its_file_has_been_unmapped(lab):
    target = lab.target("moving", "unmap-original", env={**MOVABLE, "LD_BIND_NOW": "1"})
    lab.attach(target.pid)
    target.play()
    assert "movable.so" not in Path(f"/proc/{target.pid}/maps").read_text()


@pytest.mark.parametrize("way", ["remap", "elsewhere"])
def test_other_threads_allocate_meanwhile(lab, way):
    assert_lossy(*trace(lab, way, env=MOVABLE, threads=True))


@pytest.mark.core(usually="6.1")
@pytest.mark.guest
def test_a_copy_in_hugetlb_pages(lab):
    Path("/proc/sys/vm/nr_hugepages").write_text("4")
    assert_lossy(*trace(lab, "huge-file", env=MOVABLE))


@pytest.mark.parametrize("way", ["nothing", "there-and-back"])
def test_probes_that_stay_in_their_file_stay_exact(lab, way):
    process, warnings = trace(lab, way, env=MOVABLE, traps=True)
    assert process["accuracy"] == "exact" and WARNING not in warnings
    assert live(process["heap"], "after") == (2000, 1)


def test_a_file_whose_code_was_moved_does_not_count_as_unloaded(lab):
    target = lab.target("moving", "there-and-back", env=MOVABLE)
    profiler = lab.attach(target.pid)
    target.play()
    profiler.report_now()
    time.sleep(1.5)  # allocbpf looks for unloaded files at least once a second
    target.play("again")
    process = profiler.final()["processes"][0]
    assert process["accuracy"] == "exact" and live(process["heap"], "after") == (4000, 2)


def test_pages_with_breakpoints_are_discarded(lab):
    assert_lossy(*trace(lab, "discard"))


def test_pages_are_discarded_just_before_the_exit(lab):
    target = lab.target("moving", "discard-and-exit")
    profiler = lab.attach(target.pid)
    target.send()
    assert target.wait() == 0
    assert_lossy(profiler.final(interrupt=False)["processes"][0], profiler.err)


@pytest.mark.parametrize("way", ["writable", "discard"])
def test_code_that_has_lost_its_breakpoints_is_probed_again(lab, way):
    target = lab.target("moving", way, env=MOVABLE)
    profiler = lab.attach(target.pid)
    target.play()
    wait_until(lambda: has_patched(target.pid, "movable.so"), "new probes")
    profiler.report_now()
    target.play("again")
    process = profiler.final()["processes"][0]
    assert process["accuracy"] == "lossy" and live(process["heap"], "after")[1] >= 1


@pytest.mark.parametrize("mode", [(), EVERY_BLOCK], ids=["exact", "fast"])
def test_an_allocator_that_was_moved_before_attaching(lab, mode):
    assert_lossy(*trace(lab, "remap", *mode, early=True))


@pytest.mark.parametrize("way, flags", [
    ("remap", ()), soak("elsewhere-writable", ()), ("hook", ()), ("elsewhere-writable", EVERY_BLOCK),
])
def test_a_command_moves_its_code(lab, way, flags):
    profiler = lab.launch("env", "NOW=1", "TRAPS=1", f"LD_PRELOAD={MOVABLE['LD_PRELOAD']}",
                          BUILT / "moving", way, flags=flags)
    [process] = [each for each in profiler.final(interrupt=False)["processes"] if each["name"] == "moving"]
    assert_lossy(process, profiler.err)


@pytest.mark.parametrize("way, number", [
    soak("remap", signal.SIGSTOP), ("elsewhere-writable", signal.SIGSTOP),
    ("remap", signal.SIGINT), ("elsewhere-writable", signal.SIGKILL), soak("remap", signal.SIGKILL),
])
def test_allocbpf_stops_or_ends_before_the_copy_runs(lab, way, number):
    target = lab.target("moving", way, env={**MOVABLE, "PAUSE": "1"})
    profiler = lab.attach(target.pid)
    guard = child_named(profiler.pid, "allocbpf-guard")
    target.play("copied")
    profiler.signal(number)
    if number == signal.SIGSTOP:
        wait_until(lambda: state_of(profiler.pid)[0] == "T", "stop")
    else:
        wait_until(lambda: has_ended(guard), "end of the guard")
    target.play()
    finish(target)


def test_a_child_moves_a_copy_that_it_has_inherited(lab):
    target = lab.target("moving", "remap", env={"FORK": "1", "PAUSE": "1"})
    lab.attach(target.pid)
    target.play("copied")
    child = child_named(target.pid, "moving")
    wait_until(lambda: not has_patched(child, "libc.so.6"), "cleaning of the child")
    target.play()
    finish(target)


def test_the_probes_go_if_the_guard_is_killed(lab):
    target = lab.target("moving", "remap")
    profiler = lab.attach(target.pid)
    os.kill(child_named(profiler.pid, "allocbpf-guard"), signal.SIGKILL)
    wait_until(lambda: not has_patched(target.pid, "libc.so.6"), "removal of the probes")
    target.play()
    assert profiler.final()["processes"][0]["accuracy"] == "lossy" and "guard has been killed" in profiler.err
    finish(target)


@pytest.mark.parametrize("way, switches", [
    ("remap", {}), ("remap", {"early": True}), ("memory-file", {}), ("caller-elsewhere", {}),
])
def test_frames_in_moved_code_keep_their_names_and_lines(lab, way, switches):
    process, warnings = trace(lab, way, caller=True, **switches)
    assert process["accuracy"] == "exact" and WARNING not in warnings
    assert live(process["heap"], "after")[1] == 1 + (way == "caller-elsewhere")
    assert_whole(process["heap"], "after", "main")
    for stack in through(process["heap"], "after"):
        assert stack["frames"][0]["file"].endswith("moving.c") and stack["frames"][0]["line"]
