"""The overhead budget, on Tcl's opcode probe and with both kinds of link."""
import fcntl
import math
import os
import signal
import subprocess

import pytest

from harness import ENVIRONMENT, VMSCOPE, WORKLOADS, eventually, totals, vm, vmscope
from inspect_target import children_of, cpu_seconds, has_traps, raised_semaphores
from live import Terminal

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


def test_the_range_of_the_true_rate_holds_the_targets_own_count(procs):
    target = procs.target([vm("tclsh"), HERE / "steady.tcl"])
    tracer = procs.attach("calls", target, "--max-overhead", 10)
    own = 2 * float(target.go("1500 400"))  # the procedure, and the command in it
    report = tracer.report()
    rate = report["per_second"]
    assert report["windows"]["count"] > 0 and report["events"] / report["seconds"] < own / 2
    assert 0 < rate["at_least"] < own < (rate["at_most"] or math.inf)


def test_intervals_give_lower_bounds_and_do_not_repeat_a_warning(procs):
    target = procs.target([vm("tclsh"), HERE / "steady.tcl"])
    target.send("20000 5")
    done = vmscope("calls", "-p", target.pid, "-i", 0.25, "-d", 1)
    assert done.stdout.count("per second, at least") > 2 and "note:" not in done.stderr
    assert done.stdout.count("the probes' own cost") == 2  # the first interval, and the whole


def test_top_says_that_a_governed_rate_is_a_lower_bound(procs):
    target = procs.target([vm("tclsh"), HERE / "spin.tcl"])
    target.send("20000")
    with Terminal(procs.folder, target, "-i", "0.2") as top:
        screen = top.wait("AT LEAST /S", r"; at least [\d,]+ a second")
    assert "PER SECOND" not in screen


def test_a_launched_command_has_a_budget_only_if_given_one(procs):
    script = procs.folder / "loop.tcl"
    script.write_text("apply {{} {for {set i 0} {$i < 30000} {incr i} {expr {$i ** 2}}}}\n")
    free, _ = procs.launch("ops", [vm("tclsh"), script])
    assert free["exact"] and totals(free["ops"])["expon"] == 30000
    held, _ = procs.launch("ops", [vm("tclsh"), script], "--max-overhead", 1)
    assert not held["exact"] and held["events"] < free["events"]


ROUNDS = 4_000_000


def cpu_for_a_storm(target):
    before = cpu_seconds(target.pid)
    assert target.go(f"storm {ROUNDS}") == "done"
    return cpu_seconds(target.pid) - before


@pytest.fixture
def stormy(procs):
    """A Tcl that a probe on each opcode slows some 80 times, and the CPU time of its storm."""
    target = procs.target([vm("tclsh")], ready=False)
    target.send("proc storm {n} {for {set i 0} {$i < $n} {incr i} {expr {$i ** 2}}; puts done}")
    assert target.go("fconfigure stdout -buffering line; puts ready") == "ready"
    return target, cpu_for_a_storm(target)


def start_job(procs, target, *flags, stdout=subprocess.DEVNULL):
    """A tracer in a process group of its own, as a shell starts one; once its traps are there."""
    tracer = subprocess.Popen([VMSCOPE, "ops", "-p", str(target.pid), *flags], process_group=0,
                              stdout=stdout, stderr=subprocess.DEVNULL, env=ENVIRONMENT)
    procs.started.append(tracer)
    eventually(lambda: has_traps(target.pid))
    return tracer


@LINKS
def test_the_budget_holds_while_the_tracer_is_stopped(procs, stormy, env):
    target, untraced = stormy
    tracer = procs.attach("ops", target, env=env)
    tracer.send_signal(signal.SIGSTOP)
    assert cpu_for_a_storm(target) < 3 * untraced + 1 * bool(env)
    tracer.send_signal(signal.SIGCONT)
    report = tracer.report()
    assert 0 < totals(report["ops"])["expon"] < ROUNDS * 0.02 and report["coverage"] < 0.5


@pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGSTOP], ids=["ctrl-z", "stop"])
def test_the_budget_holds_if_the_whole_job_is_suspended_as_it_attaches(procs, stormy, number):
    target, untraced = stormy
    tracer = start_job(procs, target, "--children")
    os.killpg(tracer.pid, number)
    assert os.WIFSTOPPED(os.waitpid(tracer.pid, os.WUNTRACED)[1])
    assert cpu_for_a_storm(target) < 3 * untraced


def test_the_budget_holds_while_the_tracer_is_blocked_on_its_output(procs, stormy):
    target, untraced = stormy
    reading, writing = os.pipe()
    with open(reading), open(writing, "wb", buffering=0) as full:
        full.write(bytes(fcntl.fcntl(full, fcntl.F_GETPIPE_SZ)))
        tracer = start_job(procs, target, "-i", "0.01", stdout=full)
        eventually(lambda: "pipe_write" in open(f"/proc/{tracer.pid}/wchan").read())
        assert cpu_for_a_storm(target) < 3 * untraced


@pytest.mark.parametrize("flags", [[], ["--children"]], ids=["alone", "children"])
def test_a_child_forked_while_the_tracer_is_stopped_loses_its_traps(procs, flags):
    target = procs.target([vm("toy")])
    tracer = procs.attach("calls", target, *flags)
    tracer.send_signal(signal.SIGSTOP)
    target.go("prefork 1")
    worker, = children_of(target.pid)
    eventually(lambda: raised_semaphores(worker) == 0 and not has_traps(worker))
    assert has_traps(target.pid)
