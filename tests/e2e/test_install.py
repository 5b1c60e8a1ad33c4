"""make install, and what it installs."""

import re
import tarfile
from pathlib import Path

import pytest
from harness import ALLOCBPF, ROOT


@pytest.fixture
def installed(lab):
    lab.run("make", "-C", ROOT, "install", f"DESTDIR={lab.folder}/new root", "PREFIX=/opt/tools")
    return lab.folder / "new root/opt/tools"


def options_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


def test_install_and_uninstall(lab, installed):
    assert lab.run(installed / "bin/allocbpf", "--version") == lab.run(ALLOCBPF, "--version")
    unit = installed / "lib/systemd/system/allocbpf.service"
    assert "ExecStart=/opt/tools/bin/allocbpf daemon" in unit.read_text()
    assert (installed / "share/doc/allocbpf/packaging/daemon.ini").exists()
    lab.run("make", "-C", ROOT, "uninstall", f"DESTDIR={lab.folder}/new root", "PREFIX=/opt/tools")
    assert not [path for path in installed.rglob("*") if not path.is_dir()]


def test_the_manual_has_every_option(lab):
    options = options_in(lab.run(ALLOCBPF, "--help"))
    assert len(options) > 20 and options <= options_in((ROOT / "docs/options.md").read_text())


def test_the_man_page_has_every_option(lab, installed):
    page = installed / "share/man/man8/allocbpf.8"
    man = lab.start("man", "--warnings", "-l", page, env={"MANWIDTH": "200"})
    assert man.wait() == 0 and not man.err and "@" not in man.out
    assert options_in(man.out) == options_in(lab.run(ALLOCBPF, "--help"))


def test_bash_completes(lab, installed):
    def offers(*words):
        script = '. "$0"; COMP_WORDS=(allocbpf "$@"); COMP_CWORD=$#; _allocbpf; echo "${COMPREPLY[*]}"'
        completion = installed / "share/bash-completion/completions/allocbpf"
        return lab.run("bash", "-c", script, completion, *words).split()

    (lab.folder / "run.allocbpf").touch()
    assert set(offers("--")) == options_in(lab.run(ALLOCBPF, "--help"))
    assert sorted(offers("re")) == ["report", "restore"] and offers("report", "ru") == ["run.allocbpf"]
    assert offers("--sort", "t") == ["total", "temporary", "time"] and offers("--view", "=", "p") == ["pages"]
    assert "1" in offers("-p", "") and offers("-i", "") == []


def test_zsh_completes(lab, installed):
    script = r"""zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell "fpath=(${(q)1} \$fpath); autoload -U compinit; compinit -u -D"
        zpty -w shell 'allocbpf() { print -r "[$*]"; }'
        zpty -w shell $'allocbpf --so\tgr\t--view pa\t--max-ov\t5'
        zpty -r shell said '*\[--*\]*'; print -r $said"""
    out = lab.run("zsh", "-fc", script, "zsh", installed / "share/zsh/site-functions")
    assert "[--sort=growth --view pages --max-overhead=5]" in out


def test_the_release_has_every_folder(lab):
    lab.run("make", "-C", ROOT, "dist", f"BUILD={lab.folder}")
    with tarfile.open(next(lab.folder.glob("allocbpf-*.tar.gz"))) as release:
        packed = {Path(*Path(name).parts[1:]) for name in release.getnames()}
    folders = {path.relative_to(ROOT) for path in ROOT.glob("[a-z]*") if path.is_dir()}
    assert folders - packed == {Path("build")} and Path("LICENSE") in packed
