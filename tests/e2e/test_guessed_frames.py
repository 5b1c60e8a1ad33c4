"""Frames without CFI: a stack has all of its frames, or is marked as cut. And where fibers begin."""

import os
import re
import signal
import struct
from pathlib import Path

import pytest
from harness import SOURCES
from views import functions, sized, through, whole_share


def test_no_frame_is_skipped_in_a_whole_stack(lab):
    target = lab.target(lab.compile("guessed.c", "-fno-omit-frame-pointer"), "all")
    profiler = lab.attach(target.pid)
    target.play("learnt")
    profiler.report_now()
    target.play()
    heap = profiler.final()["processes"][0]["heap"]
    found = {}
    for stack in heap["stacks"]:
        names = functions(stack)
        assert not stack["complete"] or re.fullmatch(
            r"leaf (leaf_that_leaves )?(\?|named) (direct_)?middle outer all (play )?main .*",
            " ".join(names))
        found[stack["total_bytes"] // stack["total_count"]] = stack["complete"]
    whole = {size for size, is_whole in found.items() if is_whole}
    assert sum(stack["total_count"] for stack in heap["stacks"]) == 10
    assert whole >= {101, 103, 104, 105, 107}


def test_a_library_that_is_gone_before_it_is_opened(lab):
    lab.compile("guessed.c", "-DPLUGIN", "-shared", "-fPIC", name="plugin.so")
    target = lab.target(lab.compile("guessed.c", "-fno-omit-frame-pointer"), "plugin")
    profiler = lab.attach(target.pid)
    profiler.signal(signal.SIGSTOP)
    os.waitid(os.P_PID, profiler.pid, os.WSTOPPED)
    target.play()
    profiler.signal(signal.SIGCONT)
    report = profiler.final()
    [stack] = [stack for stack in report["processes"][0]["heap"]["stacks"]
               if stack["frames"][0]["module"].endswith("plugin.so")]
    assert any("could not be opened" in note for note in report["notes"])
    assert not stack["complete"]


def without_cfi(path):
    """Hides its section and its segment, and leaves all addresses as they are."""
    image = bytearray(Path(path).read_bytes().replace(b".eh_frame", b".no_frame"))
    [start], [count] = struct.unpack_from("Q", image, 32), struct.unpack_from("H", image, 56)
    for header in range(start, start + 56 * count, 56):
        if struct.unpack_from("I", image, header) == (0x6474e550,):
            struct.pack_into("I", image, header, 0)
    return image


PERL = """$| = 1; print "ready\\n"; <STDIN>; for my $i (1 .. 300) {
$h{"k$i"} = [sort { $b cmp $a } split //, "v$i" x 9]; eval { die { i => "x" x $i } };
push @keep, sprintf("%s %d", $i =~ s/(\\d)/$1$1/gr, $i), eval "sub { $i + shift }" }
print "done\\n"; <STDIN>"""


def test_a_stripped_program_has_the_same_stacks_without_its_cfi(lab):
    def heap_of(image):
        program = lab.folder / f"perl{len(lab.processes)}" / "perl"
        program.parent.mkdir()
        program.write_bytes(image)
        program.chmod(0o755)
        return lab.trace(lab.target(program, "-e", PERL, env={"PERL_HASH_SEED": "1"}))["heap"]

    def whole_stacks(heap):
        return {tuple(frame["offset"] for frame in stack["frames"]) for stack in heap["stacks"]
                if stack["complete"]}

    stated, guessed = heap_of(Path("/usr/bin/perl").read_bytes()), heap_of(without_cfi("/usr/bin/perl"))
    assert whole_share(stated) == 1 and len(whole_stacks(stated)) > 50
    assert whole_stacks(guessed) <= whole_stacks(stated)
    assert whole_share(guessed) > 0.9


def test_go_has_the_callers_that_its_frame_pointers_skip(lab):
    lab.run("/usr/bin/go", "build", "-o", "grow", SOURCES / "grow.go",
            env={"CGO_ENABLED": "0", "GOCACHE": "/tmp/allocbpf-go-cache", "GOTOOLCHAIN": "local"})
    stack = max(through(lab.trace(lab.target(lab.folder / "grow"))["pages"], "main.grow"),
                key=lambda stack: stack["live_bytes"])
    names = [frame["function"].removesuffix(".abi0") for frame in stack["frames"]]
    assert stack["complete"]
    assert names[:2] == ["runtime.sysMmap", "runtime.mmap"]
    assert names[names.index("runtime.systemstack") + 1] == "runtime.(*mheap).alloc"


@pytest.mark.parametrize("flags", [(), ("-s", "-Wl,-Bstatic")], ids=["named", "stripped"])
def test_a_fibers_stack_is_whole_and_one_row(lab, flags):
    program = lab.compile("fiber_entries.cpp", *flags, "-lboost_context", "-Wl,-Bdynamic")
    heap = lab.trace(lab.target(program))["heap"]
    for size in range(101, 109):
        [stack] = sized(heap, size)
        assert (stack["complete"], stack["total_count"]) == (True, 6 if size == 102 else 3), size
        depth = sum(frame["kind"] == "native" for frame in stack["frames"])
        assert depth == (2 if size == 102 else 3), size
    assert functions(sized(heap, 101)[0])[-1] == "__start_context"
