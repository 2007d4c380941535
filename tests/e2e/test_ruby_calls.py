"""Ruby's calls, against its own TracePoint and its own clock."""
import json
import re

import pytest

from harness import totals, vmscope
from matrix import each
from rubies import MATRIX, SCRIPTS, ruby

FIB_10 = 177  # calls: 2 * fib(11) - 1
# A TracePoint reports these too, which the VM runs with no frame.
FRAMELESS = {"+", "-", "<", "succ", "backtrace"}
# The handshake calls these too; and a TracePoint leaves out the VM's own calls of `proc`.
ALSO_OUTSIDE = {"new", "initialize", "===", "proc"}


def trace(procs, argv, line, *flags):
    target = procs.target(argv)
    tracer = procs.attach("calls", target, "--exact", *flags)
    answer = json.loads(target.go(line))
    report = tracer.report()
    assert target.finish() == 0
    return report, {row["name"]: row for row in report["calls"]}, answer


def as_event(row):
    return ("c_call " if row["builtin"] else "call ") + re.sub(r"^[\w:]+[#.]", "", row["name"])


@each(MATRIX, calls="uprobe")
def test_every_way_to_call_is_counted_as_a_tracepoint_counts_it(procs, build):
    own = json.loads(procs.target(ruby(build.make, "calls.rb")).go("count"))
    report, rows, _ = trace(procs, ruby(build.make, "calls.rb"), "run")
    assert report["exact"] and report["lost"] == 0 and len(own) > 90
    counts = totals(report["calls"], as_event)
    for event, count in own.items():
        if event.split()[1] in ALSO_OUTSIDE and event.startswith("c_call"):
            assert count <= counts[event] <= count + 20, event
        elif event.split()[1] not in FRAMELESS:
            assert counts.get(event) == count, event
    assert [rows[name]["count"] for name in ("Ways#made_one", "Ways#made_two", "Ways.single",
                                             "Wrapper#wrapped")] == [20, 20, 10, 20]
    assert not [name for name in rows if "0x" in name or "block in" in name]


@each(MATRIX, trace="uprobe")
def test_a_trace_nests_and_follows_exceptions(procs, build):
    target = procs.target(ruby(build.make, "cart.rb"))
    tracer = procs.attach("trace", target, "--exact", format="text")
    assert target.go() == "55"
    flow = re.findall(r"=== (entering|exiting) (?:.*(total|digits|fib)|frame (\d+))", tracer.text())
    start = flow.index(("entering", "total", ""))
    assert flow[start:start + 3] == [("entering", "total", ""), ("entering", "digits", ""),
                                     ("exiting", "digits", "")]
    unwound = flow[start + 3]
    assert unwound[:2] == ("exiting", "") and flow[start:start + 200] == flow[start:start + 4] * 50
    start = flow.index(("entering", "fib", ""))
    assert flow[start:start + 10] == [("entering", "fib", "")] * 10
    assert flow.count(("entering", "fib", "")) == FIB_10


def test_an_enumerator_after_a_collection_is_unharmed_and_each_fiber_has_its_own_time(procs):
    """Ruby 3.1's own probes read a freed string here."""
    report, rows, spent = trace(procs, ruby("3.1", "calls.rb"), "feed")
    assert report["exact"] and rows["Feed#emit"]["count"] == rows["Feed#digest"]["count"] == 20
    emit, digest = rows["Feed#emit"]["total_ns"], rows["Feed#digest"]["total_ns"]
    assert emit / digest == pytest.approx(spent["emit"] / spent["digest"], rel=0.25)


@pytest.mark.parametrize("events, flags", [
    ([], []), (["call"], []), (["call", "return"], ["--source", "usdt"])])
def test_calls_are_the_same_whatever_trace_points_the_program_has(procs, events, flags):
    report, rows, _ = trace(procs, [*ruby("3.1", "cart.rb"), *events], "go", *flags)
    assert (rows["Object#fib"]["count"], rows["Cart#total"]["count"]) == (FIB_10, 50)
    assert (rows["Integer#digits"]["count"], rows["Integer#digits"]["builtin"]) == (50, True)
    assert (rows["Cart#total"]["file"], rows["Cart#total"]["line"]) == (str(SCRIPTS / "cart.rb"), 3)
    assert report["exact"] and report["source"] == "uprobe"


def test_calls_need_no_flag_where_links_close_slowly(procs):
    target = procs.target(ruby("3.1", "cart.rb"))
    tracer = procs.attach("calls", target, "--max-overhead", 50, env={"VMSCOPE_LINKS": "perf"})
    assert target.go() == "55"
    assert totals(tracer.report()["calls"])["Object#fib"] == FIB_10
    assert "holds only over a longer time" in tracer.log


def test_mapping_rubys_own_probes_is_warned_of(procs):
    target = procs.target(ruby("3.1", "cart.rb"))
    done = vmscope("calls", "-p", target.pid, "-d", 0.05, "--probe",
                   "enter=ruby:cmethod__entry,name=arg1", "--probe", "leave=ruby:cmethod__return")
    assert done.returncode == 0 and "can crash it" in done.stderr


def test_calls_under_a_jit_are_not_passed_off_as_exact(procs):
    report, _, _ = trace(procs, ruby("4.0-yjit", "cart.rb"), "go")
    assert not report["exact"] and "A JIT is on" in str(report["warnings"])
