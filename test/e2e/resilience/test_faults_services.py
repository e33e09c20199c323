"""The API server, containerd and the kubelet are missing, restarted, stopped and frozen."""

import pytest

from faults.scene import Scene
from harness import wait_for


def test_it_starts_and_waits_with_no_runtime_and_no_api_server(node):
    scene = Scene(node)
    podmend = scene.podmend
    api_server, containerd = node.service("kube-apiserver").stop(), node.service("containerd").stop()

    podmend.start()
    for source in ("runtime", "pods", "node"):
        podmend.wait_journal(PODMEND_EVENT="Degraded", PODMEND_REASON=source)
    assert podmend.cli("status", check=False).stdout
    assert not containerd.active(), "podmend's unit must not pull the runtime in"

    containerd.start()
    podmend.wait_journal(PODMEND_EVENT="Restored", PODMEND_REASON="runtime")
    assert not podmend.journal(PODMEND_EVENT="Started")
    api_server.start()
    podmend.wait_journal(PODMEND_EVENT="Started")
    wait_for(node.api.ready, "the API server")

    scene.crash(*scene.counted, *scene.doomed)
    scene.wait_handled(*scene.counted, *scene.doomed)
    assert len(podmend.journal(PODMEND_EVENT="Degraded")) == 3, "one report per outage, not one per try"
    scene.check()


def wait_until_felt(scene, name, fault, doomed):
    """The fault lasts until podmend has shown that it has met it."""
    if name == "containerd":
        scene.podmend.wait_journal(len(scene.podmend.journal(PODMEND_EVENT="Restored", PODMEND_REASON="runtime")) + 1,
                                   PODMEND_EVENT="Degraded", PODMEND_REASON="runtime")
    elif name == "kubelet":
        wait_for(lambda: scene.node.audit(verb="get", name=doomed.name), "podmend to ask for the late status")
    else:
        scene.wait_counted(doomed)
        # A frozen server may first show in the request for the owner's record, which times out.
        reasons = {"StaleEvidence", "SharedState"} if fault == "freeze" else {"StaleEvidence"}
        wait_for(lambda: reasons & {entry["PODMEND_REASON"] for entry in scene.podmend.journal(
            PODMEND_EVENT="ActionBlocked", POD_UID=doomed.uid)}, f"the deletion of {doomed} to be blocked")
    assert not scene.podmend.journal(PODMEND_EVENT="Deleted", POD_UID=doomed.uid), f"acted blind ({fault})"
    assert scene.podmend.cli("status", check=False).stdout


@pytest.mark.full
@pytest.mark.parametrize("name", ["kube-apiserver", "containerd", "kubelet"])
def test_failures_count_once_while_a_service_is_restarted_stopped_and_frozen(node, name):
    scene = Scene(node, counted=3, doomed=3)
    service = node.service(name)
    scene.start_podmend()
    faults = [("stop", "start"), ("freeze", "thaw"), ("restart", None)]

    with scene.load():
        for (fault, cure), counted, doomed in zip(faults, scene.counted, scene.doomed):
            getattr(service, fault)()
            scene.crash(counted, doomed)
            if cure:
                wait_until_felt(scene, name, fault, doomed)
                getattr(service, cure)()
            wait_for(node.api.ready, "the API server")
            scene.wait_handled(counted, doomed)
            scene.wait_restored()
            if name != "kube-apiserver":  # a start that the next fault cut short could be a failure of its own
                wait_for(lambda: counted.restart_count() == 1 and doomed.gone() and len(node.pods(ready=True)) == 8,
                         "the kubelet to have started all that it has to")

    for pod in scene.counted:
        wait_for(lambda: pod.restart_count() == 1, f"the kubelet to restart {pod}")
    scene.check()
    assert len(scene.podmend.journal(SYSLOG_IDENTIFIER="podmend")) < 60
    assert len(node.audit()) < 150
