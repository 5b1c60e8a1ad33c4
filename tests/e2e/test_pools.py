"""Who extended a pool is not who holds it, and a master is not its workers."""

import re
import sys

import pytest
from harness import ALLOCBPF, MIB, SOURCES, Lab
from jvms import DEBIANS
from procfs import children_of
from views import through

NETTY = ":".join(f"/usr/share/java/{jar}.jar" for jar in ("netty-buffer", "netty-common", "jctools-core"))


def pools(stacks):
    assert stacks and all((stack["verdict"] == "pool") == bool(stack["pool"]) for stack in stacks)
    return {stack["pool"] and stack["pool"]["name"] for stack in stacks}


def of_kind(stacks, kind):
    return [stack for stack in stacks if stack["kind"] == kind]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    studio = Lab(tmp_path_factory.mktemp("pools"))
    try:
        program = studio.compile("pools.c", "-I/usr/include/apr-1.0", "-lapr-1")
        process = studio.trace(studio.target(program, "serve", 600), "-w", "run.allocbpf")
        yield studio, process
    finally:
        studio.close()


def test_a_row_that_extended_a_pool_has_no_verdict(served):
    studio, live = served
    for process in (live, studio.read("run.allocbpf")["processes"][0]):
        heap, pages = process["heap"], process["pages"]
        assert pools(through(heap, "render_page") + through(pages, "render_page")) <= {
            "an APR pool", "the allocator's heap"}
        assert pools(through(heap, "intern_symbol") + through(heap, "make_node")) == {"a pool"}
        assert pools(of_kind(pages["stacks"], "allocator")) == {"the allocator's heap"}
        assert through(heap, "make_node")[0]["growth_bytes_per_second"] > 0


def test_a_leak_that_only_sounds_like_a_pool_keeps_its_verdict(served):
    heap, pages = served[1]["heap"], served[1]["pages"]
    leaks = [*through(heap, "spool_alloc"), *through(heap, "conn_pool_alloc_buffer"),
             *through(heap, "decode_frame"),
             *through(heap, "pool_alloc_handle"), *through(pages, "map_buffer")]
    assert [stack["verdict"] for stack in leaks] == ["growing"] * 5


def test_the_text_names_the_pool_and_the_next_step_once(served):
    text = served[0].run(ALLOCBPF, "report", "run.allocbpf", "-T", "0")
    rows = [line for line in text.splitlines() if re.match(r" #.*  extended ", line)]
    assert any(row.endswith("extended an APR pool") for row in rows)
    assert not [row for row in rows if re.search("growing|flat|too early", row)]
    assert sum(row.endswith("extended a pool") for row in rows) == 2
    assert text.count("need not be who holds it; next: switch the pool off") == 1
    assert "--enable-pool-debug" in served[0].run(ALLOCBPF, "report", "run.allocbpf", "--format", "html")


@pytest.mark.parametrize("pattern, verdict", [("make_node|intern_symbol", "pool"),
                                              ("make_node|spool_alloc", "growing")])
def test_a_group_is_a_pool_unless_a_holder_in_it_grows(served, pattern, verdict):
    heap = served[0].read("run.allocbpf", "--group", pattern)["processes"][0]["heap"]
    assert [stack["verdict"] for stack in heap["stacks"] if "group" in stack] == [verdict]


@pytest.mark.parametrize("flags", ["", "-s -w"], ids=["named", "stripped"])
def test_gos_heap(lab, flags):
    lab.run("/usr/bin/go", "build", f"-ldflags={flags}", "-o", "grow", SOURCES / "grow.go",
            env={"CGO_ENABLED": "0", "GOCACHE": "/tmp/allocbpf-go-cache", "GOTOOLCHAIN": "local"})
    pages = lab.trace(lab.target(lab.folder / "grow"))["pages"]
    assert pools(of_kind(pages["stacks"], "anonymous")) == {"Go's heap"}


def test_pythons_arenas_but_not_a_scripts_own_mapping(lab):
    script = ("import mmap; print('ready', flush=True); input()\n"
              "own = mmap.mmap(-1, 7 << 20, mmap.MAP_PRIVATE); kept = None\n"
              "for i in range(200000): kept = (kept, i)\n"
              "print('done', flush=True); input(); import os; os._exit(0)")
    stacks = of_kind(lab.trace(lab.target(sys.executable, "-c", script))["pages"]["stacks"], "anonymous")
    own = [stack for stack in stacks if stack["live_bytes"] == 7 * MIB and stack["total_count"] == 1]
    assert pools(own) == {None}
    assert pools([stack for stack in stacks if stack not in own]) == {"Python's own allocator"}


def test_nettys_pool_and_the_java_heap(lab):
    lab.run(DEBIANS / "bin/javac", "-cp", NETTY, "-d", ".", SOURCES / "java/Pools.java")
    process = lab.trace(lab.target(DEBIANS / "bin/java", "-Xms16m", "-Xmx256m", "-XX:+UseSerialGC",
                                   "-cp", f".:{NETTY}", "Pools"))
    heap, mapped = process["heap"], of_kind(process["pages"]["stacks"], "anonymous")
    large = {"stacks": [stack for stack in heap["stacks"] if stack["live_bytes"] >= MIB]}
    assert pools(through(large, "Pools.pooled")) == {"Netty's buffer pool"}
    assert pools(through(large, "Pools.direct")) == {None}
    assert pools([stack for stack in mapped if stack["live_bytes"] >= 32 * MIB]) == {"the JVM's own memory"}
    assert pools(through({"stacks": mapped}, "Metaspace::allocate")) == {None}


@pytest.mark.parametrize("env, megabytes, is_named", [
    ({}, 20, True), ({}, 0, True), ({"BUSY": "1"}, 20, True), ({"BUSY": "1"}, 0, False)])
def test_a_master_names_its_children(lab, env, megabytes, is_named):
    master = lab.target(lab.compile("master.c", name="master"), "supervise", megabytes, env=env)
    workers = sorted(children_of(master.pid))
    live = lab.text(master, "-w", "run.allocbpf")
    for text in (live, lab.run(ALLOCBPF, "report", "run.allocbpf")):
        note = re.search(rf"note: pid {master.pid} has children that are not traced: (\d+) master "
                         r"\(RSS [^,]*, ([^)]*)\).* -p (\d+),(\d+), or with --comm 'master'", text)
        assert bool(note) == is_named and "give it work" not in text
        assert not note or sorted(map(int, note.group(3, 4))) == workers
        assert not megabytes or (note[1] == note[3] and re.fullmatch(r"\+2\d\.\d MiB", note[2]))
