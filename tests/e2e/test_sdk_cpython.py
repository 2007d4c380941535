"""The CPython that has the SDK: counts against arithmetic on the workload, and against itself."""
import json
import re
import subprocess

import pytest

from harness import BUILD, PATIENCE, totals, vm
from matrix import Build, each
from places import HERE, line_of

SCRIPT = HERE / "hooked.py"
SUITE = ["test_generators", "test_exceptions", "test_call", "test_opcache",
         "test_sys_setprofile"]


def observe(procs, scene, command, *flags):
    target = procs.target([vm("python"), SCRIPT])
    tracer = procs.attach(command, target, "--exact", *flags)
    assert target.go(scene) == "done"
    report = tracer.report()
    assert (report["source"], report["exact"], report["lost"]) == ("sdk", True, 0)
    return report[command]


@pytest.mark.parametrize("scene, times", [("multiply", 1), ("threads", 3)])
def test_opcodes_are_exact_and_have_their_specialised_names(procs, scene, times):
    counts = totals(observe(procs, scene, "ops"))
    # Up to two runs of an instruction come before it is specialised.
    assert 0 <= times * 100000 - counts["BINARY_OP_MULTIPLY_INT"] <= 2
    assert counts["FOR_ITER_RANGE"] > times * 99990


def test_instructions_are_those_of_dis(procs):
    target = procs.target([vm("python"), HERE / "listed.py"])
    tracer = procs.attach("ops", target, "--exact", "--by", "instruction")
    listing = json.loads(target.go())["plain"]
    rows = [row for row in tracer.report()["ops"] if row["function"] == "plain"]
    runs = totals(rows)["RETURN_VALUE"]
    assert all([row["offset"], row["name"], row["line"]] in listing for row in rows)
    assert {row["count"] for row in rows if row["line"] == line_of("listed.py", "hot")} == {
        2000 * runs}
    assert {row.get("tier") for row in rows if row["name"].endswith("_INT")} == {"specialized"}


def test_calls_builtins_and_generators_are_exact(procs):
    rows = {row["name"]: row for row in observe(procs, "calls", "calls", "--paths")}
    expected = {"fib": 1973, "numbers": 100, "sorted": 100, "calls.<locals>.<lambda>": 400,
                "floor": 400, "Point.__init__": 100, "len": 100, "fails": 100, "sqrt": 100}
    assert {name: rows[name]["count"] for name in expected} == expected
    assert rows["sorted"]["builtin"] and not rows["fib"]["builtin"]
    assert rows["sorted"]["total_ns"] > rows["numbers"]["total_ns"] + rows["floor"]["total_ns"]
    assert rows["calls"]["total_ns"] > sum(rows[name]["total_ns"] for name in (
        "fib", "sorted", "fails", "Point.__init__"))


def test_each_failed_guard_is_an_exit_with_its_kind(procs):
    rows = [row for row in observe(procs, "guards", "exits") if row["stack"][0]["name"] == "add"]
    assert [(row["count"], row["reason"], row["op"], row["stack"][0]["line"],
             row["stack"][1]["name"])
            for row in rows] == [(40, "_GUARD_BOTH_INT", "BINARY_OP_ADD_INT",
                                  line_of("hooked.py", "add"), "guards")]


def test_its_stacks_are_sampled_from_outside(procs):
    target = procs.target([vm("python"), SCRIPT])
    tracer = procs.attach("stacks", target, "--rate", 2000)
    target.go("threads")
    report = tracer.report()
    assert report["source"] == "sample" and report["stacks"][0]["stack"][0]["name"] == "multiply"


def run_suite(procs, python, *tracer):
    done = subprocess.run(["env", "--default-signal=INT", *tracer, python, "-m", "test", *SUITE],
                          capture_output=True, text=True, cwd=procs.folder, timeout=5 * PATIENCE)
    assert done.returncode == 0, done.stdout
    return re.search(r"Total tests: .*", done.stdout)[0]


def test_it_passes_cpythons_own_tests_as_the_plain_one_does_also_while_traced(procs):
    expected = run_suite(procs, vm("python-plain"))
    for line in ["ops --by instruction", "calls"]:
        tracer = [BUILD / "vmscope", *line.split(), "-o", "traced.json", "--"] * bool(line)
        assert run_suite(procs, vm("python"), *tracer) == expected


@each([Build("CPython", "3.13", "with the SDK")], exits="sdk")
def test_failed_guards_are_those_of_pystats(procs, build):
    """Its counters run only inside counted(), and it prints them as it ends."""
    with (log := procs.folder / "stats").open("w") as errors:
        target = procs.target(["unshare", "--mount", "sh", "-c",
                               'mount -t tmpfs none /tmp && exec "$@"', "sh",
                               BUILD / "matrix" / "python-stats" / "hooked" / "python", SCRIPT],
                              stderr=errors)
    tracer = procs.attach("exits", target, "--exact")
    target.go("counted")
    rows = [row for row in tracer.report()["exits"] if "counted" in str(row["stack"])]
    assert target.finish() == 0
    misses = re.findall(r"opcode\[(\w+)\]\.specialization\.miss : (\d+)", log.read_text())
    ours = totals(rows, "op")
    assert len(ours) > 2 and ours == {
        name: int(count) for name, count in misses if name in ours}
    assert 2 * sum(ours.values()) == sum(int(count) for _, count in misses)  # each has a family
