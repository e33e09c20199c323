"""CPU and memory beside an earlier commit's, on the same node with the same pods."""

import statistics
import subprocess
import sys
from pathlib import Path

import common
import exits
import idle
from common import Row, ratio
from harness import REPOSITORY, Node
from harness.package import ARCH
from harness.podmend import install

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


def take_turn(node: Node, program: Path) -> tuple[float, ...]:
    """Returns the figures in the order of the rows. Each turn has half of the exits."""
    install(node, program)
    common.start(node, common.size.pods)
    at_rest, (resident, anonymous) = idle.idle_cpu(node), common.memory(node)
    pods = common.unharmed(node)[:(common.size.samples + 1) // 2]
    latencies: list[float] = []
    per_exit = common.cpu_per_event(node, pods, lambda pod: latencies.append(exits.kill(node, pod)[0]))
    node.podmend.stop()
    node.remove("/var/lib/podmend")
    common.replace(node, pods)
    return statistics.median(latencies), per_exit, at_rest, resident / 1024, anonymous / 1024


def measure(node: Node) -> list[Row]:
    node.podmend.stop()  # its first use installs the current program
    # In this order, a machine that gets steadily faster or slower favours neither.
    first, *theirs, last = [take_turn(node, program) for program in (common.BUILD, folder, folder, common.BUILD)]
    rows = [("Crash to journal entry", "ms"), ("CPU per exit", "ms"), ("Idle CPU", "ms a minute"),
            ("Resident memory", "MiB"), ("Anonymous memory", "MiB")]

    def show(turns: tuple[float, ...], unit: str) -> str:
        return "{:.2f} ({:.2f}, {:.2f}) {}".format(statistics.mean(turns), *turns, unit)

    return [(f"{what}, {common.size.pods} pods", show(new, unit), f"{show(old, unit)}, commit {commit}",
             ratio(sum(new), sum(old)))
            for (what, unit), new, old in zip(rows, zip(first, last), zip(*theirs))]
