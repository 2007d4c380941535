"""The overhead budget, on Tcl's opcode probe and with both kinds of link."""
import pytest

from harness import WORKLOADS, totals, vm

HERE = WORKLOADS / "usdt"
LINKS = pytest.mark.parametrize("env", [{}, {"VMSCOPE_LINKS": "perf"}], ids=["default", "perf"])


def shares(report):
    counts = totals(report["ops"])
    return {name: count / sum(counts.values()) for name, count in counts.items()}


@LINKS
def test_rare_events_are_counted_exactly(procs, env):
    target = procs.target([vm("tclsh")], ready=False)
    assert target.go("proc square {n} {expr {$n * $n}}; puts ready; flush stdout") == "ready"
    tracer = procs.attach("ops", target, env=env)
    for n in range(20):
        assert target.go(f"puts [square {n}]; flush stdout") == str(n * n)
    report = tracer.report()
    assert (report["exact"], report["coverage"], totals(report["ops"])["mult"]) == (True, 1, 20)


@LINKS
def test_frequent_events_give_an_estimate_that_says_so(procs, env):
    target = procs.target([vm("tclsh"), HERE / "spin.tcl"])
    tracer = procs.attach("ops", target, "--exact")
    target.go("300")
    truth = shares(tracer.report())
    tracer = procs.attach("ops", target, env=env)
    target.go("1500")
    report = tracer.report()
    assert not report["exact"] and "estimate" in str(report["warnings"])
    assert 0 < report["coverage"] < 1 and report["overhead"] > 0 and report["lost"] == 0
    assert report["events"] == sum(totals(report["ops"]).values())
    for name in sorted(truth, key=truth.get)[-10:]:
        assert shares(report)[name] == pytest.approx(truth[name], abs=0.02)


def test_a_launched_command_has_a_budget_only_if_given_one(procs):
    script = procs.folder / "loop.tcl"
    script.write_text("apply {{} {for {set i 0} {$i < 30000} {incr i} {expr {$i ** 2}}}}\n")
    free, _ = procs.launch("ops", [vm("tclsh"), script])
    assert free["exact"] and totals(free["ops"])["expon"] == 30000
    held, _ = procs.launch("ops", [vm("tclsh"), script], "--max-overhead", 1)
    assert not held["exact"] and held["events"] < free["events"]
