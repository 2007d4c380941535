"""The SDK in real VMs: Lua 5.4 and LuaJIT."""
import json
import time

import pytest

from harness import WORKLOADS, totals, vm, vmscope

LUA = WORKLOADS / "lua"


def fib_calls(n):
    return 1 if n < 2 else 1 + fib_calls(n - 1) + fib_calls(n - 2)


def test_opcode_total_equals_luas_own_count_hook(procs):
    def total(mode):
        report, _ = procs.launch("ops", [vm("lua"), LUA / "counted.lua", mode], "--by", "function")
        assert report["exact"] and report["source"] == "sdk" and report["unit"] == "executions"
        return totals(report["ops"], "function")

    hooked = procs.target([vm("lua-plain"), LUA / "counted.lua", "hook"], ready=False)
    assert total("run")["work"] == int(hooked.line())
    plain, _ = procs.launch("ops", [vm("lua"), LUA / "counted.lua", "run"])
    assert sum(totals(plain["ops"]).values()) == sum(total("run").values())


@pytest.mark.arm64
def test_pairs_of_a_known_loop(procs):
    code = "local x = 0 for i = 1, 1000 do x = -x end"
    report, _ = procs.launch("ops", [vm("lua"), "-e", code], "--pairs")
    pairs = totals(report["ops"], lambda row: (row["name"], row["next"]))
    assert pairs["UNM", "FORLOOP"] == 1000 and pairs["FORLOOP", "UNM"] == 999


@pytest.fixture
def flow(procs):
    target = procs.target([vm("lua"), LUA / "flow.lua"])
    tracer = procs.attach("calls", target, "--exact", "--paths")
    assert target.go() == "done"
    return tracer.report()


@pytest.mark.arm64
def test_call_counts_through_errors_tail_calls_and_coroutines(flow):
    counts = totals(flow["calls"])
    expected = {"fib": fib_calls(20) + fib_calls(10), "thrower": 100 * 5 + 20 * 3, "error": 120,
                "countdown": 5001, "varied": 70, "select": 70, "produce": 300, "producer": 1,
                "coroutine.yield": 300, "pcall": 400, "all": 1, "after": 1}
    assert {name: counts[name] for name in expected} == expected
    assert flow["exact"] and not flow["cuts"]
    rows = {row["name"]: row for row in flow["calls"]}
    assert (rows["fib"]["line"], rows["fib"]["builtin"]) == (2, False)
    assert rows["fib"]["file"].endswith("flow.lua") and rows["pcall"]["builtin"]


def test_depth_is_right_after_errors_tail_calls_and_coroutines(flow):
    paths = {tuple(frame["name"] for frame in row["stack"]): row["count"] for row in flow["paths"]}
    assert paths["after", "all"] == 1
    assert paths["countdown", "all"] == 5001
    assert [count for path, count in paths.items() if path[:3] == ("produce", "pcall", "producer")
            ] == [300]


@pytest.mark.arm64
def test_self_times_add_up_to_total_times(flow):
    rows = {row["name"]: row for row in flow["calls"]}
    beneath = sum(row["self_ns"] for row in flow["paths"] if row["stack"][-1]["name"] == "all")
    assert beneath == pytest.approx(rows["all"]["total_ns"], abs=len(flow["paths"]))
    outside = ("all", "print", "io.read")
    assert sum(row["self_ns"] for row in flow["calls"]) == pytest.approx(
        sum(rows[name]["total_ns"] for name in outside if name in rows), abs=len(rows))
    assert rows["fib"]["total_ns"] == pytest.approx(rows["fib"]["self_ns"], abs=1)


@pytest.mark.arm64
def test_times_are_in_nanoseconds(procs):
    report, _ = procs.launch("calls", [vm("lua"), "-e", "os.execute('sleep 0.3')"])
    slept, = (row for row in report["calls"] if row["name"] == "os.execute")
    assert 0.3 <= slept["self_ns"] / 1e9 <= report["seconds"]


def test_names_are_right_after_code_is_freed_and_its_address_reused(procs):
    code = """for i = 1, 3000 do
        load(("local function made%d() end made%d()"):format(i % 50, i % 50), "=chunk")()
        if i % 10 == 0 then collectgarbage() end end"""
    report, _ = procs.launch("calls", [vm("lua"), "-e", code])
    made = {name: n for name, n in totals(report["calls"]).items() if name.startswith("made")}
    assert made == {f"made{i}": 60 for i in range(50)}


