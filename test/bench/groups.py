"""From the kill of one member until its whole group is ready again, on three nodes: restarted in place, and deleted
and recreated as a controller would."""

import random
import time
from collections.abc import Callable
from typing import Any

import common
from harness import Cluster, Node, Workload, container, wait_for
from harness.fleet import MANIFEST, group, start_all
from harness.recovery import launch

Json = dict[str, Any]

SAMPLES = 10
MEMBERS = 6
INIT_SECONDS = 20
STATUS_LAG = 3  # seconds
CONFIGURATION = "[Policy]\nSelector=side=in-place\nGroupBy=app\nRecovery=RestartGroup\n"


def listed(cluster: Cluster, workload: Workload) -> list[Json]:
    return cluster.api.list(f"/api/v1/namespaces/{workload.namespace}/pods", labelSelector=f"app={workload.name}")


def app_status(pod: Json) -> Json:
    return next(iter(pod["status"].get("containerStatuses", [])), {})


def wait_until(cluster: Cluster, workload: Workload, condition: Callable[[list[Json]], bool]) -> None:
    wait_for(lambda: condition(listed(cluster, workload)), f"{workload} to go on", interval=0.05)


def outage(cluster: Cluster, workload: Workload, recreates: bool) -> float:
    """The stand-in for a controller deletes all members as soon as a pod's status shows the exit."""
    members = workload.pods()
    old_runs = {app_status(pod)["containerID"] for pod in listed(cluster, workload)}
    victim = random.choice(members)
    kill = ["ctr", "-n", "k8s.io", "tasks", "kill", "-s", "KILL", victim.container_id()]

    def is_new(pod: Json) -> bool:
        status = app_status(pod)
        was_replaced = pod["metadata"]["uid"] not in {member.uid for member in members}
        return was_replaced == recreates and status.get("ready", False) and status["containerID"] not in old_runs

    def all_new(pods: list[Json]) -> bool:
        runs = [app_status(pod)["containerID"] for pod in pods if is_new(pod)]
        for run in runs:
            ready_at.setdefault(run, time.monotonic())
        return len(runs) == MEMBERS

    def is_over(pods: list[Json]) -> bool:
        """A run that the kubelet started too early can still show as ready after podmend has killed it."""
        return all_new(pods) and time.monotonic() - max(ready_at.values()) > STATUS_LAG

    ready_at: dict[str, float] = {}
    common.wait_random_moment()
    victim.node.run(*kill)
    began = time.monotonic()
    if recreates:
        wait_until(cluster, workload, lambda pods: any(
            app_status(pod)["restartCount"] > 0 or "running" not in app_status(pod)["state"] for pod in pods))
        for member in members:
            member.delete()
    wait_until(cluster, workload, is_over)
    return max(ready_at.values()) - began


def sample(cluster: Cluster, name: str, init_seconds: int) -> dict[str, float]:
    """Each side has a new group, so that neither the kubelet's back-off nor the spacing of incidents is in play."""
    def manifest(side: str) -> Json:
        loaders = [container("load", f"sleep {init_seconds}")] if init_seconds else []
        return group(f"{side}-{name}", size=MEMBERS, labels={"side": side}, initContainers=loaders)

    groups = {side: launch(cluster, manifest(side)) for side in random.sample(["in-place", "recreated"], 2)}
    for workload in groups.values():
        workload.wait_pods(MEMBERS, ready=True)
    times = {side: outage(cluster, workload, side == "recreated") for side, workload in groups.items()}
    for workload in groups.values():
        workload.delete()
    common.wait_empty(cluster.nodes[0])
    return times


def measure(node: Node) -> list[common.Row]:
    cases = {"that start at once": 0, f"whose init container takes {INIT_SECONDS} s": INIT_SECONDS}
    rows = []
    with Cluster.around(node) as cluster:
        cluster.apply(MANIFEST)
        start_all(cluster, CONFIGURATION)
        for what, init_seconds in cases.items():
            times = [sample(cluster, f"{init_seconds}-{number}", init_seconds) for number in range(SAMPLES)]
            rows.append(common.compare(
                f"Kill to a ready group of {MEMBERS} pods {what}, RestartGroup, {SAMPLES} samples",
                [each["in-place"] for each in times], "deleted and recreated", [each["recreated"] for each in times],
                "s", 1))
        workers = [worker.name for worker in cluster.workers]
    for name in workers:
        node.api.delete(f"/api/v1/nodes/{name}")
    return rows
