"""Stays in one place after another, and prints for each the backtrace that CPython gives there.

    places.py wait    waits in each for a line
    places.py burn    prints "ready", waits for a line, then computes for a while in each
"""
import functools
import json
import os
import sys
import threading
import time

MODE = sys.argv[1] if __name__ == "__main__" else globals()["MODE"]
# Written in C, so that it has no frame.
linger = (functools.partial(os.read, 0, 64) if MODE == "wait"
          else functools.partial(pow, 7, (1 << 600) - 1, (1 << 4000) - 1))


def backtrace(frame):
    stack = []
    while frame:
        code = frame.f_code
        stack.append([getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno])
        frame = frame.f_back
    return stack


def say(**scene):
    text = json.dumps(scene).encode() + b"\n"
    while text:
        text = text[os.write(1, text):]


def stay(name):
    tid = threading.get_native_id()
    return say(name=name, tid=tid, stack=backtrace(sys._getframe())), linger()


class Shop:
    def __init__(self, is_last):
        if is_last:
            self.total

    @property
    def total(self):
        return sorted([1], key=lambda _: stay("constructor"))


def constructors():
    for count in range(100, -1, -1):  # by the last, the call is specialised
        Shop(not count)


def numbers():
    yield stay("generator")


def relay():
    yield from numbers()


class Pause:
    def __await__(self):
        yield


async def leaf():
    await Pause()
    stay("coroutine")


async def task():
    await leaf()


def coroutines():
    running = task()
    for _ in range(2):
        next(iter(functools.partial(running.send, None), 0), None)


def descend(depth):
    return descend(depth - 1) if depth else stay("deep")


def handler():
    try:
        raise KeyError
    except KeyError:
        stay("handler")


def far_lines():
    """Steps of more lines and more bytes than one entry of the table holds, both ways."""
    source = ("def far():\n for n in 0, 1:\n  if n: stay('backwards')\n" + "\n" * 700 +
              "  x = [" + "n, " * 300 + "]\n" + "\n" * 300 + "  if n: stay('forwards')\nfar()")
    exec(compile(source, "/far/функция_🐍.py", "exec"), {"stay": stay})


def in_thread():
    thread = threading.Thread(target=lambda: [stay("thread") for _ in "x"])
    thread.start()
    thread.join()


def in_subinterpreter():
    try:
        interpreters = __import__("_interpreters" if sys.version_info >= (3, 13)
                                  else "_xxsubinterpreters")
    except ImportError:  # a program that hides CPython's symbols can load no extension module
        return
    other = interpreters.create()
    source = f"compile(open({__file__!r}, 'rb').read(), {__file__!r}, 'exec')"
    failure = interpreters.run_string(other, f"""
scope = dict(__name__="inside", MODE={MODE!r})
exec({source}, scope)
scope["stay"]("sub-interpreter")""")
    assert not failure, failure
    stay("beside a sub-interpreter")
    interpreters.destroy(other)


def blocked(lock):
    lock.acquire()


def at_an_opcode():
    """Another thread's instruction, as `dis` names it."""
    import dis
    lock = threading.Lock()
    lock.acquire()
    thread = threading.Thread(target=blocked, args=(lock,))
    thread.start()
    options = {"adaptive": True} if sys.version_info >= (3, 11) else {}
    name = ""
    while not name.startswith("CALL"):
        time.sleep(0.02)
        frame = sys._current_frames()[thread.ident]
        name = "".join(op.opname for op in dis.get_instructions(blocked, **options)
                       if frame.f_code is blocked.__code__ and op.offset == frame.f_lasti)
    say(name="opcode", command="ops", tid=thread.native_id, op=name)
    linger()
    lock.release()


def main():
    if MODE == "burn":
        print("ready", flush=True)
        sys.stdin.readline()
    constructors()
    list(relay())
    coroutines()
    descend(200)
    handler()
    far_lines()
    in_thread()
    in_subinterpreter()
    if MODE == "wait":
        at_an_opcode()


if __name__ == "__main__":
    main()
