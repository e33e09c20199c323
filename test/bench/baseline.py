"""CPU and memory beside an earlier commit's, on the same node with the same pods."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import common
import exits
import idle
from common import Row, ratio
from harness import REPOSITORY, Node
from harness.package import ARCH
from harness.podmend import install

YOUTH = 300  # seconds, in which a container is sampled more often than later

commit = ""
folder = Path()


def build(revision: str, portable: bool) -> None:
    """In a clone that is kept for the next run, and in the same way as the current program."""
    global commit, folder
    commit = subprocess.check_output(["git", "-C", REPOSITORY, "rev-parse", "--short", f"{revision}^{{commit}}"],
                                     text=True).strip()
    clone = REPOSITORY / "build/baseline" / commit
    folder = clone / (f"build/portable/{ARCH}" if portable else "build/release")
    if not clone.exists():
        subprocess.run(["git", "clone", "-q", "--no-checkout", REPOSITORY, clone], check=True)
    plain = [["cmake", "-G", "Ninja", "-B", folder, "-DBUILD_TESTING=OFF"], ["cmake", "--build", folder]]
    steps = [["packaging/build", ARCH]] if portable else plain
    for command in [["git", "checkout", "-q", "--detach", commit], *steps]:
        subprocess.run(command, cwd=clone, check=True, stdout=sys.stderr)


def rest(node: Node) -> tuple[float, ...]:
    at_rest = idle.idle_cpu(node)
    return at_rest, *(kib / 1024 for kib in common.memory(node))


def crash(node: Node) -> tuple[float, ...]:
    """Each program has half of the exits in each of its turns."""
    pods = common.unharmed(node)[:(common.size.samples + 1) // 2]
    latencies: list[float] = []
    per_exit = common.cpu_per_event(node, pods, lambda pod: latencies.append(exits.kill(node, pod)[0]))
    common.replace(node, pods)
    return statistics.median(latencies), per_exit


def take_turns(node: Node, turn: Callable[[Node], tuple[float, ...]]) -> list[tuple[float, ...]]:
    """In this order, a machine that gets steadily faster or slower favours neither."""
    figures = []
    for program in common.BUILD, folder, folder, common.BUILD:
        install(node, program)
        common.start(node, common.size.pods)
        figures.append(turn(node))
        node.podmend.stop()
        node.remove("/var/lib/podmend")
    return figures


def measure(node: Node) -> list[Row]:
    node.podmend.stop()  # its first use installs the current program
    time.sleep(YOUTH)
    rested = take_turns(node, rest)
    first, *theirs, last = [(*crashed, *at_rest) for crashed, at_rest in zip(take_turns(node, crash), rested)]
    rows = [("Crash to journal entry", "ms"), ("CPU per exit", "ms"), ("Idle CPU", "ms a minute"),
            ("Resident memory", "MiB"), ("Anonymous memory", "MiB")]

    def show(turns: tuple[float, ...], unit: str) -> str:
        return "{:.2f} ({:.2f}, {:.2f}) {}".format(statistics.mean(turns), *turns, unit)

    return [(f"{what}, {common.size.pods} pods", show(new, unit), f"{show(old, unit)}, commit {commit}",
             ratio(sum(new), sum(old)))
            for (what, unit), new, old in zip(rows, zip(first, last), zip(*theirs))]
