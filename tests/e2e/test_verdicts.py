"""Verdicts and rates of real processes. tests/unit/corpus.c replays many more."""

import re

import pytest
import recordings
from harness import ALLOCBPF, MIB, wait_until
from views import functions, through

studio = recordings.studio

RATE = r"\+[\d.]+ [KM]iB/s"
JEMALLOC = {"LD_PRELOAD": "libjemalloc.so.2"}


@pytest.fixture(scope="module")
def trends(studio):
    return studio.compile("trends.c")


def watch(lab, target, condition, *flags):
    """Plays a scene until a report of it meets the condition, and returns its entries in all of them."""
    profiler = lab.attach(target.pid, "-w", "run.allocbpf", *flags)
    seen = []

    def met():
        report = profiler.report_now()
        seen.append(report["processes"][0])
        return report["elapsed_seconds"] > 3 and condition(seen[-1])

    target.send()
    wait_until(met, "such report", pause=0.25)
    profiler.interrupt()
    for process in seen:
        for view in filter(None, (process["heap"], process["pages"])):
            for key in ("growth_bytes_per_second", "resident_growth_bytes_per_second"):
                assert (view[key] or 0) == sum(stack[key] or 0 for stack in view["stacks"])
    return seen


def leads(view, function, verdict="growing"):
    first = view["stacks"][:1]
    return first and function in functions(first[0]) and first[0]["verdict"] == verdict


def cache_verdicts(process):
    return {stack["verdict"] for stack in through(process["heap"], "cache_put")}


def report(lab, *flags):
    return lab.run(ALLOCBPF, "report", *flags, "run.allocbpf")


def test_a_leak_that_rss_does_not_show_comes_before_a_full_cache(lab, trends):
    seen = watch(lab, lab.target(trends, "full_cache", 1),
                 lambda process: leads(process["heap"], "open_session")
                 and cache_verdicts(process) == {"flat"})
    assert not any("growing" in cache_verdicts(process) for process in seen)
    heap = seen[-1]["heap"]
    assert heap["growth_bytes_per_second"] == heap["stacks"][0]["growth_bytes_per_second"]
    assert heap["stacks"][0]["live_bytes"] < heap["live_bytes"] / 5
    assert re.search(r"#1 .* flat: replacing older blocks\n +touched .*\n +cache_put ",
                     report(lab, "--sort", "live"))


def test_a_sampled_full_cache_is_not_growing(lab, trends):
    seen = watch(lab, lab.target(trends, "full_cache", 1),
                 lambda process: leads(process["heap"], "open_session", "too_early"),
                 "--fast", "--sample=32K")
    assert not any("growing" in cache_verdicts(process) for process in seen)
    assert any(stack["may_be_replacing"] for stack in through(seen[-1]["heap"], "cache_put"))


@pytest.mark.parametrize("mode", ["--sample", "--fast"])
def test_an_older_buffer_grows_by_the_difference(lab, trends, mode):
    process = watch(lab, lab.target(trends, "creep", 65 * MIB, env=JEMALLOC),
                    lambda process: leads(process["heap"], "append"), mode)[-1]
    assert 0 < process["heap"]["growth_bytes_per_second"] <= 110000
    assert abs(process["rss_change"]["heap_bytes"] - (process["heap"]["live_bytes"] - 65 * MIB)) < MIB


def test_reserved_is_told_from_resident(lab, trends):
    pages = watch(lab, lab.target(trends, "unjoined"),
                  lambda process: leads(process["pages"], "map_used") and all(
                      stack["verdict"] == "growing" for stack in through(process["pages"], "spawn")
                      if stack["kind"] == "thread_stack"), "--view", "pages")[-1]["pages"]
    assert 0 < 10 * pages["resident_growth_bytes_per_second"] < pages["growth_bytes_per_second"]
    assert re.search(rf"#2 .*thread stacks.* {RATE} reserved, {RATE} resident .* growing, but hardly",
                     report(lab, "--sort", "growth"))
    for key, first in [("live", "spawn"), ("resident", "map_used")]:
        saved = lab.read("--sort", key, "run.allocbpf")["processes"][0]["pages"]
        assert first in functions(saved["stacks"][0])


def test_memory_committed_in_an_older_reservation_grows(lab, trends):
    pages = watch(lab, lab.target(trends, "commit", 256 * MIB),
                  lambda process: leads(process["pages"], "commit"), "--view", "pages")[-1]["pages"]
    reserved = pages["growth_bytes_per_second"]
    assert pages["resident_growth_bytes_per_second"] == pytest.approx(reserved, rel=0.1)


def test_a_block_that_is_being_filled_grows_in_resident_memory(lab, trends):
    heap = watch(lab, lab.target(trends, "fill", 128 * MIB),
                 lambda process: leads(process["heap"], "make_table"))[-1]["heap"]
    assert heap["growth_bytes_per_second"] == 0 < heap["resident_growth_bytes_per_second"]
    assert re.search(r"#1 .* resident, of 128 MiB in 1 block.*\n +make_table ",
                     report(lab, "--sort", "resident"))
