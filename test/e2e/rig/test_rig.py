"""The rig is a real node, and a guest that leaves nothing behind."""

import functools
import hashlib
import http.server
import json
import os
import subprocess
import threading
from pathlib import Path

import pytest

from harness import HOG, REPOSITORY, ApiError, Node, Rig, deployment, pod, wait_for
from harness.api import Api

PROGRAMS = ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kubectl"]


def test_pods_run_answer_and_are_replaced(node):
    web = node.create(deployment("web", "echo started; sleep 9999"))
    first, = web.wait_pods(ready=True)
    assert first.exec("hostname -i").stdout.strip() == first.ip()
    assert first.logs() == "started\n"
    first.delete()
    wait_for(first.gone, "the pod to go")
    assert web.wait_pods() != [first]


def test_the_runtime_is_containerd_2_unless_another_is_asked_for(node):
    of_debian = {"12": "1.6", "13": "1.7"}.get(os.environ.get("DEBIAN_VERSION"))
    expected = os.environ.get("CONTAINERD_VERSION") or of_debian or "2"
    assert node.object.status()["nodeInfo"]["containerRuntimeVersion"].startswith(f"containerd://{expected}.")


def test_a_hog_is_killed_at_its_limit(node):
    hog = node.create(pod("hog", f"exec {HOG}", restartPolicy="Never"))
    wait_for(lambda: hog.phase() == "Failed", "the hog to die")
    assert hog.container_status()["state"]["terminated"]["exitCode"] == 137


def test_a_static_pod_gets_a_mirror(node):
    mirror = node.create_static_pod(pod("static")).wait_running()
    assert "kubernetes.io/config.mirror" in mirror.annotations()


@pytest.mark.parametrize("credential", ["certificate", "token"])
def test_the_node_identity_is_restricted(node, credential):
    as_node = Api(node.rig, "node", token=node.token if credential == "token" else None)
    as_node.patch(node.object.path, {"metadata": {"labels": {"color": "red"}}})
    assert node.labels()["color"] == "red"
    with pytest.raises(ApiError, match="403.*not allowed to modify labels"):
        as_node.patch(node.object.path, {"metadata": {"labels": {"node-role.kubernetes.io/worker": ""}}})
    with pytest.raises(ApiError, match="403"):
        as_node.get("/apis/apps/v1/deployments")


def test_the_audit_log_shows_only_podmends_requests(node):
    identity = "/var/lib/kubelet/pki/kubelet-client-current.pem"
    server = node.sh("sed -n 's/ *server: //p' /etc/kubernetes/kubelet.conf")
    for agent in "other/1", "podmend/1":
        node.run("curl", "-fsS", "--cacert", "/etc/kubernetes/pki/ca.crt", "--cert", identity, "--user-agent", agent,
                 server + node.object.path)
    request, = wait_for(node.audit, "the request to be logged")
    assert (request["verb"], request["resource"], request["code"]) == ("get", "nodes", 200)
    assert request["user"]["username"] == "system:node:node1"


def test_a_hardened_unit_runs_and_is_confined(node):
    settings = ["ProtectSystem=strict", "PrivateTmp=yes", "PrivateDevices=yes", "ProtectKernelTunables=yes",
                "ProtectControlGroups=yes", "SystemCallFilter=@system-service bpf", "CapabilityBoundingSet=CAP_BPF"]
    result = node.run("systemd-run", "--quiet", "--wait", "--pipe", "--collect", *(f"-p{each}" for each in settings),
                      "sh", "-c", "test -r /sys/kernel/btf/vmlinux && touch /tmp/own && echo ran; touch /etc/denied",
                      check=False)
    assert result.stdout == "ran\n"
    assert "Read-only file system" in result.stderr


def test_a_package_installs_on_the_node_and_not_on_this_machine(node):
    node.write("/tmp/probe/DEBIAN/control",
               "Package: rig-probe\nVersion: 1\nArchitecture: all\nDepends: libc6\nMaintainer: rig\nDescription: -\n")
    node.write("/tmp/probe/usr/share/rig-probe", "here")
    node.sh("dpkg-deb -b /tmp/probe; dpkg -i /tmp/probe.deb")
    assert node.read("/usr/share/rig-probe") == "here"
    assert not Path("/usr/share/rig-probe").exists()
    node.sh("dpkg -P rig-probe; rm -r /tmp/probe*")


def test_the_vm_has_cgroup_v2_and_kills_the_whole_container(vm_node):
    hog = vm_node.create(pod("hog", f"{HOG}; sleep 9999", restartPolicy="Never"))
    wait_for(lambda: hog.phase() == "Failed", "the container to die with its child")
    assert hog.container_status()["state"]["terminated"]["exitCode"] == 137
    assert "memory" in vm_node.read("/sys/fs/cgroup/kubepods.slice/cgroup.controllers")


@pytest.mark.full
def test_the_vms_kubelet_can_be_told_to_kill_single_processes(vm_node):
    vm_node.configure_kubelet(singleProcessOOMKill=True)
    hog = vm_node.create(pod("hog", f"{HOG}; echo survived; sleep 9999", restartPolicy="Never")).wait_running()
    wait_for(lambda: "survived" in hog.logs(), "the container to outlive its child")


