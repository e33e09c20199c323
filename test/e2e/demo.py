"""The play that test/demo runs. Each scene checks what it narrates, so a demo that ends well is also a test."""

import json
import sys
import textwrap
from typing import Any

from harness import HOG, IDLE, Node, Pod, Workload, deployment, pod, wait_for
from harness.holding import wait_killed

AGENT = "[Agent]\nHoldLabels=yes"
POLICIES = {
    "model": "Recovery=None",
    "web": "StartDeadlineSec=20s",
    "sandbox": "AllowAnnotations=release\nOnRelease=Restart",
}
TENANT_FILES = "/work/secret /dev/shm/secret"


def say(text: str) -> None:
    print(textwrap.fill(text, 100, initial_indent="   ", subsequent_indent="   "))


def heading(text: str) -> None:
    print(f"\n\033[1m{text}\033[0m" if sys.stdout.isatty() else f"\n{text}")


def quote(text: str) -> None:
    print(textwrap.indent(text.strip("\n"), "     | ", lambda _: True))


def workload(name: str, script: str = IDLE, **app: Any) -> dict[str, Any]:
    return deployment(name, script, volumes=[{"name": "work", "emptyDir": {}}], automountServiceAccountToken=False,
                      app={"volumeMounts": [{"name": "work", "mountPath": "/work"}], **app})


