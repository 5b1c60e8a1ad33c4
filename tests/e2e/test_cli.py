"""The command line, and the reports as people read them."""

import fcntl
import json
import os
import pty
import re
import select
import shutil
import signal
import tempfile
import time
from pathlib import Path

import pytest
from harness import ALLOCBPF, BUILT, PAGE, ROOT, wait_until, with_tmpfs
from views import live


def assert_refused(run, status, *words):
    assert run.wait() == status and run.out == ""
    cause, remedy = run.err.splitlines()
    assert cause.startswith("allocbpf: ") and remedy.strip()
    assert all(word in run.err for word in words), run.err


@pytest.mark.parametrize("arguments, words", [
    ("-p x", ("'x'", "pgrep")), ("-p 1 -i soon", ("'soon'", "500ms")),
    ("-p 1 -z 1X", ("'1X'", "64K")), ("-p 1 --max-memory 1M", ("too small", "32M")),
    ("-p 1 --inter 5", ("--interval",)), ("-p 1 --slow", ("unknown", "--slow")),
    ("-p 1 --sample 4096", ("--sample=4096",)), ("-p 1 -w out.prof", ("'out.prof'", ".allocbpf")),
    ("-p 1 --diff x", ("saved profile",)), ("report", ("report FILE",)), ("report -z 1 x", ("--min-size",)),
    ("report -o 1 x", ("--older",)), ("-p 1 --view pages --fast", ("--fast", "--view pages")),
    ("-p 1 --filter (", ("grep -E",)), ("-p 1 --threshold much", ("percentage",)),
    ("-p 1 --sort age", ("'age'", "live")), ("-p 1 --percpu", ("kernel memory",)),
    ("-p 1 -- true", ("both",)), ("--user nobody-at-all -- true", ("no user",)),
    ("-p 1 --debug-dir /nowhere", ("directory",)), ("-p", ("needs a value",)),
    ("--comm a,b", ("one name", "Repeat")), ("check --format json", ("--format", "not for check")),
    ("check 7", ("check -p PID",)), ("check -- true", ("check -p PID",)), ("restore", ("restore -p PID",)),
    ("restore -p 1 --all", ("--all", "not for restore"))])
def test_wrong_usage(lab, arguments, words):
    assert_refused(lab.start(ALLOCBPF, *arguments.replace("-p 1", "-p 4194999").split()), 2, *words)


def test_no_target(lab):
    run = lab.start(ALLOCBPF)
    assert run.wait() == 2 and run.err.startswith("usage:")


def test_a_second_pid_is_not_an_interval(lab):
    first, second = lab.target("heap", "leak"), lab.target("heap", "leak")
    assert second.pid > 300
    assert_refused(lab.start(ALLOCBPF, "-p", first.pid, second.pid), 2, f"{first.pid},{second.pid}")


def test_no_such_process(lab):
    assert_refused(lab.start(ALLOCBPF, "-p", 4194999), 1, "no process 4194999")


@pytest.mark.core
@pytest.mark.guest
def test_a_kernel_thread(lab):
    assert_refused(lab.start(ALLOCBPF, "-p", 2), 1, "kernel thread")


def test_no_privileges(lab):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        as_nobody = ("setpriv", "--reuid=65534", shutil.copy(ALLOCBPF, folder))
        assert_refused(lab.start(*as_nobody, "-p", lab.target("heap", "leak").pid), 1, "sudo")
        assert_refused(lab.start(*as_nobody, "--", "true"), 125, "sudo")
        check = lab.start(*as_nobody, "check")
        assert check.wait() == 1 and re.search(r"FAIL .*root.*\n.*sudo", check.out)


def test_no_btf(lab):
    hide = with_tmpfs("/sys/kernel/btf")
    assert_refused(lab.start(*hide, ALLOCBPF, "-p", lab.target("heap", "leak").pid), 1,
                   "CONFIG_DEBUG_INFO_BTF")


