"""What preflight says is what the kubelet's next start brings, and each pod that no hold saves is named."""

import json
import re

import pytest

from faults.webhook import CordonWebhook
from harness import Object, wait_for
from harness.holding import (
    HOLD, affinity, assert_untouched, drifted_pod, expression, label_for_kubelet, preflight, run_pods, shown,
    start_podmend, wait_killed, wait_released)
from harness.identities import KUBEADM_CONFIG, identities_on
from harness.pool import POOL_POLICY, litter, pooled, release, traces, wait_outcome
from harness.recovery import said, wait_said

ROLE = "node-role.kubernetes.io/worker"
ZONE = "topology.kubernetes.io/zone"

RELAY = """
import select, socket, socketserver

class Relay(socketserver.BaseRequestHandler):
    def handle(self):
        ends = [self.request, socket.create_connection(("127.0.0.1", 6443))]
        while data := (source := select.select(ends, [], [])[0][0]).recv(65536):
            ends[source is self.request].sendall(data)

socketserver.ThreadingTCPServer.allow_reuse_address = True
socketserver.ThreadingTCPServer(("127.0.0.1", 6444), Relay).serve_forever()
"""


def doctor_failures(node):
    report = json.loads(node.podmend.cli("doctor", "--json", check=False).stdout)
    return {check["name"]: check["detail"] for check in report["checks"] if check["result"] == "failed"}


def restart_and_lose(node, victim, reason):
    node.service("kubelet").restart()
    assert wait_killed(victim) == "NodeAffinity"
    return wait_said(victim, "HoldFailed", PODMEND_REASON=reason)["MESSAGE"]


def restart_and_keep(node, pods):
    operators = shown(node)
    node.service("kubelet").restart()
    wait_released(node, operators)
    assert_untouched(node, pods)


def test_a_drifted_pod_that_is_released_while_the_kubelet_is_down_is_saved(node):
    label_for_kubelet(node, {"pool": "old"})
    start_podmend(node, HOLD + POOL_POLICY)
    target, = run_pods(node, target=pooled(nodeSelector={"pool": "old"}))
    litter(target.wait_ready())
    node.label({"pool": "new"})
    wait_said(target, "AffinityDrift")

    node.service("kubelet").stop()
    token = release(target)
    wait_for(lambda: "RUNNING" not in node.sh("ctr -n k8s.io tasks list"), "nothing to run on the node")
    assert preflight(node) == (0, {"target": (False, True, "Held")})
    node.service("kubelet").start()

    assert (wait_outcome(target, token), traces(target)) == ("Cleaned", [])
    assert not said(target, "PodAtRisk") and not said(target, "HoldFailed")


def test_a_hold_sets_no_value_that_the_node_never_had(node):
    either = {"affinity": affinity({"matchExpressions": [expression("tier", "In", "payments")]},
                                   {"matchExpressions": [expression("pool", "In", "blue")]})}
    label_for_kubelet(node, {"pool": "blue"})
    pods = run_pods(node, either=either)
    start_podmend(node, HOLD)
    node.label({"pool": "red"})
    restart_and_keep(node, pods)

    # Now the other term would be the only way.
    label_for_kubelet(node, {"pool": "red"})
    red = run_pods(node, red={"nodeSelector": {"pool": "red"}})
    assert preflight(node) == (1, {"either": (False, False, "Conflict"), "red": (True, True, "Matches")})
    restart_and_lose(node, *pods, "Conflict")
    assert_untouched(node, red)
    assert {key for patch in node.audit(verb="patch", resource="nodes")
            for key in patch["requestObject"]["metadata"].get("labels", {})} == {"pool"}


