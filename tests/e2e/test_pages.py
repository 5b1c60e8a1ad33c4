"""Address space and RSS."""

import re
import signal
from pathlib import Path

import pytest
from breadth import SOAK, core, soak
from bursts import BURSTS, play_in_bursts
from harness import ALLOCBPF, BUILT, MIB, PAGE, with_tmpfs
from procfs import MemoryWatch, fd_infos
from views import assert_whole, functions, through, total

KINDS = {
    "reserves": ("anonymous", 4096 * MIB), "touches": ("anonymous", 16 * MIB),
    "then_cut": ("anonymous", 64 * PAGE), "overlays": ("anonymous", 20 * PAGE),
    "moves": ("anonymous", 2 * MIB), "shares": ("shared", 3 * PAGE),
    "attaches": ("shared", 7 * PAGE), "maps_file": ("file", 2 * PAGE),
    "aligns": ("allocator", 64 * MIB + 2 * PAGE), "moves_break": ("allocator", 2 * MIB),
    "starts_threads": ("thread_stack", 3 * (4 * MIB + PAGE)),
}


def assert_account_adds_up(process):
    change = dict(process["rss_change"])
    assert sum(value or 0 for value in change.values()) == process["rss_bytes"]
    assert abs(change["unexplained_bytes"]) < MIB


@pytest.mark.parametrize("flags", [core((), usually="6.1"), core(("--view", "pages"), usually="neither")],
                         ids=["both", "alone"])
def test_ranges_kinds_and_residency(lab, flags):
    process = lab.trace(lab.target("pages", "kinds"), *flags)
    pages = process["pages"]
    for function, (kind, size) in KINDS.items():
        kinds = {stack["kind"] for stack in through(pages, function) if stack["live_bytes"]}
        assert (kinds, total(pages, function, "live_bytes")) == ({kind}, size), function
        assert_whole(pages, function, "main")
    assert total(pages, "then_moved", "live_bytes") == 0 and not through(pages, "fails")
    assert total(pages, "reserves", "resident_bytes") == 0
    assert total(pages, "only_reads", "resident_bytes") < 3 * MIB, "the zero page is not RSS"
    assert 6 * MIB <= total(pages, "touches", "resident_bytes") <= 8 * MIB
    assert through(pages, "maps_file")[0]["file"] == str(BUILT / "pages")
    libraries = [stack for stack in through(pages, "loads") if stack["live_bytes"]]
    assert {stack["kind"] for stack in libraries} == {"library"}
    assert any(stack["file"].endswith("/libm.so.6") for stack in libraries if stack["file"])
    assert {"library", "thread_stack"} <= {part["kind"] for part in pages["before_tracing"]}
    assert (process["heap"] is None) == bool(flags) and process["accuracy"] == "exact"
    assert_account_adds_up(process)


def test_view_pages_places_no_uprobes(lab):
    def link_types(*flags):
        profiler = lab.attach(target.pid, *flags)
        return set(re.findall(r"link_type:\t(\w+)", "".join(fd_infos(profiler.pid))))

    target = lab.target("pages", "kinds")
    assert link_types("--view", "pages") == {"raw_tracepoint"}
    assert link_types() > {"raw_tracepoint"}


def test_view_heap_has_no_pages(lab):
    process = lab.trace(lab.target("pages", "kinds"), "--view", "heap")
    assert process["pages"] is None
    assert_whole(process["heap"], "loads", "main")


def test_it_works_without_tracefs(lab):
    hide = with_tmpfs("/sys/kernel/tracing", "/sys/kernel/debug")
    pages = lab.trace(lab.target("pages", "kinds"), "--view", "pages", under=hide)["pages"]
    assert total(pages, "reserves", "live_bytes") == 4096 * MIB


def mapped_bytes(pid):
    spans = re.findall(r"^(\w+)-(\w+) (?!.*\[vsyscall\])", Path(f"/proc/{pid}/maps").read_text(), re.M)
    return sum(int(end, 16) - int(start, 16) for start, end in spans)


@pytest.mark.core(usually="neither")
@pytest.mark.preempt
@pytest.mark.parametrize("seed", [1, soak(100)])
def test_a_shuffle_leaves_what_proc_shows(lab, seed):
    target = lab.target("pages", "shuffle", seed)
    profiler = lab.attach(target.pid, "--view", "pages")
    target.play()
    process = profiler.final()["processes"][0]
    pages = process["pages"]
    before = sum(part["live_bytes"] for part in pages["before_tracing"])
    assert pages["live_bytes"] + before == mapped_bytes(target.pid)
    assert total(pages, "shuffler", "live_bytes") > 10 * MIB
    assert process["accuracy"] == "exact"


def massif_bytes(text, function):
    """What the last snapshot has under FUNCTION, wherever in the tree."""
    tree = text.rsplit("heap_tree=", 1)[1]
    return sum(int(size) for size in re.findall(rf"n\d+: (\d+) 0x\w+: {function} ", tree))


