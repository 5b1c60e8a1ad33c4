"""The less usual ways in which an address space changes. The kernel's own total is the truth."""

import pytest
from breadth import core
from harness import MIB
from views import assert_whole, total

# A system call tells of each of these, so they are right even if the process exits at once.
TOLD = ("segment_with_holes move_with_gaps move_and_keep shrink_huge fail_to_overlay fail_to_move "
        "rearrange_file set_up_rings calls_in_32_bits calls_in_x32").split()


def changes_of(text):
    return {words[0]: int(words[1]) for words in map(str.split, text.splitlines())
            if len(words) == 2 and words[1].lstrip("-").isdigit()}


def older_bytes(pages, kind):
    return sum(part["live_bytes"] for part in pages["before_tracing"] if part["kind"] == kind)


def until_exit(lab, target):
    """The process ends before any report, so there is no /proc to put the figures right."""
    profiler = lab.attach(target.pid, "--view", "pages")
    target.send("\n\n")
    return profiler.final(interrupt=False)["processes"][0]


@pytest.mark.core
def test_each_system_call_is_sized_as_the_kernel_does(lab):
    target = lab.target("mappings", *TOLD)
    process = until_exit(lab, target)
    pages, changes = process["pages"], changes_of(target.out)
    assert {scene: total(pages, scene, "live_bytes") for scene in TOLD} == changes
    assert (pages["live_bytes"], process["accuracy"]) == (sum(changes.values()), "exact")
    for scene in ("set_up_rings", "calls_in_32_bits"):
        assert changes[scene] > 0
        assert_whole(pages, scene, "main")


def test_an_older_segment_goes_whole(lab):
    process = until_exit(lab, lab.target("mappings", "detach_older"))
    assert (older_bytes(process["pages"], "shared"), process["accuracy"]) == (0, "exact")


@pytest.mark.parametrize("flags", [core((), usually="6.1"), ("--fast",)], ids=" ".join)
def test_what_no_system_call_tells_is_in_the_next_report(lab, flags):
    target = lab.target("mappings", "grow_down", "deepen_stack", "share_address_space")
    profiler = lab.attach(target.pid, *flags)
    main_stack = older_bytes(profiler.report_now()["processes"][0]["pages"], "thread_stack")
    target.play()
    changes = changes_of(target.out)
    for report in (profiler.report_now(), profiler.final()):
        process = report["processes"][0]
        pages = process["pages"]
        [frameless] = [stack for stack in pages["stacks"] if not stack["frames"]]
        assert total(pages, "grow_down", "live_bytes") == changes["grow_down"] == 4 * MIB
        assert total(pages, "grow_down", "resident_bytes") == 4 * MIB
        assert older_bytes(pages, "thread_stack") == main_stack + changes["deepen_stack"]
        assert (total(pages, "share_address_space", "live_bytes"), frameless["live_bytes"]) == (MIB, 5 * MIB)
        assert pages["live_bytes"] == changes["grow_down"] + changes["share_address_space"]
        assert pages["accuracy"] == "exact"
        assert flags or process["unprobed_growth"]["place"] == "thread stacks", "its heap is empty"


def test_the_last_report_has_it_too(lab):
    pages = lab.trace(lab.target("mappings", "grow_down"))["pages"]
    assert total(pages, "grow_down", "live_bytes") == 4 * MIB


@pytest.mark.parametrize("scene, accuracy", [("deepen_stack", "exact"), ("share_address_space", "lossy")])
def test_at_exit_the_kernels_total_has_the_last_word(lab, scene, accuracy):
    process = until_exit(lab, lab.target("mappings", scene))
    assert (process["accuracy"], process["lost"]["coverage"]) == (accuracy, accuracy == "lossy")
    assert (older_bytes(process["pages"], "thread_stack") > 6 * MIB) == (scene == "deepen_stack")
