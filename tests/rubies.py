"""The Ruby builds and JITs that the tests and the benchmarks run.

A name is a version, then where the build is from unless that is the usual place, then any JIT.
"""
import subprocess
from pathlib import Path

from harness import BUILD, ON_ARM64, WORKLOADS, conda
from matrix import Build
from roots import debian13

SCRIPTS = WORKLOADS / "ruby"
BUILDS = ["3.1", "3.4", "4.0"]
JITS = ["3.4-yjit", "4.0-yjit", "4.0-zjit"]
STATS_FLAGS = {"yjit": "--yjit-stats=quiet", "zjit": "--zjit-stats-quiet"}
MUSL = BUILD / "matrix" / "ruby-musl" / "bin"

MATRIX = [
    Build("Ruby", "3.1", "Debian 12", quick=True, make="3.1"),
    Build("Ruby", "3.1", "conda-forge", make="3.1-conda"),
    Build("Ruby", "3.1", "musl", make="3.1-musl"),
    Build("Ruby", "3.1", "musl, linked in, stripped", make="3.1-linked"),
    Build("Ruby", "3.2", "conda-forge", make="3.2"),
    Build("Ruby", "3.2", "stripped", make="3.2-stripped"),
    Build("Ruby", "3.3", "Debian 13", quick=True, make="3.3-debian"),
    Build("Ruby", "3.3", "conda-forge", make="3.3"),
    Build("Ruby", "3.3", "stripped", make="3.3-stripped"),
    Build("Ruby", "3.4", "conda-forge", make="3.4"),
    Build("Ruby", "3.4", "stripped", make="3.4-stripped"),
    Build("Ruby", "4.0", "conda-forge", make="4.0"),
    Build("Ruby", "4.0", "stripped", quick=True, make="4.0-stripped"),
]
# The others were built without one.
WITH_JIT = [build for build in MATRIX if build.version != "3.2" and build.make != "3.3-debian"]
if ON_ARM64:
    WITH_JIT = [Build("Ruby", "3.3", "Debian 13's source, with YJIT", make="3.3-rebuilt")]


def with_library(version, folder, make):
    """The argv of conda-forge's Ruby, run from the library that `make(original, copy)` writes."""
    program = conda(f"ruby-{version}", "ruby")
    libraries = Path(program).resolve().parent.parent / "lib"
    copy = folder / "lib" / f"libruby.so.{version}"
    if not copy.exists():
        copy.parent.mkdir(parents=True, exist_ok=True)
        make(libraries / copy.name, copy)
        (copy.parent / "ruby").symlink_to(libraries / "ruby")
    return ["env", f"LD_PRELOAD={copy}", f"LD_LIBRARY_PATH={libraries}", program]


def strip(original, copy):
    subprocess.run(["strip", "-o", copy, original], check=True)


def program(version, origin):
    if origin == "stripped":
        return with_library(version, BUILD / "matrix" / f"ruby-{version}-stripped", strip)
    if origin == "debian":
        return debian13("ruby")
    if origin == "rebuilt":
        return ["env", f"LD_LIBRARY_PATH={BUILD / 'matrix' / 'ruby-yjit'}",
                "RUBYLIB=/usr/lib/aarch64-linux-gnu/ruby/3.3.0", "ruby"]
    if origin in ("musl", "linked"):
        return [str(MUSL / ("ruby" if origin == "musl" else "ruby-linked"))]
    if version == "3.1" and not origin:
        return ["/usr/bin/ruby3.1"]
    return [conda(f"ruby-{version}", "ruby")]


def ruby(build, script, *flags, stats=False):
    """The command line for a name."""
    version, *words = build.split("-")
    jit = words.pop() if words and words[-1] in STATS_FLAGS else None
    options = [f"--{jit}"] if jit else []
    if stats:
        options.append("--yjit-stats" if version == "3.1" else STATS_FLAGS[jit])
    return [*program(version, "".join(words)), *options, *flags, str(SCRIPTS / script)]
