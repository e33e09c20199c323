"""A stand-in for OpenSandbox's controller under recycleStrategy Restart. Like that, it knows nothing of podmend."""

import json
import shlex
import time
import uuid

import yaml

from harness import IMAGE, REPOSITORY, Node, Pod, wait_for

TRIES = 3
RETRY_SECONDS = 30
RECORD = "sandbox.opensandbox.io/restart-record"


class Pool:
    """The example Pool, with the test's image."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self._pool = yaml.safe_load((REPOSITORY / "examples/opensandbox-pool.yaml").read_text())
        config = json.loads(self._pool["metadata"]["annotations"]["sandbox.opensandbox.io/restart-config"])
        self._blacklist, self._command = config["blacklist"], shlex.join(config["restartCommand"])
        self._spec = {**self._pool["spec"]["template"]["spec"], "terminationGracePeriodSeconds": 1,
                      "dnsPolicy": "Default"}
        for each in self._spec["containers"]:
            each.update(image=IMAGE, imagePullPolicy="Never")

    def add_pod(self) -> Pod:
        name = self._pool["metadata"]["name"]
        owner = {"apiVersion": self._pool["apiVersion"], "kind": "Pool", "name": name, "controller": True,
                 "uid": "5e9d3a14-8b2f-4e67-a0c3-7d1f6b9e2c02"}
        return self.node.create({"apiVersion": "v1", "kind": "Pod", "spec": self._spec, "metadata": {
            "name": f"{name}-{uuid.uuid4().hex[:5]}", "labels": {"sandbox.opensandbox.io/pool-name": name},
            "ownerReferences": [owner]}})

    def _running(self, pod: Pod) -> dict[str, str]:
        statuses = (pod.find() or {}).get("status", {}).get("containerStatuses", [])
        return {each["name"]: each["containerID"] for each in statuses
                if "running" in each["state"] and each["name"] not in self._blacklist}

    def release(self, pod: Pod) -> bool:
        """Returns whether the pod is free again. If not, it is deleted."""
        old = self._running(pod)
        record = {"id": uuid.uuid4().hex, "containers": old}
        pod.annotate({RECORD: json.dumps(record, separators=(",", ":"))})
        for count in range(1, TRIES + 1):
            for name in old:
                pod.exec(self._command, name, check=False)
            if old and pod.alive():
                pod.annotate({RECORD: json.dumps({**record, "retryCount": count}, separators=(",", ":"))})
            deadline = time.monotonic() + RETRY_SECONDS
            while time.monotonic() < deadline and pod.alive():
                now = self._running(pod)
                if all(now.get(name) not in (None, id) for name, id in old.items()):
                    return True
                time.sleep(0.05)
        if pod.alive():
            pod.delete()
        return False

    @staticmethod
    def would_hand_out(pod: Pod) -> bool:
        data = pod.find()
        return bool(data) and "deletionTimestamp" not in data["metadata"] and any(
            (each["type"], each["status"]) == ("Ready", "True") for each in data["status"].get("conditions", []))

    def hand_out(self, pod: Pod) -> Pod:
        """That pod at the first moment at which it is Ready, or its replacement."""
        wait_for(lambda: self.would_hand_out(pod) or not pod.alive(), f"{pod} to be Ready or deleted", interval=0.05)
        return pod if pod.alive() else self.hand_out(self.add_pod())
