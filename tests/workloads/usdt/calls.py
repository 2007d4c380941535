import sys


def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def total(n):
    raise ValueError(n)


def work():
    for i in range(50):
        try:
            total(i)
        except ValueError:
            pass
    return fib(10)


print("ready", flush=True)
sys.stdin.readline()
print(work(), flush=True)
sys.stdin.readline()
