"""What the sources that trap cost under the default budget and with --exact, and how true the
budget's shares are."""
from functools import partial

from harness import WORKLOADS, conda, totals, vm
from measure import ROUNDS, Row
from twins import KINDS, race, slowdowns, summary, take_turns, vmscope, work_of

TCL = [vm("tclsh"), WORKLOADS / "usdt" / "spin.tcl"]
# With perf links, even one window costs some tenths of a second.
LINKS = {"uprobe_multi": ({}, 2, ROUNDS), "perf links": ({"VMSCOPE_LINKS": "perf"}, 10, 2)}


def shares(report):
    counts = totals(report["ops"])
    return {name: 100 * count / sum(counts.values()) for name, count in counts.items()}


def race_for_time(seconds):
    """spin.tcl runs for a time, and answers with its speed."""
    def compare(plain, traced, _):
        for target in plain, traced:
            target.send(str(int(1000 * seconds)))
        return float(plain.line()) / float(traced.line())
    return compare


def tcl(procs):
    target = procs.target(TCL)
    tracer = procs.attach("ops", target, "--exact")
    target.go("1000")
    truth = shares(tracer.report())
    top = sorted(truth, key=truth.get)[-10:]
    for links, (env, seconds, rounds) in LINKS.items():
        label, reports = f"Tcl ops, default budget, {links}", []
        tracing = vmscope(procs, "ops", env=env, reports=reports)
        yield from summary(label, slowdowns(procs, TCL, {"spin": "1"}, tracing,
                                            race_for_time(seconds), TCL, rounds), 1.05)
        yield Row(f"{label}: top-ten shares off by", [
            max(abs(shares(report).get(name, 0) - truth[name]) for name in top)
            for report in reports], "pt", most=2)


def rows(procs):
    yield from tcl(procs)
    python = [conda("python-3.14", "python3.14"), KINDS / "kinds.py"]
    lua, fib = ["lua5.4", KINDS / "kinds.lua"], work_of(2, ["calls"])
    for name, argv, command in ("Lua 5.4", lua, "ops"), ("CPython 3.14", python, "calls"):
        yield from summary(f"{name}: {command} on fib, default budget",
                           slowdowns(procs, argv, fib, vmscope(procs, command), race(2)), 1.05)
    for name, argv, command in [("Lua 5.4", lua, "ops"), ("CPython 3.14", python, "ops"),
                                ("CPython 3.14", python, "calls")]:
        yield from summary(f"{name}: {command} --exact on fib", slowdowns(
            procs, argv, work_of(1, ["calls"]), vmscope(procs, command, "--exact"),
            partial(take_turns, turns=1)))
