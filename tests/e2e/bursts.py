"""Playing a scene that overfills the ring, so that no loss depends on who gets the CPU."""

from harness import wait_until, whole_lines
from ring import is_empty, ring_positions

BURSTS = {"BURSTS": "1"}


def play_in_bursts(target, profiler):
    """TARGET was started with BURSTS. Each of its bursts finds the ring empty."""
    def said():
        return [line for line in whole_lines(target.out) if line in ("resting", "done")]

    with ring_positions(profiler.pid) as positions:
        while "done" not in (before := said()):
            wait_until(lambda: is_empty(positions), "empty ring")
            target.send()
            wait_until(lambda: said() != before, "end of the burst")
    assert "resting" in before
