"""A listening socket inside the node, with a thread per connection."""

import contextlib
import os
import socket
import threading
from typing import Self

from harness import Node

FOLDER = "/run/faults"


def host_path(node: Node, path: str) -> str:
    return f"/proc/{node.rig.pid}/root{path}"


def hang_up(connection: socket.socket) -> None:
    """Unlike close(), this wakes the threads that are blocked on the socket."""
    with contextlib.suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)


def connect_to_api_server(node: Node) -> socket.socket:
    connection = node.rig.socket()
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.connect(("127.0.0.1", 6443))
    return connection


class Server:
    """A context manager. `setting` is the line of [Agent] that sends podmend here, if the server is for podmend."""

    setting: str | None = None

    def __init__(self, node: Node) -> None:
        self.node = node
        self.closed = threading.Event()
        self._connections: set[socket.socket] = set()

    def listen(self, address: str = "127.0.0.1") -> int:
        """Returns the port, which is in the node's own network."""
        self._listener = self.node.rig.socket()
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._listener.bind((address, 0))
        self.port = self._listener.getsockname()[1]
        return self.port

    def listen_as_api_server(self) -> None:
        port = self.listen()
        path = f"{FOLDER}/kubeconfig-{port}"
        self.node.write(path, self.node.read("/etc/kubernetes/kubelet.conf").replace(":6443", f":{port}"), 0o600)
        self.setting = f"Kubeconfig={path}"

    def listen_as_runtime(self) -> None:
        path = f"{FOLDER}/runtime.sock"
        os.makedirs(host_path(self.node, FOLDER), exist_ok=True)
        self.node.remove(path)
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(host_path(self.node, path))
        self.setting = f"RuntimeEndpoint=unix://{path}"

    def __enter__(self) -> Self:
        self._listener.listen(256)
        threading.Thread(target=self._accept, daemon=True).start()
        if self.setting:
            self.node.podmend.configure(f"[Agent]\n{self.setting}", type(self).__name__)
        return self

    def __exit__(self, *_: object) -> None:
        self.node.remove(f"/etc/podmend/podmend.conf.d/{type(self).__name__}.conf")
        self.closed.set()
        hang_up(self._listener)
        self._listener.close()
        self.drop_connections()

    def drop_connections(self) -> None:
        for connection in list(self._connections):
            hang_up(connection)

    def serve(self, connection: socket.socket) -> None:
        raise NotImplementedError

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._run, args=[self._listener.accept()[0]], daemon=True).start()

    def _run(self, connection: socket.socket) -> None:
        # serve() gets a copy, since TLS takes over the descriptor that it is given.
        with connection, contextlib.suppress(OSError, EOFError):
            self._connections.add(connection)
            try:
                with connection.dup() as copy:
                    self.serve(copy)
            finally:
                self._connections.discard(connection)
                hang_up(connection)
