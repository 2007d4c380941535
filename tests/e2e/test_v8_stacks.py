"""`stacks` and `dump` on a node that was started with no flag."""
import json

import pytest

from deopt_vms import NODES, marked_line, node, places
from harness import WORKLOADS, eventually, is_rare, totals, vmscope
from matrix import each

SCRIPT = WORKLOADS / "tiers.js"
NAMES = ["hash", "sum", "parse"]


def check_shares(procs, argv):
    target = procs.target([*argv, SCRIPT])
    tracer = procs.attach("stacks", target, "--rate", 2000, "--max-overhead", 100)
    spent = json.loads(target.go())
    report = tracer.report()
    for row in report["stacks"]:  # a builtin that was inlined has a frame
        row["stack"] = [frame for frame in row["stack"] if frame["file"]] or row["stack"]
    stacks = totals(report["stacks"], lambda row: tuple(places(row)[:3]))
    # A V8 that keeps no line for Maglev's code must say so, and still give no wrong one.
    unknown = [None] * ("Maglev's code have no line" in str(report["warnings"]))
    right = {name: sum(stacks.get(((name, line), ("timed", marked_line(SCRIPT, "timed")),
                                   ("main", marked_line(SCRIPT, f"calls {name}"))), 0)
                       for line in [marked_line(SCRIPT, name), *unknown])
             for name in NAMES}
    leaves = totals(report["stacks"], lambda row: row["stack"][0]["name"])
    for name in NAMES:
        assert leaves[name] / sum(map(leaves.get, NAMES)) == pytest.approx(
            spent[name] / sum(spent.values()), abs=0.03)
    assert is_rare(report["lost"], report["events"], 0.02)
    assert not any(row["truncated"] for row in report["stacks"])
    if "baseline code have no line" not in str(report["warnings"]):
        assert all(right[name] > 0.9 * leaves[name] for name in NAMES), stacks


@each(NODES, stacks="sample")
def test_shares_and_lines_need_no_flag(procs, build):
    check_shares(procs, build.make())


@pytest.mark.parametrize("build, flags", [
    ("20", ["--max-opt=0"]), ("20", ["--always-sparkplug", "--max-opt=1"]),
    ("26", ["--max-opt=0"]), ("26", ["--max-opt=2"])], ids=str)
def test_every_tier_has_its_shares_and_lines(procs, build, flags):
    check_shares(procs, [node(build), *flags])


@each(NODES)
def test_a_waiting_node_shows_where(procs, build):
    target = procs.target([*build.make(), SCRIPT])

    def main_thread():
        return json.loads(vmscope("dump", "-p", target.pid, "--format", "json").stdout)["dump"][0]
    row = eventually(main_thread, lambda row: row["syscall"] == "read")
    assert places(row)[0][0] == "readSync" and places(row)[1][1] == marked_line(SCRIPT, "waits")
    assert not row["truncated"]


def test_an_idle_node_is_given_no_stack_that_has_ended(procs):
    target = procs.target([node("26"), "-e", """
        const deep = (n) => n ? deep(n - 1) + 1 : Date.now();
        setInterval(() => deep(50), 1e5);
        setImmediate(() => { deep(50); console.log('ready'); })"""])
    eventually(lambda: open(f"/proc/{target.pid}/wchan").read(), lambda at: "poll" in at)
    assert procs.attach("stacks", target, "--wall", "-d", 0.2).report(False)["stacks"] == []
