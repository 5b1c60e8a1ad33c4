"""--comm, --cgroup and --all: many processes in one budget."""

import shutil
import signal
from pathlib import Path

import pytest
from containers import contain
from bursts import BURSTS, play_in_bursts
from harness import ALLOCBPF, BUILT, FINAL_JSON, LIBRARIES, MIB, own_name, wait_until
from procfs import MemoryWatch, children_of, has_patched_libc, open_files
from views import live


@pytest.fixture
def own(lab):
    """A copy of the heap program, under a name of its own."""
    return Path(shutil.copy(BUILT / "heap", lab.folder / own_name()))


def follow(lab, *flags, base=FINAL_JSON):
    profiler = lab.start(ALLOCBPF, *base, *flags)
    profiler.expect("allocbpf: tracing", stream="err")
    return profiler


def living(report):
    return {process["pid"]: process for process in report["processes"] if not process["ended"]}


def processes_now(profiler):
    return living(profiler.report_now())


def await_probes(profiler, *pids):
    def probed():
        processes = processes_now(profiler)
        return all(pid in processes and processes[pid]["heap"] for pid in pids)

    wait_until(probed, "probes", pause=0.1)


def test_a_process_that_was_let_go_comes_back(lab, own):
    (lab.folder / "shell").mkdir()
    namesake = shutil.copy("/bin/sh", lab.folder / "shell" / own.name)
    script = f"echo ready; read x; exec sh -c 'echo away; read x; exec {own} leak 10'"
    target = lab.target(namesake, "-c", script)
    profiler = follow(lab, "--comm", own.name)
    target.play("away")
    wait_until(lambda: target.pid not in processes_now(profiler), "end of its trace", pause=0.1)
    target.play("ready", 2)
    await_probes(profiler, target.pid)
    target.play()
    assert live(living(profiler.final())[target.pid]["heap"], "from_malloc") == (1110, 10)


def test_comm_now_and_later(lab, own):
    first, other = lab.target(own, "leak", 10), lab.target("heap", "leak", 99)
    profiler = follow(lab, "--comm", own.name, "-w", "run.allocbpf")
    later = lab.target(own, "leak", 30)
    await_probes(profiler, later.pid)
    assert [has_patched_libc(target.pid) for target in (first, later, other)] == [True, True, False]
    for target in (first, later, other):
        target.play()
    processes = profiler.final()["processes"]
    assert [(process["pid"], live(process["heap"], "from_malloc")[1]) for process in processes] == [
        (later.pid, 30), (first.pid, 10)]
    assert [process["heap"]["untraced_seconds"] > 0 for process in processes] == [True, False]
    text = lab.run(ALLOCBPF, "report", "-T", "1", "run.allocbpf")
    assert f"pid {later.pid}" in text and "… and 1 smaller process" in text


def test_it_waits_for_a_match_and_outlasts_it(lab, own):
    profiler = follow(lab, "--comm", own.name)
    assert "none does yet" in profiler.err and not processes_now(profiler)
    target = lab.target(own, "leak", 7)
    await_probes(profiler, target.pid)
    target.play()
    target.send()
    target.wait()
    process, = profiler.final()["processes"]
    assert process["ended"]["reason"] == "exit" and live(process["heap"], "from_malloc")[1] == 7


def test_a_process_that_execs_another_name_is_let_go(lab, own):
    shutil.copy("/bin/sh", own)
    target = lab.target(own, "-c", f"echo ready; read line; exec {BUILT}/heap leak 5")
    profiler = follow(lab, "--comm", own.name)
    target.play("ready", 2)
    wait_until(lambda: not has_patched_libc(target.pid), "removal of the probes")
    assert [process["name"] for process in profiler.final()["processes"]] == [own.name]


def test_a_greedy_process_crowds_out_no_other(lab, own):
    greedy, modest = lab.target(own, "flood", 1, env=BURSTS), lab.target(own, "leak", 3000)
    profiler = follow(lab, "--comm", own.name, "--max-memory", "32M", "--view", "heap")
    memory = MemoryWatch(profiler)
    play_in_bursts(greedy, profiler)
    processes_now(profiler)
    modest.play()
    processes = living(profiler.final())
    assert processes[greedy.pid]["lost"]["thinned"] and processes[greedy.pid]["lost"]["folded_stacks"]
    assert processes[modest.pid]["accuracy"] == "exact"
    assert live(processes[modest.pid]["heap"], "from_malloc")[1] == 3000
    assert memory.peak < 32 * MIB


