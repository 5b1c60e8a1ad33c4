"""Growth, peak, churn, cost per unit of work, and sampling."""

import re
import signal

import pytest
from breadth import core, soak
from harness import ALLOCBPF, BUILT, MIB, wait_until
from procfs import links_of
from views import functions, live, through, total


def stack_of(view, function):
    stack, = through(view, function)
    return stack


def heap_when(profiler, condition):
    """Asks for reports until one's heap meets the condition, and returns the heaps of them all."""
    heaps = []

    def met():
        heaps.append(profiler.report_now()["processes"][0]["heap"])
        return condition(heaps[-1])

    wait_until(met, "such report", pause=0.25)
    return heaps


@pytest.mark.parametrize("entries, cache_verdict", [(20000, "too_early"), (300, "flat")])
def test_leak_cache_spike_and_temporary(lab, entries, cache_verdict):
    target = lab.target("answers", "mixed", entries)
    profiler = lab.attach(target.pid, "-w", "run.allocbpf")
    target.play("spiked")
    heaps = heap_when(profiler, lambda heap: (
        [stack["verdict"] for name in ("leak", "refresh", "temporary") for stack in through(heap, name)]
        == ["growing", cache_verdict, "flat"]))
    profiler.interrupt()
    assert not [heap for heap in heaps for stack in through(heap, "refresh") if stack["verdict"] == "growing"]

    heap = heaps[-1]
    assert stack_of(heap, "spike")["peak_bytes"] == heap["peak_bytes"] == 128 * MIB
    assert stack_of(heap, "spike")["temporary_count"] == stack_of(heap, "leak")["temporary_count"] == 0
    hot = stack_of(heap, "temporary")
    assert hot["temporary_count"] > 0.9 * hot["total_count"]
    for key, first in [("growth", "leak"), ("peak", "spike"), ("temporary", "temporary")]:
        assert re.search(rf"#1 .*\n(.*touched.*\n)? +{first} ",
                         lab.run(ALLOCBPF, "report", "--sort", key, "--view", "heap", "run.allocbpf"))
    assert re.search(r"none freed +\+[\d.]+ KiB/s +[▁-█]{12} +growing",
                     lab.run(ALLOCBPF, "report", "run.allocbpf"))


@pytest.mark.core(usually="6.1")
def test_per_is_exact(lab):
    process = lab.trace(lab.target("answers", "events", 500), "--per", "handle_event")
    heap = process["heap"]
    assert (process["units"], heap["count_per_unit"], heap["bytes_per_unit"]) == (500, 10, 3700)
    assert [stack_of(heap, "parse")[key] for key in ("count_per_unit", "bytes_per_unit")] == [7, 700]


def test_per_in_a_command_and_in_text(lab):
    text = lab.run(ALLOCBPF, "--per", "handle_event", "--", BUILT / "answers", "events", 40, env={"NOW": "1"})
    assert "10 allocations and 3.6 KiB per call of handle_event, over 40 calls" in text


@pytest.mark.parametrize("name", ["array", soak("store::array"), "store::array()"])
def test_per_takes_names_as_written(lab, name):
    assert lab.trace(lab.target("operators", "all"), "--per", name)["units"] == 1


@pytest.mark.parametrize("name, calls", [("serve", 1), ("work", 2), ("work<int>", 1)])
def test_per_sees_through_templates_and_abi_tags(lab, name, calls):
    (lab.folder / "units.cpp").write_text("""#include <string>
        [[gnu::noipa]] std::string serve(int count) { return std::string(count, 'x'); }
        template <class T> [[gnu::noipa]] T work(T value) { return value; }
        int main() { return serve(99).empty() + work(0) + work(0L); }""")
    profiler = lab.launch(lab.compile(str(lab.folder / "units.cpp")), flags=("--per", name))
    assert profiler.final(interrupt=False)["processes"][0]["units"] == calls


def test_per_says_when_there_is_no_such_function(lab):
    target = lab.target("answers", "events", 5)
    profiler = lab.attach(target.pid, "--per", "handle_even", base=("-i", "0"))
    target.play()
    profiler.interrupt()
    assert "no function 'handle_even'" in profiler.err and "never called, or was not found" in profiler.out


