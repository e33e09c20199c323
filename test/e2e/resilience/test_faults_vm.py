"""On cgroup v2 with the systemd driver, and with a machine that really goes down."""

import pytest

from faults.scene import POLICY, STRICT, repeating
from faults.usage import STATE, ledger, recorded_failures, state_files
from harness import HOG, IDLE, deployment, pod, wait_for

PATIENCE = 400  # the VM's processor may be emulated


def test_an_oom_is_reported_and_a_pod_is_recycled(vm_node):
    podmend = vm_node.podmend.configure("[Policy]\nAllowAnnotations=yes\nOnRelease=Restart").start()
    podmend.wait_journal(PODMEND_EVENT="Started", timeout=PATIENCE)
    script = f"echo found: $(ls /scratch /dev/shm | grep left); touch /scratch/left /dev/shm/left; {IDLE}"
    pooled = vm_node.create(deployment("pooled", script, volumes=[{"name": "scratch", "emptyDir": {}}],
                                       automountServiceAccountToken=False,
                                       app={"volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}]}))
    hog = vm_node.create(pod("hog", f"sleep 9999 & {HOG}; wait", restartPolicy="Never"))

    tenant, = pooled.wait_pods(ready=True, timeout=PATIENCE)
    first = tenant.container_id()
    wait_for(lambda: vm_node.sh(f"find /var/lib/kubelet/pods/{tenant.uid}/volumes -name left"), "the tenant's file")
    tenant.annotate({"podmend.io/release": "1"})
    wait_for(lambda: tenant.annotations().get("podmend.io/released") == "1", "the answer", PATIENCE, interval=0.5)
    assert tenant.alive() and tenant.condition("podmend.io/Recycled", status="True")
    assert tenant.container_id() != first
    assert wait_for(tenant.logs, "the new container's first line") == "found:\n"

    failure = podmend.wait_journal(PODMEND_EVENT="ContainerFailed", POD_UID=hog.uid, timeout=PATIENCE)
    assert failure["PODMEND_REASON"] == "OOMKilled"
    oom, = podmend.journal(PODMEND_EVENT="OOMKilled")
    assert (oom["POD_UID"], oom["POD_CONTAINER"], oom["OOM_COUNT"]) == (hog.uid, "app", "1"), "a group kill is one"
    assert oom["OOM_PID"], "only eBPF knows the victim"
    assert len(podmend.journal(PODMEND_EVENT="ContainerFailed")) == 1


class Survivors:
    """Pods that a wrongly counted failure would delete, one that has failed once, and an enabled podmend."""

    def __init__(self, node):
        self.node = node
        node.label({"pool": "a"})
        self.podmend = node.podmend.configure(POLICY.replace("OnDrift=Delete", ""))
        node.systemctl("enable", "podmend")
        self.podmend.start()
        scarred = node.create(deployment("scarred", nodeSelector={"pool": "a"}))
        strict = node.create(deployment("strict", replicas=2, labels=STRICT, nodeSelector={"pool": "a"}))
        self.pods = scarred.wait_pods(ready=True, timeout=PATIENCE) + strict.wait_pods(2, ready=True, timeout=PATIENCE)
        self.podmend.wait_journal(PODMEND_EVENT="Started", timeout=PATIENCE)
        node.run("sync")  # for the set-up; what podmend writes from here on, it must sync by itself
        self.pods[0].kill()
        self.podmend.wait_journal(PODMEND_EVENT="Recovered", timeout=PATIENCE)
        assert recorded_failures(node, self.pods[0].uid) == 1
        self.podmend.cli("pause")

    def go_down(self, how):
        before = [each.container_id() for each in self.pods]
        how()
        for each, old in zip(self.pods, before):
            wait_for(lambda: each.container_id() != old and each.ready(), f"{each} to run again", PATIENCE, 1)

    def check(self):
        node, podmend = self.node, self.podmend
        for each in self.pods:
            wait_for(lambda: each.container_id() in str(ledger(node, each.uid)), "podmend to catch up", PATIENCE, 1)
        assert [recorded_failures(node, each.uid) for each in self.pods] == [1, 0, 0]
        assert len(podmend.journal(PODMEND_EVENT="ContainerFailed")) == 1
        assert set(state_files(node)) == {"node", "paused", "config", "kubelet",
                                          *(f"pods/{each.uid}" for each in self.pods)}

        self.pods[1].kill()
        podmend.wait_journal(PODMEND_EVENT="ActionBlocked", PODMEND_REASON="Paused", POD_UID=self.pods[1].uid)
        assert not node.audit(subresource="eviction")


@pytest.mark.full
def test_a_reboot_is_no_failure_and_keeps_the_ledger_and_the_pause(vm_node):
    survivors = Survivors(vm_node)
    survivors.go_down(vm_node.reboot)
    survivors.check()


@pytest.mark.full
def test_a_power_cut_in_the_middle_of_state_writes_damages_nothing(vm_node):
    survivors = Survivors(vm_node)
    versions = set()

    def writing():
        versions.add(vm_node.sh(f"stat -c %y {STATE}/pods/{survivors.pods[0].uid}"))
        return len(versions) > 3

    def cut():
        # Each change makes every pod drift or match again, which podmend writes down.
        with repeating(lambda number: vm_node.label({"pool": "ba"[number % 2]}), 0.05):
            wait_for(writing, "podmend to be busy writing", PATIENCE)
            # The label must be back before the kubelet is, so the machine is halted here and booted below.
            vm_node.podmend.log.sync()
            vm_node.control_plane.systemctl("kill", "--signal=STOP", "rig-vm")
        vm_node.label({"pool": "a"})
        vm_node.rig("power-cut")
        vm_node.podmend.log.close()
        vm_node.podmend.log.follow()

    survivors.go_down(cut)
    survivors.check()
