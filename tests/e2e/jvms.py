"""The JDKs that can be found, and the right answers for Scenes.java on any of them."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from harness import BUILT, IN_GUEST, MIB, SOURCES
from views import assert_whole, functions, java_frames, live, sized, through

DEBIANS = Path("/usr/lib/jvm/java-17-openjdk-amd64")


def version_of(jdk):
    said = subprocess.run([jdk / "bin/java", "-fullversion"], text=True, check=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
    return int(re.search(r'"(?:1\.)?(\d+)', said)[1])


def find_jdks():
    """Those in /usr/lib/jvm, and in the folders that JDKS lists."""
    homes = [*Path("/usr/lib/jvm").glob("*"), *map(Path, os.environ.get("JDKS", "").split())]
    found = {version_of(home): home for home in homes if (home / "bin/javac").exists()}
    return {**found, 17: DEBIANS}


JDKS = {} if IN_GUEST else find_jdks()


def java_command(lab, version, *scene, flags=()):
    for compiled in (BUILT / "java").glob("*.class"):
        shutil.copy(compiled, lab.folder)
    java = JDKS.get(version, DEBIANS) / "bin/java"
    return (java, "-Xmx64m", "-cp", ".:/usr/share/java/sqlite-jdbc.jar", *flags, "Scenes",
            BUILT / "java/native.so", *scene)


def line_of(text):
    lines = (SOURCES / "java/Scenes.java").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def assert_java_scenes(process):
    heap, pages = process["heap"], process["pages"]
    assert process["accuracy"] == "exact"

    [leak] = [stack for stack in through(heap, "Scenes.tiers") if "codec::make_table" in functions(stack)]
    assert (leak["live_bytes"], leak["live_count"], leak["complete"]) == (40000, 400, True)
    assert functions(leak)[:9] == ["new", "codec::make_table", "Java_Scenes_leak", "Scenes.leak",
                                   "Scenes.inner", "Scenes.middle", "Scenes.outer", "Scenes.tiers",
                                   "Scenes.all"]
    inner = leak["frames"][4]
    assert (inner["kind"], inner["file"], inner["line"]) == ("java", "Scenes.java", line_of("the leaking"))
    assert leak["frames"][10]["module"].endswith("libjvm.so") and leak["thread_owner"] == "application"

    [nested] = sized(heap, 777)
    assert nested["complete"] and functions(nested).count("Java_Scenes_callBack") == 3
    assert functions(nested).count("Scenes.calledBack") == 4
    [deoptimised] = through({"stacks": sized(heap, 555)}, "Scenes.leak")
    with_lines = {frame["function"] for frame in java_frames(deoptimised) if frame["line"]}
    assert deoptimised["complete"] and {"Scenes.surprised", "Scenes.optimistic"} <= with_lines
    for function, size in (("viaUnsafe", 3000000), ("viaDirectBuffer", 5000000), ("viaZip", 250000)):
        assert size <= live(heap, f"Scenes.{function}")[0] < size + MIB
        assert_whole(heap, f"Scenes.{function}", "Scenes.main")
    [mapped] = [stack for stack in through(pages, "Scenes.viaMap") if stack["live_bytes"] == 8 * MIB]
    assert mapped["file"].endswith("/mapped") and mapped["complete"]
    [pool] = [stack for stack in sized(heap, 333) if "Scenes.leak" in functions(stack)]
    assert (pool["thread"], pool["live_count"]) == ("worker", 3)
    assert re.fullmatch(r"Scenes\$\$Lambda(\$\d+)?\.run", java_frames(pool)[2]["function"])
    assert_whole({"stacks": sized(heap, 222)}, "Scenes.script\U0001d4b3", "Scenes.main")
    compilers = [stack for stack in heap["stacks"] if (stack["thread"] or "").startswith("C Comp")]
    assert compilers and {stack["thread_owner"] for stack in compilers} == {"jvm"}
