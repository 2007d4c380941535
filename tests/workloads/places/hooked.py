"""Scenes for the CPython that has the SDK. Each line of input names one."""
import math
import sys
import threading


def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def numbers():
    yield from range(4)


def fails():
    math.sqrt(-1)


class Point:
    def __init__(self):
        self.x = len("x")


def calls():
    fib(15)
    for _ in range(100):
        sorted(numbers(), key=lambda n: math.floor(n))
        Point()
        try:
            fails()
        except ValueError:
            pass


def multiply():
    for i in range(100000):
        i * i  # @multiply


def threads():
    workers = [threading.Thread(target=multiply) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def add(a, b):
    return a + b  # @add


def guards():
    """A miss now and then stays below what makes an instruction specialise anew."""
    for _ in range(40):
        add(1, 2)
        add(1.5, 2.5)


def counted():
    sys._stats_on()
    guards()
    for _ in range(20):
        __import__("difflib").SequenceMatcher(None, dir(sys), dir(math)).ratio()
    sys._stats_off()


for _ in range(100):
    add(1, 2)
print("ready", flush=True)
for line in sys.stdin:
    globals()[line.strip()]()
    print("done", flush=True)
