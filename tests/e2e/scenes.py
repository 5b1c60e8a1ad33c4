"""The right answers for the scenes of the C and C++ targets, whatever allocator and mode they run with."""

from harness import MIB
from views import assert_whole, live, through, total

FAMILY = {
    "from_malloc": (11100, 100), "from_large_malloc": (40 * MIB, 1), "from_empty_malloc": (0, 1),
    "from_calloc": (156, 1), "from_memalign": (1001, 1), "from_aligned_alloc": (640, 1),
    "from_valloc": (5001, 1), "from_posix_memalign": (321, 1), "from_strdup": (8, 1),
    "from_realloc_of_null": (222, 1), "from_reallocarray": (63, 1), "from_growth": (300000, 1),
    "from_shrinking": (20, 1), "then_not_grown": (33, 1), "then_grown": (0, 0),
    "then_emptied": (0, 0), "then_freed": (0, 0), "from_failed_growth": (0, 0),
    "from_failed_malloc": (0, 0), "from_failed_calloc": (0, 0),
    "from_failed_posix_memalign": (0, 0),
}
NESTING_WAYS = ("by_realloc", "by_calloc", "by_memalign", "by_posix_memalign", "by_malloc", "empty")


def assert_family(process):
    heap = process["heap"]
    assert {name: live(heap, name) for name in FAMILY} == FAMILY
    calls = {"then_freed": 2000, "then_grown": 2, "then_emptied": 1, "from_realloc_of_null": 1}
    assert {name: total(heap, name, "total_count") for name in calls} == calls
    assert process["accuracy"] == "exact"
    assert_whole(heap, "from_strdup", "family", "main")


def assert_trading(process, threads, rounds):
    heap = process["heap"]
    leaks = threads * rounds // 50
    assert (process["accuracy"], process["lost"]["events"]) == ("exact", 0)
    assert live(heap, "passed_on") == (0, 0)
    assert total(heap, "passed_on", "total_count") == 2 * threads * rounds
    assert live(heap, "from_malloc") == (111 * leaks, leaks)
    assert {stack["thread"] for stack in through(heap, "trader")} == {"trader"}
    assert_whole(heap, "from_malloc", "trader")


def assert_operators(process):
    heap = process["heap"]
    expected = {"plain": (6000, 50), "array": (3 * MIB, 1), "nothrow": (120, 1),
                "aligned": (512, 1), "balanced": (0, 0), "throws": (0, 0)}
    assert {name: live(heap, f"store::{name}") for name in expected} == expected
    assert total(heap, "store::balanced", "total_count") == 2000
    assert process["accuracy"] == "exact"
    assert_whole(heap, "store::plain", "store::all", "main")


def assert_mapping_kinds(pages, has_dlopen=True):
    kinds = {"touches": "anonymous", "allocates": "allocator", "aligns": "allocator",
             "starts_threads": "thread_stack", **({"loads": "library"} if has_dlopen else {})}
    for function, kind in kinds.items():
        assert_whole(pages, function, "main")
        assert {stack["kind"] for stack in through(pages, function) if stack["live_bytes"]} == {kind}
