"""Runs two functions, and prints the VM's own listing of each: offset, opcode and line."""
import dis
import json
import sys
import time


def mixed(values):
    total = 0
    for value in values:
        total = total + value  # @generic
    return total


def plain(count):
    total = 0
    for i in range(count):
        total = (total * 3 + i) % 1009  # @hot
    return total


def run(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        mixed([1j] * 2000)
        plain(2000)


def listing(function):
    options = {"adaptive": True} if sys.version_info >= (3, 11) else {}
    starts, line = dict(dis.findlinestarts(function.__code__)), None
    for each in dis.get_instructions(function, **options):
        line = starts.get(each.offset, line)
        yield [each.offset, each.opname, line]


run(0.05)
print("ready", flush=True)
for _ in sys.stdin:
    run(0.4)
    print(json.dumps({f.__name__: list(listing(f)) for f in (mixed, plain)}), flush=True)
