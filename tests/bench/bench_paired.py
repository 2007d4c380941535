"""Small slowdowns, on a machine whose speed drifts by more than they are: a traced VM and an
untraced twin take turns at a few milliseconds of the same work, many times over."""
import os
import time

from harness import WORKLOADS, conda, vm
from measure import ROUNDS, Row

TURNS = 60
SPAN_MS = 3000
SCRIPTS = {
    "python 3.14": (lambda: [conda("python-3.14", "python3.14"), "-u"], """import sys
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
print("ready")
for line in sys.stdin: print(fib(25))"""),
    "ruby 4.0": (lambda: [conda("ruby-4.0", "ruby")], """$stdout.sync = true
def fib(n) = n < 2 ? n : fib(n - 1) + fib(n - 2)
puts "ready"
puts fib(25) while $stdin.gets"""),
    "php 8.5": (lambda: [conda("php-8.5", "php")], """<?php
function fib($n) { return $n < 2 ? $n : fib($n - 1) + fib($n - 2); }
echo "ready\\n";
while (fgets(STDIN)) echo fib(26), "\\n";"""),
}


def slowdown(procs, argv, command, *flags):
    """Each round swaps the roles, since two processes can differ by their memory layout alone."""
    twins = [procs.target(argv), procs.target(argv)]
    product = 1
    for traced, plain in (twins, twins[::-1]):
        tracer = procs.attach(command, traced, *flags)
        took = {traced: 0, plain: 0}
        for _ in range(TURNS // 2):
            for target in (plain, traced):
                start = time.perf_counter()
                target.go()
                took[target] += time.perf_counter() - start
        assert bool(tracer.report()[command]) == (command != "exits")
        product *= took[traced] / took[plain]
    for twin in twins:
        twin.finish()
    return product ** 0.5


def speed_kept(procs):
    """The governor spends by the clock, so here the twins share one CPU and run at once."""
    twins = [procs.target([vm("tclsh"), WORKLOADS / "usdt" / "spin.tcl"]) for _ in range(2)]
    for twin in twins:
        os.sched_setaffinity(twin.pid, {min(os.sched_getaffinity(0))})
    product = 1
    for traced, plain in (twins, twins[::-1]):
        tracer = procs.attach("ops", traced)
        for target in twins:
            target.send(str(SPAN_MS))
        product *= float(traced.line()) / float(plain.line())
        assert tracer.report()["ops"]
    for twin in twins:
        twin.finish()
    return 100 * product ** 0.5


def rows(procs):
    yield Row("Tcl ops, default budget: speed kept, paired",
              [speed_kept(procs) for _ in range(ROUNDS)], "%", least=93)
    for name, (program, code) in SCRIPTS.items():
        script = procs.folder / name.split()[0]
        script.write_text(code)
        for rate, most in ((99, 1.01), (1000, 1.04)):
            yield Row(f"{name}: stacks at {rate} Hz, paired",
                      [slowdown(procs, [*program(), script], "stacks", "--rate", rate)
                       for _ in range(ROUNDS)], most=most)
    argv = [conda("ruby-4.0", "ruby"), "--yjit", procs.folder / "ruby"]
    yield Row("ruby 4.0 YJIT: exits, with none to count, paired",
              [slowdown(procs, argv, "exits", "--reason", "none") for _ in range(ROUNDS)],
              most=1.01)
