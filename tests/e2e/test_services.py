"""Real servers under load, whose workers are replaced every second."""
import collections
import re

import pytest

from harness import eventually, totals
from inspect_target import family_of
from phps import Fpm
from roots import DEBIAN_13
from services import REQUESTS_PER_WORKER, Gunicorn, Puma, load


class RecyclingFpm(Fpm):
    workers = f"pm.max_children = 2\npm.max_requests = {REQUESTS_PER_WORKER}"
    jit_settings = ["-dopcache.jit_hot_side_exit=0"]  # an exit stays one

    def enter(self, cgroup):
        for pid in eventually(lambda: family_of(self.master.pid), lambda pids: len(pids) == 3):
            cgroup.take(pid)

    def ask(self):
        return self.get("shop.php")


def assert_counted_once_or_admitted(report, counted, served, first):
    """Workers that were there `first` are exact. A later one may have begun before its probes."""
    assert all(count <= served[pid] for pid, count in counted.items())
    assert all(counted.get(pid, 0) == served[pid] for pid in first)
    assert set(counted) - first
    if counted != served:
        assert not report["exact"] and report["coverage"] < 1
        assert any("before its probes" in warning for warning in report["warnings"])


def calls_by_pid(report, function):
    return totals([row for row in report["calls"] if row["name"] == function], "pid")


@pytest.mark.parametrize("kind", [Gunicorn, Puma])
def test_each_request_is_counted_once_or_admitted_as_lost(procs, cgroup, kind):
    server = kind(procs, cgroup)
    server.ask()
    first = eventually(cgroup.pids, lambda pids: len(pids) == 3)
    tracer = procs.attach("calls", cgroup, "--exact")
    served = load(server.ask)
    report = tracer.report()
    assert_counted_once_or_admitted(report, calls_by_pid(report, server.function), served, first)


def test_so_are_the_calls_of_fpm(procs, cgroup):
    with RecyclingFpm(procs, DEBIAN_13, "8.4", jit=False) as server:
        server.enter(cgroup)
        first = cgroup.pids()
        tracer = procs.attach("calls", cgroup, "--exact")
        served = load(server.ask)
        report = tracer.report()
    assert_counted_once_or_admitted(report, calls_by_pid(report, "handle"), served, first)


def test_so_are_the_exits_that_fpm_logs(procs, cgroup):
    with RecyclingFpm(procs, DEBIAN_13, "8.4", jit=True) as server:
        server.enter(cgroup)
        first = cgroup.pids()
        tracer = procs.attach("exits", cgroup, "--exact")
        load(server.ask)
        report = tracer.report()
    logged = collections.Counter(
        map(int, re.findall(r'child (\d+) said into stderr: " *TRACE \d+ exit ', server.logged)))
    assert_counted_once_or_admitted(report, totals(report["exits"], "pid"), logged, first)
