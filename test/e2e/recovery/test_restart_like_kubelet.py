"""A restart in place does what the kubelet does. Where it can, a twin that the kubelet stops shows what that is."""

import re

import pytest

from faults.apiproxy import HttpServer, Reply
from faults.kubeletrelay import KubeletRelay
from faults.registry import Registry
from harness import IDLE, container, job, pod, wait_for
from harness.recovery import (
    CRASH, first_pod, launch, on_term, policy, request_restart, runs, said, shared_lines, shell_hook, start, tell,
    until_told, wait_answer, wait_blocked, wait_line, wait_restarts, wait_said, waiting_reason)


def test_hooks_start_together_and_sidecars_stop_last_in_reverse_order(node):
    def member(name, work, drain, **fields):
        log = "/shared/$HOSTNAME"
        # No hook ends before all three have begun.
        hook = f"echo hook >>{log}; until [ $(grep -c hook {log}) -ge 3 ]; do sleep 0.2; done"
        script = on_term(f"echo term {name} >>{log}; {drain}; echo exit {name} >>{log}; exit 0")
        return container(name, f"{work}; {script}", **shell_hook(hook), **fields)

    def meshed(name):
        calls = ("for i in $(seq 20); do wget -qO- 127.0.0.1:8080/ok || echo refused; sleep 0.1; done "
                 ">>/shared/$HOSTNAME.calls")
        serves = {"tcpSocket": {"port": 8080}, "periodSeconds": 1, "failureThreshold": 1000}
        return launch(node, pod(name, terminationGracePeriodSeconds=100, containers=[member("app", "true", calls)],
                                initContainers=[
            member("first", "true", "true", restartPolicy="Always"),
            member("proxy", "echo ok >/tmp/ok; httpd -p 8080 -h /tmp", "killall httpd; sleep 1", restartPolicy="Always",
                   startupProbe=serves)]))

    start(node)
    restarted, twin = [each.wait_ready() for each in (meshed("restarted"), meshed("twin"))]
    request_restart(restarted)
    twin.delete()
    wait_for(twin.gone, "the twin to go")
    wait_answer(restarted)

    order = ["hook"] * 3 + [f"{step} {name}" for name in ("app", "proxy", "first") for step in ("term", "exit")]
    for name in "twin", "restarted":
        assert (shared_lines(node, f"{name}.calls"), shared_lines(node, name)) == (["ok"] * 20, order), name
    for name in "app", "proxy", "first":
        wait_restarts(restarted, 1, name)
        assert restarted.restart_count(name) == 1
    assert not said(restarted, "ContainerFailed") and not said(restarted, "ActionFailed")


def log_files(target):
    """The names of its logs, and what the links to them point to."""
    folder = f"/var/log/pods/{target.namespace}_{target.name}_{target.uid}/app"
    return (target.node.sh('ls "$1"', folder).split(),
            target.node.sh('find /var/log/containers -lname "$1/*" -printf "%l\\n"', folder).split())


@pytest.mark.full
def test_logs_and_links_do_not_pile_up(node):
    start(node)
    looping = launch(node, pod("looping", runs(*[CRASH] * 8, f"echo well; {IDLE}"),
                               annotations=policy(max_restart_delay="1s")))
    asked = node.create(pod("asked", f"echo well; {IDLE}")).wait_ready()
    for count in range(1, 6):
        request_restart(asked, str(count))
        wait_answer(asked, str(count))
        wait_restarts(asked, count)
    wait_line(node, "looping", "start", 9)

    for each, count in (looping, 8), (asked, 5):
        wait_restarts(each, count)
        wait_for(lambda: "podmend.io/sync" not in each.annotations(), "podmend to tidy up")
        logs, links = log_files(each)
        assert len(logs) <= 3 and len(links) <= 3, (logs, links)
        assert each.restart_count() == count and f"{count}.log" in logs
        wait_for(lambda: each.logs() == "well\n", "the log of the present run")
    assert len(said(looping, "ContainerFailed")) == 8


