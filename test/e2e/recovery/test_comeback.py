"""podmend ends only what can come back, and says so when a pod has not gone."""

import base64

import pytest

from faults.apiproxy import Reply
from faults.registry import Registry
from harness import HOG, IDLE, daemonset, deployment, job, pod, statefulset, wait_for
from harness.fleet import MANIFEST, RESTART_GROUP, group, run_group
from harness.recovery import (ANNOTATIONS_RULE, CRASH, NEVER_READY, answer, first_pod, launch, request_restart, runs,
                              said, spare_oom_survivors, start, tell, until_told, wait_answer, wait_blocked,
                              wait_evicted, wait_kept, wait_said, wait_seen_ready)

DELETE = "[Agent]\nDeleteLimit=off\n[Policy]\nRecovery=Delete\n"
CRASHES_WHEN_TOLD = runs(f"{until_told('crash')}; {CRASH}", IDLE, log="$HOSTNAME")
PASSWORD = "correct-horse-battery"


def running(node, make, name, app=None, **options):
    """A pod that crashes once at tell(node, "crash"), and is never ready, so that this does not lapse."""
    manifest = make(name, CRASHES_WHEN_TOLD, app={**NEVER_READY, **(app or {})}, **options)
    return first_pod(launch(node, manifest)).wait_running()


def mounting(**source):
    return {"volumes": [{"name": "data", **source}], "app": {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}}


def v1(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}


