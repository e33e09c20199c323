"""What the kubelet ends for a reason of its own is no crash. What it ends for failing is one."""

import pytest

from faults.apiproxy import ApiProxy
from harness import container, deployment, pod, wait_for
from harness.holding import label_for_kubelet
from harness.recovery import (
    HEALTHY, evicted, evictions, first_pod, launch, on_term, policy, probed, runs, said, shared_lines, shell_hook,
    start, status_of, tell, until_told, wait_evicted, wait_said, wait_seen_ready, wait_witness)

DELETE = ("[Agent]\nDeleteLimit=off\n[Policy]\nAllowAnnotations=yes\nRecovery=Delete\n"
          "DeleteOwners=ReplicaSet StatefulSet DaemonSet none\n")
# Longer than podmend trusts a reading, so the first exit of a pod is old before the pod's status tells of its end.
GRACE = 8
DEAF = "sleep 2147483647 & wait"


def start_victims(node, before="true", app=None, **spec):
    """Pods that answer SIGTERM in each way. Returns {pod: {container: exit code}} once podmend has seen them run."""
    def victim(name, script, *others):
        manifest = pod(name, containers=[container("app", f"({before}) & {script}", **(app or {})), *others],
                       **{"terminationGracePeriodSeconds": GRACE, **spec})
        return launch(node, manifest)

    victims = {victim(f"exit-{code}", on_term(f"exit {code}")): {"app": code} for code in (0, 1, 143, 137)}
    victims[victim("slow", on_term("exit 1"), container("deaf", DEAF))] = {"app": 1, "deaf": 137}
    wait_seen_ready(*victims)
    return victims


def wait_ended(victims):
    """Returns each pod's last status, or nothing for one that is gone."""
    def last_status(each):
        status = (each.find() or {}).get("status", {})
        return [status] if status.get("phase") in (None, "Failed", "Succeeded") else None

    return {each: wait_for(lambda: last_status(each), f"the kubelet to end {each}")[0] for each in victims}


def assert_only_stopped(node, victims, reason):
    statuses = wait_ended(victims)
    witness = wait_witness(node)
    assert [each.name for each in victims if said(each, "ContainerFailed") or said(each, "SandboxLost")] == []
    assert [request["name"] for request in evictions(node)] == [witness.name]

    for each, codes in victims.items():
        # A pod whose containers all exit with 0 can end up Succeeded, and lose the reason.
        reasons = {reason} if any(codes.values()) else {reason, "TerminationByKubelet", "PodEnded"}
        for name, code in codes.items():
            entry = wait_said(each, "ContainerStopped", POD_CONTAINER=name)
            assert entry["PODMEND_REASON"] in reasons, entry["MESSAGE"]
            # The kubelet removes an evicted pod's records at once, at times before it has read the code itself.
            assert entry.get("EXIT_CODE") in ({str(code), None} if reason == "Evicted" else {str(code)})
        assert len(said(each, "ContainerStopped")) == len(codes)
        assert each.alive() and not each.condition(HEALTHY) and status_of(each)["failures"] == 0
    assert any("EXIT_CODE" in entry for each in victims for entry in said(each, "ContainerStopped"))
    assert reason in {status.get("reason") for status in statuses.values()}


