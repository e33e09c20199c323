"""What Recovery= does with a crash, what stands in its way, and what the cluster is told."""

from harness import IDLE, daemonset, deployment, pdb, pod, statefulset, wait_for
from harness.recovery import (
    CRASH, HEALTHY, NEVER_READY, answer, crash_once, evicted, evictions, first_pod, launch, policy, request_restart,
    runs, said, seconds, shared_lines, shared_path, start, wait_blocked, wait_evicted, wait_health, wait_restarts,
    wait_said)

DELETE = "[Policy]\nRecovery=Delete\n"


def test_unconfigured_it_only_reports(node):
    node.podmend.start().wait_journal(PODMEND_EVENT="Started")
    quiet = node.create(pod("quiet")).wait_ready()
    gated = node.create(pod("gated", readinessGates=[{"conditionType": HEALTHY}])).wait_ready()
    assert gated.condition(HEALTHY, status="True", reason="NoFailures")

    crasher = first_pod(launch(node, deployment("crasher", runs("echo last words; exit 7", IDLE))))
    failure = wait_said(crasher, "ContainerFailed")
    assert failure.items() >= {"POD_NAMESPACE": node.namespace, "POD_CONTAINER": "app", "EXIT_CODE": "7",
                               "PODMEND_ACTION": "none", "PODMEND_RULE": "default"}.items()
    assert "last words" in node.read(failure["POD_LOG_PATH"])
    wait_health(crasher, "False", "Crashed")
    wait_health(crasher, "True", "Recovered")
    assert seconds(wait_said(crasher, "Recovered")) - seconds(failure) >= 10
    wait_for(lambda: crasher.events("ContainerFailed") and crasher.events("Recovered"), "the pod's events")

    # By now the two older pods have been through their settling time as well.
    writes = [request for request in node.audit() if request["verb"] not in ("get", "list", "watch")]
    assert [request["name"] for request in writes if request["resource"] != "events"] == [
        gated.name, crasher.name, crasher.name]
    assert {request["requestObject"]["involvedObject"]["uid"] for request in writes
            if request["resource"] == "events" and request["verb"] == "create"} == {crasher.uid}
    assert not quiet.condition(HEALTHY) and not node.podmend.journal(POD_UID=quiet.uid)

    gated.kill()
    wait_health(gated, "False", "Crashed")
    wait_restarts(gated, 1)
    assert not gated.ready()


def test_delete_replaces_only_what_will_be_recreated_and_none_keeps(node):
    start(node, DELETE + "[Policy]\nSelector=app=kept\nRecovery=None\n"
                         "[Policy]\nSelector=disposable\nDeleteOwners=none\n")
    workloads = [node.create(build(name)) for build, name in
                 [(deployment, "web"), (statefulset, "db"), (daemonset, "agent"), (deployment, "kept")]]
    bare = node.create(pod("bare"))
    disposable = node.create(pod("disposable", labels={"disposable": "yes"}))
    *owned, kept = [workload.wait_pods(ready=True)[0] for workload in workloads]
    owners = [each.get()["metadata"]["ownerReferences"][0] for each in owned]
    address = kept.ip()
    for each in kept, bare, disposable, *owned:
        each.wait_ready().kill()

    for workload, old, owner in zip(workloads, owned, owners):
        deleted = wait_said(old, "Deleted", PODMEND_REASON="ContainerFailed", PODMEND_ACTION="delete")
        assert deleted["PODMEND_RULE"] == "/etc/podmend/podmend.conf.d/test.conf:2"
        wait_for(old.gone, f"{old} to go")
        assert workload.wait_pods(ready=True) != [old]
        wait_for(lambda: old.events("Deleted"), "the event on the pod")
        event, = wait_for(lambda: node.events("Deleted", uid=owner["uid"]), "the event on the owner")
        assert event["involvedObject"]["kind"] == owner["kind"] and old.name in event["message"]
    wait_for(disposable.gone, "the disposable pod to go")

    assert "DeleteOwners=" in wait_blocked(bare, "OwnerKind", PODMEND_CAUSE="ContainerFailed")["MESSAGE"]
    wait_for(lambda: bare.events("ActionBlocked"), "the event about the block")
    wait_said(kept, "ContainerFailed", PODMEND_ACTION="none", EXIT_CODE=137)
    for survivor in kept, bare:
        wait_restarts(survivor, 1)
        assert survivor.alive()
    assert kept.ip() == address and not said(kept, "ActionBlocked")
    assert sorted(evicted(node)) == sorted(each.uid for each in [*owned, disposable])
    assert len(node.podmend.journal(PODMEND_EVENT="Deleted")) == 4
    assert not node.audit(verb="delete")


def test_protected_namespaces_are_neither_deleted_nor_restarted(node):
    start(node, f"[Agent]\nProtectedNamespaces=vital-*\n{DELETE}AllowAnnotations=yes\n")
    protected = []
    for namespace in "kube-system", node.create_namespace("vital"):
        crasher = first_pod(node.create(deployment("crasher", CRASH), namespace))
        asked = node.create(pod("asked"), namespace).wait_ready()
        request_restart(asked)
        wait_blocked(crasher, "ProtectedNamespace", PODMEND_ACTION="delete")
        wait_blocked(asked, "ProtectedNamespace", PODMEND_ACTION="restart")
        protected += [crasher, asked]

    control = first_pod(launch(node, deployment("control", crash_once("control"))))
    wait_evicted(control)
    assert evicted(node) == [control.uid]
    assert all(each.alive() and not answer(each) for each in protected)
    assert [asked.restart_count() for asked in protected[1::2]] == [0, 0]


