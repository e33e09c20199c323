"""For the tests of recovery: containers that fail to a plan, and what podmend said and did about them."""

import datetime
import re
from typing import Any

from .manifests import IDLE, deployment
from .node import Node
from .objects import Pod, Workload
from .rig import REPOSITORY
from .waiting import wait_for

Json = dict[str, Any]

HEALTHY = "podmend.io/ContainerHealthy"
ANNOTATIONS_RULE = "[Agent]\nDeleteLimit=off\n[Policy]\nAllowAnnotations=yes\n"
CRASH = "exit 1"
# Container fields. A pod that is never ready never recovers, so what is held against it does not lapse.
NEVER_READY = {"readinessProbe": {"tcpSocket": {"port": 1}, "periodSeconds": 60}}


def policy(**settings: str) -> dict[str, str]:
    """As annotations: policy(failure_limit="3/1min")."""
    return {f"podmend.io/{key.replace('_', '-')}": value for key, value in settings.items()}


def recipe(title: str) -> str:
    """The first configuration under that heading of the manual's page on policies."""
    section = (REPOSITORY / "docs/policy.md").read_text().split(f"\n## {title}")[1]
    return re.findall(r"(?s)```ini\n(.*?)```", section)[0]


def runs(*scripts: str, log: str = "$HOSTNAME") -> str:
    """A script whose Nth start runs the Nth of these, and the last from then on. It adds a line to /shared/LOG.

    By default each pod counts for itself; with a fixed LOG, a pod's replacement carries on.
    """
    cases = "".join(f"{number}) {script};; " for number, script in enumerate(scripts[:-1], 1))
    return f"echo start >>/shared/{log}; case $(grep -c start /shared/{log}) in {cases}*) {scripts[-1]};; esac"


def crash_once(name: str) -> str:
    """For the workload of that name: its first container crashes, and all later ones are well."""
    return runs(CRASH, IDLE, log=name)


def shared_path(node: Node, name: str = "") -> str:
    """In a cluster it is one folder for all nodes, so that a pod's replacement carries on wherever it runs."""
    return f"{'/rig/shared' if len(node.peers) > 1 else '/var/tmp'}/{node.namespace}/{name}"


def shared_lines(node: Node, name: str) -> list[str]:
    path = shared_path(node, name)
    return node.read(path).splitlines() if node.exists(path) else []


def until_told(name: str) -> str:
    """A script that waits for tell(NAME)."""
    return f"until [ -e /shared/{name} ]; do sleep 0.2; done"


def tell(node: Node, *names: str) -> None:
    for name in names:
        node.write(shared_path(node, name), "")


def wait_line(node: Node, name: str, line: str, count: int = 1) -> None:
    __tracebackhide__ = True
    wait_for(lambda: shared_lines(node, name).count(line) >= count, f"line {count} of {line!r} in {name}")


def probed(script: str, kind: str = "readinessProbe") -> Json:
    """Container fields: a probe that follows the script at once."""
    return {kind: {"exec": {"command": ["sh", "-c", script]}, "periodSeconds": 1, "timeoutSeconds": 60,
                   "failureThreshold": 1}}


def shell_hook(script: str, when: str = "preStop") -> Json:
    """Container fields."""
    return {"lifecycle": {when: {"exec": {"command": ["sh", "-c", script]}}}}


def on_term(script: str) -> str:
    """A script that idles, and runs this one, which has no single quote, on SIGTERM."""
    return f"trap '{script}' TERM; sleep 2147483647 & wait"


def sharing(node: Node, manifest: Json) -> Json:
    """Gives each container the test's folder on the node as /shared."""
    spec = manifest["spec"].get("template", manifest)["spec"]
    volume = {"name": "shared", "hostPath": {"path": shared_path(node), "type": "DirectoryOrCreate"}}
    spec["volumes"] = [*spec.get("volumes", []), volume]
    for each in spec["containers"] + spec.get("initContainers", []):
        each["volumeMounts"] = [*each.get("volumeMounts", []), {"name": "shared", "mountPath": "/shared"}]
    return manifest


def launch(node: Node, manifest: Json) -> Any:
    return node.create(sharing(node, manifest))


def start(node: Node, configuration: str = ANNOTATIONS_RULE) -> None:
    """Starts or restarts podmend, and waits until it sees the node."""
    before = len(node.podmend.journal(PODMEND_EVENT="Started"))
    node.podmend.configure(configuration).restart()
    node.podmend.wait_journal(before + 1, PODMEND_EVENT="Started")


def kill(node: Node) -> None:
    """Kills podmend, and waits until it sees the node again."""
    before = len(node.podmend.journal(PODMEND_EVENT="Started"))
    node.podmend.kill().wait_journal(before + 1, PODMEND_EVENT="Started")


def let_view(node: Node, user: str) -> None:
    """The rules that the built-in role `view` is aggregated from."""
    node.create({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": {"name": user},
                 "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole",
                             "name": "system:aggregate-to-view"},
                 "subjects": [{"kind": "User", "name": user}]})


