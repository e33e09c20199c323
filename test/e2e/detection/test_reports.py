"""What is reported, and counted, where the plain exit code misleads."""

import re

import pytest

from harness import HOG, IDLE, Node, container, deployment, pod, wait_for
from harness.recovery import (NEVER_READY, evictions, first_pod, launch, on_term, policy, probed, runs, said,
                              shell_hook, spare_oom_survivors, start, tell, until_told, wait_blocked, wait_evicted,
                              wait_health, wait_restarts, wait_said, wait_seen_ready, wait_witness)
from harness.staging import PATIENCE, install_staged, stop_through_cri

DELETE = "[Agent]\nDeleteLimit=off\n[Policy]\nAllowAnnotations=yes\nRecovery=Delete\n"
# As an eBPF CNI does, it holds a map of 64 MiB, which Linux 5.10 charges to all of root's processes.
HOLD_MAP = """import ctypes, struct, subprocess, time
array = struct.pack("IIII", 2, 4, 4096, 16384).ljust(128, b"\\0")
assert ctypes.CDLL(None).syscall(321, 0, array, len(array)) >= 0
subprocess.run(["systemd-notify", "--ready"])
time.sleep(9999)"""


def fails_probe_once(name):
    """Options for a pod whose first run fails its liveness probe when told, and then exits with 0."""
    return {"script": on_term(f"rm /shared/{name}; exit 0"), "terminationGracePeriodSeconds": 30,
            "app": probed(f"[ ! -e /shared/{name} ] || ! printf 'no answer\\nfrom \\033[2Jdb\\n'", "livenessProbe")}


@pytest.mark.parametrize("verbosity", [2, pytest.param(0, marks=pytest.mark.full)])
def test_a_probes_kill_is_a_failure_whatever_the_exit_code(node, verbosity):
    if verbosity == 0:
        command = re.search(r"ExecStart=(?s:.*?)--v ", node.systemctl("cat", "kubelet").stdout)[0]
        node.service("kubelet").drop_in(f"[Service]\nExecStart=\n{command}0").restart()
    start(node)
    always, retried, finished = pods = [launch(node, pod(name, restartPolicy=restart, **fails_probe_once(name)))
                                        for name, restart in [("always", "Always"), ("retried", "OnFailure"),
                                                              ("finished", "Never")]]
    hooked = launch(node, pod("hooked", app=shell_hook("exit 3", "postStart")))
    wait_seen_ready(*pods)
    tell(node, "always", "retried", "finished")

    for each in always, retried:
        entry = wait_said(each, "ContainerFailed")
        assert (entry["PODMEND_DIAGNOSIS"], entry["EXIT_CODE"]) == ("ProbeFailed", "0")
        assert ("app failed its liveness probe (no answer from \\x1b[2Jdb)" if verbosity
                else "app probably failed its liveness probe.") in entry["MESSAGE"]
    entry = wait_said(hooked, "ContainerFailed")
    assert entry["PODMEND_DIAGNOSIS"] == "StartError" and "postStart hook failed (exit code 3)" in entry["MESSAGE"]
    wait_for(lambda: finished.phase() == "Succeeded", "the kubelet to call the pod finished")
    wait_health(retried, "True", "Recovered")
    assert not said(finished, "ContainerFailed")


def test_another_tools_stop_is_no_reason_to_delete(node):
    start(node, DELETE + "[Rule]\nSelector=app=counted\nDiagnosis=StoppedByOther\nAction=Delete")
    options = {"plain": {}, "at-once": {}, "probed": probed("true", "livenessProbe"), "counted": {}, "killed": {}}
    pods = {name: first_pod(launch(node, deployment(name, app=app))) for name, app in options.items()}
    wait_seen_ready(*pods.values())
    counted, killed = pods.pop("counted"), pods.pop("killed")
    for name, each in [*pods.items(), ("counted", counted)]:
        stop_through_cri(each, 0 if name == "at-once" else 30)
    killed.kill()

    for each in pods.values():
        entry = wait_said(each, "ContainerStopped")
        assert entry["PODMEND_DIAGNOSIS"] == entry["PODMEND_REASON"] == "StoppedByOther"
        wait_restarts(each, 1)
    for each in counted, killed:
        wait_evicted(each)
    assert all(each.alive() and not said(each, "ContainerFailed") for each in pods.values())


