"""Each of allocbpf's threads at work beside the others, under ThreadSanitizer.

A test fails if the sanitizer reports anything, in any of allocbpf's processes. The other assertions
only show that the threads had work to do."""

import signal
from concurrent.futures import ThreadPoolExecutor

import daemons
import harness
import pytest
from daemons import Daemon, start_tenant, tell
from harness import BUILT, ROOT, own_name

# The sanitizer's own memory counts against the budget.
ROOMY = "2G"
OFTEN = ("--format", "json", "-i", "20ms", "--max-memory", ROOMY)
ROUTES = ("/metrics", "/processes", "/report", "/debug/pprof/heap", "/debug/pprof/allocs")


@pytest.fixture(autouse=True)
def sanitized(lab, monkeypatch):
    for module in (harness, daemons):
        monkeypatch.setattr(module, "ALLOCBPF", ROOT / "build/tsan/allocbpf")
    # --fast pauses a target from a forked process that starts a thread of its own.
    monkeypatch.setenv("TSAN_OPTIONS",
                       f"log_path={lab.folder}/race exitcode=0 atexit_sleep_ms=0 die_after_fork=0")
    yield
    reports = [path.read_text() for path in lab.folder.glob("race.*")]
    assert not reports, "\n".join(reports)


def await_reports(profiler, count):
    profiler.expect("{", len(profiler.reports()) + count)


@pytest.mark.parametrize("flags", [("--trace", "--per", "leak_a_block"), ("--fast",)], ids=" ".join)
def test_periodic_reports_of_processes_that_come_and_go(lab, flags):
    name = own_name()
    first = start_tenant(lab, name, "l")
    profiler = lab.start(harness.ALLOCBPF, "--comm", name, *OFTEN, *flags)
    await_reports(profiler, 2)
    second = start_tenant(lab, name, "l")
    tell(first, "m")
    harness.wait_until(lambda: len(profiler.reports()[-1]["processes"]) == 2, "second process", pause=0.1)
    first.send("e")
    await_reports(profiler, 3)
    assert {process["pid"] for process in profiler.final()["processes"]} == {first.pid, second.pid}


def test_a_command_with_children(lab):
    script = f"for i in 1 2 3 4; do {BUILT}/tenant me & ls -l / >/dev/null; done; wait"
    profiler = lab.start(harness.ALLOCBPF, *OFTEN, "-w", "run.allocbpf", "--", "sh", "-c", script)
    names = [process["name"] for process in profiler.final(interrupt=False)["processes"]]
    assert names.count("tenant") == names.count("ls") == 4


def test_the_daemon_serves_saves_and_reloads(lab):
    name = own_name()
    settings = f"max-memory = {ROOMY}\nmax-overhead = 100000\n"
    daemon = Daemon(lab, [name], settings)
    leaker, doomed = start_tenant(lab, name, "l"), start_tenant(lab, name, "l")

    def ask_until_saved():
        while not daemon.lines(f"pid {doomed.pid} .*: saved"):
            for route in ROUTES:
                assert daemon.ask(route)[0] == 200

    with ThreadPoolExecutor() as clients:
        asking = clients.submit(ask_until_saved)
        try:
            for tenant in (leaker, doomed):
                daemon.says(f"pid {tenant.pid} .* is growing: tracing its heap")
            daemon.process.signal(signal.SIGUSR1)
            assert daemon.reload(settings + "calm-time = 1h\n")
        finally:
            doomed.send("c")
        asking.result()
    assert daemon.profiles()
    daemon.process.interrupt()
