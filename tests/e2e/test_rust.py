"""include/vmscope.rs, through the lazy evaluator and every command."""
import json
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import ROOT, WORKLOADS, totals, vm, vmscope
from live import Service, Terminal
from traces import events, fib_calls, parse, traced

PROGRAM = WORKLOADS / "trace" / "fib.lazy"
LAZY = [vm("lazy"), PROGRAM]
RUSTC = [shutil.which("rustc", path="/usr/bin") or "rustc", "--edition", "2021", "-Dwarnings"]
FIB = "(let fib (fn n (if (< n 2) n (+ (fib (- n 1)) (fib (- n 2))))) %s)"


def lazy(folder, source, threads=1):
    (folder / "program.lazy").write_text(source)
    return [vm("lazy"), folder / "program.lazy", threads]


def attached(procs, command, n, *flags):
    """The tracer of a running evaluator that has just worked out fib(n)."""
    target = procs.target(LAZY, ready=False)
    assert target.line() == "0"
    tracer = procs.attach(command, target, *flags)
    target.go(str(n))
    return tracer


def test_info_knows_it():
    assert "lazy 1.0" in vmscope("info", vm("lazy")).stdout


@pytest.mark.arm64
@pytest.mark.parametrize("flags", [[], ["--by", "function"], ["--pairs"]])
def test_ops_follow_from_the_arithmetic(procs, flags):
    report = attached(procs, "ops", 23, "--exact", *flags).report()
    ops, calls = totals(report["ops"]), fib_calls(23)
    assert (ops["LESS"], ops["ADD"], ops["SUB"]) == (calls, calls // 2 + 1, calls)
    assert report["exact"]


def test_calls_count_closures_thunks_and_builtins(procs):
    rows = attached(procs, "calls", 15, "--exact").report()["calls"]
    calls = totals(rows, lambda row: (row["name"], row["line"]))
    assert calls["fib", 1] == fib_calls(15) and calls["argument", 2] == fib_calls(15) - 1
    assert ("let unused", 3) not in calls
    # The tracer may stop before the program has gone on to its next read.
    assert {row["name"] for row in rows if row["builtin"]} - {"read"} == {"print"}


def test_exits_have_reason_opcode_and_stack(procs):
    row, = attached(procs, "exits", 5).report()["exits"]
    assert (row["reason"], row["op"], row["count"]) == ("overflow", "ADD", 1)
    assert row["stack"][0] == {"name": "argument", "file": str(PROGRAM), "line": 6}
    assert row["stack"][-1]["name"] == "main"


def test_stacks_are_in_fib(procs):
    rows = attached(procs, "stacks", 26, "--rate", 999).report()["stacks"]
    inside = totals(rows, lambda row: any(frame["name"] == "fib" for frame in row["stack"]))
    assert inside[True] > 5 * inside.get(False, 0)


def test_top_and_serve_count_its_calls(procs, tmp_path):
    target = procs.target(LAZY, ready=False)
    assert target.line() == "0"
    service = Service(procs, [target], "--exact")
    with Terminal(tmp_path, target.pid, "--view", "functions", "--exact", "-i", 0.1) as top:
        top.wait("lazy 1.0")
        target.go("10")
        top.wait(rf"^fib .* {fib_calls(10)}\b")
    assert re.search(rf'^vmscope_calls_total.*function="fib".* {fib_calls(10)}$', service.scrape(),
                     re.M)


def test_a_thunk_runs_once_and_when_it_is_needed(tmp_path):
    text = traced(tmp_path, lazy(tmp_path, "(let x (+ 20 1) (print (+ x x)))"), "--ops")
    place = f"({tmp_path}/program.lazy:1) ==="
    assert text.splitlines()[7:] == f"""\
=== entering builtin print ===
=== entering thunk frame[3] @ 0x3 argument {place}
0000 LOAD     [ ]
0001 FORCE    [ <thunk> ]
=== entering thunk frame[4] @ 0x4 let x {place}
0000 INT      [ ]
0001 INT      [ 20 ]
0002 ADD      [ 20 1 ]
0003 RETURN   [ 21 ]
=== exiting frame 4 ===
0002 LOAD     [ 21 ]
0003 FORCE    [ 21 21 ]
0004 ADD      [ 21 21 ]
0005 RETURN   [ 42 ]
=== exiting frame 3 ===
=== exiting builtin print ===
0005 UNLET    [ 42 ]
0006 RETURN   [ 42 ]
=== exiting frame 1 ===""".splitlines()


def test_a_cyclic_value_is_cut(tmp_path):
    steps, _ = events(tmp_path, lazy(tmp_path, "(let f (fn x x) f)"), "--ops")
    assert steps[-2]["values"] == ["<f:" * 20 + "..."]


def test_each_thread_has_a_track_and_a_recorder(tmp_path):
    argv = lazy(tmp_path, FIB % "(fib 12)", threads=3)
    timeline = json.loads(traced(tmp_path, argv, name="run.perfetto"))["traceEvents"]
    tracks = Counter(event["tid"] for event in timeline if event.get("name") == "fib")
    assert list(tracks.values()) == [fib_calls(12)] * 3
    for tid in tracks:
        track = [event for event in timeline if event.get("tid") == tid]
        assert [event["ts"] for event in track] == sorted(event["ts"] for event in track)
        assert sum({"B": 1, "E": -1}[event["ph"]] for event in track) == 0
    steps, _ = events(tmp_path, argv, "--last", 2)
    assert [step["name"] for step in steps] == ["fib", "main"] * 3
    assert len({step["tid"] for step in steps}) == 3


def test_tid_picks_one_thread(procs, tmp_path):
    target = procs.target(lazy(tmp_path, FIB % "(do (print 0) (do (read 0) (print (fib 6))))", 2),
                          ready=False)
    assert [target.line(), target.line()] == ["0", "0"]
    tid = max(int(task.name) for task in Path(f"/proc/{target.pid}/task").iterdir()
              if int(task.name) != target.pid)
    tracer = procs.attach("trace", target, "--exact", "--tid", tid)
    assert [target.go("6"), target.go("6")] == ["8", "8"]
    steps, _ = parse(tracer.text())
    assert {step["tid"] for step in steps} == {tid}
    assert sum(step["name"] == "fib" for step in steps) == 2 * fib_calls(6)


def test_on_exit_shows_what_led_to_each_exit_at_a_bounded_rate(tmp_path):
    source = "(let loop (fn n (if n (do (+ 2147483647 n) (loop (- n 1))) 0)) (loop 500))"
    steps, end = events(tmp_path, lazy(tmp_path, source), "--ops", "--on-exit", "--last", 3)
    shown = len(steps) // 4
    assert [step["event"] for step in steps] == ["gap", "op", "op", "side_exit"] * shown
    assert [steps[1]["name"], steps[2]["name"], steps[3]["op"]] == ["FORCE", "ADD", "ADD"]
    assert steps[2]["values"] == ["2147483647", "500"]
    assert 10 <= shown <= 11 + 10 * end["seconds"]
    assert shown + end["cuts"]["exit_rate"] == 500


def test_a_command_behind_a_wrapper_is_traced_from_its_start(procs, tmp_path):
    report, _ = procs.launch("calls", ["env", *lazy(tmp_path, FIB % "(fib 5)")])
    assert report["exact"] and totals(report["calls"])["fib"] == fib_calls(5)


HOOKS = """
#[path = "%s/include/vmscope.rs"] mod vmscope;
vmscope::define! { name: "tiny", version: "", ops: ["A"], reasons: [], exit_note: "a note" }
struct Named(&'static str);
impl vmscope::Vm for Named {
    fn describe(&self, _: usize) -> vmscope::Name<'_> {
        vmscope::Name { name: self.0.into(), ..Default::default() }
    }
    fn stack(&self, visit: &mut dyn FnMut(vmscope::Frame) -> bool) {
        visit(vmscope::Frame { code: 7, line: 0, level: 1 });
    }
}
extern "C" { fn fork() -> i32; fn wait(status: *mut i32) -> i32; }
fn main() {
    vmscope::enter(&Named("old"), 7, 1, 0);
    vmscope::code_freed(7);
    vmscope::enter(&Named("new"), 7, 1, 0);
    vmscope::resume(&Named("never asked"));
    vmscope::suspend();
    vmscope::leave(1);
    if unsafe { fork() } == 0 {
        vmscope::enter(&Named("child"), 8, 1, 0);
    }
    unsafe { wait(std::ptr::null_mut()) };
}
""" % ROOT


@pytest.mark.parametrize("flags", [[], ["-O", "-Clto", "-Cpanic=abort", "-Cstrip=symbols"]])
def test_freed_code_coroutines_and_forks_in_any_build(tmp_path, flags):
    subprocess.run([*RUSTC, *flags, "-o", tmp_path / "tiny", "-"], input=HOOKS.encode(), check=True)
    steps, end = events(tmp_path, [tmp_path / "tiny"], "--children")
    parent = [step for step in steps if step["pid"] == end["target"]["pid"]]
    assert ", ".join(f"{step['event']} {step['name']}" for step in parent) == (
        "enter old, exit old, enter new, resume [coroutine], resume new, suspend new, "
        "suspend [coroutine], exit new")
    assert [step["name"] for step in steps if step not in parent] == ["child", "child"]


def test_it_compiles_away(tmp_path):
    subprocess.run([*RUSTC, "--cfg", "vmscope_disable", "-o", tmp_path / "tiny", "-"],
                   input=HOOKS.encode(), check=True)
    assert "vmscope" not in subprocess.check_output(["readelf", "-n", tmp_path / "tiny"], text=True)
