"""Two chains of calls that never mix, which run and wait by turns, for about as long as it takes
to read a stack."""
# flake8: noqa: E704
import random
import time


def a1(): a2()
def a2(): a3()
def a3(): time.sleep(random.random() * 1e-4)
def b1(): b2()
def b2(): b3()
def b3(): time.sleep(random.random() * 5e-4)


print("ready", flush=True)
while True:
    a1()
    b1()
