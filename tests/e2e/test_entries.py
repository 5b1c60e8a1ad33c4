"""Allocators with many entries, entries that we do not know, and Rust's global allocator.

Google's TCMalloc, rpmalloc and snmalloc are played by targets/small_allocator.c, which has their
symbols. Rust is tried with Debian's compiler, and with the one on the PATH if that is another."""

import shutil

import pytest
from allocators import PRELOADED
from breadth import soak
from harness import ALLOCBPF, SOURCES
from modes import EVERY_BLOCK, trace_each_in, trace_in
from views import assert_whole, live, through, total

FAMILIES = {"TCMALLOC": "Google TCMalloc", "RPMALLOC": "rpmalloc", "SNMALLOC": "snmalloc"}
DEBIANS_RUSTC = "/usr/bin/rustc"
RUSTC = shutil.which("rustc") or DEBIANS_RUSTC
RUSTCS = sorted({DEBIANS_RUSTC, RUSTC})
MODES = [(), EVERY_BLOCK]


def on_small_allocator(lab, family, shared, *flags):
    flags, name = (f"-D{family}", *flags), f"program{list(FAMILIES).index(family)}"
    if not shared:
        return lab.compile("entries.c", *flags, SOURCES / "small_allocator.c", name=name)
    library = lab.compile("small_allocator.c", *flags, "-shared", "-fPIC", "-s", name=f"lib{name}.so")
    return lab.compile("entries.c", *flags, library, name=name)


def checked(lab, target):
    return lab.run(ALLOCBPF, "check", "-p", target.pid) + lab.processes[-1].err


@pytest.mark.parametrize("mode, families", [((), FAMILIES), (EVERY_BLOCK, FAMILIES),
                                            (("--sample=1",), ["TCMALLOC"])], ids=["exact", "fast", "sample"])
def test_every_entry(lab, mode, families):
    targets = {family: lab.target(on_small_allocator(lab, family, family != "TCMALLOC"), "all")
               for family in families}
    for family, process in trace_each_in(mode, lab, targets):
        calls = int(targets[family].out.split()[1])
        held = [stack for stack in through(process["heap"], "every_entry") if stack["live_count"]]
        assert FAMILIES[family] in process["allocators"] and process["accuracy"] == "exact"
        assert sorted(stack["live_bytes"] for stack in held) == [64 * n for n in range(1, calls + 1)] != []
        assert all(stack["complete"] and stack["total_count"] == 1 for stack in held)


@pytest.mark.parametrize("family, shared, mode, entries", [
    ("SNMALLOC", False, (), ["obtain", "relinquish", "sn_alloc_pinned"]),
    ("RPMALLOC", True, EVERY_BLOCK, ["obtain", "rpmalloc_heap_free_all"])])
def test_an_entry_that_cannot_be_traced_counts_only_once_it_is_called(lab, family, shared, mode, entries):
    program = on_small_allocator(lab, family, shared)
    assert "obtain" in checked(lab, lab.target(program, "harmless"))
    process = trace_in(mode, lab, lab.target(program, "harmless"))
    assert process["accuracy"] == "exact" and live(process["heap"], "harmless") == (100, 1)
    for _, process in lab.trace_each({entry: lab.target(program, entry) for entry in entries}, *mode):
        assert (process["accuracy"], process["lost"]["coverage"]) == ("lossy", 1)


@pytest.mark.parametrize("shared, flags, accuracy", [
    (False, (), "exact"), (False, ("-DCALLS_WITH_FLAGS",), "lossy"),
    (True, ("-DCALLS_WITH_FLAGS",), "lossy")])
def test_an_unknown_entry_that_malloc_uses_too(lab, shared, flags, accuracy):
    program = on_small_allocator(lab, "SNMALLOC", shared, "-DWITH_FLAGS", *flags)
    process = lab.trace(lab.target(program, "harmless"))
    assert process["accuracy"] == accuracy and live(process["heap"], "harmless") == (100, 1)


def test_all_entries_of_the_packaged_allocators_are_known(lab):
    said = checked(lab, lab.target("heap", "family", env={"LD_PRELOAD": " ".join(PRELOADED.values())}))
    said += checked(lab, lab.target(lab.compile("heap.c", "-static", compiler="musl-gcc"), "family"))
    assert all(name in said for name in ["glibc", "musl", *PRELOADED])
    assert "cannot be traced" not in said


def assert_rust_blocks(heap, crate):
    assert live(heap, crate + "kept") == (50 * 1000, 50)
    assert live(heap, crate + "grown") == (50 * 3000, 50)
    assert live(heap, crate + "dropped") == (0, 0)
    assert total(heap, crate + "dropped", "total_bytes") == 50 * (100 + 4000)


def rust_program(lab, rustc, *flags):
    lab.run(rustc, "-g", *flags, SOURCES / "global_allocator.rs")
    return lab.folder / "global_allocator"


@pytest.mark.parametrize("rustc, level", [(RUSTC, "0"), *((rustc, "3") for rustc in RUSTCS)])
def test_rust_with_an_allocator_of_its_own(lab, rustc, level):
    program = rust_program(lab, rustc, "--cfg", "pool", f"-Copt-level={level}")
    # Unoptimised, a recent compiler's code has no place for the jump to a gate.
    for mode in MODES if level == "3" else [()]:
        process = trace_in(mode, lab, lab.target(program))
        heap = process["heap"]
        assert "Rust allocator" in process["allocators"] and process["accuracy"] == "exact"
        assert_rust_blocks(heap, "global_allocator::")
        assert live(heap, "global_allocator::zeroed") == (50 * 2000, 50)
        assert heap["live_bytes"] == 50 * 6000, "the chunks that the pool takes from malloc do not count"
        assert_whole(heap, "global_allocator::kept", "global_allocator::main", "main")


@pytest.mark.parametrize("rustc, flags", [
    (RUSTC, ("-O",)), soak(RUSTC, ("--cfg", "counting")), (DEBIANS_RUSTC, ("--cfg", "counting", "-O"))])
def test_rust_that_passes_its_blocks_on_to_malloc_gets_no_probes(lab, rustc, flags):
    process = lab.trace(lab.target(rust_program(lab, rustc, *flags)))
    assert process["allocators"] == "glibc malloc" and process["accuracy"] == "exact"
    assert_rust_blocks(process["heap"], "global_allocator::")


def test_rust_with_a_release_that_may_be_inlined(lab):
    """Whether a compiler inlines is its own affair. Either way there must be no false leak."""
    process = lab.trace(lab.target(rust_program(lab, RUSTC, "--cfg", "pool", "--cfg", "small", "-O")))
    if process["accuracy"] == "exact":
        assert_rust_blocks(process["heap"], "global_allocator::")
    else:
        assert process["accuracy"] == "lossy" and "Rust" not in process["allocators"]


def test_rusts_methods_are_probed_with_their_arguments_shifted(lab):
    program = lab.compile("rust_shims.c")
    for mode in MODES:
        heap = trace_in(mode, lab, lab.target(program, "all"))["heap"]
        assert_rust_blocks(heap, "")
        assert_whole(heap, "grown", "main")


def test_an_inlined_release_makes_no_false_leak(lab):
    target = lab.target(lab.compile("rust_shims.c", "-DINLINED"), "all")
    profiler = lab.attach(target.pid)
    target.play()
    process = profiler.final()["processes"][0]
    assert process["accuracy"] == "lossy" and not through(process["heap"], "dropped")
    assert "inlined" in profiler.err
