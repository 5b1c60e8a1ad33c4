"""Processes that fork, exec and end, and a profiler that does."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from breadth import core
from bursts import BURSTS, play_in_bursts
from harness import ALLOCBPF, BUILT, FINAL_JSON, LIBRARIES, MIB, wait_until
from procfs import children_of, code_of, fd_infos, has_ended, links_of, open_files
from views import assert_whole, live

BPFTOOL = "/usr/sbin/bpftool"
TRACEPOINTS = 5
NEXT = {"NEXT": str(BUILT / "heap")}


def dump_of(lab, profiler, name):
    """One of allocbpf's BPF maps, as text."""
    numbers = set(re.findall(r"map_id:\t(\d+)", "".join(fd_infos(profiler.pid))))
    number = next(n for n in numbers if f" name {name} " in lab.run(BPFTOOL, "map", "show", "id", n))
    return lab.run(BPFTOOL, "map", "dump", "id", number)


@pytest.mark.core(usually="neither")
def test_a_target_killed_before_the_first_report_has_names(lab):
    target = lab.target("heap", "leak", 10)
    profiler = lab.attach(target.pid, "-i", "1h")
    target.play()
    target.signal(signal.SIGKILL)
    process = profiler.final(interrupt=False)["processes"][0]
    assert process["ended"] == {"reason": "signal", "signal": 9}
    assert live(process["heap"], "from_malloc") == (1110, 10)


@pytest.mark.core(usually="neither")
def test_kill_9_leaves_the_target_as_it_was(lab):
    target = lab.target("heap", "threads", 8, env={"ROUNDS": "100000"})
    original = code_of(target.pid)
    profiler = lab.attach(target.pid)
    helpers = children_of(profiler.pid)
    assert code_of(target.pid) != original and len(helpers) == 2
    target.send()
    wait_until(lambda: len(os.listdir(f"/proc/{target.pid}/task")) > 4, "threads")
    profiler.signal(signal.SIGKILL)
    profiler.wait()
    wait_until(lambda: code_of(target.pid) == original, "removal of the breakpoints")
    wait_until(lambda: all(map(has_ended, helpers)), "end of the helper and the guard")
    target.expect("done")
    target.send()
    assert target.wait() == 0


@pytest.mark.parametrize("kind", ["bpf-map", "eventfd", "pidfd"])
def test_a_descriptor_that_epoll_refuses_is_a_failure(lab, kind):
    library = lab.compile("no_epoll.c", "-shared", "-fPIC", name="no_epoll.so")
    target = lab.target("heap", "leak")
    profiler = lab.start(ALLOCBPF, "-p", target.pid, "-d", "0.1", env={"LD_PRELOAD": library, "REFUSE": kind})
    assert profiler.wait() == 1 and "with epoll: No space left" in profiler.err


def test_a_descriptor_that_epoll_will_not_give_up_does_no_harm(lab):
    library = lab.compile("no_epoll.c", "-shared", "-fPIC", name="no_epoll.so")
    target = lab.target("heap", "leak", 10)
    profiler = lab.attach(target.pid, env={"LD_PRELOAD": library, "REFUSE": "removal"})
    target.play()
    target.send()
    assert live(profiler.final(interrupt=False)["processes"][0]["heap"], "from_malloc") == (1110, 10)
    assert f"cannot stop watching pid {target.pid}" in profiler.err


def test_several_pids_each_have_their_figures(lab):
    first, second = lab.target("heap", "leak", 1), lab.target("heap", "leak", 2)
    profiler = lab.attach(f"{first.pid}\n{second.pid} {first.pid}")
    for target in (first, second):
        target.play()
        target.send()
    processes = profiler.final(interrupt=False)["processes"]
    assert {p["pid"]: p["heap"]["live_count"] for p in processes} == {first.pid: 1, second.pid: 2}
    assert [p["ended"] for p in processes] == [{"reason": "exit", "status": 0}] * 2


def test_two_profilers_on_one_target(lab):
    target = lab.target("pages", "kinds")
    profilers = [lab.attach(target.pid), lab.attach(target.pid, "--view", "pages")]
    target.play()
    for profiler in profilers:
        assert_whole(profiler.final()["processes"][0]["pages"], "aligns", "main")


@pytest.mark.core(usually="6.12")
def test_children_are_not_the_parent(lab):
    target = lab.target("life", "forks", env=NEXT)
    profiler = lab.attach(target.pid)
    target.play(count=2)  # its child says "done" too
    [process] = profiler.final()["processes"]
    assert live(process["heap"], "in_parent") == (2000, 2)
    assert live(process["heap"], "in_child") == (0, 0)


