"""For each line of stdin, makes threads that make threads and processes, and checks their work."""
import os
import sys
import threading

results = []


def negate(number):
    return -number


def is_right():
    return sum(map(negate, range(200))) == -19900


def breed(generations):
    threads = [threading.Thread(target=breed, args=[generations - 1]) for _ in range(generations)]
    for thread in threads:
        thread.start()
    results.append(is_right())
    for thread in threads:
        thread.join()


def fork():
    child = os.fork()
    if not child:
        os._exit(not is_right())
    results.append(os.waitpid(child, 0)[1] == 0)


print("ready", flush=True)
for _ in sys.stdin:
    results.clear()
    breed(3)
    fork()
    print("done" if results == [True] * 17 else "wrong", flush=True)
