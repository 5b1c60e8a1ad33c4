"""Lines and inlined calls where the linker has dropped or folded code, or the DWARF is split."""

import itertools
import shutil

import pytest
from containers import ENTER
from harness import LIBRARIES, SOURCES
from procfs import children_of
from views import sized


def places(source, *names):
    """Frames as the source marks them. A name may have its template's arguments."""
    lines = (SOURCES / source).read_text().splitlines()
    return [(name, next(number for number, line in enumerate(lines, 1)
                        if line.endswith(f"/* in {name.split('<')[0]} */")))
            for name in names]


def frames_below_main(stack, with_main=False):
    frames = [(" or ".join(twin.split("(")[0].split(" ")[-1] for twin in frame["function"].split(" or ")),
               frame["line"]) for frame in stack["frames"] if frame["function"]]
    return frames[:[name for name, _ in frames].index("main") + with_main]


def trace_together(lab, programs, *flags):
    """Returns the report, and each program's heap by the name of its file."""
    targets = [lab.target(program) for program in programs]
    profiler = lab.attach(",".join(str(target.pid) for target in targets), *flags)
    for target in targets:
        target.play()
    report = profiler.final()
    heaps = {process["pid"]: process["heap"] for process in report["processes"]}
    return report, {program.name: heaps[target.pid] for program, target in zip(programs, targets)}


def link_each_way(lab, source, compilers, linkers, compile_flags, link_flag):
    programs = []
    for compiler, version in itertools.product(compilers, (4, 5)):
        lab.compile(source, "-c", f"-gdwarf-{version}", *compile_flags, compiler=compiler, name="part.o")
        for linker in linkers:
            programs.append(lab.folder / f"{compiler}-{version}-{linker}")
            lab.run(compiler, "part.o", f"-fuse-ld={linker}", link_flag, "-o", programs[-1])
    return programs


def test_nothing_comes_from_code_that_the_linker_dropped(lab):
    programs = link_each_way(lab, "dropped.c", ("gcc", "clang"), ("bfd", "gold", "lld", "mold"), (),
                             "-Wl,--gc-sections")
    report, heaps = trace_together(lab, programs)
    assert not any("dead_" in lab.run("nm", program) for program in programs)
    for name, heap in heaps.items():
        [stack] = heap["stacks"]
        assert frames_below_main(stack, True) == places("dropped.c", "live_inline", "live", "main"), name
    assert report["notes"] == []


def test_folded_code_has_the_name_and_lines_of_the_twin_that_was_called(lab):
    programs = link_each_way(lab, "folded.cpp", ("g++", "clang++"), ("gold", "lld", "mold"),
                             ("-ffunction-sections",), "-Wl,--icf=all")
    report, heaps = trace_together(lab, programs, "-w", "saved.allocbpf")
    [(_, in_make)] = places("folded.cpp", "make")
    expected = {
        101: places("folded.cpp", "grow_apple", "apple"),
        102: places("folded.cpp", "grow_pear", "pear"),
        103: places("folded.cpp", "plum"),
        105: places("folded.cpp", "make<int>"),
        106: places("folded.cpp", "make<long>"),
    }
    for name, heap in heaps.items():
        stacks = {size: sized(heap, size)[0] for size in range(101, 108)}
        assert {size: frames_below_main(stacks[size]) for size in expected} == expected, name
        [(twins, line)] = frames_below_main(stacks[104])
        assert {"apple", "pear"} <= set(twins.split(" or ")) and line is None, name
        if name.startswith("g++"):  # Not every linker folds these in clang's code.
            assert "plum" in twins, name
            assert frames_below_main(stacks[107]) == [("make<int> or make<long>", in_make)], name
        apple, pear = (stacks[size]["frames"][0] for size in (101, 102))
        assert (apple["module"], apple["offset"]) == (pear["module"], pear["offset"]), "not folded"

    def all_frames(document):
        return sorted(str(stack["frames"]) for process in document["processes"]
                      for stack in process["heap"]["stacks"])

    assert all_frames(lab.read("saved.allocbpf")) == all_frames(report)


