"""Ruby: sampling beside rbspy, and side exits beside the JITs' own trace flags."""
import json
import os
import re
import signal
import subprocess
import time
from functools import partial
from pathlib import Path

from harness import PATIENCE, Tracer, conda, totals
from measure import ROUNDS, Row, cpu_seconds, interleave, ratios
from rubies import JITS, ruby

EXITS = int(os.environ.get("EXITS", 1_000_000))


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def start_vmscope(procs, rate, target):
    return procs.attach("stacks", target, "--rate", rate)


def start_rbspy(procs, rate, target):
    argv = [conda("rbspy", "rbspy"), "record", "--silent", "--pid", target.pid, "--rate", rate,
            "--format", "collapsed", "--file", "rbspy.txt", "--raw-file", "rbspy.gz"]
    tracer = procs.target(argv, ready=False, stderr=subprocess.DEVNULL)
    time.sleep(1)  # it does not say when it has attached
    assert tracer.poll() is None, "rbspy did not attach"
    return tracer


def sampled(procs, start=None):
    """The workload's seconds, and the tracer's CPU seconds and memory."""
    target = procs.target(ruby("3.4", "stacks.rb"))
    tracer = start(target) if start else target
    before = cpu_seconds(tracer.pid)
    result = {"seconds": float(target.go("stopwatch")), "cpu": cpu_seconds(tracer.pid) - before}
    if isinstance(tracer, Tracer):
        result["memory"] = tracer.report()["tracer_peak_bytes"] / 2**20
    elif start:
        tracer.send_signal(signal.SIGINT)
        tracer.wait(PATIENCE)
    target.finish()
    return result


def column(runs, field):
    return [run[field] for run in runs]


def sampling_rows(procs):
    cases = {"untraced": partial(sampled, procs)}
    for tool, start in (("vmscope", start_vmscope), ("rbspy", start_rbspy)):
        for rate in (99, 1000):
            cases[tool, rate] = partial(sampled, procs, partial(start, procs, rate))
    runs = interleave(cases)
    base = column(runs.pop("untraced"), "seconds")
    for (tool, rate), results in runs.items():
        yield Row(f"ruby 3.4: slowdown, {tool} at {rate} Hz",
                  ratios(column(results, "seconds"), base),
                  most={99: 1.01, 1000: 1.04}[rate] if tool == "vmscope" else None)
    ours, theirs = runs["vmscope", 1000], runs["rbspy", 1000]
    yield Row("ruby 3.4: tracer's CPU at 1000 Hz, against rbspy's",
              ratios(column(ours, "cpu"), column(theirs, "cpu")), most=0.05)
    yield Row("ruby 3.4: tracer's memory at 1000 Hz", column(ours, "memory"), "MB", most=32)


def exiting(procs, argv, workload, flags=None):
    """One run. Its CPU time is the tracer's and the VM's, up to the end of any dump."""
    target = procs.target(argv, stderr=subprocess.DEVNULL)
    tracer = procs.attach("exits", target, *flags) if flags is not None else None
    memory, start_up = peak_megabytes(target.pid), cpu_seconds(target.pid)
    result = json.loads(target.go(workload))
    result.update(growth=peak_megabytes(target.pid) - memory, cpu=-start_up)
    if tracer:
        result["cpu"] += cpu_seconds(tracer.pid)
        report = tracer.report()
        result["memory"] = report["tracer_peak_bytes"] / 2**20
        callers = totals(report["exits"], lambda row: row["stack"][1]["name"])
        result["error"] = abs(100 * callers.get("Cart#buy", 0) / max(sum(callers.values()), 1) - 50)
    target.stdin.close()
    usage = os.wait4(target.pid, 0)[2]
    result["cpu"] += usage.ru_utime + usage.ru_stime
    return result


def budget_rows(procs, jit):
    run = partial(exiting, procs, ruby(jit, "exits.rb"))
    calm, storm = f"calm {20 * EXITS}", f"storm {10 * EXITS}"
    runs = interleave({"calm": partial(run, calm), "calm, traced": partial(run, calm, []),
                       "storm": partial(run, storm), "storm, traced": partial(run, storm, [])})
    seconds = {name: column(results, "seconds") for name, results in runs.items()}
    yield Row(f"ruby {jit}: slowdown with no exits",
              ratios(seconds["calm, traced"], seconds["calm"]), most=1.01)
    yield Row(f"ruby {jit}: storm, speed kept under the default budget",
              ratios(seconds["storm"], seconds["storm, traced"]), least=0.93)
    yield Row(f"ruby {jit}: storm, error of shares under the default budget",
              column(runs["storm, traced"], "error"), "pt", most=2)


def exact_rows(procs, jit, workload, depth):
    storm, label = f"{workload} {EXITS}", f"ruby {jit}: storm {depth} deep,"
    ours = [exiting(procs, ruby(jit, "exits.rb"), storm, ["--exact"]) for _ in range(ROUNDS)]
    # The flag is so slow that one round has to do.
    theirs = exiting(procs, ruby(jit, "exits.rb", f"--{jit[4:]}-trace-exits"), storm)
    yield Row(f"{label} trace flag's CPU over --exact's",
              ratios([theirs["cpu"]] * ROUNDS, column(ours, "cpu")), least=5)
    yield Row(f"{label} VM's growth under the trace flag", [theirs["growth"]], "MB")
    yield Row(f"{label} VM's growth under --exact", column(ours, "growth"), "MB", most=1)
    yield Row(f"{label} tracer's memory", column(ours, "memory"), "MB", most=32)


def rows(procs):
    yield from sampling_rows(procs)
    for jit in JITS:
        yield from budget_rows(procs, jit)
        yield from exact_rows(procs, jit, "storm", 5)
        yield from exact_rows(procs, jit, "nested", 20)
