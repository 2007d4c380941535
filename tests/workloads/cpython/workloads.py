"""Workloads for CPython 3.9 and later: `python workloads.py NAME`.

Each prints "ready"; then, for every line that it is sent, it runs once and prints JSON.
"""
import asyncio
import dis
import hashlib
import json
import sys
import threading
import time

IS_ADAPTIVE = sys.version_info >= (3, 11)
NAME = "co_qualname" if IS_ADAPTIVE else "co_name"


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(2000):  # line: spin
            pass


class Shop:
    def large(self):
        spin(0.0213)  # line: large

    def medium(self):
        spin(0.0107)

    def small(self):
        spin(0.0037)


def shares():
    """The CPU time of three methods, by the thread's own clock."""
    shop, spent = Shop(), {}
    for _ in range(28):
        for method in shop.large, shop.medium, shop.small:
            start = time.thread_time()
            method()  # line: shares
            name = getattr(method.__code__, NAME)
            spent[name] = spent.get(name, 0) + time.thread_time() - start
    return spent


def left_3(n):
    return n + 1


def left_2(n):
    yield left_3(n)


def left_1(n):
    return sum(left_2(n))


def right_3(n):
    return n - 1


def right_2(n):
    return right_3(n)


def right_1(n):
    return max(map(right_2, (n,))) + right_2(n)


def chains():
    """Two call chains that take turns every microsecond, inlined and through C."""
    end = time.thread_time() + 1
    while time.thread_time() < end:
        for n in range(1000):
            left_1(n)
            right_1(n)


def timed(function, spent):
    start = time.thread_time()
    function()
    spent[function.__name__] = time.thread_time() - start


def early():
    spin(0.3)


def late():
    spin(0.2)


def unlocked():
    """hashlib releases the GIL."""
    data, end = bytes(1 << 20), time.thread_time() + 0.4
    while time.thread_time() < end:
        hashlib.sha256(data)


class Threads:
    def __init__(self):
        self.go, self.spent = threading.Event(), {}
        self.threads = [threading.Thread(target=self.when_told, args=(function,), daemon=True)
                        for function in (early, unlocked)]
        for thread in self.threads:
            thread.start()

    def when_told(self, function):
        self.go.wait()
        timed(function, self.spent)

    def __call__(self):
        self.go.set()
        self.threads.append(threading.Thread(target=timed, args=(late, self.spent)))
        self.threads[-1].start()
        for thread in self.threads:
            thread.join()
        return self.spent


def inner():
    for _ in range(10):
        spin(0.01)
        yield


def outer():
    yield from inner()


async def leaf():
    await asyncio.sleep(0)
    spin(0.1)


async def task():
    await leaf()


class Built:
    def __init__(self, seconds):
        if seconds:
            spin(seconds)


def build():
    for seconds in [0] * 100 + [0.1]:  # by then the call is specialised
        Built(seconds)


def generators():
    list(outer())
    asyncio.run(task())
    build()


def descend(depth):
    return descend(depth - 1) if depth else spin(0.1)


def deep():
    descend(400)


class Text(str):
    """An instance keeps its characters apart from its header."""


NAMES = ["café", "функция", "snake_🐍", "lone_\udcff_\ud800", "long_" + "x" * 600, Text("apart")]


def names():
    def template():
        spin(0.05)

    code = template.__code__
    for name in NAMES:
        template.__code__ = code.replace(**{NAME: name}, co_filename=f"/{name}.py")
        template()
    return NAMES


def churn():
    """Compiles, runs and frees functions of one size, so that they reuse each other's memory."""
    addresses = set()
    for number in range(100, 160):
        source = "\n" * number + f"def made_{number}():\n    spin(0.008)\n"
        scope = {"spin": spin}
        exec(compile(source, f"<made {number}>", "exec"), scope)
        addresses.add(id(scope[f"made_{number}"].__code__))
        scope[f"made_{number}"]()
        scope.clear()
    return len(addresses)


def floats(count):
    x = 1.0
    for _ in range(count):
        x = x * 1.0 * 1.0 * 1.0 * 1.0
    return x


def powers(count):
    """No version specialises `**`."""
    for _ in range(count):
        x = 7 ** count
    return x


class Lazy:
    @property
    def value(self):
        return 1

    def __getitem__(self, index):
        return index


def returns(count):
    """Calls that are inlined from instructions with inline caches."""
    lazy = Lazy()
    for n in range(count):
        right_3(lazy.value + lazy[n])


def opcodes():
    """CPU time by function, and the opcodes that each has held, as `dis` names them."""
    spent, held = {}, {}
    for _ in range(20):
        for function, count in (floats, 200_000), (powers, 3000), (returns, 60_000):
            name, start = function.__name__, time.thread_time()
            function(count)
            spent[name] = spent.get(name, 0) + time.thread_time() - start
            held[name] = [op.opname for options in ({}, {"adaptive": True})[:1 + IS_ADAPTIVE]
                          for op in dis.get_instructions(function, **options)]
    return {"spent": spent, "held": held}


def known_loop():
    """Runs opcodes that nothing else here uses."""
    for n in range(3000):
        x = ~n
        if n % 3 == 0:
            x = -x
            x = {x, n}
    return "done"  # json would negate infinity to encode anything but a string


def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def three():
    yield 1
    yield 2
    yield 3


def thrower():
    raise KeyError


def passes_on():
    try:
        thrower()
    finally:
        right_3(0)


def catcher():
    try:
        passes_on()
    except KeyError:
        time.sleep(0.002)


class Missing:
    def __getattr__(self, name):
        try:
            thrower()
        except KeyError:
            raise AttributeError(name)


def asks():
    """C swallows the exception, and no Python call follows that would show it gone."""
    hasattr(Missing(), "anything")
    time.sleep(0.002)


def calls(threaded=True):
    """Returns the wall time of the sleeping functions."""
    fib(15)
    for _ in range(100):
        list(three())
        Built(0)
        list(map(left_3, range(5)))
    if threaded:
        worker = threading.Thread(target=lambda: [right_2(n) for n in range(70)])
        worker.start()
        worker.join()
    spent = {}
    for function in catcher, asks:
        start = time.monotonic_ns()
        for _ in range(50):
            function()
        spent[function.__name__] = time.monotonic_ns() - start
    return spent


def profiled():
    """The same calls, as the interpreter's own hook counts them."""
    import cProfile
    profile = cProfile.Profile()
    # With no GIL, 3.13's cProfile now and then fails on a second thread, traced or not.
    profile.runcall(calls, threaded=getattr(sys, "_is_gil_enabled", lambda: True)())
    return {getattr(entry.code, NAME): entry.callcount for entry in profile.getstats()
            if getattr(entry.code, "co_filename", "") == __file__}


def main(name):
    workload = Threads() if name == "threads" else globals()[name]
    print("ready", flush=True)
    for _ in sys.stdin:
        print(json.dumps(workload()), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
