"""Side exits of unmodified YJIT and ZJIT, against the JITs' own counters in the same run."""
import json
import re
import subprocess

import pytest

from harness import totals, vmscope
from matrix import each
from rubies import JITS, SCRIPTS, WITH_JIT, ruby

every_jit = pytest.mark.parametrize("jit", JITS)
# The probes are in other places with --exact.
both_placements = pytest.mark.parametrize(
    "flags", [["--exact"], ["--max-overhead", 100]], ids=["exact", "default"])
SOURCE = (SCRIPTS / "exits.rb").read_text().splitlines()


def trace(procs, argv, workload, *flags, env=None):
    """The report, and the number of exits that the VM counted."""
    target = procs.target(argv, env=env)
    tracer = procs.attach("exits", target, *flags)
    answer = json.loads(target.go(workload))
    report = tracer.report()
    assert target.finish() == 0
    assert report["exact"] and report["lost"] == 0
    return report, answer["exits"]


def frame(name, text):
    line = next(n for n, source in enumerate(SOURCE, 1) if text in source)
    return {"name": name, "file": str(SCRIPTS / "exits.rb"), "line": line}


def assert_is_the_storm(report, count):
    add, storm = frame("Cart#add", "amount + 1"), frame("Work#storm", "i & 1")
    rows = sorted(report["exits"], key=lambda row: row["stack"][1]["name"])
    assert [(row["op"], row["count"], row["stack"][:3]) for row in rows] == [
        ("opt_plus", count // 2, [add, frame("Cart#buy", "def buy"), storm]),
        ("opt_plus", count // 2, [add, frame("Cart#refund", "def refund"), storm])]


@every_jit
@both_placements
def test_a_known_loop_with_only_the_jit_on(procs, jit, flags):
    report, _ = trace(procs, ruby(jit, "exits.rb"), "storm 20000", *flags)
    assert (report["source"], report["unit"]) == ("uprobe", "exits")
    assert_is_the_storm(report, 20000)


@every_jit
@both_placements
@pytest.mark.parametrize(
    "workload", ["mixed 8000", "cold 300", "threads 8000", "throws 4000", "rdoc 1"])
def test_totals_equal_the_jits_own(procs, jit, flags, workload):
    report, counted = trace(procs, ruby(jit, "exits.rb", stats=True), workload, *flags)
    assert sum(row["count"] for row in report["exits"]) == counted
    assert counted or workload.startswith("throws")


@every_jit
def test_exits_in_fibers_have_the_fibers_stack(procs, jit):
    report, _ = trace(procs, ruby(jit, "exits.rb"), "threads 8000", "--exact")
    assert totals(report["exits"], lambda row: row["stack"][-1]["name"]) == {
        "block in Work#in_fiber": 8000}


@every_jit
def test_no_exits_are_reported_as_none_with_live_probes(procs, jit):
    target = procs.target(ruby(jit, "exits.rb", stats=True))
    tracers = [procs.attach("exits", target, format=format) for format in ("json", "text")]
    assert json.loads(target.go("calm 100000"))["exits"] == 0
    report = tracers[0].report()
    assert report["exits"] == [] and report["exact"]
    assert "live" in tracers[1].text()


@every_jit
def test_a_launched_vm_is_traced(procs, jit):
    code = "def add(n) = n + 1; 100.times { add(1) }; 500.times { add(2**62 - 1) }"
    report, done = procs.launch("exits", [*ruby(jit, "")[:-1], "-e", code])
    assert totals(report["exits"], lambda row: row["stack"][0]["name"])["Object#add"] == 500
    assert "JIT is off" not in done.stderr + str(report["warnings"])


@pytest.mark.parametrize("build", ["3.4", "4.0"])
def test_a_jit_that_is_off_is_told(procs, build):
    target = procs.target(ruby(build, "loop.rb"))
    done = vmscope("exits", "-p", target.pid, "-d", 1)
    assert done.returncode == 1 and "JIT is off" in done.stderr and "--yjit" in done.stderr
    done = vmscope("exits", "--", ruby(build, "")[0], "--disable-gems", "-e", "1")
    assert "JIT is off" in done.stdout + done.stderr


@pytest.mark.parametrize("build", ["3.4", "4.0"])
def test_a_jit_turned_on_by_the_program_is_traced(procs, build):
    argv = ruby(build, "exits.rb", "-e", "RubyVM::YJIT.enable; load ARGV.shift")
    assert_is_the_storm(trace(procs, argv, "storm 4000", "--exact")[0], 4000)


@each(WITH_JIT, exits="uprobe")
def test_every_build_with_a_jit_has_its_exits_counted(procs, build):
    has_counters = build.make not in ("3.1", "3.1-conda")
    for jit in ["yjit", "zjit"] if build.version == "4.0" else ["yjit"]:
        argv = ruby(f"{build.make}-{jit}", "exits.rb", stats=has_counters)
        report, counted = trace(procs, argv, "storm 2000", "--max-overhead", 100)
        assert_is_the_storm(report, 2000)
        assert counted == (2000 if has_counters else None)


@each([build for build in WITH_JIT if build.make not in ("3.1", "3.1-conda") and not build.quick],
      exits="uprobe")
@both_placements
@pytest.mark.parametrize("workload", ["mixed 8000", "cold 100", "threads 8000", "throws 1000"])
def test_totals_equal_the_jits_own_on_other_builds(procs, build, flags, workload):
    argv = ruby(f"{build.make}-yjit", "exits.rb", stats=True)
    report, counted = trace(procs, argv, workload, *flags)
    assert sum(row["count"] for row in report["exits"]) == counted


@pytest.mark.arm64
def test_a_build_without_a_jit_is_refused_by_name(procs):
    target = procs.target(ruby("3.3-debian", "loop.rb"))
    done = vmscope("exits", "-p", target.pid, "-d", 1)
    assert done.returncode == 1 and "ruby 3.3." in done.stderr and "without YJIT" in done.stderr


def stackprof(*args):
    return subprocess.run(["stackprof", *args], capture_output=True, text=True, check=True).stdout


def top_exits(dump):
    """The opcodes and their own samples, as `stackprof --text` ranks them."""
    rows = re.findall(r"^ *\d+ +\(.*?\) +(\d+) +\(.*?\) +(.+)$", stackprof("--text", dump), re.M)
    return [(name, int(samples)) for samples, name in rows if int(samples)]


@every_jit
def test_stackprof_shows_the_same_top_exits_as_for_the_vms_dump(procs, jit, tmp_path):
    target = procs.target(ruby(jit, "exits.rb", f"--{jit[4:]}-trace-exits"))
    ours = tmp_path / "ours.stackprof"
    tracer = procs.attach("exits", target, "--exact", "-o", ours, format="stackprof")
    target.go("mixed 8000")
    target.go("storm 4000")
    tracer.text()
    assert target.finish() == 0
    [theirs] = tmp_path.glob("*jit_exit*")
    expected = [row for row in top_exits(theirs) if row[1] >= 1000]  # not those of start-up
    assert expected and top_exits(ours)[:len(expected)] == expected
    assert "amount + 1" in stackprof("--method", "Cart#add", ours)
    assert "opt_plus" in stackprof("--d3-flamegraph", ours)
