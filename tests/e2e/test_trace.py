"""`vmscope trace` and its flight recorder."""
import io
import json
import re
import signal
import subprocess
from collections import Counter

import pytest

from harness import PATIENCE, WORKLOADS, vm, vmscope
from traces import Piped, events, fib_calls, fib_depths, parse, traced

FIB = [vm("lua"), WORKLOADS / "trace" / "fib.lua"]
SMALL = [vm("lua"), WORKLOADS / "trace" / "small.lua"]
TEXIT = [vm("luajit"), WORKLOADS / "lua" / "texit.lua"]


def lua(source):
    return [vm("lua"), "-e", source]


def shape(steps):
    return [(step["event"], step["depth"]) for step in steps]


def listings(script):
    """The opcodes of each function, by its first line."""
    parts = re.split(r"^\w+ <.*:(\d+),\d+>.*", flags=re.M,
                     string=subprocess.check_output(["luac5.4", "-l", "-p", script], text=True))
    return {int(line): re.findall(r"^\t\d+\t\[\d+\]\t(\w+)", code, re.M)
            for line, code in zip(parts[1::2], parts[2::2])}


def test_a_trace_matches_luac_and_the_programs_logic(tmp_path):
    code = listings(SMALL[1])

    def run(line, depth, calls, offsets):
        kind, name = ("closure", "fib") if line == 1 else ("thunk", "show")
        yield f"=== entering {kind} frame[{depth}] @ ID {name} ({SMALL[1]}:{line}) ==="
        for offset in offsets:
            yield f"{offset:04} {code[line][offset]:8}"
            if code[line][offset] == "CALL":
                yield from calls.pop(0)
        yield f"=== exiting frame {depth} ==="

    def fib(n, depth):
        # A test takes its jump itself, and arithmetic that succeeds skips its fallback.
        ops, early = code[1], code[1].index("RETURN1")
        if n < 2:
            return run(1, depth, [], [0, early])
        rest = range(early + 1, ops.index("RETURN1", early + 1) + 1)
        return run(1, depth, [fib(n - 1, depth + 1), fib(n - 2, depth + 1)],
                   [0, *(at for at in rest if not ops[at].startswith("MMBIN"))])

    builtin = ["=== entering builtin tostring ===", "=== exiting builtin tostring ==="]
    expected = run(5, 3, [fib(2, 4), builtin], range(code[5].index("RETURN1") + 1))
    lines = traced(tmp_path, SMALL, "--ops", "--function", "show").splitlines()
    assert [re.sub(r"0x\w+", "ID", line).split(" [ ")[0] for line in lines] == list(expected)
    assert [line.split()[3] for line in lines if " LTI " in line] == ["2", "1", "0"]
    assert lines[-2].split()[1:4] == ["RETURN1", "[", '"1"']


def test_values_stay_whole_across_batches(tmp_path):
    source = 'local a, b = ("x"):rep(50), 1.5 for i = 1, 3000 do b = -b end'
    steps, end = events(tmp_path, lua(source), "--ops")
    loops = [step["values"] for step in steps if step["name"] == "UNM"]
    assert [[*values[:2], values[5]] for values in loops] == [
        [f'"{"x" * 50}"', "1.5" if i % 2 else "-1.5", str(i)] for i in range(1, 3001)]
    assert end["exact"] and end["delivered"] == len(steps)


def test_values_are_cut_and_escaped(tmp_path):
    names = ",".join(f"v{i}" for i in range(40))
    source = (r'local a, b, c = ("y"):rep(1e6), "\27[2J\n\0\255", {} c.c = c '
              f"local {names} a = #a")
    line, = [line for line in traced(tmp_path, lua(source), "--ops").split("\n") if " LEN " in line]
    assert line.split()[3:] == [
        '"' + "y" * 59 + "...", r'"\x1b[2J\n\x00\xff"', "table", *["nil"] * 29, "...", "]"]


def test_names_stay_text_in_every_format(tmp_path):
    argv = lua(r'load("return 1", "=a\27\"\nb")()')
    assert r'(a\x1b"\nb)' in traced(tmp_path, argv)
    assert 'a\x1b"\nb' in [step["file"] for step in events(tmp_path, argv)[0]]
    timeline = json.loads(traced(tmp_path, argv, name="t.perfetto.json"))["traceEvents"]
    assert {"place": 'a\x1b"\nb'} in [event.get("args") for event in timeline]