def test_massif_agrees(lab):
    pages = lab.trace(lab.target("pages", "massif"), "--view", "pages")["pages"]
    lab.run("valgrind", "--tool=massif", "--pages-as-heap=yes", "--detailed-freq=1", "--depth=100",
            "--threshold=0", "--time-unit=B", "--max-snapshots=1000", "--massif-out-file=massif",
            BUILT / "pages", "massif", env={"NOW": "1"})
    massif = (lab.folder / "massif").read_text()
    # Massif counts a page again when the dynamic linker maps a segment over it.
    segments = [stack for stack in through(pages, "loads") if "_dl_map_object_from_fd" in functions(stack)]
    ours = {function: total(pages, function, "live_bytes") for function in ("aligns", "starts_threads")}
    ours["loads"] = sum(stack["total_bytes"] for stack in segments)
    for function, size in ours.items():
        assert size > pages["live_bytes"] / 100
        assert size == pytest.approx(massif_bytes(massif, function), rel=0.01), function
    assert all({"aligns", "starts_threads", "loads"} & set(functions(stack))
               for stack in pages["stacks"] if stack["live_bytes"] > pages["live_bytes"] / 100)


def test_freed_memory_that_the_allocator_keeps_is_slack(lab):
    size = 1024 if SOAK else 256
    process = lab.trace(lab.target("pages", "slack", size))
    change = process["rss_change"]
    assert process["heap"]["live_bytes"] == size * MIB // 1000 // 100 * 1000
    assert change["heap_bytes"] == pytest.approx(process["heap"]["live_bytes"], rel=0.01)
    assert change["allocator_bytes"] > size * 1000 * 1024
    assert_account_adds_up(process)


def test_untouched_blocks_are_not_counted_as_resident(lab):
    process = lab.trace(lab.target("pages", "untouched", 20000))
    change = process["rss_change"]
    assert process["heap"]["live_bytes"] == 20000 * 100000 > 10 * process["rss_bytes"]
    assert 0 < change["heap_bytes"] < process["rss_bytes"]
    assert abs(change["allocator_bytes"]) < process["rss_bytes"] / 10
    assert_account_adds_up(process)


def test_an_older_pool_that_fills_is_no_arena_and_says_by_how_much(lab):
    process = lab.trace(lab.target("pages", "pool"), "--view", "pages", "-w", "run.allocbpf")
    parts = {part["kind"]: part for part in process["pages"]["before_tracing"]}
    older = parts["anonymous"]
    assert 64 * MIB <= parts["allocator"]["live_bytes"] < 65 * MIB, "one arena, and the main heap"
    assert older["start_resident_bytes"] >= 4 * MIB
    assert older["resident_bytes"] - older["start_resident_bytes"] == pytest.approx(20 * MIB, abs=2 * MIB)
    assert process["rss_change"]["mappings_bytes"] == pytest.approx(20 * MIB, abs=2 * MIB)
    text = lab.run(ALLOCBPF, "report", "run.allocbpf")
    assert re.search(r"before tracing: anonymous, \+[12]\d\.\d MiB resident since", text)


@pytest.mark.core(usually="6.12")
@pytest.mark.guest
def test_hugetlb_pages_are_not_rss(lab):
    Path("/proc/sys/vm/nr_hugepages").write_text("4")
    process = lab.trace(lab.target("pages", "hugetlb"), "--view", "pages", "-w", "run.txt")
    assert f"pid {process['pid']} has 8.0 MiB in hugetlb pages" in (lab.folder / "run.txt").read_text()
    [huge], [plain] = (through(process["pages"], name) for name in ("takes_huge_pages", "touches"))
    assert (huge["live_bytes"], huge["resident_bytes"], plain["resident_bytes"]) == (8 * MIB, 0, MIB)
    assert_account_adds_up(process)


def test_a_terabyte(lab):
    pages = lab.trace(lab.target("pages", "vast"))["pages"]
    assert total(pages, "touches", "live_bytes") == MIB * MIB
    assert 2 * PAGE <= total(pages, "touches", "resident_bytes") <= 4 * MIB


def test_60000_mappings(lab):
    target = lab.target("pages", "many", 60000, env=BURSTS)
    profiler = lab.attach(target.pid, "--max-memory", "32M")
    memory = MemoryWatch(profiler)
    play_in_bursts(target, profiler)
    pages = profiler.final()["processes"][0]["pages"]
    assert pages["accuracy"] == "exact" and memory.peak <= 32 * MIB
    for key in ("live_bytes", "resident_bytes"):
        assert total(pages, "touches", key) == 30000 * PAGE


def test_a_dead_process_keeps_its_regions(lab):
    target = lab.target("pages", "kinds")
    profiler = lab.attach(target.pid)
    target.play()
    target.signal(signal.SIGKILL)
    pages = profiler.final(interrupt=False)["processes"][0]["pages"]
    [stack] = through(pages, "maps_file")
    assert (stack["live_bytes"], stack["resident_bytes"]) == (2 * PAGE, 0)
    assert stack["file"] == str(BUILT / "pages")
