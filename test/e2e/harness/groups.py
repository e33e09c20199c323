"""Groups whose members need each other, and which tell by themselves whether they have formed as one."""

import json

from .fleet import MANIFEST, RECORDS, journal, spread, start_all, wait_at_rest
from .manifests import statefulset
from .recovery import launch, shared_lines
from .waiting import TIMEOUT, wait_for

GENERATION = "podmend.io/generation"

# What a member does when it loses the run `$peer`.
HANG = ":"
EXIT = "kill -USR1 1"

READY_PROBE = {"readinessProbe": {"tcpSocket": {"port": 7000}, "periodSeconds": 1, "timeoutSeconds": 10}}
BE_READY = "nc -ll -p 7000 -e true &"

# Each run has a name of its own, and holds a FIFO open under it. To read that FIFO is to have a session with the run:
# opening it succeeds only while the run lives, and reading ends when it dies. A run is ready once it has met a whole
# group, and never looks for peers again. SIGUSR2 makes it exit with 7.
MEMBER = """
run=$HOSTNAME.$(cut -c1-8 /proc/sys/kernel/random/uuid); runs=/shared/{name}.runs
note() {{ echo "$@" >>/shared/{name}.log; }}
trap 'exit 3' USR1; trap 'exit 7' USR2; trap '{on_term}; note stop $run; exit 0' TERM
note start $run; {first}
mkdir -p $runs /tmp/tried /tmp/met; rm -f $runs/$HOSTNAME.*; mkfifo $runs/$run; exec 3<>$runs/$run
while set -- /tmp/met/*; [ $# -lt {size} ]; do
  for fifo in $runs/*; do
    peer=${{fifo##*/}}; [ -e /tmp/tried/$peer ] && continue; : >/tmp/tried/$peer
    (exec <$fifo; : >/tmp/met/$peer; read nothing; {lost}) 2>/dev/null &
  done
  sleep 0.3
done
note met $run $(ls /tmp/met); {be_ready}
sleep 2147483647 & wait
"""


def member_script(name, size=3, lost=HANG, first=":", on_term=":"):
    """`first` runs before it looks for peers, and `on_term`, which has no single quote, on SIGTERM."""
    return MEMBER.format(name=name, size=size, lost=lost, first=first, on_term=on_term, be_ready=BE_READY)


class Group:
    """The pods with the label app=NAME, which run member_script(NAME, SIZE)."""

    def __init__(self, place, name, size=3, namespace=None):
        self.place, self.name, self.size, self.namespace = place, name, size, namespace
        self.workload = None

    @classmethod
    def launch(cls, place, name, size=3, lost=HANG, first=":", on_term=":", kind=statefulset, namespace=None,
               **options):
        """Spreads them over the nodes. Further options are those of the workload's builder."""
        options = {"replicas": size, "app": READY_PROBE, **spread(name), **options}
        manifest = kind(name, member_script(name, size, lost, first, on_term), **options)
        manifest["metadata"]["namespace"] = namespace
        group = cls(place, name, size, namespace)
        group.workload = launch(place, manifest)
        return group

    def __repr__(self):
        return f"<group {self.name}, whose log ends with {self.log()[-4 * self.size:]}>"

    def pods(self, ready=False):
        return sorted(self.place.pods(f"app={self.name}", self.namespace, ready), key=lambda each: each.name)

    def log(self):
        """Lines of words, from all members in the order in which they happened."""
        return [line.split() for line in shared_lines(next(iter(self.place.peers.values())), f"{self.name}.log")]

    def runs(self, member):
        """The names of the runs of this pod and its namesakes, oldest first."""
        return [run for word, run, *_ in self.log() if word == "start" and run.startswith(f"{member.name}.")]

    def met(self):
        """For each run that has met a whole group, the runs in it."""
        return {run: frozenset(peers) for word, run, *peers in self.log() if word == "met"}

    def formations(self):
        """The sets of runs that have all met each other, oldest first."""
        met = self.met()
        return [peers for peers in dict.fromkeys(met.values()) if all(met.get(run) == peers for run in peers)]

    def whole(self):
        """Its pods, if they are ready and their latest runs have all met each other."""
        pods = self.pods(ready=True)
        latest = {run for each in pods for run in self.runs(each)[-1:]}
        return len(pods) == self.size and latest in self.formations() and all(map(shows_latest_run, pods)) and pods

    def wait_whole(self, formations=1, timeout=TIMEOUT):
        """Waits until it is whole, and has formed at least that often. Returns its pods."""
        __tracebackhide__ = True
        try:
            return wait_for(lambda: len(self.formations()) >= formations and self.whole(),
                            f"formation {formations} of {self.name}", timeout, interval=0.3)
        except AssertionError as error:
            raise AssertionError(f"{error}: {self}") from None

    def wait_settled(self, formations=1, timeout=TIMEOUT):
        """Also waits until podmend has nothing left to do, and requires that it has formed just that often."""
        __tracebackhide__ = True
        pods = self.wait_whole(formations, timeout)
        wait_at_rest(pods)
        assert self.whole() == pods and len(self.formations()) == formations, self
        return pods

    def wait_replaced(self, old):
        """Returns the new pods, once they are whole for good: those that start beside an old one are restarted."""
        __tracebackhide__ = True
        wait_for(lambda: all(member.gone() for member in old), "all members to be deleted")
        wait_at_rest(self.wait_whole())
        return self.wait_whole()


def shows_latest_run(member):
    """Whether Pod.kill() would find its container: a pod's status lags behind a quick restart."""
    tasks = member.node.run("ctr", "-n", "k8s.io", "tasks", "list").stdout.splitlines()
    status = member.find() or {}
    ids = [each.get("containerID", "").partition("://")[2]
           for each in status.get("status", {}).get("containerStatuses", [])]
    return any(line.split()[::2] == [each, "RUNNING"] for line in tasks for each in ids)


def set_up(cluster, configuration):
    cluster.apply(MANIFEST)
    start_all(cluster, configuration)


def group_records(place):
    """By name."""
    return {item["metadata"]["name"]: json.loads(item["data"]["record"])
            for item in place.api.list(RECORDS) if item["metadata"]["name"].startswith("group.")}


def record(place):
    """Of the test's only group."""
    only, = group_records(place).values()
    return only


def counted(place):
    """The incidents of the test's only group that count towards FailureLimit=."""
    return len(record(place).get("restarts", []))


def phase(place):
    return record(place).get("phase", "running")


def incidents(cluster):
    return journal(cluster, "GroupIncident")


def openers(cluster):
    """For each incident, the name of the pod that has reported it."""
    return [entry["POD_NAME"] for entry in incidents(cluster)]


def generations(members):
    return {member.annotations().get(GENERATION) for member in members}


def identities(members):
    return [(member.uid, member.ip()) for member in members]


def explained(member):
    return json.loads(member.node.podmend.cli("explain", "--json", f"{member.namespace}/{member.name}").stdout)


def is_frozen(member):
    """Whether the cgroup of the whole pod is."""
    return "1" in member.node.sh(
        'find /sys/fs/cgroup "(" -path "*pod$1/freezer.self_freezing" -o -path "*pod$2.slice/cgroup.freeze" ")" '
        '-exec cat {} + 2>/dev/null || true', member.uid, member.uid.replace("-", "_")).split()
