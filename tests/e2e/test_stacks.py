"""Walking stacks."""

from pathlib import Path

import pytest
from breadth import core
from modes import EVERY_BLOCK, trace_in
from views import assert_whole, functions, live, through, whole_share


def assert_hard_stacks(heap):
    assert_whole(heap, "in_handler", "on_signal", "raises", "main")
    assert_whole(heap, "in_handler_on_own_stack", "on_signal", "raises", "main")
    assert not any("recurse" in functions(stack) for stack in through(heap, "on_signal")), "a stale frame"
    assert_whole(heap, "in_huge_frame", "has_huge_frame", "main")
    assert_whole(heap, "in_fiber", "fiber_main")
    assert_whole(heap, "in_thread", "thread_main")
    for caller in ("first_caller", "second_caller"):
        [stack] = through(heap, caller)
        assert stack["complete"] and functions(stack).count("recurse") == 301


@pytest.mark.core(usually="6.1")
def test_hard_stacks_are_whole_at_first_sight(lab):
    heap = lab.trace(lab.target("stacks", "all"))["heap"]
    assert_hard_stacks(heap)
    assert_whole(heap, "in_realigned", "realigns", "main")
    [cut] = through(heap, "in_too_deep")
    assert (cut["complete"], cut["cut"], len(cut["frames"])) == (False, "too deep", 512)
    [pool] = through(heap, "in_thread")
    assert (pool["thread"], pool["live_count"]) == ("pool", 2)


def test_other_ways_to_build(lab):
    ways = [("clang",), ("gcc", "-O0"), ("gcc", "-static"), ("gcc", "-fcf-protection", "-no-pie"),
            ("musl-gcc",), ("musl-gcc", "-static")]
    targets = {way: lab.target(lab.compile("stacks.c", *way[1:], compiler=way[0], name=f"stacks{i}"), "all")
               for i, way in enumerate(ways)}
    for _, process in lab.trace_each(targets):
        assert_hard_stacks(process["heap"])
        assert_whole(process["heap"], "in_realigned", "realigns", "main")


def test_a_walk_goes_on_past_musls_exit(lab):
    run = lab.launch(lab.compile("stacks.c", compiler="musl-gcc"), "exits", env={"NOW": "1"})
    heap = run.final(interrupt=False)["processes"][0]["heap"]
    assert_whole(heap, "in_exit_handler", "exit", "exits", "main")


@pytest.mark.parametrize("keeps_frame_pointers", [True, False])
def test_a_program_without_cfi_in_musls_file_is_not_taken_for_musl(lab, keeps_frame_pointers):
    flag = "-fno-omit-frame-pointer" if keeps_frame_pointers else "-fomit-frame-pointer"
    program = lab.compile("stacks.c", "-static", "-fno-asynchronous-unwind-tables", flag, compiler="musl-gcc")
    run = lab.launch(program, "never_returns", env={"NOW": "1"})
    heap = run.final(interrupt=False)["processes"][0]["heap"]
    assert_whole(heap, "in_main_loop", "main_loop", "never_returns", "main")
    assert_whole(heap, "in_realigned", "realigns", "never_returns", "main")


def test_code_without_cfi(lab):
    program = lab.compile("stacks.c", "-fno-asynchronous-unwind-tables")
    heap = lab.trace(lab.target(program, "all"))["heap"]
    assert_hard_stacks(heap)
    assert_whole(heap, "in_realigned", "realigns", "all", "main")


@pytest.mark.parametrize("mode", [core((), usually="6.1"), EVERY_BLOCK], ids=["exact", "fast"])
def test_frame_pointers(lab, mode):
    heap = trace_in(mode, lab, lab.target("heap-fp", "family"), "--unwind", "fp")["heap"]
    assert live(heap, "from_malloc") == (11100, 100)
    assert_whole(heap, "from_malloc", "family", "main")
    assert [stack["complete"] for stack in through(heap, "strdup")] == [False], "it skips a caller"


def test_frame_pointers_that_are_not_there(lab):
    heap = lab.trace(lab.target("heap", "leak", 10), "--unwind", "fp")["heap"]
    assert live(heap, "from_malloc") == (1110, 10)
    assert whole_share(heap) == 0


def test_ids_hold_from_run_to_run(lab):
    first, second = ({stack["id"] for stack in lab.trace(lab.target("stacks", "all"))["heap"]["stacks"]}
                     for _ in range(2))
    assert first == second and len(first) > 8


@pytest.mark.parametrize("with_map, name", [(1, "jit:hot loop"), (0, None)])
def test_generated_code(lab, with_map, name):
    target = lab.target("stacks", "generated", with_map)
    try:
        heap = lab.trace(target)["heap"]
    finally:
        Path(f"/tmp/perf-{target.pid}.map").unlink(missing_ok=True)
    assert_whole(heap, "in_generated", "generated", "main")
    frame = through(heap, "in_generated")[0]["frames"][1]
    assert (frame["function"], frame["module"], frame["offset"]) == (name, None, None)


SQL = """create table t(a, b); create index i on t(b);
with recursive n(x) as (select 1 union all select x + 1 from n where x < 40000)
insert into t select x, hex(randomblob(40)) from n; select 'done';\n"""
PERL = """$| = 1; print "ready\\n"; <STDIN>; $h{"k$_"} = [$_, {a => "v$_" =~ s/1/22/gr}] for 1 .. 40000;
print "done\\n"; <STDIN>"""
PYTHON = """print('ready', flush=True); input(); import json, decimal, sqlite3
keep = [json.loads(json.dumps({'k': 'v' * (600 + i % 900)})) for i in range(20000)]
print('done', flush=True); input()"""


@pytest.mark.parametrize("words, greeting, work", [
    (("/usr/bin/perl", "-e", PERL), "", "\n"), (("/usr/bin/python3", "-c", PYTHON), "", "\n"),
    (("/usr/bin/sqlite3",), "select 'ready';\n", SQL)], ids=["perl", "python3", "sqlite3"])
def test_debians_stripped_programs(lab, words, greeting, work):
    target = lab.start(*words)
    target.send(greeting)
    target.expect("ready")
    profiler = lab.attach(target.pid)
    target.send(work)
    target.expect("done")
    process = profiler.final()["processes"][0]
    assert (process["accuracy"], process["lost"]["events"]) == ("exact", 0)
    assert process["heap"]["live_bytes"] > 5000000
    assert whole_share(process["heap"]) >= 0.99
    assert whole_share(process["pages"]) >= 0.99
