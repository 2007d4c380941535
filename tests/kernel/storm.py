"""Usage: storm.py SECONDS [SEED]

Many tracers, started and ended at random, on targets that keep making threads and processes. It is
for a guest: see docs/kernels.md. A lockup, a stall or a warning panics the kernel.
"""
import collections
import itertools
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import ENVIRONMENT, PATIENCE, VMSCOPE, WORKLOADS, Processes, eventually, vm
from inspect_target import (described, family_of, has_traps, kill_all, pidfds_of,
                            raised_semaphores)
from servers import RUBY

TRACERS = 5
ROUND_SECONDS = 120
DETECTORS = {"watchdog": 1, "soft_watchdog": 1, "softlockup_panic": 1, "hung_task_panic": 1,
             "hung_task_timeout_secs": 240, "panic_on_rcu_stall": 1, "panic_on_warn": 1,
             "printk": 5}
# Its command line, the lines that keep it busy, and how to trace it.
TARGETS = {
    "sdk": ([vm("toy")], ["brief 8 50", "spawn 1 200"],
            ["calls", "calls --exact", "ops --children", "exits", "stacks --rate 100000", "trace"]),
    "python": (["/usr/bin/python3.11", "-S", WORKLOADS / "budget" / "breeder.py"], ["go"],
               ["stacks", "stacks --rate 100000 --max-overhead 100", "ops --rate 5000 --children",
                "calls", "calls --exact", "calls --children"]),
    "ruby": ([*RUBY, "calls"], ["brief 4 20", "threads 3 20"],
             ["stacks --rate 20000", "stacks --native", "ops", "calls", "calls --exact"]),
}
ENDINGS = ["interrupt", "kill", "kill", "suspend", "suspend and kill", "kill family"]


def arm_detectors():
    assert " / 9p " in Path("/proc/mounts").read_text(), "run this with `make test-storm`"
    for name, value in DETECTORS.items():
        Path("/proc/sys/kernel", name).write_text(str(value))


def keep_busy(target, lines, calm):
    """Gives the number of steps, each of which the target has checked."""
    for steps, line in enumerate(itertools.cycle(lines)):
        if calm.is_set():
            return steps
        assert target.go(line) == "done", f"{target.args} went wrong at `{line}`"


def end(tracer, ending, chance):
    if ending.startswith("suspend"):
        os.killpg(tracer.pid, signal.SIGSTOP)
        time.sleep(chance.uniform(0, 3))
    if ending == "kill family":
        kill_all(pidfds_of(family_of(tracer.pid)))
    elif "kill" in ending:
        tracer.kill()
    else:
        os.killpg(tracer.pid, signal.SIGCONT)
        tracer.send_signal(signal.SIGINT)


def trace_once(targets, chance):
    name, ending = chance.choice(list(TARGETS)), chance.choice(ENDINGS)
    line, links = chance.choice(TARGETS[name][2]), chance.choice(["best", "best", "perf"])
    # Nothing can undo an attach that is cut short along with its keeper, and a governor attaches
    # again and again.
    if ending == "kill family" and "--exact" not in line:
        ending = "kill"
    argv = [VMSCOPE, *line.split(), "-p", str(targets[name].pid)]
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, bufsize=0,
                          process_group=0, env={**ENVIRONMENT, "VMSCOPE_LINKS": links}) as tracer:
        log = b""
        if ending == "kill family" or chance.random() < 0.7:
            while b"attached to" not in log and (more := tracer.stderr.readline()):
                log += more
        time.sleep(chance.uniform(0, 4))
        end(tracer, ending, chance)
        log += tracer.communicate(timeout=PATIENCE)[1]
    assert tracer.returncode in (0, -signal.SIGINT, -signal.SIGKILL), (argv, tracer.returncode, log)
    return ending, "attached" if b"attached to" in log else "while starting"


def keep_tracing(targets, until, seed):
    chance, runs = random.Random(seed), collections.Counter()
    while time.monotonic() < until:
        runs.update(trace_once(targets, chance))
    return runs


def bpf_objects():
    return set(described("prog") | described("map") | described("link"))


def assert_nothing_is_left(targets, before):
    """bpftool loads programs of its own to find the kernel's features, hence the patience."""
    eventually(lambda: len(bpf_objects()), lambda count: count <= len(before))
    for name, target in targets.items():
        assert not has_traps(target.pid), f"breakpoints are left in {name}"
        assert raised_semaphores(target.pid) == 0, f"semaphores are left raised in {name}"
    log = subprocess.check_output(["dmesg"], text=True)
    assert not re.findall(r".*(?:uprobe: |ref_ctr|WARNING: CPU|BUG:|segfault|traps: ).*", log), log


def storm(targets, seconds, chance):
    calm, until = threading.Event(), time.monotonic() + seconds
    with ThreadPoolExecutor(len(targets) + TRACERS) as pool:
        work = {name: pool.submit(keep_busy, target, TARGETS[name][1], calm)
                for name, target in targets.items()}
        tracing = [pool.submit(keep_tracing, targets, until, chance.random())
                   for _ in range(TRACERS)]
        try:
            runs = sum((future.result() for future in tracing), collections.Counter())
        finally:
            calm.set()
    steps = {name: future.result() for name, future in work.items()}
    assert runs["attached"] and all(steps.values())
    print(f"tracers {dict(sorted(runs.items()))}, targets' steps {steps}", flush=True)


def main(seconds, seed=None):
    seed = seed or str(random.randrange(10 ** 6))
    print(f"Linux {os.uname().release}, seed {seed}", flush=True)
    arm_detectors()
    chance, before = random.Random(seed), bpf_objects()
    with tempfile.TemporaryDirectory() as folder, Processes(folder) as procs:
        targets = {name: procs.target(argv) for name, (argv, _, _) in TARGETS.items()}
        start = time.monotonic()
        while (left := start + float(seconds) - time.monotonic()) > 0:
            storm(targets, min(left, ROUND_SECONDS), chance)
            assert_nothing_is_left(targets, before)
    print(f"{time.monotonic() - start:.0f} s of storm, and nothing was harmed or left")


main(*sys.argv[1:])
