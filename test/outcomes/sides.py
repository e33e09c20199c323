"""The two clusters: one with the kubelet alone, and one with podmend as the manual recommends it."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from harness import Cluster, Node, wait_for
from harness.fleet import MANIFEST, on_all
from harness.podmend import install
from harness.recovery import Json

from client import Client
from meter import Meter
from watch import Watch
from workloads import NAME

T, R = TypeVar("T"), TypeVar("R")

PRESET = "/usr/share/podmend/presets/10-recommended.conf"
WATCHED = {"/apis/discovery.k8s.io/v1/endpointslices": Meter.see_slice, "/api/v1/pods": Meter.see_pod,
           "/apis/batch/v1/jobs": Meter.see_controller,
           **{f"/apis/apps/v1/{kind}": Meter.see_controller for kind in ("deployments", "daemonsets", "statefulsets")}}


def at_once(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    items = list(items)
    with ThreadPoolExecutor(len(items) or 1) as threads:
        return list(threads.map(function, items))


class Side:
    """A cluster, with a client and a meter for each namespace in `meters`."""

    def __init__(self, cluster: Cluster, has_podmend: bool) -> None:
        self.cluster, self.has_podmend = cluster, has_podmend
        self.meters: dict[str, Meter] = {}
        rig = cluster.nodes[0].rig
        self.client = Client(rig)
        self._watches = [Watch(rig, path, self._to_meter(see)) for path, see in WATCHED.items()]
        if has_podmend:
            cluster.apply(MANIFEST)
            on_all(cluster, start_podmend)

    def check_watches(self) -> None:
        for watch in self._watches:
            watch.check()

    def check(self) -> None:
        """A podmend that has died would lose nothing."""
        self.check_watches()
        for node in self.cluster.nodes if self.has_podmend else []:
            state = node.service("podmend").show("ActiveState", "NRestarts")
            if state != {"ActiveState": "active", "NRestarts": "0"}:
                raise RuntimeError(f"podmend has not kept running on {node.name}: {state}")

    def _to_meter(self, see: Callable[[Meter, Json, bool], None]) -> Callable[[Json, bool], None]:
        def handler(data: Json, is_deleted: bool) -> None:
            meter = self.meters.get(data["metadata"]["namespace"])
            if meter and data["metadata"]["name"].startswith(NAME):
                see(meter, data, is_deleted)

        return handler


def start_podmend(node: Node) -> None:
    install(node)
    node.sh('test -f "$1"; mkdir -p "$2"; ln -s "$1" "$2"', PRESET, "/etc/podmend/podmend.conf.d/")
    wait_for(node.service("podmend").start().active, "podmend to run")


@contextlib.contextmanager
def boot_sides() -> Iterator[list[Side]]:
    """The control, then podmend's side."""
    stacks = {has_podmend: contextlib.ExitStack() for has_podmend in (False, True)}
    try:
        yield at_once(lambda has_podmend: Side(stacks[has_podmend].enter_context(Cluster.boot(3)), has_podmend), stacks)
    finally:
        at_once(contextlib.ExitStack.close, stacks.values())
