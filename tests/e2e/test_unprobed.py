"""Memory that grows where no probed allocator explains it, and memory that only looks like that."""

import re
import sys

import pytest
from harness import ALLOCBPF, SOURCES, Lab

GROWTH = 20_000_000
WARNING = "anonymous memory grows that no probed allocator explains"
NOW = {"NOW": "1"}
JEMALLOC = ("-Wl,-u,malloc", "-l:libjemalloc_pic.a", "-lm")
BUILDS = {
    "plain": (),
    "stripped": ("-s",),
    "static-stripped": ("-static", "-s"),
    "jemalloc": JEMALLOC,
    "hidden": (*JEMALLOC, "-Wl,--exclude-libs,ALL", "-s"),
}


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    workshop = Lab(tmp_path_factory.mktemp("unprobed"))
    yield {name: workshop.compile("unprobed.c", *flags, name=name) for name, flags in BUILDS.items()}
    workshop.close()


def assert_noticed(process, allocator=None, file=None):
    growth = process["unprobed_growth"]
    assert (process["accuracy"], process["lost"]["coverage"]) == ("lossy", 1)
    assert growth["bytes"] == pytest.approx(GROWTH, rel=0.2)
    assert (growth["allocator"], growth["file"]) == (allocator, file)


def assert_no_alarm(process):
    assert process["rss_bytes"] > GROWTH or process["ended"]
    assert (process["accuracy"], process["unprobed_growth"]) == ("exact", None)


def mapped_by(stack, file):
    modules = [frame["module"] for frame in stack["frames"] if "/libc.so" not in frame["module"]]
    return modules[0].endswith(file)


@pytest.mark.parametrize("from_libc, flags", [(0, ()), (5000, ()), (0, ("--fast",))],
                         ids=["empty", "beside-glibc", "fast"])
def test_a_hidden_jemalloc(lab, programs, from_libc, flags):
    process = lab.trace(lab.target(programs["hidden"], "leak", from_libc), *flags)
    assert_noticed(process, "jemalloc", "hidden")
    assert (process["heap"]["accuracy"], process["pages"]["accuracy"]) == ("lossy", "exact")
    assert process["heap"]["live_count"] == from_libc
    stacks = process["pages"]["stacks"]
    assert mapped_by(stacks[0], "/hidden")
    assert sum(stack["resident_bytes"] for stack in stacks if mapped_by(stack, "/hidden")) > 0.8 * GROWTH


def test_it_comes_first_in_every_format_and_in_a_saved_profile(lab, programs):
    live = lab.text(lab.target(programs["hidden"], "leak"), "-w", "run.allocbpf")
    for text in (live, lab.run(ALLOCBPF, "report", "run.allocbpf")):
        lines = text.splitlines()
        assert re.match(rf"warning: {WARNING} \(\d\d\.\d MiB\); .* jemalloc in hidden", lines[1])
        assert text.index("\nPAGES") < text.index(" #1 ") < text.index("\nHEAP")
        assert "give it work" not in text and "leaks may be false" not in text
        assert "\nlossy: memory grows that no probed allocator explains · " in text
    report = lab.read("run.allocbpf")
    assert_noticed(report["processes"][0], "jemalloc", "hidden")
    assert WARNING in report["notes"][0] and report["lost"]["coverage"] == 1
    assert WARNING in lab.run(ALLOCBPF, "report", "--format", "html", "run.allocbpf")
    assert "no probed allocator explains" in lab.run(ALLOCBPF, "report", "--format", "massif", "run.allocbpf")
    pages_alone = lab.read("--view", "pages", "run.allocbpf")["processes"][0]
    assert (pages_alone["accuracy"], pages_alone["unprobed_growth"]) == ("exact", None)


@pytest.mark.parametrize("build, scene, from_libc, allocator, file", [
    ("hidden", "leak-into-room", 100, "jemalloc", "hidden"),
    ("jemalloc", "bypass", 100, None, None),
    ("stripped", "arena", 100, None, "stripped"),
    ("stripped", "older-arena", 100, None, "stripped"),
    ("plain", "older-arena", 0, None, None),
    ("plain", "break", 100, None, None),
    ("static-stripped", "leak", 0, None, None),
])
def test_other_ways_to_hide(lab, programs, build, scene, from_libc, allocator, file):
    process = lab.trace(lab.target(programs[build], scene, from_libc))
    growth = process["unprobed_growth"]
    # Whether jemalloc fills its older memory first, which would name it, is its own affair.
    assert_noticed(process, *((growth["allocator"], growth["file"]) if scene == "bypass" else (allocator, file)))


def test_a_stripped_rust_allocator(lab):
    lab.run("/usr/bin/rustc", "-O", "-C", "strip=symbols", SOURCES / "unprobed.rs")
    process = lab.trace(lab.target(lab.folder / "unprobed"))
    assert process["heap"]["total_count"] > 0
    assert_noticed(process, file="unprobed")


@pytest.mark.parametrize("build, scene, from_libc", [
    ("plain", "arena", 3), ("plain", "older-arena", 3), ("stripped", "stacks", 0),
    ("stripped", "leak", 0), ("jemalloc", "leak-into-room", 0),
])
def test_memory_that_is_explained_is_no_alarm(lab, programs, build, scene, from_libc):
    assert_no_alarm(lab.trace(lab.target(programs[build], scene, from_libc)))


def test_nor_are_pythons_arenas(lab):
    script = ("import sys; print('ready', flush=True); input(); kept = None\n"
              "for i in range(400000): kept = (kept, i)\n"
              "block = bytes(1000); print('done', flush=True); input(); sys.exit()")
    process = lab.trace(lab.target(sys.executable, "-c", script))
    assert process["rss_change"]["mappings_bytes"] > GROWTH > 100 * process["heap"]["peak_bytes"]
    assert_no_alarm(process)


def test_an_idle_process_is_still_told_to_work(lab, programs):
    text = lab.text(lab.target(programs["hidden"], "reserve"))
    assert "give it work to do" in text and "\nexact" in text and "warning" not in text
