"""Steps podmend's wall clock with libfaketime. The machine's clock, and podmend's monotonic one, stay true."""

import subprocess
import tempfile
from pathlib import Path

from .node import Node

FOLDER = "/etc/podmend/podmend.conf.d"  # the unit can read it, and it is emptied after each test

# libfaketime 0.9.10 shifts every absolute timerfd, even one on the monotonic clock that it was told to leave alone.
TRUE_TIMERS = """
#include <sys/syscall.h>
#include <unistd.h>
int timerfd_settime(int fd, int flags, const void *value, void *old) {
    return (int)syscall(SYS_timerfd_settime, fd, flags, value, old);
}
"""


def fake_wall_clock(node: Node) -> None:
    """From podmend's next start on. It begins with the true time."""
    podmend = node.podmend
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "true-timers.so")
        subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-o", library, "-"], input=TRUE_TIMERS, text=True, check=True)
        node.write(f"{FOLDER}/true-timers.so", library.read_bytes())
    set_clock_offset(node, 0)
    # A sanitized daemon insists on having the sanitizer's library loaded first.
    preload = node.sh("ldd /usr/bin/podmend | awk '/libasan/ { print $3 }'; "
                      f"echo {FOLDER}/true-timers.so; ls /usr/lib/*/faketime/libfaketimeMT.so.1")
    podmend.environment(LD_PRELOAD=":".join(preload.split()), FAKETIME_TIMESTAMP_FILE=f"{FOLDER}/clock-offset",
                        FAKETIME_NO_CACHE=1, FAKETIME_DONT_FAKE_MONOTONIC=1, NO_FAKE_STAT=1)
    # These libraries together can hang mkdir, which is not sanitized. The kubelet has made its log folders already.
    podmend.drop_in("[Service]\nExecStartPre=", "clock")


def set_clock_offset(node: Node, seconds: int) -> None:
    node.write(f"{FOLDER}/clock-offset", f"{seconds:+}\n")
