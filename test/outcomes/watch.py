"""Follows the objects of a cluster, so that measuring costs the API server no polling."""

import json
import threading
from collections.abc import Callable

from harness import Rig
from harness.api import Api
from harness.recovery import Json

LONGER_THAN_A_RUN = 7200


class Watch(Api):
    """Calls handler(object, is_deleted), on a thread of its own, for each change to a collection."""

    def __init__(self, rig: Rig, path: str, handler: Callable[[Json, bool], None]) -> None:
        super().__init__(rig)
        self._path, self._handler = path, handler
        self._error: Exception | None = None
        threading.Thread(target=self._follow, daemon=True).start()

    def check(self) -> None:
        """Figures that were taken without the watch would be wrong."""
        if self._error:
            raise RuntimeError(f"the watch of {self._path} broke: {self._error!r}")

    def _follow(self) -> None:
        try:
            connection = self._connection()
            connection.sock.settimeout(None)
            # Without a version, the server waits for its cache to catch up with etcd, and may give up.
            connection.request("GET", f"{self._path}?watch=1&resourceVersion=0&timeoutSeconds={LONGER_THAN_A_RUN}")
            for event in map(json.loads, connection.getresponse()):
                if event.get("type") not in ("ADDED", "MODIFIED", "DELETED"):
                    raise ValueError(event)
                self._handler(event["object"], event["type"] == "DELETED")
            raise EOFError
        except Exception as error:
            self._error = error