@pytest.mark.core(usually="neither")
def test_a_refused_program_is_our_fault_unless_the_kernel_is_old(lab):
    """In a copy of allocbpf, each `r0 = 0; exit` writes to the frame pointer instead."""
    ending = bytes.fromhex("0000 00000000 9500 0000 00000000")
    broken = lab.folder / "broken"
    broken.write_bytes(ALLOCBPF.read_bytes().replace(b"\xb7\x00" + ending, b"\xb7\x0a" + ending))
    broken.chmod(0o755)
    pid = lab.target("heap", "leak").pid
    run = lab.start(broken, "-p", pid)
    assert_refused(run, 1, "frame pointer is read only", "a bug in allocbpf")
    assert "Linux" not in run.err
    assert_refused(lab.start("setarch", "--uname-2.6", broken, "-p", pid), 1, "needs Linux 6.1", "is 2.6")


def test_check(lab):
    out = lab.run(ALLOCBPF, "check", "-p", lab.target("operators", "all").pid)
    assert "uprobes work" in out and "glibc malloc, in " in out and "FAIL" not in out
    assert re.search(r"no lines.*\n +.*libstdc\+\+", out)


def test_check_lists_many_files_on_lines_that_fit(lab):
    (lab.folder / "empty.c").write_text("void nothing(void) {}")
    library = lab.compile(str(lab.folder / "empty.c"), "-shared", "-s")
    copies = [shutil.copy(library, lab.folder / f"libwithout-lines-{number}.so") for number in range(12)]
    target = lab.target("heap", "leak", env={"LD_PRELOAD": " ".join(map(str, copies))})
    lines = [line for line in lab.run(ALLOCBPF, "check", "-p", target.pid).splitlines() if "libwith" in line]
    assert {copy.name for copy in copies} <= set(" ".join(lines).split()) and max(map(len, lines)) <= 80


def test_per_tells_a_wrong_name_from_a_stripped_program(lab):
    def warning(program, name):
        return lab.attach(lab.target(program, "events", 5).pid, "--per", name).err

    stripped = lab.compile("answers.c", "-s")
    assert re.search(r"no function 'handle'.*\n.*nm -C .*/answers", warning("answers", "handle"))
    assert f"{stripped} is stripped" in warning(stripped, "handle_event")
    for name, is_missing in ("handle", True), ("handle_event", False):
        text = lab.run(ALLOCBPF, "--per", name, "--", BUILT / "answers", "events", 0, env={"NOW": "1"})
        assert ("--per found no function" in text) == is_missing


def test_version(lab):
    assert re.fullmatch(r"allocbpf \d+\.\d+\.\d+\n", lab.run(ALLOCBPF, "--version"))


def test_interval_and_count(lab):
    profiler = lab.attach(lab.target("heap", "leak").pid, "0.5", "3", "-C", "-F")
    assert profiler.wait() == 0
    assert [report["final"] for report in profiler.reports()] == [False, False, True]


def test_signals(lab):
    profiler = lab.attach(lab.target("heap", "leak").pid)
    profiler.report_now()
    profiler.signal(signal.SIGTERM)
    assert profiler.wait() == 0
    assert [report["final"] for report in profiler.reports()] == [False, True]


def test_a_hangup_gives_the_final_report_except_under_nohup(lab):
    target = lab.target("heap", "leak")
    plain, detached = lab.attach(target.pid), lab.attach(target.pid, under=("nohup",))
    plain.signal(signal.SIGHUP)
    assert plain.final(interrupt=False)
    detached.signal(signal.SIGHUP)
    detached.report_now()
    detached.interrupt()
    assert [report["final"] for report in detached.reports()] == [False, True]


def full_pipe():
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, PAGE)
    os.write(writer, b"\n" * PAGE)
    return open(reader, "rb"), open(writer, "wb")


