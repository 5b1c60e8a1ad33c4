"""What the daemon costs among 1,000 processes, and whether that stays flat under churn.

usage: sudo make bench-daemon [BENCH=MINUTES]

It watches only the processes that are started here, by a name of their own. The configuration is
otherwise the default one.
"""

import contextlib
import os
import re
import statistics
import sys
import tempfile
import threading
import time
import urllib.request
from pathlib import Path

from harness import ALLOCBPF, MIB, ROOT, Lab
from procfs import children_of, memory_of

IDLE_PROCESSES = 1000
IDLE_SECONDS = 60
SCRAPE_SECONDS = 10
MAX_MEMORY = 256 * MIB


def cpu_seconds(pid):
    """Of the process and its helpers, those that have ended too."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (sum(int(ticks) for ticks in fields[11:15]) / os.sysconf("SC_CLK_TCK")
            + sum(cpu_seconds(child) for child in children_of(pid)))


def share_of_core(pid, work):
    cpu, began = cpu_seconds(pid), time.monotonic()
    result = work()
    return (cpu_seconds(pid) - cpu) / (time.monotonic() - began), result


def follow_peak(process, peaks):
    """Adding up the maps means reading every descriptor, so that is done only once."""
    def anonymous(pid):
        with contextlib.suppress(OSError, TypeError):
            status = Path(f"/proc/{pid}/status").read_text()
            return ((int(re.search(r"RssAnon:\s+(\d+)", status)[1]) << 10)
                    + sum(anonymous(child) for child in children_of(pid)))
        return 0

    maps = memory_of(process.pid) - anonymous(process.pid)
    while process.popen.returncode is None:
        peaks[0] = max(peaks[0], maps + anonymous(process.pid))
        time.sleep(0.05)


def get(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
        return answer.read()


def live_through_a_minute(pid, url):
    """Under a scraper and a collector. The short-lived come and go between two looks for new
    processes, so the fewest descriptors are those that the daemon keeps."""
    memory, descriptors, watched = [], [], []
    for _ in range(60 // SCRAPE_SECONDS):
        for _ in range(2 * SCRAPE_SECONDS):
            time.sleep(0.5 - time.monotonic() % 0.5)
            descriptors.append(len(os.listdir(f"/proc/{pid}/fd")))
        states = re.findall(rb"(?m)^allocbpf_heap_probes\S+ (\d+)", get(url + "/metrics"))
        watched.append(sum(map(int, states)))
        memory.append(memory_of(pid))
    get(url + "/debug/pprof/heap")
    return statistics.median(memory), min(descriptors), max(descriptors), min(watched)


def measure(lab, minutes):
    name = f"crowd{os.getpid()}"
    (lab.folder / name).symlink_to(ROOT / "build/tests/daemon/crowd")
    crowd = lab.start(lab.folder / name, IDLE_PROCESSES)
    crowd.expect("ready")
    daemon = lab.start(ALLOCBPF, "daemon", "--config", "/dev/null", "--comm", name,
                       "--state-dir", "state", "--listen", "127.0.0.1:0")
    daemon.expect("allocbpf: watching", stream="err")
    url = "http://" + re.search(r"HTTP: (\S+)", daemon.err)[1]
    time.sleep(SCRAPE_SECONDS)
    idle, _ = share_of_core(daemon.pid, lambda: time.sleep(IDLE_SECONDS))
    print(f"{daemon.err}idle: {idle:.2%} of a core, {memory_of(daemon.pid) / MIB:.1f} MiB")

    crowd.send()
    peaks = [0]
    threading.Thread(target=follow_peak, args=(daemon, peaks), daemon=True).start()
    rows = []
    print("minute    MiB  descriptors  of a core", flush=True)
    for minute in range(1, minutes + 1):
        share, row = share_of_core(daemon.pid, lambda: live_through_a_minute(daemon.pid, url))
        rows.append(row)
        print(f"{minute:6} {row[0] / MIB:6.1f} {row[1]:7}-{row[2]} {share:10.2%}", flush=True)
    losses = re.findall(r'lost_total\{reason="(\w+)"\} ([1-9]\d*)', get(url + "/metrics").decode())
    print(f"peak: {peaks[0] / MIB:.1f} MiB; lost: {dict(losses) or 'nothing'}")
    print("saved:", len(list((lab.folder / "state").iterdir())), "profiles")
    daemon.interrupt()

    # The first quarter is for warming up.
    quarter = max(len(rows) // 4, 1)
    early, late = ([statistics.median(column) for column in zip(*part)]
                   for part in (rows[quarter:2 * quarter], rows[-quarter:]))
    return {
        "all are watched": min(row[3] for row in rows) >= IDLE_PROCESSES,
        "under 1% of a core when idle": idle < 0.01,
        "within --max-memory": peaks[0] <= MAX_MEMORY,
        "memory is flat, within 1 MiB": late[0] - early[0] <= MIB,
        "descriptors are flat": late[1] <= early[1],
    }


def main():
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(Path(folder))
        try:
            verdicts = measure(lab, max(int(sys.argv[1]), 2) if sys.argv[1:] else 20)
        finally:
            lab.close()
    for claim, holds in verdicts.items():
        print("ok  " if holds else "FAIL", claim)
    return not all(verdicts.values())


if __name__ == "__main__":
    sys.exit(main())
