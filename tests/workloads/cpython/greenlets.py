"""Greenlets whose calls overlap without nesting. Prints how long each function really ran."""
import json
import sys
import time

from greenlet import getcurrent, greenlet

ROUNDS, DEPTH = 20, 70
main = getcurrent()
ran = {"first": 0, "second": 0, "descend": 0}


def first(other):
    """Begins before `second`, and ends before it too. No Python call is made near a switch."""
    start = time.monotonic_ns()
    time.sleep(0.001)
    ran["first"] += time.monotonic_ns() - start
    other.switch()
    start = time.monotonic_ns()
    time.sleep(0.001)
    ran["first"] += time.monotonic_ns() - start


def second():
    start = time.monotonic_ns()
    time.sleep(0.002)
    ran["second"] += time.monotonic_ns() - start
    main.switch()
    start = time.monotonic_ns()
    time.sleep(0.004)
    ran["second"] += time.monotonic_ns() - start


def descend(depth):
    """Stays suspended, far down, through all the rounds."""
    if depth:
        return descend(depth - 1)
    main.switch()
    start = time.monotonic_ns()
    time.sleep(0.03)
    ran["descend"] += time.monotonic_ns() - start


def rounds():
    deep = greenlet(descend)
    deep.switch(DEPTH)
    for _ in range(ROUNDS):
        other = greenlet(second)
        first(other)
        other.switch()
    deep.switch()


print("ready", flush=True)
for _ in sys.stdin:
    start = time.monotonic_ns()
    rounds()
    print(json.dumps({"ran": ran, "all": time.monotonic_ns() - start}), flush=True)
