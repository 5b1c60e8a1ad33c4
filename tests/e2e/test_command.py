"""allocbpf -- COMMAND."""

import os
import signal
import subprocess

import pytest
from harness import ALLOCBPF, BUILT, FINAL_JSON, SOURCES, wait_until
from procfs import state_of
from scenes import assert_operators
from views import assert_whole, live, whole_share

NOW = {"NOW": "1"}


@pytest.mark.core(usually="neither")
def test_from_the_first_allocation(lab):
    run = lab.launch(BUILT / "operators", "all", env={**NOW, "LD_PRELOAD": ""})
    [process] = run.final(interrupt=False)["processes"]
    assert_operators(process)
    assert (process["image"], process["heap"]["untraced_seconds"]) == (0, 0)
    assert process["heap"]["live_bytes"] > live(process["heap"], "main")[0], "libstdc++'s own pool"
    assert whole_share(process["heap"]) == 1


@pytest.mark.core(usually="6.1")
def test_short_lived_children_are_traced_whole(lab):
    run = lab.launch(BUILT / "life", "forks", env={**NOW, "ALONE": "1", "NEXT": str(BUILT / "heap")})
    parent, forked, spawned = run.final(interrupt=False)["processes"]
    assert live(parent["heap"], "in_parent") == (2000, 2)
    assert (live(forked["heap"], "in_child"), forked["ended"]["status"]) == ((2000, 1), 3)
    assert (spawned["name"], spawned["image"]) == ("heap", 1)
    assert live(spawned["heap"], "from_malloc") == (1110, 10)
    assert_whole(spawned["heap"], "from_malloc", "main")


def test_a_preloaded_allocator_is_probed_in_time(lab):
    run = lab.launch("env", "LD_PRELOAD=libjemalloc.so.2", BUILT / "operators", "all", env=NOW)
    process = run.final(interrupt=False)["processes"][0]
    assert "jemalloc" in process["allocators"] and process["heap"]["untraced_seconds"] == 0
    assert_operators(process)


def test_the_compiler_driver_and_its_children(lab):
    run = lab.launch("g++", "-O2", "-c", SOURCES / "operators.cpp")
    processes = {p["name"]: p for p in run.final(interrupt=False)["processes"]}
    assert set(processes) == {"g++", "cc1plus", "as"}
    for process in processes.values():
        assert process["accuracy"] == "exact"
        assert whole_share(process["heap"]) >= 0.99
        assert whole_share(process["heap"], "total_bytes") >= 0.99


def test_many_ended_children_stay_in_budget(lab):
    run = lab.launch("sh", "-c", f"for i in $(seq 110); do {BUILT}/heap leak $i; /bin/true; done",
                     flags=("--max-memory", "32M", "-T", "1"), env=NOW)
    report = run.final(interrupt=False)
    counts = [p["heap"]["live_count"] for p in report["processes"] if p["name"] == "heap"]
    assert report["lost"]["processes"] > 0 and max(counts) == 110 and min(counts) > 1
    assert not any(p["name"] == "true" for p in report["processes"])
    assert run.err.count("the probes slow") <= 1


@pytest.mark.parametrize("words, status", [
    (("sh", "-c", "exit 7"), 7), (("sh", "-c", "kill -SEGV $$"), 139), (("no-such-program",), 127),
    (("/etc/passwd",), 126)])
def test_the_status_is_the_commands(lab, words, status):
    run = lab.launch(*words)
    assert run.wait() == status
    assert ("cannot run" in run.err) == (status in (126, 127)) == (not run.reports())


def test_dash_c_splits_words_and_runs_no_shell(lab):
    out = lab.run(ALLOCBPF, *FINAL_JSON, "-c", r"""printf '[%s]' "a b" c\ d '$HOME' ; '' """)
    assert out.startswith("[a b][c d][$HOME][;][]")


@pytest.mark.parametrize("flags, env, user", [
    ((), {"SUDO_UID": "65534"}, "nobody"), (("--user", "root"), {"SUDO_UID": "65534"}, "root"),
    (("--user", "daemon"), {}, "daemon")])