def test_an_eviction_for_a_full_volume_is_no_failure(node):
    node.configure_kubelet(localStorageCapacityIsolation=True, volumeStatsAggPeriod="2s")
    start(node, DELETE)
    victims = start_victims(node, f"{until_told('fill')}; dd if=/dev/zero of=/scratch/full bs=1M count=4",
                            app={"volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}]},
                            volumes=[{"name": "scratch", "emptyDir": {"sizeLimit": "1Mi"}}])
    tell(node, "fill")
    assert_only_stopped(node, victims, "Evicted")


def test_a_rejection_at_a_restart_of_the_kubelet_is_no_failure(node):
    label_for_kubelet(node, {"pool": "old"})
    start(node, DELETE)
    victims = start_victims(node, nodeSelector={"pool": "old"})
    node.label({"pool": "new"})
    node.service("kubelet").restart()
    assert_only_stopped(node, victims, "NodeAffinity")


@pytest.mark.full
def test_the_end_of_an_active_deadline_is_no_failure(node):
    start(node, DELETE)
    victims = start_victims(node, terminationGracePeriodSeconds=30)  # the default of Kubernetes
    for each in victims:
        each.patch({"spec": {"activeDeadlineSeconds": 1}})
    assert_only_stopped(node, victims, "DeadlineExceeded")


@pytest.mark.full
def test_preemption_by_a_critical_pod_is_no_failure(node):
    start(node, DELETE)
    victims = start_victims(node, app={"resources": {"requests": {"cpu": "100m"}}})
    # It bypasses the scheduler and asks for all there is, so the kubelet itself has to make room.
    everything = {"requests": {"cpu": node.object.status()["allocatable"]["cpu"]}}
    node.create(pod("critical", nodeName=node.name, priorityClassName="system-node-critical",
                    app={"resources": everything}))
    assert_only_stopped(node, victims, "Preempting")


@pytest.mark.full
def test_an_eviction_under_node_pressure_is_no_failure(node):
    start(node, DELETE)
    # With a request they are admitted again by a kubelet that is under pressure from its start.
    victims = start_victims(node, app={"resources": {"requests": {"memory": "16Mi"}}})
    try:
        # Without figures for its disks, the kubelet evicts nothing at all.
        node.configure_kubelet(localStorageCapacityIsolation=True, evictionMaxPodGracePeriod=GRACE,
                               evictionSoft={"memory.available": "1Pi"},
                               evictionSoftGracePeriod={"memory.available": "1s"})
        wait_ended(victims)
        wait_for(lambda: node.object.condition("MemoryPressure", status="True"), "the pressure to show")
    finally:
        node.configure_kubelet()
        wait_for(lambda: node.object.condition("MemoryPressure", status="False"), "the pressure to end")
    assert_only_stopped(node, victims, "Evicted")


@pytest.mark.full
def test_a_graceful_shutdown_of_the_node_is_no_failure(vm_node):
    node = vm_node
    settings = "/run/systemd/logind.conf.d/test.conf"
    node.write(settings, "[Login]\nInhibitDelayMaxSec=1h\n")
    node.systemctl("restart", "systemd-logind")
    node.configure_kubelet(shutdownGracePeriod="60s", shutdownGracePeriodCriticalPods="10s")
    # A second lock keeps the node up once the kubelet has done its part, for as long as podmend could act.
    node.run("systemd-run", "systemd-inhibit", "--what=shutdown", "--mode=delay", "--who=lingerer", "sleep", "infinity")
    wait_for(lambda: {"kubelet", "lingerer"} <= set(node.sh("systemd-inhibit --list").split()), "both locks")
    start(node, DELETE)
    victims = start_victims(node)

    try:
        node.systemctl("reboot")
        wait_ended(victims)
        for each in victims:
            wait_for(lambda: said(each, "ContainerStopped") or said(each, "ContainerFailed"), f"a report on {each}")
    finally:
        node.run("sync")
        node.power_cut()
    start(node, DELETE)
    assert_only_stopped(node, victims, "Terminated")


def test_a_resize_and_an_image_edit_are_no_failures(node):
    def edited(kind, code, **fields):
        script = on_term(f"{until_told('exit')}; exit {code}")
        return launch(node, pod(f"{kind}-{code}", script, terminationGracePeriodSeconds=60, **fields))

    def catch_up(marker):
        wait_said(node.create(pod(marker, annotations=policy(look="now"))), "InvalidPolicy")

    start(node, DELETE)
    codes = 0, 1, 143, 137
    restarting = {"resizePolicy": [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]}
    resized = {edited("resized", code, memory="32Mi", app=restarting): code for code in codes}
    renewed = {edited("renewed", code): code for code in codes}
    pods = resized | renewed
    wait_seen_ready(*pods)

    # podmend hears of each edit, and that a resize is in progress, before the exit. In the other order it also excuses
    # the run after that.
    node.service("kubelet").freeze()
    for each in resized:
        resources = {"limits": {"memory": "48Mi"}, "requests": {"memory": "48Mi"}}
        node.api.patch(f"{each.path}/resize", {"spec": {"containers": [{"name": "app", "resources": resources}]}},
                       "strategic")
    for each in renewed:
        each.patch({"spec": {"containers": [{"name": "app", "image": "localhost/pause:1"}]}}, "strategic")
    catch_up("after-edits")
    node.service("kubelet").thaw()
    for each in resized:
        wait_for(lambda: each.condition("PodResizeInProgress"), f"the resize of {each} to begin")
    catch_up("after-conditions")
    tell(node, "exit")
    for each in pods:
        wait_for(lambda: not each.alive() or each.restart_count() and each.running(), f"{each} to run again")

    witness = wait_witness(node)
    assert [each.name for each in pods if said(each, "ContainerFailed")] == [] and evicted(node) == [witness.uid]
    for each, code in pods.items():
        entry = wait_said(each, "ContainerStopped", POD_CONTAINER="app", EXIT_CODE=code)
        assert entry["PODMEND_REASON"] == ("Resized" if each in resized else "ImageChanged")
        assert len(said(each, "ContainerStopped")) == each.restart_count() == 1 and not each.condition(HEALTHY)
    for each in resized:
        wait_for(lambda: each.container_status()["resources"]["limits"] == {"memory": "48Mi"}, "the new limit")

    # The edit excuses one exit only.
    for each in next(iter(resized)), next(iter(renewed)):
        each.kill()
        wait_said(each, "Deleted", PODMEND_REASON="ContainerFailed")


def test_an_image_edit_that_the_watch_never_shows_is_no_failure(node):
    def withhold(line):
        is_news = line.startswith(b'{"type":"MODIFIED"') and renewed.uid.encode() in line
        withheld.extend([line] if is_news else [])
        return b"" if is_news else line

    withheld = []
    with ApiProxy(node) as proxy:
        start(node, DELETE)
        renewed = launch(node, pod("renewed", on_term("exit 1")))
        wait_seen_ready(renewed)
        proxy.rewrite = withhold
        renewed.patch({"spec": {"containers": [{"name": "app", "image": "localhost/pause:1"}]}}, "strategic")

        assert wait_said(renewed, "ContainerStopped", EXIT_CODE=1)["PODMEND_REASON"] == "ImageChanged"
        witness = wait_witness(node)
        assert withheld and not said(renewed, "ContainerFailed") and evicted(node) == [witness.uid]


def kill_sandbox(target):
    sandbox = target.node.sh('ctr -n k8s.io containers list -q "$1"', f'labels."io.kubernetes.pod.uid"=={target.uid},'
                             'labels."io.cri-containerd.kind"==sandbox')
    target.node.run("ctr", "-n", "k8s.io", "tasks", "kill", "-s", "KILL", sandbox)


def test_a_lost_sandbox_is_one_failure(node):
    def trio(name, **settings):
        """The first container is gone while the kubelet is still busy with the hooks of the others."""
        containers = [container(each, runs(on_term(f"exit {code}"), log=f"{name}-{each}"),
                                **shell_hook(f"echo hook >>/shared/{name}-{each}; sleep {delay}"))
                      for each, code, delay in (("a", 1, 0), ("b", 0, 3), ("c", 143, 7))]
        return first_pod(launch(node, deployment(name, containers=containers, annotations=policy(**settings),
                                                 terminationGracePeriodSeconds=60)))

    start(node)
    pods = limited, together = trio("limited", failure_limit="3/10min"), trio("together", recovery="RestartPod")
    strict = trio("strict", recovery="Delete")
    wait_seen_ready(*pods, strict)
    for each in *pods, strict:
        kill_sandbox(each)

    for each in pods:
        wait_for(lambda: said(each, "Recovered") or not each.alive(), f"{each} to recover", interval=0.5)
    hooks = {name: shared_lines(node, f"together-{name}") for name in "abc"}
    assert (limited.alive(), hooks) == (True, dict.fromkeys("abc", ["start", "hook", "start"]))
    wait_evicted(strict)
    for each in pods:
        assert [each.restart_count(name) for name in "abc"] == [1, 1, 1] and status_of(each)["failures"] == 1
    for each in *pods, strict:
        assert [len(said(each, event)) for event in ("SandboxLost", "ContainerFailed", "ContainerStopped")] == [1, 0, 0]
    assert evicted(node) == [strict.uid]


def test_failed_probes_and_a_failed_post_start_hook_are_failures(node):
    def sick(name, code, **spec):
        return launch(node, pod(name, on_term(f"exit {code}"), terminationGracePeriodSeconds=30,
                                app=probed("[ ! -e /shared/sick ]", "livenessProbe"), **spec))

    start(node, DELETE)
    unwell = {sick(f"exit-{code}", code): code for code in (0, 143)}
    final = sick("final", 143, restartPolicy="Never")
    wait_seen_ready(*unwell, final)
    tell(node, "sick")
    hooked = launch(node, pod("hooked", app=shell_hook("exit 1", "postStart")))
    unstarted = launch(node, pod("unstarted", app=probed("false", "startupProbe")))

    for each in *unwell, hooked, unstarted:
        wait_said(each, "ContainerFailed", POD_CONTAINER="app")
        wait_said(each, "Deleted", PODMEND_REASON="ContainerFailed")
    for each, code in unwell.items():
        assert said(each, "ContainerFailed")[0]["EXIT_CODE"] == str(code)
    # The probe has ended the whole pod, which is still not the kubelet's own doing.
    wait_said(final, "ContainerFailed", EXIT_CODE=143)
    assert not any(said(each, "ContainerStopped") for each in (final, *unwell))
