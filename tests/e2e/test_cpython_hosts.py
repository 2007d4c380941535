"""CPython under what changes the way it runs: greenlets, sub-interpreters, and embedding."""
import json

from harness import WORKLOADS

HERE = WORKLOADS / "cpython"
DEBIAN = "/usr/bin/python3.11"


def assert_greenlets_are_apart(procs, python):
    target = procs.target([python, HERE / "greenlets.py"])
    tracer = procs.attach("calls", target, "--exact")
    said = json.loads(target.go())
    report = tracer.report()
    rows = {row["name"]: row for row in report["calls"]}
    assert report["exact"] and report["lost"] == 0
    assert [rows[name]["count"] for name in said["ran"]] == [20, 20, 71]
    for name, ran in said["ran"].items():
        assert ran <= rows[name]["self_ns"] == rows[name]["total_ns"], name
    assert sum(rows[name]["self_ns"] for name in [*said["ran"], "rounds"]) <= said["all"]
    assert rows["rounds"]["total_ns"] == rows["rounds"]["self_ns"] + rows["first"]["self_ns"]


def test_each_greenlet_has_its_own_frames_and_time(procs):
    assert_greenlets_are_apart(procs, DEBIAN)
