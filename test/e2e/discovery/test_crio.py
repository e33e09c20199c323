"""What is particular to CRI-O, with a real kubelet and a stand-in in front of containerd."""

from faults.crio import MISSING_COMMAND, REFUSAL, SOCKET, CriO
from harness import deployment, pod, wait_for
from harness.recovery import first_pod, said, start, wait_evicted, wait_health, wait_said, wait_witness, waiting_reason

BROKEN = {"command": [MISSING_COMMAND]}


def test_it_is_found_beside_containerd_and_its_exits_and_failed_creates_count(node):
    podmend = node.podmend.environment(PODMEND_OOM_SOURCE="cgroup")
    with CriO(node) as crio:
        start(node, "[Policy]\nRecovery=Delete")
        detail = podmend.status()["sources"]["runtime"]["detail"]
        assert detail.startswith("cri-o ") and detail.endswith(", exit files")
        assert f" at {SOCKET}\n" in podmend.cli("doctor").stdout

        crio.refusal = "context deadline exceeded"
        broken = node.create(pod("broken", app=BROKEN))
        wait_for(lambda: waiting_reason(broken) == "CreateContainerError", "the kubelet to report the time-out")
        wait_witness(node)
        assert not said(broken, "ContainerFailed")

        crio.refusal = REFUSAL
        broken.annotate({"sync": "1"})
        failure = wait_said(broken, "ContainerFailed")
        assert f"could not be created: {REFUSAL}" in failure["MESSAGE"] and "EXIT_CODE" not in failure
        wait_health(broken, "False", "Crashed")

        refused = crio.refused
        podmend.restart()
        broken.annotate({"sync": "2"})
        wait_for(lambda: crio.refused > refused, "the kubelet to try again")
        wait_evicted(first_pod(node.create(deployment("web", app=BROKEN))))
        assert len(said(broken, "ContainerFailed")) == 1

        # With the kubelet frozen and no eBPF, only the exit file tells.
        victim = node.create(pod("victim")).wait_ready()
        node.service("kubelet").freeze()
        try:
            victim.kill()
            wait_for(lambda: '"exitCode":137' in podmend.cli("explain", f"{victim.namespace}/victim", "--json").stdout,
                     "the exit to be seen")
        finally:
            node.service("kubelet").thaw()

        podmend.configure("[Agent]\nRuntimeEndpoint=/run/containerd/containerd.sock", "wrong")
        assert "but the kubelet uses cri-o" in podmend.cli("doctor", check=False).stdout
        podmend.stop()
