"""Java frames, on every JDK that can be found."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import (BUILT, MIB, PATIENCE, SOURCES, MemoryWatch, assert_whole, functions, live, through,
                     total, whole_share)

DEBIANS = Path("/usr/lib/jvm/java-17-openjdk-amd64")
CHURN_SECONDS = int(os.environ.get("CHURN_SECONDS", "4"))
LEAKING_LINE = next(number for number, line in
                    enumerate((SOURCES / "java/Scenes.java").read_text().splitlines(), 1)
                    if "the leaking line" in line)


def version_of(jdk):
    said = subprocess.run([jdk / "bin/javac", "-version"], text=True, check=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
    return int(re.search(r"javac (?:1\.)?(\d+)", said)[1])


def find_jdks():
    """Those in /usr/lib/jvm, and in the folders that JDKS lists."""
    homes = [*Path("/usr/lib/jvm").glob("*"), *map(Path, os.environ.get("JDKS", "").split())]
    found = {version_of(home): home for home in homes if (home / "bin/javac").exists()}
    return {**found, 17: DEBIANS}


JDKS = {} if os.environ.get("ALLOCBPF_GUEST") else find_jdks()
SQLITE = "-Djava.library.path=/usr/lib/x86_64-linux-gnu/jni"

# The JVM's flags for each way to trace it. Only the last is started by allocbpf.
WAYS = {
    "stock": (),
    "locked": ("-XX:+DisableAttachMechanism",),
    "zgc": ("-XX:+UnlockExperimentalVMOptions", "-XX:+UseZGC"),
    "launched": (),
}


def in_ways(**oldest_and_newest):
    """Each way named, on that range of JDKs. With JAVA_WAYS=all, every way on every JDK that has it."""
    def is_wanted(version, way):
        if os.environ.get("JAVA_WAYS") == "all":
            return way != "zgc" or version >= 11
        oldest, newest = oldest_and_newest.get(way, (0, 0))
        return oldest <= version <= newest

    return pytest.mark.parametrize("version, way", [
        (version, way) for version in sorted({*JDKS, 17}) for way in WAYS if is_wanted(version, way)])


EVERY_JDK, ONLY_17 = (8, 999), (17, 17)


def command(lab, version, *scene, flags=()):
    for compiled in (BUILT / "java").glob("*.class"):
        shutil.copy(compiled, lab.folder)
    java = JDKS.get(version, DEBIANS) / "bin/java"
    return (java, "-Xmx64m", "-cp", ".:/usr/share/java/sqlite-jdbc.jar", *flags, "Scenes",
            BUILT / "java/native.so", *scene)


def trace_scene(lab, version, way, *scene, flags=(), options=(), patience=PATIENCE):
    words = command(lab, version, *scene, flags=(*WAYS[way], *flags))
    if way == "launched":
        run = lab.launch(*words, flags=options, env={"NOW": "1"})
        run.expect("done", patience=patience)
        return run.final(interrupt=False)["processes"][0]
    target = lab.target(*words)
    profiler = lab.attach(target.pid, *options)
    target.send()
    target.expect("done", patience=patience)
    process = profiler.final()["processes"][0]
    target.send()
    assert target.wait() == 0, "the target was harmed"
    return process


def sized(view, size):
    return [stack for stack in view["stacks"] if stack["total_bytes"] == size * stack["total_count"]]


def assert_scenes(process):
    heap, pages = process["heap"], process["pages"]
    assert process["accuracy"] == "exact"

    [leak] = [stack for stack in through(heap, "Scenes.tiers") if "codec::make_table" in functions(stack)]
    assert (leak["live_bytes"], leak["live_count"], leak["complete"]) == (40000, 400, True)
    assert functions(leak)[:9] == ["new", "codec::make_table", "Java_Scenes_leak", "Scenes.leak",
                                   "Scenes.inner", "Scenes.middle", "Scenes.outer", "Scenes.tiers",
                                   "Scenes.all"]
    inner = leak["frames"][4]
    assert (inner["kind"], inner["file"], inner["line"]) == ("java", "Scenes.java", LEAKING_LINE)
    assert leak["frames"][10]["module"].endswith("libjvm.so") and leak["thread_owner"] == "application"

    [nested] = sized(heap, 777)
    assert nested["complete"] and functions(nested).count("Java_Scenes_callBack") == 3
    assert functions(nested).count("Scenes.calledBack") == 4
    assert_whole({"stacks": sized(heap, 555)}, "Scenes.surprise", "Scenes.optimistic", "Scenes.main")
    for function, size in (("viaUnsafe", 3000000), ("viaDirectBuffer", 5000000), ("viaZip", 250000)):
        assert size <= live(heap, f"Scenes.{function}")[0] < size + MIB
        assert_whole(heap, f"Scenes.{function}", "Scenes.main")
    [mapped] = [stack for stack in through(pages, "Scenes.viaMap") if stack["live_bytes"] == 8 * MIB]
    assert mapped["file"].endswith("/mapped") and mapped["complete"]
    [pool] = [stack for stack in sized(heap, 333) if "Scenes.leak" in functions(stack)]
    assert (pool["thread"], pool["live_count"]) == ("worker", 3)
    compilers = [stack for stack in heap["stacks"] if "Compiler" in (stack["thread"] or "")]
    assert compilers and {stack["thread_owner"] for stack in compilers} == {"jvm"}


@in_ways(locked=EVERY_JDK, zgc=(17, 999), launched=EVERY_JDK)
def test_leaks_lead_to_the_java_line(lab, version, way):
    process = trace_scene(lab, version, way, "all")
    assert_scenes(process)
    if way == "launched":
        assert whole_share(process["heap"], "total_count") >= 0.99


def test_all_interpreted(lab):
    process = trace_scene(lab, 17, "stock", "all", flags=("-Xint",))
    assert_whole(process["heap"], "Scenes.inner", "Scenes.tiers", "Scenes.main")


def test_all_compiled(lab):
    only_ours = ("-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,Scenes*::*")
    assert_scenes(trace_scene(lab, 17, "stock", "all", flags=("-Xcomp", *only_ours)))


def test_names_survive_the_jvm(lab):
    target = lab.target(*command(lab, 17, "all"))
    profiler = lab.attach(target.pid)
    target.play()
    target.signal(signal.SIGKILL)
    assert_whole(profiler.final(interrupt=False)["processes"][0]["heap"], "Scenes.inner", "Scenes.main")


@in_ways(stock=EVERY_JDK, zgc=ONLY_17)
def test_no_wrong_name_while_classes_come_and_go(lab, version, way):
    process = trace_scene(lab, version, way, "loaders", CHURN_SECONDS, patience=CHURN_SECONDS + PATIENCE,
                          options=("--view", "heap", "-z", 10000, "-Z", 99999))
    leaks = through(process["heap"], "codec::make_table")
    named = 0
    for stack in leaks:
        plugin = f"Scenes$Plugin{stack['total_bytes'] // stack['total_count']}"
        right = ["Scenes.leak", f"{plugin}.step", f"{plugin}.run", "Scenes.loaders", "Scenes.main"]
        names = [frame["function"] for frame in stack["frames"] if frame["kind"] == "java"]
        assert [name for name in right if name in names] == [name for name in names if name]
        named += names == right
    assert named >= 0.98 * len(leaks) > 20


@in_ways(launched=EVERY_JDK, locked=ONLY_17)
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
    heap = run.final(interrupt=False)["processes"][0]["heap"]
    java = [stack for stack in heap["stacks"] if any(frame["kind"] == "java" for frame in stack["frames"])]
    assert any("com.sun.tools.javac.Main.main" in functions(stack) for stack in java)
    for stacks in (heap["stacks"], java):
        whole = sum(stack["total_count"] for stack in stacks if stack["complete"])
        assert whole >= 0.99 * sum(stack["total_count"] for stack in stacks)


@in_ways(stock=ONLY_17)
@pytest.mark.parametrize("closes", [0, 1])
def test_unclosed_sqlite_statements(lab, version, way, closes):
    heap = trace_scene(lab, version, way, "statements", closes, flags=(SQLITE,))["heap"]
    in_sqlite = {"stacks": [stack for stack in heap["stacks"] if any(
        "libsqlite3" in (frame["module"] or "") for frame in stack["frames"])]}
    assert total(in_sqlite, "Scenes.query", "total_count") > 3000
    assert_whole(in_sqlite, "Scenes.query", "Scenes.statements", "Scenes.main")
    leaked = total(in_sqlite, "Scenes.query", "live_count")
    assert leaked < 50 if closes else leaked >= 3000


for_modern_jdks = pytest.mark.parametrize("version", [version for version in JDKS if version >= 21])

if for_modern_jdks.args[1]:
    @for_modern_jdks
    def test_foreign_functions_and_virtual_threads(lab, version):
        java, *_ = command(lab, version)
        lab.run(JDKS[version] / "bin/javac", "--enable-preview", "--release", version, "-cp", ".", "-d", ".",
                SOURCES / "java/Modern.java")
        heap = lab.trace(lab.target(java, "--enable-preview", "-cp", ".", "Modern"))["heap"]
        assert_whole({"stacks": sized(heap, 1234567)}, "Modern.foreign", "Modern.main")
        [parked] = sized(heap, 7654321)
        assert "Modern.afterParking" in functions(parked)
        assert parked["complete"] == (functions(parked).count("Modern.afterParking") == 201)
        assert parked["complete"] or "virtual thread" in parked["cut"]


def test_threads_can_be_chosen(lab):
    text = lab.text(lab.target(*command(lab, 17, "all")), "--thread", "^work", "--view", "heap")
    assert re.search(r"in thread worker\n(.*\n)*? +Scenes\.lambda\$inThreads\$0 +Scenes\.java:\d+  \[java\]",
                     text)
    assert "viaDirectBuffer" not in text and "held by the JVM's own threads" in text


def test_folding_keeps_the_users_own_line(lab):
    target = lab.target(*command(lab, 17, "statements", 0, flags=(SQLITE,)))
    text = lab.text(target, "-T", 1, "--view", "heap")
    assert re.search(r"… +\(\d+ frames\)\n.*prepareStatement.*\n +Scenes\.query +Scenes\.java:\d+", text)


def test_java_names_stay_in_budget(lab):
    target = lab.target(*command(lab, 17, "loaders", 3))
    profiler = lab.attach(target.pid, "--max-memory", "32M")
    memory = MemoryWatch(profiler)
    target.play()
    assert through(profiler.final()["processes"][0]["heap"], "Scenes.loaders")
    assert memory.peak <= 32 * MIB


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


@pytest.mark.core
@pytest.mark.guest
def test_java_on_older_kernels(lab):
    heap = lab.trace(lab.target(*command(lab, 17, "churn", 50, flags=("-XX:TieredStopAtLevel=1",))))["heap"]
    assert total(heap, "Java_Scenes_churn", "total_count") == 50
    assert_whole(heap, "Scenes.churn", "Scenes.churnAt", "Scenes.main")
