"""The builds of CPython that the tests use.

A build's name is its release, with `t` if it is free-threaded, then any of these after dashes:

    lib       the interpreter is in libpython
    static    libpython.a is linked in, and its symbols are hidden
    hidden    stands in for that where there is no libpython.a: its exports are renamed
    musl      built by tests/vms/cpython/build-musl
    debian    Debian 13's, in its own root
    stripped  without a symbol table
"""
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from harness import BUILD, WORKLOADS, conda
from matrix import Build
from roots import debian13

HERE = WORKLOADS / "cpython"
DEBIAN = "/usr/bin/python3.11"
RELEASES = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15", "3.13t", "3.14t"]
KINDS = {"lib": "libpython", "static": "linked in with hidden symbols", "debian": "Debian 13",
         "hidden": "no exports"}
# conda-forge has no libpython for 3.15.
NAMES = [*RELEASES, *(f"{release}-lib" for release in RELEASES if release != "3.15"),
         *(f"{release}-stripped" for release in RELEASES if release != "3.11"),
         *(f"{release}-hidden-stripped" for release in RELEASES if release != "3.11"),
         "3.11-static", "3.11-static-stripped", "3.11-musl", "3.13-debian"]


def builds(quick):
    """Every build, for the matrix. `quick` names those of `make test`."""
    found = []
    for name in NAMES:
        release, *kinds = name.split("-")
        words = ["free-threaded"] * ("t" in release) + [KINDS.get(kind, kind) for kind in kinds]
        found.append(Build("CPython", release.rstrip("t"),
                           "Debian 12" if name == "3.11" else ", ".join(words),
                           quick=name in quick.split(), make=name))
    return found


@dataclass
class Python:
    argv: list
    version: str
    env: dict = field(default_factory=dict)
    is_hidden: bool = False
    is_free_threaded: bool = False

    def is_at_least(self, minor):
        return int(self.version.split(".")[1]) >= minor

    def name(self, qualified):
        """Code objects have had a qualified name since 3.11."""
        return qualified if self.is_at_least(11) else qualified.rpartition(".")[2]


def installed(release):
    if release == "3.11":
        return DEBIAN
    package = f"python-freethreading-{release[:-1]}" if "t" in release else f"python-{release}"
    return conda(package, f"python{release}")


def home_of(release):
    return Path(installed(release)).resolve().parent.parent


def linked(release, kinds, program):
    """The argv that makes `program`, or None if the installed one serves."""
    compiler = ["cc", "-o", program, HERE / "embed.c"]
    if "static" in kinds:
        archive = f"/usr/lib/python{release}/config-{release}-x86_64-linux-gnu/libpython{release}.a"
        return [*compiler, "-no-pie", archive, "-Wl,--exclude-libs,ALL", "-lm", "-lz", "-lexpat"]
    if "lib" in kinds:
        folder = home_of(release) / "lib"
        return [*compiler, f"-L{folder}", f"-l:libpython{release}.so.1.0", f"-Wl,-rpath,{folder}"]
    return ["cp", installed(release), program] if kinds else None


def rename_exports(program):
    sections = subprocess.check_output(["readelf", "-SW", program], text=True).split()
    start, size = (int(word, 16) for word in sections[sections.index(".dynstr") + 3:][:2])
    with open(program, "r+b") as file:
        file.seek(start)
        names = file.read(size).replace(b"Py", b"Qy")
        file.seek(start)
        file.write(names)


def make_python(name, folder):
    """Whatever has to be made goes into `folder`."""
    release, *kinds = name.split("-")
    version, program = release.rstrip("t"), Path(folder) / "embedder"
    if "musl" in kinds:
        return Python([BUILD / "matrix" / f"python-{name}" / "bin" / f"python{release}"], version)
    if "debian" in kinds:
        return Python(debian13(f"python{release}"), version)
    if not (maker := linked(release, kinds, program)):
        return Python([installed(release)], version, is_free_threaded="t" in release)
    subprocess.run(maker, check=True)
    if "stripped" in kinds:
        subprocess.run(["strip", program], check=True)
    if "hidden" in kinds:
        rename_exports(program)
    home = home_of(release)
    return Python([program], version, {"PYTHONHOME": str(home), "LD_LIBRARY_PATH": f"{home}/lib"},
                  "static" in kinds or "hidden" in kinds, "t" in release)
