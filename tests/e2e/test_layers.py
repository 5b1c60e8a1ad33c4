"""scripts/check-layers fails on each kind of fault, in a small tree of its own."""

import subprocess

import pytest
from harness import ROOT

SOUND = {
    "user/base/low.h": "int low(void);\n",
    "user/base/low.c": '#include "user/base/low.h"\nint low(void)\n{\n\treturn 0;\n}\n',
    "user/base/mid.h": '#include "user/base/low.h"\nint mid(void);\n',
    "user/base/mid.c": '#include "user/base/mid.h"\nint mid(void)\n{\n\treturn low();\n}\n',
    "user/arch/x86_64/decoder.c": "/* rax */\n",
    "user/runtimes/hotspot/jvm.h": "/* Java */\n",
    "user/remote/stop.c": "#define STOP ptrace(0)\n",
    "user/report/text.c": '#include "user/base/mid.h"\n',
    "user/ingest/recorder.h": "",
    "user/control/targets.c": "",
}


def check(folder, additions):
    for path in {**SOUND, **additions}:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(SOUND.get(path, "") + additions.get(path, ""))
    return subprocess.run([ROOT / "scripts/check-layers", folder], capture_output=True, text=True)


def test_a_sound_tree_passes(tmp_path):
    result = check(tmp_path, {})
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize("path, line, complaint", [
    ("user/base/low.c", '#include "user/base/mid.h"', "a cycle between files"),
    ("user/base/low.c", '#include "mid.h"', "a cycle between files"),
    ("user/base/low.c", "#define AGAIN mid()", "a cycle between files"),
    ("user/base/low.c", '#include "user/ingest/ingest.h"', "user/ingest comes after user/base"),
    ("user/stray/file.c", "", "its folder is not a layer"),
    ("user/report/text.c", '#include "user/process/maps.h"', "reports see only the model"),
    ("user/control/targets.c", '#include "user/ingest/recorder.h"', "the ingest thread's own"),
    ("user/control/targets.c", '#include "user/runtimes/hotspot/jvm.h"', "only its table may choose it"),
    ("user/control/targets.c", '#include "bpf/maps.h"', "the kernel's side"),
    ("user/control/targets.c", "#include <bpf/libbpf.h>", "only user/capture uses libbpf"),
    ("user/control/targets.c", "int java_frames;", "belongs in runtimes/"),
    ("user/control/targets.c", "int saved_rbp;", "belongs in arch/"),
    ("user/control/targets.c", '#define NAME "mem"', "belongs in user/remote/"),
    ("user/report/text.c", "int shown = VIEW_HEAP;", "belongs in the table of views"),
])
def test_a_fault_is_named(tmp_path, path, line, complaint):
    result = check(tmp_path, {path: line + "\n"})
    assert result.returncode == 1 and complaint in result.stdout
