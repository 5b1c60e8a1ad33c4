"""What --fast adds to a process's CPU time, beside the tools that must be there from its start.

A traced and an untraced twin run at once on one core, so the machine's noise meets them alike.
"""

import os
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from measuring import LOAD, PERL, cpu_of, harness, new_lab, procfs

ROUNDS = int(os.environ.get("ROUNDS", "9"))
JEMALLOC = {"LD_PRELOAD": "libjemalloc.so.2"}
SQL = """create table t(id integer primary key, name text, score real);
    with recursive n(i) as (select 1 union all select i + 1 from n where i < 200000)
    insert into t select i, printf('name%d', i * 7919 % 200000), i % 977 from n;
    create index by_name on t(name);
    select count(*) from (select group_concat(upper(name) || score) from t group by id % 50000);
.print done
"""


@dataclass
class Tool:
    name: str
    env: dict[str, str]  # of both twins
    own_env: dict[str, str]
    wrapper: tuple[str, ...] = ()
    attaches: bool = False


@dataclass
class Load:
    name: str
    command: Callable[[str], tuple[Any, ...]]  # from the name of the twin
    ready: Callable[[Any], None]
    work: Callable[[Any, dict[str, Any]], None]
    prepare: Callable[[dict[str, Any]], None] = lambda twins: None  # once it is traced


TOOLS = (
    Tool("--fast", {}, {}, attaches=True),
    Tool("--fast, on jemalloc", JEMALLOC, {}, attaches=True),
    Tool("jemalloc's sampler", JEMALLOC, {"MALLOC_CONF": "prof:true"}),
    Tool("heaptrack", {}, {}, wrapper=("heaptrack", "-o", "trace")),
)


def play(twins: dict[str, Any], line: str = "\n", until: str = "done") -> None:
    for twin in twins.values():
        twin.send(line)
    for twin in twins.values():
        twin.expect(until)


def says_ready(twin: Any) -> None:
    twin.expect("ready")


def answers(twin: Any) -> None:
    twin.send(".print ready\n")
    twin.expect("ready")


def listens(twin: Any) -> None:
    harness.wait_until(lambda: "ready to accept" in twin.out.lower(), "Redis")


def run_clients(lab: Any, twins: dict[str, Any]) -> None:
    clients = [lab.start("redis-benchmark", "-s", name, "-q", "-t", "set,get,lpush,lpop,hset",
                         "-P", 16, "-r", 100_000, "-n", 100_000) for name in twins]
    if any(client.wait() for client in clients):
        sys.exit("bench: redis-benchmark failed")


LOADS = (
    Load("churn", lambda _: (LOAD, "churn", 5_000_000), says_ready, lambda _, twins: play(twins)),
    Load("churn, 10 GiB live", lambda _: (LOAD, "hoard", 10), says_ready, lambda _, twins: play(twins),
         prepare=lambda twins: play(twins, until="hoarded")),
    Load("Perl", lambda _: PERL, says_ready, lambda _, twins: play(twins)),
    Load("sqlite3", lambda _: ("/usr/bin/sqlite3",), answers, lambda _, twins: play(twins, SQL)),
    Load("Redis", lambda name: ("/usr/bin/redis-server", "--port", 0, "--unixsocket", name, "--save", ""),
         listens, run_clients),
)


def worker_of(twin: Any, program: str) -> int:
    """Under heaptrack, it is a child."""
    return next(int(pid) for pid in (twin.pid, *procfs.children_of(twin.pid))
                if Path(f"/proc/{pid}/comm").read_text().strip() == Path(program).name)


def ratio(load: Load, tool: Tool) -> float:
    with new_lab() as lab:
        pinned = ("/usr/bin/taskset", "-c", 0)
        twins = {
            "bare": lab.start(*pinned, *load.command("bare"), env=tool.env),
            "traced": lab.start(*pinned, *tool.wrapper, *load.command("traced"),
                                env={**tool.env, **tool.own_env}),
        }
        for twin in twins.values():
            load.ready(twin)
        pids = [worker_of(twin, load.command(name)[0]) for name, twin in twins.items()]
        profiler = lab.attach(pids[1], "--fast") if tool.attaches else None
        load.prepare(twins)
        before = [cpu_of(pid) for pid in pids]
        load.work(lab, twins)
        bare, traced = (cpu_of(pid) - earlier for pid, earlier in zip(pids, before))
        process = profiler.final()["processes"][0] if profiler else None
        if process and (process["accuracy"] != "sampled" or not process["heap"]["total_count"]):
            sys.exit(f"{tool.name} did not do its work: {process['lost']}")
        return traced / bare


def table() -> None:
    print("\n| Added CPU time |", *(f"{tool.name} |" for tool in TOOLS))
    print("|---|" + "--:|" * len(TOOLS))
    for load in LOADS:
        # heaptrack is slow, and far above the noise.
        medians = (statistics.median(ratio(load, tool) for _ in range(1 if tool.wrapper else ROUNDS))
                   for tool in TOOLS)
        print(f"| {load.name} |", *(f"{median - 1:+.1%} |" for median in medians), flush=True)
