"""Restarts in place: on request, with hooks, for the whole pod, after an OOM, and in place of the back-off."""

import select
import time

from harness import HOG, IDLE, container, deployment, pod, wait_for
from harness.recovery import (
    CRASH, HEALTHY, answer, evicted, first_pod, launch, policy, request_restart, runs, said, seconds, shared_lines,
    spare_oom_survivors, start, wait_answer, wait_blocked, wait_evicted, wait_restarts, wait_said)


def pre_stop(**hook):
    return {"lifecycle": {"preStop": hook}}


def exec_hook(script):
    return pre_stop(exec={"command": ["sh", "-c", script]})


def logging(name):
    """A container that writes its starts, its hook and its SIGTERM to /shared/NAME."""
    return container(name, runs(f"trap 'echo term >>/shared/{name}; exit 1' TERM; sleep 9999 & wait", log=name),
                     **exec_hook(f"echo hook >>/shared/{name}"))


def test_a_request_restarts_the_named_containers_and_is_answered(node):
    start(node, "[Policy]\nAllowAnnotations=restart\nRecovery=Delete\nDeleteOwners=none\n")
    web = launch(node, pod("web", containers=[logging(name) for name in "abc"], terminationGracePeriodSeconds=30))
    address, untouched = web.wait_ready().ip(), web.container_id("c")
    cycle = ["hook", "term", "start"]

    node.kubectl("annotate", "pod", "web", "podmend.io/restart=1", "podmend.io/restart-containers=a,b")
    wait_answer(web)
    for name in "ab":
        wait_restarts(web, 1, name)
    assert [shared_lines(node, name) for name in "abc"] == [["start", *cycle], ["start", *cycle], ["start"]]
    assert web.container_id("c") == untouched

    # The kubelet would be backing off by now, had these been crashes.
    web.annotate({"podmend.io/restart-containers": None, "podmend.io/restart": "2"})
    wait_answer(web, "2")
    request_restart(web, "3")
    wait_answer(web, "3")
    for name, count in zip("abc", (3, 3, 2)):
        wait_restarts(web, count, name)
        assert shared_lines(node, name) == ["start", *cycle * count] and web.restart_count(name) == count
    assert web.alive() and web.ip() == address and not web.condition(HEALTHY)
    assert len(said(web, "Restarted", PODMEND_REASON="Requested", PODMEND_RULE="podmend.io/restart")) == 3
    assert not said(web, "ContainerFailed")
    wait_for(lambda: web.events("Restarted"), "the event")
    wait_for(lambda: "podmend.io/sync" not in web.annotations(), "podmend to tidy up")


def test_requests_that_restart_nothing(node):
    start(node, "[Policy]\nSelector=!closed\nAllowAnnotations=yes\n[Policy]\nSelector=dry\nDryRun=yes\n")
    never, on_failure, closed, dry, unknown, born, control = pods = [node.create(manifest) for manifest in [
        pod("never", restartPolicy="Never"), pod("on-failure", restartPolicy="OnFailure"),
        pod("closed", labels={"closed": "yes"}), pod("dry", labels={"dry": "yes"}), pod("unknown"),
        pod("born", annotations=policy(restart="1")), pod("control")]]
    before = [each.wait_ready().container_id() for each in pods[:-1]]
    for each in never, on_failure, closed, dry:
        request_restart(each)
    request_restart(unknown, restart_containers="app,nginx")

    for each in never, on_failure:
        assert "restartPolicy: Always" in wait_blocked(each, "RestartPolicy", PODMEND_CAUSE="Requested")["MESSAGE"]
        wait_for(lambda: each.events("ActionBlocked"), "the event")
    assert "AllowAnnotations=" in wait_said(closed, "InvalidPolicy")["MESSAGE"]
    assert 'no container "nginx"' in wait_said(unknown, "InvalidPolicy")["MESSAGE"]
    wait_said(dry, "Restarted", PODMEND_DRY_RUN=1)
    wait_answer(born)

    request_restart(control)
    wait_restarts(control, 1)
    assert [each.running() and each.container_id() for each in pods[:-1]] == before
    assert not any(map(answer, [never, on_failure, closed, dry, unknown]))


def test_hooks_and_the_grace_period(node):
    def web_server(name, port):
        return pod(name, f"echo bye >/tmp/drain; httpd -f -vv -p 8080 -h /tmp 2>>/shared/{name} & {IDLE}", app={
            "ports": [{"name": "admin", "containerPort": 8080}], "readinessProbe": {
                "tcpSocket": {"port": 8080}, "periodSeconds": 1}, **pre_stop(httpGet={"port": port, "path": "/drain"})},
            terminationGracePeriodSeconds=30)

    start(node)
    numbered, named, sleeping, failing, endless, stubborn = pods = [launch(node, manifest) for manifest in [
        web_server("numbered", 8080), web_server("named", "admin"),
        pod("sleeping", app=pre_stop(sleep={"seconds": 6}), terminationGracePeriodSeconds=30),
        pod("failing", app=exec_hook("exit 3"), terminationGracePeriodSeconds=30),
        pod("endless", app=exec_hook("sleep 9999"), terminationGracePeriodSeconds=6),
        pod("stubborn", "exec sleep 9999", terminationGracePeriodSeconds=6)]]
    for each in pods:
        each.wait_ready()
    asked = time.time()
    for each in pods:
        request_restart(each)
    for each in pods:
        wait_answer(each)
        wait_restarts(each, 1)

    for each in numbered, named:
        assert len([line for line in shared_lines(node, each.name) if "url:/drain" in line]) == 1
    for each in sleeping, endless, stubborn:
        assert seconds(wait_said(each, "Restarted")) >= asked + 6
    assert [each for each in pods if said(each, "ActionFailed")] == [failing, endless]
    assert not node.podmend.journal(PODMEND_EVENT="ContainerFailed")


