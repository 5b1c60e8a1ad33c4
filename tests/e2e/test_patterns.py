"""--filter, --ignore and --group, on the names of a real program."""

import pytest
import recordings
from harness import ALLOCBPF
from recordings import record

studio = recordings.studio

ALL = {101, 102, 103, 104, 105, 106}
TOO_HARD = r"^(a|aa)+\1$"


@pytest.fixture(scope="module")
def named(studio):
    return record(studio, studio.compile("named.cpp"))


def sizes(recording):
    return {stack["live_bytes"] for stack in recording.process["heap"]["stacks"]} & ALL


@pytest.mark.parametrize("pattern, kept", [
    (r"step\d+", {105}), ("(?i)STEP", {105}), (r"\<step[[:digit:]]{,2}\>", {105}),
    ("operator()", {101}), ("operator[]", {102}), ("operator*", {103}), ("operator new[]", {104}),
    ("step12(void (*)(int), char**)", {105}), ("^.{0,300}$", ALL), (r"(|)(\1\1)*", ALL)])
def test_a_pattern_finds_what_was_meant(named, pattern, kept):
    assert sizes(named.again("--filter", pattern)) == kept
    assert sizes(named.again("--ignore", pattern)) == ALL - kept


@pytest.mark.parametrize("option, kept", [("--filter", {106}), ("--ignore", ALL), ("--group", ALL)])
def test_a_stack_that_cannot_be_decided_stays_and_is_told_of(named, option, kept):
    narrowed = named.again(option, TOO_HARD)
    assert sizes(narrowed) == kept
    assert any(f"'{TOO_HARD}' takes too long" in note for note in narrowed.report["notes"])
    folding = named.lab.start(ALLOCBPF, "report", "--format", "folded", option, TOO_HARD,
                              named.file("allocbpf"))
    assert folding.wait() == 0 and "takes too long" in folding.err
