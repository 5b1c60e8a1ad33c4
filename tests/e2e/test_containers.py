"""Other mount and pid namespaces."""

import re
import shutil
from pathlib import Path

import pytest
from harness import BUILT, LIBRARIES, assert_whole, children_of, functions, live, through
from test_heap import assert_family

# An overlay, where /usr/bin/env is our program and the host's file of that name is another.
ENTER = """mount -t tmpfs none scratch; cd scratch; mkdir upper work root
    mount -t overlay overlay -o lowerdir=../image,upperdir=upper,workdir=work root
    exec chroot root /usr/bin/env "$@" """


def make_image(lab, image, program):
    for folder in ("usr/bin", "lib64", "lib/x86_64-linux-gnu", "tmp", "../scratch"):
        (image / folder).mkdir(parents=True)
    shutil.copy(LIBRARIES / "libc.so.6", image / "lib/x86_64-linux-gnu")
    shutil.copy(LIBRARIES / "ld-linux-x86-64.so.2", image / "lib64")
    build_id = re.search(r"Build ID: (\w+)", lab.run("readelf", "-n", BUILT / program))[1]
    debug = image / f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    debug.parent.mkdir(parents=True)
    lab.run("objcopy", "--only-keep-debug", BUILT / program, debug)
    lab.run("strip", "-o", image / "usr/bin/env", BUILT / program)


def contain(lab, program, *arguments):
    """A lab's containers are all of one image."""
    if not (lab.folder / "image").exists():
        make_image(lab, lab.folder / "image", program)
    outer = lab.start("unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-ec", ENTER, "-",
                      *arguments)
    outer.expect("ready")
    return outer, children_of(outer.pid)[0]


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
