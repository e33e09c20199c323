"""What the benchmark's sections share: the crowd of pods, and ways to read the daemon's use of the machine."""

import math
import os
import random
import re
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from faults.puppets import puppet
from faults.usage import memory_kib
from harness import REPOSITORY, Node, Pod, wait_for
from harness.package import PORTABLE_PROGRAM

Row = tuple[str, str, str, str]

BUILD = REPOSITORY / os.environ.get("PODMEND_BUILD", PORTABLE_PROGRAM.parent)
CROWD = "/apis/apps/v1/namespaces/default/deployments/crowd"
# With these, and the node's podPidsLimit, podmend samples all that it can. The probe never runs.
SAMPLED = {"resources": {"limits": {"memory": "32Mi", "cpu": "1"}, "requests": {"cpu": "1m"}},
           "livenessProbe": {"exec": {"command": ["true"]}, "initialDelaySeconds": 86400, "periodSeconds": 3600}}


@dataclass
class Size:
    pods: int = 110
    samples: int = 30
    idle: int = 150  # long enough for each watch to be renewed


size = Size()


def crowd(node: Node) -> list[Pod]:
    return node.pods("app=crowd", "default", ready=True)


def fill(node: Node, count: int) -> None:
    """The crowd stays from one section to the next."""
    if node.api.find(CROWD):
        node.api.patch(CROWD, {"spec": {"replicas": count}})
    else:
        node.api.post(CROWD.rpartition("/")[0], puppet("crowd", count, app=SAMPLED))
    wait_for(lambda: len(crowd(node)) == count, f"{count} pods to be ready", 900, interval=1)


def replace(node: Node, pods: list[Pod]) -> None:
    """Leaves the crowd as it was before these pods of it were harmed."""
    for pod in pods:
        node.api.delete(pod.path)
    wait_for(lambda: all(pod.gone() for pod in pods), "the harmed pods to go", interval=1)
    fill(node, size.pods)


def wait_empty(node: Node) -> None:
    wait_for(lambda: not node.api.list(f"/api/v1/namespaces/{node.namespace}/pods"), "the section's pods to go")


def unharmed(node: Node) -> list[Pod]:
    """As many pods as there are samples to take, none of which the kubelet would make wait for a restart."""
    return [pod for pod in crowd(node) if pod.restart_count() == 0][:size.samples]


def install_program(node: Node, name: str) -> str:
    node.write(f"/usr/local/bin/{name}", (BUILD / name).read_bytes(), 0o755)
    return name


def start(node: Node, pods: int, settle: bool = True) -> None:
    """Returns once podmend has written down all the pods, and with `settle` as healthy, so that it is at rest."""
    starts = len(node.podmend.journal(PODMEND_EVENT="Started"))
    node.podmend.start().wait_journal(starts + 1, PODMEND_EVENT="Started")
    word = '"healthy":true' if settle else ""
    wait_for(lambda: int(node.sh('grep -rl "$1" /var/lib/podmend/pods | wc -l', word)) >= pods,
             "podmend to have taken in every pod", interval=1)


def memory(node: Node) -> tuple[int, int]:
    """Resident and anonymous KiB of the daemon, with the pages that its children do not share with it."""
    pid = node.podmend.pid()
    resident, anonymous = memory_kib(node.read(f"/proc/{pid}/status"))
    for child in node.sh('cat /proc/"$1"/task/*/children', str(pid)).split():
        rollup = {name: int(kib) for name, kib in re.findall(r"(\w+): +(\d+) kB",
                                                             node.read(f"/proc/{child}/smaps_rollup"))}
        resident += rollup["Private_Clean"] + rollup["Private_Dirty"]
        anonymous += rollup["Private_Dirty"]
    return resident, anonymous


def cpu_clock(node: Node) -> Callable[[], float]:
    """Returns a clock for the milliseconds of CPU of podmend's unit, with the child that writes its state."""
    root = "/sys/fs/cgroup/unified" if node.exists("/sys/fs/cgroup/unified") else "/sys/fs/cgroup"
    path = f"{root}{node.podmend.show('ControlGroup')['ControlGroup']}/cpu.stat"
    return lambda: int(dict(map(str.split, node.read(path).splitlines()))["usage_usec"]) / 1e3


def cpu_per_event(node: Node, subjects: Iterable[Any], event: Callable[[Any], None]) -> float:
    """The median, which leaves out the periodic work that falls into a few samples: that counts as idle CPU."""
    clock, costs = cpu_clock(node), []
    for subject in subjects:
        before = clock()
        event(subject)
        time.sleep(0.1)  # for the state file and the Event, which come last
        costs.append(clock() - before)
    return statistics.median(costs)


def wait_random_moment() -> None:
    """The kubelet looks at the runtime once a second, and whatever waited for it has just seen such a look."""
    time.sleep(random.random())


def ratio(ours: float, theirs: float) -> str:
    return f"1/{theirs / ours:.0f}" if 10 * ours < theirs else f"{ours / theirs:.2f}"


def summary(samples: Sequence[float]) -> tuple[float, float]:
    """The median, and the 95th percentile by nearest rank."""
    return statistics.median(samples), sorted(samples)[math.ceil(0.95 * len(samples)) - 1]


def compare(what: str, ours: Sequence[float], other: str, theirs: Sequence[float], unit: str, digits: int) -> Row:
    def times(samples: Sequence[float]) -> str:
        return "{:.{digits}f} ({:.{digits}f}) {}".format(*summary(samples), unit, digits=digits)

    return what, times(ours), f"{times(theirs)}, {other}", "{} ({})".format(*map(ratio, summary(ours), summary(theirs)))
