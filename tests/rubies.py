"""The Ruby builds and JITs that the tests and the benchmarks run."""
from harness import WORKLOADS, conda

SCRIPTS = WORKLOADS / "ruby"
BUILDS = ["3.1", "3.4", "4.0"]
JITS = ["3.4-yjit", "4.0-yjit", "4.0-zjit"]
STATS_FLAGS = {"yjit": "--yjit-stats=quiet", "zjit": "--zjit-stats-quiet"}


def ruby(build, script, *flags, stats=False):
    """The command line for a name from BUILDS or JITS."""
    version, _, jit = build.partition("-")
    program = "/usr/bin/ruby3.1" if version == "3.1" else conda(f"ruby-{version}", "ruby")
    options = [f"--{jit}"] if jit else []
    if stats:
        options.append(STATS_FLAGS[jit])
    return [program, *options, *flags, str(SCRIPTS / script)]
