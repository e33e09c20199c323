"""HTTP and HTTPS servers, and a proxy to the real API server that is built on them."""

import contextlib
import http.client
import json
import socket
import ssl
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlencode

from harness import Node

from .server import Server, connect_to_api_server


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    body: bytes
    arrived: float = field(default_factory=time.monotonic)

    @property
    def is_watch(self) -> bool:
        return self.query.get("watch") in ("1", "true")


@dataclass
class Reply:
    status: int
    chunks: Iterable[bytes]
    headers: dict[str, str] = field(default_factory=dict)


def too_many_requests(retry_after: int) -> Reply:
    status = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "TooManyRequests", "code": 429,
              "message": "Too many requests, please try again later.", "details": {"retryAfterSeconds": retry_after}}
    return Reply(429, [json.dumps(status).encode()], {"Retry-After": str(retry_after)})


class HttpServer(Server):
    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self.requests: list[Request] = []

    def answer(self, request: Request) -> Reply:
        raise NotImplementedError

    def serve(self, connection: socket.socket) -> None:
        with connection.makefile("rb") as stream:
            while line := stream.readline().decode():
                method, target, _ = line.split()
                path, _, query = target.partition("?")
                headers = dict(http.client.parse_headers(stream))
                body = stream.read(int(headers.get("Content-Length", 0)))
                request = Request(method, path, dict(parse_qsl(query)), headers, body)
                self.requests.append(request)
                with contextlib.suppress(http.client.HTTPException):
                    self._send(connection, self.answer(request))
                    continue
                return

    @staticmethod
    def _send(connection: socket.socket, reply: Reply) -> None:
        headers = {"Content-Type": "application/json", "Transfer-Encoding": "chunked", **reply.headers}
        lines = [f"HTTP/1.1 {reply.status} -", *map(": ".join, headers.items()), "", ""]
        connection.sendall("\r\n".join(lines).encode())
        for chunk in filter(None, reply.chunks):
            connection.sendall(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        connection.sendall(b"0\r\n\r\n")


class HttpsServer(HttpServer):
    """It has the API server's certificate and, unless told otherwise, its place for podmend."""

    def __init__(self, node: Node, as_api_server: bool = True) -> None:
        super().__init__(node)
        if as_api_server:
            self.listen_as_api_server()
        else:
            self.listen()
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(node.rig.directory / "pki/apiserver.crt", node.rig.directory / "pki/apiserver.key")

    def serve(self, connection: socket.socket) -> None:
        with self._tls.wrap_socket(connection, server_side=True) as tls:
            super().serve(tls)


class ApiProxy(HttpsServer):
    """`intercept` sees each request first, and may change it, delay it or answer it. `rewrite` sees each reply line."""

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self.intercept: Callable[[Request], Reply | None] = lambda request: None
        self.rewrite: Callable[[bytes], bytes] = lambda line: line

    def answer(self, request: Request) -> Reply:
        return self.intercept(request) or self.forward(request)

    def forward(self, request: Request) -> Reply:
        reply = ask_api_server(self.node, request)
        return Reply(reply.status, (self.rewrite(line) for line in reply.chunks))


def ask_api_server(node: Node, request: Request) -> Reply:
    """Speaks as the node. The chunks are the lines of the reply, as they come."""
    pki = node.rig.directory / "pki"
    tls = ssl.create_default_context(cafile=pki / "ca.crt")
    tls.load_cert_chain(pki / "node.crt", pki / "node.key")
    connection = http.client.HTTPConnection("127.0.0.1", 6443)
    connection.auto_open = False
    connection.sock = tls.wrap_socket(connect_to_api_server(node), server_hostname="127.0.0.1")
    headers = {key: value for key, value in request.headers.items() if key in ("Accept", "Content-Type", "User-Agent")}
    connection.request(request.method, f"{request.path}?{urlencode(request.query)}", request.body or None, headers)
    reply = connection.getresponse()

    def lines() -> Iterator[bytes]:
        with contextlib.closing(connection):
            yield from reply

    return Reply(reply.status, lines())
