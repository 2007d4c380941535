"""Command lines of node and java for the deoptimisation tests and benchmark."""
import shutil
import subprocess

from harness import WORKLOADS, conda

SCRIPT = WORKLOADS / "deopts.js"
PROGRAM = WORKLOADS / "Deopts.java"
LAZY = "code invalidated (lazy)"


def node(build):
    """"20" is the node on the PATH if that is 20; the others are conda-forge's, with libnode."""
    own = shutil.which("node")
    if build == "20" and own and subprocess.check_output([own, "-v"]).startswith(b"v20."):
        return own
    return conda("nodejs-" + build.removeprefix("conda-"), "node")


def node_command(build, *flags):
    return [node(build), "--allow-natives-syntax", *flags, SCRIPT]


def compile_java(folder):
    subprocess.run(["javac", "-d", folder, PROGRAM], check=True)
    return folder


def java_command(classes, *flags):
    return ["java", "-cp", classes, "-XX:CompileCommand=quiet", *flags, "Deopts"]


def marked_line(source, mark):
    """The number of the line that ends with the comment `// @mark`."""
    lines = source.read_text(encoding="utf-8").split("\n")
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// @{mark}"))


def places(row):
    return [(frame["name"], frame["line"]) for frame in row["stack"]]
