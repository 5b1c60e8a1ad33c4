"""Profiles for the tests of the formats, each written live in every format and also saved."""

import os

import pytest
from harness import ALLOCBPF, Lab, parse_json

ENDINGS = ("allocbpf", "txt", "json", "folded", "pb.gz", "massif", "html")

# What a name is, and how it is shown.
AWKWARD_FUNCTIONS = {
    b"semi;colon": "semi;colon",
    b"\"double\"'single'\\": "\"double\"'single'\\",
    b"</script><img/src=x>": "</script><img/src=x>",
    b"<!--<script>&amp;": "<!--<script>&amp;",
    b"\x1b[31mred\nline": "\\x1b[31mred\\x0aline",
    b"bad\xff\xc0utf\xc3\xa9": "bad\\xff\\xc0utf\u00e9",
    b"ends in 12": "ends in 12",
    b"%s%n#hash": "%s%n#hash",
}
AWKWARD_FILE = (b"a#b;\x1b</script>\xff.c", "a#b;\\x1b</script>\\xff.c")
AWKWARD_PROGRAM = (b"p#;\x1b<b>\"\xff\n", "p#;\\x1b<b>\"\\xff\\x0a")
AWKWARD_THREAD = (b"t#;\x1b<i>\"\xfe\nx", "t#;\\x1b<i>\"\\xfe\\x0ax")


def writes(name):
    return [word for ending in ENDINGS for word in ("-w", f"{name}.{ending}")]


class Recording:
    """The files NAME.* of one run."""

    def __init__(self, lab, name):
        self.lab, self.name = lab, name
        self.report = parse_json(self.file("json").read_text())
        self.process = self.report["processes"][0]

    def file(self, ending):
        return self.lab.folder / f"{self.name}.{ending}"

    def again(self, *flags):
        """The same, as `report` writes it from the saved profile."""
        name = f"{self.name}-{len(self.lab.processes)}"
        self.lab.run(ALLOCBPF, "report", *flags, *writes(name)[2:], self.file("allocbpf"))
        return Recording(self.lab, name)


def record(lab, *command, flags=()):
    name = f"run{len(lab.processes)}"
    lab.run(ALLOCBPF, "-i", "0", *flags, *writes(name), "--", *command, env={"NOW": "1"})
    return Recording(lab, name)


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    """A lab that a module's tests share, with the program `shapes` in it."""
    lab = Lab(tmp_path_factory.mktemp("studio"))
    lab.compile("shapes.c", name="shapes")
    yield lab
    lab.close()


@pytest.fixture(scope="module")
def mixed(studio):
    return record(studio, "./shapes", "mixed", 300)


@pytest.fixture(scope="module")
def awkward(studio):
    code = studio.compile("awkward.cpp").read_bytes()
    names = {b"placeholder_for_the_name_of_function_%d_" % number: name
             for number, name in enumerate(AWKWARD_FUNCTIONS)}
    names[b"placeholder_for_the_name_of_the_source_file"] = AWKWARD_FILE[0]
    for placeholder, name in names.items():
        code = code.replace(placeholder, name.ljust(len(placeholder), b"\0"))
    program = studio.folder / os.fsdecode(AWKWARD_PROGRAM[0])
    program.write_bytes(code)
    program.chmod(0o755)
    return record(studio, program, os.fsdecode(AWKWARD_THREAD[0]), flags=("--full",))
