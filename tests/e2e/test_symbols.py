"""Names, lines, and the files that they come from."""

import os
import random
import re
import shutil
from pathlib import Path

import pytest
from breadth import soak
from harness import BUILT, MIB, SOURCES, wait_until
from procfs import MemoryWatch, child_named
from views import assert_whole, functions, live, through

MALLOC_LINE = next(number for number, line in
                   enumerate((SOURCES / "heap.c").read_text().splitlines(), 1)
                   if line.startswith("CALLER(from_malloc,"))


def innermost(lab, program, *flags, env=None):
    [stack] = lab.trace(lab.target(program, "leak", 3), *flags, env=env)["heap"]["stacks"]
    return stack["frames"][0]


def assert_named(frame):
    assert (frame["function"], frame["line"]) == ("from_malloc", MALLOC_LINE)
    assert frame["file"].endswith("heap.c")


def split_off_debug(lab, *flags):
    program = lab.compile("heap.c", *flags)
    lab.run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, "kept.debug")
    lab.run("strip", program)
    return program


def test_offsets_are_what_addr2line_takes(lab):
    frame = innermost(lab, "heap")
    assert_named(frame)
    assert frame["build_id"] in lab.run("readelf", "-n", frame["module"])
    answer = lab.run("addr2line", "-f", "-i", "-e", frame["module"], hex(frame["offset"]))
    assert re.search(rf"from_malloc\n.*heap.c:{MALLOC_LINE}\b", answer)


@pytest.mark.parametrize("compiler, flag", [
    ("g++", "-gdwarf-4"), ("g++", "-flto"), ("clang++", "-gdwarf-5")])
def test_inlined_and_demangled(lab, compiler, flag):
    program = lab.compile("operators.cpp", "-std=c++17", flag, compiler=compiler)
    [stack] = through(lab.trace(lab.target(program, "all"))["heap"], "store::plain")
    inlined, caller = stack["frames"][1:3]
    assert stack["frames"][0]["function"] == "operator new(unsigned long)"
    assert "store::inlined_maker<" in inlined["function"]
    assert (inlined["kind"], caller["kind"], caller["function"]) == ("inline", "native",
                                                                     "store::plain()")
    lines = (SOURCES / "operators.cpp").read_text().splitlines()
    assert "new T" in lines[inlined["line"] - 1] and "inlined_maker<" in lines[caller["line"] - 1]


@pytest.mark.parametrize("compiler, way", [("gcc", "zlib-gnu"), soak("gcc", "zstd"), ("clang", "zstd")])
def test_compressed_dwarf(lab, compiler, way):
    program = lab.compile("heap.c", "-gdwarf-5", compiler=compiler)
    lab.run("objcopy", f"--compress-debug-sections={way}", program)
    assert_named(innermost(lab, program))


def test_long_symbols_are_demangled_and_a_bottomless_one_harms_no_other(lab):
    scopes = [f"scope{i:03}" for i in range(400)]
    long = "_ZN" + "".join(f"8{scope}" for scope in scopes) + "Ev"
    bottomless = "_Z1f" + "F" * 8000
    program = lab.compile("heap.c", "-g0", f"-Dfrom_malloc={long}", f"-Dleak={bottomless}")
    [stack] = lab.trace(lab.target(program, "leak", 3))["heap"]["stacks"]
    assert [frame["function"] for frame in stack["frames"][:3]] == ["::".join(scopes) + "()", bottomless,
                                                                    "main"]


def test_stripped_code_gets_no_neighbours_name(lab):
    frame = innermost(lab, split_off_debug(lab, "-rdynamic"))
    assert (frame["function"], frame["file"], frame["line"]) == (None, None, None)
    assert frame["offset"] > 0


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_debuglink(lab, build_id):
    program = split_off_debug(lab, f"-Wl,--build-id={build_id}")
    lab.run("objcopy", "--add-gnu-debuglink=kept.debug", program)
    assert_named(innermost(lab, program))
    shutil.copy(BUILT / "heap-fp", lab.folder / "kept.debug")
    assert innermost(lab, program)["function"] is None, "that is another build's file"


