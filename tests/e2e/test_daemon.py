"""What the daemon decides, and what it saves."""

import re
import signal
import socket
import time
from pathlib import Path

import pytest
from daemons import Daemon, read_profile, start_tenant, tell
from harness import ALLOCBPF, BUILT, MIB, TIMEOUT, own_name, wait_until
from procfs import has_patched_libc
from views import assert_whole, live

# No load on the machine can make a slow leak seem too hot.
TOLERANT = "max-overhead = 100000\n"


def has_heap_bytes(entry):
    return entry["heap_live_bytes"]


def test_only_the_process_that_grows_is_probed_and_only_while_it_does(lab):
    name = own_name()
    quiet = start_tenant(lab, name)
    daemon = Daemon(lab, [name], TOLERANT)
    leaker = start_tenant(lab, name, "l")
    daemon.says(f"pid {leaker.pid} {name}.* is growing: tracing its heap")
    daemon.wait_for(leaker, has_heap_bytes)
    assert has_patched_libc(leaker.pid) and not has_patched_libc(quiet.pid)
    assert list(daemon.processes()) == [leaker.pid, quiet.pid]

    tell(leaker, "q")
    assert daemon.reload(TOLERANT + "calm-time = 500ms")
    daemon.says(f"pid {leaker.pid} .* has stopped growing")
    daemon.says(f"pid {leaker.pid} .* its heap probes are off")
    path = daemon.says(f"pid {leaker.pid} .*: saved (.*-final-.*)")[1]
    assert_whole(read_profile(lab, path)["heap"], "leak_a_block", "main")
    wait_until(lambda: not has_patched_libc(leaker.pid), "removal of the probes")
    assert not daemon.lines(f"pid {quiet.pid} ")
    daemon.process.interrupt()


def test_rules_force_and_forbid_heap_probes(lab):
    forced, barred = own_name(), own_name()
    idle, leaker = start_tenant(lab, forced), start_tenant(lab, barred, "l")
    rules = f"[rule one]\ncomm = {forced}\nheap = %s\n[rule two]\ncomm = {barred}\nheap = never\n"
    daemon = Daemon(lab, [forced, barred], TOLERANT + rules % "always")
    daemon.says(rf"pid {idle.pid} .* comes under \[rule one\]: tracing its heap")
    daemon.says(rf"pid {leaker.pid} .* comes under \[rule two\], which forbids heap probes")
    assert has_patched_libc(idle.pid) and not has_patched_libc(leaker.pid)

    assert daemon.reload(TOLERANT + rules % "never")
    daemon.says(f"pid {idle.pid} .* its heap probes are off")
    assert daemon.reload(TOLERANT)
    daemon.says(f"pid {leaker.pid} .* is growing: tracing its heap")


def test_a_process_waits_for_a_place_and_a_suspect_is_saved_when_it_ends(lab):
    name = own_name()
    daemon = Daemon(lab, [name], TOLERANT + "max-probed = 0")
    leakers = [start_tenant(lab, name, "l") for _ in range(2)]
    daemon.says("pid .* must wait for heap probes", 2)
    assert daemon.reload(TOLERANT + "max-probed = 1")
    daemon.says("pid .* tracing its heap")
    wait_until(lambda: sorted(entry["heap_probes"] for entry in daemon.processes().values())
               == ["on", "waiting"], "one process with probes")

    leakers[0].signal(signal.SIGKILL)
    path = daemon.says(f"pid {leakers[0].pid} .* has ended: saved (.*-ended-.*)")[1]
    assert read_profile(lab, path)["ended"] == {"reason": "signal", "signal": signal.SIGKILL}
    daemon.wait_for(leakers[1], lambda entry: entry["heap_probes"] == "on")


@pytest.mark.parametrize("fast", [False, True])
def test_a_hot_process_gets_a_gate_only_where_that_is_allowed(lab, fast):
    name = own_name()
    hot = start_tenant(lab, name, "lh")
    daemon = Daemon(lab, [name], "max-overhead = 100\nwatch-interval = 200ms\n"
                    + (f"[rule]\ncomm = {name}\nfast = yes" if fast else ""))
    if fast:
        daemon.says(f"pid {hot.pid} .* too hot for heap probes: tracing its heap with --fast")
        daemon.wait_for(hot, has_heap_bytes)
    else:
        daemon.says(f"pid {hot.pid} .* too hot .* fast is not allowed: keeping the pages view")
        daemon.wait_for(hot, lambda entry: entry["heap_probes"] == "too_hot")
        wait_until(lambda: not has_patched_libc(hot.pid), "removal of the probes")
        tell(hot, "m")
    daemon.process.interrupt()
    process = read_profile(lab, daemon.profiles("final")[-1])
    if fast:
        assert process["heap"]["accuracy"] == "sampled"
    else:
        assert live(process["pages"], "map_a_region")[0] == 3 * MIB
    tell(hot, "q")


