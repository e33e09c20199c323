"""The time from a release until a pool has a usable pod again, by recycling and by the two usual ways."""

import time
from collections.abc import Callable

from harness import Node, Pod, Workload, deployment, wait_for
from harness.pool import POOL_POLICY, litter, pooled, release, wait_outcome

import common

POLL = 0.02
USES = 3


def seconds(action: Callable[[], object]) -> float:
    common.wait_random_moment()
    began = time.monotonic()
    action()
    return time.monotonic() - began


def recycle(pod: Pod) -> None:
    """Ends with the answer, which makes the pod reusable. Its readiness gate opens one status update later."""
    assert wait_outcome(pod, release(pod), interval=POLL) == "Cleaned"


def replace(node: Node, pool: Workload, pod: Pod) -> None:
    pod.delete()
    wait_for(lambda: node.pods(f"app={pool.name}", ready=True), "a new pod to be ready", interval=POLL)


def restart(pod: Pod) -> None:
    count = pod.restart_count()
    pod.exec("kill 1", check=False)
    wait_for(lambda: pod.restart_count() > count and pod.running() and pod.ready(), "the restart", interval=POLL)


def measure(node: Node) -> list[common.Row]:
    node.podmend.configure(POOL_POLICY).start()
    # The other two do not wait for podmend to open a gate.
    pools = [node.create(deployment("recycled", **pooled())),
             *(node.create(deployment(name, **pooled(readinessGates=[]))) for name in ("replaced", "restarted"))]
    recycled, _, restarted = (pool.wait_pods(ready=True)[0] for pool in pools)

    ours, replacing = [], []
    for _ in range(max(common.size.samples, USES)):
        old, = pools[1].wait_pods(ready=True)
        for used in recycled, old:
            litter(used)
        ours.append(seconds(lambda: recycle(recycled)))
        recycled.wait_ready()
        replacing.append(seconds(lambda: replace(node, pools[1], old)))
        wait_for(old.gone, "the replaced pod to go")
    killing = [seconds(lambda: restart(restarted)) for _ in range(USES)][-1]

    third = ours[USES - 1]
    return [common.compare("Release to reusable", ours, "delete and recreate", replacing, "s", 2),
            ("Release to reusable, third use, one sample", f"{third:.2f} s", f"{killing:.2f} s, `kill 1`",
             common.ratio(third, killing))]
