"""The node as a machine: commands, files and services."""

import os
import shlex
import subprocess

from .waiting import TIMEOUT, wait_for

CONTROL_PLANE = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")


class CommandError(AssertionError):
    def __init__(self, result):
        super().__init__(f"{shlex.join(result.args)} exited with {result.returncode}:\n{result.stdout}{result.stderr}")
        self.result = result


class Machine:
    def __init__(self, rig, control_plane=False):
        self.rig = rig
        self.is_vm = rig.is_vm and not control_plane
        self._control_plane = control_plane

    def popen(self, *command, **options):
        """Starts a command that runs beside the test. The options are subprocess.Popen's."""
        return self.rig.popen(command, self._control_plane, **options)

    def run(self, *command, input=b"", check=True, timeout=TIMEOUT, binary=False):
        """Returns .returncode, .stdout and .stderr. A failure raises CommandError unless check=False."""
        pipe = subprocess.PIPE
        with self.popen(*command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True) as process:
            try:
                out, err = process.communicate(input.encode() if isinstance(input, str) else input, timeout)
            except BaseException:
                os.killpg(process.pid, 9)
                raise
        result = subprocess.CompletedProcess([*map(str, command)], process.returncode,
                                             out if binary else out.decode(errors="replace"),
                                             err.decode(errors="replace"))
        if check and result.returncode:
            raise CommandError(result)
        return result

    def sh(self, script, *arguments, **options):
        """Runs a script with `sh -e`, and returns its output without the final newline."""
        return self.run("sh", "-ec", script, "sh", *arguments, **options).stdout.rstrip("\n")

    def read_bytes(self, path):
        if self._needs_command(path):
            result = self.run("cat", path, check=False, binary=True)
            if result.returncode:
                raise FileNotFoundError(result.stderr)
            return result.stdout
        with open(self.rig.open(path), "rb") as file:
            return file.read()

    def read(self, path):
        return self.read_bytes(path).decode()

    def exists(self, path):
        if self._needs_command(path):
            return self.run("test", "-e", path, check=False).returncode == 0
        try:
            os.close(self.rig.open(path, os.O_PATH))
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    def write(self, path, content, mode=0o644):
        """Replaces the file in one step with text or bytes, and makes its folders."""
        self.sh('mkdir -p "${1%/*}"; new=$(mktemp "${1%/*}/.XXXXXX"); cat >"$new"; chmod "$2" "$new"; mv "$new" "$1"',
                path, f"{mode:o}", input=content)

    def remove(self, *paths):
        self.run("rm", "-rf", "--", *paths)

    def systemctl(self, *arguments, **options):
        return self.run("systemctl", *arguments, **options)

    def _needs_command(self, path):
        # The links in /proc mean something only to a process of the node.
        return self.is_vm or str(path).startswith("/proc/")


class Service:
    """A systemd unit. Methods that change it return it, so that calls chain."""

    def __init__(self, machine, name):
        self.machine = machine
        self.unit = f"{name}.service"

    def show(self, *properties):
        lines = self.machine.systemctl("show", self.unit, "-p", ",".join(properties)).stdout.splitlines()
        return dict(line.split("=", 1) for line in lines)

    def pid(self):
        """As the node numbers it; 0 when it does not run."""
        return int(self.show("MainPID")["MainPID"])

    def active(self):
        return self.show("ActiveState")["ActiveState"] == "active"

    def start(self):
        return self._do("start")

    def stop(self):
        return self._do("stop")

    def restart(self):
        return self._do("restart")

    def signal(self, name):
        pid = self.pid()
        assert pid, f"{self.unit} does not run"
        self.machine.run("kill", f"-{name}", pid)
        return self

    def freeze(self):
        """SIGSTOP: its sockets stay open, and nothing answers."""
        return self.signal("STOP")

    def thaw(self):
        return self.signal("CONT")

    def kill(self):
        """SIGKILL, then waits until systemd has it running again."""
        def back():
            state = self.show("ActiveState", "InvocationID")
            return state["ActiveState"] == "active" and state["InvocationID"] != before

        before = self.show("InvocationID")["InvocationID"]
        self._forget_starts()
        self.signal("KILL")
        wait_for(back, f"{self.unit} to be back", interval=0.2)
        return self

    def drop_in(self, text, name="test"):
        """Adds to the unit, from its next start until the end of the test."""
        self.machine.write(f"/etc/systemd/system/{self.unit}.d/{name}.conf", text + "\n")
        self.machine.systemctl("daemon-reload")
        return self

    def _forget_starts(self):
        # Tests restart units more often than their start limit allows.
        self.machine.systemctl("reset-failed", self.unit, check=False)

    def _do(self, verb):
        self._forget_starts()
        self.machine.systemctl(verb, self.unit)
        return self
