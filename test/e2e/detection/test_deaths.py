"""How a container died: the fields that the kernel gives, and that nothing is guessed."""

import copy

import pytest

from harness import IDLE, Node, container, pod, wait_for
from harness.deaths import cap_best_effort_pods, install_threads, main_pid, threads
from harness.recovery import launch, probed, said, shell_hook, start, tell, until_told, wait_said, wait_seen_ready

PATIENCE = 400  # the VM's processor may be emulated
MIB = 1 << 20
FIELDS = "EXIT_CODE", "EXIT_SIGNAL", "KILLED_BY", "OOM_SCOPE", "MEMORY_LIMIT", "PODMEND_REASON"
# Its pages stay charged to the pod after the init container has gone.
FILLED_VOLUME = {
    "volumes": [{"name": "memory", "emptyDir": {"medium": "Memory"}}],
    "initContainers": [container("fill", "head -c 40000000 /dev/zero >/memory/file", memory="64Mi",
                                 volumeMounts=[{"name": "memory", "mountPath": "/memory"}])],
    "app": {"volumeMounts": [{"name": "memory", "mountPath": "/memory"}]},
}


def waiting(node, name, mode, shared, memory="64Mi", **options):
    """A pod that runs `threads MODE` when told to."""
    manifest = pod(f"{name}-{'shared' if shared else 'own'}", f"{until_told(name)}; {threads(mode)}", memory=memory,
                   restartPolicy="Never", shareProcessNamespace=shared, **options)
    return launch(node, copy.deepcopy(manifest))


def failure(target):
    entry = target.node.podmend.wait_journal(PODMEND_EVENT="ContainerFailed", POD_UID=target.uid, timeout=PATIENCE)
    assert 0 < int(entry["MEMORY_PEAK"]) <= int(entry.get("MEMORY_LIMIT", 1 << 40)) + MIB, entry
    assert int(entry["RUN_SECONDS"]) < 2 * PATIENCE
    return entry


def fields(target):
    return tuple(failure(target).get(name) for name in FIELDS)


def check_each_kind_of_death(node, shared):
    limit = str(64 * MIB)
    pods = {name: waiting(node, name, mode, shared, **options) for name, mode, options in [
        ("segv", "segv", {}), ("exit", "exit", {}), ("killed", "idle", {}), ("oom", "hog", {}),
        ("probed", "idle", {"app": probed("[ ! -e /shared/probed ]", "livenessProbe")}),
        ("pod", "hog", FILLED_VOLUME), ("parent", "hog", {"memory": None})]}
    for each in pods.values():
        each.wait_ready(PATIENCE)

    # The process of an exec is not the container, however it ends.
    assert pods["exit"].exec(threads("segv"), check=False).returncode == 139
    tell(node, "segv", "exit", "killed", "oom", "probed", "pod")
    sender = node.sh('echo $$; exec /bin/kill -9 "$1"', str(main_pid(pods["killed"])))

    assert fields(pods["segv"]) == ("139", "SIGSEGV", None, None, limit, "Crashed")
    assert fields(pods["exit"]) == ("139", None, None, None, limit, "Crashed")
    assert fields(pods["killed"]) == ("137", "SIGKILL", f"kill (PID {sender})", None, limit, "Crashed")
    # An init gets no signal that it does not handle, other than SIGKILL.
    by_probe = ("143", "SIGTERM") if shared else ("137", "SIGKILL")
    assert fields(pods["probed"]) == (*by_probe, "runtime", None, limit, "Crashed")
    assert fields(pods["oom"]) == ("137", "SIGKILL", "oom", "container", limit, "OOMKilled")
    assert fields(pods["pod"]) == ("137", "SIGKILL", "oom", "pod", limit, "OOMKilled")
    assert int(failure(pods["pod"])["MEMORY_PEAK"]) < 32 * MIB < int(failure(pods["oom"])["MEMORY_PEAK"])

    cap_best_effort_pods(node, 40 * MIB)
    try:
        tell(node, "parent")
        assert fields(pods["parent"]) == ("137", "SIGKILL", "oom", "node", None, "OOMKilled")
    finally:
        cap_best_effort_pods(node, None)

    for name, advice in ("oom", "resources.limits.memory"), ("pod", "the pod's limit"), ("parent", "would not help"):
        oom, = said(pods[name], "OOMKilled")
        assert (oom["OOM_COUNT"], oom["OOM_SCOPE"]) == ("1", failure(pods[name])["OOM_SCOPE"])
        assert advice in oom["MESSAGE"]
    for each in pods.values():
        wait_for(lambda: each.phase() == "Failed", f"{each} to end", PATIENCE)
        assert len(said(each, "ContainerFailed")) == 1 and not said(each, "ContainerStopped"), each


