"""Runs the programs of another Debian release, which `make debian-13` unpacks."""
from pathlib import Path

from harness import BUILD, ON_ARM64, ROOT

DEBIAN_13 = BUILD / "matrix" / "debian-13"
JDK = Path("/usr/lib/jvm") / ("java-21-openjdk-arm64" if ON_ARM64 else "java-17-openjdk-amd64")

# The programs of the system that the tests run on.
PYTHON, PHP = ("/usr/bin/python3.13", "php8.4") if ON_ARM64 else ("/usr/bin/python3.11", "php8.2")


def debian13(*argv):
    """The argv that runs a program of Debian 13 under chroot, and keeps the PID. The project, /tmp
    and the working directory are at the same paths inside."""
    if ON_ARM64:
        return [str(JDK / "bin" / "java") if argv[0] == "java" else argv[0], *map(str, argv[1:])]
    assert (DEBIAN_13 / "usr").exists(), "run `make debian-13`"
    program = {"java": "/usr/lib/jvm/java-21-openjdk-amd64/bin/java"}.get(argv[0], argv[0])
    return [str(ROOT / "scripts" / "in-root"), str(DEBIAN_13), program, *map(str, argv[1:])]
