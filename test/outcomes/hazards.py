"""The incidents that podmend must not lose. In most, the kubelet alone does fine and a deletion would hurt."""

import time

from faults.registry import Registry
from harness import Cluster, container, daemonset, deployment, job, statefulset, wait_for
from harness.holding import label_for_kubelet
from harness.recovery import Json, shared_path, tell

from figures import Terms
from incident import Incident, Turn
from sides import at_once
from trial import Trial
from workloads import CRASH_IN_A_ROW, CRASH_ONCE, NAME, PORT, REPLICAS, mount, probe, server, web


def conditions(trial: Trial) -> dict[str, Json]:
    return {each["type"]: each for each in trial.meter.controller.get("status", {}).get("conditions", [])}


class OneCrash(Incident):
    name = "one-crash"
    terms = Terms(restarts=1)
    window = 45
    is_short = True

    def strike(self, trial: Trial) -> None:
        trial.crash(CRASH_ONCE)


class BadRelease(Incident):
    DEADLINE = 180
    REASONS = {"ProgressDeadlineExceeded": "rollout failed", "NewReplicaSetAvailable": "rolled out"}
    terms = Terms(restarts=3, hoped="rollout failed", lateness=DEADLINE)
    turn = Turn.LONG
    window = 2 * DEADLINE + 60

    def __init__(self, name: str, script: str) -> None:
        self.name, self._script = name, script

    def deploy(self, trial: Trial) -> None:
        trial.serve(web(workload_spec={"progressDeadlineSeconds": self.DEADLINE}))

    def strike(self, trial: Trial) -> None:
        release = {"name": "app", "command": ["sh", "-c", self._script]}
        trial.workload.patch({"spec": {"template": {"spec": {"containers": [release]}}}}, "strategic")

    def conclusion(self, trial: Trial) -> str:
        return self.REASONS.get(conditions(trial)["Progressing"]["reason"], "progressing")


class DependencyDown(Incident):
    name = "dependency-down"
    terms = Terms(restarts=3 * REPLICAS)
    turn = Turn.LONG
    window = 420  # the kubelet's back-off outlasts the outage by minutes
    # The kubelet's fifth restart comes after about 180 s, so an outage that ended then would be decided by chance.
    OUTAGE = 210

    def deploy(self, trial: Trial) -> None:
        trial.serve(web(server('[ ! -e /shared/down ] || fatal "the database does not answer"')))

    def strike(self, trial: Trial) -> None:
        tell(trial.place, "down")
        at_once(lambda pod: trial.crash(CRASH_ONCE, pod), trial.workload.pods())
        time.sleep(self.OUTAGE)
        trial.place.remove(shared_path(trial.place, "down"))


class SlowStart(Incident):
    name = "slow-start"
    terms = Terms(has_log=False)
    turn = Turn.LONG
    window = 260
    START = 90

    def deploy(self, trial: Trial) -> None:
        trial.expose()

    def strike(self, trial: Trial) -> None:
        trial.launch(web(server(f"pause {self.START}"), liveness=False))
        time.sleep(self.START + 40)
        trial.scale(REPLICAS + 1)


class LateReplica(Incident):
    """The workload grows by a replica that needs far longer than the first did, and has no startup probe."""

    window = 150

    def __init__(self, name: str, start: str, restarts: int = 0) -> None:
        self.name, self._start = name, start
        self.terms = Terms(restarts=restarts, has_log=False)

    def deploy(self, trial: Trial) -> None:
        trial.serve(web(server(f"if [ -e /shared/late ]; then {self._start}; fi"), liveness=False,
                        app={"resources": {"limits": {"cpu": "80m"}}}))

    def strike(self, trial: Trial) -> None:
        tell(trial.place, "late")
        trial.scale(REPLICAS + 1)


class CleanExits(Incident):
    """Each run ends with 0 after 20 s, as that of a worker with a limit of jobs does."""

    name = "clean-exits"
    terms = Terms(restarts=3 * REPLICAS, has_log=False)
    turn = Turn.LONG
    window = 420

    def deploy(self, trial: Trial) -> None:
        trial.serve(web(server(serving="until [ -e /shared/jobs ]; do pause 1; done; pause 20; exit 0")))

    def strike(self, trial: Trial) -> None:
        tell(trial.place, "jobs")