@pytest.mark.full
def test_a_reboot_keeps_files_and_the_journal(vm_node):
    idle = vm_node.create(pod("idle")).wait_running()
    vm_node.sh("echo kept >/etc/rig-probe; logger -t probe before the reboot")
    vm_node.reboot()
    assert vm_node.read("/etc/rig-probe") == "kept\n"
    assert vm_node.sh("journalctl -b -1 -t probe -o cat") == "before the reboot"
    wait_for(lambda: idle.restart_count() == 1 and idle.running(), "the pod to run again")


@pytest.mark.full
def test_a_power_cut_loses_what_was_not_synced(vm_node):
    vm_node.sh("cd /var/lib; echo kept >synced; sync; echo lost >unsynced")
    vm_node.power_cut()
    assert vm_node.sh("cd /var/lib; cat synced; cat unsynced || true") == "kept"


@pytest.mark.full
def test_the_rig_runs_on_a_cgroup_v2_machine(vm_node):
    archive = subprocess.check_output(["tar", "-C", REPOSITORY / "test", "-c", "rig"])
    vm_node.run("tar", "-C", "/opt", "-x", input=archive)

    def inner(*arguments, **options):
        return vm_node.run("env", "KUBE_BIN=/usr/bin", "/opt/rig/rig", *arguments, timeout=900, **options).stdout

    inner("up")
    try:
        inner("in", "kubectl", "create", "-f", "-", input=json.dumps(pod("hog", HOG, restartPolicy="Never")))
        exit_code = "jsonpath={.status.containerStatuses[0].state.terminated.exitCode}"
        wait_for(lambda: inner("in", "kubectl", "get", "pod", "hog", "-o", exit_code) == "137",
                 "the inner node's hog to die", timeout=600, interval=5)
        assert vm_node.sh("ls -d /sys/fs/cgroup/system.slice/podmend-rig-*/node/kubepods.slice")
    finally:
        inner("down")
    assert vm_node.sh("find /sys/fs/cgroup /var/tmp -name 'podmend-rig*'") == ""


@pytest.mark.full
@pytest.mark.parametrize("kubernetes, containerd", [("1.30", "1.6"), ("1.34.3", "1.7")])
def test_other_versions_run_a_pod(kubernetes, containerd):
    with Node.boot(KUBE_BIN="", KUBE_VERSION=kubernetes, CONTAINERD_VERSION=containerd) as node:
        versions = node.object.status()["nodeInfo"]
        assert versions["kubeletVersion"].startswith(f"v{kubernetes}")
        assert versions["containerRuntimeVersion"].startswith(f"containerd://{containerd}.")
        assert node.create(pod("idle")).wait_ready().exec("echo hello").stdout == "hello\n"


def cgroups_of(rig):
    name = "podmend-rig-" + hashlib.sha256(f"{rig.directory}\n".encode()).hexdigest()[:12]
    return [folder for folder, _, _ in os.walk("/sys/fs/cgroup") if name in folder]


def test_down_leaves_nothing():
    rig = Rig(RIG_KIND="namespace").up()
    try:
        init = Path(f"/proc/{rig.pid}/ns/net")
        assert init.exists() and cgroups_of(rig)
    finally:
        rig.down()
    assert not init.exists()
    assert not cgroups_of(rig)
    assert not rig.directory.exists()
    assert str(rig.directory) not in Path("/proc/mounts").read_text()


def test_a_failed_up_leaves_nothing(tmp_path):
    for program in PROGRAMS:
        (tmp_path / program).write_text("#!/bin/sh\necho Kubernetes v1.34.0\n")
        (tmp_path / program).chmod(0o755)
    rig = Rig(KUBE_BIN=str(tmp_path), RIG_TIMEOUT="5", RIG_KIND="namespace")
    with pytest.raises(RuntimeError, match="gave up waiting"):
        rig("up")
    assert not cgroups_of(rig)
    assert not rig.directory.exists()


@pytest.mark.parametrize("command", ["up", "down"])
def test_a_foreign_folder_is_left_alone(tmp_path, command):
    (tmp_path / "precious").touch()
    with pytest.raises(RuntimeError, match="not a rig's folder"):
        Rig(tmp_path)(command)
    assert os.listdir(tmp_path) == ["precious"]


@pytest.fixture
def release(tmp_path):
    """A loopback copy of the official release's layout: (its folder of programs, a rig that downloads from it)."""
    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    folder = tmp_path / "site/v1.34.3/bin/linux" / architecture
    folder.mkdir(parents=True)
    (tmp_path / "site/stable-1.34.txt").write_text("v1.34.3")
    for program in PROGRAMS:
        (folder / program).write_text(program)
        (folder / f"{program}.sha256").write_text(hashlib.sha256(program.encode()).hexdigest())
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield folder, Rig(RIG_CACHE=str(tmp_path / "cache"), KUBE_BIN="", KUBE_VERSION="1.34", no_proxy="127.0.0.1",
                          KUBE_RELEASE_URL=f"http://127.0.0.1:{server.server_port}")
        server.shutdown()


def test_the_release_is_downloaded(release):
    _, rig = release
    folder = Path(rig("fetch", "kubernetes"))
    assert [(folder / program).read_text() for program in PROGRAMS] == PROGRAMS
    assert os.access(folder / "kubelet", os.X_OK)


def test_a_download_with_a_wrong_checksum_is_refused(release, tmp_path):
    folder, rig = release
    (folder / "kubelet").write_text("damaged")
    with pytest.raises(RuntimeError, match="kubelet does not match its checksum"):
        rig("fetch", "kubernetes")
    assert not [path for path in (tmp_path / "cache").iterdir() if path.is_dir()]
