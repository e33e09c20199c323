"""What a tenant can leave beyond its files is gone, or is a doubt. A wipe that fails or loses its power hides none."""

import contextlib
import json

import pytest

from harness import wait_for
from harness.pool import (HOST_VOLUME, POOL_POLICY, answers, disk_of, in_background, litter, pooled, ready_pods,
                          release, traces, wait_outcome, wait_recycled)
from harness.recovery import said, start, wait_restarts, wait_said

GPU = "example.com/gpu"
PATIENCE = 400  # the VM's processor may be emulated


@contextlib.contextmanager
def offering_gpus(node):
    def offer(count):
        node.api.patch(f"{node.object.path}/status",
                       {"status": {"capacity": {GPU: count}, "allocatable": {GPU: count}}})

    offer("2")
    try:
        yield
    finally:
        offer(None)


def test_a_way_out_of_the_pod_is_a_doubt_until_it_is_accepted_by_name(node):
    start(node, POOL_POLICY + f"[Policy]\nSelector=accepted\nAcceptDoubts=SYS_ADMIN {GPU} resourceClaims\n"
                              "KeepVolumes=runtime")
    # A claim for no device is allocated without a driver.
    node.create({"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim", "metadata": {"name": "nothing"},
                 "spec": {"devices": {}}})
    capability = {"securityContext": {"capabilities": {"add": ["NET_ADMIN", "SYS_ADMIN"]}}}
    device = {"resources": {"limits": {GPU: "1"}}}
    claim = {"resourceClaims": [{"name": "claim", "resourceClaimName": "nothing"}]}
    runtime = {"name": "runtime", "hostPath": {"path": "/run/containerd/containerd.sock", "type": "Socket"}}

    def with_socket(**options):
        options = pooled([runtime], **options)
        options["app"]["volumeMounts"][-1]["readOnly"] = True
        return options

    with offering_gpus(node):
        *doubtful, accepted = ready_pods(
            node, capability=pooled(app=capability), device=pooled(app=device), claim=pooled(**claim),
            socket=with_socket(), accepted=with_socket(app=capability | device, labels={"accepted": ""}, **claim))
        tokens = {each: release(each) for each in [*doubtful, accepted]}
        for each, name in zip(doubtful, ["has SYS_ADMIN,", f"has {GPU},", "has resourceClaims,", "volume runtime"]):
            assert wait_outcome(each, tokens[each]) == "deleted"
            assert name in wait_said(each, "Deleted")["MESSAGE"]
        assert wait_outcome(accepted, tokens[accepted]) == "Cleaned"


def test_flags_and_termination_messages_are_gone(node):
    def flags():
        return node.sh('lsattr -d "$@"', disk_of(target), disk_of(target, "memory"))

    start(node, POOL_POLICY)
    target, = ready_pods(node, target=pooled())
    before = flags()
    node.run("chattr", "+dA", disk_of(target), disk_of(target, "memory"))
    assert flags() != before

    target.exec("echo secret >/dev/termination-log")
    target.kill()
    wait_restarts(target, 1)
    assert "secret" in json.dumps(target.status())
    target.exec("echo secret >/dev/termination-log")

    assert wait_outcome(target, release(target)) == "Cleaned"
    assert "secret" not in json.dumps(target.status())
    assert node.sh('grep -rls secret "$1" || true', f"/var/lib/kubelet/pods/{target.uid}") == ""
    assert flags() == before


def test_a_wipe_that_fails_or_is_cut_short_kills_the_tenant_first(node):
    def tenant_runs(target):
        return node.run("pgrep", "-f", f"witness-{target.name}", check=False).returncode == 0

    node.podmend.environment(PODMEND_CRASH_AT="frozen")
    start(node, POOL_POLICY + "DeleteOwners=\nKeepVolumes=host\n")
    pods = ready_pods(node, interrupted=pooled([HOST_VOLUME]), immutable=pooled([HOST_VOLUME]))
    node.sh('touch "$1"; chattr +i "$1"', f"{disk_of(pods[1])}/stuck")
    try:
        for each, why in zip(pods, ["interrupted", "cannot remove"]):
            in_background(each, f"while :; do : witness-{each.name}; sleep 1; done")
            assert tenant_runs(each)
            release(each)
            assert why in wait_recycled(each, "False", "OwnerKind")
            wait_for(lambda: not tenant_runs(each), "the tenant to be dead")
            wait_restarts(each, 1)
            assert answers(each) == [] and not said(each, "ContainerFailed")
    finally:
        node.run("chattr", "-i", f"{disk_of(pods[1])}/stuck")


@pytest.mark.full
def test_a_hugepage_volume_gets_its_own_mode_back(vm_node):
    node = vm_node
    node.sh("echo 4 >/proc/sys/vm/nr_hugepages")
    node.configure_kubelet()
    node.podmend.configure(POOL_POLICY).start()
    huge = pooled([{"name": "huge", "emptyDir": {"medium": "HugePages"}}],
                  app={"resources": {"limits": {"hugepages-2Mi": "2Mi", "memory": "64Mi"}}})

    for each in ready_pods(node, plain=huge, grouped={**huge, "securityContext": {"fsGroup": 2000}}):
        before = each.exec("stat -c '%a %u %g' /huge; chmod 1707 /huge; touch /huge/file").stdout
        assert wait_outcome(each, release(each)) == "Cleaned"
        assert each.exec("stat -c '%a %u %g' /huge; ls /huge").stdout == before


@pytest.mark.full
def test_a_power_cut_after_the_answer_brings_no_file_back(vm_node):
    # A file system of its own, or the sync of any other file would write the wipe out too.
    node, pods, image = vm_node, "/var/lib/kubelet/pods", "/var/tmp/pods.img"
    node.run("mkfs.ext4", "-q", image, "64M")
    mount = f"mountpoint -q {pods} || mount -o loop,commit=3600 {image} {pods}"
    node.service("kubelet").drop_in(f"[Service]\nExecStartPre=/bin/sh -c '{mount}'").restart()
    try:
        node.podmend.configure(POOL_POLICY).start()
        target, = ready_pods(node, target=pooled())
        litter(target)
        node.run("sync")
        token = release(target)
        assert wait_outcome(target, token) == "Cleaned"

        container = target.container_id()
        # Of the root alone. containerd cannot stop a sandbox whose CNI result a power cut has left empty.
        node.run("sync", "--file-system", "/")
        node.power_cut()
        wait_for(lambda: target.container_id() != container and target.ready(), "the pod to run again", PATIENCE, 1)
        assert (wait_outcome(target, token), traces(target)) == ("Cleaned", [])
    finally:
        for each in node.pods():
            each.delete()
            wait_for(each.gone, "the pod to go", PATIENCE)
        node.service("kubelet").stop()
        node.sh('umount -l "$1"; rm "$2"', pods, image)