def test_a_hot_process_has_its_probes_in_turns(lab):
    name = own_name()
    hot = start_tenant(lab, name, "lh")
    daemon = Daemon(lab, [name], "max-overhead = 100\n")
    daemon.says(f"pid {hot.pid} .* too hot .* until its next turn")
    daemon.says(f"pid {hot.pid} .* has its next turn: tracing its heap")
    daemon.says(f"pid {hot.pid} .* too hot .* until its next turn", 2)


def test_a_new_process_is_watched_as_soon_as_it_takes_memory(lab):
    name = own_name()
    daemon = Daemon(lab, [name], "watch-interval = 1h\n")
    small, large = start_tenant(lab, name), start_tenant(lab, name, "m")
    daemon.wait_for(large)
    assert small.pid not in daemon.processes()


def test_a_crowd_of_small_newcomers_is_not_all_taken_on_and_hides_none_that_grows(lab):
    """Each of the crowd has mapped 9 MiB, and touched none of it."""
    name = own_name()
    daemon = Daemon(lab, [name], "watch-interval = 1h\n")
    daemon.process.signal(signal.SIGSTOP)
    crowd = [start_tenant(lab, name, "mmm") for _ in range(150)]
    program = lab.folder / "other" / name
    program.parent.mkdir()
    program.symlink_to(BUILT / "doomed")
    grower = lab.target(program, "once", 8)
    grower.play()
    daemon.process.signal(signal.SIGCONT)
    daemon.wait_for(grower)
    assert 1 < len(daemon.processes()) < len(crowd)


def test_a_process_without_an_allocator_takes_no_place(lab):
    name = own_name()
    bare = lab.target(lab.compile("tenant.c", "-static", "-s", name=name), "l")
    daemon = Daemon(lab, [name])
    daemon.says(f"pid {bare.pid} .* cannot have heap probes: keeping the pages view")
    daemon.says(f"no allocator was found in pid {bare.pid}")
    daemon.wait_for(bare, lambda entry: entry["heap_probes"] == "failed")


def test_a_faster_leak_takes_the_place_of_one_that_has_slowed(lab):
    name = own_name()
    first = start_tenant(lab, name, "l")
    daemon = Daemon(lab, [name], TOLERANT + "max-probed = 1")
    daemon.says(f"pid {first.pid} .* tracing its heap")
    tell(first, "q")
    second = start_tenant(lab, name, "l")
    daemon.says(f"pid {first.pid} .* must give up its place")
    daemon.says(f"pid {second.pid} .* tracing its heap")
    daemon.says(f"pid {first.pid} .*: saved .*-final-")


def test_a_crash_is_saved_and_an_exit_is_not(lab):
    name = own_name()
    leaving, crashing = start_tenant(lab, name), start_tenant(lab, name)
    daemon = Daemon(lab, [name])
    leaving.send("e")
    leaving.wait()
    crashing.send("mc")
    path = Path(daemon.says(f"pid {crashing.pid} {name}.* crashed with SIGSEGV: saved (.*)")[1])
    process = read_profile(lab, path)
    assert process["ended"] == {"reason": "signal", "signal": signal.SIGSEGV}
    assert live(process["pages"], "map_a_region")[0] == 3 * MIB
    assert path.name.endswith(f"-crash-{name}-{crashing.pid}.allocbpf")
    assert path.stat().st_mode & 0o777 == 0o600 and daemon.state.stat().st_mode & 0o777 == 0o700
    assert daemon.metrics()['deaths_total{cause="crash"}'] == 1
    daemon.process.interrupt()
    assert daemon.profiles() == [path]


def test_a_crash_loop_is_throttled_and_counted(lab):
    looping, other = own_name(), own_name()
    tenants = [start_tenant(lab, looping) for _ in range(12)] + [start_tenant(lab, other)]
    daemon = Daemon(lab, [looping, other])
    for tenant in tenants:
        tenant.send("c")
        tenant.wait()
    daemon.says(f"pid .* {looping} crashed, like several of that name")
    daemon.says(f"pid .* {other}.* crashed with SIGSEGV: saved")
    wait_until(lambda: daemon.metrics()["skipped_profiles_total"] + len(daemon.profiles("crash")) == 13,
               "account of every crash")
    assert len(daemon.profiles("crash")) < 13


