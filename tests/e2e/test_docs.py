"""The manual's commands run, and its links lead somewhere."""

import re

import pytest
from harness import ALLOCBPF, BUILT, ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]

# These are of the whole machine, or install or test the project. Other tests run them.
ELSEWHERE = re.compile(r"scripts/|make |apt |tests/|pytest|systemctl|journalctl|kubectl|allocbpf daemon|"
                       r"--all|/run/allocbpf|/var/lib/allocbpf|-http=|localhost|127\.0\.0\.1")

# What a reader would have. A trace ends after a moment, as it would at their Ctrl-C.
PRELUDE = f"""
set -e -o pipefail
trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
sudo() {{ "$@"; }}
flamegraph.pl() {{ perl "$(dpkg -L libdevel-nytprof-perl | grep 'flamegraph.pl$' | head -n 1)" "$@"; }}
allocbpf() {{
    case " $* " in
    *" -p "*) [[ $1 =~ check|report|restore ]] || {{ sleep 0.3; set -- "$@" -d 0.5; }} ;;
    esac
    {ALLOCBPF} "$@"
}}
{ROOT}/build/examples/leaky &
PID=$!
"""


def commands_of(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.M | re.S)
    lines = "".join(blocks).replace("\\\n", "").splitlines()
    return [line for line in lines if line and not ELSEWHERE.search(line)]


@pytest.mark.parametrize("page", [page for page in PAGES if commands_of(page)], ids=lambda page: page.name)
def test_the_commands_run(lab, page):
    (lab.folder / "examples").symlink_to(ROOT / "examples")
    (lab.folder / "shopd").symlink_to("/bin/ls")
    (lab.folder / "COMMAND").symlink_to("/bin/ls")
    for name, count in [("monday", 10), ("friday", 20)]:
        lab.run(ALLOCBPF, "-w", f"{name}.allocbpf", "--", BUILT / "heap", "leak", count, env={"NOW": "1"})
    script = re.sub(r"\b(PID|4121)\b", "$PID", "\n".join(commands_of(page)))
    lab.run("bash", "-c", PRELUDE + script.replace("COMMAND", "./COMMAND"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else []
        anchors = [re.sub(r"[^\w -]", "", text).replace(" ", "-").lower() for text in headings]
        assert not anchor or anchor in anchors


def test_the_readme_lists_every_page():
    assert not [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in PAGES[0].read_text()]
