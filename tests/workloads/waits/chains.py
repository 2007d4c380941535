"""Two chains of calls that never mix, which run and wait by turns."""
# flake8: noqa: E704
import time


def a1(): a2()
def a2(): a3()
def a3(): time.sleep(0)
def b1(): b2()
def b2(): b3()
def b3(): time.sleep(1e-5)


print("ready", flush=True)
while True:
    a1()
    b1()
