"""podmend finds the kubelet's files, runtime and node, and notices when it has the wrong ones."""

import contextlib
import json

import pytest

from harness import deployment, wait_for
from harness.holding import HOLD, label_for_kubelet, run_pods
from harness.identities import NODE_USER, identities_on
from harness.pool import POOL_POLICY, litter, pooled, ready_pods, release, traces, wait_outcome
from harness.recovery import evicted, start, wait_evicted, wait_seen_ready

USUAL_SOCKET = "/run/containerd/containerd.sock"
SPARE_SOCKET = "/run/k3s/containerd/containerd.sock"

UNIT = """
[Service]
EnvironmentFile=/etc/kubernetes/rig.env
ExecStart=/opt/kube/start --root_dir=/srv/kube/root/ --config /opt/kube/main.yaml --config-dir=/opt/kube/more \\
  --kubeconfig /opt/kube/identity --hostname-override=Node1 --node-ip ${NODE_IP} --cert-dir /srv/kube/pki
"""

MOVE_EVERYTHING = """
systemctl disable --now kubelet
rm /usr/lib/systemd/system/kubelet.service /etc/kubernetes/kubelet.conf
mkdir -p /opt/kube/more/deep /etc/systemd/system/node-agent.service.d
cp /usr/lib/systemd/system/kubelet.service.d/podmend.conf /etc/systemd/system/node-agent.service.d/
mv /var/lib/kubelet/config.yaml /opt/kube/main.yaml
printf '#!/bin/sh\\n/usr/bin/kubelet "$@"\\n' >/opt/kube/start
chmod +x /opt/kube/start
hostname another-name
"""

# Says what a kubelet would, and listens where one would.
IMPOSTOR = """#!/usr/bin/python3
import socket, time
listener = socket.socket(socket.AF_UNIX)
listener.bind("/var/tmp/impostor/pod-resources/kubelet.sock")
listener.listen()
time.sleep(3600)
"""


def doctor(node):
    """The checks by name."""
    report = json.loads(node.podmend.cli("doctor", "--json", check=False).stdout)
    return {check["name"]: check for check in report["checks"]}


@contextlib.contextmanager
def spare_containerd(node, socket):
    """A second real containerd, with CRI and no pods, as Docker's may be."""
    node.run("systemd-run", "--collect", "--unit=spare", "--service-type=notify", "containerd", "--address", socket,
             "--root", "/run/spare/root", "--state", "/run/spare/state")
    try:
        yield
    finally:
        node.systemctl("stop", "spare")
        node.remove("/run/spare", "/run/k3s")


def test_a_kubelet_with_other_paths_for_everything_that_starts_later(own_node, tmp_path):
    node, podmend = own_node, own_node.podmend
    with identities_on(node, tmp_path) as identities:
        node.write("/opt/kube/identity", identities.kubeconfig({"token": node.token}), 0o600)
    node.sh(MOVE_EVERYTHING)
    node.write("/etc/systemd/system/node-agent.service", UNIT)
    node.write("/opt/kube/more/deep/10.conf", "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
               "containerRuntimeEndpoint: unix:///run/kube/cri.sock\npodLogsDir: /srv/kube/logs\n")
    containerd = node.service("containerd")
    containerd.drop_in("[Service]\nExecStart=\nExecStart=/usr/bin/containerd -a /run/kube/cri.sock").restart()

    with spare_containerd(node, USUAL_SOCKET):
        podmend.configure(HOLD + POOL_POLICY).start()
        kubelet = node.service("node-agent").start()
        assert "/srv/kube/" in podmend.wait_journal(PODMEND_EVENT="Degraded", PODMEND_REASON="kubelet")["MESSAGE"]
        pool, = ready_pods(node, pool=pooled())
        wait_for(lambda: all(check["result"] == "ok" for check in doctor(node).values()), "doctor to be content")
        details = {name: check["detail"] for name, check in doctor(node).items()}
        assert details["kubelet"].endswith(" in node-agent.service") and details["node"] == "node1"
        assert details["runtime"].endswith(" at /run/kube/cri.sock") and details["credentials"] == "/opt/kube/identity"
        assert (details["kubelet-root"], details["pod-logs"]) == ("/srv/kube/root is writable",
                                                                  "/srv/kube/logs is writable")
        pid = podmend.pid()
        assert node.run("nsenter", "-t", pid, "-m", "touch", "/srv/kube/beside", check=False).returncode != 0

        litter(pool)
        assert wait_outcome(pool, release(pool)) == "Cleaned" and not traces(pool)

        # The hold runs while no kubelet does.
        label_for_kubelet(node, {"disk": "ssd"})
        (db, container), = run_pods(node, db={"nodeSelector": {"disk": "ssd"}}).items()
        node.label({"disk": "nvme"})
        podmend.wait_journal(PODMEND_EVENT="AffinityDrift", POD_UID=db.uid)
        kubelet.restart()
        podmend.wait_journal(PODMEND_EVENT="LabelsReleased")
        assert db.running() and db.container_id() == container and podmend.pid() == pid