class Act:
    """The five faults, in a namespace of their own."""

    def __init__(self, node: Node, namespace: str, mended: bool) -> None:
        self.node = node
        self.mended = mended
        node.api.post("/api/v1/namespaces", {"metadata": {"name": namespace}})
        node.namespace = namespace
        node.label({"disk": "ssd"})

        self.model: Pod = node.create(pod("model", labels={"app": "model"}))
        self.worker: Workload = node.create(workload(
            "worker", f"until rm /work/job 2>/dev/null; do sleep 0.2; done; {HOG}; {IDLE}"))
        self.web: Workload = node.create(self._web())
        self.sandbox: Workload = node.create(workload("sandbox"))
        self.db: Pod = node.create(pod("db", labels={"app": "db"}, nodeSelector={"disk": "ssd"}))

    def _web(self) -> dict[str, Any]:
        """The second pod to start crashes, every time."""
        script = f"[ -e /starts/1 ] || hostname >/starts/1; grep -qx $(hostname) /starts/1 || [ -e /starts/2 ] || " \
                 f"hostname >/starts/2; ! grep -qsx $(hostname) /starts/2 || exit 1; touch /tmp/ready; {IDLE}"
        starts = {"path": f"/var/tmp/{self.node.namespace}", "type": "DirectoryOrCreate"}
        return deployment("web", script, volumes=[{"name": "starts", "hostPath": starts}], app={
            "volumeMounts": [{"name": "starts", "mountPath": "/starts"}],
            "readinessProbe": {"exec": {"command": ["test", "-e", "/tmp/ready"]}, "periodSeconds": 1}})

    def run(self, *command: str) -> None:
        quote(f"$ {' '.join(command)}\n{self.node.run(*command).stdout}")

    def show_pods(self, app: str) -> None:
        self.run("kubectl", "-n", self.node.namespace, "get", "pods", "-l", f"app={app}")

    def show_condition(self, subject: Pod, name: str) -> None:
        condition = subject.condition(name)
        quote(f"{name}: {condition['status']} ({condition['reason']})")

    def show_journal(self, subject: Pod, last_event: str) -> None:
        self.node.podmend.wait_journal(PODMEND_EVENT=last_event, POD_UID=subject.uid)
        self.run("journalctl", "-o", "cat", f"POD_NAME={subject.name}")

    def hands_off(self) -> None:
        heading("1. A policy that means do nothing")
        say("The container of the pod model crashes once. The pod has no controller that would recreate it.")
        first = self.model.wait_ready().container_id()
        self.model.kill()
        if self.mended:
            self.show_journal(self.model, "ContainerFailed")
            wait_for(lambda: self.model.container_id() != first and self.model.ready(), "a new container")
            assert self.model.alive()
            say("Recovery=None is hands off: the kubelet has restarted the container, in the same pod.")
        else:
            say("The demo plays a recovery controller whose policy None recreates nothing, but still deletes.")
            wait_for(self.model.restart_count, "the restart that the controller reacts to")
            self.run("kubectl", "-n", self.model.namespace, "delete", "pod", self.model.name)
            assert self.model.gone()
            say("The pod is gone for good.")
        self.show_pods("model")

    def oom(self) -> None:
        heading("4. A health condition that stays False")
        say("A process in the pod runs out of memory, once.")
        victim, = self.worker.wait_pods(ready=True)
        victim.exec("touch /work/job", check=False)
        if self.mended:
            condition = "podmend.io/ContainerHealthy"
            wait_for(lambda: victim.condition(condition, status="False", reason="OOMKilled"), "the condition")
            self.show_condition(victim, condition)
            self.show_journal(victim, "Recovered")
            wait_for(lambda: victim.condition(condition, status="True"), "the condition to clear")
            say("The journal names the pod and the process, and the condition has cleared itself.")
        else:
            condition = "example.com/ContainerHealthy"
            wait_for(lambda: victim.restart_count() or "Killed" in victim.logs(), "the kill")
            say("The demo plays a health reporter that sets a condition on an OOM, and never looks again.")
            conditions = [{"type": condition, "status": "False", "reason": "OOMKilled"}]
            self.node.kubectl("patch", "pod", victim.name, "--subresource", "status",
                              "-p", json.dumps({"status": {"conditions": conditions}}))
            victim.wait_ready()
            assert victim.condition(condition, status="False")
            say("The pod is ready and well, and nothing in Kubernetes will ever clear the condition.")
        self.show_condition(victim, condition)

    def late_start(self) -> None:
        heading("3. A later replica that never starts")
        say("The Deployment rolled out well. It is scaled up, and the new pod crashes at every start.")
        first, = self.web.wait_pods(ready=True)
        self.web.scale(2)
        stuck, = set(self.web.wait_pods(2)) - {first}
        wait_for(stuck.restart_count, "a crash loop")
        if self.mended:
            self.run("podmend", "explain", f"{stuck.namespace}/{stuck.name}")
            self.show_journal(stuck, "Deleted")
            self.web.wait_pods(2, ready=True)
            wait_for(stuck.gone, "the pod to go")
            say("It had the same deadline as a first pod, and its successor is ready.")
        else:
            assert self.web.condition("Progressing", status="True") and not stuck.ready()
            say("The progress deadline covers only rollouts, so nothing will ever replace this pod.")
        self.show_pods("web")

    def pool(self) -> None:
        heading("2. A pooled pod that is dirty")
        sandbox, = self.sandbox.wait_pods(ready=True)
        first = sandbox.container_id()
        sandbox.exec(f"touch {TENANT_FILES}")
        if self.mended:
            say("A tenant leaves files behind, and the pool releases the pod.")
            self.run("kubectl", "-n", sandbox.namespace, "annotate", "pod", sandbox.name, "podmend.io/release=1")
            wait_for(lambda: sandbox.annotations().get("podmend.io/released") == "1", "the answer")
            assert sandbox.condition("podmend.io/Recycled", status="True")
            self.show_journal(sandbox, "Recycled")
        else:
            say("A tenant leaves files behind, and the pool restarts the container to clean it.")
            sandbox.kill(signal="TERM")
            wait_for(lambda: sandbox.container_id() != first and sandbox.running(), "a new container")
        found = sandbox.exec("find /work /dev/shm -type f").stdout.split()
        assert found == ([] if self.mended else TENANT_FILES.split()), found
        say(f"The next tenant of the same pod finds: {' '.join(found) or 'nothing'}.")

    def drift(self) -> None:
        heading("5. A node label that changes")
        say("The pod db selects disk=ssd. That label is changed while it runs, and later the kubelet restarts.")
        first = self.db.wait_ready().container_id()
        self.run("kubectl", "label", "node", self.node.name, "--overwrite", "disk=nvme")
        if self.mended:
            self.show_journal(self.db, "AffinityDrift")
        self.run("systemctl", "restart", "kubelet")
        if self.mended:
            self.node.podmend.wait_journal(PODMEND_EVENT="LabelsReleased")
            self.run("journalctl", "-o", "cat", "PODMEND_EVENT=LabelsHeld", "PODMEND_EVENT=LabelsReleased")
            self.db.wait_ready().exec("true")
            assert self.db.container_id() == first and self.node.labels()["disk"] == "nvme"
            say("The same container runs on, and the node has its new label.")
        else:
            assert wait_killed(self.db) == "NodeAffinity"
            say("The kubelet has killed it, though a selector is meant to be ignored during execution.")
        self.show_pods("db")

    def play(self) -> None:
        for scene in (self.hands_off, self.pool, self.late_start, self.oom, self.drift):
            scene()

    def clear(self) -> None:
        for each in (self.worker, self.web, self.sandbox, self.db):
            each.delete()
        wait_for(lambda: not self.node.api.list("/api/v1/pods"), "the pods to go")


def install(node: Node) -> None:
    sections = [AGENT, *(f"[Policy]\nSelector=app={app}\n{keys}" for app, keys in POLICIES.items())]
    say("It is installed as a systemd unit, with this in /etc/podmend/podmend.conf.d/demo.conf:")
    quote("\n\n".join(sections))
    node.podmend.configure("\n\n".join(sections), "demo").start().wait_journal(PODMEND_EVENT="Started")


def main() -> None:
    print("Booting a node: systemd, etcd, the control plane, containerd and the kubelet.")
    with Node.boot() as node:
        heading("==== Without podmend ====")
        before = Act(node, "before", mended=False)
        before.play()
        before.clear()

        heading("==== With podmend ====")
        install(node)
        after = Act(node, "shop", mended=True)
        after.play()
        heading("The node as podmend sees it")
        after.run("podmend", "status")

        if "--keep" in sys.argv:
            heading("This is a shell on the node. Try podmend, journalctl -x and kubectl -n shop; exit removes it.")
            node.popen("bash").wait()
    print("\nThe node has been removed.")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
