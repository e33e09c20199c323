"""Deadlines and delays. That one is not late is shown by a witness: a pod whose own time comes after it."""

import time

from harness import IDLE, deployment, pod, statefulset, wait_for
from harness.clock import fake_wall_clock, set_clock_offset
from harness.recovery import (
    ANNOTATIONS_RULE, CRASH, NEVER_READY, crash_once, evicted, evictions, first_pod, kill, launch, policy, runs, said,
    seconds, shared_path, start, wait_blocked, wait_evicted, wait_health, wait_said)


def test_a_later_pod_meets_the_same_start_deadline_as_a_first(node):
    start(node, ANNOTATIONS_RULE + "StartDeadlineSec=24s\n")
    web = launch(node, deployment("web", runs(IDLE, CRASH, log="web")))
    good, = web.wait_pods(ready=True)
    web.scale(2)
    first = first_pod(node.create(deployment("stillborn", CRASH)))
    later, = set(web.wait_pods(2)) - {good}
    started = {}
    for each in first, later:
        wait_health(each, "False", "Crashed")
        started[each] = seconds(wait_for(lambda: each.status().get("startTime"), "the start time"))

    wait_for(lambda: time.time() >= max(started.values()) + 12, "half of the deadline to pass")
    kill(node)
    # Had the kill begun the others' deadline anew, this one's would come first.
    witness = node.create(pod("witness", CRASH, annotations=policy(start_deadline="18s")))
    too_late = seconds(wait_said(witness, "StartDeadlineExceeded"))
    for each in first, later:
        assert started[each] + 24 <= seconds(wait_evicted(each)) < too_late
        assert len(said(each, "StartDeadlineExceeded")) == 1
        assert len(said(each, "Deleted", PODMEND_REASON="StartDeadlineExceeded")) == 1
    assert good.alive() and not node.podmend.journal(POD_UID=good.uid)


def test_a_missing_volume_is_deleted_and_a_missing_image_is_kept(node):
    def waiting(each):
        return each.container_status().get("state", {}).get("waiting", {}).get("reason")

    no_volume, = node.create(deployment("no-volume", volumes=[{"name": "v", "configMap": {"name": "missing"}}],
                                        app={"volumeMounts": [{"name": "v", "mountPath": "/v"}]})).wait_pods()
    no_image, = node.create(deployment("no-image", app={"image": "localhost/missing:1"})).wait_pods()
    ready, = node.create(deployment("ready")).wait_pods(ready=True)
    wait_for(lambda: (waiting(no_volume), waiting(no_image)) == ("ContainerCreating", "ErrImageNeverPull"),
             "the pods to be stuck")

    covered = time.time()
    start(node, "[Policy]\nStartDeadlineSec=5s\n")
    assert seconds(wait_evicted(no_volume)) >= covered + 5
    assert "ContainerCreating" in wait_said(no_volume, "Deleted", PODMEND_REASON="StartDeadlineExceeded")["MESSAGE"]
    assert "ErrImageNeverPull" in wait_blocked(no_image, "WaitingForImage")["MESSAGE"]
    wait_health(no_image, "False", "StartDeadlineExceeded")
    wait_for(lambda: no_image.events("StartDeadlineExceeded"), "the event")
    assert no_image.alive() and not evictions(node, name=no_image.name)
    # It was ready when its deadline fell, though not yet for ten seconds.
    assert ready.alive() and not node.podmend.journal(POD_UID=ready.uid)


