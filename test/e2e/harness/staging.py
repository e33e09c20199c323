"""Pods that die of a known cause. Their programs, in staged/, take a list of steps."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .deaths import main_pid, on_v2
from .manifests import pod as pod_manifest
from .node import Node
from .objects import Pod
from .recovery import Json, launch, said, shared_path
from .training import BORROWED
from .waiting import wait_for

PATIENCE = 900  # the VM's processor may be emulated
PIDS_LIMIT = 64
SOURCES = Path(__file__).with_name("staged")
JDK = Path("/usr/lib/jvm/default-java")
PROGRAMS = {
    "c": ["/shared/staged"],
    "python": ["/usr/bin/python3", "-IS", "/shared/staged.py"],
    # As is common, the heap may grow beyond the container's limit.
    "java": [f"{JDK}/bin/java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xmx1g", "-Xmn8m", "-cp", "/shared",
             "Staged"],
}
STOP_CONTAINER = r"""
import subprocess, sys
request = b"\n@" + sys.argv[1].encode() + bytes([16, int(sys.argv[2])])
subprocess.run(["curl", "-fsS", "--http2-prior-knowledge", "--unix-socket", "/run/containerd/containerd.sock",
                "-H", "content-type: application/grpc", "-H", "te: trailers", "--data-binary", "@-", "-o", "/dev/null",
                "http://localhost/runtime.v1.RuntimeService/StopContainer"],
               input=bytes([0, 0, 0, 0, len(request)]) + request, check=True)
"""


def install_staged(node: Node, java: bool = False) -> None:
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run(["cc", "-O1", "-D_GNU_SOURCE", "-static", "-pthread", "-s", "-o", f"{directory}/staged",
                        SOURCES / "staged.c"], check=True)
        shutil.copy(SOURCES / "staged.py", directory)
        shutil.copy("/usr/bin/tini-static", f"{directory}/tini")
        if java:
            assert JDK.exists(), "a JDK is missing; run test/setup java"
            subprocess.run([JDK / "bin/javac", "-d", directory, SOURCES / "Staged.java"], check=True)
        for file in Path(directory).iterdir():
            node.write(shared_path(node, file.name), file.read_bytes(), 0o755)


def http_probe(kind: str = "livenessProbe", **fields: int) -> Json:
    return {kind: {"httpGet": {"port": 8080}, "periodSeconds": 2, "timeoutSeconds": 3, "failureThreshold": 3, **fields}}


# However slowly it starts, the other probes wait for it.
STARTED = http_probe("startupProbe", failureThreshold=PATIENCE)
PROBED = {**STARTED, **http_probe()}


def stop_through_cri(target: Pod, grace: int = 2) -> None:
    """As `crictl stop` does."""
    target.node.run("python3", "-ISc", STOP_CONTAINER, target.container_id(), str(grace))


def disk_path(node: Node, name: str) -> str:
    """On a real disk, which the rest of a test node is not."""
    return f"/rig/staged/{node.namespace}/{name}"


def go(target: Pod, name: str | None = None) -> None:
    """Ends the step `await`. A workload's pod needs the name that options() was given."""
    target.node.write(f"{disk_path(target.node, name or target.name)}/go", "")


def go_once_sampled(target: Pod, name: str | None = None) -> None:
    """A line counts as flat from podmend's first sample, which on a slow node comes long after the start."""
    def seconds_sampled() -> int:
        result = target.node.podmend.cli("explain", "--json", f"{target.namespace}/{target.name}", check=False)
        containers = json.loads(result.stdout)["containers"] if result.returncode == 0 else []
        return max((each["memoryHistory"]["seconds"] for each in containers if each["memoryHistory"]), default=0)

    wait_for(lambda: seconds_sampled() >= 20, f"20 s of the memory of {target}", PATIENCE, interval=2)
    go(target, name)


def slow_down_disk(target: Pod) -> None:
    """Gives the container a file of 1 MiB, and 40 KiB a second to read it with."""
    node, folder = target.node, disk_path(target.node, target.name)
    disk = node.sh('cd "$1"; head -c 1048576 /dev/urandom >file; sync file; '
                   'cd -P /sys/dev/block/$(stat -c %Hd:%Ld "$1");'
                   "[ ! -e partition ] || cd ..; cat dev", folder)
    if on_v2(node):
        node.systemctl("set-property", "--runtime", f"cri-containerd-{target.container_id()}.scope",
                       f"IOReadBandwidthMax=/dev/block/{disk} 40K")
    else:
        node.sh('echo "$1 40960" >/sys/fs/cgroup/blkio$(grep blkio /proc/$2/cgroup | cut -d: -f3)'
                "/blkio.throttle.read_bps_device", disk, str(main_pid(target)))
    go(target)


@dataclass
class Death:
    """`word` is the right diagnosis, or None. `then` is what the test does to the pod once it is ready."""

    word: str | None
    steps: str
    program: str = "c"
    memory: int | None = 64  # MiB
    cpu: str | None = None
    app: Json = field(default_factory=dict)
    spec: Json = field(default_factory=dict)
    then: Callable[[Pod], None] | None = None

    def options(self, node: Node, name: str) -> dict[str, Any]:
        """For pod() or a workload."""
        paths = {"/disk": disk_path(node, name), **({} if self.program == "c" else BORROWED)}
        names = {inside: f"node{inside.replace('/', '-')}" for inside in paths}
        limits = {key: value for key, value in (("memory", self.memory and f"{self.memory}Mi"), ("cpu", self.cpu))
                  if value}
        mounts = [{"name": names[inside], "mountPath": inside, "readOnly": inside != "/disk"} for inside in paths]
        volumes = [{"name": names[inside], "hostPath": {"path": path, "type": "DirectoryOrCreate"}}
                   for inside, path in paths.items()]
        app = {"command": [*PROGRAMS[self.program], *self.steps.split()],
               "resources": {"limits": limits, "requests": {"cpu": "10m"}}, **self.app,
               "volumeMounts": mounts + self.app.get("volumeMounts", [])}
        return {"app": app, "terminationGracePeriodSeconds": 2, **self.spec,
                "volumes": volumes + self.spec.get("volumes", [])}

    def start(self, node: Node, name: str, restart_policy: str = "Never") -> Pod:
        target = launch(node, pod_manifest(name, restartPolicy=restart_policy, **self.options(node, name)))
        if self.then:
            self.then(target.wait_ready(PATIENCE))
        return target


def wait_end(target: Pod) -> Json:
    """podmend's first entry for an end of the container."""
    def ends() -> list[Json]:
        return [entry for entry in target.node.podmend.log.entries() if entry.get("POD_UID") == target.uid
                and entry.get("PODMEND_EVENT") in ("ContainerFailed", "ContainerStopped")]

    return wait_for(ends, f"the end of {target} to be reported", PATIENCE, interval=0.5)[0]


def words_said(target: Pod) -> set[str]:
    return {entry["PODMEND_DIAGNOSIS"] for event in ("ContainerFailed", "ContainerStopped", "OOMKilled")
            for entry in said(target, event) if "PODMEND_DIAGNOSIS" in entry}
