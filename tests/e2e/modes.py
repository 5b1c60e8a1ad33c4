"""Holding exact mode and --fast to the same answers."""

import os

import pytest

# A block then escapes with a probability below 1e-7, and has a weight of 1.
EVERY_BLOCK = ("--fast", "--sample=1")

LONG = bool(os.environ.get("FAST_LONG"))

in_both_modes = pytest.mark.parametrize("mode", [(), EVERY_BLOCK], ids=["exact", "fast"])


def as_exact(process):
    """For the checks that the exact mode has."""
    assert process["accuracy"] == "sampled", process["lost"]
    return {**process, "accuracy": "exact"}


def trace_in(mode, lab, target, *flags, **more):
    process = lab.trace(target, *mode, *flags, **more)
    return as_exact(process) if mode else process


def trace_each_in(mode, lab, targets, *flags):
    for key, process in lab.trace_each(targets, *mode, *flags):
        yield key, as_exact(process) if mode else process
