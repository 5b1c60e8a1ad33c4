"""Events that overflow the ring: which kind they were, and what follows from that."""

import signal

import pytest
from bursts import BURSTS, play_in_bursts
from daemons import Daemon
from harness import ALLOCBPF, BUILT, own_name

# More than the ring of 4 MiB holds.
in_each_view = pytest.mark.parametrize("view, count", [("heap", 160000), ("pages", 60000)])


def play_unread(target, profiler, until):
    profiler.signal(signal.SIGSTOP)
    target.play(until)
    profiler.signal(signal.SIGCONT)


def events_lost(view):
    return tuple(view["lost"][key] for key in ("events", "allocation_events", "release_events"))


def finish(lab, profiler, view):
    """The view, and the text's last line, both also by way of the saved profile."""
    seen = profiler.final()["processes"][0][view]
    assert lab.read("run.allocbpf")["processes"][0][view]["lost"] == seen["lost"]
    text = lab.run(ALLOCBPF, "report", "run.allocbpf")
    [line] = [line for line in text.splitlines() if line.startswith("lossy")]
    return seen, line


@in_each_view
def test_lost_allocations_make_figures_low(lab, view, count):
    target = lab.target("floods", view, count)
    profiler = lab.attach(target.pid, "--max-memory", "32M", "--view", view, "-w", "run.allocbpf")
    play_unread(target, profiler, "done")
    seen, line = finish(lab, profiler, view)
    # The mappings that were missed are put back from /proc, in a row without frames.
    lost = count - sum(stack["total_count"] for stack in seen["stacks"] if stack["frames"])
    assert events_lost(seen) == (lost, lost, 0)
    assert f"{lost:,} events dropped ({lost:,} allocations), so figures may be too low;" in line


@in_each_view
def test_lost_releases_make_leaks_false(lab, view, count):
    target = lab.target("floods", view, count, env=BURSTS)
    profiler = lab.attach(target.pid, "--max-memory", "32M", "--view", view, "-w", "run.allocbpf")
    play_in_bursts(target, profiler)
    play_unread(target, profiler, "released")
    seen, line = finish(lab, profiler, view)
    lost = seen["lost"]["events"]
    # The pages view is corrected from /proc, so only the heap is left with false leaks.
    assert lost > 0 and seen["live_count"] == (lost if view == "heap" else 0)
    assert seen["total_count"] == count
    assert events_lost(seen) == (lost, 0, lost)
    assert f"{lost:,} events dropped ({lost:,} releases), so leaks may be false;" in line


def test_the_daemons_metrics_tell_them_apart(lab):
    name = own_name()
    (lab.folder / name).symlink_to(BUILT / "floods")
    target = lab.target(lab.folder / name, "pages", 60000)
    daemon = Daemon(lab, [name], "max-memory = 32M\n")
    daemon.wait_for(target)
    play_unread(target, daemon.process, "done")
    metrics = daemon.metrics()
    assert metrics['lost_events_total{kind="allocation"}'] == metrics['lost_total{reason="events"}'] > 0
    assert metrics['lost_events_total{kind="release"}'] == 0
