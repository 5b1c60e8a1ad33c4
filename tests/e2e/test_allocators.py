"""Allocators other than a shared glibc's, found with no flags."""

import socket

import pytest
from allocators import PRELOADED, prefixed_jemalloc, preloading
from breadth import SOAK, soak
from harness import BUILT, LIBRARIES, MIB, SOURCES, wait_until
from modes import in_both_modes, trace_each_in, trace_in
from scenes import assert_family, assert_mapping_kinds, assert_operators, assert_trading
from views import assert_whole, functions, live, through, total, whole_share


@pytest.mark.core(usually="neither")
def test_libstdcxx_operators(lab):
    assert_operators(lab.trace(lab.target("operators", "all")))


def test_c_entries(lab):
    targets = {name: lab.target("heap", "family", env=preloading(name)) for name in PRELOADED}
    for name, process in lab.trace_each(targets):
        assert name in process["allocators"]
        assert_family(process)


def on_each_allocator(lab, **env):
    """Debian builds mimalloc as C, so it aborts instead of throwing, traced or not."""
    own = {"mimalloc": {"NO_THROWS": "1"}}
    return {name: lab.target("operators", "all", env={**preloading(name), **env, **own.get(name, {})})
            for name in PRELOADED}


def test_operators_and_bad_alloc(lab):
    for _, process in lab.trace_each(on_each_allocator(lab), "--unwind", "auto"):
        assert_operators(process)


def test_operators_and_a_new_handler_by_frame_pointers(lab):
    for _, process in lab.trace_each(on_each_allocator(lab, HANDLER="1"), "--unwind", "fp"):
        assert process["heap"]["total_count"] >= 2053 and process["accuracy"] == "exact"
        [plain] = [s for s in process["heap"]["stacks"] if (s["live_bytes"], s["live_count"]) == (6000, 50)]
        assert "store::plain" in functions(plain) and not plain["complete"]


@pytest.mark.parametrize("name", ["jemalloc", *(soak(name) for name in PRELOADED if name != "jemalloc")])
def test_threads(lab, name):
    target = lab.target("heap", "threads", 16, env=preloading(name))
    assert_trading(lab.trace(target), 16, 1000)


@in_both_modes
def test_other_c_libraries_and_linking(lab, mode):
    builds = {"glibc-static": ("gcc", "-static"), "musl-shared": ("musl-gcc",),
              "musl-static": ("musl-gcc", "-static"),
              "jemalloc-linked": ("gcc", LIBRARIES / "libjemalloc_pic.a", "-lm")}
    targets = {name: lab.target(lab.compile("heap.c", *flags, compiler=compiler, name=f"heap{i}"), "family")
               for i, (name, (compiler, *flags)) in enumerate(builds.items())}
    for name, process in trace_each_in(mode, lab, targets):
        assert name.split("-")[0] in process["allocators"]
        assert_family(process)


@pytest.mark.parametrize("compiler, link", [
    ("gcc", "-static"), ("musl-gcc", "-pie"), ("musl-gcc", "-static")])
def test_the_mappings_of_other_c_libraries(lab, compiler, link):
    lab.compile("plugin.c", "-shared", "-fPIC", compiler=compiler, name="plugin.so")
    target = lab.target(lab.compile("pages.c", link, compiler=compiler), "library")
    pages = lab.trace(target, "--view", "pages")["pages"]
    assert_mapping_kinds(pages, has_dlopen=(compiler, link) != ("musl-gcc", "-static"))


@pytest.mark.parametrize("check", [{}, {"MALLOC_CHECK_": "3"}], ids=["passing on", "with its own heap"])
def test_glibcs_debugging_library(lab, check):
    env = {"LD_PRELOAD": "libc_malloc_debug.so.0", **check}
    assert_family(lab.trace(lab.target("heap", "family", env=env)))


