"""What sampling costs CPython, Ruby and PHP, and the tracer, beside py-spy, rbspy and Python 3.15's
profiling.sampling."""
import contextlib
import signal
import subprocess
import time
from functools import partial

from harness import PATIENCE, WORKLOADS, conda
from measure import ROUNDS, Row, cpu_seconds, interleave, megabytes, ratios
from twins import KINDS, slowdowns, summary, take_turns, vmscope, work_of

WORK = work_of(10)
PEER_START_SECONDS = 1.5  # they do not say when they have attached


def peer(procs, *argv):
    """The PID ends the command line."""
    @contextlib.contextmanager
    def tracing(target):
        tracer = procs.target([*argv, target.pid], ready=False, stderr=subprocess.DEVNULL)
        time.sleep(PEER_START_SECONDS)
        yield tracer
        assert tracer.poll() is None, f"{argv[0]} ended early"
        tracer.send_signal(signal.SIGINT)
        tracer.communicate(timeout=PATIENCE)
    return tracing


def tracers_cpu(target, tracing):
    """Its share of a core, beside a busy target."""
    with tracing(target) as tracer:
        start, used = time.perf_counter(), cpu_seconds(tracer.pid)
        while time.perf_counter() < start + 1:
            target.go(WORK["calls"])
        return (cpu_seconds(tracer.pid) - used) / (time.perf_counter() - start)


def ours(procs, name, argv, work=WORK, most_mb=32):
    reports, native = [], []
    for line, rate, most in [("stacks", 99, 1.01), ("stacks", 1000, 1.04), ("ops", 1000, 1.04),
                             ("stacks --native", 99, 1.02), ("stacks --native", 1000, 1.06)]:
        tracing = vmscope(procs, *line.split(), "--rate", rate,
                          reports=native if "native" in line else reports)
        yield from summary(f"{name}: {line} at {rate} Hz",
                           slowdowns(procs, argv, work, tracing), most)
    yield Row(f"{name}: tracer's memory with --native",
              [max(report["tracer_peak_bytes"] for report in native) / 2**20], "MB", most=64)
    yield Row(f"{name}: tracer's memory",
              [max(report["tracer_peak_bytes"] for report in reports) / 2**20], "MB", most=most_mb)


def theirs(procs, name, argv, tracing, most=None):
    yield from summary(f"  {name}", slowdowns(procs, argv, WORK, tracing,
                                              partial(take_turns, turns=3),
                                              rounds=min(ROUNDS, 3)))
    target = procs.target(argv)
    shares = interleave({
        "ours": lambda: tracers_cpu(target, vmscope(procs, "stacks", "--rate", 1000)),
        "theirs": lambda: tracers_cpu(target, tracing)}, min(ROUNDS, 2))
    target.finish()
    yield Row(f"  tracer's CPU over that of {name}", ratios(shares["ours"], shares["theirs"]),
              most=most)


def growth(procs, python):
    """While the target keeps compiling and freeing code."""
    target = procs.target([python, WORKLOADS / "cpython" / "workloads.py", "churn"])
    sizes = []
    with vmscope(procs, "stacks", "--rate", 1000)(target) as tracer:
        for _ in range(8):
            target.go()
            sizes.append(megabytes(tracer.pid, "RssAnon"))
    return Row("CPython 3.14: tracer's heap, 8 rounds of exec over 2", [sizes[-1] / sizes[1]],
               most=1.1)


def rows(procs):
    python, newest = conda("python-3.14", "python3.14"), conda("python-3.15", "python3.15")
    spy = [conda("py-spy", "py-spy"), "record", "-r", 1000, "-f", "raw", "-o", "spy.txt"]
    own = [newest, "-m", "profiling.sampling", "attach", "-r", 1000, "--collapsed", "-o", "own.txt"]
    argv = [python, KINDS / "kinds.py"]
    yield from summary("the noise: CPython 3.14 with nothing attached",
                       slowdowns(procs, argv, WORK, contextlib.nullcontext))
    yield from ours(procs, "CPython 3.14", argv)
    yield growth(procs, python)
    yield from theirs(procs, "py-spy at 1 kHz", argv, peer(procs, *spy, "-p"), 0.05)
    yield from theirs(procs, "py-spy --nonblocking", argv, peer(procs, *spy, "--nonblocking", "-p"))
    yield from theirs(procs, "profiling.sampling at 1 kHz", [newest, KINDS / "kinds.py"],
                      peer(procs, *own))

    argv = [conda("ruby-3.4", "ruby"), KINDS / "kinds.rb"]
    yield from ours(procs, "Ruby 3.4", argv)
    yield from theirs(procs, "rbspy at 1 kHz", argv, peer(
        procs, conda("rbspy", "rbspy"), "record", "--silent", "--rate", 1000, "--format",
        "collapsed", "--file", "rbspy.txt", "--raw-file", "rbspy.gz", "--pid"), 0.05)

    yield from ours(procs, "PHP 8.5", [conda("php-8.5", "php"), KINDS / "kinds.php"],
                    work_of(10, ["calls", "arithmetic", "tables"]))
