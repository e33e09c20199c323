"""Certificates from the rig's authority, and kubeconfigs that hold them, for the tests of credentials and doctor."""

import base64
import contextlib
import json
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .node import Node

FOLDER = "/var/lib/identities"
KUBEADM_CONFIG = "/etc/kubernetes/kubelet.conf"
NODE_USER = f"system:node:{Node.name}"

CA_SETTINGS = """
[ca]
default_ca = rig
[rig]
database = index
new_certs_dir = .
rand_serial = yes
unique_subject = no
default_md = sha256
policy = any
[any]
"""


def encode(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


class Identities:
    def __init__(self, node: Node, scratch: Path) -> None:
        self.node = node
        self._scratch = scratch
        self._pki = node.rig.directory / "pki"
        self.authority = (self._pki / "ca.crt").read_text()
        self.server = re.findall(r"server: (\S+)", node.read(KUBEADM_CONFIG))[0]
        self.secrets = [node.token]
        (scratch / "index").touch()
        (scratch / "settings").write_text(CA_SETTINGS)

    def issue(self, group: str, user: str = NODE_USER, until: float | None = None) -> tuple[str, str]:
        """A certificate and its key. The group shows in the audit log, and so tells which one was used."""
        def stamp(seconds: float) -> str:
            return time.strftime("%y%m%d%H%M%SZ", time.gmtime(seconds))

        groups = f"/O=system:nodes/O={group}" if user.startswith("system:node:") else f"/O={group}"
        self._openssl("req", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-config", "/dev/null",
                      "-subj", f"{groups}/CN={user}", "-keyout", "key", "-out", "request")
        self._openssl("ca", "-batch", "-notext", "-preserveDN", "-config", "settings", "-in", "request", "-out", "crt",
                      "-cert", self._pki / "ca.crt", "-keyfile", self._pki / "ca.key",
                      "-startdate", stamp(time.time() - 3600), "-enddate", stamp(until or time.time() + 3600))
        certificate, key = ((self._scratch / name).read_text() for name in ("crt", "key"))
        self.secrets += [key.splitlines()[1], encode(key)[40:100]]
        return certificate, key

    def inline(self, group: str, **options: Any) -> dict[str, str]:
        """The user of a kubeconfig with a new certificate in it."""
        certificate, key = self.issue(group, **options)
        return {"client-certificate-data": encode(certificate), "client-key-data": encode(key)}

    def write(self, name: str, text: str, mode: int = 0o600) -> str:
        self.node.write(f"{FOLDER}/{name}", text, mode)
        return f"{FOLDER}/{name}"

    def kubeconfig(self, user: dict[str, Any], cluster: dict[str, Any] | None = None) -> str:
        """In YAML's block style. None as a value in `cluster` takes the default away."""
        def block(fields: dict[str, Any]) -> str:
            return "".join(f"    {key}: {json.dumps(value)}\n" for key, value in fields.items() if value is not None)

        cluster = {"server": self.server, "certificate-authority-data": encode(self.authority), **(cluster or {})}
        return ("apiVersion: v1\nkind: Config\ncurrent-context: c\n"
                "contexts:\n- name: c\n  context:\n    cluster: k\n    user: u\n"
                f"clusters:\n- name: k\n  cluster:\n{block(cluster)}users:\n- name: u\n  user:\n{block(user)}")

    def use(self, kubeconfig: str) -> None:
        self.node.podmend.configure(f"[Agent]\nKubeconfig={self.write('kubeconfig', kubeconfig)}", "kubeconfig")

    def leaks(self, text: str) -> list[str]:
        return [secret for secret in self.secrets if secret in text]

    def _openssl(self, *arguments: str | Path) -> None:
        subprocess.run(["openssl", *arguments], cwd=self._scratch, check=True, capture_output=True)


@contextlib.contextmanager
def identities_on(node: Node, scratch: Path) -> Iterator[Identities]:
    """On leaving, it checks that no credential has reached the node's journal."""
    identities = Identities(node, scratch)
    try:
        yield identities
        node.podmend.stop().log.sync(streams=True)
        assert not identities.leaks(json.dumps(node.podmend.journal()))
    finally:
        node.remove(FOLDER)
