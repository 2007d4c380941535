"""Processes that lose their main thread, exec, fork or idle: a report is whole or says why not."""
import json
import shlex
import shutil

import pytest

from harness import WORKLOADS, eventually, totals, vm
from inspect_target import children_of
from sources import SCRIPTS, STEP, count_row

PYTHON = "/usr/bin/python3.11"
LIVES = WORKLOADS / "lives.py"
RATE = ("--rate", 1000, "--max-overhead", 100)


def said(report, words):
    return any(words in warning for warning in report["warnings"])


@pytest.mark.parametrize("when", ["early", "late"])
def test_a_thread_that_outlives_the_main_one_is_sampled(procs, when):
    target = procs.target([PYTHON, LIVES, when])
    tracer = procs.attach("stacks", target, *RATE)
    assert target.go() == "done"
    assert count_row(tracer.report(), "burn") >= 0.8 * 400


def test_calls_are_exact_after_the_main_thread_has_ended(procs):
    target = procs.target([PYTHON, LIVES, "early"])
    tracer = procs.attach("calls", target, "--exact")
    assert target.go() == "done"
    report = tracer.report()
    assert count_row(report, "counted") == 2000 and report["exact"]


@pytest.mark.parametrize("links", ["", "perf"])
def test_calls_are_never_silently_lost_when_the_main_thread_ends(procs, links):
    target = procs.target([PYTHON, LIVES, "late"])
    tracer = procs.attach("calls", target, "--exact", env={"VMSCOPE_LINKS": links})
    assert target.go() == "done"
    report = tracer.report()
    assert (count_row(report, "counted") == 2000 if report["exact"]
            else said(report, "the thread that the probes were bound to has ended"))


def test_a_prefork_master_points_to_its_workers(procs):
    master = procs.target([PYTHON, LIVES, "prefork"])
    tracer = procs.attach("stacks", master)
    assert master.go() == "done"
    report = tracer.report()
    assert report["stacks"] == [] and said(report, "--children")
    tracer = procs.attach("stacks", master, "--children", *RATE)
    assert master.go() == "done"
    assert count_row(tracer.report(), "burn") >= 0.8 * 200


def test_an_idle_process_is_said_to_be_idle(procs):
    report = procs.attach("stacks", procs.target([PYTHON, SCRIPTS / "step.py"])).report()
    assert report["stacks"] == [] and said(report, "idle") and not said(report, "--children")


def test_time_after_an_exec_lowers_the_coverage(procs):
    target = procs.target([PYTHON, LIVES, "exec"])
    tracer = procs.attach("stacks", target, *RATE)
    cpu_seconds = float(target.go())
    report = tracer.report()
    samples = sum(row["count"] for row in report["stacks"])
    assert report["coverage"] < 1 and said(report, "exec")
    assert samples / (1000 * cpu_seconds) == pytest.approx(report["coverage"], abs=0.2)


def supervise(procs, background, foreground, prefix=()):
    """`foreground` takes the shell's place, and `background` is its child."""
    script = f"exec 3<&0; {shlex.join(map(str, background))} <&3 >/dev/null & " \
             f"exec {shlex.join(map(str, foreground))}"
    return procs.target([*prefix, "sh", "-c", script])


def test_samples_are_never_added_to_executions(procs):
    spinner = ["setpriv", "--pdeathsig", "KILL", PYTHON, SCRIPTS / "step.py", "spin"]
    target = supervise(procs, spinner, [vm("lua"), SCRIPTS / "step.lua"])
    child, = children_of(target.pid)
    eventually(lambda: open(f"/proc/{child}/comm").read().startswith("python"))
    tracer = procs.attach("ops", target, "--children")
    assert target.go() == "done"
    report = tracer.report()
    assert report["unit"] == "executions" and set(totals(report["ops"], "pid")) == {target.pid}
    assert not report["exact"] and said(report, f"PID {child} was not traced")


def test_a_child_that_cannot_be_read_is_admitted(procs):
    weak = ["setpriv", "--bounding-set", "-sys_ptrace"]
    stranger = ["setpriv", "--reuid=65534", "--pdeathsig", "KILL", shutil.which("sleep"), 600]
    target = supervise(procs, stranger, [vm("lua"), SCRIPTS / "step.lua"], prefix=weak)
    child, = children_of(target.pid)
    eventually(lambda: open(f"/proc/{child}/comm").read() == "sleep\n")
    tracer = procs.attach("calls", target, "--children", "--exact", prefix=weak)
    assert target.go() == "done"
    report = tracer.report()
    assert count_row(report, "negate") == STEP
    assert not report["exact"] and said(report, f"PID {child} was not traced: no permission")


def test_a_stack_gets_the_name_that_its_code_is_given_later(procs):
    target = procs.target([vm("jit-toy")])
    code, names = int(target.line(), 16), procs.folder / "names.map"
    names.write_text("1000 10 elsewhere\n")
    tracer = procs.attach("stacks", target, "--jitdump", names, "-i", 0.1, *RATE)

    def leaves():
        assert target.go() == "done"
        reports = map(json.loads, tracer.output.read_text().split("\n")[:-1])
        return {row["stack"][0]["name"] for report in reports for row in report["stacks"]}
    eventually(leaves, lambda seen: "[unknown]" in seen)
    for name in ("first", "second"):
        with names.open("a") as file:
            file.write(f"{code:x} 10 {name}\n")
        eventually(leaves, lambda seen: name in seen)
