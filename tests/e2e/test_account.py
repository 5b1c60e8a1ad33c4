"""The account of RSS: that it agrees with the kernel, and outlives the process."""

import gzip
import json
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from breadth import core
from daemons import Daemon, read_profile
from harness import ALLOCBPF, BUILT, LIBRARIES, MIB, own_name, wait_until, with_tmpfs
from procfs import thread_files
from views import through, total

GAIN = 16 * MIB
TERMS = ("heap", "allocator", "mappings", "files", "unexplained")
# Short of a report, nothing shows that a scan has been made, so a test tries again and waits longer.
PAUSES = (0.3, 2, 10)
COUNTERS = {"anonymous_bytes": "RssAnon", "shared_bytes": "RssShmem", "file_bytes": "RssFile",
            "swap_bytes": "VmSwap"}


def near(size):
    """A transparent huge page may make a little more resident than was touched."""
    huge = "[always]" in Path("/sys/kernel/mm/transparent_hugepage/enabled").read_text()
    return pytest.approx(size, abs=MIB + huge * 2 * MIB)


def kernels_counters(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return {key: int(re.search(rf"{name}:\s+(\d+)", status)[1]) << 10 for key, name in COUNTERS.items()}


def start(lab, *scene, env=None):
    target = lab.start(*with_tmpfs("/mnt"), BUILT / "resident", *scene, env=env)
    target.expect("ready")
    return target


def trace(lab, *scene, flags=(), env=None):
    """Checks the account against what the kernel says before and after the scene."""
    target = start(lab, *scene, env=env)
    profiler = lab.attach(target.pid, *flags)
    before = kernels_counters(target.pid)
    target.play()
    after = kernels_counters(target.pid)
    process = profiler.final()["processes"][0]
    change = process["rss_change"]
    gains = {key: pytest.approx(after[key] - before[key], abs=MIB) for key in COUNTERS}
    shared = process["memory"]["shared_bytes"] - process["start_memory"]["shared_bytes"]
    assert process["memory"] == pytest.approx(after, abs=MIB)
    assert (change["files_bytes"], change["swap_bytes"]) == (gains["file_bytes"], gains["swap_bytes"])
    assert shared == gains["shared_bytes"]
    assert (change["heap_bytes"] or 0) + change["allocator_bytes"] + change["mappings_bytes"] - shared \
        == gains["anonymous_bytes"]
    return process


def assert_terms(process, **sizes):
    """Those that are not named are 0."""
    change = process["rss_change"]
    terms = {term: change[f"{term}_bytes"] or 0 for term in TERMS}
    assert terms == {term: near(sizes.get(term, 0)) for term in TERMS}
    assert change["start_bytes"] + sum(terms.values()) == process["rss_bytes"]


KINDS = [("copies", "anonymous", "mappings"), ("zeros", "anonymous", "mappings"),
         ("memfd", "anonymous", "mappings"), ("tmpfs", "shared", "mappings"), ("file", "file", "files")]


@pytest.mark.parametrize("scene, kind, term", KINDS)
def test_a_new_mapping_counts_as_the_kernel_counts_it(lab, scene, kind, term):
    process = trace(lab, scene, "late", flags=("--view", "pages"))
    [stack] = through(process["pages"], "maps")
    assert (stack["kind"], stack["live_bytes"], stack["resident_bytes"]) == (kind, 2 * GAIN, near(GAIN))
    assert_terms(process, **{term: GAIN})


@pytest.mark.parametrize("scene, kind, term", KINDS)
def test_so_does_an_older_one(lab, scene, kind, term):
    process = trace(lab, scene, flags=("--view", "pages"))
    [part] = [part for part in process["pages"]["before_tracing"] if part["kind"] == kind]
    assert part["resident_bytes"] - part["start_resident_bytes"] == near(GAIN)
    assert_terms(process, **{term: GAIN})


def test_rings_are_shared_with_the_kernel_though_it_counts_them_as_files(lab):
    process = trace(lab, "rings", flags=("--view", "pages"))
    [stack] = process["pages"]["stacks"]
    assert (stack["kind"], stack["resident_bytes"]) == ("shared", GAIN)


@pytest.mark.parametrize("scene, terms", [
    core("block", {"heap": GAIN}, usually="neither"), ("neighbour", {"mappings": GAIN}),
    ("realloc", {"heap": GAIN}), ("hidden-realloc", {"heap": GAIN}), ("free", {"heap": -4 * GAIN})])
def test_an_older_block_with_its_own_mapping_is_heap(lab, scene, terms):
    process = trace(lab, scene)
    assert_terms(process, **terms)
    if scene == "block":
        assert process["unprobed_growth"]["place"] == "blocks older than the trace"
    elif scene != "neighbour":
        assert (process["unprobed_growth"], process["accuracy"]) == (None, "exact")


def test_reallocs_of_small_older_blocks_add_only_the_difference(lab):
    process = trace(lab, "small-reallocs")
    assert process["heap"]["live_bytes"] == near(GAIN)
    assert_terms(process)


def test_the_text_says_that_older_blocks_are_being_filled(lab):
    text = lab.text(start(lab, "block"))
    assert re.search(r"blocks older than the trace are being filled: \+1[5-8]\.\d MiB resident", text)
    assert "give it work" not in text and "could not be probed" not in text


def test_a_block_that_is_being_filled_has_its_stack(lab):
    process = trace(lab, "block", "late")
    assert total(process["heap"], "allocates", "resident_bytes") == near(GAIN)
    assert_terms(process, heap=GAIN)


def test_an_older_mapping_that_blocks_come_from_is_the_allocators(lab):
    env = {"LD_PRELOAD": str(LIBRARIES / "libmimalloc.so.2")}
    process = trace(lab, "small-blocks", env=env)
    assert_terms(process, heap=GAIN)
    assert max(process["pages"]["before_tracing"], key=lambda part: part["resident_bytes"])["kind"] \
        == "allocator"


def assert_holds_both(process):
    assert total(process["heap"], "allocates", "resident_bytes") == near(GAIN)
    assert total(process["pages"], "maps", "resident_bytes") == near(2.5 * GAIN)
    assert process["memory"]["shared_bytes"] == near(GAIN / 2)
    assert {part["resident_bytes"] is None for part in process["pages"]["before_tracing"]} == {False}
    assert_terms(process, heap=GAIN, mappings=2.5 * GAIN, files=process["rss_change"]["files_bytes"])


@pytest.mark.core(usually="6.1")
def test_many_page_tables_change_nothing(lab):
    process = trace(lab, "sparse")
    assert_holds_both(process)
    assert sum(part["resident_bytes"] for part in process["pages"]["before_tracing"]) < 4 * MIB


def end_after_a_scan(lab, scene, end, *flags):
    for pause in PAUSES:
        target = start(lab, scene)
        profiler = lab.attach(target.pid, *flags)
        target.play()
        time.sleep(pause)
        end(target)
        process = profiler.final(interrupt=False)["processes"][-1]
        if process["resident_age_seconds"] < pause:
            return process
    raise AssertionError("it was never scanned")


@pytest.mark.core
def test_sigkill_erases_nothing(lab):
    process = end_after_a_scan(lab, "both", lambda target: target.signal(signal.SIGKILL),
                               "-w", "run.allocbpf", "-w", "run.txt", "-w", "run.html")
    assert process["ended"] == {"reason": "signal", "signal": 9} and not process["resident_is_outdated"]
    assert_holds_both(process)
    assert lab.read("run.allocbpf")["processes"] == [process]
    text = (lab.folder / "run.txt").read_text()
    assert re.search(r"^RSS .* → .*: heap \+1\d\.\d MiB, .* \(shared \+[78]\.\d MiB\), .*\n"
                     r"resident memory was last scanned .* before its end$", text, re.M)
    account = json.loads(re.search(r'"account":({.*?})', (lab.folder / "run.html").read_text())[1])
    assert account["start"] == process["rss_change"]["start_bytes"]
    assert account["terms"].startswith("heap +1") and f": {account['terms']}\n" in text
    assert account["age"] in text


def test_pages_are_scanned_while_a_report_waits_for_its_reader(lab):
    for pause in PAUSES:
        target = start(lab, "both")
        profiler = lab.attach(target.pid, "-i", "1ms", stdout=subprocess.PIPE)
        wait_until(lambda: any("pipe_write" in each for each in thread_files(profiler.pid, "wchan")), "stall")
        target.play()
        time.sleep(pause)
        target.signal(signal.SIGKILL)
        target.wait()
        process = json.loads(profiler.popen.stdout.readlines()[-1])["processes"][0]
        if not process["resident_is_outdated"] and process["resident_age_seconds"] < pause:
            break
    assert_holds_both(process)


def test_a_scan_that_the_process_outgrew_is_marked(lab):
    target = start(lab, "die")
    profiler = lab.attach(target.pid, "-w", "run.pb.gz")
    profiler.signal(signal.SIGSTOP)
    wait_until(lambda: all(" T " in stat for stat in thread_files(profiler.pid, "stat")), "stop")
    target.send()
    target.wait()
    profiler.signal(signal.SIGCONT)
    process = profiler.final(interrupt=False)["processes"][0]
    assert process["resident_is_outdated"]
    assert_terms(process, unexplained=4 * GAIN)
    assert b"before its end, and grew much" in gzip.decompress((lab.folder / "run.pb.gz").read_bytes())


def test_exec_erases_nothing(lab):
    process = end_after_a_scan(lab, "exec", lambda target: target.send())
    assert process["ended"] == {"reason": "exec"}
    assert_holds_both(process)


def test_a_command_is_scanned_as_it_exits(lab):
    profiler = lab.launch(BUILT / "resident", "both", env={"NOW": "1"})
    assert_holds_both(profiler.final(interrupt=False)["processes"][0])


def test_the_daemon_needs_no_snapshot_before_a_death(lab):
    name = own_name()
    (lab.folder / name).symlink_to(BUILT / "resident")
    daemon = Daemon(lab, [name], f"[rule]\ncomm = {name}\nheap = never\n")
    for pause in PAUSES:
        target = lab.target(lab.folder / name, "both")
        daemon.wait_for(target)
        target.play()
        time.sleep(pause)
        target.signal(signal.SIGABRT)
        process = read_profile(lab, daemon.says(f"pid {target.pid} .* crashed .*: saved (.*)")[1])
        if abs(process["rss_change"]["unexplained_bytes"]) < MIB:
            break
    assert total(process["pages"], "maps", "resident_bytes") == near(2.5 * GAIN)
    assert_terms(process, allocator=GAIN, mappings=2.5 * GAIN)


@pytest.mark.core(usually="6.12")
@pytest.mark.guest
def test_swap_has_a_term_and_rows_tell_of_it(lab):
    lab.run("/busybox", "mkswap", "/dev/vda")
    lab.run("/busybox", "swapon", "/dev/vda")
    try:
        process = trace(lab, "swap", flags=("-w", "run.txt"))
    finally:
        lab.close()
        subprocess.run(["/busybox", "swapoff", "/dev/vda"], check=True)
    assert process["rss_change"]["swap_bytes"] == near(1.5 * GAIN)
    assert total(process["heap"], "allocates", "swapped_bytes") == near(GAIN)
    assert total(process["pages"], "maps", "swapped_bytes") == near(GAIN / 2)
    assert_terms(process, mappings=GAIN / 2)
    text = (lab.folder / "run.txt").read_text()
    assert re.search(r"; swap \+2\d\.\d MiB, to .*\n.* not resident: 1\d\.\d MiB is swapped out", text)
    assert re.search(r"anonymous, [78]\.\d MiB swapped out", text)


def test_a_diff_shows_rss_and_the_time_that_neither_trace_covers(lab):
    target = start(lab, "small-blocks")
    lab.attach(target.pid, "-w", "before.allocbpf").interrupt()
    began = time.monotonic()
    target.play()
    between = time.monotonic() - began
    lab.attach(target.pid, "-w", "after.allocbpf").interrupt()
    [process] = lab.read("--diff", "before.allocbpf", "after.allocbpf")["processes"]
    assert process["rss_bytes"] - process["before"]["rss_bytes"] == near(GAIN)
    assert process["uncovered"]["rss_bytes"] == near(GAIN) and process["uncovered"]["seconds"] >= between
    assert re.search(r"^RSS \+1\d\.\d MiB: .*; anonymous \+1\d\.\d MiB, .*\n"
                     r"neither trace covers the .* between them, in which RSS changed by \+1\d\.\d MiB",
                     lab.run(ALLOCBPF, "report", "--diff", "before.allocbpf", "after.allocbpf"), re.M)
    assert lab.read("--diff", "after.allocbpf", "after.allocbpf")["processes"][0]["uncovered"] is None
