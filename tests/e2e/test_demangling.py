"""Symbols that overflow the demangler's stack, and so crash a worker of the symbol helper."""

import pytest
from harness import ALLOCBPF, parse_json


@pytest.mark.parametrize("count, is_demangled", [(15, True), (40, False)])
def test_crashes_cost_at_most_the_demangling_of_long_symbols(lab, count, is_demangled):
    long = "_ZN" + "8abcdefgh" * 200 + "Ev"
    bottomless = [f"_Z3f{i:02}" + "F" * 8000 for i in range(count)]
    chain = ["_Z5briefv", long, *bottomless]
    calls = ["malloc(4321)", *(f"{name}()" for name in chain)]
    (lab.folder / "chain.c").write_text(
        "#include <stdlib.h>\n"
        + "".join(f"void *{name}(void) {{ return {call}; }}\n" for name, call in zip(chain, calls))
        + f"int main(void) {{ return !{calls[-1]}; }}\n")
    lab.run("gcc", "chain.c", "-o", "chain")
    lab.run(ALLOCBPF, "-w", "out.json", "--", "./chain")
    [stack] = parse_json((lab.folder / "out.json").read_text())["processes"][0]["heap"]["stacks"]
    assert [frame["function"] for frame in stack["frames"][:count + 3]] == [
        "brief()", "::".join(["abcdefgh"] * 200) + "()" if is_demangled else long, *bottomless, "main"]
