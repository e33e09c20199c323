"""What is left to read after a failure: Events, saved logs and `podmend explain`."""

import json
import re

import pytest

from faults.usage import STATE, state_files
from harness import IDLE, deployment, pod, statefulset, wait_for
from harness.deaths import install_threads, threads
from harness.pool import POOL_POLICY, pooled, release, wait_outcome
from harness.recovery import (NEVER_READY, evictions, first_pod, launch, let_view, policy, runs, said, start, tell,
                              until_told, wait_evicted, wait_restarts, wait_said, wait_seen_ready, wait_state)

DELETE = "[Agent]\nDeleteLimit=off\n[Policy]\nAllowAnnotations=yes\nRecovery=Delete\n"
RULE = "[delete: /etc/podmend/podmend.conf.d/test.conf:5]"
CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def saved(target, *options):
    return target.node.podmend.cli("logs", f"{target.namespace}/{target.name}", *options, check=False)


def saved_files(node):
    return [name for name in state_files(node) if name.startswith("logs/")]


def test_a_developer_can_read_why_the_pod_was_replaced(node):
    start(node, DELETE)
    install_threads(node)
    let_view(node, "developer")
    script = runs(f"echo 'last words'; {threads('segv')}", IDLE, log="web")
    revision = {"serving.knative.dev/revision": "web-00001", "serving.knative.dev/revisionUID": "0-1-2"}
    quiet = first_pod(launch(node, deployment("web", script, memory="32Mi", app=NEVER_READY, labels=revision)))
    deleted = wait_said(quiet, "Deleted")
    wait_for(quiet.gone, "the pod to go")

    told = wait_for(lambda: re.findall(r".* Deleted .*", node.kubectl(
        "--as=developer", "events", "--for", "deployment/web").stdout), "the Deployment's Event", interval=1)[0]
    for fact in "failure 1 of this pod", f"{quiet.name}: Container app died of SIGSEGV", "Node: node1", RULE:
        assert fact in told
    assert "Deleted" not in node.kubectl("describe", "deployment/web").stdout, "the manual says so"
    on_revision, = wait_for(lambda: node.events("Deleted", uid="0-1-2"), "the Revision's Event")
    assert (on_revision["involvedObject"]["kind"], on_revision["involvedObject"]["name"]) == ("Revision", "web-00001")
    assert (deleted["EXIT_SIGNAL"], deleted["PODMEND_RESULT"]) == ("SIGSEGV", "done")

    heading, line = saved(quiet).stdout.splitlines()
    assert "Container app, run 1, died of SIGSEGV" in heading and line == "last words"
    assert saved(quiet, "-c", "app").stdout == saved(quiet).stdout and saved(quiet, "-c", "other").returncode == 1
    assert "last words" not in json.dumps([node.events(), node.podmend.journal()])
    for command in ["podmend", "logs", f"{quiet.namespace}/{quiet.name}"], ["ls", f"{STATE}/logs"]:
        assert node.run("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", *command, check=False).returncode

    node.podmend.configure(DELETE + "EventLogLines=2").reload()
    loud = first_pod(launch(node, deployment("loud", runs(r"printf '1\n2\n\033[2J3\n'; exit 1", IDLE, log="loud"),
                                             app=NEVER_READY)))
    event, = wait_for(lambda: node.events("Deleted", kind="Deployment", name="loud"), "the Event")
    assert loud.name in event["message"] and event["message"].endswith("Last lines of the log:\n> 2\n> \\x1b[2J3")


def test_explain_tells_of_a_statefulsets_earlier_pods(node):
    start(node, DELETE)
    members = launch(node, statefulset("db", runs("echo first; exit 3", IDLE, log="db"), app=NEVER_READY))
    first = first_pod(members)
    wait_said(first, "Deleted")
    second = wait_for(lambda: [each for each in members.pods() if each != first], "the successor")[0].wait_running()

    text = node.podmend.cli("explain", f"{node.namespace}/{second.name}").stdout
    assert "Container app exited with code 3" in text and first.uid in text
    assert saved(second).stdout.splitlines()[1:] == ["first"]


def test_each_exit_code_gets_an_event_of_its_own(node):
    start(node)
    flaky = launch(node, pod("flaky", runs("exit 75", "exit 64", IDLE)))
    wait_said(flaky, "ContainerFailed", 2)
    events = wait_for(lambda: (found := flaky.events("ContainerFailed"))[1:] and found, "two Events")
    assert sorted(re.search(r"code (\d+)", each["message"])[1] for each in events) == ["64", "75"]


def test_a_gate_of_another_controller_is_reported_and_no_reason_to_delete(node):
    gate = "target-health.example.com/web"
    start(node, DELETE + "UnreadyDeadlineSec=1s")
    gated, = node.create(deployment("gated", readinessGates=[{"conditionType": gate}])).wait_pods()

    assert gate in wait_said(gated, "ReadinessGateUnmet", PODMEND_REASON=gate)["MESSAGE"]
    wait_state("ReadinessGateUnmet", gated)
    assert gate in node.podmend.cli("explain", f"{gated.namespace}/{gated.name}").stdout
    node.api.patch(f"{gated.path}/status", {"status": {"conditions": [{"type": gate, "status": "True"}]}}, "strategic")
    wait_state("Healthy", gated)
    assert gated.events("ReadinessGateUnmet") and not evictions(node)


