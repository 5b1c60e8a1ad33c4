"""Saved profiles: writing them whole, reading them anywhere, comparing them, refusing them."""

import gzip
import json
import os
import re
import shutil
import signal
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import ALLOCBPF, BUILT, ROOT, SOURCES, wait_until, with_tmpfs
from views import live

SAMPLES = ROOT / "tests/saved"
HEAD_BYTES = 16


def record(lab, name, *command, now="1"):
    lab.run(ALLOCBPF, "-i", "0", "-w", name, "--", *command, env={"NOW": now})
    return lab.folder / name


def differences(given, expected, path=""):
    """Where a value that is expected is not given. Later releases may add keys."""
    if isinstance(expected, dict) and isinstance(given, dict):
        for key, value in expected.items():
            yield from differences(given.get(key, "no such key"), value, f"{path}.{key}")
    elif isinstance(expected, list) and isinstance(given, list) and len(given) == len(expected):
        for index, pair in enumerate(zip(given, expected)):
            yield from differences(*pair, f"{path}[{index}]")
    elif type(given) is not type(expected) or given != expected:
        yield f"{path}: {given!s:.80} is not {expected!s:.80}"


@pytest.mark.parametrize("name", ["0.1.0-native", "0.1.0-sampled", "0.1.0-java", "0.1.0-several"])
def test_old_profiles_give_every_value_that_they_gave(lab, name):
    expected = json.loads(gzip.decompress((SAMPLES / f"{name}.json.gz").read_bytes()))
    assert not list(differences(lab.read(SAMPLES / f"{name}.allocbpf"), expected))


def test_the_current_version_has_a_sample(lab):
    head = record(lab, "run.allocbpf", "true").read_bytes()[:HEAD_BYTES]
    assert head in [sample.read_bytes()[:HEAD_BYTES] for sample in SAMPLES.glob("*.allocbpf")]


@pytest.mark.parametrize("scene", [("operators", "all"), ("stacks", "all"), ("stacks", "names")],
                         ids=" ".join)
def test_it_reads_back_without_root_or_the_program(lab, scene):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        path, program = Path(folder, "run.allocbpf"), Path(shutil.copy(BUILT / scene[0], folder))
        target = lab.target(program, scene[1])
        under_sudo = {"SUDO_UID": "65534", "SUDO_GID": "1"}
        profiler = lab.attach(target.pid, "-w", path, "-w", "run.txt", env=under_sudo)
        target.play()
        report = profiler.final()
        program.unlink()
        status = path.stat()
        assert (status.st_mode & 0o777, status.st_uid, status.st_gid) == (0o600, 65534, 1)
        as_nobody = ("setpriv", "--reuid=65534", shutil.copy(ALLOCBPF, folder), "report", path, "-T", "0")
        assert json.loads(lab.run(*as_nobody, "--format", "json")) == report
        assert lab.run(*as_nobody) == (lab.folder / "run.txt").read_text()


def test_diff_across_a_rebuild(lab):
    source = (SOURCES / "answers.c").read_text()
    (lab.folder / "moved.c").write_text("\n" * 30 + source.replace("keep(3)", "keep(5)"))
    record(lab, "old.allocbpf", BUILT / "answers", "events", 100)
    rebuilt = lab.compile(str(lab.folder / "moved.c"), "-O1", "-I", SOURCES, name="renamed")
    record(lab, "new.allocbpf", rebuilt, "events", 100)
    process, = lab.read("--diff", "old.allocbpf", "new.allocbpf")["processes"]
    changed, same = process["heap"]["stacks"]
    assert live(process["heap"], "keep") == (200000, 200) and process["heap"]["live_bytes"] == 200000
    assert (changed["before"]["live_bytes"], changed["after"]["live_bytes"]) == (300000, 500000)
    assert same["total_count"] == 0 and same["before"]["total_count"] == 700
    assert re.search(r"#1 +-195 KiB +488 KiB → 293 KiB live.*\n +keep ",
                     lab.run(ALLOCBPF, "report", "--diff", "new.allocbpf", "old.allocbpf"))


