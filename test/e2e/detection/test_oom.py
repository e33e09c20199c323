"""OOM kills are what the kernel says they are, through eBPF and through the cgroups' counters."""

import pytest

from harness import HOG, IDLE, container, pod, wait_for
from harness.deaths import cap_best_effort_pods, on_v2

HEALTHY = "podmend.io/ContainerHealthy"
ON_VM = [pytest.mark.vm, pytest.mark.full]
SCRATCH = {"volumes": [{"name": "scratch", "emptyDir": {}}],
           "app": {"volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}]}}

both_sources = pytest.mark.parametrize("source", ["ebpf", "cgroup"])


@pytest.fixture(params=["node", pytest.param("vm_node", marks=ON_VM)])
def any_node(request):
    return request.getfixturevalue(request.param)


def kill_single_processes(node):
    if on_v2(node):
        node.configure_kubelet(singleProcessOOMKill=True)


def start(node, source):
    node.podmend.environment(**({"PODMEND_OOM_SOURCE": "cgroup"} if source == "cgroup" else {})).start()
    node.podmend.wait_journal(PODMEND_EVENT="Started")
    assert len(node.podmend.journal(PODMEND_EVENT="Degraded", PODMEND_REASON="oom")) == (source == "cgroup")


def once(script):
    """For a pod with SCRATCH: runs the script in the first container, and idles in its successors."""
    return f"[ -e /scratch/ran ] || {{ touch /scratch/ran; {script}; }}; {IDLE}"


def ooms(node, target):
    return node.podmend.journal(PODMEND_EVENT="OOMKilled", POD_UID=target.uid)


def n_ooms(node, target):
    return sum(int(entry["OOM_COUNT"]) for entry in ooms(node, target))


def wait_failure(node, target):
    return node.podmend.wait_journal(PODMEND_EVENT="ContainerFailed", POD_UID=target.uid, timeout=600)


@both_sources
def test_an_oom_is_reported_and_the_pod_recovers(any_node, source):
    node = any_node
    kill_single_processes(node)
    start(node, source)
    main = node.create(pod("main", once(f"exec {HOG}"), **SCRATCH))
    child = node.create(pod("child", containers=[container("bystander"),
                                                 container("app", f"sleep 5; {HOG}; sleep 9999")]))
    turned_false = set()

    def both_turned_false():
        turned_false.update(each for each in (main, child)
                            if each.condition(HEALTHY, status="False", reason="OOMKilled"))
        return len(turned_false) == 2

    wait_for(both_turned_false, "both conditions to turn False")
    for each in main, child:
        wait_for(lambda: each.condition(HEALTHY, status="True", reason="Recovered"), f"{each} to recover")
        entry, = ooms(node, each)
        assert (entry["POD_CONTAINER"], entry["OOM_COUNT"]) == ("app", "1")
        assert entry.get("OOM_COMM") == ("tail" if source == "ebpf" else None)
        assert entry["MESSAGE"] in node.run("journalctl", f"POD_NAME={each.name}").stdout
        assert each.events("OOMKilled")

    assert (wait_failure(node, main)["PODMEND_REASON"], main.restart_count()) == ("OOMKilled", 1)
    assert (ooms(node, child)[0]["CONTAINER_ID_FULL"], child.restart_count("app")) == (child.container_id("app"), 0)
    assert node.podmend.journal(PODMEND_EVENT="ContainerFailed", POD_UID=child.uid) == []


@both_sources
def test_exit_code_137_proves_nothing(any_node, source):
    node = any_node
    kill_single_processes(node)
    start(node, source)
    probe = {"livenessProbe": {"exec": {"command": ["false"]}, "periodSeconds": 1, "failureThreshold": 1}}
    exits = node.create(pod("exits", "exit 137", memory="32Mi", restartPolicy="Never"))
    probed = node.create(pod("probed", "exec sleep 9999", memory="32Mi", app=probe, restartPolicy="Never"))
    stopped, killed = [node.create(pod(name, f"{HOG}; {IDLE}", restartPolicy="Never"))
                       for name in ("stopped", "killed")]

    for each, signal in (stopped, "TERM"), (killed, "KILL"):
        node.podmend.wait_journal(PODMEND_EVENT="Recovered", POD_UID=each.uid)
        each.kill(signal=signal)
    wait_for(lambda: stopped.phase() == "Succeeded", "the normal stop")

    for each in exits, probed, killed:
        failure = wait_failure(node, each)
        assert (failure["EXIT_CODE"], failure["PODMEND_REASON"]) == ("137", "Crashed"), each
    assert [n_ooms(node, each) for each in (exits, probed, stopped, killed)] == [0, 0, 1, 1]
    assert node.podmend.journal(PODMEND_EVENT="ContainerFailed", POD_UID=stopped.uid) == []


def assert_all_die_of_oom(node, n_pods):
    pods = [node.create(pod(f"hog-{i}", f"exec {HOG}", restartPolicy="Never")) for i in range(n_pods)]

    assert [wait_failure(node, each)["PODMEND_REASON"] for each in pods] == ["OOMKilled"] * n_pods
    assert [n_ooms(node, each) for each in pods] == [1] * n_pods


@pytest.mark.full
def test_fifty_pods_that_run_out_of_memory_as_they_start(node):
    start(node, "ebpf")
    assert_all_die_of_oom(node, 50)


@pytest.mark.full
def test_on_v2_the_counters_miss_no_pod_that_dies_as_it_starts(vm_node):
    start(vm_node, "cgroup")
    assert_all_die_of_oom(vm_node, 10)


@both_sources
def test_each_kill_of_a_series_counts_once_and_none_again_after_a_restart(node, source):
    kill_single_processes(node)
    start(node, source)
    series = node.create(pod("series", f"for i in $(seq 40); do {HOG}; done; echo done; {IDLE}")).wait_running()
    wait_for(lambda: "done" in series.logs(), "the last kill")
    wait_for(lambda: n_ooms(node, series) >= 40, "all kills to be reported")

    node.podmend.restart().wait_journal(2, PODMEND_EVENT="Started")
    series.exec(HOG, check=False)
    wait_for(lambda: n_ooms(node, series) > 40, "one more kill")
    wait_for(lambda: series.condition(HEALTHY, status="True"), "the pod to recover")
    assert n_ooms(node, series) == 41


def test_without_the_capabilities_it_falls_back_and_says_why(node):
    node.podmend.drop_in("[Service]\nCapabilityBoundingSet=~CAP_BPF CAP_PERFMON").start()
    assert "CAP_BPF" in node.podmend.wait_journal(PODMEND_EVENT="Degraded", PODMEND_REASON="oom")["MESSAGE"]
    node.podmend.wait_journal(PODMEND_EVENT="Started")

    hog = node.create(pod("hog", f"{HOG}; {IDLE}"))
    node.podmend.wait_journal(PODMEND_EVENT="OOMKilled", POD_UID=hog.uid)


@both_sources
def test_the_oom_is_the_victims_not_the_allocators(any_node, source):
    node = any_node
    start(node, source)
    # dd holds its buffer for as long as nobody reads the pipe.
    victim = node.create(pod("victim", "dd if=/dev/zero bs=200M count=1 | { head -c 1 >/dev/null; echo full; "
                                       "sleep 9999; }", restartPolicy="Never"))
    allocator = node.create(pod("allocator")).wait_running()
    victim.wait_running()
    wait_for(lambda: "full" in victim.logs(), "the victim to hold its memory")

    cap_best_effort_pods(node, 30 << 20)
    try:
        allocator.exec("dd if=/dev/zero of=/dev/null bs=120M count=1")
    finally:
        cap_best_effort_pods(node, None)

    node.podmend.wait_journal(PODMEND_EVENT="OOMKilled", POD_UID=victim.uid)
    assert (n_ooms(node, victim), n_ooms(node, allocator), allocator.restart_count()) == (1, 0, 0)
    assert not allocator.condition(HEALTHY, status="False")


@pytest.mark.full
@both_sources
def test_a_group_kill_is_one_oom(vm_node, source):
    start(vm_node, source)
    group = vm_node.create(pod("group", once(f"for i in $(seq 8); do sleep 9999 & done; {HOG}"), **SCRATCH))

    assert wait_failure(vm_node, group)["PODMEND_REASON"] == "OOMKilled"
    vm_node.podmend.wait_journal(PODMEND_EVENT="Recovered", POD_UID=group.uid)
    assert (n_ooms(vm_node, group), group.restart_count()) == (1, 1)