@pytest.mark.full
def test_the_restart_count_survives_a_container_that_was_created_and_never_started(node):
    def records():
        return set(node.sh('ctr -n k8s.io containers list -q "$1"', f'labels."io.kubernetes.pod.uid"=={looping.uid},'
                           'labels."io.cri-containerd.kind"==container').split())

    start(node)
    with KubeletRelay(node) as relay:
        looping = launch(node, pod("looping", runs(CRASH, f"{until_told('go')}; exit 1", *[CRASH] * 5, IDLE),
                                   annotations=policy(max_restart_delay="1s")))
        wait_restarts(looping, 1)
        before = records()
        relay.armed = True
        tell(node, "go")
        wait_for(relay.cut.is_set, "the kubelet to create a container")
        unstarted, = wait_for(lambda: records() - before, "the record of the new container")
        assert len(shared_lines(node, "looping")) == 2

    wait_line(node, "looping", "start", 8)
    wait_said(looping, "ContainerFailed", 7)
    failed = {entry["CONTAINER_ID_FULL"] for entry in said(looping, "ContainerFailed")}
    wait_for(lambda: looping.running() and looping.container_id() not in failed, "the last run to show")
    # The kubelet counts the run that never began as well.
    assert looping.restart_count() in (7, 8)
    assert len(said(looping, "ContainerFailed")) == 7 and unstarted not in failed | records()


class Redirector(HttpServer):
    """/NAME/N redirects to /NAME/N-1 until N is 0, and /NAME/away to the same server under another address."""

    def __init__(self, node):
        super().__init__(node)
        self.listen("0.0.0.0")

    def answer(self, request):
        _, name, step = request.path.split("/")
        if step == "0":
            return Reply(200, [])
        target = f"http://127.0.0.1:{self.port}/{name}/0" if step == "away" else f"/{name}/{int(step) - 1}"
        return Reply(301, [], {"Location": target})

    def steps(self, name):
        return [request.path.rpartition("/")[2] for request in self.requests if request.path.startswith(f"/{name}/")]


def test_an_http_hook_follows_redirects_on_its_own_host(node):
    def hooked(name, step):
        # In the node's network, the pod's own address is the server's.
        hook = {"httpGet": {"host": "10.88.0.1", "port": server.port, "path": f"/{name}/{step}"}}
        return node.create(pod(name, hostNetwork=True, terminationGracePeriodSeconds=60,
                               app={"lifecycle": {"preStop": hook}}))

    start(node)
    with Redirector(node) as server:
        plans = {"near": 1, "far": 9, "endless": 100, "away": "away"}
        pods = {name: hooked(name, step) for name, step in plans.items()}
        twins = [hooked(f"{name}-twin", step) for name, step in plans.items()]
        for each in *pods.values(), *twins:
            each.wait_ready()
        for each, twin in zip(pods.values(), twins):
            request_restart(each)
            twin.delete()
        for each, twin in zip(pods.values(), twins):
            wait_answer(each)
            wait_for(twin.gone, "the twin to go")

        for suffix in "-twin", "":
            assert server.steps(f"near{suffix}") == ["1", "0"]
            assert server.steps(f"far{suffix}") == list("9876543210")
            assert len(server.steps(f"endless{suffix}")) in (10, 11)
            assert server.steps(f"away{suffix}") == ["away"]
        assert [name for name, each in pods.items() if said(each, "ActionFailed")] == ["endless"]


@pytest.mark.full
def test_without_the_check_a_container_that_must_be_pulled_stays_down_with_its_registry(node):
    start(node, "[Policy]\nAllowAnnotations=yes\nIgnoreBlocks=CannotStart\n")
    with Registry(node) as registry:
        pods = always, cached = [node.create(pod(name, app=registry.image(name, pull)))
                                 for name, pull in (("always", "Always"), ("cached", "IfNotPresent"))]
        for each in pods:
            each.wait_ready()
        registry.down = True
        for each in pods:
            request_restart(each)

        wait_restarts(cached, 1)
        wait_for(lambda: re.match("ErrImagePull|ImagePullBackOff|RegistryUnavailable", waiting_reason(always) or ""),
                 "the pull to fail")
        assert not always.ready()

        registry.down = False
        wait_restarts(always, 1)
        wait_answer(always)
        assert not said(always, "ContainerFailed")


@pytest.mark.full
def test_a_back_off_that_cannot_be_cut_short_is_explained(node):
    start(node, "[Policy]\nMaxRestartDelaySec=1s\n")
    init = node.create(pod("init", initContainers=[container("init", CRASH)]))
    batch = first_pod(node.create(job("batch", CRASH, restartPolicy="OnFailure",
                                      workload_spec={"backoffLimit": 100})))
    control = node.create(pod("control", CRASH))

    wait_said(control, "Restarted", 2, PODMEND_REASON="MaxRestartDelay")
    for each in init, batch:
        wait_said(each, "ContainerFailed", 3)
        entry = wait_blocked(each, "RestartPolicy", PODMEND_CAUSE="MaxRestartDelay")
        assert "restartPolicy" in entry["MESSAGE"] and not said(each, "Restarted")
        wait_for(lambda: each.events("ActionBlocked"), "the event")
    assert not said(control, "ActionBlocked", PODMEND_REASON="RestartPolicy")
