"""Pods that take orders through a FIFO, which works whichever of the node's services is down."""

import collections
import errno
import os
from typing import Any

from harness import Node, Pod, deployment, wait_for

from .server import FOLDER, host_path

ORDERS = f"{FOLDER}/orders"
SCRIPT = """trap 'exit 0' TERM; fifo=/orders/$HOSTNAME
while :; do rm -f $fifo; mkfifo $fifo; (read -r order <$fifo; eval "$order") & wait $! || exit; done"""
EXIT_CODE = 7
ALLOCATE = "dd if=/dev/zero of=/dev/null bs=64M"


def puppet(name: str, replicas: int = 1, app: dict[str, Any] | None = None, **options: Any) -> dict[str, Any]:
    """A Deployment; the options are deployment()'s."""
    return deployment(name, SCRIPT, replicas=replicas, **options,
                      app={"volumeMounts": [{"name": "orders", "mountPath": "/orders"}], **(app or {})},
                      volumes=[{"name": "orders", "hostPath": {"path": ORDERS, "type": "DirectoryOrCreate"}}])


class Puppets:
    """`crashes` is the truth: how often each pod, by UID, has been made to fail."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.crashes: collections.Counter[str] = collections.Counter()

    def start(self, *manifests: dict[str, Any]) -> list[Pod]:
        """Returns the pods of all, in order, once they are ready."""
        workloads = [(self.node.create(manifest), manifest["spec"]["replicas"]) for manifest in manifests]
        return [pod for workload, count in workloads for pod in workload.wait_pods(count, ready=True, timeout=600)]

    def try_order(self, pod: Pod, script: str) -> bool:
        """False where its container is not waiting for one. An order that fails ends the container with its code."""
        path = host_path(self.node, f"{ORDERS}/{pod.name}")
        try:
            fifo = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENXIO):
                raise
            return False
        os.unlink(path)
        os.write(fifo, f"{script}\n".encode())
        os.close(fifo)
        return True

    def order(self, pod: Pod, script: str) -> None:
        wait_for(lambda: self.try_order(pod, script), f"{pod} to take an order")

    def crash(self, *pods: Pod) -> None:
        for pod in pods:
            self.order(pod, f": >$fifo.crashed; exit {EXIT_CODE}")
            self.crashes[pod.uid] += 1

    def ask(self, pod: Pod, script: str, timeout: float = 120) -> str:
        """Runs the script to its end, and returns what it printed."""
        self.order(pod, f"({script}) >$fifo.new; mv $fifo.new $fifo.out")
        path = f"{ORDERS}/{pod.name}.out"
        wait_for(lambda: self.node.exists(path), f"{pod} to answer", timeout)
        answer = self.node.read(path)
        os.unlink(host_path(self.node, path))
        return answer

    def allow_child_ooms(self) -> None:
        """On cgroup v2 the kubelet otherwise has the whole container killed. Call it before start()."""
        if self.node.exists("/sys/fs/cgroup/cgroup.controllers"):
            self.node.configure_kubelet(singleProcessOOMKill=True)


def child_ooms(count: int) -> str:
    """An order for a puppet with a memory limit. It prints the kernel's count of the container's OOM kills."""
    return (f"for i in $(seq {count}); do (echo 1000 >/proc/self/oom_score_adj; exec {ALLOCATE}); done 2>/dev/null;"
            " cat /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control 2>/dev/null"
            " | sed -n 's/^oom_kill //p'")
