"""CPU and memory beside an earlier commit's, on the same node with the same pods."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import common
import exits
import idle
from common import Row, ratio
from harness import REPOSITORY, Node, Pod
from harness.package import ARCH
from harness.podmend import install

YOUTH = 300  # seconds, in which a container is sampled more often than later
CRASH_ROUNDS = 3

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


def crash(node: Node, pods: list[Pod]) -> tuple[float, ...]:
    latencies: list[tuple[float, float, float]] = []
    per_exit = common.cpu_per_event(node, pods, lambda pod: latencies.append(exits.kill(node, pod)))
    stored, _, sent = map(statistics.median, zip(*latencies))
    return stored, sent, per_exit


def take_turns(node: Node, rounds: int, turn: Callable[[], tuple[float, ...]], settle: bool) -> list[tuple[Any, Any]]:
    """Returns for each figure the turns of this program, and those of the earlier one.

    In this order, a machine that gets steadily faster or slower favours neither.
    """
    figures: dict[Path, list[tuple[float, ...]]] = {common.BUILD: [], folder: []}
    for program in (common.BUILD, folder, folder, common.BUILD) * rounds:
        install(node, program)
        common.start(node, common.size.pods, settle)
        figures[program].append(turn())
        node.podmend.stop()
        node.remove("/var/lib/podmend")
    return list(zip(zip(*figures[common.BUILD]), zip(*figures[folder])))


def measure(node: Node) -> list[Row]:
    node.podmend.stop()  # its first use installs the current program
    time.sleep(YOUTH)
    rested = take_turns(node, 1, lambda: rest(node), settle=True)

    # Each pod is killed once. Many short turns even out what one start of the daemon has by chance.
    pods = [pod for pod in common.crowd(node) if pod.restart_count() == 0]
    shares = [pods[first::4 * CRASH_ROUNDS] for first in range(4 * CRASH_ROUNDS)]
    crashed = take_turns(node, CRASH_ROUNDS, lambda: crash(node, shares.pop()), settle=False)
    common.replace(node, pods)

    rows = [("Crash to journal entry", "ms"), ("Crash until the entry is sent", "ms"), ("CPU per exit", "ms"),
            ("Idle CPU", "ms a minute"), ("Resident memory", "MiB"), ("Anonymous memory", "MiB")]

    def show(turns: tuple[float, ...], unit: str) -> str:
        return f"{statistics.median(turns):.2f} ({min(turns):.2f} to {max(turns):.2f}) {unit}"

    return [(f"{what}, {common.size.pods} pods", show(new, unit), f"{show(old, unit)}, commit {commit}",
             ratio(statistics.median(new), statistics.median(old)))
            for (what, unit), (new, old) in zip(rows, crashed + rested)]
