"""Ways to make a container die."""

import subprocess
import tempfile
from pathlib import Path

from .node import Node
from .objects import Pod
from .recovery import shared_path


def install_threads(node: Node) -> None:
    """Builds threads.c, which the pods of launch() then have as /shared/threads."""
    with tempfile.TemporaryDirectory() as directory:
        program = Path(directory, "threads")
        subprocess.run(["cc", "-O1", "-static", "-pthread", "-s", "-o", program, Path(__file__).with_name("threads.c")],
                       check=True)
        node.write(shared_path(node, "threads"), program.read_bytes(), 0o755)


def threads(mode: str) -> str:
    """A script that becomes that program."""
    return f"ulimit -c 0; exec /shared/threads {mode}"


def main_pid(pod: Pod) -> int:
    return int(pod.node.read(f"/run/containerd/io.containerd.runtime.v2.task/k8s.io/{pod.container_id()}/init.pid"))


def on_v2(node: Node) -> bool:
    return node.exists("/sys/fs/cgroup/cgroup.controllers")


def cap_best_effort_pods(node: Node, headroom: int | None) -> None:
    """Limits the cgroup that they share to what it uses now and so many bytes more; None lifts the limit."""
    if on_v2(node):
        path = node.sh("find /sys/fs/cgroup -name besteffort -o -name '*kubepods-besteffort.slice'")
        usage, limit, unlimited = "memory.current", "memory.max", "max"
    else:
        path = node.sh("find /sys/fs/cgroup/memory/ -name besteffort")
        usage, limit, unlimited = "memory.usage_in_bytes", "memory.limit_in_bytes", "-1"

    value = headroom and int(node.read(f"{path}/{usage}")) + headroom
    if path.endswith(".slice"):
        node.systemctl("set-property", "--runtime", path.rpartition("/")[2], f"MemoryMax={value or 'infinity'}")
    else:
        node.sh('echo "$1" >"$2"', str(value or unlimited), f"{path}/{limit}")
