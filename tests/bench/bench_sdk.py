"""The SDK in Lua 5.4, against the same Lua without it, beside bpftrace and Lua's own hooks."""
import json
import shutil
import signal
import statistics
import subprocess
import time

from harness import WORKLOADS, read_line, vm
from measure import ROUNDS, Row, cpu_seconds, interleave, ratios

SCRIPT = WORKLOADS / "lua" / "bench.lua"
KINDS = ("calls", "arithmetic", "tables", "dkjson")
TIMES = 20
BPFTRACE = {
    "ops": "usdt:VM:lua:op { @[arg0] = count(); }",
    "calls": "usdt:VM:lua:enter { @d[tid]++; @t[tid, @d[tid]] = nsecs; @n[arg0] = count(); }"
             "usdt:VM:lua:leave { @ns = sum(nsecs - @t[tid, @d[tid]]); @d[tid]--; }",
}


def timed(target, kind, times=TIMES, hook=""):
    return float(target.go(f"{kind} {times} {hook}")) / times


def slowdowns(plain, target, times=TIMES, hook="", rounds=3 * ROUNDS):
    """By workload, the ratio of each round."""
    found = {}
    for kind in KINDS:
        took = interleave({"plain": lambda: timed(plain, kind),
                           "other": lambda: timed(target, kind, times, hook)}, rounds)
        found[kind] = ratios(took["other"], took["plain"])
    return found


def summary(label, found, most=None):
    worst = max(found, key=lambda kind: statistics.median(found[kind]))
    means = [statistics.geometric_mean(values) for values in zip(*found.values())]
    yield Row(f"{label}: geometric mean", means, most=most)
    yield Row(f"{label}: worst ({worst})", found[worst], most=most)


def under_vmscope(procs, plain, command, *flags):
    target = procs.target([vm("lua"), SCRIPT])
    tracer = procs.attach(command, target, *flags)
    found = slowdowns(plain, target)
    return found, tracer.report()


def under_bpftrace(procs, plain, command):
    """bpftrace's -p does not confine a uprobe to the process, so it gets a binary of its own."""
    private = shutil.copy(vm("lua-usdt"), procs.folder / f"lua-{command}")
    target = procs.target([private, SCRIPT])
    program = BPFTRACE[command].replace("VM", str(private)) + 'i:ms:300 { printf("live\\n"); }'
    with subprocess.Popen(["bpftrace", "-B", "line", "-p", str(target.pid), "-e", program],
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0) as tracer:
        while "live" not in (line := read_line(tracer.stdout)):
            assert line
        found = slowdowns(plain, target, times=1, rounds=2)
        tracer.send_signal(signal.SIGINT)
        tracer.communicate()
    return found


def start_up(procs):
    target = procs.target([vm("lua"), SCRIPT])

    def attach(command):
        start = time.perf_counter()
        tracer = procs.attach(command, target)
        took = time.perf_counter() - start
        tracer.report()
        return took * 1000

    for command in ("ops", "calls", "exits"):
        yield Row(f"SDK {command}: start to attached", [attach(command) for _ in range(ROUNDS)],
                  "ms", most=30)


def scaling(procs):
    """The CPU that tracing adds to each event of the toy VM, over that in the small case."""
    plain, traced = procs.target([vm("toy")]), procs.target([vm("toy")])

    def added(line):
        def cost(target):
            before = cpu_seconds(target.pid)
            target.go(line)
            return cpu_seconds(target.pid) - before
        return lambda: cost(traced) - cost(plain)

    for target in (plain, traced):
        target.go("pool 2")
    for command, label, small, large in (
            ("ops", "2 busy threads", "wake 1 20000000", "wake 2 10000000"),
            ("calls", "2 busy threads", "wake 1 1000000", "wake 2 500000"),
            ("calls", "1,000 functions, over 100", "many 100 10000", "many 1000 1000"),
            ("exits", "1,000 stacks, over 100", "many 100 500", "many 1000 50")):
        tracer = procs.attach(command, traced, "--exact")
        took = interleave({"small": added(small), "large": added(large)})
        tracer.report()
        yield Row(f"SDK {command}: cost of an event with {label}",
                  ratios(took["large"], took["small"]), most=1.2)


def growth(procs):
    target = procs.target([vm("lua"), SCRIPT])
    tracer = procs.attach("calls", target, "--exact", "-i", 0.2)
    timed(target, "dkjson", 1000)
    peaks = [json.loads(line)["tracer_peak_bytes"] for line in tracer.text().splitlines()]
    yield Row("SDK calls: tracer's memory at the end, over that early on", [peaks[-1] / peaks[1]],
              most=1.05)


def rows(procs):
    plain, idle = procs.target([vm("lua-plain"), SCRIPT]), procs.target([vm("lua"), SCRIPT])
    hooked = procs.target([vm("lua-plain"), SCRIPT])
    yield from summary("SDK compiled in, nobody attached", slowdowns(plain, idle), 1.02)

    found, report = under_vmscope(procs, plain, "ops")
    assert report["exact"]
    yield from summary("SDK exact opcodes", found, 1.10)
    yield Row("SDK ops: tracer's memory", [report["tracer_peak_bytes"] / 1e6], "MB", 32)
    yield from summary("  Lua's count hook", slowdowns(plain, hooked, 2, "ops", ROUNDS))
    yield from summary("  bpftrace, a probe for each opcode", under_bpftrace(procs, plain, "ops"))

    found, report = under_vmscope(procs, plain, "calls", "--exact")
    assert report["exact"]
    yield from summary("SDK exact calls with times", found, 3)
    yield Row("SDK calls: tracer's memory", [report["tracer_peak_bytes"] / 1e6], "MB", 32)
    yield from summary("  Lua's call hook, no times", slowdowns(plain, hooked, 2, "calls", ROUNDS))
    yield from summary("  bpftrace, a probe for each call and return",
                       under_bpftrace(procs, plain, "calls"))

    yield from summary("SDK calls, default budget", under_vmscope(procs, plain, "calls")[0], 1.05)
    yield from summary("SDK stacks", under_vmscope(procs, plain, "stacks")[0], 1.05)
    yield from summary("SDK opcodes by function, exact",
                       under_vmscope(procs, plain, "ops", "--exact", "--by", "function")[0])
    yield from start_up(procs)
    yield from scaling(procs)
    yield from growth(procs)
