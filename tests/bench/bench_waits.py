"""`dump` beside py-spy and rbspy, and `stacks --wall` on 200 threads."""
import contextlib
import subprocess
import time

from harness import VMSCOPE, conda
from measure import Row, cpu_seconds, interleave, ratios
from twins import KINDS, slowdowns, summary, work_of

CROWD = """import runpy, sys, threading, time
def wait(seconds):
    while True: time.sleep(seconds)
for n in range(199):  # one in ten wakes ten times a second
    threading.Thread(target=wait, args=[600 if n % 10 else 0.1], daemon=True).start()
runpy.run_path(sys.argv[1], run_name="__main__")"""


def seconds_of(*argv):
    def run():
        start = time.perf_counter()
        subprocess.run(list(map(str, argv)), check=True, capture_output=True)
        return time.perf_counter() - start
    return run


def dumps(procs, name, argv, *rival, most=None):
    pid = procs.target(argv).pid
    times = interleave({"own": seconds_of(VMSCOPE, "dump", "-p", pid),
                        "rival": seconds_of(*rival, pid)}, 15)
    yield Row(f"dump of {name}", [seconds * 1000 for seconds in times["own"]], "ms")
    yield Row(f"  over {rival[0].rpartition('/')[2]}", ratios(times["own"], times["rival"]),
              most=most)


def rows(procs):
    python, spy = conda("python-3.13", "python3"), [conda("py-spy", "py-spy"), "dump", "-p"]
    crowd = [python, "-c", CROWD, KINDS / "kinds.py"]
    yield from dumps(procs, "CPython, 1 thread", [python, KINDS / "kinds.py"], *spy, most=1)
    yield from dumps(procs, "CPython, 200 threads", crowd, *spy, most=1)
    yield from dumps(procs, "Ruby", [conda("ruby-3.4", "ruby"), KINDS / "kinds.rb"],
                     conda("rbspy", "rbspy"), "snapshot", "-p")
    shares, sizes = [], []

    @contextlib.contextmanager
    def traced(target):
        tracer = procs.attach("stacks", target, "--wall")
        start, used = time.monotonic(), cpu_seconds(tracer.pid)
        yield
        shares.append(100 * (cpu_seconds(tracer.pid) - used) / (time.monotonic() - start))
        sizes.append(tracer.report()["tracer_peak_bytes"] / 1e6)

    yield from summary("stacks --wall, 200 threads",
                       slowdowns(procs, crowd, work_of(10, ["calls"]), traced), 1.02)
    yield Row("  the tracer's share of a core", shares, "%", most=5)
    yield Row("  the tracer's memory", sizes, "MB", most=48)
