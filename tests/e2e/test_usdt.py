"""The usdt source on real VMs."""
import json
import re
import subprocess

import pytest

import roots
from harness import WORKLOADS, totals, vm, vmscope

HERE = WORKLOADS / "usdt"
TCL = [vm("tclsh"), HERE / "known.tcl"]
PHP = [roots.PHP, HERE / "calls.php"]
PYTHON = ["/usr/bin/python3.11", HERE / "calls.py"]
FIB_10 = 177  # calls: 2 * fib(11) - 1
ROUNDS = 300


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    home = roots.JDK / "bin"
    classes = tmp_path_factory.mktemp("classes")
    subprocess.run([f"{home}/javac", "-d", classes, HERE / "Cart.java"], check=True)
    return lambda *flags: [f"{home}/java", *flags, "-cp", classes, "Cart"]


def trace(procs, target, command, *flags, line="go"):
    tracer = procs.attach(command, target, "--exact", *flags)
    assert target.go(line) == "55"
    return tracer.report()


def row(report, name):
    (found,) = [row for row in report["calls"] if row["name"] == name]
    return found


def info(target):
    return json.loads(vmscope("info", "-p", target.pid, "--format", "json").stdout)


def test_tcl_opcodes_equal_the_loops_arithmetic(procs):
    report = trace(procs, procs.target(TCL), "ops", line=str(ROUNDS))
    counts = totals(report["ops"])
    assert (report["source"], report["exact"], report["lost"]) == ("usdt", True, 0)
    assert report["target"]["vm"] == "tcl" and report["target"]["version"].startswith("8.6.")
    assert (counts["mult"], counts["bitxor"], counts["mod"]) == (2 * ROUNDS, 2 * ROUNDS, ROUNDS)
    assert (counts["foreach_start"], counts["foreach_step"]) == (ROUNDS, 3 * ROUNDS)
    assert (counts["add"], counts["sub"]) == (FIB_10 // 2, FIB_10 - 1)


def test_tcl_opcode_pairs_follow_the_source(procs):
    report = trace(procs, procs.target(TCL), "ops", "--pairs", line=str(ROUNDS))
    pairs = totals(report["ops"], lambda row: (row["name"], row["next"]))
    assert pairs["mod", "bitxor"] == pairs["push1", "mod"] == ROUNDS


def test_tcl_procs_count_once_although_their_probe_fires_twice(procs):
    report = trace(procs, procs.target(TCL), "calls", line=str(ROUNDS))
    expected = {"work": 1, "square": 2 * ROUNDS, "fib": FIB_10, "fails": ROUNDS, "imported": ROUNDS}
    assert report["exact"]
    for name, count in expected.items():
        assert (row(report, name)["count"], row(report, name)["builtin"]) == (count, False)
    assert (row(report, "lsort")["count"], row(report, "lsort")["builtin"]) == (3 * ROUNDS, True)
    assert row(report, "next")["count"] == ROUNDS
    assert row(report, "work")["total_ns"] >= row(report, "fib")["total_ns"]


def test_a_launched_tcl_is_counted_from_its_start(procs):
    script = procs.folder / "once.tcl"
    script.write_text("proc twice {n} {expr {$n ** 2}}\ntwice 1\ntwice 2\n")
    assert totals(procs.launch("ops", [vm("tclsh"), script])[0]["ops"])["expon"] == 2
    assert row(procs.launch("calls", [vm("tclsh"), script])[0], "twice")["count"] == 2


@pytest.mark.arm64
def test_php_calls(procs):
    report = trace(procs, procs.target(PHP, env={"USE_ZEND_DTRACE": "1"}), "calls")
    assert totals(report["calls"]) == {"fib": FIB_10, "Cart::total": 50}
    assert (row(report, "fib")["file"], row(report, "fib")["line"]) == (str(PHP[1]), 2)
    assert report["exact"] and report["target"]["version"].startswith(f"{roots.PHP[-3:]}.")


@pytest.mark.arm64
def test_java_calls(procs, java):
    report = trace(procs, procs.target(java("-XX:+DTraceMethodProbes")), "calls")
    counts = totals(report["calls"])
    assert (counts["Cart.fib"], counts["Cart.total"]) == (FIB_10, 50)
    assert counts["java.lang.IllegalStateException.<init>"] == 50
    assert report["target"]["version"].startswith(roots.JDK.name.split("-")[1] + ".")


def test_cpython_probes_are_taken_on_request_with_a_warning(procs):
    target = procs.target(PYTHON)
    tracer = procs.attach("calls", target, "--exact", "--source", "usdt")
    assert "SystemError" in tracer.log
    assert target.go() == "55"
    report = tracer.report()
    counts = totals(report["calls"])
    assert (counts["fib"], counts["total"], counts["work"]) == (FIB_10, 50, 1)
    assert (row(report, "fib")["file"], row(report, "fib")["line"]) == (str(PYTHON[1]), 4)
    assert report["source"] == "usdt" and "SystemError" in str(report["warnings"])


def test_cpython_probes_are_never_the_default(procs):
    fatal = 'input("ready\\n"); exec(compile("(lambda: 0)()", "\\udcff", "exec")); input("55\\n")'
    target = procs.target([PYTHON[0], "-c", fatal])
    calls = info(target)["commands"]["calls"]
    assert calls["source"] != "usdt" and calls["sources"]["usdt"]["available"]
    assert trace(procs, target, "calls")["source"] != "usdt"


def assert_names_the_cause(target, cause):
    assert cause in json.dumps(info(target)["commands"]["calls"])
    assert cause in vmscope("info", "-p", target.pid).stdout
    assert cause in vmscope("calls", "-p", target.pid, "-d", 0.1).stderr


@pytest.mark.parametrize("env", [{}, {"USE_ZEND_DTRACE": "0"}])
def test_php_without_its_variable_is_no_silent_zero(procs, env):
    assert_names_the_cause(procs.target(PHP, env=env), "USE_ZEND_DTRACE=1")


def test_java_without_its_flag_is_no_silent_zero(procs, java):
    assert_names_the_cause(procs.target(java()), "-XX:+DTraceMethodProbes")


def test_java_flag_counts_wherever_it_came_from(procs, java):
    options = procs.folder / "options"
    options.write_text("-XX:+DTraceMethodProbes\n")
    assert info(procs.target(java(f"@{options}")))["commands"]["calls"]["available"]


def test_tcl_flow_shows_procs_and_builtins_once(procs):
    script = procs.folder / "flow.tcl"
    script.write_text("proc order {a b} {lsort [list $a $b]}\norder 2 1\n")
    flow = vmscope("trace", "--", vm("tclsh"), script).stdout
    assert len(re.findall(r"=== entering .*\border\b", flow)) == 1
    assert "=== entering builtin lsort ===" in flow.split(" order")[1]
