"""One workload for each source, for the tests that every source must pass.

Each answers a line on stdin with some work and "done"; `counted` checks a report of one such step.
"""
import shutil
from dataclasses import dataclass
from typing import Callable

import pytest

from harness import WORKLOADS, vm

STEP = 3000
SAMPLED_SECONDS = 0.2  # of CPU time, in a step of step.py
SCRIPTS = WORKLOADS / "sources"


def count_row(report, name, pid=None):
    """The count of an opcode or a function, or of the stacks that hold a function."""
    return sum(row["count"] for row in report[report["command"]] if pid in (None, row.get("pid"))
               and any(part["name"] == name for part in row.get("stack", [row])))


@dataclass
class Source:
    name: str
    program: Callable[[], str]
    script: str
    command: str
    flags: tuple
    row: str  # what each step adds STEP to; for samples, the function that takes its time

    def argv(self, program=None, *arguments):
        return [program or self.program(), str(SCRIPTS / self.script), *arguments]

    def count(self, report):
        return count_row(report, self.row)

    def assert_counted(self, report, steps=1):
        assert report["source"] == self.name
        if self.name == "sample":
            ticks = steps * SAMPLED_SECONDS * report["rate"] * report["coverage"]
            assert self.count(report) == pytest.approx(ticks, rel=0.25)
        else:
            assert self.count(report) == steps * STEP, report["warnings"]


SOURCES = [
    Source("sdk", lambda: vm("lua"), "step.lua", "calls", ("--exact",), "negate"),
    Source("uprobe", lambda: shutil.which("lua5.4"), "step.lua", "ops", ("--exact",), "UNM"),
    Source("usdt", lambda: vm("tclsh"), "step.tcl", "calls", ("--exact",), "negate"),
    Source("sample", lambda: "/usr/bin/python3.11", "step.py", "stacks", ("--rate", 1000), "step"),
]
every_source = pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.name)
