"""Finding and summing stacks in a view of a JSON report."""


def functions(stack):
    """Without parameters and return types."""
    return [(frame["function"] or "?").split("(")[0].split(" ")[-1] for frame in stack["frames"]]


def through(view, function):
    return [stack for stack in view["stacks"] if function in functions(stack)]


def total(view, function, key):
    return sum(stack[key] for stack in through(view, function))


def live(view, function):
    return total(view, function, "live_bytes"), total(view, function, "live_count")


def assert_whole(view, *chain):
    """Every stack through the first function is complete, and has the others above it."""
    stacks = through(view, chain[0])
    assert stacks, f"no stack through {chain[0]}"
    for stack in stacks:
        names = iter(functions(stack))
        assert stack["complete"] and all(name in names for name in chain), functions(stack)


def whole_share(view, key="live_bytes"):
    return sum(stack[key] for stack in view["stacks"] if stack["complete"]) / view[key]


def sized(view, size):
    return [stack for stack in view["stacks"] if stack["total_bytes"] == size * stack["total_count"]]


def java_frames(stack):
    return [frame for frame in stack["frames"] if frame["kind"] == "java"]
