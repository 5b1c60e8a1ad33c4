"""The target's own unwinder gets through a gate: for backtraces, exceptions and cancellation."""

import os
import re

import pytest
from allocators import PRELOADED, preloading
from harness import ALLOCBPF, BUILT
from modes import EVERY_BLOCK, as_exact, trace_each_in
from procfs import code_of, maps_of
from views import live

SOME_BLOCKS = ("--fast", "--sample=4K")
JEMALLOC = ("-Wl,-u,mallocx", "-l:libjemalloc_pic.a", "-lm")
BY_HEADERS = ("-DBY_HEADERS", "-static-libgcc", "-static-libstdc++")


def steps_of(output):
    return [int(number) for number in re.search(r"^steps (.*)", output, re.M)[1].split()]


def assert_whole_at_every_step(output):
    steps, in_gates, short = steps_of(output)
    assert (short, in_gates > 1000) == (0, True), f"of {steps} steps"


def headers_of(pid):
    """The first page of each file, where its program headers are."""
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        return [os.pread(memory.fileno(), 4096, int(start, 16))
                for start in re.findall(r"^(\w+)-\w+ r.-p 0+ .* /(?!memfd)", maps_of(pid), re.M)]


def test_a_backtrace_from_every_instruction(lab):
    targets = {name: lab.target("unwound", "step", env=preloading(name)) for name in ("glibc", *PRELOADED)}
    for name, _ in lab.trace_each(targets, *SOME_BLOCKS):
        assert_whole_at_every_step(targets[name].out)


@pytest.mark.covering
@pytest.mark.parametrize("is_command", [False, True], ids=["attached", "command"])
@pytest.mark.parametrize("flags", [("-static",), ("-static-pie",), BY_HEADERS,
                                   ("-static", "-DBY_HEADERS"), JEMALLOC],
                         ids=["static", "static-pie", "by-headers", "static-by-headers", "linked-in"])
def test_however_the_unwinder_finds_its_information(lab, flags, is_command):
    program = lab.compile("unwound.cpp", *flags, "-Wl,--allow-multiple-definition")
    if is_command:
        run = lab.launch(program, "step", flags=SOME_BLOCKS, env={"NOW": "1"})
        run.final(interrupt=False)
    else:
        run = lab.target(program, "step")
        lab.trace(run, *SOME_BLOCKS)
    assert_whole_at_every_step(run.out)


def test_a_new_handler_runs_as_often_as_untraced(lab):
    targets = {name: lab.target("unwound", "fail", 1, env=preloading(name))
               for name in ("glibc", "jemalloc", "tcmalloc")}
    for _, process in trace_each_in(EVERY_BLOCK, lab, targets):
        heap = process["heap"]
        assert (live(heap, "in_handler"), live(heap, "afterwards")) == ((400, 4), (4000, 4))


def test_a_command_throws_through_its_gate(lab):
    env = {"NOW": "1", **preloading("tcmalloc")}
    run = lab.launch(BUILT / "unwound", "fail", 1, flags=EVERY_BLOCK, env=env)
    assert live(as_exact(run.final(interrupt=False)["processes"][0])["heap"], "afterwards") == (4000, 4)


def test_what_leads_unwinders_to_the_gate_goes_with_it(lab):
    target = lab.target("unwound", "fail", 0, env=preloading("tcmalloc"))
    original = headers_of(target.pid)
    profiler = lab.attach(target.pid, *EVERY_BLOCK)
    assert headers_of(target.pid) != original
    target.play()
    profiler.interrupt()
    assert headers_of(target.pid)[:1] == original[:1] and set(original) <= set(headers_of(target.pid))


def test_an_exception_leaves_a_gate_after_the_trace_has_ended(lab):
    target = lab.target("unwound", "throw-later", env=preloading("tcmalloc"))
    code, headers = code_of(target.pid), headers_of(target.pid)
    profiler = lab.attach(target.pid, "--fast")
    target.play("inside")
    profiler.interrupt()
    assert code_of(target.pid) == code and headers_of(target.pid) != headers
    target.play()
    lab.run(ALLOCBPF, "restore", "-p", target.pid)
    assert headers_of(target.pid) == headers