def test_a_debuglink_to_an_endless_file_holds_nothing_up(lab):
    program = split_off_debug(lab, "-Wl,--build-id=none")
    lab.run("objcopy", "--add-gnu-debuglink=kept.debug", program)
    os.truncate(lab.folder / "kept.debug", 1 << 40)
    try:
        assert innermost(lab, program)["function"] is None
    finally:
        (lab.folder / "kept.debug").unlink()


def test_build_id_under_debug_dir(lab):
    program = split_off_debug(lab, "-Wl,--build-id=0xabcdef01")
    (lab.folder / "debug/.build-id/ab").mkdir(parents=True)
    (lab.folder / "kept.debug").rename(lab.folder / "debug/.build-id/ab/cdef01.debug")
    assert_named(innermost(lab, program, "--debug-dir", "debug"))


def test_the_systems_debug_files(lab):
    [stack] = through(lab.trace(lab.target("heap", "family"))["heap"], "from_strdup")
    assert stack["frames"][0]["function"] == "strdup"
    assert stack["frames"][0]["file"].endswith("strdup.c"), "from libc6-dbg"


def test_mini_debug_info(lab):
    program = split_off_debug(lab)
    lab.run("objcopy", "--strip-debug", "kept.debug", "mini")
    lab.run("xz", "mini")
    lab.run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", program)
    assert innermost(lab, program)["function"] == "from_malloc"


def test_debuginfod_is_asked_only_when_told(lab):
    program = split_off_debug(lab)
    (lab.folder / "served").mkdir()
    (lab.folder / "kept.debug").rename(lab.folder / "served/other-name.debug")
    build_id = re.search(r"Build ID: (\w+)", lab.run("readelf", "-n", program))[1]
    # The server listens on every address, so it gets a network with nothing but loopback.
    server = lab.start("unshare", "--net", "sh", "-c",
                       "busybox ip link set lo up && exec debuginfod -F -p 8002 -d :memory: served",
                       env={"DEBUGINFOD_URLS": ""})
    env = {"DEBUGINFOD_URLS": "http://127.0.0.1:8002", "no_proxy": "*",
           "DEBUGINFOD_CACHE_PATH": str(lab.folder / "cache")}
    inside = ("nsenter", f"--net=/proc/{server.pid}/ns/net")
    server.expect("", stream="err")

    def serves():
        shutil.rmtree(lab.folder / "probe", ignore_errors=True)
        return lab.start(*inside, "debuginfod-find", "debuginfo", build_id,
                         env={**env, "DEBUGINFOD_CACHE_PATH": "probe"}).wait() == 0

    wait_until(serves, "debug file on the server")
    for flags, function in (((), None), (("--debuginfod",), "from_malloc")):
        [stack] = lab.trace(lab.target(program, "leak", 3), *flags, env=env,
                            under=inside)["heap"]["stacks"]
        assert stack["frames"][0]["function"] == function


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_replaced_file_keeps_its_names(lab, when):
    def upgrade():
        shutil.copy(BUILT / "stacks", lab.folder / "new")
        os.replace(lab.folder / "new", program)

    program = shutil.copy(BUILT / "heap", lab.folder)
    target = lab.target(program, "leak", 3)
    if when == "before":
        upgrade()
    profiler = lab.attach(target.pid)
    target.play()
    if when == "after":
        upgrade()
    assert_named(profiler.final()["processes"][0]["heap"]["stacks"][0]["frames"][0])


def test_a_file_cut_short_costs_names_and_says_so(lab):
    program = shutil.copy(BUILT / "heap", lab.folder)
    target, other = lab.target(program, "leak", 3), lab.target("heap", "leak", 3)
    profiler = lab.attach(f"{target.pid},{other.pid}")
    target.play()
    target.send()
    target.wait()
    os.truncate(program, 100)
    report = profiler.final()
    assert report["processes"][0]["heap"]["live_bytes"] == 333
    assert any("overwritten" in note for note in report["notes"])


