"""--fast harms no target, and refuses where it might. With FAST_LONG=1, the trials take all their turns."""

import fcntl
import itertools
import os
import re
import shutil
import signal
import types
from pathlib import Path

import pytest
from allocators import PRELOADED, prefixed_jemalloc, preloading
from breadth import core, soak
from harness import ALLOCBPF, BUILT, FINAL_JSON, IN_GUEST, PAGE, wait_until
from jvms import DEBIANS
from modes import EVERY_BLOCK, LONG, as_exact, trace_in
from procfs import children_of, code_of, code_spans, maps_of, state_of
from scenes import assert_family
from views import live

OFTEN = ("--fast", "--sample=16K", "-T", "1")
HOSTS = ["glibc", "jemalloc", "tcmalloc", "jvm"]
CALLS = {"madvise": 28, "restart_syscall": 219, "memfd_create": 319, "kexec_load": 246}


def write_code(pid, code):
    with open(f"/proc/{pid}/mem", "wb", 0) as memory:
        for start, size in code_spans(pid):
            os.pwrite(memory.fileno(), code[:size], start)
            code = code[size:]


def changes(old, new):
    pages = [at for at in range(0, len(old), PAGE) if old[at:at + PAGE] != new[at:at + PAGE]]
    return {at for start in pages for at in range(start, start + PAGE) if old[at] != new[at]}


def assert_restored(lab, pid, original):
    """A trampoline stays if a thread happens to be on it, and a later try takes it out."""
    def is_restored():
        if code_of(pid) == original:
            return True
        assert "no gate" in lab.run(ALLOCBPF, "restore", "-p", pid)

    wait_until(is_restored, "original code")


def finish(target):
    target.play()
    assert target.wait() == 0, target.err


def start_storm(lab, host, threads):
    if host != "jvm":
        return lab.target("storm", threads, env=preloading(host))
    return lab.target(shutil.which("env"), "--block-signal=ALRM", DEBIANS / "bin/java", "-Xmx64m",
                      "-cp", BUILT / "java", "Storm", BUILT / "storm.so", threads)


def assert_refused(lab, target, cause, *flags):
    code, maps = code_of(target.pid), maps_of(target.pid)
    profiler = lab.start(ALLOCBPF, "-p", target.pid, "--fast", *flags)
    assert profiler.wait() == 1 and re.search(f"{cause}.*\n.*--sample or --view pages", profiler.err)
    checked = lab.run(ALLOCBPF, "check", "-p", target.pid, *flags)
    assert re.search(f"note +--fast cannot be used: .*{cause}", checked)
    assert (code_of(target.pid), maps_of(target.pid)) == (code, maps)


@pytest.mark.parametrize("host", [core("glibc", usually="6.1"), soak("jemalloc"), "tcmalloc", "jvm"])
def test_attaching_and_leaving_in_a_storm(lab, host):
    target = start_storm(lab, host, 8 if IN_GUEST else 64)
    original = code_of(target.pid)
    for _ in range(int(os.environ.get("FAST_CYCLES", 1000 if LONG else 1 if IN_GUEST else 2))):
        profiler = lab.attach(target.pid, *OFTEN)
        assert code_of(target.pid) != original
        assert profiler.final()["processes"][0]["accuracy"] == "sampled" and "gate" not in profiler.err
        lab.processes.pop().popen.stdin.close()
    assert_restored(lab, target.pid, original)
    assert maps_of(target.pid).count("allocbpf-gate") == (2 if host in PRELOADED else 1)
    finish(target)


def die_at(lab, target, step):
    """False if allocbpf had no such step."""
    profiler = lab.start(ALLOCBPF, "-p", target.pid, *FINAL_JSON, *OFTEN, "-d", "1ms",
                         env={"LD_PRELOAD": BUILT / "dying.so", "DIE_AT": str(step)})
    assert profiler.wait() in (0, -signal.SIGKILL), profiler.err
    with open(f"/proc/{target.pid}/personality") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # the supervisor may take a moment longer to go
    return profiler.wait() != 0


def descriptors_of(pid):
    return [os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir() if path.exists()]