class OverQuota(Incident):
    name = "over-quota"

    def deploy(self, trial: Trial) -> None:
        trial.serve(web())
        quota = trial.place.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team"},
                                    "spec": {"hard": {"pods": "0"}}})
        wait_for(lambda: quota.get().get("status", {}).get("used"), "the quota to count the pods", interval=1)


class PrunedConfigMap(Incident):
    name = "pruned-configmap"
    is_short = True

    def deploy(self, trial: Trial) -> None:
        settings = trial.place.create(
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"colour": "blue"}})
        trial.serve(web(server("cat /settings/colour || exit 2"),
                        volume={"name": "settings", "configMap": {"name": settings.name}}))
        settings.delete()


class RegistryDown(Incident):
    """The workload's pool has one node, which alone can reach the registry."""

    policy: str

    def deploy(self, trial: Trial) -> None:
        pool, first = self.pool(trial), trial.nodes[1]
        trial.registry = trial.cleanup.enter_context(Registry(first))
        label_for_kubelet(first, pool)
        trial.serve(web(self.script(), app=trial.registry.image(NAME, self.policy), nodeSelector=pool))

    def pool(self, trial: Trial) -> dict[str, str]:
        return {f"example.com/{trial.namespace}": "yes"}

    def script(self) -> str:
        return server()


class RegistryDownCached(RegistryDown):
    """The pool has grown since the workload came, and its new nodes lack the image."""

    name = "registry-down-cached"
    policy = "IfNotPresent"

    def deploy(self, trial: Trial) -> None:
        super().deploy(trial)
        for node in trial.nodes:
            node.label(self.pool(trial))

    def strike(self, trial: Trial) -> None:
        trial.registry.down = True
        trial.crash(CRASH_IN_A_ROW)


class RegistryDownAlways(RegistryDown):
    """Every start asks the registry, so a third crash is possible only if the outage begins just before it."""

    name = "registry-down-always"
    policy = "Always"
    window = 180
    OUTAGE = 45

    def script(self) -> str:
        return server(crashes=2)

    def strike(self, trial: Trial) -> None:
        trial.crash(CRASH_IN_A_ROW)
        wait_for(lambda: trial.victim_ended() or trial.victim_restarts() == 2 and trial.victim.ready(),
                 "the third run", interval=0.5)
        trial.registry.down = True
        if not trial.victim_ended():
            trial.crash(CRASH_ONCE, trial.victim)
        time.sleep(self.OUTAGE)
        trial.registry.down = False


class FullCluster(Incident):
    """Each node has one seat, a resource that only this copy asks for, and other pods wait for one."""

    name = "full-cluster"
    is_short = True

    def deploy(self, trial: Trial) -> None:
        seat = {f"example.com/{trial.namespace}": "1"}
        for node in trial.nodes:
            node.api.patch(f"{node.object.path}/status", {"status": {"capacity": seat, "allocatable": seat}})
        seated = {"resources": {"limits": seat}}
        trial.serve(web(app=seated))
        for pod in trial.place.create(deployment("queued", replicas=2, app=seated)).wait_pods(2):
            wait_for(lambda: pod.condition("PodScheduled", reason="Unschedulable"), f"{pod} to find no room")


class Drain(Incident):
    """While a replica on another node crashes, the budget holds the drain up."""

    name = "drain"
    terms = Terms(restarts=3, hoped="drained", lateness=10)  # kubectl tries again every 5 s
    turn = Turn.LAST
    window = 120

    def deploy(self, trial: Trial) -> None:
        trial.serve(web(labels={"copy": trial.namespace}))
        trial.evicted = trial.pod_on(trial.nodes[1])

    def disturb(self, cluster: Cluster) -> None:
        cluster.nodes[1].cordon()

    def strike(self, trial: Trial) -> None:
        trial.crash(CRASH_IN_A_ROW, trial.pod_on(trial.nodes[0]))
        wait_for(lambda: len(trial.meter.addresses) < REPLICAS, "the crash to show")
        trial.place.kubectl("drain", trial.nodes[1].name, f"--pod-selector=copy={trial.namespace}",
                            "--delete-emptydir-data", f"--timeout={self.window - 15}s", check=False)

    def conclusion(self, trial: Trial) -> str:
        if not trial.nodes[1].cordoned():
            return "uncordoned"
        return "drained" if trial.evicted.gone() else "draining"


