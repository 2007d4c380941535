"""Computes under a function that is named after its mount, and answers with the CPU time taken."""
import hashlib
import time


def compute(seconds):
    """hashlib releases the GIL."""
    data, end = bytes(1 << 16), time.thread_time() + seconds
    while time.thread_time() < end:
        hashlib.sha256(data)
        sum(range(10000))


def for_shop():
    compute(0.01)


def for_blog():
    compute(0.03)


def application(environ, start_response):
    start = time.thread_time()
    globals()["for_" + environ["SCRIPT_NAME"][1:]]()
    start_response("200 OK", [])
    return [str(time.thread_time() - start).encode()]
