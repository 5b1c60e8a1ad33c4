"""A gated allocator is unloaded, and something else takes its place."""

import shutil

import pytest
from modes import EVERY_BLOCK


def replace_allocator(lab, *scene):
    lab.compile("small_allocator.c", "-shared", "-fPIC", name="first.so")
    target = lab.target(lab.compile("unloading.c"), *scene)
    profiler = lab.attach(target.pid, *EVERY_BLOCK)
    target.play("replaced")
    return target, profiler


@pytest.mark.parametrize("is_copy", [0, 1])
def test_data_in_its_place_is_left_alone(lab, is_copy):
    target, profiler = replace_allocator(lab, "data", is_copy)
    profiler.final()
    target.play()


def test_another_library_in_its_place_keeps_its_headers(lab):
    # It is laid out like the allocator, so that it fills the same hole.
    (lab.folder / "hide.map").write_text("{ local: *; };")
    hidden = lab.compile("small_allocator.c", "-shared", "-fPIC", "-s", "-Wl,--version-script=hide.map",
                         name="second.so")
    shutil.copy(hidden, lab.folder / "third.so")
    target, profiler = replace_allocator(lab, "other-library")
    profiler.report_now()
    profiler.report_now()
    target.play()
