"""Scenes for whole stacks. Each line of input names one, and the answer is a share of its time."""
import ctypes
import gc
import hashlib
import sys
import time

library = ctypes.PyDLL(sys.argv[1])
clock = time.thread_time
measured = 0


def spin():
    total = 0
    for i in range(5000):
        total += i


def callback(_):
    global measured
    spin()
    start = clock()
    library.relay_burn()
    measured += clock() - start


CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(callback)


def outer():
    library.relay_outer(CALLBACK, None)


def time_collection(phase, _):
    global measured
    measured += clock() if phase == "stop" else -clock()


def garbage():
    gc.callbacks[:] = [time_collection]
    gc.set_threshold(5000)  # so that the timer itself takes next to nothing
    kept = []
    for _ in range(100000):
        kept.append([[]])


def builtin(data=bytes(200000)):
    global measured
    spin()
    start = clock()
    hashlib.md5(data)
    measured += clock() - start


def asleep():
    print("asleep", flush=True)
    library.relay_outer(ctypes.CFUNCTYPE(None, ctypes.c_void_p)(wait), None)


def wait(_):
    sys.stdin.readline()
    sys.exit()


print("ready", flush=True)
for line in sys.stdin:
    scene, began, measured = globals()[line.strip()], clock(), 0
    while clock() < began + 0.6:
        scene()
    print(measured / (clock() - began), flush=True)