def test_a_pod_is_kept_while_a_new_one_could_not_be_placed_or_started(node):
    settings = v1("ConfigMap", "settings", data={"a": "b"})
    secret = node.create(v1("Secret", "db", stringData={"password": PASSWORD, "user": PASSWORD}))
    pruned = node.create(settings)
    start(node, f"[Agent]\nLogLevel=debug\n{DELETE}")
    agent = running(node, daemonset, "agent")
    mounts = running(node, deployment, "mounts", **mounting(configMap={"name": "settings"}))
    reads = running(node, deployment, "reads", app={"env": [
        {"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}}]})
    # Its image was loaded from a file, and no registry has it.
    free = running(node, deployment, "free", app={"imagePullPolicy": "IfNotPresent"})

    node.taint("example.com/maintenance", "NoSchedule")
    pruned.delete()
    secret.patch({"data": {"password": None}})
    tell(node, "crash")
    wait_evicted(free)
    assert "taint example.com/maintenance" in wait_kept(agent, "NotRecreated")["MESSAGE"]
    assert "ConfigMap settings is gone" in wait_kept(mounts, "CannotStart")["MESSAGE"]
    assert "Secret db has no key password" in wait_kept(reads, "CannotStart")["MESSAGE"]
    kept = str(node.podmend.journal()) + node.sh("find /var/lib/podmend -type f -exec cat {} +")
    assert PASSWORD not in kept and base64.b64encode(PASSWORD.encode()).decode() not in kept

    node.create(settings)
    node.object.patch({"spec": {"taints": None}})
    wait_evicted(mounts)
    wait_evicted(agent)


def test_a_pod_is_kept_while_a_quota_would_refuse_a_new_one(node):
    node.apply(MANIFEST)
    start(node, DELETE)
    web = running(node, deployment, "web")
    quota = node.create(v1("ResourceQuota", "team", spec={"hard": {"pods": "0"}}))
    wait_for(lambda: quota.get().get("status", {}).get("used") == {"pods": "1"}, "the quota to count the pod")
    tell(node, "crash")
    assert "ResourceQuota team has no room for a new pod, with 1 of 0 pods" in wait_kept(web, "CannotStart")["MESSAGE"]

    quota.patch({"spec": {"hard": {"pods": "2"}}})
    wait_evicted(web)
    wait_for(lambda: [each for each in node.pods("app=web") if each.uid != web.uid], "a new pod")


def test_a_first_start_is_kept_while_it_gets_further(node):
    def starting(name, script):
        return first_pod(launch(node, deployment(name, script, **{**data, "app": {**data["app"], **NEVER_READY}})))

    data = mounting(emptyDir={})
    start(node, "[Agent]\nDeleteLimit=off\n[Policy]\nFailureLimit=2/10min\nKeepProgress=yes\n")
    appends = starting("appends", f"mkdir -p /data/a/b; echo step >>/data/a/b/log; {CRASH}")
    locked = starting("locked", f"mkdir /data/lock && ln -s /proc /data/link; {CRASH}")
    assert "still writing to volume data" in wait_kept(appends, "Progressing")["MESSAGE"]
    wait_evicted(locked)

    node.podmend.configure("[Agent]\nDeleteLimit=off\n[Policy]\nFailureLimit=2/10min\n").reload()
    wait_evicted(appends)


def test_no_container_is_stopped_without_its_registry_or_its_kubelet(node):
    with Registry(node) as registry:
        start(node, ANNOTATIONS_RULE)
        pulls = node.create(pod("pulls", app=registry.image("pulls", "Always"))).wait_ready()
        plain = node.create(pod("plain")).wait_ready()
        wait_seen_ready(pulls, plain)
        before = pulls.container_id(), plain.container_id()

        registry.down = True
        request_restart(pulls)
        assert "cannot be pulled" in wait_blocked(pulls, "CannotStart")["MESSAGE"]
        node.service("kubelet").stop()
        request_restart(plain)
        assert "the kubelet does not answer" in wait_blocked(plain, "CannotStart")["MESSAGE"]
        tasks = [line.split() for line in node.sh("ctr -n k8s.io tasks list").splitlines()]
        assert set(before) <= {task[0] for task in tasks if task[-1] == "RUNNING"} and not answer(pulls)

        registry.down = False
        node.service("kubelet").start()
        wait_answer(pulls)
        wait_answer(plain)


def test_a_job_keeps_its_result_and_a_pod_that_stays_is_reported(node):
    spare_oom_survivors(node)
    start(node, f"{DELETE}DeleteOwners=Job StatefulSet\nOnOOM=Delete\n")
    held = running(node, statefulset, "held")
    held.patch({"metadata": {"finalizers": ["example.com/keep"]}})
    tell(node, "crash")

    work = launch(node, job("work", f"trap 'exit 0' TERM; {HOG}; {until_told('finish')}; echo done >/shared/work",
                            workload_spec={"podFailurePolicy": {"rules": [
                                {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}}))
    wait_kept(first_pod(work), "NotRecreated")
    assert not work.condition("Complete")
    tell(node, "finish")
    wait_for(lambda: work.condition("Complete"), "the Job to complete")
    assert node.exists(f"/var/tmp/{node.namespace}/work")

    stuck = wait_said(held, "DeletionStuck")
    assert "finalizer example.com/keep" in stuck["MESSAGE"] and stuck["PODMEND_REASON"] == "Finalizer"
    wait_for(lambda: node.events("DeletionStuck", kind="StatefulSet"), "the Event on the StatefulSet")
    held.patch({"metadata": {"finalizers": None}})


@pytest.mark.full
def test_a_claim_that_is_being_deleted_or_binds_the_pod_to_a_cordoned_node_keeps_it(node):
    def with_claim(name):
        size = {"storage": "1Mi"}
        here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node.name]}
        node.create(v1("PersistentVolume", f"{node.namespace}-{name}", spec={
            "capacity": size, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/var/tmp"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}}}))
        claim = node.create(v1("PersistentVolumeClaim", name, spec={
            "accessModes": ["ReadWriteOnce"], "resources": {"requests": size},
            "volumeName": f"{node.namespace}-{name}"}))
        return claim, running(node, deployment, name, **mounting(persistentVolumeClaim={"claimName": name}))

    start(node, DELETE)
    (claim, doomed), (_, local) = with_claim("doomed"), with_claim("local")
    claim.delete()
    node.cordon()
    wait_for(lambda: node.object.get()["spec"].get("taints"), "the cordon's taint")
    tell(node, "crash")
    assert "PersistentVolumeClaim doomed is being deleted" in wait_kept(doomed, "CannotStart")["MESSAGE"]
    wait_kept(local, "NotRecreated")
    node.cordon(False)
    wait_evicted(local)


@pytest.mark.full
def test_a_pod_without_its_service_account_or_on_a_full_node_is_kept(node):
    account = node.create(v1("ServiceAccount", "web"))
    start(node, DELETE)
    orphan = running(node, deployment, "orphan", serviceAccountName="web", automountServiceAccountToken=False)
    most = f"{int(node.object.status()['allocatable']['cpu']) * 600}m"
    large = running(node, deployment, "large", app={"resources": {"requests": {"cpu": most}}})
    account.delete()
    tell(node, "crash")
    assert "ServiceAccount web is gone" in wait_kept(orphan, "CannotStart")["MESSAGE"]
    assert "too little cpu" in wait_kept(large, "NodeFull")["MESSAGE"]

    node.podmend.configure(f"{DELETE}IgnoreBlocks=NodeFull CannotStart\n").reload()
    wait_evicted(large)
    wait_evicted(orphan)


@pytest.mark.full
def test_a_registry_that_asks_for_credentials_is_there_unless_the_pull_secret_is_gone(node):
    with Registry(node) as registry:
        start(node, DELETE)
        public = running(node, deployment, "public", app=registry.image("web"))
        private = running(node, deployment, "private", app=registry.image("web"), imagePullSecrets=[{"name": "gone"}])
        registry.down = True
        tell(node, "crash")
        assert "cannot be pulled" in wait_kept(public, "CannotStart")["MESSAGE"]

        registry.answer = lambda request: Reply(401, [], {"WWW-Authenticate": 'Basic realm="registry"'})
        wait_evicted(public)
        asked = len(node.audit(verb="get", resource="secrets"))
        wait_for(lambda: len(node.audit(verb="get", resource="secrets")) >= asked + 2, "two more checks")
        assert private.alive()


@pytest.mark.full
def test_a_group_is_not_restarted_while_the_kubelet_is_stopped(cluster):
    cluster.apply(MANIFEST)
    for node in cluster.nodes:
        start(node, RESTART_GROUP)
    members = run_group(cluster, group("ring", size=3))
    wait_seen_ready(*members)
    stranded = next(member for member in members if member.node in cluster.workers)
    victim, other = (member for member in members if member != stranded)

    stranded.node.service("kubelet").stop()
    victim.kill()
    wait_blocked(stranded, "CannotStart")
    wait_said(other, "Restarted")
    assert not said(stranded, "Restarted")
    stranded.node.service("kubelet").start()
    wait_said(stranded, "Restarted")


@pytest.mark.full
def test_marked_pods_and_a_node_that_karpenter_drains_are_left_alone(node):
    start(node, f"{DELETE}PauseWhenCordoned=yes\n")
    marked = running(node, deployment, "marked", annotations={"karpenter.sh/do-not-disrupt": "true"})
    plain = running(node, deployment, "plain")
    node.taint("karpenter.sh/disrupted", "NoSchedule")
    tell(node, "crash")
    wait_kept(marked, "KeepAnnotation")
    wait_kept(plain, "Cordoned")
    node.object.patch({"spec": {"taints": None}})
    wait_evicted(plain)
