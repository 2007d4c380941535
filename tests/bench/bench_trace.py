"""The rate of `trace` beside bpftrace's printf, the flight recorder beside `calls`, and memory."""
import math
import re
import shutil
import signal
import subprocess
import time

from harness import WORKLOADS, vm, vmscope
from measure import Row, interleave, ratios
from traces import fib_calls, parse

SCRIPT = WORKLOADS / "trace" / "timed.lua"
EVENTS = 8_000_000  # over three times what the ring and the queue hold together


def seconds_until_written(work, path):
    """From the start of the work to the last time that the file grew."""
    start = time.time()
    work()
    while time.time() - path.stat().st_mtime < 0.5:
        time.sleep(0.1)
    return path.stat().st_mtime - start


def vmscope_rate(procs, pace):
    """Events written a second, and the share lost, when the target makes `pace` a second."""
    target = procs.target([vm("lua"), SCRIPT])
    tracer = procs.attach("trace", target, "--exact", format="text")
    burst = 2 * fib_calls(20)

    def work():
        start = time.monotonic()
        for made in range(0, EVENTS, burst):
            time.sleep(max(start + made / pace - time.monotonic(), 0))
            target.go("20")

    seconds = seconds_until_written(work, tracer.output)
    tracer.send_signal(signal.SIGINT)
    counts = re.search(rb"([\d,]+) events written, ([\d,]+) lost", tracer.communicate()[1])
    written, lost = (int(count.replace(b",", b"")) for count in counts.groups())
    assert written + lost >= EVENTS
    tracer.output.unlink()
    target.finish()
    return written / seconds, 100 * lost / (written + lost)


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
    seconds = seconds_until_written(lambda: target.go("25"), output)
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
    theirs = interleave({"bpftrace": lambda: bpftrace_rate(procs, private)})["bpftrace"]
    rates, lost = zip(*(vmscope_rate(procs, 12 * rate) for rate in theirs))
    yield Row("trace to a file, paced: events a second against bpftrace's printf",
              ratios(rates, theirs), least=10)
    yield Row("trace to a file, paced: events lost", lost, unit="%", most=0)
    yield Row("trace to a file, 10 million events a second: events lost",
              [vmscope_rate(procs, 10e6)[1] for _ in theirs], unit="%", most=0)
    rates, lost = zip(*(vmscope_rate(procs, math.inf) for _ in theirs))
    yield Row("trace to a file, flat out: the same", ratios(rates, theirs))
    yield Row("trace to a file, flat out: events lost", lost, unit="%")

    runs = interleave({"last": lambda: recorded(procs, 30, "trace", "--last"),
                       "calls": lambda: recorded(procs, 30, "calls", "--format", "counts"),
                       "long": lambda: recorded(procs, 34, "trace", "--last")})
    yield Row("trace --last: the target's time against calls",
              ratios([run[0] for run in runs["last"]], [run[0] for run in runs["calls"]]), most=1)
    short, long = ([parse(text)[1]["tracer_peak_bytes"] for _, text in runs[name]]
                   for name in ("last", "long"))
    yield Row("trace --last: the tracer's memory after 7 times the events", ratios(long, short),
              most=1.05)