def test_diff_says_when_the_recordings_differ(lab):
    record(lab, "old.allocbpf", BUILT / "answers", "events", 10)
    lab.run(ALLOCBPF, "-Z", "100", "-o", "1", "-w", "new.allocbpf", "--", "true")
    ages, sizes = lab.read("--diff", "old.allocbpf", "new.allocbpf")["notes"][-2:]
    assert "different --older" in ages and "-Z was given" in sizes


def test_diff_of_other_processes(lab):
    record(lab, "old.allocbpf", "sh", "-c", f"{BUILT}/answers events 10; true")
    record(lab, "new.allocbpf", "sh", "-c", f"{BUILT}/heap leak 0; true")
    text = lab.run(ALLOCBPF, "report", "--diff", "old.allocbpf", "new.allocbpf")
    assert re.search(r"answers  only in the base\n\nHEAP  -29\.3 KiB", text)
    assert "heap  not in the base" in text


def test_the_size_does_not_follow_the_run(lab):
    short, long = (record(lab, f"{steps}.allocbpf", BUILT / "answers", "mixed", 50, now=steps).stat().st_size
                   for steps in ("200", "2000"))
    assert long < 1.3 * short


def test_bad_files_are_refused(lab):
    good = record(lab, "good.allocbpf", BUILT / "answers", "events", 10).read_bytes()
    head, records = good[:HEAD_BYTES], gzip.decompress(good[HEAD_BYTES:])
    unknown = struct.pack("<I", 60004) + b"\x7a\xe0\xd4\x03" + bytes(60000)
    files = [(good[:length], "truncated") for length in (5, HEAD_BYTES, len(good) // 2, len(good) - 1)] + [
        (b"", "empty"), (b"{}\n" * 100, "not a saved profile"), (good + b"x", "damaged"),
        (good[:-6] + bytes([good[-6] ^ 1]) + good[-5:], "damaged"),
        (head[:-4] + struct.pack("<I", 99) + good[HEAD_BYTES:], "version 99"),
        (head + gzip.compress(records + unknown * 500, 1), "--max-memory"),
        (head + gzip.compress(records + bytes(4 << 20), 1), "--max-memory")]
    for contents, words in files:
        (lab.folder / "bad").write_bytes(contents)
        run = lab.start(ALLOCBPF, "report", "--max-memory", "32M", "bad")
        assert run.wait() == 1 and not run.out and words in run.err and len(run.err.splitlines()) == 2
    (lab.folder / "later").write_bytes(head + gzip.compress(records + unknown))
    assert lab.read("later") == lab.read("good.allocbpf")


def field(number, value):
    """In protobuf's encoding. A value is a whole number, or bytes."""
    def varint(rest):
        return bytes([rest & 0x7f | 0x80]) + varint(rest >> 7) if rest > 0x7f else bytes([rest])

    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def report_on(lab, *records):
    """Of a profile that allocbpf did not write. user/saved/saved.proto has the fields' numbers."""
    head = (SAMPLES / "0.1.0-native.allocbpf").read_bytes()[:HEAD_BYTES]
    whole = b"".join(struct.pack("<I", len(each)) + each for each in (field(1, b""), *records))
    (lab.folder / "made").write_bytes(head + gzip.compress(whole, 1))
    run = lab.start(ALLOCBPF, "report", "--max-memory", "32M", "--format", "json", "-T", "0", "made")
    run.wait()
    return run


IMAGE = field(4, field(2, 7) + field(22, 1) + field(23, b"") + field(24, b""))


def one_stack(frame, module=b"/shop", function=b"grow"):
    cost = field(1, 100) + field(2, 1) + field(3, 100) + field(4, 1)
    return (field(2, field(1, module)), field(3, field(1, 1) + field(2, 16) + field(4, field(1, function))),
            IMAGE, field(5, field(2, 1) + field(3, cost)),
            field(6, field(5, 1) + field(6, frame) + field(7, cost)))


def test_the_text_in_a_file_is_not_trusted(lab):
    [report] = report_on(lab, *one_stack(0, b"/\x1b[2J", b"\x1b[1m"), field(8, b"one\nline")).reports()
    [frame] = report["processes"][0]["heap"]["stacks"][0]["frames"]
    assert (frame["module"], frame["function"]) == ("/\\x1b[2J", "\\x1b[1m")
    assert "one\\x0aline" in report["notes"]


def test_a_stack_may_name_only_frames_that_are_in_the_file(lab):
    last, beyond = report_on(lab, *one_stack(0)), report_on(lab, *one_stack(1))
    assert (last.wait(), beyond.wait()) == (0, 1) and "damaged" in beyond.err


@pytest.mark.parametrize("kinds, status", [(0, 1), (5, 1), (6, 0), (7, 1)])
def test_an_account_has_a_figure_for_each_kind_of_memory(lab, kinds, status):
    account = field(21, field(7, bytes(kinds)))
    image = field(4, field(2, 7) + field(22, 1) + field(23, b"") + field(24, b"") + account)
    assert report_on(lab, image).wait() == status


def test_a_file_may_name_only_runtimes_that_are_known(lab):
    def with_runtimes(of_frame=1, of_view=0, of_stack=0):
        cost = field(1, 100) + field(2, 1) + field(3, 100) + field(4, 1)
        stack = field(4, 2) + field(5, 8) + field(6, 0) + field(7, cost) + field(17, of_stack)
        return report_on(lab, field(3, field(3, of_frame) + field(4, field(1, b"A.run"))), IMAGE,
                         field(5, field(2, 1) + field(3, cost) + field(18, of_view)), field(6, stack))

    [stack] = with_runtimes().reports()[0]["processes"][0]["heap"]["stacks"]
    assert (stack["frames"][0]["kind"], stack["thread_owner"]) == ("java", "jvm")
    assert "virtual thread" in stack["cut"]
    for unknown in (with_runtimes(of_frame=100), with_runtimes(of_view=100), with_runtimes(of_stack=100)):
        assert unknown.wait() == 1 and "damaged" in unknown.err


def test_small_records_that_take_much_memory_count_against_the_budget(lab):
    few, many = report_on(lab, *[IMAGE] * 100), report_on(lab, *[IMAGE] * 20000)
    assert (few.wait(), many.wait()) == (0, 1) and "--max-memory" in many.err


def test_a_full_disk_leaves_the_last_file_whole(lab):
    (lab.folder / "disk").mkdir()
    mounted = with_tmpfs("disk", options="size=64k")
    target = lab.target("answers", "events", 10)
    profiler = lab.attach(target.pid, "-w", "disk/run.allocbpf", under=mounted)
    keeper = lab.start("nsenter", "-m", "-t", profiler.pid, "sh", "-c", "echo ready; read line")
    keeper.expect("ready")
    disk = Path(f"/proc/{keeper.pid}/root{lab.folder}/disk")
    target.play()
    profiler.report_now()
    with pytest.raises(OSError):
        (disk / "filler").write_bytes(bytes(1 << 20))
    profiler.signal(signal.SIGUSR1)
    profiler.expect("allocbpf: cannot write disk/run.allocbpf: No space", stream="err")
    profiler.signal(signal.SIGINT)
    assert profiler.wait() == 1 and profiler.reports()[-1]["final"]
    assert lab.read(disk / "run.allocbpf") == profiler.reports()[0]
    assert sorted(os.listdir(disk)) == ["filler", "run.allocbpf"]


def test_the_file_is_whole_at_every_moment(lab):
    target, path = lab.target("answers", "mixed", 50), lab.folder / "run.allocbpf"
    profiler = lab.attach(target.pid, "-w", path, "-i", "1ms", stdout=subprocess.PIPE)
    profiler.popen.stdout.close()  # with -w, that is no reason to stop
    target.play("spiked")
    wait_until(path.exists, "file")
    times = set()
    wait_until(lambda: times.add(lab.read(path)["elapsed_seconds"]) or len(times) > 20, "20 profiles")
    profiler.signal(signal.SIGKILL)
    profiler.wait()
    assert not lab.read(path)["final"]


def test_a_file_that_cannot_be_written_is_refused_first(lab):
    run = lab.start(ALLOCBPF, "-w", "nowhere/run.json", "--", "touch", "ran")
    assert run.wait() == 125 and "nowhere/run.json" in run.err and not (lab.folder / "ran").exists()
