"""A cgroup of the tests' own, under the one that they run in."""
import itertools
import os
import signal
from pathlib import Path

from harness import eventually

NUMBERS = itertools.count()


def own_folder():
    """In version 2 of cgroups, or else in the hierarchy that counts PIDs."""
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    paths = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
    found = [mount[1] + paths[""] for mount in mounts if mount[2] == "cgroup2"]
    found += [mount[1] + paths["pids"] for mount in mounts
              if mount[2] == "cgroup" and "pids" in mount[3].split(",")]
    assert found, "the tests need a cgroup file system"
    return Path(found[0])


class Cgroup:
    """To be used in a `with`, which ends the processes that are left in it."""

    def __init__(self, path=None):
        self.path = path or own_folder() / f"vmscope-test-{os.getpid()}-{next(NUMBERS)}"
        self.flags = ["--cgroup", str(self.path)]
        self.path.mkdir()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.remove()

    def below(self, name):
        return Cgroup(self.path / name)

    def command(self, argv):
        """The argv that runs a program inside, and keeps the PID."""
        return ["sh", "-c", 'echo $$ > "$0" && exec "$@"', self.path / "cgroup.procs", *argv]

    def take(self, pid):
        (self.path / "cgroup.procs").write_text(str(pid))

    def pids(self):
        return {int(pid) for file in self.path.rglob("cgroup.procs")
                for pid in file.read_text().split()}

    def kill(self):
        left = self.pids()
        for pid in left:
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                continue
        return left

    def remove(self):
        eventually(self.kill, lambda left: not left)
        for file in sorted(self.path.rglob("cgroup.procs"), key=lambda file: -len(file.parts)):
            eventually(lambda: is_removed(file.parent))


def is_removed(folder):
    """A process leaves the list a moment before it lets go of the cgroup."""
    try:
        folder.rmdir()
    except OSError:
        return False
    return True
