"""The play that test/demo runs. Each scene checks what it narrates, so a demo that ends well is also a test."""

import sys
import textwrap
from typing import Any

from harness import HOG, IDLE, Node, Pod, Workload, deployment, pod, wait_for

AGENT = "[Agent]\nHoldLabels=yes"
POLICIES = {
    "api": "FailureLimit=2/10min",
    "worker": "OnOOM=Restart",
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
    return deployment(name, script, volumes=[{"name": "work", "emptyDir": {}}],
                      app={"volumeMounts": [{"name": "work", "mountPath": "/work"}], **app})


class Act:
    """The five faults, in a namespace of their own."""

    def __init__(self, node: Node, namespace: str, mended: bool) -> None:
        self.node = node
        self.mended = mended
        node.api.post("/api/v1/namespaces", {"metadata": {"name": namespace}})
        node.namespace = namespace
        node.label({"disk": "ssd"})

        self.api: Workload = node.create(workload("api", f"[ ! -e /work/corrupt ] || exit 1; {IDLE}"))
        self.worker: Workload = node.create(workload(
            "worker", f"until rm /work/job 2>/dev/null; do sleep 0.2; done; {HOG}; {IDLE}"))
        self.web: Workload = node.create(self._web())
        self.sandbox: Workload = node.create(workload("sandbox"))
        self.db: Pod = node.create(pod("db", labels={"app": "db"}, nodeSelector={"disk": "ssd"}))

    def _web(self) -> dict[str, Any]:
        """The second pod to start hangs."""
        script = f"mkdir /starts/1 || ! mkdir /starts/2 && touch /tmp/ready; {IDLE}"
        starts = {"path": f"/var/tmp/{self.node.namespace}", "type": "DirectoryOrCreate"}
        return deployment("web", script, volumes=[{"name": "starts", "hostPath": starts}], app={
            "volumeMounts": [{"name": "starts", "mountPath": "/starts"}],
            "readinessProbe": {"exec": {"command": ["test", "-e", "/tmp/ready"]}, "periodSeconds": 1}})

    def run(self, *command: str) -> None:
        quote(f"$ {' '.join(command)}\n{self.node.run(*command).stdout}")

    def show_pods(self, app: str) -> None:
        self.run("kubectl", "-n", self.node.namespace, "get", "pods", "-l", f"app={app}")

    def show_journal(self, subject: Pod, last_event: str) -> None:
        self.node.podmend.wait_journal(PODMEND_EVENT=last_event, POD_UID=subject.uid)
        self.run("journalctl", "-o", "cat", f"POD_NAME={subject.name}")

    def crash(self) -> None:
        heading("1. A crash that no restart mends")
        say("A file in the pod's emptyDir goes bad, and the container crashes on it at every start.")
        victim, = self.api.wait_pods(ready=True)
        victim.exec("touch /work/corrupt")
        victim.kill()
        if self.mended:
            self.show_journal(victim, "Deleted")
            wait_for(victim.gone, "the pod to go")
            self.api.wait_pods(ready=True)
            say("The second failure replaced the pod, and the new one has a new emptyDir.")
        else:
            wait_for(lambda: victim.restart_count() >= 2 and not victim.ready(), "a crash loop")
            say("The kubelet restarts it in the same pod, ever more slowly, for ever.")
        self.show_pods("api")

    def oom(self) -> None:
        heading("2. An OOM kill that nobody sees")
        say("A child process in the container runs out of memory.")
        victim, = self.worker.wait_pods(ready=True)
        first = victim.container_id()
        victim.exec("touch /work/job", check=False)
        if self.mended:
            wait_for(lambda: victim.container_id() not in (first, None) and victim.ready(), "a new container")
            restarted = self.node.podmend.journal(PODMEND_EVENT="Restarted", POD_UID=victim.uid)
            self.show_journal(victim, "Restarted" if restarted else "OOMKilled")
            say("The journal names the pod and the process, and the container is whole again.")
        else:
            wait_for(lambda: victim.restart_count() or "Killed" in victim.logs(), "the kill")
            say("On this node the kernel kills the whole container, and nothing records which process was at fault."
                if victim.restart_count() else "The child is dead, and Kubernetes calls the pod ready and unharmed.")
        self.show_pods("worker")

    def late_start(self) -> None:
        heading("3. A later replica that never starts")
        say("The Deployment rolled out well. It is scaled up, and the new pod hangs while it starts.")
        first, = self.web.wait_pods(ready=True)
        self.web.scale(2)
        stuck, = set(self.web.wait_pods(2)) - {first}
        stuck.wait_running()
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
        heading("4. A pooled pod that is dirty")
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
            wait_for(lambda: self.db.phase() == "Failed", "the kubelet to fail the pod")
            say("The kubelet has killed it, though a selector is meant to be ignored during execution.")
        self.show_pods("db")

    def play(self) -> None:
        for scene in (self.crash, self.oom, self.late_start, self.pool, self.drift):
            scene()

    def clear(self) -> None:
        for each in (self.api, self.worker, self.web, self.sandbox, self.db):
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
