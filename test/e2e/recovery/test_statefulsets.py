"""A StatefulSet's pod is deleted only when there is evidence that it will be made again."""

import pytest

from harness import statefulset, wait_for
from harness.recovery import (
    evicted, launch, on_term, policy, probed, shared_path, start, tell, wait_evicted, wait_kept, wait_said,
    wait_state, waiting_reason)

ORDERED = {"podManagementPolicy": "OrderedReady"}
UNREADY_DEADLINE = "[Agent]\nDeleteLimit=off\n[Policy]\nUnreadyDeadlineSec=12s\n"
ELSEWHERE = "node2"


def headless_service(name, **spec):
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
            "spec": {"clusterIP": "None", "selector": {"app": name}, "ports": [{"port": 80}], **spec}}


@pytest.mark.full
def test_a_set_that_needs_a_quorum_outlives_a_passing_outage(node):
    member = "touch /shared/member-$HOSTNAME; " + on_term("rm /shared/member-$HOSTNAME; exit 0")
    quorum = "[ ! -e /shared/outage ] && { [ ! -e /shared/formed ] || [ $(ls /shared/member-* | wc -l) -ge 2 ]; }"
    start(node, UNREADY_DEADLINE)
    node.create(headless_service("db", publishNotReadyAddresses=True))
    db = launch(node, statefulset("db", member, replicas=3, app=probed(quorum), workload_spec=ORDERED,
                                  terminationGracePeriodSeconds=30))
    first, *others = sorted(db.wait_pods(3, ready=True), key=lambda each: each.name)
    tell(node, "formed")
    wait_state("Healthy", first, *others)

    tell(node, "outage")
    wait_evicted(first)
    for each in others:
        wait_kept(each, "OrderedStart", PODMEND_CAUSE="UnreadyDeadlineExceeded")
    wait_for(first.gone, "the first pod to go")
    wait_for(lambda: node.pod("db-0"), "the first pod to be made again").wait_running()
    assert evicted(node) == [first.uid]

    node.remove(shared_path(node, "outage"))
    wait_for(lambda: [row["state"] for row in node.podmend.status()["pods"]] == ["Healthy"] * 3, "the set to be well",
             interval=0.5)
    db.wait_pods(3, ready=True)

    # With its elders ready, the last one is sure to come back.
    last = node.pod("db-2")
    last.annotate(policy(recovery="Delete"))
    node.podmend.configure(UNREADY_DEADLINE + "AllowAnnotations=yes\n").reload()
    last.kill()
    wait_said(last, "Deleted", PODMEND_REASON="ContainerFailed")
    wait_for(last.gone, "the last pod to go")
    db.wait_pods(3, ready=True)


class SpreadSet:
    """Three members. The last is on this node, and the test plays the scheduler and the other node's kubelet."""

    def __init__(self, node, name, subnet, **service):
        self.node, self.name, self._subnet = node, name, subnet
        node.create(headless_service(name, **service))
        self.workload = launch(node, statefulset(
            name, replicas=3, app=probed(f"[ ! -e /shared/{name}.sick ]"), workload_spec=ORDERED,
            schedulerName="the-test", terminationGracePeriodSeconds=2))
        for ordinal in 0, 1:
            self.place(ordinal, ELSEWHERE)
            self.report(ordinal, True)
        self.local = self.place(2, node.name)

    def place(self, ordinal, where):
        name = f"{self.name}-{ordinal}"
        member = wait_for(lambda: self.node.pod(name), f"{name} to be made")
        self.node.api.post(f"{member.path}/binding", {"metadata": {"name": name}, "target": {"name": where}})
        return member

    def report(self, ordinal, ready):
        """Returns once the Endpoints have followed."""
        def listed():
            endpoints = self.node.api.find(f"/api/v1/namespaces/{member.namespace}/endpoints/{self.name}") or {}
            return [key for subset in endpoints.get("subsets", []) for key in ("addresses", "notReadyAddresses")
                    if any(each["ip"] == address for each in subset.get(key, []))]

        member, address = self.node.pod(f"{self.name}-{ordinal}"), f"10.89.{self._subnet}.{ordinal + 1}"
        self.node.api.patch(f"{member.path}/status", {"status": {
            "phase": "Running", "podIP": address, "podIPs": [{"ip": address}],
            "conditions": [{"type": "Ready", "status": str(ready)}]}}, "strategic")
        service = self.node.api.get(f"/api/v1/namespaces/{member.namespace}/services/{self.name}")
        published = ready or service["spec"].get("publishNotReadyAddresses")
        wait_for(lambda: listed() == ["addresses" if published else "notReadyAddresses"], "the Endpoints to follow")

    def fall_sick(self):
        for ordinal in 0, 1:
            self.report(ordinal, False)
        tell(self.node, f"{self.name}.sick")


@pytest.mark.full
def test_members_on_other_nodes_are_known_by_the_endpoints(node):
    start(node, UNREADY_DEADLINE)
    node.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": ELSEWHERE}, "spec": {"unschedulable": True}})
    passing, lasting, published = sets = [
        SpreadSet(node, "passing", 1), SpreadSet(node, "lasting", 2),
        SpreadSet(node, "published", 3, publishNotReadyAddresses=True)]
    wait_state("Healthy", *(each.local for each in sets))

    for each in sets:
        each.fall_sick()
    for each in sets:
        wait_kept(each.local, "OrderedStart")

    # One ready elder is not enough.
    passing.report(1, True)
    published.report(0, True)
    # Here the outage is over for the others only, so a new pod will be made, and may help.
    for ordinal in 0, 1:
        lasting.report(ordinal, True)
    wait_said(lasting.local, "Deleted", PODMEND_REASON="UnreadyDeadlineExceeded")
    wait_for(lasting.local.gone, "the pod to go")
    node.remove(shared_path(node, "lasting.sick"), shared_path(node, "passing.sick"))
    lasting.place(2, node.name)
    wait_said(passing.local, "Recovered")
    passing.report(0, True)
    for each in passing, lasting:
        each.workload.wait_pods(3, ready=True)
    assert evicted(node) == [lasting.local.uid]

    node.podmend.configure(UNREADY_DEADLINE + "IgnoreBlocks=WaitingForImage OrderedStart\n").reload()
    wait_evicted(published.local)


def test_a_set_that_is_rolled_back_from_a_bad_image_is_freed_on_request(node):
    configuration = "[Policy]\nSelector=release=bad\nStartDeadlineSec=3s\n"

    def roll(release, image):
        db.patch({"spec": {"template": {"metadata": {"labels": {"release": release}},
                                        "spec": {"containers": [{"name": "app", "image": image}]}}}}, "strategic")

    start(node, configuration)
    db = node.create(statefulset("db", labels={"release": "good"}, workload_spec=ORDERED))
    good_image = db.wait_pods(ready=True)[0].get()["spec"]["containers"][0]["image"]
    roll("bad", "localhost/missing:1")
    stuck, = wait_for(lambda: node.pods("release=bad"), "the bad pod")
    wait_for(lambda: waiting_reason(stuck) == "ErrImageNeverPull", "the pod to be stuck")
    roll("good", good_image)
    wait_for(lambda: db.status()["observedGeneration"] == 3, "the controller to see the rollback")

    assert "IgnoreBlocks=" in wait_kept(stuck, "WaitingForImage")["MESSAGE"]
    node.podmend.configure(configuration + "IgnoreBlocks=WaitingForImage\n").reload()
    wait_said(stuck, "Deleted", PODMEND_REASON="StartDeadlineExceeded")
    assert db.wait_pods(ready=True)[0].labels()["release"] == "good"
