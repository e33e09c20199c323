"""podmend on the node, installed from the build folder $PODMEND_BUILD and run as its own unit."""

import json
import os
import re
import subprocess
import tempfile
import textwrap
from pathlib import Path

from .journal import Journal
from .machine import CommandError, Service
from .rig import REPOSITORY
from .waiting import TIMEOUT, wait_for


def chosen_build():
    """Read at each use, since the benchmark chooses its build after it has imported this module."""
    return REPOSITORY / os.environ.get("PODMEND_BUILD", "build/release")


PROGRAM = chosen_build() / "podmend"

# LeakSanitizer stops the threads with ptrace, and the shadow memory is far beyond any sensible limit.
SANITIZER_DROP_IN = """\
[Service]
SystemCallFilter=ptrace
MemoryMax=infinity
Environment=UBSAN_OPTIONS=print_stacktrace=1
"""

SANITIZER_REPORT = re.compile(r"(Address|Leak|UndefinedBehavior)Sanitizer|: runtime error: ")
CRASH = re.compile(r"Watchdog timeout|code=(killed|dumped), status=\d+/(SEGV|ABRT|BUS|ILL|FPE|SYS)")


def install(node, build=None):
    build = build or chosen_build()
    with tempfile.TemporaryDirectory() as staging:
        result = subprocess.run(["cmake", "--install", build, "--prefix", "/usr"], text=True, capture_output=True,
                                env={**os.environ, "DESTDIR": staging})
        if result.returncode:
            raise CommandError(result)
        libraries = subprocess.run(["ldd", f"{staging}/usr/bin/podmend"], text=True, capture_output=True).stdout
        drop_ins = Path(staging, "usr/lib/systemd/system/podmend.service.d")
        drop_ins.mkdir(exist_ok=True)
        if "libasan" in libraries:
            (drop_ins / "sanitizers.conf").write_text(SANITIZER_DROP_IN)
        if os.environ.get("PODMEND_RUNTIME_WATCH") == "poll":
            (drop_ins / "poll.conf").write_text("[Service]\nEnvironment=PODMEND_RUNTIME_WATCH=poll\n")
        archive = subprocess.check_output(["tar", "-C", staging, "-c", *os.listdir(staging)])
    node.sh("tar -C / -xm --keep-directory-symlink --no-overwrite-dir; systemctl daemon-reload; "
            "journalctl --update-catalog", input=archive)
    if node.is_vm:
        node.run("sync")  # so that podmend outlasts a power cut


def matching(records, fields):
    return [record for record in records
            if all(str(record.get(key)) == str(value) for key, value in fields.items())]


class Podmend(Service):
    """Besides these methods it has those of any Service: start, stop, restart, kill, freeze, pid, drop_in."""

    def __init__(self, node, package=None):
        """With the content of a Debian package, that is installed in place of the build, and so started."""
        super().__init__(node, "podmend")
        if package:
            self.install_package(package)
        else:
            install(node)
        self.log = Journal(node)

    def install_package(self, package):
        self.machine.write("/root/podmend.deb", package)
        self.machine.run("dpkg", "--force-confold", "-i", "/root/podmend.deb")

    def configure(self, text, name="test"):
        """Writes /etc/podmend/podmend.conf.d/NAME.conf, without the text's indentation. start() or reload() next."""
        self.machine.write(f"/etc/podmend/podmend.conf.d/{name}.conf", textwrap.dedent(text).strip("\n") + "\n")
        return self

    def reload(self, check=True):
        """Returns the result of `systemctl reload`."""
        return self.machine.systemctl("reload", self.unit, check=check)

    def environment(self, **variables):
        """Replaces the variables that the test gives the daemon, from its next start on."""
        lines = [f"Environment={json.dumps(f'{key}={value}'.replace('%', '%%'))}" for key, value in variables.items()]
        return self.drop_in("\n".join(["[Service]", *lines]), "environment")

    def cli(self, *arguments, **options):
        """Runs `podmend ARGUMENTS` on the node. Options and result are as Machine.run()'s."""
        result = self.machine.run("podmend", *arguments, **options)
        if SANITIZER_REPORT.search(result.stderr):
            raise CommandError(result)
        return result

    def status(self):
        return json.loads(self.cli("status", "--json").stdout)

    def journal(self, **fields):
        """All entries of this test until now that have these fields: journal(PODMEND_EVENT="Deleted")."""
        self.log.sync()
        return matching(self.log.entries(), fields)

    def wait_journal(self, count=1, timeout=TIMEOUT, **fields):
        """Waits for the COUNTth entry with these fields, and returns it."""
        __tracebackhide__ = True
        return wait_for(lambda: matching(self.log.entries(), fields)[count - 1:],
                        f"journal entry number {count} with {fields}", timeout, interval=0.05)[0]

    def crashes(self):
        """The journal's lines about sanitizer reports, watchdog timeouts and fatal signals."""
        self.log.sync(streams=True)
        messages = (str(entry.get("MESSAGE")) for entry in self.log.entries())
        return [message for message in messages if SANITIZER_REPORT.search(message) or CRASH.search(message)]
