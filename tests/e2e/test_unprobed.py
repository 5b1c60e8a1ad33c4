"""Memory that grows where no probed allocator explains it, and memory that only looks like that."""

import re
import signal
import sys

import pytest
from harness import ALLOCBPF, BUILT, Lab

GROWTH = 20_000_000
WARNING = "anonymous memory grows that no probed allocator explains"
NOW = {"NOW": "1"}


def program(build):
    return sys.executable if build == "python" else BUILT / "unprobed" / build


def assert_noticed(process, allocator=None, file=None):
    growth = process["unprobed_growth"]
    assert (process["accuracy"], process["lost"]["coverage"]) == ("lossy", 1)
    assert 0.8 * GROWTH < growth["bytes"] < 1.5 * GROWTH, "huge pages and metadata may add to it"
    assert (growth["allocator"], growth["file"]) == (allocator, file)


def assert_shows_hidden_jemalloc(process):
    def is_its(stack):
        modules = [frame["module"] for frame in stack["frames"] if "/libc.so" not in frame["module"]]
        return modules[0].endswith("/hidden")

    assert_noticed(process, "jemalloc", "hidden")
    assert (process["heap"]["accuracy"], process["pages"]["accuracy"]) == ("lossy", "exact")
    stacks = process["pages"]["stacks"]
    assert is_its(stacks[0]) and stacks[0]["kind"] == "anonymous"
    assert sum(stack["live_bytes"] for stack in stacks if is_its(stack)) > 0.8 * GROWTH


def assert_no_alarm(process):
    assert (process["accuracy"], process["unprobed_growth"]) == ("exact", None)


def trace_all(lab, commands, *flags, until_exit=False):
    """Plays each command's scene under one allocbpf, and returns their entries in the report."""
    targets = [lab.target(*command) for command in commands]
    profiler = lab.attach(",".join(str(target.pid) for target in targets), *flags)
    for target in targets:
        if until_exit:
            target.send("\n\n")
            target.wait()
        else:
            target.play()
    processes = {process["pid"]: process for process in profiler.final(not until_exit)["processes"]}
    return [processes[target.pid] for target in targets]


# The build, the scene and the blocks from the C library; then the allocator and the file to be named.
HIDDEN = {
    ("hidden", "leak", 0): ("jemalloc", "hidden"),
    ("hidden", "leak", 5000): ("jemalloc", "hidden"),
    ("hidden", "leak-into-room", 100): ("jemalloc", "hidden"),
    ("jemalloc", "bypass", 100): ("jemalloc", "jemalloc"),
    ("stripped", "arena", 100): (None, "stripped"),
    ("stripped", "older-arena", 100): (None, "stripped"),
    ("plain", "older-arena", 0): (None, None),
    ("plain", "break", 100): (None, None),
    ("static-stripped", "leak", 0): (None, "static-stripped"),
    ("rust",): (None, "rust"),
}
EXPLAINED = [
    ("plain", "arena", 3), ("plain", "older-arena", 3), ("stripped", "stacks", 0), ("stripped", "leak", 0),
    ("stripped", "reserve", 0), ("jemalloc", "leak-into-room", 0), ("hidden", "reserve", 100),
    ("python", "-c", "print('ready', flush=True); input(); kept = None\n"
                     "for i in range(400000): kept = (kept, i)\n"
                     "block = bytes(1000); print('done', flush=True); input(); import os; os._exit(0)"),
]


@pytest.fixture(scope="module", params=[False, True], ids=["running", "ended"])
def traced(request, tmp_path_factory):
    studio, cases = Lab(tmp_path_factory.mktemp("traced")), [*HIDDEN, *EXPLAINED]
    commands = [(program(build), *arguments) for build, *arguments in cases]
    try:
        yield dict(zip(cases, trace_all(studio, commands, until_exit=request.param)))
    finally:
        studio.close()


def name_of(case):
    return "-".join(map(str, case)) if case[0] != "python" else "python"


@pytest.mark.parametrize("case", HIDDEN, ids=name_of)
def test_a_heap_without_probes_is_noticed(traced, case):
    assert_noticed(traced[case], *HIDDEN[case])


