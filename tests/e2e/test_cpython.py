"""Unmodified CPython: every behaviour on every build."""
import json
import shutil
import struct
import subprocess

import pytest

from harness import is_rare, totals, vmscope, without_own_work
from matrix import each
from pythons import DEBIAN, HERE, Python, builds, home_of, installed, make_python

SCRIPT = HERE / "workloads.py"
# One that exports nothing can load no extension module; test_cpython_builds.py has those.
BUILDS = [build for build in builds("3.11 3.12 3.13 3.14 3.15 3.11-lib 3.14-lib")
          if "hidden" not in build.make and "static" not in build.make]


@pytest.fixture(scope="module", params=each(BUILDS).args[1])
def python(request, tmp_path_factory):
    return make_python(request.param.make, tmp_path_factory.mktemp("python"))


def observe(procs, python, workload, command, *flags):
    """Returns the report, and what the workload said of itself."""
    target = procs.target([*python.argv, SCRIPT, workload], env=python.env)
    tracer = procs.attach(command, target, *flags)
    said = json.loads(target.go())
    report = without_own_work(tracer.report())
    assert target.finish() == 0
    assert report["target"]["vm"] == "python"
    assert report["target"]["version"].startswith(python.version + ".")
    assert is_rare(report["lost"], sum(row["count"] for row in report[command]))
    return report, said


def sample(procs, python, workload, *flags, rate=2000):
    report, said = observe(procs, python, workload, "stacks", "--rate", rate,
                           "--max-overhead", 100, *flags)
    assert (report["source"], report["unit"], report["exact"]) == ("sample", "samples", False)
    return report["stacks"], said


def names(row):
    return [frame["name"] for frame in row["stack"]]


def under(rows, name):
    found = [row for row in rows if name in names(row)]
    assert found, f"no stack has {name}"
    return found


def count(rows):
    return sum(row["count"] for row in rows)


def hottest(rows):
    return max(rows, key=lambda row: row["count"])


def line_of(text):
    lines = SCRIPT.read_text(encoding="utf-8").splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def assert_same_shares(samples, seconds):
    for name in seconds:
        assert samples[name] / sum(samples[other] for other in seconds) == pytest.approx(
            seconds[name] / sum(seconds.values()), abs=0.03), name


def test_shares_and_lines_match_the_workloads_own(procs, python):
    rows, spent = sample(procs, python, "shares")
    assert_same_shares({name: count(under(rows, name)) for name in spent}, spent)
    stack = hottest(under(rows, python.name("Shop.large")))["stack"]
    assert [frame["name"] for frame in stack] == ["spin", python.name("Shop.large"), "shares",
                                                  "main", "<module>"]
    assert {frame["file"] for frame in stack} == {str(SCRIPT)}
    assert stack[0]["line"] - line_of("# line: spin") in (0, 1)
    assert [frame["line"] for frame in stack[1:3]] == [line_of("# line: large"),
                                                       line_of("# line: shares")]


def test_chains_never_mix_at_10_khz(procs, python):
    rows, _ = sample(procs, python, "chains", rate=10000)
    roots = ["chains", "main", "<module>"]
    possible = [[f"{side}_{level}" for level in range(depth, 0, -1)] + roots
                for side in ("left", "right") for depth in range(4)]
    inside = [row for row in rows if any(name.startswith(("left", "right")) for name in names(row))]
    assert [row for row in inside if names(row) not in possible] == []
    assert count(inside) > 3000
    assert under(inside, "left_3") and under(inside, "right_3")


def test_each_thread_has_its_own_stack(procs, python):
    rows, spent = sample(procs, python, "threads")
    assert set(spent) == {"early", "late", "unlocked"}
    assert_same_shares({name: count(under(rows, name)) for name in spent}, spent)
    for name in spent:
        assert {names(row)[-1] for row in under(rows, name)} == {python.name("Thread._bootstrap")}


def test_generators_coroutines_and_constructors_keep_their_callers(procs, python):
    rows, _ = sample(procs, python, "generators")
    assert names(hottest(under(rows, "inner")))[:4] == ["spin", "inner", "outer", "generators"]
    coroutine = names(hottest(under(rows, "leaf")))
    assert [name for name in coroutine if name != "Task.__step"][:4] == [  # with no _asyncio
        "spin", "leaf", "task", python.name("Handle._run")]
    assert "generators" in coroutine
    assert names(hottest(under(rows, "build")))[:3] == ["spin", python.name("Built.__init__"),
                                                        "build"]


