"""Admission webhooks that the real API server calls."""

import base64
import json
from collections.abc import Callable
from typing import Any

from harness import ApiError, Node, Pod, wait_for

from .apiproxy import HttpsServer, Reply, Request

MESSAGE = "the operator will roll this pod itself"


class DenyingWebhook(HttpsServer):
    """Denies all that it is asked. `denied` has the names of the objects, dry runs aside."""

    code: int
    message: str

    def __init__(self, node: Node) -> None:
        super().__init__(node, as_api_server=False)
        self.denied: list[str] = []

    def configure(self, operation: str, resource: str, dry_run: Callable[[], object], **fields: Any) -> None:
        """Returns once the API server asks it about that dry run."""
        def in_force() -> bool:
            try:
                dry_run()
            except ApiError as error:
                return self.message in str(error)
            return False

        authority = base64.b64encode((self.node.rig.directory / "pki/ca.crt").read_bytes()).decode()
        self.node.create({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": self.node.namespace},
            "webhooks": [{
                "name": "deny.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "NoneOnDryRun",
                "clientConfig": {"url": f"https://127.0.0.1:{self.port}/", "caBundle": authority}, "timeoutSeconds": 30,
                "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": [operation],
                           "resources": [resource]}], **fields}]})
        wait_for(in_force, "the API server to call the webhook", interval=0.3)

    def answer(self, request: Request) -> Reply:
        review = json.loads(request.body)
        if not review["request"].get("dryRun"):
            self.denied.append(review["request"]["name"])
        response = {"uid": review.pop("request")["uid"], "allowed": False,
                    "status": {"code": self.code, "message": self.message}}
        return Reply(200, [json.dumps({**review, "response": response}).encode()])


class EvictionWebhook(DenyingWebhook):
    """Denies each eviction in the test's namespace with 429, like Strimzi's drain cleaner."""

    code, message = 429, MESSAGE

    def register(self, any_pod: Pod) -> None:
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": any_pod.name}}
        self.configure("CREATE", "pods/eviction",
                       lambda: self.node.api.request("POST", f"{any_pod.path}/eviction", eviction, dryRun="All"),
                       namespaceSelector={"matchLabels": {"kubernetes.io/metadata.name": self.node.namespace}})


class CordonWebhook(DenyingWebhook):
    """Lets nobody cordon a node."""

    code, message = 403, "nodes are cordoned by the upgrade controller alone"

    def register(self) -> None:
        self.configure("UPDATE", "nodes",
                       lambda: self.node.api.request("PATCH", self.node.object.path, {"spec": {"unschedulable": True}},
                                                     "application/merge-patch+json", dryRun="All"),
                       matchConditions=[{"name": "cordon", "expression": "has(object.spec.unschedulable)"}])
