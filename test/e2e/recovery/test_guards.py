"""The manual's recipes for guards, the finer pause, and the preset for Knative."""

import pytest

from harness import REPOSITORY, deployment, pod, wait_for
from harness.recovery import (ANNOTATIONS_RULE, NEVER_READY, evicted, first_pod, probed, recipe, request_restart, said,
                              start, wait_answer, wait_blocked, wait_evicted, wait_kept, wait_said, wait_state)

WEB = {"labels": {"tier": "web"}, "app": NEVER_READY}
REVISION_UID = "0b7c1e52-6d0a-4c3b-9f1e-2a5d8c7e4f01"


def running(node, **specs):
    workloads = [node.create(deployment(name, **options)) for name, options in specs.items()]
    return [first_pod(each).wait_running() for each in workloads]


def test_nothing_is_deleted_on_a_cordoned_node_or_in_a_mass_failure(node):
    start(node, recipe("Keep still on a cordoned node"))
    first, *others = pods = running(node, a=WEB, b=WEB, c=WEB)

    node.cordon()
    wait_for(lambda: node.object.get()["spec"].get("taints"), "the cordon to be known")
    first.kill()
    wait_kept(first, "Cordoned")
    for each in others:
        each.kill()
    wait_state("Crashed", *pods)

    node.cordon(False)
    for each in pods:
        assert "(3 of 3 workloads)" in wait_kept(each, "MassFailure")["MESSAGE"]
    assert not evicted(node)

    node.api.delete(f"/apis/apps/v1/namespaces/{node.namespace}/deployments/c")
    wait_evicted(first)


def test_marked_pods_and_local_data_are_kept(node):
    def with_volume(**source):
        return {**WEB, "volumes": [{"name": "data", **source}],
                "app": {**NEVER_READY, "volumeMounts": [{"name": "data", "mountPath": "/data"}]}}

    start(node, recipe("Keep marked pods and local data"))
    marked, disk, host, memory = pods = running(
        node, marked={**WEB, "annotations": {"karpenter.sh/do-not-disrupt": "true"}}, disk=with_volume(emptyDir={}),
        host=with_volume(hostPath={"path": "/var/tmp"}),
        memory={**with_volume(emptyDir={"medium": "Memory"}),
                "annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}})
    for each in pods:
        each.kill()

    assert "karpenter.sh/do-not-disrupt" in wait_kept(marked, "KeepAnnotation")["MESSAGE"]
    for each in disk, host:
        assert "(volume data)" in wait_kept(each, "LocalData")["MESSAGE"]
    wait_evicted(memory)
    marked.annotate({"karpenter.sh/do-not-disrupt": None})
    wait_evicted(marked)
    assert disk.alive() and host.alive()


def test_a_pause_can_spare_requests_and_end_by_itself(node):
    podmend = node.podmend
    assert podmend.cli("pause", "--for", "soon", check=False).returncode == 64
    podmend.cli("pause", "--automatic", "--for", "1h", "--reason", "failover\x1b[2J")
    start(node, ANNOTATIONS_RULE + "Recovery=Delete")
    shown = podmend.cli("status").stdout
    assert "deleted automatically until" in shown and "Reason: failover\\x1b[2J" in shown
    assert 3000 < podmend.status()["pause"]["inSeconds"] <= 3600

    asked = node.create(pod("asked")).wait_ready()
    victim, = running(node, web=WEB)
    victim.kill()
    request_restart(asked)
    wait_kept(victim, "Paused")
    wait_answer(asked)

    podmend.cli("pause", "--for", "2s")
    wait_evicted(victim)
    assert podmend.journal(PODMEND_EVENT="Resumed") and not podmend.restart().status()["paused"]


@pytest.mark.full
def test_knative_pods_get_their_revisions_deadline_and_replacing_is_given_up(node):
    def revision(name, deadline, **options):
        labels = {"serving.knative.dev/revision": name, "serving.knative.dev/revisionUID": REVISION_UID}
        return node.create(deployment(name, labels=labels, **options,
                                      annotations={"serving.knative.dev/progress-deadline": deadline}))

    preset = (REPOSITORY / "systemd/presets/50-knative.conf").read_text()
    start(node, preset.replace("StartDeadlineSec=10min", "StartDeadlineSec=1s"))
    slow = first_pod(revision("slow", "1h", app=probed("test -e /tmp/ready")))
    broken = revision("broken", "2s", app=NEVER_READY)

    first = first_pod(broken)
    assert wait_said(first, "Deleted")["PODMEND_RULE"] == "serving.knative.dev/progress-deadline"
    second, = broken.wait_pods()
    wait_kept(second, "GaveUp")
    wait_for(lambda: [event for event in node.events("ActionBlocked", kind="Revision", name="broken")
                      if "GaveUp" in event["message"]], "the Event on the Revision")
    node.podmend.restart()
    wait_for(lambda: [row for row in node.podmend.status()["pods"] if row["next"] and row["next"][0]["blocked"]],
             "the block to be back")
    wait_blocked(second, "GaveUp")

    slow.exec("touch /tmp/ready")
    wait_state("Healthy", slow)
    assert evicted(node) == [first.uid] and not said(slow, "StartDeadlineExceeded")
