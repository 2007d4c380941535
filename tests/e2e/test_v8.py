"""`exits` on node, against V8's own --trace-deopt-verbose in the same run."""
import json
import re
import subprocess
from collections import Counter
from dataclasses import replace

import pytest

from deopt_vms import LAZY, NODES, SCRIPT, frames, marked_line, node, node_command, places
from harness import vmscope
from matrix import each

LOGGED = ["--trace-deopt-verbose", "--redirect-code-traces", "--redirect-code-traces-to=v8.log"]
BAILOUT = re.compile(r"\[bailout \(kind: deopt-(\S+), reason: (.*?)\): begin\..*\n"
                     r"(?: +;;; deoptimize at (.*))?")

each_build = pytest.mark.parametrize("build", ["20", "conda-20", "26"])


def read_log(procs):
    log = procs.folder / "v8.log"
    return log.read_bytes() if log.exists() else b""


def logged(text):
    """Counts V8's bailouts by reason and chain of positions. It prints none for a lazy one."""
    found = Counter()
    for kind, reason, chain in BAILOUT.findall(text.decode(errors="replace")):
        lines = [(file, int(line)) for file, line in re.findall(r"<(\S*):(\d+):\d+>", chain)]
        found[(reason, *lines) if kind == "eager" else (LAZY,)] += 1
    return found


def reported(report, log):
    """The log has only the deoptimised frame, so a row counts for the longest chain that it starts
    with."""
    found = Counter()
    for row in report["exits"]:
        lines = (row["reason"], *((frame["file"] or "unknown", frame["line"])
                                  for frame in row["stack"] if frame["line"]))
        for _ in range(row["count"]):
            found[max((chain for chain in log - found if lines[:len(chain)] == chain), key=len,
                      default=lines)] += 1
    return found


def trace(procs, build, scenario, *flags, env=None):
    """The report of one scenario, and what V8 logged meanwhile."""
    target = procs.target(node_command(build, *flags), env=env)
    tracer = procs.attach("exits", target, "--exact")
    before = len(read_log(procs))
    target.send(scenario)
    while (line := target.line()) != "done":  # node 26 prints a part of its log here
        assert "for deoptimization" in line
    report = tracer.report()
    assert report["exact"] and report["lost"] == 0
    assert not any(row["truncated"] for row in report["exits"])
    return report, logged(read_log(procs)[before:])


def by_function(report):
    return {row["stack"][0]["name"]: row for row in report["exits"]}


def assert_known(report):
    rows = by_function(report)
    for name, mark, reason in [("double", "double", "not a Smi"), ("price", "price", "wrong map"),
                               ("shop.checkout.grandTotal", "inferred", "out of bounds"),
                               ("größe_大", "wide", "overflow"), ("waiting", "waiting", LAZY)]:
        frame = rows[name]["stack"][0]
        assert (rows[name]["reason"], rows[name]["count"]) == (reason, 1)
        assert (frame["file"], frame["line"]) == (str(SCRIPT), marked_line(SCRIPT, mark))
    inlined = [(name, marked_line(SCRIPT, name)) for name in ("price", "taxed", "invoice")]
    assert places(rows["price"])[:5] == [*inlined, *((name, marked_line(SCRIPT, name))
                                                     for name in ("surprise", "known"))]


@each_build
def test_reasons_functions_and_lines_need_no_trace_flag(procs, build):
    report, _ = trace(procs, build, "known")
    version = subprocess.check_output([node(build), "-p", "process.versions.node"], text=True)
    assert (report["target"]["vm"], report["target"]["version"]) == ("node", version.strip())
    assert_known(report)


@each_build
@pytest.mark.parametrize("scenario, least", [("known", 5), ("sources", 7), ("library", 10)])
def test_exits_match_v8s_own_log(procs, build, scenario, least):
    report, log = trace(procs, build, scenario, *LOGGED)
    assert sum(log.values()) >= least
    assert reported(report, log) == log


@each(NODES, exits="uprobe")
def test_every_build_matches_its_log(procs, build):
    report, log = trace(procs, build, "known", *LOGGED)
    assert report["target"]["verified"] and report["target"]["version"].startswith(build.version)
    assert reported(report, log) == log
    assert_known(report)


@each([replace(build, quick=False) for build in NODES], exits="uprobe")
@pytest.mark.parametrize("scenario", ["sources", "library"])
def test_every_build_matches_its_log_on_more_code(procs, build, scenario):
    report, log = trace(procs, build, scenario, *LOGGED)
    assert reported(report, log) == log and log


@each(NODES, exits="uprobe")
def test_a_deep_stack_is_the_vms_own_backtrace(procs, build):
    target = procs.target(node_command(build))
    tracer = procs.attach("exits", target, "--exact", "--depth", 1000)
    said = json.loads(target.go("deep"))
    assert target.line() == "done"
    row = by_function(tracer.report())["weigh"]
    assert frames(row) == said and len(said) > 300 and not row["truncated"]
    line = next(line for line in SCRIPT.read_text().split("\n") if "[0].map(()" in line)
    columns = [found.start() + 1 for found in re.finditer(r"\(\) =>", line)]
    assert [frame["variant"] for frame in row["stack"] if frame["name"] == "(anonymous)"][:2] == [
        f"column {column}" for column in reversed(columns)]


