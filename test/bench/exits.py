"""From a SIGKILL of a container to the journal, beside the time until a watch on the API server shows the same exit."""

import json
import subprocess
import time

import common
from common import Row
from faults.apiproxy import Request, ask_api_server
from harness import Node, Pod, pod as pod_manifest

# It stays until the exit has been dealt with, since its own end would compete for the processor.
KILL = """import os, random, sys, time
pid = int(open(f"/run/containerd/io.containerd.runtime.v2.task/k8s.io/{sys.argv[1]}/init.pid").read())
time.sleep(random.random())
now = time.monotonic()
os.kill(pid, 9)
time.sleep(0.1)
print(now)"""
BUSY = 40

cpu_per_exit: dict[int, float] = {}  # by the number of pods


def kill(node: Node, pod: Pod) -> tuple[float, float, float]:
    """Returns the milliseconds until the journal has the exit, the API server has it, and podmend has sent it."""
    container = pod.container_id()
    query = {"watch": "1", "fieldSelector": f"spec.nodeName={node.name},metadata.name={pod.name}",
             "resourceVersion": "0", "timeoutSeconds": "120"}
    watch = ask_api_server(node, Request("GET", f"/api/v1/namespaces/{pod.namespace}/pods", query, {}, b"")).chunks
    with node.popen("python3", "-ISc", KILL, container, stdout=subprocess.PIPE) as killer:
        statuses = (json.loads(line)["object"]["status"]["containerStatuses"][0] for line in watch)
        next(status for status in statuses if status["restartCount"] or "terminated" in status["state"])
        shown = time.monotonic()
        killed = float(killer.stdout.read())
    entry = node.podmend.wait_journal(PODMEND_EVENT="ContainerFailed", CONTAINER_ID_FULL=container)
    pod.wait_ready()
    stored = int(entry["__MONOTONIC_TIMESTAMP"]) / 1e3 - killed * 1e3
    in_journald = (int(entry["__REALTIME_TIMESTAMP"]) - int(entry["_SOURCE_REALTIME_TIMESTAMP"])) / 1e3
    return stored, (shown - killed) * 1e3, stored - in_journald


def sample(node: Node, pods: int) -> tuple[list[tuple[float, float, float]], float]:
    """Returns the latencies of some kills, and the CPU per kill."""
    common.start(node, pods)
    latencies: list[tuple[float, float, float]] = []
    cpu_per_exit[pods] = common.cpu_per_event(
        node, common.unharmed(node), lambda pod: latencies.append(kill(node, pod)))
    return latencies, cpu_per_exit[pods]


def measure(node: Node) -> list[Row]:
    def compare(how: str, latencies: list[tuple[float, float, float]]) -> Row:
        ours, api, _ = zip(*latencies)
        return common.compare(f"Crash to journal entry, {pods} pods{how}", ours, "until the API server shows it", api,
                              "ms", 1)

    pods = common.size.pods
    node.podmend.environment(PODMEND_RUNTIME_WATCH="poll")
    polled, polled_cpu = sample(node, pods)
    node.podmend.stop().environment()
    told, cpu = sample(node, pods)

    script = f"for i in $(seq {BUSY}); do while :; do :; done & done; wait"
    node.create(pod_manifest("busy", script, nodeName=node.name)).wait_running()
    starved = [kill(node, pod) for pod in common.unharmed(node)]
    return [compare("", told), compare(", without containerd's events", polled),
            compare(f", {BUSY} busy processes", starved),
            (f"CPU per exit, {pods} pods", f"{cpu:.1f} ms", "target 10 ms", common.ratio(cpu, 10)),
            ("The same without containerd's events", f"{polled_cpu:.1f} ms", "", "")]