@pytest.mark.core(usually="6.1")
def test_kill_9_while_a_thread_maps_the_gate_and_while_all_are_paused(lab):
    """tests/unit/gate_steps.c takes every step."""
    target = lab.target("storm", 4)
    assert die_at(lab, target, 13) and die_at(lab, target, 44)
    finish(target)


if LONG:
    @pytest.mark.parametrize("host", HOSTS)
    def test_kill_9_at_each_step(lab, host):
        for step in itertools.count(1):
            target = start_storm(lab, host, 4)
            died = die_at(lab, target, step)
            lab.attach(target.pid, *OFTEN).interrupt()
            finish(target)
            if not died:
                break
        print(f"{step} steps")
        assert step > 60


def test_after_kill_9_the_gate_is_reported_taken_over_and_taken_out(lab):
    target = lab.target("heap", "family")
    original = code_of(target.pid)
    killed = lab.attach(target.pid, "--fast")
    killed.signal(signal.SIGKILL)
    killed.wait()
    assert f"allocbpf restore -p {target.pid}" in lab.run(ALLOCBPF, "check", "-p", target.pid)
    successor = lab.attach(target.pid, *EVERY_BLOCK, "-i", "0.05")
    target.play()
    reports = successor.out.count("\n")
    wait_until(lambda: successor.out.count("\n") > reports + 1, "report")
    successor.signal(signal.SIGKILL)
    successor.wait()
    assert_family(as_exact(successor.reports()[reports + 1]["processes"][0]))
    assert maps_of(target.pid).count("allocbpf-gate") == 1
    assert "restored" in lab.run(ALLOCBPF, "restore", "-p", target.pid)
    assert code_of(target.pid) == original
    assert "no gate" in lab.run(ALLOCBPF, "restore", "-p", target.pid)
    target.send()
    assert target.wait() == 0


@pytest.mark.parametrize("name", [core("glibc", usually="6.12"), "jemalloc", soak("tcmalloc")])
def test_handlers_parked_over_every_instruction(lab, name):
    target = lab.target("gated", "parked", 3, env=preloading(name))
    original = code_of(target.pid)
    target.play("parked")
    profiler = lab.attach(target.pid, "--fast", "--sample=64M", "-T", "1")
    target.play("parked", 2)
    profiler.interrupt()
    assert name != "glibc" or code_of(target.pid) != original, "a handler will return to a trampoline"
    target.play("parked", 3)
    target.play()
    assert_restored(lab, target.pid, original)
    target.send()
    assert target.wait() == 0


def test_the_only_thread_stays_in_its_system_call(lab):
    calls = ("epoll_wait", "sigtimedwait", "recv", "ring", "sleep")
    targets = {call: lab.target("storm", call) for call in calls}
    lab.attach(",".join(str(target.pid) for target in targets.values()), "--fast").interrupt()
    for call, target in targets.items():
        wait_until(lambda: state_of(target.pid)[0] in "SZ", "sleep")
        assert (state_of(target.pid), target.err) == (("S", 0), ""), call
        assert "allocbpf-gate" in maps_of(target.pid), call
        assert not [path for path in descriptors_of(target.pid) if "memfd" in path], call


def test_a_static_program_with_no_room_after_its_code(lab):
    (lab.folder / "fill.s").write_text('.section .zzz, "ax"; .balign 4096; .fill 4096, 1, 0xcc\n'
                                       '.section .note.GNU-stack\n')
    (lab.folder / "fill.ld").write_text("SECTIONS { .zzz : { *(.zzz) } } INSERT AFTER .fini;")
    program = lab.compile("heap.c", "-static", "fill.s", "-Wl,-T,fill.ld")
    assert re.search(r" 0x\w+000 R E ", lab.run("readelf", "-lW", program))
    assert_family(trace_in(EVERY_BLOCK, lab, lab.target(program, "family")))