def test_a_deleted_node_is_told_of_beforehand_and_afterwards(node):
    def delete_node():
        node.service("kubelet").stop()
        node.object.delete()

    def take_new_node():
        node.object = Object(node, "v1", "Node", wait_for(lambda: node.api.find(node.object.path), "a new Node"))

    label_for_kubelet(node, {"pool": "old"})
    pods = run_pods(node, labelled={"nodeSelector": {"pool": "old"}},
                    linux={"nodeSelector": {"kubernetes.io/os": "linux", "kubernetes.io/hostname": node.name}})
    labelled, linux = pods
    start_podmend(node, HOLD)
    own_labels = {key: value for key, value in node.labels().items() if key != "pool"}
    room = {key: node.object.get()["status"][key] for key in ("capacity", "allocatable")}
    node.service("kube-controller-manager").stop()  # or it would delete the pods of a Node that is gone
    try:
        delete_node()
        wait_said(labelled, "PodAtRisk", PODMEND_REASON="NodeMissing")
        assert preflight(node) == (1, {"labelled": (False, False, "NodeMissing"), "linux": (True, True, "Matches")})

        # The advice is to create the Node first, with its room for pods.
        node.api.post("/api/v1/nodes", {"metadata": {"name": node.name, "labels": own_labels}})
        take_new_node()
        assert preflight(node)[1]["linux"] == (True, False, "NoCapacity")
        node.api.patch(f"{node.object.path}/status", {"status": room})
        assert preflight(node)[1]["labelled"] == (False, True, "Held")
        restart_and_keep(node, pods)

        delete_node()
        assert "the Node is deleted" in restart_and_lose(node, labelled, "NodeMissing")
    finally:
        node.service("kubelet").start()
        take_new_node()
    assert_untouched(node, {linux: pods[linux]})
    assert not said(linux, "PodAtRisk") and not said(linux, "HoldFailed")


@pytest.mark.full
def test_a_hold_that_has_no_way_to_the_server_is_told_of_by_the_daemon(node):
    pods = drifted_pod(node)
    start_podmend(node, HOLD + "HoldKubeconfig=/etc/wrong")
    assert "/etc/wrong" in wait_said(*pods, "PodAtRisk", PODMEND_REASON="ServerOutOfReach")["MESSAGE"]
    assert node.podmend.cli("preflight", check=False).returncode == 2


@pytest.mark.full
def test_a_server_that_stops_with_the_kubelet(node):
    node.write("/run/relay.py", RELAY)
    node.write("/run/relayed.conf", node.read(KUBEADM_CONFIG).replace(":6443", ":6444"), 0o600)
    node.service("kubelet").drop_in("[Service]\nExecStartPost=/bin/sh -c '/usr/bin/python3 /run/relay.py &'").restart()
    relayed = HOLD + "Kubeconfig=/run/relayed.conf\n"

    def wait_relay():
        wait_for(lambda: node.run("curl", "-ks", "https://127.0.0.1:6444", check=False).returncode == 0, "the relay")

    pods = drifted_pod(node, relayed + f"HoldKubeconfig={KUBEADM_CONFIG}")
    wait_relay()
    node.podmend.start()
    wait_said(*pods, "AffinityDrift")
    assert (preflight(node), doctor_failures(node)) == ((0, {"drifted": (False, True, "Held")}), {})
    restart_and_keep(node, pods)

    node.podmend.configure(relayed)
    wait_relay()
    assert preflight(node) == (1, {"drifted": (False, False, "ServerOutOfReach")})
    assert "127.0.0.1:6444, stops with kubelet.service" in doctor_failures(node)["label-hold"]
    assert "6444" in restart_and_lose(node, *pods, "Hold")


def test_labels_in_the_kubelets_flags(node):
    label_for_kubelet(node, {"pool": "old", ZONE: "old"})
    saved = run_pods(node, pool={"nodeSelector": {"pool": "old"}})
    zoned, = run_pods(node, zoned={"nodeSelector": {ZONE: "old"}})
    node.podmend.configure(HOLD)
    node.label({"pool": "new", ZONE: "new"})
    assert preflight(node) == (0, {"pool": (False, True, "Held"), "zoned": (False, True, "Held")})

    # As kubeadm passes them. The running kubelet does not have them yet.
    kubelet = node.service("kubelet")
    command, = re.findall(r"argv\[\]=(.*?) ;", kubelet.show("ExecStart")["ExecStart"])
    node.write("/run/kubelet-flags.env", f'FLAGS="--v=2 --node-labels=pool=new,{ZONE}=new"\n')
    kubelet.drop_in(f"[Service]\nEnvironmentFile=/run/kubelet-flags.env\nExecStart=\nExecStart={command} $FLAGS")
    assert preflight(node) == (1, {"pool": (False, True, "Held"), "zoned": (False, False, "KubeletLabel")})

    operators = shown(node)
    restart_and_lose(node, zoned, "KubeletLabel")
    wait_released(node, operators)
    assert_untouched(node, saved)

    # The kubelet writes the one label of its flags to a Node that exists, and not the other.
    next(iter(saved)).delete(grace=0)
    node.label({"pool": "other", ZONE: "other"})
    kubelet.restart()
    wait_for(lambda: node.labels()[ZONE] == "new", "the kubelet to write its zone")
    assert node.labels()["pool"] == "other"