def test_a_hook_for_another_host_is_not_called(node):
    start(node)
    with node.rig.socket() as server:
        server.bind(("10.88.0.1", 0))
        server.listen()
        server.settimeout(120)
        host, port = server.getsockname()
        web = node.create(pod("web", app=pre_stop(httpGet={"host": host, "port": port}),
                              terminationGracePeriodSeconds=30)).wait_ready()
        request_restart(web)
        wait_answer(web)
        wait_restarts(web, 1)
        assert not select.select([server], [], [], 0)[0]
        assert "preStop" in wait_said(web, "ActionFailed")["MESSAGE"]

        # The server was within reach: the kubelet does call it.
        web.delete()
        with server.accept()[0] as call:
            assert b"kube-lifecycle" in call.recv(4096)


def test_restart_pod_takes_the_others_along_at_the_pace_of_the_crashes(node):
    start(node, "[Policy]\nRecovery=RestartPod\n")
    group = launch(node, pod("group", containers=[container("app"), logging("helper")], initContainers=[
        container("init", runs("true", log="init")), container("sidecar", restartPolicy="Always")],
        terminationGracePeriodSeconds=30))
    looping = launch(node, pod("looping", containers=[container("helper"), container("app", "sleep 1; exit 1")]))
    address = group.wait_ready().ip()
    group.kill("app")
    wait_said(group, "Restarted", PODMEND_REASON="ContainerFailed")
    wait_said(group, "Recovered")
    assert [group.restart_count(name) for name in ("app", "helper", "sidecar", "init")] == [1, 1, 1, 0]
    assert shared_lines(node, "helper") == ["start", "hook", "term", "start"] and group.ip() == address
    assert shared_lines(node, "init") == ["start"] and len(said(group, "ContainerFailed")) == 1

    wait_said(looping, "Restarted", 2)
    wait_said(looping, "ContainerFailed", 3)
    restarts = looping.restart_count("helper")
    failures = said(looping, "ContainerFailed")
    assert restarts <= len(failures) and {entry["POD_CONTAINER"] for entry in failures} == {"app"}
    assert seconds(failures[2]) - seconds(failures[1]) >= 9  # the kubelet's back-off still stands


def test_on_oom(node):
    spare_oom_survivors(node)
    start(node)
    child = f"{HOG}; {IDLE}"
    reported, restarted, deleted, died, again = [
        first_pod(launch(node, deployment(name, runs(*scripts, IDLE, log=name), annotations=policy(on_oom=setting))))
        for name, setting, scripts in [
            ("reported", "Report", [child]), ("restarted", "Restart", [child]), ("deleted", "Delete", [child]),
            ("died", "Restart", [f"exec {HOG}"]), ("again", "Restart", [child, child])]]
    crashed = first_pod(launch(node, deployment("crashed", runs("exit 137", IDLE),
                                                annotations=policy(on_oom="Delete"))))

    wait_evicted(deleted)
    wait_said(deleted, "Deleted", PODMEND_REASON="OOMKilled", PODMEND_RULE="podmend.io/on-oom")
    wait_said(restarted, "Restarted", PODMEND_REASON="OOMKilled", POD_CONTAINER="app")
    # A second automatic restart waits for ten seconds after the first began, which was after the first OOM.
    assert seconds(wait_said(again, "Restarted", 2)) - seconds(wait_said(again, "OOMKilled")) >= 10
    for each in reported, restarted, died, crashed:
        wait_said(each, "Recovered")
    assert [each.restart_count() for each in (reported, restarted, died, crashed)] == [0, 1, 1, 1]
    assert not said(restarted, "ContainerFailed")
    # On a busy machine its death can take longer than podmend waits, and then counts as the restart. Never as both.
    assert len(said(died, "ContainerFailed") + said(died, "Restarted")) == 1
    assert evicted(node) == [deleted.uid]


def test_max_restart_delay_cuts_the_back_off_short(node):
    start(node)
    control = node.create(pod("control", CRASH))
    capped = launch(node, pod("capped", runs(*["echo last words; exit 3"] * 5, IDLE),
                              annotations=policy(max_restart_delay="1s")))
    slower = launch(node, pod("slower", runs(CRASH, CRASH, CRASH, IDLE), annotations=policy(max_restart_delay="4s")))
    wait_restarts(capped, 5)
    wait_restarts(slower, 3)
    assert control.restart_count() < 4  # which takes the kubelet 70 s

    failures = said(capped, "ContainerFailed", EXIT_CODE=3)
    assert len({entry["CONTAINER_ID_FULL"] for entry in failures}) == len(said(capped, "ContainerFailed")) == 5
    assert "last words" in node.read(failures[-1]["POD_LOG_PATH"])
    assert capped.restart_count() == 5 and len(shared_lines(node, "capped")) == 6
    wait_said(capped, "Restarted", 4, PODMEND_REASON="MaxRestartDelay")
    _, second, third = map(seconds, said(slower, "ContainerFailed"))
    assert third - second >= 3.5
