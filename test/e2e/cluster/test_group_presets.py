"""The presets for Kthena and LeaderWorkerSet: restarts in place first, and new pods when those do not help."""

import re
import time
import uuid

import pytest

from harness import REPOSITORY, pod, statefulset, wait_for
from harness.fleet import accepted, journal, on_all, wait_at_rest
from harness.groups import READY_PROBE, Group, identities, member_script, set_up
from harness.recovery import evicted_uid, launch

pytestmark = pytest.mark.full

KTHENA = "modelserving.volcano.sh/"
LWS = "leaderworkerset.sigs.k8s.io/"
LINK = 'for name; do ln -s "/usr/share/podmend/presets/$name.conf" /etc/podmend/podmend.conf.d/; done'


def link(cluster, *presets):
    on_all(cluster, lambda node: node.podmend and node.sh(LINK, *presets))


class Role:
    """One role replica of a ModelServing, and what Kthena 1.0.0 does about it at each step()."""

    def __init__(self, cluster, name, recovery_policy, grace):
        self.cluster, self.recovery_policy, self.grace = cluster, recovery_policy, grace
        self.group = Group(cluster, name)
        self.create()

    def create(self):
        name = self.group.name
        labels = {"app": name, f"{KTHENA}name": "m", f"{KTHENA}group-name": "m-0", f"{KTHENA}role-id": name}
        owner = {"apiVersion": "workload.serving.volcano.sh/v1alpha1", "kind": "ModelServing", "name": "m",
                 "uid": str(uuid.UUID(int=1)), "controller": True}
        # The file outlasts a restart in place.
        script = member_script(name, first="[ ! -e /dev/shm/spoiled ] || { sleep 2; exit 1; }")
        self.pods, self.grace_ends = [], {}
        for number, node in enumerate(self.cluster.nodes):
            manifest = pod(f"{name}-{number}", script, labels=labels, app=READY_PROBE, nodeName=node.name)
            manifest["metadata"]["ownerReferences"] = [owner]
            self.pods.append(launch(self.cluster, manifest))

    def step(self):
        if any(member.gone() for member in self.pods):
            if self.recovery_policy != "None":
                self.recreate()
            return
        for member in self.pods:
            status = (member.find() or {}).get("status", {})
            failing = any(each["restartCount"] and not each["ready"] for each in status.get("containerStatuses", []))
            if failing:
                self.grace_ends.setdefault(member, time.monotonic() + self.grace)
            if time.monotonic() >= self.grace_ends.get(member, float("inf")):
                del self.grace_ends[member]
                if failing:
                    member.delete()

    def recreate(self):
        for member in filter(lambda each: each.alive(), self.pods):
            member.delete()
        wait_for(lambda: all(member.gone() for member in self.pods), "the role's pods to go")
        self.create()

    def wait_recreated(self):
        old = self.pods
        wait_for(lambda: self.step() or self.pods != old, "Kthena to recreate the role", 2 * self.grace + 120, 0.5)
        return self.group.wait_whole()


def test_kthena_recovers_behind_podmend_as_its_preset_advises(cluster):
    advice = (REPOSITORY / "systemd/presets/80-kthena-in-place.conf").read_text()
    assert 0 < int(re.search(r"restartGracePeriodSeconds: (\d+)", advice)[1]) <= 3600
    link(cluster, "10-recommended", "80-kthena-in-place")
    on_all(cluster, lambda node: node.podmend.configure("[Policy]\nDeleteOwners=ModelServing", "50-eager"))
    set_up(cluster, "")
    # The grace suits a restart of these pods.
    role, other = (Role(cluster, name, re.search(r"recoveryPolicy: (\w+)", advice)[1], grace=45)
                   for name in ("prefill", "decode"))
    members, bystanders = role.group.wait_settled(), other.group.wait_settled()
    before = identities(members)

    members[0].kill()
    wait_for(lambda: role.step() or len(role.group.formations()) == 2 and role.group.whole() and not role.grace_ends,
             "the role to form again, and any grace to end", interval=0.5)
    assert identities(role.group.wait_settled(2)) == before

    members[0].exec("touch /dev/shm/spoiled")
    members[0].kill()
    members = role.wait_recreated()
    wait_at_rest(members)

    cluster.api.post(f"{members[1].path}/eviction",
                     {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": members[1].name}})
    wait_at_rest(role.wait_recreated())
    assert role.group.whole() and not accepted(cluster)
    assert other.group.wait_settled() == bystanders


@pytest.mark.parametrize("general", ["10-recommended", "10-cautious"])
def test_a_leader_worker_set_is_restarted_twice_and_then_deleted(cluster, general):
    link(cluster, general, "80-leaderworkerset-in-place")
    set_up(cluster, "")

    def launch_group(name):
        """As the controller has them: the leader in one StatefulSet, and the workers in another, from ordinal 1."""
        for owner, replicas, first in (name, 1, 0), (f"{name}-0", 2, 1):
            labels = {"app": name, "owner": owner, f"{LWS}name": "llm", f"{LWS}group-key": name}
            launch(cluster, statefulset(
                owner, member_script(name), replicas=replicas, labels=labels, app=READY_PROBE,
                volumes=[{"name": "model", "emptyDir": {}}],
                workload_spec={"selector": {"matchLabels": {"owner": owner}}, "ordinals": {"start": first}}))
        return Group(cluster, name)

    job, other = launch_group("job"), launch_group("other")
    members, bystanders = job.wait_settled(), other.wait_settled()
    for formation, victim in enumerate(members[:2], 2):
        victim.kill()
        assert job.wait_settled(formation) == members

    members[2].kill()
    job.wait_replaced(members)
    assert sorted(map(evicted_uid, accepted(cluster))) == sorted(member.uid for member in members)
    assert other.wait_settled() == bystanders and not journal(cluster, "ActionBlocked")
