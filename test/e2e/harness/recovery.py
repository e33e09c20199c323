"""For the tests of recovery: containers that fail to a plan, and what podmend said and did about them."""

import datetime
from typing import Any

from .manifests import IDLE
from .node import Node
from .objects import Pod, Workload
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
    return f"/var/tmp/{node.namespace}/{name}"


def shared_lines(node: Node, name: str) -> list[str]:
    path = shared_path(node, name)
    return node.read(path).splitlines() if node.exists(path) else []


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


def first_pod(workload: Workload) -> Pod:
    """Its first pod, even one that podmend has deleted before this test could look."""
    def created() -> list[Json]:
        return [entry for entry in workload.node.podmend.log.entries()
                if entry.get("POD_NAMESPACE") == workload.namespace
                and entry.get("POD_NAME", "").startswith(f"{workload.name}-")]

    pods = wait_for(lambda: workload.pods() or created(), f"a pod of {workload}")
    if not (entries := created()):
        return pods[0]
    metadata = {"name": entries[0]["POD_NAME"], "namespace": workload.namespace, "uid": entries[0]["POD_UID"]}
    return Pod(workload.node, {"metadata": metadata, "spec": workload.get()["spec"]["template"]["spec"]})


def said(pod: Pod, event: str, **fields: Any) -> list[Json]:
    return pod.node.podmend.journal(POD_UID=pod.uid, PODMEND_EVENT=event, **fields)


def wait_said(pod: Pod, event: str, count: int = 1, **fields: Any) -> Json:
    __tracebackhide__ = True
    return pod.node.podmend.wait_journal(count, POD_UID=pod.uid, PODMEND_EVENT=event, **fields)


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


def evicted(node: Node) -> list[str]:
    """The UIDs of the accepted evictions, oldest first."""
    return [evicted_uid(request) for request in evictions(node, code=201)]


def wait_evicted(pod: Pod) -> Json:
    __tracebackhide__ = True
    return wait_for(lambda: [request for request in evictions(pod.node, code=201) if evicted_uid(request) == pod.uid],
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
