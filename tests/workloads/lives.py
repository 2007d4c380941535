"""Processes with unusual lives. The first argument names one; a line of stdin sets it going."""
import ctypes
import os
import sys
import threading
import time

CALLS = 2000


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(1000))


def counted():
    pass


def outlive_main(early):
    """The main thread ends before "ready", or else at the first line."""
    leave = threading.Event()

    def see_main_off():
        leave.set()
        while open("/proc/self/stat").read().rpartition(")")[2].split()[0] != "Z":
            time.sleep(0.01)

    def serve():
        if early:
            see_main_off()
        print("ready", flush=True)
        while sys.stdin.readline():
            see_main_off()
            burn(0.4)
            for _ in range(CALLS):
                counted()
            print("done", flush=True)
        os._exit(0)

    threading.Thread(target=serve).start()
    leave.wait()
    ctypes.CDLL(None).pthread_exit(None)


def prefork():
    """The master only waits, and its worker answers."""
    if os.fork():
        os.wait()
        return
    print("ready", flush=True)
    while sys.stdin.readline():
        burn(0.2)
        print("done", flush=True)


def exec_again(left=None, before=None):
    """Prints the CPU time that all its programs took."""
    if left is None:
        print("ready", flush=True)
        sys.stdin.readline()
        left, before = 5, time.process_time()
    burn(0.25)
    if int(left):
        os.execl(sys.executable, sys.executable, __file__, "exec", str(int(left) - 1), str(before))
    print(time.process_time() - float(before), flush=True)
    sys.stdin.readline()


{"early": lambda: outlive_main(True), "late": lambda: outlive_main(False), "prefork": prefork,
 "exec": exec_again}[sys.argv[1]](*sys.argv[2:])