@pytest.mark.parametrize("megabytes", [2, pytest.param(100, marks=pytest.mark.full)])
def test_a_loud_crash_loop_stays_within_its_bounds(node, megabytes):
    start(node, "[Agent]\nEvidenceMaxUse=128K\n[Policy]\nMaxRestartDelaySec=1s\nKeepLogLines=10000\nEventLogLines=50")
    noise = r"""yes "$(printf '\033]0;title\007\r\b\233\377%0400d' 0)" """
    script = f"{noise} | head -c {megabytes}000000; head -c 99999 /dev/zero; echo; echo end; exit 1"
    loud = launch(node, pod("loud", script))
    seen = set()

    def has_saved_more_than_fits():
        assert int(node.sh(f"du -sk {STATE}/logs 2>/dev/null || echo 0").split()[0]) <= 128
        seen.update(name for name in saved_files(node) if "/." not in name)
        return len(seen) > 4

    wait_for(has_saved_more_than_fits, "five logs to have been saved", 600, interval=0.5)
    loud.delete(grace=0)
    text = saved(loud).stdout
    assert "\nend\n" in text and "\\x1b]0;title\\x07" in text and not CONTROL.search(text)
    messages = [each["message"] for each in wait_for(lambda: loud.events("Restarted"), "an Event")]
    assert any(each.endswith("> end") for each in messages)
    assert all(len(each) < 6000 and not CONTROL.search(each) for each in messages)

    node.podmend.configure("[Agent]\nEvidenceMaxUse=0").reload()
    wait_for(lambda: not saved_files(node), "the logs to be removed")


def test_no_released_tenants_log_is_kept(node):
    start(node, POOL_POLICY + "KeepVolumes=shared\nMaxRestartDelaySec=1s")
    script = runs("echo secret; exit 1", "echo secret; exit 1", f"echo secret; {IDLE}",
                  f"echo next; {until_told('crash')}; exit 1", "echo next; exit 1", IDLE)
    recycled = launch(node, pod("recycled", script, **pooled()))
    wait_restarts(recycled, 2)
    assert "secret" in saved(recycled).stdout
    assert wait_outcome(recycled, release(recycled)) == "Cleaned"
    assert not saved_files(node)

    # A release by deletion, of a pod whose failed run is still there.
    deleted = launch(node, pod("deleted", runs("echo secret; exit 1", IDLE), **pooled(
        annotations=policy(on_release="Delete", max_restart_delay_sec="off"))))
    wait_restarts(deleted, 1)
    assert wait_outcome(deleted, release(deleted)) == "deleted"
    wait_for(deleted.gone, "the pod to go")
    assert not saved_files(node)

    tell(node, "crash")
    assert "secret" not in wait_for(lambda: saved(recycled).stdout, "the next tenant's log", interval=0.5)
    assert node.run("grep", "-r", "secret", STATE, check=False).returncode == 1


@pytest.mark.full
def test_the_log_of_a_pooled_pod_that_is_deleted_unseen_goes(node):
    start(node, "[Policy]\nMaxRestartDelaySec=1s\n[Policy]\nSelector=pool\nAllowAnnotations=release")
    script = runs("echo words; exit 1", "echo words; exit 1", IDLE)
    pooled_pod, other = pods = [launch(node, pod(name, script, labels={name: ""})) for name in ("pool", "other")]
    for each in pods:
        wait_restarts(each, 2)
        assert "words" in saved(each).stdout

    node.podmend.stop()
    for each in pods:
        each.delete()
    wait_for(lambda: all(each.gone() for each in pods), "the pods to go")
    node.podmend.start()
    wait_for(lambda: not node.sh(f"ls {STATE}/pods | grep -e $1 -e $2 || true", pooled_pod.uid, other.uid),
             "podmend to forget the pods")
    assert "words" not in saved(pooled_pod).stdout and "words" in saved(other).stdout


def test_no_released_tenants_lines_are_sent_after_the_release(node):
    start(node, POOL_POLICY + "KeepVolumes=shared\nMaxRestartDelaySec=1s\nEventLogLines=5")
    crashes = runs(*["echo secret; exit 1"] * 4, IDLE)
    recycled = launch(node, pod("recycled", crashes, **pooled()))
    wait_restarts(recycled, 4)
    assert wait_outcome(recycled, release(recycled)) == "Cleaned"

    # The repeats of an Event are sent together, later.
    first, = recycled.events("Restarted")
    assert "secret" in first["message"] and first["count"] < len(said(recycled, "Restarted"))
    later, = wait_for(lambda: [each for each in recycled.events("Restarted") if each["count"] > first["count"]],
                      "the repeats", interval=1)
    assert "secret" not in later["message"]


def test_a_full_disk_does_not_stop_the_action(node):
    node.sh(f"mkdir -p {STATE}/logs; mount -t tmpfs -o size=4k,mode=700 full {STATE}/logs")
    try:
        start(node, DELETE)
        doomed = first_pod(launch(node, deployment("doomed", runs("echo words; exit 1", IDLE, log="doomed"),
                                                   app=NEVER_READY)))
        wait_evicted(doomed)
        assert "MiB are free" in wait_said(doomed, "ActionFailed", PODMEND_REASON="SaveLog")["MESSAGE"]
        assert len(said(doomed, "ActionFailed")) == 1
    finally:
        node.podmend.stop()
        node.run("umount", f"{STATE}/logs")


@pytest.mark.full
def test_the_unit_has_its_share_of_a_starved_node(vm_node):
    start(vm_node)
    wait_seen_ready(vm_node.create(pod("any")))
    group = vm_node.podmend.show("ControlGroup")["ControlGroup"]
    assert group == "/podmend.slice/podmend.service"
    assert int(vm_node.read("/sys/fs/cgroup/podmend.slice/cpu.weight")) > int(
        vm_node.read("/sys/fs/cgroup/kubepods.slice/cpu.weight"))
    for path in "/podmend.slice", group:
        assert int(vm_node.read(f"/sys/fs/cgroup{path}/memory.min")) >= int(
            vm_node.read(f"/sys/fs/cgroup{group}/memory.current"))
