"""Which cases run in an ordinary run, and which only in a soak (SOAK=1, as `make soak` sets it).

Every kind of fault keeps a case in the ordinary run. The soak adds the other cases of the same kind."""

import os
from collections import Counter

import pytest

SOAK = bool(os.environ.get("SOAK"))
KERNELS = {"both": ("6.1.", "6.12."), "6.1": ("6.1.",), "6.12": ("6.12.",), "neither": ()}


def soak(*values, **more):
    """A case that only the soak runs."""
    return pytest.param(*values, marks=pytest.mark.soak, **more)


def core(*values, usually="both", **more):
    """A case that the guests run too: both of them in a soak, and otherwise those that USUALLY names."""
    return pytest.param(*values, marks=pytest.mark.core(usually=usually), **more)


def is_usual_on(release, item):
    """Whether a guest with this kernel runs a test that is marked `core`, outside a soak."""
    return release.startswith(KERNELS[item.get_closest_marker("core").kwargs.get("usually", "both")])


def values_of(item):
    """One for each `parametrize` of a case."""
    axes = [mark.args[0].replace(",", " ").split() for mark in item.iter_markers("parametrize")]
    return [repr([(name, item.callspec.params[name]) for name in names]) for names in axes]


def covering(items):
    """A few of one test's cases, which between them have every value of every `parametrize`."""
    uses, chosen = Counter(), []
    while wanted := [item for item in items if not all(uses[value] for value in values_of(item))]:
        chosen.append(min(wanted, key=lambda item: sum(uses[value] for value in values_of(item))))
        uses.update(values_of(chosen[-1]))
    return chosen
