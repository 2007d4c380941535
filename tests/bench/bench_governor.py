"""What the default budget leaves of Tcl's own progress, and how true the shares are."""
import time

from harness import WORKLOADS, totals, vm
from measure import ROUNDS, Row, cpu_seconds

SPAN_MS = 8000  # with perf links, even one window costs some tenths of a second
LINKS = {"uprobe_multi": {}, "perf links": {"VMSCOPE_LINKS": "perf"}}


def shares(report):
    counts = totals(report["ops"])
    return {name: 100 * count / sum(counts.values()) for name, count in counts.items()}


def progress(target, span_ms, meanwhile=lambda: None):
    """Rounds a second, by the clock and by its own CPU time; and what `meanwhile` returned."""
    start = cpu_seconds(target.pid)
    target.send(str(span_ms))
    result = meanwhile()
    rate = float(target.line())
    return (rate, rate * span_ms / 1000 / (cpu_seconds(target.pid) - start)), result


def governed(procs, target, env):
    """The shares of both speeds that it keeps, from before the first probe on; and the report."""
    before, _ = progress(target, SPAN_MS // 4)
    during, tracer = progress(target, SPAN_MS, lambda: procs.attach("ops", target, env=env))
    report = tracer.report()
    time.sleep(0.5)  # a perf link's trap lingers
    after, _ = progress(target, SPAN_MS // 4)
    return *(200 * d / (b + a) for b, d, a in zip(before, during, after)), report


def rows(procs):
    target = procs.target([vm("tclsh"), WORKLOADS / "usdt" / "spin.tcl"])
    tracer = procs.attach("ops", target, "--exact")
    target.go("1000")
    truth = shares(tracer.report())
    top = sorted(truth, key=truth.get)[-10:]
    for links, env in LINKS.items():
        speeds, cpu_speeds, reports = zip(*(governed(procs, target, env) for _ in range(ROUNDS)))
        errors = [max(abs(shares(report).get(name, 0) - truth[name]) for name in top)
                  for report in reports]
        yield Row(f"Tcl ops, default budget, {links}: speed kept", speeds, "%", least=93)
        yield Row(f"Tcl ops, default budget, {links}: the same per CPU second", cpu_speeds, "%")
        yield Row(f"Tcl ops, default budget, {links}: top-ten shares off by", errors, "pt",
                  most=2)
        yield Row(f"Tcl ops, default budget, {links}: reported overhead",
                  [100 * report["overhead"] for report in reports], "%")
