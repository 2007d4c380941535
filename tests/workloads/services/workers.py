"""A master of forked workers. Each line of input is answered with the PIDs that it concerns:

    fork N        N workers that wait
    spin N        N workers that stay busy
    reuse PID     a worker with that very PID
    work SECONDS  each waiting worker compiles a function named for its number, and runs it
    end           they all end
"""
import ctypes
import os
import signal
import sys
import time

CLONE3 = 435
waiting, made = {}, 0


def fork_as(pid):
    wanted = ctypes.c_int(pid)
    arguments = (ctypes.c_uint64 * 10)(0, 0, 0, 0, signal.SIGCHLD, 0, 0, 0,
                                       ctypes.addressof(wanted), 1)
    return ctypes.PyDLL(None).syscall(CLONE3, arguments, ctypes.sizeof(arguments))


def work(number, seconds):
    """Siblings allocate alike, so their functions lie at the same addresses."""
    scope = {"time": time}
    exec(compile(f"def job{number:04}(end):\n while time.process_time() < end: sum(range(999))",
                 f"file{number:04}", "exec"), scope)
    scope[f"job{number:04}"](time.process_time() + seconds)


def start(fork, spins=False):
    global made
    made += 1
    orders, answers = os.pipe(), os.pipe()
    pid = fork()
    while not pid:
        work(made, 1e9 if spins else float(os.read(orders[0], 32)))
        os.write(answers[1], b".")
    os.close(orders[0])
    os.close(answers[1])
    waiting[pid] = orders[1], answers[0]
    return pid


def obey(word, value="0"):
    if word in ("fork", "spin"):
        return [start(os.fork, word == "spin") for _ in range(int(value))]
    if word == "reuse":
        return [start(lambda: fork_as(int(value)))]
    pids = list(waiting)
    if word == "work":
        for orders, _ in waiting.values():
            os.write(orders, value.encode())
        for _, answers in waiting.values():
            os.read(answers, 1)
        return pids
    for pid in pids:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        for end in waiting.pop(pid):
            os.close(end)
    return pids


print("ready", flush=True)
for line in sys.stdin:
    print(*obey(*line.split()), flush=True)
obey("end")
