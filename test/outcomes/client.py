"""The client of all Services in one cluster. It does kube-proxy's part too: each request goes to a ready endpoint."""

import asyncio
import itertools
import socket
import threading
from concurrent.futures import Future

from harness import Rig
from harness.rig import CLONE_NEWNET, checked, libc

from meter import Meter
from workloads import PORT

RATE = 3  # requests a second, to each Service
TIMEOUT = 3


class Client:
    """One thread, which stays in the cluster's network: Rig.socket() would cost a thread for each request."""

    def __init__(self, rig: Rig) -> None:
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        asyncio.run_coroutine_threadsafe(self._enter(rig), self._loop).result()

    def load(self, meter: Meter) -> Future[None]:
        """Sends requests until the future is cancelled."""
        return asyncio.run_coroutine_threadsafe(self._load(meter), self._loop)

    @staticmethod
    async def _enter(rig: Rig) -> None:
        with open(f"/proc/{rig.pid}/ns/net") as namespace:
            checked(libc.setns(namespace.fileno(), CLONE_NEWNET), namespace.name)

    async def _load(self, meter: Meter) -> None:
        """A slow request does not delay the next, and none is tried again."""
        start = self._loop.time()
        async with asyncio.TaskGroup() as requests:
            for number in itertools.count():
                await asyncio.sleep(start + number / RATE - self._loop.time())
                if addresses := meter.addresses:
                    requests.create_task(self._request(meter, addresses[number % len(addresses)]))
                else:
                    meter.see_request(None, succeeded=False, refused=True)

    async def _request(self, meter: Meter, address: str) -> None:
        try:
            with socket.socket() as connection:
                connection.setblocking(False)
                async with asyncio.timeout(TIMEOUT):
                    await self._loop.sock_connect(connection, (address, PORT))
                    await self._loop.sock_sendall(connection, b"GET / HTTP/1.0\r\n\r\n")
                    reply = b""
                    while part := await self._loop.sock_recv(connection, 4096):
                        reply += part
        except OSError as error:
            meter.see_request(address, succeeded=False, refused=isinstance(error, ConnectionRefusedError))
        else:
            meter.see_request(address, succeeded=reply.split()[1:2] == [b"200"], refused=False)
