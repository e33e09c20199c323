"""What the eBPF probes cost other programs: tight loops, with podmend running and stopped in a random order."""

import random
import statistics

import common
from common import Row
from harness import Node

LOOPS = "fork and exit", "a signal that a process handles itself", "a signal that another process ignores"
RUNS_PER_SAMPLE = 5


def measure(node: Node) -> list[Row]:
    program = common.install_program(node, "bench-loops")
    turns: dict[bool, list[list[float]]] = {True: [], False: []}
    sides = [True, False] * common.size.samples
    for probed in random.sample(sides, len(sides)):
        if probed:
            common.start(node, 0)
        output = node.sh(f"for i in $(seq {RUNS_PER_SAMPLE}); do {program}; done")
        turns[probed] += [[*map(float, line.split())] for line in output.splitlines()]
        node.podmend.stop()

    medians = ([*map(statistics.median, zip(*turns[probed]))] for probed in (True, False))
    return [(f"A loop of {loop}, per turn", f"{ours:.0f} ns", f"{bare:.0f} ns without podmend", f"{ours / bare:.3f}")
            for loop, ours, bare in zip(LOOPS, *medians)]
