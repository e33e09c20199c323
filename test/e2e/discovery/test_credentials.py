"""Each form of kubeconfig, against the real API server and inside the unit's sandbox."""

import contextlib
import json
import subprocess
import time
from pathlib import Path

import pytest

from harness import pod, wait_for
from harness.identities import FOLDER, KUBEADM_CONFIG, NODE_USER, encode, identities_on

V1 = "client.authentication.k8s.io/v1"
CLOUD_CONFIG = "/var/lib/kubelet/kubeconfig"
SYSTEM_AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"

# Each run leaves a line, and shouts its answer on standard error as well.
PLUGIN = """#!/bin/sh
echo "$KUBERNETES_EXEC_INFO" >>/run/podmend/plugin-runs
cat "$1/$ANSWER" >&2
cat "$1/$ANSWER"
"""


@pytest.fixture
def identities(node, tmp_path):
    with identities_on(node, tmp_path) as identities:
        yield identities


def requests(node, group):
    return [request for request in node.audit() if group in request["user"]["groups"]]


def connects(node, group="system:nodes"):
    """Restarts podmend, and waits until it has listed pods and Node as a member of the group."""
    starts = len(node.podmend.stop().journal(PODMEND_EVENT="Started"))
    earlier = len(requests(node, group))
    node.podmend.start().wait_journal(starts + 1, PODMEND_EVENT="Started")
    made = wait_for(lambda: requests(node, group)[earlier:], f"a request by {group}")
    assert made[-1]["user"]["username"] == NODE_USER


def fails_with(node, words):
    """Restarts podmend, and waits until it says this of the API server."""
    node.podmend.restart()
    wait_for(lambda: words in (node.podmend.status()["sources"]["pods"].get("detail") or ""), f"status to say {words}")
    assert not node.podmend.status()["sources"]["pods"]["up"]


def answer(identities, status, version=V1):
    identities.write("answer", json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status}))


def plugin_user(identities, version=V1, **more):
    return {"exec": {"apiVersion": version, "command": identities.write("plugin", PLUGIN, 0o700), "args": [FOLDER],
                     "env": [{"name": "ANSWER", "value": "answer"}], "interactiveMode": "Never", **more}}


def plugin_runs(node):
    return [json.loads(line) for line in node.read("/run/podmend/plugin-runs").splitlines()]


def report_a_crash(node, name):
    """Has podmend write to the API server, and returns that request."""
    crashed = node.create(pod(name, "sleep 1; exit 1"))
    return wait_for(lambda: node.audit(verb="patch", name=crashed.name, subresource="status", code=200), "its patch")[0]


def test_certificates_tokens_and_names(node, identities):
    identities.use(identities.kubeconfig(identities.inline("inline")))
    connects(node, "inline")

    # Every file as Windows saves it, and all paths relative.
    for name, text in zip(("crt", "key", "ca"), (*identities.issue("files"), identities.authority)):
        identities.write(f"pki/{name}", "\ufeff" + text.replace("\n", "\r\n"))
    files = identities.kubeconfig({"client-certificate": "pki/crt", "client-key": "./pki/key"},
                                  {"certificate-authority-data": None, "certificate-authority": "pki/ca"})
    identities.use("\ufeff" + files.rstrip().replace("\n", " \r\n"))
    connects(node, "files")

    identities.use(identities.kubeconfig({"token": node.token}, {"tls-server-name": "kubernetes"}))
    connects(node)

    identities.secrets.append("not-the-token")
    identities.use(identities.kubeconfig({"tokenFile": identities.write("token", "not-the-token\n")}))
    fails_with(node, "401")
    identities.write("token", node.token + "\n")
    wait_for(lambda: node.podmend.status()["sources"]["pods"]["up"], "the new token to be taken up")


def test_the_server_is_always_verified(node, identities, request):
    # The system trusts the server, which counts only for a kubeconfig that names no authority.
    request.addfinalizer(lambda: node.remove(SYSTEM_AUTHORITIES))
    node.write(SYSTEM_AUTHORITIES, identities.authority)
    stranger, _ = identities.issue("stranger")
    for cluster, words in [
        ({"certificate-authority-data": encode(stranger)}, "SSL certificate problem"),
        ({"tls-server-name": "another"}, "subject name"),
        ({"insecure-skip-tls-verify": True}, "insecure-skip-tls-verify is refused"),
        ({"server": identities.server.replace("https", "http")}, "http:// is refused"),
    ]:
        identities.use(identities.kubeconfig({"token": node.token}, cluster))
        fails_with(node, words)
    assert not node.audit()

    identities.use(identities.kubeconfig({"token": node.token}, {"certificate-authority-data": None}))
    connects(node)


@contextlib.contextmanager
def moved(node, source, destination):
    node.sh('mkdir -p "${2%/*}"; mv "$1" "$2"', source, destination)
    try:
        yield
    finally:
        node.run("mv", destination, source)


