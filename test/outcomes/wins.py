"""The incidents that podmend must win."""

from harness import Cluster, wait_for
from harness.fleet import on_all
from harness.holding import admits, label_for_kubelet
from harness.recovery import tell

from figures import Terms
from incident import TEN_MINUTES, Incident, Turn
from trial import Trial
from workloads import CRASH_ONCE, MARKER, REPLICAS, server, web


class Win(Incident):
    turn = Turn.LONG
    window = TEN_MINUTES


class BadState(Win):
    name = "bad-state"
    terms = Terms(must_win=True, restarts=3)
    is_short = True

    def deploy(self, trial: Trial) -> None:
        lock = 'mkdir /data/lock || fatal "the data is locked by a run that did not end well"'
        trial.serve(web(server(f"{lock}; trap 'rmdir /data/lock; exit 0' TERM")))

    def strike(self, trial: Trial) -> None:
        trial.crash(CRASH_ONCE, trial.pod_on(trial.nodes[0]))

    def settled(self, trial: Trial) -> bool:
        return trial.all_ready() if trial.victim_ended() else trial.victim_restarts() >= self.terms.restarts


class BadNode(Win):
    name = "bad-node"
    terms = Terms(must_win=True, restarts=3)

    def deploy(self, trial: Trial) -> None:
        cache = {"name": "cache", "hostPath": {"path": f"/var/cache/{trial.namespace}", "type": "DirectoryOrCreate"}}
        trial.serve(web(server('[ ! -e /cache/corrupt ] || fatal "the cache on this node is corrupt"'), volume=cache))

    def strike(self, trial: Trial) -> None:
        node = trial.nodes[2]
        node.write(f"/var/cache/{trial.namespace}/corrupt", "")
        trial.crash(CRASH_ONCE, trial.pod_on(node))


class Leak(Win):
    name = "leak"
    terms = Terms(must_win=True, restarts=REPLICAS, has_log=False)
    LIMIT = 48 << 20
    SECONDS_TO_LIMIT = 150

    def deploy(self, trial: Trial) -> None:
        # The main process leaks, so the OOM kill ends the container.
        leak = (f"block=$(head -c {self.LIMIT // self.SECONDS_TO_LIMIT} /dev/zero | tr '\\0' x); n=0\n"
                'while pause 1; do [ ! -e /shared/leaking ] || eval "kept$((n += 1))=\\$block"; done')
        trial.serve(web(server(serving=leak), memory=str(self.LIMIT)))

    def strike(self, trial: Trial) -> None:
        tell(trial.place, "leaking")


class HungStart(Win):
    name = "hung-start"
    terms = Terms(must_win=True)

    def deploy(self, trial: Trial) -> None:
        hang = f'if rm /shared/hang 2>/dev/null; then echo "{MARKER}: waiting for a lock"; pause 86400; fi'
        trial.serve(web(server(hang), liveness=False))

    def strike(self, trial: Trial) -> None:
        tell(trial.place, "hang")
        trial.scale(REPLICAS + 1)


class Relabel(Win):
    """The pool is renamed, and the workload is not changed to match. Then one node's kubelet restarts."""

    name = "relabel"
    terms = Terms(must_win=True, has_log=False)
    turn = Turn.FIRST
    is_short = True
    OLD, NEW = {"example.com/pool": "old"}, {"example.com/pool": "new"}

    def prepare(self, cluster: Cluster) -> None:
        on_all(cluster, label_for_kubelet, self.OLD)

    def deploy(self, trial: Trial) -> None:
        trial.serve(web(nodeSelector=self.OLD))
        trial.victim = trial.pod_on(trial.nodes[1])

    def disturb(self, cluster: Cluster) -> None:
        for node in cluster.nodes:
            node.label(self.NEW)
        node = cluster.nodes[1]
        node.service("kubelet").restart()
        # The kubelet judges pods in the order that it hears of them, so by now it has judged those that ran.
        wait_for(lambda: not admits(node, self.OLD) and admits(node, self.NEW) and not node.cordoned(),
                 "the kubelet to be back, with the new label", interval=1)

    def strike(self, trial: Trial) -> None:
        pass

    def settled(self, trial: Trial) -> bool:
        return len(trial.meter.addresses) < REPLICAS if trial.victim_ended() else trial.all_ready()


WINS = [BadState(), BadNode(), Leak(), HungStart(), Relabel()]
