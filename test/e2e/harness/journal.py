"""Follows what podmend, and systemd about podmend, write to the node's journal."""

import json
import os
import signal
import socket
import subprocess
import threading
import uuid

from .waiting import TIMEOUT

MARK = "harness-mark"
MATCHES = ["SYSLOG_IDENTIFIER=podmend", "+", "_SYSTEMD_UNIT=podmend.service", "+", "UNIT=podmend.service",
           "+", f"SYSLOG_IDENTIFIER={MARK}"]


def decode(value):
    """journalctl gives a value that is not printable text as a list of bytes, and a repeated field as a list."""
    if not isinstance(value, list):
        return value
    if all(isinstance(item, int) for item in value):
        return bytes(value).decode(errors="replace")
    return [decode(item) for item in value]


class Journal:
    def __init__(self, machine):
        self._machine = machine
        self._entries = []
        self._cursors = set()
        self._marks = set()
        self._arrival = threading.Condition()
        self.follow()

    def follow(self):
        """Starts reading, again after a reboot."""
        self._process = self._machine.popen(
            "journalctl", "--follow", "--merge", "--lines=all", "--all", "--output=json", *MATCHES,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True)
        self._reader = threading.Thread(target=self._read, args=[self._process.stdout], daemon=True)
        self._reader.start()

    def close(self):
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._reader.join()

    def entries(self):
        """Those that have arrived since the last forget()."""
        return list(self._entries)

    def forget(self):
        self.sync(streams=True)
        self._entries.clear()

    def sync(self, streams=False):
        """Returns once all that was logged until now has arrived; with `streams`, also what went to stderr."""
        if streams:
            self._machine.run("journalctl", "--sync")
        mark = uuid.uuid4().hex
        # The mark queues on the socket that podmend logs to, so it cannot overtake.
        self._send(f"SYSLOG_IDENTIFIER={MARK}\nMESSAGE={mark}\n")
        with self._arrival:
            assert self._arrival.wait_for(lambda: mark in self._marks, TIMEOUT), "the journal does not move"

    def _send(self, fields):
        if self._machine.is_vm:
            self._machine.run("logger", "--journald", input=fields)
            return
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as journal:
            journal.sendto(fields.encode(), f"/proc/{self._machine.rig.pid}/root/run/systemd/journal/socket")

    def _read(self, stream):
        with stream:
            for line in stream:
                if line.endswith(b"\n"):
                    self._add({field: decode(value) for field, value in json.loads(line).items()})

    def _add(self, entry):
        with self._arrival:
            if entry.get("SYSLOG_IDENTIFIER") == MARK:
                self._marks.add(entry["MESSAGE"])
                self._arrival.notify_all()
            elif entry["__CURSOR"] not in self._cursors:
                self._cursors.add(entry["__CURSOR"])
                self._entries.append(entry)