@pytest.mark.full
def test_a_directory_that_is_made_again_becomes_writable_again(node):
    start(node)
    node.sh("rm -r /var/log/pods; mkdir /var/log/pods")
    node.podmend.wait_journal(2, PODMEND_EVENT="Started")
    assert doctor(node)["pod-logs"]["detail"] == "/var/log/pods is writable"


@pytest.mark.full
def test_a_kubelet_that_moves_is_followed_with_the_configuration_that_is_loaded(node):
    podmend = node.podmend
    start(node, "[Policy]\nRecovery=None")
    pid, loaded = podmend.pid(), podmend.status()["configHash"]
    podmend.configure("nonsense").reload(check=False)

    node.configure_kubelet(containerRuntimeEndpoint=f"unix:///var{USUAL_SOCKET}")
    podmend.wait_journal(2, PODMEND_EVENT="Started")
    assert (podmend.pid(), podmend.status()["configHash"], podmend.status()["reloadOk"]) == (pid, loaded, False)


@pytest.mark.full
def test_a_name_that_the_server_withheld_at_first_is_asked_for_again(node, tmp_path):
    role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/system:basic-user"
    rules = node.api.get(role)["rules"]
    node.run("hostname", "ip-10-0-0-1")
    try:
        with identities_on(node, tmp_path) as identities:
            identities.use(identities.kubeconfig({"token": node.token}))
            node.api.patch(role, {"rules": []})
            degraded = node.podmend.start().wait_journal(PODMEND_EVENT="Degraded", PODMEND_REASON="node")
            assert "ip-10-0-0-1" in degraded["MESSAGE"]
            node.api.patch(role, {"rules": rules})
            assert "watching node node1" in node.podmend.wait_journal(PODMEND_EVENT="Started")["MESSAGE"]
    finally:
        node.api.patch(role, {"rules": rules})
        node.run("hostname", node.name)


def test_a_token_names_the_node_whatever_the_host_is_called(node, tmp_path):
    node.run("hostname", "ip-10-0-0-1")
    try:
        with identities_on(node, tmp_path) as identities:
            identities.use(identities.kubeconfig({"token": node.token}))
            assert "watching node node1" in node.podmend.start().wait_journal(PODMEND_EVENT="Started")["MESSAGE"]
            assert [each["user"]["username"] for each in node.audit(resource="selfsubjectreviews")] == [NODE_USER]
            assert doctor(node)["node"]["detail"] == "node1"
    finally:
        node.run("hostname", node.name)


def test_another_runtime_is_not_chosen_and_is_degraded_when_configured(node):
    podmend = node.podmend
    with spare_containerd(node, SPARE_SOCKET):
        start(node, "[Policy]\nRecovery=Delete")
        web, = node.create(deployment("web")).wait_pods(ready=True)
        wait_seen_ready(web)
        assert doctor(node)["runtime"]["detail"].endswith(USUAL_SOCKET)

        podmend.configure(f"[Agent]\nRuntimeEndpoint={SPARE_SOCKET}", "runtime").reload()
        degraded = podmend.wait_journal(PODMEND_EVENT="Degraded", PODMEND_REASON="runtime")
        assert f"{SPARE_SOCKET} knows none of the pods' containers" in degraded["MESSAGE"]
        assert {name for name, check in doctor(node).items() if check["result"] == "failed"} == {"runtime", "daemon"}

        # What the other runtime lacked was not taken for the death of the pod.
        podmend.configure("[Agent]", "runtime").reload()
        wait_seen_ready(web)
        assert not podmend.journal(PODMEND_EVENT="SandboxLost") and not evicted(node)
        web.kill()
        wait_evicted(web)


