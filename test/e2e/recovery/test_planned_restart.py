"""A restart in place leaves the pod's Services first, and keeps the last run's record where it can."""

import pytest

from harness import HOG, deployment, pod, wait_for
from harness.recovery import (ANNOTATIONS_RULE, HEALTHY, first_pod, launch, on_term, request_restart, said, seconds,
                              shared_path, shell_hook, spare_oom_survivors, start, tell, until_told, wait_answer,
                              wait_blocked, wait_line, wait_said, wait_seen_ready, waiting_reason)

FOREIGN_GATE = "example.com/balanced"
SERVICE = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"},
           "spec": {"selector": {"app": "web"}, "ports": [{"port": 80}]}}


def in_service(target):
    slices = target.node.api.list(f"/apis/discovery.k8s.io/v1/namespaces/{target.namespace}/endpointslices")
    return any(endpoint["conditions"]["ready"] for each in slices for endpoint in each["endpoints"] or []
               if endpoint["targetRef"]["uid"] == target.uid)


def ready_patches(target, status):
    return [request for request in target.node.audit(verb="patch", subresource="status", name=target.name)
            for condition in request["requestObject"].get("status", {}).get("conditions", [])
            if (condition["type"], condition["status"]) == ("Ready", status)]


def server(node, name, gate=None, child=":", **options):
    """Its preStop hook lasts until tell(node, "go")."""
    gates = {"readinessGates": [{"conditionType": gate}]} if gate else {}
    target = launch(node, pod(name, f"echo run of {name}; ({child}) & {on_term('exit 0')}", labels={"app": "web"},
                              app=shell_hook(f"echo hook >>/shared/{name}; {until_told('go')}"),
                              terminationGracePeriodSeconds=300, **gates, **options))
    if gate == FOREIGN_GATE:
        node.api.patch(f"{target.path}/status", {"status": {"conditions": [{"type": gate, "status": "True"}]}},
                       "strategic")
    return target


def test_a_pod_leaves_its_service_for_a_restart_and_keeps_its_previous_log(node):
    node.create(SERVICE)
    start(node, ANNOTATIONS_RULE)
    plain, gated, foreign = targets = server(node, "plain"), server(node, "gated", HEALTHY), \
        server(node, "foreign", FOREIGN_GATE)
    wait_for(lambda: all(map(in_service, targets)), "the pods to be in their Service")
    wait_seen_ready(*targets)

    for target in targets:
        request_restart(target)
    for target in targets:
        wait_line(node, target.name, "hook")
        hooked = float(node.sh(f"date -r {shared_path(node, target.name)} +%s.%N"))
        assert seconds(ready_patches(target, "False")[0]) < hooked
        wait_for(lambda: not in_service(target), f"{target} to be out of its Service")
    # The kubelet sets Ready back, unless the gate says no.
    wait_for(lambda: all(len(ready_patches(each, "False")) > 1 for each in (plain, foreign)), "a second patch")
    assert not gated.ready() and gated.condition(HEALTHY, status="False", reason="Restarting")

    node.podmend.cli("pause")
    for target in targets:
        wait_said(target, "ActionCancelled")
    wait_for(lambda: all(map(in_service, targets)), "the pods to be back in their Service")

    tell(node, "go")
    node.podmend.cli("resume")
    for target in targets:
        wait_answer(target)
        wait_for(lambda: target.restart_count() == 1 and in_service(target), f"{target} to serve again")
        assert node.kubectl("logs", "--previous", target.name).stdout == f"run of {target.name}\n"
        assert target.container_status()["lastState"]["terminated"]["exitCode"] == 0
        assert not said(target, "ContainerFailed") and not said(target, "Recovered")


@pytest.mark.full
def test_an_automatic_restart_keeps_the_last_pod_in_its_service_during_its_hook(node):
    spare_oom_survivors(node)
    node.create(SERVICE)
    start(node, "[Policy]\nOnOOM=Restart\n")
    first, last = targets = [server(node, name, child=f"{until_told(f'hog-{name}')}; {HOG}", memory="32Mi")
                             for name in ("first", "last")]
    wait_for(lambda: all(map(in_service, targets)), "the pods to be in their Service")
    for target in targets:
        tell(node, f"hog-{target.name}")
        wait_line(node, target.name, "hook")
    assert ready_patches(first, "False") and not ready_patches(last, "False") and in_service(last)
    tell(node, "go")


@pytest.mark.full
def test_a_release_that_never_gets_healthy_is_hurried_twenty_times(node):
    start(node, "[Policy]\nMaxRestartDelaySec=1s\n")
    broken = first_pod(node.create(deployment("broken", "sleep 1; exit 1")))
    wait_blocked(broken, "GaveUp", timeout=600)
    assert len(said(broken, "Restarted")) == 20
    wait_for(lambda: waiting_reason(broken) == "CrashLoopBackOff", "the kubelet's own back-off", 600)
