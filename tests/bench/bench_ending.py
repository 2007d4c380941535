"""From SIGINT to the tracer's end, on a process with many threads."""
import time

from measure import ROUNDS, Row

THREADS = 2000
SLEEPERS = f"""import threading
threading.stack_size(1 << 16)
for _ in range({THREADS}):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
print("ready", flush=True)
input()"""


def ending(procs, target):
    tracer = procs.attach("stacks", target)
    began = time.monotonic()
    tracer.report()
    return time.monotonic() - began


def rows(procs):
    target = procs.target(["/usr/bin/python3.11", "-c", SLEEPERS])
    yield Row(f"ending stacks on {THREADS} threads",
              [ending(procs, target) for _ in range(ROUNDS)], "s", most=1)
