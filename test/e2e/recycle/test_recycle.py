"""What a release leads to: nothing, a deletion, or a clean pod."""

import pytest

from harness import REPOSITORY, deployment, wait_for
from harness.pool import (HOST_VOLUME, KEPT_VOLUME, PLACES, POOL_POLICY, RECYCLED, RELEASE, SLOW_RETURN, answers,
                          disk_of, litter, outcome, pooled, ready_pods, release, traces, wait_outcome)

KEEP = {"podmend.io/keep-volumes": "kept host"}


def claimed_volume(node):
    size = {"storage": "1Mi"}
    shared = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    node.create({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": node.namespace},
                 "spec": {**shared, "capacity": size, "hostPath": HOST_VOLUME["hostPath"]}})
    node.create({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "claim"},
                 "spec": {**shared, "resources": {"requests": size}, "volumeName": node.namespace}})
    return {"name": "claim", "persistentVolumeClaim": {"claimName": "claim"}}


def test_noop_keeps_the_container_and_delete_never_answers(node):
    node.podmend.configure(POOL_POLICY).start()
    noop, doomed = ready_pods(node, noop=pooled(annotations={"podmend.io/on-release": "Noop"}),
                              doomed=pooled(annotations={"podmend.io/on-release": "Delete"}))
    assert noop.condition(RECYCLED, status="True", reason="Fresh")
    before = noop.container_id()
    litter(noop)

    assert wait_outcome(noop, release(noop)) == "NotCleaned"
    assert wait_outcome(doomed, release(doomed)) == "deleted"
    wait_for(doomed.gone, "the deleted pod to go")

    assert answers(doomed) == []
    assert noop.container_id() == before and "/disk" in " ".join(traces(noop))
    wait_for(lambda: not noop.ready(), "the readiness gate to close")


def test_a_doubt_ends_in_deletion(node):
    node.podmend.configure(POOL_POLICY).start()
    *doubtful, kept = ready_pods(
        node, host=pooled([HOST_VOLUME]), claim=pooled([claimed_volume(node)]), ipc=pooled(hostIPC=True),
        mounted=pooled(), slow=pooled([KEPT_VOLUME], SLOW_RETURN, annotations=KEEP),
        kept=pooled([HOST_VOLUME, KEPT_VOLUME], annotations=KEEP))
    whys = ["volume host is writable", "volume claim is writable", "hostIPC", "something is mounted", "not ready again"]
    mounted, slow = doubtful[-2:]
    slow.annotate({"podmend.io/start-deadline": "5s"})
    kept.exec("echo mine | tee /kept/file /host/file")
    litter(kept)
    mount_point = f"{disk_of(mounted)}/mount"
    node.sh('mkdir "$1"; mount --bind /var/tmp/pool-host "$1"', mount_point)

    try:
        tokens = {each: release(each) for each in [*doubtful, kept]}
        # Before the kubelet tears the volume down, which is not as careful.
        node.podmend.wait_journal(PODMEND_EVENT="ActionFailed", POD_UID=mounted.uid)
        assert node.exists("/var/tmp/pool-host/file")
    finally:
        node.run("umount", mount_point, check=False)

    for each, why in zip(doubtful, whys):
        assert wait_outcome(each, tokens[each]) == "deleted"
        entry = node.podmend.wait_journal(PODMEND_EVENT="Deleted", POD_UID=each.uid)
        assert entry["PODMEND_REASON"] == "Released" and why in entry["MESSAGE"]
        assert answers(each) == []
    assert wait_outcome(kept, tokens[kept]) == "Cleaned"
    assert traces(kept) == []
    assert kept.exec("cat /kept/file /host/file").stdout == "mine\nmine\n"


def test_a_pod_that_can_be_neither_cleaned_nor_deleted_says_why(node):
    node.podmend.configure(POOL_POLICY + "DeleteOwners=\n").start()
    stuck, = ready_pods(node, stuck=pooled([HOST_VOLUME]))
    token = release(stuck)

    condition = wait_for(lambda: stuck.condition(RECYCLED, status="False", reason="OwnerKind"), "the reason")
    assert "volume host is writable" in condition["message"]
    assert outcome(stuck, token) is None


