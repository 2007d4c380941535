"""Several processes as one target: a cgroup, or a list of PIDs."""
import json

import pytest

from cgroups import Cgroup
from harness import WORKLOADS, eventually, totals, vm, vmscope
from inspect_target import bpf_objects_of, has_traps
from live import Terminal
from readers import table
from servers import RUBY, SERVERS
from services import WORKERS, await_clocks, order
from toy import expected

SHELL = ["sh", "-c", "echo ready; read line"]


def jobs_by_pid(report):
    found = {}
    for row in report["stacks"]:
        for frame in row["stack"]:
            if frame["name"].startswith("job"):
                found.setdefault(row["pid"], set()).add((frame["name"], frame["file"]))
    return found


def job(number):
    return f"job{number:04}", f"file{number:04}"


def test_it_follows_every_vm_below_and_those_that_start_later_and_no_other(procs, cgroup):
    outsider = procs.target([*RUBY, "stacks"])
    procs.target(cgroup.command(SHELL))
    python = procs.target(cgroup.command(WORKERS))
    tracer = procs.attach("stacks", cgroup, "--rate", 2000)
    ruby = procs.target(cgroup.below("a").below("b").command([*RUBY, "stacks"]))
    worker, = order(python, "fork 1")
    await_clocks(tracer, 3)
    order(python, "work 0.1")
    ruby.go("run 1000")
    outsider.go("run 1000")
    report = tracer.report()
    SERVERS[-1].assert_counted(report, 1000, ruby.pid)
    assert jobs_by_pid(report) == {worker: {job(1)}}
    assert {process["pid"]: process["vm"] for process in report["processes"]} == {
        python.pid: "python", worker: "python", ruby.pid: "ruby"}
    assert outsider.pid not in totals(report["stacks"], "pid")
    assert (report["target"]["pid"], report["target"]["vm"]) == (None, None)
    again = vmscope("report", tracer.output, "--format", "json")
    assert json.loads(again.stdout)["processes"] == report["processes"]
    text = vmscope("report", tracer.output).stdout
    assert f"several VMs, 3 processes in {cgroup.path.name}" in text
    assert [str(ruby.pid), "ruby"] in [row[-2:] for row in table(text, "By process")]


@pytest.mark.parametrize("flags", [[], ["--map-size", 32]], ids=["roomy", "small map"])
def test_workers_share_one_load_and_no_names(procs, cgroup, flags):
    master = procs.target(cgroup.command(WORKERS))
    tracer = procs.attach("stacks", cgroup, "--rate", 1000, *flags)
    loaded = bpf_objects_of(tracer.pid)
    workers = order(master, "fork 12")
    await_clocks(tracer, 13)
    assert bpf_objects_of(tracer.pid) == loaded
    order(master, "work 0.05")
    report = tracer.report()
    assert jobs_by_pid(report) == {pid: {job(i + 1)} for i, pid in enumerate(workers)}
    seen = sum(row["count"] for row in report["stacks"] if row["pid"] != master.pid)
    assert seen + report["lost"] == pytest.approx(12 * 50, rel=0.2)
    assert "unresolved_name" not in report["cuts"]


def test_a_reused_pid_inherits_no_names(procs, cgroup):
    master = procs.target(cgroup.command(WORKERS))
    pid, = order(master, "fork 1")
    tracer = procs.attach("stacks", cgroup, "--rate", 1000)
    order(master, "work 0.1")
    master.send("end")
    master.send(f"reuse {pid}")
    assert master.line() == master.line() == str(pid)
    order(master, "work 0.4")
    counts = totals([row for row in tracer.report()["stacks"] if row["pid"] == pid],
                    lambda row: next((frame["name"] for frame in row["stack"]
                                      if frame["name"].startswith("job")), None))
    assert counts["job0001"] == pytest.approx(100, rel=0.2)
    assert 200 < counts["job0002"] < 440


def test_each_unit_has_a_report_of_its_own(procs, cgroup):
    toy = procs.target(cgroup.command([vm("toy")]))
    python = procs.target(cgroup.command(WORKERS))
    order(python, "fork 1")
    path = procs.folder / "ops.json"
    tracer = procs.attach("ops", cgroup, "-o", path, "--rate", 1000)
    toy.go("run 1000")
    order(python, "work 0.1")
    tracer.text()
    beside, = procs.folder.glob("ops.*.json")
    reports = {report["unit"]: report for report in
               (json.loads(file.read_text()) for file in (path, beside))}
    assert totals(reports["executions"]["ops"]) == expected("ops", 1000)
    assert reports["executions"]["exact"] and not reports["samples"]["exact"]
    assert reports["samples"]["target"]["vm"] == "python" and reports["samples"]["ops"]
    assert str(beside) in tracer.log