def test_a_webhook_that_refuses_the_patch(node):
    pods = drifted_pod(node, HOLD + "HoldCordon=no")
    with CordonWebhook(node) as webhook:
        webhook.register()
        assert preflight(node) == (0, {"drifted": (False, True, "Held")})

        start_podmend(node, HOLD)
        wait_said(*pods, "PodAtRisk", PODMEND_REASON="PatchRefused")
        assert preflight(node) == (1, {"drifted": (False, False, "PatchRefused")})
        assert webhook.message in node.podmend.cli("preflight", check=False).stdout
        assert webhook.message in doctor_failures(node)["label-hold"]
        assert webhook.message in restart_and_lose(node, *pods, "PatchRefused")
        assert webhook.denied == []


@pytest.mark.full
def test_a_unit_that_cannot_be_read_or_lacks_the_drop_in(node):
    pods = drifted_pod(node)
    bus = node.service("dbus").freeze()
    try:
        assert preflight(node) == (2, {"drifted": (False, None, "Held")})
        restart_and_keep(node, pods)
    finally:
        bus.thaw()

    node.service("kubelet").drop_in("[Service]\nExecStartPre=", "zz")
    assert preflight(node) == (1, {"drifted": (False, False, "NoHoldCommand")})


@pytest.mark.parametrize("key", ["HoldKubeconfig", pytest.param("Kubeconfig", marks=pytest.mark.full)])
def test_a_protected_label_is_held_by_an_identity_that_may_set_it(node, tmp_path, key):
    label_for_kubelet(node, {"pool": "old", ROLE: ""})
    pods = run_pods(node, role={"nodeSelector": {ROLE: ""}}, pool={"nodeSelector": {"pool": "old"}})
    role, _ = pods
    node.podmend.configure(HOLD)
    node.label({"pool": "new", ROLE: None})
    assert preflight(node) == (1, {"role": (False, False, "RestrictedLabel"), "pool": (False, True, "Held")})

    # The rights that the manual names. The daemon itself needs more.
    rules = [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["get", "patch"], "resourceNames": [node.name]},
             {"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]},
             {"apiGroups": [""], "resources": ["events"], "verbs": ["create", "patch"]}]
    if key == "Kubeconfig":
        rules.append({"apiGroups": [""], "resources": ["nodes", "pods"], "verbs": ["get", "list", "watch"]})
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "holder"}}
    node.create({**rbac, "kind": "ClusterRole", "rules": rules})
    node.create({**rbac, "kind": "ClusterRoleBinding", "subjects": [{"kind": "User", "name": "holder"}],
                 "roleRef": {"kind": "ClusterRole", "name": "holder"}})

    with identities_on(node, tmp_path) as identities:
        path = identities.write("holder", identities.kubeconfig(identities.inline("holders", user="holder")))
        start_podmend(node, f"{HOLD}{key}={path}")
        assert preflight(node) == (0, {"role": (False, True, "Held"), "pool": (False, True, "Held")})
        restart_and_keep(node, pods)
        assert ROLE not in node.labels()
        assert not said(role, "PodAtRisk") and not node.podmend.journal(PODMEND_EVENT="HoldFailed")

        node.podmend.configure(HOLD).reload()
        wait_said(role, "PodAtRisk", PODMEND_REASON="RestrictedLabel")


def test_a_hold_whose_identity_is_no_longer_accepted_is_undone_as_far_as_can_be(node):
    node.write("/run/stale.conf", re.sub(r"(?s)client-certificate: .*", "token: stale\n", node.read(KUBEADM_CONFIG)))
    node.podmend.configure(HOLD + "HoldKubeconfig=/run/stale.conf")
    operators = shown(node)
    hold = {"cordon": True, "labels": {"pool": {"original": None, "held": "old"}, ROLE: {"original": None, "held": ""}}}
    node.api.request("PATCH", node.object.path, {
        "metadata": {"labels": {"pool": "old", ROLE: ""}, "annotations": {"podmend.io/hold": json.dumps(hold)}},
        "spec": {"unschedulable": True}}, "application/merge-patch+json", fieldManager="podmend-hold")

    node.podmend.cli("release-labels")
    operators["labels"][ROLE] = ""
    wait_released(node, operators)
    assert f"no {ROLE}" in node.podmend.wait_journal(PODMEND_EVENT="HoldFailed", PODMEND_REASON="Release")["MESSAGE"]
