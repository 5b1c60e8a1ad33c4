"""Whether the daemon, with its default times and sizes, explains a kill for want of memory.

Each scene has a name and a cgroup of its own. They share one daemon, as it is slow to start in a guest.
"""

import re
import signal
from pathlib import Path

import pytest
from daemons import Daemon, read_profile
from harness import ALLOCBPF, BUILT, MIB, Lab
from views import functions, live

pytestmark = pytest.mark.guest
CGROUPS = Path("/sys/fs/cgroup")
NAMES = ["quick", "batch", "swapper", "mapper", "brief", "pressed", "barred"]
OOM = "was killed by the OOM killer"


@pytest.fixture(scope="module", name="daemon")
def start_daemon(tmp_path_factory):
    own_lab = Lab(tmp_path_factory.mktemp("daemon"))
    (CGROUPS / "cgroup.subtree_control").write_text("+memory")
    daemon = Daemon(own_lab, NAMES, "[rule]\ncomm = barred\nheap = never\n", base="")
    yield daemon
    print(daemon.process.err)
    own_lab.close()


def start(lab, name, limit, *scene, swap=0, env=None):
    """The limit is on the cgroup above the process's own."""
    outer = CGROUPS / name
    (outer / "inner").mkdir(parents=True, exist_ok=True)
    (outer / "memory.max").write_text(str(limit * MIB))
    (outer / "memory.swap.max").write_text(str(swap * MIB))
    if not (lab.folder / name).exists():
        (lab.folder / name).symlink_to(BUILT / "doomed")
    return lab.start("sh", "-c", f'echo $$ >{outer}/inner/cgroup.procs; exec ./{name} "$@"', "-", *scene,
                     env={"NOW": "1"} if env is None else env)


def saved_path(daemon, target, event=OOM):
    assert target.wait() == -signal.SIGKILL
    return daemon.says(f"pid {target.pid} .* {event}: saved (.*)")[1]


def profile_after_oom(lab, daemon, target):
    process = read_profile(lab, saved_path(daemon, target))
    assert process["ended"]["reason"] == "oom"
    return process


def assert_blames_the_leak(process):
    assert "leak_a_record" in functions(process["heap"]["stacks"][0])


def deaths(daemon, cause):
    return daemon.metrics()[f'deaths_total{{cause="{cause}"}}']


def test_a_leak_that_kills_in_seconds_is_caught_and_its_next_life_is_traced_from_the_start(lab, daemon):
    first = start(lab, "quick", 24, "steady", 2)
    daemon.says(f"pid {first.pid} .* will reach its limit in about")
    daemon.says(f"pid {first.pid} .* is growing: tracing its heap")
    metrics = daemon.metrics()
    labels = '{process="quick",service="/quick/inner"}'
    assert metrics["growing_processes" + labels] == 1 and metrics["growth_bytes_per_second" + labels] > 0
    assert 0 < metrics["time_to_limit_seconds" + labels] < 600
    assert_blames_the_leak(profile_after_oom(lab, daemon, first))

    second = start(lab, "quick", 8, "steady", 8, env={})
    daemon.says(f"pid {second.pid} .* in its last life: tracing its heap")
    second.send()
    process = profile_after_oom(lab, daemon, second)
    assert_blames_the_leak(process)
    assert live(process["heap"], "leak_a_record")[0] > 4 * MIB


def test_a_leak_in_batches_is_caught_in_a_process_that_is_too_hot_to_probe_for_long(lab, daemon):
    target = start(lab, "batch", 24, "batches", 2)
    assert_blames_the_leak(profile_after_oom(lab, daemon, target))
    assert daemon.lines(f"pid {target.pid} .* is too hot")


def test_a_leak_into_swap_is_caught(lab, daemon):
    """Its RSS is at the limit before the daemon first looks."""
    lab.run("sh", "-c", "mkswap /dev/vda && swapon /dev/vda")
    try:
        target = start(lab, "swapper", 2, "steady", 2, swap=20)
        daemon.wait_for(target, lambda entry: entry["time_to_limit_seconds"] and entry["swap_bytes"] > MIB)
        assert_blames_the_leak(profile_after_oom(lab, daemon, target))
    finally:
        lab.close()
        lab.run("swapoff", "/dev/vda")


def test_a_new_process_that_maps_fast_is_watched_from_its_first_few_mebibytes(lab, daemon):
    process = profile_after_oom(lab, daemon, start(lab, "mapper", 96, "mappings", 11))
    share = live(process["pages"], "map_a_region")[0] / (96 * MIB)
    print(f"{share:.1%} of the limit has its stack")
    assert share > 0.9


def test_a_victim_that_was_never_watched_is_counted(lab, daemon):
    before = deaths(daemon, "oom")
    daemon.process.signal(signal.SIGSTOP)
    target = start(lab, "brief", 16, "once", 32)
    status = target.wait()
    daemon.process.signal(signal.SIGCONT)
    said = daemon.says(rf"pid {target.pid} brief \(/brief/inner\) {OOM} after .* it had ([\d.]+) MiB of")
    assert status == -signal.SIGKILL and 12 < float(said[1]) <= 16
    assert deaths(daemon, "oom") == before + 1


def test_a_profile_without_a_useful_stack_says_so(lab, daemon):
    target = start(lab, "barred", 16, "steady", 4)
    path = saved_path(daemon, target)
    daemon.says(f"pid {target.pid} .* has no stack there that explains its memory")
    text = lab.run(ALLOCBPF, "report", path)
    assert re.search("no stack in this profile explains .*: its heap was not traced", text)
    assert "use_scratch" not in text
    pages = read_profile(lab, path)["pages"]
    assert sum(stack["live_bytes"] for stack in pages["stacks"]) == pages["live_bytes"] > 8 * MIB


def test_a_sigkill_is_saved_if_memory_was_short(lab, daemon):
    """As systemd-oomd does it. One step is no growth, so the process is no suspect."""
    target = start(lab, "pressed", 32, "once", 29, env={})
    daemon.wait_for(target)
    target.play()
    daemon.wait_for(target, lambda entry: entry["anonymous_bytes"] >= 29 * MIB)
    (CGROUPS / "pressed/inner/cgroup.kill").write_text("1")
    process = read_profile(lab, saved_path(daemon, target, "was killed while memory was short"))
    assert live(process["pages"], "map_a_region")[0] == 29 * MIB
    assert not daemon.lines(f"pid {target.pid} .* has no stack")
    assert deaths(daemon, "pressure") == 1
