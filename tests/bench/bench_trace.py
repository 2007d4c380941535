"""The rate of `trace` beside bpftrace's printf, the flight recorder beside `calls`, and memory."""
import re
import shutil
import signal
import subprocess
import time

from harness import WORKLOADS, vm, vmscope
from measure import Row, interleave, ratios
from traces import fib_calls, parse

SCRIPT = WORKLOADS / "trace" / "timed.lua"


def seconds_until_written(target, n, path):
    """From the start of fib(n) to the last time that the file grew."""
    start = time.time()
    target.go(str(n))
    while time.time() - path.stat().st_mtime < 0.5:
        time.sleep(0.1)
    return path.stat().st_mtime - start


def vmscope_rate(procs):
    """Events written a second, and those lost. The run is longer than the queue can hold."""
    target = procs.target([vm("lua"), SCRIPT])
    tracer = procs.attach("trace", target, "--exact", format="text")
    seconds = seconds_until_written(target, 31, tracer.output)
    tracer.send_signal(signal.SIGINT)
    counts = re.search(rb"([\d,]+) events written, ([\d,]+) lost", tracer.communicate()[1])
    written, lost = (int(count.replace(b",", b"")) for count in counts.groups())
    assert written + lost >= 2 * fib_calls(31)
    tracer.output.unlink()
    target.finish()
    return written / seconds, lost


def bpftrace_rate(procs, private):
    """What it drops is not held against it: only the lines that it writes count."""
    target, output = procs.target([private, SCRIPT]), procs.folder / "bpftrace.txt"
    output.write_text("")
    script = (f'usdt:{private}:lua:enter {{ printf("=== entering %lx ===\\n", arg0); }} '
              f'usdt:{private}:lua:leave {{ printf("=== exiting ===\\n"); }}')
    tracer = procs.target(["bpftrace", "-o", output, "-p", target.pid, "-e", script], ready=False,
                          stderr=subprocess.DEVNULL)
    while "=== e" not in output.read_text():
        assert tracer.poll() is None, "bpftrace ended before it attached"
        target.go("1")
        time.sleep(0.2)
    before = output.read_text().count("=== e")
    seconds = seconds_until_written(target, 25, output)
    tracer.send_signal(signal.SIGINT)
    tracer.communicate()
    target.finish()
    return (output.read_text().count("=== e") - before) / seconds


def recorded(procs, n, *command):
    """The target's CPU seconds, and the report. A launched command has no overhead budget."""
    output = procs.folder / "recorded.json"
    done = vmscope(*command, "-o", output, "--", vm("lua"), SCRIPT, input=str(n))
    assert done.returncode == 0, done.stderr
    return float(done.stdout.split()[-1]), output.read_text()


def rows(procs):
    # bpftrace's -p does not confine a uprobe to that process, so no other may run this file.
    private = shutil.copy(vm("lua-usdt"), procs.folder)
    rates = interleave({"vmscope": lambda: vmscope_rate(procs),
                        "bpftrace": lambda: bpftrace_rate(procs, private)})
    ours, lost = zip(*rates["vmscope"])
    yield Row("trace: frame events to a file, against bpftrace's printf",
              ratios(ours, rates["bpftrace"]), least=10)
    yield Row("trace: millions of events written a second", [rate / 1e6 for rate in ours], unit="")
    yield Row("trace: events lost meanwhile", lost, unit="", most=0)

    runs = interleave({"last": lambda: recorded(procs, 30, "trace", "--last"),
                       "calls": lambda: recorded(procs, 30, "calls", "--format", "counts"),
                       "long": lambda: recorded(procs, 34, "trace", "--last")})
    yield Row("trace --last: the target's time against calls",
              ratios([run[0] for run in runs["last"]], [run[0] for run in runs["calls"]]), most=1)
    short, long = ([parse(text)[1]["tracer_peak_bytes"] for _, text in runs[name]]
                   for name in ("last", "long"))
    yield Row("trace --last: the tracer's memory after 7 times the events", ratios(long, short),
              most=1.05)
