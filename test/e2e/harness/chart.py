"""The chart on a cluster, handled as an operator does: with helm and kubectl, which run on node1."""

import json
from pathlib import Path

from .manifests import daemonset
from .waiting import wait_for

SYSTEM = "podmend-system"
PROGRAM = "/opt/podmend/bin/podmend"
DROP_INS = "/etc/podmend/podmend.conf.d"
# Where an operator has the files of build/dist.
FOLDER = "/root/dist"
SLOW = 300

# In place of kube-proxy. The rig's pods have a route to the address of the Service "kubernetes".
RELAY_API = """
ip address add 10.96.0.1/32 dev cni0
systemd-run --quiet --unit api-relay --socket-property ListenStream=10.96.0.1:443 \
  /usr/lib/systemd/systemd-socket-proxyd 127.0.0.1:6443
"""


def cached_on_node(node, what):
    """The folder of `rig fetch WHAT`, as the node sees it."""
    cache = Path(node.rig.environment.get("RIG_CACHE", "/var/cache/podmend-rig")).resolve()
    return Path("/var/cache/podmend-rig", Path(node.rig("fetch", what)).relative_to(cache))


class Chart:
    """`cluster` is a Cluster. Nothing is installed yet, and no node has the image."""

    def __init__(self, cluster, packages):
        self.cluster = cluster
        self.first = cluster.nodes[0]
        self._packages = packages
        self._charts = {}
        self.first.run("ln", "-s", cached_on_node(self.first, "helm") / "helm", "/usr/local/bin/helm")
        self.first.sh(RELAY_API)
        self.bring()
        self.first.run("install", f"{FOLDER}/kubectl-podmend", "/usr/local/bin")

    def bring(self, release=1, folder=None):
        """Puts that release's files into FOLDER."""
        folder = folder or self._packages.for_cluster(release)
        for path in folder.iterdir():
            self.first.write(f"{FOLDER}/{path.name}", path.read_bytes())
        self._charts[release], = folder.glob("*.tgz")
        return self

    def load_image(self, *nodes, release=1):
        """In place of a registry."""
        image, = self._charts[release].parent.glob("*-image.tar")
        for node in nodes or self.cluster.nodes:
            node.run("ctr", "-n", "k8s.io", "images", "import", "-", input=image.read_bytes())
        return self

    def helm(self, *arguments, **options):
        return self.first.run("helm", "--namespace", SYSTEM, *arguments, timeout=SLOW, **options)

    def apply(self, release=1, **values):
        """Installs or upgrades, with just these values, and does not wait."""
        self.helm("upgrade", "--install", "--create-namespace", "--reset-values", "podmend",
                  f"{FOLDER}/{self._charts[release].name}", "--values", "-", input=json.dumps(values))
        return self

    def wait_rollout(self):
        self.first.run("kubectl", "rollout", "status", "-n", SYSTEM, "daemonset/podmend", f"--timeout={SLOW}s",
                       timeout=SLOW + 30)
        return self

    def plugin(self, *arguments, **options):
        return self.first.run("kubectl", "podmend", *arguments, timeout=SLOW, **options)

    def installers(self):
        """The pods that are not terminating, by their node's name."""
        pods = self.cluster.pods("app.kubernetes.io/component=installer", SYSTEM)
        return {data["spec"].get("nodeName"): pod for pod in pods if (data := pod.find())}

    def installer(self, node):
        return wait_for(lambda: self.installers().get(node.name), f"the installer of {node.name}")

    def wait_says(self, node, words):
        """Waits until that node's installer has logged the words, and returns its pod."""
        def said():
            pod = self.installers().get(node.name)
            log = pod and self.first.run("kubectl", "logs", "-n", SYSTEM, pod.name, check=False).stdout
            return pod if log and words in log else None

        return wait_for(said, f"the installer of {node.name} to say {words!r}", interval=1)

    def daemons(self):
        """Changes when any daemon is restarted."""
        return {node.name: life(node, "podmend") for node in self.cluster.nodes}

    def hashes(self):
        return {node.name: status(node)["configHash"] for node in self.cluster.nodes}


def life(node, unit):
    return node.service(unit).show("InvocationID")["InvocationID"]


def status(node):
    return json.loads(node.run(PROGRAM, "status", "--json").stdout)


def journal(node, **fields):
    lines = node.run("journalctl", "-q", "-o", "json", *(f"{key}={value}" for key, value in fields.items())).stdout
    return [json.loads(line) for line in lines.splitlines()]


def traces(node):
    """What is left of podmend on the node, but for its state."""
    return node.sh("""find /etc /opt /run/podmend* /var/lib/podmend-chart -path '*podmend*' 2>/dev/null || true
                      systemctl list-units --no-legend --state=active 'podmend*'""")


class Bystanders:
    """A pod on each node, with the node's kubelet and runtime. Nothing that the chart does may restart any of them."""

    def __init__(self, cluster):
        self._nodes = list(cluster.nodes)
        self._pods = cluster.create(daemonset("bystander")).wait_pods(len(self._nodes), ready=True)
        self._before = self._lives()

    def _lives(self):
        return ([(pod.alive(), pod.running(), pod.container_id(), pod.restart_count()) for pod in self._pods],
                [life(node, unit) for node in self._nodes for unit in ("kubelet", "containerd")])

    def check(self):
        assert self._lives() == self._before
