"""An HTTP proxy on loopback whose every tunnel ends at HOST PORT. Prints its port, then each request as JSON."""

import contextlib
import json
import os
import select
import socket
import socketserver
import sys
import threading


class Tunnel(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        lines = []
        while line := self.rfile.readline().decode().strip():
            lines.append(line)
        os.write(1, json.dumps(lines).encode() + b"\n")
        with contextlib.suppress(OSError), socket.create_connection((sys.argv[1], int(sys.argv[2]))) as server:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            peers = {server: self.request, self.request: server}
            while data := (source := select.select(list(peers), [], [])[0][0]).recv(65536):
                peers[source].sendall(data)


if __name__ == "__main__":
    proxy = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel)
    print(proxy.server_address[1], flush=True)
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    sys.stdin.read()  # it ends with the test