def first_pod(workload: Workload) -> Pod:
    """Its first pod, even one that podmend has deleted before this test could look."""
    def created() -> list[Json]:
        entries = [{**entry, "node": node.name} for node in workload.node.peers.values()
                   for entry in node.podmend.log.entries()
                   if entry.get("POD_NAMESPACE") == workload.namespace
                   and entry.get("POD_NAME", "").startswith(f"{workload.name}-")]
        return sorted(entries, key=seconds)

    pods = wait_for(lambda: workload.pods() or created(), f"a pod of {workload}")
    if not (entries := created()):
        return pods[0]
    metadata = {"name": entries[0]["POD_NAME"], "namespace": workload.namespace, "uid": entries[0]["POD_UID"]}
    spec = {**workload.get()["spec"]["template"]["spec"], "nodeName": entries[0]["node"]}
    return Pod(workload.node, {"metadata": metadata, "spec": spec})


def said(pod: Pod, event: str, **fields: Any) -> list[Json]:
    return pod.node.podmend.journal(POD_UID=pod.uid, PODMEND_EVENT=event, **fields)


def wait_said(pod: Pod, event: str, count: int = 1, **fields: Any) -> Json:
    __tracebackhide__ = True
    return pod.node.podmend.wait_journal(count, POD_UID=pod.uid, PODMEND_EVENT=event, **fields)


def status_of(pod: Pod) -> Json:
    """Its row in `podmend status --json`, or nothing."""
    return next((row for row in pod.node.podmend.status()["pods"] if row["uid"] == pod.uid), {})


def wait_state(states: str, *pods: Pod) -> None:
    """Waits until `podmend status` has given each pod one of these states, which spaces separate."""
    __tracebackhide__ = True
    for pod in pods:
        wait_for(lambda: status_of(pod).get("state") in states.split(), f"{pod} to be {states}", interval=0.3)


def wait_seen_ready(*pods: Pod) -> None:
    __tracebackhide__ = True
    wait_state("Settling Healthy", *pods)


def wait_witness(node: Node, name: str = "witness") -> Pod:
    """Under Recovery=Delete: a pod that crashes now is deleted, so podmend has dealt with what came before."""
    witness = first_pod(launch(node, deployment(name, crash_once(name), app=NEVER_READY)))
    wait_evicted(witness)
    return witness


def wait_kept(pod: Pod, block: str, **fields: Any) -> Json:
    """As wait_blocked(), but fails as soon as the pod is deleted."""
    __tracebackhide__ = True
    wait_for(lambda: said(pod, "ActionBlocked", PODMEND_REASON=block, **fields) or not pod.alive(),
             f"the deletion of {pod} to be blocked by {block}", interval=0.3)
    assert pod.alive(), f"{pod} was deleted"
    return wait_blocked(pod, block, **fields)


def waiting_reason(pod: Pod, name: str | None = None) -> str | None:
    return pod.container_status(name).get("state", {}).get("waiting", {}).get("reason")


def wait_blocked(pod: Pod, block: str, **fields: Any) -> Json:
    __tracebackhide__ = True
    return wait_said(pod, "ActionBlocked", PODMEND_REASON=block, **fields)


def wait_health(pod: Pod, status: str, reason: str) -> Json:
    __tracebackhide__ = True
    return wait_for(lambda: pod.condition(HEALTHY, status=status, reason=reason), f"{pod} to be {status}, {reason}")


def wait_restarts(pod: Pod, count: int, name: str | None = None) -> None:
    __tracebackhide__ = True
    wait_for(lambda: pod.restart_count(name) >= count and pod.running(name), f"{pod} to run after restart {count}")


def request_restart(pod: Pod, token: str = "1", **more: str) -> None:
    pod.annotate(policy(restart=token, **more))


def answer(pod: Pod) -> str | None:
    return pod.annotations().get("podmend.io/restarted")


def wait_answer(pod: Pod, token: str = "1") -> None:
    __tracebackhide__ = True
    wait_for(lambda: answer(pod) == token, f"{pod} to have the answer {token}")


def evictions(node: Node, **fields: Any) -> list[Json]:
    """podmend's requests, accepted or not, oldest first."""
    return sorted(node.audit(verb="create", subresource="eviction", **fields), key=seconds)


def evicted_uid(request: Json) -> str:
    return request["requestObject"]["deleteOptions"]["preconditions"]["uid"]


def is_dry_run(request: Json) -> bool:
    return "dryRun" in request["requestURI"] or "dryRun" in request["requestObject"]["deleteOptions"]


def accepted_evictions(node: Node) -> list[Json]:
    return [request for request in evictions(node, code=201) if not is_dry_run(request)]


def evicted(node: Node) -> list[str]:
    """The UIDs of the accepted evictions, oldest first."""
    return [evicted_uid(request) for request in accepted_evictions(node)]


def wait_evicted(pod: Pod) -> Json:
    __tracebackhide__ = True
    return wait_for(lambda: [request for request in accepted_evictions(pod.node) if evicted_uid(request) == pod.uid],
                    f"{pod} to be evicted")[0]


def seconds(record: Json | str) -> float:
    """The time of a journal entry, of an audited request or of a Kubernetes timestamp. None is podmend's own."""
    if isinstance(record, str):
        return datetime.datetime.fromisoformat(record).timestamp()
    if "__REALTIME_TIMESTAMP" in record:
        return int(record["__REALTIME_TIMESTAMP"]) / 1e6
    return seconds(record["requestReceivedTimestamp"])


def spare_oom_survivors(node: Node) -> None:
    """On cgroup v2 the kubelet has the kernel kill a whole container at once, unless it is told otherwise."""
    if node.exists("/sys/fs/cgroup/cgroup.controllers"):
        node.configure_kubelet(singleProcessOOMKill=True)