@pytest.mark.parametrize("from_thread", [core(0, usually="neither"), core(1)])
def test_each_image_has_its_own_entry(lab, from_thread):
    target = lab.target("life", "execs", from_thread, env=NEXT)
    profiler = lab.attach(target.pid, "-i", "0.2")
    target.play("ready", 2)
    wait_until(lambda: re.search(r'"image":1,"name":"heap","allocators":"', profiler.out), "probes")
    target.play()
    new, old = profiler.final()["processes"]
    assert (new["image"], new["name"], new["ended"]) == (1, "heap", None)
    assert (old["image"], old["name"], old["ended"]) == (0, "life", {"reason": "exec"})
    assert live(old["heap"], "before_exec") == (3000, 1)
    assert live(new["heap"], "from_malloc") == (1110, 10)
    assert_whole(new["heap"], "from_malloc", "main")


def test_time_untraced_after_exec_is_reported(lab):
    target = lab.target("life", "execs", env={"NEXT": str(lab.compile("heap.c", "-static"))})
    profiler = lab.attach(target.pid, "-i", "0.05")
    target.play("ready", 2)
    wait_until(lambda: '"name":"program","allocators":"' in profiler.out, "probes")
    target.play()
    new, old = profiler.final()["processes"]
    assert new["heap"]["untraced_seconds"] > 0 == old["heap"]["untraced_seconds"]
    assert new["heap"]["traced_from"] > old["heap"]["traced_until"]
    assert live(new["heap"], "from_malloc") == (1110, 10)


@pytest.mark.core
def test_a_main_thread_that_has_exited(lab):
    target = lab.target("life", "main-has-ended")
    [thread] = set(os.listdir(f"/proc/{target.pid}/task")) - {str(target.pid)}
    profiler = lab.attach(thread)
    target.play()
    process = profiler.final()["processes"][0]
    assert (process["pid"], process["accuracy"]) == (target.pid, "exact")
    assert live(process["heap"], "in_survivor") == (40000, 10)


@pytest.mark.core
def test_a_main_thread_that_exits_under_the_probes(lab):
    target = lab.target("life", "main-ends")
    profiler = lab.attach(target.pid)
    before = links_of(profiler.pid)
    target.play("ready", 2)
    wait_until(lambda: len((now := links_of(profiler.pid)) & before) == TRACEPOINTS < len(now),
               "new probes in the place of the old")
    target.play()
    assert live(profiler.final()["processes"][0]["heap"], "in_survivor") == (40000, 10)


def test_the_thread_with_the_probes_takes_the_pid_in_an_exec(lab):
    """The next program has an allocator of its own, to be probed under the thread's new id."""
    program = lab.compile("heap.c", LIBRARIES / "libjemalloc_pic.a", "-lm")
    target = lab.target("life", "survivor-execs", env={"NEXT": str(program)})
    profiler = lab.attach(target.pid, "-i", "0.05")
    target.play("ready", 2)
    wait_until(lambda: "jemalloc" in profiler.out or "cannot" in profiler.err, "probes")
    assert "cannot" not in profiler.err
    target.play()
    assert live(profiler.final()["processes"][0]["heap"], "from_malloc") == (1110, 10)


def test_a_reused_pid_is_not_traced(lab):
    """In a pid namespace of its own, where the next pid can be chosen."""
    script = f"""mkfifo go; {BUILT}/heap leak 1 <go >first & first=$!; exec 3>go; sleep 600 & kept=$!
        until grep -q ready first; do sleep 0.01; done
        {ALLOCBPF} -p $first,$kept {' '.join(FINAL_JSON)} 2>log & profiler=$!
        until grep -q tracing log; do sleep 0.01; done
        echo >&3; echo >&3; wait $first
        until test $! = $first; do
            echo $((first - 1)) >/proc/sys/kernel/ns_last_pid; NOW=1 {BUILT}/heap leak 50 >/dev/null &
            wait $!
        done
        kill $profiler; wait $profiler"""
    run = lab.start("unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-ec", script)
    processes = run.final(interrupt=False)["processes"]
    assert [p["heap"]["total_count"] for p in processes if p["name"] == "heap"] == [1]


def test_threads_that_have_ended_hold_no_slots(lab):
    """The clock samples a thread also after its exit has been announced."""
    target, idle = lab.target("life", "brief-threads", 1000), lab.target("heap", "leak")
    profiler = lab.attach(f"{target.pid},{idle.pid}", "--time", "--max-memory", "32M")

    def holders():
        return set(map(int, re.findall(r'"id": (\d+)', dump_of(lab, profiler, "threads")))) - {0, idle.pid}

    target.play()
    assert target.pid in holders()
    target.send()
    assert target.wait() == 0 and not holders()