@pytest.mark.parametrize("case", EXPLAINED, ids=name_of)
def test_memory_that_is_explained_is_no_alarm(traced, case):
    assert_no_alarm(traced[case])
    assert traced[case]["ended"] or traced[case]["rss_bytes"] > GROWTH or "reserve" in case


def test_the_pages_view_leads_with_its_stacks(traced):
    for from_libc in (0, 5000):
        assert_shows_hidden_jemalloc(traced["hidden", "leak", from_libc])
        assert traced["hidden", "leak", from_libc]["heap"]["live_count"] == from_libc


@pytest.mark.parametrize("flags", [("--view", "heap"), ("--fast",)], ids=" ".join)
def test_in_other_modes(lab, flags):
    hidden, plain = trace_all(lab, [(program("hidden"), "leak"), (program("stripped"), "leak")], *flags)
    assert_shows_hidden_jemalloc(hidden)
    assert (plain["unprobed_growth"], plain["lost"]["coverage"]) == (None, 0)
    assert (plain["pages"] is None) == ("heap" in flags)


@pytest.mark.core(usually="neither")
def test_a_command_that_is_over_at_once(lab):
    run = lab.launch("sh", "-c", f"{program('hidden')} leak; {program('stripped')} buffer; :", env=NOW)
    processes = {process["name"]: process for process in run.final(interrupt=False)["processes"]}
    assert_shows_hidden_jemalloc(processes["hidden"])
    assert_no_alarm(processes["stripped"])
    assert_no_alarm(processes["sh"])


def test_a_process_that_is_killed(lab):
    target = lab.target(program("hidden"), "leak")
    profiler = lab.attach(target.pid)
    target.play()
    target.signal(signal.SIGKILL)
    assert_shows_hidden_jemalloc(profiler.final(interrupt=False)["processes"][0])


def test_it_comes_first_in_every_format_and_in_a_saved_profile(lab):
    live = lab.text(lab.target(program("hidden"), "leak"), "-w", "run.allocbpf")
    for text in (live, lab.run(ALLOCBPF, "report", "run.allocbpf")):
        lines = text.splitlines()
        assert re.match(rf"warning: {WARNING} \(\d\d\.\d MiB\); .* jemalloc in hidden", lines[1])
        assert text.index("\nPAGES") < text.index(" #1 ") < text.index("\nHEAP")
        assert "give it work" not in text and "nothing was" not in text and "leaks may be false" not in text
        assert "\nlossy: memory grows that no probed allocator explains · " in text
    report = lab.read("run.allocbpf")
    assert_noticed(report["processes"][0], "jemalloc", "hidden")
    assert WARNING in report["notes"][0] and report["lost"]["coverage"] == 1
    assert WARNING in lab.run(ALLOCBPF, "report", "--format", "html", "run.allocbpf")
    assert "no probed allocator explains" in lab.run(ALLOCBPF, "report", "--format", "massif", "run.allocbpf")
    assert_no_alarm(lab.read("--view", "pages", "run.allocbpf")["processes"][0])


def test_an_idle_process_is_still_told_to_work(lab):
    text = lab.text(lab.target(program("hidden"), "reserve"))
    assert "give it work to do" in text and "\nexact" in text and "warning" not in text


@pytest.mark.parametrize("scene, place, least", [("own-stack", "thread stacks", GROWTH // 5),
                                                 ("file", "mapped files", GROWTH - GROWTH // 20)])
def test_an_empty_heap_is_not_exact_beside_any_growth(lab, scene, place, least):
    text = lab.text(lab.target(program("plain"), scene), "-w", "run.allocbpf")
    assert re.search(rf"\nwarning: the heap view is empty while RSS grows \(.*\), mostly in {place}\n", text)
    assert "give it work" not in text
    [process] = lab.read("run.allocbpf")["processes"]
    assert (process["heap"]["accuracy"], process["unprobed_growth"]["place"]) == ("lossy", place)
    assert least < process["unprobed_growth"]["bytes"] < 1.5 * least