@pytest.mark.arm64
def test_luajit_exits_equal_its_texit_events(procs):
    target = procs.target([vm("luajit"), LUA / "texit.lua"])
    tracer = procs.attach("exits", target, "--exact")
    own_count = int(target.go())
    report = tracer.report()
    assert own_count > 50 and sum(row["count"] for row in report["exits"]) == own_count
    stacks = {tuple((frame["name"], frame["line"]) for frame in row["stack"][:3])
              for row in report["exits"]}
    assert (("classify", 4), ("scan", 10), ("main chunk", 23)) in stacks
    assert any("stops being counted" in warning for warning in report["warnings"])


@pytest.mark.parametrize("turns,size", [(200000, 1000000), (20000, 200000), (50000, 100000)])
def test_sampled_shares_follow_a_workload_that_times_itself(procs, turns, size):
    """Guest code takes turns with a builtin, and may be over within the time between samples."""
    code = f"""local function spin() local x = 0 for i = 1, {turns} do x = x + i % 7 end end
        local function rep() string.rep("x", {size}, "y") end
        local spent = 0
        while os.clock() < 2 do
            local start = os.clock() spin() spent = spent + os.clock() - start
            rep()
        end print(spent / os.clock())"""
    report, done = procs.launch("stacks", [vm("lua"), "-e", code], "--rate", 2000)
    shares = totals(report["stacks"], lambda row: row["stack"][0]["name"])
    assert report["unit"] == "samples" and not report["exact"]
    assert shares["spin"] / sum(shares.values()) == pytest.approx(float(done.stdout), abs=0.06)
    assert report["events"] == pytest.approx(2 * 2000, rel=0.05)


def innermost_share(report, name):
    shares = totals(report["stacks"], lambda row: row["stack"][0]["name"])
    return shares.get(name, 0) / sum(shares.values())


@pytest.mark.parametrize("call", ["short() other()", "pcall(short)"])
def test_a_builtin_is_not_given_the_time_of_the_code_before_it(procs, call):
    """`short` runs 400 opcodes, and the rest about ten."""
    code = f"""local function short() local x = 0 for i = 1, 100 do x = x + i % 7 * 3 end end
        local function other() math.abs(1) end
        while os.clock() < 0.6 do for _ = 1, 1000 do {call} end end"""
    report, _ = procs.launch("stacks", [vm("lua"), "-e", code], "--rate", 2000)
    assert innermost_share(report, "short") > 0.6


def test_a_builtin_that_waits_is_not_given_the_time_between_the_waits(procs):
    code = """local function handle() local x = 0 for i = 1, 30000 do x = x + i % 7 end end
        io.stdout:setvbuf("line") print("ready")
        while io.read() do handle() print("done") end"""
    target = procs.target([vm("lua"), "-e", code])
    tracer = procs.attach("stacks", target, "--rate", 4000)
    for _ in range(1000):
        target.go()
        time.sleep(0.002)
    assert innermost_share(tracer.report(), "handle") > 0.5


def test_a_busy_vm_is_governed_by_default_and_says_so(procs):
    code = "local function f() end print('ready') io.stdout:flush() while true do f() end"
    target = procs.target([vm("lua"), "-e", code])
    report = json.loads(vmscope("calls", "-p", target.pid, "-d", 1, "--format", "json").stdout)
    assert not report["exact"] and report["coverage"] < 1 and totals(report["calls"])["f"] > 0
    assert procs.attach("ops", target, "-d", 0.3).report(interrupt=False)["exact"]


def test_the_clock_reads_around_builtins_are_charged_to_the_budget(procs):
    """Both runs offer as many stacks. Only the hooks of builtins make one dearer."""
    def overhead(kind):
        target = procs.target([vm("lua"), WORKLOADS / "bench" / "kinds.lua"])
        tracer = procs.attach("stacks", target, "--max-overhead", 100)
        target.go(f"{kind} 200")
        return tracer.report()["overhead"]

    assert overhead("library") > 2 * overhead("arithmetic")
