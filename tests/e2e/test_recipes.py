"""Each recipe in the manual gives the answer that its page promises.

A test takes one output for each command of its page, so a new command fails it until it has an answer."""

import contextlib
import re
import signal

import pytest
from daemons import Daemon, start_tenant
from harness import ALLOCBPF, BUILT, ROOT, Lab, own_name, parse_json
from recipes import PAGES, commands_of, first_row, follow

LEAKING_LINE = r"remember_session +leaky.c:20\n"
COMMAND = f"{BUILT}/heap leak 1000"


@pytest.fixture
def leaky(lab, monkeypatch):
    monkeypatch.setenv("NOW", "1")
    return lab.start(ROOT / "build/examples/leaky")


def assert_finds_the_leak(*texts):
    for text in texts:
        assert re.search(LEAKING_LINE, first_row(text)), text


def test_every_page_with_commands_has_its_test():
    assert not [page for page in PAGES if commands_of(page) and f"test_{page.stem.lower()}" not in globals()]


def test_readme(lab, leaky):
    every, pages, fast, command, kept, _ = follow(lab, "README.md", {
        "PID": leaky.pid, "COMMAND": COMMAND, "--fast": "--fast --sample=16K"}, seconds=1)
    assert_finds_the_leak(every, fast, kept)
    assert "no uprobes" in pages and "remember_session" in first_row(pages, "PAGES")
    assert "exited with status 0" in command and "1,000 blocks, none freed" in first_row(command)
    assert "remember_session" in (lab.folder / "run.html").read_text()


def test_leaks(lab):
    tenant = lab.target(lab.compile("recipe.c"))
    operation = f"kill -USR1 {tenant.pid}; until grep -q done {tenant.out_path}; do command sleep 0.05; done"
    _, _, found, _, _, _, change = follow(lab, "docs/leaks.md", {
        "PID(.*) -d 10m": f"{tenant.pid} -i 0.2 -w run.allocbpf", "OPERATION": operation,
        "allocbpf -p(?=.*/dev/null)": f"{ALLOCBPF} -p"}, seconds=4)
    assert_finds_the_leak(found)
    assert re.search(r"none freed .* growing\n", first_row(found))
    assert re.match(r" #1 +\+50.0 MiB .*\n +import_orders ", first_row(change))
    assert re.search(r"\nRSS .*\+50\.\d MiB", change)


def test_answers(lab, leaky):
    lab.attach(leaky.pid, "-d", "0.5", "-w", "run.allocbpf").wait()
    per_call, tree = follow(lab, "docs/answers.md", {"PID": leaky.pid}, seconds=1)
    calls = re.search(r"\n +([\d.]+) allocations and 2.1 KiB per call of handle_request", per_call)
    assert round(float(calls[1])) == 4 and "of the CPU time is spent in the allocator" in per_call
    assert re.search(rf" 9\d% ├ {LEAKING_LINE}", tree)


def test_java(lab):
    _, _, text = follow(lab, "docs/java.md", {"-d 10": "", r"sudo": "command sleep 1;"}, seconds=5)
    row = first_row(text)
    assert re.search(r"none freed .* growing\n", row)
    assert re.search(r"prepareStatement .*\n +Orders.count +Orders.java:8 ", row)


def test_rss(lab, leaky):
    pages, both, _ = follow(lab, "docs/rss.md", {"PID": leaky.pid, "COMMAND": COMMAND}, seconds=1)
    assert "extended the allocator's heap" in first_row(pages, "PAGES")
    assert re.search(r"\nRSS .* heap \+[\d.]+ [KM]iB", both)
    assert_finds_the_leak(both)
    assert "[mapped by exec]" in (lab.folder / "out.massif").read_text()


