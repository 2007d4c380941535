"""Slowdowns of a few percent, on a machine whose speed drifts by more than that: a traced VM and an
untraced twin share one CPU, and do the same work at nearly the same moments.

`tracing` is a function of a target that gives a context manager, as `vmscope` does. `work` has a
line for each kind of work; the results are by kind too, with a value for each round.
"""
import contextlib
import os
import select
import statistics
import time

from harness import WORKLOADS
from measure import ROUNDS, Row

KINDS = WORKLOADS / "bench"
TURNS = 16


def work_of(times, kinds=("calls", "arithmetic", "tables", "library")):
    """For the scripts in KINDS."""
    return {kind: f"{kind} {times}" for kind in kinds}


def vmscope(procs, command, *flags, reports=None, **options):
    @contextlib.contextmanager
    def tracing(target):
        tracer = procs.attach(command, target, *flags, **options)
        yield tracer
        report = tracer.report()
        assert report[command] or command == "exits"
        if reports is not None:
            reports.append(report)
    return tracing


def take_turns(plain, traced, line, turns=TURNS):
    """The median ratio of their times. A turn must be long enough to hold its share of samples."""
    def seconds(target):
        start = time.perf_counter()
        target.go(line)
        return time.perf_counter() - start

    def ratio(*order):
        took = {target: seconds(target) for target in order}
        return took[traced] / took[plain]

    return statistics.median(ratio(plain, traced) if turn % 2 else ratio(traced, plain)
                             for turn in range(turns))


def race(seconds):
    """For the governor, which spends by the clock: both run without a pause, and share the CPU."""
    def compare(plain, traced, line):
        done, end = {plain: 0, traced: 0}, time.perf_counter() + seconds
        by_pipe = {target.stdout: target for target in done}
        for target in [*done] * 2:
            target.send(line)
        while time.perf_counter() < end:
            for pipe in select.select(by_pipe, [], [])[0]:
                by_pipe[pipe].go(line)
                done[by_pipe[pipe]] += 1
        for target in [*done] * 2:
            target.line()
        return done[plain] / done[traced]
    return compare


def slowdowns(procs, argv, work, tracing, compare=take_turns, plain_argv=None, rounds=ROUNDS):
    """Two processes can differ by their memory layout alone. So each round has new ones, and
    where both run one program, their ratio before tracing is divided out."""
    found = {kind: [] for kind in work}
    for _ in range(rounds):
        plain, traced = twins = procs.target(plain_argv or argv), procs.target(argv)
        for twin in twins:
            os.sched_setaffinity(twin.pid, {max(os.sched_getaffinity(0))})
            for line in work.values():
                twin.go(line)
        before = {kind: 1 if plain_argv else take_turns(plain, traced, line)
                  for kind, line in work.items()}
        with tracing(traced):
            for kind, line in work.items():
                found[kind].append(compare(plain, traced, line) / before[kind])
        for twin in twins:
            twin.finish()
    return found


def summary(label, found, most=None):
    worst = max(found, key=lambda kind: statistics.median(found[kind]))
    if len(found) > 1:
        means = [statistics.geometric_mean(values) for values in zip(*found.values())]
        yield Row(f"{label}: geometric mean", means, most=most)
    yield Row(f"{label}: worst ({worst})" if len(found) > 1 else label, found[worst], most=most)
