"""One copy of an incident's workload, in a namespace of its own on one side."""

import contextlib
import copy
from concurrent.futures import Future

from faults.registry import Registry
from harness import Node, Pod, Workload, pdb, wait_for
from harness.recovery import Json, launch

from meter import Meter
from sides import Side
from workloads import MARKER, NAME, REPLICAS, service

DEPLOY_TIMEOUT = 300


class Trial:
    """place     node1, with this trial's namespace as its own; the harness's helpers take it
    victim    the pod that the incident befalls, where there is one
    evicted   the pod on the node that is drained, likewise
    registry  where its image comes from, likewise
    cleanup   is closed when the trial ends
    """

    workload: Workload
    victim: Pod
    evicted: Pod
    registry: Registry

    def __init__(self, side: Side, name: str) -> None:
        self.side = side
        self.nodes: list[Node] = side.cluster.nodes
        self.place: Node = copy.copy(self.nodes[0])
        self.namespace = self.place.namespace = self.place.create_namespace(name)
        self.meter = side.meters[self.namespace] = Meter()
        self.cleanup = contextlib.ExitStack()
        self.cleanup.callback(self.place.api.delete, f"/api/v1/namespaces/{self.namespace}")

    def expose(self, with_budget: bool = True) -> None:
        self.place.create(service())
        if with_budget:
            self.place.create(pdb(NAME, maxUnavailable=1))

    def launch(self, manifest: Json) -> None:
        """Its pods get a folder that all nodes share as /shared, which stands for the world outside the cluster."""
        self.workload = launch(self.place, manifest)

    def serve(self, manifest: Json) -> None:
        """Returns once all replicas are in the Service."""
        def is_serving() -> bool:
            self.side.check_watches()
            return len(self.meter.addresses) == REPLICAS

        # maxUnavailable does not work for a DaemonSet: such a budget would refuse every eviction.
        self.expose(with_budget=manifest["kind"] != "DaemonSet")
        self.launch(manifest)
        wait_for(is_serving, f"{self.workload} to serve", DEPLOY_TIMEOUT, 0.5)

    def start_client(self) -> Future[None]:
        self.meter.want(REPLICAS)
        return self.side.client.load(self.meter)

    def scale(self, replicas: int) -> None:
        self.workload.scale(replicas)
        self.meter.want(replicas)

    def pod_on(self, node: Node) -> Pod:
        for pod in self.workload.pods():
            if pod.node.name == node.name:
                return pod
        raise RuntimeError(f"{self.workload} has no pod on {node.name}")

    def crash(self, signal: str, pod: Pod | None = None) -> None:
        """By default, of the pod on the node with the first name."""
        self.victim = pod = pod or min(self.workload.pods(), key=lambda each: each.node.name)
        self.meter.crashed.add(pod.ip())
        pod.kill(signal=signal)

    def victim_restarts(self) -> int:
        return self.meter.restarts.get(self.victim.uid, 0)

    def victim_ended(self) -> bool:
        return self.victim.uid in self.meter.ended

    def all_ready(self) -> bool:
        """By the Service and by the pods, since either may lag."""
        pods = self.place.pods(f"app={NAME}", ready=True)
        return len(pods) >= self.meter.wanted and {pod.ip() for pod in pods} == set(self.meter.addresses)

    def find_log(self) -> str | None:
        """Looks for the crash's last line as a developer would, and says where it is."""
        def shows(*arguments: str) -> bool:
            return MARKER in self.place.kubectl(*arguments, check=False).stdout

        pods = self.place.pods(f"app={NAME}")
        pods.sort(key=lambda pod: -self.meter.restarts.get(pod.uid, 0))
        for where, options in ("logs", []), ("logs --previous", ["--previous"]):
            if any(shows("logs", pod.name, "--container=app", *options) for pod in pods):
                return where
        return "describe" if shows("describe", self.workload.kind, self.workload.name) else None
