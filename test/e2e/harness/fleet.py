"""For tests and benchmarks across nodes: the shared records, and workloads that are spread over the nodes."""

import json
from concurrent.futures import ThreadPoolExecutor

from .manifests import IDLE, statefulset
from .recovery import evicted_uid, is_dry_run, launch, seconds, shared_lines, start, status_of
from .waiting import wait_for

MANIFEST = "packaging/shared-state.yaml"
RECORDS = "/api/v1/namespaces/podmend/configmaps"
# A place whose node died or was cut off holds the next one up for 80 s, and the others look again only later.
SPACED_TIMEOUT = 360
NO_LOCAL_LIMIT = "[Agent]\nDeleteLimit=off\n"
RESTART_GROUP = f"{NO_LOCAL_LIMIT}[Policy]\nGroupBy=app\nRecovery=RestartGroup\n"


def on_all(cluster, function, *arguments):
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda node: function(node, *arguments), cluster.nodes))


def start_all(cluster, configuration):
    on_all(cluster, start, configuration)


def spread(name):
    """Fields of a pod's spec: as many of the workload's pods on each node."""
    return {"topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "kubernetes.io/hostname",
                                           "whenUnsatisfiable": "DoNotSchedule",
                                           "labelSelector": {"matchLabels": {"app": name}}}]}


def group(name, script=IDLE, size=6, **options):
    """Each start of a member is noted in /shared, and in its emptyDir."""
    note = "echo start >>/shared/$HOSTNAME; echo start >>/scratch/starts"
    app = {"volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}], **options.pop("app", {})}
    return statefulset(name, f"{note}; {script}", replicas=size, volumes=[{"name": "scratch", "emptyDir": {}}],
                       app=app, **spread(name), **options)


def run_group(place, manifest):
    """The members by ordinal, once they run. `place` is a node or a cluster."""
    pods = launch(place, manifest).wait_pods(manifest["spec"]["replicas"], ready=True)
    return sorted(pods, key=lambda member: member.name)


def noted(member, word="start"):
    return shared_lines(member.node, member.name).count(word)


def wait_noted(members, count, word="start"):
    __tracebackhide__ = True
    wait_for(lambda: all(noted(member, word) >= count for member in members), f"{word} {count} of each member")


def records(place):
    """By name."""
    return {item["metadata"]["name"]: json.loads(item["data"]["record"])
            for item in place.api.list(RECORDS) if "record" in item["data"]}


def journal(cluster, event, **fields):
    """Of all nodes, oldest first."""
    return sorted((entry for node in cluster.nodes for entry in node.podmend.journal(PODMEND_EVENT=event, **fields)),
                  key=seconds)


def accepted(place):
    """The first accepted eviction of each pod, from any node, oldest first."""
    def has_ended_its_pod(request):
        alive = {each.uid for each in place.pods(namespace=request["namespace"])}
        return evicted_uid(request) not in alive

    # If podmend dies before the reply, the server may carry the eviction out and yet audits it as 504.
    answered, unanswered = (place.audit(verb="create", subresource="eviction", code=code) for code in (201, 504))
    first = {}
    for request in [*sorted(answered, key=seconds), *filter(has_ended_its_pod, unanswered)]:
        if not is_dry_run(request):
            first.setdefault(evicted_uid(request), request)
    return sorted(first.values(), key=seconds)


def block_of(pod):
    """What its node's `podmend status` says that its next action waits for."""
    return next((step["blocked"] for step in status_of(pod).get("next", []) if step["blocked"]), None)


def wait_all_blocked(workload, count, block):
    __tracebackhide__ = True
    wait_for(lambda: [block_of(pod) for pod in workload.pods()] == [block] * count,
             f"{count} pods of {workload} to be blocked by {block}", SPACED_TIMEOUT, interval=1)


def wait_at_rest(members):
    """They are healthy, and no node has anything left to do for them."""
    __tracebackhide__ = True
    for member in members:
        wait_for(lambda: {"state": "Healthy", "next": []}.items() <= status_of(member).items(),
                 f"{member} to be at rest", interval=0.5)


def doctor_on_shared_state(node):
    report = json.loads(node.podmend.cli("doctor", "--json", check=False).stdout)
    return next((check for check in report["checks"] if check["name"] == "shared-state"), None)