def test_each_distribution_needs_no_configuration(node, identities):
    # A running kubelet would say where its files are.
    node.service("kubelet").stop()
    connects(node)  # kubeadm
    with contextlib.ExitStack() as stack:
        stack.callback(node.remove, "/var/lib/rancher", "/run/k3s", CLOUD_CONFIG)
        stack.enter_context(moved(node, KUBEADM_CONFIG, f"{KUBEADM_CONFIG}.away"))
        fails_with(node, "set Kubeconfig=")

        node.write(CLOUD_CONFIG, identities.kubeconfig(identities.inline("aks")))
        connects(node, "aks")

        answer(identities, {"token": node.token, "expirationTimestamp": "2999-01-01T00:00:00Z"}, f"{V1}beta1")
        node.write(CLOUD_CONFIG, identities.kubeconfig(plugin_user(identities, f"{V1}beta1")))
        connects(node)  # EKS
        assert plugin_runs(node) == [
            {"apiVersion": f"{V1}beta1", "kind": "ExecCredential", "spec": {"interactive": False}}]

        answer(identities, dict(zip(("clientCertificateData", "clientKeyData"), identities.issue("gke"))))
        node.write(CLOUD_CONFIG, identities.kubeconfig(plugin_user(identities, provideClusterInfo=True)))
        connects(node, "gke")
        assert plugin_runs(node)[-1]["spec"]["cluster"] == {
            "server": identities.server, "certificate-authority-data": encode(identities.authority)}

        node.write("/var/lib/rancher/k3s/agent/kubelet.kubeconfig", identities.kubeconfig(identities.inline("k3s")))
        node.sh("mkdir -p /run/k3s/containerd; ln -s /run/containerd/containerd.sock /run/k3s/containerd/")
        connects(node, "k3s")
        assert " at /run/k3s/containerd/containerd.sock" in node.podmend.cli("doctor").stdout


def test_a_plugin_is_run_again_when_its_answer_expires(node, identities):
    def certify(group, **more):
        certificate, key = identities.issue(group)
        answer(identities, {"clientCertificateData": certificate, "clientKeyData": key, **more})

    identities.use(identities.kubeconfig(plugin_user(identities)))
    fails_with(node, "plugin failed: it exited with 1")

    expiry = time.time() + 5
    certify("first", expirationTimestamp=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(expiry)))
    connects(node, "first")
    certify("second")
    wait_for(lambda: time.time() > expiry + 2, "the first answer to expire")
    wait_for(lambda: "second" in report_a_crash(node, f"p{time.monotonic_ns()}")["user"]["groups"], "the second answer")

    runs = len(plugin_runs(node))
    assert "second" in report_a_crash(node, "last")["user"]["groups"]
    assert len(plugin_runs(node)) == runs


def test_a_slow_plugin_does_not_hold_up_the_daemon(node, identities):
    identities.use(identities.kubeconfig({"exec": {"apiVersion": V1, "command": "sleep", "args": ["999"]}}))
    node.podmend.start()
    wait_for(lambda: node.podmend.status()["sources"]["runtime"]["up"], "the runtime to be listed")
    assert "sleep 999" in node.systemctl("status", "podmend").stdout


@pytest.mark.full
def test_a_certificate_rotates_behind_its_link_and_the_old_one_expires(node, identities):
    def rotate(group, until=None):
        identities.write(f"{group}.pem", "".join(identities.issue(group, until=until)))
        node.sh('cd "$1"; ln -s "$2.pem" next; mv -T next current.pem', FOLDER, group)

    identities.use(identities.kubeconfig({"client-certificate": "current.pem", "client-key": "current.pem"}))
    expiry = time.time() + 30
    rotate("old", expiry)
    connects(node, "old")
    pid = node.podmend.pid()
    assert "old" in report_a_crash(node, "first")["user"]["groups"]

    # The last request has left a connection open, which must not be used again.
    rotate("new")
    assert "new" in report_a_crash(node, "second")["user"]["groups"]
    wait_for(lambda: time.time() > expiry + 1, "the old certificate to expire")
    assert "new" in report_a_crash(node, "later")["user"]["groups"]
    assert not node.podmend.journal(PODMEND_EVENT="Degraded", PODMEND_REASON="pods")

    # Now a rotation that comes too late. The API server's restart ends the watches.
    rotate("expired", until=time.time() - 1)
    node.service("kube-apiserver").restart()
    wait_for(lambda: "expired on" in (node.podmend.status()["sources"]["pods"].get("detail") or ""), "the diagnosis")
    rotate("newest")
    wait_for(node.api.ready, "the API server")
    assert "newest" in report_a_crash(node, "third")["user"]["groups"]
    assert node.podmend.pid() == pid


def test_proxies(node, identities):
    host, port = identities.server.removeprefix("https://").split(":")
    program = Path(__file__).with_name("connect_proxy.py").read_text()
    identities.secrets += ["pr0xy-word", encode("me:pr0xy-word")]

    with node.popen("python3", "-c", program, host, port, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as proxy:
        address = f"127.0.0.1:{int(proxy.stdout.readline())}"

        # Nothing resolves these names, so only the proxy leads to the server.
        identities.use(identities.kubeconfig(identities.inline("proxy-url"), {
            "server": "https://given.invalid:1", "tls-server-name": "kubernetes",
            "proxy-url": f"http://me:pr0xy-word@{address}"}))
        connects(node, "proxy-url")

        node.podmend.environment(HTTPS_PROXY=address, NO_PROXY="kubernetes,10.0.2.2")
        identities.use(identities.kubeconfig(identities.inline("environment"), {
            "server": "https://environment.invalid:2", "tls-server-name": "kubernetes"}))
        connects(node, "environment")

        identities.use(identities.kubeconfig(identities.inline("direct")))
        connects(node, "direct")
        tunnels = [json.loads(line) for line in proxy.communicate()[0].splitlines()]

    assert {(lines[0], f"Proxy-Authorization: Basic {encode('me:pr0xy-word')}" in lines) for lines in tunnels} == {
        ("CONNECT given.invalid:1 HTTP/1.1", True), ("CONNECT environment.invalid:2 HTTP/1.1", False)}
