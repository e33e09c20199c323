"""An image registry on the node's loopback, which containerd asks over plain HTTP."""

import hashlib
import io
import json
import socket
import tarfile
import threading

from harness import Node

from .apiproxy import HttpServer, Reply, Request

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
TLS_HANDSHAKE = b"\x16"


def digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


class Registry(HttpServer):
    """Has the rig's image under every name. While `flowing` is clear a pull hangs, and while `down` it fails."""

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self.host = f"127.0.0.1:{self.listen()}"
        self.down = False
        self.flowing = threading.Event()
        self.flowing.set()

        with tarfile.open(fileobj=io.BytesIO(node.read_bytes("/usr/share/rig/image.tar"))) as archive:
            layer, original = (archive.extractfile(name).read() for name in ("layer.tar", "config.json"))
        # With an ID of its own, it can be removed without harm to the rig's image.
        config = json.dumps({**json.loads(original), "author": self.host}).encode()
        self._id = digest(config)
        self._blobs = {digest(blob): blob for blob in (layer, config)}
        self._manifest = json.dumps({
            "schemaVersion": 2, "mediaType": MANIFEST,
            "config": {"mediaType": "application/vnd.oci.image.config.v1+json", "digest": self._id,
                       "size": len(config)},
            "layers": [{"mediaType": "application/vnd.oci.image.layer.v1.tar", "digest": digest(layer),
                        "size": len(layer)}]}).encode()

    def image(self, name: str, policy: str = "IfNotPresent") -> dict[str, str]:
        """Container fields."""
        return {"image": f"{self.host}/{name}:1", "imagePullPolicy": policy}

    def asked_for(self, name: str) -> bool:
        return any(request.path.startswith(f"/v2/{name}/") for request in self.requests)

    def serve(self, connection: socket.socket) -> None:
        if connection.recv(1, socket.MSG_PEEK) == TLS_HANDSHAKE:  # newer versions of containerd try that first
            connection.sendall(b"HTTP/1.1 400 -\r\nContent-Length: 0\r\n\r\n")
            while connection.recv(4096):
                pass
        else:
            super().serve(connection)

    def answer(self, request: Request) -> Reply:
        self.flowing.wait()
        if self.down:
            return Reply(503, [])
        if "/manifests/" in request.path:
            return Reply(200, [self._manifest],
                         {"Content-Type": MANIFEST, "Docker-Content-Digest": digest(self._manifest)})
        blob = self._blobs.get(request.path.rpartition("/")[2])
        return Reply(200, [blob], {"Content-Type": "application/octet-stream"}) if blob else Reply(404, [])

    def _send(self, connection: socket.socket, reply: Reply) -> None:
        # containerd wants a length, and would take a body in the answer to HEAD for the start of the next answer.
        body = b"".join(reply.chunks)
        headers = {**reply.headers, "Content-Length": str(len(body)), "Connection": "close"}
        lines = [f"HTTP/1.1 {reply.status} -", *map(": ".join, headers.items()), "", ""]
        connection.sendall("\r\n".join(lines).encode() + body)

    def __exit__(self, *_: object) -> None:
        self.down = True
        self.flowing.set()
        super().__exit__()
        names = [name for name in self.node.sh("ctr -n k8s.io images list -q").split()
                 if name.startswith(f"{self.host}/") or name == self._id]
        if names:
            self.node.run("ctr", "-n", "k8s.io", "images", "remove", *names)
