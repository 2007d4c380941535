"""Runs the programs of another Debian release, which `make debian-13` unpacks."""
from harness import BUILD, ROOT

DEBIAN_13 = BUILD / "matrix" / "debian-13"


def debian13(*argv):
    """The argv that runs a program of Debian 13 under chroot, and keeps the PID. The project, /tmp
    and the working directory are at the same paths inside."""
    assert (DEBIAN_13 / "usr").exists(), "run `make debian-13`"
    program = {"java": "/usr/lib/jvm/java-21-openjdk-amd64/bin/java"}.get(argv[0], argv[0])
    return [str(ROOT / "scripts" / "in-root"), str(DEBIAN_13), program, *map(str, argv[1:])]
