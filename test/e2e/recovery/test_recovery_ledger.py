"""The ledger: each failure counts once, and trouble with the state folder never turns into actions."""

import pytest

from harness import IDLE, deployment, pod, wait_for
from harness.recovery import (
    ANNOTATIONS_RULE, CRASH, NEVER_READY, answer, crash_once, evicted, evictions, first_pod, kill, launch, policy,
    request_restart, runs, said, seconds, start, wait_answer, wait_blocked, wait_evicted, wait_health, wait_restarts,
    wait_said)

STATE = "/var/lib/podmend"
DELETE = ANNOTATIONS_RULE + "Recovery=Delete\n"


def state_file(each):
    return f"{STATE}/pods/{each.uid}"


def wait_stored(node, pods):
    wait_for(lambda: all(node.exists(state_file(each)) for each in pods), "the pods to be in the ledger")


def test_failures_before_the_first_start_are_history(node):
    recovered = first_pod(launch(node, deployment("recovered", runs(CRASH, IDLE))))
    backing_off = first_pod(launch(node, deployment("backing-off", runs(CRASH, CRASH, IDLE))))
    wait_restarts(recovered, 1)
    wait_for(lambda: backing_off.restart_count() + (not backing_off.running()) >= 2, "the second crash")

    start(node, DELETE + "FailureLimit=1/1h\nMaxRestartDelaySec=1s\n")
    wait_restarts(backing_off, 2)
    assert not [entry for entry in node.podmend.journal() if "POD_UID" in entry]
    recovered.kill()
    wait_evicted(recovered)
    assert len(said(recovered, "ContainerFailed")) == 1 and evicted(node) == [recovered.uid]


def test_failures_while_podmend_is_down_count_once(node):
    start(node)
    once, twice, control = [node.create(pod(name)) for name in ("once", "twice", "control")]
    doomed = first_pod(node.create(deployment("doomed", annotations=policy(recovery="Delete"), app=NEVER_READY)))
    for each in once, twice, control, doomed:
        each.wait_running()
    wait_stored(node, [once, twice, doomed])

    node.podmend.stop()
    for each in once, twice, doomed:
        each.kill()
    wait_restarts(twice, 1)
    twice.kill()
    unseen = launch(node, pod("unseen", runs(CRASH, IDLE)))
    wait_restarts(unseen, 1)

    start(node)
    wait_evicted(doomed)
    expected = {once: 1, twice: 2, unseen: 1, doomed: 1}
    for each, count in expected.items():
        wait_said(each, "ContainerFailed", count)
    start(node)
    kill(node)
    control.kill()
    wait_said(control, "ContainerFailed")
    assert {each: len(said(each, "ContainerFailed")) for each in expected} == expected
    assert evicted(node) == [doomed.uid]


@pytest.mark.parametrize("node_file_too", [pytest.param(False, marks=pytest.mark.full), True],
                         ids=["pod-files", "all-files"])