def test_an_operator_that_throws_and_has_no_other_form(lab):
    program = lab.compile("storm.cpp", prefixed_jemalloc(lab, ""), "-lm", "-static-libstdc++",
                          "-Wl,--gc-sections")
    assert "_ZnwmRKSt9nothrow_t" not in lab.run("nm", program)
    target = lab.target(program, 4)
    profiler = lab.attach(target.pid, *EVERY_BLOCK, "-i", "0.05")
    wait_until(lambda: "throw_and_catch" in profiler.out, "a block of new")
    profiler.interrupt()
    finish(target)


def test_a_new_that_fails_gets_all_its_arguments(lab):
    target = lab.target(lab.compile("mimalloc_entries.c", "-lmimalloc"), "failing")
    assert lab.trace(target, "--fast", "--sample=64M")["accuracy"] == "sampled"


def test_a_child_that_ends_during_a_pause_wakes_nobody(lab):
    target = lab.target("storm", "parent")
    tasks = list(Path(f"/proc/{target.pid}/task").iterdir())
    wait_until(lambda: not any("running" in (task / "syscall").read_text() for task in tasks), "rest")
    env = {"LD_PRELOAD": BUILT / "dying.so", "END_AT_WRITES": " ".join(map(str, children_of(target.pid)))}
    lab.attach(target.pid, "--fast", env=env).interrupt()
    assert [state_of(child)[0] for child in children_of(target.pid)[:10]] == ["Z"] * 10
    finish(target)


@pytest.mark.parametrize("call, number", [("write", 1), ("submit", 426)])
def test_a_transfer_is_not_cut_short(lab, call, number):
    target = lab.target("storm", call)
    wait_until(lambda: Path(f"/proc/{target.pid}/syscall").read_text().startswith(f"{number} "), call)
    profiler = lab.start(ALLOCBPF, "-p", target.pid, "--fast")
    assert profiler.wait() == 1 and "could cut short" in profiler.err
    assert target.popen.poll() is None and "allocbpf-gate" not in maps_of(target.pid)


@pytest.mark.parametrize("call", [core("kexec_load", usually="neither"), "restart_syscall"])
def test_a_seccomp_filter_that_allows_the_gate(lab, call):
    target = lab.target("confined", "leak", CALLS[call])
    assert IN_GUEST or "--fast can be used" in lab.run(ALLOCBPF, "check", "-p", target.pid)
    assert live(lab.trace(target, *EVERY_BLOCK)["heap"], "leak") == (1000, 1)


@pytest.mark.parametrize("call", [soak("memfd_create"), "madvise"])
def test_a_seccomp_filter_that_would_kill(lab, call):
    target = lab.target("confined", "leak", CALLS[call])
    assert_refused(lab, target, f"does not allow {call}")
    target.play()


def test_a_target_that_intercepts_its_own_calls_is_refused(lab):
    target = lab.target("confined", "intercepting")
    code, maps = code_of(target.pid), maps_of(target.pid)
    profiler = lab.start(ALLOCBPF, "-p", target.pid, "--fast")
    assert profiler.wait() == 1 and "intercepts its own system calls" in profiler.err
    assert (code_of(target.pid), maps_of(target.pid)) == (code, maps)
    target.play()


def test_a_stopped_target_is_refused_but_can_be_left(lab):
    target = lab.target("heap", "leak")
    original = code_of(target.pid)
    profiler = lab.attach(target.pid, "--fast")
    target.signal(signal.SIGSTOP)
    os.waitid(os.P_PID, target.pid, os.WSTOPPED)
    profiler.interrupt()
    assert code_of(target.pid) == original
    wait_until(lambda: state_of(target.pid) == ("T", 0), "stop")
    assert_refused(lab, target, "is stopped")


def test_a_traced_target_is_refused(lab):
    run = lab.launch(BUILT / "heap", "leak", flags=("--view", "pages"))
    run.expect("ready")
    assert_refused(lab, types.SimpleNamespace(pid=run.command_pid()), "is being traced")


def test_an_entry_with_no_room_for_a_jump_is_refused(lab):
    assert_refused(lab, lab.target("custom", "pool"), "no instruction that a jump can", "-S", "pool_")


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_a_static_programs_own_malloc_is_not_taken_for_the_librarys(lab, compiler):
    target = lab.target(lab.compile("own_malloc.c", "-static", compiler=compiler), "leak")
    assert "ok    malloc of program" in lab.run(ALLOCBPF, "check", "-p", target.pid)
    assert live(lab.trace(target)["heap"], "leak") == (300, 1)


