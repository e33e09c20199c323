"""The Debian package, built from a clone of what is committed."""

import fcntl
import subprocess
import tempfile
from pathlib import Path

from .rig import REPOSITORY


def build_package(revision: str, store: Path) -> bytes:
    """Each commit is built once for all who share the folder `store`."""
    commit = subprocess.check_output(["git", "rev-parse", "--verify", f"{revision}^{{commit}}"], cwd=REPOSITORY,
                                     text=True).strip()
    stored = store / f"podmend-{commit}.deb"
    with open(stored.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stored.exists():
            with tempfile.TemporaryDirectory(dir=store) as clone:
                for command in (["git", "clone", "-q", "--no-checkout", f"file://{REPOSITORY}", "."],
                                ["git", "checkout", "-q", "--detach", commit],
                                ["cmake", "-G", "Ninja", "-B", "build/release", "-DBUILD_TESTING=OFF"],
                                ["ninja", "-j2", "-C", "build/release"],
                                ["cpack", "-G", "DEB", "--config", "build/release/CPackConfig.cmake", "-B", "build"]):
                    subprocess.run(command, cwd=clone, check=True)
                built, = Path(clone).glob("build/podmend_*.deb")
                built.rename(stored)
    return stored.read_bytes()