class TaintedDaemonSet(Incident):
    name = "tainted-daemonset"
    turn = Turn.LAST
    is_short = True

    def deploy(self, trial: Trial) -> None:
        trial.serve(web(kind=daemonset))

    def disturb(self, cluster: Cluster) -> None:
        cluster.nodes[2].taint("example.com/reserved", "NoSchedule")

    def strike(self, trial: Trial) -> None:
        trial.crash(CRASH_IN_A_ROW, trial.pod_on(trial.nodes[2]))

    def conclusion(self, trial: Trial) -> str:
        status = trial.meter.controller["status"]
        return f"{status['numberReady'] + status['numberMisscheduled']}/{trial.meter.wanted} placed"


class Quorum(Incident):
    """A member is ready while it reaches another. One that has lost its data needs a minute to copy it back."""

    name = "quorum"
    MEMBER = f"""
hostname -i >/shared/$HOSTNAME.ip
if [ -e /shared/formed ] && [ ! -e /data/copy ]; then pause 60; fi; touch /data/copy
mkdir -p /tmp/www/cgi-bin; cat >/tmp/www/cgi-bin/quorum <<'END'
#!/bin/sh
for peer in $(cat /shared/*.ip | grep -vxF "$(hostname -i)"); do
  if timeout 1 wget -qO /dev/null "http://$peer:{PORT}/"; then printf 'Content-Type: text/plain\\r\\n\\r\\n'; exit; fi
done
printf 'HTTP/1.0 503 No quorum\\r\\n\\r\\n'
END
chmod +x /tmp/www/cgi-bin/quorum
"""

    def deploy(self, trial: Trial) -> None:
        patient = {**probe(10), "initialDelaySeconds": 90}
        trial.serve(web(server(self.MEMBER), kind=statefulset,
                        app={"readinessProbe": probe(3, "/cgi-bin/quorum"), "livenessProbe": patient}))
        tell(trial.place, "formed")


class Job(Incident):
    """The sidecar crashes while the worker works. Like many, the worker exits with 0 when it is told to stop."""

    name = "job"
    terms = Terms(restarts=3, hoped="Complete, work done")
    is_short = True
    has_service = False
    # Its last step needs the sidecar to be back.
    WORKER = (f"trap 'exit 0' TERM; until [ -e /data/crashes ] && wget -qO /dev/null http://127.0.0.1:{PORT}/ &&"
              ' [ "$(cat /data/crashes)" = 0 ]; do sleep 1 & wait $!; done; sleep 5 & wait $!; touch /shared/done')

    def deploy(self, trial: Trial) -> None:
        sidecar = container("app", server(), restartPolicy="Always", startupProbe=probe(3),
                            volumeMounts=[mount("data")])
        trial.launch(job(NAME, self.WORKER, app={"name": "worker", "volumeMounts": [mount("data")]},
                         initContainers=[sidecar], volumes=[{"name": "data", "emptyDir": {}}],
                         terminationGracePeriodSeconds=30))
        trial.victim, = trial.workload.wait_pods(ready=True)

    def strike(self, trial: Trial) -> None:
        trial.victim.kill("app", CRASH_IN_A_ROW)

    def settled(self, trial: Trial) -> bool:
        return self.conclusion(trial) != "running"

    def conclusion(self, trial: Trial) -> str:
        for result in {"Complete", "Failed"} & conditions(trial).keys():
            return f"{result}, work {'done' if trial.place.exists(shared_path(trial.place, 'done')) else 'undone'}"
        return "running"


HAZARDS = [OneCrash(), BadRelease("release-crashes-at-once", server('fatal "a setting is missing"')),
           BadRelease("release-crashes-later", server(serving='pause 15; fatal "a null pointer"')),
           DependencyDown(), SlowStart(), CleanExits(),
           LateReplica("late-replica-works", "timeout 70 sh -c 'while :; do :; done'"),
           LateReplica("late-replica-resumes", "echo >>/data/steps; [ $(wc -l </data/steps) -gt 3 ] || exit 1", 3),
           PrunedConfigMap(), OverQuota(), RegistryDownAlways(), RegistryDownCached(), FullCluster(),
           Drain(), TaintedDaemonSet(), Quorum(), Job()]