def test_oom(lab):
    """The kill is a plain SIGKILL here. test_life.py has the kernel's own, in a guest."""
    tenant = lab.target(lab.compile("recipe.c"))
    kill = (f"2>said & until grep -q tracing said; do command sleep 0.05; done; kill -USR1 {tenant.pid}; "
            f"until grep -q done {tenant.out_path}; do command sleep 0.05; done; kill -9 {tenant.pid}; wait")
    _, text = follow(lab, "docs/oom.md", {
        "PID": tenant.pid, "-w shopd.allocbpf": f"-w shopd.allocbpf {kill}"}, seconds=60)
    assert tenant.wait() == -signal.SIGKILL
    assert "killed by SIGKILL; this is what it held then" in text and "import_orders" in first_row(text)


def test_production(lab, leaky):
    check, pages, exact, fast = follow(lab, "docs/production.md", {
        "PID": leaky.pid, "--fast": "--fast --sample=16K"}, seconds=1)
    assert "glibc malloc" in check and "no uprobes" in pages and "allocator" in first_row(pages, "PAGES")
    assert "\nexact" in exact and "through a gate" in fast
    assert_finds_the_leak(exact, fast, lab.run(ALLOCBPF, "report", "shopd.allocbpf"))


def test_memleak(lab, leaky):
    older, listed = follow(lab, "docs/memleak.md", {"PID": leaky.pid, "COMMAND": COMMAND}, seconds=1.5)
    assert_finds_the_leak(older)
    heap = older.rpartition("\nHEAP")[2].partition("\nPAGES")[0]
    assert "strdup" not in heap, "-z leaves out the small blocks"
    assert re.search(r"addr = 0x[0-9a-f]+ size = \d+\n", first_row(listed))


def test_troubleshooting(lab, leaky):
    [check] = follow(lab, "docs/troubleshooting.md", {"PID": leaky.pid})
    assert f"pid {leaky.pid}" in check and "glibc malloc" in check


def test_formats(lab, leaky):
    for name, count in [("monday", 10), ("friday", 20)]:
        lab.run(ALLOCBPF, "-w", f"{name}.allocbpf", "--", BUILT / "heap", "leak", count)
    live, _, top, served, _, _, _, massif = follow(lab, "docs/formats.md", {
        "4121": leaky.pid, r"\./shopd": COMMAND, "-http=localhost:8080": "-top"})
    assert_finds_the_leak(live)
    assert "Type: inuse_space" in top and "Type: alloc_space" in served
    assert all(re.search(r"cum%\n.* remember_session\n", text) for text in (top, served))
    assert all("remember_session" in (lab.folder / name).read_text() for name in ("shopd.html", "live.svg"))
    assert re.search(r"<title>from_malloc \(.*\+50.00%\)", (lab.folder / "change.svg").read_text())
    assert "mapped by exec" in massif and re.search(r"(?m)^->\d\d\.\d\d% ", massif)


def test_daemon(lab, tmp_path_factory):
    """test_daemon_systemd.py enables the unit."""
    name, elsewhere = own_name(), Lab(tmp_path_factory.mktemp("other"))
    tenant = start_tenant(lab, name, "l")
    with contextlib.closing(elsewhere):
        by_socket = Daemon(elsewhere, [name], "max-probed = 0", listen="unix:http.sock")
        by_port = Daemon(lab, [name], f"[rule]\ncomm = {name}\nheap = always\n")
        by_socket.wait_for(tenant)
        by_port.wait_for(tenant, lambda entry: entry["heap_live_bytes"])
        listing, top = follow(lab, "docs/daemon.md", {
            "/run/allocbpf": elsewhere.folder, "127.0.0.1:9464": by_port.address, "4121": tenant.pid,
            "go tool pprof": "PPROF_TMPDIR=. NO_PROXY=127.0.0.1 go tool pprof -top",
            "curl": "curl --noproxy localhost"})
    assert [process["pid"] for process in parse_json(listing)["processes"]] == [tenant.pid]
    assert re.search(r"cum%\n.* leak_a_block\n", top)