def test_errors_tail_calls_and_coroutines_keep_the_depth(tmp_path):
    source = """
        local function fails() error("no") end
        local function tail() return fails() end
        local function body() coroutine.yield() end
        local function top() pcall(tail) local co = coroutine.wrap(body) co() co() end
        top()"""
    steps, _ = events(tmp_path, lua(source), "--function", "top")
    assert ", ".join(f"{s['event']} {s['name']} {s['depth'] - 2}" for s in steps) == (
        "enter top 1, enter pcall 2, enter tail 3, exit tail 3, enter fails 3, enter error 4, "
        "exit error 4, exit fails 3, exit pcall 2, enter coroutine.wrap 2, exit coroutine.wrap 2, "
        "enter co 2, resume [coroutine] 3, enter body 4, enter coroutine.yield 5, "
        "suspend coroutine.yield 5, suspend body 4, suspend [coroutine] 3, exit co 2, "
        "enter co 2, resume [coroutine] 3, resume body 4, resume coroutine.yield 5, "
        "exit coroutine.yield 5, exit body 4, suspend [coroutine] 3, exit co 2, exit top 1")


def test_depth_filters_and_the_rest_is_counted(tmp_path):
    whole, _ = events(tmp_path, FIB, stdin="10")
    steps, end = events(tmp_path, FIB, "--depth", 5, "--function", "fib", stdin="10")
    assert shape(steps) == [step for step in fib_depths(10, 3) if step[1] <= 5]
    assert end["cuts"] == {"filtered": len(whole) - len(steps)}


@pytest.mark.parametrize("flags, deepest", [([], 1024), (["--depth", 1200], 1200)])
def test_frames_past_the_limit_are_counted(tmp_path, flags, deepest):
    source = "local function down(n) if n > 1 then down(n - 1) end end down(1500)"
    steps, end = events(tmp_path, lua(source), "--function", "down", *flags)
    depths = range(3, deepest + 1)
    assert [step["depth"] for step in steps] == [*depths, *reversed(depths)]
    assert end["cuts"]["depth"] == 1502 - deepest


def test_a_slow_target_is_shown_before_its_batch_fills(procs):
    tracer = Piped(procs, FIB, "--function", "fib")
    assert tracer.go("1") == "1"
    assert b"entering closure frame[3]" in tracer.stdout.readline()
    assert tracer.finish() == 0


@pytest.mark.parametrize("stalled", ["reader", "tracer"])
def test_a_stall_loses_only_what_its_gaps_say(procs, tmp_path, stalled):
    around = len(traced(tmp_path, FIB, stdin="1 1").splitlines()) - 4
    tracer = Piped(procs, FIB)
    if stalled == "tracer":
        tracer.send_signal(signal.SIGSTOP)
    assert tracer.go("29") == "514229"  # so the target was not blocked
    tracer.send_signal(signal.SIGCONT)
    reader, delivered, lost, depth = io.BufferedReader(tracer.stdout), 0, 0, None
    emitted = around + 2 * fib_calls(29) + 2 * fib_calls(3)
    tail = []
    for line in reader:
        if line.startswith(b"=== gap"):
            lost, depth = lost + int(line.split()[2]), None
        else:
            delivered += 1
        if delivered == 900_000 and not tracer.stdin.closed:  # by now the ring has room again
            tracer.send("3")
            tracer.stdin.close()
        if line.startswith(b"=== entering closure"):
            step = ("enter", int(line[27:line.index(b"]")]))
            assert depth in (None, step[1] - 1)
            depth = step[1]
        elif line.startswith(b"=== exiting frame"):
            step = ("exit", int(line[18:-5]))
            assert depth in (None, step[1])
            depth = step[1] - 1
        else:
            depth = None
            continue
        tail = [*tail[-10:], step]
    assert tracer.wait(PATIENCE) == 0
    assert lost > 0 and delivered + lost == emitted
    assert tail == [*fib_depths(3, 3), ("exit", 2)]
    assert f"{delivered:,} events written, {lost:,} lost" in tracer.stderr.read().decode()


def test_the_governors_pauses_are_gaps(procs):
    target = procs.target(FIB, ready=False, stderr=subprocess.STDOUT)
    assert target.line() == "ready"
    tracer = procs.attach("trace", target, "--depth", 3, "--max-overhead", 1)
    target.go("30")
    steps, end = parse(tracer.text())
    assert not end["exact"]
    assert ("budget", None) in [(s["cause"], s["lost"]) for s in steps if s["event"] == "gap"]


def test_head_ends_the_tracer_quietly(procs):
    tracer = Piped(procs, FIB)
    tracer.go("15")
    assert tracer.stdout.readline().startswith(b"=== entering")
    tracer.stdout.close()
    assert tracer.wait(PATIENCE) == 0  # while the command still waits for input
    tracer.stdin.close()
    assert tracer.stderr.read() == b""


