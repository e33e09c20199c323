"""Adds up what happens to one copy of a workload. It is told of changes and requests, and asks nobody."""

import threading
import time
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]


class Meter:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.addresses: list[str] = []  # of the ready replicas
        self.crashed: set[str] = set()  # addresses of the replicas that the incident itself has crashed
        self.controller: Json = {}
        self.wanted = self.requests = self.failed = self.refused = 0
        self.ended: set[str] = set()
        self.restarts: dict[str, int] = {}
        self._slices: dict[str, list[str]] = {}
        self._clock = clock
        self._lost, self._counted_until = 0.0, clock()
        self._lock = threading.Lock()

    def want(self, replicas: int) -> None:
        """Replica-seconds count from the first call."""
        with self._lock:
            self._count()
            self.wanted = replicas

    def lost_seconds(self) -> float:
        with self._lock:
            self._count()
            return self._lost

    def see_slice(self, data: Json, is_deleted: bool) -> None:
        endpoints = [] if is_deleted else data.get("endpoints") or []
        with self._lock:
            self._count()
            self._slices[data["metadata"]["name"]] = [
                each["addresses"][0] for each in endpoints if each["conditions"].get("ready")]
            self.addresses = sorted({address for each in self._slices.values() for address in each})

    def see_pod(self, data: Json, is_deleted: bool) -> None:
        uid, status = data["metadata"]["uid"], data["status"]
        containers = status.get("containerStatuses", []) + status.get("initContainerStatuses", [])
        restarts = sum(each["restartCount"] for each in containers)
        self.restarts = {**self.restarts, uid: max(restarts, self.restarts.get(uid, 0))}
        # A server that the kubelet has rejected exits with 0, and so has "succeeded".
        final_phases = ("Failed", "Succeeded") if data["spec"]["restartPolicy"] == "Always" else ("Failed",)
        if is_deleted or "deletionTimestamp" in data["metadata"] or status.get("phase") in final_phases:
            self.ended.add(uid)

    def see_controller(self, data: Json, _: bool) -> None:
        self.controller = data

    def see_request(self, address: str | None, succeeded: bool, refused: bool) -> None:
        self.requests += 1
        self.failed += not succeeded
        self.refused += refused and address not in self.crashed

    def _count(self) -> None:
        now = self._clock()
        self._lost += max(0, self.wanted - len(self.addresses)) * (now - self._counted_until)
        self._counted_until = now
