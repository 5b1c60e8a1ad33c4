"""Typing the commands of a page of the manual into a shell, as a reader would."""

import re

from harness import ALLOCBPF, ROOT, TIMEOUT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]

# These build, install or test the project. Each has a test of its own, or is what runs the tests.
SET_UP = re.compile(r"scripts/|make |tests/|systemctl")

# A trace ends after SECONDS, as it would at the reader's Ctrl-C. `sleep` is there to let a profile be
# written, so it waits for that.
SHELL = """
set -e -o pipefail
trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
sudo() {{ "$@"; }}
flamegraph.pl() {{ perl "$(dpkg -L libdevel-nytprof-perl | grep 'flamegraph.pl$' | head -n 1)" "$@"; }}
allocbpf() {{
    case " $* " in
    *" -p "*) [[ $1 =~ check|report|restore ]] || set -- "$@" -d {seconds} ;;
    esac
    {allocbpf} "$@"
}}
sleep() {{
    for _ in 1 2; do
        touch mark
        until [ run.allocbpf -nt mark ]; do command sleep 0.05; done
    done
}}
"""


def commands_of(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.M | re.S)
    lines = "".join(blocks).replace("\\\n", "").splitlines()
    return [line for line in lines if line and not SET_UP.search(line)]


def follow(lab, name, words=(), seconds=0.5):
    """Runs the page's commands in one shell, and returns what each printed.

    WORDS maps what the page leaves to the reader, such as PID, to what stands for it here."""
    script = SHELL.format(allocbpf=ALLOCBPF, seconds=seconds)
    for command in commands_of(ROOT / name):
        for word, value in dict(words).items():
            command = re.sub(word, lambda _: str(value), command)
        script += f"{command}\nprintf '\\f'\n"
    (lab.folder / "examples").symlink_to(ROOT / "examples")
    shell = lab.start("bash", "-c", script)
    assert shell.popen.wait(2 * TIMEOUT) == 0, shell.err
    return shell.out.split("\f")[:-1]


def first_row(text, view="HEAP"):
    """The heading and the frames of a view's first stack, in the last report of a text."""
    return re.search(r"(?m)^ #1 .*\n(?:      .*\n)*", text[text.rindex(f"\n{view} "):])[0]
