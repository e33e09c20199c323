"""The real containerd, made to look like CRI-O to the kubelet and to podmend: its name, its socket, its exit files, and
its way to refuse a container whose command is missing."""

import contextlib
import os
import select
import socket
import struct
import threading
from typing import Self

from harness import Node, wait_for

from .grpc import DATA, PREFACE, RST_STREAM, call, decode, encode, frame, headers_frame, read
from .server import Server, host_path

SOCKET = "/run/crio/crio.sock"
EXITS = "/run/crio/exits"
CONTAINERD = "/run/containerd/containerd.sock"
MISSING_COMMAND = "/no/such/command"
REFUSAL = f"container create failed: executable file `{MISSING_COMMAND}` not found in $PATH"
CANCEL = 8

# Field 2 of the reply to Version. An unknown field pads the new name, so no length changes.
NAMES = b"\x12\x0acontainerd\x1a", b"\x12\x05cri-o\x7a\x03---\x1a"


class CriO(Server):
    """While `refusal` is set, it is the error of each CreateContainer with MISSING_COMMAND."""

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self.refusal: str | None = REFUSAL
        self.refused = 0
        os.makedirs(host_path(node, EXITS))
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(host_path(node, SOCKET))

    def __enter__(self) -> Self:
        super().__enter__()
        threading.Thread(target=self._write_exit_files, daemon=True).start()
        self._move_kubelet("cri-o", containerRuntimeEndpoint=f"unix://{SOCKET}")
        return self

    def __exit__(self, *_: object) -> None:
        self._move_kubelet("containerd")
        super().__exit__()
        self.node.remove("/run/crio")

    def serve(self, connection: socket.socket) -> None:
        if read(connection, len(PREFACE)) != PREFACE:  # cAdvisor asks CRI-O's socket in HTTP/1
            return
        with socket.socket(socket.AF_UNIX) as upstream:
            upstream.connect(host_path(self.node, CONTAINERD))
            upstream.sendall(PREFACE)
            while True:
                source = select.select([connection, upstream], [], [])[0][0]
                head = read(source, 9)
                payload = read(source, int.from_bytes(head[:3]))
                if source is upstream:
                    connection.sendall(head + payload.replace(*NAMES))
                elif head[3] == DATA and self.refusal and MISSING_COMMAND.encode() in payload:
                    stream = int.from_bytes(head[5:])
                    upstream.sendall(frame(RST_STREAM, 0, stream, struct.pack(">I", CANCEL)))
                    connection.sendall(headers_frame(stream, self._error(), last=True))
                    self.refused += 1
                else:
                    upstream.sendall(head + payload)

    def _error(self) -> dict[str, str]:
        return {":status": "200", "content-type": "application/grpc", "grpc-status": "2", "grpc-message": self.refusal}

    def _move_kubelet(self, runtime: str, **settings: str) -> None:
        self.node.configure_kubelet(**settings)
        wait_for(lambda: self.node.object.status()["nodeInfo"]["containerRuntimeVersion"].startswith(runtime),
                 f"the Node to show {runtime}")

    def _write_exit_files(self) -> None:
        topics = encode((1, 'topic=="/tasks/exit"'), (1, 'topic=="/tasks/delete"'))
        with contextlib.suppress(OSError, EOFError):
            for message in call(host_path(self.node, CONTAINERD), "/containerd.services.events.v1.Events/Subscribe",
                                topics):
                if self.closed.is_set():
                    return
                envelope = dict(decode(message))
                event = dict(decode(dict(decode(envelope[4]))[2]))
                path = host_path(self.node, f"{EXITS}/{event[1].decode()}")
                if envelope[3] == b"/tasks/exit" and event[1] == event[2]:
                    open(f"{path}.new", "w").close()
                    os.rename(f"{path}.new", path)
                elif envelope[3] == b"/tasks/delete" and os.path.exists(path):
                    os.remove(path)
