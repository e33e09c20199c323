"""What the fault tests share: a policy, pods that must be left alone, and the checks that end each test."""

import collections
import contextlib
import http.client
import itertools
import threading
from collections.abc import Callable, Iterator
from typing import Any

from harness import ApiError, Node, Pod, wait_for

from .puppets import Puppets, puppet

POLICY = """
[Agent]
DeleteLimit=100/1min
[Policy]
Selector=role=strict
Recovery=Delete
OnOOM=Delete
OnDrift=Delete
"""
STRICT = {"role": "strict"}

# Below the time-out of any call, so a daemon that blocks on a frozen peer misses it.
WATCHDOG = "[Service]\nWatchdogSec=8"


@contextlib.contextmanager
def repeating(action: Callable[[int], object], interval: float) -> Iterator[None]:
    """Calls the action with 0, 1, 2 and so on, beside the block."""
    def work() -> None:
        for number in itertools.takewhile(lambda _: not done.wait(interval), itertools.count()):
            action(number)

    done = threading.Event()
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
    thread.join()


def doomed_puppet(name: str) -> dict[str, Any]:
    """After a crash it never gets ready again, since a deletion that had to wait is dropped for a pod that recovers."""
    probe = {"exec": {"command": ["sh", "-c", "[ ! -e /orders/$HOSTNAME.crashed ]"]},
             "periodSeconds": 1, "timeoutSeconds": 60, "failureThreshold": 1000000}
    return puppet(name, labels=STRICT, app={"startupProbe": probe})


class Scene(Puppets):
    """bystanders  would be deleted at the first failure, and never fail
    counted     are only reported on
    doomed      are deleted when they fail; each has an owner of its own, so that none waits for another
    """

    def __init__(self, node: Node, counted: int = 1, doomed: int = 1) -> None:
        super().__init__(node)
        self.podmend = node.podmend.configure(POLICY).drop_in(WATCHDOG, "watchdog")
        pods = self.start(puppet("bystander", 2, labels=STRICT), puppet("counted", counted),
                          *(doomed_puppet(f"doomed-{number}") for number in range(doomed)))
        self.bystanders, self.counted, self.doomed = pods[:2], pods[2:2 + counted], pods[2 + counted:]
        self._containers = [pod.container_id() for pod in self.bystanders]

    def start_podmend(self) -> None:
        self.podmend.start().wait_journal(PODMEND_EVENT="Started")

    def reported(self, event: str) -> collections.Counter[str]:
        return collections.Counter(entry["POD_UID"] for entry in self.podmend.journal(PODMEND_EVENT=event))

    def wait_counted(self, *pods: Pod) -> None:
        for pod in pods:
            self.podmend.wait_journal(self.crashes[pod.uid], PODMEND_EVENT="ContainerFailed", POD_UID=pod.uid)

    def wait_handled(self, counted: Pod, doomed: Pod) -> None:
        self.wait_counted(counted, doomed)
        self.podmend.wait_journal(PODMEND_EVENT="Deleted", POD_UID=doomed.uid)
        wait_for(lambda: counted.condition("podmend.io/ContainerHealthy"), f"the condition of {counted}")

    def wait_restored(self) -> None:
        def sources(event: str) -> list[str]:
            return sorted(entry["PODMEND_REASON"] for entry in self.podmend.journal(PODMEND_EVENT=event)
                          if entry["PODMEND_REASON"] != "oom")  # without eBPF, that one stays degraded

        wait_for(lambda: sources("Degraded") == sources("Restored"), "each degraded source to be restored")

    def load(self) -> contextlib.AbstractContextManager[None]:
        """Keeps the pod watch busy, whenever the API server lets it."""
        def annotate(number: int) -> None:
            with contextlib.suppress(OSError, http.client.HTTPException, ApiError):
                self.bystanders[number % 2].annotate({"load": str(number)})

        return repeating(annotate, 0.2)

    def check(self) -> None:
        """No wrong action, no miscount, and no end of the daemon."""
        failed = [pod for pod in self.doomed if self.crashes[pod.uid]]
        evictions = self.node.audit(subresource="eviction")

        assert self.reported("ContainerFailed") == self.crashes
        assert self.reported("Deleted") == collections.Counter(pod.uid for pod in failed)
        assert {request["name"] for request in evictions} == {pod.name for pod in failed}
        assert not any(pod.alive() for pod in failed)
        assert not self.reported("Restarted") and not self.node.audit(verb="delete")
        assert all(pod.alive() for pod in self.bystanders + self.counted)
        assert [pod.container_id() for pod in self.bystanders] == self._containers
        assert not [pod for pod in self.bystanders if self.node.audit(verb="patch", name=pod.name)]
        assert self.podmend.show("NRestarts", "ActiveState") == {"NRestarts": "0", "ActiveState": "active"}
        assert not self.podmend.crashes()
