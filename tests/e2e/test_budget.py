"""One pool for all tables: nothing gives way while --max-memory has room, and it is never passed."""

import os
import signal

import pytest
from breadth import soak
from bursts import BURSTS, play_in_bursts
from harness import ALLOCBPF, MIB, parse_json
from procfs import MemoryWatch
from views import assert_whole, live, total

LATE_LEAK = (1000 * 100000, 1000)


def flood(lab, scene, count, budget, *flags, **options):
    """Returns the profiler, once the scene is over, and its memory."""
    target = lab.target("floods", scene, count, env=BURSTS)
    profiler = lab.attach(target.pid, "--max-memory", f"{budget}M", "-T", "5", *flags, **options)
    memory = MemoryWatch(profiler)
    play_in_bursts(target, profiler)
    return profiler, memory


def test_stacks_may_take_most_of_the_budget(lab):
    profiler, memory = flood(lab, "stacks", 60000, 64, "--group", "branch")
    process = profiler.final()["processes"][0]
    assert process["accuracy"] == "exact" and not any(process["lost"].values())
    assert live(process["heap"], "branch") == (200 * 60000, 60000)
    assert memory.peak <= 64 * MIB


def test_a_full_budget_is_in_use_and_leaves_room_for_every_format(lab):
    endings = ("allocbpf", "folded", "pb.gz", "massif", "html")
    files = [word for ending in endings for word in ("-w", f"run.{ending}")]
    profiler, memory = flood(lab, "stacks", 120000, 64, "--tree", *files)
    process = profiler.final()["processes"][0]
    assert 0 < process["lost"]["folded_stacks"] < 60000
    assert live(process["heap"], "late_leak") == LATE_LEAK
    assert 48 * MIB < memory.peak <= 64 * MIB
    assert "late_leak" in lab.run(ALLOCBPF, "report", "--max-memory", "64M", "run.allocbpf")


def test_a_sum_that_leaves_out_folded_stacks_says_so(lab):
    def text(*words):
        return lab.run(ALLOCBPF, "report", "-T", "3", *words)

    def heap(*words):
        return parse_json(text("--format", "json", *words))["processes"][0]["heap"]

    for name, count in (("few", 3000), ("many", 50000)):
        flood(lab, "stacks", count, 32, "-w", f"{name}.allocbpf")[0].final()
    grouped = heap("--group", "branch", "many.allocbpf")
    [group] = [stack for stack in grouped["stacks"] if "group" in stack]
    folded = grouped["folded"]["live_bytes"]
    assert group["leaves_out_folded"] and folded > MIB and group["live_bytes"] + folded == 200 * 50000
    assert heap("--filter", "branch", "many.allocbpf")["folded"] == grouped["folded"]
    for flags in (("--group", "branch"), ("--filter", "branch"), ("--filter", "absent"), ("--tree",)):
        assert f"leave out {folded / MIB:.1f} MiB in folded stacks" in text(*flags, "many.allocbpf")
        assert "folded" not in text(*flags, "few.allocbpf")
    assert heap("--group", "branch", "few.allocbpf")["folded"] is None
    change = text("--diff", "many.allocbpf", "few.allocbpf")
    assert f"leave out folded stacks, {folded / MIB:.1f} MiB → 0 B" in change
    # Even where the two profiles have folded the same amount.
    assert heap("--diff", "many.allocbpf", "many.allocbpf")["folded"]["before"]["live_bytes"] == folded
    assert "leave out folded stacks" in text("--diff", "many.allocbpf", "many.allocbpf")


@pytest.mark.parametrize("reader_is_stuck", [soak(False), True])
def test_floods_of_every_kind_share_the_budget(lab, reader_is_stuck):
    """A reader that takes nothing keeps a snapshot alive, with all the stacks that were in it."""
    target = lab.target("floods", "all", 40000, env=BURSTS)
    reader, writer = os.pipe()
    with open(reader, "rb") as output, open(writer, "wb") as pipe:
        profiler = lab.attach(target.pid, "--max-memory", "32M", "-i", "0.5", "-T", "60",
                              stdout=pipe if reader_is_stuck else None)
        pipe.close()
        memory = MemoryWatch(profiler)
        play_in_bursts(target, profiler)
        if reader_is_stuck:
            profiler.signal(signal.SIGINT)
            profiler.out_path.write_bytes(output.read())
    process = profiler.final(interrupt=not reader_is_stuck)["processes"][0]
    heap, pages = process["heap"], process["pages"]
    assert process["accuracy"] == "sampled" and heap["lost"]["folded_stacks"] and pages["lost"]["thinned"]
    assert live(heap, "late_leak") == LATE_LEAK
    assert total(heap, "many_blocks", "live_count") == pytest.approx(400000, rel=0.03)
    assert total(pages, "many_regions", "live_bytes") == pytest.approx(120000 * 4096, rel=0.05)
    assert memory.peak <= 32 * MIB


@pytest.mark.core(usually="neither")
def test_a_reader_that_falls_behind_in_new_code_cuts_no_stack(lab):
    """Each allocation needs a copy of its stack, and whole copies would fill the ring five times."""
    target = lab.target("floods", "unknown", 1500)
    profiler = lab.attach(target.pid)
    profiler.signal(signal.SIGSTOP)
    target.play()
    profiler.signal(signal.SIGCONT)
    heap = profiler.final()["processes"][0]["heap"]
    assert live(heap, "newcomer") == (15000, 1500)
    assert_whole(heap, "newcomer", *["under_large_frames"] * 61, "main")


@pytest.mark.soak
@pytest.mark.parametrize("level", os.environ.get("CLANG_LEVELS", "-fsyntax-only").split())
def test_clang_on_regex_is_exact_and_whole(lab, level):
    (lab.folder / "match.cpp").write_text("""#include <regex>
        bool matches(const char *text) { return std::regex_match(text, std::regex("a+[0-9]{2}")); }""")
    run = lab.launch("/usr/bin/clang++", level, "-c", "match.cpp", flags=("-T", "1", "-w", "run.allocbpf"))
    [process] = run.final(interrupt=False)["processes"]
    assert process["accuracy"] == "exact" and not any(process["lost"].values())
    assert process["heap"]["total_count"] > 100000
    for sort in ("peak", "total"):
        lines = lab.run(ALLOCBPF, "report", "--format", "folded", "--sort", sort, "run.allocbpf").splitlines()
        cut = sum(int(line.rsplit(" ", 1)[1]) for line in lines if line.startswith("["))
        assert cut <= 0.01 * process["heap"][f"{sort}_bytes"]