def start_with_probes(node):
    node.podmend.start().wait_journal(PODMEND_EVENT="Started", timeout=PATIENCE)
    assert not node.podmend.journal(PODMEND_EVENT="Degraded", PODMEND_REASON="oom")
    install_threads(node)


@pytest.mark.parametrize("shared", [False, True], ids=["own-pids", "shared-pids"])
def test_each_kind_of_death_gives_its_fields(node, shared):
    start_with_probes(node)
    check_each_kind_of_death(node, shared)


@pytest.mark.vm
@pytest.mark.full
@pytest.mark.parametrize("shared", [False, True], ids=["own-pids", "shared-pids"])
@pytest.mark.parametrize("kernel", [{}, {"KERNEL_VERSION": "5.10"}], ids=["new-tracepoint", "old-tracepoint"])
def test_each_kind_of_death_on_the_vm(kernel, shared):
    with Node.boot(RIG_KIND="vm", **kernel) as node:
        node.namespace = node.create_namespace()
        start_with_probes(node)
        check_each_kind_of_death(node, shared)


def test_a_kill_from_another_container_is_not_the_runtimes(node):
    start(node)
    script = "echo $$$$ >/shared/pid; exec sleep 9999"  # the kubelet reads $$ as $
    manifest = pod("victim", script, restartPolicy="Never", shareProcessNamespace=True)
    manifest["spec"]["containers"].append(container(
        "peer", f"{until_told('kill')}; until [ -s /shared/pid ]; do sleep 0.1; done; kill -9 $(cat /shared/pid); :"))
    victim = launch(node, manifest)
    wait_seen_ready(victim)
    tell(node, "kill")
    assert failure(victim)["KILLED_BY"].startswith("sh (PID ")


def test_a_crash_is_reported_before_the_runtime_and_the_kubelet_know(node):
    start(node)
    install_threads(node)
    crashes = waiting(node, "crashes", "segv", False)
    # Its hook could have told it to quit, so only the kubelet knows what its exit means.
    hooked = waiting(node, "hooked", "exit", False, app=shell_hook("true"))
    wait_seen_ready(crashes, hooked)
    pid = main_pid(hooked)

    frozen = [node.service(name).freeze() for name in ("kubelet", "containerd")]
    tell(node, "hooked")
    wait_for(lambda: not node.exists(f"/proc/{pid}/exe"), "the first exit")
    tell(node, "crashes")
    assert wait_said(crashes, "ContainerFailed")["EXIT_SIGNAL"] == "SIGSEGV"
    assert not said(hooked, "ContainerFailed")

    for each in frozen:
        each.thaw()
    assert wait_said(hooked, "ContainerFailed")["EXIT_CODE"] == "139"
    wait_for(lambda: crashes.phase() == "Failed", "the kubelet to show the crash")
    assert len(said(crashes, "ContainerFailed")) == 1


def test_what_the_probes_did_not_see_is_left_out(node):
    start(node)
    install_threads(node)
    unseen, blind = waiting(node, "unseen", "segv", False), waiting(node, "blind", "segv", False)
    wait_seen_ready(unseen, blind, launch(node, pod("last", IDLE)))
    node.podmend.stop()
    tell(node, "unseen")
    wait_for(lambda: unseen.phase() == "Failed", "the crash")
    start(node)
    wait_said(unseen, "ContainerFailed")
    node.podmend.environment(PODMEND_OOM_SOURCE="cgroup")
    start(node)
    tell(node, "blind")

    for each in unseen, blind:
        entry = wait_said(each, "ContainerFailed")
        assert entry.keys() & {*FIELDS, "MEMORY_PEAK", "RUN_SECONDS"} == {"EXIT_CODE", "PODMEND_REASON", "RUN_SECONDS"}
        assert "exited with code 139" in entry["MESSAGE"]
