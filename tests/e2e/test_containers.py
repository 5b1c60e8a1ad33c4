"""Other mount and pid namespaces."""

from pathlib import Path

import pytest
from containers import contain
from harness import BUILT
from procfs import children_of
from scenes import assert_family
from views import assert_whole, functions, live, through


@pytest.mark.parametrize("ends_first", [False, True])
def test_the_same_report_as_on_the_host(lab, ends_first):
    outer, pid = contain(lab, "heap", "family")
    profiler = lab.attach(pid)
    outer.play()
    if ends_first:
        outer.send()
        outer.wait()
    process = profiler.final(interrupt=not ends_first)["processes"][0]
    assert_family(process)
    assert through(process["heap"], "from_malloc")[0]["frames"][0]["file"].endswith("heap.c")


def test_the_perf_map_is_the_containers(lab):
    outer, pid = contain(lab, "stacks", "generated", 1)
    profiler = lab.attach(pid)
    outer.play()
    assert Path(f"/proc/{pid}/root/tmp/perf-1.map").exists()
    [stack] = through(profiler.final()["processes"][0]["heap"], "in_generated")
    assert stack["frames"][1]["function"] == "jit:hot loop" and "main" in functions(stack)


def test_allocbpf_itself_in_a_pid_namespace(lab):
    outer = lab.start("unshare", "--pid", "--fork", "--mount-proc", "--kill-child", BUILT / "heap",
                      "threads", 4)
    outer.expect("ready")
    inside = ("nsenter", "--pid", "--mount", "--target", children_of(outer.pid)[0])
    profiler = lab.attach(1, "-i", "0.1", under=inside)
    outer.play()
    count = profiler.out.count("\n")
    profiler.expect("{", count + 3)
    process = profiler.reports()[count + 1]["processes"][0]
    assert (process["pid"], live(process["heap"], "from_malloc")) == (1, (80 * 111, 80))
    assert_whole(process["heap"], "from_malloc", "trader")