def test_who_it_runs_as(lab, flags, env, user):
    run = lab.launch("id", "-un", flags=flags, env=env)
    assert run.wait() == 0 and run.out.startswith(user + "\n")


def test_it_inherits_nothing_of_ours(lab):
    show = ("sh", "-c", "grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -n; ls /proc/$$/fd; nice")
    run = lab.launch(*show)
    assert run.wait() == 0 and run.out.startswith(lab.run(*show))


@pytest.mark.parametrize("how", ["duration", signal.SIGTERM, signal.SIGKILL])
def test_the_command_is_left_running(lab, how):
    run = lab.launch(BUILT / "heap", "threads", 4, flags=("-d", "0.3") if how == "duration" else ())
    pid = run.command_pid()
    try:
        if how != "duration":
            run.signal(how)
        assert run.wait() == (-9 if how == signal.SIGKILL else 0)
        wait_until(lambda: state_of(pid) == ("S", 0), "release")
        run.send()
        wait_until(lambda: "done" in run.out, "end of its work")
    finally:
        os.kill(pid, signal.SIGKILL)


def test_sigint_reaches_the_command(lab):
    run = lab.launch(BUILT / "heap", "leak", 4)
    run.expect("ready")
    run.play()
    run.signal(signal.SIGINT)
    assert run.wait() == 130
    assert run.reports()[-1]["processes"][0]["heap"]["live_count"] == 4


def test_job_control_still_works(lab):
    run = lab.launch(BUILT / "heap", "leak", 4)
    pid = run.command_pid()
    run.expect("ready")
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: state_of(pid)[0] in "tT", "stop")
    run.send("\n\n")
    os.kill(pid, signal.SIGCONT)
    assert run.final(interrupt=False)["processes"][0]["heap"]["live_count"] == 4


def test_ctrl_z_reaches_a_handler_before_allocbpf_stops(lab):
    """The handler stops the program, as a terminal program's does after tidying up."""
    script = "trap 'echo handled; trap - TSTP; kill -TSTP $$' TSTP; echo ready; until read x; do :; done"
    out = lab.folder / "out"
    with out.open("w") as file:
        job = subprocess.Popen([ALLOCBPF, *FINAL_JSON, "--", "sh", "-c", script], stdout=file,
                               stdin=subprocess.PIPE, process_group=0)
    try:
        wait_until(lambda: "ready" in out.read_text(), "start")
        os.killpg(job.pid, signal.SIGTSTP)
        wait_until(lambda: state_of(job.pid)[0] == "T", "stop")
        assert "handled" in out.read_text()
        os.killpg(job.pid, signal.SIGCONT)
        job.communicate(b"\n", 60)
        assert job.returncode == 0
    finally:
        if job.returncode is None:
            os.killpg(job.pid, signal.SIGKILL)


def test_an_ignored_signal_interrupts_nothing(lab):
    assert lab.launch(BUILT / "life", "waits", env=NOW).wait() == 0


def test_leak_sanitizer_still_works(lab):
    run = lab.launch(lab.compile("heap.c", "-fsanitize=address"), "churn", 10, env=NOW)
    assert run.final(interrupt=False)["processes"][0]["heap"]["total_count"] >= 10
    assert "children are not followed" in run.err


def test_a_full_standard_error_holds_nothing_up(lab):
    reader, writer = os.pipe2(os.O_NONBLOCK)
    os.write(writer, bytes(1 << 20))
    os.set_blocking(writer, True)
    job = subprocess.Popen([ALLOCBPF, *FINAL_JSON, "--", "sh", "-c", "/bin/true; touch finished"],
                           cwd=lab.folder, stdout=subprocess.DEVNULL, stderr=writer)
    os.close(writer)
    try:
        wait_until((lab.folder / "finished").exists, "end of the command")
    finally:
        os.close(reader)
    assert job.wait(60) == 0


def test_no_time_goes_untraced_after_an_exec(lab):
    program = lab.compile("heap.c", "-static")
    report = lab.launch("env", "env", program, "leak", 5, env={"NOW": "1"}).final(interrupt=False)
    assert [process["heap"]["untraced_seconds"] for process in report["processes"]] == [0, 0, 0]