def test_a_bad_annotation_blocks_and_a_forbidden_one_is_ignored(node):
    start(node, DELETE + "AllowAnnotations=delete-delay\n")
    bad, forbidden, misspelt = [
        first_pod(launch(node, deployment(name, crash_once(name), annotations=annotations, app=NEVER_READY)))
        for name, annotations in [("bad", policy(delete_delay="long")), ("forbidden", policy(recovery="None")),
                                  ("misspelt", policy(failure_limt="3/1min"))]]
    wait_evicted(forbidden)
    wait_evicted(misspelt)
    wait_blocked(bad, "InvalidPolicy")
    assert "AllowAnnotations=" in wait_said(forbidden, "InvalidPolicy")["MESSAGE"]
    assert "did you mean podmend.io/failure-limit?" in wait_said(misspelt, "InvalidPolicy")["MESSAGE"]
    event, = wait_for(lambda: bad.events("InvalidPolicy"), "the event")
    assert "podmend.io/delete-delay" in event["message"] and event["type"] == "Warning"

    start(node, DELETE + "AllowAnnotations=delete-delay\n")
    wait_restarts(bad, 1)
    assert bad.alive()
    bad.annotate(policy(delete_delay="0"))
    wait_evicted(bad)
    assert [len(said(each, "InvalidPolicy")) for each in (bad, forbidden, misspelt)] == [1, 1, 1]


def test_a_disruption_budget_is_never_bypassed(node):
    budget = node.create(pdb("web", minAvailable=2))
    script = "until test -e /shared/broken; do sleep 0.2; done; exit 1"
    web = launch(node, deployment("web", script, replicas=2, app=NEVER_READY))
    replicas = web.wait_pods(2)
    # The API server lets a pod that is still pending go, whatever its budget.
    wait_for(lambda: all(each.phase() == "Running" for each in replicas), "the pods to have run")
    start(node, DELETE)
    node.podmend.cli("pause")  # so that one eviction is under way when the other falls due
    node.write(shared_path(node, "broken"), "")
    for each in replicas:
        wait_blocked(each, "Paused")
    node.podmend.cli("resume")
    for each in replicas:
        assert "unhealthyPodEvictionPolicy: AlwaysAllow" in wait_blocked(each, "DisruptionBudget")["MESSAGE"]
    wait_for(lambda: all(len(evictions(node, name=each.name, code=429)) >= 2 for each in replicas), "second tries")
    assert all(each.alive() for each in replicas) and not node.podmend.journal(PODMEND_EVENT="Deleted")
    for each in replicas:
        assert [entry["PODMEND_REASON"] for entry in said(each, "ActionBlocked")] == ["Paused", "DisruptionBudget"]

    node.remove(shared_path(node, "broken"))  # so that the replacements do not join the queue
    budget.patch({"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}})
    for each in replicas:
        wait_evicted(each)
    assert not node.audit(verb="delete")


def test_a_pod_that_its_user_deletes_has_not_failed(node):
    start(node, DELETE)
    web = launch(node, deployment("web", "trap 'exit 1' TERM; " + runs("sleep 9999 & wait", log="web"),
                                  terminationGracePeriodSeconds=30))
    history = web.wait_pods(ready=True)
    for grace in None, 0:  # a forced deletion leaves the API server before the container ends
        old, container_id = history[-1], history[-1].container_id()
        old.delete(grace)
        wait_for(lambda: container_id not in node.sh("ctr -n k8s.io tasks list -q"), "its container to end")
        wait_for(old.gone, "the pod to go")
        history += web.wait_pods(ready=True)

    control = node.create(pod("control", CRASH))
    wait_said(control, "ContainerFailed")
    assert {entry["POD_UID"] for entry in node.podmend.journal() if "POD_UID" in entry} == {control.uid}
    assert web.pods() == history[-1:] and not evictions(node)
    assert len(shared_lines(node, "web")) == 3


def test_conditions_follow_what_happened_while_podmend_was_down(node):
    start(node)
    mended, broken = [
        launch(node, pod(name, runs(CRASH, IDLE), app={"readinessProbe": {
            "exec": {"command": ["test", "-e", f"/shared/{name}.well"]}, "periodSeconds": 1, "timeoutSeconds": 30}}))
        for name in ("mended", "broken")]
    wait_health(mended, "False", "Crashed")
    before = wait_health(broken, "False", "Crashed")
    node.podmend.stop()
    node.write(shared_path(node, "mended.well"), "")
    mended.wait_ready()

    start(node)
    wait_health(mended, "True", "Recovered")
    assert wait_health(broken, "False", "Crashed")["message"] == before["message"]
    assert [len(said(each, "ContainerFailed")) for each in (mended, broken)] == [1, 1]