@pytest.mark.core
def test_time_goes_to_the_stack_that_called(lab):
    process = lab.trace(lab.target("answers", "busy", 1000), "--time")
    heap = process["heap"]
    assert 0 < heap["time_samples"] < process["time_samples"]
    assert total(heap, "clear", "time_samples") == heap["time_samples"]
    assert all(functions(stack)[0] == "clear" and stack["complete"] for stack in heap["stacks"])
    assert any(stack["time_samples"] and stack["total_count"] for stack in heap["stacks"])
    # A stack that only releases is known from samples alone, which begin inside the allocator.
    assert not any(stack["pool"] for stack in heap["stacks"])


@pytest.mark.parametrize("library", [core("", usually="6.1"), "libjemalloc.so.2",
                                     soak("libtcmalloc_minimal.so.4")])
def test_sampling(lab, library):
    count = 4000
    process = lab.trace(lab.target("answers", "sampled", count, env={"LD_PRELOAD": library}), "--sample=1K")
    heap = process["heap"]
    assert process["accuracy"] == "sampled" and not any(process["lost"].values())
    assert live(heap, "parse") == (0, 0) and total(heap, "parse", "total_count") > 0
    for function, size in [("small_leak", 40), ("grown_leak", 3000)]:
        estimate, error = total(heap, function, "live_bytes"), total(heap, function, "live_bytes_error")
        assert abs(estimate - count * size) < 3 * error < count * size  # six standard deviations


def test_calls_that_are_not_sampled_send_nothing(lab):
    target = lab.target("answers", "sampled", 3000)
    profiler = lab.attach(target.pid, "--sample", "-t", base=("-i", "0"))
    target.play()
    profiler.interrupt()
    assert 1 < len(profiler.err.splitlines()) < 200
    assert re.search(r"HEAP .* ±\d+% live in about", profiler.out)
    assert "sampled (every 512 KiB" in profiler.out


def test_no_live_sample_does_not_mean_that_all_was_freed(lab):
    text = lab.text(lab.target("heap", "churn", 2000), "--sample=1K")
    assert "no sampled block is live; up to about 3.0 KiB could be unseen" in text
    assert "every block was freed" not in text


def test_max_overhead(lab):
    target = lab.target("answers", "sampled", 10 ** 9)
    profiler = lab.attach(target.pid, "--max-overhead", "5", "-z", "1000")
    links = links_of(profiler.pid)
    target.send()
    profiler.expect("allocbpf: the heap probes are off", stream="err")
    wait_until(lambda: links_of(profiler.pid) < links, "closing of the links")
    target.signal(signal.SIGKILL)
    process = profiler.final(interrupt=False)["processes"][0]
    assert process["heap"]["traced_until"] < process["pages"]["traced_until"]
    assert 0 < process["heap"]["live_bytes"] < process["pages"]["live_bytes"]


def test_views_are_the_same_live_and_saved(lab):
    flags = ("--group", "^parse$", "--ignore", "nothing", "--filter", "handle_event", "--sort", "total",
             "--tree", "--threshold", "20")
    process = lab.trace(lab.target("answers", "events", 100), "-w", "run.allocbpf", *flags)
    saved = lab.read(*flags, "run.allocbpf")
    assert saved["processes"] == [process]
    heap = process["heap"]
    assert [(stack.get("group"), stack["total_bytes"]) for stack in heap["stacks"]] == [
        (None, 300000), ("^parse$", 70000)]
    assert [(branch["kind"], branch["value"]) for branch in heap["tree"] if branch["depth"] < 2] == [
        ("root", 370000), ("frame", 300000), ("small", 70000)]

    def report(*more):
        return lab.run(ALLOCBPF, "report", "run.allocbpf", "--view", "heap", "--sort", "total", *more)

    assert re.search(r"81% ├ keep .*\n +│ handle_event .*\n(.*\n)+.* 19% └ parse ", report("--tree"))
    ignoring = report("--ignore", "ke+p")
    assert "keep" not in ignoring and "1 filtered stack, 293 KiB" in ignoring
    assert "no stack matches\n" in report("--filter", "absent")
    assert "no stack matches; threads are matched" in report("--thread", "absent")
