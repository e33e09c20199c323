"""The rig with workers is a real cluster."""

import pytest

from harness import ApiError, daemonset, pod, recovery, wait_for
from harness.api import Api

SERVE_NAME = "hostname >/tmp/index.html; echo serving; exec httpd -f -h /tmp"
NOTES = "/api/v1/namespaces/rig-notes/configmaps"
NOTES_FOR_NODES = """
apiVersion: v1
kind: Namespace
metadata: {name: rig-notes}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: notes, namespace: rig-notes}
spec: {hard: {count/configmaps: 5}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: notes, namespace: rig-notes}
rules: [{apiGroups: [""], resources: [configmaps], verbs: [create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: notes, namespace: rig-notes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: notes}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}]
"""
TIMED_OUT = 28


def curl(node, path, *options):
    """A request from that node, which the audit log takes for podmend's."""
    server = node.sh("sed -n 's/ *server: //p' /etc/kubernetes/kubelet.conf")
    return node.run("curl", "-fsS", "--cacert", "/etc/kubernetes/pki/ca.crt", "--user-agent", "podmend/1",
                    "--cert", "/var/lib/kubelet/pki/kubelet-client-current.pem", *options, server + path, check=False)


def fetch(client, server):
    return client.exec(f"wget -qO- http://{server.ip()}", check=False).stdout.strip()


@pytest.mark.full
def test_three_nodes_work_together(cluster):
    first, second, third = cluster.nodes
    cluster.apply(NOTES_FOR_NODES)
    web = cluster.create(daemonset("web", SERVE_NAME))
    for node in cluster.nodes:
        assert node.object.condition("Ready", status="True")
        assert curl(node, NOTES, "--json", f'{{"metadata": {{"name": "{node.name}"}}}}').returncode == 0
        request, = wait_for(lambda: node.audit(verb="create", resource="configmaps"), "the request to be logged")
        assert (request["user"]["username"], request["name"]) == (f"system:node:{node.name}", node.name)
    for token in None, second.token:
        with pytest.raises(ApiError, match='403.*node2.* is not allowed to modify node .*node3'):
            Api(second.rig, "node", token).patch(third.object.path, {"metadata": {"labels": {"color": "red"}}})

    on = {each.node: each for each in web.wait_pods(3, ready=True)}
    for client, server in (first, second), (second, third), (third, first):
        wait_for(lambda: fetch(on[client], on[server]) == on[server].name, f"{client.name} to reach {server.name}")
    assert on[third].logs() == "serving\n"

    recovery.start(second)
    target = cluster.create(pod("target", nodeSelector={"kubernetes.io/hostname": second.name}))
    assert target.node is second
    target.wait_ready()
    with second.cut_off():
        assert curl(second, "/version", "--max-time", "1").returncode == TIMED_OUT
        assert curl(third, "/version").returncode == 0
        assert fetch(on[second], on[first]) == on[first].name
        recovery.request_restart(target)
    recovery.wait_answer(target)
    recovery.wait_said(target, "Restarted")
    recovery.wait_restarts(target, 1)
    assert {request["node"] for request in cluster.audit(resource="pods")} == {second.name}
