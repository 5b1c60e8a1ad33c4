"""Java frames, on every JDK that can be found."""

import fcntl
import os
import re
import signal
import zipfile

import pytest
from breadth import soak
from bursts import BURSTS, play_in_bursts
from harness import ALLOCBPF, BUILT, MIB, SOURCES, TIMEOUT, wait_until
from jvms import JDKS, assert_java_scenes, java_command, line_of
from procfs import MemoryWatch, thread_files
from views import assert_whole, functions, java_frames, sized, through, total, whole_share

CHURN_ROUNDS = int(os.environ.get("CHURN_ROUNDS", "700"))
ROUNDS_ONLY = ("--view", "heap", "-z", 10000, "-Z", 99999)
SQLITE = "-Djava.library.path=/usr/lib/x86_64-linux-gnu/jni"

# The JVM's flags for each way to trace it. Only the last is started by allocbpf.
WAYS = {
    "stock": (),
    "locked": ("-XX:+DisableAttachMechanism",),
    "zgc": ("-XX:+UnlockExperimentalVMOptions", "-XX:+UseZGC"),
    "launched": (),
}


def in_ways(usually=None, **oldest_and_newest):
    """Each way named, on that range of JDKs. With JAVA_WAYS=all, every way on every JDK that has it.

    USUALLY has the way for some versions. The other cases are for the soak, unless none of those is there."""
    def is_wanted(version, way):
        if os.environ.get("JAVA_WAYS") == "all":
            return way != "zgc" or version >= 11
        oldest, newest = oldest_and_newest.get(way, (0, 0))
        return oldest <= version <= newest

    cases = [(version, way) for version in sorted({*JDKS, 17}) for way in WAYS if is_wanted(version, way)]
    usual = set(cases) & set((usually or {}).items())
    if not usual or os.environ.get("JAVA_WAYS"):
        usual = cases
    return pytest.mark.parametrize("version, way", [case if case in usual else soak(*case) for case in cases])


EVERY_JDK, ONLY_17 = (8, 999), (17, 17)


def trace_scene(lab, version, way, *scene, flags=(), options=(), timeout=TIMEOUT):
    words = java_command(lab, version, *scene, flags=(*WAYS[way], *flags))
    if way == "launched":
        run = lab.launch(*words, flags=options, env={"NOW": "1"})
        run.expect("done", timeout=timeout)
        return run.final(interrupt=False)["processes"][0]
    target = lab.target(*words)
    profiler = lab.attach(target.pid, *options)
    target.send()
    target.expect("done", timeout=timeout)
    process = profiler.final()["processes"][0]
    target.send()
    assert target.wait() == 0, "the target was harmed"
    return process


@in_ways({8: "locked", 11: "launched", 17: "launched", 21: "zgc", 25: "locked"},
         locked=EVERY_JDK, zgc=(17, 999), launched=EVERY_JDK)
def test_leaks_lead_to_the_java_line(lab, version, way):
    process = trace_scene(lab, version, way, "all")
    assert_java_scenes(process)
    if way == "launched":
        assert whole_share(process["heap"], "total_count") >= 0.99


def test_all_interpreted(lab):
    process = trace_scene(lab, 17, "stock", "all", flags=("-Xint",))
    assert_whole(process["heap"], "Scenes.inner", "Scenes.tiers", "Scenes.main")


def test_all_compiled(lab):
    only_ours = ("-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,Scenes*::*")
    assert_java_scenes(trace_scene(lab, 17, "stock", "all", flags=("-Xcomp", *only_ours)))


def test_names_survive_the_jvm(lab):
    target = lab.target(*java_command(lab, 17, "all"))
    profiler = lab.attach(target.pid)
    target.play()
    target.signal(signal.SIGKILL)
    assert_whole(profiler.final(interrupt=False)["processes"][0]["heap"], "Scenes.inner", "Scenes.main")


