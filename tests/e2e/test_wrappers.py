"""Allocators of the program's own, which wrap another, switch fibers or throw."""

import pytest
from harness import ALLOCBPF, LIBRARIES
from views import assert_whole, functions, live, through, total

JEMALLOC = ("-DOPERATORS", LIBRARIES / "libjemalloc_pic.a", "-lm", "-Wl,-u,malloc")


def build(lab, way, *flags, name="program"):
    return lab.compile("wrappers.cpp", "-fno-builtin", f"-DWRAPPER={way}", *flags, name=name)


def assert_work(process, rounds):
    heap = process["heap"]
    assert live(heap, "leaks") == (1000 * rounds, rounds)
    assert (live(heap, "balanced"), total(heap, "balanced", "total_count")) == ((0, 0), rounds)
    assert live(heap, "goes_round_the_entry") == (1016, 1)
    assert {functions(stack)[0] for stack in through(heap, "leaks") if stack["live_count"]} == {"leaks"}
    assert process["accuracy"] == "exact"


def test_a_block_counts_once_for_the_programs_own_call(lab):
    ways = [("tail_call",), ("header",), ("helper", "-O0"), ("dispatched",), ("shared_tail",),
            ("batches", "-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer"),
            ("header", *JEMALLOC), ("dispatched", *JEMALLOC)]
    targets = {way: lab.target(build(lab, *way, name=f"way{i}"), "work", 100) for i, way in enumerate(ways)}
    for _, process in lab.trace_each(targets):
        assert_work(process, 100)


def test_a_function_that_is_named_err_may_return(lab):
    library = lab.compile("own_err.c", "-shared", "-fPIC", "-fno-builtin", name="own_err.so")
    process = lab.trace(lab.target("heap", "churn", 500, env={"LD_PRELOAD": str(library)}))
    assert (live(process["heap"], "then_freed"), process["accuracy"]) == ((0, 0), "exact")
    assert total(process["heap"], "then_freed", "total_count") == 500


def test_a_wrapped_block_has_one_chance_to_be_sampled(lab):
    heap = lab.trace(lab.target(build(lab, "header"), "work", 20000), "--sample=8K")["heap"]
    assert live(heap, "leaks")[1] == pytest.approx(20000, rel=0.12)  # six standard deviations
    assert live(heap, "balanced") == (0, 0) and total(heap, "balanced", "total_count") > 0


@pytest.mark.parametrize("way", ["tail_call", "header"])
def test_fibers_and_exceptions_in_the_allocator(lab, way):
    program = build(lab, way)
    process = lab.trace(lab.target(program, "switches", 1000))
    assert live(process["heap"], "in_fiber") == (10 * sum(range(1, 101)), 1000)
    assert process["accuracy"] == "exact"
    assert_work(lab.trace(lab.target(program, "unwinds", 10)), 10)


def test_more_suspended_calls_than_there_is_room_for_make_it_lossy(lab):
    process = lab.trace(lab.target(build(lab, "header"), "switches", 10000), "--max-memory", "32M")
    assert 0 < live(process["heap"], "in_fiber")[1] < 10000
    assert process["accuracy"] == "lossy"


def build_shim(lab, *flags):
    pool = lab.compile("shim.c", "-DELSEWHERE", "-shared", "-fPIC", name="pool.so")
    return lab.compile("shim.c", "-fno-builtin", *flags, pool)


@pytest.mark.parametrize("flags, scene", [((), "library"), ((), "pool"), (("-DBY_NAME",), "pool")],
                         ids=["to another allocator", "through a pointer", "by name"])
def test_a_tail_call_out_of_the_file_is_followed(lab, flags, scene):
    process = lab.trace(lab.target(build_shim(lab, *flags), scene, 50))
    assert (live(process["heap"], "leaks"), process["accuracy"]) == ((50 * 300, 50), "exact")
    assert_whole(process["heap"], "leaks", "main")


@pytest.mark.parametrize("flags, scene",
                         [((), "late"), (("-DCOUNTING",), "late"), (("-DCOUNTING",), "brief")],
                         ids=["only a jump", "more than a jump", "once"])
def test_a_tail_call_that_comes_to_lead_elsewhere_makes_it_lossy(lab, flags, scene):
    process = lab.trace(lab.target(build_shim(lab, *flags), scene, 50))
    assert (live(process["heap"], "leaks"), process["accuracy"]) == ((0, 0), "lossy")


def test_an_entry_whose_exits_cannot_be_found_is_reported(lab):
    target = lab.target(build_shim(lab, "-DOPAQUE"), "pool", 50)
    assert "malloc cannot be traced" in lab.run(ALLOCBPF, "check", "-p", target.pid)
    profiler = lab.attach(target.pid)
    target.play()
    assert profiler.final()["processes"][0]["accuracy"] == "lossy"
    assert "malloc in" in profiler.err and "is not traced" in profiler.err
