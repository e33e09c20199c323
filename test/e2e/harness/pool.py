"""Pooled pods, their tenants, and the release protocol."""

import uuid

from .manifests import container, pod as pod_manifest
from .waiting import wait_for

RELEASE = "podmend.io/release"
RELEASED = "podmend.io/released"
RECYCLED = "podmend.io/Recycled"

POOL_POLICY = """
    [Policy]
    AllowAnnotations=yes
    OnRelease=Restart
    DeleteOwners=ReplicaSet StatefulSet none
"""

# Wherever a container of pooled() can write.
PLACES = "/tmp /dev/shm /disk /memory /sub-disk /sub-memory"
MOUNTS = [{"name": "disk", "mountPath": "/disk"}, {"name": "memory", "mountPath": "/memory"},
          {"name": "disk", "mountPath": "/sub-disk", "subPath": "sub/path"},
          {"name": "memory", "mountPath": "/sub-memory", "subPath": "sub"}]

HOST_VOLUME = {"name": "host", "hostPath": {"path": "/var/tmp/pool-host", "type": "DirectoryOrCreate"}}
KEPT_VOLUME = {"name": "kept", "emptyDir": {}}
# An init container that, from its second run on, waits for a file.
SLOW_RETURN = "[ ! -e /kept/ran ] || until [ -e /kept/go ]; do sleep 0.2; done; touch /kept/ran"


def pooled(volumes=(), init=None, sidecar=False, app=None, **options):
    """Options for pod() or a workload. Each of the further `volumes` is mounted at /NAME; `init` is a script."""
    mounts = MOUNTS + [{"name": volume["name"], "mountPath": f"/{volume['name']}"} for volume in volumes]
    before = [container("init", init, volumeMounts=mounts)] if init else []
    if sidecar:
        before.append(container("sidecar", "exec sleep 9999", restartPolicy="Always", volumeMounts=mounts))
    return {"app": {"volumeMounts": mounts, **(app or {})}, "initContainers": before,
            "readinessGates": [{"conditionType": RECYCLED}], "automountServiceAccountToken": False,
            "volumes": [{"name": "disk", "emptyDir": {}}, {"name": "memory", "emptyDir": {"medium": "Memory"}},
                        *volumes], **options}


def ready_pods(node, **specs):
    pods = [node.create(pod_manifest(name, **options)) for name, options in specs.items()]
    return [each.wait_ready() for each in pods]


def disk_of(pod, volume="disk"):
    return f"/var/lib/kubelet/pods/{pod.uid}/volumes/kubernetes.io~empty-dir/{volume}"


def answers(pod):
    """The tokens that podmend has ever sent as this pod's answer."""
    annotations = (request.get("requestObject", {}).get("metadata", {}).get("annotations", {})
                   for request in pod.node.audit(verb="patch", name=pod.name))
    return [each[RELEASED] for each in annotations if each.get(RELEASED)]


def wait_recycled(pod, status, reason):
    """Waits for the condition, and returns its message."""
    return wait_for(lambda: pod.condition(RECYCLED, status=status, reason=reason),
                    f"{pod} to be {status}, {reason}")["message"]


def in_background(pod, script, container=None):
    """Leaves the script running in the container, deaf to SIGTERM."""
    pod.exec(f"(trap '' TERM HUP; {script}) </dev/null >/dev/null 2>&1 &", container)


def litter(pod, container=None, busy=False):
    """Leaves files and a process, all with "secret" in their names. A busy tenant never stops writing."""
    write = f"for place in {PLACES}; do echo secret >$place/secret-$((n += 1, n % 50)); done"
    pod.exec(f"{write}; echo secret >>/etc/hosts", container)
    in_background(pod, f"while :; do {write}; {'' if busy else 'sleep 1;'} done", container)


def traces(pod, container=None):
    """What a new tenant can find of litter()."""
    return pod.exec(f"find {PLACES} -name 'secre[t]*'; grep -ls 'secre[t]' /etc/hosts /proc/[0-9]*/cmdline; true",
                    container).stdout.split()


def release(pod, more=None):
    """Returns the token. `more` annotations are set in the same patch."""
    token = uuid.uuid4().hex
    pod.annotate({RELEASE: token, **(more or {})})
    return token


def outcome(pod, token):
    """"deleted", the reason of the condition that came with the answer, or None while the release is pending."""
    data = pod.find()
    if not data or "deletionTimestamp" in data["metadata"]:
        return "deleted"
    if data["metadata"].get("annotations", {}).get(RELEASED) != token:
        return None
    condition, = (each for each in data["status"]["conditions"] if each["type"] == RECYCLED)
    assert (condition["status"] == "True") == (condition["reason"] != "NotCleaned"), condition
    return condition["reason"]


def wait_outcome(pod, token, **pace):
    return wait_for(lambda: outcome(pod, token), f"the release of {pod} to end", **pace)