def test_the_unready_deadline_is_for_pods_that_were_healthy(node):
    def probed(name):
        probe = {"exec": {"command": ["test", "!", "-e", f"/shared/{name}.sick"]}, "periodSeconds": 1,
                 "timeoutSeconds": 30, "failureThreshold": 1}
        return first_pod(launch(node, deployment(name, crash_once(name), app={"readinessProbe": probe})))

    start(node, ANNOTATIONS_RULE + "UnreadyDeadlineSec=12s\n")
    never = first_pod(node.create(deployment("never", app=NEVER_READY)))
    sick, blip = probed("sick"), probed("blip")
    for each in sick, blip:
        wait_said(each, "Recovered")  # the crash is only there to make podmend say when the pod is healthy

    node.write(shared_path(node, "blip.sick"), "")
    wait_for(lambda: not blip.ready(), "the blip")
    node.remove(shared_path(node, "blip.sick"))
    fell_sick = time.time()
    node.write(shared_path(node, "sick.sick"), "")

    assert seconds(wait_evicted(sick)) >= fell_sick + 12
    assert "container app is not ready" in wait_said(sick, "UnreadyDeadlineExceeded")["MESSAGE"]
    wait_said(sick, "Deleted", PODMEND_REASON="UnreadyDeadlineExceeded")
    assert evicted(node) == [sick.uid] and not said(blip, "UnreadyDeadlineExceeded") and never.alive()


def test_a_delayed_deletion_spares_a_recovered_pod_and_a_namesake(node):
    start(node, ANNOTATIONS_RULE + "Recovery=Delete\nDeleteDelaySec=25s\n")
    recovering = first_pod(launch(node, deployment("recovering", crash_once("recovering"))))
    db = launch(node, statefulset("db", crash_once("db"), app=NEVER_READY))
    old = first_pod(db)
    for each in recovering, old:
        wait_said(each, "ContainerFailed", PODMEND_ACTION="delete")
    old.delete()
    witness = first_pod(launch(node, deployment("witness", crash_once("witness"), app=NEVER_READY)))
    wait_for(old.gone, "the old pod to go")
    namesake, = db.wait_pods()

    assert seconds(wait_evicted(witness)) - seconds(wait_said(witness, "ContainerFailed")) >= 24
    assert len(evictions(node)) == 1
    assert namesake.name == old.name and namesake.alive() and not node.podmend.journal(POD_UID=namesake.uid)
    assert recovering.alive() and said(recovering, "Recovered")


def step_clock(node, offset, pods):
    """Also has podmend look at each pod, and checks by the time on an event that the step has reached it."""
    set_clock_offset(node, offset)
    for each in pods:
        count = len(said(each, "InvalidPolicy"))
        each.annotate({f"podmend.io/look-{count}": "now"})
        wait_said(each, "InvalidPolicy", count + 1)
    marker = node.create(pod(f"marker-{offset}", annotations=policy(look="now")))
    event, = wait_for(lambda: marker.events("InvalidPolicy"), "the marker's event")
    assert abs(seconds(event["lastTimestamp"]) - time.time() - offset) < 200


def test_a_step_of_the_wall_clock_moves_no_deadline_and_refills_no_budget(node):
    fake_wall_clock(node)
    start(node, ANNOTATIONS_RULE + "Recovery=Delete\n[Agent]\nDeleteLimit=1/5min\n")
    patient = first_pod(node.create(deployment("patient", app=NEVER_READY, annotations=policy(start_deadline="5min"))))
    spent = first_pod(launch(node, deployment("spent", crash_once("spent"))))
    wait_evicted(spent)
    waiting = first_pod(launch(node, deployment("waiting", crash_once("waiting"), app=NEVER_READY)))
    wait_blocked(waiting, "DeleteLimit")

    step_clock(node, 600, [patient, waiting])
    kill(node)
    created = time.time()
    witness = node.create(pod("witness", app=NEVER_READY, annotations=policy(start_deadline="15s"))).wait_running()
    # Back to the true time, not below it: the node's certificates are younger than ten minutes.
    step_clock(node, 0, [patient, waiting, witness])
    kill(node)

    assert seconds(wait_said(witness, "StartDeadlineExceeded")) >= created + 15
    assert not said(patient, "StartDeadlineExceeded")
    assert len(evictions(node)) == 1 and waiting.alive()
