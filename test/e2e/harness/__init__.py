"""Drives a real node (test/rig) and the podmend on it, from tests, benchmarks and the demo.

    from harness import HOG, Node, deployment, wait_for

    with Node.boot() as node:                      # in pytest: the fixture `node`
        node.podmend.configure("[Policy]\\nOnOOM=Delete").start()
        victim, = node.create(deployment("web", HOG, memory="32Mi")).wait_pods()
        wait_for(victim.gone, "the pod to be deleted")
        assert node.podmend.journal(PODMEND_EVENT="OOMKilled", POD_UID=victim.uid)

manifests.py builds objects, objects.py has the handles that Node.create() returns, node.py the node, machine.py its
commands, files and services, podmend.py the agent, and cluster.py several nodes.
"""

from .api import ApiError
from .cluster import Cluster
from .machine import CommandError
from .manifests import HOG, HOG_MEMORY, IDLE, IMAGE, container, daemonset, deployment, job, pdb, pod, statefulset
from .node import Node
from .objects import Object, Pod, Workload
from .podmend import PROGRAM
from .rig import REPOSITORY, Rig
from .waiting import holds_for, wait_for

__all__ = [
    "ApiError", "Cluster", "CommandError", "HOG", "HOG_MEMORY", "IDLE", "IMAGE", "Node", "Object", "PROGRAM", "Pod",
    "REPOSITORY", "Rig", "Workload", "container", "daemonset", "deployment", "holds_for", "job", "pdb", "pod",
    "statefulset", "wait_for",
]
