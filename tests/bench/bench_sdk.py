"""The SDK in Lua 5.4, against the same Lua without it, beside bpftrace and Lua's own hooks."""
import contextlib
import json
import re
import shutil
import signal
import statistics
import subprocess
from functools import partial

from harness import read_line, vm
from measure import ROUNDS, Row, cpu_seconds, interleave, ratios
from twins import KINDS, race, slowdowns, summary, take_turns, vmscope, work_of

SCRIPT = KINDS / "kinds.lua"
PLAIN = [vm("lua-plain"), SCRIPT]
BPFTRACE = {
    "ops": "usdt:VM:lua:op { @[arg0] = count(); }",
    "calls": "usdt:VM:lua:enter { @d[tid]++; @t[tid, @d[tid]] = nsecs; @n[arg0] = count(); }"
             "usdt:VM:lua:leave { @ns = sum(nsecs - @t[tid, @d[tid]]); @d[tid]--; }",
}


def against_plain(procs, tracing, compare=partial(take_turns, turns=30), times=2, program=vm("lua"),
                  rounds=ROUNDS):
    return slowdowns(procs, [program, SCRIPT], work_of(times), tracing, compare, PLAIN, rounds)


def under_hook(procs, hook):
    def compare(plain, hooked, line):
        return statistics.median(float(hooked.go(f"{line} {hook}")) / float(plain.go(line))
                                 for _ in range(3))

    return against_plain(procs, contextlib.nullcontext, compare, program=PLAIN[0])


def under_bpftrace(procs, command):
    """bpftrace's -p does not confine a uprobe to the process, so it gets a binary of its own."""
    private = shutil.copy(vm("lua-usdt"), procs.folder / f"lua-{command}")
    program = BPFTRACE[command].replace("VM", str(private)) + 'i:ms:300 { printf("live\\n"); }'

    @contextlib.contextmanager
    def tracing(target):
        with subprocess.Popen(["bpftrace", "-B", "line", "-p", str(target.pid), "-e", program],
                              stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                              bufsize=0) as tracer:
            while "live" not in (line := read_line(tracer.stdout)):
                assert line
            yield
            tracer.send_signal(signal.SIGINT)
            tracer.communicate()

    return against_plain(procs, tracing, partial(take_turns, turns=1), 1, private)


def exact(procs, label, most, command, *flags):
    reports = []
    yield from summary(label, against_plain(
        procs, vmscope(procs, command, *flags, reports=reports)), most)
    assert reports[0]["exact"]
    yield Row(f"{label}: tracer's memory", [reports[0]["tracer_peak_bytes"] / 2**20], "MB", 32)


def scaling(procs):
    """The CPU that tracing adds to each event of the toy VM, over that in the small case."""
    plain, traced, plain_too, traced_too = (procs.target([vm("toy")]) for _ in range(4))

    def cost(line, *targets):
        before = sum(cpu_seconds(target.pid) for target in targets)
        for target in targets:
            target.send(line)
        for target in targets:
            target.line()
        return sum(cpu_seconds(target.pid) for target in targets) - before

    def added(line):
        return lambda: cost(line, traced) - cost(line, plain)

    for target in plain, traced, plain_too, traced_too:
        target.go("pool 2")
    for command, label, small, large in (
            ("ops", "2 busy threads", "wake 1 20000000", "wake 2 10000000"),
            ("calls", "2 busy threads", "wake 1 1000000", "wake 2 500000"),
            ("calls", "1,000 functions, over 100", "many 100 10000", "many 1000 1000"),
            ("exits", "1,000 stacks, over 100", "many 100 500", "many 1000 50")):
        tracers = [procs.attach(command, target, "--exact") for target in (traced, traced_too)]
        cases = {"small": added(small), "large": added(large)}
        if "threads" in label:  # two CPUs may be one core's halves, and slow each other anyway
            half = large.replace("wake 2", "wake 1")
            cases["apart"] = lambda: cost(half, traced, traced_too) - cost(half, plain, plain_too)
        took = interleave(cases, 3 * ROUNDS)
        for tracer in tracers:
            tracer.report()
        yield Row(f"SDK {command}: cost of an event with {label}",
                  ratios(took["large"], took["small"]), most=1.2)
        if "apart" in took:
            yield Row("  the same with 2 processes, which share nothing",
                      ratios(took["apart"], took["small"]))


def growth(procs):
    target = procs.target([vm("lua"), SCRIPT])
    tracer = procs.attach("calls", target, "--exact", "-i", 0.2)
    target.go("library 1000")
    peaks = [json.loads(line)["tracer_peak_bytes"] for line in tracer.text().splitlines()]
    yield Row("SDK calls: tracer's memory at the end, over that early on", [peaks[-1] / peaks[1]],
              most=1.05)


def instructions(program, kind):
    done = subprocess.run(["valgrind", "--tool=callgrind", "--callgrind-out-file=/dev/null",
                           program, SCRIPT], input=f"{kind} 10", capture_output=True, text=True)
    return int(re.search(r"Collected : (\d+)", done.stderr)[1])


def rows(procs):
    yield from summary("SDK compiled in, nobody attached",
                       against_plain(procs, contextlib.nullcontext), 1.02)
    # Where a loop happens to lie in the binary changes its time, but not these.
    yield from summary("  instructions run", {
        kind: [instructions(vm("lua"), kind) / instructions(PLAIN[0], kind)]
        for kind in work_of(1)})
    yield from exact(procs, "SDK exact opcodes", 1.10, "ops")
    yield from summary("  Lua's count hook", under_hook(procs, "ops"))
    yield from summary("  bpftrace, a probe for each opcode", under_bpftrace(procs, "ops"))
    yield from exact(procs, "SDK exact opcodes by function", 1.5, "ops", "--exact", "--by",
                     "function")
    yield from exact(procs, "SDK exact calls with times and paths", 2, "calls", "--exact")
    yield from summary("  Lua's call hook, no times", under_hook(procs, "calls"))
    yield from summary("  bpftrace, a probe for each call and return",
                       under_bpftrace(procs, "calls"))
    yield from summary("SDK calls, default budget",
                       against_plain(procs, vmscope(procs, "calls"), race(1)), 1.05)
    yield from summary("SDK stacks", against_plain(procs, vmscope(procs, "stacks"), race(2)), 1.03)
    yield from scaling(procs)
    yield from growth(procs)