def test_a_warning_of_the_dynamic_linker_does_not_delay_the_probes(lab):
    run = lab.launch(BUILT / "heap", "family", env={"NOW": "1", "LD_PRELOAD": "absent.so"})
    process = run.final(interrupt=False)["processes"][0]
    assert_family(process)
    assert process["heap"]["untraced_seconds"] == 0


@pytest.mark.covering
@pytest.mark.parametrize("prefix", ["je_", "_rjem_"])
@in_both_modes
def test_several_allocators_in_one_process(lab, prefix, mode):
    program = lab.compile("native_entries.c", f"-DJE(name)={prefix}##name",
                          prefixed_jemalloc(lab, prefix), "-lm", "-lc", "-lmimalloc")
    process = trace_in(mode, lab, lab.target(program, "all"))
    assert set(process["allocators"].split(", ")) == {"jemalloc", "mimalloc", "glibc malloc"}
    assert live(process["heap"], "with_jemalloc") == (5110, 2)
    assert live(process["heap"], "with_mimalloc") == (3600, 2)
    assert live(process["heap"], "with_malloc") == (5110 + 3600 + 77, 5)


@in_both_modes
def test_every_entry_of_mimalloc(lab, mode):
    process = trace_in(mode, lab, lab.target(lab.compile("mimalloc_entries.c", "-lmimalloc"), "all"))
    sizes = [stack["live_bytes"] for stack in through(process["heap"], "every_entry") if stack["live_count"]]
    assert sorted(sizes) == [16 * n for n in range(1, 60)]
    assert total(process["heap"], "then_freed", "total_count") == 2
    assert (live(process["heap"], "then_freed"), live(process["heap"], "then_kept")) == ((0, 0), (100, 1))
    assert process["accuracy"] == "exact"


def test_a_programs_own_function_is_not_taken_for_an_entry(lab):
    (lab.folder / "own.c").write_text(f"""#include "{SOURCES}/target.h"
        SITE void *aligned_malloc(size_t alignment, size_t size) {{ return aligned_alloc(alignment, size); }}
        SITE static void own(long size) {{ use(aligned_malloc(64, size)); use(NULL); }}
        static const struct scene scenes[] = {{ {{ "own", own }}, {{ 0 }} }};
        int main(int argc, char **argv) {{ return play(scenes, argv); }}""")
    process = lab.trace(lab.target(lab.compile(f"{lab.folder}/own.c", "-static"), "own", 6400))
    assert live(process["heap"], "own") == (6400, 1)


@pytest.mark.parametrize("on_jemalloc, mangling", [(False, "legacy"), (True, "v0")])
def test_rust(lab, on_jemalloc, mangling):
    flags = ["-C", "symbol-mangling-version=v0"] if mangling == "v0" else []
    if on_jemalloc:
        prefixed_jemalloc(lab, "_rjem_")
        flags += ["--cfg", "jemalloc", "-L", ".", "-l", "static=prefixed"]
    lab.run("/usr/bin/rustc", "-O", "-g", *flags, SOURCES / "leak.rs")
    process = lab.trace(lab.target(lab.folder / "leak"), "--per", "Shelf::place")
    assert ("jemalloc" in process["allocators"]) == on_jemalloc
    assert live(process["heap"], "leak::cache::fill") == (12345, 1)
    assert total(process["heap"], "leak::cache::fill", "bytes_per_unit") == 12345 + 999
    assert_whole(process["heap"], "leak::cache::fill", "leak::main", "main")
    first_stack = lab.text(lab.target(lab.folder / "leak"), "--view", "heap", "-T", "1").split("#1")[1]
    names = [line.split()[0] for line in first_stack.splitlines() if line.startswith(" " * 6)]
    assert names[1:] == ["leak::cache::fill", "leak::main"], "Rust's own frames are folded or dropped"


