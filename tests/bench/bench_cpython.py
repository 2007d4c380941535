"""What sampling costs CPython and the tracer, beside py-spy and 3.15's profiling.sampling; and what
the exact sources cost."""
import json
import signal
import subprocess
import time
from pathlib import Path

from harness import PATIENCE, WORKLOADS, conda
from measure import Row, cpu_seconds, interleave, ratios

SCRIPT = WORKLOADS / "cpython" / "workloads.py"
RIVAL_START_SECONDS = 1.5  # the others do not say when they have attached


def megabytes(pid, field):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def work(target, tracer=None):
    """The target's time for its fixed work, and the tracer's use of a CPU meanwhile."""
    before = cpu_seconds(tracer.pid) if tracer else 0
    result = {"seconds": json.loads(target.go())}
    if tracer:
        assert tracer.poll() is None, f"{tracer.args} ended early"
        result["cpu"] = (cpu_seconds(tracer.pid) - before) / result["seconds"]
    return result


def with_vmscope(procs, target, command, *flags):
    tracer = procs.attach(command, target, *flags)
    result = work(target, tracer)
    result["megabytes"] = megabytes(tracer.pid, "VmHWM")
    assert tracer.report()[command]
    return result


def with_rival(procs, target, *argv):
    tracer = subprocess.Popen(list(map(str, argv)), cwd=procs.folder, stdout=subprocess.DEVNULL,
                              stderr=subprocess.DEVNULL)
    procs.started.append(tracer)
    time.sleep(RIVAL_START_SECONDS)
    result = work(target, tracer)
    tracer.send_signal(signal.SIGINT)
    tracer.wait(PATIENCE)
    return result


def column(results, case, field="seconds"):
    return [result[field] for result in results[case]]


def start(procs, version, workload="fixed_work"):
    target = procs.target([conda(f"python-{version}", f"python{version}"), SCRIPT, workload])
    target.go()  # warms up
    return target


def sampling(procs, version, rivals):
    """`rivals` gives each command line, which the PID ends."""
    target = start(procs, version)
    cases = {
        "alone": lambda: work(target),
        "stacks, 99 Hz": lambda: with_vmscope(procs, target, "stacks"),
        "stacks, 1 kHz": lambda: with_vmscope(procs, target, "stacks", "--rate", 1000),
        "ops --by function, 1 kHz":
            lambda: with_vmscope(procs, target, "ops", "--by", "function", "--rate", 1000),
    }
    for name, argv in rivals.items():
        cases[name] = lambda argv=argv: with_rival(procs, target, *argv, target.pid)
    results = interleave(cases)
    target.finish()
    for case in list(cases)[1:]:
        goal = None if case in rivals else 1.01 if "99" in case else 1.04
        yield Row(f"python {version}: {case}: slowdown",
                  ratios(column(results, case), column(results, "alone")), most=goal)
    for name in rivals:
        yield Row(f"python {version}: tracer CPU / {name}",
                  ratios(column(results, "stacks, 1 kHz", "cpu"), column(results, name, "cpu")),
                  most=0.05 if name == "py-spy, 1 kHz" else None)
    yield Row(f"python {version}: stacks, 1 kHz: tracer's peak RSS",
              column(results, "stacks, 1 kHz", "megabytes"), "MB", most=32)


def growth(procs):
    """While the target keeps compiling and freeing code."""
    target = start(procs, "3.14", "churn")
    tracer = procs.attach("stacks", target, "--rate", 1000)
    sizes = []
    for _ in range(8):
        target.go()
        sizes.append(megabytes(tracer.pid, "RssAnon"))
    tracer.report()
    yield Row("python 3.14: tracer's heap, 8 rounds of exec / 2 rounds", [sizes[-1] / sizes[1]],
              most=1.1)


def exact(procs):
    target = start(procs, "3.14", "small_work")
    results = interleave({
        "alone": lambda: work(target),
        "ops --exact": lambda: with_vmscope(procs, target, "ops", "--exact"),
        "calls --exact": lambda: with_vmscope(procs, target, "calls", "--exact"),
    })
    for case in "ops --exact", "calls --exact":
        yield Row(f"python 3.14: {case} on fib: slowdown",
                  ratios(column(results, case), column(results, "alone")))


def rows(procs):
    spy = [conda("py-spy", "py-spy"), "record", "-r", 1000, "-f", "raw", "-o", "spy.txt"]
    own = [conda("python-3.15", "python3.15"), "-m", "profiling.sampling", "attach", "-r", 1000,
           "--collapsed", "-o", "own.txt"]
    yield from sampling(procs, "3.14", {"py-spy, 1 kHz": [*spy, "-p"],
                                        "py-spy --nonblocking": [*spy, "--nonblocking", "-p"]})
    yield from sampling(procs, "3.15", {"profiling.sampling, 1 kHz": own,
                                        "profiling.sampling --blocking": [*own, "--blocking"]})
    yield from growth(procs)
    yield from exact(procs)
