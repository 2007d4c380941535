"""Each kind of CPython build against its own backtraces, and against the tables of other builds."""
import json

import pytest

from harness import ENVIRONMENT, totals, vmscope, without_own_work
from matrix import each
from pythons import HERE, builds, make_python
from traces import parse

BUILDS = builds(quick="3.9 3.11 3.11-static-stripped 3.13-debian 3.14t 3.15")
COUNTED = """
def leaf(n):
    if n % 2: raise KeyError
def middle(n):
    try: leaf(n)
    except KeyError: yield ~n
input("ready\\n")
for n in range(200): list(middle(n))
input("done\\n")"""
SHARES = """
from time import thread_time
big, spent = 3 ** 20000, [0, 0]
def power(): return big ** 2
def search(zeros=[0] * 20000): return 1 in zeros
input("ready\\n")
while sum(spent) < 0.8:
    for index, work in enumerate((power, search)):
        start = thread_time(); work(); spent[index] += thread_time() - start
input(f"{spent[0] / sum(spent)}\\n")"""


def assert_backtraces(procs, python, env=None):
    """Returns the report."""
    target = procs.target([*python.argv, HERE / "places.py", "burn"], env=python.env)
    tracer = procs.attach("stacks", target, "--rate", 1000, env=env)
    target.send()
    said = [json.loads(line) for line in iter(target.line, "")]
    report = without_own_work(tracer.report(interrupt=False))
    seen = [[[frame["name"], frame["file"], frame["line"]] for frame in row["stack"]]
            for row in report["stacks"]]
    assert target.finish() == 0 and len(said) == (8 if python.is_hidden else 10)
    assert [place["name"] for place in said if place["stack"] not in seen] == []
    return report


def counted(procs, python, command, *flags, env=None):
    target = procs.target([*python.argv, "-c", COUNTED], env=python.env)
    tracer = procs.attach(command, target, "--exact", *flags, env=env)
    assert target.go() == "done"
    return tracer


def assert_calls(procs, python, env=None):
    report = counted(procs, python, "calls", env=env).report()
    counts = totals(report["calls"])
    assert report["exact"] and (counts["leaf"], counts["middle"]) == (200, 200)
    rows = {row["name"]: row for row in report["calls"]}
    assert rows["middle"]["resumptions"] == 100 and "resumptions" not in rows["leaf"]
    assert rows["middle"]["total_ns"] == rows["middle"]["self_ns"] + rows["leaf"]["total_ns"]


@each(BUILDS, stacks="sample")
def test_stacks_are_the_vms_own_backtraces(procs, build):
    python = make_python(build.make, procs.folder)
    target = assert_backtraces(procs, python)["target"]
    version = procs.target([*python.argv, "-V"], ready=False, env=python.env).line()
    assert f"Python {target['version']}" == version and target["verified"]


@each(BUILDS, ops="uprobe", calls="uprobe", trace="uprobe")
def test_calls_and_opcodes_match_arithmetic(procs, build):
    python = make_python(build.make, procs.folder)
    assert_calls(procs, python)
    assert totals(counted(procs, python, "ops").report()["ops"])["UNARY_INVERT"] == 100
    steps, _ = parse(counted(procs, python, "trace").text())
    assert [(step["event"], step["depth"]) for step in steps if step.get("name") == "leaf"] == [
        ("enter", 2), ("exit", 2)] * 200


@each(BUILDS, ops="sample")
def test_sampled_opcodes_have_their_true_shares(procs, build):
    python = make_python(build.make, procs.folder)
    target = procs.target([*python.argv, "-c", SHARES], env=python.env)
    tracer = procs.attach("ops", target, "--by", "function", "--rate", 4000, "--max-overhead", 100)
    share = float(target.go())
    samples = totals(tracer.report()["ops"], lambda row: (row["function"], row["name"][:8]))
    sampled = [samples[key] / sum(samples.values()) for key in (
        ("power", "BINARY_P" if build.version in ("3.9", "3.10") else "BINARY_O"),
        ("search", "CONTAINS"))]
    assert sampled == pytest.approx([share, 1 - share], abs=0.03)


def verdict(procs, python, command, layout):
    target = procs.target([*python.argv, "-c", COUNTED], env=python.env)
    return vmscope(command, "-p", target.pid, "-d", 0.01,
                   env={**ENVIRONMENT, "VMSCOPE_LAYOUT": layout})


def test_a_release_with_no_table_is_tried_checked_and_marked(procs):
    python = make_python("3.15", procs.folder)
    report = assert_backtraces(procs, python, {"VMSCOPE_LAYOUT": "hide:3.15"})
    assert report["target"]["verified"] is False
    assert "unverified build" in verdict(procs, python, "stacks", "hide:3.15").stdout
    # The count of nested calls has moved, which only debug information tells.
    assert_calls(procs, python, {"VMSCOPE_LAYOUT": "hide:3.15"})
    done = verdict(procs, make_python("3.15-stripped", procs.folder), "calls", "hide:3.15")
    assert done.returncode == 1 and "not laid out" in done.stderr


@pytest.mark.parametrize("build, tables", [
    ("3.9", "3.10"), ("3.11", "3.10 3.12"), ("3.11-static-stripped", "3.9 3.10 3.12 3.13"),
    ("3.12", "3.11 3.13"), ("3.13", "3.12 3.14 3.13-t"), ("3.14", "3.13 3.14-t"),
    ("3.14t", "3.13-t 3.14"),
])
def test_a_neighbours_table_is_refused(procs, build, tables):
    python = make_python(build, procs.folder)
    for table in tables.split():
        done = verdict(procs, python, "stacks", f"use:{table}")
        assert done.returncode == 1 and "not laid out" in done.stderr, table


def test_a_neighbours_table_that_fits_is_right(procs):
    assert_backtraces(procs, make_python("3.14", procs.folder), {"VMSCOPE_LAYOUT": "use:3.15"})


def test_info_says_why_builtins_have_no_rows(procs):
    done = vmscope("info", *make_python("3.11", procs.folder).argv)
    assert "C builtins have no rows" in done.stdout
