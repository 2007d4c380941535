"""One server for each source, for the tests that need threads, fibers, `fork` or `exec`.

All obey the commands of workloads/toy/commands.c, whose work is counted in rounds.
"""
from dataclasses import dataclass

import pytest

from harness import vm
from sources import SCRIPTS, count_row

RUBY = ["/usr/bin/ruby3.1", "--disable-gems", SCRIPTS / "server.rb"]
ROUND_SECONDS = 100e-6  # of CPU time, when it is sampled


@dataclass
class Server:
    source: str
    argv: list
    command: str
    flags: tuple
    row: str  # what each round adds one to; for samples, the function that it runs

    def attach(self, procs, target, *flags, **options):
        return procs.attach(self.command, target, "--source", self.source, *self.flags, *flags,
                            **options)

    def count(self, report, pid=None):
        return count_row(report, self.row, pid)

    def assert_counted(self, report, rounds, pid=None):
        if self.source == "sample":
            # Ticks that came to nothing may have been this function's.
            ticks = rounds * ROUND_SECONDS * report["rate"]
            slack = 0.15 * ticks + 3 * ticks ** 0.5
            assert ticks - slack - report["lost"] <= self.count(report, pid) <= ticks + slack
            assert self.count(report, pid) >= ticks / 2
        else:
            assert self.count(report, pid) == rounds, report["warnings"]
            assert report["lost"] == 0


SERVERS = [
    Server("sdk", [vm("toy")], "calls", ("--exact",), "inner"),
    Server("uprobe", [*RUBY, "ops"], "ops", ("--exact",), "opt_mod"),
    Server("usdt", [*RUBY, "calls"], "calls", ("--exact",), "Object#inner"),
    Server("sample", [*RUBY, "stacks"], "stacks", ("--rate", 2000), "Object#inner"),
]
every_server = pytest.mark.parametrize("server", SERVERS, ids=lambda server: server.source)
