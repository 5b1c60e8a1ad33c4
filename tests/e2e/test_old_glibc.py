"""The glibc of older distributions, from the folders that GLIBC_SYSROOTS lists."""

import os
from pathlib import Path

import pytest
from harness import SOURCES
from modes import in_both_modes, trace_in
from scenes import NESTING_WAYS, assert_family, assert_mapping_kinds, assert_trading
from views import functions, live, through


def version_of(root):
    [library] = (root / "lib64").glob("libc-2.*.so")
    return library.stem.removeprefix("libc-")


ROOTS = {version_of(root): root for root in map(Path, os.environ["GLIBC_SYSROOTS"].split())}

pytestmark = [pytest.mark.parametrize("version", ROOTS), pytest.mark.covering]


def building_on(version, link="-pie"):
    root = ROOTS[version]
    flags = [link, f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/usr/lib64", f"-L{root}/lib64"]
    if "reallocarray" not in (root / "usr/include/stdlib.h").read_text():
        flags.append("-Dreallocarray(block,count,size)=realloc(block,(count)*(size))")
    if link == "-static":
        return [*flags, "-Wl,--defsym=_dl_find_object=abort"]  # only for this libgcc's unwinder
    return [*flags, f"-Wl,--dynamic-linker={root}/lib64/ld-linux-x86-64.so.2",
            f"-Wl,--disable-new-dtags,-rpath,{root}/lib64"]


@pytest.mark.parametrize("link", ["-pie", "-static"])
@in_both_modes
def test_every_entry(lab, version, link, mode):
    program = lab.compile("heap.c", *building_on(version, link))
    assert_family(trace_in(mode, lab, lab.target(program, "family")))


@in_both_modes
def test_threads(lab, version, mode):
    program = lab.compile("heap.c", *building_on(version))
    assert_trading(trace_in(mode, lab, lab.target(program, "threads", 16)), 16, 1000)


@pytest.mark.parametrize("link", ["-pie", "-static"])
def test_the_kinds_of_mappings(lab, version, link):
    lab.compile("plugin.c", "-fPIC", *building_on(version, "-shared"), name="plugin.so")
    program = lab.compile("pages.c", *building_on(version, link), "-ldl")
    target = lab.target(program, "library", env={"LD_LIBRARY_PATH": f"{ROOTS[version]}/lib64"})
    assert_mapping_kinds(lab.trace(target, "--view", "pages")["pages"])


@in_both_modes
def test_longjmp_out_of_the_allocator(lab, version, mode):
    program = lab.compile("heap.c", *building_on(version))
    process = trace_in(mode, lab, lab.target(program, "jumps", 200))
    assert live(process["heap"], "from_calloc") == (200 * 156, 200)


@pytest.mark.parametrize("hook, link", [
    ("mtrace", "-pie"), ("own", "-pie"), ("own", "-static"), ("aligning", "-pie"), ("check", "-pie")])
@pytest.mark.parametrize("mode", ["", "--sample=64", "--fast --sample=64"])
def test_a_block_that_passes_a_hook_counts_once(lab, version, hook, link, mode):
    program = lab.compile("gated.c", SOURCES / "hooks.c", *building_on(version, link))
    env = {"MALLOC_CHECK_": "3"} if hook == "check" else {"HOOK": hook, "MALLOC_TRACE": "/dev/null"}
    rounds = 5600 if mode else 100
    process = lab.trace(lab.target(program, "nest", rounds, env=env), *mode.split())
    assert (process["accuracy"], process["heap"]["live_count"]) == ("sampled" if mode else "exact", 0)
    for way in NESTING_WAYS:
        count = sum(stack["total_count"] for stack in through(process["heap"], way)
                    if "keep_books" not in functions(stack))
        # At least 1,200 samples of each, so a fifth is seven standard deviations.
        assert count == pytest.approx(rounds, rel=0.2 if mode else 0), way


@pytest.mark.parametrize("hook", ["mtrace", "resizing"])
@in_both_modes
def test_every_entry_under_a_hook(lab, version, hook, mode):
    program = lab.compile("heap.c", SOURCES / "hooks.c", *building_on(version))
    target = lab.target(program, "family", env={"HOOK": hook, "MALLOC_TRACE": "/dev/null"})
    assert_family(trace_in(mode, lab, target))
