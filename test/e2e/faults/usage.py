"""What a process on the node uses, and what podmend keeps on its disk."""

import json
from typing import Any

from harness import Node

STATE = "/var/lib/podmend"


def memory_kib(status: str) -> tuple[int, int]:
    """Resident and anonymous memory, from the text of /proc/PID/status."""
    fields = dict(line.split(":", 1) for line in status.splitlines())
    return int(fields["VmRSS"].split()[0]), int(fields["RssAnon"].split()[0])


def descriptors(node: Node, pid: int) -> int:
    """Those of the cgroups that exist come and go with the containers, and are left out."""
    return int(node.sh('find /proc/"$1"/fd -type l -printf "%l\\n" | while read -r path; do '
                       'case $path in /sys/fs/cgroup/*) ! [ -d "$path" ] || continue ;; esac; echo; done | wc -l',
                       str(pid)))


def state_files(node: Node) -> dict[str, int]:
    """Their sizes, by path within the state folder."""
    lines = node.run("find", STATE, "-type", "f", "-printf", "%P %s\n", check=False).stdout.splitlines()
    return {name: int(size) for name, size in map(str.split, lines)}


def ledger(node: Node, uid: str) -> dict[str, Any]:
    """The pod's history as it is on disk, or nothing."""
    try:
        return json.loads(node.read(f"{STATE}/pods/{uid}").partition("\n")[2])
    except FileNotFoundError:
        return {}


def recorded_failures(node: Node, uid: str) -> int:
    history = ledger(node, uid)
    in_ring = sum(each.get("reported") == "Failure" for each in history.get("exits", []))
    return history.get("older_failures", 0) + in_ring
