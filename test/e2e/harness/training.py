"""A real torch.distributed job, for a test and for the outcomes. Its ranks run trainer.py with the node's Python."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from .cluster import Cluster
from .fleet import spread
from .manifests import statefulset
from .objects import Pod
from .recovery import Json, launch, shared_path
from .waiting import wait_for

RANKS = 4
TORCH = Path("/usr/lib/python3/dist-packages/torch")
NO_TORCH = "PyTorch is missing; run test/setup training"
# What the busybox image lacks to run the node's programs, by the path in the container.
BORROWED = {"/usr": "/usr", "/lib": "/usr/lib", "/lib64": "/usr/lib64", "/etc/alternatives": "/etc/alternatives"}
# Longer than the kubelet's longest back-off.
TIMEOUT = 420


@dataclass
class Run:
    """What one process has logged. Without the annotation, its generation is 0."""

    rank: int
    generation: int
    started: float
    last_seen: float
    steps: list[Json] = field(default_factory=list, repr=False)
    ending: str = ""  # empty if it runs, or was killed

    def __str__(self) -> str:
        def clock(moment: float) -> str:
            return f"{time.strftime('%T', time.localtime(moment))}.{int(moment % 1 * 1000):03}"

        steps = f"steps {self.steps[0]['number']} to {self.steps[-1]['number']}" if self.steps else "no step"
        return (f"rank {self.rank}, generation {self.generation}, {clock(self.started)} to {clock(self.last_seen)}, "
                f"{steps} {self.ending}")


def manifest(name: str, reads_generation: bool, labels: dict[str, str] | None) -> Json:
    values = {"WORLD_SIZE": str(RANKS), "GLOO_SOCKET_IFNAME": "eth0", "OMP_NUM_THREADS": "1"}
    paths = {"POD_IP": "status.podIP"}
    if reads_generation:
        paths["GENERATION"] = "metadata.annotations['podmend.io/generation']"
    mounts = {f"node{inside.replace('/', '-')}": inside for inside in BORROWED}
    app = {"command": ["/usr/bin/python3", f"/shared/{name}/trainer.py"],
           "env": [*({"name": key, "value": value} for key, value in values.items()),
                   *({"name": key, "valueFrom": {"fieldRef": {"fieldPath": path}}} for key, path in paths.items())],
           "volumeMounts": [{"name": key, "mountPath": inside, "readOnly": True} for key, inside in mounts.items()]}
    volumes = [{"name": key, "hostPath": {"path": BORROWED[inside]}} for key, inside in mounts.items()]
    return statefulset(name, replicas=RANKS, labels=labels, app=app, volumes=volumes,
                       terminationGracePeriodSeconds=30, **spread(name))


class Training:
    """Creating one starts the job. Times are those of time.time(), which all nodes share."""

    def __init__(self, cluster: Cluster, name: str, reads_generation: bool = False,
                 labels: dict[str, str] | None = None) -> None:
        assert TORCH.exists(), NO_TORCH
        self._cluster, self._node, self.name = cluster, cluster.nodes[0], name
        self._log, self._offset = shared_path(self._node, f"{name}/log"), 0
        self._runs: dict[str, Run] = {}
        self._node.write(self._log, "")
        self._node.write(shared_path(self._node, f"{name}/trainer.py"),
                         Path(__file__).with_name("trainer.py").read_text())
        self.workload = launch(cluster, manifest(name, reads_generation, labels))

    def pod(self, rank: int) -> Pod:
        return wait_for(lambda: self._cluster.pod(f"{self.name}-{rank}"), f"a pod for rank {rank}")

    def runs(self) -> list[Run]:
        """All until now, oldest first."""
        with open(self._node.rig.open(self._log), "rb") as log:
            log.seek(self._offset)
            for line in log:
                if not line.endswith(b"\n"):
                    break
                self._offset += len(line)
                self._add(json.loads(line))
        return list(self._runs.values())

    def _add(self, entry: Json) -> None:
        if entry["event"] == "start":
            self._runs[entry["run"]] = Run(entry["rank"], entry["generation"], entry["time"], entry["time"])
        run = self._runs[entry["run"]]
        run.last_seen = max(run.last_seen, entry["time"])
        if entry["event"] == "step":
            run.steps.append(entry)
        elif entry["event"] in ("sigterm", "error"):
            run.ending = entry.get("text", "SIGTERM")

    def latest(self) -> list[Run]:
        """The last run of each rank that has had one, by rank."""
        return [run for _, run in sorted({run.rank: run for run in self.runs()}.items())]

    def wait_steps(self, since: float = 0, age: float = 0) -> list[Run]:
        """Waits until each rank trains in a run that began after `since`, and has done so `age` seconds into it."""
        __tracebackhide__ = True

        def training() -> list[Run] | None:
            runs = [run for run in self.latest()
                    if run.started > since and run.steps and run.steps[-1]["time"] - run.started >= age]
            return runs if len(runs) == RANKS else None

        return wait_for(training, f"all ranks of {self.name} to take steps in new runs", TIMEOUT)

    def kill(self, *ranks: int) -> float:
        """SIGKILL for these ranks at once. Returns when that was."""
        def send(signal: str) -> None:
            with ThreadPoolExecutor() as threads:
                list(threads.map(lambda task: task[0].run("ctr", "-n", "k8s.io", "tasks", "kill", "-s", signal,
                                                          task[1]), tasks))

        tasks = [(pod.node, running_container(pod)) for pod in map(self.pod, ranks)]
        if len(tasks) > 1:
            send("STOP")  # or the second could exit for the loss of the first, before its own signal comes
        send("KILL")
        return time.time()


def running_container(pod: Pod) -> str:
    """From the runtime, since the pod's status is a second or more behind."""
    def ctr(*arguments: str) -> list[list[str]]:
        return [line.split() for line in pod.node.run("ctr", "-n", "k8s.io", *arguments).stdout.splitlines()]

    def running() -> set[str]:
        labels = f'labels."io.kubernetes.pod.uid"=={pod.uid},labels."io.kubernetes.container.name"==app'
        return ({row[0] for row in ctr("containers", "list", "--quiet", labels)}
                & {row[0] for row in ctr("tasks", "list") if row[-1] == "RUNNING"})

    return wait_for(running, f"a container of {pod} to run").pop()
