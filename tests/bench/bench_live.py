"""The CPU time that `top` and `serve` take for themselves, on a busy target."""
import tempfile
import time
from pathlib import Path

from harness import WORKLOADS, vm
from live import Service, Terminal
from measure import ROUNDS, Row, cpu_seconds

SCRAPE_SECONDS = 5  # three times as often as a usual Prometheus


def share_of_a_core(pid, at_the_end=lambda: None):
    time.sleep(1)
    start, used = time.monotonic(), cpu_seconds(pid)
    time.sleep(SCRAPE_SECONDS)
    at_the_end()
    return 100 * (cpu_seconds(pid) - used) / (time.monotonic() - start)


def top(target, view):
    with tempfile.TemporaryDirectory() as folder, \
            Terminal(Path(folder), target.pid, "--view", view) as terminal:
        terminal.wait("PER SECOND|AT LEAST /S")
        return share_of_a_core(terminal.pid())


def serve(procs, target):
    service = Service(procs, [target])
    share = share_of_a_core(service.process.pid, service.scrape)
    service.process.terminate()
    service.process.wait()
    return share


def rows(procs):
    for name, argv in [("SDK toy", [vm("toy")]),
                       ("CPython", ["/usr/bin/python3.11", WORKLOADS / "shop.py"])]:
        target = procs.target(argv)
        target.send("run 100000000000")
        for view in ("opcodes", "functions"):
            yield Row(f"top, {view} of {name}: share of a core",
                      [top(target, view) for _ in range(ROUNDS)], "%", most=1)
        yield Row(f"serve, every metric of {name}: share of a core",
                  [serve(procs, target) for _ in range(ROUNDS)], "%", most=1)
        target.kill()