def test_a_process_that_overflows_the_ring_costs_no_other_an_event(lab):
    greedy, modest = lab.target("heap", "churn", 300000), lab.target("heap", "leak", 100)
    profiler = lab.attach(f"{greedy.pid},{modest.pid}", "--max-memory", "48M")
    profiler.signal(signal.SIGSTOP)
    greedy.play()
    modest.play()
    profiler.signal(signal.SIGCONT)
    processes = living(profiler.final())
    assert (processes[greedy.pid]["accuracy"], processes[modest.pid]["accuracy"]) == ("lossy", "exact")
    assert processes[modest.pid]["heap"]["live_count"] == 100


def test_files_that_nothing_needs_are_closed(lab, own):
    shutil.copy("/bin/sh", own)
    sleeper = shutil.copy("/bin/sleep", lab.folder / "sleeper")
    target = lab.target(own, "-c", f"echo ready; read line; exec {sleeper} 600")
    profiler = follow(lab, "--comm", own.name)
    target.send()
    wait_until(lambda: str(sleeper) in open_files(profiler.pid), "opening")
    wait_until(lambda: str(sleeper) not in open_files(profiler.pid), "closing", pause=0.1)
    assert str(own) in open_files(profiler.pid)  # its ended image is still to be reported


def test_a_library_that_was_unloaded_is_closed(lab):
    library = shutil.copy(LIBRARIES / "libm.so.6", lab.folder / "plugin.so")
    target = lab.target("/usr/bin/python3", "-uc", f"""import _ctypes
print("ready"); input(); plugin = _ctypes.dlopen("{library}"); print("done"); input()
_ctypes.dlclose(plugin); input()""")
    profiler = lab.attach(target.pid, "--view", "pages")
    target.play()
    wait_until(lambda: str(library) in open_files(profiler.pid), "opening")
    target.send()
    wait_until(lambda: str(library) not in open_files(profiler.pid), "closing", pause=0.1)


@pytest.mark.core(usually="6.12")
@pytest.mark.guest
def test_cgroup(lab):
    unit = Path("/sys/fs/cgroup/shop.slice/shop.service")
    unit.mkdir(parents=True)
    inside, outside = lab.target("heap", "leak", 10), lab.target("heap", "leak", 20)
    profiler = follow(lab, "--cgroup", unit.parent)
    (unit / "cgroup.procs").write_text(str(inside.pid))
    await_probes(profiler, inside.pid)
    inside.play()
    assert not has_patched_libc(outside.pid)
    process, = profiler.final()["processes"]
    assert (process["service"], live(process["heap"], "from_malloc")[1]) == ("shop.service", 10)


@pytest.mark.core
@pytest.mark.guest
def test_all(lab):
    """The two containers show one C library as two files."""
    first = lab.target("heap", "leak", 10)
    contained, contained_pid = contain(lab, "heap", "leak", 30)
    profiler = follow(lab, "--all", "-z", "111", "-Z", "111", base=("--format", "json", "-i", "0", "-T", "1"))
    later = lab.target("heap", "leak", 20)
    twin, twin_pid = contain(lab, "heap", "leak", 40)
    await_probes(profiler, later.pid, twin_pid)
    for target in (first, contained, later, twin):
        target.play()
    own = {profiler.pid, *children_of(profiler.pid)}
    processes = living(profiler.final())
    for pid, count in [(first.pid, 10), (later.pid, 20), (contained_pid, 30), (twin_pid, 40)]:
        assert (processes[pid]["accuracy"], processes[pid]["heap"]["total_count"]) == ("exact", count)
        assert live(processes[pid]["heap"], "from_malloc") == (111 * count, count)
    assert processes[twin_pid]["service"].startswith("pid namespace") and not own & set(processes)
    assert not has_patched_libc(first.pid)
