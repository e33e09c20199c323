"""Several nodes: node1, which also runs the control plane, and the workers that have joined it."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

from .node import Node
from .podmend import matching
from .rig import WorkerRig


class Worker(Node):
    """It shares the test's namespace, and the list of what to delete afterwards, with node1."""

    def __init__(self, first, rig):
        self._first = first
        self.name = rig.name
        super().__init__(rig)
        self.created, self.audit_log, self.peers = first.created, first.audit_log, first.peers

    @property
    def namespace(self):
        return self._first.namespace

    @contextlib.contextmanager
    def cut_off(self):
        """Drops the packets between this node and the API server's port. Pods, exec and logs stay reachable."""
        self.rig("cut-off")
        try:
            yield
        finally:
            self.rig("reconnect")


class Cluster:
    """`with Cluster.boot(3) as cluster`, or in pytest the fixture `cluster`.

    nodes      node1, node2 and so on
    workers    all but node1

    What concerns the API alone is the same on the cluster and on each node: create(), apply(), pods() and so on. So
    the scheduler places a pod whichever node creates it, unless it has a nodeName, and pod.node is where it went.
    """

    SHARED = {"api", "apply", "control_plane", "create", "create_namespace", "events", "kubectl", "namespace", "peers",
              "pod", "pods"}

    def __init__(self, first, stack):
        self.nodes = [first]
        self.workers = []
        self._stack = stack

    def __getattr__(self, name):
        if name not in self.SHARED:
            raise AttributeError(f"a cluster has no {name}; ask one of its nodes")
        return getattr(self.nodes[0], name)

    @classmethod
    @contextlib.contextmanager
    def boot(cls, size=3, **variables):
        """Takes the rig's variables, as Node.boot() does."""
        with Node.boot(**variables) as first, cls.around(first, size) as cluster:
            yield cluster

    @classmethod
    @contextlib.contextmanager
    def around(cls, first, size=3):
        """Adds workers to a node that runs. When they end, their Node objects and pods stay, for a Baseline."""
        with contextlib.ExitStack() as stack:
            cluster = cls(first, stack)
            cluster.grow(size)
            yield cluster

    def grow(self, size):
        """Has further workers join, and returns them."""
        first = self.nodes[0]
        rigs = [WorkerRig(first.rig, f"node{number}") for number in range(len(self.nodes) + 1, size + 1)]
        for rig in rigs:
            self._stack.callback(rig.down)
        with ThreadPoolExecutor() as threads:
            list(threads.map(WorkerRig.up, rigs))
        for rig in rigs:
            worker = first.peers[rig.name] = Worker(first, rig)
            self._stack.callback(first.peers.pop, rig.name)
            self._stack.callback(worker.close)
            self.nodes.append(worker)
            self.workers.append(worker)
        return [first.peers[rig.name] for rig in rigs]

    def audit(self, **fields):
        """As Node.audit(), for all nodes. Each request has the name of its sender in `node`."""
        return matching(self.nodes[0].audit_log.requests(), fields)