def test_damaged_files_are_set_aside_with_no_burst(node, node_file_too):
    start(node)
    damages = [lambda data: data[:len(data) // 2], lambda data: data[:-9] + b"#" + data[-8:], lambda data: b""]
    pods = [first_pod(launch(node, deployment(f"web{n}", runs(CRASH, IDLE), app=NEVER_READY))) for n in range(3)]
    for each in pods:
        wait_said(each, "ContainerFailed")
        wait_restarts(each, 1)
    node.podmend.stop()
    paths = [*map(state_file, pods), *[f"{STATE}/node"] * node_file_too]
    damaged = {path: damage(node.read_bytes(path)) for path, damage in zip(paths, damages * 2)}
    for path, data in damaged.items():
        node.write(path, data, 0o600)

    stopped = seconds(node.podmend.journal()[-1])
    start(node, DELETE + "[Agent]\nDeleteLimit=5/10s\n")
    wait_stored(node, pods)
    assert {path: node.read_bytes(f"{path}.damaged") for path in paths} == damaged
    assert [entry for entry in node.podmend.journal() if "damaged" in entry["MESSAGE"]]

    pods[0].kill()
    eviction = wait_evicted(pods[0])
    # With the node's file went the count of recent deletions, which is taken to have been at its limit.
    assert not node_file_too or seconds(eviction) - stopped >= 10
    assert evicted(node) == [pods[0].uid]
    assert [len(said(each, "ContainerFailed")) for each in pods] == [2, 1, 1]


@pytest.mark.parametrize("which", ["node", pytest.param("pod", marks=pytest.mark.full)])
def test_a_newer_format_is_never_overwritten(node, which):
    start(node, DELETE)
    victim, = node.create(deployment("web", app=NEVER_READY)).wait_pods()
    wait_stored(node, [victim.wait_running()])
    node.podmend.stop()
    path = f"{STATE}/node" if which == "node" else state_file(victim)
    newer = node.read(path).replace("podmend-state 4 ", "podmend-state 5 ", 1)
    node.write(path, newer, 0o600)

    node.podmend.start()
    assert "newer" in node.podmend.wait_journal(PODMEND_EVENT="Degraded", PODMEND_REASON="state")["MESSAGE"]
    victim.kill()
    wait_blocked(victim, "StateUnwritable")
    wait_health(victim, "False", "Crashed")
    victim.delete()
    wait_for(victim.gone, "the pod to go")
    wait_said(node.create(pod("control", CRASH)), "ContainerFailed")
    node.podmend.stop()
    assert node.read(path) == newer and not evictions(node)


def test_the_ledger_forgets_pods_that_are_gone(node):
    start(node)
    pods = seen, unseen, staying = [node.create(pod(name)) for name in ("seen", "unseen", "staying")]
    wait_stored(node, [each.wait_running() for each in pods])
    seen.delete()
    wait_for(lambda: not node.exists(state_file(seen)), "the file of the deleted pod to go")

    node.podmend.stop()
    unseen.delete()
    wait_for(unseen.gone, "the pod to go")
    start(node)
    wait_for(lambda: node.sh(f"ls -A {STATE}/pods").split() == [staying.uid], "only the live pod's file to be left")


def test_on_a_full_disk_reports_go_on_and_actions_wait(node):
    node.sh(f"mkdir -p {STATE}; mount -t tmpfs -o size=256k,mode=700 state {STATE}")
    victim, = launch(node, deployment("web", app=NEVER_READY)).wait_pods()
    asked = node.create(pod("asked", app=NEVER_READY)).wait_running()
    victim.wait_running()
    start(node, DELETE)
    wait_stored(node, [victim, asked])
    assert "No space" in node.run("dd", "if=/dev/zero", f"of={STATE}/ballast", check=False).stderr
    good = {path: node.read_bytes(path) for path in (f"{STATE}/node", state_file(victim), state_file(asked))}

    victim.kill()
    request_restart(asked)
    wait_said(victim, "ContainerFailed")
    wait_health(victim, "False", "Crashed")
    for each in victim, asked:
        wait_blocked(each, "StateUnwritable")
    assert "No space" in node.podmend.wait_journal(PODMEND_EVENT="Degraded", PODMEND_REASON="state")["MESSAGE"]
    control = launch(node, pod("control", crash_once("control")))
    wait_said(control, "ContainerFailed")
    wait_restarts(control, 1)
    assert {path: node.read_bytes(path) for path in good} == good
    assert not evictions(node) and asked.restart_count() == 0 and not answer(asked)

    node.remove(f"{STATE}/ballast")
    node.podmend.wait_journal(PODMEND_EVENT="Restored", PODMEND_REASON="state")
    wait_evicted(victim)
    wait_answer(asked)
    assert evicted(node) == [victim.uid] and len(said(victim, "ContainerFailed")) == 1
