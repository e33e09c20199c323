"""The examples of the pages on installing and on the plugin, as they are written, with a real registry."""

import re
import subprocess

import pytest

from harness import IDLE, IMAGE, REPOSITORY, Cluster, statefulset, wait_for
from harness.chart import FOLDER, SLOW, Chart, cached_on_node, status, traces
from harness.installers import Archive, Deb
from harness.recovery import launch, runs

pytestmark = pytest.mark.full
REGISTRY = "localhost:5000"


def examples(page):
    """The blocks of code, by the title above them."""
    sections = re.split(r"(?m)^#+ (.*)\n", (REPOSITORY / "docs" / page).read_text())[1:]
    blocks = {title: re.findall(r"(?s)```sh\n(.*?)```", text) for title, text in zip(sections[::2], sections[1::2])}
    return {title: each for title, each in blocks.items() if each}


def start_registry(node):
    subprocess.run([REPOSITORY / "test/setup", "registry"], check=True)
    node.write("/root/registry.yml", "{version: 0.1, storage: {inmemory: {}}, http: {addr: '127.0.0.1:5000'}}")
    node.write("/etc/containers/registries.conf", f'[[registry]]\nlocation = "{REGISTRY}"\ninsecure = true\n')
    node.write("/etc/containers/policy.json", '{"default": [{"type": "insecureAcceptAnything"}]}')
    node.run("systemd-run", cached_on_node(node, "registry") / "docker-registry", "serve", "/root/registry.yml")
    wait_for(lambda: node.run("curl", "-fs", f"http://{REGISTRY}/v2/", check=False).returncode == 0, "the registry")


def test_every_example(packages, node):
    pages = {**examples("install.md"), **examples("kubectl.md")}

    def follow(title):
        script = "".join(pages.pop(title)).replace("registry.example.com", REGISTRY)
        return node.sh(f"cd {FOLDER}\n{script}", timeout=SLOW)

    start_registry(node)
    with Cluster.around(node, 1) as cluster:
        chart = Chart(cluster, packages)
        node.remove("/usr/local/bin/kubectl-podmend")
        follow("Install with Helm")
        reporting = status(node)["configHash"]
        follow("Set a policy")
        assert status(node)["configHash"] != reporting

        follow("kubectl podmend")
        node.api.post("/api/v1/namespaces", {"metadata": {"name": "shop"}})
        node.namespace = "shop"
        chart.helm("upgrade", "podmend", *node.sh(f"echo {FOLDER}/*.tgz").split(), "--reuse-values", "--set",
                   "config=[Policy]\nAllowAnnotations=restart\nRecovery=Delete\nDeleteOwners=StatefulSet")
        chart.wait_rollout()
        web = launch(node, statefulset("web", runs("echo last words; exit 1", IDLE)))
        wait_for(lambda: node.events("Deleted", kind="Pod"), "the pod to be replaced")
        wait_for(lambda: [each for each in node.pods(ready=True) if not each.events("Deleted")], "its successor")
        assert "Deleted" in follow("Why was my pod replaced?")
        follow("Restart a pod in place")
        wait_for(lambda: web.pods()[0].restart_count() == 1, "the restart")
        assert "last words" in follow("Ask the nodes")
        assert "Paused" in follow("Emergency stop")

        follow("Upgrade and removal")
        assert not traces(node)
        wait_for(lambda: not node.api.find("/api/v1/namespaces/podmend"), "the shared state to go")
        follow("Without Helm")
        assert status(node)["configHash"] == reporting
        node.sh("""kubectl patch -n podmend-system daemonset podmend -p "$1" """,
                '{"spec": {"template": {"metadata": {"annotations": {"chart.podmend.io/mode": "remove"}}}}}')
        chart.wait_rollout()

    follow("The archive")
    assert node.sh(f"readlink /proc/{node.service('podmend').pid()}/exe") == Archive.program
    node.run("/opt/podmend/libexec/podmend/uninstall")
    deb = packages.path(Deb.suffix)
    node.write(f"{FOLDER}/{deb.name}", deb.read_bytes())
    follow("With a package")
    assert node.sh(f"readlink /proc/{node.service('podmend').pid()}/exe") == Deb.program
    assert not pages


def test_the_quick_start(packages, node):
    steps = examples("quick-start.md")

    def follow(title):
        script = "".join(steps.pop(title)).replace("registry.example.com", REGISTRY).replace("busybox:1", IMAGE)
        return node.sh(f"cd {FOLDER}\n{script}", timeout=SLOW)

    assert "".join(examples("../README.md")["podmend"][:1]).strip() in examples("install.md")["Install with Helm"][0]
    start_registry(node)
    with Cluster.around(node, 1) as cluster:
        Chart(cluster, packages)
        node.sh(f"cd {FOLDER}\n" + examples("../README.md")["podmend"][0].replace("registry.example.com", REGISTRY),
                timeout=SLOW)
        follow("Install with the recommended policy")
        follow("Make a pod crash")
        wait_for(lambda: node.api.list("/api/v1/namespaces/default/events", fieldSelector="reason=Deleted"),
                 "the pod to be replaced")
        told = follow("Ask why")
        assert "probably has too small a memory limit" in told and "10-recommended" in told
        assert told.partition("What podmend saw")[2].count("Raise resources.limits.memory") == 1
        events = wait_for(lambda: [each for each in node.api.list("/api/v1/namespaces/default/events")
                                   if each["reason"] == "ContainerFailed" and each["count"] > 1], "a repeated Event")
        deleted = {each["involvedObject"]["name"]: each["lastTimestamp"]
                   for each in node.api.list("/api/v1/namespaces/default/events", fieldSelector="reason=Deleted")}
        assert events[0]["lastTimestamp"] <= deleted[events[0]["involvedObject"]["name"]]
        follow("Clean up")
    assert not steps
