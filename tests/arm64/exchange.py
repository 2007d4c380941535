"""exchange.py FOLDER save|open: each CPU saves recordings and reports, and opens the other's."""
import os
import sys
from pathlib import Path

from harness import vmscope

OWN = os.uname().machine
WORK = "local function work(x) return x + x end for i = 1, %d do work(i) end"
COMMANDS = {"stacks": (["--native", "--rate", 1000], 3000000), "ops": (["--exact"], 1000)}
FORMATS = ["text", "json", "folded"]


def report(path, format):
    done = vmscope("report", path, "--format", format)
    assert done.returncode == 0, done.stderr
    return done.stdout


def save(folder):
    for command, (flags, rounds) in COMMANDS.items():
        path = folder / f"{OWN}-{command}.recording"
        done = vmscope(command, *flags, "--format", "json", "-o", path, "--",
                       "lua5.4", "-e", WORK % rounds)
        assert done.returncode == 0, done.stderr
        for format in FORMATS:
            path.with_suffix(f".{format}").write_text(report(path, format))


def open_others(folder):
    paths = [path for path in folder.glob("*.recording") if not path.name.startswith(OWN)]
    assert len(paths) == len(COMMANDS)
    for path in paths:
        for format in FORMATS:
            assert report(path, format) == path.with_suffix(f".{format}").read_text(), path


if __name__ == "__main__":
    {"save": save, "open": open_others}[sys.argv[2]](Path(sys.argv[1]))
