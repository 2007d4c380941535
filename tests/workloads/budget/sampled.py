"""For each line of stdin, runs that workload, and prints the CPU seconds of each of its parts."""
import collections
import json
import sys
import threading
import time

used = collections.Counter()


def spend(part, seconds):
    start = time.thread_time()
    while time.thread_time() < start + seconds:
        sum(range(500))
    used[part] += time.thread_time() - start


def brief():
    spend("brief", 0.004)


def lasting():
    spend("lasting", 0.2)


def threads():
    for _ in range(5):
        lasting()
        for _ in range(50):
            thread = threading.Thread(target=brief)
            thread.start()
            thread.join()


def deep(levels):
    return deep(levels - 1) if levels else spend("deep", 0.03)


def shallow():
    spend("shallow", 0.03)


def depths():
    for _ in range(30):
        deep(200)
        shallow()


def steady():
    spend("steady", 1)


print("ready", flush=True)
for line in sys.stdin:
    used.clear()
    globals()[line.strip()]()
    print(json.dumps(used), flush=True)