def test_a_vm_with_no_such_events_leaves_the_count_exact(procs, cgroup):
    toy = procs.target(cgroup.command([vm("toy")]))
    python = procs.target(cgroup.command(WORKERS))
    tracer = procs.attach("exits", cgroup, "--exact")
    toy.go("deep 2 5")
    report = tracer.report()
    assert totals(report["exits"], "pid") == {toy.pid: 5} and report["exact"]
    assert any(f"PID {python.pid} " in warning for warning in report["warnings"]), report


def test_a_process_is_traced_only_while_it_is_inside(procs, cgroup):
    with Cgroup() as elsewhere:
        toy = procs.target(elsewhere.command([vm("toy")]))
        tracer = procs.attach("calls", cgroup, "--exact")
        toy.go("run 5")
        cgroup.take(toy.pid)
        tracer.await_log("attached to PID")
        toy.go("run 70")
        elsewhere.take(toy.pid)
        eventually(lambda: not has_traps(toy.pid))
        toy.go("run 900")
        assert totals(tracer.report()["calls"]) == expected("calls", 70)


def test_a_list_is_traced_until_its_last_process_ends(procs):
    first, second = procs.target([vm("toy")]), procs.target([vm("toy")])
    tracer = procs.attach("calls", f"{first.pid},{second.pid}\n{first.pid}", "--exact")
    first.go("run 7")
    first.finish()
    second.go("run 30")
    second.finish()
    report = tracer.report(interrupt=False)
    assert totals(report["calls"], "pid") == {first.pid: 14, second.pid: 60} and report["exact"]


def test_past_its_memory_it_leaves_processes_out_and_says_so(procs, cgroup):
    toys = [procs.target(cgroup.command([vm("toy")])) for _ in range(8)]
    tracer = procs.attach("calls", cgroup, "--exact", "--max-memory", "40M")
    for toy in toys:
        toy.go("run 3")
    report = tracer.report()
    assert 0 < len(report["processes"]) < 8 and not report["exact"]
    assert set(totals(report["calls"], "pid").values()) == {6}
    assert report["coverage"] < 0.9
    assert any("--max-memory raises" in warning for warning in report["warnings"])


def test_info_dump_and_top_show_each_process(procs, cgroup):
    shell = procs.target(cgroup.command(SHELL))
    lua = procs.target(cgroup.command(["lua5.4", "-e", "print('ready') io.flush() io.read()"]))
    master = procs.target(cgroup.command(WORKERS))
    worker, = order(master, "spin 1")
    info = json.loads(vmscope("info", *cgroup.flags, "--format", "json").stdout)
    assert {process["pid"]: process["vm"] for process in info["processes"]} == {
        lua.pid: "lua", master.pid: "python", worker: "python"}
    assert [process["pid"] for process in info["others"]] == [shell.pid]
    assert all(process["commands"]["stacks"]["source"] == "sample" and
               not process["commands"]["exits"]["available"] for process in info["processes"])
    text = vmscope("info", "--cgroup", f"{cgroup.path}/").stdout
    assert f"{worker}  python3.11" in text and "no VM: 1" in text
    dump = json.loads(vmscope("dump", *cgroup.flags, "--format", "json").stdout)
    assert {row["pid"] for row in dump["dump"]} == {lua.pid, master.pid, worker}
    with Terminal(procs.folder, cgroup, "-i", 0.1) as terminal:
        terminal.wait("several VMs, 3 processes", rf"^PID {worker}  python.* 100\.0%",
                      rf"^PID {lua.pid}  lua")
        terminal.press("Enter")
        terminal.wait(f"STACKS of PID {worker}", "job0001")
        terminal.press("q")


def test_a_wrong_target_is_refused_by_its_cause(procs, cgroup):
    shell, toy = procs.target(cgroup.command(SHELL)), procs.target([vm("toy")])
    for flags, status, words in [
            (["--cgroup", cgroup.path / "absent"], 1, "there is no cgroup"),
            (["--cgroup", WORKLOADS], 1, "is not the folder of a cgroup"),
            (cgroup.flags, 1, "no VM that vmscope knows ran in the cgroup"),
            (["-p", f"{toy.pid},{shell.pid}"], 1, f"PID {shell.pid} has no vmscope probes"),
            (["-p", f"{toy.pid},x"], 2, "not 'x'"), (["-p", ""], 2, "-p takes"),
            (["-p", toy.pid, *cgroup.flags], 2, "not both")]:
        done = vmscope("calls", *flags, "-d", 0.05)
        assert done.returncode == status and words in done.stderr, done.stderr
