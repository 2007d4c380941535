"""Short of descriptors or memory, each command works or names that cause."""
import re
import subprocess

import pytest

from harness import ENVIRONMENT, PATIENCE, VMSCOPE, read_line, vm, vmscope
from recordings import many_stacks, save
from sources import SOURCES, every_source

MB = 1 << 20
CAUSES = {"nofile": "Too many open files", "as": "out of memory|Cannot allocate memory|ulimit -v"}
both_limits = pytest.mark.parametrize("limit", CAUSES)


def run_limited(limit, value, args):
    """The exit status and all that was said. `serve` is stopped once it is up."""
    with subprocess.Popen(["prlimit", f"--{limit}={value}", VMSCOPE, *map(str, args)], bufsize=0,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, env=ENVIRONMENT) as process:
        said = ""
        while args[0] == "serve" and (line := read_line(process.stdout)):
            said += line
            if "serving http" in line:
                process.terminate()
        said += process.communicate(timeout=PATIENCE)[0].decode()
    return process.returncode, said


def sweep(limit, args, is_whole):
    """Raises a limit from where the program can hardly start until the command does all its work.
    Until then the cause must be named, and no other."""
    value, refusals = (4, 0) if limit == "nofile" else (8 * MB, 0)
    while True:
        status, said = run_limited(limit, value, args)
        named = re.search(CAUSES[limit], said)
        if status == 0 and not named:
            assert is_whole(said) and refusals, (value, said)
            return
        if status != 127 and (said or status > 0):  # else it ended in the dynamic linker
            assert status in (0, 1) and named, (value, status, said)
            assert not re.search(r"as root|sudo|install|Linux 6\.1 or|does not exist", said), said
            refusals += 1
        value += 1 if limit == "nofile" else max(MB, value // 16)


@both_limits
@every_source
def test_attaching(procs, source, limit):
    target = procs.target(source.argv())
    sweep(limit, [source.command, "-p", target.pid, *source.flags, "-d", 0.01],
          lambda said: f"source {source.name}" in said and "accuracy:" in said)
    assert target.go() == "done"


@both_limits
def test_launching(tmp_path, limit):
    sweep(limit, ["trace", "-o", tmp_path / "out.json", "--", vm("toy"), "run 3"],
          lambda said: "12 events written, 0 lost" in said)


@both_limits
def test_serving(procs, limit):
    sweep(limit, ["serve", "-p", procs.target([vm("toy")]).pid, "--listen", "127.0.0.1:0"],
          lambda said: "has no" not in said)


@both_limits
def test_info(procs, limit):
    args = ["info", "-p", procs.target(SOURCES[3].argv()).pid]
    whole = re.sub(r"\d+ ns", "", vmscope(*args).stdout)
    sweep(limit, args, lambda said: re.sub(r"\d+ ns", "", said) == whole)


@both_limits
def test_report(tmp_path, limit):
    path, output = save(tmp_path, many_stacks(5000)), tmp_path / "out.html"
    sweep(limit, ["report", path, "-o", output], lambda _: "leaf4999" in output.read_text())