@in_both_modes
def test_an_allocator_loaded_late(lab, mode):
    env = {"LIBRARY": "libtbbmalloc.so.2", "MALLOC": "scalable_malloc", "FREE": "scalable_free"}
    target = lab.target("life", "late-allocator", env=env)
    profiler = lab.attach(target.pid, *mode, "-i", "0.05")
    target.play("loaded")
    wait_until(lambda: "TBB" in profiler.out, "probes on the new allocator")
    target.play()
    heap = profiler.final()["processes"][0]["heap"]
    assert sum(stack["live_bytes"] for stack in heap["stacks"] if stack["total_count"] == 30) == 21000
    assert heap["untraced_seconds"] > 0


@pytest.mark.parametrize("flags, expected", [
    soak((), 700), (("-O", "c"), 700), (("-O", LIBRARIES / "libc.so.6"), 700), (("-S", "pool_"), 300),
    (("-S", "pool_", "-O", "custom"), 300)])
def test_object_and_prefix(lab, flags, expected):
    heap = lab.trace(lab.target("custom", "pool"), *flags)["heap"]
    assert live(heap, "from_pool") == (expected, 1)


def test_an_object_that_is_not_there(lab):
    profiler = lab.attach(lab.target("custom", "pool").pid, "-O", "jemalloc")
    assert profiler.final()["processes"][0]["heap"] is None
    assert "no allocator" in profiler.err


def test_a_stripped_static_program_gets_the_pages_view(lab):
    target = lab.target(lab.compile("heap.c", "-static", "-s"), "family")
    profiler = lab.attach(target.pid)
    target.play()
    report = profiler.final()
    process = report["processes"][0]
    assert process["heap"] is None and "no allocator" in profiler.err
    assert "no allocator" in report["notes"][0]
    assert process["pages"]["live_bytes"] > 40 * MIB and whole_share(process["pages"]) == 1


def test_go_gets_the_pages_view(lab):
    lab.run("/usr/bin/go", "build", "-o", "grow", SOURCES / "grow.go",
            env={"CGO_ENABLED": "0", "GOCACHE": "/tmp/allocbpf-go-cache", "GOTOOLCHAIN": "local"})
    process = lab.trace(lab.target(lab.folder / "grow"))
    assert process["heap"] is None
    assert total(process["pages"], "main.grow", "live_bytes") >= 300 * MIB
    assert_whole(process["pages"], "main.grow", "main.main")


def test_redis_agrees_with_its_own_count(lab):
    def ask(*commands):
        connection.sendall("".join(f"{command}\r\n" for command in commands).encode())
        answers = []
        for _ in commands:
            line = replies.readline()
            answers.append(replies.read(int(line[1:]) + 2) if line.startswith(b"$") else line)
        return answers[-1].decode()

    def used_memory():
        return int(ask("INFO memory").split("used_memory:")[1].split()[0])

    def live_bytes():
        process = profiler.report_now()["processes"][0]
        assert process["accuracy"] == "exact" and "jemalloc" in process["allocators"]
        return process["heap"]["live_bytes"]

    server = lab.start("redis-server", "--port", "0", "--unixsocket", "socket", "--save", "")
    wait_until(lambda: "ready to accept" in server.out.lower(), "redis")
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as replies:
        connection.connect(str(lab.folder / "socket"))
        before = used_memory()
        profiler = lab.attach(server.pid)
        for batch in range(1000 if SOAK else 250):
            ask(*(f"SET key:{batch}:{i} {'v' * 1000}" for i in range(100)))
        assert live_bytes() == pytest.approx(used_memory() - before, rel=0.05)
        ask("FLUSHALL")
        assert live_bytes() < MIB


def test_what_a_new_handler_allocates_counts(lab):
    program = lab.compile("operators.cpp", LIBRARIES / "libjemalloc_pic.a", "-lm")
    process = lab.trace(lab.target(program, "all", env={"HANDLER": "1"}))
    assert live(process["heap"], "store::give_up") == (20 * 77, 20)
    assert total(process["heap"], "store::balanced", "total_count") == 2000
    assert process["accuracy"] == "exact"
