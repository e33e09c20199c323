"""`podmend doctor` names the cause of each fault, and changes nothing."""

import json
import time

from harness import pod
from harness.identities import identities_on


def findings(node, result="failed"):
    """Each check with that result, as "name: detail; remedy"."""
    run = node.podmend.cli("doctor", "--json", check=False)
    report = json.loads(run.stdout)
    assert run.returncode == any(check["result"] == "failed" for check in report["checks"]) == (not report["ok"])
    return [f"{check['name']}: {check['detail']}; {check['remedy']}"
            for check in report["checks"] if check["result"] == result]


def assert_fails(node, *words):
    failure, = findings(node)
    assert all(word in failure for word in words), failure


def test_a_sound_node_passes(node):
    node.create(pod("any")).wait_ready()
    node.podmend.configure("[Agent]\nHoldLabels=yes\nMetricsFile=/run/podmend/podmend.prom")
    node.sh("mkdir -p /run/podmend")
    assert not findings(node)
    assert [finding.split(":")[0] for finding in findings(node, "warning")] == ["daemon"]
    assert {request.get("resource") for request in node.audit()
            if request["verb"] not in ("get", "list") and "dryRun=All" not in request["requestURI"]} <= {
        "selfsubjectaccessreviews", "selfsubjectreviews"}

    node.podmend.start().wait_journal(PODMEND_EVENT="Started")
    lines = node.podmend.cli("doctor").stdout.splitlines()
    assert [line.split()[:2] for line in lines] == [["ok", name] for name in (
        "configuration", "kubelet", "credentials", "api-server", "node", "rights", "runtime", "ebpf", "capabilities",
        "state", "kubelet-root", "pod-logs", "metrics-file", "kubelet-drop-in", "label-hold", "daemon")]


def test_faults_in_the_configuration(node):
    for text, *words in [
        ("Kubecnfig=/x", "configuration:", "test.conf:2"),
        ("RuntimeEndpoint=/run/wrong.sock", "runtime:", "/run/wrong.sock", "No such file", "RuntimeEndpoint="),
        ("RuntimeEndpoint=/var/lib/kubelet/pod-resources/kubelet.sock", "runtime:", "no CRI runtime answers at /var/"),
        ("Kubeconfig=/etc/wrong", "credentials:", "no kubeconfig at /etc/wrong"),
        ("NodeName=node2", "node:", "Set NodeName=node1"),
        ("KubeletRoot=/mnt\nHoldLabels=yes", "kubelet-root:", "/mnt/pods", "--root-dir"),
        ("HoldKubeconfig=/etc/wrong\nHoldLabels=yes", "label-hold:", "HoldKubeconfig=/etc/wrong: No such file"),
        ("MetricsFile=/var/nowhere/podmend.prom", "metrics-file:", "No such file"),
    ]:
        node.podmend.configure(f"[Agent]\n{text}")
        assert_fails(node, *words)


def test_faults_in_the_credentials(node, tmp_path):
    with identities_on(node, tmp_path) as identities:
        identities.use(identities.kubeconfig(identities.inline("old", until=time.time() - 60)))
        assert_fails(node, "credentials:", "the client certificate", "expired on", "rotation")

        identities.use(identities.kubeconfig({"token": "not-the-token"}))
        assert_fails(node, "api-server:", "does not accept")
        assert "not-the-token" not in node.podmend.cli("doctor", check=False).stdout

        rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "no-eviction"}}
        node.create({**rbac, "kind": "ClusterRole", "rules": [
            {"apiGroups": [""], "resources": ["pods", "pods/status", "nodes", "events"], "verbs": ["*"]}]})
        node.create({**rbac, "kind": "ClusterRoleBinding", "subjects": [{"kind": "User", "name": "limited"}],
                     "roleRef": {"kind": "ClusterRole", "name": "no-eviction"}})
        identities.use(identities.kubeconfig(identities.inline("people", user="limited")))
        assert_fails(node, "rights: may not create pods/eviction", "RBAC")


def test_faults_in_the_units(node):
    def assert_fails_stopped_and_running(*words):
        node.podmend.stop()
        assert_fails(node, *words)
        node.podmend.start()
        assert_fails(node, *words)

    podmend = node.podmend.drop_in("[Service]\nCapabilityBoundingSet=~CAP_PERFMON")
    assert_fails_stopped_and_running("capabilities:", "lacks CAP_PERFMON,", "CapabilityBoundingSet=CAP_PERFMON")
    podmend.drop_in("[Service]")
    assert_fails(node, "the daemon lacks CAP_PERFMON,")  # until it is restarted

    for folder in ("/tmp", "/var/cache"):
        podmend.configure(f"[Agent]\nMetricsFile={folder}/podmend.prom")
        assert_fails_stopped_and_running("metrics-file:", "sandbox", f"ReadWritePaths={folder}")
    podmend.drop_in("[Service]\nReadWritePaths=/var/cache").stop()
    assert not findings(node)
    podmend.configure("[Agent]\nHoldLabels=yes").start()

    node.service("kubelet").drop_in("[Service]\nExecStartPre=", "zz")
    assert_fails(node, "kubelet-drop-in:", "does not run `podmend hold-labels`")