def test_sampled_blocks_go_with_their_image(lab):
    target, other = lab.target("life", "execs", env=NEXT), lab.target("heap", "leak", 3)
    profiler = lab.attach(f"{target.pid},{other.pid}", "--sample=1", "-i", "0.1")

    def remembered():
        buckets = json.loads(dump_of(lab, profiler, "sampled_blocks"))
        return sum(key != 0 for bucket in buckets for key in bucket["value"]["keys"])

    other.play()
    target.play("ready", 2)
    assert remembered() == 3
    wait_until(lambda: '"image":1,"name":"heap","allocators":"' in profiler.out, "probes")
    target.play()
    assert remembered() == 3 + 10
    target.send()
    wait_until(lambda: remembered() == 3, "forgetting", timeout=10)


def test_plugins_take_turns_at_one_address(lab):
    for name, frame in (("first", 256), ("second", 512)):
        lab.compile("plugin.c", "-shared", "-fPIC", f"-DNAME=in_{name}", f"-DFRAME={frame}",
                    name=f"{name}.so")
    heap = lab.trace(lab.target("life", "plugins"))["heap"]
    for name, size in (("in_first", 2000), ("in_second", 4000)):
        assert live(heap, name) == (size, 20)
        assert_whole(heap, name, "plugin", "visit", "main")


@pytest.mark.core(usually="6.12")
def test_a_seccomp_filter_does_not_kill_the_target(lab):
    """Nor does one on allocbpf, as a service has, keep it from tracing."""
    process = lab.trace(lab.target("life", "filtered"), under=(BUILT / "life", "runs-filtered"))
    assert live(process["heap"], "filtered") == (500, 1)


@pytest.mark.parametrize("flags", [
    core((), usually="neither"), core(("--sample", "--per", "main"), usually="6.12"), ("--fast",),
], ids=" ".join)
def test_no_uprobe_program_can_get_a_per_cpu_stack(lab, flags):
    profiler = lab.attach(lab.target("heap", "leak").pid, *flags)
    programs = re.findall(r"prog_type:\t2\n.*?prog_id:\t(\d+)", "".join(fd_infos(profiler.pid)), re.S)
    assert len(programs) >= 2 + bool(flags)
    for program in programs:
        assert "bpf_tail_call" in lab.run(BPFTOOL, "prog", "dump", "xlated", "id", program)


def test_a_slow_reader_costs_no_events(lab):
    target = lab.target("heap", "flood", env=BURSTS)
    profiler = lab.attach(target.pid, "-i", "0.1", stdout=subprocess.PIPE)
    play_in_bursts(target, profiler)
    profiler.signal(signal.SIGINT)
    last = profiler.popen.stdout.readall().splitlines()[-1]
    assert profiler.wait() == 0 and b'"final":true' in last and b'"lost":{"events":0,' in last[:200]


def test_a_closed_reader_ends_the_run_quietly(lab):
    profiler = lab.attach(lab.target("heap", "leak").pid, stdout=subprocess.PIPE)
    profiler.popen.stdout.close()
    assert profiler.wait() == 0 and profiler.err.count("\n") == 1


def test_a_full_disk_is_a_failure(lab):
    with open("/dev/full", "wb") as full:
        profiler = lab.attach(lab.target("heap", "leak").pid, "-i", "0.05", stdout=full)
    assert profiler.wait() == 1 and "No space left" in profiler.err


@pytest.mark.core(usually="6.1")
@pytest.mark.guest
def test_the_oom_killer(lab):
    group = Path("/sys/fs/cgroup/victim")
    (group.parent / "cgroup.subtree_control").write_text("+memory")
    group.mkdir()
    (group / "memory.max").write_text(str(16 * MIB))
    target = lab.target("pages", "slack", 64)
    (group / "cgroup.procs").write_text(str(target.pid))
    profiler = lab.attach(target.pid)
    target.send()
    process = profiler.final(interrupt=False)["processes"][0]
    assert process["ended"] == {"reason": "oom", "signal": 9}
    assert live(process["heap"], "slack")[0] > 10 * MIB


def test_generated_code_in_memory_files_is_not_held_on_to(lab):
    target = lab.target("life", "memory-files", 10)
    profiler = lab.attach(target.pid)
    target.play()
    profiler.report_now()
    files = open_files(profiler.pid)
    assert str(BUILT / "life") in files and not [name for name in files if "memfd:code" in name]


def test_a_call_that_seccomp_traps_maps_nothing(lab):
    assert lab.trace(lab.target("life", "trapped"), "--view", "pages")["pages"]["live_bytes"] == 4096


def test_probes_go_when_their_library_does(lab):
    library = lab.compile("../fuzz/seed/allocator.c", "-shared", "-fPIC", "-Dgrow=sbrk", name="own.so")
    env = {"LIBRARY": str(library), "MALLOC": "malloc", "FREE": "free", "UNLOAD": "1"}
    target = lab.target("life", "late-allocator", env=env)
    profiler = lab.attach(target.pid)
    before = links_of(profiler.pid)
    target.play("loaded")
    wait_until(lambda: links_of(profiler.pid) - before, "probes on the library")
    target.play()
    wait_until(lambda: not links_of(profiler.pid) - before, "removal of those probes")