def corrupt(lab, section):
    image = bytearray((BUILT / "heap").read_bytes())
    headers = int.from_bytes(image[40:48], "little")
    found = re.search(rf" {re.escape(section)} +\w+ +\w+ (\w+) (\w+)",
                      lab.run("readelf", "-SW", BUILT / "heap"))
    start, size = (int(found[1], 16), int(found[2], 16)) if section[0] == "." else (headers, 2000)
    seeded = random.Random(section)
    for _ in range(size // 10):
        image[start + seeded.randrange(size)] = seeded.randrange(256)
    program = lab.folder / f"corrupt{section}"
    program.write_bytes(image[:headers - 5000] if section == "end" else image)
    program.chmod(0o755)
    return program


def test_corruption_costs_names_and_never_the_run(lab):
    sections = (".eh_frame", ".eh_frame_hdr", ".symtab", ".strtab", ".debug_info", ".debug_line",
                ".debug_abbrev", ".shstrtab", "headers", "end")
    for _, process in lab.trace_each({name: lab.target(corrupt(lab, name), "leak", 3) for name in sections}):
        assert (process["heap"]["live_bytes"], process["accuracy"]) == (333, "exact")


def test_a_million_symbols_and_huge_dwarf_fit(lab):
    (lab.folder / "many.s").write_text(".section .note.GNU-stack\n.text\n" + "".join(
        f".type filler_{i},@function\nfiller_{i}: ret\n.size filler_{i},1\n" for i in range(10 ** 6)))
    program = lab.compile("heap.c", "many.s")
    # The header of the compressed DWARF is made to say that it inflates to 3 GiB.
    lab.run("objcopy", "--compress-debug-sections", program)
    image = bytearray(program.read_bytes())
    start = int(re.search(r" .debug_info +\w+ +\w+ (\w+)", lab.run("readelf", "-SW", program))[1], 16)
    image[start + 8:start + 16] = (3 << 30).to_bytes(8, "little")
    program.write_bytes(image)
    target = lab.target(program, "leak", 3)
    profiler = lab.attach(target.pid, "--max-memory", "64M")
    memory = MemoryWatch(profiler)
    target.play()
    report = profiler.final()
    assert live(report["processes"][0]["heap"], "from_malloc") == (333, 3)
    assert_whole(report["processes"][0]["heap"], "from_malloc", "main")
    assert any("no lines for program" in note and "addr2line" in note for note in report["notes"])
    assert memory.peak <= 64 * MIB


def test_a_jits_copies_of_a_function_are_one_row(lab):
    names = ["JS:~f a.js:1", "JS:*g a.js:2", "JS:^f a.js:1", "A::M()[QuickJitted]", "JS:+'f a.js:1",
             "A::M()[OptimizedTier1]", "LazyCompile:*f a.js:1", "other:*f[2]"]
    target = lab.target("stacks", "tiers", len(names) + 2)
    perf_map = Path(f"/tmp/perf-{target.pid}.map")
    perf_map.write_text("".join(f"{0x12340000 + 16 * i:x} 8 {name}\n" for i, name in enumerate(names)))
    try:
        process = lab.trace(target, "-a")
    finally:
        perf_map.unlink()
    expected = [("", 1), ("", 1), ("A::M()", 2), ("JS:f a.js:1", 4), ("JS:g a.js:2", 1), ("other:*f[2]", 1)]

    def calls(view, count):
        return sorted(([frame["function"] or "" for frame in stack["frames"] if not frame["module"]][0],
                       count(stack)) for stack in through(process[view], "in_tiers")
                      if "malloc" not in functions(stack))

    assert calls("heap", lambda stack: stack["live_bytes"] / 100) == expected
    assert calls("heap", lambda stack: len(stack["blocks"])) == expected
    assert calls("pages", lambda stack: sum(part["live_bytes"] for part in stack["parts"]) / 4096) == expected


def test_the_helper_has_no_privileges(lab):
    profiler = lab.attach(lab.target("heap", "leak").pid)
    helper = child_named(profiler.pid, "allocbpf-names")
    with open(f"/proc/{helper}/status") as status:
        assert re.search(r"Uid:\t65534\t65534.*CapPrm:\t0+\n.*NoNewPrivs:\t1", status.read(), re.S)
