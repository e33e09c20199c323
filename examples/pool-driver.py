#!/usr/bin/env python3
"""Runs shell commands in a pool of warm pods, each command in a pod that no earlier one has left a trace in.

    pool-driver.py NAMESPACE SELECTOR COMMAND...

It needs kubectl, and pods that are set up as in docs/recycling.md. Several drivers can share a pool.
"""

import argparse
import hashlib
import json
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import Any

CLAIM = "pool.example.com/claim"
RELEASE = "podmend.io/release"
RELEASED = "podmend.io/released"


def kubectl(namespace: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["kubectl", "--namespace", namespace, *arguments],
                          stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")


def digest(token: str) -> str:
    """The tenant can read the claim, and must not learn the token from it."""
    return hashlib.sha256(token.encode()).hexdigest()


def is_free(pod: dict[str, Any]) -> bool:
    """The last claim was released and answered, or there never was one; and the pod is clean and here to stay."""
    annotations = pod["metadata"].get("annotations", {})
    true = {each["type"] for each in pod["status"].get("conditions", []) if each["status"] == "True"}
    token = annotations.get(RELEASE)
    return (annotations.get(CLAIM) in (token, token and digest(token)) and annotations.get(RELEASED) == token
            and {"Ready", "podmend.io/Recycled"} <= true and "deletionTimestamp" not in pod["metadata"])


def claim(namespace: str, selector: str, token: str, timeout: float) -> str:
    """Waits for a free pod and returns its name. The resource version lets only one claim succeed."""
    deadline = time.monotonic() + timeout
    trouble = ""
    while time.monotonic() < deadline:
        listing = kubectl(namespace, "get", "pods", "--selector", selector, "--output=json")
        if listing.returncode:
            sys.exit(listing.stderr.strip())
        for pod in filter(is_free, json.loads(listing.stdout)["items"]):
            name: str = pod["metadata"]["name"]
            result = kubectl(namespace, "annotate", "pod", name, "--overwrite", f"{CLAIM}={digest(token)}",
                             "--resource-version", pod["metadata"]["resourceVersion"])
            if result.returncode == 0:
                return name
            trouble = result.stderr
        time.sleep(0.5)
    sys.exit(f"no pod with {selector} could be claimed within {timeout:g} s\n{trouble}".strip())


def run_and_release(namespace: str, name: str, token: str, command: str) -> bool:
    result = kubectl(namespace, "exec", name, "--", "sh", "-c", command)
    release = kubectl(namespace, "annotate", "pod", name, "--overwrite", f"{RELEASE}={token}")
    sys.stdout.write(result.stdout)
    sys.stderr.write(result.stderr + release.stderr)
    return result.returncode == release.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description="Runs each shell command in a clean pod of a pool.")
    parser.add_argument("--timeout", type=float, default=300, help="seconds to wait for a free pod")
    parser.add_argument("namespace")
    parser.add_argument("selector")
    parser.add_argument("commands", nargs="+", metavar="command")
    options = parser.parse_args()

    with ThreadPoolExecutor(32) as threads:
        jobs = []
        for command in options.commands:
            token = uuid.uuid4().hex
            name = claim(options.namespace, options.selector, token, options.timeout)
            jobs.append(threads.submit(run_and_release, options.namespace, name, token, command))
    return 0 if all(job.result() for job in jobs) else 1


if __name__ == "__main__":
    sys.exit(main())
