"""Pod churn for SOAK_MINUTES (20). SOAK_SEED repeats a run's choices; pytest's -s shows the figures."""

import collections
import os
import random
import statistics
import time

import pytest

from faults.puppets import puppet
from faults.scene import Scene
from faults.usage import descriptors, memory_kib, recorded_failures, state_files
from harness import wait_for

PODS = 6
CRASHES_PER_POD = 2  # the kubelet's back-off would slow a third


class Soak(Scene):
    def __init__(self, node, seed):
        super().__init__(node)
        self.random = random.Random(seed)
        self.churn = node.create(puppet("churn", PODS))
        self.kills = self.retired = 0

    def step(self, with_kills):
        """One pod fails or is replaced. The SIGKILL falls just before that, or while podmend is dealing with it."""
        pod = self.random.choice(self.churn.wait_pods(PODS))
        kill = self.random.choice(["before", "after", None, None]) if with_kills else None
        if kill == "before":
            self.podmend.signal("KILL")
        if self.crashes[pod.uid] < CRASHES_PER_POD:
            self.crashes[pod.uid] += self.try_order(pod, "exit 7")
        else:
            self.retire(pod)
        if kill == "after":
            time.sleep(self.random.expovariate(10))
            self.podmend.signal("KILL")
        if kill:
            self.kills += 1
            wait_for(lambda: int(self.podmend.show("NRestarts")["NRestarts"]) == self.kills and self.podmend.active(),
                     "podmend to be back", interval=0.3)
        time.sleep(self.random.uniform(0.5, 2))

    def retire(self, pod):
        """Exits in a terminating pod are no failures, so the count is taken first."""
        wait_for(lambda: recorded_failures(self.node, pod.uid) >= self.crashes[pod.uid], f"the failures of {pod}")
        assert recorded_failures(self.node, pod.uid) == self.crashes[pod.uid]
        pod.delete()
        self.retired += 1

    def sample(self):
        pid = self.podmend.pid()
        return {"anonymous KiB": memory_kib(self.node.read(f"/proc/{pid}/status"))[1],
                "descriptors": descriptors(self.node, pid), "state bytes": sum(state_files(self.node).values())}

    def run(self, seconds, with_kills):
        end, samples = time.monotonic() + seconds, []
        while time.monotonic() < end or len(samples) < 8:
            self.step(with_kills)
            samples.append(self.sample())
        return samples


@pytest.mark.full
def test_churn_and_sigkills_leave_usage_flat_and_each_failure_counted_once(node):
    seconds = 60 * float(os.environ.get("SOAK_MINUTES", 20))
    seed = int(os.environ.get("SOAK_SEED", random.randrange(1 << 32)))
    print(f"\nSOAK_SEED={seed}")
    soak = Soak(node, seed)
    podmend = soak.podmend.drop_in("[Unit]\nStartLimitIntervalSec=0\n[Service]\nWatchdogSec=30", "watchdog")
    # AddressSanitizer otherwise holds freed memory back, which looks like growth.
    podmend.environment(ASAN_OPTIONS="quarantine_size_mb=0:thread_local_quarantine_size_kb=0")
    soak.start_podmend()

    # A SIGKILL would hide a leak, so the second half has none.
    soak.run(seconds / 2, with_kills=True)
    samples = soak.run(seconds / 2, with_kills=False)
    quarter = len(samples) // 4
    early, late = ({key: statistics.median(sample[key] for sample in part) for key in samples[0]}
                   for part in (samples[quarter:2 * quarter], samples[-quarter:]))

    for pod in soak.churn.wait_pods(PODS):
        soak.retire(pod)
    soak.churn.delete()
    kept = {f"pods/{pod.uid}" for pod in soak.bystanders + soak.counted + soak.doomed} | {"node", "kubelet", "config"}
    wait_for(lambda: set(state_files(node)) == kept, "the ledger to hold only the pods that are left", interval=1)

    # The ledger's count is exact (see retire). The journal is told first, so that a SIGKILL just then loses no entry:
    # the next process repeats it, with the same container ID.
    entries = podmend.journal(PODMEND_EVENT="ContainerFailed")
    exits = {(entry["POD_UID"], entry["CONTAINER_ID_FULL"]) for entry in entries}
    repeats = len(entries) - len(exits)
    print(f"{soak.kills} SIGKILLs, {soak.retired} pods, {soak.crashes.total()} failures, {len(exits)} in the journal, "
          f"{repeats} entries repeated after a SIGKILL")
    print(*(f"{key}: {early[key]} early, {late[key]} late" for key in early), sep="\n")
    assert collections.Counter(uid for uid, _ in exits) == soak.crashes
    assert len({(entry["_PID"], entry["CONTAINER_ID_FULL"]) for entry in entries}) == len(entries)
    assert repeats <= soak.kills
    assert late["anonymous KiB"] <= early["anonymous KiB"] * 1.05 + 128
    assert late["descriptors"] <= early["descriptors"] + 3
    assert late["state bytes"] <= early["state bytes"] * 1.5
    assert not node.audit(subresource="eviction") and not podmend.crashes()
    assert int(podmend.show("NRestarts")["NRestarts"]) == soak.kills
