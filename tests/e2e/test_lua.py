"""Stock Lua and LuaJIT, against their own debug library."""
import collections
import json

import pytest

from harness import ENVIRONMENT, is_rare, totals, vmscope
from luas import LUAJITS, LUAS, SCRIPTS
from matrix import each

FAST = ("--rate", "4999", "--max-overhead", "100")


def frames(row):
    return tuple((frame["name"], frame.get("file"), frame.get("line")) for frame in row["stack"])


def own_frames(stack):
    return tuple(map(tuple, stack))


def no_first_line(stack):
    """In LuaJIT's event for an exit, the innermost frame has a stale line."""
    return stack[0][:2], *stack[1:]


def sample_shares(procs, argv, command, *flags, env=None):
    target = procs.target([*argv, SCRIPTS / "shares.lua"])
    tracer = procs.attach(command, target, *FAST, *flags, env=env)
    assert target.go("0.5") == "done"
    report = tracer.report()
    assert is_rare(report["lost"], sum(row["count"] for row in report[command]))
    return report


def assert_shares(counts):
    shares = {name: counts[name] / sum(counts.values()) for name in ("half", "third", "fifth")}
    assert shares == pytest.approx({"half": 0.5, "third": 0.3, "fifth": 0.2}, abs=0.03)


@each(LUAS + LUAJITS, stacks="sample")
def test_frames_are_the_vms_own(procs, tmp_path, build):
    target = procs.target([*build.make(tmp_path), SCRIPTS / "scenes.lua", 600_000])
    tracer = procs.attach("stacks", target, *FAST)
    target.send()
    own = {own_frames(json.loads(line)["stack"]) for line in iter(target.line, "")}
    report = tracer.report(interrupt=False)
    seen = totals(report["stacks"], frames)
    leaves = {stack[0][1:] for stack in own}
    assert len(own) == 15 and len(leaves) == 1
    assert {stack for stack in seen if stack[0][1:] in leaves} == own
    assert is_rare(report["lost"], sum(seen.values()), 0.01)
    assert report["target"]["verified"]


@each(LUAS + LUAJITS, stacks="sample", ops="sample")
def test_known_shares_come_out(procs, tmp_path, build):
    report = sample_shares(procs, build.make(tmp_path), "ops", "--by", "function")
    assert_shares(totals(report["ops"], "function"))
    assert report["unit"] == "samples"
    if build.vm == "LuaJIT":
        assert max(report["ops"], key=lambda row: row["count"])["name"] == "[jit code]"
        return
    # Lua 5.4 has opcodes for a constant operand, and after each one that it skips.
    ops = totals(report["ops"], lambda row: row["name"].rstrip("K"))
    in_loop = sum(ops[name] for name in ("MUL", "ADD", "MOD", "FORLOOP"))
    assert is_rare(sum(ops.values()) - in_loop, in_loop, 0.02)


@pytest.mark.parametrize("argv", [["lua5.1"], ["lua5.4"], ["luajit", "-joff"]], ids=" ".join)
def test_a_line_is_the_one_that_runs_not_the_one_last_saved(procs, argv):
    """These keep their pc in a register. The loop's two lines do the same."""
    rows = sample_shares(procs, argv, "stacks")["stacks"]
    assert_shares(totals(rows, lambda row: row["stack"][0]["name"]))
    lines = totals(rows, lambda row: row["stack"][0].get("line"))
    assert min(lines[3], lines[4]) > 0.25 * sum(lines.values())


@each(LUAJITS, exits="uprobe")
def test_exits_are_those_of_luajits_own_event(procs, tmp_path, build):
    target = procs.target([*build.make(tmp_path), SCRIPTS / "stock_exits.lua"])
    tracer = procs.attach("exits", target, "--exact")
    own = collections.Counter(no_first_line(own_frames(stack)) for stack in json.loads(target.go()))
    report = tracer.report()
    assert totals(report["exits"], lambda row: no_first_line(frames(row))) == own
    source = (SCRIPTS / "stock_exits.lua").read_text().splitlines()
    rare = {(row["op"], row["stack"][0]["name"]) for row in report["exits"]
            if source[row["stack"][0]["line"] - 1].strip() == "return 0.5"}
    assert ("KNUM", "leaf") in rare and {op for op, _ in rare} == {"KNUM"}
    assert (report["exact"], report["lost"]) == (True, 0)
    assert any("Hot exits" in warning for warning in report["warnings"])


@pytest.mark.parametrize("version, switch", [
    ("5.1", "use:5.2"), ("5.2", "use:5.1"), ("5.2", "use:5.3"), ("5.3", "use:5.2"),
    ("5.3", "use:5.4"), ("5.4", "hide:5.4")])
def test_a_neighbours_table_is_refused(procs, version, switch):
    target = procs.target([f"lua{version}", SCRIPTS / "shares.lua"])
    done = vmscope("stacks", "-p", target.pid, "-d", "0.1",
                   env={**ENVIRONMENT, "VMSCOPE_LAYOUT": switch})
    assert done.returncode == 1 and "does not fit the code of lua_" in done.stderr


def test_a_release_past_the_newest_table_is_tried_and_marked(procs, tmp_path):
    newer = tmp_path / "lua"
    with open("/usr/bin/lua5.4", "rb") as program:
        newer.write_bytes(program.read().replace(b"Version: Lua 5.4.", b"Version: Lua 5.9."))
    newer.chmod(0o755)
    report = sample_shares(procs, [newer], "stacks")
    assert_shares(totals(report["stacks"], lambda row: row["stack"][0]["name"]))
    assert (report["target"]["version"][:3], report["target"]["verified"]) == ("5.9", False)
