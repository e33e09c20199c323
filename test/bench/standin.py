"""CPU per exit with more pods than a kubelet can run here, against a stand-in API server and a stand-in runtime."""

import itertools
import json
import queue
import time
import uuid
from collections.abc import Iterable, Iterator
from typing import Any

import common
from common import Row, ratio
from faults.apiproxy import ApiProxy, Reply, Request
from faults.grpc import GrpcServer, decode, encode
from faults.puppets import Puppets, puppet
from harness import Node, wait_for

RUNNING, EXITED = 1, 2


class FakePod:
    """A copy of a real pod under another name, with the runtime's records of it."""

    def __init__(self, template: dict[str, Any], number: int) -> None:
        self.data = json.loads(json.dumps(template))
        self.name, self.uid, self.sandbox_id = f"fake-{number}", str(uuid.uuid4()), uuid.uuid4().hex * 2
        self.data["metadata"].update(name=self.name, uid=self.uid)
        self.namespace = template["metadata"]["namespace"]
        self.runs: list[dict[str, Any]] = []
        self.start()

    def start(self) -> None:
        self.runs.append({"id": uuid.uuid4().hex * 2, "attempt": len(self.runs), "began": time.time_ns(), "ended": 0})
        self.data["status"]["containerStatuses"][0].update(
            containerID=f"containerd://{self.runs[-1]['id']}", restartCount=len(self.runs) - 1, state={"running": {}})

    def crash(self) -> None:
        self.runs[-1]["ended"] = time.time_ns()
        status = self.data["status"]["containerStatuses"][0]
        status["state"] = {"terminated": {"containerID": status["containerID"], "exitCode": 137}}

    def sandbox(self) -> bytes:
        return encode((1, self.sandbox_id), (2, encode((1, self.name), (2, self.uid), (3, self.namespace))))

    def container(self, run: dict[str, Any]) -> bytes:
        labels = {"name": self.name, "namespace": self.namespace, "uid": self.uid}
        return encode((1, run["id"]), (2, self.sandbox_id), (3, encode((1, "app"), (2, run["attempt"]))),
                      (6, EXITED if run["ended"] else RUNNING), (7, run["began"]),
                      *((8, encode((1, f"io.kubernetes.pod.{key}"), (2, value))) for key, value in labels.items()))


def drain(items: queue.Queue[bytes], server: ApiProxy | GrpcServer) -> Iterator[bytes]:
    while not server.closed.is_set():
        try:
            yield items.get(timeout=1)
        except queue.Empty:
            pass


class FakeApi(ApiProxy):
    """Serves the pods and takes the writes. The Node is the real one."""

    def __init__(self, node: Node, pods: list[FakePod]) -> None:
        super().__init__(node)
        self._pods = {pod.name: pod for pod in pods}
        self._versions = itertools.count(1 << 30)
        self._changes: queue.Queue[bytes] = queue.Queue()

    def publish(self, pod: FakePod) -> None:
        pod.data["metadata"]["resourceVersion"] = str(next(self._versions))
        self._changes.put(json.dumps({"type": "MODIFIED", "object": pod.data}).encode() + b"\n")

    def answer(self, request: Request) -> Reply:
        if "/nodes" in request.path:
            return self.forward(request)
        if request.is_watch:
            return Reply(200, drain(self._changes, self))
        if "/events" in request.path:
            return Reply(201, [request.body])
        if request.path.endswith("/pods"):
            return Reply(200, [json.dumps({"kind": "PodList", "metadata": {"resourceVersion": str(1 << 29)},
                                           "items": [pod.data for pod in self._pods.values()]}).encode()])
        pod = self._pods[request.path.split("/")[6]]
        if request.method == "PATCH":
            conditions = pod.data["status"]["conditions"] + json.loads(request.body)["status"]["conditions"]
            pod.data["status"]["conditions"] = list({each["type"]: each for each in conditions}.values())
            self.publish(pod)
        return Reply(200, [json.dumps(pod.data).encode()])


class FakeRuntime(GrpcServer):
    def __init__(self, node: Node, pods: list[FakePod]) -> None:
        super().__init__(node)
        self._pods = pods
        self._events: queue.Queue[bytes] = queue.Queue()

    def publish(self, topic: str, pod: FakePod) -> None:
        id = pod.runs[-1]["id"]
        self._events.put(encode((3, topic), (4, encode((2, encode((1, id), (2, id)))))))

    def answer(self, path: str, request: bytes) -> Iterable[bytes]:
        method = path.rpartition("/")[2]
        if method == "Subscribe":
            return drain(self._events, self)
        if method == "Version":
            return [encode((2, "containerd"), (3, "stand-in"))]
        if method == "ContainerStatus":
            run = next(run for pod in self._pods for run in pod.runs if run["id"].encode() in request)
            return [encode((1, encode((3, EXITED if run["ended"] else RUNNING), (5, run["began"]), (6, run["ended"]),
                                      (7, 137 if run["ended"] else 0))))]

        # A filter names a pod's UID or a container's ID.
        wanted = dict(decode(request)).get(1, b"").decode("latin-1")
        if method == "ListPodSandbox":
            return [encode(*((1, pod.sandbox()) for pod in self._pods if not wanted or pod.uid in wanted))]
        return [encode(*((1, pod.container(run)) for pod in self._pods for run in pod.runs
                         if not wanted or pod.uid in wanted or run["id"] in wanted))]


def sample(node: Node, template: dict[str, Any], count: int) -> tuple[float, int]:
    """Returns the CPU per exit, and the daemon's anonymous memory."""
    def crash(pod: FakePod) -> None:
        pod.crash()
        runtime.publish("/tasks/exit", pod)
        runtime.publish("/tasks/delete", pod)
        api.publish(pod)
        wait_for(lambda: "podmend.io" in str(pod.data["status"]["conditions"]), "the condition", interval=0.02)
        pod.start()
        runtime.publish("/tasks/start", pod)
        api.publish(pod)

    pods = [FakePod(template, number) for number in range(count)]
    with FakeApi(node, pods) as api, FakeRuntime(node, pods) as runtime:
        common.start(node, count)
        cpu = common.cpu_per_event(node, pods[:common.size.samples], crash)
        _, anonymous = common.memory(node)
        node.podmend.stop()
    node.remove("/var/lib/podmend")
    return cpu, anonymous


def measure(node: Node) -> list[Row]:
    template = Puppets(node).start(puppet("template"))[0].get()
    few, many = common.size.pods, common.size.pods * 10
    (base, small), (cpu, large) = sample(node, template, few), sample(node, template, many)
    return [(f"CPU per exit, {many} stand-in pods", f"{cpu:.1f} ms", f"{base:.1f} ms at {few}", ratio(cpu, base)),
            (f"Anonymous memory, {many} stand-in pods", f"{large / 1024:.1f} MiB", f"{small / 1024:.1f} MiB at {few}",
             ratio(large, small))]
