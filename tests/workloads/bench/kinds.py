"""Answers "KIND TIMES" by running that kind of work so many times, about a millisecond each."""
import difflib
import sys

WORDS = [f"word{i * i % 23}" for i in range(60)]


def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def arithmetic():
    x = 0.5
    for i in range(12000):
        x = 3.7 * x * (1 - x) + i % 2 * 1e-9


def tables():
    seen = {}
    for i in range(3000):
        key = f"k{i % 500}"
        seen[key] = seen.get(key, 0) + len(key.upper())


KINDS = {"calls": lambda: fib(20), "arithmetic": arithmetic, "tables": tables,
         "library": lambda: list(difflib.ndiff(WORDS, WORDS[3:] + ["word"]))}
print("ready", flush=True)
for line in sys.stdin:
    kind, times = line.split()
    for _ in range(int(times)):
        KINDS[kind]()
    print("done", flush=True)
