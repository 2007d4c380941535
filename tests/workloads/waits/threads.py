"""Threads that wait in every way, two of them in a deadlock. Prints their stacks as JSON."""
import json
import os
import sys
import threading
import time
import traceback

left, right, both = threading.Lock(), threading.Lock(), threading.Barrier(2)


def forwards():
    with left:
        both.wait()
        right.acquire()


def backwards():
    with right:
        both.wait()
        left.acquire()


def nap():
    time.sleep(600)


def listen():
    os.read(os.pipe()[0], 1)


def spin():
    while True:
        pass


names = {"a deadlocked thread with a long name": forwards, "größe": backwards, "napper": nap,
         "listener": listen}
if "busy" in sys.argv:
    names.update(one=spin, other=spin)
for name, work in names.items():
    threading.Thread(target=work, name=name, daemon=True).start()
time.sleep(0.2)
print("ready", flush=True)
for _ in sys.stdin:
    frames = sys._current_frames()
    print(json.dumps({thread.name: [[frame.name, frame.filename, frame.lineno] for frame in
                                    reversed(traceback.extract_stack(frames[thread.ident]))]
                      for thread in threading.enumerate()}), flush=True)
