"""The shipped unit, under systemd, watching a whole machine. It needs GUEST_SYSTEMD and Linux 6.12."""

import re
import shutil
from pathlib import Path

import pytest
from daemons import read_profile
from harness import ALLOCBPF, BUILT, ROOT, wait_until
from views import assert_whole, functions

SHORTER_TIMES = "watch-interval = 1s\ngrowth-period = 1s\n"
TRACING = Path("/sys/kernel/tracing")


def install(lab):
    lab.run("mount", "-t", "tmpfs", "programs", "/usr/local/bin")
    shutil.copy(ALLOCBPF, "/usr/local/bin")
    shutil.copy(ROOT / "packaging/allocbpf.service", "/etc/systemd/system")
    Path("/etc/allocbpf").mkdir()
    Path("/etc/allocbpf/daemon.ini").write_text((ROOT / "packaging/daemon.ini").read_text() + SHORTER_TIMES)


def record_breakpoints(lab):
    """The kernel itself tells whose memory it writes each one to."""
    lab.run("mount", "-t", "tracefs", "tracing", TRACING)
    (TRACING / "kprobe_events").write_text("p:breakpoint uprobe_write_opcode owner=mm->owner->tgid:s32\n")
    (TRACING / "events/kprobes/breakpoint/enable").write_text("1")


@pytest.mark.guest
def test_a_leak_among_quiet_processes_is_explained_after_the_oom_kill(lab):
    def log():
        return lab.run("journalctl", "--unit=allocbpf", "--output=cat")

    def main_pid(unit):
        return int(lab.run("systemctl", "show", "--value", "--property=MainPID", unit))

    install(lab)
    record_breakpoints(lab)
    lab.start("sh", "-c", f"for each in $(seq 100); do {BUILT / 'tenant'} & done; wait").expect("ready", 100)
    assert lab.start("systemctl", "start", "allocbpf").wait() == 0, log()
    lab.run("systemd-run", "--unit=shop", "--property=MemoryMax=48M", "--uid=nobody",
            shutil.copy(BUILT / "tenant", "/usr/local/bin/shopd"), "l")
    daemon, leaker = main_pid("allocbpf"), main_pid("shop")

    state = Path("/var/lib/allocbpf")
    wait_until(lambda: list(state.glob("*.allocbpf")), "saved profile", pause=0.5)
    lab.run("systemctl", "reload", "allocbpf")
    assert Path("/run/allocbpf/http.sock").stat().st_mode & 0o777 == 0o600
    lab.run("systemctl", "stop", "allocbpf")
    said = log()
    print(said)
    [path] = state.glob("*-oom-*")
    process = read_profile(lab, path)
    assert path.name.endswith(f"-oom-shopd-{leaker}.allocbpf") and process["ended"]["reason"] == "oom"
    assert "leak_a_block" in functions(process["heap"]["stacks"][0])
    assert_whole(process["heap"], "leak_a_block", "main")
    assert f"pid {leaker} shopd (shop.service) was killed by the OOM killer: saved {path}" in said
    assert int(re.search(r"watching (\d+) processes", said)[1]) > 100
    assert "allocbpf: reloaded" in said and "Deactivated successfully" in said
    # The daemon probes itself once, to learn what a probe costs.
    assert set(map(int, re.findall(r"owner=(\d+)", (TRACING / "trace").read_text()))) - {daemon} == {leaker}
