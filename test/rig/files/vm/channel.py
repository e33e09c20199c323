"""Runs commands in the VM: `channel.py serve` inside it, `channel.py run COMMAND...` outside.

A connection carries one command, as frames of a kind, a length and data. There is no terminal. Under software
emulation this is several times quicker than a login.
"""

import os
import socket
import struct
import sys
import threading

PORT = 2222
OUTSIDE = "10.0.2.2"
STDIN, STDOUT, STDERR, COMMAND, EXIT = range(5)
HEADER = struct.Struct("!BI")
LOST = 255


class Channel:
    def __init__(self, connection):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._connection = connection
        self._sending = threading.Lock()

    def send(self, kind, data):
        with self._sending:
            try:
                self._connection.sendall(HEADER.pack(kind, len(data)) + data)
            except OSError:
                pass  # frames() ends too, and its reader deals with it

    def frames(self):
        with self._connection.makefile("rb") as stream:
            try:
                while len(header := stream.read(HEADER.size)) == HEADER.size:
                    kind, length = HEADER.unpack(header)
                    yield kind, stream.read(length)
            except ConnectionError:
                return

    def forward(self, descriptor, kind):
        """An empty frame marks the end."""
        while data := os.read(descriptor, 65536):
            self.send(kind, data)
        self.send(kind, b"")


def in_background(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def write_all(descriptor, data):
    while data:
        data = data[os.write(descriptor, data):]


def report(channel, process):
    errors = in_background(channel.forward, process.stderr.fileno(), STDERR)
    channel.forward(process.stdout.fileno(), STDOUT)
    errors.join()
    status = process.wait()
    channel.send(EXIT, bytes([status if status >= 0 else 128 - status]))


def execute(connection):
    import subprocess  # slow to load, and only this end needs it

    with connection:
        channel = Channel(connection)
        frames = channel.frames()
        _, command = next(frames)
        try:
            process = subprocess.Popen(command.split(b"\0"), bufsize=0, start_new_session=True,
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        except OSError as error:
            channel.send(STDERR, f"{error}\n".encode())
            channel.send(EXIT, bytes([127]))
            list(frames)  # closing with unread input would reset the connection and lose the answer
            return
        in_background(report, channel, process)
        for _, data in frames:
            try:
                write_all(process.stdin.fileno(), data) if data else process.stdin.close()
            except BrokenPipeError:
                pass
        if process.poll() is None:  # the caller has gone
            os.killpg(process.pid, 9)


def serve():
    with socket.create_server(("", PORT), backlog=64) as server:
        while True:
            connection, (peer, _) = server.accept()
            if peer == OUTSIDE:  # and not a pod
                in_background(execute, connection)
            else:
                connection.close()


def run(command):
    with socket.socket() as connection:
        if connection.connect_ex(("127.0.0.1", PORT)) == 0:
            channel = Channel(connection)
            channel.send(COMMAND, b"\0".join(map(os.fsencode, command)))
            in_background(channel.forward, 0, STDIN)
            for kind, data in channel.frames():
                if kind == EXIT:
                    return data[0]
                write_all(kind, data)
    print("rig: the VM does not answer", file=sys.stderr)
    return LOST


if __name__ == "__main__":
    sys.exit(serve() if sys.argv[1] == "serve" else run(sys.argv[2:]))