def assert_versions(lab, version, way, how):
    """No name is wrong, and nearly every block has all of its names, and the line of its round."""
    with zipfile.ZipFile(lab.folder / "agent.jar", "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", "Premain-Class: Scenes\nCan-Redefine-Classes: true\n")
    heap = trace_scene(lab, version, way, how, CHURN_ROUNDS, flags=("-javaagent:agent.jar",),
                       options=ROUNDS_ONLY, timeout=TIMEOUT + CHURN_ROUNDS // 10)["heap"]
    found = 0
    for stack in through(heap, "codec::make_table"):
        number, frames = stack["total_bytes"] // stack["total_count"], java_frames(stack)
        plugin = f"Scenes$Plugin{number if how == 'renamed' else '00000'}"
        step = f"{plugin}.step{number // 100 if how == 'redeployed' else ''}"
        right = ["Scenes.leak", step, f"{plugin}.accept", "Scenes.versions", "Scenes.main"]
        names = [frame["function"] for frame in frames]
        assert [name for name in right if name in names] == [name for name in names if name]
        if names == right and stack["total_bytes"] == frames[1]["line"] * stack["total_count"]:
            found += stack["total_count"]
    assert found >= 0.98 * 3 * CHURN_ROUNDS


@in_ways({8: "stock", 17: "zgc", 25: "stock"}, stock=EVERY_JDK, zgc=ONLY_17)
def test_no_wrong_name_while_classes_come_and_go(lab, version, way):
    assert_versions(lab, version, way, "renamed")


@in_ways(stock=ONLY_17)
def test_a_class_that_comes_back_changed(lab, version, way):
    assert_versions(lab, version, way, "redeployed")


@in_ways({17: "stock"}, stock=(11, 999))
def test_a_class_that_an_agent_redefines(lab, version, way):
    assert_versions(lab, version, way, "redefined")


def test_java_names_stay_in_budget(lab):
    """The names come to 2.7 MB, which the pool has room for."""
    target = lab.target(*java_command(lab, 17, "verbose", 3000), env=BURSTS)
    profiler = lab.attach(target.pid, "--max-memory", "32M", *ROUNDS_ONLY)
    memory = MemoryWatch(profiler)
    play_in_bursts(target, profiler)
    leaks = through(profiler.final()["processes"][0]["heap"], "codec::make_table")
    assert sum(stack["total_count"] for stack in leaks) == 3 * 3000
    assert len({name for stack in leaks for name in functions(stack) if len(name) > 900}) == 3000
    assert memory.peak <= 32 * MIB


@pytest.mark.parametrize("version, collector, tier, is_walkable", [
    soak(*case) if case[1:3] == ("Z", 1) else case
    for case in [(8, "G1", 1, True), (17, "G1", 4, True), (25, "Z", 1, False), (25, "Z", 4, False)]
    if case[0] in {*JDKS, 17}])
def test_barriers_get_no_wrong_callers(lab, version, collector, tier, is_walkable):
    flags = ("-Xmx128m", "-Xbatch", "-XX:-Inline", f"-XX:+Use{collector}GC", f"-XX:TieredStopAtLevel={tier}")
    heap = trace_scene(lab, version, "stock", "barriers", flags=flags)["heap"]
    seen = {(tuple(frame["function"] for frame in java_frames(stack)), stack.get("cut"))
            for stack in heap["stacks"]
            if re.search(r"(store_slow_path|enqueue\w*)( Scenes\.store\b|$)", " ".join(functions(stack)))}
    whole = (("Scenes.store", "Scenes.storeAll", "Scenes.barriers", "Scenes.main"), None)
    expected = whole if is_walkable else (("Scenes.store",), "no way to the caller")
    assert seen | {whole} == {expected, whole} and expected in seen


@in_ways(stock=(8, 8), locked=ONLY_17)
def test_lines_during_a_full_collection(lab, version, way):
    heap = trace_scene(lab, version, way, "collections")["heap"]
    [line] = {frame["line"] for stack in through(heap, "Scenes.stay") for frame in java_frames(stack)
              if frame["function"] == "Scenes.stayInC"}
    assert line == line_of("stay(20000)")


def test_the_tables_are_not_read_before_the_interpreter_is_made(lab):
    """The JVM is held there by its log of classes, which goes to a pipe with room for the first few."""
    os.mkfifo(lab.folder / "log")
    with open(lab.folder / "log", "r+b", buffering=0) as log:
        log.write(bytes(fcntl.fcntl(log, fcntl.F_GETPIPE_SZ) - 1000))
        target = lab.start(*java_command(lab, 17, "churn", flags=("-Xlog:class+load:log::filecount=0",)))
        wait_until(lambda: "pipe_write" in "".join(thread_files(target.pid, "wchan")), "wait for the log")
        assert "JVM" not in lab.run(ALLOCBPF, "check", "-p", target.pid)
        lab.start("cat", "log")
        target.expect("ready")
    assert "its JVM's frames can be read" in lab.run(ALLOCBPF, "check", "-p", target.pid)


@in_ways({21: "launched"}, launched=EVERY_JDK, locked=ONLY_17)
def test_under_javac(lab, version, way):
    (lab.folder / "Big.java").write_text("import java.util.*; class Big {" + "".join(
        f"int m{i}(List<String> l) {{ return l.stream().mapToInt(s -> s.length() + {i}).sum(); }}\n"
        for i in range(400)) + "}")
    javac = (JDKS[version] / "bin/javac", *(f"-J{flag}" for flag in WAYS[way]), "Big.java")
    if way == "launched":
        run = lab.launch(*javac, flags=("--view", "heap"))
    else:
        target = lab.target(*javac, "-processorpath", BUILT / "java", "-processor", "Scenes$KeepBusy")
        run = lab.attach(target.pid, "--view", "heap")
        target.send()
        assert target.wait() == 0, target.err
    run.popen.wait(4 * TIMEOUT)  # it takes ten seconds of CPU time
    heap = run.final(interrupt=False)["processes"][0]["heap"]
    java = [stack for stack in heap["stacks"] if java_frames(stack)]
    assert any("com.sun.tools.javac.Main.main" in functions(stack) for stack in java)
    for stacks in (heap["stacks"], java):
        whole = sum(stack["total_count"] for stack in stacks if stack["complete"])
        assert whole >= 0.99 * sum(stack["total_count"] for stack in stacks)


@in_ways(stock=ONLY_17)
@pytest.mark.parametrize("closes", [0, soak(1)])
def test_unclosed_sqlite_statements(lab, version, way, closes):
    heap = trace_scene(lab, version, way, "statements", closes, flags=(SQLITE,))["heap"]
    in_sqlite = {"stacks": [stack for stack in heap["stacks"] if any(
        "libsqlite3" in (frame["module"] or "") for frame in stack["frames"])]}
    assert total(in_sqlite, "Scenes.query", "total_count") > 3000
    assert_whole(in_sqlite, "Scenes.query", "Scenes.statements", "Scenes.main")
    leaked = total(in_sqlite, "Scenes.query", "live_count")
    assert leaked < 50 if closes else leaked >= 3000


for_modern_jdks = pytest.mark.parametrize("version", [
    version if version == max(JDKS) else soak(version) for version in JDKS if version >= 21])

if for_modern_jdks.args[1]:
    @for_modern_jdks
    def test_foreign_functions_and_virtual_threads(lab, version):
        java, *_ = java_command(lab, version)
        lab.run(JDKS[version] / "bin/javac", "--enable-preview", "--release", version, "-cp", ".", "-d", ".",
                SOURCES / "java/Modern.java")
        heap = lab.trace(lab.target(java, "--enable-preview", "-cp", ".", "Modern"))["heap"]
        assert_whole({"stacks": sized(heap, 1234567)}, "Modern.foreign", "Modern.main")
        assert_whole({"stacks": sized(heap, 2345678)}, "Modern.compare", "Modern.sort", "Modern.main")
        [parked] = sized(heap, 7654321)
        assert "Modern.afterParking" in functions(parked)
        assert parked["complete"] == (functions(parked).count("Modern.afterParking") == 201)
        assert parked["complete"] or "virtual thread" in parked["cut"]


def test_threads_can_be_chosen(lab):
    text = lab.text(lab.target(*java_command(lab, 17, "all")), "--thread", "^work", "--view", "heap")
    assert re.search(r"in thread worker\n(.*\n)*? +Scenes\.lambda\$inThreads\$0 +Scenes\.java:\d+  \[java\]",
                     text)
    assert "viaDirectBuffer" not in text and "held by the JVM's own threads" in text


def test_folding_keeps_the_users_own_line(lab):
    target = lab.target(*java_command(lab, 17, "statements", 0, flags=(SQLITE,)))
    text = lab.text(target, "-T", 1, "--view", "heap")
    assert re.search(r"… +\(\d+ frames\)\n.*prepareStatement.*\n +Scenes\.query +Scenes\.java:\d+", text)


def test_a_jvm_that_is_not_understood(lab):
    """It exports the tables' name, and nothing that they should hold."""
    (lab.folder / "tables.c").write_text("void *gHotSpotVMStructs;")
    target = lab.target(lab.compile("stacks.c", "tables.c"), "generated", 0)
    profiler = lab.attach(target.pid)
    target.play()
    report = profiler.final()
    [stack] = through(report["processes"][0]["heap"], "in_generated")
    assert not stack["complete"] and "JVM" in stack["cut"]
    assert any("no Java frames" in note for note in report["notes"])


@pytest.mark.core(usually="6.1")
@pytest.mark.guest
def test_java_on_older_kernels(lab):
    target = lab.target(*java_command(lab, 17, "churn", 50, flags=("-XX:TieredStopAtLevel=1",)))
    heap = lab.trace(target)["heap"]
    assert total(heap, "Java_Scenes_churn", "total_count") == 50
    assert_whole(heap, "Scenes.churn", "Scenes.churnAt", "Scenes.main")
