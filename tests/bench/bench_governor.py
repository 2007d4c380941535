"""What the default budget leaves of Tcl's own progress, and how true the shares are."""
import time

from harness import WORKLOADS, totals, vm
from measure import ROUNDS, Row

SPAN_MS = 8000  # with perf links, even one window costs some tenths of a second
LINKS = {"uprobe_multi": {}, "perf links": {"VMSCOPE_LINKS": "perf"}}


def shares(report):
    counts = totals(report["ops"])
    return {name: 100 * count / sum(counts.values()) for name, count in counts.items()}


def governed(procs, target, env):
    """The share of its speed that the target keeps, from before the first probe on; the report."""
    before = float(target.go(str(SPAN_MS // 4)))
    target.send(str(SPAN_MS))
    tracer = procs.attach("ops", target, env=env)
    during = float(target.line())
    report = tracer.report()
    time.sleep(0.3)  # a perf link's trap lingers
    after = float(target.go(str(SPAN_MS // 4)))
    return 100 * during / ((before + after) / 2), report


def rows(procs):
    target = procs.target([vm("tclsh"), WORKLOADS / "usdt" / "spin.tcl"])
    tracer = procs.attach("ops", target, "--exact")
    target.go("1000")
    truth = shares(tracer.report())
    top = sorted(truth, key=truth.get)[-10:]
    for links, env in LINKS.items():
        speeds, reports = zip(*(governed(procs, target, env) for _ in range(ROUNDS)))
        errors = [max(abs(shares(report).get(name, 0) - truth[name]) for name in top)
                  for report in reports]
        yield Row(f"Tcl ops, default budget, {links}: speed kept", speeds, "%", least=93)
        yield Row(f"Tcl ops, default budget, {links}: worst top-ten share, off by", errors, "pt",
                  most=2)
        yield Row(f"Tcl ops, default budget, {links}: overhead that it reports",
                  [100 * report["overhead"] for report in reports], "%")