def test_deep_stacks_are_cut_and_say_so(procs, python):
    row = hottest(sample(procs, python, "deep", rate=500)[0])
    assert row["truncated"] and names(row) == ["spin"] + ["descend"] * 255
    row = hottest(sample(procs, python, "deep", "--depth", 1000, rate=500)[0])
    assert not row["truncated"] and names(row).count("descend") == 401


@pytest.mark.parametrize("command", ["stacks", "calls"])
def test_names_in_any_script_come_out_right(procs, python, command):
    report, given = observe(procs, python, "names", command,
                            *(["--rate", 1000] if command == "stacks" else ["--exact"]))
    frames = [frame for row in report[command] for frame in row.get("stack", [row])]
    printed = [name.encode("utf-8", "backslashreplace").decode() for name in given]
    assert {(name, f"/{name}.py") for name in printed} <= {(frame["name"], frame["file"])
                                                           for frame in frames}


def test_freed_code_keeps_its_own_name(procs, python):
    rows, addresses = sample(procs, python, "churn")
    assert addresses < 30 or python.is_free_threaded, "the workload did not reuse addresses"
    made = {(frame["name"], frame["file"], frame["line"]) for row in under(rows, "spin")
            for frame in row["stack"] if frame["name"].startswith("made_")}
    assert made == {(f"made_{n}", f"<made {n}>", n + 2) for n in range(100, 160)}


def test_a_launched_interpreter_is_sampled(procs, python):
    code = f"import runpy; runpy.run_path({str(SCRIPT)!r})['early']()"
    report, _ = procs.launch("stacks", [*python.argv, "-c", code], "--rate", 1000, env=python.env)
    assert names(hottest(report["stacks"]))[:2] == ["spin", "early"]


def test_sampled_opcodes_are_those_that_dis_shows(procs, python):
    report, said = observe(procs, python, "opcodes", "ops", "--by", "function", "--rate", 5000,
                           "--max-overhead", 100)
    assert (report["source"], report["unit"]) == ("sample", "samples")
    rows = {name: [row for row in report["ops"] if row["function"] == name]
            for name in said["held"]}
    for name, held in said["held"].items():
        # A form that an instruction only passes through may be sampled once or twice.
        strays = [row for row in rows[name] if row["name"] not in held]
        assert is_rare(count(strays), count(rows[name]), 0.003), strays
    del said["spent"]["returns"]  # much of it is its callees'
    assert_same_shares({name: count(rows[name]) for name in rows}, said["spent"])
    power = hottest(rows["powers"])
    assert power["count"] > 0.9 * count(rows["powers"])
    if python.is_free_threaded and python.version == "3.13":  # which specialises nothing
        assert {row.get("tier") for row in report["ops"]} == {"generic", None}
        return
    if not python.is_at_least(11):
        assert (power["name"], power.get("tier")) == ("BINARY_POWER", None)
        return
    tiers = {row["name"]: row.get("tier") for row in rows["floats"]}
    assert tiers["BINARY_OP_MULTIPLY_FLOAT"] == "specialized"
    assert power["name"] in ("BINARY_OP", "BINARY_OP_ADAPTIVE") and power["tier"] == "generic"


def assert_known_loop(report):
    assert (report["source"], report["unit"], report["exact"]) == ("uprobe", "executions", True)
    counts = totals(report["ops"])
    assert [counts[op] for op in ("UNARY_INVERT", "UNARY_NEGATIVE", "BUILD_SET")] == [
        3000, 1000, 1000]


def test_exact_opcodes_match_arithmetic(procs, python):
    assert_known_loop(observe(procs, python, "known_loop", "ops", "--exact")[0])


@pytest.mark.parametrize("version", ["3.12", "3.13", "3.14", "3.15"])
def test_exact_opcodes_need_no_symbols(procs, version):
    stripped = procs.folder / "stripped"
    subprocess.run(["strip", "-o", stripped, installed(version)], check=True)
    python = Python([stripped], version, {"PYTHONHOME": str(home_of(version))})
    assert_known_loop(observe(procs, python, "known_loop", "ops", "--exact")[0])


def test_pairs_match_the_source(procs, python):
    report, _ = observe(procs, python, "known_loop", "ops", "--exact", "--pairs")
    after = totals([row for row in report["ops"] if row["name"] == "UNARY_INVERT"], "next")
    assert sum(after.values()) == 3000 and all(name.startswith("STORE_FAST") for name in after)


