"""Works and sleeps in turn, beside a thread that never wakes. Prints the share of sleep."""
import sys
import threading
import time


def work():
    end = time.thread_time() + 0.004
    while time.thread_time() < end:
        pass


def nap():
    time.sleep(0.012)


def idle():
    threading.Event().wait()


def timed(function):
    start = time.monotonic()
    function()
    return time.monotonic() - start


threading.Thread(target=idle, name="idler", daemon=True).start()
print("ready", flush=True)
for line in sys.stdin:
    working, napping = map(sum, zip(*[(timed(work), timed(nap)) for _ in range(int(line))]))
    print(napping / (working + napping), flush=True)