@each_build
def test_a_launched_node_matches_its_log_from_the_start(procs, build):
    report, _ = procs.launch("exits", [*node_command(build, *LOGGED), "known"])
    assert reported(report, log := logged(read_log(procs))) == log
    assert_known(report)


@each_build
def test_lines_of_nodes_own_modules_need_no_trace_flag(procs, build):
    """The flag makes V8 read those sources, which otherwise may stay paged out."""
    report, _ = trace(procs, build, "library")
    frames = [row["stack"][0] for row in report["exits"]]
    assert all(frame["line"] for frame in frames), report["warnings"]
    source = subprocess.check_output(
        [node(build), "--no-deprecation", "-p",
         "process.binding('natives')['internal/util/inspect']"], text=True).split("\n")
    frames = [frame for frame in frames if frame["file"] == "node:internal/util/inspect"
              and frame["name"].startswith("format")]
    assert frames
    for frame in frames:
        above = [line for line in source[:frame["line"]] if line.startswith("function ")]
        assert above[-1].startswith(f"function {frame['name']}(")


@each_build
def test_callers_are_followed_through_builtins_and_native_code(procs, build):
    report, _ = trace(procs, build, "callers")
    names = [name for name, _ in places(by_function(report)["leaf"])]
    assert [name for name in names if name != "stringify"][:7] == [
        "leaf", "surprise", "each", "forEach", "serialise", "callers", "serve"]


@each_build
def test_the_code_that_was_left_is_named_from_the_jitdump(procs, build):
    report, _ = trace(procs, build, "known", "--perf-prof")
    assert "invoice" in by_function(report)["price"]["native"]


def test_webassembly_is_counted_without_a_stack(procs):
    report, _ = trace(procs, "26", "wasm", *LOGGED)
    rows = [(row["count"], row["stack"]) for row in report["exits"]
            if row["reason"] == "WebAssembly"]
    assert rows == [(1, [])] and read_log(procs).count(b"type: Wasm): begin") == 1


def churned(report, prefix):
    return sorted((row["stack"][0]["line"], row["stack"][0]["name"], row["stack"][0]["file"],
                   row["count"]) for row in report["exits"]
                  if re.fullmatch(prefix + r"\d+", row["stack"][0]["name"]))


def expected_churn(count, prefix):
    return [(i + 1, f"{prefix}{i}", f"{prefix}{i}.js", 1) for i in range(count)]


@each_build
def test_names_survive_a_compacting_collector(procs, build):
    report, _ = trace(procs, build, "churn", "--expose-gc", "--compact-on-every-full-gc")
    assert churned(report, "f") == expected_churn(100, "f")


@each_build
def test_workers_with_the_same_script_numbers_are_told_apart(procs, build):
    report, _ = trace(procs, build, "workers")
    for side in ("left", "right"):
        assert churned(report, side) == expected_churn(20, side)


@each_build
def test_functions_keep_their_scripts_under_coverage(procs, build):
    report, _ = trace(procs, build, "known", env={"NODE_V8_COVERAGE": str(procs.folder)})
    assert places(by_function(report)["double"])[0] == ("double", marked_line(SCRIPT, "double"))


@each_build
def test_steady_code_has_no_exits(procs, build):
    target = procs.target(node_command(build, "--no-concurrent-recompilation", "--no-use-osr"))
    for _ in range(2):
        assert target.go("steady") == "done"
    tracer = procs.attach("exits", target)
    assert target.go("steady") == "done"
    report = tracer.report()
    assert report["exact"] and report["exits"] == []


@each_build
@pytest.mark.parametrize("flags, options", [(["--max-opt=1"], ""), ([], "--jitless")])
def test_a_node_whose_jit_is_off_is_told_so(procs, build, flags, options):
    target = procs.target(node_command(build, *flags), env={"NODE_OPTIONS": options})
    done = vmscope("exits", "-p", target.pid, "-d", 0.2)
    assert "optimising compilers are off" in done.stdout


def test_a_v8_that_publishes_no_layout_is_refused_by_name(procs):
    source, program = procs.folder / "node.c", procs.folder / "node"
    source.write_text("""
        #include <stdio.h>
        int _ZN2v88internal7Version6major_E = 12, _ZN2v88internal7Version6minor_E = 4;
        int _ZN4node5StartEiPPc(void) { puts("ready"); fflush(stdout); return getchar(); }
        int main(void) { return _ZN4node5StartEiPPc(); }""")
    subprocess.run(["cc", "-rdynamic", "-o", program, source], check=True)
    done = vmscope("exits", "-p", procs.target([program]).pid, "-d", 0.2)
    assert done.returncode == 1 and "V8 12.4) cannot be read: it does not publish" in done.stderr