def test_folded_code_without_dwarf_has_all_its_names(lab):
    program = lab.compile("folded.cpp", "-g0", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all")
    text = lab.text(lab.target(program))
    assert "pear or apple or plum" in text and "make<…> or" not in text and "make<…>" in text


def build_split(lab, name, compiler, version, *flags):
    """In a folder of its own, with the program in another."""
    (lab.folder / f"{name}.build").mkdir()
    parts = [lab.compile("split.c", "-c", "-gsplit-dwarf", f"-gdwarf-{version}", *flags, *define,
                         compiler=compiler, name=f"{name}.build/{part}.o")
             for part, define in (("first", ()), ("second", ("-DSECOND",)))]
    lab.run(compiler, *parts, "-o", name)
    return lab.folder / name


def pack(lab, program, version, package):
    objects = lab.folder / f"{program.name}.build"
    lab.run("dwp" if version == 4 else "llvm-dwp", *objects.glob("*.dwo"), "-o", package)
    shutil.rmtree(objects)


def assert_inlined_calls(heap, name=None):
    first, second = sorted((frames_below_main(stack, True) for stack in heap["stacks"]), key=len)
    assert first == places("split.c", "inner", "outer", "main"), name
    assert second[:3] == places("split.c", "inner", "outer", "second"), name


def test_split_dwarf_in_its_own_files_and_in_packages(lab):
    programs = []
    for compiler, version in itertools.product(("gcc", "clang"), (4, 5)):
        programs.append(build_split(lab, f"{compiler}-{version}-dwo", compiler, version, "-gz"))
    # Debian 12's llvm-dwp never ends on gcc's DWARF 5.
    for compiler, version in (("gcc", 4), ("clang", 4), ("clang", 5)):
        programs.append(build_split(lab, f"{compiler}-{version}-dwp", compiler, version))
        pack(lab, programs[-1], version, f"{programs[-1]}.dwp")
    report, heaps = trace_together(lab, programs)
    for name, heap in heaps.items():
        assert_inlined_calls(heap, name)
    assert report["notes"] == []


def test_a_stale_package_is_passed_over_and_a_missing_one_is_noted(lab):
    program = build_split(lab, "program", "gcc", 4)
    (lab.folder / "debug").mkdir()
    pack(lab, program, 4, "debug/program.dwp")
    pack(lab, build_split(lab, "older", "gcc", 4, "-Dinner=older"), 4, "program.dwp")
    report, heaps = trace_together(lab, [program], "--debug-dir", "debug")
    assert_inlined_calls(heaps["program"])
    assert report["notes"] == []

    target = lab.target(program)
    profiler = lab.attach(target.pid)
    target.play()
    for report in (profiler.report_now(), profiler.final()):
        [note] = report["notes"]
        assert "inlined calls are missing" in note and "program.dwp" in note


@pytest.mark.parametrize("packed", [True, False], ids=["dwp", "dwo"])
def test_split_dwarf_in_a_container(lab, packed):
    image = lab.folder / "image"
    for folder in ("usr/bin", "lib64", "lib/x86_64-linux-gnu", "../scratch"):
        (image / folder).mkdir(parents=True)
    shutil.copy(LIBRARIES / "libc.so.6", image / "lib/x86_64-linux-gnu")
    shutil.copy(LIBRARIES / "ld-linux-x86-64.so.2", image / "lib64")
    program = build_split(lab, "program", "clang", 5)
    shutil.copy(program, image / "usr/bin/env")
    if packed:
        pack(lab, program, 5, image / "usr/bin/env.dwp")
    else:
        shutil.move(lab.folder / "program.build", image / str(lab.folder)[1:] / "program.build")
    outer = lab.start("unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-ec", ENTER, "-")
    outer.expect("ready")
    profiler = lab.attach(children_of(outer.pid)[0])
    outer.play()
    assert_inlined_calls(profiler.final()["processes"][0]["heap"])
