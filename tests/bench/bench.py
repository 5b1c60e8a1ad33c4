"""usage: sudo make bench [BENCH='heap fast time pages scale']

Prints the tables of docs/performance.md. Tools take turns within one run, and the best of their
rounds counts, so the ratios hold on a noisy machine where the times themselves do not.
"""

import os
import re
import signal
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fast
from measuring import LOAD, PERL, cpu_of, harness, new_lab, procfs

JAVA = harness.BUILT / "java"
PAIRS = 500_000
JNI = ("/usr/lib/jvm/java-17-openjdk-amd64/bin/java", "-cp", JAVA, "Scenes", JAVA / "native.so", "churn",
       PAIRS)
ROUNDS = 3
TOOLS = ("untraced", "floor", "allocbpf", "allocbpf --unwind fp", "bcc memleak", "heaptrack")


@dataclass
class Result:
    seconds: float
    own_cpu: float = 0
    own_memory: int = 0
    estimate: float = 0


def seconds_of(target: Any) -> float:
    target.expect("done")
    return float(re.findall(r"^seconds (\S+)", target.out, re.M)[0])


def start_memleak(lab: Any, pid: int) -> Any:
    """bcc compiles against kernel headers. For uprobes, any kernel's will do."""
    specific = max(Path("/usr/src").glob("linux-headers-*-amd64"))
    (lab.folder / "headers").mkdir()
    for part in (str(specific).replace("-amd64", "-common"), specific):
        lab.run("cp", "-rsn", f"{part}/.", "headers")
    memleak = lab.start(sys.executable, Path(__file__).with_name("memleak.py"), "-p", pid, 3600, env={
        "PYTHONUNBUFFERED": "1", "BCC_KERNEL_SOURCE": str(lab.folder / "headers")})
    memleak.expect("Attaching")
    time.sleep(2)  # it says so before it has
    if memleak.popen.poll() is not None:
        sys.exit(f"bench: memleak did not attach:\n{memleak.err}")
    return memleak


def start_tool(lab: Any, tool: str, pid: int) -> Any:
    if tool == "floor":
        floor = lab.start(harness.ROOT / "build/tests/bench/floor", pid)
        floor.expect("floor: tracing", stream="err")
        return floor
    if tool == "bcc memleak":
        return start_memleak(lab, pid)
    return lab.attach(pid, *tool.split()[1:]) if tool.startswith("allocbpf") else None


def measure(tool: str, command: tuple[Any, ...]) -> Result:
    with new_lab() as lab:
        target = lab.start(*(("heaptrack", "-o", "trace") if tool == "heaptrack" else ()), *command)
        target.expect("ready")
        profiler = start_tool(lab, tool, target.pid)
        helpers = [profiler.pid] if profiler else [
            pid for pid in procfs.children_of(target.pid)
            if Path(f"/proc/{pid}/comm").read_text().strip() not in ("load", "perl", "java")]
        before = sum(cpu_of(pid) for pid in helpers)
        target.send()
        result = Result(seconds_of(target), sum(cpu_of(pid) for pid in helpers) - before,
                        sum(procfs.memory_of(pid) for pid in helpers))
        if tool.startswith("allocbpf"):
            process = profiler.final()["processes"][0]
            if process["accuracy"] != "exact" or process["heap"]["total_count"] < PAIRS:
                sys.exit(f"{tool} did not do its work: {process['lost']}")
            result.estimate = process["probe_seconds"]
        return result


def heap() -> None:
    for name, command in (("churn", (LOAD, "churn", PAIRS)), ("Perl", PERL), ("JNI", JNI)):
        rounds = [{tool: measure(tool, command) for tool in TOOLS} for _ in range(ROUNDS)]
        best = {tool: min((one[tool] for one in rounds), key=lambda result: result.seconds)
                for tool in TOOLS}
        added = {tool: best[tool].seconds - best["untraced"].seconds for tool in TOOLS}
        print(f"\n| {name} | Time | Slowdown | Added, in floors | Own CPU | Own memory |")
        print("|---|--:|--:|--:|--:|--:|")
        for tool, result in best.items():
            own = (f"{result.own_cpu:.2f} s | {result.own_memory >> 20} MiB"
                   if tool not in ("untraced", "floor") else " | ")
            print(f"| {tool} | {result.seconds:.3f} s | {result.seconds / best['untraced'].seconds:.1f}× "
                  f"| {added[tool] / added['floor']:.2f} | {own} |")
        print(f"\nmemleak adds {added['bcc memleak'] / added['allocbpf']:.2f} times what allocbpf adds; "
              f"allocbpf put its own cost at {best['allocbpf'].estimate / added['allocbpf']:.0%} "
              "of what was measured")


