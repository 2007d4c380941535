"""The builds of node and java, and their command lines, for the tests and the benchmark."""
import re
import shutil
import subprocess
from pathlib import Path

from harness import BUILD, WORKLOADS, conda
from matrix import Build
from roots import debian13

SCRIPT = WORKLOADS / "deopts.js"
PROGRAM = WORKLOADS / "Deopts.java"
# For the scenarios "warm" and "deep": only their methods are compiled, and no frame is hidden.
DIVING = ["-Xbatch", "-XX:-TieredCompilation", "-XX:CompileCommand=compileonly,Deopts::descend",
          "-XX:CompileCommand=compileonly,Deopts::probe", "-XX:+UnlockDiagnosticVMOptions",
          "-XX:+ShowHiddenFrames", "-XX:InterpreterProfilePercentage=0"]
LAZY = "code invalidated (lazy)"


def node(build):
    """"20" is the node on the PATH if that is 20; the others are conda-forge's, with libnode."""
    own = shutil.which("node")
    if build == "20" and own and subprocess.check_output([own, "-v"]).startswith(b"v20."):
        return own
    return conda("nodejs-" + build.removeprefix("conda-"), "node")


def node_command(build, *flags):
    """`build` is one of NODES, or a name for node()."""
    program = build.make() if isinstance(build, Build) else [node(build)]
    return [*program, "--allow-natives-syntax", *flags, SCRIPT]


def compile_java(folder):
    subprocess.run(["javac", "--release", "11", "-d", folder, PROGRAM], check=True)
    return folder


def java_command(classes, *flags, build=None):
    java = build.make() if build else ["java"]
    return [*java, "-cp", classes, "-XX:CompileCommand=quiet", *flags, "Deopts"]


def java(release):
    return conda(f"openjdk-{release}", "java")


def stripped(program, pattern):
    """The argv that runs a program of conda-forge with a stripped copy of its VM's library in place
    of the real one, which is at `pattern` in its package."""
    package = Path(program).parent.parent
    library = next(package.glob(pattern))
    copy = BUILD / "stripped" / package.name
    if not copy.exists() or copy.stat().st_mtime < library.stat().st_ctime:
        copy.parent.mkdir(exist_ok=True)
        subprocess.run(["strip", "-o", copy, library], check=True)
    return ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" "$1" && shift && exec "$@"',
            copy, library, program]


def conda_builds(vm, release, program, pattern, quick=None):
    """A release with its symbols and without. `quick` is the kind of the one in `make test`."""
    return [Build(vm, release, "", quick == "", lambda: [program()]),
            Build(vm, release, "stripped", quick == "stripped",
                  lambda: stripped(program(), pattern))]


def java_builds(release, quick=None):
    return conda_builds("Java", release, lambda: java(release), "lib/jvm/lib/server/libjvm.so",
                        quick)


def node_builds(release, quick=None):
    return conda_builds("Node", release, lambda: node(f"conda-{release}"), "lib/libnode.so.*",
                        quick)


JAVAS = [*java_builds("11", ""), *java_builds("17"), *java_builds("21"),
         *java_builds("25", "stripped"), Build("Java", "17", "Debian 12", True, lambda: ["java"]),
         Build("Java", "21", "Debian 13", True, lambda: debian13("java"))]
NODES = [*node_builds("20", ""), *node_builds("22"), *node_builds("24"),
         *node_builds("26", "stripped"),
         Build("Node", "20", "Debian 13, stripped", True, lambda: debian13("node"))]


def named(builds, name):
    return next(build for build in builds if str(build) == name)


def steady(name):
    """A Java method's name without what the VM numbers anew in each run."""
    return re.sub(r"(?<=\$\$Lambda)\$\d+|[/+](0x)?[0-9a-f]+(?=\.[^.]*$)", "", name)


def frames(row):
    return [[frame["name"], frame["file"], frame["line"]] for frame in row["stack"]]


def java_frames(said):
    """A backtrace that a workload has printed: "name,file,line" for each frame."""
    parts = (frame.split(",") for frame in said.split())
    return [[steady(name), None if file == "null" else file, int(line) if int(line) > 0 else None]
            for name, file, line in parts]


def marked_line(source, mark):
    """The number of the line that ends with the comment `// @mark`."""
    lines = source.read_text(encoding="utf-8").split("\n")
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// @{mark}"))


def places(row):
    return [(frame["name"], frame["line"]) for frame in row["stack"]]