CALLS = {"fib": 1973, "three": 100, "Built.__init__": 100, "left_3": 500, "right_2": 70,
         "right_3": 120, "catcher": 50, "passes_on": 50, "thrower": 100, "asks": 50,
         "Missing.__getattr__": 50, "calls": 1}


def test_calls_match_arithmetic_and_exceptions_end_frames(procs, python):
    report, spent = observe(procs, python, "calls", "calls", "--exact")
    assert (report["source"], report["exact"]) == ("uprobe", True)
    rows = {row["name"]: row for row in report["calls"] if row["file"] == str(SCRIPT)}
    assert {name: rows[python.name(name)]["count"] for name in CALLS} == CALLS
    assert rows["three"]["resumptions"] == 300
    assert rows["fib"]["line"] == line_of("def fib(")
    assert rows["fib"]["self_ns"] == pytest.approx(rows["fib"]["total_ns"], rel=0.01)
    for name in "catcher", "asks":
        # They sleep 50 times 2 ms themselves, after their callees have gone.
        assert 99e6 < rows[name]["self_ns"] <= rows[name]["total_ns"] < spent[name] * 1.01
    assert rows["calls"]["total_ns"] > rows["catcher"]["total_ns"] + rows["asks"]["total_ns"]


def test_calls_match_cprofile_in_the_same_run(procs, python):
    report, profiled = observe(procs, python, "profiled", "calls", "--exact")
    counts = totals({**row, "count": row["count"] + row.get("resumptions", 0)}  # as cProfile counts
                    for row in report["calls"] if row["file"] == str(SCRIPT))
    compared = set(map(python.name, CALLS)) - {"right_2", "right_3"}  # 3.11's sees one thread
    assert {name: counts[name] for name in compared} == {name: profiled[name] for name in compared}


@pytest.mark.parametrize("version", ["3.13", "3.14", "3.15"])
def test_the_jit_is_sampled_and_warned_of(procs, version):
    python = Python([installed(version)], version, {"PYTHON_JIT": "1"})
    rows, spent = sample(procs, python, "shares")
    assert_same_shares({name: count(under(rows, name)) for name in spent}, spent)
    report, _ = observe(procs, python, "names", "calls", "--exact")
    assert any("PYTHON_JIT" in warning for warning in report["warnings"])


@pytest.mark.parametrize("flags, cause", [
    (["ops", "--exact", "--by", "function"], "by function"),
    (["ops", "--source", "sample", "--pairs"], "follows"),
])
def test_what_a_source_cannot_give_is_refused(flags, cause):
    done = vmscope(*flags, "--", DEBIAN, "-c", "print('ran')")
    assert done.returncode != 0 and cause in done.stderr and "ran" not in done.stdout


def patched_copy(folder, program, symbol, offset, data):
    """A copy of an interpreter, with some bytes of one variable changed."""
    def tool(*argv):
        return [line.split() for line in subprocess.check_output(argv, text=True).splitlines()]

    address = next(int(row[0], 16) for row in tool("nm", "-D", program) if row[-1] == symbol)
    loads = [(int(row[2], 16), int(row[1], 16)) for row in tool("readelf", "-lW", program)
             if row[:1] == ["LOAD"]]
    start, position = max(load for load in loads if load[0] <= address)
    copy = shutil.copy(program, folder / "patched")
    with open(copy, "r+b") as file:
        file.seek(position + address - start + offset)
        file.write(data)
    return copy


@pytest.mark.parametrize("version, symbol, offset, value, words", [
    ("3.11", "Py_Version", 0, 0x031300f0, "python 3.19.0"),
    ("3.11", "Py_Version", 0, 0x030f00a2, "python 3.15.0a2"),
    ("3.11", "PyCode_Type", 32, 200, "not laid out"),
    ("3.14", "_PyRuntime", 16, 1, "free-threaded"),
    ("3.14", "_PyRuntime", 256, 16, "not laid out"),
])
def test_unknown_builds_are_refused_by_name(tmp_path, version, symbol, offset, value, words):
    program = patched_copy(tmp_path, installed(version), symbol, offset, struct.pack("<Q", value))
    done = vmscope("stacks", "--", program, "-c", "pass")
    assert done.returncode == 1 and words in done.stderr
