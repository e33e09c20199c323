"""A proxy to the real containerd that can fail, or leave things out of its lists."""

import collections
from collections.abc import Callable, Iterable, Iterator

from harness import Node

from .grpc import UNAVAILABLE, GrpcError, GrpcServer, call, decode, encode
from .server import host_path


class CriProxy(GrpcServer):
    """`hides` takes the ID of a container or a sandbox. `calls` counts by method, and `hidden` the lists cut short."""

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self.failing = False
        self.hides: Callable[[str], bool] = lambda id: False
        self.calls: collections.Counter[str] = collections.Counter()
        self.hidden = 0

    def answer(self, path: str, request: bytes) -> Iterator[bytes]:
        method = path.rpartition("/")[2]
        self.calls[method] += 1
        if self.failing:
            raise GrpcError(UNAVAILABLE, "server is not initialized yet")
        for message in call(host_path(self.node, "/run/containerd/containerd.sock"), path, request):
            if method in ("ListContainers", "ListPodSandbox"):
                items = decode(message)
                kept = [item for item in items if not self.hides(dict(decode(item[1]))[1].decode())]
                self.hidden += method == "ListContainers" and kept != items
                message = encode(*kept)
            yield message


def padded(message: bytes, size: int) -> bytes:
    """Grown to that size, if it is smaller, with a field that no list has."""
    room = size - len(message)
    paddings = (encode((15, bytes(room - overhead))) for overhead in range(2, 7) if room >= overhead)
    return message + next((padding for padding in paddings if len(padding) == room), b"")


class BusyRuntime(CriProxy):
    """Its lists come 0.3 s late and all at once, and have at least `list_size` bytes."""

    list_size = 0

    def answer(self, path: str, request: bytes) -> Iterable[bytes]:
        messages = super().answer(path, request)
        if "/List" not in path:
            return messages
        self.closed.wait(0.3)
        return [padded(message, self.list_size) for message in messages]
