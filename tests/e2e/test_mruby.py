"""mruby with the SDK, against arithmetic."""
import pytest

from harness import WORKLOADS, Processes, totals, vm
from traces import events, fib_calls

FLOW = WORKLOADS / "mruby" / "flow.rb"
ROUNDS = 100


def trace_flow(procs, command, *flags):
    target = procs.target([vm("mruby"), FLOW])
    tracer = procs.attach(command, target, *flags)
    assert target.go() == "done"
    report = tracer.report()
    assert report["exact"] and report["lost"] == 0
    return report


def names(row):
    """A stack, outermost first."""
    return tuple(frame["name"] for frame in reversed(row["stack"]))


@pytest.fixture(scope="module")
def flow(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("mruby")) as procs:
        return trace_flow(procs, "calls")


def test_opcodes_of_fib(procs):
    rows = trace_flow(procs, "ops", "--by", "function")["ops"]
    ops = totals(row for row in rows if row["function"] == "Object#fib")
    calls = fib_calls(15)
    expected = {"ENTER": calls, "LT": calls, "RETURN": calls, "ADD": calls // 2,
                "SUBI": calls - 1, "SSEND": calls - 1}
    assert {name: ops[name] for name in expected} == expected


def test_an_opcode_after_a_prefix_is_counted(procs):
    """Past 256 literals, STRING needs a prefix that widens its operand."""
    def ops(literals):
        code = ";".join(f"x = 's{n}'" for n in range(literals))
        return totals(procs.launch("ops", [vm("mruby"), "-e", code])[0]["ops"])

    few, many = ops(100), ops(300)
    assert many["STRING"] - few["STRING"] == 200
    assert many["EXT2"] - few.get("EXT2", 0) == 300 - 256


def test_calls_through_exceptions_breaks_and_fibers(flow):
    each_round = {"Object#sink": 4 + 1 + 1, "Kernel#raise": 3, "Object#after": 6,
                  "block in breaker": 3, "Point.origin": 1, "Object#produce": 2,
                  "Fiber.yield": 2, "Fiber#resume": 3 + 1, "block in all": 1}
    calls = totals(flow["calls"])
    assert {name: calls[name] / ROUNDS for name in each_round} == each_round
    assert calls["Object#fib"] == fib_calls(15)


def test_names_files_and_builtins(flow):
    rows = {row["name"]: row for row in flow["calls"]}
    sink = rows["Object#sink"]
    assert (sink["file"], sink["line"], sink["builtin"]) == (str(FLOW), 6, False)
    # The two readers share one C function, and the two `size`s one name.
    for name, count in {"Point#x": 1, "Point#y": 2, "String#size": 1, "Array#size": 1}.items():
        assert (rows[name]["count"], rows[name]["builtin"]) == (count * ROUNDS, True)


def test_depth_is_right_after_each_way_out(flow):
    paths = totals(flow["paths"], names)
    callers = ["rescuer", "through_c", "breaker", "builtins", "fibers", "failing_fiber"]
    outer = ("Object#all", "Integer#times", "block in all")
    assert {path: count for path, count in paths.items() if path[-1] == "Object#after"} == {
        (*outer, f"Object#{caller}", "Object#after"): ROUNDS for caller in callers}
    assert {path[-4:]: count for path, count in paths.items() if path[-1] == "Fiber.yield"} == {
        ("Fiber#resume", "block in fibers", "Object#produce", "Fiber.yield"): 2 * ROUNDS}


def test_a_new_fiber_is_entered_and_not_resumed(tmp_path):
    steps, _ = events(tmp_path, [vm("mruby"), "-e", "Fiber.new { 1 }.resume"])
    assert [step["event"] for step in steps if step.get("name") == "block"] == ["enter", "exit"]


def test_stacks_share_time_as_the_work_is_shared(procs, tmp_path):
    script = tmp_path / "shares.rb"
    script.write_text("def spin(n) n -= 1 while n > 0 end\n"
                      "def heavy() spin(300_000) end\n"
                      "def light() spin(100_000) end\n"
                      "i = 0; (heavy; light; i += 1) while i < 100\n")
    report, _ = procs.launch("stacks", [vm("mruby"), script], "--rate", 2000)
    shares = totals(report["stacks"], lambda row: tuple(
        (frame["name"], frame["line"]) for frame in row["stack"]))
    heavy, light = (shares[("Object#spin", 1), (f"Object#{name}", line), ("<main>", 4)]
                    for name, line in [("heavy", 2), ("light", 3)])
    assert heavy + light > 0.9 * report["events"]
    assert heavy / (heavy + light) == pytest.approx(0.75, abs=0.1)
