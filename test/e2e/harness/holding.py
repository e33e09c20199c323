"""What the tests of drift, label holds and preflight share."""

import contextlib
import json
import uuid

from .manifests import pod
from .waiting import wait_for

HOLD = "[Agent]\nHoldLabels=yes\n"
ANNOTATION = "podmend.io/hold"
HOLD_FILE = "/var/lib/podmend/hold"
GATE = "/run/kubelet-gate"


def expression(key, operator, *values):
    return {"key": key, "operator": operator, **({"values": list(values)} if values else {})}


def affinity(*terms):
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": list(terms)}}}


def requiring(key, operator, *values):
    return affinity({"matchExpressions": [expression(key, operator, *values)]})


def parked(node, name, **spec):
    """A pod that the kubelet judges but never starts, since its volume is missing. That makes it cheap."""
    return pod(name, nodeName=node.name, automountServiceAccountToken=False, tolerations=[{"operator": "Exists"}],
               volumes=[{"name": "never", "hostPath": {"path": "/nonexistent", "type": "Directory"}}],
               app={"volumeMounts": [{"name": "never", "mountPath": "/never"}]}, **spec)


def verdict(data):
    """What the kubelet made of a parked pod: "admitted", the reason for which it refused it, or None so far."""
    status = data["status"]
    if status["phase"] == "Failed":
        return status["reason"]
    return "admitted" if status.get("containerStatuses") else None


def admits(node, selector):
    probe = node.create(parked(node, f"probe-{uuid.uuid4().hex[:8]}", nodeSelector=selector))
    result = wait_for(lambda: verdict(probe.get()), "the kubelet to judge a new pod")
    probe.delete(grace=0)
    return result == "admitted"


def label_for_kubelet(node, labels):
    """Sets labels, and waits until the kubelet's copy of the Node has them."""
    node.label(labels)
    wait_for(lambda: admits(node, labels), "the kubelet to see the labels")


def run_pods(node, **specs):
    """Starts a pod for each name, with these options of pod(), and returns {pod: container ID}."""
    pods = [node.create(pod(name, nodeName=node.name, **spec)) for name, spec in specs.items()]
    return {each: each.wait_running().container_id() for each in pods}


def start_podmend(node, configuration):
    """Returns once the pods that are running are in the ledger."""
    node.podmend.configure(configuration).start()
    for each in node.pods():
        wait_for(lambda: node.exists(f"/var/lib/podmend/pods/{each.uid}"), f"{each} to be in the ledger")


def drifted_pod(node, configuration=HOLD):
    """A running pod that wants pool=old on a node that now has pool=new, with the daemon not started."""
    node.podmend.configure(configuration)
    label_for_kubelet(node, {"pool": "old"})
    pods = run_pods(node, drifted={"nodeSelector": {"pool": "old"}})
    node.label({"pool": "new"})
    return pods


def shown(node):
    """All of the Node that a hold may change."""
    data = node.object.get()
    return {"labels": data["metadata"]["labels"], "cordoned": data["spec"].get("unschedulable", False),
            "hold": data["metadata"].get("annotations", {}).get(ANNOTATION)}


def wait_released(node, expected):
    wait_for(lambda: not node.exists(HOLD_FILE) and not shown(node)["hold"], "the hold to end")
    assert shown(node) == expected


def assert_untouched(node, pods):
    """The kubelet judges pods in the order that it hears of them, so its refusal of a new one comes last."""
    wait_for(lambda: not admits(node, {"pool": "old"}), "the kubelet to refuse a new pod that wants the old label")
    tasks = [line.split() for line in node.sh("ctr -n k8s.io tasks list").splitlines()]
    running = {task[0] for task in tasks if task[-1] == "RUNNING"}
    for each, container_id in pods.items():
        assert (each.phase(), each.container_id(), container_id in running) == ("Running", container_id, True), each


def wait_killed(victim):
    """Returns the kubelet's reason, from its Event: a pod that exits with 0 may end up Succeeded, and without one."""
    def refusals():
        return [event["reason"] for event in victim.events() if event["message"].startswith("Predicate ")]

    wait_for(lambda: victim.phase() in ("Failed", "Succeeded"), f"the kubelet to kill {victim}")
    return wait_for(refusals, f"the kubelet to say why it killed {victim}")[0]


@contextlib.contextmanager
def kubelet_held_back(node):
    """Restarts the kubelet, which gets as far as the hold and starts only when the block ends."""
    node.write(GATE, "")
    try:
        node.service("kubelet").drop_in("[Service]\nTimeoutStartSec=infinity\n"
                                        f"ExecStartPre=/bin/sh -c 'while [ -e {GATE} ]; do sleep 0.1; done'")
        holds = len(node.podmend.journal(PODMEND_EVENT="LabelsHeld"))
        node.systemctl("restart", "--no-block", "kubelet")
        node.podmend.wait_journal(holds + 1, PODMEND_EVENT="LabelsHeld")
        yield
    finally:
        node.remove(GATE)


def preflight(node, *arguments):
    """Returns the exit code and {name: (matches, survives, reason)}."""
    result = node.podmend.cli("preflight", "--json", *arguments, check=False)
    assert result.stdout, result.stderr
    return result.returncode, rows(result.stdout)


def rows(output):
    return {row["name"]: (row["matches"], row["survives"], row["reason"]) for row in json.loads(output)["pods"]}
