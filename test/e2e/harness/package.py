"""The packages: today's from packaging/build, and the Debian package of an earlier release from a clone."""

import contextlib
import fcntl
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .rig import REPOSITORY

ARCH = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
PORTABLE_PROGRAM = REPOSITORY / "build/portable" / ARCH / "podmend"


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def pack_cluster(archive: Path, folder: Path, release: int) -> Path:
    folder.mkdir(exist_ok=True)
    shutil.copy(archive, folder)
    subprocess.run([REPOSITORY / "packaging/pack-cluster", folder], check=True,
                   env={**os.environ, "PACKAGE_RELEASE": str(release)})
    return folder


class Packages:
    """Those of the working tree, for this machine. Each is built once for all who share the folder `store`."""

    def __init__(self, store: Path) -> None:
        self._store = store
        with locked(store / "build"):
            if not (store / "built").exists():
                subprocess.run([REPOSITORY / "packaging/build", ARCH], check=True)
                (store / "built").touch()

    def read(self, suffix: str, release: int = 1) -> bytes:
        """A higher release has the same content, and is an upgrade to a package manager."""
        return self.path(suffix, release).read_bytes()

    def for_cluster(self, release: int = 1) -> Path:
        """A folder with the image, the chart, the plain manifests and the plugin."""
        folder = self._store / f"cluster-{release}"
        with locked(folder):
            if not folder.exists():
                pack_cluster(self.path(".tar.gz", release), Path(f"{folder}.new"), release).rename(folder)
        return folder

    def path(self, suffix: str, release: int = 1) -> Path:
        folder = self._store / f"release-{release}"
        with locked(folder):
            if not folder.exists():
                subprocess.run([REPOSITORY / "packaging/pack", ARCH, f"{folder}.new"], check=True,
                               env={**os.environ, "PACKAGE_RELEASE": str(release)})
                os.rename(f"{folder}.new", folder)
        path, = folder.glob(f"*{suffix}")
        return path


def _build_once(revision: str, stored: Path, commands: list[list[str]], product: str) -> bytes:
    with locked(stored):
        if not stored.exists():
            with tempfile.TemporaryDirectory(dir=stored.parent) as clone:
                for command in (["git", "clone", "-q", "--no-checkout", f"file://{REPOSITORY}", "."],
                                ["git", "checkout", "-q", "--detach", revision],
                                ["cmake", "-G", "Ninja", "-B", "build/release", "-DBUILD_TESTING=OFF"],
                                ["ninja", "-j2", "-C", "build/release"], *commands):
                    subprocess.run(command, cwd=clone, check=True)
                built, = Path(clone).glob(product)
                shutil.move(built, stored)
    return stored.read_bytes()


def build_release(revision: str, store: Path) -> bytes:
    """For the releases before 0.3.0, which were packed with CPack."""
    pack = ["cpack", "-G", "DEB", "--config", "build/release/CPackConfig.cmake", "-B", "build"]
    return _build_once(revision, store / f"podmend-{revision}.deb", [pack], "build/podmend_*.deb")


def build_program(revision: str, store: Path) -> bytes:
    return _build_once(revision, store / f"podmend-{revision}", [], "build/release/podmend")