def test_after_kills_every_profile_opens_and_only_old_ones_of_ours_are_gone(lab):
    name = own_name()
    leaker = start_tenant(lab, name, "l")
    settings = TOLERANT + f"save-interval = 10ms\n[rule]\ncomm = {name}\nheap = always\n"
    (lab.folder / "state").mkdir()
    old, foreign, draft = (lab.folder / "state" / file for file in (
        "20010101T000000Z-oom-old-7.allocbpf", "mine.allocbpf", ".allocbpf-7.partial"))
    for file in old, foreign, draft:
        file.write_text("not a profile")
    for delay in 0, 0.004, 0.011:
        daemon = Daemon(lab, [name], settings, listen="unix:http.sock")
        daemon.says(".*: saved .*-periodic-", 2)
        time.sleep(delay)
        daemon.process.signal(signal.SIGKILL)
        daemon.process.wait()
    daemon = Daemon(lab, [name], "max-probed = 0", listen="unix:http.sock")
    assert leaker.pid in daemon.processes()
    assert sorted(daemon.state.iterdir()) == sorted([foreign, *daemon.profiles("periodic")])
    assert {read_profile(lab, path)["pid"] for path in daemon.profiles()} == {leaker.pid}
    tell(leaker, "q")


def test_the_top_processes_are_reported(lab):
    name = own_name()
    tenants = [start_tenant(lab, name) for _ in range(3)]
    daemon = Daemon(lab, [name], TOLERANT + "format = json\ntop = 1")
    tell(tenants[1], "ml")
    daemon.wait_for(tenants[1], has_heap_bytes)
    daemon.process.report_now()
    assert daemon.reload(TOLERANT + "format = json\ntop = 1\ninterval = 50ms")
    daemon.process.expect("{", 3)
    for report in daemon.process.reports():
        [process] = report["processes"]
        assert process["pid"] == tenants[1].pid and len(process["pages"]["stacks"]) == 1
        assert_whole(process["heap"], "leak_a_block", "main")


def test_processes_that_there_are_no_descriptors_for_are_counted(lab):
    name = own_name()
    tenants = [start_tenant(lab, name) for _ in range(80)]
    daemon = Daemon(lab, [name], under=("prlimit", "--nofile=160"))
    left_out = daemon.metrics()['lost_total{reason="processes"}']
    assert 0 < left_out == len(tenants) - len(daemon.processes())


def test_a_reload_with_a_mistake_changes_nothing(lab):
    name = own_name()
    start_tenant(lab, name)
    daemon = Daemon(lab, [name])
    assert not daemon.reload("max-series = 0\nkeep-age = soon")
    daemon.says(f"{daemon.config}:8: keep-age: 'soon' is not a time")
    metrics = daemon.metrics()
    assert metrics["config_last_reload_successful"] == 0 and name in "".join(metrics)

    assert daemon.reload("max-series = 0\nmax-memory = 64M\nlisten = none")
    assert daemon.says("these have changed, but need a restart: (.*)")[1] == "max-memory"
    metrics = daemon.metrics()
    assert metrics["config_last_reload_successful"] == 1 and name not in "".join(metrics)
    assert metrics["own_memory_limit_bytes"] == 256 * MIB


def test_the_manager_hears_of_readiness_and_a_second_daemon_is_refused(lab):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.settimeout(TIMEOUT)
        manager.bind("\0" + (name := own_name()))
        daemon = Daemon(lab, [name], listen="unix:http.sock", env={"NOTIFY_SOCKET": "@" + name})
        assert manager.recv(64) == b"READY=1"
        for state, complaint in ("state", "another daemon is using"), ("other", "cannot listen on"):
            second = lab.start(ALLOCBPF, "daemon", "--config", daemon.config, "--comm", name,
                               "--state-dir", state, "--listen", "unix:http.sock")
            assert second.wait() == 1 and complaint in second.err
        assert daemon.processes() == {}
        before = time.monotonic_ns() // 1000
        assert daemon.reload("")
        assert int(re.fullmatch(rb"RELOADING=1\nMONOTONIC_USEC=(\d+)", manager.recv(64))[1]) >= before
        assert manager.recv(64) == b"READY=1"
        daemon.process.signal(signal.SIGTERM)
        assert daemon.process.wait() == 0 and manager.recv(64) == b"STOPPING=1"
    assert not (lab.folder / "http.sock").exists()