def twins_ratio() -> float:
    """Both run at once on one core, so the machine's noise meets them alike."""
    with new_lab() as lab:
        bare, traced = (lab.target("/usr/bin/taskset", "-c", "0", *PERL) for _ in range(2))
        lab.attach(traced.pid, "--view", "pages")
        bare.send()
        traced.send()
        return seconds_of(traced) / seconds_of(bare)


def system_call_nanoseconds(traced: bool) -> float:
    count = 2_000_000
    with new_lab() as lab:
        bystander = lab.target(LOAD, "system-calls", count)
        if traced:
            lab.attach(lab.target(LOAD, "churn").pid, "--view", "pages")
        bystander.send()
        return seconds_of(bystander) / count * 1e9


def pages() -> None:
    print(f"\n--view pages on Perl: {statistics.median(twins_ratio() for _ in range(21)) - 1:+.1%}")
    rounds = [(system_call_nanoseconds(False), system_call_nanoseconds(True)) for _ in range(7)]
    bare, traced = (min(times) for times in zip(*rounds))
    print(f"another process's system call: {bare:.0f} ns, {traced - bare:+.0f} ns while tracing")
    for scene in (("vast",), ("many", 60000)):
        with new_lab() as lab:
            target = lab.target("pages", *scene)
            profiler = lab.attach(target.pid, "--view", "pages")
            target.play()
            start = time.monotonic()
            profiler.signal(signal.SIGUSR1)
            profiler.expect("{")
            print(f"a report on {' '.join(map(str, scene))}: {time.monotonic() - start:.2f} s")


def share_by_perf() -> float:
    """Of all samples, those in the functions of glibc's malloc.c."""
    with new_lab() as lab:
        lab.run("sh", "-c", 'perf record -q -o perf.data -e cpu-clock -F 10000 "$@" </dev/null', "-", *PERL)
        samples = lab.run("perf", "script", "-i", "perf.data", "-F", "ip,sym,dso").splitlines()
        inside = re.compile(r"(alloc|free|unlink_chunk|tcache).*libc\.so")
        return sum(bool(inside.search(sample)) for sample in samples) / len(samples)


def share_by_allocbpf(*flags: str) -> float:
    with new_lab() as lab:
        return float(lab.trace(lab.target(*PERL), "--time", *flags)["heap"]["time_share"])


def time_share() -> None:
    rounds = [(share_by_perf(), share_by_allocbpf(), share_by_allocbpf("--fast")) for _ in range(5)]
    by_perf, exact, gated = (statistics.median(shares) for shares in zip(*rounds))
    print(f"\nthe allocator's share of Perl: perf {by_perf:.1%}, --time {exact:.1%}, with --fast {gated:.1%}")


def start_and_stop(backend: str) -> tuple[float, float, int]:
    with new_lab() as lab:
        target = lab.target(LOAD, "churn", 1000)
        start = time.monotonic()
        profiler = lab.attach(target.pid, env={"ALLOCBPF_UPROBES": backend})
        attached = time.monotonic()
        memory = procfs.MemoryWatch(profiler)
        target.play()
        stop = time.monotonic()
        profiler.signal(signal.SIGINT)
        os.waitid(os.P_PID, profiler.pid, os.WEXITED | os.WNOWAIT)
        return attached - start, time.monotonic() - stop, memory.peak


def scale() -> None:
    print()
    for backend in ("usual", "perf"):
        starts, stops, peaks = zip(*(start_and_stop(backend) for _ in range(5)))
        print(f"{backend} uprobes: tracing after {statistics.median(starts):.2f} s, ended "
              f"{statistics.median(stops):.2f} s after SIGINT, at most {max(peaks) >> 20} MiB")
    for pairs in (PAIRS, 10 * PAIRS):
        result = min((measure("allocbpf", (LOAD, "churn", pairs)) for _ in range(ROUNDS)),
                     key=lambda one: one.seconds)
        print(f"{pairs:,} pairs: {result.seconds:.2f} s, own CPU {result.own_cpu:.2f} s, "
              f"{result.own_memory / (1 << 20):.1f} MiB")


def main() -> None:
    parts = {"heap": heap, "fast": fast.table, "time": time_share, "pages": pages, "scale": scale}
    if os.geteuid() or not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    if not Path("/usr/sbin/memleak-bpfcc").exists() or not Path("/usr/bin/heaptrack").exists():
        sys.exit("bench: the other tools are missing; run: sudo scripts/install-packages bench")
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