def test_the_signal_is_that_of_the_process_which_died(node):
    start(node, DELETE + "Recovery=Kubelet\n[Rule]\nSignals=SEGV ABRT\nAction=Delete")
    install_staged(node)
    commands = {"abort": "exec /shared/staged abort", "init": "exec /shared/tini /shared/staged segv",
                "shell": "exec /shared/tini -- sh -c '/shared/staged segv; code=$?; yes | head -1; exit $code'",
                "code": "/shared/staged segv; exit 134"}
    pods = {name: first_pod(launch(node, deployment(name, runs(f"ulimit -c 0; {command}", IDLE, log=name),
                                                    app=NEVER_READY)))
            for name, command in commands.items()}
    entries = {name: wait_said(each, "ContainerFailed") for name, each in pods.items()}

    assert {name: (entry["EXIT_CODE"], entry.get("EXIT_SIGNAL"), "in its child process staged" in entry["MESSAGE"])
            for name, entry in entries.items()} == {
        "abort": ("139", "SIGABRT", False), "init": ("139", "SIGSEGV", True), "shell": ("139", "SIGSEGV", True),
        "code": ("134", None, False)}
    for name in "abort", "init", "shell":
        wait_evicted(pods[name])
    wait_restarts(pods["code"], 1)
    assert pods["code"].alive()


@pytest.mark.full
def test_a_container_that_cannot_be_created_has_failed(node):
    start(node, DELETE)
    secret = {"env": [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "late", "key": "key"}}}]}
    profile = {"securityContext": {"seccompProfile": {"type": "Localhost", "localhostProfile": "absent.json"}}}
    mounted = {"app": {"volumeMounts": [{"name": "keys", "mountPath": "/keys"}]},
               "volumes": [{"name": "keys", "secret": {"secretName": "late"}}]}
    late, refused, volume = (first_pod(launch(node, deployment(name, **options))) for name, options in [
        ("late", {"app": secret}), ("refused", {"app": profile}), ("volume", mounted)])

    for each, words in (late, 'secret "late" not found'), (volume, 'secret "late" not found'), (refused, "absent.json"):
        entry = wait_said(each, "ContainerFailed")
        assert entry["PODMEND_DIAGNOSIS"] == "StartError" and words in entry["MESSAGE"], entry["MESSAGE"]
        assert "failure 1 of this pod" in entry["MESSAGE"]
    wait_evicted(refused)

    # A new pod would lack the Secret too. Once that has come, there is nothing left to mend.
    for each in late, volume:
        wait_blocked(each, "CannotStart")
    node.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "late"}, "stringData": {"key": "value"}})
    for each in late, volume:
        assert "not found" in wait_health(each, "True", "Recovered")["message"] and each.alive()


def test_the_cause_outlasts_the_pod_wherever_it_was_written(node):
    start(node, DELETE)
    dump = "echo serving; echo 'panic: nil map' >&2; seq 600 >&2; exit 2"
    noted, dumped = (
        first_pod(launch(node, deployment(name, runs(script, IDLE, log=name), app=NEVER_READY, annotations=lines)))
        for name, script, lines in [("noted", "echo 'bad licence key' >/dev/termination-log; exit 1", {}),
                                    ("dumped", dump, policy(event_log_lines="4"))])

    for each, cause in (noted, "bad licence key"), (dumped, "panic: nil map"):
        wait_evicted(each)
        wait_for(each.gone, "the pod to go")
        event, = wait_for(lambda: each.events("Deleted"), "the Event")
        saved = node.podmend.cli("logs", f"{each.namespace}/{each.name}").stdout
        assert f"\n> {cause}" in event["message"] and f"\n{cause}\n" in saved
    assert event["message"].endswith("600") and saved.endswith("600\n") and "lines left out]" in saved


