"""Passes the bytes between podmend and the API server, as the network does: TLS and HTTP/2 stay theirs."""

import select
import socket

from harness import Node

from .server import Server, connect_to_api_server


class Relay(Server):
    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self.listen_as_api_server()
        self.connections = self.bytes_sent = self.bytes_received = 0
        self._silent_up_to = 0

    def silence(self) -> None:
        """The connections that are open now stay open and carry nothing, as when a NAT has forgotten them."""
        self._silent_up_to = self.connections

    def serve(self, connection: socket.socket) -> None:
        self.connections += 1
        number = self.connections
        with connect_to_api_server(self.node) as upstream:
            while True:
                source = select.select([connection, upstream], [], [])[0][0]
                if number <= self._silent_up_to:
                    self.closed.wait()
                    return
                if not (data := source.recv(1 << 16)):
                    return
                if source is connection:
                    self.bytes_sent += len(data)
                    upstream.sendall(data)
                else:
                    self.bytes_received += len(data)
                    connection.sendall(data)
