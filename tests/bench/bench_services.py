"""A service of many workers: attaching, following forks, and being left on."""
import contextlib
import os
import time

from cgroups import Cgroup
from inspect_target import clocks_of
from live import Service
from measure import ROUNDS, Row, cpu_seconds
from services import WORKERS, order
from twins import KINDS, slowdowns, summary, work_of

SCRAPE_SECONDS = 15
FORKS = 20


def attach(procs, cgroup):
    began = time.monotonic()
    tracer = procs.attach("stacks", cgroup)
    took = time.monotonic() - began
    report = tracer.report()
    assert len(report["processes"]) == len(cgroup.pids())
    return 1000 * took, report["tracer_peak_bytes"] / 2**20


def attaching(procs, workers, most_ms, most_mb):
    with Cgroup() as cgroup:
        order(procs.target(cgroup.command(WORKERS)), f"fork {workers - 1}")
        times, sizes = zip(*(attach(procs, cgroup) for _ in range(ROUNDS)))
    yield Row(f"stacks of {workers} workers: start to attached", times, "ms", most=most_ms)
    yield Row(f"stacks of {workers} workers: tracer's memory", sizes, "MB", most=most_mb)


def fork_to_clock(master, pid):
    time.sleep(0.05)
    before, began = len(clocks_of(pid)), time.monotonic()
    order(master, "fork 1")
    while len(clocks_of(pid)) == before:
        pass
    return 1000 * (time.monotonic() - began)


def following(procs):
    with Cgroup() as cgroup:
        master = procs.target(cgroup.command(WORKERS))
        tracer = procs.attach("stacks", cgroup)
        delays = [fork_to_clock(master, tracer.pid) for _ in range(FORKS)]
        tracer.report()
    yield Row("from asking for a fork to the worker's clock", delays, "ms", most=10)


def share_of_a_core(service):
    began, used = time.monotonic(), cpu_seconds(service.process.pid)
    assert service.get(f"/debug/pprof/profile?seconds={SCRAPE_SECONDS}")[0] == 200
    service.scrape()
    return 100 * (cpu_seconds(service.process.pid) - used) / (time.monotonic() - began)


def left_on(procs):
    with Cgroup() as cgroup:
        master = procs.target(cgroup.command(WORKERS))
        for pid in order(master, "spin 64"):
            os.setpriority(os.PRIO_PROCESS, pid, 19)  # so that the machine stays usable
        service = Service(procs, [cgroup], "--metrics", "none")
        time.sleep(2)
        shares = [share_of_a_core(service) for _ in range(min(ROUNDS, 2))]
        service.process.terminate()
        service.process.wait()
    yield Row("serve's sampler on 64 busy workers, scraped: share of a core", shares, "%", most=0.5)


@contextlib.contextmanager
def serving(procs, target):
    with Cgroup() as cgroup:
        cgroup.take(target.pid)
        service = Service(procs, [cgroup], "--metrics", "none")
        yield
        service.process.terminate()
        service.process.wait()
        (cgroup.path.parent / "cgroup.procs").write_text(str(target.pid))


def rows(procs):
    yield from attaching(procs, 64, 300, 48)
    yield from attaching(procs, 640, 2000, 128)
    yield from following(procs)
    yield from left_on(procs)
    found = slowdowns(procs, ["/usr/bin/python3.11", KINDS / "kinds.py"], work_of(10),
                      lambda target: serving(procs, target))
    yield from summary("CPython 3.11 under serve's sampler", found, most=1.01)