def test_a_terminating_pod_is_never_answered(node):
    node.podmend.configure(POOL_POLICY).start()
    lingering = {"script": "exec sleep 9999", "terminationGracePeriodSeconds": 600}
    before, noop, midway, control = ready_pods(
        node, before=pooled(**lingering), noop=pooled(annotations={"podmend.io/on-release": "Noop"}, **lingering),
        midway=pooled([KEPT_VOLUME], SLOW_RETURN, annotations=KEEP, terminationGracePeriodSeconds=10),
        control=pooled())

    for each in before, noop:
        each.delete()
        release(each)
    release(midway)
    wait_for(lambda: midway.running("init"), "the init container to run again")
    midway.delete()
    midway.exec("touch /kept/go", "init", check=False)

    assert wait_outcome(control, release(control)) == "Cleaned"
    assert [answers(each) for each in (before, noop, midway)] == [[], [], []]
    assert [entry["POD_NAME"] for entry in node.podmend.journal(PODMEND_EVENT="Recycled")] in ([], ["control"])
    for each in before, noop:
        each.kill()
    for each in before, noop, midway:
        wait_for(each.gone, f"{each} to go")


def test_a_token_in_the_template_causes_no_loop(node):
    node.podmend.configure(POOL_POLICY).start()
    pools = [node.create(deployment(how.lower(), **pooled(annotations={RELEASE: "old", "podmend.io/on-release": how})))
             for how in ("Restart", "Delete")]
    first = [pool.wait_pods(ready=True)[0] for pool in pools]
    assert [wait_outcome(each, "old") for each in first] == ["Fresh", "Fresh"]

    # Neither does a pod that was born while podmend was away.
    node.podmend.stop()
    pools[1].scale(2)
    late = wait_for(lambda: [each for each in pools[1].pods() if each not in first], "a second pod")[0].wait_running()
    node.podmend.start()
    assert wait_outcome(late, "old") == "Fresh"

    assert [(each.alive(), each.restart_count()) for each in first] == [(True, 0), (True, 0)]
    assert wait_outcome(first[0], release(first[0])) == "Cleaned"


@pytest.mark.parametrize("size, releases", [(2, 6), pytest.param(10, 100, marks=pytest.mark.full)])
def test_releases_through_the_example_driver(node, size, releases):
    # The kubelet's back-off would pass this deadline at a pod's sixth use, and the pod would be replaced. Its BackOff
    # events say nothing: it sends one when it sees a dead container's record, even as it removes that record itself.
    node.podmend.configure(POOL_POLICY + "StartDeadlineSec=2min\n").start()
    pool = node.create(deployment("pool", replicas=size, **pooled(init="echo fresh >/disk/seed")))
    pods = pool.wait_pods(size, ready=True)
    tenant = (f"echo $(cat /disk/seed; find {PLACES} -name marker; pidof yes); echo used >/disk/seed; "
              f"for place in {PLACES}; do touch $place/marker; done; (yes | sleep 9999) >/dev/null 2>&1 &")

    result = node.control_plane.run("/usr/bin/python3", "-", node.namespace, "app=pool", *[tenant] * releases,
                                    input=(REPOSITORY / "examples/pool-driver.py").read_text(), timeout=900)

    assert result.stdout.splitlines() == ["fresh"] * releases
    node.podmend.wait_journal(releases, PODMEND_EVENT="Recycled")
    assert set(pool.wait_pods(size, ready=True)) == set(pods)
    assert node.podmend.journal(PODMEND_EVENT="ContainerFailed") == []

    # What a tenant can read of its own pod must not give the token away.
    for each in filter(lambda each: RELEASE in each.annotations(), pods):
        token = each.annotations()[RELEASE]
        assert sorted(key for key, value in each.annotations().items() if token in value) == [RELEASE, f"{RELEASE}d"]
