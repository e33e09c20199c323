"""Some of the steps of staged.c, in Python."""

import socket
import sys
import threading
import time

kept = []
status = "200 OK"


def serve():
    def answer(server):
        while True:
            with server.accept()[0] as client:
                client.recv(1024)
                client.sendall(f"HTTP/1.0 {status}\r\n\r\n".encode())

    threading.Thread(target=answer, args=[socket.create_server(("", 8080))], daemon=True).start()


def fail():
    global status
    status = "500 Broken"


def take(kib):
    kept.extend(str(number).ljust(975) for number in range(int(kib)))


def grow(seconds, per_second=0, noise=0):
    start, before = time.monotonic(), len(kept)
    while (now := time.monotonic() - start) < seconds:
        take(now * per_second - (len(kept) - before))
        time.sleep(0.25)


for step in sys.argv[1:]:
    name, *numbers = step.split(":")
    globals()[name](*map(float, numbers))
time.sleep(9999)
