"""Stock builds of Lua and LuaJIT. A build's `make` takes a scratch folder, and gives its argv."""
import subprocess

from harness import WORKLOADS
from matrix import Build
from roots import debian13

SCRIPTS = WORKLOADS / "lua"


def embedded(*flags):
    def make(folder):
        subprocess.run(["cc", "-s", "-o", folder / "host", SCRIPTS / "host.c", *flags, "-lm"],
                       check=True)
        return [folder / "host"]
    return make


def builds(vm, version, program, library, quick, on_13=True):
    yield Build(vm, version, "Debian 12", True, lambda _: [program])
    if on_13:
        yield Build(vm, version, "Debian 13", quick, lambda _: debian13(program))
    headers = f"-I/usr/include/{'luajit-2.1' if vm == 'LuaJIT' else program}"
    yield Build(vm, version, "shared", quick, embedded(headers, f"-l{library}"))
    yield Build(vm, version, "linked in, hidden", quick, embedded(headers, f"-l:lib{library}.a"))


LUAS = [build for version in ("5.1", "5.2", "5.3", "5.4") for build in builds(
    "Lua", version, f"lua{version}", f"lua{version}", version == "5.4", version != "5.2")]
LUAJITS = list(builds("LuaJIT", "2.1", "luajit", "luajit-5.1", True))