def test_a_stalled_reader_holds_up_no_file_and_then_gets_whole_reports(lab):
    def saved():
        return json.loads(file.read_text()) if file.exists() else {}

    def has_the_leak(report):
        return report and live(report["processes"][0]["heap"], "from_malloc")[1] == 3000

    target, file = lab.target("heap", "leak", 3000), lab.folder / "latest.json"
    reader, writer = full_pipe()
    with reader:
        with writer:
            profiler = lab.attach(target.pid, "-w", file, stdout=writer)
        profiler.signal(signal.SIGUSR1)
        wait_until(saved, "first file")
        target.play()
        profiler.signal(signal.SIGUSR1)
        wait_until(lambda: has_the_leak(saved()), "second file")
        reports = (json.loads(line) for line in reader if line.strip())
        assert not has_the_leak(next(reports)) and has_the_leak(next(reports))
        profiler.signal(signal.SIGINT)
        assert [report["final"] for report in reports] == [True] and profiler.wait() == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_later_interrupt_ends_the_wait_for_a_stalled_reader(lab, number):
    def has_given_up():
        profiler.signal(number)
        return profiler.popen.poll() is not None

    reader, writer = full_pipe()
    with reader, writer:
        profiler = lab.attach(lab.target("heap", "leak").pid, stdout=writer)
        began = time.monotonic()
        wait_until(has_given_up, "exit")
        assert time.monotonic() - began >= 1, "one Ctrl-C can arrive twice"
        assert profiler.wait() == 128 + number


def test_a_message_that_found_no_room_comes_later(lab):
    target = lab.target("heap", "leak")
    reader, writer = full_pipe()
    with reader, writer:
        profiler = lab.start("sh", "-c", 'exec "$@" 2>&1 >/dev/null', "-", ALLOCBPF, "-p", target.pid,
                             "-i", "0.05", "-w", "latest.json", stdout=writer)
        wait_until((lab.folder / "latest.json").exists, "report")
        reader.read(PAGE)
        wait_until(lambda: select.select([reader], [], [], 0)[0], "message")
        assert reader.readline().startswith(b"allocbpf: tracing")
        profiler.interrupt()


def test_verbose(lab):
    profiler = lab.attach(lab.target("heap", "leak").pid, "-v")
    assert "libbpf:" in profiler.err and "verification time" in profiler.err


def test_the_text_report(lab):
    text = lab.text(lab.target("operators", "all"))
    assert re.search(r"#1 +3\.0 MiB 100% +1 block, none freed .*\n +operator new .*\n"
                     r" +store::array +operators\.cpp:\d+\n", text)
    assert "store::inlined_maker<…>" in text and "_start" not in text and "\033" not in text
    assert re.search(r"^RSS .* → .*: heap .*, unexplained ", text, re.M)
    assert re.search(r"^exact · 100% of bytes have whole stacks · probes cost .* · allocbpf uses",
                     text, re.M)


def test_folding_and_full(lab):
    folded = lab.text(lab.target("stacks", "all"), "-T", "0")
    full = lab.text(lab.target("stacks", "all"), "-T", "0", "--full")
    assert "299 more calls of itself" in folded and folded.count("recurse") < 20
    assert full.count("recurse") > 1000 and "_start" in full
    assert "[cut: too deep]" in folded and "[cut: too deep]" in full


@pytest.mark.parametrize("scene, reason", [
    (("leak", 0), "nothing was allocated"), (("churn", 5), "every block was freed")])
def test_an_empty_report_says_why(lab, scene, reason):
    assert reason in lab.text(lab.target("heap", *scene))


def test_awkward_names_stay_text(lab):
    assert re.search(r'a\\x1b\[31m"\\xff\\x0ab.*thread t\\x1b\];\\xc2\\x9b',
                     lab.text(lab.target("stacks", "names")), re.S)
    process = lab.trace(lab.target("stacks", "names"))
    assert process["name"] == 'a\\x1b[31m"\\xff\\x0ab'


@pytest.mark.parametrize("no_colour, coloured", [("", True), ("1", False)])
def test_colour_on_a_terminal(lab, no_colour, coloured):
    screen, terminal = pty.openpty()
    profiler = lab.attach(lab.target("heap", "leak").pid, "-d", "0.1", base=(), stdout=terminal,
                          env={"NO_COLOR": no_colour, "TERM": "xterm"})
    assert profiler.wait() == 0
    assert (b"\033[1m" in os.read(screen, 4096)) == coloured
    os.close(screen)
    os.close(terminal)


def test_quickstart(lab):
    out = lab.run(Path(ROOT, "scripts/quickstart"))
    assert re.search(r"#1 .*none freed.*\n +remember_session +leaky\.c:\d+\n +handle_request", out)