def test_probed_code_is_refused(lab):
    target = lab.target("heap", "family")
    exact = lab.attach(target.pid)
    assert_refused(lab, target, r"the code of \w+ is not as")
    target.play()
    assert_family(exact.final()["processes"][0])


def test_one_allocbpf_at_a_time(lab):
    target = lab.target("heap", "family")
    rivals = [lab.start(ALLOCBPF, "-p", target.pid, *FINAL_JSON, *EVERY_BLOCK) for _ in range(3)]
    wait_until(lambda: all(rival.err for rival in rivals), "outcome")
    [winner] = [rival for rival in rivals if rival.err.startswith("allocbpf: tracing")]
    for loser in {*rivals, lab.start(ALLOCBPF, "restore", "-p", target.pid)} - {winner}:
        assert loser.wait() == 1 and "another allocbpf" in loser.err
    target.play()
    assert_family(as_exact(winner.final()["processes"][0]))


def probe_over_a_gate(lab, name):
    """Returns whether a uprobe came to cover a jump, and what --fast then made of it."""
    target = lab.target("storm", 4, env=preloading(name))
    original = code_of(target.pid)
    fast = lab.attach(target.pid, *OFTEN)
    gated = code_of(target.pid)
    exact = lab.attach(target.pid)
    is_covered = bool(changes(original, gated) & changes(gated, code_of(target.pid)))
    if is_covered:
        fast.expect("allocbpf: another tool", stream="err")
    assert exact.final()["processes"][0]["accuracy"] == "lossy", "the gate takes calls past its probes"
    accuracy = fast.final()["processes"][0]["accuracy"]
    assert_restored(lab, target.pid, original)
    finish(target)
    return is_covered, accuracy, "another tool" in fast.err


@pytest.mark.parametrize("name", ["glibc", soak("jemalloc")])
def test_uprobes_that_come_and_go_over_the_gate(lab, name):
    """Linux 7.3 keeps them off code that is not as in its file, and then there must be no alarm."""
    assert probe_over_a_gate(lab, name) in [(False, "sampled", False), (True, "lossy", True)]


@pytest.mark.core(usually="6.12")
@pytest.mark.guest
def test_a_uprobe_covers_a_jump_on_older_kernels(lab):
    assert probe_over_a_gate(lab, "glibc") == (True, "lossy", True)


def test_a_gate_that_another_tool_takes_out_is_noticed(lab):
    target = lab.target("heap", "family")
    original = code_of(target.pid)
    fast = lab.attach(target.pid, *OFTEN)
    write_code(target.pid, original)
    fast.expect("allocbpf: another tool", stream="err")
    assert fast.final()["processes"][0]["accuracy"] == "lossy"
    target.play()


@pytest.mark.core(usually="6.1")
def test_plain_uprobes_keep_off_a_hook(lab):
    target = lab.target("heap", "family")
    original = code_of(target.pid)
    profiler = lab.attach(target.pid)
    site = min(changes(original, code_of(target.pid)))
    profiler.interrupt()
    hooked = original[:site] + b"\xe9" + original[site + 1:]
    write_code(target.pid, hooked)
    profiler = lab.start(ALLOCBPF, "-p", target.pid)
    assert profiler.wait() == 1 and re.search("libc.so.6 is not as in the file.*\n.*hook", profiler.err)
    assert code_of(target.pid) == hooked


def test_plain_uprobes_over_a_gate_say_that_they_may_miscount(lab):
    target = lab.target("heap", "family")
    killed = lab.attach(target.pid, "--fast")
    killed.signal(signal.SIGKILL)
    killed.wait()
    exact = lab.attach(target.pid)
    assert exact.final()["processes"][0]["accuracy"] == "lossy" and "allocbpf restore -p" in exact.err
    lab.run(ALLOCBPF, "restore", "-p", target.pid)
    assert_family(lab.trace(target))
