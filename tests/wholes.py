"""Runs the scenes of workloads/whole/ on any build of any VM."""
import functools
import subprocess

import deopt_vms
import luas
import phps
import pythons
import rubies
from harness import BUILD, PHP_JIT, WORKLOADS
from roots import JDK

HERE = WORKLOADS / "whole"
MADE = BUILD / "whole"
BUILDS = {
    "CPython": pythons.builds("3.9 3.11 3.14"),
    "Ruby": rubies.MATRIX,
    "PHP": phps.BUILDS,
    "Lua": [build for build in luas.LUAS + luas.LUAJITS if build.kind.startswith("Debian")],
    "Node": deopt_vms.NODES,
    "Java": deopt_vms.JAVAS,
}
# These cannot load an extension that was built for glibc, or hide what it needs.
UNABLE = ("musl", "hidden", "no exports")


def builds(*vms):
    return [build for vm in vms or BUILDS for build in BUILDS[vm]
            if not any(word in build.kind for word in UNABLE)]


@functools.cache
def extension(vm):
    library = MADE / vm / "relay.so"
    library.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", f"-DFOR_{vm.upper()}", f"-I{JDK}/include",
                    f"-I{JDK}/include/linux", "-o", library, HERE / "relay.c"], check=True)
    if vm == "Java":
        subprocess.run(["javac", "--release", "11", "-d", MADE, HERE / "Whole.java"], check=True)
    return library


def start(procs, build, *flags, jit=False):
    """`flags` are the VM's. `jit` turns on one that is off by default."""
    vm = build.vm.removesuffix("JIT")
    library, env = extension(vm), None
    if vm == "CPython":
        python = pythons.make_python(build.make, procs.folder)
        argv, env = [*python.argv, HERE / "whole.py"], python.env
    elif vm == "Ruby":
        argv = rubies.ruby(build.make + "-yjit" * jit, HERE / "whole.rb", *flags)
    elif vm == "PHP":
        argv = [*build.make(procs.folder), *PHP_JIT * jit, HERE / "whole.php"]
    elif vm == "Lua":
        argv = [*build.make(procs.folder), HERE / "whole.lua"]
    elif vm == "Node":
        argv = [*build.make(), "--allow-natives-syntax", *flags, HERE / "whole.js"]
    else:
        argv = [*build.make(), "-cp", MADE, "-XX:CompileCommand=quiet",
                "-XX:CompileCommand=exclude,Whole::cold", *flags, "Whole"]
    return procs.target([*argv, library], env=env)


def sample(procs, target, scene, *flags, command="stacks"):
    """The report, and the share that the scene has measured itself."""
    tracer = procs.attach(command, target, "--rate", 4000, "--max-overhead", 100, *flags)
    measured = float(target.go(scene))
    return tracer.report(), measured


def plain(name):
    """A function's name without its class."""
    return name if " " in name else name.rpartition("#")[2].rpartition(".")[2]


def names(row):
    """From the root inwards."""
    return [plain(frame["name"]) for frame in reversed(row["stack"])]


def count(rows):
    return sum(row["count"] for row in rows)