@pytest.mark.full
def test_an_oom_kill_at_a_limit_of_the_pod_has_that_scope(node):
    start(node)
    target = node.create(pod("whole", containers=[{**container("app", f"exec {HOG}"), "resources": {}}],
                             resources={"limits": {"memory": "32Mi"}}, restartPolicy="Never"))
    entry = wait_said(target, "ContainerFailed")
    assert (entry["OOM_SCOPE"], entry["MEMORY_LIMIT"]) == ("pod", str(32 << 20))


@pytest.mark.parametrize("shared", [False, pytest.param(True, marks=pytest.mark.full)])
def test_an_oom_kill_in_an_exec_is_only_reported(node, shared):
    spare_oom_survivors(node)
    start(node, "[Policy]\nOnOOM=Restart")
    unharmed, harmed = (launch(node, pod(name, script, memory="32Mi", shareProcessNamespace=shared))
                        for name, script in [("unharmed", IDLE),
                                             ("harmed", runs(f"{until_told('hog')}; {HOG}; {IDLE}", IDLE))])
    wait_seen_ready(unharmed, harmed)
    assert unharmed.exec(f"{HOG}; exit $?", check=False).returncode == 137
    assert "part of an exec" in wait_said(unharmed, "OOMKilled")["MESSAGE"]

    tell(node, "hog")
    wait_said(harmed, "Restarted")
    assert unharmed.restart_count() == 0 and not said(unharmed, "Restarted")
    assert not unharmed.condition("podmend.io/ContainerHealthy")


@pytest.mark.full
def test_under_host_pid_only_the_main_process_counts(node):
    """Both children are older than the container's start, or the runtime was quick."""
    start(node, DELETE + "Recovery=Kubelet\n[Rule]\nSignals=KILL\nAction=Delete\n"
          "[Rule]\nSelector=app=witness\nAction=Delete")
    scripts = {"parent": runs(f"sleep 9999 & {until_told('exit')}; exit 137", IDLE),
               "nested": f"unshare -p sh -c '({until_told('exit')}; exit 1) & exit'; {IDLE}"}
    privileged = {"securityContext": {"privileged": True}}
    pods = {kind: launch(node, deployment(kind, script, replicas=6, hostPID=True, app=privileged)).wait_pods(6, True)
            for kind, script in scripts.items()}
    wait_seen_ready(*pods["parent"], *pods["nested"])
    tell(node, "exit")

    for each in pods["parent"]:
        entry = wait_said(each, "ContainerFailed")
        assert (entry["EXIT_CODE"], entry.get("EXIT_SIGNAL"), "MEMORY_PEAK" in entry) == ("137", None, True)
        wait_restarts(each, 1)
    wait_witness(node)
    assert len(evictions(node, code=201)) == 1
    assert not any(said(each, "ContainerFailed") for each in pods["nested"])


@pytest.mark.vm
@pytest.mark.full
def test_the_probes_load_on_linux_5_10_beside_other_ebpf_programs():
    with Node.boot(RIG_KIND="vm", KERNEL_VERSION="5.10") as node:
        node.namespace = node.create_namespace()
        node.run("systemd-run", "--property=LimitMEMLOCK=infinity", "--property=NotifyAccess=all",
                 "--service-type=notify", "python3", "-ISc", HOLD_MAP)
        node.podmend.start().wait_journal(PODMEND_EVENT="Started", timeout=PATIENCE)
        assert node.podmend.status()["sources"]["oom"]["detail"] == "eBPF"

        install_staged(node)
        scripts = {"small": f"exec {HOG}", "abort": "ulimit -c 0; exec /shared/staged abort"}
        small, abort = (launch(node, pod(name, script, restartPolicy="Never")) for name, script in scripts.items())
        assert "largest processes: tail" in wait_said(small, "ContainerFailed", timeout=PATIENCE)["MESSAGE"]
        assert wait_said(abort, "ContainerFailed", timeout=PATIENCE)["EXIT_SIGNAL"] == "SIGABRT"

        node.podmend.drop_in("[Service]\nLimitMEMLOCK=8M").restart()
        degraded = node.podmend.wait_journal(PODMEND_EVENT="Degraded", PODMEND_REASON="oom", timeout=PATIENCE)
        assert "LimitMEMLOCK=infinity" in degraded["MESSAGE"]