def test_a_full_disk_is_an_error():
    done = vmscope("trace", "-o", "/dev/full", "--", *SMALL)
    assert done.returncode == 1 and "No space left" in done.stderr


@pytest.mark.parametrize("flags", [["--format", "svg"], ["--last", "0"], ["--last", "-3"],
                                   ["--last=x"], ["--tid", "0"]])
def test_wrong_usage_runs_nothing(flags):
    done = vmscope("trace", *flags, "--", *lua("print(1)"))
    assert (done.returncode, done.stdout) == (2, "")


def test_probes_of_a_vms_own_give_frames_and_opcodes(tmp_path):
    script = tmp_path / "fib.tcl"
    script.write_text("proc fib {n} {expr {$n < 2 ? $n : [fib [expr {$n - 1}]] + "
                      "[fib [expr {$n - 2}]]}}\nfib 8\n")
    steps, end = events(tmp_path, [vm("tclsh"), script], "--ops", "--function", "fib")
    assert end["source"] == "usdt" and end["exact"]
    assert shape(step for step in steps if step["event"] != "op") == fib_depths(8, 1)
    ops = Counter(step["name"] for step in steps if step["event"] == "op")
    assert (ops["lt"], ops["add"]) == (fib_calls(8), fib_calls(8) // 2)
    assert {step["tid"] for step in steps} == {end["target"]["pid"]}
    done = vmscope("trace", "--on-exit", "--", vm("tclsh"), script)
    assert done.returncode == 1 and "needs a VM that has the SDK" in done.stderr


@pytest.mark.parametrize("flags, kept", [(["--last", 7], 7), (["--last"], 1024)])
def test_last_is_the_end_of_the_whole_trace(tmp_path, flags, kept):
    whole = traced(tmp_path, FIB, stdin="16").splitlines()
    assert traced(tmp_path, FIB, *flags, stdin="16").splitlines() == whole[-kept:]


@pytest.fixture
def crashing(tmp_path):
    subprocess.run(["cc", "-shared", "-fPIC", "-o", tmp_path / "crash.so", "-xc", "-"], check=True,
                   input=b"int crash(void) { return *(volatile int *)0; }")
    return lua('local crash, sum = package.loadlib("./crash.so", "crash"), 0 '
               "for i = 1, 2000 do sum = sum + math.abs(i) end crash(sum)")


def test_last_ends_at_the_opcode_that_crashed(tmp_path, crashing):
    steps, end = events(tmp_path, crashing, "--ops", "--last", 5, status=128 + signal.SIGSEGV)
    assert [step["name"] for step in steps] == ["FORLOOP", "MOVE", "MOVE", "CALL", "crash"]
    assert steps[-2]["values"][3] == str(sum(range(2001)))
    assert end["exact"] and not end["warnings"]


def test_last_says_how_much_a_crash_may_have_taken(tmp_path, crashing):
    lines = traced(tmp_path, crashing, "--last", 5, status=128 + signal.SIGSEGV).splitlines()
    assert "math.abs" in lines[-2] and "up to 1024 events may be missing" in lines[-1]


def test_side_exits_are_those_that_luajit_counts(procs):
    target = procs.target(TEXIT)
    tracer = procs.attach("trace", target, "--exact", format="perfetto")
    expected = int(target.go())
    instants = [event for event in tracer.report()["traceEvents"] if event["ph"] == "i"]
    assert [event["name"] for event in instants] == ["side exit"] * expected and expected


@pytest.mark.parametrize("command", ["exits", "stacks"])
def test_recent_captures_are_found_by_id(procs, tmp_path, command):
    target = procs.target(TEXIT if command == "exits" else FIB, stderr=subprocess.STDOUT)
    flags = ["--exact"] if command == "exits" else ["--rate", 999]
    tracer = procs.attach(command, target, "--last", 5, *flags)
    answer = int(target.go("31"))
    report = tracer.report()
    newest = report["recent"][-1]
    assert newest["id"] == answer if command == "exits" else newest["id"] > 5
    assert [capture["id"] - newest["id"] for capture in report["recent"]] == [-4, -3, -2, -1, 0]
    assert {capture["tid"] for capture in report["recent"]} == {target.pid}
    times = [capture["time_ns"] for capture in report["recent"]]
    assert times == sorted(set(times))
    assert newest["stack"] in [row["stack"] for row in report[command]]
    shown = vmscope("report", tracer.output, "--id", newest["id"]).stdout
    assert all(frame["name"] in shown for frame in newest["stack"]) and ".lua:" in shown
    evicted = vmscope("report", tracer.output, "--id", newest["id"] - 5)
    assert evicted.returncode == 1 and "evicted" in evicted.stderr
