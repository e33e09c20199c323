"""A hold always ends, and undoes only what is its own."""

import json

import pytest

from harness import wait_for
from harness.holding import (
    HOLD, HOLD_FILE, assert_untouched, drifted_pod, kubelet_held_back, label_for_kubelet, preflight, run_pods, shown,
    wait_released)


def record(node):
    return json.loads(node.read(HOLD_FILE).partition("\n")[2])


def test_what_the_operator_sets_before_or_during_a_hold_is_kept(node):
    node.podmend.configure(HOLD)
    old = dict.fromkeys(["pool", "changed", "removed", "back"], "old")
    label_for_kubelet(node, old)
    pods = run_pods(node, drifted={"nodeSelector": old})
    node.label(dict.fromkeys(old, "new"))

    node.cordon()
    operators = shown(node)
    node.service("kubelet").restart()
    wait_released(node, operators)
    assert_untouched(node, pods)

    node.cordon(False)
    with kubelet_held_back(node):
        assert shown(node)["cordoned"]
        node.label({"changed": "third", "removed": None, "back": "third", "fresh": "yes"})
        node.label({"back": "old"})
        node.cordon(False)
        node.cordon()
        node.podmend.cli("release-labels")
        operators["labels"].update(changed="third", back="old", fresh="yes")
        del operators["labels"]["removed"]
        wait_released(node, operators)


def test_a_kubelet_that_never_comes_up_leaves_no_hold(node):
    pods = drifted_pod(node, HOLD + "HoldTimeoutSec=5s\nHoldCordon=no")
    operators, kubelet, podmend = shown(node), node.service("kubelet"), node.podmend

    kubelet.drop_in("[Service]\nExecStart=\nExecStart=/bin/sleep infinity").restart()
    podmend.wait_journal(PODMEND_EVENT="LabelsReleased", PODMEND_REASON="Timeout")
    wait_released(node, operators)

    podmend.configure(HOLD + "HoldTimeoutSec=1h\nHoldCordon=no")
    kubelet.drop_in("[Service]\nExecStart=\nExecStart=/bin/false")
    node.systemctl("restart", "--no-block", "kubelet")
    podmend.wait_journal(7, PODMEND_EVENT="LabelsReleased", PODMEND_REASON="KubeletStopped")
    kubelet.stop()
    wait_released(node, operators)
    assert not any("spec" in patch["requestObject"] for patch in node.audit(verb="patch", resource="nodes"))

    kubelet.drop_in("").start()
    podmend.wait_journal(PODMEND_EVENT="LabelsReleased", PODMEND_REASON="Admitted")
    assert_untouched(node, pods)


def test_a_hold_outlives_neither_its_pods_nor_its_record(node):
    pods = drifted_pod(node, HOLD + "HoldTimeoutSec=1h")
    operators, podmend = shown(node), node.podmend

    with kubelet_held_back(node):
        first = record(node)
        podmend.cli("hold-labels")
        assert record(node)["written"] > first["written"] and record(node)["deadline"] == first["deadline"]

        # The release must do without the configuration, too.
        podmend.configure("[Agent]\nHoldLabel=yes")
        assert podmend.cli("hold-labels", check=False).returncode == 78
        node.write(HOLD_FILE, node.read(HOLD_FILE)[:-9])
        podmend.wait_journal(PODMEND_EVENT="LabelsReleased", PODMEND_REASON="Stale")
        wait_released(node, operators)

        podmend.configure(HOLD + "HoldTimeoutSec=1h").cli("hold-labels")
        assert shown(node)["hold"]
        next(iter(pods)).delete(grace=0)
    podmend.wait_journal(PODMEND_EVENT="LabelsReleased", PODMEND_REASON="Admitted")
    wait_released(node, operators)


def test_an_unreachable_api_server_stops_neither_the_kubelet_nor_the_release(node):
    drifted_pod(node, HOLD + "HoldTimeoutSec=1h")
    operators, podmend, api_server = shown(node), node.podmend, node.service("kube-apiserver")

    with kubelet_held_back(node):
        api_server.freeze()
        node.write(HOLD_FILE, "")
        podmend.wait_journal(PODMEND_EVENT="HoldFailed", PODMEND_REASON="Release")
        api_server.thaw()
        wait_released(node, operators)
    node.wait_kubelet()

    api_server.freeze()
    node.service("kubelet").restart()
    podmend.wait_journal(PODMEND_EVENT="HoldFailed", PODMEND_REASON="Hold")
    assert node.service("kubelet").active()
    api_server.thaw()
    node.wait_kubelet()
    assert shown(node) == operators


@pytest.mark.full
def test_the_daemon_ends_a_hold_whose_record_is_gone(node):
    drifted_pod(node, HOLD + "HoldTimeoutSec=20s")
    operators = shown(node)
    with kubelet_held_back(node):
        node.remove(HOLD_FILE)
        node.podmend.start()
        wait_for(lambda: not shown(node)["hold"], "the daemon to notice the hold", timeout=400)
        wait_released(node, operators)


@pytest.mark.full
@pytest.mark.parametrize("how", ["reboot", "power_cut"])
def test_a_hold_ends_with_a_reboot(vm_node, how):
    drifted_pod(vm_node, HOLD + "HoldTimeoutSec=1h")
    operators = shown(vm_node)
    vm_node.podmend.start()
    wait_for(lambda: "drift_since" in vm_node.sh("cat /var/lib/podmend/pods/* || true"), "the drift to be recorded")
    vm_node.run("sync")
    with kubelet_held_back(vm_node):
        assert preflight(vm_node) == (0, {"drifted": (False, True, "Held")})
        getattr(vm_node, how)()
    wait_released(vm_node, operators)
    vm_node.podmend.wait_journal(PODMEND_EVENT="HoldFailed", PODMEND_REASON="NotRunning", POD_NAME="drifted")
