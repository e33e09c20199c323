"""An admission webhook that the real API server calls."""

import base64
import json

from harness import ApiError, Node, Pod, wait_for

from .apiproxy import HttpsServer, Reply, Request

MESSAGE = "the operator will roll this pod itself"


class EvictionWebhook(HttpsServer):
    """Denies each eviction in the test's namespace with 429, like Strimzi's drain cleaner. `denied` has the names."""

    def __init__(self, node: Node) -> None:
        super().__init__(node, as_api_server=False)
        self.denied: list[str] = []

    def register(self, any_pod: Pod) -> None:
        """Returns once the API server asks it."""
        def in_force() -> bool:
            try:
                self.node.api.request("POST", f"{any_pod.path}/eviction", dryRun="All", body={
                    "apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": any_pod.name}})
            except ApiError as error:
                return MESSAGE in str(error)
            return False

        authority = base64.b64encode((self.node.rig.directory / "pki/ca.crt").read_bytes()).decode()
        self.node.create({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": self.node.namespace},
            "webhooks": [{
                "name": "evictions.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "NoneOnDryRun",
                "clientConfig": {"url": f"https://127.0.0.1:{self.port}/", "caBundle": authority}, "timeoutSeconds": 30,
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.node.namespace}},
                "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"],
                           "resources": ["pods/eviction"]}]}]})
        wait_for(in_force, "the API server to call the webhook", interval=0.3)

    def answer(self, request: Request) -> Reply:
        review = json.loads(request.body)
        if not review["request"].get("dryRun"):
            self.denied.append(review["request"]["name"])
        response = {"uid": review.pop("request")["uid"], "allowed": False, "status": {"code": 429, "message": MESSAGE}}
        return Reply(200, [json.dumps({**review, "response": response}).encode()])