def test_commands_are_answered_while_a_reload_connects_elsewhere(node):
    start(node)
    node.sh("""
        (until [ -e /run/reloads-done ]; do podmend status --json >/dev/null; done) & asking=$!
        for turn in 1 2 3 4 5; do
          for endpoint in "$1" ""; do
            printf '[Agent]\\nRuntimeEndpoint=%s\\n' "$endpoint" >/etc/podmend/podmend.conf.d/runtime.conf
            podmend reload
            sleep 0.15
          done
        done
        touch /run/reloads-done; wait $asking; rm /run/reloads-done""", USUAL_SOCKET)
    node.podmend.wait_journal(2, PODMEND_EVENT="Started")


def test_only_root_outside_all_containers_can_be_the_kubelet(node):
    def found_as(*how):
        node.sh("rm -f /var/tmp/impostor/pod-resources/*")
        node.run("systemd-run", "--collect", "--unit=impostor", "-p", "KillSignal=KILL", *how,
                 "/var/tmp/impostor/kubelet", "--root-dir=/var/tmp/impostor", "--kubeconfig=/var/tmp/impostor/identity")
        try:
            wait_for(lambda: node.exists("/var/tmp/impostor/pod-resources/kubelet.sock"), "the impostor to listen")
            return "impostor" in doctor(node)["credentials"]["detail"]
        finally:
            node.systemctl("stop", "impostor")

    node.service("kubelet").stop()
    node.write("/var/tmp/impostor/kubelet", IMPOSTOR, 0o755)
    node.sh("mkdir -m 777 /var/tmp/impostor/pod-resources")
    try:
        assert not found_as("--uid=65534")
        assert not found_as("--slice=kubepods-impostor.slice")
        assert not found_as("unshare", "--pid", "--fork")
        assert found_as()
    finally:
        node.remove("/var/tmp/impostor")
        node.systemctl("stop", "kubepods-impostor.slice")


@pytest.mark.full
@pytest.mark.parametrize("program, arguments", [("bin/k3s-agent", ["--data-dir", "/var/tmp/impostor/k3s"]),
                                                ("k3s/data/5d1c/bin/k3s", [])], ids=["by-flag", "by-place"])
def test_k3s_with_another_data_directory(node, program, arguments):
    """A copy of Python stands in for k3s."""
    node.service("kubelet").stop()
    node.run("install", "-D", "/usr/bin/python3", f"/var/tmp/impostor/{program}")
    node.run("mkdir", "/var/tmp/impostor/pod-resources")
    node.run("systemd-run", "--collect", "--unit=impostor", "--setenv=PYTHONHOME=/usr", f"/var/tmp/impostor/{program}",
             "-c", IMPOSTOR, "--root-dir=/var/tmp/impostor", *arguments)
    try:
        wait_for(lambda: node.exists("/var/tmp/impostor/pod-resources/kubelet.sock"), "the stand-in to listen")
        assert "/var/tmp/impostor/k3s/agent/kubelet.kubeconfig" in doctor(node)["credentials"]["detail"]
    finally:
        node.systemctl("stop", "impostor")
        node.remove("/var/tmp/impostor")


def test_the_node_of_another_machine_is_refused(node):
    ids = {"bootID": "11111111-1111-1111-1111-111111111111", "machineID": "2" * 32}
    node.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node2"}, "status": {"nodeInfo": ids}})
    node.podmend.configure("[Agent]\nNodeName=node2\nKubeconfig=/etc/kubernetes/admin.conf")
    check = doctor(node)["node"]
    assert (check["result"], check["detail"]) == ("failed", "the kubelet of node2 runs on another machine")
