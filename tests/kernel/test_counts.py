"""Counts stay exact with the links that the guest's kernel has, also when hits are preempted."""
import json
import os
import signal
import time

import pytest

from fdinfo import values_of
from harness import PATIENCE, totals, vm, vmscope
from sources import SCRIPTS, STEP, every_source
from toy import assert_exactly

HAS_UPROBE_MULTI = not os.uname().release.startswith("6.1.")
batched = pytest.mark.parametrize("command", ["ops", "calls"])
every_link = pytest.mark.parametrize("links", ["best", "perf"] if HAS_UPROBE_MULTI else ["best"])


@batched
@every_link
def test_threads_idle_started_and_ended(procs, command, links):
    toy = procs.target([vm("toy")])
    toy.go("pool 4")
    toy.go("wake 4 1000")
    tracer = procs.attach(command, toy, "--exact", env={"VMSCOPE_LINKS": links})
    multi = HAS_UPROBE_MULTI and links == "best"
    assert values_of(tracer.pid, "link_type") == {"uprobe_multi" if multi else "perf"}
    toy.go("wake 2 20001")
    toy.go("threads 4 20003")
    toy.go("run 7")
    assert_exactly(tracer.report(), 2 * 20001 + 4 * 20003 + 7)


@batched
def test_many_more_threads_than_cpus_while_the_loader_reads(procs, command):
    toy = procs.target([vm("toy")])
    tracer = procs.attach(command, toy, "--exact", "-i", 0.2)
    toy.go("threads 200 12001")
    toy.go("brief 52 11")
    toy.send("end 0")
    intervals = [json.loads(line) for line in tracer.text(interrupt=False).splitlines()]
    assert [interval["losses"] for interval in intervals if interval["lost"]] == []
    rows = [row for interval in intervals for row in interval[command]]
    assert_exactly({**intervals[-1], command: rows}, 200 * 12001 + 52 * 11)


@every_source
def test_a_launched_vm_is_counted(procs, source):
    report, _ = procs.launch(source.command, source.argv(None, "once"), *source.flags)
    source.assert_counted(report)


def test_a_deep_stack_is_whole(procs):
    report, _ = procs.launch("exits", [vm("toy"), "deep 2000 7"], "--depth", 2000)
    row, = report["exits"]
    assert (row["count"], len(row["stack"]), row["truncated"]) == (7, 2000, False)


if not HAS_UPROBE_MULTI:
    def test_slow_closing_is_announced_and_the_report_comes_first(procs):
        target = procs.target(["lua5.4", SCRIPTS / "step.lua"])
        refused = vmscope("ops", "-p", target.pid, "-d", 1)
        assert refused.returncode == 1 and "--exact accepts the cost" in refused.stderr
        tracer = procs.attach("ops", target, "--exact")
        assert "to remove the" in tracer.log and "the report comes first" in tracer.log
        assert target.go() == "done"
        tracer.send_signal(signal.SIGINT)
        deadline = time.monotonic() + PATIENCE
        while not tracer.output.read_text().endswith("}\n"):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        assert tracer.poll() is None, "it closed the links first"
        assert totals(tracer.report(interrupt=False)["ops"])["UNM"] == STEP
